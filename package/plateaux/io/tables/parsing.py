"""Parse the rows of a table whose dialect is known into columns of numbers or text."""

import csv
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from io import BytesIO, StringIO
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from plateaux.io.tables.cells import BLANKS, is_text, seems_cut, typed
from plateaux.io.tables.dialect import SPACES, Dialect, split

_SMALL, _LARGE = 2**13, 2**17  # bytes, up to which the csv module and NumPy beat pandas
_TOTAL = re.compile(r'"?(Total|TOTAL|Sum|Mean|Average)"? *([,;\t| ]|$)')  # a spreadsheet's last row
_LAST_LINES = 6


def parse(
    data: bytes, path: Path, dialect: Dialect, *, growing: bool
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the columns below the header, and the line of each row.

    Empty rows, comments, repeats of the header, a total and a cut-off last line are left out.
    """
    if len(data) > _LARGE and (columns := _clean_file(data, path, dialect)):
        return columns, np.arange(dialect.skipped + 1, dialect.skipped + 1 + len(columns[0]))
    data = _without_bad_end(with_newlines(data), path, dialect, growing)
    *above, body = data.split(b"\n", dialect.skipped)
    if len(above) < dialect.skipped:
        return [], np.zeros(0, int)
    header = None if dialect.header_line is None else above[dialect.header_line]
    body, gaps = _without_gaps(body, header, dialect.width)
    columns = _numbers_only(body, dialect) if len(body) < _LARGE else []
    if not columns and len(body) > _SMALL:
        with suppress(pd.errors.ParserError):  # a row with more cells than the first ones
            spelt = BytesIO(_with_inf(body))
            table = _by_pandas(spelt, body, dialect._replace(skipped=0), BLANKS)
            columns = [column_of(table[j], dialect.decimal) for j in table]
    columns = columns or _by_csv(body, dialect)
    n_rows = len(columns[0]) if columns else 0
    lines = np.arange(n_rows + len(gaps)) + dialect.skipped + 1
    return columns, lines[~np.isin(np.arange(len(lines)), gaps)][:n_rows] if gaps else lines


def with_newlines(data: bytes) -> bytes:
    """Return `data` with the line ends of Unix."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _clean_file(data: bytes, path: Path, dialect: Dialect) -> list[np.ndarray]:
    """Parse a file that has only rows by its path, so that pandas uses all cores; else nothing.

    pandas has one NaN for blanks and for a written ``nan``, so the file may have only one kind.
    """
    *above, first_rows = with_newlines(data[:_LARGE]).split(b"\n", dialect.skipped)
    is_whole = data.endswith(b"\n") and len(data) == path.stat().st_size
    has_total = _TOTAL.match(data[-_SMALL:].rstrip().rpartition(b"\n")[2].decode(errors="replace"))
    if not is_whole or has_total or any(line.count(b'"') % 2 for line in above):
        return []
    has_blanks = re.search(rb'[,;\t|\n]( *|"")[,;\t|\n]', first_rows)
    if has_blanks and _with_inf(data) != data:
        return []
    try:
        table = _by_pandas(path, first_rows, dialect, BLANKS if has_blanks else {"nan", "NaN"})
    except pd.errors.ParserError:
        return []
    columns = [cells for _, cells in table.items()]
    # A line that is no row leaves text among numbers, or a blank in every column.
    has_stray_text = any(c.dtype.kind not in "bif" and not is_text(str(c[0])) for c in columns)
    if has_stray_text or all(cells.hasnans for cells in columns):
        return []
    if not has_blanks:
        columns = [c.fillna(np.inf) if c.dtype.kind == "f" and c.hasnans else c for c in columns]
    return list(map(column_of, columns))


def _without_bad_end(body: bytes, path: Path, dialect: Dialect, growing: bool) -> bytes:
    tail = body[-_LAST_LINES * (256 + 64 * dialect.width) :].decode(errors="replace").rstrip()
    *above, last = tail.rsplit("\n", _LAST_LINES)[-_LAST_LINES:]
    if _TOTAL.match(last) and not any(line[:3] == last[:3] for line in above):
        return body.rstrip().rpartition(b"\n")[0]
    if (
        body.endswith(b"\n")
        or body.count(b"\n", 0, _LARGE) <= dialect.skipped
        or not above
        or not last.strip("` ")
    ):
        return body
    above = above[-(body.count(b"\n", 0, _LARGE) - dialect.skipped) :]
    rows = [split(line, dialect.separator) for line in above]
    rows = [row for row in rows if len(row) == dialect.width]
    cells = split(last, dialect.separator)
    is_short = len(cells) < dialect.width and len(rows) == len(above) and any(cells)
    is_open = growing and len(cells) == dialect.width and not last.endswith('"')
    if is_short or (
        is_open and (last.count('"') % 2 or seems_cut(cells[-1], [r[-1] for r in rows]))
    ):
        warnings.warn(f"{path}: the last line seems cut off, and was left out.", stacklevel=2)
        return body.rstrip().rpartition(b"\n")[0]
    return body


@lru_cache(maxsize=64)
def _gap(header: bytes | None, width: int) -> re.Pattern[bytes]:
    # A single column has no separators, and its one quoted blank is a row.
    forms = [rb'[ \t,;|"]*+' if width > 1 else rb"[ \t]*+", rb"# .*", rb"```.*"]
    forms.append(rb"[ |:+]*+[-=]{3}[-=|:+ ]*+")  # a rule below the header
    if header:
        forms.append(re.escape(header.removeprefix(b"\xef\xbb\xbf")))
    return re.compile(rb"\n(?:" + b"|".join(forms) + rb")(?=\n)")


def _without_gaps(body: bytes, header: bytes | None, width: int) -> tuple[bytes, list[int]]:
    """Remove the lines that are no rows, and return their positions too."""
    pieces = _gap(header, width).split(b"\n" + body.removesuffix(b"\n") + b"\n")
    gaps = np.cumsum([piece.count(b"\n") + 1 for piece in pieces[:-1]]) - 1
    return b"".join(pieces)[1:], gaps.tolist()


def _by_csv(body: bytes, dialect: Dialect) -> list[np.ndarray]:
    text = body.decode("utf-8-sig")
    if dialect.separator == SPACES:
        text = re.sub(r"(?m)^ +| +$", "", text.replace("\t", " "))
    lines = StringIO(text)
    rows = list(csv.reader(lines, delimiter=dialect.separator, skipinitialspace=True))
    if text.count('"') % 2 and "\n" in rows[-1][-1]:
        raise csv.Error("a cell never ends")
    return [typed(cells, dialect.decimal) for cells in zip_longest(*rows, fillvalue="")]


def _with_inf(data: bytes) -> bytes:
    """Respell ``nan``, which pandas would read as a blank or as text."""
    for word in (b"nan", b"NaN"):
        if data.find(word[:1], _SMALL) >= 0 or word in data[: 2 * _SMALL]:
            data = re.sub(word + rb'(?<=[,;\t" ]...)(?=[,;\t"\r\n ])', b"inf", data)
    return data


def _by_pandas(
    source: Path | BytesIO, first_rows: bytes, dialect: Dialect, as_nan: Collection[str]
) -> pd.DataFrame:
    first = split(
        first_rows[:_LARGE].partition(b"\n")[0].decode(errors="replace"), dialect.separator
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Mixed columns are typed later.
        return pd.read_csv(
            source,
            sep=r"\s+" if dialect.separator == SPACES else dialect.separator,
            decimal=dialect.decimal or ".",
            header=None,
            names=range(max(dialect.width, len(first))),
            skiprows=dialect.skipped,
            na_values=list(as_nan),
            keep_default_na=False,
            skipinitialspace=f"{dialect.separator} ".encode() in first_rows[:_LARGE],  # slow
            skip_blank_lines=False,  # so that rows keep their line numbers
            compression=None,
        )


def _numbers_only(body: bytes, dialect: Dialect) -> list[np.ndarray]:
    """Parse rows of plain numbers, or return nothing. NumPy is done before pandas has started."""
    if not body or dialect.decimal == ",":
        return []
    try:
        separator = None if dialect.separator == SPACES else dialect.separator
        table = np.loadtxt(body.decode().splitlines(), delimiter=separator, comments=None, ndmin=2)
    except ValueError:
        return []
    table[np.isnan(table)] = np.inf
    is_whole = (np.rint(table) == table).all(axis=0) & np.isfinite(table).all(axis=0)
    if (abs(table[:, is_whole]) > 2**53).any():  # A float cannot hold a 64-bit seed.
        return []
    return [
        c.astype(np.int64 if whole else float) for c, whole in zip(table.T, is_whole, strict=True)
    ]


def column_of(series: pd.Series, decimal: str | None = ".") -> np.ndarray:
    """Return a column of a data frame as `typed` would, but with NaN as a blank."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "bif":
        return series.to_numpy()
    if series.dtype.kind in "mM":
        series = series.astype(str)
    if len(series) and isinstance(first := series.iloc[0], str) and is_text(first):
        return series.array if isinstance(series.dtype, pd.StringDtype) else series.to_numpy(object)
    return typed(series.astype(object).where(series.notna(), None).tolist(), decimal)
