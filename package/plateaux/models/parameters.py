"""Find the parameters in whatever holds them. A framework's own objects list theirs."""

import dataclasses
import functools
import gc
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from plateaux.models.frameworks import framework_of, framework_of_type

Shapes = dict[str, tuple[int, ...]]

# In a state_dict whose module is gone, only these names still show a buffer.
_STATISTICS = ("running_mean", "running_var")
# Flax's usual collections. Any other shows itself by holding the same layers as `params`.
_COLLECTIONS = ("batch_stats", "cache", "intermediates", "perturbations", "constants")


def named_arrays(weights: Any) -> dict[str, Any]:
    """Return the arrays in `weights`, by names such as ``encoder.fc.weight``. None is copied."""
    found: dict[str, Any] = {}
    _collect(weights, "", found)
    return found


def parameter_names(arrays: Mapping[str, Any]) -> list[str]:
    """Return the sorted names of those `arrays` that are parameters, each parameter once."""
    filled = {name: array for name, array in arrays.items() if 0 not in array.shape}
    # Beside real weights, whole numbers are counters, indices and random keys.
    chosen = {name: array for name, array in filled.items() if is_inexact(array)} or filled
    tensors = {name: one for name, one in chosen.items() if framework_of(one) == "torch"}
    surplus = _tied_and_buffers(tensors) if tensors else set()
    names = [name for name in chosen if name not in surplus and not name.endswith(_STATISTICS)]
    if not names:
        raise ValueError(
            "The weights hold no numbers. A generator is used up after one step, so call "
            "model.parameters() again for each."
        )
    return sorted([name for name in names if not _is_mask(chosen[name])] or names)


def is_inexact(array: Any) -> bool:
    """Say whether an array of any framework holds real or complex numbers."""
    return "float" in str(array.dtype) or "complex" in str(array.dtype)


def real_shape(array: Any) -> tuple[int, ...]:
    """Return the shape of `array`, with a last axis for the two parts of complex numbers."""
    return (*array.shape, 2) if "complex" in str(array.dtype) else tuple(array.shape)


def parameter_labels(shapes: Shapes) -> np.ndarray:
    """Return a label for each number in arrays of these `shapes`.

    >>> parameter_labels({"fc.weight": (1, 2), "scale": ()}).tolist()
    ['fc.weight[000,000]', 'fc.weight[000,001]', 'scale']
    """
    labels = []
    for name, shape in shapes.items():
        axes = [[f"{i:0{max(3, len(str(size - 1)))}}" for i in range(size)] for size in shape]
        for index in itertools.product(*axes):
            labels.append((name or "w") + (f"[{','.join(index)}]" if index else ""))
    return np.array(labels)


def _collect(node: Any, name: str, found: dict[str, Any]) -> None:
    """Add the arrays in `node` to `found`. This runs at every step, so common cases come first."""
    kind, prefix = _kind_of(node.__class__), f"{name}." if name else ""
    if kind == "tensor" or (kind == "ndarray" and node.dtype.kind == "f"):
        _add(node, name, found)
    elif kind == "torch module":
        for key, parameter in node.named_parameters():
            _add(parameter, prefix + key, found)
    elif kind == "nnx parameter":
        _collect(node.get_value(), name, found)
    elif kind == "nnx module":
        nnx = sys.modules["flax.nnx"]
        _collect(nnx.state(node, nnx.Param), name, found)
    elif kind == "sequence" and all(isinstance(x, int | float) for x in node):
        _add(np.array(node, float), name, found)
    elif kind in ("ndarray", "array-like"):
        array = np.asarray(node)
        if not (array.dtype.kind in "biu" or is_inexact(array)):
            raise _no_array(node, name)
        _add(array, name, found)
    elif kind != "nnx state":
        children = _children(node)
        is_setting = node is None or (name and (callable(node) or isinstance(node, str)))
        if children is None and not is_setting:  # such as a layer's activation or name
            raise _no_array(node, name)
        for key, child in children or ():
            _collect(child, f"{prefix}{key}", found)


