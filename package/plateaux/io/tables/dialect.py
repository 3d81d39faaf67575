"""Find the separator, the header and the decimal mark in the first lines of a table."""

import csv
import re
from statistics import median_low
from typing import NamedTuple

from plateaux.io.tables.cells import decimal_mark, is_number, is_text

SPACES = " "
_SEPARATORS = ("\t", ";", ",", "|")  # a comma may be a decimal mark, so it loses a tie
_UNIT = re.compile(r"[(\[].*[)\]]|-?")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|Err:\d+")
_NUMBER_IN_WORDS = re.compile(r"(.*\s)?\W?\d+\W\d+")  # as "about 0.5"
_SAMPLE_LINES = 3


class Dialect(NamedTuple):
    separator: str
    decimal: str | None  # None: the first lines leave it open
    header: list[str] | None
    header_line: int | None  # counted from 0
    skipped: int  # lines above the first row of data
    width: int


def split(line: str, separator: str) -> list[str]:
    """Return the cells of `line`, without quotes or padding."""
    if separator == SPACES:
        line = line.strip().replace("\t", " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_dialect(lines: list[str]) -> Dialect | None:
    """Describe the table that begins with `lines`, or return None if they are all empty."""
    filled = [i for i, line in enumerate(lines) if line.strip(' \t,;|"`')]
    if not filled:
        return None
    later = [lines[i] for i in filled[len(filled) // 2 :] if not lines[i].startswith("# ")]
    sample = later[:: 1 + (len(later) - 1) // _SAMPLE_LINES] if later else [lines[filled[-1]]]
    separator = _separator(sample, lines[filled[0]])
    body = [split(line, separator) for line in sample]
    start = _header_line(lines, filled, separator, body)
    # numpy.savetxt puts a hash sign before the header.
    header = None if start is None else split(lines[start].removeprefix("# "), separator)
    skipped = 0 if start is None else start + 1
    below = next((i for i in filled if i >= skipped), None)
    if header and below and all(map(_UNIT.fullmatch, split(lines[below], separator))):
        skipped = below + 1
    data = "\n".join(lines[skipped:])
    decimal: str | None = None
    if '"' in data if separator == "," else "," in data:
        rows = lines[skipped:][:: 1 + len(data) // 10_000]
        decimal = decimal_mark([cell for line in rows for cell in split(line, separator)])
    width = max(map(len, [*body, header or []]))
    return Dialect(separator, decimal, header, start, skipped, width)


def _separator(sample: list[str], first: str) -> str:
    marks = [m for m in _SEPARATORS if 2 * sum(m in line for line in sample) >= len(sample)]
    if not marks:
        spaced = all(len(line.split()) > 1 and not is_number(line) for line in sample)
        return SPACES if spaced else "\t"
    if len(marks) > 1:
        marks.sort(key=lambda m: -sum(is_number(c) for line in sample for c in split(line, m)))
    # Below a header without a comma, "0,5" is one number.
    one_column = "," not in first and is_text(first) and all(map(is_number, sample))
    return "\t" if marks[0] == "," and one_column else marks[0]


def _header_line(
    lines: list[str], filled: list[int], separator: str, body: list[list[str]]
) -> int | None:
    """Find the line above the data that names most of the columns of numbers."""
    numeric = {j for row in body for j, cell in enumerate(row) if is_number(cell)}
    if not numeric:
        return filled[0]
    usual = median_low(sum(map(bool, row)) for row in body)
    scores = {}
    for i in filled:
        row = split(lines[i], separator)
        if any(map(_SPREADSHEET_ERROR.fullmatch, row)):
            break  # a bad value is no name
        if len(row) == 1 and _NUMBER_IN_WORDS.fullmatch(row[0]):
            continue
        names = {cell for j, cell in enumerate(row) if j in numeric and is_text(cell)}
        if names and not is_number(row[0]):
            scores[i] = sum(not _UNIT.fullmatch(name) for name in names)
        elif sum(map(bool, row)) >= usual and any(map(is_number, row)):
            break
    return max(scores, key=lambda i: (scores[i], i), default=None)
