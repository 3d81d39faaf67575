"""The forward and backward pass of several examples at once, as matrix products.

A table has a row for each example: its inputs, then its targets, both padded to whole packs. A
class is given by its number, and so are the inputs that are 1 where all others are 0.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.architecture import Architecture, Block
from plateaux.kernels.compiler import traced
from plateaux.kernels.losses import LOSSES, is_correct
from plateaux.kernels.matrices import SPAN, Matrix, add_product, multiply, padded
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Cell, Index, Memory, Value, loop, tiles, vector, where

CHUNK = 32  # examples that pass through together; their signals fit the first-level cache


class TableFormat(NamedTuple):
    inputs: int  # columns
    targets: int
    dtype: str
    one_hot_inputs: bool = False
    class_targets: bool = False

    @property
    def packing(self) -> Packing:
        return Packing(1, SPAN, self.dtype)

    @property
    def row_length(self) -> int:
        return padded(self.inputs) + padded(self.targets)

    def matrices(self, table: Memory, rows: int) -> tuple[Matrix, Matrix]:
        """Return the inputs and the targets of the first `rows`."""
        return (
            Matrix(self.packing, table, rows, self.inputs, self.row_length),
            Matrix(
                self.packing, table.after(padded(self.inputs)), rows, self.targets, self.row_length
            ),
        )


class Model(NamedTuple):
    """A network, its loss and the form of its examples."""

    architecture: Architecture
    table: TableFormat
    loss: str

    @property
    def strides(self) -> list[int]:
        """The row length of each layer's signals: an odd number of packs, for the cache's sake."""
        return [padded(size) | SPAN for size in self.architecture.sizes[1:]]

    @property
    def signal_slots(self) -> int:
        return 2 * CHUNK * sum(self.strides)


class Chunk:
    """The instructions that take `rows` examples through a model."""

    def __init__(self, model: Model, weights: Memory, signals: Memory, table: Memory, rows: int):
        self._model, self._weights, self._packing = model, weights, model.table.packing
        inputs, self._targets = model.table.matrices(table, rows)
        # On the way back, a layer's activity is replaced by its delta.
        self._activity, self._slopes = [inputs], list[Matrix]()
        for size, stride in zip(model.architecture.sizes[1:], model.strides, strict=True):
            for kept in (self._activity, self._slopes):
                kept.append(Matrix(self._packing, signals, rows, size, stride))
                signals = signals.after(CHUNK * stride)

    def forward(self, *, with_slopes: bool) -> None:
        for layer, name in enumerate(self._model.architecture.activations):
            matrix, bias = self._parameters(layer, self._weights)
            inputs, fields = self._activity[layer : layer + 2]
            if layer == 0 and self._model.table.one_hot_inputs:
                _sum_rows(matrix, inputs, fields)
            else:
                multiply(inputs, matrix, fields)
            if bias is not None or name != "linear":
                self._activate(layer, bias, with_slopes=with_slopes and name != "linear")

    def score(self, count: Value, factor: Value | None = None) -> tuple[Value, Value]:
        """Return the summed loss and the number right, among the first `count` examples.

        With a `factor`, the outputs are replaced by that many times the loss's slope.
        """
        outputs, zero = self._activity[-1], self._packing.constant(0)
        total, right = Cell(zero), Cell(zero)
        for row in outputs.each_row():
            counts = count.like(row) < count
            units, targets = outputs.units(row).padded(), self._target_units(row)
            loss = LOSSES[self._model.loss](units, targets)
            total.value += where(counts, loss.value, 0)
            if self._model.table.class_targets:
                right.value += where(counts, is_correct(units, targets), 0)
            if factor is not None:
                loss.slope.map(where(counts, factor, 0).__mul__).store(outputs.line(row))
        return total.value, right.value

    def backward(self, gradient: Memory, trained: tuple[int, ...]) -> None:
        """Add the gradient of the `trained` layers, from the slopes that `score` has left."""
        for layer in reversed(range(min(trained), len(self._slopes))):
            inputs, delta = self._activity[layer : layer + 2]
            matrix_sum, bias_sum = self._parameters(layer, gradient)
            self._make_delta(layer, bias_sum if layer in trained else None)
            if layer in trained and layer == 0 and self._model.table.one_hot_inputs:
                _add_to_rows(matrix_sum, inputs, delta)
            elif layer in trained:
                add_product(inputs.transposed, delta, matrix_sum)
            if layer > min(trained):
                multiply(delta, self._parameters(layer, self._weights)[0].transposed, inputs)

    def _parameters(self, layer: int, memory: Memory) -> tuple[Matrix, Memory | None]:
        """Return a layer's matrix, as (input, unit), and its biases."""
        block, *bias = (block for block in self._model.architecture.blocks if block.layer == layer)
        start = memory.after(bias[0].first_slot) if bias else None
        return block_matrix(self._packing, memory, block), start

    def _is_shared(self, layer: int) -> bool:
        return self._model.architecture.biases[layer] == "shared"

    def _activate(self, layer: int, bias: Memory | None, *, with_slopes: bool) -> None:
        activation = ACTIVATIONS[self._model.architecture.activations[layer]]
        activity, packing = self._activity[layer + 1], self._packing
        for first, used in tiles(activity.columns, SPAN):
            if bias is None:
                shift = packing.constant(-0.0)
            else:
                shift = (
                    packing.number(bias, 0) if self._is_shared(layer) else bias.load(first, SPAN)
                )
            for row in activity.each_row():
                field = activity.pack(row, first) + shift
                output = activation.function(field)
                activity.set_pack(row, first, packing.first_slots(output, used))
                if with_slopes:
                    self._slopes[layer].set_pack(row, first, activation.slope(field, output))

    def _make_delta(self, layer: int, bias_sum: Memory | None) -> None:
        """Multiply a layer's error by its slopes, and add the result to its biases' gradient."""
        is_linear = self._model.architecture.activations[layer] == "linear"
        errors, packing = self._activity[layer + 1], self._packing
        if is_linear and bias_sum is None:
            return
        for first, _ in tiles(errors.columns, SPAN):
            total = Cell(packing.constant(-0.0))
            for row in errors.each_row():
                delta = errors.pack(row, first)
                if not is_linear:
                    delta = delta * self._slopes[layer].pack(row, first)
                    errors.set_pack(row, first, delta)
                total.value += delta
            if bias_sum is not None and self._is_shared(layer):
                shared = packing.first_slots(packing.total(total.value), 1)
                bias_sum.store(0, bias_sum.load(0, SPAN) + shared)
            elif bias_sum is not None:
                bias_sum.store(first, bias_sum.load(first, SPAN) + total.value)

    def _target_units(self, row: Index) -> Units:
        if not self._model.table.class_targets:
            return self._targets.units(row)
        packing, size = self._packing, self._model.architecture.sizes[-1]
        label = self._targets.entry(row, 0).repeated(SPAN)
        if size == 1:
            return Units(packing, 1, [label.fma(2, -1)]).padded()
        classes = (vector(range(i, i + SPAN), packing.dtype) for i in range(0, size, SPAN))
        return Units(packing, size, [where(abs(c - label) < 0.5, c.like(1), 0) for c in classes])


