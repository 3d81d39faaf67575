"""Make tables of named arrays: series, pairs of a step and a value, or matrices of runs by time."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from plateaux.io.readers.config_files import flat_settings
from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing.layouts import by_condition, no_header
from plateaux.io.readers.parsing.records import as_table
from plateaux.io.readers.runs import UNNAMED_METRIC, Run
from plateaux.io.readers.vocabulary import CLOCKS, SUMMARIES, X_AXES, named_as
from plateaux.io.tables import Table
from plateaux.io.tables.cells import is_number
from plateaux.variables.metrics import is_outcome, usual_metric, words
from plateaux.variables.names import find_column

_MAX_ROWS = 1000  # a matrix with more rows and no metric's name holds weights or data, not runs
# The steps of some of the series, such as `eval_steps`.
_OWN_CLOCKS = (r"\w+_(step|epoch|iter|iteration)s?", r"(step|epoch|iter|iteration)s?_\w+")

Arrays = dict[str, Any]  # lists, or arrays of NumPy


def is_series(value: Any) -> bool:
    """Say whether `value` is a list or an array of numbers."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.size > 0
    if not isinstance(value, list) or not {list, dict}.isdisjoint(map(type, value)):
        return False
    # A curve may begin or end with text such as "n/a", but a list of labels does both.
    first = next((item for item in value if item is not None), "")
    last = next((item for item in reversed(value) if item is not None), "")
    return any(not isinstance(end, str) or is_number(end) for end in (first, last))


def is_matrix(value: Any) -> bool:
    """Say whether `value` is a list of series, of any lengths, or an array with two axes."""
    if isinstance(value, np.ndarray):
        return value.ndim == 2 and value.size > 0
    return isinstance(value, list) and bool(value) and all(map(is_series, value))


def array_tables(arrays: Arrays, run: Run, options: Options) -> Iterator[tuple[Run, Table]]:
    """Yield the tables in `arrays`, each with the run that it belongs to."""
    if conditions := by_condition(arrays, options):
        steps = {key: arrays[key] for key in named_as(arrays, CLOCKS)}
        for label, curves in conditions.items():
            yield from array_tables(steps | curves, run.within(label), options)
        return
    n_matrices = sum(map(is_matrix, arrays.values())) if options.columns else 0
    rest = {}
    for key, value in arrays.items():
        if options.columns and _has_rows_of(value, len(options.columns)):
            columns = value.T if isinstance(value, np.ndarray) else zip(*value, strict=True)
            table = as_table(dict(zip(options.columns, columns, strict=True)))
            yield run.within(key) if n_matrices > 1 else run, table
        elif _is_pairs(value):
            at, values = zip(*value, strict=True)
            yield run, as_table({options.step or "step": at, key: values})
        else:
            rest[key] = value
    clocks = _clocks(rest, options)
    main = _main_array({key: rest[key] for key in rest if key not in clocks}, options)
    if main is None:
        return
    if is_series(rest[main]):
        series = {key: value for key, value in rest.items() if is_series(value)}
        yield from _side_by_side(series, clocks, main, run)
    else:
        for own, series in _runs_in_matrices(rest, clocks, main, run, options):
            yield from _side_by_side(series, clocks, main, own)


def _has_rows_of(value: Any, length: int) -> bool:
    return is_matrix(value) and all(len(row) == length for row in value)


def _is_pairs(value: Any) -> bool:
    is_two_wide = isinstance(value, list) and _has_rows_of(value, 2)
    return is_two_wide and all(isinstance(step, int) for step, _ in value)


def _clocks(arrays: Arrays, options: Options) -> list[str]:
    """Return the arrays that may count steps."""
    if options.step:
        found = find_column(list(arrays), options.step)
        return [found] if found else []
    clocks = named_as(arrays, CLOCKS + X_AXES + _OWN_CLOCKS)
    return [key for key in clocks if key != "time" or len(clocks) == 1]


