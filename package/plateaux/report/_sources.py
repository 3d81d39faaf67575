"""Whatever a user hands to a report, as one dataset."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from plateaux.analysis.overview import as_runs
from plateaux.io.logs import read_logs
from plateaux.io.netcdf import load

_NETCDF = (".nc", ".nc4", ".netcdf", ".h5")


@contextmanager
def opened(data: Any) -> Iterator[xr.Dataset]:
    """Yield `data` as runs. A netCDF file is lazy, and open until the block ends."""
    saved = [path for path in paths_in(data) if path.suffix.lower() in _NETCDF]
    if isinstance(data, xr.Dataset | xr.DataArray):
        yield as_runs(data)
    elif not saved:
        yield as_runs(read_logs(data))
    elif len(paths_in(data)) > 1:
        raise ValueError("A report takes one netCDF file; join several with combine first.")
    else:
        with load(saved[0], lazy=True) as runs:
            yield as_runs(runs)


def paths_in(data: Any) -> list[Path]:
    """Return the paths that `data` consists of, if it does."""
    items = data if isinstance(data, list | tuple) else [data]
    return list(map(Path, items)) if all(isinstance(i, str | os.PathLike) for i in items) else []
