"""The shape of a layered network, and where each of its parameters lies in memory."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from plateaux.kernels.compiler import register_width
from plateaux.kernels.packing import WIDE_SPAN, Packing

# Past this many connections, a register's worth of runs no longer fits the first-level cache. It
# decides the order of sums, so another value would change the last bits of some runs.
_WIDE_FROM = 600


class Block(NamedTuple):
    """A layer's matrix or its biases.

    It lies in memory in *lines*, which are its rows or its columns: as a rule the longer of the
    two. Each line is padded with zeros to a multiple of `span` slots.
    """

    layer: int
    is_bias: bool
    units: int
    inputs: int
    first_slot: int
    span: int
    by_column: bool  # whether a line holds the weights that leave one input

    @property
    def lines(self) -> int:
        return self.inputs if self.by_column else self.units

    @property
    def line_length(self) -> int:
        return self.units if self.by_column else self.inputs

    @property
    def line_slots(self) -> int:
        return math.ceil(self.line_length / self.span) * self.span

    @property
    def end_slot(self) -> int:
        return self.first_slot + self.lines * self.line_slots

    @property
    def packs(self) -> range:
        return range(self.first_slot // self.span, self.end_slot // self.span)

    @property
    def slots(self) -> np.ndarray:
        """The slot of each parameter, row by row."""
        unit, source = np.indices((self.units, self.inputs)).reshape(2, -1)
        line, position = (source, unit) if self.by_column else (unit, source)
        return self.first_slot + line * self.line_slots + position


class Architecture(NamedTuple):
    """A network's shape. Its weights lie block after block, from the first layer on."""

    sizes: tuple[int, ...]  # from the input to the output
    activations: tuple[str, ...]  # for each layer after the input
    biases: tuple[str, ...]  # likewise: "unit", "shared" or "none"
    span: int | None = None  # lines are padded to a multiple of this; by default by the size
    first_by_column: bool | None = None  # where the first layer has to be stored one way

    @property
    def blocks(self) -> tuple[Block, ...]:
        return _blocks(self)

    def blocks_of(self, layer: int) -> list[Block]:
        """Return a layer's matrix, and then its biases if it has any."""
        return [block for block in self.blocks if block.layer == layer]

    @property
    def n_parameters(self) -> int:
        return sum(block.units * block.inputs for block in self.blocks)

    @property
    def n_slots(self) -> int:
        return self.blocks[-1].end_slot

    @property
    def slots(self) -> np.ndarray:
        """The slot of each parameter: layer by layer, the matrix row by row and then the biases."""
        return _slots(self)

    @property
    def packing(self) -> Packing:
        """The packing that fills one register: with runs, or with the units of one wide run."""
        span = self.blocks[0].span
        return Packing(lanes=register_width() if span == 1 else 1, span=span)


@functools.cache
def _blocks(architecture: Architecture) -> tuple[Block, ...]:
    layers = list(itertools.pairwise(architecture.sizes))
    is_wide = sum(inputs * units for inputs, units in layers) > _WIDE_FROM
    span = architecture.span or (WIDE_SPAN if is_wide else 1)
    blocks: list[Block] = []
    for layer, ((inputs, units), bias) in enumerate(zip(layers, architecture.biases, strict=True)):
        by_column = units >= inputs
        if layer == 0 and architecture.first_by_column is not None:
            by_column = architecture.first_by_column
        first_slot = blocks[-1].end_slot if blocks else 0
        blocks.append(Block(layer, False, units, inputs, first_slot, span, by_column))
        if bias != "none":
            count = units if bias == "unit" else 1
            blocks.append(Block(layer, True, count, 1, blocks[-1].end_slot, span, True))
    return tuple(blocks)


@functools.cache
def _slots(architecture: Architecture) -> np.ndarray:
    return np.concatenate([block.slots for block in architecture.blocks])
