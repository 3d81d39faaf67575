"""The time from one event of a run to another."""

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import Times, as_times, in_time_unit, is_delay, time_unit
from plateaux.variables import fixed_settings, provenance

__all__ = ["delay"]


def delay(first: Times, second: Times) -> xr.Dataset:
    """Return, for each run, the time from its `first` event to its `second`, as times.

    From fitting the training set to generalising, this is the grokking gap. From the peak of a
    measure to the transition, it is that measure's lead.

    ==========  ==========  =============================================================
    `first`     `second`    The delay
    ==========  ==========  =============================================================
    seen        seen        ``second − first``, negative if `second` leads
    seen        not seen    inf with the status of `second`, watched for ``last_time``
    not seen    seen        at most ``second − last_time of first``; ``resolution`` is inf
    not seen    not seen    inf and censored from the start: it is counted and tells nothing
    ==========  ==========  =============================================================

    A run is watched for less time after a late first event. Statistics of censored delays take it
    that a late first event does not also make for a longer or shorter delay.

    Parameters
    ----------
    first, second
        Times of the same runs on the same clock, from `critical_time`, `peak_time` or
        `event_times`.

    Returns
    -------
    xarray.Dataset
        ``critical_time``, ``status``, ``resolution``, ``last_time`` and ``start_resolution``: the
        delay lies between ``critical_time − resolution`` and ``critical_time + start_resolution``.
        `summarize` and `survival` take any delays. `compare`, `regress` and `scaling` need ratios,
        and refuse negative ones.

    Examples
    --------
    >>> from plateaux import event_times
    >>> fitted = event_times([100, 200, 900], last_time=1000)
    >>> gap = delay(fitted, event_times([400, np.inf, 850], last_time=1000))
    >>> gap["critical_time"].values, gap["last_time"].values
    (array([300.,  inf, -50.]), array([900., 800., 100.]))
    """
    first, second = _of_the_same_runs(as_times(first), as_times(second))
    start, end = first["critical_time"].variable, second["critical_time"].variable
    started, ended = np.isfinite(start), np.isfinite(end)
    missing = start.isnull() | end.isnull()
    origin = start.where(started, _watched(first))

    time = (end.where(ended) - origin).where(ended, np.inf)
    last_time = (_watched(second) - origin).where(started | ended, 0)
    resolution = second["resolution"].variable.where(started, np.inf).where(ended)
    start_resolution = first["resolution"].variable.where(started, xr.where(ended, 0, np.inf))
    status = second["status"].variable.where(~ended, "learned")
    coords = {**first["critical_time"].coords, **second["critical_time"].coords}
    unit = time_unit(second) or time_unit(first)
    result = xr.Dataset(
        {
            "critical_time": time.where(~missing),
            "status": status.where(~missing, "missing"),
            "resolution": resolution.where(~missing),
        },
        coords
        | {
            "last_time": last_time.where(~missing),
            "start_resolution": start_resolution.where(~missing),
        },
        provenance("delay", fixed_settings(second)) | ({"time_unit": unit} if unit else {}),
    )
    for name in ("critical_time", "status", "resolution", "last_time", "start_resolution"):
        result.variables[name].attrs = {}
    result["critical_time"].attrs = {
        "long_name": "delay (steps)",
        "comment": "The time from the first event to the second; inf if the second was not seen.",
    }
    return in_time_unit(result, unit)


def _watched(times: xr.Dataset) -> xr.Variable:
    """Return how long each run was watched; by default, as long as the longest."""
    time, last = times["critical_time"].variable, times["last_time"].variable
    longest = max(
        np.max(one.values, initial=0, where=np.isfinite(one.values)) for one in (time, last)
    )
    return last.astype(float).fillna(longest)


def _of_the_same_runs(first: xr.Dataset, second: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    if is_delay(first) or is_delay(second):
        raise ValueError("delay takes two events, and one of these is already a delay.")
    if len(units := {time_unit(one) or "step" for one in (first, second)}) > 1:
        raise ValueError(f"The events are on different clocks, {sorted(units)}; time both on one.")
    shared = [dim for dim in first["critical_time"].dims if dim in second["critical_time"].dims]
    for dim in shared:
        mine, theirs = first.get_index(dim), second.get_index(dim)
        if mine.equals(theirs):
            continue
        if len(mine) != len(theirs) or not theirs.is_unique or set(mine) != set(theirs):
            raise ValueError(
                f"The two events must be of the same runs, but differ along {dim!r}; select the "
                "runs that both have, as with xarray.align(first, second)."
            )
        second = second.sel({dim: mine})
    return first, second
