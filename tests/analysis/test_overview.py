import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx
from plateaux import analyze
from plateaux.analysis.overview.result import stopped_early
from plateaux.io.tidy import to_table

SPREAD = xr.DataArray(np.linspace(1, 1.5, 10), {"seed": np.arange(10)})


def times_of(**factors):
    """Times that are a product of one factor for each dimension."""
    time = 100 * SPREAD
    for dim, levels in factors.items():
        time = xr.DataArray(list(levels.values()), {dim: list(levels)}) * time
    return plx.event_times(time)


def steps(at):
    time = xr.DataArray(np.arange(10, 1010, 10), dims="time")
    return xr.where(time < at, 1.0, 0.1).assign_coords(time=time)


@pytest.fixture(scope="module")
def tent():
    return times_of(r={1.9: 1, 2.0: 2}, input_type={"tent": 1, "shuffled": 3, "uniform": 12})


def test_every_dimension_is_compared_and_input_types_come_first(tent):
    overview = analyze(tent)
    assert [(one.by, one.baseline) for one in overview.comparisons] == [
        ("input_type", "uniform"),
        ("r", 1.9),
    ]
    result = overview.by_condition().sel(r=2.0, input_type="tent")
    found = [result[name] for name in ("speedup", "speedup_by_r", "speedup_of_order")]
    assert found == pytest.approx([12, 0.5, 3], rel=1e-3)


def test_p_values_allow_for_every_test_of_a_comparison(tent):
    result = analyze(tent).comparisons[0].result
    assert result["adjusted_p_value"].min() == pytest.approx(4 * float(result["p_value"].min()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"baseline": "2"}, [("r", 2.0), ("input_type", "uniform")]),
        ({"baseline": "Tent"}, [("input_type", "tent"), ("r", 1.9)]),
        ({"by": "r"}, [("r", 1.9)]),
        ({"by": ["r"], "baseline": {"r": 2}}, [("r", 2.0)]),
        ({"by": []}, []),
    ],
)
def test_the_dimension_and_the_baseline_can_be_chosen(tent, options, expected):
    assert [(one.by, one.baseline) for one in analyze(tent, **options).comparisons] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "seed"}, "choose from"),
        ({"baseline": "adam"}, "none of the conditions"),
        ({"baseline": {"r": 3}}, "none of r"),
        ({"threshold": 0.1}, "apply to curves"),
    ],
)
def test_options_that_do_not_fit_are_refused(tent, options, message):
    with pytest.raises(ValueError, match=message):
        analyze(tent, **options)


def test_a_baseline_in_two_dimensions_is_refused():
    with pytest.raises(ValueError, match="choose with by"):
        analyze(times_of(depth={1: 1, 2: 2}, heads={2: 1, 4: 2}), baseline=2)


def test_the_usual_baseline_has_runs():
    times = times_of(condition={"a": np.nan, "b": 1, "c": 2})
    assert analyze(times).comparisons[0].baseline == "b"


def test_curves_are_judged_by_the_named_metric_or_threshold():
    runs = xr.Dataset({"loss": steps(200 * SPREAD), "acc": 1 - steps(400 * SPREAD)})
    assert analyze(runs).times["critical_time"][0] == 200
    overview = analyze(runs, metric="acc", threshold=0.5)
    assert (overview.metric, overview.threshold) == ("acc", 0.5)
    assert overview.times["critical_time"][0] == 400
    with pytest.raises(ValueError, match="choose from loss, acc"):
        analyze(runs, metric="f1")


def test_a_lone_curve_is_one_run():
    summary = analyze(steps(300)).summary
    assert (summary["n_runs"], summary["median_time"]) == (1, 300)


def test_patterns_and_their_hessians_give_convergence_times():
    runs = plx.simulate_patterns("xor", seeds=12, hidden_size=[2, 4])
    expected = runs["stop_time"].where(runs["converged"], np.inf).values
    for data in (runs, plx.hessian(runs)):
        overview = analyze(data)
        assert overview.of_convergence
        assert overview.unit == "epoch"
        np.testing.assert_array_equal(overview.times["critical_time"], expected)
    assert "negative_eigenvalue_rate" in overview.by_condition()
    assert not analyze(runs, threshold=0.05).of_convergence


def test_spectra_alone_give_no_times():
    spectra = xr.Dataset({"hessian_eigenvalues": (("seed", "mode"), [[-1.0, 2.0], [1.0, 2.0]])})
    overview = analyze(spectra)
    assert not overview.times
    assert overview.to_dataset()["negative_eigenvalue_rate"] == 0.5


def test_a_saved_overview_gives_the_same_overview(tent, tmp_path):
    first = analyze(tent).to_dataset()
    plx.save(first, tmp_path / "analysis.nc")
    xr.testing.assert_equal(analyze(plx.load(tmp_path / "analysis.nc")).to_dataset(), first)
    assert len(to_table(analyze(tent).by_condition())) == 6


def test_plain_values_are_refused():
    with pytest.raises(TypeError, match="event_times"):
        analyze([1, 2, 3])


def test_a_switch_is_compared_with_off():
    comparison = analyze(times_of(warmup={True: 1, False: 2})).comparisons[0]
    assert comparison.baseline == "False"
    assert comparison.result["speedup"].sel(warmup="True") == pytest.approx(2, rel=1e-3)


def test_a_great_many_conditions_share_a_coarser_survival_grid():
    times = xr.DataArray(np.arange(1.0, 3001).reshape(1000, 3), dims=("condition", "seed"))
    curves = analyze(times, by=[]).survival
    assert curves.sizes["time"] == 500
    assert (curves["fraction_learned"].isel(time=-1) == 1).all()


