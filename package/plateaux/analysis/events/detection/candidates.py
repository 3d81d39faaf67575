"""Candidates for transitions: where a fit speeds up after a plateau.

Start-ups, exponentials, power laws and their sums only ever slow down, even on a logarithmic axis.
A transition is a peak of the speed, which leaves the fit clear of its greatest convex minorant:
the highest convex curve that stays below it.
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at, last_true, ratio
from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.fit import Fit
from plateaux.analysis.events.detection.noise import standard_error

_WIDTHS = (1, 2, 4, 8, 16, 32)  # bins to either side; the last spans most of a run's age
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
    plateaus = _plateaus(fit, speeds)
    begin, end = _fast_part(fit, speeds.sure, origin, plateaus)
    clearance = _clearance(fit, origin, Falls(plateaus.run, begin, end))
    # A straight fall from the first record speeds up on a logarithmic axis, but has no plateau.
    kept = (clearance > constants.CLEARANCE) & (begin > 1)
    # A mere bend in a fall does not split it in two.
    is_first = np.diff(plateaus.run[kept], prepend=-1) > 0
    kept[kept] = is_first | (clearance[kept] > 2 * constants.CLEARANCE)

    # A fall that is dropped leaves its bins to the one before it, so the fast parts are found anew.
    plateaus = _up_to_next(fit, plateaus.run[kept], plateaus.start[kept])
    run, time = plateaus.run, fit.bins.time[plateaus.run]
    begin, end = (at(time, x)[:, None] for x in _fast_part(fit, speeds.sure, origin, plateaus))
    reach = (end - begin) / _TIE
    start = np.maximum((time <= begin - reach).sum(axis=1) - 1, plateaus.start)
    stop = np.minimum((time < end + reach).sum(axis=1), plateaus.stop)
    is_linear = np.isnan(origin[run])
    return Falls(run, np.where(is_linear, start, _top_of_cliff(fit, Falls(run, start, stop))), stop)


def _speeds(fit: Fit, origin: np.ndarray) -> Speeds:
    """Take the speed over the shortest window in which the fall stands out of the noise.

    At each gap between bins, the mean of 1, 2, 4, ... bins before it is set against that of as many
    after it. That is Lepski's (1990) choice of a bandwidth. A window in which the fall does not
    stand out still bounds the speed from above.
    """
    size, age = fit.bins.size, fit.bins.age
    if (age == age[0]).all():  # runs on one grid share the work on it
        size, age = size[:1], age[:1]
    height = fit.level - fit.level[:, -1:]
    counts, ages, heights = (_sums(size * x) for x in (1, age, height))
    noise = np.maximum(fit.noise[:, 1:], fit.noise[:, :-1])
    logarithmic, unit_at_end = ~np.isnan(origin), _unit(fit.level[:, -1:], origin)

    at_most = np.full(noise.shape, np.inf)
    clear = np.zeros(noise.shape, bool)
    with np.errstate(all="ignore"):  # past a run's end the windows are empty
        for width in _WIDTHS:
            count = _windows(counts, width)
            middle, level = _windows(ages, width) / count, _windows(heights, width) / count
            variance = standard_error(1.0, count) ** 2
            before, after = np.s_[:, :-width], np.s_[:, width:]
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
    return np.cumsum(np.pad(values, [(0, 0), (_WIDTHS[-1],) * 2])[:, ::-1], axis=1)[:, ::-1]


def _windows(sums: np.ndarray, width: int) -> np.ndarray:
    """Return the sums over `width` bins that end at each bin, and go on past the last."""
    pad, stop = _WIDTHS[-1], sums.shape[1] - _WIDTHS[-1]
    return sums[:, pad + 1 - width : stop] - sums[:, pad + 1 : stop + width]


def _plateaus(fit: Fit, speeds: Speeds) -> Falls:
    """Return the stretch from the slowest bin of each plateau that a fall follows, to the next.

    This is a switch with hysteresis. A run rests until its speed is `SPEED_RATIO` times the lowest
    since it came to rest, and then falls until the speed is that many times below its peak. The
    loop goes through the bins, for all runs at once.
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
    return _up_to_next(fit, *np.nonzero(left))


