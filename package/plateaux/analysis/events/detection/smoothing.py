"""Curves that share their logging steps, cleared of spikes and laid on logarithmic time."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plateaux.analysis._arrays import last_true
from plateaux.analysis.events.detection.noise import measure_noise
from plateaux.analysis.events.detection.spikes import pool_single_examples, without_spikes

OCTAVE = 16  # bins for each doubling of the time
_BATCH = 512  # runs at a time: short curves take more room in bins than in records


def groups(logged: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows and columns of runs that were logged at the same steps while they lasted."""
    used = np.flatnonzero(logged.any(axis=0))
    count = np.count_nonzero(logged, axis=1)
    left = count > 0
    complete = left & (np.searchsorted(used, last_true(logged)) + 1 == count)
    alike = [np.flatnonzero(complete)]
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(left & ~complete):
        patterns.setdefault(logged[row].tobytes(), []).append(int(row))
    alike += [np.array(rows) for rows in patterns.values()]
    for rows in alike:
        for top in range(0, len(rows), _BATCH):
            batch = rows[top : top + _BATCH]
            yield batch, np.flatnonzero(logged[batch[count[batch].argmax()]])


class Curves:
    """Gaps of shape (runs, records), of which run i has the first ``count[i]``.

    Nothing about a run depends on the others, or on where the longest of them ends.

    Attributes
    ----------
    records : (runs, records)
        The gaps without early spikes; the last one repeats after a run's end.
    held, held_error : (runs, bins)
        The level that a run holds for a fair share of the time so far, and its standard error.
    level, age : (runs, bins)
        The mean of each bin, with long spikes cut down to the noise, and its mean elapsed time.
    spiking : (runs, bins)
        How much was cut from `level`.
    edges : (bins + 1,)
        How many records come before each bin.
    last_bin : (runs,)
        The bin of a run's last record, whose level and age all later bins repeat.
    """

    def __init__(self, gaps: np.ndarray, time: np.ndarray, count: np.ndarray) -> None:
        self.gaps, self.time, self.count = gaps, time, count
        self.elapsed = _elapsed(time)
        self._bounds = _bin_bounds(self.elapsed)
        self.edges = np.searchsorted(self.elapsed, self._bounds)
        self.edges[0] = 0
        self.last_bin = np.searchsorted(self.edges, count - 1, side="right") - 1
        self.records, medians = without_spikes(pool_single_examples(gaps, count), count)
        means = self._binned(np.concatenate([medians, self.records[:, medians.shape[1] :]], axis=1))
        self.age = self._binned(self.elapsed[None])
        self.held = _running_median(means, OCTAVE // 2)
        self.noise = measure_noise(gaps, count, self.held, self.edges)
        ahead = self.edges.take(np.arange(means.shape[1]) + OCTAVE // 2, mode="clip")
        self.held_error = self.noise.error(
            np.minimum(ahead, self.edges[self.last_bin, None]) - self.edges[:-1]
        )
        slack = 2 * self.noise.error(np.diff(self.edges))
        self.level = np.clip(means, self.held - slack, self.held + slack)
        self.spiking = np.maximum(means - self.level, 0)

    def _binned(self, values: np.ndarray) -> np.ndarray:
        """Average the middle half of each bin, and interpolate in bins that have no record."""
        sizes = np.diff(self.edges)
        full = sizes > 0
        means = np.empty((len(values), len(sizes)))
        for size in np.unique(sizes[full]):
            alike = np.flatnonzero(sizes == size)
            members = values.take(self.edges[alike, None] + np.arange(size), axis=1)
            members.sort()
            middle = members[..., size // 4 : size - size // 4]
            means[:, alike] = middle.sum(axis=-1) / middle.shape[-1]
        centres = np.log(self._bounds[:-1] * self._bounds[1:])[~full] / 2
        logged_at = np.log(np.maximum(self.elapsed, self._bounds[0]))
        position = np.interp(centres, logged_at, np.arange(len(logged_at)))
        left = position.astype(int)
        step = values[:, np.minimum(left + 1, values.shape[1] - 1)] - values[:, left]
        means[:, ~full] = values[:, left] + (position - left) * step
        final = np.broadcast_to(values, self.records.shape)[
            np.arange(len(self.count)), self.count - 1
        ]
        return np.where(np.arange(len(sizes)) < self.last_bin[:, None], means, final[:, None])

    def crossing(
        self, level: np.ndarray, fall: np.ndarray, start: np.ndarray, stop: np.ndarray
    ) -> np.ndarray:
        """Return the record between the bins `start` and `stop` from which a run is below `level`.

        It is where the running sum of the heights above `level` peaks, which is where an isotonic
        fit crosses it. No record counts for more than a share of the `fall`.
        """
        bins = np.arange(self.level.shape[1])
        inside = (bins >= start[:, None]) & (bins < stop[:, None])
        # Only the records around the bins that come near the level need be read.
        height, margin = self.level - level[:, None], np.abs(fall)[:, None] / 16
        near = np.maximum((inside & (height < margin)).argmax(axis=1) - 2, start)
        far = np.minimum(last_true(inside & (height > -margin)) + 3, stop)
        high = np.minimum(self.edges[np.clip(np.maximum(far, near), 0, len(bins))] + 1, self.count)
        low = np.clip(self.edges[np.clip(near, 0, len(bins))] - 1, 0, high - 1)
        record = np.empty_like(low)
        for rows in np.array_split(np.argsort(high - low), -(-len(low) // 64)):
            index = low[rows, None] + np.arange((high - low)[rows].max())
            values = self.records.take(index + rows[:, None] * len(self.time), mode="clip")
            limit = np.abs(fall)[rows, None] / 3
            above = np.minimum(np.maximum(values - level[rows, None], -limit), limit)
            total = np.cumsum(np.where(index < high[rows, None] - 1, above, 0), axis=1)
            record[rows] = low[rows] + np.where(total.max(axis=1) > 0, total.argmax(axis=1) + 1, 0)
        return record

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


def _running_median(values: np.ndarray, reach: int) -> np.ndarray:
    padded = np.pad(values, [(0, 0), (reach, reach)], mode="edge")
    return np.sort(sliding_window_view(padded, 2 * reach + 1, axis=1))[..., reach].copy()
