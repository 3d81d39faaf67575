"""Gehan's generalisation of Wilcoxon's ranks to censored times.

For two runs, sign(tᵢ − tⱼ) is +1 or −1 if the records show which of them learned first, and 0 if
they do not. A run's *score* is Σⱼ sign(tᵢ − tⱼ), and for a covariate x the *statistic* is

    U = Σᵢ xᵢ scoreᵢ = Σ (xᵢ − xⱼ) sign(tᵢ − tⱼ), over all pairs.

Arrays end in (level, seed), and x has a value for each level.

Gehan (1965), "A generalized Wilcoxon test for comparing arbitrarily singly-censored samples",
Biometrika 52.
"""

from typing import Any, NamedTuple

import numpy as np

from plateaux.analysis.statistics.interval_censoring import spread_evenly
from plateaux.analysis.statistics.sample import Sample

RANKS_FROM = 8  # runs a level; with fewer, ranks give too few p-values and too unsure a variance
_JUST_AFTER = 1e-11  # a run censored at a time is slower than one that learned at that time


class LogTimes(NamedTuple):
    """The logarithms of censored times, or their residuals from a slope."""

    value: np.ndarray  # −inf for a time of 0, inf for a missing run
    event: np.ndarray
    present: np.ndarray
    tie: np.ndarray  # runs of a level with one number here were put in an order that is unknown

    @classmethod
    def of(cls, sample: Sample) -> "LogTimes":
        """Take each run at its recorded time."""
        present, diverged, censored = sample.present, sample.diverged, sample.censored
        with np.errstate(divide="ignore"):
            value = np.log(sample.duration) + np.where(sample.event, 0, _JUST_AFTER)
        value[~present] = np.inf
        for level in map(tuple, np.argwhere(diverged.any(axis=-1) & censored.any(axis=-1))):
            others = present[level] & ~diverged[level]
            value[level][diverged[level]] = _horizons(
                value[level][others], censored[level][others], diverged[level].sum()
            )
        first_diverged = diverged.argmax(axis=-1, keepdims=True)
        tie = np.where(diverged, first_diverged, np.arange(value.shape[-1]))
        return cls(value, sample.event, present, tie)

    @classmethod
    def spread_over_gaps(cls, sample: Sample) -> "LogTimes":
        """Spread the runs evenly over their gaps, so that the statistic is smooth in the slope."""
        if not sample.resolution.any():
            return cls.of(sample)
        sample, tie = spread_evenly(sample)
        return cls.of(sample)._replace(tie=tie)

    @property
    def n(self) -> np.ndarray:
        return np.count_nonzero(self.present, axis=-1)

    @property
    def fewest(self) -> np.ndarray:
        """The runs of the smallest level that has any."""
        n = self.n
        return np.min(n, axis=-1, where=n > 0, initial=self.present.shape[-1])

    @property
    def tie_numbers(self) -> np.ndarray:
        """A flat array in which the ties of different levels have different numbers."""
        seeds = self.tie.shape[-1]
        return (self.tie.reshape(-1, seeds) + np.arange(0, self.tie.size, seeds)[:, None]).ravel()

    @property
    def tie_sizes(self) -> np.ndarray:
        """For each run, how many of its level share its place, itself included."""
        numbers = self.tie_numbers
        return np.bincount(numbers)[numbers].reshape(self.tie.shape)

    def select(self, rows: Any) -> "LogTimes":
        return LogTimes(*(array[rows] for array in self))

    def residuals(self, slope: np.ndarray, x: np.ndarray) -> "LogTimes":
        """Return log time − slope × x, where `slope` has a value for each index of axis 0."""
        slope = slope.reshape(-1, *[1] * (self.value.ndim - 1))
        return self._replace(value=self.value - slope * x[:, None])


