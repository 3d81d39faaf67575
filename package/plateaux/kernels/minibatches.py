"""The forward and backward pass of several examples at once, as matrix products.

A table has a row for each example: its inputs, then its targets, both padded to whole packs. A
class is given by its number, and so are the inputs that are 1 where all others are 0.

The signals are matrices with a row for each example. With W as (input, unit), a layer has
``outputs = f(inputs·W + b)``. On the way back the gradient of W is ``inputsᵀ·delta``, and the delta
of the layer below is ``delta·Wᵀ`` times the slope of its f.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.architecture import Architecture, Block
from plateaux.kernels.losses import LOSSES, is_correct
from plateaux.kernels.matrices import SPAN, Finish, Matrix, add_product, multiply, padded
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Cell, Index, Memory, Value, joined, loop, tiles, vector, where

CHUNK = 32  # examples that pass through together; their signals fit the first-level cache


class TableFormat(NamedTuple):
    inputs: int  # columns
    targets: int
    dtype: str
    one_hot_inputs: bool = False
    class_targets: bool = False
    span: int = SPAN

    @property
    def packing(self) -> Packing:
        return Packing(1, self.span, self.dtype)

    @property
    def first_target(self) -> int:
        return padded(self.inputs, self.span)

    @property
    def row_length(self) -> int:
        return self.first_target + padded(self.targets, self.span)

    def matrices(self, table: Memory, rows: int) -> tuple[Matrix, Matrix]:
        """Return the inputs and the targets of the first `rows`."""
        inputs = Matrix(self.packing, table, rows, self.inputs, self.row_length)
        return inputs, inputs._replace(memory=table.after(self.first_target), columns=self.targets)


class Model(NamedTuple):
    """A network, its loss and the form of its examples."""

    architecture: Architecture
    table: TableFormat
    loss: str

    @property
    def strides(self) -> list[int]:
        """The row length of each layer's signals: an odd number of packs, for the cache's sake."""
        packs = map(self.table.packing.packs, self.architecture.sizes[1:])
        return [(count if count % 2 else count + 1) * self.table.span for count in packs]

    @property
    def signal_slots(self) -> int:
        """Room for the activity and the slopes of a chunk."""
        return 2 * CHUNK * sum(self.strides)


class Chunk:
    """The instructions that take `rows` examples through a model."""

    def __init__(self, model: Model, weights: Memory, signals: Memory, table: Memory, rows: int):
        self._model, self._weights = model, weights
        self._architecture, self._packing = model.architecture, model.table.packing
        inputs, self._targets = model.table.matrices(table, rows)
        self._activity = [inputs]  # On the way back, a layer's activity is replaced by its delta.
        self._slopes: list[Matrix] = []
        for size, stride in zip(model.architecture.sizes[1:], model.strides, strict=True):
            for kept in (self._activity, self._slopes):
                kept.append(Matrix(self._packing, signals, rows, size, stride))
                signals = signals.after(CHUNK * stride)

    def forward(self, *, with_slopes: bool) -> None:
        for layer in range(len(self._slopes)):
            matrix, bias = self._parameters(layer, self._weights)
            inputs, outputs = self._activity[layer : layer + 2]
            activate = functools.partial(self._activate, layer, bias, with_slopes)
            if layer == 0 and self._model.table.one_hot_inputs:
                _sum_rows(matrix, inputs, outputs, activate)
            else:
                is_bare = bias is None and self._is_linear(layer)
                multiply(inputs, matrix, outputs, None if is_bare else activate)

    def score(self, count: Value, factor: Value | None = None) -> tuple[Value, Value]:
        """Return the summed loss and the number right, among the first `count` examples.

        With a scalar `factor`, the outputs are replaced by that many times their delta.
        """
        outputs, zero = self._activity[-1], self._packing.constant(0)
        if outputs.columns == 1 and outputs.rows % SPAN == 0:
            return self._score_in_lanes(count, factor)
        total, right = Cell(zero), Cell(zero)
        for row in outputs.each_row():
            counts = count > row
            units, targets = outputs.units(row), self._target_units(row)
            loss = LOSSES[self._model.loss](units, targets)
            total.value += where(counts, loss.value, 0)
            if self._model.table.class_targets:
                right.value += where(counts, is_correct(units, targets), 0)
            if factor is not None:
                delta = loss.slope.scaled(where(counts, factor, 0))
                if not self._is_linear(-1):
                    delta = delta.times(self._slopes[-1].units(row))
                delta.store(outputs.line(row))
        return total.value.first, right.value.first

    def _score_in_lanes(self, count: Value, factor: Value | None) -> tuple[Value, Value]:
        """The same for a single output, which would leave a pack empty: an example in each lane."""
        by_example = Packing(SPAN, 1, self._packing.dtype)
        total, right = Cell(by_example.constant(0)), Cell(by_example.constant(0))
        for first, _ in tiles(self._targets.rows, SPAN):
            outputs, targets, slopes = (
                Units(by_example, 1, [joined([matrix.entry(first + i, 0) for i in range(SPAN)])])
                for matrix in (self._activity[-1], self._targets, self._slopes[-1])
            )
            counts = vector(range(SPAN), "int64") < count - first
            if self._model.table.class_targets:
                targets = targets.map(_label_sign)
                right.value += where(counts, is_correct(outputs, targets), 0)
            loss = LOSSES[self._model.loss](outputs, targets)
            total.value += where(counts, loss.value, 0)
            if factor is not None:
                (deltas,) = (loss.slope if self._is_linear(-1) else loss.slope.times(slopes)).packs
                deltas = where(counts, deltas * factor, 0)
                zeros = [SPAN] * (self._packing.span - 1)
                for i in range(SPAN):
                    row = deltas.picked([i, *zeros], deltas.like(0))
                    self._activity[-1].set_pack(first + i, 0, row)
        across = Packing(1, SPAN)
        return across.total(total.value).first, across.total(right.value).first

    def backward(self, gradient: Memory, trained: tuple[int, ...]) -> None:
        """Add the gradient of the `trained` layers, from the deltas that `score` has left."""
        for layer in reversed(range(min(trained), len(self._slopes))):
            inputs, delta = self._activity[layer : layer + 2]
            matrix_sum, bias_sum = self._parameters(layer, gradient)
            if layer in trained and bias_sum is not None:
                self._add_to_biases(layer, bias_sum)
            if layer in trained and layer == 0 and self._model.table.one_hot_inputs:
                _add_to_rows(matrix_sum, inputs, delta)
            elif layer in trained:
                add_product(inputs.transposed, delta, matrix_sum)
            if layer > min(trained):
                matrix, _ = self._parameters(layer, self._weights)
                times_slope = functools.partial(self._times_slope, layer - 1)
                multiply(delta, matrix.transposed, inputs, times_slope)

    def _parameters(self, layer: int, memory: Memory) -> tuple[Matrix, Memory | None]:
        """Return a layer's matrix, as (input, unit), and its biases."""
        block, *bias = self._architecture.blocks_of(layer)
        start = memory.after(bias[0].first_slot) if bias else None
        return block_matrix(self._packing, memory, block), start

    def _is_shared(self, layer: int) -> bool:
        return self._architecture.biases[layer] == "shared"

    def _is_linear(self, layer: int) -> bool:
        return self._architecture.activations[layer] == "linear"

    def _activate(
        self,
        layer: int,
        bias: Memory | None,
        with_slopes: bool,
        row: Index,
        first: Index,
        field: Value,
    ) -> Value:
        """Return the outputs of a pack of units, and keep their slopes."""
        activation, span = ACTIVATIONS[self._architecture.activations[layer]], self._packing.span
        if bias is not None:
            field += bias[0] if self._is_shared(layer) else bias.load(first, span)
        output, size = activation.function(field), self._slopes[layer].columns
        if with_slopes and not self._is_linear(layer):
            self._slopes[layer].set_pack(row, first, activation.slope(field, output))
        return self._packing.first_slots(output, size - first) if size % span else output

    def _times_slope(self, layer: int, row: Index, first: Index, error: Value) -> Value:
        return error if self._is_linear(layer) else error * self._slopes[layer].pack(row, first)

    def _add_to_biases(self, layer: int, bias_sum: Memory) -> None:
        """Add up the deltas of all examples, four packs at a time."""
        deltas, packing = self._activity[layer + 1], self._packing
        for first_pack, width in tiles(packing.packs(deltas.columns), 4):
            firsts = [(first_pack + i) * packing.span for i in range(width)]
            totals = [Cell(packing.empty_sum()) for _ in firsts]
            for row in deltas.each_row():
                for first, total in zip(firsts, totals, strict=True):
                    total.value += deltas.pack(row, first)
            for first, total in zip(firsts, totals, strict=True):
                if self._is_shared(layer):
                    first, total.value = 0, packing.first_slots(packing.total(total.value), 1)
                bias_sum.store(first, bias_sum.load(first, packing.span) + total.value)

    def _target_units(self, row: Index) -> Units:
        """Return an example's targets; for a class, as `losses` takes them."""
        if not self._model.table.class_targets:
            return self._targets.units(row)
        packing, size, span = self._packing, self._architecture.sizes[-1], self._packing.span
        label = self._targets.entry(row, 0).repeated(span)
        if size == 1:
            return Units(packing, 1, [_label_sign(label)]).padded()
        classes = (vector(range(i, i + span), packing.dtype) for i in range(0, size, span))
        return Units(packing, size, [where(abs(c - label) < 0.5, c.like(1), 0) for c in classes])


