"""Find the columns that hold settings, and those among them that are the conditions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from plateaux.io._cells import name_key
from plateaux.io._logs import log as names
from plateaux.io._logs.log import FILE, METRIC, ROLES, SEED, STEP
from plateaux.io.metrics import is_outcome


def group_codes(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number the combinations of values in `columns`, in their order of appearance."""
    codes = np.zeros(len(table), np.int64)
    for name in columns:
        own, values = pd.factorize(table[name])
        if len(values) > 1 or own.min() < 0:
            codes = pd.factorize(codes * (len(values) + 1) + own)[0]
    return codes


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Return where each of the numbers that `group_codes` gave first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _count(table: pd.DataFrame, columns: Sequence[str]) -> int:
    return int(group_codes(table, columns).max()) + 1


def _values(column: pd.Series) -> np.ndarray:
    """Return numbers that are equal where the cells are, blanks too."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy()
    return column.fillna(-np.inf).to_numpy() if column.hasnans else column.to_numpy()


def find_settings(table: pd.DataFrame, known: list[str], stated: list[str]) -> list[str]:
    """Return the columns that vary between runs but not within one.

    `known` columns already tell some runs apart, and `stated` ones are settings for certain.
    """
    columns = [
        name
        for name in table
        if name not in (*ROLES, *known, *stated)
        and not names.is_counter(name)
        and not (is_outcome(name) and table[name].dtype.kind != "O")
        and (_values(table[name]) != _values(table[name].iloc[:1])).any()
    ]
    stated = [name for name in stated if name not in known and not is_outcome(name)]
    if not columns:
        return stated
    group = group_codes(table, known)
    if STEP not in table:
        texts = [name for name in columns if table[name].dtype.kind == "O"]
        texts = [name for name in texts if table[name].nunique() <= len(table) / 2]
        same = group[1:] == group[:-1]
        return stated + [n for n in columns if n in texts or _steady(_values(table[n]), same)]
    order = np.argsort(group, kind="stable")
    steps = table[STEP].to_numpy()[order]
    same = (np.diff(group[order]) == 0) & ~(np.diff(steps) < 0)
    steady = [name for name in columns if _steady(_values(table[name])[order], same)]
    others = [name for name in columns if name not in steady and not table[name].hasnans]
    return stated + steady + _interleaved(table, known + steady, others)


def _steady(values: np.ndarray, same_run: np.ndarray) -> bool:
    """Say whether `values` change only where a run may end."""
    return same_run.mean() >= 0.5 and not (same_run & (values[1:] != values[:-1])).any()


def _interleaved(table: pd.DataFrame, known: list[str], columns: list[str]) -> list[str]:
    """Find the settings of runs whose rows are mixed, as when they are sorted by step."""
    steps = pd.Series(table[STEP].to_numpy())
    found = []
    for name in columns:
        values = _values(table[name])
        if len(np.unique(values[:: 1 + len(values) // 5000])) > 0.5 * min(len(values), 5000):
            continue
        spans = steps.groupby(values).agg(["min", "max"])
        if spans["min"].max() <= spans["max"].min():
            found.append(name)
    if not found:
        return []
    # A metric with few values passes that test too, but is not needed to tell rows apart.
    key = [*known, STEP, *([METRIC] if METRIC in table else [])]
    rows = _count(table, key + found)
    for name in sorted(found, key=lambda name: _dispensable(table, name)):
        usual = names.is_usual_setting(name) and table[name].dtype.kind == "O"
        if not usual and _count(table, key + [other for other in found if other != name]) == rows:
            found.remove(name)
    # Runs start together; the repeated steps of a restart come later.
    early = table[(steps == steps.groupby(group_codes(table, known)).transform("min")).to_numpy()]
    return [
        name
        for name in found
        if names.is_usual_setting(name) or _count(early, [*known, name]) > _count(early, known)
    ]


def _dispensable(runs: pd.DataFrame, name: str) -> tuple[object, ...]:
    """Order columns from the least like a condition to the most."""
    label = name == FILE or names.is_incidental(name)
    text = runs[name].dtype.kind == "O"
    return not label, names.is_usual_setting(name), -runs[name].nunique(), text, name_key(name)


def choose_conditions(runs: pd.DataFrame, chosen: list[str], *, extend: bool) -> list[str]:
    """Return `chosen` and the fewest other columns that tell all `runs` of a seed apart.

    With `extend`, add those that the runs vary by design though their seeds differ too.
    """
    others = [name for name in runs if name != SEED and name not in chosen]
    others.sort(key=lambda name: _dispensable(runs, name))
    needed = list(others)
    for name in others:
        if _count(runs, [SEED, *chosen, *(n for n in needed if n != name)]) == len(runs):
            needed.remove(name)
    for name in reversed(others if extend else []):
        if name in needed or names.is_incidental(name):
            continue
        counts = np.bincount(group_codes(runs, [name]))
        balanced = runs[name].dtype.kind == "O" or counts.min() == counts.max()
        designed = counts.min() > 1 and balanced and not (chosen or needed)
        refines = _count(runs, [*chosen, *needed, name]) > _count(runs, [*chosen, *needed])
        # A random search has a value of every setting for each condition.
        searched = _count(runs, needed) == len(counts) > 4 and runs[name].dtype.kind == "f"
        if (refines or searched) and (designed or names.is_usual_setting(name)):
            needed.append(name)
    return chosen + sorted(needed, key=name_key)
