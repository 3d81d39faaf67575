"""Copy numbers out of NumPy, PyTorch and JAX objects, without importing those libraries."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any

import numpy as np
import xarray as xr

Layout = dict[str, tuple[int, ...]]  # the shape of each named array

_STATISTICS = ("running_mean", "running_var")  # in a PyTorch state_dict, but not learned


def as_array(value: Any) -> np.ndarray:
    """Return a tensor of any library as a NumPy array, which may share its memory."""
    if isinstance(value, xr.Dataset):
        raise TypeError('Expected numbers, not a Dataset; select one, as in runs["final_weights"].')
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()
        value = value.numpy()
    array = np.asarray(value)
    # NumPy sees JAX's bfloat16 as raw bytes.
    is_narrow = array.dtype.kind in "fV" and array.dtype.itemsize < 4
    return array.astype(np.float32) if is_narrow else array


def as_number(name: str, value: Any) -> float:
    """Return a scalar of any library as a float."""
    if isinstance(value, float):
        return float(value)
    array = as_array(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be a real number, not {value!r:.60}.")
    if array.size != 1:
        raise ValueError(f"{name} has the shape {array.shape}; give one number, such as its mean.")
    return float(array.item())


def flatten(weights: Any) -> tuple[np.ndarray, Layout]:
    """Return a copy of all `weights` as one vector, and where its parts came from."""
    if hasattr(weights, "named_parameters"):
        weights = weights.named_parameters()
    leaves = sorted(_leaves(weights, ""), key=itemgetter(0))
    # Beside real weights, whole numbers are counters and indices.
    arrays = {name: array for name, array in leaves if array.dtype.kind == "f"}
    arrays = arrays or {name: array.astype(float) for name, array in leaves}
    vector = np.concatenate([array.ravel() for array in arrays.values()] or [np.empty(0)])
    if not vector.size:
        raise ValueError(
            "The weights hold no numbers. A generator is used up after one step, so call "
            "model.parameters() again for each."
        )
    return vector, {name: array.shape for name, array in arrays.items()}


def parameter_labels(layout: Layout) -> np.ndarray:
    """Return a label for each value of the vector, such as ``fc.weight[002,000]``."""
    labels = []
    for name, shape in layout.items():
        axes = [[f"{i:0{max(3, len(str(size - 1)))}}" for i in range(size)] for size in shape]
        for index in itertools.product(*axes):
            labels.append((name or "w") + (f"[{','.join(index)}]" if index else ""))
    return np.array(labels)


def _leaves(node: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(node, Iterator):
        node = list(node)
    if node is None or name.endswith(_STATISTICS):
        return
    if hasattr(node, "__array__") or isinstance(node, int | float) or _is_numbers(node):
        array = as_array(node)
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], axis=-1)
        if array.dtype.kind in "biuf":
            yield name, array.astype(float) if isinstance(node, list | tuple) else array
            return
    elif (children := _children(node)) is not None:
        for key, child in children:
            yield from _leaves(child, f"{name}.{key}" if name else str(key))
        return
    elif name and (callable(node) or isinstance(node, str)):  # a layer's activation or name
        return
    raise TypeError(
        f"The weights must be arrays, or lists or dicts of them, not {type(node).__name__}"
        f"{f' (at {name})' if name else ''}; for a pytree, give jax.tree.leaves(weights)."
    )


def _is_numbers(node: Any) -> bool:
    return isinstance(node, list | tuple) and all(isinstance(x, int | float) for x in node)


def _children(node: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(node, Mapping):
        return node.items()
    if hasattr(node, "_asdict"):
        return node._asdict().items()
    if dataclasses.is_dataclass(node):
        return [(field.name, getattr(node, field.name)) for field in dataclasses.fields(node)]
    if not isinstance(node, Iterable) or isinstance(node, str | bytes | set):
        return None
    items = list(node)
    if all(isinstance(item, tuple) and len(item) == 2 and type(item[0]) is str for item in items):
        return items
    return [(f"{i:03}", item) for i, item in enumerate(items)]
