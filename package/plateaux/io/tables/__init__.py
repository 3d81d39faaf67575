"""Read delimited text as people and spreadsheets save it.

`text` reads the file, `dialect` finds its separator, header and decimal mark, `parsing` takes its
rows apart, and `cells` says what each cell means.
"""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plateaux.io.tables.cells import is_number, levels, not_a_number
from plateaux.io.tables.parsing import UNNAMED, Table, load_table, parse_table
from plateaux.io.tables.text import NoData, read_bytes, read_text
from plateaux.variables.names import find_column

__all__ = [
    "UNNAMED",
    "NoData",
    "Table",
    "column_or_position",
    "load_table",
    "not_a_number",
    "parse_table",
    "read_bytes",
    "read_columns",
    "read_table",
    "read_text",
]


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
    >>> from pathlib import Path
    >>> path = Path("run.csv")
    >>> _ = path.write_text("My run\\nstep; loss\\n0; 0,5\\n10; 0,25\\n")
    >>> read_table(path).to_dict()
    {'step': {3: 0, 4: 10}, 'loss': {3: 0.5, 4: 0.25}}
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal={decimal!r} is no decimal mark; give '.' or ','.")
    table = load_table(Path(path), decimal)
    for name, count in Counter(table.names).items():
        if count > 1:
            raise ValueError(f"{path} has {count} columns called {name!r}; rename or remove one.")
    columns: dict[str, Any] = dict(zip(table.names, table.columns, strict=True))
    for name, column in columns.items():
        if column.dtype.kind == "O":
            codes, values = levels(column)
            are_numbers = all(isinstance(value, str) and is_number(value) for value in values)
            if are_numbers and "," in values[0]:  # but their decimal mark is unclear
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

    A blank, a ``nan`` or text is refused with its line.

    Parameters
    ----------
    path, decimal
        As for `read_table`.
    names
        The columns to read; by default all. They match without regard to case or padding, and
        ``"2"`` is the second column unless one has that name.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("xor.csv")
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


def column_or_position(columns: list[str], name: object, path: object) -> str:
    """Return the one of `columns` that has this name, or else this number from 1."""
    if found := find_column(columns, name):
        return found
    if str(name).isdecimal() and 1 <= int(str(name)) <= len(columns):
        return columns[int(str(name)) - 1]
    raise ValueError(f"{path} has no column {name!r}; choose from {columns}.")
