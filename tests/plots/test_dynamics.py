import numpy as np
from plot_checks import axes, colours, curves, falling_curves, legend, marks

import plateaux as plx
from plateaux import plots

VALUES = falling_curves(window=[100, 500, 2000]).rename(time="lag")


def test_coherence_has_a_colour_for_each_window_even_beside_input_types():
    result = plx.estimate(VALUES.expand_dims(input_type=["tent", "uniform"]), "median")
    found = colours(plots.coherence(result, ax=axes()))
    assert len({found["window = 100"], found["window = 500"], found["window = 2k"]}) == 3
    assert found["tent"] == found["uniform"]


def test_the_peak_stands_beside_the_plateau_for_each_window():
    peak, plateau = (plx.estimate(x, "median") for x in (VALUES.max("lag"), VALUES.min("lag")))
    ax = plots.coherence_peak(peak, plateau, ax=axes())
    for marker, result in (("o", peak), ("s", plateau)):
        expected = np.column_stack([result["window"], result["estimate"]])
        np.testing.assert_allclose(marks(ax, marker), expected)


def test_one_step_size_goes_with_the_displacements_of_several_windows():
    step = plx.estimate(VALUES.sum("window"), "median")
    ax = plots.step_and_displacement(step, plx.estimate(VALUES, "median"), ax=axes())
    assert len({line.get_color() for line in curves(ax)}) == len(curves(ax)) == 4
    assert legend(ax)[0] == "step size ⟨|δw|⟩"
