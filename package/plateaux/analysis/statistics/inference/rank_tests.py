"""Tests on Gehan's scores of whether conditions differ, and Holm's adjustment."""

from itertools import product

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.inference.contrasts import cell_weights
from plateaux.analysis.statistics.inference.gehan import RANKS_FROM, LogTimes, Ranking, centred

_FLIPPED = 10  # seeds whose signs are enumerated
_NORMAL_WEIGHT = 1 / 3  # the most with which arms that lie apart still get their exact p-value
_SECOND_CHANCE = 3  # the price of one more test; the eighth seed gains a factor of 3.75


def permuted(logs: LogTimes, labelled: bool) -> np.ndarray:
    """Return the p-value from permuting two arms within cells; arrays are (row, cell, arm, seed).

    For labelled seeds either of two permutations will do, since the signs of 8 pairs cannot give
    less than 0.008, where shuffling 8 runs against 8 can give 0.0002.
    """
    n = logs.n
    weights = cell_weights(n) / np.maximum(n.prod(axis=-1), 1)
    scores = Ranking(logs).scores() * weights[..., None, None]
    shuffled = _shuffled(scores, n * (weights > 0)[..., None], weights.max(axis=-1))
    if not labelled:
        return shuffled
    return np.minimum(_sign_flip(scores, logs.present), _SECOND_CHANCE * shuffled)


def _shuffled(scores: np.ndarray, n: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Approximate the permutation test from the first two moments, corrected for continuity.

    Far in the tail the normal approximation is too cautious and Student's t on the scores too
    bold, so we take a weighted geometric mean; for few runs, the normal one. The result is never
    below the chance of the most extreme order, in either direction.
    """
    total = n.sum(axis=-1)
    observed = np.maximum(np.abs(scores[:, :, 0].sum(axis=(1, 2))) - step, 0)
    variance = _shuffle_variance((scores**2).sum(axis=(2, 3)), n).sum(axis=-1)
    freedom = np.maximum(total - 1, 0).sum(axis=-1)
    explained = np.clip(np.where(observed > 0, ratio(observed**2, variance * freedom), 0), 0, 1)
    t = np.sqrt(ratio(explained * (freedom - 1), 1 - explained))
    orders = special.gammaln(total + 1) - special.gammaln(n + 1).sum(axis=-1)
    least = 2 * np.exp(-orders.sum(axis=-1))
    normal = special.ndtr(-np.sqrt(explained * freedom))
    between = normal**_NORMAL_WEIGHT * special.stdtr(freedom - 1, -t) ** (1 - _NORMAL_WEIGHT)
    tail = np.where(freedom + 1 < 2 * RANKS_FROM, normal, between)
    return np.minimum(np.fmax(2 * tail, least), 1)


def _shuffle_variance(squares: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Return the variance of one arm's sum, if centred scores with these `squares` are shuffled."""
    total = np.maximum(n.sum(axis=-1), 2)
    return squares * n.prod(axis=-1) / (total * (total - 1))


def _sign_flip(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Swap the two arms of a seed in all cells at once, and shuffle runs that have no partner.

    The largest differences are enumerated, and the sum of the rest is taken as normal.
    """
    both = present.all(axis=-2, keepdims=True)
    halves = np.diff(scores * both, axis=-2).sum(axis=(1, 2)) / 2
    single = present & ~both
    n = single.sum(axis=-1)
    mean = (scores * single).sum(axis=(2, 3)) / np.maximum(n.sum(axis=-1), 1)
    loose = (scores - mean[..., None, None]) * single * n.all(axis=-1)[..., None, None]
    observed = np.abs(halves.sum(axis=-1) + loose[:, :, 1].sum(axis=(1, 2)))

    sizes = np.sort(np.abs(halves), axis=-1)
    largest, rest = sizes[:, -_FLIPPED:], sizes[:, :-_FLIPPED]
    variance = np.vecdot(rest, rest) + _shuffle_variance((loose**2).sum(axis=(2, 3)), n).sum(-1)
    flipped = largest @ np.array(list(product([-1, 1], repeat=largest.shape[1]))).T
    beyond = ratio(flipped - observed[:, None] + 1e-12, np.sqrt(variance)[:, None])
    return np.minimum(2 * special.ndtr(beyond).mean(axis=-1), 1)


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
