"""Which records of a run count, and at which steps they were logged."""

import numpy as np

from plateaux.analysis._arrays import at, last_true
from plateaux.analysis._rows import Rows
from plateaux.analysis.events.detection.bins import Records
from plateaux.analysis.events.detection.metrics import bounded


def watched(rows: Rows) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return which records count, and each run's `last_time` and whether it `diverged`."""
    time, logged = rows.time, np.isfinite(rows.values)
    diverged_at = rows.coordinate("diverged_at")
    # A selection of times leaves the coordinates as they were, so they are held to the records.
    diverged = diverged_at <= time[-1]
    if diverged.any():
        logged &= ~((time if rows.steps is None else rows.steps) >= diverged_at[:, None])
    last = last_true(logged)
    if not logged.all():
        diverged |= last_true(np.isinf(rows.values)) > last
    last_time = np.where(last < 0, np.where(diverged, time[0], np.nan), time[last])
    stated = np.minimum(rows.coordinate("last_time"), time[-1])
    last_time = np.where(diverged & np.isfinite(stated), stated, last_time)
    last_time = np.where(stated < last_time, stated, last_time)
    if rows.steps is not None:
        last_time = np.where(diverged | (last < 0), last_time, at(rows.steps, last))
    return logged, {"last_time": last_time, "diverged": diverged}


def logged_records(rows: Rows, logged: np.ndarray, sign: int) -> tuple[np.ndarray, Records]:
    """Return the runs that have `logged` records, and those records times `sign`."""
    count = np.count_nonzero(logged, axis=1)
    times = np.broadcast_to(rows.time if rows.steps is None else rows.steps, logged.shape)
    values, times = (
        x.ravel() if count.sum() == logged.size else x[logged] for x in (rows.values, times)
    )
    values = bounded(values)
    values *= sign
    return np.flatnonzero(count), Records(values, times.astype(float, copy=False), count[count > 0])
