"""Find and measure the transitions of a table of curves."""

import numpy as np

from plateaux.analysis._metrics import Metric
from plateaux.analysis._plateaus import Fall, Shoulders
from plateaux.analysis._rows import at
from plateaux.analysis._smoothing import Curves, groups
from plateaux.analysis._verdicts import CENSORED, LEARNED, first_fall

MEASURES = ("critical_time", "resolution", "level_before", "level_after", "width", "relapsed")


def detect(
    values: np.ndarray,
    time: np.ndarray,
    metric: Metric,
    *,
    logged: np.ndarray,
    diverged: np.ndarray,
    chance: np.ndarray,
    most: int,
) -> dict[str, np.ndarray]:
    """Return the status and measures of the first `most` transitions, as (runs, most).

    Levels are gaps. A run without a transition has the measures of its whole fall, whatever its
    status, and `by_shape` says if that status rests on the shape of the curve alone.
    """
    result: dict[str, np.ndarray] = {
        name: np.full((len(values), most), np.nan) for name in MEASURES
    }
    result["status"] = np.full((len(values), most), CENSORED, np.int8)
    result["by_shape"] = np.zeros(len(values), bool)
    result["first_time"] = np.full(len(values), np.nan)
    for rows, columns in groups(logged):
        whole = len(rows) * len(columns) == values.size
        pick = np.s_[:] if whole else np.ix_(rows, columns)
        # Losses on their way to overflow must survive being squared.
        gaps = metric.gap(np.clip(values[pick].astype(float, copy=False), -1e100, 1e100))
        count = np.count_nonzero(logged[pick], axis=1)
        curves = Curves(gaps, time[columns], count)
        shoulders = Shoulders(curves, metric)
        fall, status, by_shape = first_fall(curves, shoulders, metric, chance[rows], diverged[rows])
        result["by_shape"][rows], result["first_time"][rows] = by_shape, curves.time[0]
        for rank in range(most):
            measures, middle = _measure(curves, fall)
            for name, measure in (measures | {"status": status}).items():
                result[name][rows[fall.found], rank] = measure[fall.found]
            if rank + 1 == most or not fall.found.any():
                break
            fall = _next_fall(curves, shoulders, metric, fall, middle)
            status = np.full_like(status, LEARNED)
    return result


def _next_fall(
    curves: Curves, shoulders: Shoulders, metric: Metric, last: Fall, middle: np.ndarray
) -> Fall:
    bins = np.arange(curves.held.shape[1])
    below = curves.held < (last.after + (last.before - last.after) / 4)[:, None]
    allowed = last.found[:, None] & (bins >= curves.bin_of(middle)[:, None]) & below
    fall = shoulders.first(allowed & (curves.held > 1e-9 * curves.held[:, :1]))
    return fall._replace(found=fall.found & (fall.passing(curves, 0.5) > middle))


def _measure(curves: Curves, fall: Fall) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the `MEASURES` of a fall, and the record at which it is half over."""
    time, size = curves.time, fall.before - fall.after

    def moment(share: float) -> np.ndarray:
        record = fall.passing(curves, share)
        above, below = at(curves.records, record - 1), at(curves.records, record)
        part = (fall.before - share * size - below) / np.where(above > below, above - below, np.inf)
        return time[record] - np.clip(part, 0, 1) * (time[record] - time[np.maximum(record - 1, 0)])

    middle = fall.passing(curves, 0.5)
    bins = np.arange(curves.held.shape[1])
    back = (bins >= fall.stop[:, None]) & (curves.held > (fall.before - size / 2)[:, None])
    measures = {
        "critical_time": time[middle],
        "resolution": np.diff(time, prepend=min(time[0], 0))[middle],
        "level_before": fall.before,
        "level_after": fall.after,
        "width": np.maximum(moment(0.9) - moment(0.1), 0),
        "relapsed": back.any(axis=1) & (fall.stop > 0),
    }
    return measures, middle
