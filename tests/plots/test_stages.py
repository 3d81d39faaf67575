import numpy as np
import pytest
from curve_shapes import T, curves, stairs

from plateaux.plots import stages

SEEDS = curves(
    [stairs([500, 6000], [0, 0.4, 1]), stairs([500], [0, 0.4]), T * np.nan], name="accuracy"
)


def spans(ax):
    return [(x.get_xdata()[0], *x.get_ydata()) for x in ax.lines if x.get_marker() == "_"]


def legend(ax):
    return [text.get_text().replace("\n", " ") for text in ax.figure.legends[0].get_texts()]


@pytest.mark.parametrize(("transition", "timed"), [("last", 1), ("first", 0)])
def test_each_stage_is_drawn_between_its_levels_and_one_is_timed(transition, timed):
    ax = stages(SEEDS, transition=transition)
    expected = [(500, 0, 0.4), (6000, 0.4, 1)]
    np.testing.assert_allclose(spans(ax), [*expected, expected[timed]], atol=1e-9)
    fit = ax.lines[1].get_ydata()
    assert (fit[0], fit[-1], (np.diff(fit) >= 0).all()) == (0, 1, True)


def test_a_run_without_a_time_says_why():
    ax = stages(SEEDS, seed=1)
    assert "stalled" in (ax.get_title(), ax.get_title("left"))
    assert "level that other seeds reach" in legend(ax)
    assert ax.lines[-1].get_ydata()[0] == pytest.approx(1)
    assert [text.get_text() for text in stages(SEEDS, seed=2).texts] == ["this run has no records"]


def test_refusals():
    with pytest.raises(ValueError, match="select one 'lr'"):
        stages(SEEDS.expand_dims(lr=[0.1, 0.2]))
    with pytest.raises(ValueError, match="seed=7"):
        stages(SEEDS, seed=7)
