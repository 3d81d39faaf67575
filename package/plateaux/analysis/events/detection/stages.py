"""Which falls of a run count as learning, and which of those are substantial."""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at, ratio, weighted_median
from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.fit import Fit
from plateaux.analysis.events.detection.metrics import Metric
from plateaux.analysis.events.detection.noise import standard_error
from plateaux.analysis.events.detection.speed import Falls, find_falls, on_axis
from plateaux.analysis.events.detection.timing import Passage, time_passage

MAX_TRANSITIONS = 16
WHOLE = 0  # the column of a run's whole fall; its transitions follow in order
# On a straight fall, the half after the midpoint takes this share of the time from 10% to 90%.
_STRAIGHT = 0.5 / 0.8


class Stages(NamedTuple):
    """What each run shows by itself."""

    # Tables with a column for the `WHOLE` fall and for each transition; NaN where none counts.
    # The first six are the fields of a `Passage`.
    before: np.ndarray
    after: np.ndarray
    time: np.ndarray
    resolution: np.ndarray
    duration: np.ndarray
    relapsed: np.ndarray
    substantial: np.ndarray
    # One value for each run.
    start: np.ndarray  # the first level of the fit
    lowest: np.ndarray  # and its last
    final: np.ndarray  # the level at which the records end, which is higher after a collapse
    noise: np.ndarray  # of the last records
    may_be_start_up: np.ndarray  # it is a loss, and nothing says where its start-up ends
    start_up: np.ndarray  # its whole fall has the shape of one


def find_stages(fit: Fit, metric: Metric, chance: np.ndarray) -> Stages:
    """Find and judge the falls of each run. `chance` is its loss at chance, or NaN."""
    judge = _Judge(fit, metric, chance)
    falls = find_falls(fit, judge.origin)
    run = falls.run
    passages = time_passage(fit, run, fit.level[run, falls.start], fit.level[run, falls.stop])
    error = standard_error(fit.noise[run, falls.start], fit.bins.size[run, falls.start])
    unfinished = judge.is_unfinished(run, passages)
    z_score = ratio(passages.before - passages.after, error)
    counts = judge.is_large(run, passages, z_score) & ~unfinished

    # The whole fall ends where the fit does, or where an unfinished transition starts.
    end = _end_of_fit(fit)
    lowest = at(fit.level, end)
    end[run[unfinished]] = falls.start[unfinished]
    has_transition = np.isin(np.arange(len(end)), run[counts])
    whole, improved = judge.whole_fall(end, has_transition)

    falls = Falls(*(x[counts] for x in falls))
    of_falls = [*(x[counts] for x in passages), judge.is_substantial(falls)]
    # Of too many transitions, the last takes the last column.
    rank = np.arange(len(falls.run)) - np.searchsorted(falls.run, falls.run)
    column = np.minimum(1 + rank, MAX_TRANSITIONS)
    tables = np.full((len(of_falls), len(end), 1 + MAX_TRANSITIONS), np.nan)
    tables[:, improved, WHOLE] = [x[improved] for x in (*whole, improved)]
    tables[:, falls.run, column] = of_falls

    may_be_start_up = metric.is_loss & np.isnan(chance)
    start_up = may_be_start_up & improved & judge.is_start_up(whole)
    np.minimum.at(lowest, falls.run, fit.level[falls.run, falls.stop])
    return Stages(
        **dict(zip([*Passage._fields, "substantial"], tables, strict=True)),
        start=fit.level[:, 0],
        lowest=lowest,
        final=_final_level(fit, falls),
        noise=fit.noise[:, -1],
        may_be_start_up=may_be_start_up,
        start_up=start_up,
    )


def _end_of_fit(fit: Fit) -> np.ndarray:
    """Return the bin at which to read where a fit ends: the last, unless it is lower by luck."""
    late = fit.bins.final_part()
    gain = at(fit.level, late) - fit.level[:, -1]
    return np.where(gain > constants.SIGNIFICANCE * fit.noise[:, -1], fit.bins.last, late)


def _final_level(fit: Fit, falls: Falls) -> np.ndarray:
    """Return the median over the end of each run, or over what is left after its last fall."""
    since = fit.bins.final_part()
    np.maximum.at(since, falls.run, falls.stop)
    weights = np.where(np.arange(fit.level.shape[1]) >= since[:, None], fit.bins.size, 0)
    return weighted_median(fit.smooth[:, since.min() :], weights[:, since.min() :])


