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

from plateaux.io.readers.assembly.config_search import add_config_files, add_run_table
from plateaux.io.readers.assembly.duplicates import drop_duplicates
from plateaux.io.readers.assembly.joining import join_parts
from plateaux.io.readers.assembly.placeholders import drop_placeholders
from plateaux.io.readers.assembly.restarts import join_resumed, settle_repeated_steps
from plateaux.io.readers.assembly.selection import (
    judged_metrics,
    require_comparable_rows,
    select_runs,
)
from plateaux.io.readers.assembly.totals import add_slope_of_total
from plateaux.io.readers.conditions.labels import label_runs
from plateaux.io.readers.dataset.grid import as_dataset
from plateaux.io.readers.dataset.summary import describe
from plateaux.io.readers.finding import find_files
from plateaux.io.readers.options import Options, checked_options
from plateaux.io.readers.parsing.dispatch import read_files
from plateaux.io.readers.parsing.formats import read_frame
from plateaux.io.readers.runs import Run
from plateaux.variables import with_travelling_settings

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
        A file, a folder, a glob or a data frame, or a list of those. Text must be UTF-8, and files
        may be compressed as ``.gz``, ``.bz2`` or ``.xz``.
    by
        The columns or settings that are the conditions, or ``[]`` for none. By default, all that
        differ; if one may as well tell repeats apart, the logs are refused with the option for
        each reading.
    pattern
        Takes the seed and conditions from paths or run names, as in ``"{optimizer}_s{seed}"``. It
        fits whole parts of a path, and ``*`` passes over any text within one. With a ``{step}``,
        each file is one checkpoint.
    step, seed
        The columns with the step and the seed, if their names are unusual. ``step="row"`` counts
        the rows.
    metrics
        The metrics to keep; by default all. They match without regard to case or separators, and
        files without them cannot stop the import.
    repeated
        What to do if the steps of a log start over: keep the ``"last"`` values, or ``"split"`` it
        into runs. By default it is refused. A run that goes back part of the way keeps the later
        values, with a warning.
    decimal
        ``"."`` or ``","``, if a file leaves open what ``1,234`` means.
    columns
        The names of the columns in files without a header.
    line
        One or several patterns for printed lines, as in ``"step {step} * loss {loss}"``. A name in
        braces takes a value, ``*`` passes over any text, and spaces may be padded. Without it, a
        printed log is refused with a proposal.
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
    >>> import pandas as pd
    >>> import plateaux as plx
    >>> log = pd.DataFrame({"seed": [0, 0, 1], "step": [0, 10, 0], "loss": [2.0, 0.5, 3.0]})
    >>> runs = plx.read_logs(log)
    >>> runs["loss"].values.tolist(), runs["last_time"].values.tolist()
    ([[2.0, 0.5], [3.0, nan]], [10.0, 0.0])
    >>> runs.attrs["read"]
    'Read 2 runs: 1 condition, 2 seeds, by step. Metric: loss.'
    """
    options = {name: value for name, value in locals().items() if name != "paths"}
    return read_runs(paths, checked_options(**options))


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
    """Do the work of `read_logs`. Each step adds to `skipped` what it leaves out."""
    # 1. Find the files.
    paths, frames = _sources(paths)
    found = find_files(paths)

    # 2. Parse them. A file may hold several runs, or a part of one.
    parts, skipped = read_files(found, options)
    for name, frame in frames.items():
        parts += read_frame(frame, Run(Path(name), name, {}), options)

    # 3. Assemble whole runs.
    runs = join_parts(parts, options, skipped)
    runs = drop_duplicates(runs, options, skipped)
    judged = judged_metrics(runs, options, skipped)
    runs, other_logs = select_runs(runs, judged, options, skipped)
    add_config_files(runs, parts, found.roots, options, skipped)
    add_run_table(runs, other_logs, skipped)
    require_comparable_rows(runs, options)
    runs = settle_repeated_steps(join_resumed(runs), judged, options)
    drop_placeholders(runs)
    judged = add_slope_of_total(runs, judged, options)

    # 4. Give each its condition and its seed.
    labels = label_runs(runs, judged, options)

    # 5. Lay them out as a dataset, and say what was read.
    data = as_dataset(runs, labels, judged, options)
    data.attrs["read"] = describe(data, runs, judged, skipped, found.roots)
    logging.getLogger("plateaux").info(data.attrs["read"])
    if reasons := list({file.path: file.reason for file in skipped}.values()):
        warnings.warn(f"Passed over {len(reasons)} file(s). {' '.join(reasons[:3])}", stacklevel=4)
    return with_travelling_settings(data)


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
