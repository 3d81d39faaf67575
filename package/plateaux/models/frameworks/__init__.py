"""The few operations on arrays that are left to NumPy, PyTorch or JAX, on the arrays' own device.

`NumpyArrays` says what each operation does. The subclass for a framework is imported with the first
array of that framework.
"""

from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from plateaux.models.frameworks.with_numpy import NumpyArrays


@cache
def operations(framework: str) -> type[NumpyArrays]:
    if framework == "torch":
        from plateaux.models.frameworks.with_torch import TorchArrays

        return TorchArrays
    if framework == "jax":
        from plateaux.models.frameworks.with_jax import JaxArrays

        return JaxArrays
    return NumpyArrays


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


def fetch(held: list[Any]) -> list[np.ndarray]:
    """Bring small arrays to the host as doubles; those alike in a row at once, as (item, entry)."""
    tables = []
    for _, group in groupby(held, _kind):
        alike = list(group)
        stacked = operations(framework_of(alike[0])).fetch(alike)
        tables.append(stacked.astype(float).reshape(len(alike), -1))
    return tables


def _kind(array: Any) -> tuple[Any, ...]:
    return type(array), array.dtype, array.shape, operations(framework_of(array)).device(array)


def to_numpy(value: Any) -> np.ndarray:
    """Return one array of any framework as NumPy's, which may share its memory."""
    return operations(framework_of(value)).to_numpy(value)
