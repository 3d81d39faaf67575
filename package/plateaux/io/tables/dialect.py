"""Find the separator, the header and the decimal mark in the first lines of a table."""

import csv
import re
from itertools import zip_longest
from statistics import median_low
from typing import NamedTuple

from plateaux.io.tables.cells import decimal_mark, is_number, is_text

SPACES = r"\s+"
_SEPARATORS = ("\t", ";", ",", "|")  # a comma may be a decimal mark, so it loses a tie
_UNIT = re.compile(r"[(\[].*[)\]]|-?")
_SPOILT = re.compile(r"#[A-Z].*|(.*\s)?\W?\d+\W\d+")  # as #DIV/0! or "about 0.5"
_SAMPLE_CELLS = 1000


class Dialect(NamedTuple):
    separator: str
    decimal: str | None  # None: the first lines leave it open
    header: list[str] | None
    skipped: int  # lines above the first row of data
    width: int
    text_columns: set[int]
    regular: bool  # whether every row has all its cells


def split(line: str, separator: str) -> list[str]:
    """Return the cells of `line`, without quotes or padding."""
    if separator == SPACES:
        line, separator = line.strip().replace("\t", " "), " "
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_dialect(lines: list[str]) -> Dialect:
    """Describe the table that begins with `lines`, of which at least one holds something."""
    filled = {i: line for i, line in enumerate(lines) if line.strip(' \t\n,;|"`')}
    separator = _separator(list(filled.values()))
    rows = {i: split(line, separator) for i, line in filled.items()}
    start = _header_line(rows)
    header = None if start is None else rows[start]
    if header and header[0].startswith("#"):  # as numpy.savetxt writes it
        header = split(filled[start or 0].lstrip("# "), separator)
    data = {i: row for i, row in rows.items() if start is None or i > start}
    if header and data and all(map(_UNIT.fullmatch, data[min(data)])):
        start = min(data)
        del data[start]
    body = list(data.values())
    width = max(map(len, [*body, header or []]))
    sample = _sample(body)
    return Dialect(
        separator=separator,
        decimal=decimal_mark([cell for row in sample for cell in row]),
        header=header,
        skipped=0 if start is None else start + 1,
        width=width,
        text_columns=_text_columns(sample),
        regular=len(body) > 2 and all(len(row) == width for row in body[:-1]),
    )


def _sample(rows: list[list[str]]) -> list[list[str]]:
    """Return rows from all over `rows`, fewer if they are wide."""
    return rows[:: 1 + min(sum(map(len, rows)) // _SAMPLE_CELLS, len(rows) // 4)]


def _text_columns(rows: list[list[str]]) -> set[int]:
    columns = zip_longest(*rows, fillvalue="")
    return {j for j, cells in enumerate(columns) if any(map(_is_label, set(cells)))}


def _is_label(cell: str) -> bool:
    # A float cannot hold a 64-bit seed.
    return len(cell) > 15 if cell.isdecimal() else is_text(cell)


def _separator(lines: list[str]) -> str:
    body = lines[len(lines) // 2 :][:8]
    tables = {mark: [split(line, mark) for line in body] for mark in _SEPARATORS}
    numbers = {
        mark: sum(is_number(cell) for row in rows for cell in row)
        for mark, rows in tables.items()
        if 2 * sum(len(row) > 1 for row in rows) >= len(rows)
    }
    if not numbers:
        spaced = all(len(line.split()) > 1 and not is_number(line) for line in body)
        return SPACES if spaced else "\t"
    best = max(numbers, key=lambda mark: numbers[mark])
    titles = [line for line in lines if is_text(line)]
    one_column = titles and all(map(is_number, body)) and not any("," in line for line in titles)
    return "\t" if best == "," and one_column else best


def _header_line(rows: dict[int, list[str]]) -> int | None:
    """Find the line above the data that names most of the columns of numbers."""
    body = _sample(list(rows.values())[len(rows) // 2 :])
    numeric = {j for row in body for j, cell in enumerate(row) if is_number(cell)}
    if not numeric:
        return min(rows)
    usual = median_low(sum(map(bool, row)) for row in body)
    scores = {}
    for i, row in rows.items():
        names = {cell for j, cell in enumerate(row) if j in numeric and is_text(cell)}
        if len(row) == 1 and _SPOILT.fullmatch(row[0]):
            continue  # a bad first value of a single column is no name
        if is_number(row[0]) or not names:
            if sum(map(bool, row)) >= usual and any(map(is_number, row)):
                break
        else:
            scores[i] = sum(not _UNIT.fullmatch(name) for name in names)
    return max(scores, key=lambda i: (scores[i], i), default=None)
