"""Stored values are from R 4 with survival and coin; the call stands beside each."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import differentiate, special, stats

import plateaux as plx
from plateaux.analysis.statistics.two_sample import verdicts

INF, NAN = np.inf, np.nan
SLOW, QUICK = [910, 1480, 1150, 2020, 1260], [640, 890, 790, 1180, 700]


def against(baseline, other, labelled=False, **options):
    times = plx.event_times({"baseline": baseline, "other": other}, **options)
    if labelled:
        times = times.assign_coords(seed=times["seed"].values)
    return plx.compare(times, "condition").sel(condition="other")


def lognormal(*size):
    return np.random.default_rng(size).lognormal(5, 0.5, size)


def quantiles(n, median=1000, sigma=0.4):
    """A sample without chance in it."""
    return median * np.exp(sigma * special.ndtri((np.arange(n) + 0.5) / n))


def grid(values, labelled=False, **options):
    labels = {"seed": np.arange(np.shape(values)[-1])} if labelled else {}
    return plx.event_times(xr.DataArray(values, labels, ("task", "arm", "seed")), **options)


def across(values, **options):
    return plx.compare(grid(values, **options), "arm", across="task").isel(arm=1)


def test_few_runs_get_welchs_test_and_say_what_it_assumes():
    result = against(SLOW, QUICK)  # t.test(log(slow), log(quick))
    assert result["p_value"] == pytest.approx(0.0253382444159)
    np.testing.assert_allclose(result["speedup_ci"], [1.07907948674, 2.38322398309])
    assert (result["verdict"], result["assumption"]) == ("faster", "log-normal times")


def test_few_labelled_seeds_get_the_paired_test():
    result = against(SLOW, QUICK, labelled=True)  # t.test(log(slow), log(quick), paired=TRUE)
    assert result["p_value"] == pytest.approx(0.00051787829125)
    np.testing.assert_allclose(result["speedup_ci"], [1.41042843995, 1.82333824221])
    assert result["n_pairs"] == 5 and against(SLOW, QUICK)["n_pairs"] == 0


def test_three_pairs_may_be_decided_by_either_test():
    slow, quick = np.log([900, 1500, 2600]), np.log([700, 1150, 2010])
    steady = against(np.exp(slow), np.exp(quick), labelled=True)
    assert steady["p_value"] == pytest.approx(2 * stats.ttest_rel(slow, quick).pvalue)
    slow, quick = np.log([900, 1500, 1200]), np.log([390, 410, 300])
    apart = against(np.exp(slow), np.exp(quick), labelled=True)
    assert apart["p_value"] == pytest.approx(stats.ttest_ind(slow, quick, equal_var=False).pvalue)
    assert "no negative pairing" in apart["assumption"].item()


def test_three_pairs_that_disagree_add_half_of_their_excess_variance():
    slow, quick = 7 + np.array([-0.3, 0, 0.3]), 5 + np.array([0.3, 0, -0.3])
    unpaired, paired = 2 * 0.3**2 / 3, 0.6**2 / 3
    expected = 2 * stats.t.sf(2 / np.sqrt((unpaired + paired) / 2), 4)
    assert against(np.exp(slow), np.exp(quick), labelled=True)["p_value"] == pytest.approx(expected)


def test_few_runs_that_share_their_gaps_have_sheppards_variance():
    variance = ((500 / 1250) ** 2 + (500 / 750) ** 2) / 12 / 3
    expected = 2 * stats.t.sf(np.log(1250 / 750) / np.sqrt(variance), 4)
    assert against([1500] * 3, [1000] * 3, resolution=500)["p_value"] == pytest.approx(expected)


def test_outliers_do_not_excuse_a_negative_pairing():
    slow, quick = [900, 1000, 1100, 1200, 1e5], [700, 650, 600, 550, 5]
    expected = stats.ttest_rel(np.log(slow), np.log(quick)).pvalue
    assert against(slow, quick, labelled=True)["p_value"] == pytest.approx(expected)


def test_a_few_runs_beside_many_are_not_trusted_to_be_narrower():
    many, few = quantiles(30), [590, 600, 610]
    student = stats.ttest_ind(np.log(many), np.log(few))
    assert against(many, few)["p_value"] == pytest.approx(2 * stats.t.sf(student.statistic, 4), 0.1)


def test_an_outlier_among_few_runs_leaves_the_verdict_to_their_order():
    slow, quick = [900, 1000, 1100, 1200, 1e6], [500, 550, 600, 650, 700]
    assert stats.ttest_ind(np.log(slow), np.log(quick), equal_var=False).pvalue > 0.2
    normal = stats.mannwhitneyu(slow, quick, method="asymptotic").pvalue
    assert against(slow, quick)["p_value"] == pytest.approx(normal)


def test_many_runs_get_brunner_and_munzels_test_and_the_hodges_lehmann_shift():
    baseline, other = quantiles(40), quantiles(12, 650, sigma=0.8)
    result = against(baseline, other)
    test = stats.brunnermunzel(baseline, other)
    assert result["p_value"] == pytest.approx(test.pvalue)
    assert result["speedup"] == pytest.approx(np.exp(np.median(np.log(baseline[:, None] / other))))
    for limit, outwards in zip(result["speedup_ci"].values, (-1e-6, 1e-6), strict=True):
        outside, inside = (
            stats.brunnermunzel(baseline, other * limit * (1 + side)).pvalue
            for side in (outwards, -outwards)
        )
        assert outside <= 0.05 < inside or limit == 1
    assert result["assumption"] == ""


def test_the_permutation_test_has_the_last_word_in_the_tail():
    baseline, other = np.arange(9) * 10 + 100, np.arange(9) * 10 + 45
    exact = stats.mannwhitneyu(baseline, other, method="exact").pvalue
    assert stats.brunnermunzel(baseline, other).pvalue < exact / 10
    assert against(baseline, other)["p_value"] == pytest.approx(exact, rel=0.3)


@pytest.mark.parametrize(("n", "tests"), [(8, 107), (9, 405), (10, 1539), (12, 22_534)])
def test_arms_that_lie_apart_get_three_times_the_exact_p_value_if_labelled(n, tests):
    baseline, other = np.arange(n) + 100, np.arange(n) + 1
    exact = 2 / special.comb(2 * n, n)
    assert against(baseline, other)["p_value"] == pytest.approx(exact)
    p_value = against(baseline, other, labelled=True)["p_value"].item()
    assert p_value == pytest.approx(3 * exact) and int(0.05 / p_value) == tests


def test_eight_pairs_that_overlap_cannot_be_surer_than_eight_coins():
    baseline = np.arange(8) * 10 + 100
    assert against(baseline, baseline - 15, labelled=True)["p_value"] == pytest.approx(2 / 2**8)


def test_pairing_narrows_the_interval_and_uses_the_seeds_that_are_shared():
    baseline = lognormal(40)
    other = baseline / 1.2 * np.random.default_rng(1).lognormal(0, 0.05, 40)
    partly = np.where(np.arange(40) < 5, NAN, other)
    results = [against(baseline, arm, labelled=True) for arm in (other, partly, other[::-1])]
    widths = [np.ptp(np.log(result["speedup_ci"].values)) for result in results]
    assert 2 * widths[0] < widths[1] < widths[2] / 1.5
    assert (results[1]["n_pairs"], results[1]["n_missing"]) == (35, 5)


def test_sorted_lists_are_not_paired():
    """Miller's leukaemia data, `aml` in R's survival package."""
    time = (
        [9, 13, 13, 18, 23, 28, 31, 34, 45, 48, 161],
        [5, 5, 8, 8, 12, 16, 23, 27, 30, 33, 43, 45],
    )
    seen = {"baseline": [1, 1, 0, 1, 1, 0, 1, 1, 0, 1, 0], "other": [1] * 5 + [0] + [1] * 6}
    result = against(*time, learned=seen)
    # logrank_test(Surv(time, status) ~ x, aml, type="Gehan-Breslow", distribution="exact")
    assert result["p_value"] == pytest.approx(0.1019, abs=0.01) and result["verdict"] == "open"


def test_the_chance_to_be_first_counts_known_orders_and_has_wilsons_limits():
    time = lognormal(2, 30)
    learned = time < np.random.default_rng(0).uniform(100, 400, time.shape)
    result = against(*time, learned={"baseline": learned[0], "other": learned[1]})
    (a, b), (a_seen, b_seen) = np.meshgrid(*time), np.meshgrid(*learned)
    first = 0.5 + ((b_seen & (b < a)).astype(int) - (a_seen & (a < b))) / 2
    assert result["probability_faster"] == pytest.approx(first.mean())
    variance = sum(first.mean(axis).var(ddof=1) / 30 for axis in (0, 1)) + 0.5 / 31**2
    middle = (30 * first.mean() + 0.5) / 31
    trials = middle * (1 - middle) / variance
    for limit in result["probability_faster_ci"].values:  # where the score test just rejects
        z = abs(first.mean() - limit) / np.sqrt(limit * (1 - limit) / trials)
        assert z == pytest.approx(stats.norm.ppf(0.975))


@pytest.mark.parametrize("horizon", [3000, 300_000])
def test_equally_fast_learners_in_unequal_numbers_give_no_factor(horizon):
    result = against(
        [*quantiles(9), *[INF] * 51], [*quantiles(27), *[INF] * 33], last_time=horizon, resolution=0
    )
    assert result["verdict"] == "more_often" and np.isnan(result["speedup"])
    assert result["speedup_ci"][1] < 1.5 and result["n_never"] == 84
    assert result["fraction_difference"] == pytest.approx(0.3)
    # Newcombe's sum of squares of the limits of prop.test(27, 60, correct=FALSE) and of 9
    np.testing.assert_allclose(result["fraction_difference_ci"], [0.137121162954, 0.442862519382])
    # 2 * phyper(27, 60, 60, 36, lower.tail=FALSE) + dhyper(27, 60, 60, 36)
    assert result["fraction_p_value"] == pytest.approx(0.000356316199572)
    assert result["p_value"] == pytest.approx(2 * 0.000356316199572)


def test_shares_of_labelled_seeds_have_the_variance_of_their_pairs():
    few, more = np.arange(20) < 10, np.arange(20) < 15
    arms = [np.where(learns, 100 + np.arange(20), INF) for learns in (few, more)]
    lists, pairs = (against(*arms, labelled, last_time=1e4) for labelled in (False, True))
    shrunk = np.var(more & ~few) / (np.var(few) + np.var(more))
    z = stats.norm.isf(lists["fraction_p_value"] / 2) / np.sqrt(shrunk)
    assert pairs["fraction_p_value"] == pytest.approx(2 * stats.norm.sf(z))


def test_a_test_of_shares_that_cannot_reject_costs_nothing():
    result = against([*SLOW, INF], QUICK, last_time=1e6)
    assert result["n_never"] == 1 and result["p_value"] == pytest.approx(0.0253382444159)


def test_stuck_runs_do_not_blur_the_speedup_of_the_others():
    found = [
        against([*quantiles(6), *[INF] * 8], [*quantiles(9, 250), *[INF] * 5], last_time=end)
        for end in (1e4, 1e7)
    ]
    assert found[0]["verdict"] == "faster" and found[0]["speedup"] == pytest.approx(4)
    np.testing.assert_allclose(found[0]["speedup_ci"], found[1]["speedup_ci"])


def test_one_stuck_run_of_three_sets_no_factor():
    for horizon in 4000, 1e7:
        result = against([800, 1250, INF], [400, 500, 625], last_time=horizon)
        assert result["speedup"] == pytest.approx(2)


@pytest.mark.parametrize("n", [6, 40])
def test_runs_that_are_merely_late_count_in_the_speedup(n):
    slow, quick = (np.where(t < 1200, t, INF) for t in (quantiles(n), quantiles(n, 500)))
    result = against(slow, quick, last_time=1200, resolution=0)
    assert result["speedup"] == pytest.approx(2, rel=0.03) and result["n_never"] == 0


def test_ten_runs_show_that_the_rest_are_stuck_once_the_learners_are_done():
    result = against([*quantiles(3), *[INF] * 7], [*quantiles(9), INF], last_time=3000)
    assert (result["verdict"], result["n_never"]) == ("more_often", 8)
    assert result["speedup_ci"][1] < 3


def test_a_second_hump_that_only_the_quicker_arm_reaches_is_late():
    time = np.r_[quantiles(20, 1000, 0.2), quantiles(6, 9000, 0.05)]
    slow, quick = (np.where(one < 7000, one, INF) for one in (time, time / 1.7))
    result = against(slow, quick, last_time=7000)
    assert result["speedup"] == pytest.approx(1.7) and result["n_never"] == 0


def test_runs_that_may_be_late_or_stuck_give_limits_that_hold_either_way():
    slow, quick = ([*quantiles(k), *[INF] * (30 - k)] for k in (9, 24))
    result = against(*(np.where(np.array(t) < 1900, t, INF) for t in (slow, quick)), last_time=1900)
    assert result["verdict"] == "more_often" and result["n_never"] > 0
    assert result["speedup_ci"][0] <= 1 and result["speedup_ci"][1] > 2


def test_a_lead_that_unequal_shares_explain_as_well_is_not_called_a_speedup():
    slow, quick = [*quantiles(3), *[INF] * 7], [*quantiles(9, 900), INF]
    result = against(slow, quick, last_time=1800)
    assert result["verdict"] == "more_often" and result["speedup_ci"][0] <= 1


def test_cells_pool_their_evidence_that_waiting_runs_are_late():
    time = np.array([quantiles(4), quantiles(4) / 1.6]) * np.ones((8, 1, 1))
    result = across(np.where(time < 1400, time, INF), last_time=1400, resolution=0)
    assert (result["verdict"], result["n_never"]) == ("faster", 0)


def test_a_level_with_one_run_a_cell_is_judged_apart_from_levels_with_more():
    time = np.full((5, 3, 2), NAN)
    time[:, :2, 0], time[:, 2] = np.array([SLOW, QUICK]).T, lognormal(5, 2)
    assert across(time)["p_value"] == pytest.approx(0.00051787829125)


def test_learners_that_are_nearer_than_one_factor_makes_them_set_the_speedup():
    slow, quick = [*quantiles(60), *[INF] * 140], [*quantiles(160, 750), *[INF] * 40]
    result = against(*(np.where(np.array(t) < 1900, t, INF) for t in (slow, quick)), last_time=1900)
    assert result["verdict"] == "faster" and result["speedup"] == pytest.approx(4 / 3, rel=0.05)


def test_a_long_tail_beyond_the_horizon_is_late_and_not_stuck():
    pareto = 1000 * ((np.arange(300) + 0.5) / 300) ** -0.6
    slow, quick = (np.where(time < 2000, time, INF) for time in (pareto, pareto / 1.7))
    result = against(slow, quick, last_time=2000)
    assert result["speedup"] == pytest.approx(1.7, rel=0.01) and result["n_never"] == 0


def test_a_level_that_learns_less_often_is_not_called_faster():
    result = against(quantiles(20), [*quantiles(12, 100), *[INF] * 8], last_time=1e5)
    assert result["verdict"] == "less_often" and np.isnan(result["speedup"])


def test_a_baseline_that_never_learns_gives_no_factor():
    result = against([INF] * 20, lognormal(20), last_time=5000)
    assert result["verdict"] == "more_often" and np.isnan(result["speedup"])
    assert result["speedup_ci"].values.tolist() == [0, INF]
    assert result["p_value"] == pytest.approx(1 / special.comb(40, 20))


def test_a_baseline_that_diverges_at_once_is_not_taken_for_fast():
    times = plx.event_times({"a": [INF] * 6, "b": [50, 60, 70, 80, 90, 100]}, last_time=1000)
    times["status"] = times["status"].where(times["condition"] == "b", "diverged")
    times["last_time"][0] = 1
    result = plx.compare(times, "condition").sel(condition="b")
    assert (result["verdict"], result["fraction_difference"]) == ("more_often", 1)


def test_arms_that_both_never_learn_say_nothing():
    result = against([INF] * 10, [INF] * 10, last_time=100)
    assert np.isnan(result["speedup"]) and (result["p_value"], result["verdict"]) == (1, "open")


def test_shares_are_taken_at_one_horizon():
    time = quantiles(20)
    seen = {"baseline": time > 0, "other": time <= 900}
    result = against(time, np.minimum(time, 900), learned=seen, resolution=0)
    assert (result["common_horizon"], result["verdict"]) == (900, "open")
    assert result["fraction_of_level"] == pytest.approx(0.4) == result["fraction_of_baseline"]
    assert result["speedup"] == pytest.approx(1)


def test_shares_with_uneven_horizons_are_kaplan_meiers():
    seen = {"baseline": [0] * 6, "other": [1, 0, 1, 1, 0, 0]}
    result = against([20] * 6, [3, 5, 6, 8, 9, 12], learned=seen)
    assert result["fraction_difference"] == pytest.approx(0.583333333333)  # survfit


def test_the_survivors_of_pruning_do_not_make_a_level_faster():
    time = quantiles(30)
    kept = {"baseline": time > 0, "other": time < 1100}
    result = against(time, np.where(kept["other"], time, 200), learned=kept, resolution=0)
    assert result["verdict"] == "open"


def test_a_coarse_log_still_shows_a_speedup():
    records = [500, 1000, 1500, 2000, 2500]
    slow, quick = np.repeat(records, [2, 13, 10, 4, 1]), np.repeat(records, [6, 17, 6, 1, 0])
    result = against(slow, quick, resolution=500)
    # survreg(Surv(lo, hi, type="interval2") ~ arm, dist="lognormal"): −0.308335 ± 0.11707
    assert np.log(result["speedup"]) == pytest.approx(0.308334942558, rel=1e-5)
    half = np.ptp(np.log(result["speedup_ci"].values)) / 2
    assert half == pytest.approx(stats.t.ppf(0.975, 58) * 0.11707 * np.sqrt(30 / 29), rel=0.005)
    assert result["verdict"] == "faster" and "between records" in result["assumption"].item()


@pytest.mark.parametrize("factor", [1.5, 3])
def test_a_coarse_log_of_two_humps_is_not_taken_for_log_normal(factor):
    time = np.r_[quantiles(200, 850, 0.15), quantiles(100, 9000, 0.15)]
    slow, quick = (np.ceil(one / 500) * 500 for one in (time, time / factor))
    result = against(slow, quick, resolution=500)
    assert result["speedup_ci"][0] < factor < result["speedup_ci"][1]
    assert result["verdict"] == "faster"


@pytest.mark.parametrize("n", [5, 20])
def test_a_cell_too_fast_for_its_records_does_not_shrink_the_common_speedup(n):
    time = np.array([quantiles(n), quantiles(n) / 4]) * np.array([0.2, 10, 30])[:, None, None]
    result = across(np.ceil(time / 200) * 200, resolution=200)
    assert result["speedup"] == pytest.approx(4, rel=0.03) and result["n_cells"] == 2
    assert result["heterogeneity_p_value"] > 0.5


def test_runs_that_all_share_two_gaps_give_what_the_gaps_allow():
    result = against([1000] * 50, [500] * 50, resolution=100)
    np.testing.assert_allclose(result["speedup_ci"], [900 / 500, 1000 / 400])


@pytest.mark.parametrize("n", [5, 30])
def test_the_same_runs_logged_at_two_rates_do_not_differ(n):
    fine, coarse = (np.ceil(quantiles(n) / gap) * gap for gap in (10, 1000))
    gaps = {"baseline": [10] * n, "other": [1000] * n}
    result = against(fine, coarse, labelled=True, resolution=gaps)
    assert (result["p_value"], result["verdict"]) == (1, "open")


def test_grids_that_are_offset_by_a_step_do_not_differ():
    time = np.ceil(quantiles(200) / 250) * 250
    assert against(time, time + 1, resolution=250)["p_value"] > 0.5


def test_rounding_decides_no_verdict():
    time = np.ceil(quantiles(12) / 100) * 100 * 0.1
    result = against(time, time * 3 / 3, labelled=True)
    assert (result["speedup"], result["verdict"]) == (1, "open")


def test_one_run_against_one_gives_a_factor_and_no_more():
    lone = against([6], [2])
    assert lone["speedup"] == pytest.approx(3) and lone["speedup_ci"].values.tolist() == [0, INF]


def test_runs_that_have_learned_at_their_first_record_give_only_a_bound():
    for result in against(SLOW, [0] * 5), against(SLOW, [100] * 5, resolution=100):
        assert result["speedup"] == INF == result["speedup_ci"][1]
        assert 1 <= result["speedup_ci"][0] < 1300 / 100 and result["verdict"] == "faster"


def test_the_bound_from_a_first_record_is_not_blurred_by_its_gap():
    assert against([1500] * 3, [500] * 3, resolution=500)["speedup_ci"][0] > 1.8


def ending_at(*levels):
    times = plx.event_times({"late": quantiles(10, 3000), "early": quantiles(10)})
    final = xr.DataArray(list(levels), dims="condition") + 0 * times["critical_time"]
    return times.assign(final_level=final, level_before=0 * final + 2.3)


def test_no_level_is_faster_for_doing_less():
    for baseline, other in ("late", "early"), ("early", "late"):
        result = plx.compare(ending_at(0.05, 1.5), "condition", baseline).sel(condition=other)
        assert result["verdict"] == "not_comparable" and np.isnan(result["speedup"])
    assert plx.compare(ending_at(1.5, 0.05), "condition")["verdict"][1] == "faster"


def test_a_common_speedup_is_the_mean_of_the_cells_with_welchs_degrees_of_freedom():
    time = lognormal(4, 2, 3) * np.array([1, 10, 100, 1000])[:, None, None] / np.c_[[1, 2]]
    result = across(time)
    tests = stats.ttest_ind(*np.log(time).swapaxes(0, 1), axis=-1, equal_var=False)
    shifts = -np.diff(np.log(time).mean(axis=-1))[:, 0]
    variances = (shifts / tests.statistic) ** 2
    freedom = min(variances.sum() ** 2 / np.sum(variances**2 / (tests.df + 2)) - 2, tests.df.sum())
    t = shifts.sum() / np.sqrt(variances.sum())
    assert result["speedup"] == pytest.approx(np.exp(shifts.mean()))
    assert result["p_value"] == pytest.approx(2 * stats.t.sf(t, freedom))
    assert (result["n_cells"], result["n_runs"], result["verdict"]) == (4, 12, "faster")


def test_heterogeneity_with_equal_spreads_is_the_interaction_of_a_two_way_anova():
    noise = np.array([-0.3, 0.1, 0.2])
    shifts = np.array([0.1, 0.4, 0.9, 1.0])
    result = across(np.exp(5 + noise - shifts[:, None, None] * np.c_[[0, 1]]))
    f = shifts.var(ddof=1) / (2 * noise.var(ddof=1) / 3)
    assert result["heterogeneity_p_value"] == pytest.approx(stats.f.sf(f, 3, 16))


def test_runs_are_compared_only_within_their_cell():
    time = np.array([quantiles(10), quantiles(10) / 1.5]) * np.array([1, 50, 2500])[:, None, None]
    time[0, 1, 2:9] = time[2, 0, 1:4] = NAN
    assert across(time)["speedup"] == pytest.approx(1.5, rel=0.1)
    assert across(np.array([[quantiles(10), quantiles(10) / k] for k in (1, 4)]))[
        "heterogeneity_p_value"
    ] == pytest.approx(0, abs=1e-3)


def test_cells_that_lie_wholly_apart_are_no_surer_than_their_order():
    time = quantiles(8, sigma=0.05) * np.array([[1, 0.5], [1, 2]])[..., None]
    assert across(time)["heterogeneity_p_value"] == pytest.approx(2 / special.comb(16, 8) ** 2)


def test_shares_across_cells_get_mantel_and_haenszels_exact_test():
    learners = np.array([[1, 4], [2, 3], [2, 5]])
    result = across(np.where(np.arange(5) < learners[..., None], lognormal(3, 2, 5), INF))
    # The mid-p of mantelhaen.test(x, exact=TRUE): "greater", plus 1 less "less"
    assert result["fraction_p_value"] == pytest.approx(0.0155475770555)


def test_cells_that_repeat_a_seeds_runs_do_not_count_twice():
    once = lognormal(1, 2, 5)
    alone, repeated = (across(time, labelled=True) for time in (once, once.repeat(6, axis=0)))
    assert repeated["p_value"] == pytest.approx(alone["p_value"])


def test_with_one_run_a_cell_the_cells_are_the_pairs():
    result = across(np.array([SLOW, QUICK]).T[..., None])
    assert result["p_value"] == pytest.approx(0.00051787829125)


def test_cells_of_unequal_size_and_spread_are_weighed_by_their_runs():
    logs = np.full((2, 2, 7), NAN)
    logs[0, :, :3] = 5 + np.array([-0.9, 0, 0.9]) - np.c_[[0, 1.0]]
    logs[1] = 8 + np.linspace(-0.1, 0.1, 7) - np.c_[[0, 0.5]]
    weights, n = np.array([0.3, 0.7]), np.array([3, 7])
    parts = weights**2 * 2 * np.nanvar(logs[:, 0], axis=-1, ddof=1) / n
    df = parts.sum() ** 2 / np.sum(parts**2 / (2 * n)) - 2
    expected = stats.t.interval(0.95, df, weights @ [1, 0.5], np.sqrt(parts.sum()))
    np.testing.assert_allclose(np.log(across(np.exp(logs))["speedup_ci"]), expected)


def test_a_run_that_learns_at_the_horizon_beats_one_that_is_stopped_there():
    result = against([50, INF, INF], [50, 100, 100], last_time=100, resolution=0)
    assert result["probability_faster"] == pytest.approx((6 + 0.5) / 9)


def test_diverged_runs_are_watched_for_as_long_as_the_others_of_their_level():
    """Of the horizons 10, 30 and 50, the one diverged run gets the median."""
    seen = {"baseline": [0, 0, 0, 0], "other": [1, 1, 1, 1]}
    times = plx.event_times({"baseline": [10, 30, 50, 1], "other": [5, 20, 40, 60]}, seen, 0)
    times["status"][0, 3] = "diverged"
    wins = 1 + 2 + 3 + 2
    result = plx.compare(times, "condition").sel(condition="other")
    assert result["probability_faster"] == pytest.approx(0.5 + wins / 16 / 2)


def test_before_the_learners_are_mostly_done_waiting_runs_are_taken_for_late():
    slow, quick = (np.where(t < 750, t, INF) for t in (quantiles(40), quantiles(40, 700)))
    assert against(slow, quick, last_time=750, resolution=0)["verdict"] == "faster"


def test_a_few_quick_learners_among_stuck_runs_are_no_lead():
    result = against(quantiles(5), [*quantiles(3, 100), *[INF] * 4], last_time=1e6)
    assert result["verdict"] == "open" and np.isnan(result["speedup"])


def test_each_question_is_held_to_the_level_that_the_adjustment_left():
    tests = verdicts.Tests(*np.c_[[0.002, 0.02, 1, 0.001, 1, True, True]])
    assert tests.verdicts(np.array([0.002]), 0.05) == "faster"
    assert tests.verdicts(np.array([0.02]), 0.05) == "more_often"


def test_the_shares_of_very_many_runs_keep_fishers_p_value():
    arms = [np.where(np.arange(5000) < k, 100, INF) for k in (2500, 2600)]
    chances = stats.hypergeom(10_000, 5100, 5000)
    expected = 2 * chances.sf(2600) + chances.pmf(2600)
    assert against(*arms, last_time=1e6)["fraction_p_value"] == pytest.approx(expected, rel=0.01)


def test_a_coarse_log_with_a_censored_arm_has_the_error_of_maximum_likelihood():
    slow, quick = (np.ceil(quantiles(1000, median) / 300) * 300 for median in (1300, 600))
    result = against(
        *(np.where(t > 900, INF, t) for t in (slow, quick)), last_time=900, resolution=300
    )
    edges = np.r_[-INF, np.log([300, 600, 900]), INF]
    counts = [np.histogram(np.log(t - 1), edges)[0] for t in (slow, quick)]

    def log_likelihood(point):
        shift, mean, sigma = point[..., None]
        shares = [np.diff(stats.norm.cdf(edges, mu, sigma)) for mu in (mean, mean - shift)]
        return sum(np.log(share) @ count for share, count in zip(shares, counts, strict=True))

    truth = [np.log(1300 / 600), np.log(1300), 0.4]
    information = -differentiate.hessian(log_likelihood, truth, initial_step=0.02).ddf
    half = np.ptp(np.log(result["speedup_ci"].values)) / 2
    assert half == pytest.approx(1.96 * np.sqrt(np.linalg.inv(information)[0, 0]), rel=0.03)


def test_all_levels_are_tested_together_and_p_values_are_adjusted():
    time = lognormal(4, 6) / np.c_[[1, 1.1, 2, 3]]
    result = plx.compare(plx.event_times(dict(zip("abcd", time, strict=True))), "condition")
    assert result["overall_p_value"] == pytest.approx(stats.kruskal(*time).pvalue)
    raw, adjusted = (np.sort(result[name])[:3] for name in ("p_value", "adjusted_p_value"))
    np.testing.assert_allclose(adjusted, np.maximum.accumulate(raw * [3, 2, 1]).clip(max=1))
    claimed = result["verdict"].isin(["faster", "slower"])
    assert (claimed == (result["adjusted_p_value"] <= 0.05)).all()
    assert result["verdict"][0] == "baseline"


def test_labelled_levels_get_the_anova_type_test():
    time = lognormal(3, 9) / np.c_[[1, 1.3, 1.6]]
    later = np.sign(time[:, :, None, None] - time)  # (level, seed, other level, other seed)
    own, others = later.mean(axis=3).sum(axis=2), later.mean(axis=1).sum(axis=1)
    covariance = np.cov(own + others) / 9
    trace = np.trace(covariance)
    freedom = trace**2 / np.sum(covariance**2)
    expected = stats.f.sf(np.sum(own.mean(axis=1) ** 2) / trace, freedom, 8 * freedom)
    result = plx.compare(grid(time[None], labelled=True), "arm")
    assert result["overall_p_value"].item() == pytest.approx(expected)


def test_twenty_thousand_seeds_find_a_small_speedup():
    baseline, other = lognormal(2, 20_000)
    lower, upper = against(baseline, other / 1.05)["speedup_ci"].values
    assert 1.025 < lower < 1.05 < upper < 1.075


@pytest.mark.parametrize("name", ["condition", "seed", "task"])
def test_across_must_name_other_settings(name):
    with pytest.raises(ValueError, match=name):
        plx.compare(plx.event_times({"a": [1, 2], "b": [3, 4]}), "condition", across=name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("rate",), "no 'rate'"), (("condition", "c"), "baseline='c'"), (("seed",), "the runs")],
)
def test_bad_options_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        plx.compare(plx.event_times({"a": [1, 2], "b": [3, 4]}), *arguments)


@st.composite
def ensembles(draw):
    """Times over (kind, rate, seed) with ties, zeros, uneven horizons, holes and divergence."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape, dims = (2, 3, draw(st.sampled_from([1, 3, 6, 11, 25]))), ("kind", "rate", "seed")
    step = draw(st.sampled_from([1e-6, 0.25]))
    time = np.round(rng.lognormal(size=shape) / step) * step
    trouble = draw(st.sampled_from([0, 0.1, 0.3]))
    status = rng.choice(
        ["learned", "censored", "diverged", "missing"], shape, p=[1 - 3 * trouble, *[trouble] * 3]
    )
    never = np.where(status == "missing", np.nan, INF)
    return xr.Dataset(
        {
            "critical_time": (dims, np.where(status == "learned", time, never)),
            "status": (dims, status),
            "last_time": (dims, np.where(status == "missing", np.nan, time)),
            "resolution": step,
        },
        {"kind": ["a", "b"], "rate": [1.0, 2.0, 5.0], "seed": np.arange(shape[-1])},
    )


