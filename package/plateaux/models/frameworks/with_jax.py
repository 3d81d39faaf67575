"""Arrays of JAX. A step is one compiled call, and large arrays keep their shape and sharding."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

Snapshot = list[list[Any]]

# A block of up to this many numbers is joined, as each array costs more than its arithmetic then.
_SMALL_BLOCK = 2**14


def hold(value: Any) -> Any:
    import jax

    if isinstance(value, jax.core.Tracer):
        raise TypeError("A Recorder needs numbers; call it outside jax.jit, vmap and scan.")
    # Arrays never change, but the next update may donate this one, which deletes it.
    return _compiled(jax.numpy.copy)(value)


def fetch(alike: list[Any]) -> np.ndarray:
    for array in alike:  # As `jax.device_get` does, which takes several times as long over it.
        array.copy_to_host_async()
    return np.array(list(map(np.asarray, alike)))


def to_numpy(value: Any) -> np.ndarray:
    return np.asarray(value)


def device(array: Any) -> None:
    return None


def snapshot(blocks: list[list[Any]], devices: list[None], seeds: int, dtype: str) -> Snapshot:
    """Return a real copy of the arrays in `blocks`."""
    return _compiled(_copy, 1, 2)(blocks, seeds, dtype)


def squared_distances(weights: Snapshot, origin: Snapshot | None, seeds: int) -> Any:
    """Return the squared distance from `origin`, or from 0, for each block and seed."""
    return _compiled(_squares, 2)(weights, origin, seeds)


def advance(
    previous: Snapshot, blocks: list[list[Any]], devices: list[None], seeds: int, dtype: str
) -> tuple[Snapshot, Any]:
    """Return a snapshot, and its squared distances from `previous`."""
    return _compiled(_advance, 2, 3)(previous, blocks, seeds, dtype)


def for_checkpoint(array: np.ndarray) -> np.ndarray:
    return array


@cache
def _compiled(function: Callable[..., Any], *static: int) -> Callable[..., Any]:
    import jax

    return jax.jit(function, static_argnums=static)


def _copy(blocks: list[list[Any]], seeds: int, dtype: str) -> Snapshot:
    import jax
    import jax.numpy as jnp

    def real(array: Any) -> Any:
        if jnp.iscomplexobj(array):
            array = jnp.stack([array.real, array.imag], axis=-1)
        return jnp.array(array, jax.dtypes.canonicalize_dtype(dtype), copy=True)

    def joined(block: list[Any]) -> list[Any]:
        if sum(array.size for array in block) > _SMALL_BLOCK:
            return block
        return [jnp.hstack([array.reshape(seeds, -1) for array in block])]

    return list(map(joined, jax.tree.map(real, blocks)))


def _squares(weights: Snapshot, origin: Snapshot | None, seeds: int) -> Any:
    import jax
    import jax.numpy as jnp

    def summed(array: Any) -> Any:
        return jnp.square(array).sum(range(0 if seeds == 1 else 1, array.ndim))

    steps = weights if origin is None else jax.tree.map(jnp.subtract, weights, origin)
    return jnp.stack([sum(map(summed, block)) for block in steps])


def _advance(
    previous: Snapshot, blocks: list[list[Any]], seeds: int, dtype: str
) -> tuple[Snapshot, Any]:
    weights = _copy(blocks, seeds, dtype)
    return weights, _squares(weights, previous, seeds)
