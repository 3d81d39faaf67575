"""The choice of one stage for all seeds of a condition.

Here the runs of `Stages` lie along two axes, (conditions, seeds).
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.stages import WHOLE, Stages

NONE = -1  # in place of a column


class Choice(NamedTuple):
    """How to time each run."""

    column: np.ndarray
    # A run that gets through the stage with no fall of its own to match is timed between these.
    before: np.ndarray
    after: np.ndarray
    plateau: np.ndarray  # whether it was on a plateau before
    stalled: np.ndarray


class _Shared(NamedTuple):
    """The stage of each condition, in the shape (conditions, 1)."""

    before: np.ndarray
    after: np.ndarray
    abrupt: np.ndarray  # a transition, and not a whole fall
    start_up: np.ndarray  # a whole fall that has the shape of one


def pick(table: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Return one entry along the last axis of `table`, or NaN where `column` is `NONE`."""
    entries = np.take_along_axis(table, column[..., None], axis=-1)[..., 0]
    return np.where(column == NONE, np.nan, entries)


def choose(runs: Stages, first: bool, is_loss: bool) -> Choice:
    """Find the last or `first` stage of each condition, and what each seed did there.

    A seed that gets through the stage is timed at its own matching fall or, with none, between the
    stage's levels. One that has learned something but does not get through is stalled.
    """
    share = constants.REACHED_BY_LOSS if is_loss else constants.REACHED
    stage = _shared_stage(runs, first, share)
    size, middle = stage.before - stage.after, (stage.before + stage.after) / 2

    match = _match(runs, stage, is_loss)
    matches = np.isfinite(match)
    # A seed gets through by ending low enough, or by a deep enough fall between levels of its own.
    through = runs.lowest <= stage.before - share * size
    as_deep = runs.before - runs.after >= share * size[..., None]
    through |= (matches & as_deep)[..., 1:].any(axis=-1)
    column = np.where(through & matches.any(axis=-1), match.argmax(axis=-1), NONE)

    fell = ~np.isnan(runs.before)
    # A seed need not prove by itself that it crossed a stage which half of the seeds have shown.
    shown = ((column != NONE).mean(axis=-1, keepdims=True) >= 0.5) & (runs.start > middle)
    surely_past = (runs.lowest < middle) & (shown | (size > constants.FAR_BEYOND * runs.noise))
    passes = (column == NONE) & through & (fell.any(axis=-1) | surely_past)
    moved = fell[..., 1:].any(axis=-1) | (fell[..., WHOLE] & ~runs.may_be_start_up)
    stalled = (column == NONE) & ~passes & moved & ~np.isnan(middle)
    if is_loss:
        idle = ~stage.abrupt & _only_started_up(runs, column, stage.start_up)
        column, passes, stalled = np.where(idle, NONE, column), passes & ~idle, stalled & ~idle
    return Choice(
        column,
        before=np.where(passes, stage.before, np.nan),
        after=np.where(passes, np.maximum(stage.after, runs.lowest), np.nan),
        plateau=(column > WHOLE) | (stage.abrupt & (runs.start > middle)),
        stalled=stalled,
    )


def _last_stage(runs: Stages) -> np.ndarray:
    """Return the column at which each run would be timed if it were alone."""
    columns = np.arange(runs.before.shape[-1])
    return np.where(runs.substantial == 1, columns, NONE).max(axis=-1)


def _first_stage(runs: Stages) -> np.ndarray:
    """Return each run's first transition, or its whole fall if half of that comes earlier."""
    fell = ~np.isnan(runs.before)
    middle = (runs.before[..., WHOLE] + runs.after[..., WHOLE]) / 2
    late = (runs.before[..., 1] < middle) & ~runs.may_be_start_up
    return np.select([fell[..., 1] & ~late, fell[..., WHOLE]], [1, WHOLE], NONE)


def _shared_stage(runs: Stages, first: bool, share: float) -> _Shared:
    """Return the median choice of the seeds that get `share` through the furthest stage of any."""
    own = _last_stage(runs)
    before, after = pick(runs.before, own), pick(runs.after, own)
    eligible = np.where((own > WHOLE).any(axis=-1, keepdims=True), own > WHOLE, own == WHOLE)
    furthest = np.where(eligible, after, np.inf).argmin(axis=-1)
    goal = pick(before - share * (before - after), furthest)

    if first:
        own = _first_stage(runs)
        before, after = pick(runs.before, own), pick(runs.after, own)
    voters = (own != NONE) & ~(runs.lowest > goal[:, None])
    witnesses = (voters & (own > WHOLE)).sum(axis=-1, keepdims=True)
    abrupt = witnesses >= np.maximum(constants.WITNESSES * voters.sum(axis=-1, keepdims=True), 1)
    voters &= (own > WHOLE) == abrupt
    order = np.where(voters, before + after, np.inf).argsort(axis=-1, kind="stable")
    median = np.take_along_axis(order, voters.sum(axis=-1, keepdims=True) // 2, axis=-1)
    before, after, start_up = (
        np.take_along_axis(x, median, axis=-1) for x in (before, after, runs.start_up)
    )
    return _Shared(before, after, abrupt, start_up & ~abrupt)


def _match(runs: Stages, stage: _Shared, is_loss: bool) -> np.ndarray:
    """Return the overlap of each fall with the stage over their union, or -inf if it is no match.

    A transition matches if its midpoint lies within the stage, and it is no mere ripple in it. The
    whole fall must start in the stage's upper half, and that of a loss holds the start-up, so it
    stands for no transition.
    """
    high, low = stage.before[..., None], stage.after[..., None]
    middle = (runs.before + runs.after) / 2
    matches = (low <= middle) & (middle <= high)
    matches[..., WHOLE] = ~stage.abrupt | (matches[..., WHOLE] & (not is_loss))
    matches[..., WHOLE] &= runs.before[..., WHOLE] >= (stage.before + stage.after) / 2
    overlap = np.minimum(runs.before, high) - np.maximum(runs.after, low)
    union = np.maximum(runs.before, high) - np.minimum(runs.after, low)
    matches[..., 1:] &= (overlap >= constants.MIN_CHANGE * (high - low))[..., 1:]
    return np.where(matches, overlap / np.where(union > 0, union, 1), -np.inf)


def _only_started_up(runs: Stages, column: np.ndarray, by_shape: np.ndarray) -> np.ndarray:
    """Tell a loss's start-up from smooth learning by where it ends, in any condition.

    What is one `by_shape` is learning if it ends where runs that learned do. And a smooth fall is
    one if it leads from about the start of another run to its plateau, long before that run leaves.
    """
    idle = np.broadcast_to(by_shape, column.shape).copy()
    if (learned := (column != NONE) & ~by_shape).any():
        idle &= ~_nearest(runs.lowest[learned], runs.lowest)[1]
    if (left := column > WHOLE).any():
        plateau, after, time = (pick(x, column)[left] for x in (runs.before, runs.after, runs.time))
        other, on_plateau = _nearest(plateau, runs.lowest)
        on_plateau &= runs.lowest > (plateau[other] + after[other]) / 2
        start = runs.start[left][other]
        alike = (runs.start < 2 * start) & (start < 2 * runs.start)
        early = runs.time[..., WHOLE] < time[other] / constants.SPEED_RATIO
        idle |= np.isnan(runs.before[..., 1]) & on_plateau & alike & early
    return idle


def _nearest(known: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of the nearest `known` level to each, and whether it is the same."""
    order = known.argsort()
    ordered = known[order]
    nearest = order[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, asked)]
    return nearest, np.abs(known[nearest] - asked) <= constants.SAME_LEVEL * np.abs(asked)
