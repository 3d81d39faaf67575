"""A run is a function of its seed and settings alone, bit for bit."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import plateaux as plx

INPUT_TYPES = ["tent", "uniform", "shuffled", "reversed"]


def assert_same_run(alone, sweep, names):
    labels = {dim: alone[dim] for dim in alone.dims if dim in sweep.indexes}
    for name in names:
        part = sweep[name].sel({d: v for d, v in labels.items() if d in sweep[name].dims})
        np.testing.assert_array_equal(part.squeeze(), alone[name].squeeze())


@settings(max_examples=settings().max_examples // 2)
@given(
    seeds=st.lists(st.integers(0, 2**63 - 1), min_size=1, max_size=20, unique=True),
    r=st.sampled_from([1.7, 2.0]),
    input_type=st.sampled_from(INPUT_TYPES),
    records=st.integers(1, 70),
    more=st.integers(0, 25_000),
    workers=st.integers(1, 3),
)
def test_whatever_the_sweep_workers_and_length(seeds, r, input_type, records, more, workers):
    options = {"record_every": 333, "record": ["weights", "input"]}
    alone = plx.simulate(seeds[-1:], 333 * records, r, input_type, window=700, **options)
    sweep = plx.simulate(
        *(seeds, 333 * records + more, [2, 1.7], INPUT_TYPES, [2, 3]),
        **{"window": [50, 700], "workers": workers, **options},
    )
    assert_same_run(alone, sweep, ["loss", "step_size", "coherence", "weights", "input"])


@pytest.mark.parametrize("size", [3, 25])
def test_whatever_else_is_recorded_or_swept(size):
    alone = plx.simulate([5], 3000, hidden_size=size, learning_rate=[0.05], momentum=[0])
    sweep = plx.simulate(
        *(6, 3000, 1.99, "tent", size),
        **{"learning_rate": [0.05, 50], "momentum": [0, 0.5], "record": "direction_cosine"},
        weights_every=7,
    )
    assert_same_run(alone, sweep, ["loss", "step_size", "coherence", "final_weights"])


@pytest.mark.parametrize("update", ["batch", "pattern"])
def test_when_stopped_runs_make_room_for_others(update):
    options = {"steps": 4000, "update": update, "window": 700}
    sweep = plx.simulate_patterns(seeds=100, workers=1, **options)
    assert 0 < sweep["converged"].sum() < 100
    for seed in sweep["seed"].values[np.argsort(sweep["stop_time"].values[0])][::11]:
        assert_same_run(plx.simulate_patterns(seeds=[seed], **options), sweep, list(sweep))


def test_stopping_only_cuts_a_run_short():
    options = {"seeds": 50, "steps": 70_000, "r": 1.995, "record": "weights", "window": 30_000}
    whole, cut = plx.simulate(**options), plx.simulate(**options, stop_below=0.01, workers=1)
    below = whole["loss"] < 0.01
    expected = below.idxmax("time").where(below.any("time"), 70_000)
    assert 0 < cut["converged"].sum() < 50
    np.testing.assert_array_equal(cut["converged"], below.any("time"))
    np.testing.assert_array_equal(cut["stop_time"], expected)
    np.testing.assert_array_equal(cut["final_weights"], whole["weights"].sel(time=expected))
    for name in ("loss", "coherence", "weights"):
        np.testing.assert_array_equal(cut[name], whole[name].where(whole["time"] <= expected))


def test_a_shuffled_series_does_not_depend_on_the_other_seeds():
    series, options = np.random.default_rng(0).random(777), {"record": "input"}
    alone = plx.simulate_series(series, "shuffled", seeds=[11], steps=21_000, **options)
    sweep = plx.simulate_series(series, "shuffled", seeds=40, steps=45_000, **options)
    assert_same_run(alone, sweep, ["loss", "input"])


def test_a_seed_starts_from_the_same_weights_under_every_input_type():
    runs = plx.simulate(200, 1, input_type=INPUT_TYPES, learning_rate=1e-300)
    weights = runs["final_weights"]
    xr.testing.assert_equal(weights.max("input_type"), weights.min("input_type"))
    assert 0.0499 < abs(weights).max() <= 0.05
    assert weights.std() == pytest.approx(0.05 / np.sqrt(3), rel=0.03)
