"""Distribution-free confidence limits for a quantile, from order statistics."""

from collections.abc import Callable
from typing import Any

import numpy as np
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
    below, above = tails(n, q, alpha)

    def limit(chance: np.ndarray, outwards: Callable) -> np.ndarray:
        guess = n * q + special.ndtri(chance) * np.sqrt(n * q * (1 - q))
        position = locate(lambda k: (k + 1.0, n - k), n, q, chance, guess.astype(int), outwards)
        return between(ordered, outwards(position) if exact else position, n, outwards)

    value = between(ordered, (n - 1) * q, n)
    lower = np.minimum(limit(below, np.floor), value)
    upper = np.maximum(limit(1 - above, np.ceil), value)
    method = "order statistics" if exact else "interpolated order statistics"
    result = Interval(value, lower, upper, 1 - below - above, method)
    return result.where(n > 1, (value, -np.inf, np.inf, 1 - alpha)).where(n > 0)


def tails(n: np.ndarray, q: Any, alpha: Any) -> tuple[np.ndarray, np.ndarray]:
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

    Between two order statistics the position follows Nyblom's interpolation. It is `n` where even
    the last one falls short. The search spreads from `guess`, because the beta function is slow.
    """
    # The answer lies after `low`, whose chance is `before`, and no later than k.
    low, k = np.full(guess.shape, -1), np.broadcast_to(n, guess.shape)
    before, after, found = np.zeros(k.shape), np.ones(k.shape), np.zeros(k.shape)
    probe, stride = np.clip(guess, 0, n - 1), 1
    while (open_ := k - low > 1).any():
        a, b = shapes(probe)
        found[open_] = special.betainc(b[open_], a[open_], np.broadcast_to(1 - q, k.shape)[open_])
        enough = found >= chance * (1 - _SLACK)
        down, up = open_ & enough, open_ & ~enough
        k, after = np.where(down, probe, k), np.where(down, found, after)
        low, before = np.where(up, probe, low), np.where(up, found, before)
        middle = (low + k) // 2
        probe = np.where(down, np.maximum(k - stride, middle), np.minimum(low + stride, middle))
        stride *= 2
    a, b = shapes(np.minimum(k, n - 1))
    passed = np.maximum(b, 0) * q * (chance - before)
    share = ratio(passed, passed + (a - 1) * (1 - q) * (after - chance))
    share = np.where((share >= 0) & (share <= 1), share, outwards(0.5))
    on_it = (after <= chance * (1 + _SLACK)) | (k == 0) | (k == n)
    return np.where(on_it, k, k - 1 + share)


def between(
    ordered: np.ndarray, position: np.ndarray, n: np.ndarray, outwards: Callable | None = None
) -> np.ndarray:
    """Interpolate in sorted rows. Next to an infinity a limit goes `outwards`."""
    position = np.minimum(position, n - 1)
    low, high = (at(ordered, side(position).astype(int)) for side in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):
        line = low + (position % 1) * (high - low)
        beside = at(ordered, outwards(position).astype(int)) if outwards else low + high
    return np.where(np.isfinite(low) & np.isfinite(high), line, beside)
