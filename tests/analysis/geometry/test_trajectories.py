import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import plateaux as plx

walks = st.builds(
    lambda seed, size: np.random.default_rng(seed).normal(size=(40, size)).cumsum(axis=0),
    st.integers(0, 10**6),
    st.integers(1, 20),
)


@given(walks, st.integers(2, 39), st.integers(-200, 200))
def test_measures_ignore_rotation_shift_and_scale(walk, window, exponent):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(walk.shape[1],) * 2))[0]
    moved = (walk @ rotation + 5) * 10.0**exponent
    for measure, lowest in [(plx.coherence, 0), (plx.direction_cosine, -1)]:
        values = measure(walk, window).values
        assert np.isnan(values[:window]).all()
        assert ((lowest <= values[window:]) & (values[window:] <= 1)).all()
        np.testing.assert_allclose(measure(moved, window), values, atol=1e-9)


@given(walks, st.integers(1, 39))
def test_a_straight_path_has_coherence_one(walk, window):
    line = np.outer(np.abs(walk[:, 0]).cumsum(), walk[-1])
    np.testing.assert_allclose(plx.coherence(line, window)[window:], 1, rtol=1e-9)


def test_a_circle_has_the_coherence_of_its_chord():
    angle = np.arange(101) * 2 * np.pi / 100
    found = plx.coherence(np.c_[np.cos(angle), np.sin(angle)], [25, 100]).isel(time=-1)
    np.testing.assert_allclose(found, [2**0.5 / (50 * np.sin(np.pi / 100)), 0], atol=1e-14)


def test_tiny_late_steps_are_not_rounded_away():
    path = np.c_[[1e6, 0, 3e-12, 3e-12], [0, 0, 0, 4e-12]]
    assert plx.coherence(path, 2)[-1] == pytest.approx(5 / 7)


def test_nan_spoils_only_the_windows_that_hold_it():
    path = np.c_[np.arange(8.0), np.full(8, np.nan)]
    path[3] = np.nan
    np.testing.assert_array_equal(
        plx.coherence(path, 2), [np.nan] * 2 + [1] + [np.nan] * 3 + [1] * 2
    )


def test_labels_pass_through_in_any_order_and_from_dask():
    runs = plx.simulate(3, 300, hidden_size=[2, 3], record_every=1, window=50, record="weights")
    found = plx.coherence(runs["weights"].T.isel(time=slice(None, None, -1)).chunk(seed=1), [50])
    expected = runs["coherence"].isel(time=slice(50, None))
    xr.testing.assert_allclose(found.isel(time=slice(50, None)).transpose(*expected.dims), expected)


def test_a_path_of_many_blocks_has_the_measures_of_the_formulas():
    w = np.random.default_rng(0).normal(size=(300, 400)).cumsum(axis=0)
    steps, drift = np.diff(w, axis=0), w[6:] - w[:-6]
    lengths, net = np.linalg.norm(steps, axis=1), np.linalg.norm(drift, axis=1)
    np.testing.assert_allclose(
        plx.coherence(w, 6)[6:], net / np.convolve(lengths, [1] * 6, "valid")
    )
    cosines = (steps[3:-2] * drift).sum(axis=1) / lengths[3:-2] / net
    np.testing.assert_allclose(plx.direction_cosine(w, 6)[6:], cosines)


@pytest.mark.parametrize("size", [6, 300])
def test_principal_components_match_the_covariance(size):
    walk = np.random.default_rng(0).normal(size=(200, size)).cumsum(axis=0)
    variances = np.linalg.eigvalsh(np.cov(walk.T, bias=True))[::-1]
    found = plx.principal_components(np.vstack([walk, np.full(size, np.nan)]))
    np.testing.assert_allclose(found["position"].var("time"), variances[:3])
    np.testing.assert_allclose(found["explained_variance"], variances[:3] / variances.sum())
    assert (found["position"][-2] > found["position"][0]).all()


@pytest.mark.parametrize(
    ("weights", "window", "message"),
    [
        ([1, 2, 3], 2, "a row for each step"),
        (np.eye(4), 0, "above 0"),
        (np.eye(4), 1.5, "multiple of their spacing"),
        (xr.DataArray(np.eye(4), dims=("step", "parameter")), 2, "no 'time'"),
        ([["a"], ["b"]], 1, "must be numbers"),
    ],
)
def test_unusable_trajectories_are_refused(weights, window, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plx.coherence(weights, window)


def test_weights_that_are_a_whole_window_apart_are_not_called_coherent():
    with pytest.raises(ValueError, match="one straight line"):
        plx.coherence(plx.simulate(1, 2000, record="weights"))
