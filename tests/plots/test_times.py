import numpy as np
import pytest
import xarray as xr
from plot_checks import axes, curves, falling_curves, legend, marks

import plateaux as plx
from plateaux import plots

FAST, NEVER = [90, 100, 110, 120, 130, 140, 150, 160], [np.inf] * 8
TIMES = plx.event_times({"fast": FAST, "never": NEVER}, last_time=1000)


def words(ax):
    return [text.get_text() for text in ax.texts]


def test_survival_is_the_step_function_of_the_runs():
    ax = plots.survival(
        plx.survival(plx.event_times([300, 500, np.inf, 400], last_time=900)), ax=axes()
    )
    (line,) = curves(ax)
    assert line.get_drawstyle() == "steps-post"
    expected = [[0, 0], [300, 0.25], [400, 0.5], [500, 0.75], [900, 0.75]]
    np.testing.assert_allclose(line.get_xydata(), expected)


def test_early_learning_gets_a_logarithmic_axis_that_starts_before_it():
    ax = plots.survival(plx.survival(plx.event_times([30, 5000])), ax=axes())
    assert ax.get_xscale() == "log"
    np.testing.assert_allclose(curves(ax)[0].get_xydata(), [[20, 0], [30, 0.5], [5000, 1]])


def test_survival_says_when_nothing_learned():
    ax = plots.survival(plx.survival(TIMES.sel(condition="never")), ax=axes())
    assert words(ax) == ["no run learned"]


def test_a_median_that_is_not_reached_is_a_bound_at_the_horizon():
    ax = plots.summary(plx.summarize(TIMES), ax=axes())
    assert marks(ax, "o") == [[125, 0]]
    assert marks(ax, "o", hollow=True) == [[1000, 1]]
    assert marks(ax, ">") == [[ax.get_xlim()[1], 1]]
    assert words(ax) == ["125", "not reached"]


def test_runs_that_all_diverged_are_not_shown_as_still_waiting():
    loss = falling_curves().where(lambda x: x["time"] < 1000)
    times = plx.critical_time(loss.assign_coords(diverged_at=("seed", [1000.0] * 8)))
    ax = plots.summary(plx.summarize(times), ax=axes())
    assert words(ax) == ["never"]
    assert not marks(ax, "o", hollow=True)


def test_a_bounded_speedup_is_an_arrow_from_its_bound_either_way():
    times = plx.event_times({"at once": [10] * 5, "late": [500, 600, 700, 800, 900]}, resolution=10)
    result = plx.compare(times, "condition", "late")
    ax = plots.speedup(result, ax=axes())
    assert marks(ax, "o", hollow=True) == [[result["speedup_ci"].values[0, 0], 0]]
    assert len(marks(ax, ">")) == 1 and words(ax)[0].startswith("at least")

    result = plx.compare(times, "condition", "at once")
    ax = plots.speedup(result, ax=axes())
    assert marks(ax, "o", hollow=True) == [[result["speedup_ci"].values[1, 1], 1]]
    assert len(marks(ax, "<")) == 1 and words(ax)[1].endswith("× slower")


def test_a_level_that_learns_more_often_has_its_verdict_and_no_mark():
    ax = plots.speedup(plx.compare(TIMES, "condition", "never"), ax=axes())
    assert words(ax)[0] == "more often:\n100% against 0%" and not marks(ax, "o", hollow=True)


def test_the_bar_of_a_row_is_its_interval():
    result = plx.compare(plx.event_times({"a": np.multiply(FAST, 3), "b": FAST}), "condition")
    ax = plots.speedup(result, ax=axes())
    bars = [line.get_xdata()[:2] for line in ax.lines if np.isnan(line.get_xdata()[-1])]
    np.testing.assert_allclose(bars, result["speedup_ci"])


def test_scaling_shows_the_medians_the_line_and_the_exponent():
    rate = xr.DataArray([0.1, 0.2, 0.4], {"rate": [0.1, 0.2, 0.4]})
    times = plx.event_times(rate**-2 * xr.DataArray(FAST, dims="seed"))
    ax = plots.scaling(plx.scaling(times, "rate"), plx.summarize(times), ax=axes())
    law = np.column_stack([rate, 125 * rate**-2])
    np.testing.assert_allclose(marks(ax, "o"), law)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), law, rtol=1e-4)
    assert legend(ax)[0].startswith("exponent −2 (")


def test_a_threshold_that_no_run_reaches_is_a_bound():
    times = plx.critical_time(falling_curves(), threshold=[0.5, 0.1, 0.01])
    ax = plots.threshold_sensitivity(plx.summarize(times), ax=axes())
    assert marks(ax, "o", hollow=True) == [[0.01, 20_000]]
    assert [x for x, _ in marks(ax, "o")] == [0.1, 0.5]


def test_scaling_without_any_learning_says_so():
    times = plx.event_times(
        xr.DataArray([NEVER] * 2, {"rate": [1, 2], "seed": range(8)}), last_time=9
    )
    with pytest.warns(UserWarning, match="exponent is NaN"):
        result = plx.scaling(times, "rate")
    ax = plots.scaling(result, plx.summarize(times), ax=axes())
    assert legend(ax)[0] == "exponent not determined"
    assert marks(ax, "o", hollow=True) == [[1, 9], [2, 9]]


def test_a_survival_curve_ends_where_its_runs_were_stopped():
    horizons = xr.DataArray([1000, 400], {"condition": ["fast", "never"]})
    times = plx.event_times({"fast": FAST, "never": NEVER}, last_time=horizons)
    ax = plots.survival(plx.survival(times), ax=axes())
    assert [line.get_xdata()[-1] for line in curves(ax)] == [1000, 400]


def test_a_lone_censored_run_has_one_arrow_and_no_interval():
    times = plx.event_times({"a": [np.inf], "b": [30]}, last_time=1000)
    ax = plots.summary(plx.summarize(times), ax=axes())
    assert (len(marks(ax, "<")), len(marks(ax, ">"))) == (0, 1)
    assert marks(ax, "o", hollow=True) == [[1000, 0]]
    assert not any("CI" in text for text in legend(ax))
    result = plx.summarize(times.rename(condition="threshold").assign_coords(threshold=[0.1, 0.5]))
    ax = plots.threshold_sensitivity(result, ax=axes())
    assert (len(marks(ax, "v")), len(marks(ax, "^"))) == (0, 1)


def test_scaling_names_the_form_that_is_no_power_law_and_the_clock():
    time = xr.DataArray([9, 1, 9], {"rate": [1, 2, 4]}) * xr.DataArray([9, 10, 11, 12], dims="seed")
    times = plx.event_times(time, resolution=0, unit="epoch")
    with pytest.warns(UserWarning, match="optimum"):
        result = plx.scaling(times, "rate")
    ax = plots.scaling(result, plx.summarize(times), ax=axes())
    assert legend(ax)[0] == "no power law: an optimum"
    assert ax.get_ylabel() == "median time (epochs)"


def test_the_band_of_the_fraction_learned_rises_one_gap_before_a_run_is_seen_to_learn():
    result = plx.survival(plx.event_times([400] + [900] * 7, resolution=10))
    band = plots.survival(result, xscale="linear", ax=axes()).collections[0].get_paths()[0]
    none_of_eight = 1 - 0.025 ** (1 / 8)
    assert band.contains_point((380, none_of_eight - 0.01))
    assert not band.contains_point((380, none_of_eight + 0.01))
    assert band.contains_point((395, none_of_eight + 0.1))
