"""The one trainer: gradient descent on a table of examples, with snapshots at chosen steps.

A batch's `state` is laid out as (slot, lane): the weights, then the tallies that `Trainer` names.
A snapshot is a copy of it, and every record is worked out from snapshots.
"""

import functools
import math
import operator
from typing import NamedTuple

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import traced
from plateaux.kernels.formulas import rounding_error
from plateaux.kernels.layers import Layer, layers_in
from plateaux.kernels.network import backward, forward, read_example
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Cell, Index, Memory, Value, loop, when, where
from plateaux.kernels.trajectory import centred_step, cosine

COSINE_BINS = 20
LOOK_AHEAD = 8  # `order` must go on for this many entries past the last step
CONTROLS = ("learning_rate", "momentum", "weight_decay", "stop_below")


class Trainer(NamedTuple):
    """What a training kernel is compiled for."""

    architecture: Architecture
    packing: Packing
    update: str  # "online": a step is one example; "pattern" or "batch": it is an epoch
    shared_table: bool  # whether all lanes see the same examples
    inertia: bool  # momentum or weight decay, without which a step is an outer product
    groups: tuple[tuple[int, ...], ...]  # the blocks over which each path length is taken
    cosines: bool

    @property
    def loss_slot(self) -> int:
        """The sum of squared errors since the last record."""
        return self.architecture.n_slots

    @property
    def input_slot(self) -> int:
        """The last example's last input."""
        return self.loss_slot + 1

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
    def state_packs(self) -> int:
        return self.packing.packs(self.cosine_slots.stop)


@traced
def train(
    trainer: Trainer,
    state: Memory,
    velocity: Memory,
    controls: Memory,
    table: Memory,
    rows: Value,
    order: Memory,
    start: Value,
    until: Value,
    stops: Memory,
    n_stops: Value,
    snapshots: Memory,
    trail: Memory,
    cosine_window: Value,
) -> None:
    """Train from step `start` to `until`, with a snapshot at each stop that is reached.

    `stops` has rows of (step, snapshot, whether a record ends); its last is not before `until`.
    Online, the k-th step of the call sees row ``order[k]`` of `table`; an epoch sees all `rows`.
    `trail` is a ring of the last ``cosine_window + 1`` weights.
    """
    packing = trainer.packing
    descent = _Descent(trainer, state, velocity, controls, table)
    now = Cell(start)
    for stop in loop(0, n_stops):
        due = stops[3 * stop]
        end = where(until < due, until, due)
        for step in loop(now.value, end):
            if trainer.update == "online":
                descent.prefetch(order[step - start + LOOK_AHEAD])
                descent.online(order[step - start])
            else:
                descent.epoch(rows)
            if trainer.cosines:
                _count_cosine(trainer, state, trail, step + 1, cosine_window)
        if trainer.update == "online":
            with when(now.value < end):
                descent.note_input(order[end - start - 1])
        now.value = end
        with when(due < until + 1):
            snapshot = stops[3 * stop + 1] * (trainer.state_packs * packing.width)
            _copy(packing, state, snapshots.after(snapshot), trainer.state_packs)
            with when(end.like(0) < stops[3 * stop + 2]):
                _close_record(trainer, state)


