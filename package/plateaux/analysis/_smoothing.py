"""Curves that share their logging steps, cleared of spikes and laid on logarithmic time."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plateaux.analysis._rows import at, last_true, quantiles

OCTAVE = 16  # bins for each doubling of the time


def groups(logged: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows and columns of runs that were logged at the same steps while they lasted."""
    left = logged.any(axis=1)
    last = last_true(logged)
    complete = left & (np.count_nonzero(logged, axis=1) == last + 1)
    if complete.any():
        yield np.flatnonzero(complete), np.arange(last[complete].max() + 1)
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(left & ~complete):
        patterns.setdefault(logged[row].tobytes(), []).append(int(row))
    for rows in patterns.values():
        yield np.array(rows), np.flatnonzero(logged[rows[0]])


class Curves:
    """Gaps of shape (runs, records), of which run i has the first ``count[i]``.

    Nothing about a run depends on the others, or on where the longest of them ends.

    Attributes
    ----------
    records : (runs, records)
        The gaps without spikes of one or two records; the last one repeats after a run's end.
    held : (runs, bins)
        The level that a run holds for a fair share of the time so far.
    level, age : (runs, bins)
        The mean of each bin, with long spikes cut down to the noise, and its mean elapsed time.
    edges : (bins + 1,)
        How many records come before each bin.
    noise : (runs, bins)
        The standard deviation of a record.
    memory : (runs, 1)
        How many records it takes for the noise to be new.
    """

    def __init__(
        self,
        gaps: np.ndarray,
        time: np.ndarray,
        count: np.ndarray,
        stopped: np.ndarray,
        proportional: bool,
    ) -> None:
        self.time, self.count = time, count
        self.elapsed = _elapsed(time)
        self._bounds = _bin_bounds(self.elapsed)
        self.edges = np.searchsorted(self.elapsed, self._bounds)
        self.edges[0] = 0
        self.last_bin = np.searchsorted(self.edges, count - 1, side="right") - 1
        self.records = _without_spikes(gaps, count, stopped)
        means = self._binned(self.records)
        self.age = self._binned(self.elapsed[None])
        self.held = _running_median(means, OCTAVE // 2)
        self.noise, self.memory = self._noise(gaps, proportional)
        slack = 2 * self.noise / np.sqrt(np.maximum(np.diff(self.edges) / self.memory, 1))
        self.level = np.clip(means, self.held - slack, self.held + slack)

    def _binned(self, values: np.ndarray) -> np.ndarray:
        """Average the records of each bin, and interpolate in the bins that have none."""
        sizes = np.diff(self.edges)
        full = sizes > 0
        means = np.empty((len(values), len(sizes)))
        means[:, full] = np.add.reduceat(values, self.edges[:-1][full], axis=1) / sizes[full]
        centres = (self._bounds[:-1] + self._bounds[1:])[~full] / 2
        position = np.interp(centres, self.elapsed, np.arange(len(self.elapsed)))
        left = position.astype(int)
        step = values[:, np.minimum(left + 1, values.shape[1] - 1)] - values[:, left]
        means[:, ~full] = values[:, left] + (position - left) * step
        final = np.broadcast_to(values, self.records.shape)[
            np.arange(len(self.count)), self.count - 1
        ]
        return np.where(np.arange(len(sizes)) < self.last_bin[:, None], means, final[:, None])

    def _noise(self, gaps: np.ndarray, proportional: bool) -> tuple[np.ndarray, np.ndarray]:
        """Measure the noise near each bin from second differences, which ignore trends."""
        noise = np.empty_like(self.held)
        count = self.count
        first, stop = 0, 24
        while first < noise.shape[1]:
            high = np.minimum(stop, count)
            low = high // 4 if stop > 24 else 0 * high
            scatter, typical = self._scatter(gaps, low, high, 0 * high + 1, 48, proportional)
            size = np.maximum(self.held[:, first:], typical) if proportional else 1
            noise[:, first:] = scatter[:, None] * size
            first, stop = int(np.searchsorted(self.edges, 0.75 * stop)), 2 * stop

        # Correlated noise looks small from record to record and shows its size further apart.
        high = np.minimum(count, 768)
        lag = np.clip(high // 24, 1, 16)
        near, far = (
            self._scatter(gaps, 0 * high, high, apart, 256, proportional)[0]
            for apart in (0 * high + 1, lag)
        )
        growth = np.clip(far / np.where(near > 0, near, np.inf), 1, 1.2 * np.sqrt(lag))[:, None]
        return noise * growth, 3 * growth**2 - 2

    def _scatter(
        self,
        gaps: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        lag: np.ndarray,
        samples: int,
        proportional: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the robust standard deviation that records `lag` apart suggest, and its unit."""
        room, step = (high - low - 2 * lag)[:, None], np.arange(samples)
        lag = lag[:, None]
        index = low[:, None] + lag + np.maximum(room, samples) * step // samples
        keep = step < room
        index = np.minimum(index, high[:, None] - 1 - lag)
        bend = np.abs(at(gaps, index - lag) - 2 * at(gaps, index) + at(gaps, index + lag))
        typical = np.ones((len(gaps), 1))
        if proportional:
            level = np.abs(at(self.records, index))
            typical = quantiles(level, keep, 0.75)[0][:, None] / 2
            unit = np.maximum(level, typical)
            bend /= np.where(unit > 0, unit, np.inf)
        # Two thirds of a normal variable lie within a standard deviation.
        scatter = quantiles(bend, keep, 2 / 3)[0] / np.sqrt(6)
        return np.nan_to_num(scatter), np.nan_to_num(typical)

    def crossing(
        self, level: np.ndarray, fall: np.ndarray, start: np.ndarray, stop: np.ndarray
    ) -> np.ndarray:
        """Return the record between the bins `start` and `stop` from which a run is below `level`.

        It is where the running sum of the heights above `level` peaks, which is where an isotonic
        fit crosses it. No record counts for more than a share of the `fall`.
        """
        low = self.edges[np.clip(start, 0, len(self.edges) - 1)] - 1
        high = np.minimum(self.edges[np.clip(stop, 0, len(self.edges) - 1)] + 1, self.count)
        low = np.clip(low, 0, high - 1)
        index = np.minimum(low[:, None] + np.arange((high - low).max()), high[:, None] - 1)
        limit = np.abs(fall)[:, None] / 3
        height = np.clip(at(self.records, index) - level[:, None], -limit, limit)
        height[index == high[:, None] - 1] = 0
        total = np.cumsum(height, axis=1)
        return low + np.where(total.max(axis=1) > 0, total.argmax(axis=1) + 1, 0)

    def bin_of(self, record: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, record, side="right") - 1


def _elapsed(time: np.ndarray) -> np.ndarray:
    """Count time from the start of training, or from where a log that starts late begins."""
    if len(time) == 1:
        return np.ones(1)
    return time - max(2 * time[0] - time[1], min(time[0], 0))


def _bin_bounds(elapsed: np.ndarray) -> np.ndarray:
    first = elapsed[0] or elapsed[1] / 2
    bins = int(OCTAVE * np.log2(elapsed[-1] / first) + 0.5) + 2
    return first * 2 ** ((np.arange(bins + 1) - 0.5) / OCTAVE)


def _without_spikes(gaps: np.ndarray, count: np.ndarray, stopped: np.ndarray) -> np.ndarray:
    """Take medians of five, which leave any curve that only falls as it is."""
    padded = np.concatenate([gaps[:, [0, 0]], gaps, gaps[:, [-1, -1]]], axis=1)
    np.copyto(
        padded,
        _last_level(gaps, count, stopped)[:, None],
        where=np.arange(padded.shape[1]) > count[:, None],
    )
    low = np.minimum(padded[:, :-1], padded[:, 1:])
    high = np.maximum(padded[:, :-1], padded[:, 1:])
    # Of two pairs, the lowest and the highest value cannot be the median.
    a, b = np.maximum(low[:, :-3], low[:, 3:]), np.minimum(high[:, :-3], high[:, 3:])
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), padded[:, 2:-2]))


def _last_level(gaps: np.ndarray, count: np.ndarray, stopped: np.ndarray) -> np.ndarray:
    """Return each run's last record, unless it may be a spike.

    Nothing follows that could confirm it. It stands if the run was stopped there, as a run is that
    meets its criterion, or if the records before it were on their way.
    """
    recent = at(gaps, count[:, None] - np.arange(1, 9))
    last, second, third = recent[:, :3].T
    earlier = recent[:, 2:]
    leaving = earlier.min(axis=1) - second > np.abs(np.diff(earlier)).mean(axis=1)
    stands = (stopped | leaving) & (last < second)
    return np.where(stands, last, np.median([last, second, third], axis=0))


def _running_median(values: np.ndarray, reach: int) -> np.ndarray:
    padded = np.pad(values, [(0, 0), (reach, reach)], mode="edge")
    return np.sort(sliding_window_view(padded, 2 * reach + 1, axis=1))[..., reach].copy()
