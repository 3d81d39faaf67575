"""Turn a table into runs: find its clock, the columns that tell its runs apart, and its curves."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing import layouts
from plateaux.io.readers.parsing.clocks import take_clock
from plateaux.io.readers.parsing.layouts import Columns
from plateaux.io.readers.parsing.row_groups import group_rows, is_lost, labelling_columns
from plateaux.io.readers.runs import CHECKPOINTS, ROW, UNNAMED_METRIC, Curve, Run
from plateaux.io.readers.vocabulary import REPEATS, RUNS, SEEDS, is_counter, label_text, named_as
from plateaux.io.tables import UNNAMED, NoData, Table, not_a_number
from plateaux.io.tables.cells import Levels, filled, is_number, levels
from plateaux.variables.metrics import is_outcome
from plateaux.variables.names import find_column

_SHORT = 1000  # rows of a run
_SAMPLE = 200  # cells that show whether a column of text was meant to hold numbers


class _Rows(NamedTuple):
    columns: Columns  # all but the clock
    steps: np.ndarray | None  # None: the rows of each run are counted
    lines: np.ndarray


def runs_in_table(table: Table, run: Run, options: Options) -> list[Run]:
    """Return the runs in `table`. They inherit their name and settings from `run`."""
    table = layouts.with_steps_in_rows(table)
    run = replace(run, problems=dict(run.problems), metadata=dict(run.metadata))
    columns: Columns = {}
    for name, column in zip(table.names, table.columns, strict=True):
        if name in columns and not pd.Series(column).equals(pd.Series(columns[name])):
            run.problems[name] = f"{run.source} has two columns called {name!r}; rename one."
        columns.setdefault(name, column)
    if run.kind == CHECKPOINTS:
        steps: np.ndarray | None = np.full(len(table.lines), run.fields["step"], float)
    else:
        steps, run.unit = take_clock(columns, table.lines, run, options)
    columns.pop(UNNAMED, None)
    rows = _Rows(columns, steps, table.lines)
    if steps is not None and not np.isfinite(steps).all():
        rows = _rows_with_steps(columns, steps, table.lines, run)
    runs = []
    if columns_by_run := layouts.by_run(rows.columns, run, options):
        for name, own in columns_by_run.items():
            runs += _runs_in_rows(rows._replace(columns=own), run.within(name), options)
    elif len(rows.lines):
        runs = _runs_in_rows(rows, run, options)
    if not runs:
        raise NoData(f"{run.source} has no values of a metric, only the columns {table.names}.")
    return runs


def _rows_with_steps(columns: Columns, steps: np.ndarray, lines: np.ndarray, run: Run) -> _Rows:
    """Leave out the rows with no step. Those at the top state settings, and the last sum up."""
    previous = np.maximum.accumulate(np.where(np.isfinite(steps), np.arange(len(steps)), 0))
    for name in named_as(columns, ("epoch",)):  # An epoch's results belong to its last step.
        steps = np.where(filled(columns[name]), steps[previous], steps)
    has_step = np.isfinite(steps)
    at_top = np.cumsum(has_step) == 0
    at_end = np.cumsum(has_step[::-1])[::-1] == 0
    kept = {}
    for name, column in columns.items():
        has_value = filled(column)
        lost = has_value & ~has_step & ~at_end
        if (has_value & has_step).any():
            kept[name] = column[has_step]
        if name not in kept and (has_value & at_top).any() and not is_outcome(name):
            run.metadata[name] = column[has_value & at_top].tolist()[-1]
        elif lost.any() and column.dtype.kind != "O":
            run.problems[name] = (
                f"{run.source}, line {lines[lost][0]}: the step is blank or not finite; fill it "
                f"in, or count the rows with step={ROW!r}."
            )
        elif name in kept and is_outcome(name) and (has_value & at_end).any():
            message = f"{run.source}: the last rows have no step, and were left out."
            warnings.warn(message, stacklevel=2)
    return _Rows(kept, steps[has_step], lines[has_step])


def _runs_in_rows(rows: _Rows, run: Run, options: Options) -> list[Run]:
    """Group the rows into runs, and take the labels and the curves of each."""
    columns, steps, lines = rows
    tags = layouts.take_tags(columns, options)
    if tags and None in tags.labels:
        raise _no_label("metric", lines[tags.codes == tags.labels.index(None)][0], run)
    by = [found for name in options.by or () if (found := find_column(list(columns), name))]
    seed, run_name = _seed_and_name_columns(rows, by, run, options)
    known = [*by, *filter(None, (seed, run_name))]
    for name in [name for name in columns if name not in known]:
        if _is_broken_metric(name, columns[name]):
            run.problems[name] = not_a_number(columns.pop(name), name, lines, run.source)
    may_label = {
        name: column
        for name, column in columns.items()
        if name in known or not (name == UNNAMED_METRIC or options.asks_for(name))
    }
    labels = labelling_columns(may_label, known, steps, tags)
    varying = [name for name in labels if len(labels[name].labels) > 1]
    order, starts = group_rows([labels[name] for name in varying], len(lines))

    first_rows = starts if isinstance(order, slice) else order[starts]
    cells = {
        name: np.fromiter(own, object)[codes[first_rows]].tolist()
        for name, (codes, own) in labels.items()
    }
    if len(lines) > 2 * len(labels) + 1:
        for i in np.flatnonzero(np.diff(starts, append=len(lines)) == 1):  # runs of one row
            for name in (name for name in varying if is_lost(cells[name][i])):
                raise _no_label(name, lines[first_rows[i]], run)
    numbers = {
        name: column[order].astype(float, copy=False)
        for name, column in columns.items()
        if name not in labels and column.dtype.kind != "O"
    }
    steps = None if steps is None else steps[order]
    tags = tags and Levels(tags.codes[order], tags.labels)
    curves = _curves(numbers, steps, tags, np.append(starts, len(lines)))
    runs = _labelled_runs(curves, cells, varying, seed, run_name, run)
    if UNNAMED_METRIC in numbers and not options.asks_for(UNNAMED_METRIC):
        for own in (own for own in runs if UNNAMED_METRIC in own.curves):
            own.curves[layouts.metric_in_name(own, options)] = own.curves.pop(UNNAMED_METRIC)
    counters = set(filter(is_counter, numbers))
    return [own for own in runs if own.problems or not counters.issuperset(own.curves)]


def _labelled_runs(
    curves: list[dict[str, Curve]],
    cells: dict[str, list[Any]],
    varying: list[str],
    seed: str | None,
    run_name: str | None,
    run: Run,
) -> list[Run]:
    """Return a copy of `run` for each set of `curves`, with its `cells` as labels."""
    n_runs = len(curves)
    keys = list(zip(*(cells[name] for name in varying), strict=True)) or [()]
    names, settings = [run.name] * n_runs, [run.settings] * n_runs
    if run_name:
        names = [f"{run.name}/{label_text(label)}" for label in cells.pop(run_name)]
    if seed:
        settings = [run.settings | {"seed": label} for label in cells.pop(seed)]
    metadata = [run.metadata.copy() for _ in range(n_runs)]
    for name, labels in cells.items():
        for own, label in zip(metadata, labels, strict=True):
            own[name] = label
    source, unit, kind, fields, problems = run.source, run.unit, run.kind, run.fields, run.problems
    return [  # `dataclasses.replace` would be five times slower.
        Run(source, name, own, unit, kind, stated, other, fields, run.keys + key, problems)
        for name, own, stated, other, key in zip(
            names, curves, settings, metadata, keys, strict=True
        )
    ]


def _seed_and_name_columns(
    rows: _Rows, by: list[str], run: Run, options: Options
) -> tuple[str | None, str | None]:
    """Return the columns of the seed and of the run's name, unless they are absent or empty."""
    free = [name for name in rows.columns if name not in by]
    if options.seed:
        seed = find_column(free, options.seed)
    else:
        seed = next(iter(named_as(free, SEEDS + REPEATS)), None)
    names = named_as(free, RUNS)
    if not names and not seed:  # These may also name each row.
        names = [
            name
            for name in named_as(free, ("name", "id"))
            if 2 * len(levels(rows.columns[name]).labels) <= len(rows.lines)
        ]

    def unless_empty(name: str | None) -> str | None:
        if name is None or not (has_value := filled(rows.columns[name])).any():
            return None
        if not has_value.all():
            raise _no_label(name, rows.lines[~has_value][0], run)
        return name

    return unless_empty(seed), unless_empty(next((name for name in names if name != seed), None))


