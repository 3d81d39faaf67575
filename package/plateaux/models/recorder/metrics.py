"""Check the values that a training loop hands over, and average them over a record."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from plateaux.io.folding import columns
from plateaux.io.readers.vocabulary import CLOCKS, OTHER_CLOCKS, named_as
from plateaux.models.frameworks import fetch, framework_of, operations, to_numpy
from plateaux.models.recorder.options import RESERVED_NAMES, Options

MOST_ENTRIES = 10_000  # of one metric; each is a column of the log


class Metrics:
    """Knows each metric's columns in the log, and refuses a value that does not fit them."""

    def __init__(self, options: Options) -> None:
        self._seeds, self._dims = options.n_stacked, options.dims
        self._conditions = options.conditions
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

    def fetch(self, name: str, held: list[Any]) -> np.ndarray:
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
        if name in self._conditions:
            raise ValueError(f"{name!r} is a condition of this run; rename the metric.")
        if name in RESERVED_NAMES:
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
    array = operations(framework_of(value)).hold(value)
    if not _is_real(array.dtype):
        raise TypeError(f"{name} must be a real number, not {value!r:.60}.")
    return array


@cache
def _is_real(dtype: Any) -> bool:
    return any(kind in str(dtype) for kind in ("float", "int", "bool"))


class RunningMeans:
    """The mean of each metric's finite values, as (seed, entry); of a running count, the latest."""

    def __init__(self) -> None:
        self._sums: dict[str, tuple[np.ndarray, np.ndarray]] = {}  # a total and a count

    @property
    def names(self) -> list[str]:
        return list(self._sums)

    def add(self, name: str, values: np.ndarray) -> None:
        """Take in `values` as (step, seed, entry)."""
        if is_running_count(name):
            self._sums[name] = values[-1], np.ones_like(values[-1])
            return
        total, count = self._sums.get(name, np.zeros((2, *values.shape[1:])))
        finite = np.isfinite(values)
        self._sums[name] = running_sum(total, np.where(finite, values, 0)), count + finite.sum(0)

    @np.errstate(invalid="ignore")
    def mean(self, name: str) -> np.ndarray:
        """Return NaN where no value was finite."""
        total, count = self._sums[name]
        return total / count

    def clear(self) -> None:
        self._sums.clear()

    def state(self) -> dict[str, Any]:
        return {name: np.array(sums).tolist() for name, sums in self._sums.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._sums = {name: (np.array(total), np.array(n)) for name, (total, n) in state.items()}


@cache
def is_running_count(name: str) -> bool:
    """Say whether `name` is that of a clock, whose mean would lag behind its record.

    >>> [is_running_count(name) for name in ("tokens_seen", "tokens_per_second", "epoch_loss")]
    [True, False, False]
    """
    # `x` and `t` count only as the first column of a log.
    return len(name) > 2 and bool(named_as([name, *name.split("/")[1:]], CLOCKS + OTHER_CLOCKS))


@np.errstate(invalid="ignore", over="ignore")
def running_sum(total: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Add `terms` one by one, so that the sum does not depend on where a run was interrupted."""
    return np.cumsum(np.concatenate([total[None], terms]), axis=0)[-1]