def _horizons(times: np.ndarray, censored: np.ndarray, count: int) -> np.ndarray:
    """Censor `count` diverged runs at the quantiles of the horizons of their level's other runs.

    Were they watched for ever, a level would win against them more often the longer it ran. The
    distribution of the horizons is the reverse Kaplan–Meier estimate.
    """
    order = np.argsort(times)
    stopped = 1 - np.cumprod(1 - censored[order] / np.arange(len(times), 0, -1))
    return np.append(times[order], np.inf)[stopped.searchsorted((np.arange(count) + 0.5) / count)]


class Ranking:
    """The runs of each cell in order, so that sums over all pairs become cumulative sums.

    Examples
    --------
    >>> learned = np.array([[True, True], [False, True]])
    >>> runs = Sample(np.array([[1.0, 3.0], [2.0, 4.0]]), learned, np.zeros((2, 2)), np.nan)
    >>> Ranking(LogTimes.of(runs)).scores()
    array([[-3.,  0.],
           [ 1.,  2.]])
    """

    def __init__(self, logs: LogTimes) -> None:
        self.logs, self.shape = logs, logs.value.shape
        cells = logs.value.reshape(-1, self.shape[-2] * self.shape[-1])
        self.order = np.argsort(cells, axis=-1)
        self.flat_order = self.order + np.arange(0, cells.size, cells.shape[1])[:, None]
        value, self.event, self.present = (
            array.take(self.flat_order) for array in (cells, logs.event, logs.present)
        )
        # Runs with equal values do not count for each other, so each run needs the first and the
        # last place of its value. Between censored runs that is so anyway.
        self.first = self.last = None
        same = value[:, 1:] == value[:, :-1]
        if (same & (self.event[:, 1:] | self.event[:, :-1])).any():
            starts = np.flatnonzero(np.insert(~same, 0, True, axis=1))
            sizes = np.diff(starts, append=cells.size)
            self.first = starts.repeat(sizes).reshape(cells.shape)
            self.last = (starts + sizes - 1).repeat(sizes).reshape(cells.shape)

    def scores(self, weight: np.ndarray | None = None) -> np.ndarray:
        """Return Σⱼ weightⱼ sign(tᵢ − tⱼ) for each run i; by default each weight is 1."""
        if weight is not None:
            weight = np.broadcast_to(weight, self.shape).take(self.flat_order)
        return self._by_seed(self._ordered_scores(weight))

    def statistic(self, x: np.ndarray) -> np.ndarray:
        """Return U for each cell."""
        return np.vecdot(self._ordered(x), self._ordered_scores()).reshape(self.shape[:-2])

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """Return Σⱼ (xᵢ − xⱼ) sign(tᵢ − tⱼ) for each run i. They add up to 2U."""
        x = self._ordered(x)
        return self._by_seed(x * self._ordered_scores() - self._ordered_scores(x))

    def _ordered(self, x: np.ndarray) -> np.ndarray:
        return x.repeat(self.shape[-1]).take(self.order)

    def _ordered_scores(self, weight: np.ndarray | None = None) -> np.ndarray:
        """A run is after all earlier learners and, if it learned, before all later runs."""
        learners, runs = self.event, self.present
        if weight is not None:
            learners, runs = learners * weight, runs * weight
        earlier = np.cumsum(learners, axis=-1) - learners
        so_far = np.cumsum(runs, axis=-1)
        later = so_far[:, -1:] - so_far
        if self.first is not None and self.last is not None:
            earlier, later = earlier.take(self.first), later.take(self.last)
        earlier *= self.present
        later *= self.event
        return earlier - later

    def _by_seed(self, ordered: np.ndarray) -> np.ndarray:
        """Undo the sorting, and give the runs of a tie their mean, as their order is arbitrary."""
        values = np.empty(ordered.size)
        values[self.flat_order.ravel()] = ordered.ravel()
        if (self.logs.tie != np.arange(self.shape[-1])).any():
            ties = self.logs.tie_numbers
            values = (np.bincount(ties, values) / np.maximum(np.bincount(ties), 1))[ties]
        return values.reshape(self.shape)
