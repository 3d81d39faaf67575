import numpy as np
import pytest
import xarray as xr
from scipy import differentiate, optimize, stats

import plateaux as plx

INF = np.inf
RATES = xr.DataArray([0.1, 0.2, 0.4, 0.8], {"lr": [0.1, 0.2, 0.4, 0.8]})


def noisy(median, n=8, sigma=0.3, rng=0):
    median = median.expand_dims(seed=n, axis=-1)
    return median * np.random.default_rng(rng).lognormal(0, sigma, median.shape)


def stopped(time, horizon):
    return plx.event_times(time.where(time <= horizon, INF), last_time=horizon)


def test_coefficients_are_those_of_survreg():
    """R: survreg(Surv(lower, upper, type = "interval2") ~ log(lr) * opt, dist = "lognormal")."""
    time = [
        [[900, INF, 700, INF], [600, 500, 900, 700], [300, 400, 200, 500]],
        [[500, 400, 800, 600], [200, 400, 300, 300], [100, 200, 200, 300]],
    ]
    labels = {"opt": ["adam", "muon"], "lr": [0.1, 0.2, 0.4]}
    time = xr.DataArray(time, labels, ("opt", "lr", "seed"))
    fit = plx.regress(plx.event_times(time, resolution=100, last_time=1000), "log(lr) * opt")
    names = ["Intercept", "log(lr)", "opt[T.muon]", "log(lr):opt[T.muon]"]
    assert fit["term"].values.tolist() == names
    np.testing.assert_allclose(
        fit["coefficient"], [4.869961581, -0.899062221, -0.817087092, -0.030578336], atol=1e-3
    )
    assert fit["fitted_time"].dims == ("opt", "lr") and fit["n_runs"] == 24


def test_two_groups_get_welchs_test():
    a, b = [410, 520, 480, 450, 505, 470, 395, 440], [150, 420, 260]
    fit = plx.regress(plx.event_times({"a": a, "b": b}), "condition").isel(term=1)
    welch = stats.ttest_ind(np.log(b), np.log(a), equal_var=False)
    np.testing.assert_allclose(fit["coefficient_ci"], welch.confidence_interval(), rtol=1e-6)
    assert fit["p_value"] == pytest.approx(welch.pvalue)
    assert np.isnan(fit["lack_of_fit_p_value"])


@pytest.mark.parametrize("b", [[78, 170, 300, 650, 1210], [1210, 650, 300, 170, 78]])
def test_labelled_seeds_that_are_related_get_the_paired_test(b):
    a = [100, 210, 400, 830, 1600]
    time = xr.DataArray([a, b], {"arm": ["a", "b"], "seed": range(5)})
    for times, test in ((time, stats.ttest_rel), (time.drop_vars("seed"), stats.ttest_ind)):
        fit = plx.regress(plx.event_times(times, resolution=0), "arm").isel(term=1)
        assert fit["p_value"] == pytest.approx(test(np.log(b), np.log(a)).pvalue, rel=1e-3)


def test_labelled_seeds_that_are_only_faintly_related_keep_welchs_test():
    a, b = np.array([-2, -1, 0, 1, 2.0]), np.array([0, 1, 2.5, 4, 2.5])
    time = xr.DataArray(np.exp([a, b]), {"arm": ["a", "b"], "seed": range(5)})
    f = np.var(a + b) / np.var(a - b)
    assert stats.f.sf(2 * f, 4, 4) < 0.01 < stats.f.sf(f, 4, 4)
    fit = plx.regress(plx.event_times(time, resolution=0), "arm").isel(term=1)
    assert fit["p_value"] == pytest.approx(stats.ttest_ind(b, a, equal_var=False).pvalue)


def test_runs_that_were_stopped_at_once_add_no_certainty():
    logs = np.array([4.6, 4.9, 5.1, 5.4])
    times = plx.event_times([*np.exp(logs), *[1e-3] * 60], np.arange(64) < 4, resolution=0)
    expected = stats.ttest_1samp(logs, 0).confidence_interval()
    half = np.ptp(plx.regress(times, "1")["coefficient_ci"].values) / 2
    assert 1 <= half / (np.ptp(expected) / 2) < 1.15


