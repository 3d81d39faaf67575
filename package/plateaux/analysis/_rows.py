"""Labelled curves as plain tables with one run in each row, and back."""

from collections.abc import Callable, Hashable

import numpy as np
import xarray as xr

from plateaux import pieces
from plateaux.validate import require_dim
from plateaux.variables import Labelled

Columns = dict[str, np.ndarray]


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

    def __init__(self, curves: xr.DataArray, first: int = 0) -> None:
        curves = self._curves = curves.transpose(..., "time")
        self.time = curves["time"].values.astype(float, copy=False)
        dtype = curves.dtype if curves.dtype.kind == "f" else float
        self.values = np.ascontiguousarray(curves.values, dtype).reshape(-1, len(self.time))
        self.place = slice(first, first + len(self.values))  # of these runs among all
        # Logs whose runs hardly share a step have the exact step of each value.
        self.steps = self.curve("step")

    def step_at(self, place: np.ndarray) -> np.ndarray:
        """Return the step at which each value was logged, by its `place` in the flat `values`."""
        return self.time[place % len(self.time)] if self.steps is None else self.steps.take(place)

    def curve(self, name: str) -> np.ndarray | None:
        """Return the coordinate `name` in the shape of the values, if it lies along time."""
        variable = self._curves.coords.variables.get(name)
        if variable is None or "time" not in variable.dims:
            return None
        return variable.set_dims(dict(self._curves.sizes)).values.reshape(self.values.shape)

    def coordinate(self, name: str) -> np.ndarray:
        """Return the coordinate `name` of each run, or NaN if there is none."""
        variable = self._curves.coords.variables.get(name)
        if variable is None or "time" in variable.dims:
            return np.full(len(self.values), np.nan)
        return variable.set_dims(run_sizes(self._curves)).values.astype(float).ravel()


def run_sizes(curves: xr.DataArray) -> dict[Hashable, int]:
    return {dim: size for dim, size in curves.sizes.items() if dim != "time"}


def by_rows(
    function: Callable[[Rows], Columns], curves: xr.DataArray, growth: float = 4
) -> Columns:
    """Apply `function` to the rows of `curves`, a piece at a time, and join what it returns.

    Its results have one row for each run, and its working memory is `growth` times its input.
    """
    results, done = [], 0
    for piece in pieces.each_piece(curves, whole=["time"], growth=growth):
        rows = Rows(piece, done)
        results.append(function(rows))
        done = rows.place.stop
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def label_rows(results: Columns, curves: xr.DataArray, extra: str = "") -> xr.Dataset:
    """Give the labels of the runs of `curves` to `results`; a second axis is called `extra`."""
    sizes = run_sizes(curves)
    variables = {
        name: (
            (*sizes, extra) if x.ndim > 1 else tuple(sizes),
            x.reshape((*sizes.values(), *x.shape[1:])),
        )
        for name, x in results.items()
    }
    coords = {
        name: variable
        for name, variable in curves.coords.variables.items()
        if "time" not in variable.dims and name not in results
    }
    return xr.Dataset(variables, coords).compute()