def _up_to_next(fit: Fit, run: np.ndarray, start: np.ndarray) -> Falls:
    """Return stretches that each stop at the next `start` of their run, or at its last bin."""
    has_next = np.diff(run, append=-1) == 0
    return Falls(run, start, np.where(has_next, np.roll(start, -1), fit.bins.last[run]))


def _fast_part(
    fit: Fit, speed: np.ndarray, origin: np.ndarray, stretches: Falls
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bins between which the fall in each stretch is near its peak speed."""
    run, start, stop = stretches
    position = np.arange(speed.shape[1])
    own = (position >= start[:, None]) & (position < stop[:, None])
    speed = np.where(own, speed[run], 0)
    fast = speed > speed.max(axis=1, keepdims=True) / constants.SPEED_RATIO
    begin, end = fast.argmax(axis=1), last_true(fast) + 1
    # On a logarithmic axis only the end of a straight fall is fast, yet all of it belongs.
    level, time = fit.level[run], fit.bins.time[run]
    pace = ratio(at(level, begin) - at(level, end), at(time, end) - at(time, begin))
    fast |= speed * _unit(level[:, 1:], origin[run, None]) > constants.STEADY * pace[:, None]
    return fast.argmax(axis=1), end


def _top_of_cliff(fit: Fit, falls: Falls) -> np.ndarray:
    """Return the top of the cliff where a fall opens with a long slide, and else its start.

    Such a slide can lose more than the cliff does, yet on a logarithmic axis it is the plateau.
    The cliff is the steepest chord to the foot of the fall, and reaches back while it stays steep.
    """
    run, start, stop = falls
    level, position = fit.level[run], np.arange(fit.level.shape[1])
    age = fit.bins.age[run]
    low = at(level, stop) + constants.FOOT * (at(level, start) - at(level, stop))
    foot = (level > low[:, None]).sum(axis=1)
    height, lead = level - at(level, foot)[:, None], at(age, foot)[:, None] - age
    error = fit.bin_error(run, slice(None))
    own = (position >= start[:, None]) & (position < foot[:, None])
    slope = np.where(own, ratio(height - 2 * error, lead), 0)  # at least, as luck makes steps
    steepest = slope.max(axis=1)
    gentle = height < constants.STEADY * steepest[:, None] * lead
    top = last_true(own & gentle & (position < slope.argmax(axis=1)[:, None]))

    slide, duration = at(level, start) - at(level, top), at(age, top) - at(age, start)
    is_long = at(lead, start) > constants.STEP_WIDTH * at(age, foot)
    # Over a few records, any uneven fall has a steeper part.
    is_real = (top >= start + constants.HELD_BINS) & (slide > constants.FAR_BEYOND * at(error, top))
    is_slow = constants.CLIFF * slide < steepest * duration
    return np.where(is_long & is_real & is_slow, top, start)


def _clearance(fit: Fit, origin: np.ndarray, falls: Falls) -> np.ndarray:
    """Return a lower limit of the fit's height above its convex minorant, as a share of the fall.

    The minorant reaches the end of a fall along the flattest chord from any point before it.
    """
    run, begin, end = falls
    size, noise, position = fit.bins.size[run], fit.noise[run], np.arange(fit.level.shape[1])
    level, time = on_axis(fit.level, origin[:, None])[run], fit.bins.time[run]
    height, lead = level - at(level, end)[:, None], at(time, end)[:, None] - time
    chords = np.where(position <= begin[:, None], ratio(height, lead), np.inf)
    along_chord = (position >= chords.argmin(axis=1)[:, None]) & (position < end[:, None])
    with np.errstate(all="ignore"):  # a fall with no clearance gets NaN
        clearance = np.where(along_chord, height - chords.min(axis=1, keepdims=True) * lead, 0)
        top, highest = clearance.argmax(axis=1), clearance.max(axis=1)
        records = np.vecdot(clearance > highest[:, None] / 2, size)
        error = standard_error(at(noise, top), records) / _unit(fit.level[run, top], origin[run])
        share = (highest - constants.SIGNIFICANCE_OF_PICKED * error) / at(height, begin)
    # The last few records can be low by chance.
    error_after = standard_error(at(noise, end), np.vecdot(position >= end[:, None], size))
    fall = fit.level[run, begin] - fit.level[run, end]
    return np.where(fall > constants.SIGNIFICANCE * error_after, share, 0)
