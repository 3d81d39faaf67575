"""Check the values of settings, and say what is wrong in words that lead to a fix."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from plateaux.validate import is_real

Check = Callable[[str, Any], Any]

MOST_SEEDS = 10_000_000
MOST_VALUES = 100_000  # of any other setting


def _is_finite(value: Any) -> bool:
    return is_real(value) and abs(value) <= sys.float_info.max  # An int may be beyond any float.


def whole(low: int, high: int) -> Check:
    def check(name: str, value: Any) -> int:
        if not (is_real(value) and low <= value <= high and value == int(value)):
            raise ValueError(
                f"{name} must be a whole number from {low:,} to {high:,}, not {value!r:.60}."
            )
        return int(value)

    return check


def real(wanted: str, allowed: Callable[[float], bool]) -> Check:
    def check(name: str, value: Any) -> float:
        # Rounded once, so that a computed 1.9000000000000001 is found by `.sel(r=1.9)`.
        number = float(f"{float(value):.14g}") if _is_finite(value) else math.nan
        if not allowed(number):
            raise ValueError(f"{name} must be a number {wanted}, not {value!r:.60}.")
        return number

    return check


def choice(*options: str) -> Check:
    def check(name: str, value: Any) -> str:
        key = value.lower().replace("-", "_") if isinstance(value, str) else None
        if key not in options:
            raise ValueError(f"{name}={value!r:.60} is unknown; choose from {', '.join(options)}.")
        return str(key)

    return check


POSITIVE = real("above 0", lambda value: value > 0)
NOT_NEGATIVE = real("of at least 0", lambda value: value >= 0)
BELOW_ONE = real("in [0, 1)", lambda value: 0 <= value < 1)
FRACTION = real("between 0 and 1", lambda value: 0 < value < 1)


def number_or_text(name: str, value: Any) -> Any:
    if not (isinstance(value, str) or _is_finite(value)):
        raise ValueError(f"{name} must be a number or text, not {value!r:.60}.")
    return np.asarray(value).item()


def several(check: Check) -> Check:
    """Return a check of one value or a list of distinct ones, which gives a tuple."""
    return lambda name, given: values(name, given, check)


def is_list(value: Any) -> bool:
    if isinstance(getattr(value, "ndim", None), int):  # A type such as np.float32 has one too.
        return value.ndim > 0
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def values(name: str, given: Any, check: Check, most: int = MOST_VALUES) -> tuple[Any, ...]:
    """Return one value or a list of them as a tuple of distinct, checked values."""
    if is_list(given) and hasattr(given, "__len__") and len(given) > most:
        raise ValueError(
            f"{name} has {len(given):,} values, and a study takes {most:,}; split it and combine."
        )
    if isinstance(getattr(given, "ndim", None), int):
        array = np.asarray(given)  # Through text, a float32 1.9 does not become 1.89999998.
        given = (array.astype(str).astype(float) if array.dtype == np.float32 else array).tolist()
    checked = tuple(check(name, value) for value in (given if is_list(given) else [given]))
    if not checked:
        raise ValueError(f"{name} is an empty list; give at least one value.")
    if len(set(checked)) < len(checked):
        repeated = Counter(checked).most_common(1)[0][0]
        raise ValueError(f"{name} has {repeated!r} more than once; give each value once.")
    return checked


def seed_list(seeds: Any) -> np.ndarray:
    """Return seeds 0 to n − 1 for a count n, or those of a list."""
    if not is_list(seeds):
        return np.arange(values("seeds", seeds, whole(1, MOST_SEEDS))[0])
    return np.array(values("seeds", seeds, whole(0, 2**63 - 1), MOST_SEEDS), dtype=np.int64)


def finite_array(name: str, given: Any) -> np.ndarray:
    try:
        given = np.ma.asarray(given)
        if given.dtype.kind in "cmM":  # NumPy would turn complex numbers and dates into floats.
            raise TypeError
        array = np.array(given.astype(np.float64).filled(np.nan), order="C")
    except (OverflowError, TypeError, ValueError):
        raise ValueError(
            f"{name} must be an array of numbers, not text, dates or complex, in equal rows."
        ) from None
    if not array.size:
        raise ValueError(f"{name} is empty; give at least one value.")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ValueError(f"{name} has NaN or infinity at position {where}; remove or fill it.")
    return array
