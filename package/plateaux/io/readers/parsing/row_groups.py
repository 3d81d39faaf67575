"""Find which rows of a table are which run. A run has one row for a step, and its steps rise."""

from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from plateaux.io.readers.vocabulary import SCHEDULED, is_counter, is_usual_setting
from plateaux.io.tables.cells import SPREADSHEET_ERROR, Levels, factorized, levels
from plateaux.variables.metrics import is_outcome, words

_SAMPLE = 4000  # rows that show whether a column has few enough values to label runs
_EARLY = 20_000  # rows that show which columns label runs that take turns


def labelling_columns(
    columns: dict[str, np.ndarray], known: list[str], steps: np.ndarray | None, tags: Levels | None
) -> dict[str, Levels]:
    """Return the columns that are constant within each run: the `known` ones, and others.

    A number that is the same throughout the table is left among the curves.
    """
    found = {name: levels(columns[name]) for name in known}
    others = {
        name: levels(column)
        for name, column in columns.items()
        if name not in known and _may_label(name, column)
    }
    for name in [name for name, column in others.items() if len(column.labels) == 1]:
        found[name] = others.pop(name)
    if tags:  # A column that follows from the metric, such as its unit, labels no run.
        others = {n: c for n, c in others.items() if not _follows(c, tags.codes)}
    if not others:
        return found
    if steps is None:  # Nothing but its name or its type can show that a column is a label.
        found |= {n: c for n, c in others.items() if _is_text(c) or _is_fixed_setting(n, c)}
    n_rows = len(next(iter(others.values())).codes)
    group = _refined(tags.codes if tags else np.zeros(n_rows, np.uint8), list(found.values()))
    if steps is not None:
        others = {name: _with_one_spelling(name, others, group, steps) for name in others}
    found |= _steady(others, group, steps)
    mixed = {n: c for n, c in others.items() if n not in found and None not in c.labels}
    if mixed and steps is not None:
        found |= _taking_turns(mixed, _refined(group, list(found.values())), steps)
    return found


def group_rows(columns: Sequence[Levels], n_rows: int) -> tuple[np.ndarray | slice, np.ndarray]:
    """Return an order of the rows, and where in it each combination of labels starts."""
    if not columns:
        return slice(None), np.zeros(1, int)
    group = _refined(np.zeros(n_rows, np.uint8), columns)
    order = _order(group)
    return order, np.append(0, np.flatnonzero(_changes(group[order])) + 1)


def is_lost(label: Any) -> bool:
    """Say whether a cell that should label its row is blank, not finite, or ``#REF!``."""
    return label in (None, np.inf) or bool(SPREADSHEET_ERROR.fullmatch(str(label)))


