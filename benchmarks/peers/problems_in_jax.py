"""The standard problems as a JAX user would write them, in float32, with the same records.

Each function takes an array of seeds. `together` runs them under `vmap`; otherwise they run one
after another, which is faster once a run's arrays fill the cache.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.scipy.special import erf

_norm = optax.tree_utils.tree_norm


def _fan_in(key: jax.Array, *shapes: tuple[tuple[int, ...], int]) -> list[jax.Array]:
    keys = jax.random.split(key, len(shapes))
    return [
        jax.random.uniform(k, shape, minval=-1, maxval=1) / inputs**0.5
        for k, (shape, inputs) in zip(keys, shapes, strict=True)
    ]


def _train(
    weights: Any,
    key: jax.Array,
    optimizer: Any,
    loss: Callable[..., Any],
    draw: Callable[..., Any],
    test: Callable[..., Any],
    steps: int,
    every: int,
) -> Any:
    """Return each record's running scores, test scores, norm, step size and coherence."""

    def step(state: Any, batch: Any) -> Any:
        weights, moments = state
        scores, gradient = jax.value_and_grad(loss, has_aux=True)(weights, batch)
        change, moments = optimizer.update(gradient, moments, weights)
        return (optax.apply_updates(weights, change), moments), (scores, _norm(change))

    def record(state: Any, key: jax.Array) -> Any:
        new, (scores, lengths) = jax.lax.scan(step, state, draw(key), length=every)
        moved, path = _norm(jax.tree.map(jnp.subtract, new[0], state[0])), lengths.sum()
        means = jax.tree.map(jnp.mean, scores)
        return new, (means, test(new[0]), _norm(new[0]), path / every, moved / path)

    keys = jax.random.split(key, steps // every)
    (weights, _), records = jax.lax.scan(record, (weights, optimizer.init(weights)), keys)
    return weights, records


def _over_seeds(run: Callable[..., Any], seeds: jax.Array, together: bool) -> Any:
    keys = jax.vmap(jax.random.key)(seeds)
    return jax.vmap(run)(keys) if together else jax.lax.map(run, keys)


@partial(jax.jit, static_argnums=(1, 2))
def committee(seeds: jax.Array, steps: int, together: bool) -> Any:
    inputs, every = 100, 100

    def run(key: jax.Array) -> Any:
        first, second, third = jax.random.split(key, 3)
        teacher = jax.random.orthogonal(first, inputs, m=2).T * inputs**0.5

        def output(weights: jax.Array, x: jax.Array) -> jax.Array:
            return erf(x @ weights.T / 2**0.5).sum(axis=-1)

        def draw(key: jax.Array) -> Any:
            x = jax.random.normal(key, (every, inputs)) / inputs**0.5
            return x, output(teacher, x)

        def loss(weights: jax.Array, batch: Any) -> Any:
            return 0.5 * (output(weights, batch[0]) - batch[1]) ** 2, ()

        def test(weights: jax.Array) -> jax.Array:
            units, signs = jnp.vstack([weights, teacher]), jnp.array([1, 1, -1, -1.0])
            overlaps = units @ units.T / inputs
            spread = jnp.sqrt(1 + jnp.diag(overlaps))
            return signs @ jnp.arcsin(overlaps / jnp.outer(spread, spread)) @ signs / jnp.pi

        weights = 0.1 * jax.random.normal(second, (2, inputs))
        return _train(weights, third, optax.sgd(0.5), loss, draw, test, steps, every)

    return _over_seeds(run, seeds, together)


@partial(jax.jit, static_argnums=(1, 2))
def single_index(seeds: jax.Array, steps: int, together: bool) -> Any:
    inputs, every = 32, 800
    rate = 0.01 / inputs**1.5

    def on_sphere(gradient: jax.Array, state: Any, weights: jax.Array) -> Any:
        new = weights - rate * (gradient - (gradient @ weights) * weights)
        return new / jnp.linalg.norm(new) - weights, state

    def run(key: jax.Array) -> Any:
        first, second = jax.random.split(key)
        weights, teacher = jax.random.normal(first, (2, inputs))
        weights, teacher = weights / jnp.linalg.norm(weights), teacher / jnp.linalg.norm(teacher)

        def output(weights: jax.Array, x: jax.Array) -> jax.Array:
            return ((x @ weights) ** 3 - 3 * (x @ weights)) / 6**0.5

        def draw(key: jax.Array) -> Any:
            x = jax.random.normal(key, (every, inputs))
            return x, output(teacher, x)

        def loss(weights: jax.Array, batch: Any) -> Any:
            return 0.5 * (output(weights, batch[0]) - batch[1]) ** 2, ()

        def test(weights: jax.Array) -> jax.Array:
            return 1 - (weights @ teacher) ** 3

        optimizer = optax.GradientTransformation(lambda _: (), on_sphere)
        return _train(weights, second, optimizer, loss, draw, test, steps, every)

    return _over_seeds(run, seeds, together)


@partial(jax.jit, static_argnums=(1, 2))
def deep_linear(seeds: jax.Array, steps: int, together: bool) -> Any:
    def run(key: jax.Array) -> Any:
        v, r, u = jax.random.orthogonal(key, 3, (3,))
        x = 3**0.5 * jnp.vstack([v, -v])
        y = x @ v.T * jnp.array([1, 0.5, 0.25]) @ u

        def loss(weights: Any, _: None = None) -> Any:
            return 0.5 * ((x @ weights[0] @ weights[1] - y) ** 2).sum(axis=1).mean(), ()

        def test(weights: Any) -> Any:
            return loss(weights), jnp.diag(v @ weights[0] @ weights[1] @ u.T)

        weights = [1e-4 * v.T @ r, 1e-4 * r.T @ u]
        return _train(weights, key, optax.sgd(0.01), loss, lambda key: None, test, steps, 20)

    return _over_seeds(run, seeds, together)


@partial(jax.jit, static_argnums=(1, 2))
def logistic(seeds: jax.Array, steps: int, together: bool) -> Any:
    """The logistic map from uniform input."""

    def loss(weights: list[jax.Array], x: jax.Array) -> Any:
        w1, b1, w2, b2, w3 = weights
        output = w3 @ jnp.tanh(w2 @ jnp.tanh(w1 * x + b1) + b2)
        return 0.5 * (output - 4 * x * (1 - x)) ** 2, ()

    def draw(key: jax.Array) -> jax.Array:
        return jax.random.uniform(key, (500,))

    def test(weights: list[jax.Array]) -> jax.Array:
        return jax.vmap(partial(loss, weights))((jnp.arange(256) + 0.5) / 256)[0].mean()

    def run(key: jax.Array) -> Any:
        first, second = jax.random.split(key)
        weights = _fan_in(first, *[(shape, 400) for shape in ((3,), (), (3, 3), (), (3,))])
        return _train(weights, second, optax.sgd(0.05), loss, draw, test, steps, 500)

    return _over_seeds(run, seeds, together)


@partial(jax.jit, static_argnums=(1, 2))
def parity(seeds: jax.Array, steps: int, together: bool) -> Any:
    bits, units, every = 30, 64, 20

    def run(key: jax.Array) -> Any:
        keys = jax.random.split(key, 4)
        support = jax.random.permutation(keys[0], bits)[:3]

        def examples(key: jax.Array, *shape: int) -> Any:
            words = jax.random.bits(key, (*shape, 1))
            x = ((words >> jnp.arange(bits, dtype=words.dtype)) & 1) * jnp.float32(2) - 1
            return x, x[..., support].prod(axis=-1)

        def loss(weights: list[jax.Array], batch: Any) -> Any:
            w1, b1, w2, b2 = weights
            margin = batch[1] * (jax.nn.relu(batch[0] @ w1 + b1) @ w2 + b2)
            return jax.nn.relu(1 - margin).mean(), (margin > 0).mean()

        def draw(key: jax.Array) -> Any:
            return examples(key, every, 32)

        test = partial(loss, batch=examples(keys[1], 1024))
        shapes = ((bits, units), bits), ((units,), bits), ((units,), units), ((), units)
        weights = _fan_in(keys[2], *shapes)
        return _train(weights, keys[3], optax.sgd(0.1), loss, draw, test, steps, every)

    return _over_seeds(run, seeds, together)


@partial(jax.jit, static_argnums=(1, 2, 3, 4, 5, 6))
def modular(
    seeds: jax.Array,
    steps: int,
    together: bool,
    lookup: bool,
    modulus: int = 23,
    units: int = 128,
    fraction: float = 0.6,
) -> Any:
    """`lookup` takes rows of the first matrix, in place of a product with one-hot inputs."""

    def run(key: jax.Array) -> Any:
        first, second = jax.random.split(key)
        order = jax.random.permutation(first, modulus**2)
        training, held_out = jnp.split(order, [round(fraction * modulus**2)])

        def scores(weights: list[jax.Array], pairs: jax.Array) -> Any:
            a, b = jnp.divmod(pairs, modulus)
            if lookup:
                fields = weights[0][a] + weights[0][modulus + b]
            else:
                fields = jnp.hstack([jax.nn.one_hot(x, modulus) for x in (a, b)]) @ weights[0]
            logits, labels = fields**2 @ weights[1], (a + b) % modulus
            losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
            return losses.mean(), (logits.argmax(axis=1) == labels).mean()

        def loss(weights: list[jax.Array], _: None) -> Any:
            return scores(weights, training)[0], ()

        def test(weights: list[jax.Array]) -> Any:
            return scores(weights, training), scores(weights, held_out)

        weights = _fan_in(second, ((2 * modulus, units), 2 * modulus), ((units, modulus), units))
        optimizer = optax.adamw(0.01, 0.9, 0.98, weight_decay=1)
        return _train(weights, key, optimizer, loss, lambda key: None, test, steps, 10)

    return _over_seeds(run, seeds, together)
