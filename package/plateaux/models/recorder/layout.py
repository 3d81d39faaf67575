"""How a model's parameters are laid out: their shapes, devices and weight groups."""

import math
from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from plateaux.models.frameworks import fetch, framework_of, operations, to_numpy
from plateaux.models.frameworks.with_numpy import Snapshot
from plateaux.models.parameters import Shapes, real_shape
from plateaux.models.recorder.options import Options

_DOUBLE_PRECISION = ("float64", "int64", "complex128")


class Layout:
    """Has the `operations` that copy and measure the `arrays` with these `names`.

    Parameters of the same groups on the same device make a block. A group's squared distance is
    the sum of its blocks', so groups may overlap at no cost.
    """

    def __init__(self, arrays: Mapping[str, Any], names: list[str], options: Options) -> None:
        self.shapes: Shapes = {name: real_shape(arrays[name]) for name in names}
        self.framework = _common_framework([arrays[name] for name in names])
        is_double = any(str(arrays[name].dtype).endswith(_DOUBLE_PRECISION) for name in names)
        self._seeds, self._device = options.n_seeds, operations(self.framework).device
        self._signature = self._signature_of(arrays)

        groups = {"all": names}
        for group, patterns in options.groups.items():
            groups[group] = [name for name in names if _matches(name, patterns)]
            if not groups[group]:
                raise ValueError(
                    f"No parameter fits {' or '.join(patterns)} for the weight group {group!r}; "
                    f"their names are such as {', '.join(names[:: 1 + len(names) // 6])}."
                )
        blocks, members = defaultdict(list), list(map(set, groups.values()))
        for name in names:
            membership = tuple(name in group for group in members)
            blocks[membership, self._device(arrays[name])].append(name)
        self._blocks = list(blocks.values())
        devices, dtype = [device for _, device in blocks], "float64" if is_double else "float32"
        self.operations = operations(self.framework)(self._blocks, devices, self._seeds, dtype)
        self._membership = np.array([membership for membership, _ in blocks])  # (block, group)

    @property
    def size(self) -> int:
        """The number of parameters of one seed."""
        return sum(map(math.prod, self.shapes.values())) // self._seeds

    def fits(self, arrays: Mapping[str, Any]) -> bool:
        """Say whether `arrays` have the same names, shapes, types and devices as the first."""
        return self._signature_of(arrays) == self._signature

    def distances(self, squares: list[Any]) -> np.ndarray:
        """Bring blocks' squared distances to the host; return distances as (item, seed, group)."""
        blocks = np.vstack(fetch(squares)).reshape(-1, len(self._blocks), self._seeds, 1)
        # No matrix product: 0 × NaN would carry one block's failure into the other groups.
        return np.sqrt(np.where(self._membership[:, None], blocks, 0).sum(axis=1))

    def to_vector(self, weights: Snapshot) -> np.ndarray:
        """Bring a snapshot to the host, as (seed, parameter) in the order of `shapes`."""
        parts: dict[str, np.ndarray] = {}
        for names, block in zip(self._blocks, weights, strict=True):
            flat = np.hstack([to_numpy(array).reshape(self._seeds, -1) for array in block])
            parts |= unflatten(flat, {name: self.shapes[name] for name in names})
        return np.hstack([parts[name].reshape(self._seeds, -1) for name in self.shapes])

    def from_vector(self, vector: np.ndarray) -> Snapshot:
        return self.operations.snapshot(unflatten(vector, self.shapes))

    def _signature_of(self, arrays: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
        device = self._device
        return {
            name: (type(one), one.shape, one.dtype, device(one)) for name, one in arrays.items()
        }


def unflatten(vector: np.ndarray, shapes: Shapes) -> dict[str, np.ndarray]:
    """Cut a `vector` of (seed, parameter) into arrays of these `shapes`."""
    ends = np.cumsum([math.prod(shape) // len(vector) for shape in shapes.values()])
    parts = np.split(vector, ends[:-1], axis=1)
    return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}


def _common_framework(arrays: list[Any]) -> str:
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
