"""The few operations on arrays that are left to NumPy, PyTorch or JAX, on the arrays' own device.

Each module here has the same functions, and imports its framework only when one is called, which
needs an array of that framework.

A *snapshot* is a copy of the weights. It is a list of blocks, each a list of real arrays whose
entries lie in the order of the block's parameters, seed by seed.
"""

from functools import cache
from itertools import groupby
from types import ModuleType
from typing import Any

import numpy as np

from plateaux.models.frameworks import with_jax, with_numpy, with_torch

Snapshot = list[list[Any]]

FRAMEWORKS: dict[str, ModuleType] = {"numpy": with_numpy, "torch": with_torch, "jax": with_jax}


def framework_of(value: Any) -> str:
    """Return the name of the framework that `value` belongs to; NumPy takes all else."""
    return framework_of_type(value.__class__)


@cache
def framework_of_type(kind: type) -> str:
    if not hasattr(kind, "shape"):  # It is no array, though it may be a module of a framework.
        return "numpy"
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    if "torch" in packages:
        return "torch"
    return "jax" if packages & {"jax", "jaxlib"} else "numpy"


def hold(value: Any) -> Any:
    """Return a copy of `value` on its device, which later changes to it do not reach."""
    return FRAMEWORKS[framework_of(value)].hold(value)


def fetch(held: list[Any]) -> list[np.ndarray]:
    """Bring small arrays to the host as doubles; those alike in a row at once, as (item, entry)."""
    tables = []
    for _, group in groupby(held, _kind):
        alike = list(group)
        stacked = FRAMEWORKS[framework_of(alike[0])].fetch(alike)
        tables.append(stacked.astype(float).reshape(len(alike), -1))
    return tables


def _kind(array: Any) -> tuple[Any, ...]:
    return type(array), array.dtype, array.shape, FRAMEWORKS[framework_of(array)].device(array)


def to_numpy(value: Any) -> np.ndarray:
    """Return one array of any framework as NumPy's, which may share its memory."""
    return FRAMEWORKS[framework_of(value)].to_numpy(value)