def test_a_slope_has_the_hc2_variance_with_satterthwaites_freedom():
    time = noisy(1 / RATES, 5)
    x, y = np.log(RATES.values) - np.log(RATES.values).mean(), np.log(time.values)
    slope, squares = np.sum(x[:, None] * y) / (5 * x @ x), 5 * x @ x
    left = 1 - 1 / 20 - x**2 / squares
    parts = (x / squares) ** 2 * np.sum((y - y.mean() - slope * x[:, None]) ** 2, axis=1) / left
    freedom = parts.sum() ** 2 / np.sum(parts**2 / (5 * left))
    expected = stats.t.interval(0.95, freedom, slope, np.sqrt(parts.sum()))
    fit = plx.regress(plx.event_times(time), "log(lr)")
    np.testing.assert_allclose(fit["coefficient_ci"][1], expected, rtol=1e-6)


def test_with_equal_spreads_lack_of_fit_is_the_classical_f_test():
    """Three levels leave one degree of freedom, the contrast 1, −2, 1."""
    time = np.exp(
        xr.DataArray([0, 1.5, 2], {"x": [0, 1, 2]}) + xr.DataArray([-0.3, 0, 0.3], dims="seed")
    )
    f = (0 - 2 * 1.5 + 2) ** 2 / (6 * 0.09 / 3)
    freedom = 6**2 / ((1 + 4**2 + 1) / 2)  # Satterthwaite's, for variances weighted 1, 4, 1
    fit = plx.regress(plx.event_times(time), "x")
    assert fit["lack_of_fit_p_value"] == pytest.approx(stats.f.sf(f, 1, freedom))


def test_a_misfit_that_no_square_explains_is_set_against_pure_error():
    zigzag = 0.15 * np.array([-1, 3, -3, 1])  # orthogonal to a line and to a parabola
    time = np.exp(xr.DataArray(zigzag, {"x": range(4)}) + xr.DataArray([-0.3, 0, 0.3], dims="seed"))
    f = 3 * np.sum(zigzag**2) / 2 / 0.09
    left = np.array([0.3, 0.7, 0.7, 0.3])  # 1 − leverage, by which each variance counts
    freedom = left.sum() ** 2 / np.sum(left**2 / 2)
    fit = plx.regress(plx.event_times(time), "x")
    assert fit["lack_of_fit_p_value"] == pytest.approx(2 * stats.f.sf(f, 2, freedom))


def test_a_censored_fit_of_many_runs_has_the_variance_of_maximum_likelihood():
    logs = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    seen, waiting = logs[logs < 0.1], np.sum(logs >= 0.1)

    def log_likelihood(point):
        mean, sigma = point[..., None]
        inside = stats.norm.logpdf(seen, mean, sigma).sum(axis=-1)
        return inside + waiting * stats.norm.logsf(0.1, *point)

    information = -differentiate.hessian(log_likelihood, [0, 1], initial_step=0.05).ddf
    error = np.sqrt(np.linalg.inv(information)[0, 0])
    fit = plx.regress(stopped(xr.DataArray(np.exp(logs), dims="seed"), np.exp(0.1)), "1")
    np.testing.assert_allclose(fit["coefficient_ci"][0], [-1.96 * error, 1.96 * error], rtol=0.03)


def test_a_level_that_never_learns_gets_the_bound_of_the_profile_likelihood():
    learned = np.array([300, 380, 450, 520, 700.0])
    times = plx.event_times({"a": learned, "b": [INF] * 5}, last_time=1000)
    fit = plx.regress(times, "condition").isel(term=1)
    assert fit["coefficient"] == fit["coefficient_ci"][1] == INF

    def deviance(point, shift):
        normal = stats.norm(point[0], np.exp(point[1]))
        return -2 * (normal.logpdf(np.log(learned)).sum() + 5 * normal.logsf(np.log(1000) - shift))

    least = [
        optimize.minimize(deviance, [6, -1], (b,)).fun
        for b in (float(fit["coefficient_ci"][0]), 20)
    ]
    assert least[0] - least[1] == pytest.approx(
        5 * np.log1p(stats.t.isf(0.025, 4) ** 2 / 4), abs=0.01
    )


