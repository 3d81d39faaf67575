"""Every update and record, against the NumPy twin."""

import numpy as np
import pytest
from twin import Twin, count_parameters

import plateaux as plx


def start(sizes, bias="shared", output_bias=False):
    return np.random.default_rng(0).uniform(-0.5, 0.5, count_parameters(sizes, bias, output_bias))


@pytest.mark.parametrize(
    ("size", "depth", "bias", "activation", "momentum", "decay"),
    [
        (3, 2, "shared", "tanh", 0, 0),
        (3, 2, "unit", "tanh", 0.5, 0.01),
        (1, 1, "unit", "logistic", 0, 0),
        (13, 3, "shared", "tanh", 0, 0),
        (27, 2, "shared", "logistic", 0, 0),
        (43, 2, "unit", "tanh", 0.3, 0.01),
    ],
)
def test_online_updates(size, depth, bias, activation, momentum, decay):
    sizes = (1, *[size] * depth, 1)
    first = start(sizes, bias)
    run = plx.simulate(
        *(1, 200, 1.9, "tent", size),
        **{"hidden_layers": depth, "bias": bias, "activation": activation, "learning_rate": 0.02},
        **{"momentum": momentum, "weight_decay": decay, "initial_weights": first},
        **{"record_every": 1, "record": ["weights", "input"]},
    ).squeeze()
    x = run["input"].values.reshape(-1, 1, 1)
    batches = zip(x, 1.9 * np.minimum(x, 1 - x), strict=True)
    path, losses = Twin(sizes, activation, bias=bias).descend(first, batches, 0.02, momentum, decay)
    np.testing.assert_allclose(run["weights"], path[1:], rtol=0, atol=1e-13)
    np.testing.assert_allclose(run["loss"], losses, rtol=0, atol=1e-13)
    np.testing.assert_allclose(
        run["step_size"], np.linalg.norm(np.diff(path, axis=0), axis=1), atol=1e-13
    )
    np.testing.assert_array_equal(run["final_weights"], run["weights"][-1])


@pytest.mark.parametrize("update", ["batch", "pattern"])
@pytest.mark.parametrize(
    ("sizes", "momentum", "decay"), [((3, 4, 2), 0, 0), ((40, 14, 9), 0.6, 0.01)]
)
def test_updates_on_patterns(update, sizes, momentum, decay):
    rng = np.random.default_rng(1)
    x, y, first = rng.random((5, sizes[0])), rng.random((5, sizes[-1])), start(sizes, "unit", True)
    run = plx.simulate_patterns(
        *((x, y), 1, 30, sizes[1]),
        **{"update": update, "momentum": momentum, "weight_decay": decay, "stop_below": None},
        **{"initial_weights": first, "record_every": 1, "record": "weights"},
    ).squeeze()
    twin = Twin(sizes, "logistic", "logistic", "unit", output_bias=True)
    epoch = [(x, y)] if update == "batch" else list(zip(x[:, None], y[:, None], strict=True))
    path, losses = twin.descend(first, epoch * 30, 0.5, momentum, decay)
    np.testing.assert_allclose(run["weights"], path[:: len(epoch)][1:], rtol=0, atol=1e-13)
    np.testing.assert_allclose(run["loss"], losses.reshape(30, -1).mean(axis=1), rtol=1e-12)
    assert run["final_loss"] == pytest.approx(twin.loss(path[-1], x, y), rel=1e-12)


def test_an_embedded_series_is_scaled_and_starts_again():
    series, first = np.array([3.0, 5, 4, 7, 6]), start((2, 3, 3, 1))
    options = {"seeds": 1, "steps": 7, "initial_weights": first}
    runs = plx.simulate_series(series, ["ordered", "reversed"], 2, **options)
    rows = (np.array([[3, 5, 4], [5, 4, 7], [4, 7, 6]]) - 3) / 4
    for input_type, order in {"ordered": [0, 1, 2], "reversed": [2, 1, 0]}.items():
        batches = [(row[None, :2], row[None, 2:]) for row in rows[(order * 3)[:7]]]
        path, _ = Twin((2, 3, 3, 1)).descend(first, batches, 0.05)
        found = runs["final_weights"].sel(input_type=input_type).squeeze()
        np.testing.assert_allclose(found, path[-1], rtol=0, atol=1e-14)


def test_the_xor_run_of_the_pdp_handbook():
    hidden = [0.432171, 0.448781, -0.038413, 0.036489, -0.27659, -0.40250]
    runs = plx.simulate_patterns(
        seeds=1, momentum=0.9, record_every=1, initial_weights=[*hidden, 0.27208, 0.081714, 0.2793]
    )
    run, spectrum = runs.squeeze(), 4 * plx.hessian(runs)["hessian_eigenvalues"].squeeze().values
    assert 8 * run["loss"][0] == pytest.approx(1.0506524, abs=1e-7)
    assert run["stop_time"] == 288
    assert 8 * run["final_loss"] == pytest.approx(0.0397644, abs=1e-7)
    assert spectrum[[0, -1]] == pytest.approx([0.000853, 0.209612], abs=1e-6)


@pytest.mark.parametrize("update", ["batch", "pattern"])
def test_a_run_that_meets_its_criterion_moves_no_further(update):
    run = plx.simulate_patterns("xor", 1, hidden_size=4, update=update).squeeze()
    x, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]), np.array([[0], [1], [1], [0.0]])
    twin = Twin((2, 4, 1), "logistic", "logistic", "unit", output_bias=True)
    at_the_end = twin.loss(run["final_weights"].values, x, y)
    assert run["converged"]
    assert 0.0049 < at_the_end < 0.005
    assert run["final_loss"] == pytest.approx(at_the_end, rel=1e-12)