class _Judge:
    """The rules for the runs of one fit. In each, `run` says whose passage `way` is."""

    def __init__(self, fit: Fit, metric: Metric, chance: np.ndarray) -> None:
        self.fit, self.metric, self.chance = fit, metric, chance
        self.min_change = metric.min_change or constants.MIN_CHANGE
        first, last = fit.level[:, 0], fit.level[:, -1]
        self.whole_range = first - last

        # A loss that goes well below 0, as a log-density can, has no known best level.
        best = metric.sign * metric.best
        disproved = metric.is_loss & (best - last > constants.MIN_CHANGE * self.whole_range)
        self.best = np.where(disproved, np.nan, best)

        records = np.ceil(constants.START_UP_SHARE * fit.records.lengths).astype(int)
        self.after_start_up = np.minimum(records, constants.START_UP_RECORDS).clip(0, fit.bins.last)

        # A loss is read on a logarithmic axis, whose origin is a negligible way below its best.
        floor = np.minimum(self.best, last)
        negligible = constants.NEGLIGIBLE * (at(fit.level, self.after_start_up) - floor)
        origin = floor - np.maximum(negligible, np.finfo(float).eps * self.whole_range)
        self.origin = np.where(metric.is_loss & (origin < last), origin, np.nan)

    def closes(self, run: np.ndarray, way: Passage, share: float) -> np.ndarray:
        """Does it close `share` of the distance to the best level or, with none, of the range?"""
        best = self.best[run]
        least = share * np.where(np.isnan(best), self.whole_range[run], way.before - best)
        if self.metric.kind == "score" and self.metric.min_change is None:
            least = np.maximum(least, constants.SOLVED / 2 * abs(self.metric.best))
        return way.before - way.after >= least

    def is_large(self, run: np.ndarray, way: Passage, z_score: np.ndarray) -> np.ndarray:
        """Does it close enough of the distance to the best level, and beat chance?"""
        large = self.closes(run, way, self.min_change)
        if self.metric.min_change is None and self.metric.kind != "score":
            far_beyond = z_score > constants.FAR_BEYOND
            if self.metric.is_loss:
                large &= far_beyond | self.closes(run, way, constants.MIN_CHANGE_OF_LOSS)
            abrupt = way.duration < constants.STEP_WIDTH * (way.time - self.fit.bins.time[run, 0])
            large |= abrupt & far_beyond & self.closes(run, way, constants.NEGLIGIBLE)
        return large & ~(way.after > (1 - self.min_change) * self.chance[run])

    def is_unfinished(self, run: np.ndarray, way: Passage) -> np.ndarray:
        """Is it cut off by the log's end, or a score's passing hump, short of halfway to best?"""
        first, last = self.fit.bins.time[run, 0], self.fit.bins.time[run, -1]
        share = np.where(np.isnan(self.best[run]), constants.CUT_OFF / 2, constants.CUT_OFF)
        remaining = last - way.time
        cut_off = (remaining <= _STRAIGHT * way.duration) & (remaining < share * (last - first))
        given_up = self.fit.smooth[run, -1] > (way.before + way.after) / 2
        halfway = way.after <= (way.before + self.best[run]) / 2
        return (cut_off | (given_up & (self.metric.kind == "score"))) & ~halfway

    def is_substantial(self, falls: Falls) -> np.ndarray:
        """Set each transition against the largest change of its run, be it a transition or not."""
        fit, (run, start, stop) = self.fit, falls
        is_first = np.diff(run, prepend=-1) > 0
        opening = np.zeros_like(run)
        if self.metric.is_loss:
            age = fit.bins.time[run] - fit.bins.time[run, :1]
            opening = (age < constants.OPENING * at(age, start)[:, None]).sum(axis=1)
        # The run drifts from the previous transition to this one, and from this to the following.
        previous = np.where(is_first, opening, np.roll(stop, 1))
        following = np.where(np.roll(is_first, -1), fit.bins.last[run], np.roll(start, -1))
        levels = fit.level[run, np.array([previous, start, stop, following])]
        drift_before, change, drift_after = -np.diff(on_axis(levels, self.origin[run]), axis=0)
        largest = np.zeros(len(fit.level))
        np.maximum.at(largest, run, np.maximum.reduce([drift_before, change, drift_after]))

        # A fall of a loss that is all but gone can be large on the logarithmic axis, to no effect.
        before, best = fit.level[run, start], self.best[run]
        first_plateau = np.fmax(before[np.searchsorted(run, run)], self.chance[run])
        remnant = self.metric.is_loss & (before - best < constants.REMNANT * (first_plateau - best))
        return (change >= constants.SUBSTANTIAL * largest[run]) & ~remnant

    def whole_fall(self, end: np.ndarray, has_transition: np.ndarray) -> tuple[Passage, np.ndarray]:
        """Time each run's fall from its start to the bin `end`, and say whether it is learning.

        A loss falls from chance if that is known, and a score that is solved at once from 0.
        Such a level has no noise, and neither has a score of 0.
        """
        fit, run = self.fit, np.arange(len(end))
        before, after = fit.level[:, 0], at(fit.level, end)
        exact = beats_chance = after < self.chance
        before = np.where(beats_chance, self.chance, before)
        if self.metric.kind == "score" and self.metric.named and self.metric.best > 0:
            exact = (before == 0) | (before - self.best <= constants.SOLVED * self.metric.best)
            before = np.where(exact, 0, before)
        if self.metric.is_loss:
            before = np.where(has_transition, before, self.without_start_up(before, after))
        way = time_passage(fit, run, before, after)
        from_exact = np.where(exact, ratio(before - after, fit.error(end)), 0)
        z_score = np.fmax(fit.z_score(end), from_exact)
        clear = beats_chance | (z_score > constants.SIGNIFICANCE_OF_PICKED)
        return way, clear & self.is_large(run, way, z_score) & ~self.is_unfinished(run, way)

    def without_start_up(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Lower `before` to the end of the start-up where a deep fall follows it much later."""
        fit = self.fit
        age = fit.bins.time - fit.bins.time[:, :1]
        much_later = (constants.OPENING * age < at(age, self.after_start_up)[:, None]).sum(axis=1)
        settled = at(fit.level, self.after_start_up)
        late = at(fit.level, much_later) > (settled + after) / 2
        deep = settled - self.best > constants.START_UP_DEPTH * (after - self.best)
        started_up = before - settled > constants.MIN_CHANGE * (before - after)
        return np.where(started_up & late & deep, settled, before)

    def is_start_up(self, whole: Passage) -> np.ndarray:
        """Is the whole fall modest, with too little left after the first records to count?"""
        left = at(self.fit.level, self.after_start_up) - whole.after
        luck = constants.SIGNIFICANCE * self.fit.error(self.after_start_up)
        before, after = whole.before - self.best, whole.after - self.best
        brief = left < constants.MIN_CHANGE * after + luck
        return brief & (before < constants.START_UP_DEPTH * after)
