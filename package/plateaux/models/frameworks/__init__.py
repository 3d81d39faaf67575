"""The few operations on arrays that are left to NumPy, PyTorch or JAX, on the arrays' own device.

Each module here has the same functions, and imports its framework only when one is called, which
needs an array of that framework.

A *point* is a copy of the weights. It is a list of blocks, each a list of real arrays whose entries
lie in the order of the block's parameters, seed by seed.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from plateaux.models.frameworks import with_jax, with_numpy, with_torch

Key = TypeVar("Key")

FRAMEWORKS: dict[str, ModuleType] = {"numpy": with_numpy, "torch": with_torch, "jax": with_jax}


def framework_of(value: Any) -> str:
    """Return the name of the framework that `value` belongs to; NumPy takes all else."""
    return _framework_of_type(value.__class__)


@cache
def _framework_of_type(kind: type) -> str:
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    if "torch" in packages:
        return "torch"
    return "jax" if packages & {"jax", "jaxlib"} else "numpy"


def hold(value: Any) -> Any:
    """Return a copy of `value` on its device, which later changes to it do not reach."""
    return FRAMEWORKS[framework_of(value)].hold(value)


def fetch(held: Mapping[Key, list[Any]]) -> dict[Key, list[np.ndarray]]:
    """Bring lists of small arrays to the host, all at once, as flat arrays of doubles."""
    by_framework = defaultdict(list)
    for values in held.values():
        for value in values:
            by_framework[framework_of(value)].append(value)
    fetched = {name: iter(FRAMEWORKS[name].fetch(values)) for name, values in by_framework.items()}
    return {
        key: [next(fetched[framework_of(one)]).astype(float).ravel() for one in values]
        for key, values in held.items()
    }


def to_numpy(value: Any) -> np.ndarray:
    """Return one array of any framework as NumPy's, which may share its memory."""
    return np.asarray(FRAMEWORKS[framework_of(value)].fetch([value])[0])
