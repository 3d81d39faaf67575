"""`read_logs`: its options, and the steps from files to a dataset of runs."""

import gc
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import xarray as xr

from plateaux.io.folding import folded
from plateaux.io.readers.assembly.duplicates import without_copies
from plateaux.io.readers.assembly.joining import joined
from plateaux.io.readers.assembly.restarts import settled, with_sequels
from plateaux.io.readers.assembly.selection import judged_metrics, runs_of_study, with_fields
from plateaux.io.readers.conditions.config_search import add_configs, add_listed
from plateaux.io.readers.conditions.labels import label_runs
from plateaux.io.readers.dataset import grid
from plateaux.io.readers.dataset.summary import describe
from plateaux.io.readers.finding import find_files
from plateaux.io.readers.options import Pattern
from plateaux.io.readers.parsing.dispatch import read_files
from plateaux.io.readers.parsing.formats import read_frame
from plateaux.io.readers.parsing.printed import line_expression
from plateaux.io.readers.privacy import kept_settings
from plateaux.io.readers.runs import Options, Run
from plateaux.variables import provenance, with_travelling_settings
from plateaux.variables.names import name_key

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Names: TypeAlias = str | Sequence[str] | None


def read_logs(
    paths: Source | Iterable[Source],
    by: Names = None,
    pattern: str | None = None,
    *,
    step: str | None = None,
    seed: str | None = None,
    metrics: Names = None,
    repeated: str | None = None,
    decimal: str | None = None,
    columns: Names = None,
    line: Names = None,
    reader: Callable[[Path], pd.DataFrame | None] | None = None,
    settings: Names = None,
) -> xr.Dataset:
    """Read training logs as a dataset of runs, with a variable for each metric.

    It knows the folders of TensorBoard, Lightning, Hugging Face, Keras, Stable-Baselines3, Ray
    Tune, MLflow, Weights & Biases, Sacred, DVCLive and Hydra, and plain CSV, JSON, JSON Lines,
    Parquet, npy and npz. Seeds and conditions come from columns, from files such as
    ``config.json``, and from names such as ``lr=0.1`` or ``seed3``. What it cannot read by rule
    it refuses, with the option that reads it.

    Parameters
    ----------
    paths
        A file, a folder, a glob or a data frame, or a list of those.
    by
        The columns or settings that are the conditions. By default, all that differ; if one may
        as well tell repeats apart, the logs are refused with the option for each reading.
    pattern
        Takes the seed and conditions from paths or run names, as in ``"{optimizer}_s{seed}"``.
        With a ``{step}``, each file is one checkpoint.
    step, seed
        The columns with the step and the seed, if their names are unusual. ``step="row"`` counts
        the rows.
    metrics
        The metrics to keep; by default all. Files without them cannot stop the import.
    repeated
        What to do if the steps of a log start over: keep the ``"last"`` values, or ``"split"`` it
        into runs. By default it is refused. A run that goes back part of the way keeps the later
        values, with a warning.
    decimal
        ``"."`` or ``","``, if a file leaves open what ``1,234`` means.
    columns
        The names of the columns in files without a header.
    line
        One or several patterns for printed lines, as in ``"step {step} * loss {loss}"``.
    reader
        Your own function from the path of a file to a data frame, or to None to pass it over.
    settings
        Settings to keep although they are text that all runs share, which otherwise stays out.

    Returns
    -------
    xarray.Dataset
        Metrics on (conditions, ``seed``, ``time``), NaN where nothing was logged, with the
        coordinates ``last_time`` and ``diverged_at`` for each run. A run diverges when its loss
        stops being finite for good. If the runs hardly share a step, ``time`` is a coarser axis
        and the coordinate ``step`` has the exact step of every value. The attribute ``read`` says
        what was read, and what was passed over.

    Examples
    --------
    >>> log = pd.DataFrame({"seed": [0, 0, 1], "step": [0, 10, 0], "loss": [2.0, 0.5, 3.0]})
    >>> runs = read_logs(log)
    >>> runs["loss"].values.tolist(), runs["last_time"].values.tolist()
    ([[2.0, 0.5], [3.0, nan]], [10.0, 0.0])
    >>> runs.attrs["read"]
    'Read 2 runs: 1 condition, 2 seeds, by step. Metric: loss.'
    """
    return read_runs(paths, checked_options(**{k: v for k, v in locals().items() if k != "paths"}))


