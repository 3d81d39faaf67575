"""Runs that are trained together, each in a lane of the same arrays."""

import math
from typing import NamedTuple

import numpy as np

from plateaux.simulation.problems.base import Lanes


class RunGroup(NamedTuple):
    """Every array has its lanes last. Spare lanes repeat a run, and are not `alive`."""

    alive: np.ndarray
    runs: np.ndarray  # positions within the task
    criterion: np.ndarray  # a run stops below this; 0 if it never does
    state: np.ndarray  # from here on, as the training kernels take them
    snapshots: np.ndarray
    trail: np.ndarray
    own: Lanes  # what the trainer keeps besides


def regrouped(groups: list[RunGroup]) -> list[RunGroup]:
    """Drop the runs that have ended, and move the others together if that saves a group."""
    groups = [group for group in groups if group.alive.any()]
    if not groups:
        return []
    alive = sum(np.count_nonzero(group.alive) for group in groups)
    needed = math.ceil(alive / len(groups[0].alive))
    if needed < len(groups):
        # The fullest groups stay as they are, and take in the runs of the emptiest.
        groups.sort(key=lambda group: -np.count_nonzero(group.alive))
        for giver in groups[needed:]:
            for taker in groups[:needed]:
                _move(giver, taker)
    return groups[:needed]


def _move(giver: RunGroup, taker: RunGroup) -> None:
    sources, targets = np.flatnonzero(giver.alive), np.flatnonzero(~taker.alive)
    if count := min(len(sources), len(targets)):
        sources, targets = sources[:count], targets[:count]
        for source, target in zip(_arrays(giver), _arrays(taker), strict=True):
            target[..., targets] = source[..., sources]
        giver.alive[sources] = False


def _arrays(group: RunGroup) -> list[np.ndarray]:
    return [*group[:-1], *group.own.values()]
