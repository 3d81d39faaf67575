"""Estimates and confidence intervals by inverting a test.

If log time = slope × x + error, the residuals from the true slope do not depend on x. So the
estimate is the slope at which a test statistic of the residuals is 0, and the interval holds all
slopes that the test accepts. For Wilcoxon's statistic this is the estimate of Hodges and Lehmann
(1963), "Estimates of location based on rank tests", Annals of Mathematical Statistics 34.
"""

from collections.abc import Callable

import numpy as np

from plateaux.analysis.statistics.ranks.gehan import LogTimes

# Both take the residuals of some rows, and the numbers of those rows. A statistic is of about unit
# size, and falls as the slope grows. A test returns it with its critical value.
Statistic = Callable[[LogTimes, np.ndarray], np.ndarray]
Test = Callable[[LogTimes, np.ndarray], tuple[np.ndarray, np.ndarray | float]]

_TOLERANCE = 1e-8  # of the search, on the scale of log time
_ROUNDING, _ANY_SIZE = 1e-13, 1e9  # stand for 0 and infinity in the search
_LOPSIDED = np.sqrt(1.1)  # keeps the search off round slopes, at which runs tie


def point_estimate(
    statistic: Statistic, x: np.ndarray, logs: LogTimes, reach: float = 1
) -> np.ndarray:
    """Return the middle of the slopes at which `statistic` is 0; NaN if that is all of them."""

    def test(residuals: LogTimes, rows: np.ndarray) -> tuple[np.ndarray, float]:
        return statistic(residuals, rows), 0

    with np.errstate(invalid="ignore"):
        return confidence_limits(test, x, logs, logs, reach).mean(axis=0)


def confidence_limits(
    test: Test, x: np.ndarray, for_lower: LogTimes, for_upper: LogTimes, reach: float = 1
) -> np.ndarray:
    """Return the lowest and the highest slope that `test` accepts, as (2, row).

    Each limit may have its own reading of the times. It is infinite if it lies beyond `reach` times
    the steepest slope between two runs.
    """
    from scipy.optimize.elementwise import find_root  # slow to import

    # One search finds both limits, as the upper one is the lower one of the mirrored problem.
    count = len(for_lower.value)
    logs = LogTimes(*map(np.concatenate, zip(for_lower, for_upper, strict=True)))
    sign = np.repeat([1, -1], count)

    def excess(slope: np.ndarray, rows: np.ndarray) -> np.ndarray:
        unsolved = logs if len(rows) == 2 * count else logs.select(rows)
        statistic, critical = test(unsolved.residuals(sign[rows] * slope, x), rows % count)
        return sign[rows] * statistic - np.minimum(critical, _ANY_SIZE) - _ROUNDING

    values = logs.value.reshape(2 * count, -1)
    latest = np.max(values, axis=-1, where=np.isfinite(values), initial=-np.inf)
    earliest = np.min(values, axis=-1, where=np.isfinite(values), initial=np.inf)
    steepest = reach * (np.maximum(latest - earliest, 0) + 1) / np.diff(np.unique(x)).min()
    root = find_root(
        excess,
        (-steepest, steepest * _LOPSIDED),
        args=(np.arange(2 * count),),
        tolerances={"xatol": _TOLERANCE / np.ptp(x), "xrtol": 0},
    )
    limits = np.where(root.success, root.x, np.copysign(np.inf, root.f_bracket[0]))
    return (sign * limits).reshape(2, count)
