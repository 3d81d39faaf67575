"""Which dimensions tell runs apart, and how an array is cut into blocks of whole runs."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence

import xarray as xr

from plateaux.variables import Role, with_role

# Every other dimension is the seed or a condition.
WITHIN_RUN = frozenset(with_role(Role.CLOCK, Role.AXIS))


def as_dataset(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """Return `data` as a Dataset; an array without a name is called ``values``."""
    if isinstance(data, xr.Dataset):
        return data
    if not isinstance(data, xr.DataArray):
        raise TypeError(f"Expected an xarray Dataset or DataArray, not {type(data).__name__}.")
    if data.name in data.dims:
        return data.to_dataset(name=f"{data.name}_values")
    name = "values" if data.name is None else data.name
    return data.drop_vars([name], errors="ignore").to_dataset(name=name)


def block_shape(
    variable: xr.Variable, n_bytes: int, unit: Sequence[int] | None = None
) -> tuple[int, ...]:
    """Return the shape of a block of about `n_bytes`, made of whole `unit` blocks.

    It spans one run before it takes in a second, whatever the order of the dimensions.
    """
    shape = list(unit or [1] * variable.ndim)
    for axis in sorted(range(variable.ndim), key=lambda i: (depth(variable.dims[i]), i))[::-1]:
        room = max(1, n_bytes // (math.prod(shape) * max(1, variable.dtype.itemsize)))
        units = max(1, math.ceil(variable.shape[axis] / shape[axis]))
        # Even blocks: a nearly empty last one would cost as much as a full one.
        shape[axis] *= math.ceil(units / math.ceil(units / room))
        shape[axis] = max(1, min(shape[axis], variable.shape[axis]))
    return tuple(shape)


def blocks(shape: Sequence[int], block: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    """Yield the slices that cut an array of `shape` into blocks."""
    cuts = [
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, block, strict=True)
    ]
    return itertools.product(*cuts)


def depth(dim: Hashable) -> int:
    """Rank a dimension as runs are stored: conditions, then the seed, then what is in a run."""
    return 2 if dim in WITHIN_RUN else int(dim == "seed")
