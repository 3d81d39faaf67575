"""Place the curves of runs on dimensions of conditions, seeds and time."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import xarray as xr

from plateaux.io.folding import folded
from plateaux.io.readers.conditions.labels import Labels
from plateaux.io.readers.conditions.settings import CONDITION
from plateaux.io.readers.dataset.divergence import settle_divergence
from plateaux.io.readers.dataset.run_axes import as_integers, run_axes
from plateaux.io.readers.dataset.time_axis import time_axis
from plateaux.io.readers.options import Options
from plateaux.io.readers.privacy import kept_settings
from plateaux.io.readers.runs import Run, grouped
from plateaux.io.readers.vocabulary import RESERVED
from plateaux.variables import labelled, provenance

MAX_BYTES = 8 * 2**30


def as_dataset(runs: list[Run], labels: Labels, judged: list[str], options: Options) -> xr.Dataset:
    """Return runs, whose steps rise, as a dataset."""
    fields = options.pattern.fields if options.pattern else ()
    axes, coords = run_axes(labels, named=[*(options.by or ()), *fields, *options.settings])
    dims, shape = tuple(axes), tuple(len(axis.labels) for axis in axes.values())
    cells = np.ravel_multi_index([axis.codes for axis in axes.values()], shape)
    metrics = _kept_metrics(runs, labels, judged, options)
    arrays = _filled_arrays(runs, cells, math.prod(shape), metrics)

    coords["time"] = "time", as_integers(arrays.times)
    coords["last_time"] = dims, arrays.last_time.reshape(shape)
    coords["diverged_at"] = dims, arrays.diverged_at.reshape(shape)
    if arrays.exact_steps is not None:
        coords["step"] = (*dims, "time"), arrays.exact_steps.reshape(*shape, -1)
    variables = {}
    for name, array in arrays.curves.items():
        free_name = f"logged_{name}" if name in RESERVED or name in coords else name
        variables[free_name] = (*dims, "time"), array.reshape(*shape, -1)
    data = labelled(xr.Dataset(variables, coords))
    # A user's `loss` or `r` is not what a simulation means by that name.
    for name in {*variables, *coords} - {CONDITION, *RESERVED}:
        data.variables[name].attrs = {"long_name": name}
    data = folded(data)
    data["time"].attrs |= {"time_unit": runs[0].unit, "long_name": runs[0].unit}
    data.attrs = provenance("read_logs", kept_settings(labels.fixed, options.settings))
    return data


def _kept_metrics(
    runs: list[Run], labels: Labels, judged: list[str], options: Options
) -> list[str]:
    """Return the metrics asked for, or all: but for an analysis, only if they are not too many."""
    if options.metrics:
        if not options.keep_others:
            return judged
        sizes = [curve.values.nbytes for run in runs for curve in run.curves.values()]
        if len(sizes) * max(sizes) > MAX_BYTES / 8:
            return judged

    def is_only_a_condition(name: str) -> bool:
        """A stated learning rate labels the run, and a logged one that changes is a curve too."""
        curves = (run.curves[name].values for run in runs if name in run.curves)
        return name in labels.conditions and all((own == own[0]).all() for own in curves)

    names = dict.fromkeys(name for run in runs for name in run.curves)
    return [name for name in names if name in judged or not is_only_a_condition(name)]


class _Arrays(NamedTuple):
    """The data, with a row for each cell of the grid of conditions and seeds."""

    times: np.ndarray
    curves: dict[str, np.ndarray]
    exact_steps: np.ndarray | None  # of each value, if the times are coarser
    last_time: np.ndarray
    diverged_at: np.ndarray


def _filled_arrays(runs: list[Run], cells: np.ndarray, n_cells: int, metrics: list[str]) -> _Arrays:
    # Runs that share their arrays of steps are placed together, as there may be thousands.
    batches = list(grouped(range(len(runs)), lambda i: _layout(runs[i])).values())
    steps = [_all_steps(runs[batch[0]], metrics) for batch in batches]
    times, positions, is_coarse = time_axis(steps, len(runs))
    if (size := 8 * n_cells * len(times) * len(metrics)) > MAX_BYTES:
        raise ValueError(
            f"{len(metrics)} metrics of {len(runs)} runs at {len(times)} steps would take "
            f"{size / 2**30:.0f} GiB; name the metrics that you need, as in metrics={metrics[0]!r}."
        )
    curves = {name: np.full((n_cells, len(times)), np.nan) for name in metrics}
    exact_steps = np.full((n_cells, len(times)), np.nan) if is_coarse else None
    last_time, diverged_at = np.full((2, n_cells), np.nan)
    for batch, own_steps, columns in zip(batches, steps, positions, strict=True):
        rows, first = cells[batch], runs[batch[0]]
        values, diverged_at[rows] = _stacked([runs[i] for i in batch])
        last_time[rows] = max(curve.steps[-1] for curve in first.curves.values())
        for name in first.curves.keys() & curves.keys():
            at = first.curves[name].steps
            logged = columns if len(at) == len(own_steps) else columns[own_steps.searchsorted(at)]
            _place(values[name], curves[name], rows, logged)
        if exact_steps is not None:
            _place(own_steps, exact_steps, rows, columns)
    return _Arrays(times, curves, exact_steps, last_time, diverged_at)


def _layout(run: Run) -> Hashable:
    return (*run.curves, *[id(curve.steps) for curve in run.curves.values()])


def _all_steps(run: Run, metrics: list[str]) -> np.ndarray:
    """Return every step at which a run logged one of `metrics`."""
    steps = [run.curves[name].steps for name in run.curves.keys() & metrics]
    distinct = list({id(at): at for at in steps}.values())
    return distinct[0] if len(distinct) == 1 else np.unique(np.concatenate([[], *distinct]))


def _stacked(runs: list[Run]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return each metric of runs with the same steps as a matrix, and when each run diverged."""
    values = {name: np.array([run.curves[name].values for run in runs]) for name in runs[0].curves}
    diverged_at = np.full(len(runs), np.nan)
    is_finite = np.all([np.isfinite(matrix).all(axis=1) for matrix in values.values()], axis=0)
    for i in np.flatnonzero(~is_finite):
        diverged_at[i], settled = settle_divergence(runs[i].curves)
        for name, curve in settled.items():
            values[name][i] = curve.values
    return values, diverged_at


def _place(values: np.ndarray, array: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    if len(columns) and columns[-1] == len(columns) - 1:  # A slice is several times faster.
        array[rows, : len(columns)] = values
    else:
        array[rows[:, np.newaxis], columns] = values
