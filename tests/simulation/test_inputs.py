import numpy as np
import pytest

import plateaux as plx


def inputs(r, input_type, steps=40_000, seeds=1):
    runs = plx.simulate(seeds, steps, r, input_type, record_every=1, record="input")
    return runs["input"].squeeze().values


@pytest.mark.parametrize("r", [1.5, 1.999, 2])
def test_the_orbit_follows_the_map_across_blocks(r):
    x = inputs(r, "tent")
    np.testing.assert_allclose(x[1:], r * np.minimum(x, 1 - x)[:-1], rtol=0, atol=3e-16)


def test_the_orbit_at_slope_two_has_the_true_moments():
    u = inputs(2, "tent", 100_000, seeds=4) - 0.5
    assert u.var() == pytest.approx(1 / 12, rel=0.01)
    assert abs(np.mean(u[:, :-1] * u[:, 1:])) < 6e-4
    assert np.mean(u[:, :-1] ** 2 * u[:, 1:]) == pytest.approx(-1 / 48, rel=0.02)
    assert len(np.unique(u)) == u.size


def test_shuffled_and_reversed_reorder_the_orbit_in_blocks():
    orbit, shuffled, backwards = inputs(1.9, ["tent", "shuffled", "reversed"]).reshape(3, 2, -1)
    np.testing.assert_array_equal(backwards, orbit[:, ::-1])
    np.testing.assert_array_equal(np.sort(shuffled), np.sort(orbit))
    assert abs(np.corrcoef(np.abs(shuffled[0, :-1] - 0.5), shuffled[0, 1:])[0, 1]) < 0.03


def test_uniform_input_is_uniform_and_independent():
    x = inputs(1.5, "uniform")
    assert np.abs(np.sort(x) - np.linspace(0, 1, len(x))).max() < 0.01
    assert abs(np.corrcoef(np.abs(x[:-1] - 0.5), x[1:])[0, 1]) < 0.02


@pytest.mark.parametrize("length", [50, 23_001])
def test_a_series_shows_each_example_once_in_a_pass(length):
    series, count = np.random.default_rng(0).permutation(length), length - 1
    options = {"seeds": 2, "steps": 2 * count, "record_every": 1, "learning_rate": 1e-9}
    runs = plx.simulate_series(
        series, ["ordered", "shuffled"], scale="none", record="input", **options
    )
    ordered, shuffled = runs["input"].values.reshape(2, 4, count)
    assert (ordered == series[:-1]).all()
    assert (np.sort(shuffled) == np.sort(series[:-1])).all()
    assert len(np.unique(shuffled, axis=0)) == 4


def test_the_chance_loss_is_that_of_predicting_the_mean():
    runs = plx.simulate(1, 1, [1.6, 2], ["uniform", "tent"])["chance_loss"].squeeze()
    np.testing.assert_allclose(runs.sel(input_type="uniform"), runs["r"] ** 2 / 96, rtol=1e-3)
    assert runs.sel(input_type="tent", r=1.6) == pytest.approx(
        inputs(1.6, "tent").var() / 2, rel=0.03
    )


@pytest.mark.parametrize("r", [0.5, 0.9999, 1])
def test_a_collapsing_orbit_is_pointed_out(r):
    with pytest.warns(UserWarning, match="collapses to a point") as caught:
        plx.simulate(1, 10, r)
    assert caught[0].filename == __file__


def test_a_periodic_series_is_pointed_out():
    series = [0.3]
    for _ in range(2000):
        series.append(3.83 * series[-1] * (1 - series[-1]))
    with pytest.warns(UserWarning, match="cycle of 3 values"):
        plx.simulate_series(series, seeds=1, steps=10)


def test_many_collapsing_orbits_give_few_warnings():
    with pytest.warns(UserWarning, match="collapses") as caught:
        plx.simulate(1, 10, np.linspace(0.1, 1, 50))
    assert len(caught) == 2
    assert "48 more" in str(caught[1].message)
