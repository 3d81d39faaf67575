from functools import partial

import numpy as np
import pytest
import xarray as xr

import plateaux as plx

jax, optax, flax = map(pytest.importorskip, ["jax", "optax", "flax"])
nnx, linen = map(pytest.importorskip, ["flax.nnx", "flax.linen"])
jnp, serialization = jax.numpy, flax.serialization
train_state = pytest.importorskip("flax.training.train_state")

X = jnp.asarray(np.random.default_rng(0).normal(size=(8, 3)), "float32")
MEASURES = ["loss", "step_size", "coherence", "weight_norm"]


class Normed(linen.Module):
    @linen.compact
    def __call__(self, x):
        return linen.BatchNorm(use_running_average=False, momentum=0.5)(linen.Dense(2)(100 * x))


class State(train_state.TrainState):
    batch_stats: dict


def in_double(tree):
    return np.concatenate([np.asarray(leaf, float).ravel() for leaf in jax.tree.leaves(tree)])


def assert_alike(recorder, twin):
    found, expected = (one.to_dataset()[MEASURES] for one in (recorder, twin))
    xr.testing.assert_allclose(found, expected, rtol=1e-5, atol=0)


def test_of_flax_variables_and_states_only_the_parameters_count_and_may_be_donated():
    @partial(jax.jit, donate_argnums=0)
    def update(state):
        def loss(params):
            variables = {"params": params, "batch_stats": state.batch_stats}
            y, changed = state.apply_fn(variables, X, mutable="batch_stats")
            return jnp.mean((y - X[:, :2]) ** 2), changed

        (value, changed), gradient = jax.value_and_grad(loss, has_aux=True)(state.params)
        return value, state.apply_gradients(grads=gradient, **changed)

    variables = jax.jit(Normed().init)(jax.random.key(0), X)
    state = State.create(apply_fn=Normed().apply, tx=optax.adam(0.01), **variables)
    starts = (variables, state, in_double(state.params))
    of_variables, of_state, twin = (plx.Recorder(start, record_every=3) for start in starts)
    for _ in range(6):
        loss, state = update(state)
        of_variables.step(loss, {"params": state.params, "batch_stats": state.batch_stats})
        of_state.step(loss, state, updates=state.step)
        twin.step(float(loss), in_double(state.params))
    assert_alike(of_variables, twin)
    assert_alike(of_state, twin)
    assert of_state.to_dataset()["updates"].values.tolist() == [[3, 6]]
    assert of_state.parameters["params.Dense_0.kernel"] == (3, 2)


def test_an_nnx_module_with_dropout_and_a_shared_layer_gives_its_parameters():
    rngs = nnx.Rngs(0)
    shared = nnx.Linear(3, 3, rngs=rngs)
    model = nnx.Sequential(shared, nnx.BatchNorm(3, rngs=rngs), nnx.Dropout(0.5, rngs=rngs), shared)
    recorder = plx.Recorder({"net": model}, record_every=2)
    twin = plx.Recorder(in_double(nnx.state(model, nnx.Param)), record_every=2)
    for _ in range(4):
        loss = model(X).sum()
        shared.kernel[...] = jnp.sin(2 * shared.kernel[...])
        recorder.step(loss, {"net": model})
        twin.step(float(loss), in_double(nnx.state(model, nnx.Param)))
    assert_alike(recorder, twin)
    assert sum(map(np.prod, recorder.parameters.values())) == 12 + 6


def test_vmapped_seeds_resume_from_a_flax_checkpoint_and_equal_their_twins():
    points = np.random.default_rng(0).normal(size=(8, 2, 3, 2)).cumsum(axis=0).astype("float32")

    def step(recorder, t):
        weights = {"b": jnp.asarray(points[t, :, 0]), "w": jnp.asarray(points[t, :, 1:])}
        recorder.step(jnp.asarray(points[t, :, 0, 0]), weights)

    first, resumed = (plx.Recorder(seed=[3, 4], record_every=2, window=3) for _ in range(2))
    for t in range(5):
        step(first, t)
    resumed.load_state_dict(
        serialization.msgpack_restore(serialization.to_bytes(first.state_dict()))
    )
    for t in range(5, 8):
        step(first, t)
        step(resumed, t)
    xr.testing.assert_identical(resumed.to_dataset(), first.to_dataset())
    twin = plx.Recorder(seed=[3, 4], record_every=2, window=3)
    for point in points.astype(float):
        twin.step(point[:, 0, 0], point)
    assert_alike(resumed, twin)


def test_a_large_and_a_small_group_equal_their_twins():
    points = np.random.default_rng(0).normal(size=(4, 2, 20_003)).astype("float32")

    def recorded(convert):
        recorder = plx.Recorder(seed=[0, 1], record_every=2, weight_group="b", record="weights")
        for point in map(convert, points):
            large = point[:, 3:].reshape(2, 100, 200)
            recorder.step(1.0, {"b": point[:, :3], "u": large[:, :9], "w": large[:, 9:]})
        return recorder.to_dataset()

    xr.testing.assert_allclose(recorded(jnp.asarray), recorded(np.float64), rtol=1e-5, atol=0)


def test_no_step_reads_a_value_back(monkeypatch):
    weights, loss = {"w": jnp.ones((50, 50), "bfloat16")}, jnp.ones(())
    recorder, sizes = plx.Recorder(weights, record_every=10, window=5), []
    # Every way of reading an array on the host, but for NumPy's view on a CPU, goes through this.
    read = type(loss)._value.fget
    noted = property(lambda array: (sizes.append(array.size), read(array))[1])
    monkeypatch.setattr(type(loss), "_value", noted)
    monkeypatch.setattr(type(loss), "copy_to_host_async", noted.fget)
    for _ in range(9):
        recorder.step(loss, weights)
    assert sizes == []
    recorder.step(loss, weights)
    assert set(sizes) == {1}


def test_a_step_inside_jit_is_explained():
    with pytest.raises(TypeError, match=r"outside jax\.jit"):
        jax.jit(plx.Recorder().step)(1.0)
