"""Whether more runs learn in one arm: Fisher's exact test, and Newcombe's interval."""

from functools import lru_cache

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.one_sample.binomial import wilson
from plateaux.analysis.statistics.one_sample.kaplan_meier import KaplanMeier
from plateaux.analysis.statistics.ranks.gehan import RANKS_FROM
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample.contrast import Contrast, cell_weights

_NORMAL_FROM = 500  # the variance of the count from which the normal approximation is as good


class Shares:
    """The Kaplan–Meier `share` of each arm that has learned by the `horizon` of each cell.

    That is the last time for which both arms are known. As by Peto, a run that was stopped while
    others still learned does not count among the `n` that a share rests on.
    """

    def __init__(self, sample: Sample, labelled: bool) -> None:
        shape = sample.n.shape
        curves = KaplanMeier(sample.reshape(-1, sample.event.shape[-1]))
        ends, open_ended = curves.horizon.reshape(shape), curves.open_ended.reshape(shape)
        first_open_end = np.min(ends, axis=-1, where=open_ended, initial=np.inf)
        self.horizon = np.fmin(first_open_end, np.fmax.reduce(ends, axis=-1))
        share = curves.share_learned(self.horizon.repeat(2)[:, None])
        self.share = np.nan_to_num(share.reshape(shape))

        learned = sample.event & (sample.duration <= self.horizon[..., None, None])
        last = np.max(sample.duration, axis=(2, 3), where=learned, initial=0, keepdims=True)
        known = sample.event | (sample.duration >= last)
        self.n = known.sum(axis=-1)
        self.design_effect = _design_effect(learned, known) if labelled else np.ones(len(known))

        self.weights = cell_weights(self.n)
        self.means = np.einsum("rc,rca->ra", self.weights, self.share).round(12)  # over the cells
        self.difference = self.means[:, 0] - self.means[:, 1]

    def limits(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Add the distances from the two shares to their Wilson limits in squares.

        Newcombe (1998), "Interval estimation for the difference between independent proportions:
        comparison of eleven methods", Statistics in Medicine 17; his method 10.
        """
        trials = ratio(1, np.einsum("rc,rca->ra", self.weights**2, 1 / np.maximum(self.n, 1)))
        trials /= np.maximum(self.design_effect, 1)[:, None]
        low, high = wilson(self.means, trials, alpha)
        below, above = self.means - low, high - self.means
        lower = self.difference - np.hypot(below[:, 0], above[:, 1])
        upper = self.difference + np.hypot(above[:, 0], below[:, 1])
        return np.maximum(lower, -1), np.minimum(upper, 1)

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the p-value, and the least one that so many learners could have given.

        For labelled seeds, the p-value's normal score is divided by the root of the design effect.
        """
        learners = np.rint(self.share * self.n).astype(int)
        tables = np.concatenate([learners, self.n], axis=-1).tolist()
        p, least = np.array([_fisher_mid_p(tuple(map(tuple, cells))) for cells in tables]).T
        scaled = 2 * special.ndtr(special.ndtri(p / 2) / np.sqrt(self.design_effect))
        return np.maximum(np.where(self.design_effect == 1, p, scaled), least), least


def _design_effect(learned: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the variance with seeds as clusters over that without; few seeds can only raise it."""
    outcomes = Contrast.of_means(learned, known)
    clustered, independent = outcomes.clustered(), outcomes.variance(labelled=False).value
    effect = np.where(independent > 1e-20, ratio(clustered.value, independent), 1).round(12)
    return np.maximum(effect, np.where(clustered.df + 1 >= RANKS_FROM, 1e-3, 1))


@lru_cache(maxsize=4096)
def _fisher_mid_p(cells: tuple[tuple[int, int, int, int], ...]) -> tuple[float, float]:
    """Return twice the smaller mid-p tail of the level's learners, and the least possible one.

    Each cell is (learners of the level, of the baseline, runs of the level, of the baseline). Given
    its margins the first is hypergeometric, and the sum over cells has the convolution of these
    distributions: the exact form of Mantel and Haenszel's test.
    """
    of_level, of_baseline, n, m = np.array(cells).T
    learners, total = of_level + of_baseline, n + m
    share = learners / np.maximum(total, 1)
    variance = np.sum(share * (1 - share) * n * m / np.maximum(total - 1, 1))
    if variance > _NORMAL_FROM:
        return 2 * special.ndtr(-abs(np.sum(of_level - n * share)) / np.sqrt(variance)), 0
    chances, observed = np.ones(1), 0
    for count, k, level_runs, baseline_runs in zip(of_level, learners, n, m, strict=True):
        possible = np.arange(max(k - baseline_runs, 0), min(k, level_runs) + 1)
        log_ways = _log_choose(level_runs, possible) + _log_choose(baseline_runs, k - possible)
        chances = np.convolve(chances, special.softmax(log_ways))
        observed += count - possible[0]
    tail = min(chances[:observed].sum(), chances[observed + 1 :].sum())
    return min(2 * tail + chances[observed], 1), min(chances[0], chances[-1])


def _log_choose(n: int, k: np.ndarray) -> np.ndarray:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
