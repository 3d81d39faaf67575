"""The common form of times: what became of each run, under its labels."""

from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis.events.clocks import find_clock, on_clock
from plateaux.analysis.events.times import in_time_unit, time_unit
from plateaux.variables import (
    RUN_COORDINATES,
    fixed_settings,
    labelled,
    provenance,
    recorded_settings,
)

_LEVELS = ("level_before", "level_after", "transition_width", "peak_level")


def as_outcomes(
    found: xr.Dataset,
    data: xr.DataArray | xr.Dataset,
    attrs: dict[str, Any],
    clock: xr.DataArray | str | None,
) -> xr.Dataset:
    """Give each run its status, and blank the measures of those that have no event.

    `found` has ``critical_time`` (NaN without an event), ``resolution``, ``last_time`` and
    ``diverged``; `data` is what the user passed.
    """
    sizes = dict(found["critical_time"].sizes)
    values = {str(name): x.set_dims(sizes).values for name, x in found.data_vars.variables.items()}
    time, last_time, diverged = (
        values[name] for name in ("critical_time", "last_time", "diverged")
    )
    seen = np.isfinite(time)
    statuses = {
        "missing": np.isnan(last_time),
        "no_plateau": seen & values.get("no_plateau", False),
        "learned": seen,
        "diverged": diverged,
        "stalled": ~seen & values.get("stalled", False),
    }
    # A run that stops between records files its last steps under the next one.
    late = np.maximum(time - last_time, 0)
    times = {
        "critical_time": np.where(seen, time - late, np.where(statuses["missing"], np.nan, np.inf)),
        "status": np.select(list(statuses.values()), list(statuses), "censored"),
        "last_time": last_time.copy(),
        "resolution": values["resolution"] - late,
    }
    times |= {name: np.where(seen, values[name], np.nan) for name in _LEVELS if name in values}
    if "relapsed" in values:
        times |= {"relapsed": values["relapsed"].copy(), "collapsed": seen & diverged}
    if "final_level" in values:
        final = times["final_level"] = values["final_level"].copy()
        sign = 1 if attrs["direction"] == "down" else -1
        times["collapsed"] |= (
            sign * final > sign * (times["level_before"] + times["level_after"]) / 2
        )
    coords = found.drop_vars(RUN_COORDINATES, errors="ignore").coords
    if "transition_width" in times and "width" not in {*coords, *sizes}:
        times["width"] = times.pop("transition_width")

    # The runs' fixed settings travel on, so that `combine` can refuse times of different studies.
    origin = provenance("critical_time", fixed_settings(data)) if recorded_settings(data) else {}
    result = xr.Dataset(
        {name: (tuple(sizes), x) for name, x in times.items()}, coords, origin | attrs
    )
    if clock is not None:
        result = on_clock(result, find_clock(data, clock))
    elif unit := data["time"].attrs.get("time_unit"):
        result.attrs["time_unit"] = unit
    return in_time_unit(labelled(result), time_unit(result))
