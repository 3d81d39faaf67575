"""Parse the rows of a table whose dialect is known into columns of numbers or text."""

import re
import warnings
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from plateaux.io.tables.cells import BLANKS, decimal_mark, is_number, number
from plateaux.io.tables.dialect import Dialect, split

_SUMS = ("Total", "TOTAL", "Sum", "Mean", "Average")  # a spreadsheet's last row


def parse(path: Path, dialect: Dialect) -> pd.DataFrame:
    """Read the rows below the header, with every column as numbers or as text."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # mixed columns are mended below
        table = pd.read_csv(
            _prepared(path, dialect.skipped),
            compression=None,
            sep=dialect.separator,
            decimal=dialect.decimal or ".",
            header=None,
            names=range(dialect.width),
            skiprows=dialect.skipped,
            dtype=dict.fromkeys(dialect.text_columns, object),
            na_values=BLANKS,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,  # so that rows keep their line numbers
            encoding="utf-8-sig",
        )
    table.index = pd.RangeIndex(len(table), name="line") + dialect.skipped + 1
    for j in dialect.text_columns:
        table[j] = as_text(table[j])
    table = _data_rows(table, path, dialect)
    for j in table:
        if table[j].dtype.kind not in "biuf":
            converted = _converted(table[j], dialect.decimal, path)
            if converted is None and j not in dialect.text_columns:
                texts = dialect.text_columns | {j}
                return parse(path, dialect._replace(text_columns=texts))
            table[j] = table[j] if converted is None else converted
    return table


def _prepared(path: Path, skipped: int) -> Path | BytesIO:
    """Spare pandas a quotation mark in a title, and ``nan``, which it would read as text.

    A file that needs neither goes by its path, which pandas can read on several cores.
    """
    data = original = path.read_bytes()
    above = re.match(rb"(?:[^\r\n]*(?:\r\n?|\n)){,%d}" % skipped, data)
    if above and b'"' in above[0]:
        data = above[0].replace(b'"', b"") + data[above.end() :]
    for word in (b"nan", b"NaN"):
        if word[:1] in data:
            data = re.sub(word + rb'(?<=[,;\t"]...)(?=[,;\t"\r\n])', b"inf", data)
    return path if data == original else BytesIO(data)


def _data_rows(table: pd.DataFrame, path: Path, dialect: Dialect) -> pd.DataFrame:
    """Leave out empty rows, comments, repeats of the header, a total and a cut-off last line."""
    keep = pd.Series(True, table.index)
    if all(table[j].hasnans for j in table):
        keep = table.notna().any(axis=1)
    if not keep.all():  # a row of NA is a row, and so is the one quoted blank of a single column
        lines = path.read_bytes().splitlines()
        nothing = b" \t" if dialect.width == 1 else b' \t,;|"'
        keep[~keep] = [bool(lines[line - 1].strip(nothing)) for line in table.index[~keep]]
    if table[0].dtype.kind == "O" and len(table):
        cells = table[0].cat.categories if 0 in dialect.text_columns else table[0].unique()
        if notes := [cell for cell in cells if str(cell).startswith(("# ", "```"))]:
            keep &= ~table[0].isin(notes)
        last = table[0].iloc[np.flatnonzero(keep)[-1:]]
        if last.isin(_SUMS).any() and (table[0] == last.iloc[0]).sum() == 1:
            keep[last.index] = False
    named = [(j, name) for j, name in enumerate(dialect.header or []) if name]
    if named and table[named[0][0]].dtype.kind == "O":
        repeats = table[table[named[0][0]] == named[0][1]]
        for line, row in repeats.iterrows():
            keep[line] = not all(
                str(row[j]).strip() == name or is_number(name) for j, name in named
            )
    if dialect.regular and _is_cut_off(path, dialect):
        warnings.warn(f"{path}: the last line is cut off, and was left out.", stacklevel=2)
        keep.iloc[-1] = False
    return table if keep.all() else table[keep].copy()


def _is_cut_off(path: Path, dialect: Dialect) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 64 * dialect.width - 4096))
        *before, last = re.split(r"[\r\n]", file.read().decode(errors="ignore"))
    return bool(before and last.strip(" `")) and len(split(last, dialect.separator)) < dialect.width


def _converted(column: pd.Series, decimal: str | None, path: Path) -> pd.Series | None:
    """Return the numbers in a column that pandas could not read, or None if it holds text."""
    is_text = isinstance(column.dtype, pd.CategoricalDtype)
    if is_text and len(column) and not (column.iloc[:1].hasnans or is_number(column.iloc[0])):
        return None
    values = np.full(len(column), np.nan)
    if is_text:
        unread = np.ones(len(column), bool)
    elif decimal == ",":
        unread = np.array([isinstance(cell, str) for cell in column.to_numpy(object)], bool)
        values[~unread] = column[~unread]
    else:
        values[:] = pd.to_numeric(column, errors="coerce")
        unread = np.isnan(values)
    codes, uniques = pd.factorize(column[unread])
    cells = [cell.strip() for cell in uniques]
    mark = decimal or decimal_mark(cells)
    numbers = []
    for cell in cells:
        numbers.append(np.nan if cell in BLANKS else number(cell, mark or "."))
        if numbers[-1] is None:
            return None
    for i, cell in enumerate(cells if mark is None else []):
        if "," in cell and number(cell, ",") != numbers[i]:
            raise ValueError(
                f"{path}, line {column.index[unread][codes == i][0]}: the comma in {cell!r} could "
                "mark decimals or thousands; give the decimal mark, or save with decimal points."
            )
    if unread.all() and (codes >= 0).all() and all(isinstance(n, int) for n in numbers):
        whole = pd.Series(numbers)
        return None if whole.dtype == object else whole.take(codes).set_axis(column.index)
    values[unread] = np.array([*numbers, np.nan], float)[codes]
    return pd.Series(values, column.index)


def as_text(column: pd.Series) -> pd.Series:
    """Return a column as categorical text without padding."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, cells = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, cells = pd.factorize(column.to_numpy(object))
    labels = np.array([str(cell).strip() or None for cell in cells.tolist()], object)
    if (labels != cells).any():
        merged, labels = pd.factorize(labels)
        codes = np.append(merged, -1)[codes]
    text = pd.Categorical.from_codes(codes, pd.Index(labels, dtype=object))
    return pd.Series(text, column.index, name=column.name)
