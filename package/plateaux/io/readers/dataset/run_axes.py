"""Make the dimensions of conditions and seeds, and the coordinates along them."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plateaux.io.readers.conditions.labels import Labels
from plateaux.io.readers.conditions.settings import CONDITION
from plateaux.io.readers.privacy import public_labels
from plateaux.io.readers.vocabulary import RESERVED, label_text
from plateaux.io.tables.cells import typed
from plateaux.variables.names import natural


class Axis(NamedTuple):
    """A setting as its sorted values, and the one that each run has."""

    codes: np.ndarray  # positions in `labels`
    labels: np.ndarray


def run_axes(labels: Labels, named: list[str]) -> tuple[dict[str, Axis], dict[str, Any]]:
    """Return the axes of the conditions and seeds, and all coordinates of the runs.

    Text passes the rule of privacy, which is milder for the settings that the user `named`.
    """
    axes = {_free_name(n): _axis(n, values, named) for n, values in labels.conditions.items()}
    others = {_free_name(n): _axis(n, values, named) for n, values in labels.others.items()}
    n_runs = len(labels.seeds)
    condition = _combinations(axes.values(), n_runs)
    n_conditions = condition.max() + 1
    if len(axes) > 1 and 2 * n_conditions <= math.prod(len(axis.labels) for axis in axes.values()):
        # The conditions fill little of their grid, as in a random search.
        text = [
            ", ".join(f"{name}={axis.labels[axis.codes[run]]}" for name, axis in axes.items())
            for run in np.unique(condition, return_index=True)[1]
        ]
        others |= {"name" if name == CONDITION else name: axis for name, axis in axes.items()}
        axes = {CONDITION: Axis(condition, np.array(text))}

    seeds = _axis("seed", labels.seeds, named)
    are_names = seeds.labels.dtype.kind == "U" and len(seeds.labels) == n_runs and n_conditions > 1
    is_renumbered = are_names or 4 * n_runs <= n_conditions * len(seeds.labels)
    if is_renumbered:  # The conditions share too few seeds to line them up.
        others["run"] = Axis(seeds.codes, seeds.labels.astype(str))
        ranks = pd.Series(seeds.codes).groupby(condition).rank().to_numpy(np.int64) - 1
        seeds = Axis(ranks, np.arange(ranks.max() + 1))
    axes["seed"] = seeds

    coords: dict[str, Any] = {name: (name, axis.labels) for name, axis in axes.items()}
    if is_renumbered or not labels.are_seeds:
        coords["seed"] = "seed", seeds.labels, {"numbered": "by position"}
    for name, setting in others.items():
        if name not in axes:
            along = axes if name == "run" else _determining(axes, setting)
            coords[name] = list(along), _on_grid(setting, list(along.values()))
    return axes, coords


def _free_name(name: str) -> str:
    return f"{name}_setting" if name in RESERVED else name


def _combinations(axes: Iterable[Axis], n_runs: int) -> np.ndarray:
    """Number the combinations of labels that occur, in their order; return that of each run."""
    codes = np.zeros(n_runs, np.int64)
    for axis in axes:
        codes = np.unique(codes * len(axis.labels) + axis.codes, return_inverse=True)[1]
    return codes


def _determining(axes: dict[str, Axis], setting: Axis) -> dict[str, Axis]:
    """Return the fewest `axes` from which a setting follows."""

    def count(some: Iterable[Axis]) -> int:
        return _combinations(some, len(setting.codes)).max() + 1

    for dim in list(reversed(axes)):
        rest = {name: axis for name, axis in axes.items() if name != dim}
        if rest and count(rest.values()) == count([*rest.values(), setting]):
            axes = rest
    return axes


def _on_grid(setting: Axis, axes: list[Axis]) -> np.ndarray:
    """Return the values of a setting along `axes`, with "" or NaN where there is no run."""
    shape = [len(axis.labels) for axis in axes]
    if _combinations(axes, len(setting.codes)).max() + 1 == math.prod(shape):
        values = np.empty(shape, setting.labels.dtype)
    elif setting.labels.dtype.kind == "U":
        values = np.full(shape, "", setting.labels.dtype)
    else:
        values = np.full(shape, np.nan)
    values[tuple(axis.codes for axis in axes)] = setting.labels[setting.codes]
    return values


def _axis(name: str, values: list[Any], named: list[str]) -> Axis:
    """Sort the distinct values of a setting: as numbers if all are, or else as text."""
    distinct = list(dict.fromkeys(values))
    if (numbers := _as_numbers(distinct)) is not None:
        labels, codes = np.unique(numbers, return_inverse=True)
    else:
        texts = list(map(label_text, distinct))
        in_order = sorted(set(texts), key=lambda text: (natural(text), text))
        labels = np.array(public_labels(name, in_order, named=name in named))
        codes = pd.Index(in_order).get_indexer(texts)
    code_of = dict(zip(distinct, codes.tolist(), strict=True))
    return Axis(np.array([code_of[value] for value in values]), labels)


def _as_numbers(distinct: list[Any]) -> np.ndarray | None:
    """Return values as finite numbers that are still distinct, if they can be."""
    numbers = typed(distinct)
    if numbers.dtype.kind not in "if" or not np.isfinite(numbers).all():
        return None
    if len(np.unique(numbers)) < len(numbers):
        return None
    if numbers.dtype.kind == "f":
        rounded = np.array([_as_written(value) for value in numbers.tolist()])
        numbers = rounded if len(np.unique(rounded)) == len(numbers) else numbers
    return as_integers(numbers)


def as_integers(numbers: np.ndarray) -> np.ndarray:
    """Return `numbers` as integers if all are whole, or else as they are."""
    are_whole = np.abs(numbers).max() < 2**63 and (numbers % 1 == 0).all()
    return numbers.astype(np.int64) if are_whole else numbers


def _as_written(value: float) -> float:
    """Let 0.1 + 0.2 and a float32 0.3 be found under 0.3."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return float(str(single) if float(single) == value and value % 1 else label_text(value))
