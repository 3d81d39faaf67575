"""Whether more runs learn in one arm than in the other."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.one_sample.binomial import wilson
from plateaux.analysis.statistics.one_sample.kaplan_meier import KaplanMeier
from plateaux.analysis.statistics.ranks.gehan import ARMS, RANKS_FROM, LogTimes, centred
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import contrasts

_NORMAL_FROM = 500  # the variance of the count from which the normal approximation is as good


class Shares(NamedTuple):
    """The share of each arm that has learned by the `horizon` of each cell."""

    horizon: np.ndarray  # (row, cell)
    share: np.ndarray  # (row, cell, arm)
    n: np.ndarray  # the runs that the share rests on; 0 in a cell that lacks an arm
    inflation: np.ndarray  # (row,): the factor by which shared seeds change the variance

    @classmethod
    def of(cls, sample: Sample, labelled: bool) -> "Shares":
        """Take Kaplan–Meier shares at the last time for which both arms are known.

        A run that was stopped while others still learned does not count in `n` (as by Peto).
        """
        shape = sample.n.shape
        curves = KaplanMeier(sample.reshape(-1, sample.event.shape[-1]))
        ends, open_ended = curves.horizon.reshape(shape), curves.open_ended.reshape(shape)
        horizon = np.fmin(
            np.min(ends, axis=-1, where=open_ended, initial=np.inf), np.fmax.reduce(ends, axis=-1)
        )
        share = curves.fraction(horizon.repeat(2)[:, None], 0.05).value.reshape(shape)
        learned = sample.event & (sample.duration <= horizon[..., None, None])
        last = np.max(sample.duration, axis=(2, 3), where=learned, initial=0, keepdims=True)
        known = ~np.isnan(sample.duration) & (sample.event | (sample.duration >= last))
        n = known.sum(axis=-1) * sample.n.all(axis=-1, keepdims=True)
        inflation = _inflation(learned, known) if labelled else np.ones(len(n))
        return cls(horizon, np.nan_to_num(share), n, inflation)

    @property
    def means(self) -> np.ndarray:
        """The share of each arm, as a weighted mean over the cells."""
        return np.einsum("rc,rca->ra", contrasts.cell_weights(self.n), self.share).round(12)

    @property
    def difference(self) -> np.ndarray:
        return self.means[:, 0] - self.means[:, 1]

    def limits(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Combine the arms' Wilson limits in squares.

        Newcombe (1998), "Interval estimation for the difference between independent proportions:
        comparison of eleven methods", Statistics in Medicine 17; his method 10.
        """
        weights = contrasts.cell_weights(self.n)
        trials = ratio(1, np.einsum("rc,rca->ra", weights**2, 1 / np.maximum(self.n, 1)))
        trials /= np.maximum(self.inflation, 1)[:, None]
        low, high = wilson(self.means, trials, alpha)
        below, above = self.means - low, high - self.means
        lower = self.difference - np.hypot(below[:, 0], above[:, 1])
        upper = self.difference + np.hypot(above[:, 0], below[:, 1])
        return np.maximum(lower, -1), np.minimum(upper, 1)

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the p-value, and the least one that so many learners could have given.

        This is Fisher's exact test within cells (Mantel and Haenszel's), as twice the smaller
        mid-p tail. Pairing scales its normal score.
        """
        counts = np.rint(self.share * self.n).astype(int)
        tables = np.concatenate([counts, self.n], axis=-1).tolist()
        p, least = np.array([_mid_p(tuple(map(tuple, cells))) for cells in tables]).T
        scaled = 2 * special.ndtr(special.ndtri(p / 2) / np.sqrt(self.inflation))
        return np.maximum(np.where(self.inflation == 1, p, scaled), least), least


def _inflation(learned: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the variance with seeds as clusters over that without; few seeds can only raise it."""
    outcomes = LogTimes(learned, learned, known, known)
    each = 2 * ARMS[:, None] * learned / np.maximum(outcomes.n, 1)[..., None]
    contrast = contrasts.Contrast(each.sum(axis=(2, 3)), centred(each * known, outcomes), known)
    clustered = contrasts.by_seed(contrast)
    separate = contrasts.of_common(contrast, labelled=False).value
    found = np.where(separate > 1e-20, ratio(clustered.value, separate), 1).round(12)
    return np.maximum(found, np.where(clustered.freedom + 1 >= RANKS_FROM, 1e-3, 1))


@lru_cache(maxsize=4096)
def _mid_p(cells: tuple[tuple[int, int, int, int], ...]) -> tuple[float, float]:
    """Each cell is (learners of the level, of the baseline, runs of the level, of the baseline)."""
    mine, theirs, n, m = np.array(cells).T
    learners, total = mine + theirs, n + m
    share = learners / np.maximum(total, 1)
    variance = np.sum(share * (1 - share) * n * m / np.maximum(total - 1, 1))
    if variance > _NORMAL_FROM:
        return 2 * special.ndtr(-abs(np.sum(mine - n * share)) / np.sqrt(variance)), 0
    chances, observed = np.ones(1), 0
    for own, k, first, second in zip(mine, learners, n, m, strict=True):
        possible = np.arange(max(k - second, 0), min(k, first) + 1)
        ways = _log_choose(first, possible) + _log_choose(second, k - possible)
        chances = np.convolve(chances, special.softmax(ways))
        observed += own - possible[0]
    tail = min(chances[:observed].sum(), chances[observed + 1 :].sum())
    return min(2 * tail + chances[observed], 1), min(chances[0], chances[-1])


def _log_choose(n: int, k: np.ndarray) -> np.ndarray:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
