import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx
from plateaux.analysis.statistics.results import result_name
from plateaux.analysis.statistics.sample import has_status
from plateaux.variables import STATUSES

INF = np.inf


def censored_sample(n, seed=0):
    rng = np.random.default_rng(seed)
    true, end = np.ceil(rng.lognormal(3, 0.6, n)), np.ceil(rng.lognormal(3.6, 0.6, n))
    return np.minimum(true, end), true <= end


@pytest.mark.parametrize("n", [4, 25, 400])
def test_the_curve_and_its_area_are_those_of_scipy(n):
    time, learned = censored_sample(n)
    expected = stats.ecdf(stats.CensoredData.right_censored(time, ~learned)).cdf
    times = plx.event_times(time, learned)
    curve = plx.survival(times)["fraction_learned"]
    np.testing.assert_allclose(curve, expected.evaluate(curve["time"]), atol=1e-12)
    summary = plx.summarize(times)
    area = np.sum(1 - expected.evaluate(np.arange(time.max())))
    assert summary["restricted_mean_time"] == pytest.approx(area)
    assert summary["lower_quartile_time"] >= expected.quantiles[expected.probabilities > 0.2499][0]
    assert summary["lower_quartile_time"] <= expected.quantiles[expected.probabilities > 0.2501][0]


@pytest.mark.parametrize(("count", "n"), [(0, 5), (5, 5), (3, 10), (1, 1), (99_000, 100_000)])
def test_with_one_horizon_the_fraction_has_exact_binomial_limits(count, n):
    summary = plx.summarize(plx.event_times(np.full(n, 10), np.arange(n) < count))
    expected = stats.binomtest(count, n).proportion_ci()
    np.testing.assert_allclose(summary["fraction_learned_ci"], expected, atol=1e-8)


@pytest.mark.parametrize("n", [14, 15, 60, 1001])
def test_exact_quantile_limits_are_those_of_scipy(n):
    time = np.random.default_rng(n).lognormal(size=n)
    exact, default = (
        plx.summarize(plx.event_times(time), method=m) for m in ("exact", "interpolated")
    )
    for name, q in {"median": 0.5, "lower_quartile": 0.25, "upper_quartile": 0.75}.items():
        low, high = stats.quantile_test(time, p=q).confidence_interval()
        assert exact[f"{name}_time_ci"].values.tolist() == [low, high]
        assert low <= default[f"{name}_time_ci"][0] < default[f"{name}_time_ci"][1] <= high
        assert exact[f"{name}_time"] == np.quantile(time, q, method="averaged_inverted_cdf")


def test_interpolation_follows_hettmansperger_and_sheather():
    n, k = 10, 2
    outer, inner = (1 - 2 * stats.binom.cdf(rank - 1, n, 0.5) for rank in (k, k + 1))
    share = (outer - 0.95) / (outer - inner)
    step = (n - k) * share / (k + (n - 2 * k) * share)
    limits = plx.summarize(plx.event_times(np.arange(1, n + 1)))["median_time_ci"]
    np.testing.assert_allclose(limits, [k + step, n + 1 - k - step])


def test_limits_under_censoring_match_a_simulated_beta_product():
    time, learned = censored_sample(20, seed=3)
    rng, when = np.random.default_rng(0), 25.5
    order = np.lexsort((~learned, time))
    at_risk = np.arange(20, 0, -1)[learned[order] & (time[order] <= when)]
    most = rng.beta(at_risk, 1, (50_000, len(at_risk))).prod(axis=1)
    least = most * rng.beta(np.sum(time > when), 1, 50_000)
    band = plx.survival(plx.event_times(time, learned, 0), at=when)["fraction_learned_ci"][0]
    expected = [1 - np.quantile(most, 0.975), 1 - np.quantile(least, 0.025)]
    np.testing.assert_allclose(band, expected, atol=0.005)


