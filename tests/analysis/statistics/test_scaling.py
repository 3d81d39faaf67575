import numpy as np
import pytest
import xarray as xr
from scipy import stats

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


def test_a_level_is_left_out_if_most_of_it_is_too_fast_and_two_others_remain():
    time = [[10, 10, 10, 20], [10, 10, 20, 30], [30, 40, 50, 60]]
    times = plx.event_times(xr.DataArray(time, {"size": [1, 2, 4]}, ("size", "seed")), None, 10)
    with pytest.warns(UserWarning, match="leaves out 4 runs"):
        assert plx.scaling(times, "size")["n_used"].values.tolist() == [0, 4, 4]


@pytest.mark.parametrize("paired", [False, True])
def test_the_limits_are_the_slopes_at_which_the_rank_test_starts_to_reject(paired):
    times = power_law(12).assign_coords({"seed": np.arange(12)} if paired else {})
    x, y = np.log(RATES).repeat(12), np.log(times["critical_time"].values).ravel()

    def t(slope):
        residual = y - slope * x
        shares = np.sum((x[:, None] - x) * np.sign(residual[:, None] - residual), 1).reshape(4, 12)
        parts = (shares - shares.mean(axis=1, keepdims=True)) * np.sqrt(12 / 11)
        return shares.sum() / 2 / np.linalg.norm(parts.sum(axis=0) if paired else parts)

    lower, upper = plx.scaling(times, "rate")["exponent_ci"].values
    assert t(lower - 1e-5) > stats.t.isf(0.025, 11) > t(lower + 1e-5)
    assert t(upper - 1e-5) > -stats.t.isf(0.025, 11) > t(upper + 1e-5)


def test_two_levels_of_few_runs_get_the_limits_of_wilcoxons_normal_test():
    times = power_law(7, rates=np.array([1, np.e]))
    first, second = np.log(times["critical_time"].values)
    slopes = np.sort((second[:, None] - first).ravel())
    beyond = int(np.ceil(49 / 2 - stats.norm.isf(0.025) * np.sqrt(49 * 15 / 12)))
    limits = plx.scaling(times, "rate")["exponent_ci"]
    np.testing.assert_allclose(limits, [slopes[beyond - 1], slopes[-beyond]])


def following(law, sizes):
    noise = np.random.default_rng(1).lognormal(0, 0.2, (len(sizes), 8))
    time = xr.DataArray(np.c_[law] * noise, {"size": sizes}, ("size", "seed"))
    return plx.event_times(time, last_time=1e5)


SIZES = 2.0 ** np.arange(1, 12, 2)


@pytest.mark.parametrize(
    ("law", "form"),
    [
        ([np.inf, 100, np.inf], "optimum"),
        (SIZES / 10 + 100 / SIZES, "optimum"),
        (50 + 100 * np.log(SIZES), "logarithm"),
        ([100, 50, 25, np.inf], "optimum"),
    ],
)
def test_what_is_no_power_law_gets_no_exponent(law, form):
    with pytest.warns(UserWarning) as caught:
        result = plx.scaling(following(law, SIZES[: len(law)]), "size")
    assert "No power law of 'size' fits" in str(caught[-1].message)
    assert result["form"] == form and result["lack_of_fit_p_value"] < 0.01
    assert np.isnan(result["exponent"]) and np.isnan(result["fitted_time"]).all()


def test_the_share_that_learns_sets_no_exponent():
    time = power_law(60, rates=np.array([1, 1.001]))["critical_time"]
    time[0, 9:] = time[1, 27:] = np.inf
    with pytest.warns(UserWarning, match="how many runs ever learn"):
        result = plx.scaling(plx.event_times(time.drop_vars("last_time"), last_time=1e3), "rate")
    assert result["form"] == "shares" and np.isnan(result["exponent"])


def test_an_exponent_that_drifts_has_limits_that_take_in_both_ends():
    with pytest.warns(UserWarning, match="drifts"):
        result = plx.scaling(following(SIZES + SIZES**2 / 100, SIZES), "size")
    lower, upper = result["exponent_ci"].values
    assert result["form"] == "curved" and lower < 1.2 < result["exponent"] < 1.6 < upper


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


def test_one_run_a_level_needs_no_seed_dimension():
    times = power_law(1, rates=np.geomspace(0.01, 1, 8))
    law = plx.scaling(times.isel(seed=0), "rate").reset_coords(drop=True)
    assert law.identical(plx.scaling(times, "rate"))
    with pytest.raises(ValueError, match="no 'seed' dimension"):
        plx.scaling(power_law(3).rename(seed="run"), "rate")


def test_a_setting_of_a_random_search_is_sent_to_regress():
    with pytest.raises(ValueError, match=r"varies along 'condition'.*regress"):
        plx.scaling(power_law(3).swap_dims(rate="condition"), "rate")
