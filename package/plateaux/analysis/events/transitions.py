"""When each run leaves its plateau."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis._rows import Rows, as_curves, by_rows
from plateaux.analysis.events.clocks import find_clock, on_clock
from plateaux.analysis.events.detection.falls import detect
from plateaux.analysis.events.detection.metrics import Metric, _survey, choose_metric
from plateaux.analysis.events.detection.peers import consult_other_runs
from plateaux.analysis.events.detection.records import at_own_steps, watched
from plateaux.analysis.events.detection.thresholds import reach
from plateaux.analysis.events.detection.verdicts import (
    CENSORED,
    DIVERGED,
    MISSING,
    RunFacts,
)
from plateaux.validate import type_checked
from plateaux.variables import (
    RUN_COORDINATES,
    STATUSES,
    fixed_settings,
    labelled,
    provenance,
    recorded_settings,
)

MAX_TRANSITIONS = 16


@type_checked
def critical_time(
    curves: xr.DataArray | xr.Dataset,
    threshold: float | Sequence[float] | None = None,
    direction: str | None = None,
    *,
    sustained: bool | int = False,
    all_transitions: bool = False,
    best: float | None = None,
    min_change: float | None = None,
    transition: str = "last",
    clock: xr.DataArray | str | None = None,
) -> xr.Dataset:
    """Find, in each run, when the curve first leaves its plateau.

    The critical time is that of the first record from which the curve stays past the midpoint of
    the levels just before and just after its first transition. A start-up fall, a spike and a
    slow drift are no transitions.

    Parameters
    ----------
    curves
        Values over ``time``; every other dimension passes through. NaN means not logged. The
        coordinates ``last_time``, ``diverged_at`` and ``chance_loss`` are used if present. Of a
        dataset, the only variable or else ``loss`` is taken. Lazy data is read in pieces.
    threshold
        Take the first logged step at or past this level instead. A list gives a ``threshold``
        dimension.
    direction
        ``"down"`` if learning lowers the curve, ``"up"`` if it raises it. By default it is chosen
        once for all runs, from the variable's name or else from how the runs move.
    sustained
        With a threshold: True to stay past it until the run ends, or a number of records in a row.
    all_transitions
        Give every transition, up to 16, on a ``transition`` dimension that counts from 1.
    best
        The best possible value. By default 0 for a loss, 1 or 100 for a score, and otherwise the
        best level at which any run starts or ends.
    min_change
        The share of the distance to `best` that a transition must cover: by default 0.3 for a
        loss and 0.2 otherwise.

    Returns
    -------
    xarray.Dataset
        ``critical_time`` (inf if censored or diverged, NaN if missing), ``status``,
        ``last_time``, ``resolution`` and ``relapsed``; without a threshold also ``level_before``,
        ``level_after`` and ``width`` (from 10% to 90% of the change). The attributes ``metric``,
        ``direction`` and ``rule`` say what was done.

    Examples
    --------
    >>> step = np.arange(1, 101) * 10
    >>> loss = [np.where(step < 400, 1.0, 0.1), np.exp(-step / 200), np.ones(100)]
    >>> times = critical_time(xr.DataArray(loss, {"seed": [0, 1, 2], "time": step}))
    >>> times["critical_time"].values.tolist()
    [400.0, 150.0, inf]
    >>> times["status"].values.tolist()
    ['learned', 'no_plateau', 'censored']
    """
    clock = None if clock is None else find_clock(curves, clock)
    curves, origin = _curves_of(curves), _origin(curves)
    _check_options(threshold, sustained, all_transitions, best, min_change)
    if threshold is None:
        metric = choose_metric(curves, direction, best, min_change)
        found = _transitions(curves, metric, all_transitions)
        rule = "halfway through " + ("each" if all_transitions else "the first") + " transition"
        options = {"best": metric.best, "min_change": metric.min_change}
    else:
        levels = _as_thresholds(threshold)
        metric = choose_metric(curves, direction, threshold=float(np.median(levels)))
        found = _crossings(curves, levels, metric.direction, sustained)
        rule = "the first logged step at or past the threshold"
        if sustained:
            rule += ", held " + ("to the end" if sustained is True else f"for {sustained} records")
        options = {}
    name = {"metric": str(curves.name or "value"), "direction": metric.direction, "rule": rule}
    if unit := curves["time"].attrs.get("time_unit"):
        name["time_unit"] = unit
    times = _as_times(found).assign_attrs(origin | name | options)
    times["collapsed"] = np.isfinite(times["critical_time"]) & found["diverged"].variable
    if threshold is None:
        end = by_rows(_survey, curves)["end"].variable
        times["final_level"] = end.set_dims(dict(times["status"].sizes)).copy()
        back = abs(end - times["level_before"].variable) < abs(end - times["level_after"].variable)
        times["collapsed"] |= back
    return labelled(times if clock is None else on_clock(times, clock))


def _curves_of(data: xr.DataArray | xr.Dataset) -> xr.DataArray:
    if isinstance(data, xr.Dataset):
        names = [str(name) for name in data.data_vars if "time" in data[name].dims]
        return as_curves(data, names[0] if len(names) == 1 else "loss")
    return as_curves(data, "")


def _origin(data: xr.DataArray | xr.Dataset) -> dict[str, Any]:
    """Pass the runs' fixed settings on, so that `combine` can refuse times of different studies."""
    return provenance("critical_time", fixed_settings(data)) if recorded_settings(data) else {}


