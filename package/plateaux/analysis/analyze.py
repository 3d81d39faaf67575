"""The usual analysis of any dataset in one call: the steps that fill an `Overview`."""

import inspect
from collections.abc import Mapping, Sequence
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
from plateaux.analysis.overview.effects import compare_settings, with_effects
from plateaux.analysis.overview.result import CONVERGENCE, Overview, never_learning, stopped_early
from plateaux.analysis.statistics.survival import MOST_STEPS, summarize, survival
from plateaux.io.sources import Names, find_dimension, opened
from plateaux.pieces import by_pieces
from plateaux.validate import as_names, type_checked
from plateaux.variables import VARIABLES, Role, fixed_settings, provenance, with_role
from plateaux.variables.metrics import find_metric

__all__ = ["analyze"]

_OF_LESIONS = {"intact_loss", "lesion_loss"}
_MOST_POINTS = 500_000  # of all survival curves together


@type_checked
def analyze(
    data: Any,
    *,
    metric: str | None = None,
    threshold: float | Sequence[float] | None = None,
    direction: str | None = None,
    sustained: bool | int = False,
    all_transitions: bool = False,
    best: float | None = None,
    min_change: float | None = None,
    transition: str = "last",
    clock: xr.DataArray | str | None = None,
    by: Names = None,
    baseline: Any = None,
    confidence_level: float = 0.95,
    **log_options: Any,
) -> Overview:
    """Find when runs learn, summarise that, and compare the conditions.

    Parameters
    ----------
    data
        Runs, an array of curves, times, or the result of `hessian`; or the path of a netCDF file,
        which is read in pieces; or logs, as `read_logs` takes them. Runs on patterns are judged
        by when they converged, unless there is a threshold.
    metric
        The curve to judge; by default the test or validation curve, or else the training loss, or
        the only loss or score. In its name and in those of dimensions, case and separators do not
        matter.
    threshold, direction, sustained, all_transitions, best, min_change, transition, clock
        As for `critical_time`. `clock` may name any variable of the runs.
    by
        The dimensions to compare along; by default every one with several values, but for a
        ``task``, ``env``, ``game``, ``dataset`` or ``benchmark``. Each is compared across all the
        others. In logs these are the columns that hold the conditions, and any others that tell
        runs apart are kept.
    baseline
        A label of one of them, also as text, or a mapping of dimensions to labels. By default
        ``baseline``, ``control``, ``base``, ``default``, ``vanilla``, ``none``, ``False``,
        ``uniform`` or ``shuffled``, or a label with the word "baseline" in it, or else the first
        that learns in full. If it never learns or ends worse, the levels that do better are also
        compared among themselves.
    confidence_level
        The level wanted for every interval and test.
    **log_options
        For `read_logs`, such as ``pattern``.

    Returns
    -------
    Overview
        Its ``headline`` and ``findings`` are the answer in sentences, with their numbers, and its
        ``times``, ``summary``, ``effects`` and so on are the results that they rest on. Printed,
        or in a notebook, it shows its findings.

    Notes
    -----
    Every claim is the ``verdict`` of `compare` or `regress`, after Holm's adjustment over the tests
    of its table and over the settings compared. A second question about one setting, such as its
    exponent, has its p-value doubled. Runs that never learn are censored, and none is dropped.

    References
    ----------
    Holm (1979), "A simple sequentially rejective multiple test procedure", Scandinavian Journal of
    Statistics 6. The choice of questions for each design of study is ours.

    Examples
    --------
    >>> from plateaux import analyze, event_times
    >>> times = event_times({"adam": [100, 130, 150, 175], "control": [400, 520, 610, 700]})
    >>> overview = analyze(times)
    >>> overview.comparisons[0].baseline, overview.to_dataset()["speedup"].values.round(1)
    ('control', array([4., 1.]))
    """
    rule, level = _rule(locals()), confidence_level
    with opened(data, by, metric, **log_options) as runs:
        if isinstance(baseline, Mapping):
            baseline = {find_dimension(runs, name): label for name, label in baseline.items()}
        if by is not None:
            by = list(dict.fromkeys(find_dimension(runs, name) for name in as_names(by)))
        unlabelled = [dim for dim in runs.dims if dim not in runs.coords and dim not in VARIABLES]
        runs = runs.assign_coords({dim: np.arange(runs.sizes[dim]) for dim in unlabelled})
        if _holds_curves(runs):
            metric = find_metric(runs, metric)
            if clock is not None:
                rule["clock"] = find_clock(runs, clock)
        curvature = curvature_overview(runs, level)
        if not (times := _times(runs, metric, rule)):
            return Overview(level, curvature=curvature)

        overview = with_effects(compare_settings(times, by, baseline, level), by)
        curves = survival(times, at=_survival_grid(overview), confidence_level=level)
        overview = replace(overview, survival=curves, curvature=curvature)
        if stopped_early(times).any():
            if_never = summarize(never_learning(times), confidence_level=level)
            overview = replace(overview, if_never=if_never)
        if _holds_curves(runs) and not overview.of_convergence:
            overview = _with_other_curves(overview, runs, rule)
        return overview


def _holds_curves(data: xr.Dataset) -> bool:
    """Say whether `data` has curves to judge, and not results that were taken from them."""
    results = "critical_time" in data or only_hessians(data) or set(data) == _OF_LESIONS
    return not results and any("time" in array.dims for array in data.values())


def _rule(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return those `arguments` that are options of `critical_time` and differ from its defaults."""
    usual = inspect.signature(critical_time).parameters
    return {
        name: value
        for name, value in arguments.items()
        if name in usual
        and value is not None
        and not (np.isscalar(value) and value == usual[name].default)
    }


def _times(data: xr.Dataset, metric: str | None, rule: dict[str, Any]) -> xr.Dataset:
    """Return the times that `data` holds or implies, which may be none."""
    settings = fixed_settings(data)
    # Runs on patterns count epochs, unless they were made as a problem, which counts updates.
    patterns = "pattern_inputs" in data and "problem" not in settings
    patterns |= "update" in {*settings, *data.coords}
    unit = {"time_unit": "epoch"} if patterns and data.attrs.get("source") != "read_logs" else {}
    has_criterion = "converged" in data and settings.get("stop_below", 0) is not None

    if _holds_curves(data):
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
