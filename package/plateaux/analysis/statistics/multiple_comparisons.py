"""Tests on Gehan's scores of whether any levels differ, and Holm's adjustment."""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.ranks.gehan import RANKS_FROM, LogTimes, Ranking, centred


def all_levels(logs: LogTimes, labelled: bool) -> np.ndarray:
    """Test that no level differs from another; arrays are (cell, level, seed).

    This is Kruskal and Wallis's test on Gehan's scores, or for enough labelled seeds an ANOVA-type
    test with seeds as clusters.
    """
    ranking, n = Ranking(logs), logs.n
    scores = ranking.scores()
    between = np.sum(scores.sum(axis=-1) ** 2 / np.maximum(n, 1), axis=-1)
    spread = ratio((scores**2).sum(axis=(1, 2)), n.sum(axis=-1) - 1)
    levels = np.count_nonzero(n, axis=-1)
    p = special.chdtrc(levels - 1, np.where(between > 1e-9, ratio(between, spread), 0))
    if (paired := labelled & (logs.fewest >= RANKS_FROM) & (levels > 1)).any():
        p[paired] = _anova_type(logs.select(paired))
    return np.where(levels > 1, p, np.nan)


def _anova_type(logs: LogTimes) -> np.ndarray:
    """Compare each level's mean score against all levels with its covariance V over seeds.

    F = Σ effect² / tr V, on f = (tr V)² / tr V² and f (seeds − 1) degrees of freedom.

    Brunner, Domhof and Langer (2002), Nonparametric Analysis of Longitudinal Data in Factorial
    Experiments.
    """
    ranking = Ranking(logs)
    weight = 1 / np.maximum(logs.n, 1)[..., None]
    against_all = ranking.scores(weight) * weight
    influence = centred(against_all, logs)
    for level, alone in enumerate(np.eye(weight.shape[1])[..., None]):
        influence[:, level] -= centred(ranking.scores(weight * alone) * weight, logs).sum(axis=1)
    covariance = influence @ influence.swapaxes(1, 2)
    trace = np.trace(covariance, axis1=1, axis2=2)
    effect = np.sum(against_all.sum(axis=-1) ** 2, axis=-1)
    freedom = np.fmax(ratio(trace**2, (covariance**2).sum(axis=(1, 2))), 1)
    f = np.where(effect > 1e-20, ratio(effect, trace), 0)
    p = special.fdtrc(freedom, freedom * (logs.fewest - 1), f)
    # However steady the order of the levels is, every seed could have shown it by chance.
    return np.maximum(
        p, special.factorial(np.count_nonzero(logs.n, axis=-1)) ** (1.0 - logs.fewest)
    )


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust each row of p-values for their number; NaN marks no test.

    Holm (1979), "A simple sequentially rejective multiple test procedure", Scandinavian Journal of
    Statistics 6.
    """
    order = np.argsort(p, axis=-1)
    left = np.count_nonzero(~np.isnan(p), axis=-1, keepdims=True) - np.arange(p.shape[-1])
    stepped = np.maximum.accumulate(np.take_along_axis(p, order, -1) * left, axis=-1)
    return np.take_along_axis(np.minimum(stepped, 1), np.argsort(order, axis=-1), -1)
