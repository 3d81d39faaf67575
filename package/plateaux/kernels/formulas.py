"""Formulas that simulated and users' runs share, and that need no compiler."""

from typing import Any

import numpy as np


def coherence_ratio(displacement: Any, path: Any) -> np.ndarray:
    """Return net displacement over path length; NaN for weights that did not move.

    Rounding can put a straight path a hair above 1, so the ratio is capped there.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(path > 0, np.minimum(np.divide(displacement, path), 1), np.nan)


def rounding_error(a: Any, b: Any, total: Any) -> Any:
    """Return exactly what ``total = a + b`` lost to rounding (Knuth's two-sum)."""
    absorbed = total - a
    return (a - (total - absorbed)) + (b - absorbed)
