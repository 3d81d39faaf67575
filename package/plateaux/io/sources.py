"""Open whatever a user hands over as runs: data, a saved file or logs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from plateaux.io.atomic import PathLike, absolute, with_home
from plateaux.io.combining import combine, is_dataset_or_recorder
from plateaux.io.netcdf import load
from plateaux.io.readers.finding import expand
from plateaux.io.readers.options import Options, checked_options
from plateaux.io.readers.vocabulary import is_secret
from plateaux.validate import require_dim
from plateaux.variables import with_seeds
from plateaux.variables.names import find_column

_NETCDF = (".nc", ".nc4", ".netcdf", ".h5")
# The options of `read_logs` that an analysis passes on, beside its own `by` and `metric`.
LOG_OPTIONS = [name for name in Options._fields if name not in ("by", "metrics", "keep_others")]

Names = str | Sequence[str] | None


def find_dimension(runs: xr.Dataset, name: str) -> str:
    """Return the dimension that `name` means; conditions that fill little of a grid share one."""
    found = find_column(list(map(str, {*runs.dims, *runs.coords})), name) or name
    return "condition" if found in runs.coords and runs[found].dims == ("condition",) else found


@contextmanager
def opened(
    data: Any, by: Names = None, metric: str | None = None, **log_options: Any
) -> Iterator[xr.Dataset]:
    """Yield `data` as runs. A netCDF file is lazy, and open until the block ends.

    Logs are read for the `metric`, with `by` among their conditions.
    """
    if unknown := set(log_options) - set(LOG_OPTIONS):
        raise TypeError(f"There is no option {min(unknown)!r}; check its spelling.")
    items = list(data) if isinstance(data, list | tuple | Iterator) else [data]
    saved = [path for path in paths_in(items) if path.suffix.lower() in _NETCDF]
    if not saved and all(isinstance(item, str | os.PathLike | pd.DataFrame) for item in items):
        from plateaux.io.readers.pipeline import read_runs  # Only logs need it, and it is large.

        options = checked_options(by=by, metrics=metric, keep_others=True, **log_options)
        yield as_runs(read_runs(items if len(items) != 1 else items[0], options))
    elif log_options:
        raise ValueError(f"{', '.join(log_options)} is for logs; leave it out for a dataset.")
    elif not saved and all(map(is_dataset_or_recorder, items)) and not isinstance(data, xr.Dataset):
        yield as_runs(combine(items))
    elif not saved:
        yield as_runs(data)
    elif len(items) > 1:
        raise ValueError("Give one netCDF file; join several with combine first.")
    else:
        with load(saved[0], lazy=True) as runs:
            yield as_runs(runs)


def paths_in(data: Any) -> list[Path]:
    """Return the paths that `data` consists of, if it does."""
    items = data if isinstance(data, list | tuple) else [data]
    return list(map(Path, items)) if all(isinstance(i, str | os.PathLike) for i in items) else []


def refuse_as_output(path: PathLike, data: Any) -> None:
    """Refuse to write over a file that `data` names: itself, or by a folder or a glob."""
    target = absolute(path)
    for source in paths_in(data) if target.exists() else ():
        matches = [source, *expand(with_home(source))]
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
    if data.attrs.get("source") == "Recorder" and "last_time" in data.coords:
        # Text that all runs share stays private, as it does in logs.
        fixed = [dim for dim in data["last_time"].dims if data.sizes[dim] == 1 and dim != "seed"]
        private = [dim for dim in fixed if data[dim].dtype.kind in "OU" or is_secret(str(dim))]
        data = data.isel(dict.fromkeys(private, 0), drop=True)
    # True and False would select as a mask, and a summary has a `horizon` of its own.
    flags = [dim for dim in data.indexes if data[dim].dtype == bool]
    data = data.assign_coords({dim: data[dim].astype(str) for dim in flags})
    return data.rename(horizon="horizon_setting") if "horizon" in data.coords else data
