import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import plateaux as plx

INF = np.inf


def against(baseline, other, **options):
    times = plx.event_times({"baseline": baseline, "other": other}, **options)
    return plx.compare(times, "condition").sel(condition="other")


def lognormal(*size):
    return np.random.default_rng(size).lognormal(5, 0.5, size)


@pytest.mark.parametrize(("n", "m"), [(4, 4), (5, 7), (3, 60)])
def test_few_runs_get_the_exact_rank_test_and_its_interval(n, m):
    baseline, other = lognormal(n), lognormal(m + 1)[1:] / 1.5
    result = against(baseline, other)
    test = stats.mannwhitneyu(baseline, other, method="exact")
    assert result["p_value"] == pytest.approx(test.pvalue)
    assert result["probability_faster"] == pytest.approx(test.statistic / (n * m))
    assert result["speedup"] == pytest.approx(np.exp(np.median(np.log(baseline[:, None] / other))))
    for limit, outwards in zip(result["speedup_ci"].values, (-1e-7, 1e-7), strict=True):
        outside, inside = (
            stats.mannwhitneyu(baseline, other * limit * (1 + side), method="exact").pvalue
            for side in (outwards, -outwards)
        )
        assert outside <= 0.05 < inside


def test_ties_among_few_runs_are_permuted():
    baseline, other = [3, 3, 4, 5, 5], [1, 2, 2, 3, 3]
    method = stats.PermutationMethod()
    expected = stats.mannwhitneyu(baseline, other, method=method).pvalue
    assert against(baseline, other)["p_value"] == pytest.approx(expected)


def test_without_shared_seeds_the_interval_inverts_brunner_munzel():
    baseline, other = lognormal(2, 40)
    result = against([*baseline, *[np.nan] * 40], [*[np.nan] * 40, *other])
    assert result["n_pairs"] == 0
    for limit in result["speedup_ci"].values:
        t = stats.brunnermunzel(baseline, other * limit).statistic
        assert abs(t) == pytest.approx(stats.t.ppf(0.975, 39), abs=0.02)


def test_pairing_narrows_the_interval_and_uses_the_seeds_that_are_shared():
    baseline = lognormal(40)
    other = baseline / 1.2 * np.random.default_rng(1).lognormal(0, 0.05, 40)
    partly = np.where(np.arange(40) < 5, np.nan, other)
    results = [against(baseline, arm) for arm in (other, partly, other[::-1])]
    widths = [np.ptp(np.log(result["speedup_ci"].values)) for result in results]
    assert 2 * widths[0] < widths[1] < widths[2] / 1.5
    assert (results[1]["n_pairs"], results[1]["n_missing"]) == (35, 5)


def test_eight_pairs_that_overlap_cannot_be_surer_than_eight_coins():
    baseline = np.arange(8) * 10 + 100
    assert against(baseline, baseline - 15)["p_value"] == pytest.approx(2 / 2**8)


def test_more_seeds_of_arms_that_lie_apart_never_weaken_the_verdict():
    p = [against(np.arange(n) + 100, np.arange(n) + 1)["p_value"].item() for n in range(2, 21)]
    assert (np.diff(p) < 0).all()
    assert (p >= 1.999 / special.comb(2 * np.arange(2, 21), np.arange(2, 21))).all()


def test_censored_pairs_count_only_where_their_order_is_known():
    time = lognormal(2, 30).round(-1)
    learned = time < np.random.default_rng(0).uniform(100, 400, time.shape)
    result = against(*time, learned={"baseline": learned[0], "other": learned[1]})
    (a, b), (a_seen, b_seen) = np.meshgrid(*time), np.meshgrid(*learned)
    wins = b_seen & ((b < a) | (b == a) & ~a_seen)
    losses = a_seen & ((a < b) | (a == b) & ~b_seen)
    assert result["probability_faster"] == pytest.approx(0.5 + (wins.mean() - losses.mean()) / 2)


def test_a_baseline_that_never_learns_gives_only_a_bound():
    other = lognormal(20)
    result = against([INF] * 20, other, last_time=5000)
    slowest = plx.summarize(plx.event_times(other))["median_time_ci"][1]
    assert result["speedup"] == INF
    np.testing.assert_allclose(result["speedup_ci"], [5000 / slowest, INF])


