"""The loss and accuracy of snapshots on a fixed table of examples.

Inputs of ±1 are tested by lookup (the method of the Four Russians): four inputs have just sixteen
patterns, so their sixteen sums of weights are worked out once, and each example adds one of them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plateaux.kernels.compiler import traced
from plateaux.kernels.matrices import Matrix
from plateaux.kernels.minibatches import CHUNK, Chunk, Model, block_matrix, chunks, convert
from plateaux.kernels.tracing import Cell, Memory, Value, loop, tiles, vector

_GROUP = 4  # inputs that are looked up together
_PATTERNS = 2**_GROUP


class ScoreKernel(NamedTuple):
    """What `summed_scores` is compiled for."""

    trained: Model
    sign_inputs: bool

    @property
    def by_lookup(self) -> bool:
        return self.sign_inputs and self.trained.architecture.blocks[0].by_column

    @property
    def model(self) -> Model:
        """The model that is scored. By lookup, it has a one-hot input for each pattern."""
        if not self.by_lookup:
            return self.trained
        architecture, table, loss = self.trained
        groups = math.ceil(table.inputs / _GROUP)
        sizes = (groups * _PATTERNS, *architecture.sizes[1:])
        return Model(
            architecture._replace(sizes=sizes, first_by_column=True),
            table._replace(inputs=groups, one_hot_inputs=True),
            loss,
        )

    @property
    def scratch_slots(self) -> int:
        return self.model.architecture.n_slots + self.model.signal_slots

    def table_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return rows of inputs as the scored model takes them."""
        if not self.by_lookup:
            return inputs
        numbers = np.tile(np.arange(self.model.table.inputs) * _PATTERNS, (len(inputs), 1))
        for bit in range(_GROUP):
            positive = inputs[:, bit::_GROUP] > 0
            numbers[:, : positive.shape[1]] += positive.view(np.uint8) << bit
        return numbers


@traced
def summed_scores(
    kernel: ScoreKernel,
    snapshots: Memory,
    offsets: Memory,
    count: Value,
    table: Memory,
    examples: Value,
    scratch: Memory,
    out: Memory,
) -> None:
    """Write the summed loss and the number right, for each of the `count` snapshots at `offsets`.

    `scratch` has room for the scored model's weights and signals.
    """
    model = kernel.model
    for number in loop(0, count):
        _load_weights(kernel, snapshots.after(offsets[number]), scratch)
        sums = [Cell(vector([0.0])) for _ in range(2)]
        for first in chunks(examples, CHUNK):
            rows = table.after(first * model.table.row_length)
            chunk = Chunk(model, scratch, scratch.after(model.architecture.n_slots), rows, CHUNK)
            chunk.forward(with_slopes=False)
            for total, part in zip(sums, chunk.score(examples - first), strict=True):
                total.value += part.to("float64")
        for column, total in enumerate(sums):
            out.store(2 * number + column, total.value)


def _load_weights(kernel: ScoreKernel, snapshot: Memory, weights: Memory) -> None:
    trained, model = kernel.trained.architecture, kernel.model
    if not kernel.by_lookup:
        convert(snapshot, weights, trained.n_slots, model.table.packing)
        return
    given, summed = trained.blocks[0], model.architecture.blocks[0]
    packing = model.table.packing
    _sum_patterns(block_matrix(packing, snapshot, given), block_matrix(packing, weights, summed))
    rest = trained.n_slots - given.end_slot
    convert(snapshot.after(given.end_slot), weights.after(summed.end_slot), rest, packing)


def _sum_patterns(matrix: Matrix, out: Matrix) -> None:
    """Write, for each group of rows, its sum under every pattern of signs."""
    for first_row, size in tiles(matrix.rows, _GROUP):
        for first in matrix.each_pack():
            sums = [out.packing.constant(0)]
            for bit in range(size):
                row = matrix.pack(first_row + bit, first).to(out.packing.dtype)
                sums = [total - row for total in sums] + [total + row for total in sums]
            for pattern, total in enumerate(sums):
                out.set_pack(first_row // _GROUP * _PATTERNS + pattern, first, total)
