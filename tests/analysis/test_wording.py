import numpy as np
import pytest
import xarray as xr

import plateaux as plx
from plateaux.analysis import wording

INF = np.inf
QUICK = [100, 110, 120, 130, 136]


@pytest.mark.parametrize(
    ("baseline", "other", "text"),
    [
        ([INF] * 5, QUICK, "no factor"),
        (QUICK, [INF] * 5, "no factor"),
        ([INF] * 5, [INF] * 5, "not determined"),
        ([INF], [100], "not determined"),
        ([400], [100], "4× (no interval from these runs)"),
        ([200, 300, 400], [50, 100, 101], "3.62× (95% CI 1.53× to 8.57×)"),
        (QUICK, [], "no runs"),
        ([], QUICK, "no baseline runs"),
    ],
)
def test_speedups(baseline, other, text):
    result = plx.compare(plx.event_times({"a": baseline, "b": other}, last_time=1000), "condition")
    assert wording.describe_speedup(result.sel(condition="b")) == text


@pytest.mark.parametrize(
    ("time", "text"),
    [
        ([INF] * 4, "not reached by step 20,000"),
        ([1000, 2000, INF], "2,000 (75% CI 1,000 or more)"),
        ([np.nan], "no runs"),
    ],
)
def test_times(time, text):
    assert wording.describe_time(plx.summarize(plx.event_times(time, last_time=20_000))) == text


def test_a_share_is_never_rounded_to_all():
    summary = plx.summarize(plx.event_times([1] * 999 + [INF]))
    assert wording.describe_share(summary, interval=False) == "99.9%"


def test_more_than_one_cell_is_refused():
    with pytest.raises(ValueError, match="Select one cell"):
        wording.describe_time(plx.summarize(plx.event_times({"a": [1], "b": [2]})))


@pytest.mark.parametrize(
    ("share", "text"), [(0.9999, "99.99%"), (0.999901, "99.99%"), (-0.12, "−12%"), (-1e-17, "0%")]
)
def test_a_share_has_no_idle_digits_and_a_true_minus(share, text):
    result = plx.estimate(xr.DataArray([share], dims="seed"))
    assert wording.describe_share(result, "estimate", interval=False) == text


def test_the_limits_of_a_time_are_rounded_outwards_to_three_digits():
    summary = plx.summarize(plx.event_times([21_871, 23_500, 1_230_001]))
    assert wording.describe_time(summary) == "23,500 (75% CI 21,800 to 1.24M)"


def test_a_slower_level_has_its_limits_turned_over_too():
    result = plx.compare(plx.event_times({"a": [50, 100, 101], "b": [200, 300, 400]}), "condition")
    assert (
        wording.describe_factor(result.sel(condition="b")) == "3.62× slower (95% CI 1.53× to 8.57×)"
    )


@pytest.mark.parametrize(
    ("value", "limits", "text"),
    [(INF, [7.49, INF], "at least 7.4×"), (0, [0, 0.131], "at most 0.14×")],
)
def test_a_bound_is_rounded_so_that_it_stays_true(value, limits, text):
    cell = xr.Dataset({"speedup": value, "speedup_ci": ("ci_bound", limits), "p_value": 0.01})
    assert wording.describe_speedup(cell) == text


def test_a_verdict_without_a_factor_stands_alone():
    times = plx.event_times({"a": [400, 520, 700], "b": [100, 130, 175]})
    cell = plx.compare(times, "condition").sel(condition="b").assign(speedup=np.nan)
    assert wording.describe_factor(cell).value == "faster"