def test_few_runs_get_the_widest_interval_and_its_true_level():
    summary = plx.summarize(plx.event_times([300, 500, 900], resolution=100))
    assert summary["median_time_ci"].values.tolist() == [200, 900]
    assert summary["median_time_confidence"] == 0.75
    assert summary["median_time_ci"].attrs["confidence_level"] == 0.75


def test_one_run_gives_its_time_and_an_open_interval():
    summary = plx.summarize(plx.event_times([0]))
    assert summary["median_time"] == 0
    assert summary["median_time_ci"].values.tolist() == [0, INF]


def test_a_median_that_is_not_reached_lies_past_the_horizon():
    summary = plx.summarize(plx.event_times([200] * 9, learned=False, resolution=10))
    assert summary["median_time"] == INF
    assert summary["median_time_ci"].values.tolist() == [200, INF]


def test_nothing_is_said_past_the_horizon_of_waiting_runs():
    times = plx.event_times({"short": [1, 5], "long": [2, 9]}, {"short": [1, 0], "long": [1, 1]})
    curve = plx.survival(times)["fraction_learned"].sel(time=[5, 9])
    np.testing.assert_array_equal(curve, [[0.5, np.nan], [0.5, 1]])
    means = plx.summarize(times, horizon=8)["restricted_mean_time"]
    np.testing.assert_array_equal(means, [np.nan, 5])
    assert plx.summarize(times, horizon=4)["restricted_mean_time"].values.tolist() == [2.5, 3]


def test_a_diverged_run_competes_with_learning_as_in_aalen_johansen():
    times = plx.event_times([10, 50, 100, 200, 300], [0, 0, 1, 1, 1])
    times["status"].values = np.array(["diverged", "censored", "learned", "no_plateau", "learned"])
    curve = plx.survival(times, at=[100, 200, 300])["fraction_learned"]
    np.testing.assert_allclose(curve, 0.8 * np.array([1, 2, 3]) / 3)
    summary = plx.summarize(times)
    counts = [
        summary[f"n_{status}"] for status in ("learned", "no_plateau", "censored", "diverged")
    ]
    assert counts == [2, 1, 1, 1]


def test_a_cell_is_summarised_as_it_would_be_alone():
    samples = [censored_sample(n, seed=n) for n in (3, 12, 30)] + [([], [])]
    time, learned = (dict(enumerate(part)) for part in zip(*samples, strict=True))
    times = plx.event_times(time, learned, resolution=1)
    together = plx.summarize(times)
    for condition in range(4):
        alone = plx.summarize(times.isel(condition=condition))
        xr.testing.assert_allclose(together.isel(condition=condition), alone)
    assert np.isnan(together["median_time"][3]) and together["n_missing"][3] == 30


def test_a_long_curve_is_thinned_but_stays_exact():
    curve = plx.survival(plx.event_times(np.arange(1, 10_001)))["fraction_learned"]
    assert curve.size == 2001
    np.testing.assert_allclose(curve, curve["time"] / 10_000, atol=1e-10)


def test_statistics_can_be_chosen():
    summary = plx.summarize(plx.event_times([1, 2, 3]), statistics="fraction_learned")
    assert "fraction_learned_ci" in summary and "median_time" not in summary


@pytest.mark.parametrize(
    "option",
    [
        {"confidence_level": 95},
        {"dim": "run"},
        {"horizon": 0},
        {"method": "x"},
        {"statistics": "x"},
    ],
)
def test_bad_options_are_named(option):
    name, value = next(iter(option.items()))
    with pytest.raises(ValueError, match=value if name == "dim" else name):
        plx.summarize(plx.event_times([1, 2]), **option)


@pytest.mark.parametrize("statistic", [plx.summarize, plx.survival])
def test_a_setting_named_like_a_result_keeps_its_name(statistic):
    times = plx.event_times([3, 4, 5]).expand_dims(horizon=[10, 20])
    result = statistic(times)
    assert result["horizon"].values.tolist() == [10, 20]
    assert result[result_name(result, "horizon")].values.tolist() == [5, 5]


