"""The sentences and tables say what the data shows, and no more."""

import re
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import plateaux as plx
from plateaux import analyze
from plateaux.report.findings import findings
from plateaux.report.tables import overview_tables
from plateaux.report.tables.tabulation import MOST_ROWS


def overview_of(seeds=12, dim="condition", **factors):
    spread = np.linspace(100, 130, seeds)
    times = plx.event_times({k: v * spread for k, v in factors.items()}, last_time=10_000)
    return analyze(times.rename(condition=dim) if dim != "condition" else times)


def said(overview):
    return " ".join(findings(overview))


def verdicts(overview):
    return [str(row[-1]) for row in overview_tables(overview)[-1].rows]


def test_a_speedup_and_a_slowdown_are_both_given_as_factors_above_one():
    overview = overview_of(control=4, quick=1, slow=8)
    text = said(overview)
    assert "“quick” learned 4× faster than those with “control” (95%" in text
    assert "“slow” learned 2× slower than those with “control” (95%" in text
    assert verdicts(overview) == ["faster", "slower"]


def test_no_difference_is_claimed_between_equal_conditions():
    overview = overview_of(a=1, b=1)
    assert "no clear difference" in said(overview)
    assert verdicts(overview) == ["open"]


def test_three_seeds_give_a_verdict_with_its_assumption():
    overview = overview_of(3, a=5, b=1)
    assert "5× faster" in said(overview) and "assume log-normal times" in said(overview)
    assert verdicts(overview) == ["faster"]
    assert "assume" not in said(overview_of(a=5, b=1))


def test_a_difference_must_hold_among_all_tests():
    assert verdicts(overview_of(4, a=1.25, b=1)) == ["faster"]
    assert verdicts(overview_of(4, a=1.25, b=1, c=1.25, d=1.25)) == ["open"] * 3


def test_chance_alone_rarely_gives_a_claim_among_many_conditions():
    rng = np.random.default_rng(0)
    labels = {"condition": np.arange(8), "seed": np.arange(5)}
    studies = [xr.DataArray(rng.lognormal(5, 0.5, (8, 5)), labels) for _ in range(20)]
    claims = [
        any(f"× {pace}" in text for pace in ("faster", "slower"))
        for text in (said(analyze(s)) for s in studies)
    ]
    assert sum(claims) <= 2


def test_a_baseline_that_never_learns_gives_shares_and_no_factor():
    text = said(overview_of(control=np.inf, quick=1))
    assert "12 of 24 runs learned; 12 had not by step 10,000." in text
    assert "learned more often than those with “control”: 100% against 0% by step 10,000" in text
    assert "; it is not reached with “control”." in text and "×" not in text


def curves(ends, at, until=10_000, after=np.nan):
    """Losses that drop from 2.3 to each of `ends`, around the steps `at`."""
    time = xr.DataArray(np.arange(50, 10_001, 50), dims="time")
    labels = {"method": list(ends)}
    middle = xr.DataArray(at, labels) * xr.DataArray(np.linspace(0.9, 1.1, 10), dims="seed")
    loss = xr.where(time < middle, 2.3, xr.DataArray(list(ends.values()), labels))
    return loss.where(time <= until, after).assign_coords(time=time).rename("loss")


def test_an_earlier_arm_that_ends_worse_gets_the_two_levels_and_no_factor():
    overview = analyze(curves({"full": 0.05, "short": 1.5}, [3000, 1100]))
    assert "they are earlier but end worse, with loss at 1.5 against 0.05" in said(overview)
    assert verdicts(overview) == ["not comparable"] and "×" not in said(overview)


def test_runs_that_learn_and_then_overflow_are_reported():
    overview = analyze(curves({"a": 0.05}, [1000], until=8000, after=np.inf))
    assert "All 10 runs learned; 10 later collapsed" in overview.headline[0].text
    assert "collapsed" in overview_tables(overview)[0].header


def test_stalled_runs_are_counted_apart():
    times = plx.event_times([100, 110, 120, np.inf, np.inf], last_time=900)
    times["status"] = "seed", ["learned"] * 3 + ["stalled", "censored"]
    assert "1 had not by step 900; 1 stalled at an earlier stage" in said(analyze(times))


@pytest.mark.parametrize("lost", [6, 8])
def test_findings_hold_if_runs_that_ended_early_never_learn(lost):
    until = xr.DataArray([500] * lost + [10_000] * (10 - lost), dims="seed")
    overview = analyze(curves({"a": 0.05}, [3000], until))
    assert f"{10 - lost} of 10 runs learned" in said(overview)
    assert "Too few runs learned to give a median time" in said(overview)
    assert "Only if they were like the others would 100% learn" in said(overview)
    assert overview_tables(overview)[0].rows[0][1].startswith(f"{10 - lost}0% ")


def test_arms_of_unequal_length_are_set_side_by_side_at_one_horizon():
    until = xr.DataArray([10_000, 900], {"method": ["a", "b"]})
    overview = analyze(curves({"a": 0.05, "b": 0.05}, [920, 920], until), threshold=1)
    assert "the shares that learned are 40% against 40% by step 900." in said(overview)
    assert overview_tables(overview)[0].rows[1][2].startswith("40% by step 900")


def test_every_time_is_in_the_clocks_own_unit():
    runs = curves({"a": 0.05, "b": 2.3}, [1000, 1000]).to_dataset()
    overview = analyze(runs.assign(tokens=512 * runs["time"]), clock="tokens")
    text = said(overview) + str([(t.header, t.rows) for t in overview_tables(overview)])
    assert "by 5.12M tokens" in text and "step" not in text


