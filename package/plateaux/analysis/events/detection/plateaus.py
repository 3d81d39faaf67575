"""Find where curves leave a plateau, and measure the fall.

Exponentials, power laws and their sums all slow down as they go: they are convex. A transition is
the opposite, a shoulder, where a curve that was nearly level starts to fall fast.
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at
from plateaux.analysis.events.detection.metrics import Metric
from plateaux.analysis.events.detection.smoothing import OCTAVE, Curves


class _Scale(NamedTuple):
    """Three stretches, in bins from the end of a plateau: on it, at its end, and after the fall."""

    early: range
    last: range
    after: range


_SCALES = (
    _Scale(range(-5, -3), range(-1, 1), range(4, 6)),
    _Scale(range(-13, -5), range(-3, 1), range(4, 6)),
    _Scale(range(-31, -15), range(-7, 1), range(3, 7)),
    _Scale(range(-17, -9), range(-3, 1), range(10, 14)),
    _Scale(range(-35, -19), range(-7, 1), range(10, 14)),
    _Scale(range(-39, -23), range(-7, 1), range(22, 30)),
)
_ACCELERATION = 3  # a fall that starts like t², as after a warm-up, speeds up about this much
_PLATEAU_RECORDS = 3
_FALL_ERRORS, _SHOULDER_ERRORS = 4.0, 2.0  # in standard errors
_SHELF = OCTAVE // 4  # a level lasts for this many bins, 19% of the time so far
_REACH = 20  # and is sought no further than this from the transition
_PAUSE = 0.4  # a fall has not paused while each such stretch adds this share of it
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
        self._curves, self._metric = curves, metric
        self._span = np.full(curves.level.shape, _NEVER)
        # Coming back from a spike or a hump is no learning, so no level counts that lies above
        # an earlier one. The first record is passed over, as nothing can show it to be a spike.
        error = curves.noise.error(np.diff(curves.edges))
        ceiling = np.where(curves.edges[:-1] > 1, curves.held + 1.5 * error, np.inf)
        level = np.minimum(curves.level, np.minimum.accumulate(ceiling, axis=1))
        spikes = _Averages(curves.spiking + curves.level - level).over(range(-11, 5))
        # Where a spike hides the curve, its level is uncertain by more than the noise.
        hidden = np.minimum(spikes, 0.1 * np.abs(level))
        levels, ages = _Averages(level), _Averages(curves.age)
        for scale in reversed(_SCALES):
            self._span[_shoulders(curves, metric, levels, ages, hidden, scale)] = scale.after[-1]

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
            better = _between_levels(curves, fall)
            # Noise on a long slope can pass for levels, but they are then close together.
            large = better.before - better.after >= 0.75 * self._metric.least_fall(better.before)
            fall = better.where(large, fall)
        return fall._replace(found=found & (fall.before > fall.after))


class _Averages:
    """Moving averages over 1, 2, 4, 8 or 16 bins; the end bins repeat beyond the ends."""

    _MARGIN = 40

    def __init__(self, values: np.ndarray) -> None:
        self._bins = values.shape[1]
        self._means = {1: np.pad(values, [(0, 0), (self._MARGIN, self._MARGIN)], mode="edge")}
        for half in (1, 2, 4, 8):
            mean = self._means[half][:, half:] + self._means[half][:, :-half]
            self._means[2 * half] = np.multiply(mean, 0.5, out=mean)

    def over(self, stretch: range) -> np.ndarray:
        start = self._MARGIN + stretch.start
        return self._means[len(stretch)][:, start : start + self._bins]


def _shoulders(
    curves: Curves,
    metric: Metric,
    levels: _Averages,
    ages: _Averages,
    hidden: np.ndarray,
    scale: _Scale,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the runs and bins at which the averages a, b and c of `scale` form a shoulder."""
    a, b, c = (levels.over(stretch) for stretch in scale)
    fall = b - c
    half = fall / 2
    shaped = (fall > metric.least_fall(b)) & (a - b <= half) & (levels.over(range(1)) > b - half)
    run, k = np.divmod(np.flatnonzero(shaped & (curves.edges[1:] >= _PLATEAU_RECORDS)), b.shape[1])
    a, b, c = a[run, k], b[run, k], c[run, k]
    early, middle, late = (ages.over(stretch)[run, k] for stretch in scale)
    lever = (middle - early) / (late - early)
    bulge = b - (a + lever * (c - a))  # the height of b above the straight line from a to c

    var_a, var_b, var_c = (_variance(curves, run, k, stretch) for stretch in scale)
    var_b += hidden[run, k] ** 2
    # The more independent records there are, the more chances noise has had.
    recent = curves.edges[k + 1] - curves.edges[np.maximum(k - 2 * OCTAVE, 0)]
    chances = np.clip(recent / curves.noise.memory[run, 0] / 4, 1, 64)
    errors = _SHOULDER_ERRORS + 0.4 * np.log2(chances)
    real = (
        (lever > 0)
        & ((b - c) * lever >= _ACCELERATION * (a - b) * (1 - lever))
        & (b - c >= metric.least_fall(b) + np.sqrt(var_b + var_c))
        & (bulge >= errors * np.sqrt(var_b + (1 - lever) ** 2 * var_a + lever**2 * var_c))
        & ((a + b) / 2 - c >= metric.caution * _FALL_ERRORS * np.sqrt((var_a + var_b) / 4 + var_c))
    )
    return run[real], k[real]