def _no_label(name: str, line: int, run: Run) -> ValueError:
    return ValueError(
        f"{run.source}, line {line}: {name!r} is blank or invalid, so the row belongs "
        "to no run; fill it in."
    )


def _is_broken_metric(name: str, column: np.ndarray) -> bool:
    """Tell a metric with a bad cell from a setting with values such as 0.1 and "auto"."""
    if column.dtype.kind != "O" or is_counter(name):
        return False
    distinct = [str(cell) for cell in levels(column[:: 1 + len(column) // _SAMPLE]).labels if cell]
    n_numbers = sum(map(is_number, distinct))
    if is_outcome(name) or name == UNNAMED_METRIC:
        return n_numbers > 0 or len(distinct) > max(10, len(column) // 2)
    return n_numbers > max(len(distinct) / 2, min(len(column), _SAMPLE) / 4)


def _curves(
    numbers: Columns, steps: np.ndarray | None, tags: Levels | None, bounds: np.ndarray
) -> list[dict[str, Curve]]:
    """Return the curves of each run. Its rows lie between two `bounds`."""
    if steps is None:
        steps = _row_counts(bounds, tags)
    runs: list[dict[str, Curve]] = [{} for _ in bounds[1:]]
    steps_of_runs = _shared(_cut(steps, bounds))
    for name, column, rows in _metrics(numbers, tags):
        if rows is None:
            clocks, values = steps_of_runs, _cut(column, bounds)
        else:
            own_bounds = rows.searchsorted(bounds)
            clocks, values = _shared(_cut(steps[rows], own_bounds)), _cut(column[rows], own_bounds)
        for curves, at, own in zip(runs, clocks, values, strict=True):
            if len(at):
                curves[name] = Curve(at, own)
    return runs


def _row_counts(bounds: np.ndarray, tags: Levels | None) -> np.ndarray:
    """Count the rows of each run from 0, and those of each tag apart."""
    first_row = np.repeat(bounds[:-1], np.diff(bounds))
    if tags is None:
        return np.arange(len(first_row), dtype=float) - first_row
    return pd.Series(first_row).groupby([first_row, tags.codes]).cumcount().to_numpy(float)


def _metrics(
    numbers: Columns, tags: Levels | None
) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Yield each metric with its column and the rows that have it, or None if all do.

    A long table names its metrics by tag. Any other does so where train and test share a column.
    """
    is_long = UNNAMED_METRIC in numbers
    for name, column in numbers.items():
        is_blank = np.isnan(column)
        rows = np.flatnonzero(~is_blank) if tags or is_blank.any() else None
        by_tag = {}
        if tags and rows is not None and (name == UNNAMED_METRIC or not is_long):
            codes = tags.codes[rows]
            pieces = np.split(rows[codes.argsort(kind="stable")], np.bincount(codes).cumsum()[:-1])
            by_tag = {str(tags.labels[code]): own for code, own in enumerate(pieces) if len(own)}
        if len(by_tag) < (1 if is_long else 2):
            yield name, column, rows
        elif not is_counter(name):
            for tag, own in by_tag.items():
                yield tag if is_long else f"{tag}/{name}", column, own


def _cut(column: np.ndarray, bounds: np.ndarray) -> list[np.ndarray]:
    return [column[start:stop] for start, stop in pairwise(bounds.tolist())]


def _shared(clocks: list[np.ndarray]) -> list[np.ndarray]:
    """Let short runs with the same steps share one array, so that it is dealt with only once."""
    seen: dict[bytes, np.ndarray] = {}
    return [seen.setdefault(at.tobytes(), at) if len(at) < _SHORT else at for at in clocks]
