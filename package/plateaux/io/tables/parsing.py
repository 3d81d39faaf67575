"""Parse delimited text into columns of numbers or of text.

Python's `csv` module can parse every table. The rest is for speed: NumPy parses a small table of
plain numbers before pandas has started, pandas parses a large one, and if it is given the path
of a file, it does so on all cores.
"""

import csv
import os
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from io import BytesIO, StringIO
from itertools import chain, repeat, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from plateaux.io.tables.cells import BLANKS, column_of, filled, is_text, seems_cut, typed
from plateaux.io.tables.dialect import SPACES, Dialect, find_dialect, split
from plateaux.io.tables.text import COMPRESSIONS, NoData, decoded, read_text

UNNAMED = "Unnamed: 0"  # pandas' own name for the index that it wrote without one
_SMALL, _LARGE = 2**13, 2**17  # characters, up to which the csv module and NumPy beat pandas
_TOTAL = re.compile(r'"?(Total|TOTAL|Sum|Mean|Average)"? *([,;\t| ]|$)')  # a spreadsheet's last row
_BLANK_CELL = re.compile(r'[,;\t|\n]( *|"")[,;\t|\n]')
_LAST_ROWS = 5  # with which the last line is compared


class Table(NamedTuple):
    """Columns as `cells.typed` gives them, under names that may repeat."""

    names: list[str]
    columns: list[np.ndarray]
    lines: np.ndarray  # where each row stands in its file
    comments: str = ""  # the lines above the rows that begin with a hash sign


def load_table(path: Path, decimal: str | None, *, growing: bool = False) -> Table:
    """Return the table in a file. One that is `growing` may end in the middle of a number."""
    table = _large_clean_file(path, decimal)
    return table or parse_table(read_text(path), path, decimal, growing=growing)


def parse_table(text: str, path: Path, decimal: str | None, *, growing: bool = False) -> Table:
    """Return the table in the `text` of the file `path`.

    Empty rows, comments, repeats of the header, a total and a cut-off last line are left out.
    """
    try:
        dialect = find_dialect(text, decimal)
        if dialect is None:
            raise NoData(f"{path} is empty; check that it was saved in full.")
        body = _without_bad_end(dialect.body_of(text), path, dialect, growing)
        body, gaps = _without_gaps(body, dialect)
        if not body:
            raise NoData(f"{path} has a header but no rows; check that it was saved in full.")
        columns = _by_numpy(body, dialect) or _by_pandas(body, dialect) or _by_csv(body, dialect)
    except csv.Error as error:
        raise ValueError(
            f"{path} is no table ({error}); look for a quotation mark left open."
        ) from None
    n_rows = len(columns[0])
    positions = np.arange(n_rows + len(gaps))
    if gaps:
        positions = positions[~np.isin(positions, gaps)][:n_rows]
    return _named(columns, positions, dialect, path)


def _large_clean_file(path: Path, decimal: str | None) -> Table | None:
    """Let pandas parse a file by its path. Return None unless it has only rows below its header.

    pandas has one NaN for blanks and for a written ``nan``, so the file may have only one kind.
    """
    size = path.stat().st_size
    if size <= _LARGE or path.suffix.lower() in COMPRESSIONS:
        return None
    try:
        with path.open(encoding="utf-8-sig") as file:
            head = file.read(_LARGE) + file.readline()
        dialect = find_dialect(head, decimal)
        # pandas would go on skipping lines until it finds the end of a quotation in the title.
        has_open_quote = dialect and any(line.count('"') % 2 for line in dialect.lines_above)
        if dialect is None or has_open_quote or not _ends_in_a_whole_row(path):
            return None
        first_rows = dialect.body_of(head)
        has_blanks = _BLANK_CELL.search(first_rows)
        if has_blanks and _with_inf(data := path.read_bytes()) != data:
            return None
        frame = _read_csv(path, first_rows, dialect, BLANKS if has_blanks else {"nan", "NaN"})
    except (UnicodeDecodeError, csv.Error, pd.errors.ParserError):
        return None
    columns = [cells for _, cells in frame.items()]
    # A line that is no row leaves text among numbers, or a blank in every column.
    has_stray_text = any(c.dtype.kind not in "bif" and not is_text(str(c[0])) for c in columns)
    has_grown = path.stat().st_size != size
    if frame.empty or has_stray_text or has_grown or all(cells.hasnans for cells in columns):
        return None
    if not has_blanks:
        columns = [c.fillna(np.inf) if c.dtype.kind == "f" and c.hasnans else c for c in columns]
    return _named(list(map(column_of, columns)), np.arange(len(frame)), dialect, path)


def _ends_in_a_whole_row(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-_SMALL, os.SEEK_END)
        tail = decoded(file.read(), path, errors="replace")
    return tail.endswith("\n") and not _TOTAL.match(tail.rstrip().rpartition("\n")[2])


def _without_bad_end(body: str, path: Path, dialect: Dialect, growing: bool) -> str:
    """Leave out a last row of totals, or a last line that was not written to its end."""
    lines = body.rstrip("\n ").rsplit("\n", _LAST_ROWS + 1)
    *above, last = lines[-_LAST_ROWS - 1 :]
    is_total = _TOTAL.match(last) and not any(line[:3] == last[:3] for line in above)
    is_cut = not body.endswith("\n") and _is_cut(last, above, dialect, growing)
    if is_cut and not is_total:
        warnings.warn(f"{path}: the last line seems cut off, and was left out.", stacklevel=2)
    return "\n".join(lines[:-1]) if is_total or is_cut else body


