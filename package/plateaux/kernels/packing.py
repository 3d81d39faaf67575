"""How the numbers of several runs, or of several units, share a vector.

Every array of a kernel is laid out as (..., slot, lane), and a *pack* is one vector's worth of it.
A narrow network has one run in each lane and one unit in each pack. A wide one would not fit the
cache that way, so it runs alone, with eight neighbouring units in a pack.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from plateaux.kernels.activations import Activation
from plateaux.kernels.tracing import Index, Memory, Value, larger, vector, where

WIDE_SPAN = 8


class Packing(NamedTuple):
    lanes: int  # runs in a pack
    span: int  # slots in a pack; one of the two is 1
    dtype: str = "float64"

    @property
    def width(self) -> int:
        return self.lanes * self.span

    def packs(self, slots: int) -> int:
        return -(-slots // self.span)

    def constant(self, number: float) -> Value:
        return vector([number] * self.width, self.dtype)

    def pack(self, memory: Memory, index: Index) -> Value:
        return memory.load(index * self.width, self.width)

    def set_pack(self, memory: Memory, index: Index, pack: Value) -> None:
        memory.store(index * self.width, pack)

    def number(self, memory: Memory, slot: Index) -> Value:
        """Load one number for each run, repeated so that it fills a pack."""
        return self.pack(memory, slot) if self.span == 1 else memory[slot].repeated(self.width)

    def set_number(self, memory: Memory, slot: Index, number: Value) -> None:
        memory.store(slot * self.lanes, number if self.span == 1 else number.picked([0]))

    def total(self, pack: Value, add: Callable[[Value, Value], Value] = operator.add) -> Value:
        """Sum over the slots of a pack, which gives a number for each run."""
        distance = self.span // 2
        while distance:
            pack = add(pack, pack.picked([i ^ distance for i in range(self.span)]))
            distance //= 2
        return pack

    def first_slots(self, pack: Value, count: Index, padding: float = 0) -> Value:
        """Return `pack` with `padding` in place of all but its first `count` slots."""
        if isinstance(count, int) and count >= self.span:
            return pack
        return where(vector(range(self.span), "int64") < count, pack, padding)

    def scratch(self, slots: int) -> Memory:
        """Return room on the stack for `slots` numbers a run, with zeros for padding."""
        memory = Memory.on_stack(self.packs(slots) * self.width, self.dtype)
        self.set_pack(memory, self.packs(slots) - 1, self.constant(0))
        return memory

    def units(self, memory: Memory, size: int) -> Units:
        return Units(self, size, [self.pack(memory, i) for i in range(self.packs(size))])


class Units(NamedTuple):
    """A value for each unit of a layer. Slots that pad the last pack hold zero."""

    packing: Packing
    size: int
    packs: Sequence[Value]

    def map(self, function: Callable[..., Value], *others: Units) -> Units:
        packs = zip(self.packs, *(other.packs for other in others), strict=True)
        return self._replace(packs=[function(*operands) for operands in packs])

    def times(self, other: Units) -> Units:
        return self.map(operator.mul, other)

    def plus(self, other: Units) -> Units:
        return self.map(operator.add, other)

    def activated(self, activation: Activation) -> Units:
        return self.map(activation.function).padded()

    def padded(self, padding: float = 0) -> Units:
        """Return these units with zero, or another number, in the padding."""
        *packs, last = self.packs
        used = self.size - len(packs) * self.packing.span
        return self._replace(packs=[*packs, self.packing.first_slots(last, used, padding)])

    def slope(self, activation: Activation, output: Units) -> Units:
        return self.map(activation.slope, output)

    def maximum(self) -> Value:
        return self.packing.total(functools.reduce(larger, self.padded(-math.inf).packs), larger)

    def total(self) -> Value:
        return self._over_slots(functools.reduce(operator.add, self.packs))

    def dot(self, other: Units) -> Value:
        result = self.packs[0] * other.packs[0]
        for mine, theirs in zip(self.packs[1:], other.packs[1:], strict=True):
            result = mine.fma(theirs, result)
        return self._over_slots(result)

    def _over_slots(self, pack: Value) -> Value:
        if self.size == 1 and self.packing.span > 1:  # The other slots hold nothing.
            return pack.picked([0] * self.packing.span)
        return self.packing.total(pack)

    def store(self, memory: Memory) -> Memory:
        for i, pack in enumerate(self.packs):
            self.packing.set_pack(memory, i, pack)
        return memory

    def spilled(self) -> Memory:
        """Return a copy in memory, where a compiled loop can index it."""
        return self.store(self.packing.scratch(self.size))
