"""Save and load results as netCDF4 files; docs/reference/file-format.md has the layout.

`encoding` gives a dataset the names, types and attributes that netCDF can hold. `storage` writes
and reads that, with the filters that `compression` chooses, and safe from `interruptions`.
"""

import errno
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from plateaux import pieces
from plateaux._version import __version__
from plateaux.io.atomic import PathLike, absolute, replacing
from plateaux.io.blocks import as_dataset, block_shape
from plateaux.io.locking import claimed
from plateaux.io.netcdf import encoding, storage
from plateaux.resources import require_memory
from plateaux.validate import type_checked
from plateaux.variables import FORMAT_VERSION

__all__ = ["load", "save"]


def save(data: xr.Dataset | xr.DataArray, path: PathLike) -> None:
    """Write `data` to a netCDF4 file that plain xarray can read too.

    Every bit is kept. An array is compressed unless a sample shows that this saves little, as
    with noisy floats.

    Lazy and Dask-backed data is written in pieces, so it may be larger than memory, and may come
    from the very file that it replaces. A failed or interrupted save leaves the old file whole.

    Parameters
    ----------
    data
        Any result, or anything derived from one. An array is saved as a dataset of one variable.
    path
        The file to write, usually ending in ``.nc``. An existing one is replaced.

    Examples
    --------
    >>> save(xr.Dataset({"train/loss": ("time", [0.9, 0.1])}), "runs.nc")
    >>> load("runs.nc")["train/loss"].values
    array([0.9, 0.1])
    """
    data = as_dataset(data)
    data = data.assign_attrs(
        plateaux_version=data.attrs.get("plateaux_version", __version__),
        format_version=FORMAT_VERSION,
    )
    with claimed(path), replacing(path) as temporary:
        try:
            storage.write(encoding.encode(data), temporary)
        except (OSError, RuntimeError) as error:
            is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            if not (is_full or str(error).startswith("NetCDF")):
                raise
            free = shutil.disk_usage(temporary).free / 1e6
            raise OSError(
                f"Could not write {path}; is the disk or your quota full? {free:,.0f} MB are free."
            ) from error


@type_checked
def load(
    path: PathLike, *, lazy: bool = False, chunks: int | str | Mapping[str, Any] | None = None
) -> xr.Dataset:
    """Read a file that `save` wrote.

    Parameters
    ----------
    path
        The file.
    lazy
        Read labels now and numbers only when they are used, for files larger than memory. The
        file stays open until the dataset's ``close()``, or the end of its ``with`` block.
    chunks
        Return Dask arrays with these chunks, such as ``{"seed": 64}``; ``"auto"`` gives blocks of
        whole runs. It implies `lazy`.

    Raises
    ------
    ValueError
        If the file is not one of plateaux's, has a newer format, or would not fit in memory.
    OSError
        If it is absent, truncated or damaged.

    Examples
    --------
    >>> save(xr.Dataset({"loss": (("seed", "time"), [[0.9, 0.1], [0.8, 0.7]])}), "runs.nc")
    >>> with load("runs.nc", lazy=True) as runs:
    ...     runs["loss"].isel(seed=1).values
    array([0.8, 0.7])
    """
    with storage.LOCK, ExitStack() as closing:
        data, close = open_lazily(path)
        closing.callback(close)
        if chunks is None and not lazy:
            require_memory(data.nbytes, str(path), "Load it with lazy=True.")
            with _naming_damage(path):
                data.load().encoding.clear()
            return data
        data = data if chunks is None else _with_dask(data, chunks)
        closing.pop_all()
    data.set_close(close)
    return data


def open_lazily(path: PathLike) -> tuple[xr.Dataset, Callable[[], None]]:
    """Return a file's data with its labels read, and what closes the file until its next use."""
    file = _existing(path)
    with storage.LOCK, ExitStack() as closing, _naming_damage(path):
        stored, close = storage.read(file)
        closing.callback(close)
        _check_format(stored.attrs, path)
        data = encoding.decode(stored)
        for name in data.coords:
            data.variables[name].load()
        if "last_time" in data.coords and "settings" in data.attrs:
            # The curves of older files do not carry their settings; see `recorded_settings`.
            data.variables["last_time"].encoding["settings"] = data.attrs["settings"]
        closing.pop_all()
    data.encoding["source"] = str(path)  # as xarray notes it; selections keep it
    return data, close


def _with_dask(data: xr.Dataset, chunks: Any) -> xr.Dataset:
    if chunks == "auto":
        largest = max(data.variables.values(), key=lambda variable: variable.size)
        shape = block_shape(dict(largest.sizes), largest.dtype.itemsize, pieces.PIECE_BYTES)
        chunks = dict(zip(largest.dims, shape, strict=True))
    try:
        return data.chunk(chunks).assign_coords(data.coords)
    except (ValueError, TypeError, ZeroDivisionError):
        raise ValueError(
            f'chunks={chunks!r} must be "auto", or whole numbers above 0 for some of '
            f"{list(data.dims)}, as in {{'seed': 64}}."
        ) from None


@contextmanager
def _naming_damage(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, KeyError) as error:
        if isinstance(error, PermissionError) or getattr(error, "errno", 0) == errno.EMFILE:
            raise
        if "unable to lock file" in str(error):
            raise OSError(
                f"HDF5 could not lock {path}. If no other program is writing it, this file system "
                "has no locks: set HDF5_USE_FILE_LOCKING=FALSE before starting Python."
            ) from error
        raise OSError(
            f"{path} is truncated, damaged or still being written; copy or make it again."
        ) from error


def _existing(path: PathLike) -> Path:
    file = absolute(path)
    if file.is_dir():
        raise IsADirectoryError(
            f"{path} is a folder; give a saved file, or import training logs with read_logs."
        )
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {path}; check its name and folder.")
    if file.stat().st_size == 0:
        raise OSError(f"{path} is empty; copy or make it again.")
    return file


def _check_format(attrs: Mapping[Any, Any], path: PathLike) -> None:
    version = attrs.get("format_version")
    if "plateaux_version" not in attrs or not isinstance(version, np.integer):
        raise ValueError(
            f"{path} is a netCDF or HDF5 file, but plateaux did not write it; open it with "
            "xarray.open_dataset, and pass that to plateaux.save or to the analysis functions."
        )
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and plateaux {__version__} reads up to "
            f"{FORMAT_VERSION}; upgrade plateaux."
        )
