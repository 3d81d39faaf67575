"""Hessian-vector products of JAX, as the forward derivative of the gradient."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from plateaux.models.hessian.derivatives import Batches, Derivatives, require_scalar
from plateaux.models.parameters import named_arrays, parameter_names

_ROWS_AT_ONCE = 32  # of a whole Hessian; each needs the memory of a gradient


class JaxDerivatives(Derivatives):
    def __init__(self, batches: Batches, weights: Any, keep_graph: bool) -> None:
        import jax
        import jax.numpy as jnp
        from jax.flatten_util import ravel_pytree

        parameters, rebuilt = _taken_apart(weights)
        self.shapes = {name: tuple(array.shape) for name, array in parameters.items()}
        arrays = [jnp.asarray(array) for array in parameters.values()]
        self.precision = max(float(jnp.finfo(array.dtype).eps) for array in arrays)
        flat, unravel = ravel_pytree(arrays)
        self.weights = flat.astype(jnp.promote_types(flat.dtype, "float32"))

        def gradient_of(loss: Callable[[Any], Any], share: float) -> Callable[[Any], Any]:
            def of_vector(vector: Any) -> Any:
                value = loss(rebuilt(unravel(vector.astype(flat.dtype))))
                require_scalar(value, isinstance(value, jax.Array), "loss(weights)")
                return share * value.reshape(())

            return jax.grad(of_vector)

        self.gradient, self._products = 0, []
        for loss, share in batches:
            part, product = _linearised(gradient_of(loss, share), self.weights, keep_graph)
            self.gradient += part
            self._products.append(product)

    def vector(self, values: np.ndarray) -> Any:
        import jax.numpy as jnp

        return jnp.asarray(values, self.weights.dtype)

    def product(self, vector: Any) -> Any:
        return sum(product(vector) for product in self._products)

    def matrix(self) -> np.ndarray:
        import jax

        size = len(self.weights)
        # Rows of zeros fill the last group, so that it needs no compilation of its own.
        units = np.eye(size + -size % _ROWS_AT_ONCE, size).reshape(-1, _ROWS_AT_ONCE, size)
        return np.vstack([jax.vmap(self.product)(self.vector(group)) for group in units])[:size]


def _linearised(
    gradient: Callable[[Any], Any], point: Any, keep_graph: bool
) -> tuple[Any, Callable[[Any], Any]]:
    """Return the `gradient` at `point`, and the compiled function that gives its derivative."""
    import jax

    if keep_graph:
        # The forward pass runs once, and what it leaves are arguments of the compiled product.
        value, linear = jax.jit(lambda at: jax.linearize(gradient, at))(point)
        apply = jax.jit(lambda function, vector: function(vector))
        return value, lambda vector: apply(linear, vector)
    both = jax.jit(lambda at, vector: jax.jvp(gradient, (at,), (vector,)))
    return both(point, point)[0], lambda vector: both(point, vector)[1]


def _taken_apart(weights: Any) -> tuple[dict[str, Any], Callable[[list[Any]], Any]]:
    """Return the parameters of `weights`, and a function that makes a copy with others."""
    import jax

    # A module of NNX is split, so that the copies can change their state and leave it alone.
    nnx = sys.modules.get("flax.nnx")
    kinds = (nnx.Module,) if nnx else ()
    nodes = jax.tree.leaves(weights, is_leaf=lambda node: isinstance(node, kinds))
    graph, state = None, weights
    if nnx and any(isinstance(node, kinds) for node in nodes):
        graph, state = nnx.split(weights)
    leaves, structure = jax.tree.flatten(state)

    def whole(leaves: list[Any]) -> Any:
        tree = jax.tree.unflatten(structure, leaves)
        return nnx.merge(graph, tree, copy=True) if nnx and graph is not None else tree

    # Arrays are found again by their identity, but one array may start two parameters.
    places: dict[int, int] = {}
    for i, leaf in enumerate(leaves):
        if isinstance(leaf, np.ndarray | np.generic) or (
            isinstance(leaf, jax.Array) and id(leaf) in places
        ):
            leaves[i] = jax.numpy.array(leaf, copy=True)
        places[id(leaves[i])] = i
    arrays = named_arrays(whole(leaves))
    parameters = {name: arrays[name] for name in parameter_names(arrays)}
    if strays := [name for name, array in parameters.items() if id(array) not in places]:
        raise TypeError(
            f"The weights must be a pytree of arrays, and {strays[0] or 'this'} is none of its "
            "leaves; use jax.numpy.array for plain numbers."
        )

    def rebuilt(values: list[Any]) -> Any:
        changed = list(leaves)
        for array, value in zip(parameters.values(), values, strict=True):
            changed[places[id(array)]] = value
        return whole(changed)

    return parameters, rebuilt
