"""What the other conditions of a study say about the stage of each, by their levels alone."""

import numpy as np

from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.seeds import NONE, Choice, SharedStage, pick
from plateaux.analysis.events.detection.stages import WHOLE, Stages


def at_common_stage(stage: SharedStage) -> SharedStage:
    """Time conditions that cover the same way at the same stage of it, as the seeds of one are.

    If some pause on a high shelf and others go straight through, the midpoints of their last
    transitions lie at different levels, and so the times do not compare. The later stage is then
    taken for all, provided that enough of them show it. It must be a material share of the way,
    or the last step of a staircase from the same start.
    """
    way, size = stage.start - stage.lowest, stage.before - stage.after
    is_late = stage.is_transition & (stage.before < stage.start - way / 2)
    is_late &= (size >= constants.MATERIAL_SHARE * way) | stage.follows_another
    if not is_late.any():
        return stage
    order = np.where(is_late, stage.midpoint, np.inf).argsort(axis=None, kind="stable")
    median = order[(is_late.sum() - 1) // 2]  # of two, the later

    same_end = abs(stage.lowest - stage.lowest[median]) <= constants.MATERIAL_SHARE * size[median]
    same_start = abs(stage.start - stage.start[median]) <= constants.SAME_LEVEL * way[median]
    alike = same_end & (same_start | (size[median] >= constants.MATERIAL_SHARE * way))
    earlier = alike & (stage.midpoint > stage.before[median])
    if (alike & is_late).sum() < constants.WITNESSES * alike.sum():
        return stage
    return stage._replace(
        before=np.where(earlier, stage.before[median], stage.before),
        after=np.where(earlier, stage.after[median], stage.after),
        borrowed=earlier,
    )


def without_start_ups(choice: Choice, runs: Stages, stage: SharedStage) -> Choice:
    """Tell a loss's start-up from smooth learning by where it ends, and give it no time.

    What is a start-up by its shape is learning if it ends where runs that learned do. And a smooth
    fall is a start-up if it leads from about the start of another run to that run's plateau, long
    before that run leaves it.
    """
    column = choice.column
    start_up = np.broadcast_to(stage.start_up, column.shape).copy()
    if (learned := (column != NONE) & ~start_up).any():
        _, ends_as_they_do = _nearest(runs.lowest[learned], runs.lowest)
        start_up &= ~ends_as_they_do
    if (left := column > WHOLE).any():
        plateau, after, time = (pick(x, column)[left] for x in (runs.before, runs.after, runs.time))
        other, on_plateau = _nearest(plateau, runs.lowest)
        on_plateau &= runs.lowest > (plateau[other] + after[other]) / 2
        start = runs.start[left][other]
        starts_alike = (runs.start < 2 * start) & (start < 2 * runs.start)
        early = runs.time[..., WHOLE] < time[other] / constants.SPEED_RATIO
        smooth = np.isnan(runs.before[..., 1])
        start_up |= smooth & on_plateau & starts_alike & early
    start_up &= ~stage.is_transition
    return choice._replace(
        column=np.where(start_up, NONE, column),
        passes=choice.passes & ~start_up,
        stalled=choice.stalled & ~start_up,
    )


def _nearest(known: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of the nearest `known` level to each, and whether it is the same."""
    order = known.argsort()
    ordered = known[order]
    nearest = order[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, asked)]
    return nearest, np.abs(known[nearest] - asked) <= constants.SAME_LEVEL * np.abs(asked)
