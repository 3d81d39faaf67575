"""Tests on Gehan's scores of whether conditions differ; arrays are (cell, level, seed)."""

from functools import lru_cache
from itertools import combinations, product
from math import comb

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.inference.gehan import LogTimes, Ranking, centred, statistic

ARMS = np.array([-0.5, 0.5])  # the covariate of a condition and of its baseline
_FLIPPED = 10  # pairs whose signs are enumerated
_MOST_SPLITS = 5000
_SECOND_CHANCE = 3  # the price of one more test; the eighth seed gains a factor of 3.75
_MOST_PERMUTED = 50  # runs in the smaller arm; from there on the signs alone reach 1e-11


def two_levels(logs: LogTimes) -> np.ndarray:
    """Return the two-sided p-value of each cell, which has two levels with runs in both."""
    scores = Ranking(logs).scores()
    total, variance = statistic(logs, ARMS)
    t = np.where(np.abs(total) < 1e-9, 0, ratio(np.abs(total), np.sqrt(variance)))
    studentised, flipped = 2 * special.stdtr(logs.fewest - 1, -t), _sign_flip(scores, logs.present)
    unpaired = np.ones(len(t))
    for cell in np.flatnonzero(logs.fewest <= _MOST_PERMUTED):
        arms = (scores[cell, arm, logs.present[cell, arm]] for arm in (0, 1))
        unpaired[cell] = _permutation(*arms)
    # The studentised test is too bold in its tails, so an exact one must agree. Either will do:
    # 8 signs cannot give less than 0.008, where 7 runs against 7 can give 0.0006.
    confirmed = np.maximum(studentised, np.minimum(flipped, _SECOND_CHANCE * unpaired))
    return np.minimum(np.where(logs.paired, confirmed, unpaired), 1)


def _sign_flip(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Swap the two runs of a seed, and shuffle the runs that have no partner.

    The largest differences are enumerated, and the sum of the rest is taken as normal.
    """
    both = present.all(axis=1, keepdims=True)
    halves = np.diff(scores * both, axis=1)[:, 0] / 2
    single = present & ~both
    n, m = single.sum(axis=-1).T
    count = np.maximum(n + m, 2)
    loose = (scores - ((scores * single).sum(axis=(1, 2)) / count)[:, None, None]) * single
    loose *= (n * m > 0)[:, None, None]
    observed = np.abs(halves.sum(axis=-1) + loose[:, 1].sum(axis=-1))

    sizes = np.sort(np.abs(halves), axis=-1)
    largest, rest = sizes[:, -_FLIPPED:], sizes[:, :-_FLIPPED]
    variance = np.vecdot(rest, rest) + (loose**2).sum(axis=(1, 2)) * n * m / (count * (count - 1))
    flipped = largest @ np.array(list(product([-1, 1], repeat=largest.shape[1]))).T
    beyond = ratio(flipped - observed[:, None] + 1e-9, np.sqrt(variance)[:, None])
    return 2 * special.ndtr(beyond).mean(axis=-1)


def _permutation(first: np.ndarray, second: np.ndarray) -> float:
    n, m = len(first), len(second)
    observed = abs(first.sum())
    if comb(n + m, n) <= _MOST_SPLITS:
        sums = np.append(first, second)[_splits(n + m, min(n, m))].sum(axis=-1)
        return np.mean(np.abs(sums) >= observed - 1e-9)
    return 2 * _mann_whitney(n, m)[int(np.ceil((n * m - observed) / 2 - 1e-9))]


@lru_cache(maxsize=64)
def _splits(size: int, chosen: int) -> np.ndarray:
    return np.array(list(combinations(range(size), chosen)))


@lru_cache(maxsize=64)
def _mann_whitney(n: int, m: int) -> np.ndarray:
    """Return the distribution function of Mann and Whitney's U, up to just past its middle."""
    n, m = sorted((n, m))
    ways = np.zeros(n * m // 2 + 2)
    ways[0] = 1
    for i in range(1, n + 1):  # the Gaussian binomial: times (1 − q^(m+i)) / (1 − q^i)
        ways[m + i :] -= ways[: -m - i].copy()
        for start in range(i):
            ways[start::i] = np.cumsum(ways[start::i])
    return np.cumsum(ways) / float(comb(n + m, n))


def exact_critical(n: int, m: int, alpha: float) -> tuple[float, float]:
    """Return the largest statistic that the exact test accepts, and the level that it states."""
    chances = _mann_whitney(n, m)
    rejected = max(int(np.searchsorted(chances, alpha / 2 + 1e-12)) - 1, 0)
    return n * m - 2 * rejected - 0.5, 1 - max(alpha, 2 * chances[0])


def all_levels(logs: LogTimes) -> np.ndarray:
    """Return the p-value of each cell for the hypothesis that no level differs from another."""
    ranking, n = Ranking(logs), logs.n
    scores = ranking.scores()
    between = np.sum(scores.sum(axis=-1) ** 2 / np.maximum(n, 1), axis=-1)
    spread = ratio((scores**2).sum(axis=(1, 2)), n.sum(axis=-1) - 1)
    levels = np.count_nonzero(n, axis=-1)
    p = special.chdtrc(levels - 1, np.where(between > 0, ratio(between, spread), 0))
    if (paired := logs.paired & (levels > 1)).any():
        p[paired] = _anova_type(logs.select(paired))
    return np.where(levels > 1, p, np.nan)


def _anova_type(logs: LogTimes) -> np.ndarray:
    """Compare each level's mean score against all levels with its variance over seeds."""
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
    """Adjust each row of p-values for their number; NaN marks no test."""
    order = np.argsort(p, axis=-1)
    left = np.count_nonzero(~np.isnan(p), axis=-1, keepdims=True) - np.arange(p.shape[-1])
    stepped = np.maximum.accumulate(np.take_along_axis(p, order, -1) * left, axis=-1)
    return np.take_along_axis(np.minimum(stepped, 1), np.argsort(order, axis=-1), -1)
