"""Every part of `simulate_problem` against a NumPy twin that shares no code with the kernels."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermeval
from scipy.special import erf

import plateaux as plx
from plateaux.problems import Arrays, Examples, ModularAddition, Problem, setting

# All work on complex numbers, so that a complex step gives the gradient.
UNITS = {
    "linear": lambda x: x,
    "relu": lambda x: x * (x.real > 0),
    "tanh": np.tanh,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "erf": lambda x: erf(x / np.sqrt(2)),
    "quadratic": np.square,
    "hermite3": lambda x: hermeval(x, [0, 0, 0, 1]) / np.sqrt(6),
}


def losses(name, outputs, targets):
    if name == "squared":
        return 0.5 * np.square(outputs - targets).sum(axis=-1)
    if name == "hinge":
        return UNITS["relu"](1 - np.where(targets > 0, 1, -1) * outputs).sum(axis=-1)
    if outputs.shape[-1] == 1:
        return np.log(1 + np.exp(-targets * outputs)).sum(axis=-1)
    return np.log(np.exp(outputs).sum(axis=-1)) - (outputs * targets).sum(axis=-1)


@dataclass
class Twin:
    sizes: tuple
    settings: dict

    def blocks(self, w):
        at = 0
        for inputs, units in itertools.pairwise(self.sizes):
            biases = {"unit": units, "shared": 1, "none": 0}[self.settings["bias"]]
            matrix = w[..., at : at + units * inputs].reshape(*w.shape[:-1], units, inputs)
            at += units * inputs + biases
            yield matrix, w[..., None, at - biases : at] if biases else 0

    def outputs(self, w, x):
        for layer, (matrix, bias) in enumerate(self.blocks(w), start=2):
            name = "output_activation" if layer == len(self.sizes) else "activation"
            x = UNITS[self.settings[name]](x @ matrix.mT + bias)
        return x

    def loss(self, w, x, y):
        return losses(self.settings["loss_function"], self.outputs(w, x), y).mean(axis=-1)

    def accuracy(self, w, x, y):
        outputs = self.outputs(w, x)
        if y.shape[-1] == 1:
            return (outputs * y > 0)[..., 0].mean(axis=-1)
        return (outputs.argmax(axis=-1) == y.argmax(axis=-1)).mean(axis=-1)

    def gradient(self, w, x, y):
        return self.loss(w + 1e-30j * np.eye(len(w)), x, y).imag * 1e30

    def descend(self, w, batches, trained):
        s, path, m, v = self.settings, [w], 0, 0
        rate, decay = s["learning_rate"], s["weight_decay"]
        for t, (x, y) in enumerate(batches, start=1):
            g = self.gradient(w, x, y) + (0 if s["optimizer"] == "adamw" else decay * w)
            if s["optimizer"] == "sgd":
                step = m = s["momentum"] * m - rate * g
            else:
                m, v = (
                    s["beta1"] * m + (1 - s["beta1"]) * g,
                    s["beta2"] * v + (1 - s["beta2"]) * g**2,
                )
                scale = np.sqrt(v / (1 - s["beta2"] ** t)) + s["epsilon"]
                step = -rate * m / (1 - s["beta1"] ** t) / scale
                step -= rate * decay * w if s["optimizer"] == "adamw" else 0
            path.append(w := w + step * trained)
        return np.array(path)


@dataclass(frozen=True)
class InTurn(Problem):
    """The rows of one table, over and over, so that the twin knows each batch."""

    inputs: int = setting(5, "Inputs.")
    outputs: int = setting(1, "Outputs.")
    classes: int = setting(0, "Classes.")

    @property
    def n_classes(self):
        return self.classes

    def draw(self, rng, count, seed):
        x = rng.normal(size=(count, self.inputs))
        if self.classes:
            return x, rng.integers(self.classes, size=count)
        return x, rng.normal(size=(count, self.outputs))

    def stream(self, seed):
        return itertools.repeat(self.test_set(seed))

    def test_set(self, seed):
        x, y = self.draw(np.random.default_rng(seed), 45, seed)
        return Examples(x, y.reshape(45, -1))


def dense(targets, classes):
    return (
        2 * targets - 1 if classes == 2 else np.eye(classes)[targets[:, 0]] if classes else targets
    )


def twin_of(runs, inputs, outputs):
    settings = plx.variables.fixed_settings(runs)
    hidden = settings["widths"].split("x") if settings["widths"] else [settings["hidden_size"]]
    return Twin((inputs, *map(int, hidden), outputs), settings)


CASES = [
    (InTurn(5), {"activation": "erf", "batch_size": 1, "bias": "none", "frozen": "output"}),
    (
        InTurn(19, 3),
        {
            "activation": "tanh",
            "widths": "7x18",
            "bias": "shared",
            "momentum": 0.5,
            "weight_decay": 0.1,
            "batch_size": 7,
        },
    ),
    (
        InTurn(3, 2),
        {
            "activation": "hermite3",
            "output_activation": "logistic",
            "optimizer": "adam",
            "weight_decay": 0.1,
            "batch_size": 40,
            "frozen": "layer1",
        },
    ),
    (InTurn(6, classes=2), {"loss_function": "hinge", "hidden_size": 70}),
    (InTurn(4, classes=2), {"activation": "tanh", "hidden_size": 3, "batch_size": 16}),
    (InTurn(7, 5), {"activation": "tanh", "hidden_size": 6, "batch_size": 5}),
    (
        InTurn(6, classes=2),
        {"activation": "logistic", "optimizer": "adamw", "weight_decay": 1, "batch_size": 70},
    ),
    (InTurn(4, classes=3), {"activation": "linear", "loss_function": "hinge", "batch_size": 20}),
    (
        InTurn(4, classes=19),
        {
            "activation": "quadratic",
            "optimizer": "adamw",
            "beta1": 0.5,
            "beta2": 0.9,
            "epsilon": 1e-3,
        },
    ),
    (
        InTurn(4, classes=5),
        {"loss_function": "squared", "init": "normal", "init_scale": 0.5, "dtype": "float32"},
    ),
]


@pytest.mark.parametrize(("problem", "settings"), CASES)
def test_training_and_its_records_equal_the_twins(problem, settings):
    settings = {"hidden_size": None if "widths" in settings else 9, "dtype": "float64"} | settings
    record = {"record_every": 2, "weights_every": 1, "record": "norm_by_layer", "window": 3}
    runs = plx.simulate_problem(problem, [3], 6, learning_rate=0.05, **settings, **record)
    run, twin = runs.squeeze(["seed", "window"]), twin_of(runs, *problem.sizes())
    close = {"rtol": 1e-9, "atol": 1e-12} if settings["dtype"] == "float64" else {"atol": 2e-5}

    x, labels = problem.test_set(3)
    y, size = dense(labels, problem.classes), twin.settings["batch_size"]
    batches = [(x[rows], y[rows]) for rows in np.arange(6 * size).reshape(6, size) % 45]
    frozen = {"none": "L0", "layer1": "L1", "output": "L2"}[twin.settings["frozen"]]
    trained = ~run["parameter"].str.startswith(frozen).values
    path = twin.descend(run["weights"].values[0], batches, trained)
    np.testing.assert_allclose(run["weights"], path, **close)

    np.testing.assert_allclose(run["test_loss"], twin.loss(path[::2], x, y), **close)
    seen = np.reshape(
        [twin.loss(w, *batch) for w, batch in zip(path, batches, strict=False)], (3, 2)
    )
    np.testing.assert_allclose(run["loss"][1:], seen.mean(axis=1), **close)
    np.testing.assert_allclose(run["weight_norm"], np.linalg.norm(path[::2], axis=1), **close)
    first = path[::2, run["parameter"].str.startswith("L1").values]
    np.testing.assert_allclose(run["norm_by_layer"][:, 0], np.linalg.norm(first, axis=1), **close)
    lengths = np.linalg.norm(np.diff(path, axis=0), axis=1)
    np.testing.assert_allclose(run["step_size"][1:], lengths.reshape(3, 2).mean(axis=1), **close)
    coherence = np.linalg.norm(path[6] - path[3]) / lengths[3:].sum()
    np.testing.assert_allclose(run["coherence"][-1], coherence, **close)
    if problem.classes:
        np.testing.assert_allclose(run["test_accuracy"], twin.accuracy(path[::2], x, y))
        right = [twin.accuracy(w, *batch) for w, batch in zip(path, batches, strict=False)]
        np.testing.assert_allclose(run["accuracy"][1:], np.reshape(right, (3, 2)).mean(axis=1))

    w, direction = run["final_weights"].values, np.random.default_rng(0).normal(size=len(trained))
    decay = 0 if twin.settings["optimizer"] == "adamw" else twin.settings["weight_decay"]
    direction *= trained
    above, below = (twin.gradient(w + sign * 1e-6 * direction, x, y) for sign in (1, -1))
    matrix = plx.hessian(runs, matrix=True)["hessian"].values[0][np.ix_(trained, trained)]
    expected = (above - below) / 2e-6 + decay * direction
    np.testing.assert_allclose(matrix @ direction[trained], expected[trained], atol=1e-7)
    np.testing.assert_allclose(plx.lesion(runs)["intact_loss"], twin.loss(w, x, y), rtol=1e-12)


def test_full_batches_of_one_hot_inputs_equal_the_twins():
    problem = ModularAddition(7, 0.8)
    runs = plx.simulate_problem(problem, 1, 4, hidden_size=10, dtype="float64", record="weights")
    run, twin = runs.squeeze("seed"), twin_of(runs, 14, 7)
    (x, y), (test_x, test_y) = (
        (np.eye(14)[pairs].sum(axis=1), dense(sums, 7))
        for pairs, sums in (problem.training_set(0), problem.test_set(0))
    )
    path = twin.descend(run["weights"].values[0], [(x, y)] * 4, True)
    np.testing.assert_allclose(run["weights"], path, rtol=1e-8)
    np.testing.assert_allclose(run["loss"], twin.loss(path, x, y))
    np.testing.assert_allclose(run["test_loss"], twin.loss(path, test_x, test_y))
    whole, ends = plx.hessian(runs), plx.hessian(runs, exact=False)
    for name in ("min_eigenvalue", "max_eigenvalue", "gradient_norm"):
        np.testing.assert_allclose(ends[name], whole[name], rtol=1e-3)


def test_an_epoch_of_minibatches_shows_each_example_once():
    # With a frozen, linear second layer, each example moves the weights of its own input alone.
    x, y = np.eye(12), np.arange(12) + 0.5
    network = {"hidden_size": 1, "activation": "linear", "bias": "none", "frozen": "output"}
    runs = plx.simulate_problem(
        Arrays(x, y, x, y), 2, 8, batch_size=3, record_every=1, record="weights", **network
    )
    moved = (plx.weight_matrices(runs, "all")["W1"].squeeze().diff("time") != 0).values
    assert (moved.reshape(2, 2, 4, 12).sum(axis=2) == 1).all()
    assert (moved[0] != moved[1]).any()
    assert (moved[0, :4] != moved[0, 4:]).any()


def test_steps_and_hessians_on_the_sphere_equal_the_twins():
    problem = InTurn(5)
    settings = {"hidden_size": 6, "activation": "tanh", "bias": "none", "frozen": "output"}
    runs = plx.simulate_problem(
        problem,
        1,
        1,
        constraint="sphere",
        batch_size=45,
        dtype="float64",
        record="weights",
        **settings,
    )
    twin, (x, y), (w, after) = twin_of(runs, 5, 1), problem.test_set(0), runs["weights"].values[0]

    def on_sphere(w):
        units = w[:30].reshape(6, 5)
        return np.append(units / np.sqrt(np.square(units).sum(axis=1, keepdims=True)), w[30:])

    def tangent(w, vector):
        units, own = w[:30].reshape(6, 5), vector[:30].reshape(6, 5)
        return np.append(own - (own * units).sum(axis=1, keepdims=True) * units, np.zeros(6))

    np.testing.assert_allclose(after, on_sphere(w - 0.1 * tangent(w, twin.gradient(w, x, y))))
    direction = tangent(after, np.random.default_rng(0).normal(size=36))
    along = [twin.loss(on_sphere(after + t * direction), x, y) for t in (-1e-4, 0, 1e-4)]
    matrix = plx.hessian(runs, matrix=True)["hessian"].values[0, :30, :30]
    assert direction[:30] @ matrix @ direction[:30] == pytest.approx(
        np.diff(along, 2)[0] / 1e-8, 1e-4
    )


def test_both_trainers_give_the_same_run_of_a_map():
    # The lane trainer takes float64 only.
    in_lanes = plx.simulate_problem("LogisticMap", 2, 300, input_type=["orbit", "coloured"])
    in_single = plx.simulate_problem(
        "LogisticMap", 2, 300, input_type=["orbit", "coloured"], dtype="float32"
    )
    for name in in_lanes:
        np.testing.assert_allclose(in_single[name], in_lanes[name], rtol=1e-3, atol=1e-5)
