"""Place runs on dimensions of conditions, seeds and time that stay near the size of the logs."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plateaux.io.readers.curves import Records
from plateaux.io.readers.files import natural
from plateaux.io.readers.groups import group_codes, ranked
from plateaux.io.readers.log import SEED, label_text

_SMALL = 20_000  # values of a metric; so few may all keep their own step
_SLACK = 3  # how many times longer than the longest run the time axis may be


class RunGrid(NamedTuple):
    coords: dict[str, Any]
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    cell: np.ndarray  # each run's position in the flattened grid


def run_grid(labels: pd.DataFrame) -> RunGrid:
    """Lay out runs on their conditions and seeds."""
    axes = {name: _levels(labels[name]) for name in labels if name != SEED}
    combination = group_codes(labels, list(axes))
    n_conditions = combination.max() + 1
    coords: dict[str, Any] = {}
    if len(axes) > 1 and 2 * n_conditions <= math.prod(len(v) for _, v in axes.values()):
        codes = np.column_stack([codes for codes, _ in axes.values()])
        rows, combination = np.unique(codes, axis=0, return_inverse=True)
        values = {name: levels[rows[:, j]] for j, (name, (_, levels)) in enumerate(axes.items())}
        text = [", ".join(f"{name}={v[i]}" for name, v in values.items()) for i in range(len(rows))]
        coords = {name: ("condition", v) for name, v in values.items() if name != "condition"}
        axes = {"condition": (combination, np.array(text))}
    codes, seeds = _levels(labels[SEED])
    unshared = seeds.dtype.kind == "U" and len(seeds) == len(labels) and n_conditions > 1
    renumber = unshared or 4 * len(labels) <= n_conditions * len(seeds)
    if renumber:
        names = seeds[codes].astype(str)
        codes = pd.Series(codes).groupby(combination).rank().to_numpy(np.int64) - 1
        seeds = np.arange(codes.max() + 1)
    axes["seed"] = codes, seeds
    dims, shape = tuple(axes), tuple(len(levels) for _, levels in axes.values())
    cell = np.ravel_multi_index([codes for codes, _ in axes.values()], shape)
    if renumber:
        run = np.full(shape, "", names.dtype)
        run.flat[cell] = names
        coords["run"] = dims, run
    return RunGrid({name: v for name, (_, v) in axes.items()} | coords, dims, shape, cell)


def _levels(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's position among the sorted labels of a column, and those labels."""
    values = column.to_numpy()
    if values.dtype.kind in "iuf" and not column.hasnans:
        if values.dtype.kind == "f":  # 0.1 + 0.2 and a float32 0.3 are to be found under 0.3
            tidy = np.array([float(label_text(float(str(value)))) for value in values])
            values = tidy if len(set(tidy)) == len(set(values)) else values
        if np.abs(values).max() < 2**63 and (values % 1 == 0).all():
            values = values.astype(np.int64)
        if values.dtype.kind != "u":
            levels, codes = np.unique(values, return_inverse=True)
            return codes, levels
    text = ["none" if pd.isna(value) else label_text(value) for value in values]
    ordered = sorted(set(text), key=lambda label: (natural(label), label))
    return pd.Index(ordered).get_indexer(text), np.array(ordered)


def time_grid(records: Records) -> tuple[np.ndarray, np.ndarray]:
    """Return the time axis, and the position of each record on it.

    It has every logged step, unless the runs share so few that the data would be mostly holes.
    Then each record takes the next free time at or after its step, on a coarser axis.
    """
    slot, times = ranked(records.step)
    counts = np.diff(records.bounds())
    longest = _SLACK * counts.max()
    if len(times) <= longest or len(times) * len(counts) <= _SMALL:
        return times, slot
    ends = _separating(records, slot, len(times))
    if len(ends) > longest:
        # Thinning alone would leave too few times for the runs that outlast the others.
        latest = slot[records.run == records.run[slot.argmax()]]
        thinned = np.linspace(0, len(ends) - 1, longest - len(latest)).astype(int)
        ends = np.union1d(ends[thinned], latest)
    wanted = np.searchsorted(ends, np.arange(len(times)))
    for own in np.split(slot, records.bounds()[1:-1]):
        rank = np.arange(len(own))
        lead = np.maximum.accumulate(wanted[own] - rank)
        own[:] = rank + np.minimum(lead, len(ends) - len(own))
    return times[ends], slot


def _separating(records: Records, slot: np.ndarray, n_times: int) -> np.ndarray:
    """Return the fewest times with one between any two records of a run, and the last."""
    # From each time on, the earliest record that is its run's second.
    second = np.full(n_times, n_times)
    for own in np.split(slot, records.bounds()[1:-1]):
        second[own[:-1]] = np.minimum(second[own[:-1]], own[1:])
    second = np.minimum.accumulate(second[::-1])[::-1]
    ends, start = [], 0
    while start < n_times:
        start = second[start]
        ends.append(start - 1)
    return np.array(ends)
