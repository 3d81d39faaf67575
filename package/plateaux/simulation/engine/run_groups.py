"""Runs that are trained together, each in a lane of the same arrays."""

import math
from typing import NamedTuple

import numpy as np


class RunGroup(NamedTuple):
    """Every array has its lanes last. Spare lanes repeat a run, and are not `alive`."""

    alive: np.ndarray
    runs: np.ndarray  # positions within the task
    stop_below: np.ndarray  # 0 for a run that never stops early
    state: np.ndarray  # (slot, lane), as `StateLayout` has it
    snapshots: np.ndarray  # (place, slot, lane), a ring of copies of the state
    history: np.ndarray  # (step, slot, lane), a ring of the last weights for direction cosines
    extras: dict[str, np.ndarray]  # what the trainer keeps besides

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.alive))

    @property
    def arrays(self) -> list[np.ndarray]:
        return [*self[:-1], *self.extras.values()]


def regrouped(groups: list[RunGroup]) -> list[RunGroup]:
    """Drop the runs that have ended, and move the others together if that saves a group."""
    lanes = len(groups[0].alive)
    needed = math.ceil(sum(group.size for group in groups) / lanes)
    # The fullest groups stay as they are, and take in the runs of the emptiest.
    groups = sorted(groups, key=lambda group: group.size, reverse=True)
    for giver in groups[needed:]:
        for taker in groups[:needed]:
            _move(giver, taker)
    return groups[:needed]


def _move(giver: RunGroup, taker: RunGroup) -> None:
    """Move as many runs as there are free lanes."""
    sources, targets = np.flatnonzero(giver.alive), np.flatnonzero(~taker.alive)
    if count := min(len(sources), len(targets)):
        sources, targets = sources[:count], targets[:count]
        for source, target in zip(giver.arrays, taker.arrays, strict=True):
            target[..., targets] = source[..., sources]
        giver.alive[sources] = False
