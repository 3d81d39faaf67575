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
from plateaux.report.tabulation import MOST_ROWS


def overview_of(seeds=12, dim="condition", **factors):
    spread = np.linspace(100, 130, seeds)
    times = plx.event_times({k: v * spread for k, v in factors.items()}, last_time=10_000)
    return analyze(times.rename(condition=dim) if dim != "condition" else times)


def said(overview):
    return " ".join(findings(overview))


def verdicts(overview):
    return [str(row[-1]) for row in overview_tables(overview)[1].rows]


def test_a_speedup_and_a_slowdown_are_both_given_as_factors_above_one():
    overview = overview_of(control=4, quick=1, slow=8)
    text = said(overview)
    assert "“quick” were faster to learn than those with “control”: a speed-up of 4× (95%" in text
    assert "“slow” were slower to learn than those with “control”: a slow-down of 2× (95%" in text
    assert verdicts(overview) == ["faster", "slower"]


def test_no_difference_is_claimed_between_equal_conditions():
    overview = overview_of(a=1, b=1)
    assert "no clear difference" in said(overview)
    assert verdicts(overview) == ["open"]


def test_three_seeds_cannot_rule_out_chance():
    overview = overview_of(3, a=5, b=1)
    assert "looked faster" in said(overview)
    assert "too few runs to rule out chance (p = 0.1)" in said(overview)
    assert verdicts(overview) == ["leans faster"]


def test_a_difference_must_hold_among_all_tests():
    overview = overview_of(4, a=5, b=1, c=5)
    assert "Among 2 tests that could be chance (adjusted p = 0.057)" in said(overview)


def test_chance_alone_rarely_gives_a_claim_among_many_conditions():
    rng = np.random.default_rng(0)
    labels = {"condition": np.arange(20), "seed": np.arange(16)}
    studies = [xr.DataArray(rng.lognormal(5, 0.5, (20, 16)), labels) for _ in range(20)]
    claims = [
        any(f"were {pace}" in text for pace in ("faster", "slower"))
        for text in (said(analyze(s)) for s in studies)
    ]
    assert sum(claims) <= 2


def test_a_baseline_that_never_learns_gives_a_bound():
    text = said(overview_of(control=np.inf, quick=1))
    assert "12 of 24 runs learned; 12 had not by step 10,000." in text
    assert "a speed-up of at least" in text
    assert "It is not reached with “control”." in text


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


def test_many_conditions_take_few_sentences_and_say_what_the_table_leaves_out():
    overview = overview_of(2, **{f"c{i}": 1 + i / 10 for i in range(MOST_ROWS + 5)})
    assert len(findings(overview)) == 3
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


def test_words_need_no_plotting_library_and_the_function_needs_nothing():
    code = (
        "import sys, plateaux.report; assert 'numpy' not in sys.modules;"
        "import plateaux.report.tables, plateaux.report.findings;"
        "assert not {'matplotlib', 'seaborn', 'numba'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_up_to_four_conditions_are_each_named():
    def times(*widths):
        size = xr.DataArray(list(widths), {"width": list(widths)})
        pace = xr.DataArray([size * 0 + 1, 1 / size], {"name": ["base", "new"], "width": size})
        return analyze(pace * xr.DataArray(np.linspace(1e3, 1100, 16), dims="seed"), by="name")

    text = said(times(2, 3, 4, 5))
    assert all(f") with width = {width}" in text.split("speed-up is")[1] for width in (2, 3, 4, 5))
    assert "speed-up ranges from" in said(times(2, 3, 4, 5, 6))


def test_the_limits_of_a_time_are_rounded_outwards():
    overview = analyze(plx.event_times(500 * np.arange(40, 60), resolution=500))
    lower, upper = overview.summary["median_time_ci"].values
    low, high = (
        int(n.replace(",", "")) for n in re.findall(r"CI (\S+) to (\S+)\)", said(overview))[0]
    )
    assert lower % 100 and low % 100 == high % 100 == 0
    assert lower - 100 < low <= lower and upper <= high < upper + 100
