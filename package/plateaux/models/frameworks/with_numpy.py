"""Arrays of NumPy, and whatever it can read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

# A copy of the weights: for each block, real arrays with its parameters in order, seed by seed.
Snapshot = list[list[Any]]


@dataclass
class NumpyArrays:
    """The static methods serve any value. The others serve one model's arrays, given by name."""

    blocks: list[list[str]]  # the names of the arrays that are measured together
    devices: list[Any]  # of each block
    seeds: int
    dtype: str  # of a snapshot

    @staticmethod
    def hold(value: Any) -> Any:
        """Return a copy on the value's device, which later changes to it do not reach."""
        return np.array(value)

    @staticmethod
    def fetch(alike: list[Any]) -> np.ndarray:
        """Bring arrays of one shape to the host, as one."""
        return np.array(alike)

    @staticmethod
    def to_numpy(value: Any) -> np.ndarray:
        return np.asarray(value)

    @staticmethod
    def device(array: Any) -> Any:
        return None

    @staticmethod
    def for_checkpoint(array: np.ndarray) -> Any:
        return array

    def snapshot(self, arrays: Mapping[str, Any]) -> Snapshot:
        return [[self._joined(arrays, block)] for block in self.blocks]

    @np.errstate(invalid="ignore", over="ignore")
    def squared_distances(self, weights: Snapshot, origin: Snapshot | None) -> Any:
        """Return those from `origin`, or from 0, for each block and seed, still on the device."""
        parts = [new if origin is None else new - origin[i][0] for i, (new,) in enumerate(weights)]
        return np.array([np.square(part).sum(axis=1) for part in parts])

    @np.errstate(invalid="ignore", over="ignore")
    def advance(self, previous: Snapshot, arrays: Mapping[str, Any]) -> tuple[Snapshot, Any]:
        """Return a snapshot, and its squared distances from `previous`, which is used up."""
        squares = np.empty((len(self.blocks), self.seeds))
        for i, block in enumerate(self.blocks):
            (step,), new = previous[i], self._joined(arrays, block)
            step -= new
            step *= step
            # A sum is taken pairwise, and keeps more digits than a dot product.
            squares[i], previous[i] = np.add.reduce(step, axis=1), [new]
        return previous, squares

    def _joined(self, arrays: Mapping[str, Any], block: list[str]) -> np.ndarray:
        parts = []
        for name in block:
            if (array := np.asarray(arrays[name])).dtype.kind == "c":
                array = np.stack([array.real, array.imag], axis=-1)
            parts.append(array.reshape(self.seeds, -1))
        return np.concatenate(parts, axis=1, dtype=self.dtype)
