"""The standard problems against their theory, and users' own problems."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import signal, stats

import plateaux as plx
from plateaux import problems
from plateaux.simulation import describing
from plateaux.simulation.problems.generated import Purpose
from plateaux.variables.metrics import find_metric


def median_time(curves, threshold):
    return plx.critical_time(curves, threshold=threshold)["critical_time"].median("seed").values


def test_the_committees_plateau_is_saad_and_sollas():
    runs = plx.simulate_problem("SoftCommittee", 4, 200_000, learning_rate=0.02, record="overlaps")
    plateau = runs.sel(time=slice(150_000, None)).median(["seed", "time"])
    assert plateau["test_loss"] == pytest.approx(2 / 6 - 4 / np.pi * np.arcsin(1 / 4), rel=0.03)
    # On the plateau Q = 1/(2K − 1) and R = 1/√(K·(2K − 1)).
    np.testing.assert_allclose(plateau["student_overlap"], 1 / 3, rtol=0.1)
    assert plateau["teacher_overlap"].mean() == pytest.approx(6**-0.5, rel=0.03)


@pytest.mark.parametrize(
    ("problem", "settings"),
    [
        (problems.SoftCommittee(20, 3), {"hidden_size": 4, "frozen": "none", "init_scale": 1}),
        (problems.SingleIndex(4, 2), {"constraint": "none", "init_scale": 0.4}),
        (problems.SingleIndex(4, 3), {"learning_rate": 0.003}),
    ],
)
def test_an_exact_test_loss_is_the_mean_over_many_examples(problem, settings):
    runs = plx.simulate_problem(problem, 1, 100, **settings)
    x, y = problem.generate(0, Purpose.TEST, 200_000)
    losses = 0.5 * np.square(plx.learned_map(runs, x=x).values[0] - y[:, 0])
    assert runs["test_loss"][0, -1] == pytest.approx(losses.mean(), abs=4 * stats.sem(losses))


def test_generated_inputs_are_independent_and_normal():
    x, _ = problems.SingleIndex(70).generate(5, Purpose.EXAMPLES, 5000)
    assert stats.kstest(x.ravel(), "norm").pvalue > 0.01
    assert stats.kurtosis(x.ravel()) == pytest.approx(0, abs=0.03)
    for values in (x, x**2):
        both = np.hstack([values[1:], values[:-1]])
        assert np.abs(np.corrcoef(both.T) - np.eye(140)).max() < 5 / np.sqrt(5000)


def test_each_mode_follows_saxes_curve():
    s, rate, start = np.array([2, 1, 0.6]), 0.001, 1e-6
    runs = plx.simulate_problem(
        problems.DeepLinear(s), 2, 16_000, learning_rate=rate, init_scale=start**0.5, hidden_size=5
    )
    growth = np.exp(2 * s * rate * runs["time"].values[:, None])
    expected = s * growth / (growth - 1 + s / start)
    np.testing.assert_allclose(runs["mode_strength"], [expected] * 2, atol=0.01)
    np.testing.assert_allclose(runs["loss"][0], np.square(s - expected).sum(axis=1) / 2, atol=0.01)


def test_a_single_index_follows_its_drift():
    # dm/dt = rate·k·m^(k−1)·(1 − m²), which for k = 2 makes m²/(1 − m²) an exponential.
    runs = plx.simulate_problem(
        problems.SingleIndex(10, 2), 16, 10_000, learning_rate=1e-4, record="overlaps"
    )
    m = runs["teacher_overlap"].squeeze()
    gain = np.log(m**2 / (1 - m**2)).isel(time=[0, -1]).diff("time")
    assert (m.isel(time=0) > 0).all()
    assert gain.median() == pytest.approx(4 * 1e-4 * 10_000, rel=0.1)


def test_parity_is_learned_later_with_more_bits_and_scored_as_by_hand():
    problem = problems.SparseParity(bits=[10, 21])
    runs = plx.simulate_problem(problem, 8, 1500)
    few, many = median_time(runs["test_accuracy"], 0.9)
    assert 100 < few < many / 2 < 600
    x, labels = problem.at({"bits": 21}).test_set(2)
    support = problem.at({"bits": 21}).generator_source(2)[0]
    np.testing.assert_array_equal(2 * labels[:, 0] - 1, x[:, support].prod(axis=1))
    early = plx.simulate_problem(problem, [2], 300, bits=21).squeeze("seed")
    layers = plx.weight_matrices(early)
    hidden = np.maximum(x @ layers["W1"].values.T + layers["b1"].values, 0)
    margin = (hidden @ layers["W2"].values[0] + layers["b2"].values) * (2 * labels[:, 0] - 1)
    assert early["test_loss"][-1] == pytest.approx(np.maximum(1 - margin, 0).mean(), rel=1e-5)
    assert early["test_accuracy"][-1] == pytest.approx((margin > 0).mean(), abs=0.002)


def test_modular_addition_groks_only_with_weight_decay():
    runs = plx.simulate_problem("modular-addition", 4, 300, weight_decay=[0, 3])
    assert (median_time(runs["accuracy"], 0.99) <= 50).all()
    without, with_decay = median_time(runs["test_accuracy"], 0.9)
    assert np.isinf(without)
    assert 100 < with_decay < 200
    np.testing.assert_allclose(runs["chance_loss"], np.log(23))
    training, test = (
        problems.ModularAddition().training_set(1),
        problems.ModularAddition().test_set(1),
    )
    assert len({*map(tuple, training.inputs), *map(tuple, test.inputs)}) == 23**2


def first_examples(problem, seed=0):
    stream = problem.stream(seed)
    return [np.vstack(arrays) for arrays in zip(next(stream), next(stream), strict=True)]


def test_orbits_follow_their_maps_and_differ_by_seed():
    x, y = first_examples(problems.LogisticMap(3.9))
    np.testing.assert_allclose(y, 3.9 * x * (1 - x))
    np.testing.assert_array_equal(x[1:], y[:-1])
    assert x[0] != first_examples(problems.LogisticMap(3.9), 1)[0][0]
    x, y = (4 * values - 2 for values in first_examples(problems.HenonMap()))
    np.testing.assert_allclose(y[:, 0], 1 - 1.4 * x[:, 1] ** 2 + 0.3 * x[:, 0], atol=1e-14)
    np.testing.assert_array_equal(x[1:], np.column_stack([x[:-1, 1], y[:-1]]))


@pytest.mark.parametrize("time", [0, 5])
def test_coloured_noise_is_uniform_with_its_correlation_time(time):
    x = first_examples(problems.TentMap(input_type="coloured", correlation_time=time))[0][:, 0]
    assert stats.kstest(x[::40], "uniform").pvalue > 0.01
    z = stats.norm.ppf(x)
    assert np.corrcoef(z[5:], z[:-5])[0, 1] == pytest.approx(np.exp(-1) if time else 0, abs=0.03)


def test_the_tent_problem_is_the_run_of_simulate():
    general = plx.simulate_problem("TentMap", 3, 2000, record_every=500)
    preset = plx.simulate(3, 2000).squeeze(["r", "input_type", "hidden_size"])
    np.testing.assert_array_equal(general["final_weights"], preset["final_weights"])
    np.testing.assert_array_equal(general["loss"][:, 1:], preset["loss"])


def test_a_series_is_judged_at_frozen_weights_where_tracking_does_not_help():
    noise = np.random.default_rng(0).normal(size=20_000)
    series = signal.lfilter([1], [1, -np.exp(-1 / 20)], noise)
    runs = plx.simulate_series(series, seeds=4, steps=1000, record="weights")
    assert find_metric(runs) == "test_loss"
    assert (runs["loss"][..., -1] < 0.8 * runs["chance_loss"]).all()
    assert (runs["test_loss"] > 0.8 * runs["chance_loss"]).all()


def rings(rng, count):
    x = rng.normal(size=(count, 2))
    return x, np.digitize(np.hypot(*x.T), [0.9, 1.5])


X, CLASSES = rings(np.random.default_rng(0), 200)
OWN = {
    "arrays": problems.Arrays(X, np.array(["in", "mid", "out"])[CLASSES], test_fraction=0.3),
    "sampler": problems.Sampler(rings, classes=3),
}


@pytest.mark.parametrize("name", OWN)
def test_a_users_problem_is_learned_by_either_optimizer_and_stops_when_asked(name):
    stopping = {"stop_below": 0.15, "stop_on": "test_error"}
    runs = plx.simulate_problem(OWN[name], 3, 3000, optimizer=["sgd", "adam"], **stopping)
    assert runs["converged"].all()
    assert (plx.analyze(runs).metric, plx.analyze(runs).unit) == ("test_accuracy", "step")
    is_good = runs["test_accuracy"] > 0.85
    xr.testing.assert_equal(is_good.idxmax("time").astype(float), runs["stop_time"])
    assert (is_good.sum("time") == 1).all()


@pytest.mark.parametrize(
    ("targets", "classes"),
    [(CLASSES + 1, 3), (np.sign(X[:, 0]), 2), (X[:, 0], 0), (X[:, 0].astype(object), 0), (X, 0)],
)
def test_targets_are_classes_only_where_that_is_clear(targets, classes):
    assert problems.Arrays(X, targets).n_classes == classes


def test_a_test_set_is_matched_by_the_names_of_its_columns(tmp_path):
    table = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "ring": np.array([*"abc"])[CLASSES]})
    table.to_csv(tmp_path / "train.csv", index=False)
    table.iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "s.toml").write_text('data = "train.csv"\ntest_data = "test.csv"\ntargets = 3')
    for problem in (
        plx.read_study(tmp_path / "s.toml")["problem"],
        problems.Arrays(table[["u", "v"]], table["ring"], table[["v", "u"]], table["ring"]),
    ):
        np.testing.assert_allclose(problem.test_inputs, X)
        np.testing.assert_array_equal(problem.test_targets[:, 0], CLASSES)


def test_only_a_default_that_follows_the_sweep_is_left_open():
    swept = plx.simulate_problem("SoftCommittee", 1, 10, inputs=[7, 9])
    joined = plx.combine(swept, plx.simulate_problem("SoftCommittee", 1, 10, inputs=11))
    assert plx.variables.fixed_settings(joined)["hidden_size"] == 2
    single = plx.simulate_problem("SoftCommittee", 1, 10, inputs=7, teachers=[2])
    assert plx.variables.fixed_settings(single)["hidden_size"] is None


def test_runs_go_on_from_a_sweep_of_numbered_and_full_batches():
    problem, sizes = problems.SparseParity(8, examples=50), [32, "full"]
    weights = plx.simulate_problem(problem, 2, 10, batch_size=sizes)["final_weights"]
    more = plx.simulate_problem(problem, 2, 10, batch_size=sizes, initial_weights=weights)
    np.testing.assert_allclose(more["weight_norm"][..., 0], np.linalg.norm(weights, axis=-1))


def test_a_map_of_two_inputs_has_lesions_under_noise():
    runs = plx.simulate_problem("HenonMap", 2, 10, input_type="coloured")
    np.testing.assert_allclose(plx.lesion(runs)["intact_loss"], runs["test_loss"][:, -1])


SWEEPS = [
    (problems.DeepLinear([1, 2]), {"init_scale": [0.1, 0.2], "weight_decay": [0.1, 0.3]}, {}),
    (
        problems.SoftCommittee(),
        {"teachers": [2, 3], "learning_rate": [0.1, 0.5]},
        {"record": "overlaps"},
    ),
    (
        problems.SparseParity(8, examples=50),
        {"batch_size": [32, "full"]},
        {"records_per_decade": 3},
    ),
    (problems.HenonMap(input_type="coloured"), {"a": [1.2, 1.4], "correlation_time": [1, 3]}, {}),
    (OWN["arrays"], {"init_scale": [1e30, 1]}, {"record": "direction_cosine", "cosine_window": 4}),
]


@pytest.mark.parametrize(("problem", "swept", "fixed"), SWEEPS)
def test_a_run_depends_on_its_seed_and_settings_alone(problem, swept, fixed, tmp_path):
    fixed = {"record_every": 10} | fixed
    whole = plx.simulate_problem(problem, 5, 100, **swept, **fixed, output=tmp_path / "runs.nc")
    last = {name: values[-1] for name, values in swept.items()}
    alone = plx.simulate_problem(problem, [3], 10, **last, **fixed, workers=1, weights_every=7)
    part = whole.isel(dict.fromkeys(swept, -1)).sel(seed=[3], time=slice(10))
    for name in set(part) - {"final_weights"}:
        np.testing.assert_array_equal(part[name], alone[name])

    assert type(problem).description in describing.methods(whole)
    (tmp_path / "study.toml").write_text(plx.study_toml(whole))
    xr.testing.assert_identical(
        plx.simulate_problem(**plx.read_study(tmp_path / "study.toml")), whole
    )
    halves = [
        plx.simulate_problem(problem, seeds, 100, **swept, **fixed) for seeds in (2, [2, 3, 4])
    ]
    xr.testing.assert_equal(plx.combine(halves).reindex_like(whole), whole)


def test_another_process_gives_the_same_runs():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = plx.simulate_problem(OWN["arrays"], 3, 50, executor=pool)
    xr.testing.assert_identical(there, plx.simulate_problem(OWN["arrays"], 3, 50))


def test_a_diverged_run_keeps_its_place():
    runs = plx.simulate_problem("DeepLinear", 2, 500, learning_rate=[0.1, 30])
    assert runs["diverged_at"].notnull().values.tolist() == [[False] * 2, [True] * 2]
    assert runs["loss"].isel(time=0).notnull().all()


def test_logarithmic_records_start_at_zero_and_end_with_the_run():
    runs = plx.simulate_problem("DeepLinear", 1, 150, records_per_decade=2)
    assert runs["time"].values.tolist() == [0, 1, 3, 10, 32, 100, 150]


def test_weights_keep_their_places_in_layers_of_over_a_thousand():
    runs = plx.simulate_problem(problems.SoftCommittee(1200), 1, 10, record="overlaps")
    weights = plx.weight_matrices(runs)["W1"].values[0]
    teacher = problems.SoftCommittee(1200).generator_source(0)
    np.testing.assert_allclose(runs["teacher_overlap"][0, -1], weights @ teacher.T / 1200)
    assert len(np.unique(weights)) > 2390


@pytest.mark.parametrize(
    ("problem", "settings", "message"),
    [
        ("parity", {}, "choose from Arrays"),
        ((X, CLASSES), {}, "wrap arrays"),
        ("Arrays", {}, "needs its data"),
        ("SparseParity", {"loss": "hinge"}, "write loss_function"),
        ("SparseParity", {"modulus": 5}, "SparseParity has no setting 'modulus'"),
        ("SparseParity", {"bits": [2, 30]}, "more than 2 bits"),
        ("SparseParity", {"batch_size": "full"}, "fixed training set"),
        ("SparseParity", {"batch_size": 0.5}, '"full" or a whole number'),
        ("SparseParity", {"beta2": 0.9}, "no effect without optimizer='adam' or 'adamw'"),
        ("SparseParity", {"stop_on": "test_loss"}, "no effect without stop_below"),
        ("SparseParity", {"frozen": "layer1+output"}, "leave one to learn"),
        ("SparseParity", {"widths": [64, 32]}, "64x32"),
        ("SparseParity", {"widths": "8x4", "hidden_size": 3}, "either widths"),
        ("SparseParity", {"record": "overlaps"}, "unknown"),
        ("SparseParity", {"init": "balanced"}, "for DeepLinear"),
        ("SoftCommittee", {"loss_function": "hinge"}, "for classes"),
        ("SoftCommittee", {"inputs": 1}, "orthogonal"),
        ("ModularAddition", {"train_fraction": 0.9999}, "none to test"),
        ("DeepLinear", {"singular_values": [1, -1]}, "above 0"),
        ("LogisticMap", {"correlation_time": 3}, "input_type='coloured'"),
        ("HenonMap", {"a": 2}, "escapes"),
        (problems.Sampler(lambda rng, count: rings(np.random, count)), {}, "rng alone"),
    ],
)
def test_settings_that_do_not_fit_are_refused_with_the_cause(problem, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plx.simulate_problem(problem, 1, 1, **settings)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: problems.Arrays(X, CLASSES[1:]), "200 rows of inputs but 199"),
        (lambda: problems.Arrays(X, CLASSES * 1.0), "classes or amounts"),
        (lambda: problems.Arrays(X, CLASSES**2), "classes or amounts"),
        (lambda: problems.Arrays(X, CLASSES, X, CLASSES + 1), "has the class 3"),
        (lambda: problems.Arrays([], []), "is empty"),
        (lambda: problems.Arrays(X, CLASSES, X), "both test_inputs and test_targets"),
        (lambda: problems.Arrays(X, CLASSES, X[:, :1], CLASSES), "other columns"),
        (lambda: problems.Arrays(X, ["a"] * 200), "1 different values"),
        (lambda: problems.Arrays(X, [None, *"a" * 99, *"b" * 100]), "Target 0 is missing"),
        (lambda: problems.Sampler(rings, classes=2), "number the classes from 0 to 1"),
        (lambda: problems.Sampler(lambda rng, count: rings(rng, 5)), "and 5 drawn"),
        (lambda: problems.Sampler(lambda rng, count: X), r"return \(inputs, targets\)"),
    ],
)
def test_bad_examples_are_refused_with_the_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()
