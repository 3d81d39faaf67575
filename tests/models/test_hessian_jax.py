import numpy as np
import pytest

from plateaux.models.hessian import model_hessian

jax, nnx = pytest.importorskip("jax"), pytest.importorskip("flax.nnx")
jnp, ravel_pytree = jax.numpy, pytest.importorskip("jax.flatten_util").ravel_pytree

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(24, 4)).astype("float32"), RNG.normal(size=(24, 2)).astype("float32")


def ends(result):
    return [result["min_eigenvalue"].item(), result["max_eigenvalue"].item()]


def jax_loss(variables, rows=slice(None)):
    w = variables["params"]
    hidden = jnp.tanh((X[rows] - variables["batch_stats"]["mean"]) @ w["first"] + w["a"])
    return jnp.mean((hidden @ w["second"] + w["b"] - Y[rows]) ** 2)


def test_jax_gives_the_dense_hessian_of_the_parameters_whole_or_in_batches():
    bias = jnp.full(2, 0.1)  # One array starts two parameters.
    params = {"a": bias, "b": bias, "first": X[:4, :2], "second": jnp.asarray(Y[:2])}
    variables = {"params": params, "batch_stats": {"mean": jnp.ones(4)}}
    with jax.enable_x64():
        flat, unravel = ravel_pytree(jax.tree.map(lambda one: np.asarray(one, float), params))
        dense = jax.jit(jax.hessian(lambda v: jax_loss(variables | {"params": unravel(v)})))(flat)
    whole = model_hessian(jax_loss, variables, matrix=True)
    np.testing.assert_allclose(whole["hessian"], dense, atol=1e-5)
    halves = [lambda w, first=first: jax_loss(w, slice(first, first + 12)) for first in (0, 12)]
    partial = model_hessian(halves, variables, exact=False)
    np.testing.assert_allclose(ends(partial), np.linalg.eigvalsh(dense)[[0, -1]], rtol=1e-3)
    assert partial["gradient_norm"] == pytest.approx(whole["gradient_norm"].item(), rel=1e-5)


def test_an_nnx_module_keeps_its_statistics_and_its_random_state():
    rngs = nnx.Rngs(0)
    layers = nnx.Linear(4, 2, rngs=rngs), nnx.BatchNorm(2, rngs=rngs), nnx.Dropout(0.2, rngs=rngs)
    model = nnx.Sequential(*layers)
    graph, params, rest = nnx.split(model, nnx.Param, ...)
    flat, unravel = ravel_pytree(params)

    def loss(model):
        return jnp.mean((model(X) - Y) ** 2)

    before = str(nnx.to_pure_dict(nnx.state(model)))
    result = model_hessian(loss, model)
    assert str(nnx.to_pure_dict(nnx.state(model))) == before
    dense = jax.jit(jax.hessian(lambda v: loss(nnx.merge(graph, unravel(v), rest, copy=True))))(
        flat
    )
    np.testing.assert_allclose(result["hessian_eigenvalues"], np.linalg.eigvalsh(dense), atol=1e-5)


@pytest.mark.parametrize("keep_graph", [False, True])
def test_partials_of_one_function_are_traced_as_often_as_one(keep_graph):
    traced = []

    def loss(w, x):
        traced.append(x.shape)
        return jnp.mean((x @ w) ** 2) / 2

    batches = [jax.tree_util.Partial(loss, x=x) for x in np.split(X, 12)]
    result = model_hessian(batches, jnp.ones(4), exact=False, keep_graph=keep_graph)
    np.testing.assert_allclose(ends(result), np.linalg.eigvalsh(X.T @ X / 24)[[0, -1]], rtol=1e-3)
    assert len(traced) <= 2


def test_rounding_in_half_precision_makes_no_saddle_of_a_convex_loss():
    @jax.jit
    def loss(w):
        return jax.nn.softplus((X.T.astype("bfloat16") @ w.astype("bfloat16")).astype(float)).sum()

    with pytest.warns(UserWarning, match="half precision"):
        result = model_hessian(loss, jnp.full(24, 0.1))
    assert abs(result["min_eigenvalue"]) < result["eigenvalue_uncertainty"]
    assert result["eigenvalue_uncertainty"] == pytest.approx(result["max_eigenvalue"].item() / 128)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda weights: jnp.square(jnp.ones(3)).sum(), "does not depend on these weights"),
        (lambda: 1.0, "takes just the weights"),
        (lambda weights, batch: 1.0, "takes just the weights.*batch"),
    ],
)
def test_a_loss_that_is_no_function_of_the_weights_is_refused(loss, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model_hessian(loss, jnp.ones(3))