def test_a_baseline_that_never_learns_leaves_only_bounds():
    times = {"a": [INF] * 5, "b": [30, 40, 35, 50, 70], "c": [70, *[INF] * 4], "d": [INF] * 5}
    with pytest.warns(UserWarning, match=r"do not determine condition\[T.d\]"):
        fit = plx.regress(plx.event_times(times, last_time=200), "condition")
    np.testing.assert_array_equal(fit["coefficient"], [INF, -INF, -INF, np.nan])
    assert fit["coefficient_ci"][1, 1] < 0 and fit["fitted_time"][0] == INF


def test_runs_within_one_gap_give_that_gap():
    times = plx.event_times({"a": [200] * 30, "b": [400] * 30}, resolution=100)
    limits = np.exp(plx.regress(times, "condition")["coefficient_ci"][1])
    np.testing.assert_allclose(limits, [300 / 200, 400 / 100], rtol=0.03)


@pytest.mark.parametrize("horizon", [3000, 300_000])
def test_runs_that_never_learn_set_no_coefficient(horizon):
    time = noisy(xr.DataArray([500, 500], {"arm": ["a", "b"]}), 60)
    time[0, 9:] = time[1, 27:] = INF
    with pytest.warns(UserWarning, match="runs that never learn"):
        fit = plx.regress(stopped(time, horizon), "arm")
    learners = np.log(time.values[1, :27]).mean() - np.log(time.values[0, :9]).mean()
    assert float(fit["coefficient"][1]) == pytest.approx(learners, abs=0.01)
    assert fit["p_value"][1] > 0.05 and fit["n_never"] == 84
    pearson = stats.chi2_contingency([[9, 51], [27, 33]], correction=False).statistic
    assert fit["lack_of_fit_p_value"] == pytest.approx(2 * stats.chi2.sf(pearson * 119 / 120, 1))


@pytest.mark.parametrize("lost, horizon", [(0.2, 20_000), (0.2, 3000), (0, 1700)])
def test_a_small_censored_search_of_idle_settings_keeps_the_level(lost, horizon):
    rng = np.random.default_rng(0)
    time = xr.DataArray(rng.lognormal(7, 0.5, (600, 24, 1)), dims=["study", "condition", "seed"])
    time = time.where(rng.random(time.shape) >= lost, INF)
    time = time.assign_coords({name: ("condition", rng.random(24)) for name in "abcd"})
    fit = plx.regress(stopped(time, horizon), "a + b + c + d")
    assert (fit["p_value"].sel(term=list("abcd")).min("term") < 0.05 / 4).mean() < 0.06


def test_runs_that_only_probably_never_learn_do_not_widen_the_limits():
    time = noisy(100 / RATES, 12, 0.4)
    time[:, :3] = INF
    near, far = (plx.regress(stopped(time, end), "log(lr)") for end in (3500, 1e9))
    np.testing.assert_allclose(near["coefficient_ci"][1], far["coefficient_ci"][1], atol=0.05)


def test_a_level_that_one_cell_lacks_leaves_the_other_terms_of_that_cell_alone():
    levels = xr.DataArray([1, 0.25, 2], {"opt": ["adamw", "muon", "sgd"]})
    time = noisy((100 * levels / RATES).expand_dims(task=40), 5)
    times = stopped(time, 2500).where((time["task"] == 0) | (time["opt"] != "muon"))
    with pytest.warns(UserWarning, match=r"do not determine opt\[T.muon\] in 39 of 40"):
        fit = plx.regress(times.drop_vars("status"), "opt + log(lr)")
    assert np.abs(fit["coefficient"].sel(term="log(lr)") + 1).max() < 0.25


