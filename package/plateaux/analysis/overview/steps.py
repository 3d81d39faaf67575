"""The steps from any dataset to its `Overview`."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis import _companions
from plateaux.analysis.events.clocks import find_clock
from plateaux.analysis.events.delays import delay
from plateaux.analysis.events.times import as_times
from plateaux.analysis.events.transitions import critical_time
from plateaux.analysis.geometry.curvature import curvature_overview
from plateaux.analysis.geometry.hessians import only_hessians
from plateaux.analysis.overview.effects import with_comparisons, with_effects
from plateaux.analysis.overview.result import CONVERGENCE, Overview, never_learning, stopped_early
from plateaux.analysis.statistics.survival import MOST_STEPS, summarize, survival
from plateaux.io.sources import as_runs
from plateaux.pieces import by_pieces
from plateaux.variables import VARIABLES, Role, fixed_settings, provenance, with_role

_OF_LESIONS = {"intact_loss", "lesion_loss"}
_MOST_POINTS = 500_000  # of all survival curves together


def survey(
    data: xr.Dataset | xr.DataArray,
    *,
    metric: str | None = None,
    by: Sequence[str] | None = None,
    baseline: Any = None,
    confidence_level: float = 0.95,
    detail_only: bool = False,
    **rule: Any,
) -> Overview:
    """Find when runs learn, summarise that, and compare the conditions.

    This is `plateaux.analyze` for data that is at hand, with names spelled exactly. `rule` holds
    options of `critical_time`. With `detail_only` there are no results across conditions.
    """
    data, level = as_runs(data), confidence_level
    unlabelled = [dim for dim in data.dims if dim not in data.coords and dim not in VARIABLES]
    data = data.assign_coords({dim: np.arange(data.sizes[dim]) for dim in unlabelled})
    overview = Overview(confidence_level=level, curvature=curvature_overview(data, level))
    rule = _not_default(rule)
    if "clock" in rule and holds_curves(data):
        rule["clock"] = find_clock(data, rule["clock"])
    if not (times := _times(data, metric, rule)):
        return overview

    overview = replace(overview, times=times, summary=summarize(times, confidence_level=level))
    overview = with_comparisons(overview, by, baseline)
    if detail_only:
        return overview
    curves = survival(times, at=_survival_grid(overview), confidence_level=level)
    overview = with_effects(replace(overview, survival=curves), by)
    if stopped_early(times).any():
        if_never = summarize(never_learning(times), confidence_level=level)
        overview = replace(overview, if_never=if_never)
    if holds_curves(data) and overview.metric in data and not overview.of_convergence:
        overview = _with_other_curves(overview, data, rule)
    return overview


def holds_curves(data: xr.Dataset) -> bool:
    """Say whether `data` has curves to judge, and not results that were taken from them."""
    results = "critical_time" in data or only_hessians(data) or set(data) == _OF_LESIONS
    return not results and any("time" in array.dims for array in data.values())


def _not_default(rule: dict[str, Any]) -> dict[str, Any]:
    """Return the options of `critical_time` that differ from its defaults."""
    usual = inspect.signature(critical_time).parameters
    return {
        name: value
        for name, value in rule.items()
        if value is not None and not (np.isscalar(value) and value == usual[name].default)
    }


def _times(data: xr.Dataset, metric: str | None, rule: dict[str, Any]) -> xr.Dataset:
    """Return the times that `data` holds or implies, which may be none."""
    settings = fixed_settings(data)
    # Runs on patterns count epochs, unless they were made as a problem, which counts updates.
    patterns = "pattern_inputs" in data and "problem" not in settings
    patterns |= "update" in {*settings, *data.coords}
    unit = {"time_unit": "epoch"} if patterns and data.attrs.get("source") != "read_logs" else {}
    has_criterion = "converged" in data and settings.get("stop_below", 0) is not None

    if holds_curves(data):
        if unit and has_criterion and not rule and metric in (None, "loss"):
            return as_times(data).assign_attrs(unit, rule=CONVERGENCE)
        times = critical_time(data[metric], **rule)
        attrs = provenance("critical_time", settings)
        return times.assign_attrs(attrs if "clock" in rule else attrs | unit)

    if rule or metric not in (None, data.attrs.get("metric")):
        raise ValueError(
            "A metric, a threshold and the like apply to curves, and this data holds "
            "results; leave them out, or give the runs themselves."
        )
    if "critical_time" in data.data_vars:
        of_times = (*with_role(Role.EVENT), "last_time")
        return as_times(data[[name for name in of_times if name in data.data_vars]].compute())
    if set(data) == _OF_LESIONS:
        return xr.Dataset()
    if only_hessians(data):
        if not (has_criterion and "last_time" in data.coords):
            return xr.Dataset()
        data = data[["converged"]].assign(stop_time=data["last_time"].variable)
    return as_times(data).assign_attrs(unit, rule=CONVERGENCE)


def _survival_grid(overview: Overview) -> list[float] | None:
    """Return fewer times than `survival` would take, if a great many conditions share them."""
    known = np.append(overview.times["critical_time"], overview.times["last_time"])
    known = np.union1d(0, known[np.isfinite(known)])
    most = max(20, _MOST_POINTS // overview.summary["n_runs"].size)
    if min(len(known), MOST_STEPS) <= most:
        return None
    return known[np.linspace(0, len(known) - 1, most).astype(int)].tolist()


def _with_other_curves(overview: Overview, runs: xr.Dataset, rule: dict[str, Any]) -> Overview:
    """Add what other clocks, the training curve and the other measures say."""
    times, level = overview.times, overview.confidence_level
    if "clock" in rule:
        plain = {name: value for name, value in rule.items() if name != "clock"}
        overview = replace(overview, unclocked=_times(runs, overview.metric, plain))
    elif overview.comparisons and (clocked := _companions.on_uneven_clock(runs, times)):
        summary = summarize(never_learning(clocked), confidence_level=level)
        overview = replace(overview, other_clock=summary.assign_attrs(clocked.attrs))
    if training := _companions.training_times(runs, times, rule):
        if unit := times.attrs.get("time_unit"):
            training = training.assign_attrs(time_unit=unit)
        gaps = summarize(delay(training, times), confidence_level=level)
        overview = replace(overview, training=training, delay=gaps)
    if "level_before" in times and not overview.learned.any():
        curves = runs[[overview.metric]]
        counts = by_pieces(lambda part: part.count("time"), curves, whole=["time"])
        overview = replace(overview, n_records=int(counts[overview.metric].max()))
    return replace(
        overview,
        stages=_companions.unlike_stages(runs, times, rule, level),
        precursors=_companions.find_precursors(runs, overview.own_times, level),
    )
