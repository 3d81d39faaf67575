"""Read delimited text as people and spreadsheets save it."""

import bz2
import csv
import gzip
import lzma
import os
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plateaux.io.tables.cells import decimal_mark, is_number, levels, number
from plateaux.io.tables.dialect import find_dialect
from plateaux.io.tables.parsing import parse, with_newlines
from plateaux.variables.names import find_column

UNNAMED = "Unnamed: 0"  # pandas' own name for the index that it wrote without one
COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_MAX_UNPACKED = 4 * 2**30  # bytes
_HEAD_LINES, _HEAD_BYTES = 100, 2**22


class NoData(ValueError):
    """A file holds nothing of the kind that was asked for."""


class Table(NamedTuple):
    """Columns as `cells.typed` gives them, under names that may repeat."""

    names: list[str]
    columns: list[np.ndarray]
    lines: np.ndarray  # where each row stands in its file


def read_bytes(path: Path) -> bytes:
    """Return the content of a file, unpacked if its name ends in ``.gz``, ``.bz2`` or ``.xz``."""
    module = COMPRESSIONS.get(path.suffix.lower())
    if module is None:
        return path.read_bytes()
    data = bytearray()
    try:
        with module.open(path) as file:
            while len(data) <= _MAX_UNPACKED and (piece := file.read(2**24)):
                data += piece
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise NoData(f"{path} cannot be unpacked ({error}); check that it is whole.") from None
    if len(data) > _MAX_UNPACKED:
        raise ValueError(f"{path} unpacks to over {_MAX_UNPACKED >> 30} GiB; split it.")
    return bytes(data)


def read_text(path: Path) -> str:
    """Return the text of a UTF-8 file, which may be compressed."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _not_text(path) from None


def _not_text(path: Path) -> ValueError:
    return ValueError(f"{path} is not UTF-8 text; save it as CSV or JSON in UTF-8.")


def parse_table(data: bytes, path: Path, decimal: str | None, *, growing: bool = False) -> Table:
    """Parse delimited text as `read_table` does. A file that is `growing` may end in mid-number."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal={decimal!r} is no decimal mark; give '.' or ','.")
    try:
        head = with_newlines(data[:_HEAD_BYTES]).split(b"\n", _HEAD_LINES)[:_HEAD_LINES]
        dialect = find_dialect(b"\n".join(head).decode("utf-8-sig").split("\n"))
        if dialect is None:
            raise NoData(f"{path} is empty; check that it was saved in full.")
        dialect = dialect._replace(decimal=decimal or dialect.decimal)
        columns, lines = parse(data, path, dialect, growing=growing)
    except UnicodeDecodeError:
        raise _not_text(path) from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(
            f"{path} is no table ({str(error).strip()}); look for a quotation mark left open."
        ) from None
    if not len(lines):
        raise NoData(f"{path} has a header but no rows; check that it was saved in full.")
    return _named(Table(dialect.header or [], columns, lines), path)


def read_table(path: str | os.PathLike[str], *, decimal: str | None = None) -> pd.DataFrame:
    """Read a table of delimited text, finding its separator, header and decimal mark.

    Lines above the header, empty rows, repeats of the header and padding are passed over.

    Parameters
    ----------
    path
        A UTF-8 file whose cells are separated by commas, semicolons, tabs, bars or spaces.
    decimal
        ``"."`` or ``","``. Only needed if the file leaves open what ``1,234`` means.

    Returns
    -------
    pandas.DataFrame
        Indexed by line number, with the columns numbered from 1 if there is no header. A column
        of numbers has NaN for a blank or ``NA``, and inf for a written ``nan``, so that the two
        stay apart. One full of True and False is boolean, and any other is categorical text.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "run.csv"
    >>> _ = path.write_text("My run\\nstep; loss\\n0; 0,5\\n10; 0,25\\n")
    >>> read_table(path).to_dict()
    {'step': {3: 0, 4: 10}, 'loss': {3: 0.5, 4: 0.25}}
    """
    table = parse_table(read_bytes(Path(path)), Path(path), decimal)
    for name, count in Counter(table.names).items():
        if count > 1:
            raise ValueError(f"{path} has {count} columns called {name!r}; rename or remove one.")
    columns: dict[str, Any] = dict(zip(table.names, table.columns, strict=True))
    for name, column in columns.items():
        if column.dtype.kind == "O":
            codes, values = levels(column)
            if all(isinstance(value, str) and is_number(value) for value in values) and "," in str(
                values[0]
            ):
                raise ValueError(not_a_number(column, name, table.lines, path))
            columns[name] = pd.Categorical(np.array(values, object)[codes])
    return pd.DataFrame(columns, pd.Index(table.lines, name="line"))


