"""Place runs on dimensions of conditions, seeds and time that stay near the size of the logs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.io.readers.conditions.labels import Labels
from plateaux.io.readers.conditions.settings import NAME
from plateaux.io.readers.dataset.divergence import settle_divergence
from plateaux.io.readers.privacy import public_labels
from plateaux.io.readers.runs import Run
from plateaux.io.readers.vocabulary import RESERVED, label_text
from plateaux.io.tables.cells import typed
from plateaux.variables import labelled
from plateaux.variables.names import natural

MAX_BYTES = 8 * 2**30
_SMALL = 20_000  # values of a metric; so few may all keep their own step
_SLACK = 3  # how many times longer than the longest run the time axis may be


class _Axis(NamedTuple):
    codes: np.ndarray  # each run's position among the labels
    labels: np.ndarray


def as_dataset(runs: list[Run], labels: Labels, metrics: list[str], named: list[str]) -> xr.Dataset:
    """Return the `metrics` of sorted runs on their grid. Text labels pass the rule of privacy."""
    coords, axes = _run_grid(labels, named)
    dims, shape = tuple(axes), tuple(len(axis.labels) for axis in axes.values())
    cells = np.ravel_multi_index([axis.codes for axis in axes.values()], shape)
    steps = [_all_steps(run, metrics) for run in runs]
    times, slots = _time_grid(steps)
    if (size := 8 * math.prod(shape) * len(times) * len(metrics)) > MAX_BYTES:
        raise ValueError(
            f"{len(metrics)} metrics of {len(runs)} runs at {len(times)} steps would take "
            f"{size / 2**30:.0f} GiB; name the metrics that you need, as in metrics={metrics[0]!r}."
        )
    placed = [(s, own) for s, own in zip(slots, steps, strict=True) if not isinstance(s, slice)]
    is_coarse = any((times[slot] != own).any() for slot, own in placed)
    arrays = {name: np.full((math.prod(shape), len(times)), np.nan) for name in metrics}
    exact = np.full((math.prod(shape), len(times) if is_coarse else 0), np.nan)
    last_time, diverged_at = np.full((2, math.prod(shape)), np.nan)
    broken = _perhaps_broken(runs)
    for run, cell, own, slot in zip(runs, cells.tolist(), steps, slots, strict=True):
        curves, last = run.curves, -np.inf
        if run in broken:
            diverged_at[cell], curves = settle_divergence(curves)
        for name, (at, values) in curves.items():
            last = max(last, at.item(-1))
            if name in arrays and len(at) == len(own):
                arrays[name][cell, slot] = values
            elif name in arrays:
                ranks = own.searchsorted(at)
                arrays[name][cell, ranks if isinstance(slot, slice) else slot[ranks]] = values
        last_time[cell] = last
        if is_coarse:
            exact[cell, slot] = own
    is_whole = np.abs(times).max() < 2**63 and (times % 1 == 0).all()
    coords |= {
        "time": ("time", times.astype(np.int64) if is_whole else times),
        "last_time": (dims, last_time.reshape(shape)),
        "diverged_at": (dims, diverged_at.reshape(shape)),
    }
    if is_coarse:
        coords["step"] = (*dims, "time"), exact.reshape(*shape, -1)
    variables = {}
    for name, array in arrays.items():
        free_name = f"logged_{name}" if name in RESERVED or name in coords else name
        variables[free_name] = (*dims, "time"), array.reshape(*shape, -1)
    data = labelled(xr.Dataset(variables, coords))
    # A user's `loss` or `r` is not what a simulation means by that name.
    for name in {*variables, *coords} - {NAME, *RESERVED}:
        data.variables[name].attrs = {"long_name": name}
    return data


def _perhaps_broken(runs: list[Run]) -> set[Run]:
    """Return the runs that may have NaN or inf. Short ones are quicker to check in batches."""
    size = min(50, 1 + 10**5 // sum(len(values) for _, values in runs[0].curves.values()))
    broken: set[Run] = set()
    for batch in (runs[start : start + size] for start in range(0, len(runs), size)):
        values = np.concatenate([values for run in batch for _, values in run.curves.values()])
        broken |= set() if np.isfinite(values).all() else set(batch)
    return broken


def _run_grid(labels: Labels, named: list[str]) -> tuple[dict[str, Any], dict[str, _Axis]]:
    """Return the coordinates of the runs, and the axes of their conditions and seeds."""
    axes, others = (
        {f"{n}_setting" if n in RESERVED else n: _axis(n, v, named) for n, v in group.items()}
        for group in (labels.conditions, labels.others)
    )
    n_runs = len(labels.seeds)
    codes = np.column_stack([np.zeros(n_runs, int), *(axis.codes for axis in axes.values())])
    _, first, condition = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    if len(axes) > 1 and 2 * len(first) <= math.prod(len(axis.labels) for axis in axes.values()):
        text = [
            ", ".join(f"{n}={a.labels[a.codes[run]]}" for n, a in axes.items()) for run in first
        ]
        others |= {"name" if name == NAME else name: axis for name, axis in axes.items()}
        axes = {NAME: _Axis(condition, np.array(text))}
    seeds = _axis("seed", labels.seeds, named)
    is_unshared = seeds.labels.dtype.kind == "U" and len(seeds.labels) == n_runs > 1 < len(first)
    is_renumbered = is_unshared or 4 * n_runs <= len(first) * len(seeds.labels)
    if is_renumbered:
        others["run"] = _Axis(seeds.codes, seeds.labels.astype(str))
        ranks = pd.Series(seeds.codes).groupby(condition).rank().to_numpy(np.int64) - 1
        seeds = _Axis(ranks, np.arange(ranks.max() + 1))
    axes["seed"] = seeds
    coords: dict[str, Any] = {name: (name, axis.labels) for name, axis in axes.items()}
    if is_renumbered or not labels.are_seeds:
        coords["seed"] += ({"numbered": "by position"},)
    others = {name: axis for name, axis in others.items() if name not in axes}
    return coords | {name: _along(axes, axis, name) for name, axis in others.items()}, axes


def _along(axes: dict[str, _Axis], setting: _Axis, name: str) -> tuple[list[str], np.ndarray]:
    """Return a setting as a coordinate along the fewest `axes` that determine it."""
    dims = list(axes)
    for dim in reversed(axes) if name != "run" else ():
        rest = [axes[other].codes for other in dims if other != dim]
        if rest and len(set(zip(*rest, strict=True))) == len(
            set(zip(*rest, setting.codes, strict=True))
        ):
            dims.remove(dim)
    where = tuple(axes[dim].codes for dim in dims)
    shape = [len(axes[dim].labels) for dim in dims]
    is_text = setting.labels.dtype.kind == "U"
    is_full = len(set(zip(*where, strict=True))) == math.prod(shape)
    values = np.full(
        shape,
        "" if is_text else 0 if is_full else np.nan,
        setting.labels.dtype if is_text or is_full else float,
    )
    values[where] = setting.labels[setting.codes]
    return dims, values


def _axis(name: str, values: list[Any], named: list[str]) -> _Axis:
    """Sort the distinct values of a setting: as numbers if all are, or else as text."""
    codes, distinct = pd.factorize(np.array(values, object), use_na_sentinel=False)
    if len(distinct) < len(values):
        axis = _axis(name, [values[i] for i in np.unique(codes, return_index=True)[1]], named)
        return _Axis(axis.codes[codes], axis.labels)
    column = typed(values)
    if (
        column.dtype.kind in "if"
        and np.isfinite(column).all()
        and len(set(column)) == len(set(values))
    ):
        if column.dtype.kind == "f":  # 0.1 + 0.2 and a float32 0.3 are to be found under 0.3
            short = np.array([float(_short(value)) for value in column.tolist()])
            column = short if len(set(short)) == len(set(column)) else column
        if np.abs(column).max() < 2**63 and (column % 1 == 0).all():
            column = column.astype(np.int64)
        labels, codes = np.unique(column, return_inverse=True)
        return _Axis(codes, labels)
    texts = list(map(label_text, values))
    in_order = sorted(set(texts), key=lambda text: (natural(text), text))
    shown = public_labels(name, in_order, named=name in named)
    return _Axis(pd.Index(in_order).get_indexer(texts), np.array(shown))


def _short(value: float) -> str:
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return str(single) if float(single) == value and value % 1 else label_text(value)


def _all_steps(run: Run, metrics: list[str]) -> np.ndarray:
    """Return every step at which a run logged one of `metrics`."""
    own = [curve.steps for name, curve in run.curves.items() if name in metrics]
    if len(set(map(id, own))) == 1:
        return own[0]
    return np.unique(np.concatenate([np.zeros(0), *{id(at): at for at in own}.values()]))


def _time_grid(steps: list[np.ndarray]) -> tuple[np.ndarray, Sequence[np.ndarray | slice]]:
    """Return the time axis, and the positions of each run's `steps` on it.

    It has every logged step, unless the runs share so few that the data would be mostly holes.
    Then each record takes the next free time at or after its step, on a coarser axis.
    """
    times = max(steps, key=len)
    if all(own is times or np.array_equal(own, times[: len(own)]) for own in steps):
        return times, [slice(len(own)) for own in steps]
    longest = _SLACK * len(times)
    slot, times = _ranked(np.concatenate(steps))
    slots = np.split(slot, np.cumsum([len(own) for own in steps])[:-1])
    if len(times) <= longest or len(times) * len(steps) <= _SMALL:
        return times, slots
    ends = _separating(slots, len(times))
    if len(ends) > longest:
        # Thinning alone would leave too few times for the runs that outlast the others.
        latest = max(slots, key=lambda own: own.max(initial=0))
        thinned = np.linspace(0, len(ends) - 1, longest - len(latest)).astype(int)
        ends = np.union1d(ends[thinned], latest)
    wanted = np.searchsorted(ends, np.arange(len(times)))
    for own in slots:
        rank = np.arange(len(own))
        lead = np.maximum.accumulate(wanted[own] - rank)
        own[:] = rank + np.minimum(lead, len(ends) - len(own))
    return times[ends], slots


def _ranked(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of each step among the distinct ones, and those in order."""
    if (
        steps.min() >= 0
        and steps.max() < 4 * len(steps)
        and ((whole := steps.astype(int)) == steps).all()
    ):
        seen = np.zeros(whole.max() + 1, bool)
        seen[whole] = True
        return (np.cumsum(seen) - 1)[whole], np.flatnonzero(seen).astype(float)
    return pd.factorize(steps, sort=True)


def _separating(slots: list[np.ndarray], n_times: int) -> np.ndarray:
    """Return the fewest times with one between any two records of a run, and the last."""
    # From each time on, the earliest record that is its run's second.
    second = np.full(n_times, n_times)
    for own in slots:
        second[own[:-1]] = np.minimum(second[own[:-1]], own[1:])
    second = np.minimum.accumulate(second[::-1])[::-1]
    ends, start = [], 0
    while start < n_times:
        start = second.item(start)
        ends.append(start - 1)
    return np.array(ends)
