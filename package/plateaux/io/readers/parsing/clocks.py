"""Choose the column of a table that counts the progress of training."""

import numpy as np

from plateaux.io.readers import vocabulary as usual
from plateaux.io.readers.runs import ROW, Options, Run
from plateaux.io.tables import UNNAMED, NoData, not_a_number
from plateaux.variables.metrics import is_outcome
from plateaux.variables.names import find_column, name_key


def find_clock(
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
    if column.dtype.kind == "O":
        raise ValueError(not_a_number(column, name, lines, run.source))
    is_seconds = name_key(name) == "time" and not _is_whole(column)
    return column.astype(float, copy=False), "second" if is_seconds else usual.unit_of(name)


def _usual_clock(columns: dict[str, np.ndarray], run: Run, options: Options) -> str | None:
    taken = {find_column(list(columns), name) for name in (*(options.by or ()), options.seed or "")}
    free = [name for name in columns if name not in taken]
    clocks = [name for name in usual.named_as(free, usual.CLOCKS) if _varies(columns[name])]
    if clocks and usual.unit_of(clocks[0]) != "epoch":
        return clocks[0]
    rising = [name for name in free if _rises(columns[name]) and not is_outcome(name)]
    batches = usual.named_as(rising, usual.OTHER_CLOCKS[:1])
    others = usual.named_as(rising, usual.OTHER_CLOCKS[1:])
    for name in (
        *(name for name in batches if _is_even(columns[name])),
        *clocks,
        *(name for name in others if usual.unit_of(name) != "second" or "relative" in name.lower()),
        *usual.named_as(free, usual.CLOCKS),
    ):
        if columns[name].dtype.kind == "O" or not np.isnan(columns[name]).all():
            return name
    labels = usual.named_as(rising, usual.SEEDS + usual.RUNS + usual.OTHER_CLOCKS)
    for name in rising:
        is_free = name != UNNAMED and name not in labels and not options.asks_for(name)
        if is_free and len(columns[name]) > 2 and _is_counter(columns[name]):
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


def _is_counter(column: np.ndarray) -> bool:
    return _is_whole(column) and bool(np.mean(np.diff(column) > 0) > 0.6)


def _is_even(column: np.ndarray) -> bool:
    """Tell a count of batches from batch sizes whose rows take turns."""
    rises = np.diff(column)[np.diff(column) > 0]
    return _is_counter(column) and bool(np.mean(rises == np.median(rises)) > 0.6)
