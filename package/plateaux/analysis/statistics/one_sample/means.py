"""Student intervals for the mean and the interquartile mean of each row; NaN is left out."""

from typing import Any

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.one_sample.order_statistics import once_per_pair, quantile
from plateaux.analysis.statistics.results import Interval

FEWEST_FOR_SKEW = 28  # values, by Cochran's rule
FEWEST_EVEN = 8  # so few values of a very skewed kind are often even


def count(values: np.ndarray) -> np.ndarray:
    return np.count_nonzero(~np.isnan(values), axis=-1)


def deviations(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's mean, and the deviations from it: 0 where there is no finite one."""
    with np.errstate(invalid="ignore"):
        mean = ratio(np.nansum(values, axis=-1), count(values))
        off = values - mean[:, None]
    varies = np.fmax.reduce(values, axis=-1) > np.fmin.reduce(values, axis=-1)
    return mean, np.where(np.isfinite(off) & varies[:, None], off, 0)


def centred(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return (score − its row's mean) √(n / (n − 1)), whose mean square is an unbiased variance."""
    n = np.maximum(np.count_nonzero(present, axis=-1, keepdims=True), 1)
    deviations = scores - scores.sum(axis=-1, keepdims=True) / n
    deviations *= present
    deviations *= np.sqrt(n / np.maximum(n - 1, 1))
    return deviations


def normalised(off: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows scaled to at most 1, and their scales: a diverging loss cannot be cubed."""
    scale = np.abs(off).max(axis=-1)
    return off / np.where(scale > 0, scale, 1)[:, None], scale


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's mean, the root of its sum of squared deviations, and its skewness."""
    mean, off = deviations(values)
    off, scale = normalised(off)
    squares = np.vecdot(off, off)
    skew = ratio(np.vecdot(off * off, off) * np.sqrt(count(values)), squares**1.5)
    return mean, scale * np.sqrt(squares), np.where(squares > 0, skew, 0)


def winsorised(values: np.ndarray, alpha: Any = 0.05) -> np.ndarray:
    """Return values, up to a constant, whose mean varies as the interquartile mean does.

    Plain winsorising drops each gap between neighbouring values that lies outside the quartiles,
    which would hide a hump or a step just beyond one. Here each gap shrinks by the root of its
    chance of lying inside, so that the variance is nearly that of a bootstrap. The method is ours.
    """

    def weights_for(n: np.ndarray, level: np.ndarray) -> np.ndarray:
        n, below = n[:, None], np.arange(1, values.shape[-1])
        inside = np.minimum(below, n - below) - n // 4 - 0.5  # in ranks, from the nearer quartile
        error = np.sqrt(ratio(np.abs(below * (n - below)), n))
        # A stricter level looks further out.
        reach = np.maximum(special.ndtri(level[:, None] / 2) / special.ndtri(0.025), 1) ** 2
        z = ratio(inside, np.where(inside < 0, reach, 1) * error)
        return np.where(z > -2, np.sqrt(special.ndtr(z)), 0)

    order = np.argsort(values, axis=-1)
    weights = once_per_pair(weights_for, *np.broadcast_arrays(count(values), alpha))
    with np.errstate(invalid="ignore"):
        gaps = np.diff(np.take_along_axis(values, order, -1), axis=-1) * weights
    gaps[weights == 0] = 0
    gaps[np.isnan(gaps)] = np.inf  # between two infinite values
    shrunk = np.zeros(values.shape)
    np.put_along_axis(shrunk, order[:, 1:], np.cumsum(gaps, axis=-1), axis=-1)
    return np.where(np.isnan(values), np.nan, shrunk)


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """Return the mean without the lowest and the highest ⌊n / 4⌋ values."""
    n, rank = count(values)[..., None], np.arange(values.shape[-1])
    kept = (rank >= n // 4) & (rank < n - n // 4)
    with np.errstate(invalid="ignore"):
        return ratio(np.sum(np.sort(values, axis=-1), axis=-1, where=kept), kept.sum(axis=-1))


def mean_interval(values: np.ndarray, alpha: Any, skewed: bool = True) -> Interval:
    mean, spread, skew = moments(values)
    if not skewed:
        return _student(mean, spread, 0, count(values), alpha, "Student's t")
    return _student(mean, spread, skew, count(values), alpha, "Student's t, widened for skew")


def iqm_interval(values: np.ndarray, alpha: Any) -> Interval:
    """As for any trimmed mean, the error is that of the winsorised mean over the share kept."""
    n, value = count(values), interquartile_mean(values)
    _, spread, skew = moments(winsorised(values, alpha))
    spread *= ratio(n, n - 2 * (n // 4))
    result = _student(value, spread, skew, n, alpha, "winsorised t, widened for skew")
    # A middle half that is tied or infinite has no variance, but lies between the quartiles.
    if (flat := (spread == 0) & (n > 1)).any():
        level = np.broadcast_to(alpha, n.shape)[flat]
        result.lower[flat] = quantile(values[flat], 0.25, level).lower
        result.upper[flat] = quantile(values[flat], 0.75, level).upper
    return result


def _student(
    value: np.ndarray, spread: np.ndarray, skew: Any, n: np.ndarray, alpha: Any, method: str
) -> Interval:
    """Return t limits, with the one on the long side moved out by Johnson's correction.

    That is g (2t² + 1) / (6√n) standard errors for a skewness g: the first term of the
    Cornish–Fisher expansion of t (Johnson 1978).
    """
    error = ratio(spread, np.sqrt(n * (n - 1)))
    t = special.stdtrit(n - 1, 1 - alpha / 2)
    shift = ratio(skew * (2 * t**2 + 1), 6 * np.sqrt(n))
    lower = value - error * (t - np.minimum(shift, 0))
    upper = value + error * (t + np.maximum(shift, 0))
    result = Interval(value, lower, upper, 1 - alpha, method)
    return result.unbounded_unless(n > 1, alpha).where(~np.isnan(value))


def pass_cochrans_rule(values: np.ndarray) -> np.ndarray:
    """Whether a row's mean is nearly normal, as it has more than 28 + 25·skewness² values."""
    _, spread, skew = moments(values)
    return (count(values) > FEWEST_FOR_SKEW + 25 * skew**2) & (spread > 0)


def rule_out_skew(values: np.ndarray) -> np.ndarray:
    """Whether the values pass Cochran's rule, or are more even than very skewed ones would be.

    Fewer than 2 in 100 samples of the log-normal in `unseen_misses` are so even.
    """
    n = count(values)
    _, spread, skew = moments(values)
    even = np.abs(skew) < np.minimum((n - FEWEST_EVEN) / 20, 1)
    return (even | (n > FEWEST_FOR_SKEW + 25 * skew**2)) & (spread > 0)


def unseen_misses(n: np.ndarray, alpha: Any, tail: float) -> np.ndarray:
    """Return how much more often than `alpha` an interval misses if the values are very skewed.

    No interval can allow for values that the sample lacks. A third of them may lie in a far hump,
    which n runs miss with the chance (⅔)ⁿ. Or they may be log-normal with σ = 1.5: simulated
    misses then stay below `tail`·α^0.3 / √(n + 3), where `tail` depends on the method. The bound
    is ours, and the calibration report checks it.
    """
    return np.maximum((2 / 3) ** n, tail * alpha**0.3 / np.sqrt(n + 3))
