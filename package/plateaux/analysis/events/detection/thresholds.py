"""When curves reach levels that the user names."""

import numpy as np

from plateaux.analysis._arrays import at, last_true


def reach(
    values: np.ndarray,
    time: np.ndarray,
    thresholds: np.ndarray,
    direction: str,
    *,
    logged: np.ndarray,
    sustained: bool | int,
) -> dict[str, np.ndarray]:
    """Return the time (NaN if none), resolution and relapse of each run, as (runs, thresholds)."""
    columns = np.arange(len(time))
    results = []
    # In the data's own precision, a float32 that was logged as 0.95 is at 0.95.
    for threshold in thresholds.astype(values.dtype):
        past = logged & (values <= threshold if direction == "down" else values >= threshold)
        short = logged & ~past
        last_short = last_true(short)
        starts = past & (columns > last_short[:, None]) if sustained else past
        if not isinstance(sustained, bool):
            so_far = np.cumsum(past, axis=1)
            at_next_short = np.where(short, so_far, so_far[:, -1:])[:, ::-1]
            ahead = np.minimum.accumulate(at_next_short, axis=1)[:, ::-1] - so_far + 1
            starts = past & (ahead >= sustained)
        record = starts.argmax(axis=1)
        previous = last_true(logged & (columns < record[:, None]))
        since = np.where(previous < 0, np.minimum(time[record], 0), time[previous])
        results.append(
            {
                "critical_time": np.where(at(starts, record), time[record], np.nan),
                "resolution": time[record] - since,
                "relapsed": past.any(axis=1) & (last_short > past.argmax(axis=1)),
            }
        )
    return {name: np.stack([result[name] for result in results], axis=1) for name in results[0]}
