"""Arrays of JAX. A step is one compiled call, and each array keeps its shape and its sharding."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

Point = list[list[Any]]


def hold(value: Any) -> Any:
    import jax

    if isinstance(value, jax.core.Tracer):
        raise TypeError("A Recorder needs numbers; call it outside jax.jit, vmap and scan.")
    # Arrays never change, but the next update may donate this one, which deletes it.
    return _compiled(jax.numpy.copy)(value)


def fetch(alike: list[Any]) -> np.ndarray:
    import jax

    return np.array(jax.device_get(alike))


def to_numpy(value: Any) -> np.ndarray:
    return np.asarray(value)


def device(array: Any) -> None:
    return None


def copy(blocks: list[list[Any]], devices: list[None], seeds: int, dtype: str) -> Point:
    """Return the point that the arrays in `blocks` make."""
    return _compiled(_copy, 1)(blocks, dtype)


def squares(point: Point, origin: Point | None, seeds: int) -> Any:
    """Return the squared distance from `origin`, or from 0, for each block and seed."""
    return _compiled(_squares, 2)(point, origin, seeds)


def advance(
    point: Point, blocks: list[list[Any]], devices: list[None], seeds: int, dtype: str
) -> tuple[Point, Any]:
    """Return the point of `blocks`, and its `squares` from `point`."""
    return _compiled(_advance, 2, 3)(point, blocks, seeds, dtype)


def for_checkpoint(array: np.ndarray) -> np.ndarray:
    return array


@cache
def _compiled(function: Callable[..., Any], *static: int) -> Callable[..., Any]:
    import jax

    return jax.jit(function, static_argnums=static)


def _copy(blocks: list[list[Any]], dtype: str) -> Point:
    import jax
    import jax.numpy as jnp

    def real(array: Any) -> Any:
        if jnp.iscomplexobj(array):
            array = jnp.stack([array.real, array.imag], axis=-1)
        return jnp.array(array, jax.dtypes.canonicalize_dtype(dtype), copy=True)

    return jax.tree.map(real, blocks)


def _squares(point: Point, origin: Point | None, seeds: int) -> Any:
    import jax
    import jax.numpy as jnp

    def summed(array: Any) -> Any:
        return jnp.square(array).sum(range(0 if seeds == 1 else 1, array.ndim))

    steps = point if origin is None else jax.tree.map(jnp.subtract, point, origin)
    return jnp.stack([sum(map(summed, block)) for block in steps])


def _advance(point: Point, blocks: list[list[Any]], seeds: int, dtype: str) -> tuple[Point, Any]:
    following = _copy(blocks, dtype)
    return following, _squares(following, point, seeds)
