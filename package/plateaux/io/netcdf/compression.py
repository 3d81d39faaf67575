"""Which arrays are worth compressing.

zlib takes ten times as long as writing, and shrinks noisy floats by only a sixth. It pays for
padding with NaN, for counts and for rounded numbers. A sample of an array tells which it holds.
"""

import math
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from plateaux.io import blocks

# Higher levels save under 2% of a file, and take longer.
COMPRESSED = {"zlib": True, "complevel": 1, "shuffle": True}
# zlib has a checksum of its own. Without it, this one shows damage.
UNCOMPRESSED = {"fletcher32": True}

_SAMPLED_CHUNKS = 8
_LEAST_SAVING = 1 / 3


def filters(variable: xr.Variable, chunk: tuple[int, ...]) -> dict[str, Any]:
    """Return the netCDF filters for numbers that are stored in chunks of this shape."""
    grid = [math.ceil(size / step) for size, step in zip(variable.shape, chunk, strict=True)]
    is_small = math.prod(grid) <= _SAMPLED_CHUNKS
    # A sample of the user's own Dask array would repeat a computation of unknown cost.
    is_computed = variable.chunks is not None and not blocks.is_only_read(variable.data)
    if is_small or is_computed:
        return COMPRESSED
    saving = _saving(np.concatenate(list(_sample(variable, chunk, grid))))
    return COMPRESSED if saving >= _LEAST_SAVING else UNCOMPRESSED


def _sample(variable: xr.Variable, chunk: tuple[int, ...], grid: list[int]) -> Iterator[np.ndarray]:
    """Yield the first part of one chunk, the second part of another, and so on."""
    # At random, since even steps could keep in time with the conditions of a sweep.
    numbers = np.random.default_rng(0).choice(math.prod(grid), _SAMPLED_CHUNKS, replace=False)
    for part, number in enumerate(numbers):
        corner = np.multiply(np.unravel_index(number, grid), chunk)
        piece = variable.to_base_variable()[tuple(map(slice, corner, corner + chunk))]
        values = piece.compute(scheduler="synchronous").to_numpy().ravel()
        yield np.array_split(values, _SAMPLED_CHUNKS)[part]


def _saving(values: np.ndarray) -> float:
    """Return the share of their bytes that the shuffle filter and zlib take off `values`."""
    shuffled = values.view(np.uint8).reshape(-1, values.itemsize).T.tobytes()
    return 1 - len(zlib.compress(shuffled, level=1)) / values.nbytes
