"""Pair curves with the times of the same runs, by their labels."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from plateaux.variables import VARIABLES, Labelled
from plateaux.variables.declaration import Role

Data = xr.Dataset | xr.DataArray


def selected_like(data: Labelled, other: Data) -> Labelled:
    """Select in `data` each condition or seed that has been selected in `other`, as by ``.sel``.

    If the two have been narrowed to different ones, they are refused.
    """
    selected = [
        name
        for name, label in other.coords.items()
        if label.ndim == 0 and name in data.coords and _tells_runs_apart(name, data)
    ]
    for name in selected:
        if name in data.dims:
            data = _at_labels(data, other, name)
    for name in selected:
        label, own = other[name].variable, data[name].variable
        if not own.broadcast_equals(label):
            raise ValueError(
                f"The curves and the times are of different runs: one has {name} = {label.values} "
                f"and the other {own.values}. Select the same runs in both, or drop {name!r} with "
                "drop_vars if it does not tell runs apart."
            )
    return data


def at_runs_of(data: Labelled, other: Data) -> Labelled:
    """Return `data` for the runs of `other`, in their order. It must have them all."""
    data = selected_like(data, other)
    for dim in data.dims:
        if dim in other.dims:
            data = _at_labels(data, other, dim)
    return data


def _tells_runs_apart(name: Hashable, data: Data) -> bool:
    """A window or a threshold does not, unless `data` has a time or a `last_time` for each."""
    per_run = data.coords.get("last_time") if "time" in data.dims else data
    if per_run is not None and name in per_run.dims:
        return True
    return name not in VARIABLES or VARIABLES[str(name)].role == Role.SETTING


def _at_labels(data: Labelled, other: Data, dim: Hashable) -> Labelled:
    """Return `data` at the labels that `other` has for `dim`. Without labels, places must agree."""
    if dim in data.indexes and dim in other.coords:
        known = data.indexes[dim]
        wanted = other.indexes[dim] if dim in other.indexes else np.atleast_1d(other[dim].values)
        if dim in other.dims and known.equals(wanted):
            return data
        # Not `.sel`, which would take True and False for a mask.
        if known.is_unique and (found := known.get_indexer(wanted)).min(initial=0) >= 0:
            return data.isel({dim: found.reshape(other[dim].shape)})
    elif data.sizes[dim] == other.sizes[dim]:
        return data
    raise ValueError(
        f"The curves and the times differ in their labels along {dim!r}, or repeat some; select "
        "the same runs in both."
    )
