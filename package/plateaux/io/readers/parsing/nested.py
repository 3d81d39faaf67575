"""Find the runs in nested data: JSON, JSON Lines, and the arrays of NumPy."""

import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from plateaux.io.readers import vocabulary as usual
from plateaux.io.readers.config_files import flat_settings, holds_settings, stated_in
from plateaux.io.readers.parsing.tabular import (
    UNNAMED_METRIC,
    by_condition,
    runs_in_table,
    unnamed_columns,
)
from plateaux.io.readers.runs import Options, Run
from plateaux.io.tables import NoData, Table
from plateaux.io.tables.cells import is_number, typed
from plateaux.variables.metrics import is_outcome, usual_metric, words
from plateaux.variables.names import find_column

_MAX_LIST = 64  # longer lists within a record are data, not a few metrics
_BATCH = 500  # records that stay in the cache while their columns are taken
_PIECE = 2**16  # characters of JSON Lines that are parsed at once
_MAX_ROWS = 1000  # a matrix with more rows and no metric's name holds weights or data, not runs
_SUMMARIES = {"mean", "avg", "std", "final", "best"}
_OWN_CLOCK = (r"\w+_(step|epoch|iter|iteration)s?", r"(step|epoch|iter|iteration)s?_\w+")


class Lines(list[Any]):
    """The values of a file of JSON Lines, with the numbers of their lines."""

    numbers: np.ndarray


def parse_json(text: str, path: Path) -> Any:
    """Return the value in a JSON file, or the `Lines` of a file that has one on each line."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            is_unfinished = error.pos >= len(text.rstrip()) or "Unterminated" in error.msg
            if is_unfinished or "\n" not in text:
                raise NoData(f"{path} is empty or cut off; it may still be written.") from None
            raise _invalid(path, error.lineno, error) from None
    try:  # One call of the parser is twice as fast as one for each line.
        records = Lines(json.loads("[" + text.replace("\n", ",", text.count("\n", 0, -1)) + "]"))
        records.numbers = np.arange(1, len(records) + 1)
    except json.JSONDecodeError:
        values = dict(_values_by_line(text.split("\n"), path))
        records = Lines(values.values())
        records.numbers = np.array(list(values))
    return records


def _values_by_line(lines: list[str], path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except json.JSONDecodeError as error:
            if number < len(lines):
                raise _invalid(path, number, error) from None
            warnings.warn(f"{path}: the last line is cut off, and was left out.", stacklevel=2)


def _invalid(path: Path, line: int, error: json.JSONDecodeError) -> ValueError:
    return ValueError(
        f"{path}, line {line}, column {error.colno}: not valid JSON ({error.msg}); "
        "look for a stray comma or a comment."
    )


def long_table(text: str) -> Table | None:
    """Return long JSON Lines as a table if all are plain records, or else None.

    Parsed piece by piece, they need no dict for every line at once, which is a fifth faster.
    """
    if len(text) <= _PIECE or not text.endswith("\n"):
        return None
    columns: dict[str, list[Any]] = {}
    n_rows = 0
    for piece in re.finditer(rf"(?s)(.{{1,{_PIECE}}}[^\n]*)\n", text):
        try:
            records = json.loads("[" + piece[1].replace("\n", ",") + "]")
        except json.JSONDecodeError:
            return None
        if set(map(type, records)) != {dict} or _holds_a_run(records[0]):
            return None
        keys = [key for key in dict.fromkeys(chain.from_iterable(records)) if key != "_summary"]
        if any(map(holds_settings, keys)):
            return None
        found = _flat(records, keys)
        for name in [name for name in found if name not in columns]:
            columns[name] = [None] * n_rows
        for name, cells in columns.items():
            cells += found.get(name) or [None] * len(records)
        n_rows += len(records)
    return _table(columns) if columns else None


def runs_in_document(data: Any, run: Run, options: Options) -> list[Run]:
    """Return the runs in records, lists by metric, or any nest of those by name or position."""
    runs = []
    errors = [NoData(f"{run.source} holds no records and no lists of numbers.")]
    for own, table in _tables(data, run, options, {}):
        try:
            runs += runs_in_table(table, own, options)
        except NoData as error:  # Other lists may stand beside the curves.
            errors.append(error)
    if not runs:
        raise errors[-1]
    return runs


def runs_in_record(record: dict[str, Any], run: Run, options: Options) -> list[Run]:
    """Return the one record of a run that the file of a checkpoint holds."""
    measured = [key for key in record if not holds_settings(key)]
    return runs_in_table(_table(_flat([record], measured), np.ones(1, int)), run, options)


def _tables(
    data: Any, run: Run, options: Options, clocks: dict[str, Any]
) -> Iterator[tuple[Run, Table]]:
    """Yield the tables in `data`. The `clocks` that stand above it may count its steps."""
    if _is_series(data) or _is_matrix(data):
        data = {UNNAMED_METRIC: data}
    if isinstance(data, dict) and _is_by_step(data) and not any(map(_holds_a_run, data.values())):
        data = [
            {"step": key} | (value if isinstance(value, dict) else {UNNAMED_METRIC: value})
            for key, value in data.items()
        ]
    if isinstance(data, list) and data and not any(map(_holds_a_run, (data[0], data[-1]))):
        yield from _records(data, run)
    elif isinstance(data, list):
        for i, item in enumerate(data):
            yield from _tables(item, run.within(i) if len(data) > 1 else run, options, clocks)
    elif isinstance(data, dict):
        settings, facts = stated_in(data)
        run = replace(run, settings=run.settings | settings, facts=run.facts | facts)
        members = dict(_members(data))
        arrays = {key: v for key, v in members.items() if _is_series(v) or _is_matrix(v)}
        yield from _arrays(clocks | arrays, run, options) if arrays else ()
        clocks = clocks | {key: arrays[key] for key in usual.named_as(arrays, usual.CLOCKS)}
        for key in (key for key in members if key not in arrays):
            yield from _tables(members[key], run.within(key), options, clocks)


def _members(data: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield what may hold curves. Lists under ``train`` and ``test`` are metrics of one run."""
    for key, value in data.items():
        if holds_settings(key):
            continue
        if isinstance(value, dict) and _is_by_step(value) and _is_series(list(value.values())):
            # Beside a column of steps, the keys are only the index of a data frame.
            pairs = [[int(step), number] for step, number in value.items()]
            yield key, list(value.values()) if usual.named_as(data, usual.CLOCKS) else pairs
        elif isinstance(value, dict) and is_outcome(key) and (pairs := _steps_and_values(value)):
            yield key, pairs
        elif isinstance(value, dict) and (key in usual.SPLITS or value.keys() <= usual.SPLITS):
            yield from ((f"{key}/{name}", member) for name, member in _members(value))
        elif isinstance(value, dict | list | np.ndarray):
            yield key, value


