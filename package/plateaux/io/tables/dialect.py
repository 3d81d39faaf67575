"""Find the separator, the header and the decimal mark in the first lines of a table."""

import csv
import math
import re
from statistics import median_low
from typing import NamedTuple

from plateaux.io.tables.cells import SPREADSHEET_ERROR, decimal_mark, is_number, is_text

SPACES = " "
_SEPARATORS = ("\t", ";", ",", "|")  # a comma may be a decimal mark, so it loses a tie
_UNIT = re.compile(r"[(\[].*[)\]]|-?")
_NUMBER_IN_WORDS = re.compile(r"(.*\s)?\W?\d+\W\d+")  # as "about 0.5"
_HEAD_LINES, _HEAD_CHARACTERS = 100, 2**22  # that are looked at
_SAMPLE_LINES = 3  # rows that show the separator, and which columns hold numbers


class Dialect(NamedTuple):
    """How a table is written."""

    separator: str
    decimal: str | None  # None: the first lines leave it open
    header: list[str]  # empty if there is none
    header_line: str | None
    lines_above: list[str]  # all before the first row of data
    width: int

    def body_of(self, text: str) -> str:
        """Return the text from the first row of data on."""
        return text[sum(len(line) + 1 for line in self.lines_above) :]


def split(line: str, separator: str) -> list[str]:
    """Return the cells of `line`, without quotes or padding."""
    if separator == SPACES:
        line = line.strip().replace("\t", " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_dialect(text: str, decimal: str | None) -> Dialect | None:
    """Describe the table that `text` begins with, or return None if its lines are all empty."""
    lines = text[:_HEAD_CHARACTERS].split("\n", _HEAD_LINES)[:_HEAD_LINES]
    filled = [i for i, line in enumerate(lines) if line.strip(' \t,;|"`')]
    if not filled:
        return None
    # Titles and the header come first, so the later half has rows of data.
    later = [lines[i] for i in filled[len(filled) // 2 :] if not lines[i].startswith("# ")]
    sample = later[:: math.ceil(len(later) / _SAMPLE_LINES)] if later else [lines[filled[-1]]]
    separator = _separator(sample, lines[filled[0]])
    rows = [split(line, separator) for line in sample]

    header, header_line, first_row = [], None, 0
    if (at := _header_position(lines, filled, separator, rows)) is not None:
        header_line, first_row = lines[at], at + 1
        header = split(header_line.removeprefix("# "), separator)  # as numpy.savetxt writes it
        below = next((i for i in filled if i > at), None)
        if below and all(map(_UNIT.fullmatch, split(lines[below], separator))):
            first_row = below + 1
    decimal = decimal or _decimal_mark(lines[first_row:], separator)
    width = max(map(len, [*rows, header]))
    return Dialect(separator, decimal, header, header_line, lines[:first_row], width)


def _decimal_mark(rows: list[str], separator: str) -> str | None:
    text = "\n".join(rows)
    cells_may_have_commas = '"' in text if separator == "," else "," in text
    if not cells_may_have_commas:
        return None
    sample = rows[:: 1 + len(text) // 10_000]
    return decimal_mark([cell for row in sample for cell in split(row, separator)])


def _separator(sample: list[str], first: str) -> str:
    """Choose among the marks in most `sample` rows the one that gives the most numbers."""
    marks = [m for m in _SEPARATORS if 2 * sum(m in line for line in sample) >= len(sample)]
    if not marks:
        spaced = all(len(line.split()) > 1 and not is_number(line) for line in sample)
        return SPACES if spaced else "\t"
    if len(marks) > 1:
        marks.sort(key=lambda m: -sum(is_number(c) for line in sample for c in split(line, m)))
    # Below a header without a comma, "0,5" is one number.
    one_column = "," not in first and is_text(first) and all(map(is_number, sample))
    return "\t" if marks[0] == "," and one_column else marks[0]


def _header_position(
    lines: list[str], filled: list[int], separator: str, rows: list[list[str]]
) -> int | None:
    """Find the line above the data that names most of the columns of numbers."""
    numeric = {j for row in rows for j, cell in enumerate(row) if is_number(cell)}
    if not numeric:
        return filled[0]
    n_cells = median_low(sum(map(bool, row)) for row in rows)
    scores = {}
    for i in filled:
        row = split(lines[i], separator)
        if any(map(SPREADSHEET_ERROR.fullmatch, row)):
            break  # a bad value is no name
        if len(row) == 1 and _NUMBER_IN_WORDS.fullmatch(row[0]):
            continue
        names = {cell for j, cell in enumerate(row) if j in numeric and is_text(cell)}
        if names and not is_number(row[0]):
            scores[i] = sum(not _UNIT.fullmatch(name) for name in names)
        elif sum(map(bool, row)) >= n_cells and any(map(is_number, row)):
            break  # the first row of data
    return max(scores, key=lambda i: (scores[i], i), default=None)
