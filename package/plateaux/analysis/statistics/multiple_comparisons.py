"""More than two levels: Holm's adjustment, and omnibus tests of whether any of them differ."""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.one_sample.means import centred
from plateaux.analysis.statistics.ranks.gehan import RANKS_FROM, LogTimes, Ranking


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust each row of m p-values; NaN marks no test.

    The i-th smallest becomes the largest of (m − j + 1) p₍ⱼ₎ over j ≤ i.

    Holm (1979), "A simple sequentially rejective multiple test procedure", Scandinavian Journal of
    Statistics 6.
    """
    order = np.argsort(p, axis=-1)
    remaining = np.count_nonzero(~np.isnan(p), axis=-1, keepdims=True) - np.arange(p.shape[-1])
    adjusted = np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, axis=-1)
    return np.take_along_axis(np.minimum(adjusted, 1), np.argsort(order, axis=-1), -1)


def omnibus_test(logs: LogTimes, labelled: bool) -> np.ndarray:
    """Return the p-value of no difference among the levels; arrays are (cell, level, seed)."""
    several = np.count_nonzero(logs.n, axis=-1) > 1
    p_value = _kruskal_wallis(logs)
    paired = labelled & several & (logs.fewest >= RANKS_FROM)
    if paired.any():
        p_value[paired] = _anova_type(logs.select(paired))
    return np.where(several, p_value, np.nan)


def _kruskal_wallis(logs: LogTimes) -> np.ndarray:
    """H = Σ n (mean score of a level)² / (variance of the scores), against χ² on levels − 1.

    Kruskal and Wallis (1952), "Use of ranks in one-criterion variance analysis", Journal of the
    American Statistical Association 47; here on Gehan's scores.
    """
    scores, n = Ranking(logs).scores(), logs.n
    between = np.sum(scores.sum(axis=-1) ** 2 / np.maximum(n, 1), axis=-1)
    variance = ratio((scores**2).sum(axis=(1, 2)), n.sum(axis=-1) - 1)
    h = np.where(between > 1e-9, ratio(between, variance), 0)
    return special.chdtrc(np.count_nonzero(n, axis=-1) - 1, h)


def _anova_type(logs: LogTimes) -> np.ndarray:
    """Compare each level's mean score against all levels with its covariance V over seeds.

    F = Σ effect² / tr V, on f = (tr V)² / tr V² and f (seeds − 1) degrees of freedom.

    Brunner, Domhof and Langer (2002), Nonparametric Analysis of Longitudinal Data in Factorial
    Experiments.
    """
    ranking = Ranking(logs)
    weight = 1 / np.maximum(logs.n, 1)[..., None]
    against_all = ranking.scores(weight) * weight
    # A seed moves a level's effect by its run of that level, and by its runs of all the others.
    influence = centred(against_all, logs.present)
    for level, alone in enumerate(np.eye(weight.shape[1])[..., None]):
        against_level = ranking.scores(weight * alone) * weight
        influence[:, level] -= centred(against_level, logs.present).sum(axis=1)
    covariance = influence @ influence.mT
    trace = np.trace(covariance, axis1=1, axis2=2)
    effect = np.sum(against_all.sum(axis=-1) ** 2, axis=-1)
    df = np.fmax(ratio(trace**2, (covariance**2).sum(axis=(1, 2))), 1)
    f = np.where(effect > 1e-20, ratio(effect, trace), 0)
    # However steady the order of the levels is, every seed could have shown it by chance.
    by_chance = special.factorial(np.count_nonzero(logs.n, axis=-1)) ** (1.0 - logs.fewest)
    return np.maximum(special.fdtrc(df, df * (logs.fewest - 1), f), by_chance)