def test_a_baseline_that_diverges_at_once_is_not_taken_for_fast():
    times = plx.event_times({"a": [1] * 6, "b": [50, 60, 70, 80, 90, 100]}, last_time=1000)
    times["critical_time"][0], times["status"], times["last_time"][0] = (
        INF,
        times["status"].astype(object),
        1,
    )
    times["status"][0] = "diverged"
    result = plx.compare(times, "condition").sel(condition="b")
    assert result["speedup_ci"][0] >= 10 and result["probability_faster"] == 1


def test_arms_that_both_never_learn_say_nothing():
    result = against([INF] * 10, [INF] * 10, last_time=100)
    assert np.isnan(result["speedup"]) and result["p_value"] == 1
    assert result["speedup_ci"].values.tolist() == [0, INF]


def test_the_interval_is_no_narrower_than_the_grid():
    result = against([1000] * 50, [500] * 50, resolution=100)
    np.testing.assert_allclose(result["speedup_ci"], [900 / 500, 1000 / 400])


def test_small_samples_state_their_true_level():
    assert against([4, 5, 6], [1, 2, 3])["speedup_confidence"] == 0.9
    lone = against([6], [2])
    assert lone["speedup"] == pytest.approx(3) and lone["speedup_ci"].values.tolist() == [0, INF]


def test_times_of_zero_are_the_fastest():
    assert against([40, 60, 80, 100, 120], [0, 30, 40, 50, 60])["speedup"] == pytest.approx(2)
    result = against([4, 6, 8, 10, 12], [0] * 5)
    assert result["speedup"] == INF and result["speedup_ci"][0] == 1


def test_all_levels_are_tested_together_and_p_values_are_adjusted():
    time = lognormal(4, 6) / np.c_[[1, 1.1, 2, 3]]
    result = plx.compare(plx.event_times(dict(zip("abcd", time, strict=True))), "condition")
    assert result["overall_p_value"] == pytest.approx(stats.kruskal(*time).pvalue)
    raw, adjusted = (np.sort(result[name])[:3] for name in ("p_value", "adjusted_p_value"))
    np.testing.assert_allclose(adjusted, np.maximum.accumulate(raw * [3, 2, 1]).clip(max=1))


def test_a_hundred_thousand_seeds_find_a_small_speedup():
    baseline, other = lognormal(2, 100_000)
    result = against(baseline, other / 1.02)
    lower, upper = result["speedup_ci"].values
    assert 1.01 < lower < 1.02 < upper < 1.03
    assert np.ptp(result["probability_faster_ci"].values) < 0.006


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
    results = [plx.summarize(times), plx.compare(times, "rate"), plx.scaling(times, "rate")]
    return xr.merge(results, compat="override")


UNDEFINED = pytest.mark.filterwarnings("ignore:The exponent (is NaN|leaves out)")


@UNDEFINED
@given(ensembles(), st.sampled_from([1e-3, 7.3, 1e6]))
def test_results_follow_a_change_of_time_unit(times, factor):
    scaled = times.assign(
        {k: times[k] * factor for k in ("critical_time", "last_time", "resolution")}
    )
    before, after = statistics(times), statistics(scaled)
    for name in before:
        unit = factor if name.removesuffix("_ci").endswith(("_time", "horizon")) else 1
        np.testing.assert_allclose(after[name] / unit, before[name], 1e-5, 1e-5, err_msg=name)


@UNDEFINED
@given(ensembles(), st.randoms(), st.permutations(["kind", "rate", "seed"]))
def test_results_ignore_the_order_of_seeds_and_dimensions(times, random, dims):
    order = random.sample(range(times.sizes["seed"]), times.sizes["seed"])
    mixed = statistics(times.isel(seed=order).drop_vars("seed").transpose(*dims))
    xr.testing.assert_allclose(mixed, statistics(times), atol=1e-5, check_dim_order=False)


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


@UNDEFINED
@given(ensembles())
def test_every_estimate_lies_in_its_interval(times):
    results = statistics(times)
    for name in (name.removesuffix("_ci") for name in results if name.endswith("_ci")):
        lower, upper = results[f"{name}_ci"].transpose("ci_bound", ...)
        inside = (lower <= results[name] + 1e-12) & (results[name] <= upper + 1e-12)
        assert (inside | results[name].isnull()).all(), name
