"""Numbers and names as they appear in a figure."""

import re
import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from plateaux.variables import VARIABLES

QUANTITY = "plotted quantity"  # stands in for a dimension where several results share one plot

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SYMBOLS = {"r": "r", "window": "T", "lag": "lag"}
_SELF_EXPLAINING = (QUANTITY, "input_type", "condition")


def numbers(values: Sequence[float], shown: Sequence[float] | None = None) -> list[str]:
    """Write numbers briefly, in the one notation that suits those of them that are `shown`.

    >>> numbers([0, 2500, 20_000, 1.5e6]), numbers([-1e-8, 0.02])
    (['0', '2.5k', '20k', '1.5M'], ['−10⁻⁸', '2×10⁻²'])
    """
    sizes = [abs(value) for value in (values if shown is None else shown) if value]
    powers = any(not 0.99e-4 <= size < 1e12 for size in sizes)
    return [(_power(value) if powers else _plain(value)).replace("-", "−") for value in values]


def _plain(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            brief = f"{value / size:.10g}"
            return brief + suffix if len(brief.partition(".")[2]) <= 2 else f"{value:,.10g}"
    return f"{value + 0:.10g}"


def _power(value: float) -> str:
    if value in (0, 1, -1) or not np.isfinite(value):
        return _plain(value)
    digits, exponent = f"{value:.6e}".split("e")
    factor = {1.0: "", -1.0: "-"}.get(float(digits), f"{float(digits):g}×")
    return f"{factor}10{str(int(exponent)).translate(_RAISED)}"


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def rounded(level: float) -> float:
    """Keep a setting that someone typed, such as 1.9999, and cut a computed one to four digits."""
    if isinstance(level, int | np.integer) or float(level).is_integer():
        return level
    typed = float(f"{level:.6g}")
    return typed if abs(typed - level) <= 1e-7 * abs(level) else float(f"{level:.4g}")


def level_text(level: Any) -> str:
    """Write one label of a dimension, on one line."""
    if is_number(level):
        return numbers([rounded(level)])[0]
    return " ".join("".join(c if c.isprintable() else " " for c in str(level)).split())


def level_texts(levels: Sequence[Any]) -> list[str]:
    """Write the labels of a dimension, numbers all in one notation."""
    if all(map(is_number, levels)):
        return numbers(list(map(rounded, levels)))
    return list(map(level_text, levels))


def setting_text(dim: Hashable, level: Any) -> str:
    """Write a label so that it can be understood without its dimension: "tent", "r = 1.9"."""
    if dim in _SELF_EXPLAINING and not is_number(level):
        return level_text(level)
    return f"{_SYMBOLS.get(str(dim)) or title(dim)} = {level_text(level)}"


def title(subject: xr.DataArray | Hashable) -> str:
    """Return the axis label of a variable, or of a name."""
    name, attrs = subject, {}
    if isinstance(subject, xr.DataArray):
        name, attrs = subject.name or "value", subject.attrs
    declared = VARIABLES[str(name)].long_name if name in VARIABLES else name
    units = attrs.get("units", "1")
    text = re.sub(r"^(median|mean) of ", r"\1 ", level_text(attrs.get("long_name", declared)))
    return text if units in ("1", "") else f"{text} ({units})"


def statistic_title(result: xr.Dataset, subject: str) -> str:
    """Return an axis label such as "median loss" for estimates of several kinds of `subject`."""
    return title(f"{result.attrs.get('statistic', 'median')} of {subject}")


def wrapped(text: str, width: int, lines: int = 2) -> str:
    """Break `text` into lines; of a text too long for them, leave out the middle."""
    room = width * lines
    if len(text) > room:
        text = f"{text[: room // 2]}…{text[-(room // 2 - 1) :]}"
    parts = textwrap.wrap(text, width)
    if len(parts) > lines:
        parts = [text[start : start + width] for start in range(0, len(text), width)]
    return "\n".join(parts)