class _Descent:
    """The instructions of one step."""

    def __init__(
        self, trainer: Trainer, state: Memory, velocity: Memory, controls: Memory, table: Memory
    ) -> None:
        self.trainer, self.state, self.velocity, self.table = trainer, state, velocity, table
        self.architecture, self.packing = architecture, packing = trainer[:2]
        self.layers = layers_in(state, architecture, packing)
        self.velocities = layers_in(velocity, architecture, packing)
        self.rate, self.momentum, self.decay, self.criterion = (
            packing.number(controls, slot) for slot in range(len(CONTROLS))
        )
        columns = architecture.sizes[0] + architecture.sizes[-1]
        self.row_length = columns * (1 if trainer.shared_table else packing.lanes)

    def prefetch(self, row: Value) -> None:
        for offset in range(0, min(self.row_length, 64), 8):
            self.table.after(row * self.row_length + offset).prefetch()

    def note_input(self, row: Value) -> None:
        last = self.packing.number(self._example(row)[0].spilled(), self.architecture.sizes[0] - 1)
        self.packing.set_number(self.state, self.trainer.input_slot, last)

    def online(self, row: Value, moving: Value | None = None) -> None:
        """Update after one example, in the lanes that are `moving`."""
        if self.trainer.inertia:
            self._start_step(self.decay)
            squared_error, _ = self._learn(row, self.velocities, self.rate)
            changes = self._take_step(moving)
        else:
            rate = self.rate if moving is None else where(moving, self.rate, 0)
            squared_error, changes = self._learn(row, self.layers, rate)
        self._tally(squared_error, changes)

    def epoch(self, rows: Value) -> None:
        """Go through all examples, unless the loss at the present weights meets the criterion."""
        batch, count = self.trainer.update == "batch", rows.repeated(self.packing.width).to_float()
        squared_error = Cell(self.packing.constant(0))
        if batch:
            self._start_step(self.decay * count)
        for row in loop(0, rows):
            if batch:
                squared_error.value += self._learn(row, self.velocities, self.rate)[0]
            else:
                error = self._respond(row)[1]
                squared_error.value += error.dot(error)
        loss = squared_error.value / (count + count)
        increment = where(loss < self.criterion, self.packing.constant(0), 1)
        moving = increment.like(0) < increment
        epochs_slot, loss_slot = self.trainer.epoch_slots
        _add(self.packing, self.state, epochs_slot, increment)
        self.packing.set_number(self.state, loss_slot, loss)
        if batch:
            self._tally(squared_error.value, self._take_step(moving))
        else:
            for row in loop(0, rows):
                self.online(row, moving)

    def _example(self, row: Value) -> tuple[Units, Units]:
        memory, shared = self.table.after(row * self.row_length), self.trainer.shared_table
        return read_example(self.architecture, self.packing, memory, shared=shared)

    def _respond(self, row: Value) -> tuple[list[Units], Units]:
        inputs, targets = self._example(row)
        activity = forward(self.architecture, self.layers, inputs)
        return activity, targets.map(operator.sub, activity[-1])

    def _learn(self, row: Value, into: list[Layer], rate: Value) -> tuple[Value, list[Value]]:
        """Add −rate × one example's gradient; return its squared error and each block's change²."""
        activity, error = self._respond(row)
        changes: list[Value] = []

        def learn(layer: int, delta: Units, inputs: Units) -> Units:
            below = self.layers[layer].backward(delta, inputs, into[layer])
            changes[:0] = [delta.dot(delta) * inputs.dot(inputs), *into[layer].add_to_biases(delta)]
            return below

        backward(self.architecture, activity, error.map(rate.__mul__), learn)
        return error.dot(error), changes

    def _start_step(self, decay: Value) -> None:
        packing, pull = self.packing, -(self.rate * decay)
        for i in loop(0, packing.packs(self.architecture.n_slots)):
            carried = self.momentum * packing.pack(self.velocity, i)
            packing.set_pack(self.velocity, i, pull.fma(packing.pack(self.state, i), carried))

    def _take_step(self, moving: Value | None) -> list[Value]:
        packing, changes = self.packing, []
        for block in self.architecture.blocks:
            squared = Cell(packing.constant(0))
            for i in loop(packing.packs(block.first_slot), packing.packs(block.end_slot)):
                step = packing.pack(self.velocity, i)
                step = step if moving is None else where(moving, step, 0)
                packing.set_pack(self.state, i, packing.pack(self.state, i) + step)
                squared.value = step.fma(step, squared.value)
            changes.append(packing.total(squared.value))
        return changes

    def _tally(self, squared_error: Value, changes: list[Value]) -> None:
        _add(self.packing, self.state, self.trainer.loss_slot, squared_error)
        for group, blocks in enumerate(self.trainer.groups):
            length = functools.reduce(operator.add, (changes[block] for block in blocks)).sqrt()
            _add(self.packing, self.state, self.trainer.path_slots(group)[0], length)


def _count_cosine(
    trainer: Trainer, state: Memory, trail: Memory, now: Value, window: Value
) -> None:
    packing, ring = trainer.packing, window + 1
    packs = packing.packs(trainer.architecture.n_slots)
    a, b, c, d = (
        trail.after(time % ring * (packs * packing.width))
        for time in centred_step(now + ring, window)
    )
    _copy(packing, state, d, packs)
    alpha = cosine(packing, packs, (a, b), (c, d))  # NaN, and in no bin, until the ring is full
    for number, slot in enumerate(trainer.cosine_slots, start=1):
        edge = 2 * number / COSINE_BINS - 1 if number < COSINE_BINS else math.inf
        count = packing.number(state, slot)
        packing.set_number(state, slot, where(alpha < edge, count + 1, count))


def _close_record(trainer: Trainer, state: Memory) -> None:
    packing, emptied = trainer.packing, [trainer.loss_slot, *trainer.cosine_slots]
    for group in range(len(trainer.groups)):
        slots = trainer.path_slots(group)
        recent, large, small = (packing.number(state, slot) for slot in slots)
        total = large + recent
        packing.set_number(state, slots[1], total)
        packing.set_number(state, slots[2], small + rounding_error(large, recent, total))
        emptied.append(slots[0])
    for slot in emptied:
        packing.set_number(state, slot, packing.constant(0))


def _add(packing: Packing, memory: Memory, slot: int, number: Value) -> None:
    packing.set_number(memory, slot, packing.number(memory, slot) + number)


def _copy(packing: Packing, source: Memory, target: Memory, packs: Index) -> None:
    for i in loop(0, packs):
        packing.set_pack(target, i, packing.pack(source, i))
