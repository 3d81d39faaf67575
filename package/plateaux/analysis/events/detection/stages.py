"""Which falls of a run count as learning, and which of those are substantial.

An argument `run` gives the run of each fall, so that all falls of all runs are judged at once.
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at, ratio, weighted_median
from plateaux.analysis.events.detection import constants, start_up
from plateaux.analysis.events.detection.candidates import Falls, find_candidates, on_axis
from plateaux.analysis.events.detection.fit import Fit
from plateaux.analysis.events.detection.metrics import Metric
from plateaux.analysis.events.detection.timing import Passage, time_passage

MAX_TRANSITIONS = 16
WHOLE = 0  # the column of a run's whole fall; its transitions follow in order
# On a straight fall, the half after the midpoint takes this share of the time from 10% to 90%.
_SECOND_HALF = 0.5 / 0.8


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
    final_since: np.ndarray  # the time from which that is taken, at the earliest
    noise: np.ndarray  # of the last records
    z_score: np.ndarray  # of the whole fall
    may_be_start_up: np.ndarray  # it is a loss, and nothing says where its start-up ends
    start_up: np.ndarray  # its whole fall has the shape of one


class _Scale(NamedTuple):
    """What the falls of each run are measured against; NaN where a run has no such level."""

    metric: Metric
    best: np.ndarray
    chance: np.ndarray  # the level of the best constant output
    whole_range: np.ndarray  # of the fit
    origin: np.ndarray  # of the logarithmic axis on which a loss is read


def find_stages(fit: Fit, metric: Metric, chance: np.ndarray) -> Stages:
    """Find and judge the falls of each run. `chance` is its level at chance, or NaN."""
    scale = _scale(fit, metric, chance)
    run, start, stop = find_candidates(fit, scale.origin)
    passages = time_passage(fit, run, fit.level[run, start], fit.level[run, stop])
    unfinished = _is_unfinished(fit, scale, run, passages)

    # The whole fall ends where the fit does, or where an unfinished transition starts.
    end = _end_of_fit(fit)
    lowest = at(fit.level, end)
    end[run[unfinished]] = start[unfinished]
    z_score = fit.z_score(end, metric.is_loss)

    own_z_score = ratio(passages.before - passages.after, fit.bin_error(run, start))
    counts = _is_large(fit, scale, run, passages, own_z_score) & ~unfinished
    if metric.kind == "unbounded":
        # With no best level, only the noise says what is large. A smoothed reward wanders, and that
        # shows in the whole run's autocorrelation but not around one fall.
        counts &= z_score[run] > constants.SIGNIFICANCE
    falls = Falls(run[counts], start[counts], stop[counts])
    np.minimum.at(lowest, falls.run, fit.level[falls.run, falls.stop])
    whole, improved = _whole_fall(fit, scale, end, z_score, falls)

    # Of too many transitions, the last takes the last column.
    rank = np.arange(len(falls.run)) - np.searchsorted(falls.run, falls.run)
    column = np.minimum(1 + rank, MAX_TRANSITIONS)
    tables = np.full((len(Passage._fields) + 1, len(end), 1 + MAX_TRANSITIONS), np.nan)
    tables[:, improved, WHOLE] = [x[improved] for x in (*whole, improved)]
    tables[:-1, falls.run, column] = [x[counts] for x in passages]
    tables[-1, falls.run, column] = _is_substantial(fit, scale, falls)

    may_be_start_up = metric.is_loss & np.isnan(chance)
    return Stages(
        **dict(zip([*Passage._fields, "substantial"], tables, strict=True)),
        start=fit.level[:, 0],
        lowest=lowest,
        final=_final_level(fit, falls),
        final_since=at(fit.bins.time, fit.bins.final),
        noise=fit.noise[:, -1],
        z_score=z_score,
        may_be_start_up=may_be_start_up,
        start_up=may_be_start_up & improved & start_up.is_all_of(whole, fit, scale.best),
    )


def _scale(fit: Fit, metric: Metric, chance: np.ndarray) -> _Scale:
    last = fit.level[:, -1]
    whole_range = fit.level[:, 0] - last
    # A loss that goes well below 0, as a log-density can, has no known best level.
    disproved = metric.is_loss & (metric.best - last > constants.MIN_CHANGE * whole_range)
    best = np.where(disproved, np.nan, metric.sign * metric.best)

    # The origin of the logarithmic axis lies a negligible way below the best level.
    floor = np.minimum(best, last)
    negligible = constants.NEGLIGIBLE * (at(fit.level, start_up.last_bin(fit)) - floor)
    origin = floor - np.maximum(negligible, np.finfo(float).eps * whole_range)
    origin = np.where(metric.is_loss & (origin < last), origin, np.nan)
    return _Scale(metric, best, chance, whole_range, origin)


def _end_of_fit(fit: Fit) -> np.ndarray:
    """Return the bin at which to read where a fit ends: the last, unless it is lower by luck."""
    gain = at(fit.level, fit.bins.final) - fit.level[:, -1]
    return np.where(gain > constants.SIGNIFICANCE * fit.noise[:, -1], fit.bins.last, fit.bins.final)


def _final_level(fit: Fit, falls: Falls) -> np.ndarray:
    """Return the median over the end of each run, or over what is left after its last fall."""
    since = fit.bins.final.copy()
    np.maximum.at(since, falls.run, falls.stop)
    weights = np.where(np.arange(fit.level.shape[1]) >= since[:, None], fit.bins.size, 0)
    return weighted_median(fit.smooth[:, since.min() :], weights[:, since.min() :])


def _is_large(
    fit: Fit, scale: _Scale, run: np.ndarray, fall: Passage, z_score: np.ndarray
) -> np.ndarray:
    """Say whether it closes enough of the distance to the best level, and beats chance."""
    metric, best, change = scale.metric, scale.best[run], fall.before - fall.after
    distance = np.where(np.isnan(best), scale.whole_range[run], fall.before - best)
    min_change = metric.min_change or constants.MIN_CHANGE
    large = change >= min_change * distance
    if metric.min_change is None and metric.kind == "score":
        large &= change >= constants.SOLVED / 2 * abs(metric.best)
    elif metric.min_change is None:
        far_beyond = z_score > constants.FAR_BEYOND
        if metric.is_loss:
            large &= far_beyond | (change >= constants.MIN_CHANGE_OF_LOSS * distance)
        is_step = fall.duration < constants.STEP_WIDTH * (fall.time - fit.bins.time[run, 0])
        large |= is_step & far_beyond & (change >= constants.NEGLIGIBLE * distance)
    perfect = 0 if metric.is_loss else best
    at_chance = fall.after > (1 - min_change) * scale.chance[run] + min_change * perfect
    return large & ~at_chance


def _is_unfinished(fit: Fit, scale: _Scale, run: np.ndarray, fall: Passage) -> np.ndarray:
    """Say whether the log cuts it off, or a score gives it up, short of halfway to the best."""
    best, remaining = scale.best[run], fit.bins.time[run, -1] - fall.time
    share = np.where(np.isnan(best), constants.CUT_OFF / 2, constants.CUT_OFF)
    still_falling = remaining <= _SECOND_HALF * fall.duration
    cut_off = still_falling & (remaining < share * fit.bins.age[run, -1])
    given_up = (scale.metric.kind == "score") & (fit.smooth[run, -1] > fall.midpoint)
    halfway = fall.after <= (fall.before + best) / 2
    return (cut_off | given_up) & ~halfway


def _is_substantial(fit: Fit, scale: _Scale, falls: Falls) -> np.ndarray:
    """Set each transition against the largest change of its run, be it a transition or a drift."""
    run, start, stop = falls
    is_first = np.diff(run, prepend=-1) > 0
    is_last = np.roll(is_first, -1)
    opening = np.zeros_like(run)
    if scale.metric.is_loss:
        age = fit.bins.age[run]
        opening = (age < constants.OPENING * at(age, start)[:, None]).sum(axis=1)
    # The run drifts from the previous transition to this one, and from this to the following.
    previous = np.where(is_first, opening, np.roll(stop, 1))
    following = np.where(is_last, fit.bins.last[run], np.roll(start, -1))
    levels = fit.level[run, np.array([previous, start, stop, following])]
    if not scale.metric.is_loss:  # A score's rise to chance is its start-up.
        levels = np.fmin(levels, scale.chance[run])
    drift_before, change, drift_after = -np.diff(on_axis(levels, scale.origin[run]), axis=0)
    largest = np.zeros(len(fit.level))
    np.maximum.at(largest, run, np.max([drift_before, change, drift_after], axis=0))

    # A fall of a loss that is all but gone can be large on the logarithmic axis, to no effect.
    before, best = fit.level[run, start], scale.best[run]
    first_plateau = np.fmax(before[np.searchsorted(run, run)], scale.chance[run])
    remnant = scale.metric.is_loss & (before - best < constants.REMNANT * (first_plateau - best))
    return (change >= constants.SUBSTANTIAL * largest[run]) & ~remnant


def _whole_fall(
    fit: Fit, scale: _Scale, end: np.ndarray, z_score: np.ndarray, transitions: Falls
) -> tuple[Passage, np.ndarray]:
    """Time each run's fall from its start to the bin `end`, and say whether it is learning.

    A loss falls from chance if that is known, and a score that is solved at once from 0.
    Such a level is exact: it has no noise, and neither has a score of 0. A score's rise to chance
    is left out.
    """
    metric, run = scale.metric, np.arange(len(end))
    before, after = fit.level[:, 0], at(fit.level, end)
    exact = beats_chance = metric.is_loss & (after < scale.chance)
    before = np.where(beats_chance, scale.chance, before)
    if metric.kind == "score" and metric.named and metric.best > 0:
        exact = (before == 0) | (before - scale.best <= constants.SOLVED * metric.best)
        before = np.where(exact, 0, before)
        before = np.where(after < scale.chance, np.minimum(before, scale.chance), before)
    if metric.is_loss:
        settled = start_up.left_out_of(before, after, fit, scale.best)
        before = np.where(np.isin(run, transitions.run), before, settled)
    fall = time_passage(fit, run, before, after)
    z_score = np.fmax(z_score, np.where(exact, ratio(before - after, fit.level_error(end)), 0))
    significant = beats_chance | (z_score > constants.SIGNIFICANCE_OF_PICKED)
    large = _is_large(fit, scale, run, fall, z_score)
    return fall, significant & large & ~_is_unfinished(fit, scale, run, fall)
