"""When a run makes its way from one level to another, to the record."""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at
from plateaux.analysis.events.detection.bins import trailing_max
from plateaux.analysis.events.detection.fit import Fit


class Passage(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    time: np.ndarray  # of the first record past the midpoint
    resolution: np.ndarray  # the gap to the record before that
    duration: np.ndarray  # from 10% to 90% of the way
    relapsed: np.ndarray  # whether the run later holds a level on the other side of the midpoint

    @property
    def midpoint(self) -> np.ndarray:
        return (self.before + self.after) / 2


def time_passage(fit: Fit, run: np.ndarray, before: np.ndarray, after: np.ndarray) -> Passage:
    """Time each of the runs `run` on its way from `before` to `after`."""
    levels = before[:, None] - np.multiply.outer(before - after, [0.1, 0.5, 0.9])
    record = _first_past(fit, np.repeat(run, 3), levels.ravel()).reshape(levels.shape)
    values, times = fit.records.values, fit.records.times
    opens = record == fit.records.offsets[run, None]
    previous = np.where(opens, record, record - 1)
    # The width is interpolated between records, while the time is that of a record.
    gap, drop = times[record] - times[previous], values[previous] - values[record]
    beyond = np.minimum(levels - values[record], drop) / np.where(drop > 0, drop, np.inf)
    early, _, late = (times[record] - np.maximum(beyond, 0) * gap).T
    time = times[record[:, 1]]
    resolution = np.where(opens[:, 1], np.maximum(time, 0), gap[:, 1])

    smooth, middle = fit.smooth[run], levels[:, 1:2]
    later = (fit.bins.time[run] >= time[:, None]) & (fit.bins.size[run] > 0)
    passed = np.logical_or.accumulate(later & (smooth <= middle), axis=1)
    lately_past = trailing_max(smooth <= middle)
    relapsed = (passed & later & ~lately_past).any(axis=1)
    return Passage(before, after, time, resolution, np.maximum(late - early, 0), relapsed)


def _first_past(fit: Fit, run: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Return the record that best splits those around the fit's crossing into above and below.

    That is where the running count of records above the level, less those below, is largest: the
    CUSUM estimate of a change point, on signs.
    """
    bins = fit.bins
    past = np.minimum((fit.level[run] > level[:, None]).sum(axis=1), bins.last[run])
    start = bins.first_record[run, np.maximum(past - 2, 0)]  # the median filter can lag by two bins
    stop = bins.first_record[run, past] + bins.size[run, past]
    near = np.minimum(start[:, None] + np.arange((stop - start).max(initial=1)), stop[:, None] - 1)
    votes = np.where(fit.records.values[near] > level[:, None], np.int32(1), np.int32(-1))
    return at(near, (np.cumsum(votes, axis=1, dtype=np.int32) - votes).argmax(axis=1))
