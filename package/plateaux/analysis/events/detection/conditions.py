"""The choice of one stage for all seeds of a condition.

The tables of `find_stages` come in the shape (conditions, seeds, columns), and its levels in the
shape (conditions, seeds).
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis.events.detection import constants

NONE, WHOLE = -1, 0  # in place of the column of a transition

Found = dict[str, np.ndarray]


class Choice(NamedTuple):
    """How to time each run."""

    column: np.ndarray
    # A run that gets through the stage with no fall of its own to match is timed between these.
    before: np.ndarray
    after: np.ndarray
    plateau: np.ndarray  # whether it was on a plateau before
    stalled: np.ndarray


class _Stage(NamedTuple):
    """The stage of each condition, in the shape (conditions, 1)."""

    before: np.ndarray
    after: np.ndarray
    abrupt: np.ndarray  # a transition, and not a whole fall
    start_up: np.ndarray  # a whole fall that has the shape of one


def pick(table: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Return one entry along the last axis of `table`, or NaN where `column` is `NONE`."""
    entries = np.take_along_axis(table, column[..., None], axis=-1)[..., 0]
    return np.where(column == NONE, np.nan, entries)


def choose(found: Found, first: bool, is_loss: bool) -> Choice:
    """Find the last or `first` stage of each condition, and the matching fall of each seed."""
    share = constants.REACHED_BY_LOSS if is_loss else constants.REACHED
    stage = _stage_of_condition(found, first, share)
    befores, afters, lowest = found["before"], found["after"], found["lowest"]
    high, low = stage.before[..., None], stage.after[..., None]
    size, middle = stage.before - stage.after, (stage.before + stage.after) / 2

    # A fall can stand for the stage if its midpoint lies within it. The whole fall of a loss
    # cannot stand for a transition, as it holds the start-up.
    middles = (befores + afters) / 2
    fits = (low <= middles) & (middles <= high)
    fits[..., WHOLE] = np.where(stage.abrupt, fits[..., WHOLE] & (not is_loss), True)
    fits[..., WHOLE] &= befores[..., WHOLE] >= middle
    through = lowest <= stage.before - share * size
    through |= (fits & (befores - afters >= share * (high - low)))[..., 1:].any(axis=-1)
    # The best has the largest overlap with the stage, as a share of their union.
    overlap = np.minimum(befores, high) - np.maximum(afters, low)
    union = np.maximum(befores, high) - np.minimum(afters, low)
    match = np.where(fits, overlap / np.where(union > 0, union, 1), -np.inf)
    column = np.where(through & fits.any(axis=-1), match.argmax(axis=-1), NONE)

    fell = ~np.isnan(befores)
    surely_past = (lowest < middle) & (size > constants.FAR_BEYOND * found["noise"])
    passes = (column == NONE) & through & (fell.any(axis=-1) | surely_past)
    moved = fell[..., 1:].any(axis=-1) | (fell[..., WHOLE] & ~found["may_be_start_up"])
    stalled = (column == NONE) & ~passes & moved & ~np.isnan(middle)
    if is_loss:
        idle = ~stage.abrupt & _only_started_up(found, column, stage.start_up)
        column, passes, stalled = np.where(idle, NONE, column), passes & ~idle, stalled & ~idle
    return Choice(
        column,
        before=np.where(passes, stage.before, np.nan),
        after=np.where(passes, np.maximum(stage.after, lowest), np.nan),
        plateau=(column > WHOLE) | (stage.abrupt & (found["start"] > middle)),
        stalled=stalled,
    )


def _own_choice(found: Found, first: bool) -> np.ndarray:
    """Return the column at which each run would be timed if it were alone."""
    if first:
        fell = ~np.isnan(found["before"])
        # A transition is not the first if the run has learned the half of all before it.
        middle = (found["before"][..., WHOLE] + found["after"][..., WHOLE]) / 2
        late = (found["before"][..., 1] < middle) & ~found["may_be_start_up"]
        return np.select([fell[..., 1] & ~late, fell[..., WHOLE]], [1, WHOLE], NONE)
    columns = np.arange(found["before"].shape[-1])
    return np.where(found["substantial"] == 1, columns, NONE).max(axis=-1)


def _stage_of_condition(found: Found, first: bool, share: float) -> _Stage:
    """Return the median choice of the seeds that get through the furthest stage that any shows."""
    own = _own_choice(found, first=False)
    before, after = pick(found["before"], own), pick(found["after"], own)
    eligible = np.where((own > WHOLE).any(axis=-1, keepdims=True), own > WHOLE, own == WHOLE)
    furthest = np.where(eligible, after, np.inf).argmin(axis=-1)
    goal = pick(before - share * (before - after), furthest)

    own = _own_choice(found, first)
    before, after = pick(found["before"], own), pick(found["after"], own)
    votes = (own != NONE) & ~(found["lowest"] > goal[:, None])
    witnesses = (votes & (own > WHOLE)).sum(axis=-1, keepdims=True)
    abrupt = witnesses >= np.maximum(constants.WITNESSES * votes.sum(axis=-1, keepdims=True), 1)
    votes &= (own > WHOLE) == abrupt
    order = np.where(votes, before + after, np.inf).argsort(axis=-1, kind="stable")
    median = np.take_along_axis(order, votes.sum(axis=-1, keepdims=True) // 2, axis=-1)
    before, after, start_up = (
        np.take_along_axis(x, median, axis=-1) for x in (before, after, found["start_up"])
    )
    return _Stage(before, after, abrupt, start_up & ~abrupt)


def _only_started_up(found: Found, column: np.ndarray, by_shape: np.ndarray) -> np.ndarray:
    """Tell a loss's start-up from smooth learning by where it ends, in any condition.

    What is one `by_shape` is learning if it ends where runs that learned do. And any fall is one
    if it leads from about the start of another run to its plateau, long before that run leaves.
    """
    start, lowest = found["start"], found["lowest"]
    idle = np.broadcast_to(by_shape, column.shape).copy()
    if (learned := (column != NONE) & ~by_shape).any():
        idle &= ~_nearest(lowest[learned], lowest)[1]
    if (left := column > WHOLE).any():
        other, same = _nearest(pick(found["before"], column)[left], lowest)
        other_start, leaves = start[left][other], pick(found["time"], column)[left][other]
        alike = (start < 2 * other_start) & (other_start < 2 * start)
        idle |= same & alike & (found["time"][..., WHOLE] < leaves / constants.SPEED_RATIO)
    return idle


def _nearest(known: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of the nearest `known` level to each, and whether it is the same."""
    order = known.argsort()
    ordered = known[order]
    nearest = order[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, asked)]
    return nearest, np.abs(known[nearest] - asked) <= constants.SAME_LEVEL * np.abs(asked)
