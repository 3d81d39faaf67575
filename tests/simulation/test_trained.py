"""Hessians, learned maps and lesions."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from twin import Twin, count_parameters

import plateaux as plx

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]), np.array([[0], [1], [1], [0.0]])


def untrained(x, y, weights, **options):
    """Runs that meet their criterion at once, and so keep `weights`."""
    return plx.simulate_patterns((x, y), 1, initial_weights=weights, stop_below=1e9, **options)


def xor_twin(size):
    return Twin((2, size, 1), "logistic", "logistic", "unit", output_bias=True)


@pytest.fixture(scope="module")
def xor_runs():
    return plx.simulate_patterns(seeds=10, hidden_size=[2, 4], weights_every=500, steps=3000)


@settings(max_examples=settings().max_examples // 2)
@given(
    inputs=st.integers(1, 4),
    size=st.integers(1, 5),
    depth=st.integers(1, 3),
    outputs=st.integers(1, 3),
    activation=st.sampled_from(["tanh", "logistic"]),
    output=st.sampled_from(["tanh", "logistic", "linear"]),
    bias=st.sampled_from(["unit", "shared"]),
    decay=st.sampled_from([0, 0.1]),
    seed=st.integers(0, 1000),
)
def test_hessians_equal_the_twins(
    inputs, size, depth, outputs, activation, output, bias, decay, seed
):
    rng, sizes = np.random.default_rng(seed), (inputs, *[size] * depth, outputs)
    x, y = rng.normal(size=(6, inputs)), rng.random((6, outputs))
    w = rng.normal(size=count_parameters(sizes, bias, True))
    options = {"activation": activation, "output_activation": output, "bias": bias}
    runs = untrained(x, y, w, hidden_size=size, hidden_layers=depth, weight_decay=decay, **options)
    found, twin = (
        plx.hessian(runs, matrix=True).squeeze(),
        Twin(sizes, activation, output, bias, True),
    )
    expected = twin.hessian(w, x, y) + decay * np.eye(len(w))
    without_error = twin.hessian(w, x, twin.activity(w, x)[-1]) + decay * np.eye(len(w))
    close = {"rtol": 0, "atol": 1e-10}
    np.testing.assert_allclose(found["hessian"], expected, **close)
    np.testing.assert_array_equal(found["hessian"], found["hessian"].T)
    np.testing.assert_allclose(found["gauss_newton"], without_error, **close)
    np.testing.assert_allclose(found["residual"], expected - without_error, **close)
    np.testing.assert_allclose(found["hessian_diagonal"], np.diag(expected), **close)
    np.testing.assert_allclose(found["hessian_eigenvalues"], np.linalg.eigvalsh(expected), **close)
    gradient = twin.gradient(w, x, y) + decay * w
    assert found["gradient_norm"] == pytest.approx(np.linalg.norm(gradient))
    assert (found["n_parameters"], found["n_data"]) == (len(w), y.size)


@pytest.mark.parametrize(("size", "bias"), [(3, "shared"), (25, "shared"), (25, "unit")])
def test_tent_hessians_at_a_recorded_time(size, bias):
    runs = plx.simulate(1, 1000, 2, hidden_size=size, bias=bias, init_scale=0.4, record="weights")
    x = (np.arange(256)[:, None] + 0.5) / 256
    w, twin = runs["weights"].sel(time=500).squeeze().values, Twin((1, size, size, 1), bias=bias)
    found = plx.hessian(runs, 500, matrix=True)["hessian"].squeeze().values
    direction = np.random.default_rng(0).normal(size=len(w))
    expected = twin.gradient(w + 1e-30j * direction, x, 2 * np.minimum(x, 1 - x)).imag * 1e30
    np.testing.assert_allclose(found @ direction, expected, rtol=0, atol=1e-10)


@given(order=st.permutations(range(4)), seed=st.integers(0, 1000))
def test_the_spectrum_ignores_the_order_of_hidden_units(order, seed):
    w = np.random.default_rng(seed).normal(size=17)
    moved = np.r_[w[:8].reshape(4, 2)[order].ravel(), w[8:12][order], w[12:16][order], w[16]]
    a, b = (plx.hessian(untrained(*XOR, v, hidden_size=4)) for v in (w, moved))
    np.testing.assert_allclose(a["hessian_eigenvalues"], b["hessian_eigenvalues"], atol=1e-14)


def test_training_with_weight_decay_ends_where_the_gradient_vanishes():
    settings = {"weight_decay": 1e-4, "stop_below": None, "momentum": 0.9, "hidden_size": 3}
    runs = plx.simulate_patterns(seeds=4, steps=200_000, **settings)
    assert runs["final_loss"].max() < 0.01  # so the weights are far from 0, and the decay counts
    assert plx.hessian(runs)["gradient_norm"].max() < 1e-8


def test_diverged_and_stopped_runs_give_nan(xor_runs):
    lost = plx.hessian(plx.simulate(2, 1000, learning_rate=[0.05, 30]))
    assert lost["min_eigenvalue"].isnull().squeeze().values.tolist() == [[False] * 2, [True] * 2]
    over_time = plx.hessian(xor_runs, "all")
    assert (
        over_time["min_eigenvalue"].notnull() == (over_time["time"] <= xor_runs["stop_time"])
    ).all()


def test_a_shared_file_is_enough_in_any_order_or_selection(xor_runs, tmp_path):
    plx.save(xor_runs.transpose(), tmp_path / "xor.nc")
    whole = plx.hessian(xor_runs)
    with plx.load(tmp_path / "xor.nc", lazy=True) as shared:
        xr.testing.assert_equal(
            plx.hessian(shared).transpose(*whole.dims), whole.transpose(*whole.dims)
        )
        xr.testing.assert_equal(
            plx.hessian(shared.isel(hidden_size=0, seed=3)), whole.isel(hidden_size=0, seed=3)
        )
    assert whole["hessian_eigenvalues"].count("mode").max("seed").values.tolist() == [9, 17]


def test_the_learned_map_is_the_networks_output(xor_runs):
    runs = plx.simulate(2, 1000, [1.5, 2], init_scale=1, record="weights")
    found = plx.learned_map(runs, time=500).sel(seed=1, r=1.5).squeeze()
    w = runs["weights"].sel(time=500, seed=1, r=1.5).squeeze().values
    expected = Twin((1, 3, 3, 1)).activity(w, found["x"].values[:, None])[-1]
    np.testing.assert_allclose(found, expected.ravel(), atol=1e-14)
    assert found["target"].sel(x=0.5) == 0.75
    answers = plx.learned_map(xor_runs).sel(hidden_size=4)
    assert (answers.round() == answers["target"]).all()


def test_the_learned_map_of_a_series():
    runs = plx.simulate_series(np.cos(np.arange(40)), embedding=[1, 2], seeds=1, steps=10)
    assert plx.learned_map(runs.sel(embedding=1))["x"].to_index().is_monotonic_increasing
    assert plx.learned_map(runs.sel(embedding=2)).sizes["pattern"] == 38
    with pytest.raises(ValueError, match="differ along 'embedding'"):
        plx.learned_map(runs)


def test_a_removed_unit_sends_nothing_on(xor_runs):
    damage = plx.lesion(xor_runs)
    np.testing.assert_allclose(damage["intact_loss"], xor_runs["final_loss"], rtol=1e-12)
    assert damage["lesion_loss"].sel(hidden_size=2, lesion="L1[003]").isnull().all()
    w = xor_runs["final_weights"].sel(hidden_size=4, seed=5).values.copy()
    w[12 + 1] = 0
    one = damage["lesion_loss"].sel(hidden_size=4, seed=5, lesion="L1[001]")
    assert one == pytest.approx(xor_twin(4).loss(w, *XOR))
    w[12 + 3] = 0
    two = plx.lesion(xor_runs, [1, "L1[003]"])["lesion_loss"].sel(hidden_size=4, seed=5)
    assert two.item() == pytest.approx(xor_twin(4).loss(w, *XOR))


def test_random_lesions_are_repeatable_for_each_run(xor_runs):
    losses = plx.lesion(xor_runs, fraction=[0, 0.3, 1], repeats=6)
    damaged, one = losses["lesion_loss"], {"hidden_size": 4, "seed": 7}
    assert (damaged.sel(fraction=0) == losses["intact_loss"]).all()
    bias = xor_runs["final_weights"].sel(parameter="L2.b[000]", **one).item()
    assert damaged.sel(fraction=1, **one).values == pytest.approx(
        xor_twin(4).loss(np.r_[np.zeros(16), bias], *XOR)
    )
    alone = plx.lesion(xor_runs.sel(one), fraction=0.3, repeats=6)["lesion_loss"]
    np.testing.assert_array_equal(alone, damaged.sel(fraction=0.3, **one))
    assert len(np.unique(alone)) > 1
    assert (
        alone != plx.lesion(xor_runs.sel(one), fraction=0.3, repeats=6, rng=1)["lesion_loss"]
    ).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda runs: plx.hessian(runs["final_weights"]), "Dataset of a simulation"),
        (lambda runs: plx.hessian(runs.drop_attrs()), "which network"),
        (lambda runs: plx.hessian(runs, 123), "choose from"),
        (lambda runs: plx.hessian(runs.drop_vars("weights"), "all"), "record="),
        (lambda runs: plx.hessian(runs.isel(parameter=[0, 1])), "all of `parameter`"),
        (lambda runs: plx.hessian(runs.isel(hidden_size=0, drop=True)), "hidden_size"),
        (lambda runs: plx.lesion(runs, 9), "no unit 9"),
        (lambda runs: plx.lesion(runs, 0, fraction=0.1), "either"),
        (lambda runs: plx.learned_map(runs, x=[0.5]), "rows of 2"),
    ],
)
def test_unusable_input_is_refused(xor_runs, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(xor_runs)


def test_a_selected_time_is_the_time_of_the_weights(xor_runs):
    expected = plx.hessian(xor_runs, 500)
    xr.testing.assert_equal(plx.hessian(xor_runs.sel(time=500)), expected)
    xr.testing.assert_equal(plx.hessian(xor_runs.sel(time=500), 500), expected)
    xr.testing.assert_equal(plx.hessian(xor_runs.sel(weights_time=500)), expected)
    final = plx.hessian(xor_runs.drop_dims("weights_time").sel(time=500))
    xr.testing.assert_equal(final, plx.hessian(xor_runs))


def test_runs_may_be_masked_or_joined_with_xarray(xor_runs):
    whole, even = plx.lesion(xor_runs)["intact_loss"], xor_runs["seed"] % 2 == 0
    xr.testing.assert_equal(plx.lesion(xor_runs.where(even))["intact_loss"], whole.where(even))
    halves = [xor_runs.isel(seed=slice(3)), xor_runs.isel(seed=slice(3, None))]
    joined = xr.concat(halves, "seed", data_vars="all")
    xr.testing.assert_equal(plx.lesion(joined)["intact_loss"], whole)
    joined["pattern_targets"] = joined["pattern_targets"] + even
    with pytest.raises(ValueError, match="share no pattern_targets"):
        plx.lesion(joined)


def test_too_large_a_network_is_refused_but_its_smaller_neighbours_are_not():
    runs = plx.simulate(1, 1, hidden_size=[3, 71])
    with pytest.raises(ValueError, match="5,185 parameters"):
        plx.hessian(runs, exact=True)
    assert plx.hessian(runs.sel(hidden_size=3))["hessian_eigenvalues"].count() == 17


@pytest.mark.parametrize("bias", ["shared", "unit"])
def test_hessians_of_wide_networks_with_several_outputs(bias):
    rng, sizes = np.random.default_rng(0), (11, 25, 25, 3)
    x, y = rng.normal(size=(4, 11)), rng.random((4, 3))
    w, direction = 0.3 * rng.normal(size=(2, count_parameters(sizes, bias, True)))
    options = {"activation": "logistic", "output_activation": "linear", "bias": bias}
    runs = untrained(x, y, w, hidden_size=25, hidden_layers=2, **options)
    found = plx.hessian(runs, matrix=True)["hessian"].squeeze().values
    gradient = Twin(sizes, "logistic", "linear", bias, True).gradient(w + 1e-30j * direction, x, y)
    np.testing.assert_allclose(found @ direction, gradient.imag * 1e30, rtol=0, atol=1e-10)
