"""When curves reach levels that the user names: first-passage times."""

import numpy as np

from plateaux.analysis._rows import Rows
from plateaux.analysis.events.detection.records import watched


def first_passages(
    rows: Rows, thresholds: np.ndarray, direction: str, sustained: bool | int
) -> dict[str, np.ndarray]:
    """Return the time (NaN if none), resolution and relapse of each run, as (runs, thresholds).

    The records at or past a threshold form streaks. A run is timed at the start of its first streak
    that is `sustained`, and has relapsed if any streak ends before the run does.
    """
    logged, facts = watched(rows)
    # The logged records are numbered through all runs, so that a gap breaks no streak.
    places = np.flatnonzero(logged)
    edges = np.searchsorted(places, np.arange(len(logged) + 1) * logged.shape[1])
    is_edge = np.zeros(len(places) + 1, bool)
    is_edge[edges] = True

    shape = len(logged), len(thresholds)
    time, resolution = np.full((2, *shape), np.nan)
    relapsed = np.zeros(shape, bool)
    # In the data's own precision, a float32 that was logged as 0.95 is at 0.95.
    for column, level in enumerate(thresholds.astype(rows.values.dtype)):
        past = (rows.values <= level if direction == "down" else rows.values >= level)[logged]
        breaks = is_edge | np.diff(past, prepend=False, append=False)
        start, stop = np.flatnonzero(past & breaks[:-1]), np.flatnonzero(past & breaks[1:]) + 1
        run = places[start] // logged.shape[1]
        relapsed[run[~is_edge[stop]], column] = True

        lasts = is_edge[stop] if sustained is True else stop - start >= sustained
        is_first = np.diff(run[lasts], prepend=-1) > 0
        run, start = run[lasts][is_first], start[lasts][is_first]
        step, previous = (rows.step_at(places[record]) for record in (start, start - 1))
        time[run, column] = step
        resolution[run, column] = step - np.where(is_edge[start], np.minimum(step, 0), previous)
    return facts | {"critical_time": time, "resolution": resolution, "relapsed": relapsed}
