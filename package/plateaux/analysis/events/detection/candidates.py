"""Where a fit speeds up after a plateau.

Start-ups, exponentials, power laws and their sums only ever slow down, even on a logarithmic axis.
A transition is a peak of the speed, which leaves the fit clear of its greatest convex minorant.
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at, last_true, ratio
from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.fit import Fit
from plateaux.analysis.events.detection.noise import standard_error

_SCALES = (1, 2, 4, 8, 16, 32)  # bins to either side; the last spans most of a run's age
_STEADY = 0.8  # the share of its mean pace that a straight fall keeps, allowing for noise
_FOOT = 0.15  # the share of a fall that is left at its foot, where its tail begins
_TIE = 1 + 1e-6  # keeps rounding from deciding the ties of an even grid


class Falls(NamedTuple):
    """Stretches of runs, each from the bin `start` to the bin `stop`, in order."""

    run: np.ndarray
    start: np.ndarray
    stop: np.ndarray


class Speeds(NamedTuple):
    """How fast the fit falls from each bin to the next."""

    sure: np.ndarray  # 0 where no fall stands out of the noise
    at_most: np.ndarray


def on_axis(level: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Return the logarithm of the distance from `origin`, or the level itself where that is NaN."""
    return np.where(np.isnan(origin), level, np.log(level - origin))


