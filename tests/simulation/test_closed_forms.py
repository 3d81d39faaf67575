"""The simulator's small formulas, each against a direct computation."""

import numpy as np
import pytest
from scipy import optimize, special

import plateaux as plx
from plateaux import problems

X = np.random.default_rng(0).normal(size=(20, 2))


def lowest_loss_of_a_constant(loss, targets):
    """Minimise the mean loss over outputs that ignore the input."""
    options = {"xatol": 1e-9, "fatol": 1e-12, "maxiter": 10_000}
    start = np.full(targets.shape[1], 0.3)
    mean = lambda output: loss(output, targets).mean()  # noqa: E731
    return optimize.minimize(mean, start, method="Nelder-Mead", options=options).fun


def squared(output, targets):
    return np.square(output - targets).sum(axis=1) / 2


def hinge(output, targets):
    return np.maximum(0, 1 - np.where(targets > 0, 1, -1) * output).sum(axis=1)


def cross_entropy(output, targets):
    if len(output) == 1:
        return np.logaddexp(0, -targets[:, 0] * output)
    return special.logsumexp(output) - targets @ output


@pytest.mark.parametrize("loss", [squared, hinge, cross_entropy])
@pytest.mark.parametrize("counts", [(14, 6), (12, 5, 3)])
def test_the_chance_loss_of_classes_is_that_of_the_best_constant(loss, counts):
    labels = np.repeat(range(len(counts)), counts)
    targets = np.eye(3)[labels] if len(counts) == 3 else 2 * labels[:, None] - 1
    found = problems.Arrays(X, labels, X, labels).chance_loss(loss.__name__)
    assert found == pytest.approx(lowest_loss_of_a_constant(loss, targets), rel=1e-4)


def test_the_chance_loss_of_numbers_adds_up_over_the_outputs():
    found = problems.Arrays(X, X**2, X, X**2).chance_loss("squared")
    assert found == pytest.approx(lowest_loss_of_a_constant(squared, X**2))


def test_each_condition_has_its_own_chance_loss_and_the_slowest_sets_the_steps():
    runs = plx.simulate_problem(problems.SoftCommittee(inputs=4, teachers=[1, 2]), seeds=1)
    # The variance of erf(z/√2), which is uniform on [−1, 1], is ⅓.
    np.testing.assert_allclose(runs["chance_loss"].squeeze(), [1 / 6, 2 / 6])
    assert runs["time"][-1] == 100 * 2**2 * 4


def test_the_class_of_two_numbers_is_their_sum():
    inputs, targets = problems.ModularAddition(7).training_set(0)
    first, second = inputs[:, 0], inputs[:, 1] - 7
    np.testing.assert_array_equal(targets[:, 0], (first + second) % 7)


@pytest.mark.parametrize(("exponent", "rate"), [(1, 0.01 / 16), (2, 0.01 / 16), (3, 0.01 / 64)])
def test_a_single_index_has_its_stated_rate_and_starts_with_a_positive_overlap(exponent, rate):
    problem = problems.SingleIndex(16, exponent)
    assert problem.published_values()["learning_rate"] == rate
    runs = plx.simulate_problem(problem, seeds=12, steps=1, record="overlaps")
    assert (runs["teacher_overlap"].sel(time=0) > 0).all()


def test_a_bottleneck_starts_in_the_strongest_mode():
    runs = plx.simulate_problem(problems.DeepLinear([0.2, 1]), 1, 1, hidden_size=1, init_scale=0.1)
    np.testing.assert_allclose(runs["mode_strength"].sel(time=0), [[0, 0.01]], atol=1e-12)


def test_fan_in_weights_fill_the_range_of_one_over_the_root_of_the_inputs():
    runs = plx.simulate_problem("SparseParity", 4, 1, bits=25, weights_every=1)
    layers = plx.weight_matrices(runs, time=0)
    for name, inputs in {"W1": 25, "W2": 64}.items():
        assert 0.95 < abs(layers[name]).max() * inputs**0.5 <= 1 + 1e-6


def test_each_seed_is_measured_on_its_own_examples():
    runs = plx.simulate_problem(problems.ModularAddition(5), 3, 30, hidden_size=4)
    np.testing.assert_allclose(plx.lesion(runs)["intact_loss"], runs["loss"][:, -1], rtol=1e-5)


def test_a_sweep_of_sizes_has_each_networks_own_counts_and_largest_eigenvalue():
    runs = plx.simulate_patterns((np.eye(3), np.eye(3)[:, :2]), 1, 5, hidden_size=[1, 2])
    curvature = plx.hessian(runs)
    assert (curvature["n_data"] == 3 * 2).all()
    assert (curvature["max_eigenvalue"] == curvature["hessian_eigenvalues"].max("mode")).all()


def test_a_share_of_connections_is_rounded_to_the_nearest_and_chosen_by_rng():
    runs = plx.simulate_patterns("xor", seeds=1, steps=200, hidden_size=2)  # six connections
    losses = plx.lesion(runs, fraction=[0.05, 0.1, 1 / 6]).squeeze()
    assert (losses["lesion_loss"].isel(fraction=0) == losses["intact_loss"]).all()
    np.testing.assert_array_equal(*losses["lesion_loss"].isel(fraction=[1, 2]))
    other = plx.lesion(runs, fraction=0.1, rng=1)["lesion_loss"].squeeze()
    assert not np.array_equal(other, losses["lesion_loss"].sel(fraction=0.1))


def test_a_learned_curve_keeps_each_target_with_its_input():
    curve = plx.learned_map(plx.simulate_problem(problems.Sampler(draw_cubes), 1, 1, hidden_size=2))
    assert curve.indexes["x"].is_monotonic_increasing
    np.testing.assert_allclose(curve["target"], curve["x"] ** 3)


def draw_cubes(rng, count):
    x = rng.normal(size=count)
    return x, x**3


def test_integers_that_do_not_count_from_0_or_1_need_a_task():
    with pytest.raises(ValueError, match="classes or amounts"):
        problems.Arrays(X[:3], [2, 3, 4])


def test_a_long_sample_is_represented_by_the_middles_of_equal_parts():
    examples = problems.Examples(np.arange(30), np.arange(30))
    assert examples.spread(3).inputs.tolist() == [5, 15, 25]


def test_weight_decay_adds_to_the_curvature_unless_it_is_adamws():
    sweep = {"optimizer": ["sgd", "adamw"], "weight_decay": [0, 0.5], "weights_every": 1}
    runs = plx.simulate_problem(problems.ModularAddition(5), 1, 1, hidden_size=4, **sweep)
    added = plx.hessian(runs, time=0)["hessian_diagonal"].diff("weight_decay")
    np.testing.assert_allclose(added.sel(optimizer="sgd"), 0.5)
    np.testing.assert_allclose(added.sel(optimizer="adamw"), 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_split_holds_out_the_same_share_of_each_class(seed):
    labels = np.repeat([0, 1, 2], [70, 20, 10])
    problem = problems.Arrays(np.arange(100.0)[:, None], labels)
    training, test = problem.training_set(seed), problem.test_set(seed)
    assert np.bincount(test.targets[:, 0].astype(int)).tolist() == [14, 4, 2]
    assert sorted([*training.inputs[:, 0], *test.inputs[:, 0]]) == list(range(100))
    assert set(test.inputs[:, 0]) != set(problem.test_set(seed + 1).inputs[:, 0])
    assert problem.chance_accuracy() == pytest.approx(0.7)
