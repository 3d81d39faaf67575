"""Gradient descent on the squared error, one example at a time, with a run in each vector lane."""

import functools
import operator
from typing import NamedTuple

from plateaux.kernels.compiler import traced
from plateaux.kernels.layers import Layer, layers_in
from plateaux.kernels.network import Pass, backward, forward, read_example
from plateaux.kernels.packing import Units
from plateaux.kernels.state import StateLayout, add_to, count_cosine, take_snapshot
from plateaux.kernels.tracing import Cell, Memory, Value, loop, when, where

LOOK_AHEAD = 8  # `order` must go on for this many entries past the last step
CONTROLS = ("learning_rate", "momentum", "weight_decay", "stop_below")


class LaneKernel(NamedTuple):
    """What `train` is compiled for."""

    layout: StateLayout
    update: str  # "online": a step is one example; "pattern" or "batch": it is an epoch
    shared_table: bool  # whether all lanes see the same examples
    has_velocity: bool  # momentum or weight decay, without which a step is an outer product


@traced
def train(
    kernel: LaneKernel,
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
    descent = _Descent(kernel, state, velocity, controls, table)
    now = Cell(start)
    for stop in loop(0, n_stops):
        due = stops[3 * stop]
        end = where(until < due, until, due)
        for step in loop(now.value, end):
            if kernel.update == "online":
                descent.prefetch(order[step - start + LOOK_AHEAD])
                descent.online(order[step - start])
            else:
                descent.epoch(rows)
            if kernel.layout.cosines:
                count_cosine(kernel.layout, state, trail, step + 1, cosine_window)
        if kernel.update == "online":
            with when(now.value < end):
                descent.note_input(order[end - start - 1])
        now.value = end
        with when(due < until + 1):
            take_snapshot(kernel.layout, state, snapshots, stops.after(3 * stop))


class _Descent:
    """The instructions of one step."""

    def __init__(
        self, kernel: LaneKernel, state: Memory, velocity: Memory, controls: Memory, table: Memory
    ) -> None:
        self.kernel, self.state, self.velocity, self.table = kernel, state, velocity, table
        self.layout = kernel.layout
        self.architecture, self.packing = architecture, packing = self.layout[:2]
        self.layers = layers_in(state, architecture, packing)
        self.velocities = layers_in(velocity, architecture, packing)
        self.rate, self.momentum, self.decay, self.criterion = (
            packing.number(controls, slot) for slot in range(len(CONTROLS))
        )
        columns = architecture.sizes[0] + architecture.sizes[-1]
        self.row_length = columns * (1 if kernel.shared_table else packing.lanes)

    def prefetch(self, row: Value) -> None:
        for offset in range(0, min(self.row_length, 64), 8):
            self.table.after(row * self.row_length + offset).prefetch()

    def note_input(self, row: Value) -> None:
        last = self.packing.number(self._example(row)[0].spilled(), self.architecture.sizes[0] - 1)
        self.packing.set_number(self.state, self.layout.input_slot, last)

    def online(self, row: Value, moving: Value | None = None) -> None:
        """Update after one example, in the lanes that are `moving`."""
        if self.kernel.has_velocity:
            self._start_step(self.decay)
            squared_error, _ = self._learn(row, self.velocities, self.rate)
            changes = self._take_step(moving)
        else:
            rate = self.rate if moving is None else where(moving, self.rate, 0)
            squared_error, changes = self._learn(row, self.layers, rate)
        self._tally(squared_error, changes)

    def epoch(self, rows: Value) -> None:
        """Go through all examples, unless the loss at the present weights meets the criterion."""
        batch, count = (
            self.kernel.update == "batch",
            rows.repeated(self.packing.width).to("float64"),
        )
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
        epochs_slot, loss_slot = self.layout.epoch_slots
        add_to(self.packing, self.state, epochs_slot, increment)
        self.packing.set_number(self.state, loss_slot, loss)
        if batch:
            self._tally(squared_error.value, self._take_step(moving))
        else:
            for row in loop(0, rows):
                self.online(row, moving)

    def _example(self, row: Value) -> tuple[Units, Units]:
        memory, shared = self.table.after(row * self.row_length), self.kernel.shared_table
        return read_example(self.architecture, self.packing, memory, shared=shared)

    def _respond(self, row: Value) -> tuple[Pass, Units]:
        inputs, targets = self._example(row)
        signals = forward(self.architecture, self.layers, inputs)
        return signals, targets.map(operator.sub, signals.activity[-1])

    def _learn(self, row: Value, into: list[Layer], rate: Value) -> tuple[Value, list[Value]]:
        """Add −rate × one example's gradient; return its squared error and each block's change²."""
        signals, error = self._respond(row)
        changes: list[Value] = []

        def learn(layer: int, delta: Units, inputs: Units) -> Units:
            below = self.layers[layer].backward(delta, inputs, into[layer])
            changes[:0] = [delta.dot(delta) * inputs.dot(inputs), *into[layer].add_to_biases(delta)]
            return below

        backward(self.architecture, signals, error.map(rate.__mul__), learn)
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
        add_to(self.packing, self.state, self.layout.loss_slot, squared_error)
        for group, blocks in enumerate(self.layout.groups):
            length = functools.reduce(operator.add, (changes[block] for block in blocks)).sqrt()
            add_to(self.packing, self.state, self.layout.path_slots(group)[0], length)
