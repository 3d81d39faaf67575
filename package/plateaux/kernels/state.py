"""The state of runs in training, and its snapshots, from which every record is worked out.

A state is laid out as (slot, lane), in float64: the weights, then the tallies named here.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.formulas import rounding_error
from plateaux.kernels.packing import Packing
from plateaux.kernels.tracing import Cell, Index, Memory, Value, loop, smaller, when, where

COSINE_BINS = 20


class PathSlots(NamedTuple):
    """Where the length of the weights' path is kept.

    Late steps can be so short that a single running total would round them away, so the total is a
    compensated sum.
    """

    recent: int  # since the last record
    total: int  # up to the last record
    lost: int  # what that total has lost to rounding


class StateLayout(NamedTuple):
    architecture: Architecture
    packing: Packing
    groups: tuple[tuple[int, ...], ...]  # the blocks over which each path length is taken
    cosines: bool  # whether direction cosines are counted

    @property
    def loss_slot(self) -> int:
        """The sum of the losses since the last record."""
        return self.architecture.n_slots

    @property
    def correct_slot(self) -> int:
        """The number of examples that were classified right since the last record."""
        return self.loss_slot + 1

    @property
    def input_slot(self) -> int:
        """The last example's last input."""
        return self.loss_slot + 2

    @property
    def epochs_slot(self) -> int:
        """The number of epochs that moved the weights."""
        return self.loss_slot + 3

    @property
    def epoch_loss_slot(self) -> int:
        """The mean loss before the last epoch."""
        return self.loss_slot + 4

    def path_slots(self, group: int) -> PathSlots:
        first = self.epoch_loss_slot + 1 + 3 * group
        return PathSlots(first, first + 1, first + 2)

    @property
    def cosine_slots(self) -> range:
        """How many direction cosines since the last record lie below each bin's upper edge."""
        first = self.path_slots(len(self.groups) - 1).lost + 1
        return range(first, first + (COSINE_BINS if self.cosines else 0))

    @property
    def packs(self) -> int:
        return self.packing.packs(self.cosine_slots.stop)

    def packs_of(self, blocks: tuple[int, ...]) -> np.ndarray:
        """Return the numbers of the packs that hold these blocks of weights."""
        chosen = [self.architecture.blocks[number] for number in blocks]
        return np.concatenate([block.packs for block in chosen])

    @property
    def shape(self) -> tuple[int, int]:
        return self.packs * self.packing.span, self.packing.lanes


class Stretch(NamedTuple):
    """The steps that one call of a trainer takes, and what it is to keep of them."""

    start: Value
    until: Value
    schedule: Memory  # rows of (step, place, whether a record ends); the last is not before `until`
    schedule_rows: Value
    snapshots: Memory  # (place, slot, lane)
    history: Memory  # a ring of the last ``cosine_window + 1`` weights
    cosine_window: Value

    def steps(
        self, layout: StateLayout, state: Memory, refresh: Callable[[], None] = lambda: None
    ) -> Iterator[Value]:
        """Loop over the steps, counting cosines and taking the snapshots that are due on the way.

        `refresh` brings the weights in `state` up to date, if the trainer keeps them elsewhere.
        """
        now = Cell(self.start)
        for row in loop(0, self.schedule_rows):
            due, place, ends_record = (self.schedule[3 * row + column] for column in range(3))
            end = smaller(due, self.until)
            for step in loop(now.value, end):
                yield step
                if layout.cosines:
                    refresh()
                    _count_cosine(layout, state, self.history, step + 1, self.cosine_window)
            now.value = end
            refresh()
            with when(due < self.until + 1):
                snapshot = self.snapshots.after(place * math.prod(layout.shape))
                _copy(layout.packing, state, snapshot, layout.packs)
                with when(ends_record > 0):
                    _close_record(layout, state)


def _count_cosine(
    layout: StateLayout, state: Memory, history: Memory, now: Value, window: Value
) -> None:
    """Add the weights to `history`, a ring of the last ``window + 1``, and bin their cosine.

    The direction cosine is that between the window's central step and its net displacement.
    """
    packing, ring = layout.packing, window + 1
    packs = packing.packs(layout.architecture.n_slots)

    def weights_at(time: Value) -> Memory:
        return history.after((time + ring) % ring * (packs * packing.width))

    _copy(packing, state, weights_at(now), packs)
    centre = now - window + window // 2
    step = weights_at(centre), weights_at(centre + 1)
    drift = weights_at(now - window), weights_at(now)
    alpha = _cosine(packing, packs, step, drift)  # NaN, and in no bin, until the ring is full
    for number, slot in enumerate(layout.cosine_slots, start=1):
        edge = 2 * number / COSINE_BINS - 1 if number < COSINE_BINS else math.inf
        count = packing.number(state, slot)
        packing.set_number(state, slot, where(alpha < edge, count + 1, count))


def add_to(packing: Packing, memory: Memory, slot: int, number: Value) -> None:
    packing.set_number(memory, slot, packing.number(memory, slot) + number)


def _close_record(layout: StateLayout, state: Memory) -> None:
    """Add the recent path lengths to their totals, and set the record's tallies to zero."""
    packing = layout.packing
    emptied = [layout.loss_slot, layout.correct_slot, *layout.cosine_slots]
    for group in range(len(layout.groups)):
        slots = layout.path_slots(group)
        recent, total, lost = (packing.number(state, slot) for slot in slots)
        packing.set_number(state, slots.total, total + recent)
        packing.set_number(state, slots.lost, lost + rounding_error(total, recent, total + recent))
        emptied.append(slots.recent)
    for slot in emptied:
        packing.set_number(state, slot, packing.constant(0))


def _cosine(
    packing: Packing, packs: int, one: tuple[Memory, Memory], other: tuple[Memory, Memory]
) -> Value:
    """Return the cosine between two displacements, each a start and an end; NaN if one is 0."""
    ab, aa, bb = (Cell(packing.constant(0)) for _ in range(3))
    for i in loop(0, packs):
        a, b = (packing.pack(end, i) - packing.pack(start, i) for start, end in (one, other))
        ab.value = a.fma(b, ab.value)
        aa.value = a.fma(a, aa.value)
        bb.value = b.fma(b, bb.value)
    return packing.total(ab.value) / (packing.total(aa.value) * packing.total(bb.value)).sqrt()


def _copy(packing: Packing, source: Memory, target: Memory, packs: Index) -> None:
    for i in loop(0, packs):
        packing.set_pack(target, i, packing.pack(source, i))
