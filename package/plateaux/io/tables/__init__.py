"""Read delimited text as people and spreadsheets save it."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from plateaux.io.tables.cells import decimal_mark, is_number, number
from plateaux.io.tables.dialect import find_dialect
from plateaux.io.tables.parsing import parse
from plateaux.variables.names import find_column

UNNAMED = "Unnamed: 0"  # pandas' own name for the index that it wrote without one
_HEAD_LINES = 200


class NoData(ValueError):
    """A file holds nothing of the kind that was asked for."""


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file, and explain if it turns out to be none."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV or JSON in UTF-8.") from None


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
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal={decimal!r} is no decimal mark; give '.' or ','.")
    path = Path(path)
    with open_text(path) as file:
        head = list(islice(file, _HEAD_LINES))
        if not "".join(head).strip(' \t\n,;|"`'):
            raise NoData(f"{path} is empty; check that it was saved in full.")
        try:
            dialect = find_dialect(head)
            table = parse(path, dialect._replace(decimal=decimal or dialect.decimal))
        except (pd.errors.ParserError, csv.Error) as error:
            raise ValueError(f"{path}: {_explain(error)}") from None
    if table.empty:
        raise NoData(f"{path} has a header but no rows; check that it was saved in full.")
    return _named(table, dialect.header, path)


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
        chosen = [_column_or_position(table, name, path) for name in wanted]
    columns = np.empty((len(table), len(chosen)))
    for j, name in enumerate(chosen):
        columns[:, j] = require_numbers(table[name], path)
        for line, value in table[name][~np.isfinite(columns[:, j])].items():
            found = "is blank" if np.isnan(value) else "is nan or infinite"
            raise ValueError(
                f"{path}, line {line}: column {name!r} {found}; give a number or remove the row."
            )
    return columns


def require_numbers(column: pd.Series, source: object) -> np.ndarray:
    """Return a column of `read_table` as floats, or name its first cell that is no number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    cells = column.dropna().astype(str)
    mark = decimal_mark(list(cells.unique())) or "."
    wrong = [(line, cell) for line, cell in cells.items() if number(cell, mark) is None]
    line, cell = (wrong or list(cells.items()))[0]
    problem = "has another decimal mark than the others" if is_number(cell) else "is not a number"
    raise ValueError(
        f"{source}, {column.index.name or 'row'} {line}: {cell[:60]!r} in column "
        f"{column.name!r} {problem}; correct it."
    )


def _column_or_position(table: pd.DataFrame, name: object, path: object) -> str:
    columns = list(table)
    if found := find_column(columns, name):
        return found
    if str(name).isdecimal() and 1 <= int(str(name)) <= len(columns):
        return columns[int(str(name)) - 1]
    raise ValueError(f"{path} has no column {name!r}; choose from {columns}.")


def _explain(error: Exception) -> str:
    if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
        return f"line {found[2]} has {found[3]} cells, not {found[1]}; correct that line."
    return f"this is no table ({str(error).strip()}); look for a quotation mark left open."


def _named(table: pd.DataFrame, header: list[str] | None, path: Path) -> pd.DataFrame:
    names = dict(enumerate(header or []))
    if header and not header[0] and table[0].notna().any():
        names[0] = UNNAMED
    table = table[[j for j in table if names.get(j) or table[j].notna().any()]]
    if header is None:
        return table.set_axis([str(j + 1) for j in table], axis=1)
    for j in table:
        if not names.get(j):
            raise ValueError(
                f"{path}, line {table[j].first_valid_index()}: column {j + 1} has a value but no "
                "name; name it, or use semicolons between numbers that have decimal commas."
            )
    for name, count in Counter(names[j] for j in table).items():
        if count > 1:
            raise ValueError(f"{path} has {count} columns called {name!r}; rename or remove one.")
    return table.rename(columns=names)
