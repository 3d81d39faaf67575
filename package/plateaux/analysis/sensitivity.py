"""The analysis of an overview again, at other levels that might count as learning."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis._arrays import at, last_true
from plateaux.analysis._rows import Columns, Rows, as_curves, by_rows
from plateaux.analysis.events.detection.metrics import choose_metric
from plateaux.analysis.events.transitions import critical_time
from plateaux.analysis.overview import Overview
from plateaux.analysis.overview.effects import compare_settings


class Sensitivity(NamedTuple):
    """The `summary` and the first `comparison`, which may be empty, along ``threshold``.

    `held` is the overview by the last crossing in place of the first, if any run relapsed.
    """

    summary: xr.Dataset
    comparison: xr.Dataset
    held: Overview | None


def at_other_thresholds(
    curves: xr.DataArray, overview: Overview, sustained: bool | int
) -> Sensitivity | None:
    """Repeat `overview` of `curves` around its threshold, or else through their transitions.

    Returns None if there are no such levels, or if no run reaches any.
    """
    curves, way = as_curves(curves, ""), overview.times.attrs.get("direction", "")
    chosen = overview.threshold
    levels = _through_transition(overview.times) if chosen is None else _around(chosen, curves, way)
    if len(levels) < 2:
        return None
    times = critical_time(curves, levels, way, sustained=sustained)
    if not (times["critical_time"] < np.inf).any():
        return None
    compared = overview.comparisons[:1] if overview.replicated else ()
    main = {one.by: one.baseline for one in compared}

    def again(found: xr.Dataset) -> Overview:
        found, level = found.drop_vars("threshold"), overview.confidence_level
        return compare_settings(found, list(main), main, level)

    others = [again(times.sel(threshold=level)) for level in levels]
    labels = xr.DataArray(levels, {"threshold": levels})
    results = [one.result for other in others for one in other.comparisons]
    relapsed = chosen is not None and not sustained and overview.times["relapsed"].any()
    return Sensitivity(
        xr.concat([other.summary for other in others], labels),
        xr.concat(results, labels) if main else xr.Dataset(),
        again(critical_time(curves, chosen, way, sustained=True)) if relapsed else None,
    )


def _through_transition(times: xr.Dataset) -> list[float]:
    """Return round levels from the usual plateau to the best levels that runs go on to."""
    rises = times.attrs["direction"] == "up"
    before, after = (times[name].to_series() for name in ("level_before", "level_after"))
    if not before.count():
        return []
    low, high = sorted([before.median(), after.quantile(0.9 if rises else 0.1)])
    if not 0 < (span := high - low) < np.inf:
        return []
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(span / 6))
    step, margin = steps[steps >= span / 6 * (1 - 1e-9)][0], span / 20
    ticks = step * np.arange(np.floor(low / step), high / step)
    levels = [float(f"{tick:.12g}") for tick in ticks if low + margin < tick < high - margin]
    return sorted(levels, reverse=not rises)


def _around(chosen: float, curves: xr.DataArray, way: str) -> list[float]:
    """Return `chosen`, with looser levels towards the start and stricter ones towards the best."""
    metric = choose_metric(curves, way)

    def ends(rows: Rows) -> Columns:
        logged = np.isfinite(rows.values)
        places = np.column_stack([logged.argmax(axis=1), last_true(logged)])
        return {"ends": metric.sign * at(rows.values, places)[logged.any(axis=1)]}

    first, last = by_rows(ends, curves)["ends"].T
    if not first.size:
        return []
    # Gaps are distances to the best level or, where runs go beyond that or it is unknown, theirs.
    best = float(np.fmin(metric.sign * metric.best, min(first.min(), last.min())))
    start, own = float(np.median(first)) - best, metric.sign * chosen - best
    if own <= 0:
        gaps = own + (start - own) * np.array([0.5, 0.2, 0.1, 0.05])
    else:
        looser = [own * factor for factor in (2, 4, 10) if own * factor < 0.9 * start]
        between = [own + (start - own) * share for share in (0.25, 0.5) if start > own]
        gaps = np.array([*(looser if len(looser) > 1 else between), own / 2, own / 5])
    # Two digits of each gap tell the levels apart, and keep them round.
    digits = {gap: 1 - int(np.floor(np.log10(abs(gap)))) for gap in gaps if gap}
    levels = {round(float(metric.sign * (best + gap)), places) for gap, places in digits.items()}
    return sorted(levels | {chosen}, reverse=way == "down")