def _check_options(
    threshold: object, sustained: object, every: bool, best: object, min_change: object
) -> None:
    if threshold is None and sustained:
        raise ValueError("sustained needs a threshold; a detected transition always lasts.")
    if threshold is not None and (every or best is not None or min_change is not None):
        raise ValueError(
            "all_transitions, best and min_change are for detection; leave them or threshold out."
        )
    if sustained is not False and not (isinstance(sustained, Integral) and int(sustained) > 0):
        raise ValueError(f"sustained={sustained!r} must be True, False or a number of records.")
    if best is not None and not (isinstance(best, Real) and np.isfinite(float(best))):
        raise ValueError(f"best={best!r} must be a finite number, such as 1 for an accuracy.")
    if min_change is not None and not (isinstance(min_change, Real) and 0 < float(min_change) < 1):
        raise ValueError(f"min_change={min_change!r} must be a share between 0 and 1, such as 0.3.")


def _as_thresholds(threshold: float | Sequence[float]) -> np.ndarray:
    levels = np.asarray(threshold)
    numbers = levels.dtype.kind in "iuf" and np.isfinite(levels).all()
    if not numbers or levels.ndim > 1 or not 0 < len(np.unique(levels)) == levels.size:
        raise ValueError(
            f"threshold={threshold!r} must be a finite number or a list of distinct ones."
        )
    return levels.astype(float)


def _transitions(curves: xr.DataArray, metric: Metric, every: bool) -> xr.Dataset:
    if curves.name != "loss" or metric.kind != "loss":
        curves = curves.drop_vars("chance_loss", errors="ignore")

    def of_rows(rows: Rows) -> dict[str, np.ndarray]:
        logged, runs = watched(rows)
        chance, diverged = metric.gap(_chance_loss(rows)), runs["diverged"]
        facts = RunFacts(chance, diverged, stopped=~logged[:, -1] & ~diverged)
        most = MAX_TRANSITIONS if every else 1
        found = detect(rows.values, rows.time, metric, logged=logged, runs=facts, most=most)
        return at_own_steps(rows, logged, runs | found)

    found = by_rows(of_rows, curves, "transition")
    consult_other_runs(found, metric)
    found = found.drop_vars(["by_shape", "first_time"])
    for name in ("level_before", "level_after"):
        found[name].values = metric.level(found[name].values)
    found["relapsed"].values[found["status"].values == CENSORED] = 0
    if not every:
        return found.isel(transition=0)
    most = max(1, int((found["status"] < CENSORED).sum("transition").max()))
    return found.isel(transition=slice(most)).assign_coords(transition=np.arange(1, most + 1))


def _chance_loss(rows: Rows) -> np.ndarray:
    """Return each run's `chance_loss`, or NaN if its curve is no longer the simulated one.

    Arithmetic on a loss leaves its coordinates as they were.
    """
    first = rows.coordinate("first_loss")
    fits = np.isnan(first) | np.isclose(rows.values[:, 0], first, rtol=1e-6, atol=0)
    return np.where(fits, rows.coordinate("chance_loss"), np.nan)


def _crossings(
    curves: xr.DataArray, levels: np.ndarray, direction: str, sustained: bool | int
) -> xr.Dataset:
    def of_rows(rows: Rows) -> dict[str, np.ndarray]:
        logged, runs = watched(rows)
        found = reach(
            rows.values, rows.time, levels.ravel(), direction, logged=logged, sustained=sustained
        )
        return at_own_steps(rows, logged, runs | found)

    found = by_rows(of_rows, curves, "threshold").assign_coords(threshold=levels.ravel())
    return found if levels.ndim else found.isel(threshold=0)


def _as_times(found: xr.Dataset) -> xr.Dataset:
    """Name the statuses, and blank the measures of the runs that did not learn."""
    status = found["status"]
    last_time, diverged = (
        found[name].variable.set_dims(dict(status.sizes)).values
        for name in ("last_time", "diverged")
    )
    learned = status.values < CENSORED
    code = np.select([np.isnan(last_time), diverged & ~learned], [MISSING, DIVERGED], status.values)
    # A run that stops between records files its last steps under the next one.
    late = np.maximum(found["critical_time"].values - last_time, 0)
    never = np.where(code == MISSING, np.nan, np.inf)
    times = {
        "critical_time": np.where(learned, found["critical_time"].values - late, never),
        "status": np.array(STATUSES)[code, ...],
        "last_time": last_time.copy(),
        "resolution": np.where(learned, found["resolution"].values - late, np.nan),
        "relapsed": found["relapsed"].values == 1,
    }
    for name in ("level_before", "level_after", "transition_width"):
        if name in found:
            times[name] = np.where(learned, found[name].values, np.nan)
    if "transition_width" in times and "width" not in found.coords:
        times["width"] = times.pop("transition_width")
    coords = found.drop_vars(RUN_COORDINATES, errors="ignore").coords
    return xr.Dataset({name: (status.dims, values) for name, values in times.items()}, coords)
