"""Lay conditions that would fill little of a grid, as in a random search, along one dimension."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.io.combining.agreement import Parts
from plateaux.io.combining.labels import axes_within_runs

# A few holes in a grid stay holes. Conditions that fill no more than this share have no grid.
_SPARSE_SHARE = 1 / 4


def along_one_condition(parts: Parts, dims: Sequence[Hashable]) -> Parts:
    """Return the parts, each cut into its single conditions if together they fill no grid."""
    settings = _scattered_settings(parts, dims)
    if not settings:
        return parts
    singles = {}
    for source, part in parts.items():
        for one in _single_conditions(part, settings):
            label = ", ".join(f"{name}={formatting.value(one[name].item())}" for name in settings)
            singles[f"{source} ({label})"] = one.assign_coords(condition=label)
    return singles


def _scattered_settings(parts: Parts, dims: Sequence[Hashable]) -> list[Hashable]:
    """Return the settings that should share the dimension `condition`, if any should."""
    inner = axes_within_runs(parts)
    across = [dim for dim in dims if dim not in {*inner, "seed", "condition"}]
    along = [
        name
        for part in parts.values()
        for name in part.coords
        if part[name].dims == ("condition",) and name != "condition"
    ]
    names = list(dict.fromkeys([*along, *across]))
    if not all(name in part.coords for part in parts.values() for name in names):
        return []
    levels = {name: {v for p in parts.values() for v in _levels(p, name)} for name in names}
    varied = [name for name in names if len(levels[name]) > 1]
    if "condition" in dims:  # as when an earlier search is joined by further trials
        is_mixed = any("condition" not in part.coords for part in parts.values())
        return varied if along and is_mixed else []
    cells = math.prod(len(levels[name]) for name in varied)
    held = {
        condition
        for part in parts.values()
        for condition in itertools.product(*(_levels(part, name) for name in varied))
    }
    return varied if len(held) <= _SPARSE_SHARE * cells else []


def _levels(part: xr.Dataset, name: Hashable) -> list[Any]:
    return np.atleast_1d(part[name].to_numpy()).tolist()


def _single_conditions(part: xr.Dataset, settings: Sequence[Hashable]) -> Iterator[xr.Dataset]:
    dims = list(dict.fromkeys(dim for name in settings for dim in part[name].dims))
    for index in np.ndindex(*(part.sizes[dim] for dim in dims)):
        one = part.isel(dict(zip(dims, index, strict=True)))
        if "last_time" not in one.variables or one["last_time"].notnull().any():
            yield one
