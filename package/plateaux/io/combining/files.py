"""The files that a joined dataset reads from."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from dask.utils import SerializableLock

from plateaux.io.atomic import PathLike
from plateaux.io.netcdf import open_lazily

# A process may be allowed as few as 100 open files. Any beyond this many is opened for each read.
MOST_OPEN = 32


class Files:
    def __init__(self) -> None:
        self._closers: dict[str, Callable[[], None]] = {}
        self._kept_open: set[str] = set()
        self._lock = SerializableLock()  # so that no thread closes what another is reading

    def open(self, path: PathLike) -> xr.Dataset:
        data, close = open_lazily(path)
        self._closers[str(path)] = close
        if len(self._kept_open) < MOST_OPEN:
            self._kept_open.add(str(path))
        else:
            close()
        return data

    def read(self, source: str, selection: xr.Variable) -> np.ndarray:
        """Return the values of a selection from `source`, which need not be one of the files."""
        if source in self._kept_open or source not in self._closers:
            return selection.to_numpy()
        with self._lock:
            try:
                return selection.to_numpy()
            finally:
                self._closers[source]()

    def close(self) -> None:
        for close in self._closers.values():
            close()
