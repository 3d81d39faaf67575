"""Gehan's rank statistic for log times that move in proportion to a covariate.

A pair of runs counts +1 or −1 if the records show which of them learned first, and 0 if they do
not. Arrays end in (level, seed). With the covariate ±½ on two levels the slope is a log speed-up.

Gehan (1965), "A generalized Wilcoxon test for comparing arbitrarily singly-censored samples",
Biometrika 52.
"""

from typing import Any, NamedTuple

import numpy as np

from plateaux.analysis.statistics.interval_censoring import spread_evenly
from plateaux.analysis.statistics.sample import Sample

RANKS_FROM = 8  # runs a level; with fewer, ranks give too few p-values and too unsure a variance
ARMS = np.array([-0.5, 0.5])  # the covariate of a condition and of its baseline
_JUST_AFTER = 1e-11  # a run censored at a time is slower than one that learned at that time


class LogTimes(NamedTuple):
    value: np.ndarray  # −inf for a time of 0, inf for a missing run
    event: np.ndarray
    present: np.ndarray
    tie: np.ndarray  # runs of a level with one number here were put in an order that is unknown

    @classmethod
    def of(cls, sample: Sample) -> "LogTimes":
        """Take each run at its recorded time."""
        present, diverged = ~np.isnan(sample.duration), np.isinf(sample.duration)
        with np.errstate(divide="ignore"):
            value = np.log(sample.duration) + _JUST_AFTER * ~sample.event
        value[~present] = np.inf
        censored = present & ~diverged & ~sample.event
        for row in zip(*np.nonzero(diverged.any(axis=-1) & censored.any(axis=-1)), strict=True):
            others = present[row] & ~diverged[row]
            value[row][diverged[row]] = _horizons(
                value[row][others], censored[row][others], diverged[row].sum()
            )
        tie = np.where(
            diverged, diverged.argmax(axis=-1, keepdims=True), np.arange(value.shape[-1])
        )
        return cls(value, sample.event, present, tie)

    @classmethod
    def spread(cls, sample: Sample) -> "LogTimes":
        """Spread the runs evenly over their gaps, so that the statistic is smooth in the slope."""
        if not sample.resolution.any():
            return cls.of(sample)
        sample, tie = spread_evenly(sample)
        return cls.of(sample)._replace(tie=tie)

    @property
    def n(self) -> np.ndarray:
        return self.present.sum(axis=-1)

    @property
    def fewest(self) -> np.ndarray:
        """The runs of the smallest level that has any."""
        n = self.n
        return np.min(n, axis=-1, where=n > 0, initial=self.present.shape[-1])

    @property
    def tie_sizes(self) -> np.ndarray:
        """For each run, how many of its level share its place, itself included."""
        numbers = _numbered(self.tie)
        return np.bincount(numbers)[numbers].reshape(self.tie.shape)

    def select(self, rows: Any) -> "LogTimes":
        return LogTimes(*(array[rows] for array in self))

    def less(self, slope: np.ndarray, x: np.ndarray) -> "LogTimes":
        """Return the residuals from a `slope`, which has a value for each index of axis 0."""
        slope = slope.reshape(-1, *[1] * (self.value.ndim - 1))
        return self._replace(value=self.value - slope * x[:, None])


def _numbered(tie: np.ndarray) -> np.ndarray:
    """Give each tie a number of its own among those of all levels, in a flat array."""
    seeds = tie.shape[-1]
    return (tie.reshape(-1, seeds) + np.arange(0, tie.size, seeds)[:, None]).ravel()


def _horizons(times: np.ndarray, censored: np.ndarray, count: int) -> np.ndarray:
    """Give `count` diverged runs the spread of horizons that the other runs of their level had.

    Were they watched for ever, a level would win against them more often the longer it ran.
    """
    order = np.argsort(times)
    stopped = 1 - np.cumprod(1 - censored[order] / np.arange(len(times), 0, -1))
    return np.append(times[order], np.inf)[stopped.searchsorted((np.arange(count) + 0.5) / count)]


class Ranking:
    """Which runs are known to be slower than which, within each cell."""

    def __init__(self, logs: LogTimes) -> None:
        self.shape = logs.value.shape
        seeds = self.shape[-1]
        self.ties = _numbered(logs.tie) if (logs.tie != np.arange(seeds)).any() else None
        rows = logs.value.reshape(-1, self.shape[-2] * seeds)
        self.order = np.argsort(rows, axis=-1) + rows.shape[1] * np.arange(len(rows))[:, None]
        ordered = rows.take(self.order)
        self.event, self.present = logs.event.take(self.order), logs.present.take(self.order)
        new = np.ones(rows.shape, bool)
        new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        self.starts = np.flatnonzero(new)  # of each group of tied runs
        self.sizes = np.diff(self.starts, append=rows.size)

    def scores(self, weight: np.ndarray | float = 1.0) -> np.ndarray:
        """For each run, the weight of those known to be faster less those known to be slower."""
        if isinstance(weight, np.ndarray):
            weight = np.broadcast_to(weight, self.shape).take(self.order)
        learned, everyone = self.event * weight, self.present * weight
        faster = (np.cumsum(learned, axis=-1) - learned).take(self.starts)
        passed = np.cumsum(everyone, axis=-1)
        slower = (passed[:, -1:] - passed).take(self.starts + self.sizes - 1)
        ordered = faster.repeat(self.sizes) * self.present.ravel()
        ordered -= slower.repeat(self.sizes) * self.event.ravel()
        scores = np.empty(ordered.size)
        scores[self.order.ravel()] = ordered
        if self.ties is not None:  # which run of a tie got which place must not matter
            scores = np.bincount(self.ties, scores)[self.ties] / np.bincount(self.ties)[self.ties]
        return scores.reshape(self.shape)


def centred(scores: np.ndarray, logs: LogTimes) -> np.ndarray:
    """Take each level's mean off its scores, and make up for the variance that this removes."""
    n = np.maximum(logs.n, 1)[..., None]
    deviations = (scores - scores.sum(axis=-1, keepdims=True) / n) * logs.present
    return deviations * np.sqrt(n / np.maximum(n - 1, 1))