def _unit(level: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Return the change of the level that makes one unit of `on_axis`."""
    return np.where(np.isnan(origin), 1, level - origin)


def find_candidates(fit: Fit, origin: np.ndarray) -> Falls:
    """Find each transition, and the bins at which to read the levels around it.

    The levels are read as long before and after the fast part as that lasts, but no further out
    than the slowest points of its two plateaus. `origin` is that of each run's logarithmic axis,
    or NaN for a linear one.
    """
    if fit.level.shape[1] == 1:
        return Falls(*np.zeros((3, 0), int))
    speeds = _speeds(fit, origin[:, None])
    run, slowest = _plateaus(speeds)
    begin, end = _fast_part(fit, speeds.sure, origin, run, slowest)
    clearance = _clearance(fit, origin, run, begin, end)
    # A straight fall from the first record speeds up on a logarithmic axis, but has no plateau.
    real = (clearance > constants.CLEARANCE) & (begin > 1)
    # A mere bend in a fall does not split it in two.
    is_first = np.diff(run[real], prepend=-1) > 0
    real[real] = is_first | (clearance[real] > 2 * constants.CLEARANCE)

    # A fall that is dropped leaves its bins to the one before it, so the fast parts are found anew.
    run, slowest = run[real], slowest[real]
    time = fit.bins.time[run]
    begin, end = (at(time, x)[:, None] for x in _fast_part(fit, speeds.sure, origin, run, slowest))
    reach = (end - begin) / _TIE
    start = np.maximum((time <= begin - reach).sum(axis=1) - 1, slowest)
    stop = np.minimum((time < end + reach).sum(axis=1), _next(fit, run, slowest))
    falls = Falls(run, start, stop)
    return falls._replace(start=np.where(np.isnan(origin[run]), start, _past_slide(fit, falls)))


def _speeds(fit: Fit, origin: np.ndarray) -> Speeds:
    """Take the speed over the shortest window in which the fall stands out of the noise.

    At each gap between bins, the mean of 1, 2, 4, ... bins before it is set against that of as many
    after it. That is Lepski's (1990) choice of a bandwidth. Shorter windows give upper bounds.
    """
    size, time = fit.bins.size, fit.bins.time
    if (time == time[0]).all():  # runs on one grid share the work on it
        size, time = size[:1], time[:1]
    height = fit.level - fit.level[:, -1:]
    counts, times, heights = (_sums(size * x) for x in (1, time - time[:, :1], height))
    noise = np.maximum(fit.noise[:, 1:], fit.noise[:, :-1])
    logarithmic, unit_at_end = ~np.isnan(origin), _unit(fit.level[:, -1:], origin)

    at_most = np.full(noise.shape, np.inf)
    clear = np.zeros(noise.shape, bool)
    with np.errstate(all="ignore"):  # past a run's end the windows are empty
        for scale in _SCALES:
            count = _windows(counts, scale)
            middle, level = _windows(times, scale) / count, _windows(heights, scale) / count
            variance = standard_error(1.0, count) ** 2
            before, after = np.s_[:, :-scale], np.s_[:, scale:]
            fall = level[before] - level[after]
            margin = constants.SIGNIFICANCE * noise * np.sqrt(variance[before] + variance[after])
            unit = unit_at_end + logarithmic * level[before]
            speed = np.maximum(fall, margin) / ((middle[after] - middle[before]) * unit)
            np.fmin(at_most, speed, out=at_most, where=~clear)
            clear |= fall > margin
        # In single precision, speeds that are equal but for rounding compare equal in any unit.
        at_most = at_most.astype(np.float32)
    return Speeds(np.where(clear, at_most, 0), at_most)


def _sums(values: np.ndarray) -> np.ndarray:
    """Sum from each bin to the end, so that a large start-up costs later windows no precision."""
    return np.cumsum(np.pad(values, [(0, 0), (_SCALES[-1],) * 2])[:, ::-1], axis=1)[:, ::-1]


def _windows(sums: np.ndarray, scale: int) -> np.ndarray:
    """Return the sums over `scale` bins that end at each bin, and go on past the last."""
    pad, stop = _SCALES[-1], sums.shape[1] - _SCALES[-1]
    return sums[:, pad + 1 - scale : stop] - sums[:, pad + 1 : stop + scale]


def _plateaus(speeds: Speeds) -> tuple[np.ndarray, np.ndarray]:
    """Return the run and the slowest bin of each plateau that a fall follows.

    A run rests until its speed is `SPEED_RATIO` times the lowest since it came to rest, and then
    falls until the speed is that many times below its peak.
    """
    fast = np.ascontiguousarray(speeds.sure.T)
    # A plateau lasts for two intervals or more.
    slow = np.maximum(speeds.at_most.T[:-1], speeds.at_most.T[1:], order="C")
    runs = fast.shape[1]
    left = np.zeros(speeds.sure.shape, bool)
    resting, slowest = np.ones(runs, bool), np.zeros(runs, int)
    lowest, peak = np.full(runs, np.inf, fast.dtype), np.zeros(runs, fast.dtype)
    thresholds = fast[1:] / constants.SPEED_RATIO
    for position, threshold in enumerate(thresholds):
        leaves = np.flatnonzero(resting & (threshold > lowest))
        if len(leaves):
            left[leaves, slowest[leaves]] = True
            resting[leaves], lowest[leaves], peak[leaves] = False, np.inf, 0
        np.maximum(peak, threshold, out=peak)
        resting |= slow[position] < peak
        slower = resting & (slow[position] < lowest)
        np.copyto(lowest, slow[position], where=slower)
        slowest[slower] = position + 1
    run, slowest = np.nonzero(left)
    return run, slowest


def _next(fit: Fit, run: np.ndarray, slowest: np.ndarray) -> np.ndarray:
    """Return the slowest bin of the next plateau, or the run's last bin."""
    return np.where(np.diff(run, append=-1) == 0, np.roll(slowest, -1), fit.bins.last[run])


def _fast_part(
    fit: Fit, speed: np.ndarray, origin: np.ndarray, run: np.ndarray, slowest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bins between which the fall after each plateau is near its peak speed."""
    position = np.arange(speed.shape[1])
    own = (position >= slowest[:, None]) & (position < _next(fit, run, slowest)[:, None])
    speed = np.where(own, speed[run], 0)
    fast = speed > speed.max(axis=1, keepdims=True) / constants.SPEED_RATIO
    begin, end = fast.argmax(axis=1), last_true(fast) + 1
    # On a logarithmic axis only the end of a straight fall is fast, yet all of it belongs.
    level, time = fit.level[run], fit.bins.time[run]
    pace = ratio(at(level, begin) - at(level, end), at(time, end) - at(time, begin))
    fast |= speed * _unit(level[:, 1:], origin[run, None]) > _STEADY * pace[:, None]
    return fast.argmax(axis=1), end


def _past_slide(fit: Fit, falls: Falls) -> np.ndarray:
    """Return the top of the cliff where a fall opens with a long slide, and else its start.

    Such a slide can lose more than the cliff does, yet on a logarithmic axis it is the plateau.
    The cliff is the steepest chord to the foot of the fall, and reaches back while it stays steep.
    """
    run, start, stop = falls
    level, position = fit.level[run], np.arange(fit.level.shape[1])
    age = fit.bins.age[run]
    low = at(level, stop) + _FOOT * (at(level, start) - at(level, stop))
    foot = (level > low[:, None]).sum(axis=1)
    height, lead = level - at(level, foot)[:, None], at(age, foot)[:, None] - age
    error = fit.bin_error(run, slice(None))
    own = (position >= start[:, None]) & (position < foot[:, None])
    slope = np.where(own, ratio(height - 2 * error, lead), 0)  # at least, as luck makes steps
    steepest = slope.max(axis=1)
    gentle = height < _STEADY * steepest[:, None] * lead
    top = last_true(own & gentle & (position < slope.argmax(axis=1)[:, None]))

    slide, duration = at(level, start) - at(level, top), at(age, top) - at(age, start)
    is_long = at(lead, start) > constants.STEP_WIDTH * at(age, foot)
    is_real = (top > start) & (slide > constants.FAR_BEYOND * at(error, top))
    is_slow = constants.CLIFF * slide < steepest * duration
    return np.where(is_long & is_real & is_slow, top, start)


def _clearance(
    fit: Fit, origin: np.ndarray, run: np.ndarray, begin: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Return a lower limit of the fit's height above its minorant, as a share of the fall.

    The minorant reaches the end of a fall along the flattest chord from any point before it.
    """
    size, noise, position = fit.bins.size[run], fit.noise[run], np.arange(fit.level.shape[1])
    level, time = on_axis(fit.level, origin[:, None])[run], fit.bins.time[run]
    height, lead = level - at(level, end)[:, None], at(time, end)[:, None] - time
    slope = np.where(position <= begin[:, None], ratio(height, lead), np.inf)
    under = (position >= slope.argmin(axis=1)[:, None]) & (position < end[:, None])
    with np.errstate(all="ignore"):  # a fall with no clearance gets NaN
        clearance = np.where(under, height - slope.min(axis=1, keepdims=True) * lead, 0)
        top, highest = clearance.argmax(axis=1), clearance.max(axis=1)
        records = np.vecdot(clearance > highest[:, None] / 2, size)
        error = standard_error(at(noise, top), records) / _unit(fit.level[run, top], origin[run])
        share = (highest - constants.SIGNIFICANCE_OF_PICKED * error) / at(height, begin)
    # The last few records can be low by luck.
    luck = standard_error(at(noise, end), np.vecdot(position >= end[:, None], size))
    fall = fit.level[run, begin] - fit.level[run, end]
    return np.where(fall > constants.SIGNIFICANCE * luck, share, 0)
