"""Every call into the netCDF library: arrays go to a file and come back, block by block."""

import functools
import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from xarray.backends import CachingFileManager
from xarray.backends.file_manager import FILE_CACHE

from plateaux import pieces
from plateaux.io._layout import block_shape, blocks
from plateaux.io._lazy import OnDemand, as_slice, picked

# Larger chunks and higher levels save under 2% of a file, and take longer.
CHUNK_BYTES = 64 * 2**10
COMPRESSION: dict[str, Any] = {"compression": "zlib", "complevel": 1, "shuffle": True}
# To read a piece of a transposed lazy array, xarray takes twenty times its size.
WRITE_BYTES = 8 * 2**20

# The library's default, tens of megabytes for each variable of each open file, adds up.
_CACHE_BYTES = 4 * CHUNK_BYTES
# The library crashes when two threads call it, even on different files. This is the reentrant
# lock of xarray's cache of open files, which closes ours while holding it; a second would deadlock.
_LOCK = FILE_CACHE._lock
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write(data: xr.Dataset, path: Path) -> None:
    """Write a dataset of numbers, flags and text, holding one piece of it in memory."""
    with _LOCK:
        file = netCDF4.Dataset(path, "w", auto_complex=True)
    try:
        with _LOCK:
            arrays = _define(file, data)
        for source, target, chunk in arrays:
            # A piece ends where a Dask block does, so that none is computed twice.
            unit = [max(1, *sizes) for sizes in source.chunks] if source.chunks else chunk
            for block in blocks(source.shape, block_shape(source, WRITE_BYTES, unit)):
                values = source[block].to_numpy()
                with _LOCK:
                    target[block or ...] = values
    except BaseException:
        with _LOCK, suppress(RuntimeError):
            file.close()
        raise
    with _LOCK:
        file.close()


def _define(file: netCDF4.Dataset, data: xr.Dataset) -> list[tuple[xr.Variable, Any, Any]]:
    """Declare everything; return each array with its place in the file and its chunk shape."""
    variables, attrs = xr.conventions.encode_dataset_coordinates(data)
    file.setncatts(attrs)
    arrays = []
    for name, variable in variables.items():
        if variable.dtype.kind == "U":
            variable = _as_characters(variable, taken={*data.variables, *data.dims})
        for dim, size in variable.sizes.items():
            if dim not in file.dimensions:
                file.createDimension(dim, size)
        chunk = block_shape(variable, CHUNK_BYTES)
        dtype = _stored_dtype(variable.dtype)
        options: dict[str, Any] = {
            "fill_value": np.nan if dtype.kind == "f" and name not in data.dims else False
        }
        if chunk:
            options |= COMPRESSION | {"chunksizes": chunk, "chunk_cache": _CACHE_BYTES}
        target = file.createVariable(name, dtype, variable.dims, **options)
        target.set_auto_maskandscale(False)
        target.set_auto_chartostring(False)
        target.setncatts(variable.attrs | ({"dtype": "bool"} if variable.dtype == bool else {}))
        arrays.append((variable, target, chunk))
    return arrays


