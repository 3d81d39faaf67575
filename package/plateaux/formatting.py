"""Numbers, labels and lists as text, for sentences, tables and figures alike.

Nothing here knows what a result is. `plateaux.analysis.wording` builds on it to word one estimate,
and `plateaux.analysis.findings` on that to make sentences.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from plateaux.variables import VARIABLES

Labels = Mapping[Hashable, Any]  # the value of each setting that names a condition

_SUFFIXES = {1e12: "T", 1e9: "B", 1e6: "M", 1e3: "k"}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def significant(value: float, digits: int = 3) -> float:
    """Round to a number of significant digits."""
    return float(f"{value:.{digits}g}")


def outwards(lower: float, upper: float, digits: int) -> tuple[float, float]:
    """Round positive limits away from each other, so that their interval stays true.

    >>> outwards(21_871, 30_129, digits=3)
    (21800.0, 30200.0)
    """

    def step(limit: float) -> float:
        return 10.0 ** (math.floor(math.log10(limit)) + 1 - digits)

    slack = 1e-9  # A limit that is round but for the error of the arithmetic stays where it is.
    if 0 < lower < math.inf:
        lower = math.floor(lower / step(lower) + slack) * step(lower)
    if 0 < upper < math.inf:
        upper = math.ceil(upper / step(upper) - slack) * step(upper)
    return lower, upper


def number(value: float) -> str:
    """Write an estimate to three digits, but whole from 100 to a million, as steps are counted.

    >>> number(0.012345), number(-23_456.7), number(285_081_600)
    ('0.0123', '−23,457', '285M')
    """
    if 100 <= abs(value) < 999_999.5:
        text = f"{value:,.0f}"
    elif 100 <= abs(significant(value)) < 1e15:
        text = _with_suffix(significant(value))
    else:
        text = f"{value:z.3g}"
    return text.replace("inf", "∞").replace("-", "−")


def three_digits(measured: float) -> str:
    """Write a measured level to three significant digits, however large it is."""
    return f"{significant(measured):,.12g}".replace("-", "−")


def percent(share: float) -> str:
    """Round to whole percent, but never to all or none.

    >>> percent(0.756), percent(0.9996)
    ('76%', '99.96%')
    """
    gap = significant(100 * min(abs(share), abs(1 - share)), 1)
    digits = -math.floor(math.log10(gap)) if 1e-9 < gap < 1 else 0
    return f"{100 * share:z.{digits}f}%".replace("-", "−")


def confidence(level: float) -> str:
    """Write a confidence level, rounded down so that it claims no more than is so."""
    return f"{math.floor(level * 1000 + 1e-6) / 10:g}%"


def p_value(p: float) -> str:
    if math.isnan(p):
        return "–"
    return "< 0.001" if p < 0.001 else f"{p:.2g}"


def numbers(values: Sequence[float], shown: Sequence[float] | None = None) -> list[str]:
    """Write the ticks of an axis, in the one notation that suits those that are `shown`.

    >>> numbers([0, 2500, 20_000, 1.5e6]), numbers([-1e-8, 0.02])
    (['0', '2.5k', '20k', '1.5M'], ['−10⁻⁸', '2×10⁻²'])
    """
    sizes = [abs(value) for value in (values if shown is None else shown) if value]
    notation = _with_suffix if all(0.99e-4 <= size < 1e12 for size in sizes) else _as_power
    return [notation(value).replace("-", "−") for value in values]


def _with_suffix(value: float) -> str:
    for size, suffix in _SUFFIXES.items():
        if size <= abs(value) < math.inf:
            brief = f"{value / size:.10g}"
            return brief + suffix if len(brief.partition(".")[2]) <= 2 else f"{value:,.10g}"
    return f"{value:z.10g}"


def _as_power(value: float) -> str:
    if value in (0, 1, -1) or not math.isfinite(value):
        return _with_suffix(value)
    digits, exponent = f"{value:.6e}".split("e")
    factor = {1.0: "", -1.0: "-"}.get(float(digits), f"{float(digits):g}×")
    return f"{factor}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def setting(name: Hashable) -> str:
    """Name a dimension. A user's own name stays as it was typed."""
    return str(name).replace("_", " ") if name in VARIABLES else str(name)


def value(label: Any) -> str:
    """Write the value of a setting as it was typed."""
    return f"{label:.12g}" if isinstance(label, float) else str(label)


def condition(labels: Labels) -> str:
    """Name a condition so that it can follow "with": ``uniform input and r = 1.9``."""

    def one(dim: Hashable, label: Any) -> str:
        if dim == "input_type" and isinstance(label, str):
            return f"{label} input"
        if dim == "condition" and isinstance(label, str):
            return f"“{label}”"
        is_range = isinstance(label, str) and label.startswith(("≤ ", "> "))
        return f"{setting(dim)} {'' if is_range else '= '}{value(label)}"

    return listed(one(dim, label) for dim, label in labels.items())


def given(labels: Labels, sentence: str) -> str:
    """Start `sentence` with the condition that it holds for, if there is one."""
    return f"With {condition(labels)}, {sentence}" if labels else capital(sentence)


def listed(items: Iterable[str], joint: str = "and", most: int | None = None) -> str:
    """List `items`; of more than `most`, the first and how many more there are.

    >>> listed("abc"), listed("abcde", "or", most=3)
    ('a, b and c', 'a, b or 3 more')
    """
    items = list(items)
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} {joint} {items[-1]}" if len(items) > 1 else "".join(items)


def some(names: Iterable[str], joint: str = "and") -> str:
    """List as many `names` as a sentence can bear."""
    return listed(names, joint, most=6)


def clauses(items: list[str]) -> str:
    """List phrases that may have commas or an "and" of their own."""
    if len(items) > 2:
        return f"{'; '.join(items[:-1])}; and {items[-1]}"
    return (", and " if "(" in "".join(items) else " and ").join(items)


def count(amount: Any, noun: str) -> str:
    return f"{int(amount):,} {noun}{'' if amount == 1 else 's'}"


def share(part: Any, whole: Any, noun: str) -> str:
    """Return ``3 of 8 runs``, ``all 8 runs`` or ``none of the 8 runs``."""
    if part == whole:
        few = {1: f"the one {noun}", 2: f"both {noun}s"}
        return few.get(int(whole), f"all {count(whole, noun)}")
    return f"{int(part):,} of {count(whole, noun)}" if part else f"none of the {count(whole, noun)}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def lower(text: str) -> str:
    """Let a sentence of ours, which never starts with a user's name, go on from another."""
    return text[:1].lower() + text[1:]


def printable(text: object) -> str:
    """Replace by spaces the line breaks and control codes, which a terminal or SVG would obey."""
    return "".join(c if c.isprintable() or c == "\xa0" else " " for c in str(text))


def shortened(text: str) -> str:
    """Cut a line that holds data and not a value."""
    return text if len(text) <= 400 else f"{text[:200]} …"
