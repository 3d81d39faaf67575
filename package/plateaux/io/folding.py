"""Arrays as the columns of a log, and back.

A log has one number in each column, so a `Recorder` gives each entry of an array a column such as
``coherence[window=500,weight_group=all]``.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import xarray as xr

from plateaux.variables import labelled

_PAIR = r"[\w%.~-]+=[\w%.~-]*"
_COLUMN = re.compile(rf"(.+)\[({_PAIR}(?:,{_PAIR})*)\]", re.DOTALL)

# What a dimension is called if a user's condition or metric has its name.
SECOND_NAMES = {"window": "coherence_window", "mode": "hessian_mode"}
# Columns that fill less of their array than this are no array, and would only waste memory.
_LEAST_FILLED = 1 / 16

Entry = dict[str, str]  # the label along each dimension


def columns(name: str, axes: Mapping[str, Sequence[Any]]) -> list[str]:
    """Return the column of each entry of an array, in the order of ``array.ravel()``.

    >>> columns("score", {"layer": ["first"], "head": range(2)}), columns("loss", {})
    (['score[layer=first,head=0]', 'score[layer=first,head=1]'], ['loss'])
    """
    if not axes:
        return [name]
    pairs = [
        [f"{quote(dim, safe='')}={quote(str(label), safe='')}" for label in labels]
        for dim, labels in axes.items()
    ]
    return [f"{name}[{','.join(entry)}]" for entry in itertools.product(*pairs)]


def stem(column: str) -> str:
    """Return the name of the array that `column` is an entry of, or else its own."""
    match = _COLUMN.fullmatch(column)
    return match[1] if match else column


def folded(runs: xr.Dataset) -> xr.Dataset:
    """Gather the variables of `runs` that are named by `columns` into arrays again.

    >>> runs = xr.Dataset({"score[head=0]": ("time", [0.1]), "score[head=1]": ("time", [0.7])})
    >>> folded(runs)["score"].sel(head=1).item()
    0.7
    """
    arrays = _arrays(runs)
    if not arrays:
        return runs
    positions: dict[str, dict[str, int]] = defaultdict(dict)
    for entries in arrays.values():
        for entry in entries.values():
            for dim, label in entry.items():
                positions[dim].setdefault(label, len(positions[dim]))
    taken = {*runs.variables, *runs.dims, *arrays}
    names = {
        dim: SECOND_NAMES.get(dim, f"{dim}_index") if dim in taken else dim for dim in positions
    }

    variables = {}
    for name, entries in arrays.items():
        column, dims = next(iter(entries.items()))
        outer = runs.variables[column]
        values = np.full((*outer.shape, *(len(positions[dim]) for dim in dims)), np.nan)
        for column, entry in entries.items():
            index: Any = (..., *(positions[dim][label] for dim, label in entry.items()))
            values[index] = runs.variables[column].values
        variables[name] = xr.Variable((*outer.dims, *(names[dim] for dim in dims)), values)
    axes = {dim: _labels(list(labels)) for dim, labels in positions.items()}
    result = xr.Dataset(variables, {names[dim]: labels for dim, labels in axes.items()})
    result = result.sortby([names[dim] for dim, one in axes.items() if one.dtype.kind == "i"])
    result = labelled(result)
    for key, variable in result.variables.items():
        variable.attrs.setdefault("long_name", key)
    used = [column for entries in arrays.values() for column in entries]
    return runs.drop_vars(used).assign(result)


def _arrays(runs: xr.Dataset) -> dict[str, dict[str, Entry]]:
    """Return, for each array, the entry that each of its columns holds."""
    found: dict[str, dict[str, Entry]] = defaultdict(dict)
    for column in map(str, runs.data_vars):
        if (match := _COLUMN.fullmatch(column)) and match[1] not in runs.variables:
            pairs = (pair.split("=") for pair in match[2].split(","))
            found[match[1]][column] = {unquote(dim): unquote(label) for dim, label in pairs}
    return {name: entries for name, entries in found.items() if _is_array(list(entries.values()))}


def _is_array(entries: list[Entry]) -> bool:
    if any(list(entry) != list(entries[0]) for entry in entries):
        return False
    if len({tuple(entry.values()) for entry in entries}) < len(entries):
        return False  # One entry is spelt in two ways, and would overwrite the other.
    size = math.prod(len({entry[dim] for entry in entries}) for dim in entries[0])
    return len(entries) >= _LEAST_FILLED * size


def _labels(texts: list[str]) -> np.ndarray:
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts)
    return np.array(texts).astype(np.int64) if whole else np.array(texts)
