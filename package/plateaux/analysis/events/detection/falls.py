"""Find and measure the transitions of a table of curves."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from plateaux.analysis._arrays import at
from plateaux.analysis.events.detection.metrics import Metric, bounded
from plateaux.analysis.events.detection.plateaus import Fall, Shoulders
from plateaux.analysis.events.detection.smoothing import Curves, groups
from plateaux.analysis.events.detection.verdicts import CENSORED, LEARNED, RunFacts, first_fall

MEASURES = (
    "critical_time",
    "resolution",
    "level_before",
    "level_after",
    "transition_width",
    "relapsed",
)
_PRECISION = 1e-9  # of the first level; anything lower is taken for 0


def detect(
    values: np.ndarray,
    time: np.ndarray,
    metric: Metric,
    *,
    logged: np.ndarray,
    runs: RunFacts,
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
        pick = rows if len(columns) == len(time) else np.ix_(rows, columns)
        gaps = metric.gap(bounded(values[pick]))
        count = np.count_nonzero(logged[pick], axis=1)
        curves = Curves(gaps, time[columns], count)
        shoulders = Shoulders(curves, metric)
        fall, status, by_shape = first_fall(curves, shoulders, metric, runs.select(rows))
        result["by_shape"][rows], result["first_time"][rows] = by_shape, curves.time[0]
        falls = _every_fall(curves, shoulders, metric, fall)
        for rank, (found, measures) in enumerate(islice(falls, most)):
            for name, measure in (measures | {"status": status}).items():
                result[name][rows[found], rank] = measure[found]
            status = np.where(status == CENSORED, CENSORED, LEARNED)
    return result


def _every_fall(
    curves: Curves, shoulders: Shoulders, metric: Metric, fall: Fall
) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
    """Yield which runs have a fall, and its measures: for `fall`, then for each later one."""
    measures, middle = _measure(curves, fall)
    yield fall.found, measures

    # Once a loss is small, it is read on a logarithmic axis, where the end of a ramp is a cliff.
    unit = np.maximum(_PRECISION * np.abs(curves.held[:, 0]), 1e-200)
    logs = Curves(np.log(np.maximum(curves.gaps / unit[:, None], 1)), curves.time, curves.count)
    cliffs = Shoulders(logs, metric._replace(kind="logarithm"))
    bins = np.arange(curves.held.shape[1])
    while fall.found.any():
        near_end = fall.after + (fall.before - fall.after) / 4
        allowed = fall.found[:, None] & (bins >= curves.bin_of(middle)[:, None])
        allowed &= (curves.held < near_end[:, None]) & (curves.held > unit[:, None])
        plain, cliff = shoulders.first(allowed), cliffs.first(allowed)
        (measures, record), (on_logs, log_record) = _measure(curves, plain), _measure(logs, cliff)
        cliff = cliff._replace(before=unit * np.exp(cliff.before), after=unit * np.exp(cliff.after))
        on_logs |= {"level_before": cliff.before, "level_after": cliff.after}
        # The tail of the last fall is not a new one, and nor is a loss that merely reaches 0.
        new = plain.found & (record > middle) & (plain.before < near_end)
        steep = cliff.found & (log_record > middle) & (cliff.before < 1.5 * fall.after)
        steep &= ~new | (plain.before < 1.5 * cliff.after)  # or it would be skipped
        steep &= cliff.after > np.maximum(at(curves.noise.deviation, cliff.stop), 3 * unit)
        steep &= metric.kind == "loss"
        fall = cliff.where(steep, plain)._replace(found=new | steep)
        middle = np.where(steep, log_record, record)
        yield (
            fall.found,
            {name: np.where(steep, on_logs[name], measures[name]) for name in MEASURES},
        )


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
        "transition_width": np.maximum(moment(0.9) - moment(0.1), 0),
        "relapsed": back.any(axis=1) & (fall.stop > 0),
    }
    return measures, middle
