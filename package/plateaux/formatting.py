"""Numbers, counts and conditions as text, for sentences, tables and figures alike."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from plateaux.variables import RUN_COORDINATES, VARIABLES

_FEW_VALUES = 6
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def outwards(limit: float, digits: int, way: int) -> float:
    """Round a limit down (−1) or up (1) to its significant `digits`, so that it stays true."""
    if not 0 < limit < math.inf:
        return limit
    step = 10.0 ** (math.floor(math.log10(limit)) + 1 - digits)
    return way * math.ceil(way * limit / step - 1e-9) * step


def number(value: float) -> str:
    """Write an estimate to three digits, or whole from 100 on, as times are.

    >>> number(0.012345), number(-23_456.7)
    ('0.0123', '−23,457')
    """
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
    return text.replace("inf", "∞").replace("-", "−")


def percent(share: float) -> str:
    """Round to whole percent, but never to all or none."""
    gap = float(f"{100 * min(abs(share), abs(1 - share)):.1g}")
    digits = -math.floor(math.log10(gap)) if 1e-9 < gap < 1 else 0
    return f"{100 * share:z.{digits}f}%".replace("-", "−")


def p_value(p: float) -> str:
    if math.isnan(p):
        return "–"
    return "< 0.001" if p < 0.001 else f"{p:.2g}"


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


def rounded(level: float) -> float:
    """Keep a setting that someone typed, such as 1.9999, and cut a computed one to four digits."""
    if isinstance(level, int | np.integer) or float(level).is_integer():
        return level
    typed = float(f"{level:.6g}")
    return typed if abs(typed - level) <= 1e-7 * abs(level) else float(f"{level:.4g}")


def setting(name: Hashable) -> str:
    """Name a dimension. A user's own name stays as it was typed."""
    return str(name).replace("_", " ") if name in VARIABLES else str(name)


def value(label: Any) -> str:
    """Write the value of a setting as it was typed."""
    return f"{label:.12g}" if isinstance(label, float) else str(label)


def three_digits(measured: float) -> str:
    """Write a measured level to three significant digits, however large it is."""
    return f"{float(f'{measured:.3g}'):,.12g}".replace("-", "−")


def condition(labels: Mapping[Hashable, Any]) -> str:
    """Name a condition so that it can follow "with": ``uniform input and r = 1.9``."""

    def one(dim: Hashable, label: Any) -> str:
        if dim == "input_type" and isinstance(label, str):
            return f"{label} input"
        if dim == "condition" and isinstance(label, str):
            return f"“{label}”"
        is_range = isinstance(label, str) and label.startswith(("≤ ", "> "))
        return f"{setting(dim)} {'' if is_range else '= '}{value(label)}"

    return listed(one(dim, label) for dim, label in labels.items())


def settings_along(data: Any, dim: Hashable) -> dict[Hashable, list[Any]]:
    """Return the labels of `dim`; of a random search, its settings, each cut to four digits."""
    coords = {name: one for name, one in data.coords.items() if one.dims == (dim,)}
    names = [name for name in coords if name not in (dim, *RUN_COORDINATES)]
    if dim != "condition" or len(names) < 2:
        return {dim: data[dim].values.tolist()}
    settings = {name: coords[name].values.tolist() for name in names}
    for name, values in settings.items():
        if coords[name].dtype.kind == "f" and len(set(values)) > _FEW_VALUES:  # so none was typed
            settings[name] = [float(f"{one:.4g}") for one in values]
    return settings


def listed(items: Iterable[str], separator: str = ", ") -> str:
    *first, last = list(items) or [""]
    joint = " and " if separator == ", " else f"{separator}and "
    return f"{separator.join(first)}{joint}{last}" if first else last


def count(amount: Any, noun: str) -> str:
    return f"{int(amount):,} {noun}{'' if amount == 1 else 's'}"


def share(part: Any, whole: Any, noun: str) -> str:
    """Return ``3 of 8 runs``, ``all 8 runs`` or ``none of the 8 runs``."""
    if part == whole:
        return {1: f"the one {noun}", 2: f"both {noun}s"}.get(
            int(whole), f"all {count(whole, noun)}"
        )
    return f"{int(part):,} of {count(whole, noun)}" if part else f"none of the {count(whole, noun)}"
