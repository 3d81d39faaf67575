"""Find where curves leave a plateau, and measure the fall.

Exponentials, power laws and their sums all slow down as they go: they are convex. A transition is
the opposite, a shoulder, where a curve that was nearly level starts to fall fast.
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._metrics import Metric
from plateaux.analysis._rows import at
from plateaux.analysis._smoothing import OCTAVE, Curves

# The spans of a plateau and of the fall after it, and the breadth of each average, in bins.
_SCALES = ((4, 4, 2), (8, 6, 2), (16, 8, 4), (12, 12, 4), (24, 14, 8), (32, 24, 8))
_ACCELERATION = 3  # a fall that starts like t², as after a warm-up, speeds up about this much
_PLATEAU_RECORDS = 3
_FALL_ERRORS, _SHOULDER_ERRORS = 4.0, 2.5  # in standard errors
_SHELF = OCTAVE // 4  # a level lasts for this many bins, 19% of the time so far
_REACH = 20  # and is sought no further than this from the transition
_NEVER = 2**30


class Fall(NamedTuple):
    """One fall of each run, from `before` at the bin `start` to `after` at the bin `stop`."""

    found: np.ndarray
    before: np.ndarray
    after: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    def where(self, condition: np.ndarray, other: "Fall") -> "Fall":
        return Fall(*(np.where(condition, a, b) for a, b in zip(self, other, strict=True)))

    def passing(self, curves: Curves, share: float) -> np.ndarray:
        """Return the record at which `share` of the fall is over."""
        size = self.before - self.after
        start, stop = (np.where(self.found, x, 0) for x in (self.start, self.stop))
        return curves.crossing(self.before - share * size, size, start, stop)


class Shoulders:
    """Every place at which a run leaves a plateau, at the finest scale that shows it."""

    def __init__(self, curves: Curves, metric: Metric) -> None:
        self._curves = curves
        self._span = np.full(curves.level.shape, _NEVER)
        for plateau, span, breadth in reversed(_SCALES):
            self._span[_is_shoulder(curves, metric, plateau, span, breadth)] = span + breadth - 1

    def first(self, allowed: np.ndarray) -> Fall:
        """Return the fall that is over first, of those that start in an `allowed` bin."""
        curves = self._curves
        end = np.where(allowed, self._span, _NEVER) + np.arange(self._span.shape[1])
        start = end.argmin(axis=1)
        found = at(end, start) < _NEVER
        stop = np.where(found, at(end, start), start)
        fall = Fall(found, at(curves.level, start), at(curves.level, stop), start, stop + 1)
        # The shoulder shows only the top of a wide fall: move to its middle.
        for _ in range(3):
            fall = _between_levels(curves, fall)
        return fall._replace(found=found & (fall.before > fall.after))


def _is_shoulder(
    curves: Curves, metric: Metric, plateau: int, span: int, breadth: int
) -> np.ndarray:
    """Test each bin by three averages: a on the plateau, b at its end, and c after the fall."""
    bins = curves.level.shape[1]
    margin = plateau + span + breadth
    starts = [margin - plateau - breadth + 1, margin - breadth + 1, margin + span]

    def averages(values: np.ndarray) -> list[np.ndarray]:
        total = values[:, np.clip(np.arange(-margin, bins + margin + breadth), 0, bins - 1)]
        for shift in 2 ** np.arange(breadth.bit_length() - 1):
            total = total[:, shift:] + total[:, :-shift]
        return [total[:, start : start + bins] / breadth for start in starts]

    a, b, c = averages(curves.level)
    fall = b - c
    result = fall >= metric.least_fall(b)
    result &= (fall > 0) & (curves.edges[1:] >= _PLATEAU_RECORDS)
    run, k = np.nonzero(result)
    a, b, c, fall = a[run, k], b[run, k], c[run, k], fall[run, k]
    early, middle, late = (age[run, k] for age in averages(curves.age))
    lever = (middle - early) / (late - early)
    bulge = b - (a + lever * (c - a))  # the height of b above the straight line from a to c

    def variance(first: np.ndarray, length: int) -> np.ndarray:
        low, high = (curves.edges[np.clip(x, 0, bins)] for x in (first, first + length))
        records = np.minimum(high, curves.count[run]) - low
        return curves.noise[run, k] ** 2 / np.maximum(records / curves.memory[run, 0], 1)

    var_a, var_b, var_c = (variance(k + start - margin, breadth) for start in starts)
    if metric.kind == "loss":
        var_c = var_c * np.maximum(c / b, 0.5) ** 2
    lowest = np.minimum.accumulate(curves.held, axis=1)[run, k]
    result[run, k] = (
        (lever > 0)
        & (fall * lever >= _ACCELERATION * (a - b) * (1 - lever))
        & (bulge**2 >= _SHOULDER_ERRORS**2 * (var_b + (1 - lever) ** 2 * var_a + lever**2 * var_c))
        & (((a + b) / 2 - c) ** 2 >= _FALL_ERRORS**2 * ((var_a + var_b) / 4 + var_c))
        # Coming back from a spike or a hump is no learning.
        & (lowest - c >= metric.least_fall(lowest) / 2)
    )
    return result


def _between_levels(curves: Curves, fall: Fall) -> Fall:
    """Walk outwards from the middle of a fall to the nearest level on each side."""
    size = fall.before - fall.after
    bins = np.arange(curves.level.shape[1])
    inside = (bins >= fall.start[:, None]) & (bins < fall.stop[:, None])
    above = inside & (curves.held > (fall.before - size / 2)[:, None])
    middle = fall.start + np.count_nonzero(above, axis=1)
    before, start = _nearest_level(curves, middle - 1, -1, size)
    after, stop = _nearest_level(curves, middle, 1, size)
    return Fall(fall.found, before, after, np.maximum(start, 0), stop + 1)


def _nearest_level(
    curves: Curves, origin: np.ndarray, way: int, size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the height and far end of the first level stretch, or else of the most level one."""
    path = at(curves.held, origin[:, None] + way * np.arange(_REACH + _SHELF + 1))
    drop = way * (path[:, :-_SHELF] - path[:, _SHELF:])
    offset = np.maximum(drop, 0.03 * size[:, None]).argmin(axis=1)
    shelf = origin[:, None] + way * (offset[:, None] + np.arange(1, _SHELF + 2))
    return np.sort(at(curves.level, shelf))[:, _SHELF // 2], shelf[:, -1]
