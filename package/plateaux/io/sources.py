"""Analyse whatever a user hands over: data, a saved file or logs, named as people type."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from plateaux.analysis.overview import Overview, as_runs, holds_curves, survey
from plateaux.arguments import as_names, type_checked
from plateaux.io.atomic import PathLike, absolute
from plateaux.io.logs import read_logs
from plateaux.io.metrics import find_metric
from plateaux.io.netcdf import load
from plateaux.io.tables import find_column

__all__ = ["analyze"]

_NETCDF = (".nc", ".nc4", ".netcdf", ".h5")
LOG_OPTIONS = ("pattern", "step", "seed", "repeated", "decimal")

Names = str | Sequence[str] | None


@type_checked
def analyze(
    data: Any,
    *,
    metric: str | None = None,
    threshold: float | Sequence[float] | None = None,
    direction: str | None = None,
    sustained: bool | int = False,
    min_change: float | None = None,
    by: Names = None,
    baseline: Any = None,
    confidence_level: float = 0.95,
    **log_options: Any,
) -> Overview:
    """Find when runs learn, summarise that, and compare the conditions.

    Parameters
    ----------
    data
        Runs, an array of curves, times, or the result of `hessian`; or the path of a netCDF file,
        which is read in pieces; or logs, as `read_logs` takes them. Runs on patterns are judged
        by when they converged, unless there is a threshold.
    metric
        The curve to judge; by default the training loss. In its name and in those of dimensions,
        case and separators do not matter.
    threshold, direction, sustained, min_change
        As for `critical_time`.
    by
        The dimensions to compare along; by default every one with several values. In logs these
        are the columns that hold the conditions, and any others that tell runs apart are kept.
    baseline
        A label of one of them, also as text, or a mapping of dimensions to labels. By default a
        label such as ``uniform``, ``baseline`` or ``control``, or else the first.
    confidence_level
        The level wanted for every interval and test.
    **log_options
        For `read_logs`, such as ``pattern``.

    Examples
    --------
    >>> from plateaux import event_times
    >>> times = event_times({"adam": [100, 130, 150, 175], "control": [400, 520, 610, 700]})
    >>> overview = analyze(times)
    >>> overview.comparisons[0].baseline, overview.to_dataset()["speedup"].values.round(1)
    ('control', array([4., 1.]))
    """
    with opened(data, by, **log_options) as runs:
        if isinstance(baseline, Mapping):
            baseline = {_dimension(runs, name): label for name, label in baseline.items()}
        if by is not None:
            by = list(dict.fromkeys(_dimension(runs, name) for name in as_names(by)))
        return survey(
            runs,
            metric=find_metric(runs, metric) if holds_curves(runs) else metric,
            threshold=threshold,
            direction=direction,
            sustained=sustained,
            min_change=min_change,
            by=by,
            baseline=baseline,
            confidence_level=confidence_level,
        )


def _dimension(runs: xr.Dataset, name: str) -> str:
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
                if all(_dimension(runs, name) in runs.dims for name in as_names(by)):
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
