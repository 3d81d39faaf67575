import numpy as np
import pytest
import xarray as xr

import plateaux as plx
from plateaux import pieces

TIME = np.arange(1, 101) * 10
CRITICAL = xr.DataArray([[300, 500, np.inf], [200, 700, 400]], {"r": [1.5, 2], "seed": [7, 8, 9]})
CLOCK = xr.DataArray(TIME, {"time": TIME}).broadcast_like(CRITICAL).rename("clock")


def test_the_mean_of_aligned_runs_keeps_the_step():
    loss = xr.where(CLOCK < CRITICAL, 1.0, 0.25).rename("loss")
    aligned = plx.align(loss, plx.critical_time(loss))
    assert aligned.sel(lag=[-10, 0]).mean(["r", "seed"]).values.tolist() == [1, 0.25]
    assert aligned.sel(r=1.5, seed=9).isnull().all()
    assert aligned.notnull().sum() == 5 * len(TIME)
    xr.testing.assert_equal(aligned["critical_time"].reset_coords(drop=True), CRITICAL)


def test_lags_between_records_and_across_blanks_are_interpolated():
    aligned = plx.align(CLOCK.where(CLOCK % 30 == 0), CRITICAL + 3, before=50, after=25, step=2.5)
    expected = (CRITICAL + 3 + aligned["lag"]).where(np.isfinite(CRITICAL))
    assert aligned["lag"].values[[0, -1]].tolist() == [-50, 25]
    np.testing.assert_allclose(aligned, expected)


def test_runs_are_paired_by_label():
    expected = plx.align(CLOCK, CRITICAL, before=0, after=0)
    shuffled = CRITICAL.isel(seed=[2, 0, 1]).T
    xr.testing.assert_equal(plx.align(CLOCK, shuffled, before=0, after=0), expected)
    for data, times in ((CLOCK.sel(r=2), CRITICAL), (CLOCK, CRITICAL.sel(r=2))):
        xr.testing.assert_equal(plx.align(data, times, before=0, after=0), expected.sel(r=2))


def test_a_dataset_with_sparse_weights_and_other_variables():
    weights = CLOCK[..., ::10].rename(time="weights_time")
    aligned = plx.align(xr.Dataset({"a": CLOCK, "weights": weights, "b": CRITICAL}), CRITICAL)
    assert set(aligned.dims) == {"r", "seed", "lag"}
    np.testing.assert_allclose(aligned["weights"].sel(lag=0), aligned["a"].sel(lag=0))
    np.testing.assert_equal(aligned["b"].values, CRITICAL.values)


def test_logarithmic_steps_do_not_multiply():
    time = np.geomspace(1, 1e9, 50)
    aligned = plx.align(xr.DataArray(time, {"time": time}), xr.DataArray(1e5))
    assert aligned.sizes["lag"] <= 8 * 50 + 1
    assert aligned.sel(lag=0) == pytest.approx(1e5)


def test_pieces_give_the_same(monkeypatch):
    expected = plx.align(CLOCK, CRITICAL)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1000)
    xr.testing.assert_identical(plx.align(CLOCK.chunk(time=30), CRITICAL.chunk()), expected)


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (CRITICAL[:, :2], {}, "differ in their labels"),
        (CRITICAL.values, {}, "labelled times"),
        (CRITICAL, {"before": -1}, "not negative"),
        (CRITICAL, {"step": 0}, "no lags"),
        (CRITICAL, {"step": 1e-9}, "raise step"),
    ],
)
def test_refusals(times, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        plx.align(CLOCK, times, **options)


def test_true_and_false_are_labels_like_any_other():
    coords = {"warm_up": [True, False], "seed": [0], "time": np.arange(1, 101)}
    loss = xr.DataArray(1 - 0.9 * (coords["time"] >= np.array([[[40]], [[70]]])), coords)
    aligned = plx.align(loss, plx.critical_time(loss).isel(warm_up=[1, 0]), before=1, after=0)
    np.testing.assert_allclose(aligned.squeeze(), [[1, 0.1]] * 2)
