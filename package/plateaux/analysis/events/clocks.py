"""Times in another unit than that of the ``time`` axis: tokens, FLOPs or seconds."""

import numpy as np
import xarray as xr

from plateaux.analysis._rows import Rows, in_time_order
from plateaux.variables.metrics import words
from plateaux.variables.names import find_column

# The first of these that a clock's name holds is its unit.
_UNITS = {
    **{f"{prefix.lower()}flop": f"{prefix}FLOP" for prefix in ("", "G", "T", "P")},
    **{unit: unit for unit in ("token", "sample", "example", "frame", "episode", "epoch")},
    **{unit: unit for unit in ("hour", "minute", "step")},
    **dict.fromkeys(["second", "sec", "runtime", "timestamp", "wall", "walltime"], "second"),
    **dict.fromkeys(["elapsed", "wallclock", "time"], "second"),
}
_COUNTS = {"token", "sample", "example", "frame", "flop", "gflop", "tflop", "pflop"}
_OF_TOTALS = {"n", "num", "total", "seen", "consumed", "processed", "train", "training", "trained"}
_DATE = 1e9  # seconds; no run lasts 30 years, so a clock that starts later is a Unix time


def find_clock(data: xr.Dataset | xr.DataArray, clock: xr.DataArray | str) -> xr.DataArray:
    """Return the variable that `clock` is or names."""
    if isinstance(clock, str):
        known = data.variables if isinstance(data, xr.Dataset) else data.coords
        names = [str(name) for name, values in known.items() if "time" in values.dims]
        name = find_column(names, clock)
        if name is None and unit_of(xr.DataArray(0, name=clock)) == unit_of(data["time"]):
            name = "time"  # the logs were read by this very clock
        if name is None:
            raise ValueError(
                f"clock={clock!r} is not in the data; choose one of {', '.join(names)}, "
                "or pass the variable itself, as in clock=runs['tokens']."
            )
        clock = data[name]
    if "time" not in clock.dims or clock.dtype.kind not in "iuf":
        raise ValueError(
            f"The clock {clock.name!r} must hold a number for each time, such as the tokens so far."
        )
    return in_time_order(clock)


def names_a_count(name: str) -> bool:
    """Say whether `name` is that of a running total of data or work, such as ``tokens_seen``."""
    stems = {word.removesuffix("s") for word in words(name)}
    return bool(stems & _COUNTS) and stems <= _COUNTS | _OF_TOTALS


def unit_of(clock: xr.DataArray) -> str:
    """Return what `clock` counts, as a singular noun.

    >>> [unit_of(xr.DataArray(0, name=name)) for name in ("tokens_seen", "FLOPs", "_runtime")]
    ['token', 'FLOP', 'second']
    """
    if clock.name == "time":
        return str(clock.attrs.get("time_unit", "step"))
    stems = {word.removesuffix("s") for word in words(clock.name)}
    known = (unit for word, unit in _UNITS.items() if word in stems)
    stated = clock.attrs.get("time_unit")
    # A clock that is computed from the time axis inherits the unit of that axis.
    if "time" in clock.coords and stated == clock["time"].attrs.get("time_unit"):
        stated = None
    return str(stated or next(known, f"{clock.name or 'clock'} unit"))


def on_clock(times: xr.Dataset, clock: xr.DataArray) -> xr.Dataset:
    """Give `times` in the unit of `clock`, which is interpolated between its own records."""
    time = times["critical_time"]
    if extra := [dim for dim in clock.dims if dim != "time" and dim not in time.dims]:
        raise ValueError(f"The clock lies along {extra[0]!r} and the curves do not; select one.")
    try:
        clock = clock.sel({dim: time[dim] for dim in clock.indexes if dim != "time"})
    except KeyError:
        raise ValueError(f"The clock {clock.name!r} does not cover all the runs.") from None
    moments = {"time": time, "previous": time - times["resolution"], "last": times["last_time"]}
    spans = [name for name in ("width", "transition_width") if name in times.data_vars]
    for name in spans:
        moments |= {"start": time - times[name] / 2, "end": time + times[name] / 2}
    stacked = xr.Variable.concat([x.variable for x in moments.values()], "moment")
    read = dict(zip(moments, _read(clock, stacked), strict=True))
    new = {"critical_time": read["time"], "last_time": read["last"]}
    new["resolution"] = read["time"] - read["previous"]
    for name in spans:
        new[name] = read["end"] - read["start"]
    return times.assign(new).assign_attrs(time_unit=unit_of(clock))


def _read(clock: xr.DataArray, moments: xr.Variable) -> xr.Variable:
    """Return what each run's clock shows at its `moments`."""
    rows, dims = Rows(clock), [dim for dim in clock.dims if dim != "time"]
    ordered = moments.transpose(*dims, ...)
    shown = ordered.values.reshape(len(rows.values), -1).copy()
    in_seconds = unit_of(clock) == "second"
    for run, (values, asked) in enumerate(zip(rows.values, shown, strict=True)):
        logged, wanted = np.isfinite(values), np.isfinite(asked)
        if not wanted.any():
            continue
        steps = rows.time if rows.steps is None else rows.steps[run]
        if not logged.all():
            steps, values = steps[logged], values[logged]
        stands_still = len(values) > 1 and values[-1] == values[0]
        if not len(values) or stands_still or (values[1:] < values[:-1]).any():
            raise ValueError(
                f"The clock {clock.name!r} does not grow in every run; "
                "give a running total, as from cumsum('time')."
            )
        if in_seconds and values[0] > _DATE:
            values = values - values[0]
        asked[wanted] = _interpolate(asked[wanted], steps, values.astype(float, copy=False))
    return ordered.copy(data=shown.reshape(ordered.shape)).transpose(*moments.dims)


def _interpolate(asked: np.ndarray, steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolate a clock that shows 0 at step 0, and goes on at its mean rate after its end."""
    if steps[0] > 0:
        steps, values = np.append(0, steps), np.append(0, values)
    rate = (values[-1] - values[0]) / (steps[-1] - steps[0]) if len(steps) > 1 else 0.0
    return np.interp(asked, steps, values) + rate * np.maximum(asked - steps[-1], 0)