@functools.cache
def _kind_of(cls: type) -> str:
    nnx = sys.modules.get("flax.nnx")
    if hasattr(cls, "named_parameters"):
        return "torch module"
    if framework_of_type(cls) != "numpy":
        return "tensor"
    if nnx and issubclass(cls, nnx.Variable):
        return "nnx parameter" if issubclass(cls, nnx.Param) else "nnx state"
    if nnx and issubclass(cls, nnx.Module):
        return "nnx module"
    if issubclass(cls, xr.Dataset):
        raise TypeError('Expected numbers, not a Dataset; select one, as in runs["final_weights"].')
    if cls is np.ndarray:
        return "ndarray"
    if issubclass(cls, int | float | complex) or hasattr(cls, "__array__"):
        return "array-like"
    return "sequence" if issubclass(cls, list | tuple) else "other"


def _add(array: Any, name: str, found: dict[str, Any]) -> None:
    name = name.replace("_orig_mod.", "")  # what torch.compile puts before the names
    unique, count = name, 1
    while unique in found:  # as in the chained named_parameters() of two like modules
        count += 1
        unique = f"{name}#{count}"
    found[unique] = array


def _no_array(node: Any, name: str) -> TypeError:
    where = f" (at {name})" if name else ""
    return TypeError(
        f"The weights must be arrays, a model, or lists or dicts of them, "
        f"not {type(node).__name__}{where}."
    )


def _children(node: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(node, Mapping):
        return _trained(node).items()
    if hasattr(node, "_asdict"):
        return _trained(node._asdict()).items()
    if not isinstance(node, list | tuple | Iterator) and (fields := _fields(node)) is not None:
        return _trained(fields).items()
    if not isinstance(node, Iterable) or isinstance(node, str | bytes | set):
        return None
    items = list(node)
    if all(isinstance(item, tuple) and len(item) == 2 and type(item[0]) is str for item in items):
        return items
    return [(f"{i:03}", item) for i, item in enumerate(items)]


def _fields(node: Any) -> dict[str, Any] | None:
    """Return the parts of a class that is registered with JAX, or of a dataclass."""
    jax = sys.modules.get("jax")
    if jax and not jax.tree_util.all_leaves([node]):
        parts, _ = jax.tree_util.tree_flatten_with_path(node, is_leaf=lambda one: one is not node)
        return {
            jax.tree_util.keystr(path, simple=True): part
            for path, part in parts
            if type(part) is not float  # a setting, such as a rate of dropout
        }
    if dataclasses.is_dataclass(node):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    return None


def _trained(parts: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Leave out what a state of training, or Flax's variables, hold beside ``params``."""
    if (params := parts.get("params")) is None:
        return parts
    if "opt_state" in parts or "lr" in parts:  # a TrainState, or a group of a PyTorch optimizer
        return {"params": params}

    def is_collection(name: Any, part: Any) -> bool:
        mappings = isinstance(part, Mapping) and isinstance(params, Mapping)
        return name in _COLLECTIONS or (mappings and any(layer in params for layer in part))

    return {k: part for k, part in parts.items() if part is params or not is_collection(k, part)}


def _tied_and_buffers(tensors: Mapping[str, Any]) -> set[str]:
    """Return the names of the tensors that repeat an earlier one, or are buffers of a module."""
    import torch

    def memory(tensor: Any) -> tuple[Any, ...]:
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
            return (id(tensor),)
        return tensor.device, tensor.data_ptr(), tensor.shape, tensor.stride()

    seen = set()
    if not all(
        one.requires_grad or isinstance(one, torch.nn.Parameter) for one in tensors.values()
    ):
        # A state_dict does not say which of its tensors are buffers, so its module is asked.
        modules = [one for one in gc.get_objects() if issubclass(type(one), torch.nn.Module)]
        # A module whose constructor failed, which a traceback may hold, has nothing to list.
        whole = [module for module in modules if "training" in vars(module)]
        seen = {memory(buffer) for module in whole for buffer in module.buffers(recurse=False)}
    surplus = set()
    for name, tensor in tensors.items():
        if memory(tensor) in seen:
            surplus.add(name)
        seen.add(memory(tensor))
    return surplus


def _is_mask(array: Any) -> bool:
    """Say whether `array` holds −inf, as a mask of attention does, and has not blown up."""
    if getattr(array, "requires_grad", False) or "float" not in str(array.dtype):
        return False
    return bool(array.min() == -np.inf and array.max() < np.inf)
