"""What all plots share: colours, text, layout and files."""

import io
import xml.etree.ElementTree as ElementTree

import matplotlib as mpl
import numpy as np
import pytest
import seaborn
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from plot_checks import assert_tidy, axes, colours, curves, falling_curves, legend

import plateaux as plx
from plateaux import plots
from plateaux.formatting import numbers

ODD = ["$a_$ and $\\frac$", "_hidden", "<b>x</b> &amp;", "Ωμέγα привет"]
STUDIES = {
    "usual": falling_curves(r=[1.9, 1.999], opt=["sgd", "adam", "muon"]),
    "one seed": falling_curves(1, opt=["sgd", "adam"]),
    "nothing learns": falling_curves(opt=["sgd", "adam"]) * 0 + 1,
    "60 conditions": falling_curves(3, lr=np.geomspace(1e-5, 1, 10), opt=list("abcdef")),
    "odd names": falling_curves(opt=["lr=0.001/batch=512/" * 6, *ODD]),
}
PLOTS = {
    "runs": lambda loss, times, ax: plots.learning_curves(loss, times, ax=ax),
    "survival": lambda loss, times, ax: plots.survival(plx.survival(times), ax=ax),
    "summary": lambda loss, times, ax: plots.summary(plx.summarize(times), ax=ax),
    "speedup": lambda loss, times, ax: plots.speedup(plx.compare(times, "opt"), ax=ax),
    "points": lambda loss, times, ax: plots.band(plx.estimate(loss.sel(time=5000)), "opt", ax=ax),
}


