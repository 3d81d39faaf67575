"""Arrays of JAX. A step is one compiled call, and large arrays keep their shape and sharding."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from plateaux.models.frameworks.with_numpy import NumpyArrays, Snapshot

# A block of up to this many numbers is joined, as each array costs more than its arithmetic then.
_SMALL_BLOCK = 2**14

_copy = jax.jit(jnp.copy)


class JaxArrays(NumpyArrays):
    @staticmethod
    def hold(value: Any) -> Any:
        if isinstance(value, jax.core.Tracer):
            raise TypeError("A Recorder needs numbers; call it outside jax.jit, vmap and scan.")
        return _copy(value)  # Arrays never change, but the next update may donate and delete it.

    @staticmethod
    def fetch(alike: list[Any]) -> np.ndarray:
        for array in alike:  # As `jax.device_get` does, which takes several times as long over it.
            array.copy_to_host_async()
        return np.array(list(map(np.asarray, alike)))

    def snapshot(self, arrays: Mapping[str, Any]) -> Snapshot:
        return _snapshot(self._in_blocks(arrays), self.seeds, self.dtype)

    def squared_distances(self, weights: Snapshot, origin: Snapshot | None) -> Any:
        return _squares(weights, origin, self.seeds)

    def advance(self, previous: Snapshot, arrays: Mapping[str, Any]) -> tuple[Snapshot, Any]:
        return _advance(previous, self._in_blocks(arrays), self.seeds, self.dtype)

    def _in_blocks(self, arrays: Mapping[str, Any]) -> list[list[Any]]:
        return [[arrays[name] for name in block] for block in self.blocks]


@partial(jax.jit, static_argnames=["seeds", "dtype"])
def _snapshot(blocks: list[list[Any]], seeds: int, dtype: str) -> Snapshot:
    def real(array: Any) -> Any:
        if jnp.iscomplexobj(array):
            array = jnp.stack([array.real, array.imag], axis=-1)
        return jnp.array(array, jax.dtypes.canonicalize_dtype(dtype), copy=True)

    def joined(block: list[Any]) -> list[Any]:
        if sum(array.size for array in block) > _SMALL_BLOCK:
            return block
        return [jnp.hstack([array.reshape(seeds, -1) for array in block])]

    return list(map(joined, jax.tree.map(real, blocks)))


@partial(jax.jit, static_argnames="seeds")
def _squares(weights: Snapshot, origin: Snapshot | None, seeds: int) -> Any:
    def summed(array: Any) -> Any:
        return jnp.square(array).sum(range(0 if seeds == 1 else 1, array.ndim))

    steps = weights if origin is None else jax.tree.map(jnp.subtract, weights, origin)
    return jnp.stack([sum(map(summed, block)) for block in steps])


@partial(jax.jit, static_argnames=["seeds", "dtype"])
def _advance(previous: Snapshot, blocks: list[list[Any]], seeds: int, dtype: str) -> Any:
    weights = _snapshot(blocks, seeds, dtype)
    return weights, _squares(weights, previous, seeds)