def read_columns(
    path: str | os.PathLike[str],
    names: str | Sequence[str] | None = None,
    *,
    decimal: str | None = None,
) -> np.ndarray:
    """Read columns of finite numbers, as an array of shape (rows, columns).

    `names` match without regard to case or padding; ``"2"`` is the second column unless one has
    that name. The default is every column. A blank or text is refused with its line.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "xor.csv"
    >>> _ = path.write_text("A,B,Target\\n0,1,1\\n1,1,0\\n")
    >>> read_columns(path, ["target", "a"]).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    table = read_table(path, decimal=decimal)
    if names is None:
        chosen = [name for name in table if name != UNNAMED]
    else:
        wanted = [names] if isinstance(names, str) else names
        chosen = [column_or_position(list(table), name, path) for name in wanted]
    columns = np.empty((len(table), len(chosen)))
    for j, name in enumerate(chosen):
        if table[name].dtype == "category":
            raise ValueError(not_a_number(table[name].to_numpy(object), name, table.index, path))
        columns[:, j] = table[name]
        for line, value in table[name][~np.isfinite(columns[:, j])].items():
            found = "is blank" if np.isnan(value) else "is nan or infinite"
            raise ValueError(
                f"{path}, line {line}: column {name!r} {found}; give a number or remove the row."
            )
    return columns


def not_a_number(column: np.ndarray, name: str, lines: Any, source: object) -> str:
    """Explain why a column is text, with the first cell that makes it so."""
    codes, values = levels(column)
    cells = {i: str(value) for i, value in enumerate(values) if value is not None}
    mark = decimal_mark(list(cells.values()))
    wrong = [i for i, cell in cells.items() if number(cell, mark or ".") is None]
    i = (wrong or [i for i, cell in cells.items() if "," in cell] or list(cells))[0]
    place = f"{source}, line {lines[np.argmax(codes == i)]}: {cells[i][:60]!r} in column {name!r}"
    if not wrong and "," in cells[i]:
        return f"{place} is unclear; give decimal=',' for decimals or decimal='.' for thousands."
    if cells[i].startswith("["):
        return f"{place} is a list; give a function from the file's path to its rows as reader=."
    problem = (
        "has another decimal mark than the others" if is_number(cells[i]) else "is not a number"
    )
    return f"{place} {problem}; correct it."


def column_or_position(columns: list[str], name: object, path: object) -> str:
    """Return the one of `columns` that has this name, or else this number from 1."""
    if found := find_column(columns, name):
        return found
    if str(name).isdecimal() and 1 <= int(str(name)) <= len(columns):
        return columns[int(str(name)) - 1]
    raise ValueError(f"{path} has no column {name!r}; choose from {columns}.")


def _named(table: Table, path: Path) -> Table:
    """Name the columns by the header, or by their positions, and leave out the empty ones."""
    names, columns = [], []
    for j, column in enumerate(table.columns):
        name = table.names[j] if j < len(table.names) else ""
        if not name and (j or column.dtype.kind != "i"):  # pandas writes its index without one
            codes, values = levels(column)
            if values == [None]:
                continue
            if table.names and j:
                line = table.lines[np.argmax(codes != values.index(None)) if None in values else 0]
                raise ValueError(
                    f"{path}, line {line}: column {j + 1} has a value but no name; name it, or "
                    "use semicolons between numbers that have decimal commas."
                )
        names.append(name or (UNNAMED if table.names else str(j + 1)))
        columns.append(column)
    return Table(names, columns, table.lines)
