"""Choose the column of a table that counts the progress of training."""

import numpy as np

from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import ROW, Run
from plateaux.io.readers.vocabulary import (
    BATCHES,
    CLOCKS,
    OTHER_CLOCKS,
    RUNS,
    SEEDS,
    named_as,
    unit_of,
)
from plateaux.io.tables import UNNAMED, NoData, not_a_number
from plateaux.variables.metrics import is_outcome
from plateaux.variables.names import find_column, name_key

_MOSTLY = 0.6  # of the rows; the others may begin another run, or repeat a step


def take_clock(
    columns: dict[str, np.ndarray], lines: np.ndarray, run: Run, options: Options
) -> tuple[np.ndarray | None, str]:
    """Take the clock out of `columns`; return its steps, or None to count rows, and its unit."""
    if options.step is None:
        name = _usual_clock(columns, run, options)
    elif (name := find_column(list(columns), options.step)) is None and options.step != ROW:
        raise NoData(
            f"{run.source} has no column {options.step!r}; choose the step from {list(columns)}."
        )
    if name is None:
        index = columns.get(UNNAMED, np.zeros(1))
        # An index that just counts the rows of a file says nothing about those of each run.
        is_own = index.dtype.kind == "i" and (np.diff(index) != 1).any() and options.step != ROW
        return index.astype(float) if is_own else None, ROW
    column = columns.pop(name)
    if unit_of(name) == "epoch":  # The batches within it would pass for runs that take turns.
        for batches in named_as(columns, BATCHES):
            if columns[batches].dtype.kind != "O" and _rises_evenly(columns[batches]):
                del columns[batches]
    if column.dtype.kind == "O":
        raise ValueError(not_a_number(column, name, lines, run.source))
    is_seconds = name_key(name) == "time" and not _is_whole(column)
    return column.astype(float, copy=False), "second" if is_seconds else unit_of(name)


def _usual_clock(columns: dict[str, np.ndarray], run: Run, options: Options) -> str | None:
    """Return the column with the best of the usual names. Ask about any other that counts up."""
    taken = {find_column(list(columns), name) for name in (*(options.by or ()), options.seed or "")}
    free = [name for name in columns if name not in taken]
    clocks = [name for name in named_as(free, CLOCKS) if _varies(columns[name])]
    if any(unit_of(name) == "episode" and _rises(columns[name]) for name in clocks):
        # Steps that go up and down are the length of each episode.
        clocks = [name for name in clocks if _rises(columns[name])]
    if clocks and unit_of(clocks[0]) != "epoch":
        return clocks[0]
    rising = [name for name in free if not is_outcome(name) and _rises(columns[name])]
    batches = named_as(rising, BATCHES)
    others = [name for name in named_as(rising, OTHER_CLOCKS) if name not in batches]
    best_first = [
        *(name for name in batches if _rises_evenly(columns[name])),  # finer than epochs
        *clocks,
        *(name for name in others if unit_of(name) != "second" or "relative" in name.lower()),
        *named_as(free, CLOCKS),  # as in a log of one row
    ]
    for name in best_first:
        if columns[name].dtype.kind == "O" or not np.isnan(columns[name]).all():
            return name
    labels = named_as(rising, SEEDS + RUNS + OTHER_CLOCKS)
    for name in rising:
        is_free = name != UNNAMED and name not in labels and not options.asks_for(name)
        if is_free and len(columns[name]) > 2 and _counts_up(columns[name]):
            raise NoData(
                f"{run.source} has no column with a usual name for the step. To count the rows, "
                f"give step={ROW!r}; if {name!r} counts the steps, give step={name!r}."
            )
    return None


def _varies(column: np.ndarray) -> bool:
    """A column such as ``steps`` that never changes is a setting."""
    return column.dtype.kind == "O" or np.fmin.reduce(column) < np.fmax.reduce(column)


def _rises(column: np.ndarray) -> bool:
    """Say whether a column rises, apart from the drop at which another run begins."""
    if column.dtype.kind not in "if":
        return False
    changes = np.diff(column[np.isfinite(column)])
    rises, drops = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    return bool(rises and rises >= 2 * drops)


def _is_whole(column: np.ndarray) -> bool:
    return bool((column[np.isfinite(column)] % 1 == 0).all())


def _counts_up(column: np.ndarray) -> bool:
    return _is_whole(column) and bool(np.mean(column[1:] > column[:-1]) > _MOSTLY)


def _rises_evenly(column: np.ndarray) -> bool:
    """Tell a count of batches from batch sizes whose rows take turns."""
    changes = np.diff(column[np.isfinite(column)])
    rises = changes[changes > 0]
    return _counts_up(column) and bool(np.mean(rises == np.median(rises)) > _MOSTLY)