def svg_texts(ax):
    plots.save_figure(ax, file := io.BytesIO(), format="svg")
    return [text.text for text in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("study", STUDIES)
def test_nothing_is_cut_off_or_overlaps_in_a_narrow_figure(study, plot):
    loss = STUDIES[study]
    assert_tidy(PLOTS[plot](loss, plx.critical_time(loss), axes(width=4.5)))


@pytest.mark.parametrize("name", ["median network output", "share of converged runs"])
def test_a_long_label_fits_beside_a_low_panel(name):
    for ax in plots.figure(1, 2).axes:
        plots.learning_curves(falling_curves().rename(name), ax=ax)
    assert_tidy(ax)
    assert ax.yaxis.label.get_window_extent().y1 <= ax.figure.bbox.y1


def test_a_time_of_zero_is_marked_at_the_edge_of_a_logarithmic_axis():
    loss = xr.DataArray([[1.0, 0.5, 0.1, 0.1]], {"seed": [0], "time": [0, 10, 100, 1000]})
    times = plx.critical_time(loss, threshold=2, direction="down")
    ax = plots.learning_curves(loss, times, xscale="log")
    assert ax.lines[-1].get_xdata() == [ax.get_xlim()[0]]
    assert_tidy(ax)


def test_three_narrow_panels_share_one_legend_with_whole_labels():
    loss, figure = falling_curves(train_frac=[0.35, 0.5, 0.65]), plots.figure(1, 3, width=5.5)
    for ax in figure.axes:
        plots.learning_curves(loss, plx.critical_time(loss), ax=ax)
    assert len(figure.legends) == 1 and not any(ax.get_legend() for ax in figure.axes)
    assert legend(ax) == [*(f"train_frac = {x}" for x in (0.35, 0.5, 0.65)), "critical time"]
    for ax in figure.axes:
        assert_tidy(ax)


def test_a_panel_whose_colours_mean_something_else_has_a_legend_of_its_own():
    left, right = plots.figure(1, 2).axes
    plots.learning_curves(falling_curves(opt=["a", "b"]), ax=left)
    plots.learning_curves(falling_curves(task=["x", "y"]), ax=right)
    assert (legend(left), legend(right)) == (["opt = a", "opt = b"], ["task = x", "task = y"])


def test_bands_that_would_blend_are_neither_drawn_nor_listed():
    for levels, bands in (("ab", 2), ("abcdef", 0)):
        times = plx.critical_time(falling_curves(5, opt=list(levels)))
        ax = plots.survival(plx.survival(times), ax=axes())
        assert len(ax.collections) == bands
        assert any("CI" in text for text in legend(ax)) == bool(bands)


def test_points_on_a_numeric_axis_stand_at_their_values():
    loss = falling_curves(lr=[0.1, 0.2, 0.4], opt=["a", "b"]).sel(time=5000)
    ax = plots.band(plx.estimate(loss), "lr", ax=axes())
    assert all(line.get_transform() == ax.transData for line in ax.lines)
    assert {x for line in ax.lines for x in line.get_xdata()} == {0.1, 0.2, 0.4}


def test_a_setting_called_width_keeps_its_name():
    assert "width = 8" in legend(plots.learning_curves(falling_curves(width=[8, 16]), ax=axes()))


def test_a_legend_fits_in_a_figure_without_a_layout():
    assert_tidy(plots.learning_curves(STUDIES["usual"], ax=Figure().subplots()))


@pytest.mark.parametrize("plot", ["runs", "summary", "points"])
def test_labels_show_as_typed_on_axes_made_outside_the_theme(plot):
    loss = falling_curves(opt=ODD).rename("$loss^$")
    ax = PLOTS[plot](loss, plx.critical_time(loss), Figure(layout="constrained").subplots())
    ax.figure.savefig(io.BytesIO())
    assert set(ODD) <= set(svg_texts(ax))


def test_letters_that_no_installed_font_has_stay_text_in_svg():
    ax = plots.learning_curves(falling_curves(condition=["学習", "𓀀\x00"]), ax=axes())
    assert {"学習", "𓀀"} <= set(svg_texts(ax))


def test_input_types_keep_their_colours_in_any_company():
    loss = falling_curves(input_type=["shuffled", "tent", "uniform"])
    whole = colours(plots.learning_curves(loss, ax=axes()))
    part = colours(plots.learning_curves(loss.sel(input_type=["uniform", "tent"]), ax=axes()))
    assert part == {name: whole[name] for name in part}
    alone = plots.learning_curves(loss.sel(input_type="uniform"), ax=axes())
    assert curves(alone)[0].get_color() == whole["uniform"]


@pytest.mark.parametrize("levels", [["b", "c", "a"], [0.1, 0.3, 0.2]])
def test_a_palette_keeps_colours_across_subsets_and_kinds_of_plot(levels):
    loss = falling_curves(opt=levels)
    palette = plots.palette(loss)
    for part in (levels, levels[:2], levels[1]):
        ax = plots.learning_curves(loss.sel(opt=part), seeds=1, palette=palette, ax=axes())
        expected = [palette["opt"][level] for level in np.atleast_1d(part)]
        assert [line.get_color() for line in curves(ax)] == expected
        result = plx.summarize(plx.critical_time(loss.sel(opt=part)))
        rows = plots.summary(result, palette=palette, ax=axes())
        assert [line.get_color() for line in rows.lines if line.get_marker() == "o"] == expected


def test_numbers_run_from_dark_to_light():
    ramp = plots.palette(falling_curves(lr=[3, 1, 4, 2]))["lr"]
    lightness = [np.dot(to_rgb(ramp[level]), [0.21, 0.72, 0.07]) for level in (1, 2, 3, 4)]
    assert lightness == sorted(lightness)


def test_own_colours_are_used():
    ax = plots.learning_curves(falling_curves(opt=["a", "b"]), palette={"b": "red"}, ax=axes())
    assert colours(ax)["opt = b"] == "#ff0000"


def test_conditions_differ_in_colour_or_dashes_or_the_legend_says_that_they_do_not():
    for loss in (STUDIES["usual"], falling_curves(opt=list("abcdefghijkl"))):
        lines = curves(plots.learning_curves(loss, seeds=1, ax=axes()))
        assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == len(lines)
    ax = plots.learning_curves(STUDIES["60 conditions"], ax=axes())
    assert len(curves(ax)) == 60 and "one line for each lr (10)" in legend(ax)


def test_panels_that_share_an_axis_all_stay_in_view():
    left, right = plots.figure(1, 2, sharey=True).axes
    plots.learning_curves(falling_curves(), ax=left)
    plots.learning_curves(falling_curves() * 1000, ax=right)
    assert left.get_ylim()[0] < 0.02 and left.get_ylim()[1] > 1000


@given(st.integers(-999, 999), st.integers(-20, 20))
def test_a_tick_label_reads_back_as_its_number(digits, exponent):
    value = float(f"{digits}e{exponent}")
    (text,) = numbers([value])
    for old, new in {"×10": "e", "−": "-", ",": "", "k": "e3", "M": "e6", "B": "e9"}.items():
        text = text.replace(old, new)
    if text[-1] in "⁰¹²³⁴⁵⁶⁷⁸⁹" and "e" not in text:
        text = text.replace("10", "1e", 1)
    assert float(text.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789"))) == pytest.approx(
        value, abs=0, rel=1e-9
    )


def test_global_settings_are_left_alone_and_only_a_plot_without_axes_uses_pyplot():
    pyplot.close(pyplot.figure())  # Choosing a backend changes a setting.
    before, open_figures = dict(mpl.rcParams), pyplot.get_fignums()
    svg_texts(plots.learning_curves(falling_curves(), ax=axes()))
    assert pyplot.get_fignums() == open_figures
    ax = plots.learning_curves(falling_curves())
    assert ax is pyplot.gca() and dict(mpl.rcParams) == before
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("suffix", "start"), [("PNG", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_the_same_plot_gives_the_same_small_file(tmp_path, suffix, start):
    paths = [tmp_path / f"é{index}.{suffix}" for index in range(2)]
    for path in paths:
        plots.save_figure(plots.band(plx.estimate(STUDIES["usual"]), ax=axes()).figure, path)
    first, second = (path.read_bytes() for path in paths)
    assert first == second and first.startswith(start) and len(first) < 150_000


def test_an_unknown_format_leaves_the_file_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"\.png, \.svg or \.pdf"):
        plots.save_figure(plots.figure(), path)
    assert path.read_text() == "mine"


def test_the_colours_are_seaborns_for_the_colour_blind():
    with plots.theme():
        cycle = mpl.rcParams["axes.prop_cycle"].by_key()["color"]
    assert cycle == seaborn.color_palette("colorblind").as_hex()
