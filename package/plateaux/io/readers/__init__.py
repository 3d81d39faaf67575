"""Read other people's training logs as runs."""

import math
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.io.readers.curves import Curve, Records, extract
from plateaux.io.readers.divergence import settle_divergence
from plateaux.io.readers.files import read_files
from plateaux.io.readers.grid import run_grid, time_grid
from plateaux.io.readers.identity import identify
from plateaux.io.readers.layouts import tidy, with_stated_seed
from plateaux.io.readers.log import IN_RESULTS, RESERVED, Log
from plateaux.io.readers.patterns import Pattern
from plateaux.io.readers.privacy import kept_settings, public_labels
from plateaux.io.tables.parsing import as_text
from plateaux.variables import labelled, provenance, with_travelling_settings
from plateaux.variables.names import find_column, name_key

MAX_BYTES = 8 * 2**30

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def read_logs(
    paths: Source | Iterable[Source],
    by: str | Sequence[str] | None = None,
    pattern: str | None = None,
    *,
    step: str | None = None,
    seed: str | None = None,
    metrics: str | Sequence[str] | None = None,
    repeated: str | None = None,
    decimal: str | None = None,
) -> xr.Dataset:
    """Read training logs as a dataset of runs, with a variable for each metric.

    It takes CSV and TSV (long or wide), JSON, JSON Lines and TensorBoard event files, and knows
    the layouts of Weights & Biases, TensorBoard, Lightning, Keras, Stable-Baselines3 and Hugging
    Face. A run's own ``config.json``, ``hparams.yaml`` or the like gives its seed and settings,
    less secrets and absolute paths. Runs that cannot be told apart are refused, never merged.

    Parameters
    ----------
    paths
        A file, a folder, a glob or a data frame, or a list of those.
    by
        The columns that hold the conditions. By default, those that stay the same within each
        run and tell runs apart.
    pattern
        Takes the seed and conditions from paths or run names, as in ``"{optimizer}_s{seed}"``.
    step, seed
        The columns with the step and the seed, if their names are unusual.
    metrics
        The metrics to keep; by default all.
    repeated
        ``"last"`` keeps the later values wherever a run logs a step again. By default that is
        done, with a warning, only for a run that goes back part of the way.
    decimal
        ``"."`` or ``","``, if a file leaves open what ``1,234`` means.

    Returns
    -------
    xarray.Dataset
        Metrics on (conditions, ``seed``, ``time``), NaN where nothing was logged, with the
        coordinates ``last_time`` and ``diverged_at`` for each run. A run diverges when its loss
        stops being finite for good. If the runs hardly share a step, ``time`` is a coarser axis
        and the coordinate ``step`` has the exact step of every value.

    Examples
    --------
    >>> log = pd.DataFrame({"seed": [0, 0, 1], "step": [0, 10, 0], "loss": [2.0, 0.5, 3.0]})
    >>> runs = read_logs(log)
    >>> runs["loss"].values.tolist(), runs["last_time"].values.tolist()
    ([[2.0, 0.5], [3.0, nan]], [10.0, 0.0])
    """
    if repeated not in (None, "last"):
        raise ValueError(f"repeated={repeated!r} is not known; give 'last' or leave it out.")
    conditions = None if by is None else _names(by, "by")
    template = None if pattern is None else Pattern(pattern)
    prepare = partial(tidy, step=step, seed=seed, by=conditions or [], pattern=template)
    files, frames = _sources(paths)
    logs = read_files(files, prepare, decimal) if files else []
    logs += map(prepare, frames)
    runs = identify([with_stated_seed(log, seed) for log in logs], conditions, template)
    records, curves = extract(runs, repeated)
    diverged_at, curves = settle_divergence(records, curves)
    if metrics is not None:
        curves = _selected(curves, _names(metrics, "metrics"))
    asked = [*(conditions or []), *(template.fields if template else [])]
    data = _dataset(_public(runs.labels, asked), records, curves, diverged_at)
    if all(log.in_epochs for log in logs):
        data["time"].attrs["time_unit"] = "epoch"
    origin = provenance("read_logs", kept_settings(_plain(runs.settings)))
    return with_travelling_settings(data.assign_attrs(origin))


