"""Outputs, gradients and exact Hessians of trained networks on a shared table of examples.

A row of the Hessian is the gradient's derivative along one parameter. It comes from running the
ordinary forward and backward pass on dual numbers.
"""

from __future__ import annotations

import operator
from typing import NamedTuple

from plateaux.kernels.activations import Activation
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import traced
from plateaux.kernels.layers import Layer, layers_in
from plateaux.kernels.network import backward, forward, read_example
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Memory, Value, loop


class _Dual(NamedTuple):
    value: Units
    change: Units

    def times(self, other: _Dual) -> _Dual:
        change = self.change.times(other.value).plus(self.value.times(other.change))
        return _Dual(self.value.times(other.value), change)

    def activated(self, activation: Activation) -> _Dual:
        value = self.value.activated(activation)
        return _Dual(value, value.slope(activation).times(self.change))

    def slope(self, activation: Activation) -> _Dual:
        change = self.value.map(activation.slope_change).times(self.change)
        return _Dual(self.value.slope(activation), change)


class _DualLayer(NamedTuple):
    value: Layer
    change: Layer
    gradient: Layer  # where its gradient is added up
    gradient_change: Layer

    def forward(self, inputs: _Dual) -> _Dual:
        change = self.value.linear(inputs.change, self.change.forward(inputs.value))
        return _Dual(self.value.forward(inputs.value), change)

    def backward(self, delta: _Dual, inputs: _Dual) -> _Dual:
        self.gradient.add_to_biases(delta.value)
        self.gradient_change.add_to_biases(delta.change)
        value = self.value.backward(delta.value, inputs.value, self.gradient)
        by_delta = self.value.backward(delta.change, inputs.value, self.gradient_change)
        by_weights = self.change.backward(delta.value, inputs.change, self.gradient_change)
        return _Dual(value, by_delta.plus(by_weights))


def _example(shape: tuple[Architecture, Packing], table: Memory, row: Value) -> tuple[Units, Units]:
    sizes = shape[0].sizes
    return read_example(*shape, table.after(row * (sizes[0] + sizes[-1])), shared=True)


@traced
def respond(
    shape: tuple[Architecture, Packing], weights: Memory, table: Memory, rows: Value, out: Memory
) -> None:
    """Write the outputs for each row of `table`, as (row, output, lane)."""
    architecture, packing = shape
    for row in loop(0, rows):
        inputs, _ = _example(shape, table, row)
        outputs = forward(architecture, layers_in(weights, *shape), inputs)[-1]
        numbers = outputs.spilled()
        for unit in range(outputs.size):
            packing.set_number(out, row * outputs.size + unit, packing.number(numbers, unit))


@traced
def curvature(
    shape: tuple[Architecture, Packing],
    weights: Memory,
    table: Memory,
    rows: Value,
    with_error: Value,
    slots: Memory,
    count: Value,
    direction: Memory,
    gradient: Memory,
    hessian: Memory,
) -> None:
    """Add up the Hessian's rows for `count` `slots`, as (row, slot, lane), over the examples.

    With `with_error` 0 instead of 1 the error counts as zero, which leaves the Gauss–Newton part.
    `direction` is scratch space full of zeros. `gradient` is left with the summed gradient.
    """
    architecture, packing = shape
    factor = with_error.repeated(packing.width).to_float()
    for i in loop(0, count):
        for pack in loop(0, packing.packs(architecture.n_slots)):
            packing.set_pack(gradient, pack, packing.constant(0))
        packing.set_number(direction, slots[i], packing.constant(1))
        memories = (
            weights,
            direction,
            gradient,
            hessian.after(i * (architecture.n_slots * packing.lanes)),
        )
        layers = list(map(_DualLayer, *(layers_in(memory, *shape) for memory in memories)))
        for row in loop(0, rows):
            _add_example(architecture, layers, *_example(shape, table, row), factor)
        packing.set_number(direction, slots[i], packing.constant(0))


def _add_example(
    architecture: Architecture,
    layers: list[_DualLayer],
    inputs: Units,
    targets: Units,
    factor: Value,
) -> None:
    activity = forward(architecture, layers, _Dual(inputs, inputs.map(lambda x: x.like(0))))
    outputs = activity[-1]
    error = _Dual(outputs.value.map(operator.sub, targets).map(factor.__mul__), outputs.change)
    backward(
        architecture, activity, error, lambda layer, *signals: layers[layer].backward(*signals)
    )
