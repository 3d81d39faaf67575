"""Times to learn, from wherever they come, in the one form that the statistics take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.validate import type_checked
from plateaux.variables import labelled, provenance

__all__ = ["as_times", "event_times", "seeds_pair"]

Times = xr.Dataset | xr.DataArray


@type_checked
def event_times(
    time: Any,
    learned: Any = None,
    resolution: Any = None,
    *,
    last_time: Any = None,
    unit: str | None = None,
) -> xr.Dataset:
    """Label times that you already have, for `summarize`, `compare` and the rest.

    Parameters
    ----------
    time
        When each run learned or, if it did not, when it ended. A list over seeds, a mapping or
        DataFrame of such lists (they may differ in length; the keys become ``condition``), a
        Series, or a DataArray. ``inf`` is a run that did not learn, and NaN a missing one. Runs of
        two conditions are paired only if their seeds are labelled: by the index of a Series, by an
        index that was set on a DataFrame, or by a coordinate. A place in a list pairs nothing.
    learned
        True or False for each run, in the form of `time`. By default, whether its time is finite.
    resolution
        The gap between records: a run learned in ``(time - resolution, time]``. By default 0,
        unless times are tied; then the smallest gap between two of them.
    last_time
        How long runs were watched. Those that have no finite time need it; by default they are
        taken to have lasted as long as the longest run.
    unit
        What the times count, as a singular noun such as ``"epoch"``; by default steps.

    Returns
    -------
    xarray.Dataset
        ``critical_time``, ``status``, ``resolution`` and ``last_time``, as from `critical_time`.

    Examples
    --------
    >>> times = event_times([300, 1000, 450], learned=[True, False, True])
    >>> times["critical_time"].values, times["status"].values.tolist()
    (array([300.,  inf, 450.]), ['learned', 'censored', 'learned'])
    """
    if isinstance(time, Mapping | pd.DataFrame) and "seed" in time:
        raise ValueError(
            "Each column is taken for a condition, but one is called 'seed'; give the times as a "
            "Series, as in table.set_index(['optimizer', 'seed'])['time']."
        )
    by_position = _has_no_seed_labels(time)
    if isinstance(time, xr.DataArray):
        unit = unit or time_unit(time)
    time = _numbers(time, "time")
    if time.size == 0:
        raise ValueError("time is empty; give the time of at least one run.")
    finite = np.isfinite(time)
    if learned is None:
        seen, ran = finite, time.notnull()
    else:
        flags = _like(time, learned, "learned")
        if not (flags.isin([0, 1]) | (flags.isnull() & time.isnull())).all():
            raise ValueError("learned must be True or False for every run that has a time.")
        seen, ran = flags == 1, time.notnull() | (flags == 0)
        if (seen & ~finite).any():
            raise ValueError("A run is marked as learned but has no finite time; give it one.")
    watched = np.nan if last_time is None else _like(time, last_time, "last_time")
    if (seen & (time > watched)).any():
        raise ValueError(
            "A run learned after its last_time; give a later last_time, or the time inf to runs "
            "that did not learn."
        )
    times = xr.Dataset(
        {"critical_time": time.where(seen, np.inf).where(ran)},
        coords={"last_time": time.where(finite & ~(seen & np.isfinite(watched)), watched)},
        attrs=provenance("event_times", {}) | ({"time_unit": unit} if unit else {}),
    )
    if resolution is not None:
        times["resolution"] = _like(time, resolution, "resolution")
    if by_position and "seed" in times.coords:
        times.variables["seed"].attrs = {"numbered": "by position"}
    return in_time_unit(as_times(times), unit) if unit else as_times(times)


def _has_no_seed_labels(time: Any) -> bool:
    if isinstance(time, Mapping):
        return any(
            not isinstance(runs, Mapping) and _has_no_seed_labels(runs) for runs in time.values()
        )
    if isinstance(time, pd.Series | pd.DataFrame):
        # Whole numbers without a name are the rows of a table, perhaps sorted or filtered since.
        return time.index.names == [None] and pd.api.types.is_integer_dtype(time.index)
    return not isinstance(time, xr.DataArray)


def seeds_pair(times: xr.Dataset | xr.DataArray, dim: str = "seed") -> bool:
    """Say whether runs at one place along `dim` share a seed, and not just a position."""
    return dim in times.coords and times[dim].attrs.get("numbered") != "by position"


def as_times(data: Times) -> xr.Dataset:
    """Return `data` as a Dataset of ``critical_time``, ``status``, ``resolution``, ``last_time``.

    `data` is such a Dataset, its bare ``critical_time``, or runs that stopped at a criterion
    (``converged`` and ``stop_time``). What is absent is filled in as by `event_times`.

    Examples
    --------
    >>> runs = xr.Dataset({"converged": ("seed", [True, False]), "stop_time": ("seed", [70, 99])})
    >>> as_times(runs)["critical_time"].values
    array([70., inf])
    """
    if isinstance(data, xr.DataArray):
        if "time" in data.dims or data.name == "stop_time":
            raise ValueError(
                f"{data.name!r} holds no times to learn; pass the result of critical_time(curves), "
                "or the whole Dataset of runs that stopped at a criterion."
            )
        unit = {"time_unit": time_unit(data)} if time_unit(data) else {}
        data = _numbers(data, "times").to_dataset(name="critical_time").assign_attrs(unit)
    if not isinstance(data, xr.Dataset):
        raise TypeError(
            f"Expected labelled times, not {type(data).__name__}; wrap them with event_times(...)."
        )
    if "critical_time" not in data:
        data = _stopping_times(data)
    time = data["critical_time"]
    if "time" in time.dims:
        raise ValueError(
            "critical_time runs along 'time', as when a table of times is read as a log; "
            "save times as netCDF, or label the table's column with event_times."
        )
    for name in ("resolution",) if is_delay(data) else ("critical_time", "last_time", "resolution"):
        if name in data.variables and (data.variables[name].values < 0).any():
            raise ValueError(f"{name} has negative values; count time from the start of each run.")
    absent = {"status": _status, "resolution": _grid}
    found = {name: find(data) for name, find in absent.items() if name not in data.variables}
    if "last_time" not in data.variables:
        return labelled(data.assign(found).assign_coords(last_time=time.where(np.isfinite(time))))
    return labelled(data.assign(found)) if found else data


def is_delay(times: Times) -> bool:
    """Say whether `times` count from another event, and so may be negative."""
    return "start_resolution" in times.coords


def time_unit(data: Times) -> str | None:
    """Return the name of the clock of curves or times, if they give one; otherwise it is steps."""
    clock = data.coords.variables.get("time", data)
    return data.attrs.get("time_unit") or clock.attrs.get("time_unit")


def in_time_unit(data: xr.Dataset, unit: str | None) -> xr.Dataset:
    """Return `data` with its long names, which name `unit` where they would name steps."""
    data = labelled(data)
    if unit:
        for name, variable in data.variables.items():
            if "(steps)" in variable.attrs.get("long_name", ""):
                long_name = variable.attrs["long_name"].replace("(steps)", f"({unit}s)")
                variable.attrs |= {"long_name": long_name, "time_unit": unit}
            elif name == "time" and variable.attrs.get("time_unit") != unit:
                variable.attrs |= {"long_name": unit, "time_unit": unit}
    return data


def _stopping_times(runs: xr.Dataset) -> xr.Dataset:
    if "converged" not in runs or "stop_time" not in runs:
        raise ValueError(
            f"The data has no critical_time, nor converged and stop_time, only {list(runs)}; "
            'find the times first, with critical_time(runs["loss"]).'
        )
    stop = runs["stop_time"].compute().astype(float).where(runs["converged"].compute().notnull())
    time = stop.where((runs["converged"] == 1) | stop.isnull(), np.inf)
    times = time.drop_attrs(deep=False).to_dataset(name="critical_time").assign_attrs(runs.attrs)
    if unit := time_unit(runs):
        times.attrs["time_unit"] = unit
    if "time" in runs.dims and runs.attrs.get("source") != "simulate_patterns":
        records = np.append(0, runs["time"].values)
        before = records[np.maximum(np.searchsorted(records, stop.values) - 1, 0)]
        times["resolution"] = stop.dims, stop.values - before
    else:
        times["resolution"] = stop.dims, np.zeros(stop.shape)
    return times.assign_coords(last_time=(stop.dims, stop.values))


def _status(times: xr.Dataset) -> xr.Variable:
    time = times["critical_time"].variable
    diverged = times.variables.get("diverged_at", xr.Variable((), np.nan)).notnull()
    cases = [time.isnull().values, np.isfinite(time.values), diverged.set_dims(time.sizes).values]
    return xr.Variable(time.dims, np.select(cases, ["missing", "learned", "diverged"], "censored"))


def _grid(times: xr.Dataset) -> xr.Variable:
    """Tied times show that there was a logging grid, no coarser than their smallest gap."""
    time = times["critical_time"].variable
    values = time.transpose("seed", ..., missing_dims="ignore").values
    runs = np.sort(values, axis=0 if "seed" in time.dims else None)
    tied = ((runs[1:] == runs[:-1]) & np.isfinite(runs[1:])).any()
    gaps = np.diff(np.union1d(0, values[np.isfinite(values)]))
    return xr.Variable(time.dims, np.full(time.shape, gaps.min() if tied and gaps.size else 0.0))


def _numbers(values: Any, name: str) -> xr.DataArray:
    """Label a user's values, as floats."""
    try:
        if isinstance(values, Mapping):
            values = pd.DataFrame({key: pd.Series(runs) for key, runs in values.items()})
        if isinstance(values, pd.DataFrame):
            values = values.rename_axis(index="seed", columns=values.columns.name or "condition")
            return _plain_labels(xr.DataArray(values.astype(float)).T)
        if isinstance(values, pd.Series):
            values = values.rename_axis([level or "seed" for level in values.index.names])
            return _plain_labels(values.astype(float).to_xarray())
        if isinstance(values, xr.DataArray):
            return values.compute().astype(float).drop_attrs(deep=False)
        values = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold one number for each run ({error}).") from None
    if values.ndim > 1:
        raise ValueError(
            f"{name} has {values.ndim} unnamed dimensions; give a mapping of conditions to lists, "
            "or name them with xarray.DataArray(values, dims=...)."
        )
    return xr.DataArray(values, {"seed": np.arange(values.size)} if values.ndim else None)


def _plain_labels(array: xr.DataArray) -> xr.DataArray:
    """Replace pandas' own kinds of index, which netCDF cannot hold."""
    return array.assign_coords({dim: array[dim].values.tolist() for dim in array.dims})


def _like(time: xr.DataArray, values: Any, name: str) -> xr.DataArray:
    """Give `values` the labels of `time`: plain arrays by position, labelled ones by label."""
    if isinstance(values, list | tuple | np.ndarray) and np.shape(values) == time.shape:
        values = xr.DataArray(values, dims=time.dims)
    array = _numbers(values, name)
    if any(time.sizes.get(dim) != size for dim, size in array.sizes.items()) or any(
        set(index) != set(time.get_index(dim)) for dim, index in array.indexes.items()
    ):
        raise ValueError(
            f"{name} must cover the same runs as time, but has {dict(array.sizes)} against "
            f"{dict(time.sizes)}, or other labels."
        )
    array = array.reindex_like(time).variable.set_dims(time.sizes)
    return time.copy(data=array.values)
