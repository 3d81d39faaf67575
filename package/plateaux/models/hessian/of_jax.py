"""Hessian-vector products of JAX, as the forward derivative of the gradient."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import subjaxprs
from jax.flatten_util import ravel_pytree
from jax.tree_util import Partial

from plateaux.models.hessian.derivatives import (
    Batches,
    Derivatives,
    require_arguments,
    require_scalar,
)
from plateaux.models.parameters import named_arrays, parameter_names

_ROWS_AT_ONCE = 32  # of a whole Hessian; each needs the memory of a gradient


class JaxDerivatives(Derivatives):
    def __init__(self, batches: Batches, weights: Any, keep_graph: bool) -> None:
        require_arguments(
            batches, 1, "A JAX loss takes just the weights, as in lambda w: loss(w, x, y)."
        )
        parameters, rebuilt = _taken_apart(weights)
        self.shapes = {name: tuple(array.shape) for name, array in parameters.items()}
        arrays = [jnp.asarray(array) for array in parameters.values()]
        flat, unravel = ravel_pytree(arrays)
        self.weights = flat.astype(jnp.promote_types(flat.dtype, "float32"))

        def value(vector: Any, loss: Any) -> Any:
            found = loss(rebuilt(unravel(vector.astype(flat.dtype))))
            require_scalar(found, isinstance(found, jax.Array), "loss(weights)")
            return found.reshape(())

        # A Partial is an argument like any other, so those of one function are compiled once.
        losses = [
            loss if isinstance(loss, Partial) else Partial(functools.partial(loss))
            for loss, _ in batches
        ]
        program = jax.make_jaxpr(lambda values: losses[0](rebuilt(values)))(arrays).jaxpr
        _require_used(program)
        kinds = {*_short_types(program), *(array.dtype for array in arrays)}
        self.precision = max(float(jnp.finfo(kind).eps) for kind in kinds)
        linearised = _linearised(jax.grad(value), self.weights, keep_graph)
        self.gradient, self._products = 0, []
        for loss, (_, share) in zip(losses, batches, strict=True):
            part, product = linearised(loss)
            self.gradient += share * part
            self._products.append((share, product))

    def vector(self, values: np.ndarray) -> Any:
        return jnp.asarray(values, self.weights.dtype)

    def product(self, vector: Any) -> Any:
        return sum(share * product(vector) for share, product in self._products)

    def matrix(self) -> np.ndarray:
        size = len(self.weights)
        # Rows of zeros fill the last group, so that it needs no compilation of its own.
        units = np.eye(size + -size % _ROWS_AT_ONCE, size).reshape(-1, _ROWS_AT_ONCE, size)
        return np.vstack([jax.vmap(self.product)(self.vector(group)) for group in units])[:size]


def _linearised(
    gradient: Callable[[Any, Any], Any], point: Any, keep_graph: bool
) -> Callable[[Any], tuple[Any, Callable[[Any], Any]]]:
    """Return a function from a loss to its `gradient` at `point`, and to its Hessian's product."""
    # The forward pass runs once, and what it leaves are arguments of the compiled product.
    linearise = jax.jit(lambda at, loss: jax.linearize(lambda w: gradient(w, loss), at))
    apply = jax.jit(lambda linear, vector: linear(vector))
    both = jax.jit(lambda at, loss, vector: jax.jvp(lambda w: gradient(w, loss), (at,), (vector,)))

    def kept(loss: Any) -> tuple[Any, Callable[[Any], Any]]:
        value, linear = linearise(point, loss)
        return value, lambda vector: apply(linear, vector)

    def afresh(loss: Any) -> tuple[Any, Callable[[Any], Any]]:
        return both(point, loss, point)[0], lambda vector: both(point, loss, vector)[1]

    return kept if keep_graph else afresh


def _require_used(program: Any) -> None:
    """Refuse a loss, as a jaxpr, that reads none of the weights, whose Hessian would be 0."""
    read = [*program.outvars, *(one for equation in program.eqns for one in equation.invars)]
    if set(map(id, program.invars)).isdisjoint(map(id, read)):
        raise ValueError(
            "The loss does not depend on these weights. Compute it from the argument of "
            "loss(weights), and not from weights that it closes over."
        )


def _short_types(program: Any) -> Iterator[Any]:
    """Yield the type of each result in half precision in a jaxpr, as of Flax's ``dtype=``."""
    for equation in program.eqns:
        kinds = (getattr(result.aval, "dtype", None) for result in equation.outvars)
        yield from (kind for kind in kinds if str(kind) in ("bfloat16", "float16"))
    for inner in subjaxprs(program):
        yield from _short_types(inner)


def _taken_apart(weights: Any) -> tuple[dict[str, Any], Callable[[list[Any]], Any]]:
    """Return the parameters of `weights`, and a function that makes a copy with others."""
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
            leaves[i] = jnp.array(leaf, copy=True)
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
