"""Open whatever a user hands over as runs: data, a saved file or logs."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from plateaux.io.atomic import PathLike, absolute
from plateaux.io.netcdf import load
from plateaux.io.readers import read_logs
from plateaux.validate import as_names, require_dim
from plateaux.variables import with_seeds
from plateaux.variables.names import find_column

_NETCDF = (".nc", ".nc4", ".netcdf", ".h5")
LOG_OPTIONS = ("pattern", "step", "seed", "repeated", "decimal")

Names = str | Sequence[str] | None


def find_dimension(runs: xr.Dataset, name: str) -> str:
    """Return the dimension that `name` means; conditions that fill little of a grid share one."""
    found = find_column(list(map(str, {*runs.dims, *runs.coords})), name) or name
    return "condition" if found in runs.coords and runs[found].dims == ("condition",) else found


@contextmanager
def opened(data: Any, by: Names = None, **log_options: Any) -> Iterator[xr.Dataset]:
    """Yield `data` as runs. A netCDF file is lazy, and open until the block ends."""
    if unknown := set(log_options) - set(LOG_OPTIONS):
        raise TypeError(f"There is no option {min(unknown)!r}; check its spelling.")
    items = list(data) if isinstance(data, list | tuple | Iterator) else [data]
    saved = [path for path in paths_in(items) if path.suffix.lower() in _NETCDF]
    if not saved and all(isinstance(item, str | os.PathLike | pd.DataFrame) for item in items):
        yield as_runs(_read_logs(items if len(items) != 1 else items[0], by, log_options))
    elif log_options:
        raise ValueError(f"{', '.join(log_options)} is for logs; leave it out for a dataset.")
    elif not saved:
        yield as_runs(data)
    elif len(items) > 1:
        raise ValueError("Give one netCDF file; join several with combine first.")
    else:
        with load(saved[0], lazy=True) as runs:
            yield as_runs(runs)


def _read_logs(logs: Any, by: Names, options: dict[str, Any]) -> xr.Dataset:
    """Take `by` for all the conditions or, if it does not tell the runs apart, for some."""
    try:
        return read_logs(logs, by or None, **options)
    except ValueError:
        if by:
            with suppress(ValueError):
                runs = read_logs(logs, **options)
                if all(find_dimension(runs, name) in runs.dims for name in as_names(by)):
                    return runs
        raise


def paths_in(data: Any) -> list[Path]:
    """Return the paths that `data` consists of, if it does."""
    items = data if isinstance(data, list | tuple) else [data]
    return list(map(Path, items)) if all(isinstance(i, str | os.PathLike) for i in items) else []


def refuse_as_output(path: PathLike, data: Any) -> None:
    """Refuse to write over a file that `data` names: itself, or by a folder or a glob."""
    target = absolute(path)
    for source in paths_in(data) if target.exists() else ():
        matches = [str(source), *glob.glob(str(source.expanduser()), recursive=True)]  # noqa: PTH207
        if any(target.is_relative_to(absolute(match)) for match in matches):
            raise FileExistsError(f"{path} is among the inputs; choose another output.")


def as_runs(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """Return `data` as a Dataset with a dimension for the seeds and for each setting."""
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(
            name=data.name or ("value" if "time" in data.dims else "critical_time")
        )
    if not isinstance(data, xr.Dataset):
        raise TypeError(
            f"Expected xarray data, paths or data frames of logs, not {type(data).__name__}; "
            "label times with event_times."
        )
    if any(index.nlevels > 1 for index in data.indexes.values()):
        data = data.unstack()  # This loads lazy data, even if nothing is stacked.
    if "seed" not in data.dims and "seed" not in data.coords and "run" in data.dims:
        data = data.rename(run="seed")
    data = with_seeds(data)
    require_dim(data, "seed")
    # True and False would select as a mask, and a summary has a `horizon` of its own.
    flags = [dim for dim in data.indexes if data[dim].dtype == bool]
    data = data.assign_coords({dim: data[dim].astype(str) for dim in flags})
    return data.rename(horizon="horizon_setting") if "horizon" in data.coords else data
