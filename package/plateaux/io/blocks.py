"""Which dimensions tell runs apart, and arrays as blocks of whole runs."""

import math
import uuid
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from plateaux.variables import Role, with_role

Block = tuple[slice, ...]

# To read a block of a transposed lazy array, xarray takes twenty times its size.
BLOCK_BYTES = 8 * 2**20

_READ = "plateaux-read-"

# Every other dimension is the seed or a condition.
WITHIN_RUN = frozenset(with_role(Role.CLOCK, Role.AXIS))


def as_dataset(data: Any) -> xr.Dataset:
    """Return `data` as a Dataset; an array without a name is called ``values``."""
    if isinstance(data, xr.Dataset):
        return data
    if not isinstance(data, xr.DataArray):
        if hasattr(data, "to_dataset"):  # a Recorder
            return data.to_dataset()
        raise TypeError(f"Expected an xarray Dataset or DataArray, not {type(data).__name__}.")
    if data.name in data.dims:
        return data.to_dataset(name=f"{data.name}_values")
    name = "values" if data.name is None else data.name
    return data.drop_vars([name], errors="ignore").to_dataset(name=name)


def block_shape(
    sizes: dict[Hashable, int], cell_bytes: int, n_bytes: int, unit: Sequence[int] | None = None
) -> tuple[int, ...]:
    """Return the shape of a block of about `n_bytes`, made of whole `unit` blocks.

    It spans one run before it takes in a second, whatever the order of the dimensions.

    >>> block_shape({"time": 100, "seed": 50}, 8, 8000)
    (100, 10)
    """
    dims, lengths = list(sizes), list(sizes.values())
    shape = list(unit or [1] * len(dims))
    for axis in sorted(range(len(dims)), key=lambda i: (_depth(dims[i]), i), reverse=True):
        room = max(1, n_bytes // (math.prod(shape) * max(1, cell_bytes)))
        units = max(1, math.ceil(lengths[axis] / shape[axis]))
        # Even blocks: a nearly empty last one would cost as much as a full one.
        shape[axis] *= math.ceil(units / math.ceil(units / room))
        shape[axis] = max(1, min(shape[axis], lengths[axis]))
    return tuple(shape)


def read_in_blocks(
    read: Callable[[Block], np.ndarray],
    shape: Sequence[int],
    dtype: np.dtype,
    block: Sequence[int],
) -> Any:
    """Return a Dask array that calls `read` with the slices of a `block` whenever it needs it."""
    import dask.array

    def one_block(block_info: dict[Any, Any]) -> np.ndarray:
        return read(tuple(slice(*ends) for ends in block_info[None]["array-location"]))

    return dask.array.map_blocks(
        one_block,
        chunks=dask.array.empty(tuple(shape), chunks=tuple(block)).chunks,
        meta=np.empty([0] * len(shape), dtype),
        dtype=dtype,
        name=_READ + uuid.uuid4().hex,  # Otherwise Dask would hash all that `read` holds.
    )


def is_only_read(array: Any) -> bool:
    """Return whether a Dask array is one from `read_in_blocks`, with nothing left to compute."""
    return array.name.startswith(_READ)


def _depth(dim: Hashable) -> int:
    """Rank a dimension as runs are stored: conditions, then the seed, then what is in a run."""
    return 2 if dim in WITHIN_RUN else int(dim == "seed")
