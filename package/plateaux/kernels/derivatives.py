"""Outputs, losses, gradients and exact Hessians of trained networks on a table of examples.

A row of the Hessian is the gradient's derivative along one parameter. It comes from running the
ordinary forward and backward pass on dual numbers: each signal carries its change along a
direction in weight space, and a product changes by the product rule.

References
----------
B. A. Pearlmutter (1994), "Fast exact multiplication by the Hessian", Neural Computation 6, 147.
"""

from __future__ import annotations

from typing import NamedTuple

from plateaux.kernels.activations import Activation
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import traced
from plateaux.kernels.layers import Layer, layers_in
from plateaux.kernels.losses import LOSSES
from plateaux.kernels.network import Example, ExampleTable, backward, forward
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Cell, Memory, Value, loop


class _Dual(NamedTuple):
    """Signals and their change, with those methods of `Units` that a pass needs."""

    value: Units
    change: Units

    def times(self, other: _Dual) -> _Dual:
        change = self.change.times(other.value).plus(self.value.times(other.change))
        return _Dual(self.value.times(other.value), change)

    def activated(self, activation: Activation) -> _Dual:
        value = self.value.activated(activation)
        return _Dual(value, self.value.slope(activation, value).times(self.change))

    def slope(self, activation: Activation, output: _Dual) -> _Dual:
        change = self.value.map(activation.curvature, output.value).times(self.change)
        return _Dual(self.value.slope(activation, output.value), change)


class _DualLayer(NamedTuple):
    """A layer's weights and the direction in which they change."""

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


class Evaluation(NamedTuple):
    """What the kernels of this module are compiled for."""

    architecture: Architecture
    packing: Packing
    loss: str = "squared"
    shared_table: bool = True  # or else it is laid out as (row, column, lane)

    def layers(self, memory: Memory) -> list[Layer]:
        return layers_in(memory, self.architecture, self.packing)

    def example(self, table: Memory, row: Value) -> Example:
        return ExampleTable(self.architecture, self.packing, table, self.shared_table).example(row)


@traced
def respond(kernel: Evaluation, weights: Memory, table: Memory, rows: Value, out: Memory) -> None:
    """Write the outputs for each row of `table`, as (row, output, lane)."""
    packing = kernel.packing
    for row in loop(0, rows):
        inputs, _ = kernel.example(table, row)
        outputs = forward(kernel.architecture, kernel.layers(weights), inputs).outputs
        numbers = outputs.spilled()
        for unit in range(outputs.size):
            packing.set_number(out, row * outputs.size + unit, packing.number(numbers, unit))


@traced
def summed_losses(
    kernel: Evaluation,
    points: Memory,
    stride: Value,
    places: Memory,
    count: Value,
    table: Memory,
    rows: Value,
    out: Memory,
) -> None:
    """Write the loss, summed over `table`, of each of the `count` weights at `places`."""
    for number in loop(0, count):
        layers = kernel.layers(points.after(places[number] * stride))
        total = Cell(kernel.packing.constant(0))
        for row in loop(0, rows):
            inputs, targets = kernel.example(table, row)
            outputs = forward(kernel.architecture, layers, inputs).outputs
            total.value += LOSSES[kernel.loss](outputs, targets).value
        kernel.packing.set_number(out, number, total.value)


@traced
def hessian_product(
    kernel: Evaluation,
    weights: Memory,
    table: Memory,
    rows: Value,
    with_error: Value,
    directions: Memory,
    count: Value,
    gradient: Memory,
    products: Memory,
) -> None:
    """Add up, over the examples, the Hessian times each of `count` `directions`.

    These and their `products` are laid out as (number, slot, lane). With `with_error` 0 instead of
    1 the loss's slope counts as zero, which leaves the Gauss–Newton part. `gradient` is left with
    the summed gradient.
    """
    packing, slots = kernel.packing, kernel.architecture.n_slots
    factor = with_error.to("float64")
    for i in loop(0, count):
        for pack in loop(0, packing.packs(slots)):
            packing.set_pack(gradient, pack, packing.constant(0))
        offset = i * (slots * packing.lanes)
        memories = (weights, directions.after(offset), gradient, products.after(offset))
        layers = [_DualLayer(*four) for four in zip(*map(kernel.layers, memories), strict=True)]
        for row in loop(0, rows):
            _add_example(kernel, layers, *kernel.example(table, row), factor)


def _add_example(
    kernel: Evaluation, layers: list[_DualLayer], inputs: Units, targets: Units, factor: Value
) -> None:
    signals = forward(kernel.architecture, layers, _Dual(inputs, inputs.map(lambda x: x.like(0))))
    outputs = signals.outputs
    loss = LOSSES[kernel.loss](outputs.value, targets)
    error = _Dual(loss.slope.scaled(factor), loss.slope_change(outputs.change))
    backward(kernel.architecture, signals, error, lambda i, *pair: layers[i].backward(*pair))
