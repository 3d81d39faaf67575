"""Streamed measures equal their definitions on the full trajectory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plateaux as plx

STEPS = 600
FIRST = {
    size: np.random.default_rng(size).uniform(-0.3, 0.3, size**2 + 2 * size + 2) for size in (3, 25)
}


def simulate(size, **options):
    runs = plx.simulate(1, STEPS, hidden_size=size, initial_weights=FIRST[size], **options)
    return runs.squeeze(["r", "input_type", "hidden_size", "seed"])


def full_path(size):
    return np.vstack([FIRST[size], simulate(size, record_every=1, record="weights")["weights"]])


def defined_coherence(path, end, window):
    if end < window:
        return np.nan
    steps = np.diff(path[end - window : end + 1], axis=0)
    return np.linalg.norm(steps.sum(axis=0)) / np.linalg.norm(steps, axis=1).sum()


@given(
    size=st.sampled_from([3, 25]),
    every=st.integers(1, 700),
    windows=st.lists(st.integers(1, 700), min_size=1, max_size=4, unique=True),
)
def test_coherence_for_any_windows(size, every, windows):
    run, path = simulate(size, record_every=every, window=windows), full_path(size)
    expected = [[defined_coherence(path, t, T) for T in windows] for t in run["time"].values]
    np.testing.assert_allclose(run["coherence"], expected, rtol=1e-9)
    assert run["time"][-1] == STEPS


@given(size=st.sampled_from([3, 25]), every=st.integers(1, 700), window=st.integers(2, 400))
def test_direction_cosine_counts(size, every, window):
    run = simulate(size, record_every=every, cosine_window=window, record="direction_cosine")
    path = full_path(size)
    start = np.arange(STEPS - window + 1)
    centre, end = start + window // 2, start + window
    step, drift = path[centre + 1] - path[centre], path[end] - path[start]
    alpha = (
        (step * drift).sum(axis=1) / np.linalg.norm(step, axis=1) / np.linalg.norm(drift, axis=1)
    )
    edges = [np.append(0, run["time"]) + 0.5, np.linspace(-1, 1, 21)]
    expected, _, _ = np.histogram2d(end, alpha.clip(-1, 1), edges)
    np.testing.assert_array_equal(run["direction_cosine"], expected)
    np.testing.assert_allclose(plx.direction_cosine(path, window)[window:], alpha, atol=1e-9)


@pytest.mark.parametrize("size", [3, 25])
def test_groups_of_weights(size):
    groups = {"biases": r"\.b", "layer2": "^L2", "matrices": r"\.W", "all": "L"}
    run = simulate(
        size, record_every=100, window=130, weight_group=list(groups), record="displacement"
    )
    for group, pattern in groups.items():
        path = full_path(size)[:, run["parameter"].str.contains(pattern)]
        found = run.sel(weight_group=group, window=130, time=STEPS)
        assert found["coherence"] == pytest.approx(defined_coherence(path, STEPS, 130), rel=1e-9)
        assert found["displacement"] == pytest.approx(np.linalg.norm(path[-1] - path[-131]) / 130)


def test_a_record_is_the_mean_of_its_steps():
    fine, coarse = simulate(3, record_every=1), simulate(3, record_every=250)
    for name in ("loss", "step_size"):
        means = [part.mean() for part in np.split(fine[name].values, [250, 500])]
        np.testing.assert_allclose(coarse[name], means, rtol=1e-13)


def test_a_record_may_end_one_step_after_a_block_of_examples():
    whole, parts = (plx.simulate(1, 20_001, record_every=every) for every in (20_001, 6667))
    assert whole["loss"].item() == pytest.approx(parts["loss"].mean().item(), rel=1e-12)


def test_sparse_weights_have_their_own_times():
    run = simulate(3, record_every=100, weights_every=170)
    assert run["weights_time"].values.tolist() == [170, 340, 510, 600]
    np.testing.assert_array_equal(run["weights"], full_path(3)[run["weights_time"]])


def test_long_windows_survive_the_ring_of_snapshots():
    run = plx.simulate(1, 30_000, record_every=1, window=[3, 9000], record="weights").squeeze()
    expected = plx.coherence(run["weights"], [3, 9000])
    np.testing.assert_allclose(run["coherence"][9000:], expected[9000:], rtol=1e-8)


def test_smaller_networks_have_nan_for_what_they_lack():
    weights = plx.simulate(1, 1, hidden_size=[2, 11], bias=["shared", "unit"])["final_weights"]
    assert weights.count("parameter").squeeze().values.tolist() == [[10, 12], [145, 165]]
    own = weights.sel(hidden_size=2, bias="shared").dropna("parameter")["parameter"].values.tolist()
    assert own[:5] == ["L1.W[000,000]", "L1.W[001,000]", "L1.b", "L2.W[000,000]", "L2.W[000,001]"]


def test_a_diverged_run_keeps_its_place():
    runs = plx.simulate(3, 5000, learning_rate=[0.05, 30], record_every=50, record="weights")
    healthy, lost = (runs.sel(learning_rate=rate).squeeze() for rate in (0.05, 30))
    assert healthy["diverged_at"].isnull().all()
    assert (lost["diverged_at"] == lost["last_time"]).all()
    assert (np.isfinite(lost["loss"]) == (lost["time"] < lost["diverged_at"])).all()
    assert lost["final_weights"].isnull().all()
    assert lost["weights"].isel(time=-1).isnull().all()


def test_a_pattern_run_may_meet_its_criterion_at_the_first_or_last_moment():
    free = plx.simulate_patterns(seeds=1, hidden_size=4).squeeze()
    needed = int(free["stop_time"])
    for steps, converged in [(needed, True), (needed - 1, False)]:
        run = plx.simulate_patterns(seeds=1, hidden_size=4, steps=steps).squeeze()
        assert (run["converged"], run["stop_time"]) == (converged, steps)
    again = plx.simulate_patterns(seeds=1, hidden_size=4, initial_weights=free["final_weights"])
    assert again["stop_time"] == 0
    np.testing.assert_array_equal(again["final_weights"].squeeze(), free["final_weights"])


def test_a_short_last_record_cannot_meet_the_criterion_by_luck():
    runs = plx.simulate(50, 1001, stop_below=0.005)
    assert (runs["loss"].sel(time=1001) < 0.005).any()
    assert not runs["converged"].any()


def test_a_late_window_keeps_its_digits_beside_the_whole_path():
    settings = {"weight_decay": 0.01, "stop_below": None, "record_every": 50, "window": 200}
    runs = plx.simulate_patterns("xor", 2, 1500, record=["step_size", "displacement"], **settings)
    late = runs.squeeze().isel(time=slice(-4, None))
    steps = late["step_size"].mean("time")
    assert (steps > 0).all() and (steps < 1e-9).all()
    last = late.isel(time=-1)
    np.testing.assert_allclose(last["displacement"] / last["coherence"], steps, rtol=1e-12)


def test_a_straight_step_has_coherence_one_and_no_step_has_none():
    moving = simulate(3, record_every=1, window=1)["coherence"]
    assert 1 - 1e-9 < moving.min() <= moving.max() <= 1
    still = plx.simulate(1, 10, initial_weights=np.zeros(17), record_every=5)
    assert still["coherence"].isnull().all()


def test_a_window_that_begins_before_the_run_has_no_displacement():
    run = simulate(3, record_every=100, window=200, record="displacement").squeeze()
    assert run["displacement"].notnull().values.tolist() == [False] + [True] * 5


def test_an_epoch_of_updates_by_pattern_counts_as_many_steps():
    options = {"update": "pattern", "stop_below": None, "record_every": 1, "window": 1}
    record = ["weights", "step_size", "displacement"]
    run = plx.simulate_patterns("xor", 1, 5, record=record, **options).squeeze()
    moved = np.linalg.norm(np.diff(run["weights"], axis=0), axis=1)
    np.testing.assert_allclose(run["displacement"][1:], moved / 4)
    np.testing.assert_allclose(run["step_size"] * run["coherence"], run["displacement"])


def test_the_recorded_input_of_an_embedding_is_its_latest_value():
    options = {"seeds": 1, "steps": 3, "record_every": 1, "record": "input", "scale": "none"}
    runs = plx.simulate_series([0.1, 0.5, 0.2, 0.9, 0.4], embedding=2, **options)
    assert runs["input"].squeeze().values.tolist() == [0.5, 0.2, 0.9]
