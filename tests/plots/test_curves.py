import numpy as np
import pytest
import xarray as xr
from plot_checks import assert_tidy, axes, curves, falling_curves, legend, marks, tick_labels

import plateaux as plx
from plateaux import plots


def shaded(ax, x):
    """Return the lowest and highest point of the first band at `x`."""
    points = np.concatenate([path.vertices for path in ax.collections[0].get_paths()])
    heights = points[points[:, 0] == x, 1]
    return heights.min(), heights.max()


def test_the_line_and_band_are_the_estimate_and_its_interval():
    result = plx.estimate(falling_curves(), "median")
    ax = plots.band(result.isel(time=slice(None, None, -1)), ax=axes())
    np.testing.assert_allclose(curves(ax)[0].get_ydata(), result["estimate"])
    np.testing.assert_allclose(shaded(ax, 5000), result["estimate_ci"].sel(time=5000))
    assert (ax.get_xlabel(), ax.get_ylabel(), legend(ax)) == ("step", "median loss", ["95% CI"])


def test_a_thinned_band_is_never_narrower():
    noise = np.random.default_rng(0).normal(size=(10, 5000)) + np.linspace(0, 50, 5000)
    result = plx.estimate(xr.DataArray(noise, dims=("seed", "time")))
    (outline,) = plots.band(result, ax=axes()).collections[0].get_paths()
    assert len(outline) < 700
    assert outline.vertices[:, 1].max() == result["estimate_ci"].max()


@pytest.mark.parametrize(
    ("seeds", "text"), [(1, "these runs allow no interval"), (3, "75% CI"), (8, "95% CI")]
)
def test_the_legend_gives_the_true_level(seeds, text):
    assert legend(plots.band(plx.estimate(falling_curves(seeds), "median"), ax=axes())) == [text]


def test_a_few_settings_are_points_and_crowded_ones_stand_apart():
    values = falling_curves(r=[1.5, 1.9, 1.99, 1.999]).sel(time=5000)
    result = plx.estimate(values, "median")
    ax = plots.band(result, ax=axes())
    np.testing.assert_allclose(marks(ax, "o"), list(enumerate(result["estimate"].values)))
    assert [text.get_text() for text in tick_labels(ax.xaxis)] == ["1.5", "1.9", "1.99", "1.999"]


def test_several_results_share_a_plot_under_their_labels():
    loss = falling_curves()
    ax = plots.band({"train": plx.estimate(loss), "test": plx.estimate(2 * loss)}, ax=axes())
    assert legend(ax)[:2] == ["train", "test"]
    np.testing.assert_allclose(curves(ax)[1].get_ydata(), 2 * loss.mean("seed"))


def test_a_result_without_values_says_so():
    ax = plots.band(plx.estimate(falling_curves() * np.nan), ax=axes())
    assert [text.get_text() for text in ax.texts] == ["no runs to show"]


def test_a_learned_map_has_a_line_for_each_time_and_its_target():
    coords = {"weights_time": [500, 1000], "x": [0, 0.5, 1], "target": ("x", [0, 1, 0])}
    maps = xr.DataArray([[0.5, 0.5, 0.5], [0.1, 0.9, 0.1]], coords, ("weights_time", "x"))
    for given in (maps, plx.estimate(maps.expand_dims(seed=8), "median")):
        ax = plots.learned_map(given, ax=axes())
        drawn = [line.get_ydata().tolist() for line in curves(ax)]
        assert drawn == [*maps.values.tolist(), [0, 1, 0]]
        assert legend(ax)[:3] == ["step = 500", "step = 1k", "target"]


def test_what_cannot_be_drawn_is_refused_with_the_way_forward():
    loss = falling_curves()
    with pytest.raises(TypeError, match="Dataset that estimate gives"):
        plots.band(loss)
    with pytest.raises(ValueError, match="plot the result of estimate"):
        plots.band(loss.to_dataset())
    with pytest.raises(ValueError, match="no 'lag' to plot along"):
        plots.band(plx.estimate(loss), "lag")
    with pytest.raises(ValueError, match="single number"):
        plots.band(plx.estimate(loss.isel(time=0, drop=True)))
    with pytest.raises(ValueError, match="up to 500 conditions"):
        plots.band(plx.estimate(loss.isel(time=[0, 1]).expand_dims(lr=range(501))))


def test_a_condition_without_values_is_named():
    loss = falling_curves(input_type=["tent", "uniform"])
    ax = plots.band(plx.estimate(loss.where(loss["input_type"] == "tent")), ax=axes())
    assert legend(ax)[-1] == "no values for uniform"


@pytest.mark.parametrize(
    "levels", [[20, 50, 100, 160, 500, 1000, 1600, 2500, 10_000], 0.2 / 2 ** np.arange(7)]
)
def test_close_settings_get_ticks_that_do_not_collide(levels):
    result = plx.estimate(falling_curves(window=levels).sel(time=5000))
    assert_tidy(plots.band(result, ax=axes(width=4.5)))


def test_a_long_band_keeps_its_widest_place():
    spread = xr.DataArray(np.ones(5000), {"time": np.arange(5000)})
    result = plx.estimate(
        xr.DataArray([-1, 0, 1], dims="seed") * spread.where(spread.time != 777, 1.2)
    )
    heights = plots.band(result, ax=axes()).collections[0].get_paths()[0].vertices[:, 1]
    limits = result["estimate_ci"].sel(time=777).values
    np.testing.assert_allclose([heights.min(), heights.max()], limits)