def noisy(seeds=4, **factors):
    time = times_of(**factors)["critical_time"].isel(seed=slice(seeds))
    return time * np.random.default_rng(0).lognormal(0, 0.2, time.shape)


def test_main_effects_are_adjusted_over_the_settings_by_holms_method():
    time = noisy(a={"x": 1, "y": 1.5}, b={"x": 1, "y": 1.17}, c={"x": 1, "y": 1.17})
    time = np.sqrt(time * time.rename(b="c", c="b"))  # Equal p-values must stay equal.
    alone = [plx.compare(time, by, across=[*"abc".replace(by, "")])["p_value"][1] for by in "abc"]
    expected = np.maximum.accumulate(np.sort(alone) * [3, 2, 1])
    results = [one.result.isel({one.by: 1}) for one in analyze(time).effects]
    np.testing.assert_allclose(sorted(one["adjusted_p_value"] for one in results), expected)
    for level in (0.99 * expected[1], 1.01 * expected[1]):
        effects = analyze(time, confidence_level=1 - level).effects
        claims = sum((one.result["verdict"] == "slower").any() for one in effects)
        assert claims == (expected <= level).sum()


def test_an_exponent_is_a_second_question_and_gives_the_factor_between_the_ends():
    time = noisy(lr={1: 1, 2: 0.8, 8: 0.5})
    found = analyze(time).regression.squeeze()
    direct = plx.regress(time, "log(lr)").sel(term="log(lr)")
    assert found["adjusted_p_value"] == pytest.approx(2 * float(direct["p_value"]))
    assert found["speedup"] == pytest.approx(8 ** -float(direct["coefficient"]))
    np.testing.assert_allclose(found["speedup_ci"], 8 ** -direct["coefficient_ci"].values[::-1])


def search(time):
    lr = np.geomspace(1e-4, 1e-2, 40)
    settings = {"lr": ("condition", lr), "decay": ("condition", np.arange(40) * 7 % 40 / 40)}
    noise = np.random.default_rng(0).lognormal(7, 0.02, 40)
    trials = xr.DataArray((time(lr) * noise)[:, None], settings, ("condition", "seed"))
    return plx.event_times(trials.assign_coords(condition=range(40)), last_time=1e7)


def test_an_optimum_is_set_against_the_worse_end():
    times = search(lambda lr: np.exp(0.2 * np.log(lr / 2e-3) ** 2))
    found = analyze(times).regression.swap_dims(term="term_setting").sel(term_setting="lr")
    assert (found["term_start"], found["term_end"]) == ("0.002", "0.0001")
    assert found["speedup"] == pytest.approx(np.exp(-0.2 * np.log(20) ** 2), rel=0.03)


def test_a_search_keeps_the_exponent_below_the_rate_at_which_trials_fail():
    overview = analyze(search(lambda lr: np.where(lr < 5e-3, lr**-0.7, np.inf)))
    found = overview.regression.swap_dims(term="term_setting").sel(term_setting="lr")
    assert found["coefficient"] == pytest.approx(-0.7, abs=0.01)
    assert (found["verdict"], found["term_end"]) == ("faster", "0.00492")
    assert {"faster", "less_often"} <= {one.verdict for one in overview.headline}


def test_a_split_allows_for_its_cuts_the_settings_and_the_regression():
    split, _ = analyze(search(lambda lr: np.where(lr < 5e-3, 1, np.inf))).splits
    assert split.times["critical_time"].count("seed").values.tolist() == [34, 6]
    ratio = split.result["adjusted_p_value"] / split.result["p_value"]
    assert ratio[1] == pytest.approx(3 * 2 * 2)


def test_failures_that_do_not_crowd_leave_the_split_at_the_median():
    fails = np.isin(np.arange(40), [5, 15, 25, 38])
    split, _ = analyze(search(lambda lr: np.where(fails, np.inf, 1))).splits
    assert split.times["critical_time"].count("seed").values.tolist() == [20, 20]


@pytest.mark.parametrize(("levels", "ranked"), [(4, False), (5, True)])
def test_from_five_levels_on_the_contenders_are_named(levels, ranked):
    assert bool(analyze(times_of(opt=dict.fromkeys("abcde"[:levels], 1))).contenders) == ranked


def test_a_run_is_stopped_early_only_if_it_ended_sound_before_another_learned():
    times = plx.event_times([500, 400, 500, 400], learned=[True, False, False, False])
    times["status"] = "seed", ["learned", "censored", "censored", "diverged"]
    assert stopped_early(times).values.tolist() == [False, True, False, False]


def test_runs_that_end_a_few_steps_apart_all_count_in_the_share_that_learned():
    ragged = plx.event_times([400, 500, 970, 980, 990, 1000], learned=[1, 1, 0, 0, 0, 0])
    summary = analyze(ragged).summary
    exact = stats.binomtest(2, 6).proportion_ci()
    np.testing.assert_allclose(summary["fraction_learned_ci"], exact, rtol=1e-6)
    assert summary["horizon"] == 970


@pytest.mark.parametrize(
    ("other", "compared"), [("name", ["name", "folder"]), ("env_name", ["folder"])]
)
def test_only_a_name_that_speaks_of_tasks_is_left_out_of_the_comparisons(other, compared):
    times = times_of(folder={"a": 1, "b": 3}, **{other: {"adam": 1, "muon": 0.5}})
    assert [one.by for one in analyze(times).comparisons] == compared