def _names(names: str | Sequence[str], option: str) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{option} must be a name or a list of names, not {names!r}.")
    # The seed always tells runs apart, so there is no harm in naming it.
    return [str(name) for name in listed if option != "by" or name_key(name) != "seed"]


def _sources(paths: Any) -> tuple[list[Any], list[Log]]:
    """Sort what was given into paths and data frames."""
    single = isinstance(paths, str | bytes | dict | pd.DataFrame) or not isinstance(paths, Iterable)
    files, frames = [], []
    for i, source in enumerate([paths] if single else paths):
        if isinstance(source, pd.DataFrame):
            levels = [n for n in source.index.names if n is not None and n not in source]
            table = (source.reset_index(levels) if levels else source).reset_index(drop=True)
            for j in np.flatnonzero(table.dtypes == "category"):
                table.isetitem(j, as_text(table.iloc[:, j]))
            name = "The data frame" if single else f"Data frame {i}"
            frames.append(Log(name, table, nan_is_blank=True, home=str(i)))
        elif isinstance(source, str | os.PathLike) and str(source):
            files.append(source)
        else:
            raise TypeError(f"Expected a path or a pandas DataFrame, not {source!r:.60}.")
    if not files and not frames:
        raise ValueError("There are no logs to read; give a file, a folder or a glob.")
    return files, frames


def _selected(curves: dict[str, Curve], names: list[str]) -> dict[str, Curve]:
    selected = {}
    for name in names or [""]:
        if (found := find_column(list(curves), name)) is None:
            raise ValueError(f"There is no metric {name!r}; choose from {', '.join(curves)}.")
        selected[found] = curves[found]
    return selected


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that JSON can hold."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in sorted(settings.items())
        if not pd.isna(value)
    }


def _dataset(
    labels: pd.DataFrame, records: Records, curves: dict[str, Curve], diverged_at: np.ndarray
) -> xr.Dataset:
    taken = RESERVED | IN_RESULTS
    grid = run_grid(labels.rename(columns=lambda name: name + "_setting" * (name in taken)))
    times, slot = time_grid(records)
    if (size := 8 * math.prod(grid.shape) * len(times) * len(curves)) > MAX_BYTES:
        raise ValueError(
            f"{len(curves)} metrics of {len(labels)} runs at {len(times)} steps would take "
            f"{size / 2**30:.0f} GiB; name the metrics that you need, or read fewer runs."
        )

    def spread(where: np.ndarray, values: np.ndarray, **more: int) -> xr.Variable:
        array = np.full(grid.shape + tuple(more.values()), np.nan)
        array.reshape(-1)[where] = values
        return xr.Variable(grid.dims + tuple(more), array)

    place = (grid.cell * len(times))[records.run]
    place += slot
    last = records.bounds()[1:] - 1
    whole = np.abs(times).max() < 2**63 and (times % 1 == 0).all()
    coords = grid.coords | {
        "time": times.astype(np.int64) if whole else times,
        "last_time": spread(grid.cell, records.step[last]),
        "diverged_at": spread(grid.cell, diverged_at),
    }
    if (times[slot] != records.step).any():
        coords["step"] = spread(place, records.step, time=len(times))
    variables = {
        "logged_" * (name in RESERVED or name in coords) + name: spread(
            place if len(curve.record) == len(place) else place[curve.record],
            curve.value,
            time=len(times),
        )
        for name, curve in curves.items()
    }
    data = labelled(xr.Dataset(variables, coords))
    # A user's `loss` or `r` is not what a simulation means by that name.
    for name in {*variables, *grid.coords} - {"condition", "run"}:
        data.variables[name].attrs = {"long_name": name}
    return data


def _public(labels: pd.DataFrame, asked: list[str]) -> pd.DataFrame:
    public = labels.copy()
    for name, column in labels.items():
        if column.dtype.kind == "O":
            texts = list(column.dropna().unique())
            shown = public_labels(name, texts, named=name in asked)
            public[name] = column.map(dict(zip(texts, shown, strict=True)))
    return public
