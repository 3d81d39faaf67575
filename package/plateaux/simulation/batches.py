"""Runs that share the lanes of a vector."""

from typing import NamedTuple

import numpy as np

from plateaux.simulation.problems import Lanes


class Batch(NamedTuple):
    """Every array has its lanes last. Spare lanes repeat a run, and are not `alive`."""

    alive: np.ndarray
    runs: np.ndarray  # positions within the task
    state: np.ndarray  # from here on, as `kernels.training.train` takes them
    velocity: np.ndarray
    controls: np.ndarray
    snapshots: np.ndarray
    trail: np.ndarray
    stream: Lanes  # what the feed remembers


def regrouped(batches: list[Batch]) -> list[Batch]:
    """Drop the runs that have ended, and move the others together if that saves a batch."""
    batches = [batch for batch in batches if batch.alive.any()]
    if not batches:
        return []
    alive = sum(np.count_nonzero(batch.alive) for batch in batches)
    needed = -(-alive // len(batches[0].alive))
    if needed < len(batches):
        # The fullest batches stay as they are, and take in the runs of the emptiest.
        batches.sort(key=lambda batch: -np.count_nonzero(batch.alive))
        for giver in batches[needed:]:
            for taker in batches[:needed]:
                _move(giver, taker)
    return batches[:needed]


def _move(giver: Batch, taker: Batch) -> None:
    sources, targets = np.flatnonzero(giver.alive), np.flatnonzero(~taker.alive)
    if count := min(len(sources), len(targets)):
        sources, targets = sources[:count], targets[:count]
        for source, target in zip(_arrays(giver), _arrays(taker), strict=True):
            target[..., targets] = source[..., sources]
        giver.alive[sources] = False


def _arrays(batch: Batch) -> list[np.ndarray]:
    return [*batch[:-1], *batch.stream.values()]
