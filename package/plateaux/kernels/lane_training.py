"""Gradient descent on the squared error, one example at a time, with a run in each vector lane.

A step is ``δw = momentum·δw − rate·(gradient + decay·w)``. Without momentum and decay the backward
pass adds ``−rate·gradient`` straight to the weights; with them it adds that to the velocity δw.

A step is also one long chain of dependent operations, along which the processor would mostly wait.
So online, the lanes are split into *strands*, whose instructions take turns.
"""

import functools
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import register_width, traced
from plateaux.kernels.layers import Layer, layers_in
from plateaux.kernels.network import Example, ExampleTable, Pass, backward, forward
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.processes import Process, ProcessState
from plateaux.kernels.state import StateLayout, Stretch, add_to
from plateaux.kernels.tracing import Cell, Memory, Value, loop, where

LOOK_AHEAD = 8  # `order` must go on for this many entries past the last step
CONTROLS = ("learning_rate", "momentum", "weight_decay", "stop_below")


class LaneKernel(NamedTuple):
    """What `train` is compiled for."""

    layout: StateLayout
    update: str  # "online": a step is one example; "pattern" or "batch": it is an epoch
    shared_table: bool  # whether all lanes see the same examples
    has_velocity: bool  # whether there is momentum or weight decay
    strands: int = 1
    process: Process | None = None  # where examples do not come from a table
    keeps_input: bool = False


def lane_packing(architecture: Architecture, runs: int) -> tuple[Packing, int]:
    """Return the fastest way to train `runs` runs online, and its number of strands.

    More lanes give the processor more independent work, as long as their weights fit the
    first-level cache. The limits were found by timing. They bear on speed, never on results.
    """
    register = architecture.packing
    if register.span > 1:
        is_small = architecture.n_slots <= 2000 and register_width() == 8
        return register._replace(lanes=min(runs, 2) if is_small else 1), 1
    size = architecture.n_parameters
    lanes = register.lanes * (4 if size <= 25 else 2 if size <= 200 else 1)
    while lanes // 2 >= max(runs, 2):
        lanes //= 2
    return register._replace(lanes=lanes), 2 if lanes > register.lanes else 1


@traced
def train(
    kernel: LaneKernel,
    state: Memory,
    velocity: Memory,
    controls: Memory,
    table: Memory,
    rows: Value,
    order: Memory,
    *stretch_fields: Any,
) -> None:
    """Take the steps of a `Stretch`.

    Online, its k-th step sees row ``order[k]`` of `table`; an epoch sees all `rows`. With a
    process, `table` holds its variables and `order` its keys.
    """
    layout, stretch = kernel.layout, Stretch(*stretch_fields)
    lanes = layout.packing.lanes // kernel.strands
    packing = layout.packing._replace(lanes=lanes, skipped_lanes=layout.packing.lanes - lanes)
    strands, tables, processes = [], [], []
    for lane in range(0, layout.packing.lanes, lanes):
        arrays = (array.after(lane) for array in (state, velocity, controls))
        strands.append(_Strand(kernel, packing, *arrays))
        if kernel.process is None:
            memory = table if kernel.shared_table else table.after(lane)
        else:  # Each step's example is written into a table of one row.
            memory = packing.scratch(kernel.process.inputs + 1)
            variables, keys = table.after(lane), order.after(lane)
            processes.append(ProcessState(kernel.process, packing, variables, keys))
        tables.append(ExampleTable(layout.architecture, packing, memory, kernel.shared_table))

    for step in stretch.steps(layout, state):
        if kernel.update != "online":
            _epoch(strands[0], tables[0], rows)
        elif processes:
            for process, one_row in zip(processes, tables, strict=True):
                process.write_example(step, one_row.memory)
            _online_step(strands, [one_row.example(0) for one_row in tables])
        else:
            tables[0].prefetch(order[step - stretch.start + LOOK_AHEAD])
            _online_step(strands, [one.example(order[step - stretch.start]) for one in tables])
    for process in processes:
        process.save()


def _online_step(strands: list["_Strand"], examples: list[Example]) -> None:
    """Let the strands take turns: the first layer, the other layers, and then the way back."""
    passes = [Pass(inputs) for inputs, _ in examples]
    activations = strands[0].architecture.activations
    for layers in (range(1), range(1, len(activations))):
        for strand, signals in zip(strands, passes, strict=True):
            for layer in layers:
                signals.through(strand.layers[layer], activations[layer])
    for strand, signals, (_, targets) in zip(strands, passes, examples, strict=True):
        strand.learn_example(signals, targets)


