"""All that takes curves with their times pairs them in the same way."""

import numpy as np
import pytest
import xarray as xr

import plateaux as plx
from plateaux import plots

LABELS = {"opt": ["adam", "sgd"], "seed": range(6)}
TIME = xr.DataArray([np.arange(20, 80, 10), np.arange(70, 10, -10)], LABELS)
STEPS = xr.DataArray(np.arange(10, 100, 10), {"time": np.arange(10, 100, 10)})
CURVES = (1 / TIME * STEPS).rename("probe")
TIMES = plx.event_times(TIME)
PLOTS = [plots.learning_curves, plots.runs]
TAKERS = [plx.precursors, plx.align, *PLOTS]


@pytest.mark.parametrize("take", TAKERS)
def test_the_times_of_another_condition_are_refused(take):
    with pytest.raises(ValueError, match="different runs: one has opt = "):
        take(CURVES.sel(opt="adam"), TIMES.sel(opt="sgd"))


@pytest.mark.parametrize("take", [plx.precursors, plx.align])
@pytest.mark.parametrize("labels", [["adam", "sgd"], [True, False]])
def test_a_selection_in_either_applies_to_both(take, labels):
    curves, times = CURVES.assign_coords(opt=labels), TIMES.assign_coords(opt=labels)
    both = take(curves.isel(opt=1), times.isel(opt=1))
    xr.testing.assert_identical(take(curves.isel(opt=1), times), both)
    xr.testing.assert_identical(take(curves, times.isel(opt=1)), both)


@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_does_not_mark_all_conditions_with_the_times_of_one(plot):
    with pytest.raises(ValueError, match="one 'opt' only"):
        plot(CURVES, TIMES.sel(opt="sgd"))


@pytest.mark.parametrize("take", TAKERS)
@pytest.mark.parametrize("name", ["window", "threshold", "transition", "weight_group"])
def test_labels_that_tell_no_runs_apart_may_differ(take, name):
    take(CURVES.assign_coords({name: 1}), TIMES.assign_coords({name: 2}))


def test_the_times_of_one_window_serve_all_windows():
    curves, times = CURVES.expand_dims(window=[1, 2]), TIMES.assign_coords(window=2)
    assert plx.precursors(curves, times).sizes["measure"] == 2
    assert plx.align(curves, times).sizes["window"] == 2


@pytest.mark.parametrize("take", TAKERS)
def test_the_curves_of_one_window_get_its_times(take):
    times = TIMES["critical_time"].drop_vars("last_time").expand_dims(window=[1, 2])
    take(CURVES.assign_coords(window=2), times)
    with pytest.raises(ValueError, match="labels along 'window'"):
        take(CURVES.assign_coords(window=3), times)


def test_a_condition_may_be_called_window():
    curves = CURVES.assign_coords(last_time=TIMES["last_time"]).rename(opt="window")
    assert plx.align(curves, TIMES.rename(opt="window").sel(window="sgd"))["window"] == "sgd"


def test_chosen_seeds_without_labels_keep_their_own_times():
    curves, times = (one.sel(opt="adam").drop_vars("seed") for one in (CURVES, TIMES))
    assert [text.get_text() for text in plots.runs(curves, times, seeds=[2]).texts] == ["40"]
