"""Measures that are taken from snapshots of the state (see `state`).

Each kernel takes `count` snapshots by their `offsets` within one array, and writes a number for
each of them and each lane.
"""

import math

from plateaux.kernels.compiler import traced
from plateaux.kernels.packing import Packing
from plateaux.kernels.tracing import Cell, Memory, Value, loop, smaller, where


@traced
def means(
    packing: Packing,
    snapshots: Memory,
    offsets: Memory,
    count: Value,
    slot: Value,
    divisors: Memory,
    out: Memory,
) -> None:
    """Write the tally in `slot` over each snapshot's divisor."""
    for n in loop(0, count):
        tally = packing.number(snapshots.after(offsets[n]), slot)
        packing.set_number(out, n, tally / divisors[n])


@traced
def norms(
    packing: Packing,
    snapshots: Memory,
    offsets: Memory,
    count: Value,
    packs: Memory,
    n_packs: Value,
    out: Memory,
) -> None:
    """Write the norm of the weights in the listed `packs`."""
    for n in loop(0, count):
        snapshot, squared = snapshots.after(offsets[n]), Cell(packing.constant(0))
        for i in loop(0, n_packs):
            weights = packing.pack(snapshot, packs[i])
            squared.value = weights.fma(weights, squared.value)
        packing.set_number(out, n, packing.total(squared.value).sqrt())


@traced
def movements(
    packing: Packing,
    snapshots: Memory,
    offsets: Memory,
    count: Value,
    earlier_offsets: Memory,
    packs: Memory,
    n_packs: Value,
    path_slot: Value,
    displacements: Memory,
    coherences: Memory,
) -> None:
    """Write how far the weights in `packs` are from an earlier snapshot, and their coherence.

    That is this distance over the length of their path, whose `PathSlots` start at `path_slot`. As
    in `formulas.coherence_ratio`, it is at most 1, and NaN for weights that did not move.
    """
    for n in loop(0, count):
        first, last = snapshots.after(earlier_offsets[n]), snapshots.after(offsets[n])
        squared = Cell(packing.constant(0))
        for i in loop(0, n_packs):
            change = packing.pack(last, packs[i]) - packing.pack(first, packs[i])
            squared.value = change.fma(change, squared.value)
        distance = packing.total(squared.value).sqrt()
        recent, total, lost = (
            packing.number(last, path_slot + i) - packing.number(first, path_slot + i)
            for i in range(3)
        )
        path = total + (lost + recent)
        packing.set_number(displacements, n, distance)
        packing.set_number(coherences, n, where(path > 0, smaller(distance / path, 1), math.nan))