def _epoch(strand: "_Strand", table: ExampleTable, rows: Value) -> None:
    """Go through all examples, unless the loss at the present weights meets the criterion."""
    packing, is_batch = strand.packing, strand.kernel.update == "batch"
    count = rows.repeated(packing.width).to("float64")

    def each_example() -> Iterator[tuple[Pass, Units]]:
        for row in loop(0, rows):
            inputs, targets = table.example(row)
            yield forward(strand.architecture, strand.layers, inputs), targets

    if is_batch:
        strand.carry_velocity(strand.decay * count)
    squared_error = Cell(packing.constant(0))
    for signals, targets in each_example():
        error = targets.minus(signals.outputs)
        squared_error.value += error.dot(error)
        if is_batch:
            strand.backpropagate(signals, error, strand.velocities, strand.rate)

    loss = squared_error.value / (count + count)
    increment = where(loss < strand.criterion, packing.constant(0), 1)
    moving = increment > 0
    add_to(packing, strand.state, strand.layout.epochs_slot, increment)
    packing.set_number(strand.state, strand.layout.epoch_loss_slot, loss)
    if is_batch:
        strand.tally(squared_error.value, strand.add_velocity(moving))
    else:
        for signals, targets in each_example():
            strand.learn_example(signals, targets, moving)


class _Strand:
    """The instructions that train some neighbouring lanes.

    A list of *changes* has the squared length of a step within each block of weights.
    """

    def __init__(
        self,
        kernel: LaneKernel,
        packing: Packing,
        state: Memory,
        velocity: Memory,
        controls: Memory,
    ) -> None:
        self.kernel, self.packing, self.state, self.velocity = kernel, packing, state, velocity
        self.layout, self.architecture = kernel.layout, kernel.layout.architecture
        self.layers = layers_in(state, self.architecture, packing)
        self.velocities = layers_in(velocity, self.architecture, packing)
        self.rate, self.momentum, self.decay, self.criterion = (
            packing.number(controls, slot) for slot in range(len(CONTROLS))
        )

    def learn_example(self, signals: Pass, targets: Units, moving: Value | None = None) -> None:
        """Update after one example: in the lanes that are `moving`, or in all."""
        error = targets.minus(signals.outputs)
        if self.kernel.has_velocity:
            self.carry_velocity(self.decay)
            self.backpropagate(signals, error, self.velocities, self.rate)
            changes = self.add_velocity(moving)
        else:
            rate = self.rate if moving is None else where(moving, self.rate, 0)
            changes = self.backpropagate(signals, error, self.layers, rate)
        self.tally(error.dot(error), changes)
        if self.kernel.keeps_input:
            inputs = signals.activity[0]
            last = self.packing.number(inputs.spilled(), inputs.size - 1)
            self.packing.set_number(self.state, self.layout.input_slot, last)

    def backpropagate(
        self, signals: Pass, error: Units, into: list[Layer], rate: Value
    ) -> list[Value]:
        """Add −rate × one example's gradient to the layers `into`, and return the changes."""
        changes: list[Value] = []

        def learn(layer: int, delta: Units, inputs: Units) -> Units:
            below = self.layers[layer].backward(delta, inputs, into[layer])
            of_matrix = delta.dot(delta) * inputs.dot(inputs)  # |delta·inputsᵀ|²
            changes[:0] = [of_matrix, *into[layer].add_to_biases(delta)]
            return below

        backward(self.architecture, signals, error.scaled(rate), learn)
        return changes

    def carry_velocity(self, decay: Value) -> None:
        """Begin a step with ``δw ← momentum·δw − rate·decay·w``."""
        packing, pull = self.packing, -(self.rate * decay)
        for i in loop(0, packing.packs(self.architecture.n_slots)):
            carried = self.momentum * packing.pack(self.velocity, i)
            packing.set_pack(self.velocity, i, pull.fma(packing.pack(self.state, i), carried))

    def add_velocity(self, moving: Value | None) -> list[Value]:
        """End a step with ``w ← w + δw``, and return the changes."""
        packing, changes = self.packing, []
        for block in self.architecture.blocks:
            squared = Cell(packing.constant(0))
            for i in loop(block.packs.start, block.packs.stop):
                step = packing.pack(self.velocity, i)
                if moving is not None:
                    step = where(moving, step, 0)
                packing.set_pack(self.state, i, packing.pack(self.state, i) + step)
                squared.value = step.fma(step, squared.value)
            changes.append(packing.total(squared.value))
        return changes

    def tally(self, squared_error: Value, changes: list[Value]) -> None:
        """Add a step to the record's loss and path lengths."""
        add_to(self.packing, self.state, self.layout.loss_slot, squared_error)
        for group, blocks in enumerate(self.layout.groups):
            length = functools.reduce(operator.add, (changes[block] for block in blocks)).sqrt()
            add_to(self.packing, self.state, self.layout.path_slots(group).recent, length)
