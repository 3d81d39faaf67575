"""What a task asks of a trainer."""

import abc
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.packing import Packing
from plateaux.kernels.state import StateLayout
from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine.run_groups import RunGroup
from plateaux.simulation.engine.schedule import schedule_for
from plateaux.simulation.problems.base import Lanes
from plateaux.simulation.recording import Recording
from plateaux.simulation.settings.network import weight_groups


class Trainer(abc.ABC):
    """A compiled kernel with its examples, for runs that differ only in settings `by_lane`."""

    lanes: int  # the runs in a group
    block_steps: int  # Examples come for this many steps at a time.
    loss_scale: int  # what the tallied loss of a step is to be divided by
    step_updates = 1  # how often the weights change in a step
    extra_bytes = 0  # about the memory, for each run, of what `start` returns

    def __init__(
        self,
        condition: Condition,
        recording: Recording,
        architecture: Architecture,
        packing: Packing,
    ) -> None:
        self.condition, self.recording = condition, recording
        blocks = weight_groups(architecture)
        groups = tuple(blocks[name] for name in ("all", *recording.groups))
        cosines = "direction_cosine" in recording.names
        self.layout = StateLayout(architecture, packing, groups, cosines)
        self.group_packs = [self.layout.packs_of(group) for group in groups]
        layers = range(1, len(architecture.sizes))
        self.layer_packs = [self.layout.packs_of(blocks[f"layer{n}"]) for n in layers]
        state_bytes = 8 * math.prod(self.layout.shape)
        self.schedule = schedule_for(recording, state_bytes)
        self.history_length = recording.cosine_window + 1 if cosines else 0
        self._ring_bytes = (self.schedule.ring + self.history_length) * state_bytes // packing.lanes

    @property
    def run_bytes(self) -> int:
        """About the memory that a run takes while it is trained."""
        return self._ring_bytes + self.extra_bytes

    def _stretch(
        self, group: RunGroup, steps: range, schedule: np.ndarray, lanes: int | slice
    ) -> tuple[Any, ...]:
        """Return the fields of a kernel's `Stretch`."""
        rings = group.snapshots[..., lanes], group.history[..., lanes]
        window = self.recording.cosine_window
        return steps.start, steps.stop, schedule, len(schedule), *rings, window

    @staticmethod
    @abc.abstractmethod
    def step_work(condition: Condition) -> int:
        """Return a rough cost of one step of one run, in units of about 0.1 ns."""

    @abc.abstractmethod
    def zeros(self, *shape: int) -> np.ndarray:
        """Return an array of `shape` and then lanes, laid out as the kernel needs it."""

    @abc.abstractmethod
    def start(self, conditions: Sequence[Condition], seeds: np.ndarray) -> Lanes:
        """Return what a group of runs needs besides its state."""

    @abc.abstractmethod
    def examples(self, group: RunGroup, block: int) -> Any:
        """Return the examples of a block. Blocks are asked for in turn."""

    @abc.abstractmethod
    def train(self, group: RunGroup, examples: Any, steps: range, schedule: np.ndarray) -> None:
        """Take `steps`, which lie within one block, with the snapshots of the `schedule`."""

    @abc.abstractmethod
    def evaluate(self, group: RunGroup, places: np.ndarray) -> dict[str, np.ndarray]:
        """Return what is measured at frozen weights, as (snapshot, ..., lane)."""
