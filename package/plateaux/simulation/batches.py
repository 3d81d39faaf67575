"""Runs that share the lanes of a vector."""

from __future__ import annotations

import numpy as np

from plateaux.kernels.compiler import aligned
from plateaux.simulation.feeds import Lanes


class Batch:
    """Every array has its lanes last. Spare lanes repeat a run, and are not `alive`."""

    def __init__(self, arrays: Lanes, alive: np.ndarray) -> None:
        self.arrays, self.alive = arrays, alive

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]


def regrouped(batches: list[Batch]) -> list[Batch]:
    """Drop the runs that have ended, and move the others together if that saves a batch."""
    batches = [batch for batch in batches if batch.alive.any()]
    if not batches:
        return []
    lanes, alive = len(batches[0].alive), np.concatenate([batch.alive for batch in batches])
    if alive.sum() > lanes * (len(batches) - 1):
        return batches
    # The fullest batches stay as they are, and take in the runs of the emptiest.
    batches.sort(key=lambda batch: -batch.alive.sum())
    kept = -(-alive.sum() // lanes)
    for giver in batches[kept:]:
        for taker in batches[:kept]:
            _move(giver, taker)
    return batches[:kept]


def _move(giver: Batch, taker: Batch) -> None:
    sources, targets = np.flatnonzero(giver.alive), np.flatnonzero(~taker.alive)
    if count := min(len(sources), len(targets)):
        sources, targets = sources[:count], targets[:count]
        for name, array in taker.arrays.items():
            array[..., targets] = giver[name][..., sources]
        giver.alive[sources], taker.alive[targets] = False, True


def filled(value: float, *shape: int) -> np.ndarray:
    array = aligned(*shape)
    array[...] = value
    return array
