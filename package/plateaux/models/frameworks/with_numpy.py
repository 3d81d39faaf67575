"""Arrays of NumPy, and whatever it can read."""

from typing import Any

import numpy as np

Snapshot = list[list[np.ndarray]]


def hold(value: Any) -> np.ndarray:
    return np.array(value)


def fetch(alike: list[Any]) -> np.ndarray:
    return np.array(alike)


def to_numpy(value: Any) -> np.ndarray:
    return np.asarray(value)


def device(array: Any) -> None:
    return None


def snapshot(blocks: list[list[Any]], devices: list[None], seeds: int, dtype: str) -> Snapshot:
    """Return a real copy of the arrays in `blocks`, with each block as one (seed, entry) array."""
    return [[_joined(block, seeds, dtype)] for block in blocks]


@np.errstate(invalid="ignore", over="ignore")
def squared_distances(weights: Snapshot, origin: Snapshot | None, seeds: int) -> np.ndarray:
    """Return the squared distance from `origin`, or from 0, for each block and seed."""
    parts = [new if origin is None else new - origin[i][0] for i, (new,) in enumerate(weights)]
    return np.array([np.square(part).sum(axis=1) for part in parts])


@np.errstate(invalid="ignore", over="ignore")
def advance(
    previous: Snapshot, blocks: list[list[Any]], devices: list[None], seeds: int, dtype: str
) -> tuple[Snapshot, np.ndarray]:
    """Return a snapshot, and its squared distances from `previous`, which is overwritten."""
    squares = np.empty((len(blocks), seeds))
    for i, block in enumerate(blocks):
        (step,), new = previous[i], _joined(block, seeds, dtype)
        step -= new
        step *= step
        # A sum is taken pairwise, and keeps more digits than a dot product.
        squares[i], previous[i] = np.add.reduce(step, axis=1), [new]
    return previous, squares


def for_checkpoint(array: np.ndarray) -> np.ndarray:
    return array


def _joined(block: list[Any], seeds: int, dtype: str) -> np.ndarray:
    parts = []
    for array in map(np.asarray, block):
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], axis=-1)
        parts.append(array.reshape(seeds, -1))
    return np.concatenate(parts, axis=1, dtype=dtype)
