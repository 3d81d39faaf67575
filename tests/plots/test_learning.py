import numpy as np
import pytest
import xarray as xr
from plot_checks import axes, curves, falling_curves, legend, marks

import plateaux as plx
from plateaux import plots


def one_run(values, **coords):
    time = np.arange(1, len(values) + 1) * 10
    return xr.DataArray([values], {"seed": [0], "time": time, **coords}, ("seed", "time"), "loss")


def test_each_dot_stands_on_its_own_run_whatever_the_order_of_labels_and_dimensions():
    loss = falling_curves(3, opt=["a", "b"])
    times = plx.critical_time(loss)
    shuffled = times.isel(seed=[2, 0, 1], opt=[1, 0])
    ax = plots.learning_curves(loss.transpose("time", "seed", "opt"), shuffled, ax=axes())
    at = times["critical_time"].transpose("opt", "seed")
    expected = np.column_stack([at.values.ravel(), loss.sel(time=at).values.ravel()])
    np.testing.assert_allclose(marks(ax, "o"), expected)


def test_times_of_the_whole_study_serve_for_a_part():
    loss = falling_curves(4, opt=["a", "b"])
    times = plx.critical_time(loss)
    ax = plots.learning_curves(loss.sel(opt="b"), times, seeds=[3], ax=axes())
    assert [x for x, _ in marks(ax, "o")] == [times["critical_time"].sel(opt="b", seed=3)]


def test_sparse_records_are_joined():
    (line,) = curves(plots.learning_curves(one_run([3, np.nan, 2, np.nan, 1]), ax=axes()))
    assert line.get_xydata().tolist() == [[10, 3], [30, 2], [50, 1]]


@pytest.mark.parametrize(
    "run",
    [one_run([3, 2, np.inf, 2, 1]), one_run([3, 2, np.nan, 2, 1], diverged_at=("seed", [30]))],
)
def test_a_divergence_breaks_the_line_and_is_marked(run):
    ax = plots.learning_curves(run, ax=axes())
    np.testing.assert_array_equal(curves(ax)[0].get_ydata(), [3, 2, np.nan, 2, 1])
    assert marks(ax, "X") == [[30, 2]]
    assert legend(ax) == ["diverged"]


def test_a_blow_up_does_not_flatten_the_other_runs():
    loss = falling_curves(2)
    loss.loc[{"seed": 1}] = np.geomspace(1e30, 1e300, 100)
    assert 1 < plots.learning_curves(loss, ax=axes()).get_ylim()[1] < 2


def test_a_long_curve_is_thinned_but_keeps_its_spikes_and_ends():
    values = np.ones(100_000)
    values[[31_415, 70_001]] = 5, 0.5
    (line,) = curves(plots.learning_curves(one_run(values), ax=axes()))
    points = line.get_xydata().tolist()
    assert len(points) < 700
    assert all(p in points for p in ([10, 1], [314_160, 5], [700_020, 0.5], [1_000_000, 1]))


def test_a_missing_run_gives_its_place_to_the_next():
    loss = falling_curves(4)
    ax = plots.learning_curves(loss.where(loss["seed"] > 0), seeds=2, ax=axes())
    drawn = [line.get_ydata() for line in curves(ax)]
    np.testing.assert_allclose(drawn, loss.sel(seed=[1, 2]).transpose("seed", "time"))


def test_scales_suit_the_values():
    loss = falling_curves()
    assert plots.learning_curves(loss, ax=axes()).get_yscale() == "log"
    assert plots.learning_curves(1 - loss, ax=axes()).get_yscale() == "linear"
    assert plots.learning_curves(1.03 - loss, ax=axes()).get_yscale() == "linear"  # an accuracy
    spread = loss.assign_coords(time=np.geomspace(1, 1e5, 100))
    assert plots.learning_curves(spread, ax=axes()).get_xscale() == "log"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [99]}, "no seed 99"),
        ({"seeds": 0}, "at least 1"),
        ({"seeds": []}, "empty"),
        ({"hue": "colour"}, "not among the conditions"),
        ({"yscale": "cubic"}, "not known"),
        ({"times": plx.event_times([1.0, 2.0])}, "labels along 'seed'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        plots.learning_curves(falling_curves(), ax=axes(), **options)


def test_true_and_false_are_labels_like_any_other():
    loss = falling_curves(9, warmup=[True, False])
    ax = plots.learning_curves(loss, plx.critical_time(loss), ax=axes())
    assert set(legend(ax)) == {"warmup = True", "warmup = False", "critical time", "8 of 9 seeds"}


def test_a_time_outside_the_records_gets_no_dot():
    times = xr.DataArray([2], {"seed": [0]})
    ax = plots.learning_curves(one_run([3, 2, 1]), times, ax=axes())
    assert not marks(ax, "o")
    assert "none of these runs learned" not in legend(ax)


@pytest.mark.parametrize("dtype", [bool, object])
def test_true_and_false_are_labels(dtype):
    loss = falling_curves(2, warm=np.array([True, False], dtype))
    times = plx.critical_time(loss)
    ax = plots.learning_curves(loss, times.isel(warm=[1, 0]), ax=axes())
    assert [x for x, _ in marks(ax, "o")] == times["critical_time"].values.ravel().tolist()


def test_training_curves_are_dotted_in_the_colour_of_their_runs():
    loss = falling_curves(1, opt=["a", "b"])
    ax = plots.learning_curves(loss, training=(loss / 2).rename("train_loss"), ax=axes())
    dotted = [line for line in curves(ax) if line.is_dashed()]
    solid = [line for line in curves(ax) if not line.is_dashed()]
    assert len(dotted) == 2
    for fit, run in zip(dotted, solid, strict=True):
        np.testing.assert_allclose(fit.get_ydata(), run.get_ydata() / 2)
        assert fit.get_color() == run.get_color()
    assert "train_loss" in legend(ax)
