"""How the numbers of several runs, and of several units, share a vector.

Every array of a kernel is laid out as (..., slot, lane). A *slot* holds one number of a run, such
as a weight, and a *lane* is a run. A *pack* is the vector that one instruction works on: `span`
neighbouring slots of `lanes` runs. A small network has many runs and one slot in a pack. So many
copies of a wide network would not fit the cache, so it has few runs and eight slots.

Sums are taken pack by pack and then across the slots of a pack. Their order therefore depends on
`span`, and never on `lanes`.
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
    """The shape of a pack. A *number* is one value for each run, repeated to fill a pack."""

    lanes: int  # runs in a pack
    span: int  # slots in a pack
    dtype: str = "float64"
    skipped_lanes: int = 0  # of the same arrays, which other packs work on; only if `span` is 1

    @property
    def width(self) -> int:
        return self.lanes * self.span

    @property
    def stride(self) -> int:
        """The distance in memory from one slot to the next."""
        return self.lanes + self.skipped_lanes

    def packs(self, slots: int) -> int:
        return math.ceil(slots / self.span)

    def constant(self, number: float) -> Value:
        return vector([number] * self.width, self.dtype)

    def empty_sum(self) -> Value:
        """Return minus zero: adding to it changes no value, so the compiler drops the addition."""
        return self.constant(-0.0)

    def pack(self, memory: Memory, index: Index) -> Value:
        return memory.load(index * (self.span * self.stride), self.width)

    def set_pack(self, memory: Memory, index: Index, pack: Value) -> None:
        memory.store(index * (self.span * self.stride), pack)

    def number(self, memory: Memory, slot: Index) -> Value:
        return self.first_repeated(memory.load(slot * self.stride, self.lanes))

    def set_number(self, memory: Memory, slot: Index, number: Value) -> None:
        memory.store(slot * self.stride, number.picked(range(self.lanes)))

    def first_repeated(self, pack: Value) -> Value:
        """Return the first slot of `pack` as a number."""
        return pack.picked(list(range(self.lanes)) * self.span)

    def total(self, pack: Value, add: Callable[[Value, Value], Value] = operator.add) -> Value:
        """Return the sum over the slots of a pack, by adding one half to the other in turn."""
        distance = self.width // 2
        while distance >= self.lanes:
            pack = add(pack, pack.picked([i ^ distance for i in range(self.width)]))
            distance //= 2
        return pack

    def totals(self, packs: Sequence[Value]) -> Value:
        """Return a pack whose first slots hold the `total` of each of at most `span` packs.

        Each round halves the terms of every sum, so that two packs fit into one.
        """
        distance = self.width // 2
        while distance >= self.lanes:
            first = [i for i in range(2 * self.width) if not i & distance]
            second = [i + distance for i in first]
            pairs = zip(packs[::2], [*packs[1::2], packs[-1]], strict=False)
            packs = [a.picked(first, b) + a.picked(second, b) for a, b in pairs]
            distance //= 2
        return packs[0]

    def first_slots(self, pack: Value, count: Index, padding: float = 0) -> Value:
        """Return `pack` with `padding` in place of all but its first `count` slots."""
        if isinstance(count, int) and count >= self.span:
            return pack
        slots = vector([i // self.lanes for i in range(self.width)], "int64")
        return where(slots < count, pack, padding)

    def scratch(self, slots: int) -> Memory:
        """Return room on the stack for `slots` numbers a run, with zeros for padding."""
        memory = Memory.on_stack(self.packs(slots) * self.span * self.stride, self.dtype)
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
        """Apply `function` pack by pack, to these units and the `others`."""
        packs = zip(self.packs, *(other.packs for other in others), strict=True)
        return self._replace(packs=[function(*operands) for operands in packs])

    def plus(self, other: Units) -> Units:
        return self.map(operator.add, other)

    def minus(self, other: Units) -> Units:
        return self.map(operator.sub, other)

    def times(self, other: Units) -> Units:
        return self.map(operator.mul, other)

    def scaled(self, number: Value) -> Units:
        return self.map(lambda pack: pack * number)

    def activated(self, activation: Activation) -> Units:
        return self.map(activation.function).padded()

    def slope(self, activation: Activation, output: Units) -> Units:
        return self.map(activation.slope, output)

    def padded(self, padding: float = 0) -> Units:
        """Return these units with zero, or another number, in the padding."""
        *packs, last = self.packs
        used = self.size - len(packs) * self.packing.span
        return self._replace(packs=[*packs, self.packing.first_slots(last, used, padding)])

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
        return self.packing.first_repeated(pack) if self.size == 1 else self.packing.total(pack)

    def store(self, memory: Memory) -> Memory:
        for i, pack in enumerate(self.packs):
            self.packing.set_pack(memory, i, pack)
        return memory

    def spilled(self) -> Memory:
        """Return a copy in memory, where a compiled loop can index it."""
        return self.store(self.packing.scratch(self.size))
