"""Averages of each run's records, in bins that grow with its age, and filters on them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at
from plateaux.analysis.events.detection import constants

_MEDIAN_BINS = 5


class Records(NamedTuple):
    """The logged values of several runs, one run after another."""

    values: np.ndarray
    times: np.ndarray
    lengths: np.ndarray  # of each run; at least 1

    @property
    def offsets(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths


class Bins(NamedTuple):
    """Tables of shape (runs, bins). After a run's `last` bin they repeat it, with a `size` of 0."""

    first_record: np.ndarray  # as a position in the records
    size: np.ndarray
    time: np.ndarray
    age: np.ndarray  # the time since the first bin
    mean: np.ndarray
    # One bin for each run.
    last: np.ndarray
    final: np.ndarray  # the first of the run's last `FINAL_SHARE`


def remove_spikes(records: Records) -> None:
    """Put the mean of its neighbours for each spike of a loss, which could outweigh a whole bin."""
    values = records.values
    rises = np.flatnonzero(values[1:-1] > (1 + constants.SPIKE) * values[:-2]) + 1
    higher = np.maximum(values[rises - 1], values[rises + 1])
    spikes = rises[values[rises] > higher + constants.SPIKE * np.abs(higher)]
    spikes = spikes[~np.isin(spikes, [records.offsets, records.offsets - 1])]
    values[spikes] = (values[spikes - 1] + values[spikes + 1]) / 2


def average(records: Records) -> Bins:
    """Cut each run into bins, and average them."""
    # The edges are worked out once for each length, and padded with empty bins.
    lengths, which = np.unique(records.lengths, return_inverse=True)
    edges = [_edges(int(length), constants.BIN_SHARE) for length in lengths]
    table = np.repeat(lengths[:, None], max(map(len, edges)) + 1, axis=1)
    for row, own in zip(table, edges, strict=True):
        row[: len(own)] = own
    final = (table[:, 1:] <= (1 - constants.FINAL_SHARE) * lengths[:, None]).sum(axis=1)[which]
    size = np.diff(table, axis=1)[which]

    real = size > 0
    first, count = (table[which, :-1] + records.offsets[:, None])[real], size[real]
    position = np.cumsum(real).reshape(real.shape) - 1  # an empty bin repeats the one before it
    mean = (np.add.reduceat(records.values, first) / count)[position]
    time = ((records.times[first] + records.times[first + count - 1]) / 2)[position]
    return Bins(first[position], size, time, time - time[:, :1], mean, real.sum(axis=1) - 1, final)


@lru_cache(maxsize=4096)
def _edges(length: int, share: float) -> tuple[int, ...]:
    """Return where each bin starts. They shrink again at the end, which may come in mid-fall."""
    edges = [0]
    while (left := length - edges[-1]) > 1:
        edges.append(edges[-1] + max(1, min(int(share * edges[-1]), left // 2)))
    return tuple(edges)


def median_filter(bins: Bins) -> np.ndarray:
    """Return the median of five bins. A run keeps its first value, and its last unless worse."""
    mean, width = bins.mean, bins.mean.shape[1]
    end = np.minimum(
        mean[:, -1], median_of_three(*(at(mean, bins.last - back) for back in range(3)))
    )
    mean = np.where(np.arange(width) >= bins.last[:, None], end[:, None], mean)
    padded = np.pad(mean, [(0, 0), (2, 2)], mode="edge")
    a, b, c, d, e = (padded[:, shift : shift + width] for shift in range(5))
    # Neither the least nor the greatest of four values can be the median of five.
    low = np.maximum(np.minimum(a, b), np.minimum(d, e))
    high = np.minimum(np.maximum(a, b), np.maximum(d, e))
    return median_of_three(low, c, high)


def median_of_three(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def trailing_max(values: np.ndarray) -> np.ndarray:
    """Return the highest value of the last `HELD_BINS` up to each bin: the level that is held."""
    highest, share = values.copy(), constants.HELD_BINS * constants.BIN_SHARE
    for back in range(1, constants.HELD_BINS):
        # The first bins are single records, so fewer serve, but no fewer than in the median.
        since = back if back < _MEDIAN_BINS else max(back, round(back / share))
        np.maximum(highest[:, since:], values[:, since - back : -back], out=highest[:, since:])
    return highest
