"""The state of runs in training, and its snapshots, from which every record is worked out.

A state is laid out as (slot, lane), in float64: the weights, then the tallies named here.
"""

import math
from typing import NamedTuple

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.formulas import rounding_error
from plateaux.kernels.packing import Packing
from plateaux.kernels.tracing import Index, Memory, Value, loop, when, where
from plateaux.kernels.trajectory import centred_step, cosine

COSINE_BINS = 20


class StateLayout(NamedTuple):
    architecture: Architecture
    packing: Packing
    groups: tuple[tuple[int, ...], ...]  # the blocks over which each path length is taken
    cosines: bool

    @property
    def loss_slot(self) -> int:
        """The sum of the losses since the last record."""
        return self.architecture.n_slots

    @property
    def correct_slot(self) -> int:
        """The sum of the accuracies since the last record."""
        return self.loss_slot + 1

    @property
    def input_slot(self) -> int:
        """The last example's last input."""
        return self.loss_slot + 2

    @property
    def epoch_slots(self) -> range:
        """The number of epochs that moved the weights, and the mean loss before the last one."""
        return range(self.input_slot + 1, self.input_slot + 3)

    def path_slots(self, group: int) -> range:
        """The path length since the last record, and up to it as a sum of a large and a small part.

        Late steps can be so short that a single running total would round them away.
        """
        first = self.epoch_slots.stop + 3 * group
        return range(first, first + 3)

    @property
    def cosine_slots(self) -> range:
        """How many direction cosines since the last record lie below each bin's upper edge."""
        first = self.path_slots(len(self.groups)).start
        return range(first, first + COSINE_BINS * self.cosines)

    @property
    def packs(self) -> int:
        return self.packing.packs(self.cosine_slots.stop)

    @property
    def shape(self) -> tuple[int, int]:
        return self.packs * self.packing.span, self.packing.lanes


def take_snapshot(layout: StateLayout, state: Memory, snapshots: Memory, stop: Memory) -> None:
    """Copy the state for a `stop` of (step, place, whether a record ends), and close its record."""
    snapshot = snapshots.after(stop[1] * (layout.packs * layout.packing.width))
    _copy(layout.packing, state, snapshot, layout.packs)
    with when(stop[2].like(0) < stop[2]):
        _close_record(layout, state)


def count_cosine(
    layout: StateLayout, state: Memory, trail: Memory, now: Value, window: Value
) -> None:
    """Add the weights to `trail`, a ring of the last ``window + 1``, and bin their cosine."""
    packing, ring = layout.packing, window + 1
    packs = packing.packs(layout.architecture.n_slots)
    a, b, c, d = (
        trail.after(time % ring * (packs * packing.width))
        for time in centred_step(now + ring, window)
    )
    _copy(packing, state, d, packs)
    alpha = cosine(packing, packs, (a, b), (c, d))  # NaN, and in no bin, until the ring is full
    for number, slot in enumerate(layout.cosine_slots, start=1):
        edge = 2 * number / COSINE_BINS - 1 if number < COSINE_BINS else math.inf
        count = packing.number(state, slot)
        packing.set_number(state, slot, where(alpha < edge, count + 1, count))


def add_to(packing: Packing, memory: Memory, slot: int, number: Value) -> None:
    packing.set_number(memory, slot, packing.number(memory, slot) + number)


def _close_record(layout: StateLayout, state: Memory) -> None:
    packing = layout.packing
    emptied = [layout.loss_slot, layout.correct_slot, *layout.cosine_slots]
    for group in range(len(layout.groups)):
        slots = layout.path_slots(group)
        recent, large, small = (packing.number(state, slot) for slot in slots)
        total = large + recent
        packing.set_number(state, slots[1], total)
        packing.set_number(state, slots[2], small + rounding_error(large, recent, total))
        emptied.append(slots[0])
    for slot in emptied:
        packing.set_number(state, slot, packing.constant(0))


def _copy(packing: Packing, source: Memory, target: Memory, packs: Index) -> None:
    for i in loop(0, packs):
        packing.set_pack(target, i, packing.pack(source, i))
