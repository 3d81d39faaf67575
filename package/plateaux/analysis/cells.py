"""The cells of a result, one for each condition, from which sentences, rows and panels are made."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from plateaux.formatting import Labels, condition, significant
from plateaux.variables import RUN_COORDINATES

MOST_NAMED = 4  # cells in one sentence; of more it gives the range

_MOST_TYPED = 6  # A setting with more values was drawn at random.


@dataclass
class Cell:
    """One condition of a `result`."""

    result: xr.Dataset
    position: dict[Hashable, int]
    labels: Labels  # along each dimension that varies
    settings: Labels  # the same, but with its settings in place of the name of a search's trial

    @cached_property
    def data(self) -> xr.Dataset:
        return self.result.isel(self.position)

    @property
    def suffix(self) -> str:
        """`` with r = 1.9``, or nothing if there is one condition only."""
        return f" with {condition(self.settings)}" if self.settings else ""


def varied(array: xr.DataArray, but: Collection[Hashable] = ()) -> list[Hashable]:
    """Return the dimensions that tell the conditions of `array` apart."""
    return [dim for dim, size in array.sizes.items() if size > 1 and dim not in ("seed", *but)]


def cells(result: xr.Dataset, where: xr.DataArray) -> Iterator[Cell]:
    """Yield the cells of `result` in which `where` is true."""
    labels = {dim: where[dim].values.tolist() for dim in varied(where)}
    settings = {dim: settings_along(where, dim) for dim in labels}
    for index in np.argwhere(where.values).tolist():
        at = dict(zip(where.dims, index, strict=True))
        yield Cell(
            result,
            position=at,
            labels={dim: labels[dim][at[dim]] for dim in labels},
            settings={name: one[at[dim]] for dim in labels for name, one in settings[dim].items()},
        )


def lowest(result: xr.Dataset, values: xr.DataArray) -> Cell:
    """Return the first cell of `result` in which `values` is lowest."""
    return next(cells(result, values == values.min()))


def highest(result: xr.Dataset, values: xr.DataArray) -> Cell:
    return lowest(result, -values)


def latest(result: xr.Dataset) -> xr.Dataset:
    """Return `result` at its last time, if it has several."""
    return result.sortby("time").isel(time=-1) if "time" in result.indexes else result


def setting_names(array: xr.DataArray) -> list[Hashable]:
    """Return the names in the `settings` of the cells of `array`."""
    return [name for dim in varied(array) for name in settings_along(array, dim)]


def settings_along(data: xr.Dataset | xr.DataArray, dim: Hashable) -> dict[Hashable, list[Any]]:
    """Return the labels of `dim`; of a random search, its settings, each cut to four digits."""
    along = [name for name, one in data.coords.variables.items() if one.dims == (dim,)]
    names = [name for name in along if name not in (dim, *RUN_COORDINATES)]
    if dim != "condition" or len(names) < 2:
        return {dim: data[dim].values.tolist()}
    settings = {name: data[name].values.tolist() for name in names}
    for name, values in settings.items():
        if data[name].dtype.kind == "f" and len(set(values)) > _MOST_TYPED:
            settings[name] = [significant(one, 4) for one in values]
    return settings