def statistics(times):
    results = [plx.summarize(times), plx.compare(times, "rate")]
    common = plx.compare(times, "rate", across="kind")
    results.append(common.rename({name: f"common_{name}" for name in common}))
    return xr.merge(results, compat="override")


FEW = settings(max_examples=settings().max_examples // 2, phases=[Phase.generate])


@FEW
@given(ensembles(), st.sampled_from([1e-3, 7.3, 1e6]))
def test_results_follow_a_change_of_time_unit(times, factor):
    scaled = times.assign(
        {k: times[k] * factor for k in ("critical_time", "last_time", "resolution")}
    )
    before, after = statistics(times), statistics(scaled)
    assert (before["verdict"] == after["verdict"]).all()
    for name in (name for name in before if before[name].dtype.kind == "f"):
        unit = factor if name.removesuffix("_ci").endswith(("_time", "horizon")) else 1
        np.testing.assert_allclose(after[name] / unit, before[name], 1e-5, 1e-5, err_msg=name)


@FEW
@given(ensembles(), st.randoms(), st.permutations(["kind", "rate", "seed"]))
def test_results_ignore_the_order_of_seeds_and_dimensions(times, random, dims):
    order = random.sample(range(times.sizes["seed"]), times.sizes["seed"])
    mixed = statistics(times.isel(seed=order).assign_coords(seed=times["seed"]).transpose(*dims))
    xr.testing.assert_allclose(mixed, statistics(times), atol=1e-5, check_dim_order=False)


@FEW
@given(ensembles())
def test_swapping_two_arms_inverts_the_speedup(times):
    forth = plx.compare(times, "kind", "a").sel(kind="b")
    back = plx.compare(times, "kind", "b").sel(kind="a")
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(forth["speedup"], 1 / back["speedup"], 1e-5)
        np.testing.assert_allclose(forth["speedup_ci"], 1 / back["speedup_ci"][:, ::-1], 1e-5)
    np.testing.assert_allclose(
        forth["probability_faster"], 1 - back["probability_faster"], atol=1e-12
    )
    np.testing.assert_allclose(forth["p_value"], back["p_value"])


@FEW
@given(ensembles())
def test_every_estimate_lies_in_its_interval(times):
    results = statistics(times)
    for name in (name.removesuffix("_ci") for name in results if name.endswith("_ci")):
        lower, upper = results[f"{name}_ci"].transpose("ci_bound", ...)
        inside = (lower <= results[name] + 1e-12) & (results[name] <= upper + 1e-12)
        assert (inside | results[name].isnull()).all(), name


@pytest.mark.parametrize("function", [plx.compare, plx.contenders])
def test_one_run_a_cell_needs_no_seed_dimension(function):
    time = np.random.default_rng(0).lognormal([[[5]], [[4]]], 0.2, (2, 9, 1))
    times = plx.event_times(xr.DataArray(time, dims=("opt", "task", "seed")))
    expected = function(times, "opt", across="task")
    result = function(times.isel(seed=0), "opt", across="task")
    assert result.identical(expected)


@pytest.mark.parametrize("rates", [np.linspace(0.1, 0.5, 3), np.float32([0.1, 0.3, 0.5])])
def test_a_typed_baseline_finds_its_rounded_label(rates):
    assert 0.3 not in rates.tolist()
    values = np.outer([4, 2, 1], QUICK)
    times = plx.event_times(xr.DataArray(values, {"rate": rates}, ("rate", "seed")))
    assert plx.compare(times, "rate", baseline=0.3)["speedup"].values == pytest.approx([0.5, 1, 2])
    fit = plx.regress(times, "C(rate)", baseline={"rate": 0.3})
    assert np.exp(fit["coefficient"].values[1:]) == pytest.approx([2, 0.5])
