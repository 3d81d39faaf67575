"""Examples that are drawn inside the trainer, where tables would take longer than the training.

Example number n of a stream is a function of the stream's key and of n alone.
"""

import math
from typing import NamedTuple

from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.compiler import traced
from plateaux.kernels.matrices import SPAN, Matrix, multiply, padded
from plateaux.kernels.minibatches import CHUNK, TableFormat, chunks
from plateaux.kernels.normals import normal_pairs
from plateaux.kernels.randomness import word
from plateaux.kernels.tracing import Cell, Memory, Value, each, tiles, vector, where

_NORMALS_AT_ONCE = 4 * SPAN  # Several registers' worth keep the processor busy.
_WORD_BITS = 64


class NormalInputs(NamedTuple):
    """Normal inputs, and as target the sum over a teacher's units.

    The source has a row of weights for each unit.
    """

    deviation: float
    units: int
    activation: str

    def fill(
        self, source: Memory, key: Value, example: Value, inputs: Matrix, targets: Matrix
    ) -> None:
        """Write a row of `inputs` and `targets` for each example from number `example` on."""
        self._draw_inputs(key, example, inputs)
        packing, rows, stride = inputs.packing, inputs.rows, padded(self.units)
        teacher = Matrix(packing, source, self.units, inputs.columns, padded(inputs.columns))
        fields = Matrix(packing, packing.scratch(rows * stride), rows, self.units, stride)
        multiply(inputs, teacher.transposed, fields)
        for row in inputs.each_row():
            outputs = fields.units(row).padded().activated(ACTIVATIONS[self.activation])
            targets.set_pack(row, 0, packing.first_slots(outputs.total(), 1))

    def _draw_inputs(self, key: Value, example: Value, inputs: Matrix) -> None:
        packing, slots = inputs.packing, padded(inputs.columns)
        for row in inputs.each_row():
            for first, count in tiles(inputs.columns, _NORMALS_AT_ONCE):
                half = padded(count) // 2  # Each word gives two numbers.
                positions = vector(range(half), "int64") + ((example + row) * slots + first)
                cosines, sines = normal_pairs(word(key.repeated(half), positions))
                for at in range(0, count, SPAN):
                    pack = cosines.picked(range(at, at + SPAN), sines) * self.deviation
                    pack = packing.first_slots(pack, count - at).to(packing.dtype)
                    inputs.set_pack(row, first + at, pack)


class RandomSigns(NamedTuple):
    """Inputs of ±1, in class 1 if the product of some of them is positive, and else in class 0.

    The source has the numbers of those inputs.
    """

    degree: int

    def fill(
        self, source: Memory, key: Value, example: Value, inputs: Matrix, targets: Matrix
    ) -> None:
        """Write a row of `inputs` and `targets` for each example from number `example` on."""
        packing, words = inputs.packing, math.ceil(inputs.columns / _WORD_BITS)
        for row in inputs.each_row():
            for first, count in tiles(inputs.columns, _WORD_BITS):
                bits = word(key, (example + row) * words + first // _WORD_BITS)
                for at in range(0, count, SPAN):
                    signs = where((bits >> at).low_bits(SPAN), packing.constant(1), -1)
                    inputs.set_pack(row, first + at, packing.first_slots(signs, count - at))
        columns = Memory.on_stack(self.degree, "int64")
        for i in each(self.degree, unrolled=self.degree <= SPAN):
            columns.store(i, source[i].to("int64"))
        for row in inputs.each_row():
            product = Cell(packing.constant(0.5))  # so that adding ½ gives the class
            for i in each(self.degree, unrolled=self.degree <= SPAN):
                product.value *= inputs.entry(row, columns[i])
            targets.set_pack(row, 0, packing.first_slots(product.value + 0.5, 1))


Generator = NormalInputs | RandomSigns


@traced
def generate(
    kernel: tuple[Generator, TableFormat], source: Memory, key: Value, count: Value, table: Memory
) -> None:
    """Write the first `count` examples of a stream, and those that fill the last chunk."""
    generator, form = kernel
    for first in chunks(count, CHUNK):
        rows = table.after(first * form.row_length)
        generator.fill(source, key, first, *form.matrices(rows, CHUNK))
