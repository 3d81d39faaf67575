"""Whatever a user hands to an analysis, as one dataset of runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from plateaux.analysis.overview import Overview, analyze, as_runs
from plateaux.io.logs import read_logs
from plateaux.io.metrics import find_metric
from plateaux.io.netcdf import load
from plateaux.io.tables import find_column

_NETCDF = (".nc", ".nc4", ".netcdf", ".h5")


@contextmanager
def opened(data: Any, by: Any = None, **log_options: Any) -> Iterator[xr.Dataset]:
    """Yield `data` as runs. A netCDF file is lazy, and open until the block ends.

    `by` and the other options of `read_logs` bear on logs only.
    """
    saved = [path for path in paths_in(data) if path.suffix.lower() in _NETCDF]
    if isinstance(data, xr.Dataset | xr.DataArray):
        yield as_runs(data)
    elif not saved:
        yield as_runs(read_logs(data, by, **log_options))
    elif len(paths_in(data)) > 1:
        raise ValueError("Give one netCDF file; join several with combine first.")
    elif log_options:
        raise ValueError(f"{', '.join(log_options)} is for logs; leave it out for a netCDF file.")
    else:
        with load(saved[0], lazy=True) as runs:
            yield as_runs(runs)


def analyzed(
    runs: xr.Dataset, metric: str | None = None, by: Any = None, **options: Any
) -> Overview:
    """Return `analyze` of `runs`, for a metric and conditions spelled as people type them."""
    holds_results = {"critical_time", "hessian_eigenvalues"} & set(runs)
    if not holds_results and any("time" in array.dims for array in runs.values()):
        metric = find_metric(runs, metric)
    if by is not None:
        dims = list(map(str, runs.dims))
        names = [find_column(dims, name) or name for name in ([by] if isinstance(by, str) else by)]
        # Conditions that fill little of their grid share one dimension.
        shared = {
            name for name in names if name in runs.coords and runs[name].dims == ("condition",)
        }
        by = list(dict.fromkeys("condition" if name in shared else name for name in names))
    return analyze(runs, metric=metric, by=by, **options)


def paths_in(data: Any) -> list[Path]:
    """Return the paths that `data` consists of, if it does."""
    items = data if isinstance(data, list | tuple) else [data]
    return list(map(Path, items)) if all(isinstance(i, str | os.PathLike) for i in items) else []
