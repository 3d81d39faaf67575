"""Check the values that a training loop hands over, and leave them where they are."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from plateaux.io.folding import columns
from plateaux.models.frameworks import fetch, hold, to_numpy

MOST_ENTRIES = 10_000  # of one metric; each is a column of the log


class Metrics:
    """Knows the columns of each metric. `seeds` is None if values have no axis of seeds."""

    def __init__(
        self, seeds: int | None, dims: Mapping[str, Sequence[str]], taken: Collection[str]
    ) -> None:
        self._seeds, self._dims, self._taken = seeds, dims, taken
        self._checked: set[tuple[str, tuple[int, ...]]] = set()
        self.columns: dict[str, list[str]] = {}

    def hold(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return a copy of each value that is not None, on its own device."""
        held = {}
        for name, value in values.items():
            if value is None and name != "loss":
                continue
            if isinstance(value, xr.DataArray):
                held[name] = self._labelled(name, value)
                continue
            held[name] = array = _held(name, value)
            if (name, array.shape) not in self._checked:
                self._declare(name, self._axes(name, tuple(array.shape)))
                self._checked.add((name, array.shape))
        return held

    def table(self, name: str, held: list[Any]) -> np.ndarray:
        """Bring the `held` values of a metric to the host, as (step, seed, entry)."""
        seeds, entries = self._seeds or 1, len(self.columns[name])
        # A value without an axis of seeds holds for all of them.
        parts = [part.reshape(len(part), -1, entries) for part in fetch(held)]
        return np.vstack([np.broadcast_to(part, (len(part), seeds, entries)) for part in parts])

    def _labelled(self, name: str, value: xr.DataArray) -> np.ndarray:
        if value.sizes.get("seed", self._seeds or 1) != (self._seeds or 1):
            raise ValueError(f"{name} has {value.sizes['seed']} seeds, unlike the Recorder.")
        value = value.transpose("seed", ..., missing_dims="ignore")
        self._declare(name, {str(dim): value[dim].values for dim in value.dims if dim != "seed"})
        return _held(name, value.values)

    def _axes(self, name: str, shape: tuple[int, ...]) -> dict[str, range]:
        own = shape
        if self._seeds is not None and shape:
            if shape[0] != self._seeds:
                raise ValueError(
                    f"{name} has the shape {shape}; give one number, or an array whose first axis "
                    f"is the {self._seeds} seeds."
                )
            own = shape[1:]
        if name in self._dims:
            dims = self._dims[name]
        elif math.prod(own) == 1:
            return {}
        elif len(own) == 1:
            dims = [f"{name}_index"]
        else:
            dims = [f"{name}_index{i}" for i in range(len(own))]
        if len(dims) != len(own):
            raise ValueError(f"{name} has the shape {shape}, which does not fit dims={dims}.")
        return {dim: range(size) for dim, size in zip(dims, own, strict=True)}

    def _declare(self, name: str, axes: Mapping[str, Any]) -> None:
        shape = tuple(map(len, axes.values()))
        if name in self._taken:
            raise ValueError(f"{name!r} has its own meaning in a run; rename the metric.")
        if (name == "loss" and axes) or not 0 < math.prod(shape) <= MOST_ENTRIES:
            more = "" if name == "loss" else f", or up to {MOST_ENTRIES:,}"
            raise ValueError(
                f"{name} has the shape {shape}; give one number, such as its mean{more}."
            )
        own = columns(name, axes)
        if self.columns.setdefault(name, own) != own:
            raise ValueError(
                f"{name} had {len(self.columns[name]):,} entries, and now has the shape {shape} "
                "or other labels; give it alike every time, or its mean."
            )


def _held(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):  # Only a stacked tensor can wait on its device.
        value = list(map(to_numpy, value))
    array = hold(value)
    if not _is_real(array.dtype):
        raise TypeError(f"{name} must be a real number, not {value!r:.60}.")
    return array


@cache
def _is_real(dtype: Any) -> bool:
    return any(kind in str(dtype) for kind in ("float", "int", "bool"))
