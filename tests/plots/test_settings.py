import numpy as np
import pytest
import xarray as xr
from plot_checks import assert_tidy, axes, legend, marks

import plateaux as plx
from plateaux import plots

LABELS = {"decay": [1, 0], "lr": [0.1, 0.2, 0.4], "seed": range(3)}
NEVER = np.inf
WITH_DECAY = [[800, 900, 950], [400, 500, NEVER], [90, 100, 110]]
WITHOUT = [[NEVER] * 3, [700, NEVER, NEVER], [np.nan] * 3]
TIME = xr.DataArray([WITH_DECAY, WITHOUT], LABELS)
TIMES = plx.event_times(TIME, last_time=1000)


def search():
    settings = {"lr": ("condition", [0.1, 0.01, 0.3]), "opt": ("condition", ["a", "b", "a"])}
    time = xr.DataArray([[100], [NEVER], [300]], settings, ("condition", "seed"))
    return plx.event_times(time, last_time=1000)


def test_each_cell_of_a_grid_gives_its_median_and_how_many_learned():
    ax = plots.phase_diagram(plx.summarize(TIMES), ax=axes())
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {
        (0.5, 0.5): "0/3",
        (1.5, 0.5): "1/3",
        (0.5, 1.5): "900",
        (1.5, 1.5): "500\n2/3",
        (2.5, 1.5): "100",
    }
    assert ax.collections[-1].get_array().tolist() == [[None] * 3, [900, 500, 100]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("lr", "decay")
    assert_tidy(ax)


def test_a_grid_in_which_nothing_learns_has_no_colour_bar():
    ax = plots.phase_diagram(plx.event_times(TIME * NEVER, last_time=1000), ax=axes())
    assert len(ax.figure.axes) == 1 and "median not reached" in legend(ax)


def test_a_search_has_a_mark_for_each_trial():
    ax = plots.phase_diagram(search(), "lr", "opt", ax=axes())
    assert ax.collections[0].get_offsets().tolist() == [[0.1, 0], [0.3, 0]]
    assert marks(ax, "x") == [[0.01, 1]]


@pytest.mark.parametrize(
    ("times", "message"),
    [(TIMES.isel(decay=0), "two settings that vary"), (TIMES.expand_dims(a=[1, 2]), "varies too")],
)
def test_other_than_two_settings_are_refused(times, message):
    with pytest.raises(ValueError, match=message):
        plots.phase_diagram(times, ax=axes())


def test_runs_stand_at_their_time_or_else_hollow_at_their_end():
    ax = plots.run_times(search(), "lr", ax=axes())
    assert marks(ax, "o") == [[0.1, 100], [0.3, 300]]
    assert marks(ax, "^", hollow=True) == [[0.01, 1000]]
    assert_tidy(ax)


def test_cells_give_medians_as_sentences_do():
    time = xr.DataArray([[[225], [135]], [[1234], [23_457]]], dims=("decay", "lr", "seed"))
    ax = plots.phase_diagram(plx.event_times(time), "lr", "decay", ax=axes())
    assert [text.get_text() for text in ax.texts] == ["225", "135", "1,234", "23,457"]
