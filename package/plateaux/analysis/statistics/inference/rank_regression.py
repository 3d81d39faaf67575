"""The slope of log time on one covariate, by Gehan's scores. Arrays are (cell, level, seed)."""

from collections.abc import Callable

import numpy as np

from plateaux.analysis._arrays import at, ratio
from plateaux.analysis.statistics.inference.gehan import LogTimes, Ranking, centred
from plateaux.analysis.statistics.inference.sample import Sample

_TOLERANCE = 1e-5  # of the search, on the scale of log time


def statistic(logs: LogTimes, x: np.ndarray, paired: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum over pairs of runs of their gap in x times ±1, if one is known slower.

    The second result is its variance, with the runs of one seed taken as dependent if `paired`.
    """
    ranking = Ranking(logs)
    shares = x[:, None] * ranking.scores() - ranking.scores(x[:, None])
    parts = centred(shares, logs)
    parts = parts.sum(axis=1) if paired else parts.reshape(len(parts), -1)
    return shares.sum(axis=(1, 2)) / 2, np.vecdot(parts, parts)


def fit(
    sample: Sample, x: np.ndarray, critical: np.ndarray, studentised: np.ndarray, paired: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the slope at which the statistic is 0, and the limits of those it does not reject.

    It rejects beyond `critical`: a number of standard errors in the cells that are `studentised`.
    A slope that the data bounds on one side only is infinite, and one that it leaves free is NaN.

    A sweep spans the whole record, so some levels learn in just one or two of its gaps. Each limit
    therefore puts every run at the end of its gap that is the worst for that limit.
    """

    def total(residuals: LogTimes, x: np.ndarray, _: np.ndarray) -> np.ndarray:
        return Ranking(residuals).scores().sum(axis=-1) @ x

    def excess(residuals: LogTimes, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        value, variance = statistic(residuals, x, paired)
        return value - critical[rows] * np.where(studentised[rows], np.sqrt(variance), 1)

    # The upper ends are the lower ends of the mirrored problem.
    logs = LogTimes.of(sample)
    first, last = _lowest(total, logs, x), -_lowest(total, logs, -x)
    with np.errstate(invalid="ignore"):
        slope = (first + last) / 2
    side = x - ratio(logs.n @ x, logs.n.sum(axis=-1))[:, None]
    lower = _lowest(excess, _earlier(sample, side > 0), x)
    upper = -_lowest(excess, _earlier(sample, side < 0), -x)
    return slope, np.fmin(lower, slope), np.fmax(upper, slope)


def _earlier(sample: Sample, levels: np.ndarray) -> LogTimes:
    """Move the runs of some `levels` back to the record before the one that saw them learn."""
    duration = np.maximum(sample.duration - sample.resolution * levels[..., None], 0)
    return LogTimes.of(sample._replace(duration=duration))


def _lowest(excess: Callable, logs: LogTimes, x: np.ndarray) -> np.ndarray:
    """Find the lowest slope at which `excess`, a falling step function, is no longer positive."""
    from scipy.optimize.elementwise import find_root

    def at_slope(slope: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return excess(logs.select(rows).less(slope, x), x, rows) - rounding

    rounding = 1e-13 * logs.value[0].size ** 2 * np.ptp(x)
    finite = np.isfinite(logs.value)
    top = np.max(logs.value, axis=(1, 2), where=finite, initial=-np.inf)
    bottom = np.min(logs.value, axis=(1, 2), where=finite, initial=np.inf)
    reach = (np.maximum(top - bottom, 0) + 0.1) / np.diff(np.unique(x)).min()
    # The lopsided bracket keeps the search off round slopes, at which runs tie.
    root = find_root(
        at_slope,
        (-reach, reach * np.sqrt(1.1)),
        args=(np.arange(len(reach)),),
        tolerances={"xatol": _TOLERANCE / np.ptp(x), "xrtol": 0},
    )
    (low, high), (first, _) = root.bracket, root.f_bracket
    step = np.minimum(low + _next_crossing(logs.less(low, x), x), high)
    return np.where(root.success, step, np.copysign(np.inf, first))


def _next_crossing(residuals: LogTimes, x: np.ndarray) -> np.ndarray:
    """Return how much the slope must grow for two runs to change places."""
    rows = residuals.value.reshape(len(residuals.value), -1)
    order = np.argsort(rows, axis=-1)
    closing = np.diff(x[order // residuals.value.shape[-1]], axis=-1)
    with np.errstate(invalid="ignore"):
        waits = ratio(np.diff(at(rows, order), axis=-1), closing)
    return np.fmin.reduce(waits, axis=-1, where=closing > 0, initial=np.inf)
