"""Distribution-free confidence limits for a quantile, from order statistics.

The share of any continuous distribution that lies below the k-th of n sorted values is
Beta(k, n − k + 1). That gives the chance that this value exceeds a quantile, and so the limits of
the sign test. Between two values a limit is interpolated as by Nyblom (1992), "Note on interpolated
order statistics", Statistics & Probability Letters 14.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from plateaux.analysis._arrays import at, ratio
from plateaux.analysis.statistics.results import Interval

# For each row and an index k: the beta distribution of the share of the population that lies
# below the row's k-th smallest value. Without censoring it is Beta(k + 1, n − k).
Shapes = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_SLACK = 1e-9  # the widest interval meets its level exactly, and must not miss it by rounding


def quantile(values: np.ndarray, q: float, alpha: Any, exact: bool = False) -> Interval:
    """Return each row's quantile, as NumPy defines it, with limits from its order statistics."""
    ordered = np.sort(values, axis=-1)
    n = np.count_nonzero(~np.isnan(ordered), axis=-1)
    below, above = miss_rates(n, q, alpha)

    def limit(chance: np.ndarray, outwards: Callable) -> np.ndarray:
        guess = n * q + special.ndtri(chance) * np.sqrt(n * q * (1 - q))
        position = locate(lambda k: (k + 1.0, n - k), n, q, chance, guess.astype(int), outwards)
        return interpolate(ordered, outwards(position) if exact else position, n, outwards)

    value = interpolate(ordered, (n - 1) * q, n)
    lower = np.minimum(limit(below, np.floor), value)
    upper = np.maximum(limit(1 - above, np.ceil), value)
    method = "order statistics" if exact else "interpolated order statistics"
    result = Interval(value, lower, upper, 1 - below - above, method)
    return result.unbounded_unless(n > 1, alpha).where(n > 0)


def miss_rates(n: np.ndarray, q: Any, alpha: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance of a miss on each side: more than `alpha` / 2 if `n` allows no less."""
    n = np.maximum(n, 1)
    return np.maximum(alpha / 2, (1 - q) ** n), np.maximum(alpha / 2, q**n)


def locate(
    shapes: Shapes,
    n: np.ndarray,
    q: float | np.ndarray,
    chance: np.ndarray,
    guess: np.ndarray,
    outwards: Callable,
) -> np.ndarray:
    """Find the position in each sorted row that exceeds the `q` quantile with a given `chance`.

    It is `n` where even the last value falls short. `outwards` rounds a position to the safe side.
    """
    # Bisect between `low`, whose chance is too small, and `high`. The beta function is slow, so the
    # first probes spread from the guess in doubling strides.
    low, high = np.full(guess.shape, -1), np.broadcast_to(n, guess.shape)
    at_low, at_high, at_probe = np.zeros(low.shape), np.ones(low.shape), np.zeros(low.shape)
    rest = np.broadcast_to(1 - q, low.shape)
    probe, stride = np.clip(guess, 0, n - 1), 1
    while (unsolved := high - low > 1).any():
        a, b = shapes(probe)
        at_probe[unsolved] = special.betainc(b[unsolved], a[unsolved], rest[unsolved])
        enough = at_probe >= chance * (1 - _SLACK)
        down, up = unsolved & enough, unsolved & ~enough
        high, at_high = np.where(down, probe, high), np.where(down, at_probe, at_high)
        low, at_low = np.where(up, probe, low), np.where(up, at_probe, at_low)
        middle = (low + high) // 2
        probe = np.where(down, np.maximum(high - stride, middle), np.minimum(low + stride, middle))
        stride *= 2

    # Nyblom's share of the way from `low` to `high`.
    a, b = shapes(np.minimum(high, n - 1))
    passed = np.maximum(b, 0) * q * (chance - at_low)
    share = ratio(passed, passed + (a - 1) * (1 - q) * (at_high - chance))
    share = np.where((share >= 0) & (share <= 1), share, outwards(0.5))
    on_a_value = (at_high <= chance * (1 + _SLACK)) | (high == 0) | (high == n)
    return np.where(on_a_value, high, high - 1 + share)


def interpolate(
    ordered: np.ndarray, position: np.ndarray, n: np.ndarray, outwards: Callable | None = None
) -> np.ndarray:
    """Interpolate in sorted rows. Next to an infinity a limit goes `outwards`."""
    position = np.minimum(position, n - 1)
    low, high = (at(ordered, side(position).astype(int)) for side in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):
        line = low + (position % 1) * (high - low)
        beside = at(ordered, outwards(position).astype(int)) if outwards else low + high
    return np.where(np.isfinite(low) & np.isfinite(high), line, beside)


def once_per_pair(function: Callable, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return ``function(a, b)`` for two flat arrays, but work out each distinct pair only once."""
    a_codes, a_values = pd.factorize(a, use_na_sentinel=False)
    b_codes, b_values = pd.factorize(b, use_na_sentinel=False)
    codes, pairs = pd.factorize(a_codes * len(b_values) + b_codes)
    return function(a_values[pairs // len(b_values)], b_values[pairs % len(b_values)])[codes]