def _stored_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype({"b1": "i1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:]))


def _as_characters(text: xr.Variable, taken: set[Hashable]) -> xr.Variable:
    """Spell text out as UTF-8 bytes along one more dimension.

    netCDF's own strings cannot be compressed, and every run has a status.
    """
    encoded = np.array([cell.encode() for cell in text.to_numpy().flat], dtype="S")
    dim = f"string{encoded.itemsize}"
    while dim in taken:
        dim += "_"
    characters = encoded.view("S1").reshape(*text.shape, encoded.itemsize)
    return xr.Variable((*text.dims, dim), characters, text.attrs | {"_Encoding": "utf-8"})


def read(path: Path) -> xr.Dataset:
    """Return what a file holds, undecoded. Values are read when needed, until it is closed."""
    manager = CachingFileManager(_OpenFile, path, _fingerprint(path))
    with _LOCK:
        file = manager.acquire().file
        variables = {
            name: (
                stored.dimensions,
                _StoredArray(manager, path, stored).lazily(),
                stored.__dict__,
            )
            for name, stored in file.variables.items()
        }
        attrs = file.__dict__
    data = xr.Dataset(variables, attrs=attrs)
    data.set_close(functools.partial(_close, manager))
    return data


def _close(manager: CachingFileManager) -> None:
    with _LOCK:  # before the manager's own lock, as in reading
        manager.close()


def with_dask(data: xr.Dataset, chunks: Any) -> xr.Dataset:
    """Back the data variables with Dask arrays."""
    if find_spec("dask") is None:
        raise ValueError("chunks= needs Dask; run `pip install dask`, or use lazy=True.")
    if chunks == "auto":
        largest = max(data.variables.values(), key=lambda variable: variable.size)
        chunks = dict(zip(largest.dims, block_shape(largest, pieces.PIECE_BYTES), strict=True))
    try:
        return data.chunk(chunks).assign_coords(data.coords)
    except (ValueError, TypeError, ZeroDivisionError):
        raise ValueError(
            f'chunks={chunks!r} must be "auto", or whole numbers above 0 for some of '
            f"{list(data.dims)}, as in {{'seed': 64}}."
        ) from None


class _OpenFile:
    """A file that xarray may close, and open again as long as it is still the same."""

    def __init__(self, path: Path, fingerprint: tuple[int, int]) -> None:
        if _fingerprint(path) != fingerprint:
            raise OSError(f"{path} has changed since it was opened; load it again.")
        with path.open("rb") as start:
            is_hdf5 = _SIGNATURE.startswith(start.read(len(_SIGNATURE)))
        try:
            self.file = netCDF4.Dataset(path)
            if self.file.cmptypes:
                self.file.close()
                self.file = netCDF4.Dataset(path, auto_complex=True)
        except (OSError, RuntimeError, AttributeError) as error:
            if is_hdf5:
                raise _damaged(path) from error
            raise ValueError(
                f"{path} is not a netCDF file; give a file that plateaux saved, "
                "or import training logs with read_logs."
            ) from error
        self.file.set_auto_maskandscale(False)
        self.file.set_auto_chartostring(False)
        for stored in self.file.variables.values() if is_hdf5 else ():
            stored.set_var_chunk_cache(size=_CACHE_BYTES)

    def close(self) -> None:
        with _LOCK:
            self.file.close()


class _StoredArray(OnDemand):
    def __init__(self, manager: CachingFileManager, path: Path, stored: Any) -> None:
        self.manager, self.path, self.name = manager, path, stored.name
        self.shape = stored.shape
        self.dtype = np.dtype(object if stored.dtype is str else stored.dtype)
        chunk = stored.chunking()
        self.chunk = chunk if isinstance(chunk, list) else self.shape

    def read(self, wanted: Sequence[np.ndarray]) -> np.ndarray:
        spans = list(map(_span, wanted, self.chunk))
        sizes = list(map(len, wanted))
        excess = (math.prod(map(len, spans)) - math.prod(sizes)) * self.dtype.itemsize
        if excess > pieces.PIECE_BYTES:
            axis = next(axis for axis, size in enumerate(sizes) if size > 1)
            halves = np.array_split(wanted[axis], 2)
            return np.concatenate(
                [self.read([*wanted[:axis], half, *wanted[axis + 1 :]]) for half in halves], axis
            )
        try:
            with _LOCK:
                stored = self.manager.acquire().file.variables[self.name]
                values = stored[tuple(map(as_slice, spans)) or ...]
        except RuntimeError as error:
            raise _damaged(self.path) from error
        return picked(values, spans, wanted)


def _span(positions: np.ndarray, chunk: int) -> np.ndarray:
    """Fill the gaps between close positions: the library would unpack a chunk anew for each."""
    first, last = positions[[0, -1]]
    return np.arange(first, last + 1) if last - first < len(positions) * chunk else positions


def _fingerprint(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _damaged(path: Path) -> OSError:
    return OSError(f"{path} is truncated, damaged or still being written; copy or make it again.")