def _variance(curves: Curves, run: np.ndarray, k: np.ndarray, stretch: range) -> np.ndarray:
    """Return the variance of the average over `stretch` from the bins `k` of the runs `run`."""
    last_bin, memory = curves.last_bin[run], curves.noise.memory[run, 0]
    first = curves.edges.take(k + stretch.start, mode="clip")
    records = curves.edges.take(np.minimum(k + stretch.stop, last_bin), mode="clip") - first
    repeated = np.clip(
        (k + stretch.stop - last_bin) / len(stretch), 0, 1
    )  # the last record's share
    share = np.maximum(memory / np.maximum(records, memory), repeated**2)
    centre = np.clip(k + stretch[len(stretch) // 2], 0, last_bin)
    return share * curves.noise.deviation[run, centre] ** 2


def _between_levels(curves: Curves, fall: Fall) -> Fall:
    """Walk outwards from the middle of a fall to the nearest level on each side."""
    size = fall.before - fall.after
    bins = np.arange(curves.level.shape[1])
    inside = (bins >= fall.start[:, None]) & (bins < fall.stop[:, None])
    top, middle, foot = (
        fall.start + (inside & (curves.held > (fall.before - share * size)[:, None])).sum(axis=1)
        for share in (0.15, 0.5, 0.85)
    )
    # A pause that is shorter than the fall itself is part of it.
    lasting = np.clip(foot - top, _SHELF, 3 * _SHELF)
    before, start = nearest_level(curves, middle - 1, -1, size, lasting)
    after, stop = nearest_level(curves, middle, 1, size, lasting)
    return Fall(fall.found, before, after, np.maximum(start, 0), stop + 1)


def nearest_level(
    curves: Curves, origin: np.ndarray, way: int, size: np.ndarray, lasting: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the height and the far bin of the first stretch from `origin` that is level.

    It is level if, over `lasting` bins, it changes by little beside a fall of `size`. If there is
    none, the most level one serves, unless the fall goes on without a pause: then it is followed.
    """
    bins = origin[:, None] + way * np.arange(_REACH + 1)
    path = at(curves.held, bins)
    drop = way * (path - at(curves.held, bins + way * np.reshape(lasting, (-1, 1))))
    size = np.abs(size)[:, None]
    steeper_next = np.diff(drop, append=-np.inf) >= 0
    level = drop <= np.where(steeper_next, 0.1, 0.03) * size
    too_far = way * (path[:, :1] - path) > 1.25 * size  # past another transition
    near = np.where(too_far, np.inf, np.where(level, -np.inf, drop))
    goes_on = (way > 0) & (near > _PAUSE * size).all(axis=1)
    onward = np.where(level.any(axis=1), level.argmax(axis=1), _REACH)
    offset = np.where(goes_on, onward, near.argmin(axis=1))
    shelf = origin[:, None] + way * (offset[:, None] + np.arange(1, _SHELF + 2))
    return np.sort(at(curves.level, shelf))[:, _SHELF // 2], shelf[:, -1]