def block_matrix(packing: Packing, memory: Memory, block: Block) -> Matrix:
    """Return a block's weights as (input, unit)."""
    start = memory.after(block.first_slot)
    return Matrix(packing, start, block.inputs, block.units, block.line_slots, not block.by_column)


def _chosen_rows(matrix: Matrix, numbers: Matrix) -> Iterator[tuple[Index, list[Memory]]]:
    """Yield each example, and the rows of `matrix` that its one-hot inputs choose."""
    for row in numbers.each_row():
        yield row, [matrix.line(numbers.entry(row, i).to("int64")) for i in range(numbers.columns)]


def _sum_rows(matrix: Matrix, numbers: Matrix, out: Matrix) -> None:
    for row, lines in _chosen_rows(matrix, numbers):
        for first, _ in tiles(out.columns, SPAN):
            packs = (line.load(first, SPAN) for line in lines)
            out.set_pack(row, first, functools.reduce(operator.add, packs))


def _add_to_rows(matrix: Matrix, numbers: Matrix, terms: Matrix) -> None:
    for row, lines in _chosen_rows(matrix, numbers):
        for first, _ in tiles(terms.columns, SPAN):
            term = terms.pack(row, first)
            for line in lines:
                line.store(first, line.load(first, SPAN) + term)


def chunks(examples: Value, size: int) -> Iterator[Value]:
    """Yield the first of each `size` examples. A table has room for a whole last chunk."""
    for number in loop(0, (examples + (size - 1)) // size):
        yield number * size


def convert(source: Memory, target: Memory, slots: int, dtype: str) -> None:
    for i in loop(0, slots // SPAN):
        target.store(i * SPAN, source.load(i * SPAN, SPAN).to(dtype))


@traced
def summed_scores(
    model: Model,
    snapshots: Memory,
    stride: Value,
    places: Memory,
    count: Value,
    table: Memory,
    examples: Value,
    scratch: Memory,
    out: Memory,
) -> None:
    """Write the summed loss and the number right, for each of the `count` weights at `places`.

    `scratch` has room for the weights and the signals.
    """
    slots = model.architecture.n_slots
    for number in loop(0, count):
        convert(snapshots.after(places[number] * stride), scratch, slots, model.table.dtype)
        sums = [Cell(vector([0.0])) for _ in range(2)]
        for first in chunks(examples, CHUNK):
            rows = table.after(first * model.table.row_length)
            chunk = Chunk(model, scratch, scratch.after(slots), rows, CHUNK)
            chunk.forward(with_slopes=False)
            for total, part in zip(sums, chunk.score(examples - first), strict=True):
                total.value += part.picked([0]).to("float64")
        for column, total in enumerate(sums):
            out.store(2 * number + column, total.value)
