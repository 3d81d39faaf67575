"""Which falls of a run count as learning, and which of those are substantial."""

import numpy as np

from plateaux.analysis._arrays import at, weighted_median
from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.fit import Fit
from plateaux.analysis.events.detection.metrics import Metric
from plateaux.analysis.events.detection.noise import standard_error
from plateaux.analysis.events.detection.speed import Falls, find_falls, on_axis
from plateaux.analysis.events.detection.timing import Passage, time_passage

MAX_TRANSITIONS = 16
# On a straight fall, the half after the midpoint takes this share of the time from 10% to 90%.
_STRAIGHT = 0.5 / 0.8


def find_stages(fit: Fit, metric: Metric, chance: np.ndarray) -> dict[str, np.ndarray]:
    """Return each run's `Passage` fields and ``substantial`` as tables, and some of its levels.

    Column 0 of a table is the run's whole fall, and the others are its transitions in order; what
    does not count is NaN. `chance` is the loss of predicting the mean, or NaN. For each run there
    is also the ``start`` and the ``lowest`` level of its fit, its ``final`` level, its ``noise``,
    whether its opening ``may_be_start_up``, and whether its whole fall has the shape of a
    ``start_up``.
    """
    judge = _Judge(fit, metric, chance)
    falls = find_falls(fit, judge.origin)
    run = falls.run
    stages = time_passage(fit, run, fit.level[run, falls.start], fit.level[run, falls.stop])
    cut_off = judge.is_cut_off(run, stages)
    counts = judge.is_large(falls, stages) & ~cut_off

    settled = _settled(fit)
    end = settled.copy()
    end[run[cut_off]] = falls.start[cut_off]
    whole, improved = judge.whole_fall(end)

    falls = Falls(*(x[counts] for x in falls))
    columns = {name: x[counts] for name, x in stages._asdict().items()}
    columns["substantial"] = judge.is_substantial(falls)
    # Of too many transitions, the last takes the last column.
    rank = np.arange(len(falls.run)) - np.searchsorted(falls.run, falls.run)
    column = np.minimum(1 + rank, MAX_TRANSITIONS)
    tables = {}
    for name, of_whole in (whole._asdict() | {"substantial": improved}).items():
        tables[name] = np.full((len(end), 1 + MAX_TRANSITIONS), np.nan)
        tables[name][improved, 0] = of_whole[improved]
        tables[name][falls.run, column] = columns[name]

    np.maximum.at(settled, falls.run, falls.stop)
    since = settled.min()
    weights = np.where(np.arange(fit.level.shape[1]) >= settled[:, None], fit.bins.size, 0)
    return tables | {
        "start": fit.level[:, 0],
        "lowest": at(fit.level, settled),
        "final": weighted_median(fit.smooth[:, since:], weights[:, since:]),
        "noise": fit.noise[:, -1],
        "may_be_start_up": judge.is_loss & np.isnan(chance),
        "start_up": improved & judge.is_start_up(whole),
    }


def _settled(fit: Fit) -> np.ndarray:
    """Return the bin at which to read where a fit ends: the last, unless it is lower by luck."""
    late = fit.bins.final_part()
    gain = at(fit.level, late) - fit.level[:, -1]
    return np.where(gain > constants.SIGNIFICANCE * fit.noise[:, -1], fit.bins.last, late)


