import numpy as np
import pytest
import xarray as xr
from plot_checks import axes, legend

import plateaux as plx
from plateaux import plots

COUNTS = xr.DataArray(
    [[[9, 1], [0, 0], [2, 2]], [[1, 9], [0, 0], [4, 0]]],
    {"seed": [0, 1], "time": [10, 20, 30], "cosine": [-0.5, 0.5]},
)


def shades(ax):
    return ax.collections[0].get_array().filled(np.nan)


def test_counts_are_pooled_into_shares_and_an_empty_time_stays_blank():
    ax = plots.direction_cosine(COUNTS.transpose("cosine", "time", "seed"), ax=axes())
    np.testing.assert_array_equal(shades(ax), [[0.5, np.nan, 0.75], [0.5, np.nan, 0.25]])
    assert ax.get_ylim() == (-1, 1)


def test_a_difference_is_of_shares_on_a_scale_centred_on_zero():
    ax = plots.direction_cosine(COUNTS.sel(seed=0), COUNTS.sel(seed=1) * 7, ax=axes())
    np.testing.assert_allclose(shades(ax), [[0.8, np.nan, -0.5], [-0.8, np.nan, 0.5]])
    np.testing.assert_allclose(ax.collections[0].get_clim(), [-0.8, 0.8])


def test_many_times_are_merged_into_fewer_columns():
    counts = xr.DataArray([[3, 1], [1, 3]] * 500, {"lag": np.arange(1000), "cosine": [-0.5, 0.5]})
    np.testing.assert_array_equal(
        shades(plots.direction_cosine(counts, ax=axes())), np.full((2, 250), 0.5)
    )


def test_a_heat_map_asks_for_one_condition():
    with pytest.raises(ValueError, match=r"\.sel\(input_type='tent'\)"):
        plots.direction_cosine(COUNTS.expand_dims(input_type=["tent", "uniform"]))


def test_the_path_is_that_of_the_chosen_run_with_its_critical_time():
    walk = np.random.default_rng(0).normal(size=(2, 20, 5)).cumsum(axis=1)
    weights = xr.DataArray(walk, {"seed": [4, 7], "time": range(20), "parameter": range(5)})
    result, figure = plx.principal_components(weights), plots.figure(1, 2)
    times = xr.DataArray([3.0, 11.0], {"seed": [4, 7]})
    ax = plots.weight_trajectory(result, times, seed=7, ax=figure.axes[1])
    run = result.sel(seed=7)
    path, ring = (np.transpose(line.get_data_3d()) for line in ax.lines)
    np.testing.assert_allclose(path, run["position"])
    np.testing.assert_allclose(ring, run["position"].sel(time=[11]))
    assert ax.get_xlabel() == f"PC 1 ({float(run['explained_variance'][0]):.0%})"
    assert legend(ax) == ["critical time"] and ax.figure is figure


def test_a_run_without_weights_says_so(tmp_path):
    ax = plots.weight_trajectory(plx.principal_components(np.full((4, 5), np.nan)), ax=axes())
    plots.save_figure(ax, tmp_path / "path.png")
    assert [text.get_text() for text in ax.texts] == ["no weights to show"]


def test_a_single_time_has_a_width():
    ax = plots.direction_cosine(COUNTS.isel(time=[0]), ax=axes())
    assert np.ptp(ax.collections[0].get_coordinates()[..., 0]) > 0
