"""Arrays of NumPy, and whatever it can read."""

from typing import Any

import numpy as np

Point = list[list[np.ndarray]]


def hold(value: Any) -> np.ndarray:
    return np.array(value)


def fetch(alike: list[Any]) -> np.ndarray:
    return np.array(alike)


def to_numpy(value: Any) -> np.ndarray:
    return np.asarray(value)


def device(array: Any) -> None:
    return None


def copy(blocks: list[list[Any]], devices: list[None], seeds: int, dtype: str) -> Point:
    """Return the point that the arrays in `blocks` make."""
    return [
        [np.concatenate([_real(array).reshape(seeds, -1) for array in block], 1, dtype=dtype)]
        for block in blocks
    ]


@np.errstate(invalid="ignore", over="ignore")
def squares(point: Point, origin: Point | None, seeds: int) -> np.ndarray:
    """Return the squared distance from `origin`, or from 0, for each block and seed."""
    parts = [new if origin is None else new - origin[i][0] for i, (new,) in enumerate(point)]
    return np.array([np.square(part).sum(axis=1) for part in parts])


def advance(
    point: Point, blocks: list[list[Any]], devices: list[None], seeds: int, dtype: str
) -> tuple[Point, np.ndarray]:
    """Return the point of `blocks`, and its `squares` from `point`, which may be overwritten."""
    new = copy(blocks, devices, seeds, dtype)
    return new, squares(new, point, seeds)


def for_checkpoint(array: np.ndarray) -> np.ndarray:
    return array


def _real(array: Any) -> np.ndarray:
    array = np.asarray(array)
    return np.stack([array.real, array.imag], axis=-1) if array.dtype.kind == "c" else array
