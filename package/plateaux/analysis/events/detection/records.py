"""Which records of a run count, and at which steps they were logged."""

import numpy as np

from plateaux.analysis._arrays import at, last_true
from plateaux.analysis._rows import Rows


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
    return logged, {"last_time": last_time, "diverged": diverged}


def at_own_steps(
    rows: Rows, logged: np.ndarray, found: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Trade times on a shared, coarser axis for the steps at which the values were logged."""
    if rows.steps is None:
        return found
    so_far = np.fmax.accumulate(np.where(logged, rows.steps, np.nan), axis=1)
    record = np.searchsorted(rows.time, found["critical_time"])
    step = at(so_far, record)
    before = np.where(record > 0, at(so_far, record - 1), np.nan)
    known = np.isfinite(found["critical_time"]) & np.isfinite(step)
    return found | {
        "critical_time": np.where(known, step, found["critical_time"]),
        "resolution": step - np.where(np.isnan(before), np.minimum(step, 0), before),
        "last_time": np.where(
            found["diverged"] | np.isnan(so_far[:, -1]), found["last_time"], so_far[:, -1]
        ),
    }