def test_a_grid_is_answered_once_for_each_method_and_tasks_are_not_ranked():
    labels = {"optimizer": ["adamw", "muon", "sgd"], "task": list("uvwxyz"), "seed": range(3)}
    noise = xr.DataArray(np.random.default_rng(0).lognormal(7, 0.3, (3, 6, 3)), labels)
    time = noise * xr.DataArray([1, 0.25, np.inf], dims="optimizer")
    overview = analyze(plx.event_times(time, last_time=1e5))
    text = said(overview)
    assert "Across 6 values of task, runs with optimizer = muon learned 3.6× faster" in text
    assert "runs with optimizer = sgd learned less often" in text
    assert len(findings(overview)) <= 5 and "task =" not in " ".join(findings(overview)[:3])
    assert overview_tables(overview)[0].title.endswith("across task")


def test_a_random_search_is_answered_by_a_regression():
    rng = np.random.default_rng(0)
    lr, dropout = 10 ** rng.uniform(-4, -2, 40), rng.uniform(0, 0.5, 40)
    time = xr.DataArray(rng.lognormal(0, 0.2, (40, 1)) / lr[:, None], dims=("condition", "seed"))
    time = time.assign_coords(lr=("condition", lr), dropout=("condition", dropout))
    overview = analyze(time.assign_coords(condition=[f"run {i}" for i in range(40)]))
    assert re.search(r"falls with lr, with the exponent −(1|0\.9)", said(overview))
    assert "There is no clear effect of dropout." in said(overview)
    assert not overview.comparisons


def test_many_levels_are_answered_by_their_contenders():
    text = said(overview_of(a=3, b=1, c=1.01, d=2, e=4, f=5))
    assert "The fastest of the 6 conditions is b or c, with 95% confidence." in text


def test_nothing_is_compared_when_nothing_learns():
    assert findings(overview_of(a=np.inf, b=np.inf)) == [
        "None of the 24 runs learned by step 10,000."
    ]


def test_one_seed_gives_times_and_no_claim():
    overview = overview_of(1, a=1, b=3)
    assert "is 100 with “a” and 300 with “b”." in said(overview)
    assert "no difference can be told from chance" in said(overview)
    assert "CI" not in said(overview) + str([table.rows for table in overview_tables(overview)])


@pytest.mark.parametrize(
    ("shuffled", "answer"),
    [
        (1.1, "The density of tent input matters more than its order"),
        (15, "The order of tent input matters more than its density"),
        (4, "The runs do not say whether order or density matters more"),
    ],
)
def test_the_speedup_of_tent_input_is_split_into_order_and_density(shuffled, answer):
    assert answer in said(overview_of(dim="input_type", tent=1, shuffled=shuffled, uniform=16))
    other = overview_of(dim="input_type", orbit=1, shuffled=shuffled, uniform=16)
    assert answer.replace("tent", "orbit") in said(other)


def test_many_conditions_take_few_sentences_and_say_what_the_table_leaves_out():
    overview = overview_of(2, **{f"c{i}": 1 + i / 10 for i in range(MOST_ROWS + 5)})
    assert len(findings(overview)) == 5
    table = overview_tables(overview)[0]
    assert len(table.rows) == MOST_ROWS
    assert f"first {MOST_ROWS} of {MOST_ROWS + 5} rows" in table.note


def test_the_diagonal_test_is_set_against_the_spectrum():
    spectra = [[-1, 2.0], [-1, 2.0], [-1, 2.0], [1, 2.0]]
    data = {
        "hessian_eigenvalues": (("seed", "mode"), spectra),
        "min_diagonal": ("seed", [-1, 1, 1, 1]),
    }
    text = said(analyze(xr.Dataset(data)))
    assert "In 3 of 4 runs the Hessian has a negative eigenvalue" in text
    assert "flags 1 of 4 runs, and misses 2 of 3 runs" in text
    found = {one.quantity: one for one in analyze(xr.Dataset(data)).findings}
    assert found["negative_eigenvalue_rate"].estimate == 0.75
    assert found["negative_diagonal_rate"].interval == pytest.approx((0.0063, 0.8059), abs=1e-4)


def test_words_need_no_plotting_library_and_the_function_needs_nothing():
    code = (
        "import sys, plateaux.report; assert 'numpy' not in sys.modules;"
        "import plateaux.report.tables, plateaux.report.findings;"
        "assert not {'matplotlib', 'seaborn', 'numba'} & set(sys.modules);"
        "import plateaux.report.composition; assert 'seaborn' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_speedup_that_varies_is_given_with_its_range():
    size = xr.DataArray([2, 3, 4, 5], {"width": [2, 3, 4, 5]})
    pace = xr.DataArray([size * 0 + 1, 1 / size], {"name": ["base", "new"], "width": size})
    time = pace * xr.DataArray(np.linspace(1e3, 1500, 16), dims="seed")
    text = said(analyze(time, by="name"))
    assert "the speed-up varies (p < 0.001), from 2× with width = 2 to 5× with width = 5." in text


def test_the_limits_of_a_time_are_rounded_outwards():
    overview = analyze(plx.event_times(500 * np.arange(40, 60), resolution=500))
    lower, upper = overview.summary["median_time_ci"].values
    low, high = (
        int(n.replace(",", "")) for n in re.findall(r"CI (\S+) to (\S+)\)", said(overview))[0]
    )
    assert lower % 100 and low % 100 == high % 100 == 0
    assert lower - 100 < low <= lower and upper <= high < upper + 100