def _main_array(arrays: Arrays, options: Options) -> str | None:
    """Return the array that the runs will be judged by. Its shape decides how the rest is read."""
    sizes = {key: len(value) * np.size(value[0]) for key, value in arrays.items()}
    usual = usual_metric({key: size for key, size in sizes.items() if not words(key) & SUMMARIES})

    def priority(key: str) -> tuple[int, ...]:
        is_one_run = is_series(arrays[key])
        return options.asks_for(key), is_outcome(key), key == usual, is_one_run, sizes[key]

    return max(arrays, key=priority, default=None)


def _runs_in_matrices(
    arrays: Arrays, clocks: list[str], main: str, run: Run, options: Options
) -> Iterator[tuple[Run, Arrays]]:
    """Yield the series of each run in the matrices that are shaped like `main`."""
    steps = {key: arrays[key] for key in clocks if is_series(arrays[key])}
    is_a_metric = options.asks_for(main) or is_outcome(main)
    if len(arrays[main]) > _MAX_ROWS and not is_a_metric and main != UNNAMED_METRIC:
        return
    matrices = _with_runs_in_rows(arrays, main, [len(clock) for clock in steps.values()])
    rows = matrices[main]
    if len(rows) > _MAX_ROWS and main == UNNAMED_METRIC:
        return
    if not steps and _looks_like_steps(rows[0]) and not _looks_like_steps(rows[-1]):
        raise no_header(len(rows), run, options)  # It is a table, and its rows are no runs.
    per_run = {  # such as `seeds`
        key: value
        for key, value in arrays.items()
        if key not in clocks and is_series(value) and len(value) == len(rows) != len(rows[0])
    }
    for i in range(len(rows)):
        metadata = run.metadata | flat_settings({key: own[i] for key, own in per_run.items()})
        own = replace(run, metadata=metadata, keys=(*run.keys, i))
        yield own, steps | {key: matrix[i] for key, matrix in matrices.items()}


def _with_runs_in_rows(arrays: Arrays, main: str, n_steps: list[int]) -> Arrays:
    """Time is the axis that is as long as a list of steps, or else the longer one."""
    n_rows, n_columns = len(arrays[main]), len(arrays[main][0])
    matrices = {key: v for key, v in arrays.items() if is_matrix(v) and len(v) == n_rows}
    n_times = next((n for n in n_steps if n in (n_rows, n_columns)), max(n_rows, n_columns))
    if n_times == n_columns or not _has_rows_of(arrays[main], n_columns):
        return matrices
    return {
        key: matrix.T if isinstance(matrix, np.ndarray) else list(zip(*matrix, strict=True))
        for key, matrix in matrices.items()
        if _has_rows_of(matrix, n_columns)
    }


def _looks_like_steps(series: Any) -> bool:
    with suppress(TypeError, ValueError), np.errstate(invalid="ignore"):
        values = np.asarray(series, float)
        return len(values) > 2 and bool((np.diff(values) > 0).all() and (values % 1 == 0).all())
    return False


def _side_by_side(
    series: Arrays, clocks: list[str], main: str, run: Run
) -> Iterator[tuple[Run, Table]]:
    """Set each series beside steps of its own length. Only `main` and its like may have none."""
    tables: dict[str | None, Arrays] = defaultdict(dict)
    for key, values in series.items():
        if key in clocks:
            continue
        fitting = [clock for clock in clocks if len(series.get(clock, ())) == len(values)]
        clock = max(fitting, key=lambda clock: len(words(clock) & words(key)), default=None)
        if clock or len(values) == len(series[main]):
            tables[clock][key] = values
        elif is_outcome(key):
            warnings.warn(
                f"{run.source}: {key!r} is not as long as {main!r}, so its steps are unknown and "
                f"it was left out; read it alone with metrics={key!r}.",
                stacklevel=2,
            )
    for clock, columns in tables.items():
        if clock:
            columns[_usual_name(clock)] = series[clock]
        yield run, as_table(columns)


def _usual_name(clock: str) -> str:
    """Give ``eval_steps`` a name that a table's clock may have."""
    if named_as([clock], CLOCKS) or not named_as([clock], _OWN_CLOCKS):
        return clock
    return "epoch" if "epoch" in clock.lower() else "step"
