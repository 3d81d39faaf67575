import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx


def studies(n, repetitions=1, speedup=1.3):
    time = np.random.default_rng(n).lognormal(10, 0.5, (repetitions, 2, n)) / np.c_[[1, speedup]]
    return plx.event_times(xr.DataArray(time, dims=("study", "arm", "seed")))


def test_the_planned_seeds_reach_the_precision():
    n = int(plx.seeds_needed(studies(1000, 20), precision=0.1)["seeds_needed"].median())
    lower, upper = plx.summarize(studies(n, 200))["median_time_ci"].transpose("ci_bound", ...)
    assert np.sqrt(upper / lower).mean() == pytest.approx(1.1, abs=0.01)


@pytest.mark.parametrize("speedup", [None, 1.3])
def test_the_planned_seeds_reach_the_power(speedup):
    plan = plx.seeds_needed(studies(1000, 15), "arm", power=0.8, speedup=speedup)["seeds_needed"]
    assert np.isnan(plan[0, 0])
    p_value = plx.compare(studies(int(plan[:, 1].median()), 300), "arm")["p_value"][:, 1]
    assert (p_value < 0.05).mean() == pytest.approx(0.8, abs=0.08)


def test_a_pilot_that_may_show_no_difference_leaves_the_range_open():
    plan = plx.seeds_needed(studies(20, speedup=1), "arm", power=0.9)
    assert plan["seeds_needed_ci"][0, 1, 1] == np.inf


def test_no_number_of_seeds_beats_the_logging_grid():
    pilot = plx.event_times([1000] * 10 + [1500] * 10, resolution=500)
    assert plx.seeds_needed(pilot, precision=0.05)["seeds_needed"] == np.inf
    assert plx.seeds_needed(pilot, precision=0.5)["seeds_needed"] < 100


@pytest.mark.parametrize("time", [[5, 6], [np.inf] * 10])
def test_a_useless_pilot_says_so(time):
    with pytest.warns(UserWarning, match="run more seeds"):
        assert np.isnan(plx.seeds_needed(plx.event_times(time, last_time=9))["seeds_needed"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"power": 0.8}, "in by"),
        ({"precision": 10}, "precision=10"),
        ({"by": "arm", "power": 0.8, "precision": 0.1}, "not both"),
        ({"by": "arm", "speedup": 1}, "other than 1"),
    ],
)
def test_bad_goals_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        plx.seeds_needed(studies(5), **options)


def test_a_comparison_takes_the_seeds_of_guenthers_formula():
    noise = np.array([-0.6, -0.3, 0, 0.3, 0.6])
    pilot = plx.event_times({"a": np.exp(7 + noise), "b": np.exp(6.9 + noise)})
    z, power = stats.norm.isf([0.025, 0.2])
    expected = 2 * noise.var(ddof=1) * ((z + power) / np.log(1.5)) ** 2 + z**2 / 4
    assert plx.seeds_needed(pilot, "condition", speedup=1.5)["seeds_needed"][1] == np.ceil(expected)
