"""What the text of a cell means, and what a column of cells holds.

NaN stands for a blank in a column of numbers, so a written ``nan`` becomes inf.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

BLANKS = frozenset(
    ["", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "null", "NULL", "None", "-", "--"]
)
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|Err:\d+")

_NOTHING = BLANKS | {None}
_FLAGS = {"true": True, "false": False}
_WORDS = {"true": 1, "false": 0, "nan": math.inf, "-nan": math.inf}
_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)")
_TENSOR = re.compile(r"(?:tensor|array|np\.float\d+)\(([^,()]+)(?:, \w+=.*)?\)")
_SPACED = re.compile(r"[+-]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def number(cell: str, decimal: str = ".") -> float | None:
    """Return the number in `cell`, or None if it holds none.

    >>> number("1.234,5", decimal=","), number("95%"), number("nan"), number("adam")
    (1234.5, 0.95, inf, None)
    """
    cell = cell.strip().lower().replace("−", "-")
    if tensor := _TENSOR.fullmatch(cell):
        cell, decimal = tensor[1], "."
    if cell in _WORDS:
        return _WORDS[cell]
    cell, percent, rest = cell.partition("%")
    cell = cell.rstrip()
    if _SPACED.fullmatch(cell):
        cell = re.sub(r"[\s'’]", "", cell)
    other = "," if decimal == "." else "."
    if _GROUPED[decimal].fullmatch(cell):
        cell = cell.replace(other, "")
    if rest or other in cell or not _PLAIN.fullmatch(cell := cell.replace(",", ".")):
        return None
    if percent:
        return round(float(cell) / 100, 15)
    return int(cell) if cell.lstrip("+-").isdecimal() and len(cell) <= 20 else float(cell)


@lru_cache(maxsize=2**12)  # The runs of a study repeat their labels.
def number_or_text(text: str) -> int | float | str:
    """Return a setting as the number that it spells, or else as text.

    A word such as ``inf`` may be a label, and ``1,200`` may be a list, so both stay text.

    >>> [number_or_text(text) for text in ("1e-3", " 7", "adam ", "1,200")]
    [0.001, 7, 'adam', '1,200']
    """
    text = normalize("NFC", text.strip())
    value = None if text.isalpha() or "," in text else number(text)
    return text if value is None else value


def is_number(cell: str) -> bool:
    """Say whether `cell` is a number with either decimal mark."""
    return (
        _PLAIN.fullmatch(cell) is not None
        or number(cell) is not None
        or number(cell, ",") is not None
    )


def is_text(cell: str) -> bool:
    """Say whether `cell` is neither blank nor a number."""
    return cell.strip() not in BLANKS and not is_number(cell)


def decimal_mark(cells: list[str]) -> str | None:
    """Return the decimal mark that `cells` prove; ``1,234`` and ``1.234`` prove neither."""
    marked = [cell for cell in cells if "." in cell or "," in cell][:1000]
    for mark, other in (".,", ",."):
        if any(number(c, mark) is not None and number(c, other) is None for c in marked):
            return mark
    return None


def typed(cells: Sequence[Any], decimal: str | None = ".") -> np.ndarray:
    """Return a column as integers, floats or flags if all its cells are, or else as objects.

    The cells may be text, numbers or None. With ``decimal=None`` they must show their own mark.

    >>> typed(["1.5", "", "nan"]), typed([1, 2]), typed(["1", "auto"])
    (array([1.5, nan, inf]), array([1, 2]), array(['1', 'auto'], dtype=object))
    """
    first = next((cell for cell in cells if cell not in _NOTHING), "0")
    if isinstance(first, str) and is_text(first):
        return np.array(cells, object)
    if str(first).lower() in _FLAGS:
        with suppress(KeyError):
            flags = {cell: _FLAGS[str(cell).strip().lower()] for cell in set(cells)}
            return np.array([flags[cell] for cell in cells])
    if decimal != "," and None not in cells and (numbers := _plain_numbers(cells)) is not None:
        return numbers
    written = [cell for cell in cells if cell not in _NOTHING]
    numbers = _plain_numbers(written) if decimal != "," else None
    if numbers is None:
        numbers = _formatted_numbers(written, decimal)
    if numbers is None:
        return np.array(cells, object)
    if len(written) == len(cells):
        return numbers
    column = np.full(len(cells), np.nan)
    column[[cell not in _NOTHING for cell in cells]] = numbers
    return column


def column_of(series: pd.Series, decimal: str | None = ".") -> np.ndarray:
    """Return a column of a data frame as `typed` would, but with NaN as a blank."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "bif":
        return series.to_numpy()
    if series.dtype.kind in "mM":
        series = series.astype(str)
    if len(series) and isinstance(first := series.iloc[0], str) and is_text(first):
        return series.array if isinstance(series.dtype, pd.StringDtype) else series.to_numpy(object)
    return typed(series.astype(object).where(series.notna(), None).tolist(), decimal)


