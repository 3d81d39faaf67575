import numpy as np
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from plot_checks import axes, falling_curves

import plateaux as plx
from plateaux import plots


def lines(ax, name):
    return next(one for one in ax.collections if one.get_label() == f"_{name}").get_segments()


def test_every_run_has_a_cell_and_its_mark_stands_at_its_time():
    loss = falling_curves(3, opt=["a", "b"])
    times = plx.critical_time(loss)
    ax = plots.runs(loss, times, xscale="linear", ax=axes())
    pairs = zip(lines(ax, "judged curve"), lines(ax, "time"), strict=True)
    found = [np.interp(mark[0, 0], curve[[0, -1], 0], [200, 20_000]) for curve, mark in pairs]
    np.testing.assert_allclose(found, times["critical_time"].values.ravel(), rtol=0.02)


def test_runs_that_did_not_learn_say_what_became_of_them_and_missing_ones_have_no_cell():
    loss = falling_curves(4).transpose("seed", "time")
    loss[1], loss[2], loss[3] = 1, xr.where(loss["time"] < 600, 1, np.inf), np.nan
    ax = plots.runs(loss, plx.critical_time(loss), ax=axes())
    assert [text.get_text() for text in ax.texts][1:] == ["1: not yet", "2: diverged"]


@pytest.mark.parametrize("seeds", [1, 2, 3, 5, 14])
def test_long_names_are_whole_and_collide_with_nothing(seeds):
    names = [f"adamw_n30_k3_m{size}_H512_wd1e00_lr1e-03__free" for size in range(100, 500, 100)]
    loss = falling_curves(seeds, condition=names)
    ax = plots.runs(loss, plx.critical_time(loss), ax=axes())
    assert set(names) <= {text.get_text().replace("\n", "") for text in ax.texts}
    FigureCanvasAgg(ax.figure).draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 and box.x1 <= ax.figure.bbox.x1 for box in boxes)


def test_a_long_sparse_log_keeps_its_step_in_place():
    time = np.arange(1, 50_001)
    loss = xr.DataArray(np.where(time < 20_000, 2.0, 1.0), {"time": time}, name="loss")
    (curve,) = lines(plots.runs(loss.where(time % 97 == 0), ax=axes()), "judged curve")
    x, y = curve.T
    assert len(x) < 80 and x[y > y.mean()].min() / x.max() == pytest.approx(0.4, abs=0.01)


def test_too_many_runs_are_refused():
    with pytest.raises(ValueError, match="fewer seeds"):
        plots.runs(falling_curves(2001), ax=axes())