def checked_options(**given: Any) -> Options:
    """Return the options of `read_logs` in one form each, or say what is wrong with them."""
    options = {name: value for name, value in given.items() if value is not None}
    for name in options.keys() & {"by", "metrics", "columns", "line", "settings"}:
        options[name] = _names(options[name], name)
    if "by" in options:  # The seed always tells runs apart, so there is no harm in naming it.
        options["by"] = [name for name in options["by"] if name_key(name) != "seed"]
    if "pattern" in options:
        options["pattern"] = Pattern(options["pattern"])
    for line in options.get("line", ()):
        line_expression(line)
    for name, choices in {"repeated": ("last", "split"), "decimal": (".", ",")}.items():
        if options.get(name, choices[0]) not in choices:
            raise ValueError(
                f"{name}={options[name]!r} is not known; give {choices[0]!r} or {choices[1]!r}."
            )
    if not callable(options.get("reader", print)):
        raise TypeError(f"reader must be a function of a path, not {options['reader']!r}.")
    return Options(**options)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Thousands of runs would set off Python's search for cycles again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000 if thresholds[0] else 0)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_seldom_collecting()
def read_runs(paths: Source | Iterable[Source], options: Options) -> xr.Dataset:
    """Do the work of `read_logs`."""
    files, frames = _sources(paths)
    found = find_files(files)
    parts, passed = read_files(found, options)
    sources = {part.source for part in parts}
    for name, frame in frames.items():
        parts += read_frame(frame, Run(Path(name), name, {}), options)
    runs = without_copies(joined(with_fields(parts, options), options, passed), options, passed)
    judged = judged_metrics(runs, passed, options)
    everything, runs = runs, runs_of_study(runs, judged, options, passed)
    logs = sources - {file.path for file in passed} | {run.source for run in runs}
    configs, errors = add_configs(runs, found.roots, logs)
    if errors and options.by is None and options.pattern is None:
        raise errors[0]
    configs |= add_listed(runs, sorted(set(everything) - set(runs), key=lambda run: run.name))
    passed = [file for file in passed if file.path not in configs]
    runs = settled(with_sequels(runs), judged, options)
    labels = label_runs(runs, judged, options)

    names = dict.fromkeys(name for run in runs for name in run.curves)
    metrics = [name for name in names if not _is_a_condition(name, runs, labels.conditions)]
    if options.metrics and (options.narrow or _are_many(runs)):
        metrics = judged
    named = [
        *(options.by or ()),
        *(options.pattern.fields if options.pattern else ()),
        *options.settings,
    ]
    data = folded(grid.as_dataset(runs, labels, metrics, named))
    data["time"].attrs |= {"time_unit": runs[0].unit, "long_name": runs[0].unit}
    data.attrs = provenance("read_logs", kept_settings(labels.fixed, options.settings))
    data.attrs["read"] = describe(data, runs, judged, passed, found.roots)
    logging.getLogger("plateaux").info(data.attrs["read"])
    if reasons := [*map(str, errors), *{file.path: file.reason for file in passed}.values()]:
        warnings.warn(f"Passed over {len(reasons)} file(s). {' '.join(reasons[:3])}", stacklevel=4)
    return with_travelling_settings(data)


def _are_many(runs: list[Run]) -> bool:
    """Say whether the metrics are too many to keep beside the one that is asked for."""
    curves = [curve for run in runs for curve in run.curves.values()]
    return len(curves) * max(curve.values.nbytes for curve in curves) > grid.MAX_BYTES / 8


def _is_a_condition(name: str, runs: list[Run], conditions: Iterable[str]) -> bool:
    """A stated learning rate labels the run, and a logged one that changes is a curve too."""
    curves = (run.curves[name].values for run in runs if name in run.curves)
    return name in conditions and all((values == values[0]).all() for values in curves)


def _names(names: str | Sequence[str], option: str) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{option} must be a name or a list of names, not {names!r}.")
    return list(map(str, listed))


def _sources(paths: Any) -> tuple[list[Any], dict[str, pd.DataFrame]]:
    """Sort what was given into paths and data frames."""
    single = isinstance(paths, str | bytes | dict | pd.DataFrame) or not isinstance(paths, Iterable)
    files, frames = [], {}
    for i, source in enumerate([paths] if single else paths):
        if isinstance(source, pd.DataFrame):
            frames["The data frame" if single else f"Data frame/{i}"] = source
        elif isinstance(source, str | os.PathLike) and str(source):
            files.append(source)
        else:
            raise TypeError(f"Expected a path or a pandas DataFrame, not {source!r:.60}.")
    if not files and not frames:
        raise ValueError("There are no logs to read; give a file, a folder or a glob.")
    return files, frames
