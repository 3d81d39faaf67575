"""Permutation tests of two arms on Gehan's scores, without drawing any permutation.

The approximations, and the way in which the two tests of labelled seeds are joined, are ours.
"""

from itertools import product

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.ranks.gehan import RANKS_FROM, LogTimes, Ranking
from plateaux.analysis.statistics.two_sample.contrast import cell_weights

_ENUMERATED = 10  # seeds whose signs are enumerated
_NORMAL_WEIGHT = 1 / 3  # the most with which arms that lie apart still get their exact p-value
_SHUFFLE_PENALTY = 3  # the factor on the p-value of a second test; the eighth seed gains 3.75


def permutation_test(logs: LogTimes, labelled: bool, pairs_negatively: np.ndarray) -> np.ndarray:
    """Return the p-value from permuting two arms within cells.

    Labelled seeds swap their two runs. The signs of 8 pairs cannot give less than 0.008, where
    shuffling 8 runs against 8 can give 0.0002. So the shuffle may decide too, except in rows that
    pair negatively, where it would reject too often.
    """
    n = logs.n
    weights = cell_weights(n) / np.maximum(n.prod(axis=-1), 1)
    scores = Ranking(logs).scores() * weights[..., None, None]
    shuffled = _shuffle_test(scores, np.where(weights[..., None] > 0, n, 0), weights.max(axis=-1))
    if not labelled:
        return shuffled
    shuffled = np.where(pairs_negatively, 1, _SHUFFLE_PENALTY * shuffled)
    return np.minimum(_sign_flip_test(scores, logs.present), shuffled)


def _shuffle_test(scores: np.ndarray, n: np.ndarray, continuity: np.ndarray) -> np.ndarray:
    """Approximate the test from z = (|the level's sum| − continuity) / its standard deviation.

    Far in the tail the normal distribution of z gives too large a p-value, and Student's t on the
    scores too small a one, so we take a weighted geometric mean; for few runs, the normal one.
    """
    total = n.sum(axis=-1)
    observed = np.maximum(np.abs(scores[:, :, 0].sum(axis=(1, 2))) - continuity, 0)
    df = np.maximum(total - 1, 0).sum(axis=-1)
    r_squared = ratio(observed**2, _shuffle_variance(scores, n) * df)
    r_squared = np.where(observed > 0, np.clip(r_squared, 0, 1), 0)
    normal = special.ndtr(-np.sqrt(r_squared * df))
    student = special.stdtr(df - 1, -np.sqrt(ratio(r_squared * (df - 1), 1 - r_squared)))
    blend = normal**_NORMAL_WEIGHT * student ** (1 - _NORMAL_WEIGHT)
    tail = np.where(df + 1 < 2 * RANKS_FROM, normal, blend)
    return np.minimum(np.fmax(2 * tail, least_p_value(n)), 1)


def least_p_value(n: np.ndarray) -> np.ndarray:
    """Return the chance of the most extreme order of the runs in all cells, in either direction."""
    log_orders = special.gammaln(n.sum(axis=-1) + 1) - special.gammaln(n + 1).sum(axis=-1)
    return 2 * np.exp(-log_orders.sum(axis=-1))


def _shuffle_variance(scores: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Return the variance of one arm's sum of centred scores s: Σ s² nm / (N (N − 1)) a cell."""
    total = np.maximum(n.sum(axis=-1), 2)
    return np.vecdot((scores**2).sum(axis=(2, 3)), n.prod(axis=-1) / (total * (total - 1)))


def _sign_flip_test(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Swap the two arms of a seed in all cells at once, and shuffle runs that have no partner.

    The signs of the largest differences are enumerated, and the sum of the rest is taken as normal.
    """
    partnered = present.all(axis=-2, keepdims=True)
    differences = np.diff(scores * partnered, axis=-2).sum(axis=(1, 2)) / 2
    single = present & ~partnered
    n = single.sum(axis=-1)
    mean = (scores * single).sum(axis=(2, 3)) / np.maximum(n.sum(axis=-1), 1)
    single_scores = (scores - mean[..., None, None]) * single * n.all(axis=-1)[..., None, None]
    observed = np.abs(differences.sum(axis=-1) + single_scores[:, :, 1].sum(axis=(1, 2)))

    sizes = np.sort(np.abs(differences), axis=-1)
    largest, rest = sizes[:, -_ENUMERATED:], sizes[:, :-_ENUMERATED]
    variance = np.vecdot(rest, rest) + _shuffle_variance(single_scores, n)
    sums = largest @ np.array(list(product([-1, 1], repeat=largest.shape[1]))).T
    z = ratio(sums - observed[:, None] + 1e-12, np.sqrt(variance)[:, None])
    return np.minimum(2 * special.ndtr(z).mean(axis=-1), 1)