def _steps_and_values(curve: dict[str, Any]) -> list[list[Any]]:
    """Return the pairs in ``{"steps": [...], "values": [...]}``, if `curve` has that form."""
    series = {key: value for key, value in curve.items() if _is_series(value)}
    steps: Any = next((series[key] for key in ("steps", "step", "x") if key in series), [])
    values: Any = next((series[key] for key in ("values", "value", "y") if key in series), [])
    return list(map(list, zip(steps, values, strict=True))) if len(steps) == len(values) else []


def _is_series(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.size > 0
    if not isinstance(value, list) or not {list, dict}.isdisjoint(map(type, value)):
        return False
    # A curve may begin or end with text such as "n/a", but a list of labels does both.
    ends = (
        next((item for item in items if item is not None), "") for items in (value, reversed(value))
    )
    return any(not isinstance(end, str) or is_number(end) for end in ends)


def _is_matrix(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 2 and value.size > 0
    return isinstance(value, list) and bool(value) and all(map(_is_series, value))


def _is_by_step(data: dict[str, Any]) -> bool:
    return len(data) > 1 and all(key.isdecimal() for key in data)


def _holds_a_run(item: Any) -> bool:
    """Tell an item with whole curves from the record of one step."""
    if not isinstance(item, dict):
        return isinstance(item, list)
    clock = usual.named_as(item, usual.CLOCKS)
    for key, value in item.items():
        is_records = isinstance(value, list) and bool(value) and isinstance(value[0], dict)
        if is_records and usual.named_as(value[0], usual.CLOCKS):
            return True
        if clock and not isinstance(item[clock[0]], list):
            continue
        is_nest = isinstance(value, dict) and not holds_settings(key) and _holds_a_run(value)
        if is_records or is_nest or _is_series(value) or _is_matrix(value):
            return True
    return False


def _records(records: list[Any], run: Run) -> Iterator[tuple[Run, Table]]:
    """Yield a table of records; one for each line of settings, which holds for those below it."""
    lines = records.numbers if isinstance(records, Lines) else np.arange(1, len(records) + 1)
    if set(map(type, records)) != {dict}:
        records = [r if isinstance(r, dict) else {UNNAMED_METRIC: r} for r in records]
    keys = dict.fromkeys(chain.from_iterable(records))
    keys.pop("_summary", None)
    if not any(map(holds_settings, keys)):
        yield run, _table(_flat(records, list(keys)), lines)
        return
    stated: dict[str, dict[str, Any]] = {"": {}}
    rows, current = defaultdict(list), ""
    for i, record in enumerate(records):
        if record and holds_settings(next(iter(record))) and all(map(holds_settings, record)):
            current = str(record)
            stated[current] = stated_in(record)[0]
        else:
            rows[current].append(i)
    for n, (text, own) in enumerate(rows.items()):
        part = replace(run, settings=run.settings | stated[text], keys=(n,) if n else ())
        yield part, _table(_flat([records[i] for i in own], list(keys)), lines[own])


def _flat(records: list[dict[Any, Any]], keys: list[Any], prefix: str = "") -> dict[str, Any]:
    """Return the columns of records, with nested names such as ``eval/loss`` or ``heads/0``."""
    found: dict[Any, list[Any]] = {key: [] for key in keys}
    nests = set()
    for start in range(0, len(records), _BATCH):
        batch = records[start : start + _BATCH]
        for key in keys:
            found[key] += (cells := list(map(dict.get, batch, repeat(key))))
            nests |= set() if {dict, list}.isdisjoint(map(type, cells)) else {key}
    columns = {}
    for key, cells in found.items():
        if key not in nests:
            columns[f"{prefix}{key}"] = cells
            continue
        nested = [_as_record(cell) for cell in cells]
        columns |= _flat(
            nested, list(dict.fromkeys(chain.from_iterable(nested))), f"{prefix}{key}/"
        )
    return columns


def _as_record(cell: Any) -> dict[Any, Any]:
    if isinstance(cell, list):
        return dict(enumerate(cell)) if len(cell) <= _MAX_LIST else {}
    return cell if isinstance(cell, dict) else {}


def _table(columns: dict[str, Any], lines: np.ndarray | None = None) -> Table:
    arrays = [_column(cells) for cells in columns.values()]
    lines = np.arange(1, len(arrays[0]) + 1) if lines is None else lines
    return Table([name.strip() for name in columns], arrays, lines)


def _column(cells: Any) -> np.ndarray:
    if not isinstance(cells, np.ndarray):
        return typed(cells)
    return cells.astype(np.int64 if cells.dtype.kind in "iu" else float)


def _arrays(arrays: dict[str, Any], run: Run, options: Options) -> Iterator[tuple[Run, Table]]:
    """Yield the tables in named arrays: series, pairs of a step and a value, or runs by time."""
    if conditions := by_condition(arrays, options):
        steps_by_name = {key: arrays[key] for key in usual.named_as(arrays, usual.CLOCKS)}
        for label, curves in conditions.items():
            yield from _arrays(steps_by_name | curves, run.within(label), options)
        return
    tables = [key for key, value in arrays.items() if options.columns and _is_matrix(value)]
    for key in (key for key in tables if set(map(len, arrays[key])) == {len(options.columns)}):
        rows = arrays.pop(key)
        columns = rows.T if isinstance(rows, np.ndarray) else zip(*rows, strict=True)
        table = _table(dict(zip(options.columns, columns, strict=True)))
        yield run.within(key) if len(tables) > 1 else run, table
    for key in [key for key, value in arrays.items() if _is_pairs(value)]:
        steps, values = zip(*arrays.pop(key), strict=True)
        yield run, _table({options.step or "step": steps, key: values})
    clocks = usual.named_as(arrays, usual.CLOCKS + usual.OTHER_CLOCKS[-1:] + _OWN_CLOCK)
    clocks = [key for key in clocks if key != "time" or len(clocks) == 1]
    if options.step:
        clocks = list(filter(None, [find_column(list(arrays), options.step)]))
    measured = [key for key in arrays if key not in clocks]
    if not measured:
        return

    sizes = {key: np.size(arrays[key][0]) * len(arrays[key]) for key in measured}
    usual_one = usual_metric({key: sizes[key] for key in measured if not words(key) & _SUMMARIES})

    def priority(key: str) -> tuple[bool | int, ...]:
        is_series = _is_series(arrays[key])
        return options.asks_for(key), is_outcome(key), key == usual_one, is_series, sizes[key]

    main = max(measured, key=priority)
    if _is_series(arrays[main]):
        series = {key: value for key, value in arrays.items() if _is_series(value)}
        yield from _side_by_side(series, clocks, main, run)
    elif len(arrays[main]) <= _MAX_ROWS or any(priority(main)[:2]) or main == UNNAMED_METRIC:
        for own, series in _rows(arrays, clocks, main, run, options):
            yield from _side_by_side(series, clocks, main, own)


def _is_pairs(value: Any) -> bool:
    if isinstance(value, np.ndarray) or not _is_matrix(value):
        return False
    return all(len(row) == 2 and isinstance(row[0], int) for row in value)


def _rows(
    arrays: dict[str, Any], clocks: list[str], main: str, run: Run, options: Options
) -> Iterator[tuple[Run, dict[str, Any]]]:
    """Yield the series of each run in matrices of runs by time, or of time by runs."""
    shared = {key: arrays[key] for key in clocks if _is_series(arrays[key])}
    shape = len(arrays[main]), max(map(len, arrays[main]))
    lengths = [len(clock) for clock in shared.values() if len(clock) in shape]
    matrices = {key: v for key, v in arrays.items() if _is_matrix(v) and len(v) == shape[0]}
    is_ragged = any(len(row) != shape[1] for row in arrays[main])
    if not is_ragged and (lengths or [max(shape)])[0] != shape[1]:
        alike = {key: v for key, v in matrices.items() if set(map(len, v)) == {shape[1]}}
        matrices = {key: np.array(matrix, float).T for key, matrix in alike.items()}
    n_runs = len(matrices[main])
    if n_runs > _MAX_ROWS and main == UNNAMED_METRIC:
        return
    if not shared and n_runs > 1 and _counts(matrices[main][0]) and not _counts(matrices[main][-1]):
        raise unnamed_columns(n_runs, run, options)
    each = [
        key
        for key, v in arrays.items()
        if _is_series(v) and len(v) == n_runs != len(matrices[main][0])
    ]
    for i in range(n_runs):
        facts = flat_settings({key: arrays[key][i] for key in each if key not in clocks})
        own = replace(run, facts=run.facts | facts, keys=(*run.keys, i))
        yield own, shared | {key: matrix[i] for key, matrix in matrices.items()}


def _counts(series: Any) -> bool:
    with suppress(TypeError, ValueError):
        values = np.asarray(series, float)
        return len(values) > 2 and bool((np.diff(values) > 0).all() and (values % 1 == 0).all())
    return False


def _side_by_side(
    series: dict[str, Any], clocks: list[str], main: str, run: Run
) -> Iterator[tuple[Run, Table]]:
    """Set each series beside steps of its own length. Only `main` and its like may have none."""
    tables: dict[str | None, dict[str, Any]] = defaultdict(dict)
    clocks = [clock for clock in clocks if clock in series]
    for key, values in series.items():
        fitting = [clock for clock in clocks if len(series[clock]) == len(values)]
        clock = max(fitting, key=lambda clock: len(words(clock) & words(key)), default=None)
        if key not in clocks and (clock or len(values) == len(series[main])):
            tables[clock][key] = values
        elif key not in clocks and is_outcome(key):
            warnings.warn(
                f"{run.source}: {key!r} is not as long as {main!r}, so its steps are unknown and "
                f"it was left out; read it alone with metrics={key!r}.",
                stacklevel=2,
            )
    for clock, columns in tables.items():
        if clock:
            is_own = not usual.named_as([clock], usual.CLOCKS) and usual.named_as(
                [clock], _OWN_CLOCK
            )
            name = "epoch" if "epoch" in clock.lower() else "step"
            columns[name if is_own else clock] = series[clock]
        yield run, _table(columns)
