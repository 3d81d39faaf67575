"""What the text of one cell or one column name means."""

import math
import re

BLANKS = ("", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "null", "NULL", "None", "-", "--")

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

    NaN stands for a blank in a table, so a written ``nan`` gives inf.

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
