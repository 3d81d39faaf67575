"""The affine map of one layer, on weights in memory.

A matrix lies in *lines*, which are its rows or its columns (see `Block`). A product with it is then
either a weighted sum of the lines, or a dot product with each line.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from plateaux.kernels.architecture import Architecture, Block
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Cell, Index, Memory, Value, each, fence, tiles

_MOST_UNROLLED_PACKS = 150

Update = Callable[[Index, int], None] | None  # of one pack in a line, once that has been used


class Layer:
    def __init__(self, packing: Packing, memory: Memory, matrix: Block, bias: Block | None = None):
        self._packing, self._memory = packing, memory
        self._matrix, self._bias = matrix, bias
        self._unrolled = matrix.lines * packing.packs(matrix.line_slots) <= _MOST_UNROLLED_PACKS

    def forward(self, inputs: Units) -> Units:
        """Return W·inputs + b."""
        return self.linear(inputs, self._biases())

    def linear(self, inputs: Units, start: Units | None = None) -> Units:
        """Return W·inputs + start."""
        if self._matrix.by_column:
            return self._sum_of_lines(inputs, start)
        product = self._dot_with_lines(inputs)
        return product if start is None else product.plus(start)

    def backward(self, delta: Units, inputs: Units, into: Layer) -> Units:
        """Return Wᵀ·delta, and add delta·inputsᵀ to the matrix of `into`, which may be this one.

        Both happen in one pass, so each weight is fetched once.
        """
        packing, by_column = self._packing, self._matrix.by_column
        along, across = (delta, inputs) if by_column else (inputs, delta)
        factors = across.spilled()

        def update(line: Index, i: int) -> None:
            memory, factor = into._line(line), packing.number(factors, line)
            packing.set_pack(memory, i, factor.fma(along.packs[i], packing.pack(memory, i)))

        if by_column:
            return self._dot_with_lines(delta, update)
        return self._sum_of_lines(delta, None, update)

    def add_to_biases(self, delta: Units) -> list[Value]:
        """Return the squared length of the change, in a list that is empty if there are none."""
        if self._bias is None:
            return []
        packing, memory = self._packing, self._start_of(self._bias)
        if self._bias.units == delta.size:
            packing.units(memory, delta.size).plus(delta).store(memory)
            return [delta.dot(delta)]
        shared = delta.total()
        packing.set_number(memory, 0, packing.number(memory, 0) + shared)
        return [shared * shared]

    def _biases(self) -> Units | None:
        if self._bias is None:
            return None
        packing, memory, size = self._packing, self._start_of(self._bias), self._matrix.units
        if self._bias.units == size:
            return packing.units(memory, size)
        return Units(packing, size, [packing.number(memory, 0)] * packing.packs(size)).padded()

    def _sum_of_lines(self, factors: Units, start: Units | None, then: Update = None) -> Units:
        """Return ``start + Σₖ factors[k]·line[k]``."""
        packing, size = self._packing, self._matrix.line_length
        first = [packing.empty_sum()] * packing.packs(size) if start is None else start.packs
        sums, numbers = [Cell(pack) for pack in first], factors.spilled()
        for line in each(self._matrix.lines, unrolled=self._unrolled):
            factor = packing.number(numbers, line)
            for total, weights in zip(sums, self._packs_of(line, then), strict=True):
                total.value = weights.fma(factor, total.value)
        return Units(packing, size, [total.value for total in sums])

    def _dot_with_lines(self, vector: Units, then: Update = None) -> Units:
        """Return ``vector·line[k]`` for each k, one pack of results at a time."""
        packing, span, lines = self._packing, self._packing.span, self._matrix.lines
        results, products = packing.scratch(lines), packing.scratch(span * span)
        for first, count in tiles(lines, span, unrolled=self._unrolled):
            for k in each(count, unrolled=self._unrolled or count == 1):
                fence()
                total = packing.empty_sum()
                for pack, weights in zip(
                    vector.packs, self._packs_of(first + k, then), strict=True
                ):
                    total = pack.fma(weights, total)
                packing.set_pack(products, k, total)
            totals = packing.totals([packing.pack(products, k) for k in range(count)])
            packing.set_pack(results, first // span, packing.first_slots(totals, count))
        return packing.units(results, lines)

    def _packs_of(self, line: Index, then: Update) -> Iterator[Value]:
        """Yield the weights of a line pack by pack, so that few are in registers at once."""
        for i in range(self._packing.packs(self._matrix.line_length)):
            yield self._packing.pack(self._line(line), i)
            if then:
                then(line, i)

    def _line(self, index: Index) -> Memory:
        stride = self._matrix.line_slots * self._packing.stride
        return self._start_of(self._matrix).after(index * stride)

    def _start_of(self, block: Block) -> Memory:
        return self._memory.after(block.first_slot * self._packing.stride)


def layers_in(memory: Memory, architecture: Architecture, packing: Packing) -> list[Layer]:
    """Return the layers of a network whose weights lie in `memory`."""
    return [
        Layer(packing, memory, *architecture.blocks_of(layer))
        for layer in range(len(architecture.activations))
    ]
