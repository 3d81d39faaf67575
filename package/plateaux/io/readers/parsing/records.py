"""Parse JSON and JSON Lines, and make a table of records such as ``{"step": 1, "loss": 0.5}``."""

import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.json
from pyarrow import compute, types

from plateaux.io.readers.config_files import holds_settings, stated_in
from plateaux.io.readers.runs import UNNAMED_METRIC, Run
from plateaux.io.readers.vocabulary import RUNS, SEEDS, named_as
from plateaux.io.tables import NoData, Table
from plateaux.io.tables.cells import column_of, typed

_MAX_LIST = 64  # longer lists within a record are data, not a few metrics
_LARGE = 2**20  # bytes of JSON Lines, from which it pays to start Arrow's threads
_SUMMARY = "_summary"  # the key of a closing record, which repeats the last values


class Lines(list[Any]):
    """The values of a file of JSON Lines, with the numbers of their lines."""

    numbers: np.ndarray


def parse_json(text: str, path: Path) -> Any:
    """Return the value in a JSON file, or the `Lines` of a file that has one on each line."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return _parse_lines(text, path)
        is_unfinished = error.pos >= len(text.rstrip()) or "Unterminated" in error.msg
        if is_unfinished or not ("\n" in text or text.endswith(("]", "}"))):
            raise NoData(f"{path} is empty or cut off; it may still be written.") from None
        raise _invalid(path, error.lineno, error) from None


def _parse_lines(text: str, path: Path) -> Lines:
    joined = text.removesuffix("\n").replace("\n", ",")
    with suppress(json.JSONDecodeError):  # One call of the parser is twice as fast as many.
        values = Lines(json.loads(f"[{joined}]"))
        values.numbers = np.arange(1, len(values) + 1)
        if len(values) == text.count("\n", 0, -1) + 1:
            return values
    lines, by_number = text.split("\n"), {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                by_number[number] = json.loads(line)
        except json.JSONDecodeError as error:
            if resumed := _record_after_cut(line, by_number.get(number - 1)):
                by_number[number] = resumed
                message = f"{path}, line {number}: a record is cut off, and was left out."
            elif number == len(lines) and by_number:
                message = f"{path}: the last line is cut off, and was left out."
            else:
                raise _invalid(path, number, error) from None
            warnings.warn(message, stacklevel=2)
    values = Lines(by_number.values())
    values.numbers = np.array(list(by_number))
    return values


def _record_after_cut(line: str, previous: Any) -> dict[str, Any] | None:
    """Return the record that a resumed job wrote onto a line that a crash had left unfinished."""
    if isinstance(previous, dict) and previous and line.startswith("{"):
        start = line.rfind("{" + json.dumps(next(iter(previous))))  # It begins with the same key.
        with suppress(json.JSONDecodeError):
            return json.loads(line[start:]) if start > 0 else None
    return None


def _invalid(path: Path, line: int, error: json.JSONDecodeError) -> ValueError:
    return ValueError(
        f"{path}, line {line}, column {error.colno}: not valid JSON ({error.msg}); "
        "look for a stray comma or a comment."
    )


def table_by_arrow(data: bytes) -> Table | None:
    """Parse large JSON Lines with PyArrow, which is several times faster than the `json` module.

    Return None unless every line is a record of single values. Some releases also refuse ``NaN``.
    """
    if len(data) < _LARGE:
        return None
    try:
        table = pyarrow.json.read_json(BytesIO(data), parse_options=_text_as_text(data))
        pairs = list(_arrow_columns(table.column_names, table.columns))
    except (ValueError, NotImplementedError):
        return None
    columns = dict(pairs)
    n_lines = data.count(b"\n") + (not data.endswith(b"\n"))
    has_other_lines = any(name == _SUMMARY or holds_settings(name) for name in table.column_names)
    # Arrow makes floats of numbers from 2**63 on, as a seed or a run's id may be.
    has_rounded_id = any(columns[n].dtype.kind == "f" for n in named_as(columns, SEEDS + RUNS))
    if table.num_rows != n_lines or len(columns) < len(pairs) or has_other_lines or has_rounded_id:
        return None
    return Table(list(map(str.strip, columns)), list(columns.values()), np.arange(1, n_lines + 1))


def _text_as_text(data: bytes) -> pyarrow.json.ParseOptions:
    """Keep Arrow from respelling labels that look like dates, in the keys of the first record."""
    first = json.loads(BytesIO(data).readline())
    texts = [key for key in first if isinstance(first[key], str)] if isinstance(first, dict) else []
    schema = pyarrow.schema([(key, pyarrow.string()) for key in texts])
    return pyarrow.json.ParseOptions(explicit_schema=schema)


def _arrow_columns(names: list[str], columns: list[Any]) -> Iterator[tuple[str, np.ndarray]]:
    for name, column in zip(names, columns, strict=True):
        if types.is_struct(column.type):
            inner = [f"{name}/{field.name}" for field in column.type]
            yield from _arrow_columns(inner, column.flatten())
        elif types.is_list(column.type):
            raise ValueError(f"{name} holds lists")
        elif types.is_floating(column.type):  # As in `typed`, NaN is kept for a blank.
            yield name, compute.if_else(compute.is_nan(column), np.inf, column).to_numpy()
        else:
            yield name, column_of(column.to_pandas())


def record_tables(records: list[Any], run: Run) -> Iterator[tuple[Run, Table]]:
    """Yield a table of records; one for each line of settings, which holds for those below it."""
    lines = records.numbers if isinstance(records, Lines) else np.arange(1, len(records) + 1)
    if set(map(type, records)) != {dict}:
        records = [r if isinstance(r, dict) else {UNNAMED_METRIC: r} for r in records]
    keys = [key for key in _keys(records) if key != _SUMMARY]
    if not any(map(holds_settings, keys)):
        yield run, as_table(flat_columns(records, keys), lines)
        return
    sections: dict[str, tuple[dict[str, Any], list[int]]] = {}
    heading: dict[str, Any] = {}
    for i, record in enumerate(records):
        if record and all(map(holds_settings, record)):
            heading = record
        else:
            sections.setdefault(str(heading), (heading, []))[1].append(i)
    for n, (heading, rows) in enumerate(sections.values()):
        own = replace(run, settings=run.settings | stated_in(heading)[0], keys=(n,) if n else ())
        yield own, as_table(flat_columns([records[i] for i in rows], keys), lines[rows])


def flat_columns(records: list[dict[Any, Any]], keys: list[Any]) -> dict[str, list[Any]]:
    """Return the columns of records, with names such as ``eval/loss`` for nested values.

    >>> flat_columns([{"eval": {"loss": 2}}, {"heads": [5]}], ["eval", "heads"])
    {'eval/loss': [2, None], 'heads/0': [None, 5]}
    """
    columns: dict[str, list[Any]] = {}
    for key in keys:
        cells = list(map(dict.get, records, repeat(key)))
        if {dict, list}.isdisjoint(map(type, cells)):
            _add_column(columns, str(key), cells)
            continue
        # A key may have single values in some records, and nested ones in others.
        single = [None if isinstance(cell, dict | list) else cell for cell in cells]
        if any(cell is not None for cell in single):
            _add_column(columns, str(key), single)
        nested = [_as_record(cell) for cell in cells]
        for name, inner in flat_columns(nested, _keys(nested)).items():
            _add_column(columns, f"{key}/{name}", inner)
    return columns


def _add_column(columns: dict[str, list[Any]], name: str, cells: list[Any]) -> None:
    """Join columns of one name, as from ``{"eval/loss": 2}`` and ``{"eval": {"loss": 1}}``."""
    if name in columns:
        cells = [old if new is None else new for old, new in zip(columns[name], cells, strict=True)]
    columns[name] = cells


def _keys(records: list[dict[Any, Any]]) -> list[Any]:
    return list(dict.fromkeys(chain.from_iterable(records)))


def _as_record(cell: Any) -> dict[Any, Any]:
    if isinstance(cell, list):
        return dict(enumerate(cell)) if len(cell) <= _MAX_LIST else {}
    return cell if isinstance(cell, dict) else {}


def as_table(columns: Mapping[str, Any], lines: np.ndarray | None = None) -> Table:
    """Return lists or arrays of one length as a table."""
    arrays = [
        cells.astype(np.int64 if cells.dtype.kind in "iu" else float)
        if isinstance(cells, np.ndarray)
        else typed(cells)
        for cells in columns.values()
    ]
    lines = np.arange(1, len(arrays[0]) + 1) if lines is None else lines
    return Table([name.strip() for name in columns], arrays, lines)