def _may_label(name: str, column: np.ndarray) -> bool:
    """A label is no clock or metric, and has few values."""
    if is_counter(name) or (is_outcome(name) and column.dtype.kind != "O"):
        return False
    if column.dtype.kind != "O" and not (column != column[0]).any():
        return False
    sample = column[:: 1 + len(column) // _SAMPLE]
    n_values = len(pd.unique(sample))
    return n_values <= max(1, len(sample) / 2) or is_usual_setting(name) or len(column) < 10


def _is_text(column: Levels) -> bool:
    return _recurs(column) and any(isinstance(label, str) for label in column.labels)


def _is_fixed_setting(name: str, column: Levels) -> bool:
    """Say whether its name shows that a column cannot change within a run."""
    return _recurs(column) and is_usual_setting(name) and not words(name) & SCHEDULED


def _recurs(column: Levels) -> bool:
    return 2 * len(column.labels) <= len(column.codes)


def _refined(group: np.ndarray, columns: Sequence[Levels]) -> np.ndarray:
    """Split groups of rows by their labels, and number the new ones in order of appearance."""
    size = int(group.max()) + 1
    for codes, labels in columns:
        if size * len(labels) >= 2**62:  # The codes would overflow.
            group, size = factorized(group)[0], len(group)
        size *= len(labels)
        group = group.astype(np.min_scalar_type(size)) * len(labels) + codes
    return factorized(group)[0]


def _order(group: np.ndarray) -> np.ndarray | slice:
    """Return the index that sorts rows by their group, and keeps their order within it."""
    return slice(None) if (group[1:] >= group[:-1]).all() else np.argsort(group, kind="stable")


def _steady(
    columns: dict[str, Levels], group: np.ndarray, steps: np.ndarray | None
) -> dict[str, Levels]:
    """Return the columns that change only where a run may end, if runs follow each other."""
    is_sorting_needed = steps is not None and _may_go_on_later(group, steps)
    order = _order(group) if is_sorting_needed else slice(None)
    goes_on = ~_changes(group[order])
    if steps is not None:
        steps = steps[order]
        goes_on &= steps[1:] >= steps[:-1]
    if 2 * np.count_nonzero(goes_on) < len(goes_on):  # The runs take turns.
        return {}

    def is_steady(column: Levels) -> bool:
        codes = column.codes[order]
        changes = _changes(codes) & goes_on
        if changes.any() and len(column.labels) > 2:
            lost = np.array(list(map(is_lost, column.labels)))[codes]
            if np.count_nonzero(lost) == 1:  # The row will be alone in its run, and be named.
                changes &= ~_changes(lost)
        return not changes.any()

    return {name: column for name, column in columns.items() if is_steady(column)}


def _may_go_on_later(group: np.ndarray, steps: np.ndarray) -> bool:
    """Say whether a stretch of a group's rows may continue an earlier one, by its first step."""
    changes = _changes(group)
    if 4 * np.count_nonzero(changes) > len(changes):
        return True
    ends = np.flatnonzero(changes)
    return len(ends) > 0 and steps[ends + 1].max() >= steps[ends].min()


def _changes(codes: np.ndarray) -> np.ndarray:
    return codes[1:] != codes[:-1]


def _taking_turns(
    columns: dict[str, Levels], group: np.ndarray, steps: np.ndarray
) -> dict[str, Levels]:
    """Return the columns that label runs whose rows are mixed, as when they are sorted by step.

    Such a column has all its values at the first step, and is needed to tell the rows of a step
    apart. A usual setting need only have values that overlap in time.
    """
    share = _EARLY / len(steps)  # Runs overlap from the start, so early rows show all.
    limit = np.quantile(steps[::97], share) if share < 1 else np.inf  # a prime follows no period
    early = np.flatnonzero(steps <= limit)
    first = early[steps[early] == _extremes(np.minimum, steps[early], group[early])[group[early]]]
    sure = [
        name
        for name, (codes, _) in columns.items()
        if _is_fixed_setting(name, columns[name]) and _overlap(steps, codes)
    ]
    needed = [
        name
        for name, (codes, labels) in columns.items()
        if name not in sure and len(np.unique(codes[first])) == len(labels)
    ]
    records = _refined(group[early], [levels(steps[early])])

    def n_records(names: list[str]) -> int:
        keys = [Levels(columns[name].codes[early], columns[name].labels) for name in sure + names]
        return _refined(records, keys).max()

    for name in sorted(needed, key=lambda n: (is_usual_setting(n), -len(columns[n].labels))):
        if n_records([other for other in needed if other != name]) == n_records(needed):
            needed.remove(name)
    # Those that follow from these are settings too.
    runs = _refined(group, [columns[name] for name in sure + needed])
    return {n: c for n, c in columns.items() if n in sure + needed or _follows(c, runs)}


def _overlap(steps: np.ndarray, codes: np.ndarray) -> bool:
    """Say whether there is a step that the rows of every label span."""
    return _extremes(np.minimum, steps, codes).max() <= _extremes(np.maximum, steps, codes).min()


def _follows(column: Levels, group: np.ndarray) -> bool:
    """Say whether a column has one value in each group."""
    one = np.empty(int(group.max()) + 1, column.codes.dtype)
    one[group] = column.codes
    return bool((one[group] == column.codes).all())


def _extremes(pick: np.ufunc, values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Return the least or the greatest of the values in each group."""
    extremes = np.empty(int(group.max()) + 1, values.dtype)
    extremes[group] = values
    pick.at(extremes, group, values)
    return extremes


def _with_one_spelling(
    name: str, columns: dict[str, Levels], group: np.ndarray, steps: np.ndarray
) -> Levels:
    """Give ``Adam`` and ``adam`` their commoner spelling, unless both log the same records."""
    column = columns[name]
    if not isinstance(column.labels[0], str):
        return column
    keys = [normalize("NFKC", str(label)).casefold().rstrip(".") for label in column.labels]
    if len(set(keys)) == len(keys):
        return column
    commonest = {keys[i]: column.labels[i] for i in np.argsort(np.bincount(column.codes))}
    respelt = levels(np.array([commonest[key] for key in keys], object)[column.codes])
    group = _refined(group, [other for key, other in columns.items() if key != name])
    before, after = (len(set(zip(group, steps, c.codes, strict=True))) for c in (column, respelt))
    return respelt if before == after else column