def test_unequal_spreads_do_not_bias_a_censored_fit():
    time = noisy(xr.DataArray([1, 1], {"arm": ["a", "b"]}), 1000)
    time[1] **= 4
    fit = plx.regress(stopped(time, 1.05), "arm").isel(term=1)
    assert fit["coefficient_ci"][0] < 0 < fit["coefficient_ci"][1] and abs(fit["coefficient"]) < 0.1


@pytest.mark.parametrize(
    ("law", "form"),
    [
        (lambda n: np.log(n), "logarithm"),
        (lambda n: n / 50 + 50 / n, "optimum"),
        (lambda n: 1 + 300 / n, "curved"),
    ],
)
def test_a_random_search_shows_what_is_no_power(law, form):
    size, rate = np.exp(np.random.default_rng(1).uniform([1, -1], [8, 1], (150, 2))).T
    settings = {"size": ("condition", size), "lr": ("condition", rate)}
    time = noisy(xr.DataArray(law(size) / rate, settings, "condition"), 1, 0.15).isel(seed=0)
    with pytest.warns(UserWarning, match=r"does not fit.*along log\(size\)"):
        fit = plx.regress(plx.event_times(time), "log(size) + log(lr)")
    assert fit["form"].values.tolist() == ["", form, "power"]
    assert fit["fitted_time"].dims == ("condition",)


def test_what_a_random_search_leaves_out_is_shared_by_its_seeds():
    rate, unseen = np.random.default_rng(2).lognormal(size=(2, 40))
    time = noisy(xr.DataArray(unseen / rate, {"lr": ("condition", rate)}, "condition"), 20, 0.05)
    with pytest.warns(UserWarning, match="does not fit"):
        width = plx.regress(plx.event_times(time), "log(lr)")["coefficient_ci"][1].diff("ci_bound")
    error = stats.linregress(np.log(rate), np.log(time.values).mean(axis=1)).stderr
    assert 3.5 * error < width.item() < 6 * error


def test_other_dimensions_pass_through_and_results_survive_saving(tmp_path):
    time = noisy(xr.DataArray([1, 3], {"task": ["x", "y"]}) / RATES)
    time[0, 1] = np.nan
    times = plx.event_times(time.where(time < 20, INF).where(time > 0), last_time=20, unit="epoch")
    fit = plx.regress(times, "log(lr)")
    for task in ("x", "y"):
        xr.testing.assert_allclose(
            fit.sel(task=task), plx.regress(times.sel(task=task), "log(lr)"), rtol=1e-3
        )
    assert fit["n_missing"].values.tolist() == [8, 0]
    assert fit["fitted_time"].attrs["long_name"] == "fitted time (epochs)"
    plx.save(fit, tmp_path / "fit.nc")
    xr.testing.assert_equal(plx.load(tmp_path / "fit.nc"), fit)


def test_terms_that_say_the_same_are_not_determined():
    with pytest.warns(UserWarning, match=r"do not determine log\(lr\), log2\(lr\)"):
        fit = plx.regress(plx.event_times(noisy(1 / RATES, rng=1)), "log(lr) + log2(lr)")
    assert np.isfinite(fit["fitted_time"]).all() and np.isfinite(fit["coefficient"][0])


def test_too_few_runs_give_no_interval():
    with pytest.warns(UserWarning, match="do not determine"):
        plx.regress(stopped(noisy(1 / RATES), 0.01), "log(lr)")
    fit = plx.regress(plx.event_times(noisy(1 / RATES[:2], 1)), "log(lr)")
    assert fit["coefficient_ci"][1].values.tolist() == [-INF, INF]


def test_runs_under_another_name_are_not_fitted_one_by_one():
    times = plx.event_times(noisy(100 / RATES, rng=1).rename(seed="rep"))
    with pytest.raises(ValueError, match="no 'seed' dimension"):
        plx.regress(times, "log(lr)")
    assert plx.regress(times, "log(lr)", dim="rep")["coefficient"].dims == ("term",)
