"""Labelled curves as plain tables with one run in each row, and back."""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr

from plateaux.pieces import by_pieces
from plateaux.validate import require_dim
from plateaux.variables import Labelled


def in_time_order(data: Labelled) -> Labelled:
    """Return `data` sorted by time, after checking that its times are distinct numbers."""
    require_dim(data, "time")
    time = data["time"].values
    if time.dtype.kind not in "iuf" or not np.isfinite(time).all():
        raise ValueError(
            f"The 'time' coordinate must hold finite numbers, not values such as {time[-1]!r}; "
            "count steps, epochs or seconds with assign_coords(time=...)."
        )
    if (time[1:] > time[:-1]).all():
        return data
    if len(np.unique(time)) < len(time):
        raise ValueError(
            "The 'time' coordinate repeats a value; keep one record of each with "
            "drop_duplicates('time', keep='last')."
        )
    return data.sortby("time")


def as_curves(data: xr.Dataset | xr.DataArray, name: str) -> xr.DataArray:
    """Return `data` itself, or a dataset's variable `name`, as numbers in time order."""
    require_dim(data, "time")
    if isinstance(data, xr.Dataset):
        if name not in data:
            raise ValueError(
                f"The dataset has no {name!r}, only {list(data.data_vars)}; "
                "pass the variable to analyse, as in runs['name']."
            )
        data = data[name]
    if data.dtype.kind not in "biuf":
        raise TypeError(f"The curves must be real numbers, not {data.dtype}; use astype(float).")
    for dim in data.dims:
        require_dim(data, str(dim))
    return in_time_order(data)


def only_curve(data: xr.Dataset | xr.DataArray, usual: str) -> xr.DataArray:
    """Return `as_curves` of a dataset's only variable over time, or else of the `usual` one."""
    arrays = data.data_vars if isinstance(data, xr.Dataset) else {}
    names = [str(name) for name, array in arrays.items() if "time" in array.dims]
    return as_curves(data, names[0] if len(names) == 1 else usual)


class Rows:
    """Curves that fit in memory, with `values` of shape (runs, records)."""

    def __init__(self, curves: xr.DataArray) -> None:
        curves = self._curves = curves.transpose(..., "time")
        along_time = [name for name, x in curves.coords.variables.items() if "time" in x.dims]
        self.runs = curves.drop_vars(along_time).isel(time=0)  # for their labels
        self.time = curves["time"].values.astype(float, copy=False)
        dtype = curves.dtype if curves.dtype.kind == "f" else float
        self.values = np.ascontiguousarray(curves.values, dtype).reshape(-1, len(self.time))
        # Logs whose runs hardly share a step have the exact step of each value.
        self.steps = self.curve("step")

    def step_at(self, place: np.ndarray) -> np.ndarray:
        """Return the step at which each value was logged, by its `place` in the flat `values`."""
        return self.time[place % len(self.time)] if self.steps is None else self.steps.take(place)

    def curve(self, name: str) -> np.ndarray | None:
        """Return the coordinate `name` in the shape of the values, if it lies along time."""
        if name not in self._curves.coords or "time" not in self._curves[name].dims:
            return None
        variable = self._curves[name].variable.set_dims(dict(self._curves.sizes))
        return variable.values.reshape(self.values.shape)

    def coordinate(self, name: str) -> np.ndarray:
        """Return the coordinate `name` of each run, or NaN if there is none."""
        if name not in self.runs.coords:
            return np.full(len(self.values), np.nan)
        sizes = dict(self.runs.sizes)
        return self.runs[name].variable.set_dims(sizes).values.astype(float).ravel()


def by_rows(
    function: Callable[[Rows], Mapping[str, np.ndarray]],
    curves: xr.DataArray,
    extra: str = "",
    growth: float = 4,
) -> xr.Dataset:
    """Apply `function` to the rows of `curves`, a piece at a time, and label what it returns.

    It returns arrays of shape (runs,), or (runs, n) for the dimension `extra`. Its working memory
    is `growth` times its input.
    """

    def on_piece(piece: xr.DataArray) -> xr.Dataset:
        rows = Rows(piece)
        dims, shape = rows.runs.dims, rows.runs.shape
        results = {
            name: (dims if x.ndim == 1 else (*dims, extra), x.reshape(shape + x.shape[1:]))
            for name, x in function(rows).items()
        }
        return xr.Dataset(results, rows.runs.drop_vars(results, errors="ignore").coords)

    return by_pieces(on_piece, curves, whole=["time"], growth=growth)
