"""What a task asks of a trainer."""

import abc
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.packing import Packing
from plateaux.kernels.state import StateLayout
from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine.run_groups import RunGroup
from plateaux.simulation.engine.schedule import Schedule
from plateaux.simulation.problems.base import Lanes
from plateaux.simulation.recording import Recording
from plateaux.simulation.settings.network import weight_groups


class Trainer(abc.ABC):
    """A compiled kernel with its examples, for runs that differ only in settings `by_lane`."""

    block_steps: int  # Examples come for this many steps at a time.
    loss_scale: int  # what the tallied loss of a step is to be divided by
    lanes: int  # the runs in a group
    step_updates = 1
    own_bytes = 0  # about the memory, for each run, of what `start` returns

    def __init__(
        self,
        condition: Condition,
        recording: Recording,
        architecture: Architecture,
        packing: Packing,
    ) -> None:
        self.condition, self.recording, blocks = condition, recording, weight_groups(architecture)
        groups = tuple(blocks[name] for name in ("all", *recording.groups))
        self.layout = StateLayout(
            architecture, packing, groups, cosines="direction_cosine" in recording.names
        )
        state_bytes = 8 * math.prod(self.layout.shape)
        self.schedule = Schedule(recording, state_bytes)
        self.trail_length = recording.cosine_window + 1 if self.layout.cosines else 0
        self.kept_bytes = (self.schedule.ring + self.trail_length) * state_bytes // packing.lanes

    @property
    def group_bytes(self) -> int:
        return self.lanes * (self.kept_bytes + self.own_bytes)

    @abc.abstractmethod
    def zeros(self, *shape: int) -> np.ndarray:
        """Return an array of `shape` and then lanes, laid out as the kernel needs it."""

    @abc.abstractmethod
    def by_vector(
        self, function: Callable[[np.ndarray], np.ndarray], array: np.ndarray
    ) -> np.ndarray:
        """Apply `function` to each part of `array` that is contiguous, and join the lanes again."""

    @abc.abstractmethod
    def start(self, conditions: Sequence[Condition], seeds: np.ndarray) -> Lanes:
        """Return what a group of runs needs besides its state."""

    @abc.abstractmethod
    def examples(self, group: RunGroup, block: int) -> Any:
        """Return the examples of a block. Blocks are asked for in turn."""

    @abc.abstractmethod
    def train(self, group: RunGroup, examples: Any, steps: range, stops: np.ndarray) -> None:
        """Take `steps`, which lie within one block, with a snapshot at each of `stops` reached."""

    @abc.abstractmethod
    def measure(self, group: RunGroup, places: np.ndarray) -> dict[str, np.ndarray]:
        """Return what is measured at frozen weights, as (snapshot, ..., lane)."""