def test_the_restricted_mean_allows_for_slow_runs_that_a_sample_can_miss():
    """If 5% of runs never learn, all of 64 still do in 3.8% of studies: too many to rule out."""
    times = plx.event_times(np.linspace(18_000, 30_000, 64), last_time=600_000)
    upper = plx.summarize(times)["restricted_mean_time_ci"].sel(ci_bound="upper")
    assert 0.95 * 24_000 + 0.05 * 600_000 < upper < 0.93 * 24_000 + 0.07 * 600_000
    near = plx.summarize(times, horizon=30_000)["restricted_mean_time_ci"]
    assert 22_000 < near[0] < 24_000 < near[1] < 26_000


def test_the_median_and_the_restricted_mean_are_those_of_r():
    """R: summary(survfit(Surv(time, learned) ~ 1), rmean = 100)."""
    time, learned = [30, 50, 50, 70, 90, 100, 100, 40, 100, 60], [1, 1, 1, 1, 1, 0, 0, 1, 1, 1]
    summary = plx.summarize(plx.event_times(time, learned, 0))
    assert (summary["median_time"], summary["restricted_mean_time"]) == (65, pytest.approx(69))


def test_the_limits_of_the_restricted_mean_match_a_simulated_beta_product():
    time = np.array([10.0, 25, 30, 55, 60, 80, 85, 90])
    limits = plx.summarize(plx.event_times(time, last_time=100))["restricted_mean_time_ci"]
    shares = np.random.default_rng(0).dirichlet(np.ones(9), 100_000)
    expected = [
        np.quantile(shares @ np.r_[0, time], 0.025),
        np.quantile(shares @ np.r_[time, 100], 0.975),
    ]
    np.testing.assert_allclose(limits, expected, rtol=0.01)


def test_between_two_records_the_limits_span_the_shares_at_both():
    recorded = np.repeat([100, 1000, 10_000], [3, 21, 6])
    times = plx.event_times(recorded, resolution=0.9 * recorded)
    at_first, at_second = (stats.binomtest(count, 30).proportion_ci() for count in (3, 24))
    band = plx.survival(times, at=[100, 500, 1000])["fraction_learned_ci"]
    np.testing.assert_allclose(band, [at_first, (at_first.low, at_second.high), at_second])
    xr.testing.assert_allclose(
        plx.summarize(times, horizon=500)["fraction_learned_ci"], band[1].drop_vars("time")
    )


def test_stalled_runs_are_counted_apart_and_watched_like_censored_ones():
    times = plx.event_times([10, 20, INF, INF], last_time=50)
    stalled = times.assign(status=("seed", ["learned", "learned", "stalled", "censored"]))
    summary, counts = plx.summarize(stalled), ["n_stalled", "n_censored"]
    assert [summary[name] for name in counts] == [1, 1]
    xr.testing.assert_equal(summary.drop_vars(counts), plx.summarize(times).drop_vars(counts))


def test_statuses_differ_in_their_first_letter():
    found = [has_status(np.array(STATUSES), status) for status in STATUSES]
    np.testing.assert_array_equal(found, np.eye(len(STATUSES)))


def test_the_clock_keeps_its_name():
    times = plx.event_times([3, 4, 5], unit="epoch")
    for data in (times, times["critical_time"]):
        summary = plx.summarize(data)
        assert summary.attrs["time_unit"] == "epoch"
        assert summary["median_time_ci"].attrs["long_name"].endswith("median time (epochs)")
    assert "epoch" in plx.survival(times)["time"].attrs["long_name"]


@pytest.mark.parametrize(
    "statistic",
    [
        plx.summarize,
        plx.survival,
        lambda times: plx.regress(times, "1"),
        lambda times: plx.estimate(times["critical_time"]),
    ],
)
def test_copies_of_a_seed_are_refused(statistic):
    with pytest.raises(ValueError, match="12 runs may be only 3"):
        statistic(xr.concat([plx.event_times([3, 4, 5])] * 4, "seed"))