class _Judge:
    """The rules that depend on the kind of metric, for the runs of one fit."""

    def __init__(self, fit: Fit, metric: Metric, chance: np.ndarray) -> None:
        self.fit, self.metric, self.chance = fit, metric, chance
        self.is_loss = metric.kind == "loss"
        self.min_change = metric.min_change or constants.MIN_CHANGE
        first, last = fit.level[:, 0], fit.level[:, -1]
        self.whole_range = first - last

        # A loss that goes well below 0, as a log-density can, has no known best level.
        best = metric.sign * metric.best
        disproved = self.is_loss & (best - last > constants.MIN_CHANGE * self.whole_range)
        self.best = np.where(disproved, np.nan, best)

        records = constants.START_UP_RECORDS
        self.started = np.minimum(np.ceil(fit.records.lengths / records).astype(int), records)
        self.started = np.minimum(self.started, fit.bins.last)
        # A loss is read on a logarithmic axis, whose origin is a negligible way below its best.
        floor = np.minimum(self.best, last)
        self.negligible = constants.NEGLIGIBLE * (at(fit.level, self.started) - floor)
        origin = floor - np.maximum(self.negligible, np.finfo(float).eps * self.whole_range)
        self.origin = np.where(self.is_loss & (origin < last), origin, np.nan)

    def distance(self, run: np.ndarray, level: np.ndarray) -> np.ndarray:
        """Return the way from `level` to the best or, if that is unknown, the run's whole range."""
        return np.where(np.isnan(self.best[run]), self.whole_range[run], level - self.best[run])

    def closes(self, run: np.ndarray, way: Passage, share: float) -> np.ndarray:
        """Say which passages close `share` of the distance to the best level."""
        least = share * self.distance(run, way.before)
        if self.metric.kind == "score" and self.metric.min_change is None:
            least = np.maximum(least, constants.SOLVED / 2 * abs(self.metric.best))
        return way.before - way.after >= least

    def beats_chance(self, run: np.ndarray, level: np.ndarray) -> np.ndarray:
        return ~(level > (1 - self.min_change) * self.chance[run])

    def is_cut_off(self, run: np.ndarray, way: Passage) -> np.ndarray:
        """Say which falls have only just begun when the log ends, short of halfway to the best."""
        first, last = self.fit.bins.time[run, 0], self.fit.bins.time[run, -1]
        share = np.where(np.isnan(self.best[run]), constants.CUT_OFF / 2, constants.CUT_OFF)
        remaining = last - way.time
        going = (remaining <= _STRAIGHT * way.duration) & (remaining < share * (last - first))
        return going & ~(way.after <= (way.before + self.best[run]) / 2)

    def is_large(self, falls: Falls, way: Passage) -> np.ndarray:
        """Say which transitions close enough of the distance to the best level, or are steps."""
        fit, run, stated = self.fit, falls.run, self.metric.min_change
        share = stated or (constants.MIN_CHANGE_OF_LOSS if self.is_loss else constants.MIN_CHANGE)
        large = self.closes(run, way, share)
        if self.metric.kind != "score" and stated is None:
            abrupt = way.duration < constants.STEP_WIDTH * (way.time - fit.bins.time[run, 0])
            error = standard_error(fit.noise[run, falls.start], fit.bins.size[run, falls.start])
            clear = way.before - way.after > constants.FAR_BEYOND * error
            large |= abrupt & clear & self.closes(run, way, constants.NEGLIGIBLE)
        return large & self.beats_chance(run, way.after)

    def is_substantial(self, falls: Falls) -> np.ndarray:
        """Set each transition against the largest change of its run, be it a transition or a drift.

        A transition counts in full if it stands half its height above the convex minorant.
        """
        fit, (run, start, stop, clearance) = self.fit, falls
        is_first = np.diff(run, prepend=-1) > 0
        opening = np.zeros_like(run)
        if self.is_loss:
            age = fit.bins.time[run] - fit.bins.time[run, :1]
            opening = (age < constants.OPENING * at(age, start)[:, None]).sum(axis=1)
        previous = np.where(is_first, opening, np.roll(stop, 1))
        following = np.where(np.roll(is_first, -1), fit.bins.last[run], np.roll(start, -1))
        levels = fit.level[run, np.array([previous, start, stop, following])]
        drift_before, change, drift_after = -np.diff(on_axis(levels, self.origin[run]), axis=0)
        if not self.is_loss:  # or a spurt at the foot of a long climb would stand for it
            drift_after *= 2
        largest = np.zeros(len(fit.level))
        np.maximum.at(largest, run, np.maximum.reduce([drift_before, change, drift_after]))
        counted = change * np.minimum(2 * clearance, 1)
        top = np.fmax(levels[1, np.searchsorted(run, run)], self.chance[run]) - self.best[run]
        least = np.maximum(constants.REMNANT * top, self.negligible[run])
        remnant = self.is_loss & (levels[1] - self.best[run] < least)
        return (counted >= constants.SUBSTANTIAL * largest[run]) & ~remnant

    def whole_fall(self, end: np.ndarray) -> tuple[Passage, np.ndarray]:
        """Time each run's fall from its start to the bin `end`, and say whether it is learning.

        A loss falls from chance if that is known, and a score that is solved at once from 0.
        """
        fit, run = self.fit, np.arange(len(end))
        before, after = fit.level[:, 0], at(fit.level, end)
        before = np.where(after < self.chance, self.chance, before)
        if self.metric.kind == "score" and self.metric.named and self.metric.best > 0:
            before = np.where(before - self.best <= constants.SOLVED * self.metric.best, 0, before)
        way = time_passage(fit, run, before, after)
        error = np.hypot(fit.error(np.zeros_like(end)), fit.error(end))
        needed = np.full(len(run), constants.SIGNIFICANCE)
        if self.is_loss and self.metric.min_change is None:
            needed[~self.closes(run, way, constants.MIN_CHANGE_OF_LOSS)] = constants.FAR_BEYOND
        clear = (before - after > needed * error) | (after < self.chance)
        large = self.closes(run, way, self.min_change) & self.beats_chance(run, after)
        return way, clear & large & ~self.is_cut_off(run, way)

    def is_start_up(self, way: Passage) -> np.ndarray:
        """Say which whole falls of a loss are modest, and over within the first records."""
        rest = at(self.fit.level, self.started) - way.after
        luck = constants.SIGNIFICANCE * self.fit.error(self.started)
        brief = rest < constants.START_UP_REST * (way.before - way.after) + luck
        modest = way.before - self.best < constants.START_UP_DEPTH * (way.after - self.best)
        return brief & modest & np.isnan(self.chance) & self.is_loss