def _plain_numbers(cells: Sequence[Any]) -> np.ndarray | None:
    """Let NumPy convert the cells, if all are numbers as Python writes them."""
    try:
        numbers = np.array(cells, float)
    except (ValueError, TypeError, OverflowError):
        return None
    if len(cells) and isinstance(cells[0], str) and "_" in cells[0]:  # as in 20270102_1030
        return None
    if len(cells) and str(cells[0]).lstrip("-").isdecimal():
        with suppress(ValueError, OverflowError):  # A float cannot hold a 64-bit seed.
            whole = np.array(cells, np.int64)
            if (whole == numbers).all():
                return whole
        if 2**63 <= numbers[0] < 2**64:
            return None
    numbers[np.isnan(numbers)] = np.inf
    return numbers


def _formatted_numbers(cells: list[Any], decimal: str | None) -> np.ndarray | None:
    """Read numbers with decimal commas, thousands marks, a percent sign and the like."""
    texts = [cell for cell in dict.fromkeys(cells) if isinstance(cell, str)]
    mark = decimal or decimal_mark(texts)
    numbers: dict[Any, float | None] = {}
    for text in texts:
        numbers[text] = np.nan if text.strip() in BLANKS else number(text, mark or ".")
        if numbers[text] is None:
            return None
    if mark is None and any("," in text and number(text, ",") != numbers[text] for text in texts):
        return None
    values = np.array([numbers.get(cell, cell) for cell in cells])
    return values if values.dtype.kind in "if" else None


class Levels(NamedTuple):
    """A column as its distinct values, and the one that each row has."""

    codes: np.ndarray  # for each row, a position in `labels`
    labels: list[Any]


def levels(column: Any) -> Levels:
    """Return a small code for each cell, and the distinct values: unpadded, None for a blank.

    >>> levels(np.array(["a", "NA", "a "], object))
    Levels(codes=array([0, 1, 0], dtype=uint8), labels=['a', None])
    """
    codes, distinct = factorized(column)
    values = [cell.strip() if isinstance(cell, str) else cell for cell in distinct.tolist()]
    values = [None if pd.isna(value) or value in _NOTHING else value for value in values]
    places = {value: i for i, value in enumerate(dict.fromkeys(values))}
    if len(places) < len(values):
        codes = np.array([places[value] for value in values], codes.dtype)[codes]
    return Levels(codes, list(places))


def filled(column: np.ndarray) -> np.ndarray:
    """Return which cells of a column are not blank."""
    if column.dtype.kind != "O":
        return ~np.isnan(column)
    codes, labels = levels(column)
    return codes != labels.index(None) if None in labels else np.ones(len(codes), bool)


def factorized(cells: Any) -> tuple[np.ndarray, Any]:
    """Do as `pandas.factorize`, but with small codes, and fast for long stretches of one value."""
    if cells.dtype.kind != "O":
        is_new = np.append(True, cells[1:] != cells[:-1])
        if 4 * np.count_nonzero(is_new) <= len(cells):
            starts = np.flatnonzero(is_new)
            codes, distinct = factorized(cells[starts])
            return codes.repeat(np.diff(starts, append=len(cells))), distinct
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return codes.astype(np.min_scalar_type(len(distinct))), distinct


def seems_cut(last: str, above: Sequence[str]) -> bool:
    """Say whether the number that ends an unfinished file may have lost some of its digits.

    It may if it is shorter than those `above` it, and matters if it lies outside their range.

    >>> seems_cut("2", ["23.51", "23.48"]), seems_cut("23.5", ["23.51", "23.48"])
    (True, False)
    """
    above = [cell for cell in above if cell not in BLANKS and is_number(cell)]
    if not above or not last or len(last) >= min(map(len, above)):
        return False
    mark = decimal_mark(above) or "."
    values, value = [number(cell, mark) or 0 for cell in above], number(last, mark)
    return value is None or not min(values) <= value <= max(values)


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
