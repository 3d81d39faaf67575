"""Permutation tests of two arms on Gehan's scores, without drawing any permutation."""

from itertools import product

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.ranks.gehan import RANKS_FROM, LogTimes, Ranking
from plateaux.analysis.statistics.two_sample.contrasts import cell_weights

_FLIPPED = 10  # seeds whose signs are enumerated
_NORMAL_WEIGHT = 1 / 3  # the most with which arms that lie apart still get their exact p-value
_SECOND_CHANCE = 3  # the price of one more test; the eighth seed gains a factor of 3.75


def permuted(logs: LogTimes, labelled: bool, negative: np.ndarray) -> np.ndarray:
    """Return the p-value from permuting two arms within cells.

    Labelled seeds swap their two runs. The signs of 8 pairs cannot give less than 0.008, where
    shuffling 8 runs against 8 can give 0.0002, so the shuffle may decide too, except in rows
    whose pairing is `negative`, where it is too bold.
    """
    n = logs.n
    weights = cell_weights(n) / np.maximum(n.prod(axis=-1), 1)
    scores = Ranking(logs).scores() * weights[..., None, None]
    shuffled = _shuffled(scores, n * (weights > 0)[..., None], weights.max(axis=-1))
    if not labelled:
        return shuffled
    second = np.where(negative, 1, _SECOND_CHANCE * shuffled)
    return np.minimum(_sign_flip(scores, logs.present), second)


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
