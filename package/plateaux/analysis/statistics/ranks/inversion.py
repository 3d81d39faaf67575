"""Estimates and limits as the slopes at which a test of the residuals changes its answer."""

from collections.abc import Callable

import numpy as np

from plateaux.analysis.statistics.ranks.gehan import LogTimes

# From the residuals of some rows, and the numbers of those rows: a statistic of about unit size
# that falls as the slope grows, and the largest size of it that the test accepts.
Test = Callable[[LogTimes, np.ndarray], tuple[np.ndarray, np.ndarray | float]]

_TOLERANCE = 1e-8  # of the search, on the scale of log time
_ROUNDING, _ANY_SIZE = 1e-13, 1e9  # stand for 0 and infinity in the search
_LOPSIDED = np.sqrt(1.1)  # keeps the search off round slopes, at which runs tie


def accepted_slopes(
    test: Test, x: np.ndarray, for_lower: LogTimes, for_upper: LogTimes, reach: float = 1
) -> np.ndarray:
    """Return the lowest and the highest slope of log time on `x` that `test` accepts, by row.

    Each end may have its own reading of the times. It is infinite if it lies beyond `reach` times
    the steepest slope between two runs.
    """
    from scipy.optimize.elementwise import find_root

    count = len(for_lower.value)
    logs = LogTimes(*map(np.concatenate, zip(for_lower, for_upper, strict=True)))
    sign = np.repeat([1, -1], count)  # the upper end is the lower one of the mirrored problem

    def excess(slope: np.ndarray, rows: np.ndarray) -> np.ndarray:
        statistic, accepted = test(logs.select(rows).less(sign[rows] * slope, x), rows % count)
        return sign[rows] * statistic - np.minimum(accepted, _ANY_SIZE) - _ROUNDING

    values = logs.value.reshape(2 * count, -1)
    top = np.max(values, axis=-1, where=np.isfinite(values), initial=-np.inf)
    bottom = np.min(values, axis=-1, where=np.isfinite(values), initial=np.inf)
    farthest = reach * (np.maximum(top - bottom, 0) + 1) / np.diff(np.unique(x)).min()
    root = find_root(
        excess,
        (-farthest, farthest * _LOPSIDED),
        args=(np.arange(2 * count),),
        tolerances={"xatol": _TOLERANCE / np.ptp(x), "xrtol": 0},
    )
    found = np.where(root.success, root.x, np.copysign(np.inf, root.f_bracket[0]))
    return (sign * found).reshape(2, count)


def balancing_slope(
    statistic: Callable[[LogTimes, np.ndarray], np.ndarray],
    x: np.ndarray,
    logs: LogTimes,
    reach: float = 1,
) -> np.ndarray:
    """Return the middle of the slopes at which `statistic` is 0; NaN if that is all of them."""
    ends = accepted_slopes(lambda e, rows: (statistic(e, rows), 0), x, logs, logs, reach)
    with np.errstate(invalid="ignore"):
        return ends.mean(axis=0)
