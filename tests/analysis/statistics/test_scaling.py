import numpy as np
import pytest
import xarray as xr

import plateaux as plx

RATES = np.array([0.025, 0.05, 0.1, 0.2])


def power_law(n, horizon=np.inf, rates=RATES):
    noise = np.random.default_rng(n).lognormal(0, 0.4, (len(rates), n))
    time = xr.DataArray(noise * rates[:, None] ** -1.8, {"rate": rates}, ("rate", "seed"))
    return plx.event_times(time.clip(max=horizon), time <= horizon)


def test_censoring_does_not_flatten_the_exponent():
    times = power_law(200, horizon=250)
    assert (times["status"].sel(rate=0.025) == "censored").mean() > 0.95
    result = plx.scaling(times, "rate")
    lower, upper = result["exponent_ci"].values
    assert -1.9 < lower < -1.8 < upper < -1.7
    np.testing.assert_allclose(result["fitted_time"], RATES**-1.8, rtol=0.1)


def test_a_level_that_learns_within_the_first_record_does_not_flatten_the_exponent():
    recorded = np.ceil(power_law(200, rates=np.array([0.01, 0.02, 0.04, 1]))["critical_time"] / 20)
    with pytest.warns(UserWarning, match=r"leaves out 200 runs at rate = \[1.0\]"):
        result = plx.scaling(plx.event_times(recorded, resolution=1), "rate")
    lower, upper = result["exponent_ci"].values
    assert -1.95 < lower < -1.8 < upper < -1.65
    assert result["n_used"].values.tolist() == [200, 200, 200, 0]


def test_two_levels_give_the_speedup():
    times = power_law(20, rates=RATES[:2])
    speedup = plx.compare(times, "rate").sel(rate=0.05)["speedup_ci"]
    np.testing.assert_allclose(2 ** -plx.scaling(times, "rate")["exponent_ci"][::-1], speedup)


def test_single_runs_give_the_weighted_median_slope_and_the_level_they_allow():
    times = power_law(1)
    x, y = np.log(RATES), np.log(times["critical_time"].values[:, 0])
    i, j = np.triu_indices(4, 1)
    slopes, result = (y[j] - y[i]) / (x[j] - x[i]), plx.scaling(times, "rate")
    middle = np.median(np.repeat(slopes, j - i))
    assert result["exponent"] == pytest.approx(middle)
    np.testing.assert_allclose(result["exponent_ci"], [slopes.min(), slopes.max()])
    assert result["exponent_confidence"] == pytest.approx(1 - 2 / 24)


def test_runs_that_never_learn_leave_the_exponent_undefined():
    with pytest.warns(UserWarning, match="too few runs learned"):
        assert np.isnan(plx.scaling(power_law(10, horizon=1), "rate")["exponent"])


@pytest.mark.parametrize("levels", [list("abcd"), [0, 1, 2, 3], [1, 1, 2, 3]])
def test_levels_must_be_distinct_positive_numbers(levels):
    with pytest.raises(ValueError, match="by='rate'"):
        plx.scaling(power_law(3).assign_coords(rate=levels), "rate")
