"""Datasets of numbers, flags and text go to a file and come back, through xarray."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dask
import dask.base
import numpy as np
import xarray as xr
from xarray.backends import CachingFileManager, H5NetCDFStore, NetCDF4DataStore

from plateaux.io import blocks
from plateaux.io.netcdf import compression
from plateaux.io.netcdf.interruptions import DeferredErrors, deferred_signals

# The netCDF C library crashes when two threads call it, and xarray's own reader calls it outside
# any lock that we could share. h5py locks every call, so we use it wherever it has a build.
USES_H5PY = find_spec("h5py") is not None

# Larger chunks save under 2% of a file, and make a few runs slower to read.
CHUNK_BYTES = 64 * 2**10
# A variable of a few blocks takes less time to write than Dask's scheduler takes to start.
_BLOCKS_WRITTEN_AT_ONCE = 3

# Held to load a file, which xarray could otherwise close in mid-read to make room for another.
LOCK = threading.RLock()
_SCHEDULER_LOCK = threading.Lock()  # Dask has one configuration for all threads.
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write(data: xr.Dataset, path: Path) -> None:
    """Write `data`, holding one block of each large variable in memory."""
    with deferred_signals() as handle_signals:
        data, encoding = data.copy(), {}
        for name, variable in data.variables.items():
            chunk = blocks.block_shape(dict(variable.sizes), variable.dtype.itemsize, CHUNK_BYTES)
            encoding[name] = _encoding(name, data, chunk)
            is_large = variable.nbytes > _BLOCKS_WRITTEN_AT_ONCE * blocks.BLOCK_BYTES
            if name not in data.indexes and (variable.chunks or is_large):
                variable.data = _streamed(variable.copy(deep=False), chunk, handle_signals)
        _to_netcdf(data, path, encoding)


def _to_netcdf(data: xr.Dataset, path: Path, encoding: dict[Hashable, Any]) -> None:
    is_streamed = any(variable.chunks for variable in data.variables.values())
    with _in_this_thread() if is_streamed else nullcontext():
        if not USES_H5PY:
            with LOCK:
                data.to_netcdf(path, engine="netcdf4", encoding=encoding)
        elif is_streamed:
            with DeferredErrors(path, "r+") as file:
                data.to_netcdf(file, engine="h5netcdf", encoding=encoding)
        else:  # The same, without the fifth of a second that it takes to import Dask's scheduler.
            with (
                DeferredErrors(path, "r+") as file,
                H5NetCDFStore.open(file, "w", lock=False) as to,
            ):
                data.dump_to_store(to, encoding=encoding)


@contextmanager
def _in_this_thread() -> Iterator[None]:
    """Let Dask write from here, also beside a cluster, whose workers may not see this disk."""
    with _SCHEDULER_LOCK, dask.config.set(scheduler="synchronous"):
        yield


def _encoding(name: Hashable, data: xr.Dataset, chunk: tuple[int, ...]) -> dict[str, Any]:
    variable = data.variables[name]
    is_array = variable.ndim > 0 and variable.size > 0
    if variable.dtype.kind == "U":
        # As characters: netCDF's own strings cannot be compressed, and every run has a status.
        return {"dtype": "S1"} | (compression.COMPRESSED if is_array else {})
    encoding = {"chunksizes": chunk} | compression.filters(variable, chunk) if is_array else {}
    if variable.dtype.kind in "iufc":
        stored = np.float32 if variable.dtype == np.float16 else variable.dtype.newbyteorder("=")
        has_gaps = variable.dtype.kind == "f" and name not in data.dims
        encoding |= {"dtype": stored, "_FillValue": np.nan if has_gaps else None}
    return encoding


def _streamed(
    variable: xr.Variable, chunk: tuple[int, ...], before_block: Callable[[], None]
) -> Any:
    """Return the values of a variable, wherever they are, as Dask blocks of whole file chunks."""
    if variable.dtype.kind == "U" or not variable.size:
        return variable.to_numpy()
    # A block ends where one of the user's does, so that none of those is computed twice.
    unit = [max(sizes) for sizes in variable.chunks] if variable.chunks else chunk
    block = blocks.block_shape(
        dict(variable.sizes), variable.dtype.itemsize, blocks.BLOCK_BYTES, unit
    )
    scheduler = dask.base.get_scheduler()  # the user's, which may hold the values

    def read(key: blocks.Block) -> np.ndarray:
        before_block()
        return variable[key].compute(scheduler=scheduler).to_numpy()

    return blocks.read_in_blocks(read, variable.shape, variable.dtype, block)


def read(path: Path) -> tuple[xr.Dataset, Callable[[], None]]:
    """Return what a file holds, and what closes it. Values are read each time they are needed."""
    with path.open("rb") as file:
        if not _HDF5_SIGNATURE.startswith(file.read(len(_HDF5_SIGNATURE))):
            raise ValueError(
                f"{path} is not a netCDF4 file, so plateaux did not write it; import training "
                "logs with read_logs, or open other data with xarray.open_dataset."
            )
    manager = CachingFileManager(_open_unchanged, path, _fingerprint(path))
    store = H5NetCDFStore(manager) if USES_H5PY else NetCDF4DataStore(manager)
    store.lock = _NamingFailedReads(store.lock, path)
    data = xr.open_dataset(store, cache=False, decode_times=False, decode_timedelta=False)
    return data, store.close


class _NamingFailedReads:
    """A store's lock. Each lazy read takes place inside it, so it can name the file that failed."""

    def __init__(self, lock: Any, path: Path) -> None:
        self._lock, self._path = lock, path

    def __enter__(self) -> None:
        self._lock.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._lock.__exit__(kind, error, traceback)
        if isinstance(error, OSError | RuntimeError) and self._path.name not in str(error):
            raise OSError(f"{self._path} is damaged; copy or make it again.") from error


def _open_unchanged(path: Path, fingerprint: tuple[int, int]) -> Any:
    """Open a file. xarray does so again after closing it, when another may have taken its name."""
    if _fingerprint(path) != fingerprint:
        raise OSError(f"{path} has changed since it was opened; load it again.")
    if not USES_H5PY:
        import netCDF4

        return netCDF4.Dataset(path)
    import h5netcdf

    return h5netcdf.File(str(path), "r", decode_vlen_strings=True, phony_dims="access")


def _fingerprint(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
