"""The affine map of one layer, on weights in memory."""

from collections.abc import Iterator

from plateaux.kernels.architecture import Architecture, Block
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Cell, Index, Memory, Value, each, fence

_MOST_UNROLLED_PACKS = 150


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

    def backward(self, delta: Units) -> Units:
        """Return Wᵀ·delta."""
        if self._matrix.by_column:
            return self._project_on_lines(delta)
        return self._combine_lines(delta, None)

    def add(self, delta: Units, inputs: Units) -> list[Value]:
        """Add delta·inputsᵀ to W and delta to b; return the squared length of each change."""
        self.add_outer(delta, inputs)
        squared = delta.dot(delta)
        changes = [squared * inputs.dot(inputs)]
        if self._bias is None:
            return changes
        memory = self._start_of(self._bias)
        if self._bias.units == delta.size:
            self._packing.units(memory, delta.size).plus(delta).store(memory)
            return [*changes, squared]
        shared = delta.total()
        self._packing.set_number(memory, 0, self._packing.number(memory, 0) + shared)
        return [*changes, shared * shared]

    def add_outer(self, delta: Units, inputs: Units) -> None:
        along, across = (delta, inputs) if self._matrix.by_column else (inputs, delta)
        factors = across.spilled()
        for index, line in self._lines():
            factor = self._packing.number(factors, index)
            along.map(factor.fma, self._packing.units(line, along.size)).store(line)

    def _biases(self) -> Units | None:
        if self._bias is None:
            return None
        packing, memory, size = self._packing, self._start_of(self._bias), self._matrix.units
        if self._bias.units == size:
            return packing.units(memory, size)
        return Units(packing, size, [packing.number(memory, 0)] * packing.packs(size)).cleared()

    def _combine_lines(self, factors: Units, start: Units | None) -> Units:
        packing, size = self._packing, max(self._matrix.units, self._matrix.inputs)
        # Adding to minus zero changes no value, so the compiler drops it.
        packs = [packing.constant(-0.0)] * packing.packs(size) if start is None else start.packs
        sums, numbers = [Cell(pack) for pack in packs], factors.spilled()
        for index, line in self._lines():
            factor = packing.number(numbers, index)
            for cell, pack in zip(sums, packing.units(line, size).packs, strict=True):
                cell.value = pack.fma(factor, cell.value)
        return Units(packing, size, [cell.value for cell in sums])

    def _project_on_lines(self, vector: Units) -> Units:
        packing = self._packing
        products = packing.scratch(self._matrix.lines)
        for index, line in self._lines():
            packing.set_number(products, index, vector.dot(packing.units(line, vector.size)))
        return packing.units(products, self._matrix.lines)

    def _lines(self) -> Iterator[tuple[Index, Memory]]:
        matrix, packing = self._matrix, self._packing
        packs = matrix.lines * packing.packs(matrix.line_slots)
        for index in each(matrix.lines, unrolled=packs <= _MOST_UNROLLED_PACKS):
            fence()
            yield index, self._start_of(matrix).after(index * (matrix.line_slots * packing.lanes))

    def _start_of(self, block: Block) -> Memory:
        return self._memory.after(block.first_slot * self._packing.lanes)


def layers_in(memory: Memory, architecture: Architecture, packing: Packing) -> list[Layer]:
    return [
        Layer(packing, memory, *(block for block in architecture.blocks if block.layer == layer))
        for layer in range(len(architecture.activations))
    ]
