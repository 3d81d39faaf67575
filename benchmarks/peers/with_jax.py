"""The same experiments as a JAX user would write them, in float64."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

jax.config.update("jax_enable_x64", True)


def _uniform(key: jax.Array, shapes: list[tuple[int, ...]], scale: float) -> list[jax.Array]:
    keys = jax.random.split(key, len(shapes))
    return [
        jax.random.uniform(k, s, float, -scale, scale) for k, s in zip(keys, shapes, strict=True)
    ]


def _norm(arrays: list[jax.Array]) -> jax.Array:
    return jnp.sqrt(sum(jnp.sum(array**2) for array in arrays))


@partial(jax.jit, static_argnums=(1, 2, 3))
def tent(seeds: jax.Array, steps: int, size: int, every: int = 500) -> Any:
    """Return the loss, step size and coherence of each record, and the final weights."""

    def loss(weights: list[jax.Array], x: jax.Array, target: jax.Array) -> jax.Array:
        w1, b1, w2, b2, w3 = weights
        return 0.5 * (w3 @ jnp.tanh(w2 @ jnp.tanh(w1 * x + b1) + b2) - target) ** 2

    def step(state: Any, _: None) -> Any:
        weights, x, total, path = state
        target = 1.99 * jnp.minimum(x, 1 - x)
        value, gradient = jax.value_and_grad(loss)(weights, x, target)
        weights = [w - 0.05 * g for w, g in zip(weights, gradient, strict=True)]
        return (weights, target, total + value, path + 0.05 * _norm(gradient)), None

    def record(state: Any, _: None) -> Any:
        (weights, x, total, path), _ = jax.lax.scan(step, (*state, 0.0, 0.0), length=every)
        moved = _norm([new - old for new, old in zip(weights, state[0], strict=True)])
        return (weights, x), (total / every, path / every, moved / path)

    def run(seed: jax.Array) -> Any:
        first, second = jax.random.split(jax.random.key(seed))
        weights = _uniform(first, [(size,), (), (size, size), (), (size,)], 0.05)
        return jax.lax.scan(record, (weights, jax.random.uniform(second)), length=steps // every)

    return jax.vmap(run)(seeds)


@partial(jax.jit, static_argnums=1)
def xor(seeds: jax.Array, size: int) -> Any:
    """Return each run's stopping time, Hessian diagonal and spectrum."""
    inputs, targets = jnp.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]), jnp.array([0, 1, 1, 0.0])

    def loss(weights: list[jax.Array]) -> jax.Array:
        w1, b1, w2, b2 = weights
        outputs = jax.nn.sigmoid(jax.nn.sigmoid(inputs @ w1.T + b1) @ w2 + b2)
        return 0.5 * jnp.mean((outputs - targets) ** 2)

    def epoch(state: Any) -> Any:
        count, weights, _, gradient = state
        weights = [w - 0.5 * 4 * g for w, g in zip(weights, gradient, strict=True)]
        return count + 1, weights, *jax.value_and_grad(loss)(weights)

    def run(seed: jax.Array) -> Any:
        weights = _uniform(jax.random.key(seed), [(size, 2), (size,), (size,), ()], 1.0)
        first = (0, weights, *jax.value_and_grad(loss)(weights))
        last = jax.lax.while_loop(lambda s: (s[0] < 20_000) & (s[2] >= 0.005), epoch, first)
        flat, unravel = ravel_pytree(last[1])
        matrix = jax.hessian(lambda w: loss(unravel(w)))(flat)
        return last[0], jnp.diag(matrix), jnp.linalg.eigvalsh(matrix)

    return jax.vmap(run)(seeds)
