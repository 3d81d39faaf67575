"""The affine map of one layer, on weights in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from plateaux.kernels.architecture import Architecture, Block
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Cell, Index, Memory, Value, each, fence

_MOST_UNROLLED_PACKS = 150

LineAction = Callable[[Index], None] | None


class Layer:
    def __init__(self, packing: Packing, memory: Memory, matrix: Block, bias: Block | None = None):
        self._packing, self._memory, self._matrix, self._bias = packing, memory, matrix, bias

    def forward(self, inputs: Units) -> Units:
        """Return W·inputs + b."""
        return self.linear(inputs, self._biases())

    def linear(self, inputs: Units, start: Units | None = None) -> Units:
        """Return W·inputs + start."""
        if self._matrix.by_column:
            return self._combine_lines(inputs, start)
        product = self._project_on_lines(inputs)
        return product if start is None else product.plus(start)

    def backward(self, delta: Units, inputs: Units, into: Layer) -> Units:
        """Return Wᵀ·delta, and add delta·inputsᵀ to the matrix of `into`, which may be this one.

        Both happen in one pass, so each weight is fetched once.
        """
        packing, by_column = self._packing, self._matrix.by_column
        along, across = (delta, inputs) if by_column else (inputs, delta)
        factors = across.spilled()

        def add_to_line(index: Index) -> None:
            line = into._line(index)
            along.map(packing.number(factors, index).fma, packing.units(line, along.size)).store(
                line
            )

        if by_column:
            return self._project_on_lines(delta, add_to_line)
        return self._combine_lines(delta, None, add_to_line)

    def add_to_biases(self, delta: Units) -> list[Value]:
        """Return the squared length of the change, in a list that is empty if there are none."""
        if self._bias is None:
            return []
        memory = self._start_of(self._bias)
        if self._bias.units == delta.size:
            self._packing.units(memory, delta.size).plus(delta).store(memory)
            return [delta.dot(delta)]
        shared = delta.total()
        self._packing.set_number(memory, 0, self._packing.number(memory, 0) + shared)
        return [shared * shared]

    def _biases(self) -> Units | None:
        if self._bias is None:
            return None
        packing, memory, size = self._packing, self._start_of(self._bias), self._matrix.units
        if self._bias.units == size:
            return packing.units(memory, size)
        return Units(packing, size, [packing.number(memory, 0)] * packing.packs(size)).padded()

    def _combine_lines(self, factors: Units, start: Units | None, then: LineAction = None) -> Units:
        packing, size = self._packing, self._matrix.line_length
        # Adding to minus zero changes no value, so the compiler drops it.
        packs = [packing.constant(-0.0)] * packing.packs(size) if start is None else start.packs
        sums, numbers = [Cell(pack) for pack in packs], factors.spilled()
        for index, line in self._lines(then):
            factor = packing.number(numbers, index)
            for cell, pack in zip(sums, packing.units(line, size).packs, strict=True):
                cell.value = pack.fma(factor, cell.value)
        return Units(packing, size, [cell.value for cell in sums])

    def _project_on_lines(self, vector: Units, then: LineAction = None) -> Units:
        packing = self._packing
        products = packing.scratch(self._matrix.lines)
        for index, line in self._lines(then):
            packing.set_number(products, index, vector.dot(packing.units(line, vector.size)))
        return packing.units(products, self._matrix.lines)

    def _lines(self, then: LineAction) -> Iterator[tuple[Index, Memory]]:
        """Yield each line of the matrix, and call `then` on its index once it has been used."""
        packs = self._matrix.lines * self._packing.packs(self._matrix.line_slots)
        for index in each(self._matrix.lines, unrolled=packs <= _MOST_UNROLLED_PACKS):
            fence()
            yield index, self._line(index)
            if then:
                then(index)

    def _line(self, index: Index) -> Memory:
        stride = self._matrix.line_slots * self._packing.lanes
        return self._start_of(self._matrix).after(index * stride)

    def _start_of(self, block: Block) -> Memory:
        return self._memory.after(block.first_slot * self._packing.lanes)


def layers_in(memory: Memory, architecture: Architecture, packing: Packing) -> list[Layer]:
    return [
        Layer(packing, memory, *(block for block in architecture.blocks if block.layer == layer))
        for layer in range(len(architecture.activations))
    ]
