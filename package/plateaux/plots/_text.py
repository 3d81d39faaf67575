"""Labels and titles as they appear in a figure."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import xarray as xr

from plateaux.formatting import numbers, printable, significant
from plateaux.validate import is_real
from plateaux.variables import VARIABLES, Role, with_role

QUANTITY = "plotted quantity"  # stands in for a dimension where several results share one plot

LETTERS_PER_INCH = 15

_MOST_LETTERS = 240  # A longer label is no name but a text, and loses its middle.
_SYMBOLS = {"r": "r", "window": "window", "coherence_window": "T", "lag": "lag"}
_SELF_EXPLAINING = (QUANTITY, "input_type", "condition", "comparison")


def level_text(level: Any) -> str:
    """Write one label of a dimension, on one line."""
    if is_real(level):
        return numbers([_as_typed(level)])[0]
    return " ".join(printable(level).split())


def _as_typed(level: float) -> float:
    """Keep a setting that someone typed, such as 1.9999, and cut a computed one to four digits."""
    if float(level).is_integer():
        return level
    typed = significant(level, 6)
    return typed if abs(typed - level) <= 1e-7 * abs(level) else significant(level, 4)


def level_texts(levels: Sequence[Any]) -> list[str]:
    """Write the labels of a dimension, numbers all in one notation."""
    if all(map(is_real, levels)):
        return numbers(list(map(_as_typed, levels)))
    return list(map(level_text, levels))


def setting_text(dim: Hashable, level: Any) -> str:
    """Write a label so that it can be understood without its dimension: "adam", "r = 1.9"."""
    if dim in _SELF_EXPLAINING and not is_real(level):
        return level_text(level)
    return f"{_SYMBOLS.get(str(dim)) or title(dim)} = {level_text(level)}"


def title(subject: xr.DataArray | Hashable) -> str:
    """Return the axis label of a variable, or of a name."""
    name, attrs = subject, {}
    if isinstance(subject, xr.DataArray):
        name, attrs = subject.name or "value", subject.attrs
    declared = VARIABLES[str(name)].long_name if name in VARIABLES else name
    if name in with_role(Role.EVENT) and not isinstance(subject, xr.DataArray):
        declared = name  # a user's setting, such as width, and no result of ours
    units = attrs.get("units", "1")
    text = re.sub(r"^(median|mean) of ", r"\1 ", level_text(attrs.get("long_name", declared)))
    return text if units in ("1", "") else f"{text} ({units})"


def statistic_title(result: xr.Dataset, subject: str) -> str:
    """Return an axis label such as "median loss" for estimates of several kinds of `subject`."""
    return title(f"{result.attrs.get('statistic', 'median')} of {subject}")


def wrapped(text: str, width: int) -> str:
    """Break `text` into lines of about `width` letters, with ``r = 1.9`` kept on one."""
    if len(text) > _MOST_LETTERS:
        text = f"{text[: _MOST_LETTERS // 2]}…{text[-_MOST_LETTERS // 2 :]}"
    # A name such as adamw_lr1e-03/seed3 breaks after a separator, and only if need be elsewhere.
    lines = [""]
    for word in re.findall(r"(?: = |[^ _/])*(?:[ _/]+|$)", text):
        for start in range(0, len(word), width + 1):
            piece = word[start : start + width + 1]
            if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)
