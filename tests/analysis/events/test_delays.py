import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx

INF, NAN = np.inf, np.nan


def events(time, resolution=0, **options):
    return plx.event_times(time, resolution=resolution, last_time=1000, **options)


def test_each_pair_of_outcomes_has_its_delay():
    gap = plx.delay(
        events([100, 500, 300, INF, INF, NAN], 10), events([400, 200, INF, 700, INF, 5], 20)
    )
    np.testing.assert_array_equal(gap["critical_time"], [300, -300, INF, -300, INF, NAN])
    np.testing.assert_array_equal(gap["last_time"], [900, 500, 700, 0, 0, NAN])
    np.testing.assert_array_equal(gap["resolution"], [20, 20, NAN, INF, NAN, NAN])
    statuses = ["learned", "learned", "censored", "learned", "censored", "missing"]
    assert gap["status"].values.tolist() == statuses


def test_negative_and_censored_delays_have_the_curve_of_scipy():
    rng = np.random.default_rng(0)
    first, wait = rng.uniform(300, 900, 60), rng.uniform(-250, 500, 60)
    seen = first + wait <= 1000
    gap = plx.delay(events(first), events(np.where(seen, first + wait, INF)))
    data = stats.CensoredData.right_censored(np.minimum(wait, 1000 - first), ~seen)
    expected, at = stats.ecdf(data).cdf, [-300, -100, 0, 200]
    np.testing.assert_allclose(plx.survival(gap, at=at)["fraction_learned"], expected.evaluate(at))
    summary = plx.summarize(gap)
    assert summary["median_time"] == pytest.approx(
        expected.quantiles[expected.probabilities > 0.5][0]
    )
    assert summary["lower_quartile_time_ci"][0] < 0 and summary["n_censored"] == np.sum(~seen)
    assert summary["median_time"].attrs["long_name"] == "median delay (steps)"


def test_limits_take_in_the_gaps_of_both_events():
    gap = plx.delay(events([500, 500, 500], 10), events([200, 300, 400], 100))
    summary = plx.summarize(gap)
    assert summary["median_time"] == summary["restricted_mean_time"] == -200
    assert summary["median_time_ci"].values.tolist() == [-400, -90]
    xr.testing.assert_equal(
        plx.summarize(gap["critical_time"])["median_time"], summary["median_time"]
    )


def test_a_run_with_neither_event_is_counted_and_tells_nothing():
    first, second = [500, 600, 700, 400], [200, 500, 650, 900]
    alone = plx.summarize(plx.delay(events(first), events(second)))
    more = plx.summarize(plx.delay(events([*first, INF]), events([*second, INF])))
    assert more["median_time"] == alone["median_time"] == -75
    assert (more["n_censored"], more["n_missing"]) == (1, 0)


def test_a_second_event_without_the_first_leaves_the_lower_limit_open():
    summary = plx.summarize(plx.delay(events([INF, 100, 100]), events([900, 200, 300])))
    assert summary["median_time_ci"].values.tolist() == [-INF, 200]


def test_positive_delays_can_be_compared_and_negative_ones_are_refused():
    first = events({"a": [100, 110, 120], "b": [100, 110, 120]})
    second = events({"a": [200, 230, 270], "b": [400, 470, 570]})
    assert np.exp(
        plx.regress(plx.delay(first, second), "condition")["coefficient"][1]
    ) == pytest.approx(3)
    with pytest.raises(ValueError, match="6 of the delays are negative"):
        plx.regress(plx.delay(second, first), "condition")


def test_runs_are_matched_by_label_and_clocks_must_agree():
    times = events(xr.DataArray([10, 20], {"seed": [3, 7]}), unit="epoch")
    gap = plx.delay(times, times.isel(seed=[1, 0]))
    assert (gap["critical_time"] == 0).all() and gap["critical_time"].attrs[
        "long_name"
    ] == "delay (epochs)"
    with pytest.raises(ValueError, match="same runs"):
        plx.delay(times, times.assign_coords(seed=[3, 8]))
    with pytest.raises(ValueError, match="different clocks"):
        plx.delay(times, times.assign_attrs(time_unit="token"))
