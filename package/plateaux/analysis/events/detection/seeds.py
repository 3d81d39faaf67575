"""One stage for all seeds of a condition, and what each seed did there.

Here the runs of `Stages` lie along two axes, (conditions, seeds).
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.stages import WHOLE, Stages

NONE = -1  # in place of a column of `Stages`


class SharedStage(NamedTuple):
    """The stage of each condition, from its median seed, in the shape (conditions, 1)."""

    before: np.ndarray
    after: np.ndarray
    start: np.ndarray  # of that seed's whole run
    lowest: np.ndarray
    is_transition: np.ndarray  # and not a whole fall
    follows_another: np.ndarray  # transition
    start_up: np.ndarray  # a whole fall that has the shape of one
    borrowed: np.ndarray | np.bool = np.False_  # its levels are those of another condition

    @property
    def midpoint(self) -> np.ndarray:
        return (self.before + self.after) / 2


class Choice(NamedTuple):
    """How to time each run."""

    column: np.ndarray  # of its own fall that matches the stage
    passes: np.ndarray  # it has no such fall, and is timed where it passes the stage's midpoint
    plateau: np.ndarray  # whether it was on a plateau before
    stalled: np.ndarray


def pick(table: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Return one entry along the last axis of `table`, or NaN where `column` is `NONE`."""
    entries = np.take_along_axis(table, column[..., None], axis=-1)[..., 0]
    return np.where(column == NONE, np.nan, entries)


def shared_stage(runs: Stages, first: bool, is_loss: bool) -> SharedStage:
    """Return the median of the last or `first` stages of the seeds that get furthest."""
    own = _last_stage(runs)
    before, after = pick(runs.before, own), pick(runs.after, own)
    eligible = np.where((own > WHOLE).any(axis=-1, keepdims=True), own > WHOLE, own == WHOLE)
    furthest = np.where(eligible, after, np.inf).argmin(axis=-1)
    goal = pick(before - _share_to_reach(is_loss) * (before - after), furthest)

    if first:
        own = _first_stage(runs)
        before, after = pick(runs.before, own), pick(runs.after, own)
    voters = (own != NONE) & ~(runs.lowest > goal[:, None])
    witnesses = _count(voters & (own > WHOLE))
    is_transition = witnesses >= np.maximum(constants.WITNESSES * _count(voters), 1)
    voters &= (own > WHOLE) == is_transition
    order = np.where(voters, before + after, np.inf).argsort(axis=-1, kind="stable")
    median = np.take_along_axis(order, _count(voters) // 2, axis=-1)
    before, after, start, lowest, column, start_up = (
        np.take_along_axis(x, median, axis=-1)
        for x in (before, after, runs.start, runs.lowest, own, runs.start_up)
    )
    start_up &= ~is_transition
    return SharedStage(before, after, start, lowest, is_transition, column > 1, start_up)


def choose(runs: Stages, stage: SharedStage, is_loss: bool) -> Choice:
    """Say what each seed did at the `stage` of its condition.

    A seed that gets through the stage is timed at its own matching fall or, with none, between the
    stage's levels. One that has learned something but does not get through is stalled.
    """
    size = stage.before - stage.after
    needed = _share_to_reach(is_loss) * size
    overlap = _overlap(runs, stage, is_loss)
    matches = np.isfinite(overlap)
    # A seed gets through by ending low enough, or by a deep enough fall between levels of its own.
    through = runs.lowest <= stage.before - needed
    through |= (matches & (runs.before - runs.after >= needed[..., None]))[..., 1:].any(axis=-1)
    matched = through & matches.any(axis=-1)

    # A seed that starts past the stage has either learned at once, or shows that the others had an
    # unlucky start. The mean z-score of the seeds decides, with 0 for those that have no such fall.
    n_seeds, started_before = _count(~np.isnan(runs.start)), runs.start > stage.midpoint
    total_z_score = np.where(matched, runs.z_score, 0).sum(axis=-1, keepdims=True)
    significant = total_z_score > constants.SIGNIFICANCE * n_seeds
    is_real = significant | (2 * _count(started_before | matched) >= n_seeds)
    matched, through = matched & is_real, through & is_real

    # A seed with no fall of its own leans on the others, if they are many or the stage is plain.
    shown_by_most = (2 * _count(matched) >= n_seeds) & started_before
    plain = significant & (size > constants.FAR_BEYOND * runs.noise)
    vouched_for = (runs.lowest < stage.midpoint) & (shown_by_most | plain)
    fell = ~np.isnan(runs.before)
    passes = ~matched & through & (fell.any(axis=-1) | vouched_for)

    column = np.where(matched, overlap.argmax(axis=-1), NONE)
    learned_something = fell[..., 1:].any(axis=-1) | (fell[..., WHOLE] & ~runs.may_be_start_up)
    return Choice(
        column,
        passes,
        plateau=(column > WHOLE) | (stage.is_transition & started_before),
        stalled=is_real & ~matched & ~passes & learned_something,
    )


def _share_to_reach(is_loss: bool) -> float:
    return constants.REACHED_BY_LOSS if is_loss else constants.REACHED


def _count(seeds: np.ndarray) -> np.ndarray:
    return seeds.sum(axis=-1, keepdims=True)


def _last_stage(runs: Stages) -> np.ndarray:
    """Return the column at which each run would be timed if it were alone."""
    columns = np.arange(runs.before.shape[-1])
    return np.where(runs.substantial == 1, columns, NONE).max(axis=-1)


def _first_stage(runs: Stages) -> np.ndarray:
    """Return each run's first transition, or its whole fall if half of that comes earlier."""
    fell = ~np.isnan(runs.before)
    midpoint = (runs.before[..., WHOLE] + runs.after[..., WHOLE]) / 2
    late = (runs.before[..., 1] < midpoint) & ~runs.may_be_start_up
    return np.select([fell[..., 1] & ~late, fell[..., WHOLE]], [1, WHOLE], NONE)


def _overlap(runs: Stages, stage: SharedStage, is_loss: bool) -> np.ndarray:
    """Return the Jaccard index of each fall's levels and the stage's, or -inf if it is no match.

    A transition matches if its midpoint lies within the stage, and it is no mere ripple in it. The
    whole fall must start in the stage's upper half, and that of a loss holds the start-up, so it
    stands for no transition.
    """
    high, low = stage.before[..., None], stage.after[..., None]
    midpoint = (runs.before + runs.after) / 2
    intersection = np.minimum(runs.before, high) - np.maximum(runs.after, low)
    union = np.maximum(runs.before, high) - np.minimum(runs.after, low)
    matches = (low <= midpoint) & (midpoint <= high)
    matches[..., 1:] &= (intersection >= constants.MIN_CHANGE * (high - low))[..., 1:]
    matches[..., WHOLE] = ~stage.is_transition | (matches[..., WHOLE] & (not is_loss))
    matches[..., WHOLE] &= (runs.before[..., WHOLE] >= stage.midpoint) & ~stage.borrowed
    return np.where(matches, intersection / np.where(union > 0, union, 1), -np.inf)