def _is_cut(last: str, above: list[str], dialect: Dialect, growing: bool) -> bool:
    """Say whether a line with no line end lacks cells or digits that those `above` it have."""
    cells = split(last.strip("`"), dialect.separator)
    if not above or not any(cells):
        return False
    rows = [split(line, dialect.separator) for line in above]
    whole_rows = [row for row in rows if len(row) == dialect.width]
    if len(cells) != dialect.width:
        return len(cells) < dialect.width and len(whole_rows) == len(rows)
    if not growing or last.endswith('"'):
        return False
    return last.count('"') % 2 == 1 or seems_cut(cells[-1], [row[-1] for row in whole_rows])


def _without_gaps(body: str, dialect: Dialect) -> tuple[str, list[int]]:
    """Remove the lines that are no rows, and return their positions too."""
    gap = _gap(dialect.header_line, is_one_column=dialect.width == 1)
    pieces = gap.split("\n" + body.removesuffix("\n") + "\n")
    gaps = np.cumsum([piece.count("\n") + 1 for piece in pieces[:-1]]) - 1
    return "".join(pieces)[1:], gaps.tolist()


@lru_cache(maxsize=64)
def _gap(header_line: str | None, *, is_one_column: bool) -> re.Pattern[str]:
    forms = [
        r"[ \t]*+" if is_one_column else r'[ \t,;|"]*+',  # empty; alone, a quoted blank is a row
        r"# .*",  # a comment
        r"```.*",  # Markdown's fence
        r"[ |:+]*+[-=]{3}[-=|:+ ]*+",  # a rule
    ]
    if header_line:
        forms.append("\ufeff?" + re.escape(header_line))  # as where files were concatenated
    return re.compile(rf"\n(?:{'|'.join(forms)})(?=\n)")


def _by_numpy(body: str, dialect: Dialect) -> list[np.ndarray]:
    """Parse a small table of plain numbers, or return nothing."""
    if len(body) >= _LARGE or dialect.decimal == ",":
        return []
    try:
        separator = None if dialect.separator == SPACES else dialect.separator
        table = np.loadtxt(body.split("\n"), delimiter=separator, comments=None, ndmin=2)
    except ValueError:
        return []
    table[np.isnan(table)] = np.inf
    is_whole = (np.rint(table) == table).all(axis=0) & np.isfinite(table).all(axis=0)
    if (abs(table[:, is_whole]) > 2**53).any():  # A float cannot hold a 64-bit seed.
        return []
    return [
        column.astype(np.int64 if whole else float)
        for column, whole in zip(table.T, is_whole, strict=True)
    ]


def _by_pandas(body: str, dialect: Dialect) -> list[np.ndarray]:
    """Parse a large table, or return nothing if a row has more cells than the first ones."""
    if len(body) > _SMALL:
        with suppress(pd.errors.ParserError):
            rows = BytesIO(_with_inf(body.encode()))
            frame = _read_csv(rows, body[:_LARGE], dialect._replace(lines_above=[]), BLANKS)
            return [column_of(cells, dialect.decimal) for _, cells in frame.items()]
    return []


def _by_csv(body: str, dialect: Dialect) -> list[np.ndarray]:
    if dialect.separator == SPACES:
        body = "\n".join(line.strip(" ") for line in body.replace("\t", " ").split("\n"))
    rows = list(csv.reader(StringIO(body), delimiter=dialect.separator, skipinitialspace=True))
    if body.count('"') % 2 and rows[-1] and "\n" in rows[-1][-1]:
        raise csv.Error("a cell never ends")
    return [typed(cells, dialect.decimal) for cells in zip_longest(*rows, fillvalue="")]


def _with_inf(data: bytes) -> bytes:
    """Respell ``nan``, which pandas would read as a blank or as text."""
    for word in (b"nan", b"NaN"):
        # A search for one letter is far faster, and rules out most tables below their header.
        if data.find(word[:1], _SMALL) >= 0 or word in data[: 2 * _SMALL]:
            data = re.sub(word + rb'(?<=[,;|\t" ]...)(?=[,;|\t"\r\n ])', b"inf", data)
    return data


def _read_csv(
    source: Path | BytesIO, first_rows: str, dialect: Dialect, as_nan: Collection[str]
) -> pd.DataFrame:
    first_row = split(first_rows.partition("\n")[0], dialect.separator)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Mixed columns are typed later.
        return pd.read_csv(
            source,
            sep=r"\s+" if dialect.separator == SPACES else dialect.separator,
            decimal=dialect.decimal or ".",
            header=None,
            names=range(max(dialect.width, len(first_row))),
            skiprows=len(dialect.lines_above),
            na_values=list(as_nan),
            keep_default_na=False,
            skipinitialspace=f"{dialect.separator} " in first_rows,  # slow, so only if needed
            skip_blank_lines=False,  # so that rows keep their line numbers
            compression=None,
        )


def _named(columns: list[np.ndarray], positions: np.ndarray, dialect: Dialect, path: Path) -> Table:
    """Name the columns by the header, or by their numbers, and leave out the empty ones."""
    lines = positions + (len(dialect.lines_above) + 1)
    comments = "\n".join(line for line in dialect.lines_above if line.startswith("#"))
    table = Table([], [], lines, comments)
    for j, (column, name) in enumerate(
        zip(columns, chain(dialect.header, repeat("")), strict=False)
    ):
        is_index = j == 0 and column.dtype.kind == "i"  # pandas writes it without a name
        if not name and not is_index:
            has_value = filled(column)
            if not has_value.any():
                continue
            if dialect.header and j > 0:
                raise ValueError(
                    f"{path}, line {lines[has_value][0]}: column {j + 1} has a value but no name; "
                    "name it, use semicolons between numbers that have decimal commas, or remove "
                    "the line if a restart joined two rows in it."
                )
        table.names.append(name or (UNNAMED if dialect.header else str(j + 1)))
        table.columns.append(column)
    return table
