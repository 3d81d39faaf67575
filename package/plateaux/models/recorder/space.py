"""The space that a model's weights move in: its parameters, their groups, and where they lie."""

import math
from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from plateaux.models.frameworks import FRAMEWORKS, fetch, framework_of, to_numpy
from plateaux.models.parameters import Shapes, real_shape

Groups = Mapping[str, list[str]]  # the patterns of each group's names
Point = Any


class Space:
    """Copies and measures the `arrays` with these `names`, in their own framework.

    Parameters of the same groups on the same device make a block. A group's squared distance is
    the sum of its blocks', so groups may overlap at no cost.
    """

    def __init__(self, arrays: Mapping[str, Any], names: list[str], groups: Groups, seeds: int):
        self.shapes: Shapes = {name: real_shape(arrays[name]) for name in names}
        self.seeds = seeds
        self.framework = _framework([arrays[name] for name in names])
        double = any(str(arrays[name].dtype).endswith(("t64", "x128")) for name in names)
        self.dtype = "float64" if double else "float32"
        self._form = self._form_of(arrays)
        device = FRAMEWORKS[self.framework].device
        blocks = defaultdict(list)
        for name in names:
            member = tuple(_matches(name, patterns) for patterns in groups.values())
            blocks[(True, *member), device(arrays[name])].append(name)
        self._blocks = list(blocks.values())
        self._devices = [place for _, place in blocks]
        self._members = np.array([member for member, _ in blocks])  # (block, "all" and each group)
        for (group, patterns), found in zip(groups.items(), self._members.T[1:], strict=True):
            if not found.any():
                raise ValueError(
                    f"No parameter fits {' or '.join(patterns)} for the weight group {group!r}; "
                    f"their names are such as {', '.join(names[:: 1 + len(names) // 6])}."
                )

    @property
    def size(self) -> int:
        """The number of parameters of one seed."""
        return sum(map(math.prod, self.shapes.values())) // self.seeds

    def fits(self, arrays: Mapping[str, Any]) -> bool:
        """Say whether `arrays` have the same names, shapes, types and devices as the first."""
        return self._form_of(arrays) == self._form

    def copy(self, arrays: Mapping[str, Any]) -> Point:
        return FRAMEWORKS[self.framework].copy(*self._arguments(arrays))

    def advance(self, point: Point, arrays: Mapping[str, Any]) -> tuple[Point, Any]:
        """Return a copy of `arrays`, and its `squares` from `point`, which is used up."""
        return FRAMEWORKS[self.framework].advance(point, *self._arguments(arrays))

    def squares(self, point: Point, origin: Point = None) -> Any:
        """Return the squared distance of each block from `origin` or 0, still on the device."""
        return FRAMEWORKS[self.framework].squares(point, origin, self.seeds)

    def distances(self, squares: list[Any]) -> np.ndarray:
        """Bring `squares` to the host, and return their distances as (item, seed, group)."""
        blocks = np.vstack(fetch(squares)).reshape(-1, len(self._blocks), self.seeds, 1)
        # No matrix product: 0 × NaN would carry one block's failure into the other groups.
        return np.sqrt(np.where(self._members[:, None], blocks, 0).sum(axis=1))

    def to_vector(self, point: Point) -> np.ndarray:
        """Bring `point` to the host, as (seed, parameter) in the order of `shapes`."""
        parts: dict[str, np.ndarray] = {}
        for names, block in zip(self._blocks, point, strict=True):
            flat = np.hstack([to_numpy(array).reshape(self.seeds, -1) for array in block])
            parts |= split(flat, {name: self.shapes[name] for name in names})
        return np.hstack([parts[name].reshape(self.seeds, -1) for name in self.shapes])

    def from_vector(self, vector: np.ndarray) -> Point:
        return self.copy(split(vector, self.shapes))

    def _arguments(self, arrays: Mapping[str, Any]) -> tuple[Any, ...]:
        blocks = [[arrays[name] for name in block] for block in self._blocks]
        return blocks, self._devices, self.seeds, self.dtype

    def _form_of(self, arrays: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
        device = FRAMEWORKS[self.framework].device
        return {
            name: (type(one), one.shape, one.dtype, device(one)) for name, one in arrays.items()
        }


def split(vector: np.ndarray, shapes: Shapes) -> dict[str, np.ndarray]:
    """Cut a `vector` of (seed, parameter) into arrays of these `shapes`."""
    ends = np.cumsum([math.prod(shape) // len(vector) for shape in shapes.values()])
    parts = np.split(vector, ends[:-1], axis=1)
    return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}


def _framework(arrays: list[Any]) -> str:
    found = {framework_of(array) for array in arrays} - {"numpy"}
    if len(found) > 1:
        raise TypeError("The weights mix PyTorch and JAX; give each a Recorder of its own.")
    return found.pop() if found else "numpy"


def _matches(name: str, patterns: list[str]) -> bool:
    """Say whether a pattern fits whole parts of a dotted `name`.

    >>> [_matches("blocks.10.attn.weight", [one]) for one in ("attn", "blocks.1", "blocks.*.attn")]
    [True, False, True]
    """
    return any(fnmatchcase(f".{name}.", f"*.{pattern}.*") for pattern in patterns)