def _label_sign(label: Value) -> Value:
    """Turn the classes 0 and 1 into −1 and +1."""
    return label.fma(2, -1)


def block_matrix(packing: Packing, memory: Memory, block: Block) -> Matrix:
    """Return a block's weights as (input, unit)."""
    start = memory.after(block.first_slot)
    return Matrix(packing, start, block.inputs, block.units, block.line_slots, not block.by_column)


def _chosen_rows(matrix: Matrix, numbers: Matrix) -> Iterator[tuple[Index, list[Memory]]]:
    """Yield each example, and the rows of `matrix` that its one-hot inputs choose."""
    for row in numbers.each_row():
        yield row, [matrix.line(numbers.entry(row, i).to("int64")) for i in range(numbers.columns)]


def _sum_rows(matrix: Matrix, numbers: Matrix, out: Matrix, finish: Finish) -> None:
    """Multiply one-hot inputs by `matrix`."""
    for row, lines in _chosen_rows(matrix, numbers):
        for first in out.each_pack():
            packs = (line.load(first, out.packing.span) for line in lines)
            out.set_pack(row, first, finish(row, first, functools.reduce(operator.add, packs)))


def _add_to_rows(matrix: Matrix, numbers: Matrix, deltas: Matrix) -> None:
    """Add ``inputsᵀ·deltas`` to `matrix`, for one-hot inputs."""
    for row, lines in _chosen_rows(matrix, numbers):
        for first in deltas.each_pack():
            delta = deltas.pack(row, first)
            for line in lines:
                line.store(first, line.load(first, delta.width) + delta)


def chunks(examples: Value, size: int) -> Iterator[Value]:
    """Yield the first of each `size` examples. A table has room for a whole last chunk."""
    for number in loop(0, (examples + (size - 1)) // size):
        yield number * size


def convert(source: Memory, target: Memory, slots: int, packing: Packing) -> None:
    """Copy whole packs into the precision of `packing`."""
    for i in loop(0, packing.packs(slots)):
        packing.set_pack(target, i, packing.pack(source, i).to(packing.dtype))
