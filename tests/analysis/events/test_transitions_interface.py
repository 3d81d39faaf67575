"""Thresholds, invariants, large inputs and refusals of `critical_time`."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import plateaux as plx
from plateaux import pieces

ACCURACY = xr.DataArray(
    [[0.1, 0.96, 0.5, 0.95, np.nan, 0.97, 0.9, 0.99], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]],
    {"seed": [0, 1], "time": np.arange(8) * 10},
    name="acc",
)


@pytest.fixture(scope="module")
def ragged():
    """Transitions, decays and flat runs that end at different times, some with blanks."""
    rng, time = np.random.default_rng(0), np.arange(1, 401) * 5
    at, end = rng.uniform([100, 300], [2500, 3000], (3, 8, 2)).T[..., None]
    values = np.where(time < at, 1, 0.2) * rng.lognormal(0, 0.05, (8, 3, 400))
    values[0] = np.exp(-time / 200)
    values[1, :, 1::3] = np.nan
    values[time > end] = np.nan
    coords = {"seed": np.arange(8), "size": [2, 3, 5], "time": time}
    return xr.DataArray(values, coords, name="train/loss")


@pytest.mark.parametrize(("sustained", "expected"), [(False, 10), (2, 30), (3, np.inf), (True, 70)])
def test_threshold_crossings(sustained, expected):
    times = plx.critical_time(ACCURACY, 0.95, sustained=sustained)
    assert times["critical_time"].values.tolist() == [expected, np.inf]
    assert times["relapsed"].values.tolist() == [True, False]
    assert times["threshold"] == 0.95


def test_a_list_of_thresholds_is_a_dimension():
    times = plx.critical_time(ACCURACY.astype("float32"), [0.7, 0.97])
    assert times["critical_time"].values.tolist() == [[10, 50], [60, np.inf]]
    assert times["resolution"].sel(seed=0).values.tolist() == [10, 20]
    assert times["status"].sel(seed=1).values.tolist() == ["learned", "censored"]


def test_a_threshold_that_no_unnamed_run_reaches():
    at_chance = xr.DataArray([0.02, 0.01, 0.02, 0.01], dims="time")
    assert plx.critical_time(at_chance, 0.95)["status"] == "censored"
    assert plx.critical_time(at_chance, 0.95, "down")["critical_time"] == 0


def test_a_run_does_not_depend_on_the_grids_of_others(ragged):
    together = plx.critical_time(ragged.rename(seed="run"))
    assert {"learned", "no_plateau", "censored"} == set(together["status"].values.ravel())
    for run, size in np.ndindex(8, 3):
        alone = plx.critical_time(ragged.rename(seed="run")[run, size].dropna("time"))
        xr.testing.assert_allclose(alone, together.isel(run=run, size=size))


@given(st.permutations(["seed", "size", "time"]), st.integers(-60, 60))
def test_order_and_scale_do_not_matter(ragged, order, power):
    changed = (ragged * 2.0**power).transpose(*order).isel(time=slice(None, None, -1))
    expected = plx.critical_time(ragged)[["critical_time", "status"]]
    xr.testing.assert_equal(
        plx.critical_time(changed)[list(expected)].transpose("seed", ...), expected
    )


@pytest.mark.parametrize("options", [{}, {"all_transitions": True}, {"threshold": [0.5, 0.1]}])
def test_pieces_of_files_and_dask_arrays_give_the_same(ragged, options, tmp_path, monkeypatch):
    data = ragged.rename("loss")
    expected = plx.critical_time(data, **options)
    data.to_netcdf(tmp_path / "runs.nc")
    monkeypatch.setattr(pieces, "PIECE_BYTES", 30_000)
    with xr.open_dataarray(tmp_path / "runs.nc") as lazy:
        for source in (lazy, data.chunk(seed=3, time=150)):
            xr.testing.assert_identical(plx.critical_time(source, **options), expected)


@pytest.mark.parametrize("name", ["loss", "acc", "reward", None])
@given(data=st.data())
def test_any_numbers_give_a_consistent_result(name, data):
    values = data.draw(arrays(float, st.tuples(st.integers(1, 3), st.integers(1, 30))))
    times = plx.critical_time(xr.DataArray(values, dims=("seed", "time"), name=name))
    learned = times["status"].isin(["learned", "no_plateau"])
    assert (np.isfinite(times["critical_time"]) == learned).all()
    assert (times["critical_time"].isnull() == (times["status"] == "missing")).all()
    assert (times["critical_time"] <= times["last_time"]).values[learned].all()


def test_the_input_is_untouched_and_the_result_can_be_saved(ragged, tmp_path):
    before = ragged.copy(deep=True)
    times = plx.critical_time(ragged.to_dataset())
    xr.testing.assert_identical(ragged, before)
    plx.save(times, tmp_path / "times.nc")
    xr.testing.assert_equal(plx.load(tmp_path / "times.nc"), times)
    assert times.attrs["metric"] == "train/loss"


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (ACCURACY.values, {}, "xarray"),
        (ACCURACY.rename(time="step"), {}, "no 'time' dimension"),
        (ACCURACY[:0], {}, "empty"),
        (ACCURACY.astype(str), {}, "real numbers"),
        (ACCURACY.assign_coords(time=[0] * 8), {}, "repeats"),
        (ACCURACY.assign_coords(time=list("abcdefgh")), {}, "finite numbers"),
        (xr.Dataset({"a": ACCURACY, "b": ACCURACY}), {}, "pass the variable"),
        (ACCURACY, {"direction": "sideways"}, "direction"),
        (ACCURACY, {"threshold": np.nan}, "threshold"),
        (ACCURACY, {"threshold": [0.5, 0.5]}, "distinct"),
        (ACCURACY, {"threshold": []}, "threshold"),
        (ACCURACY, {"threshold": 0.5, "sustained": -1}, "sustained"),
        (ACCURACY, {"threshold": 0.5, "all_transitions": True}, "for detection"),
        (ACCURACY, {"sustained": True}, "needs a threshold"),
        (ACCURACY, {"transition": "second"}, "'last' or 'first'"),
        (ACCURACY, {"transition": "first", "threshold": 0.5}, "leave out threshold"),
        (ACCURACY, {"min_change": 30}, "between 0 and 1"),
        (ACCURACY, {"best": np.inf}, "finite number"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        plx.critical_time(data, **options)


def test_times_keep_the_settings_of_their_runs_so_that_a_clash_shows():
    slow, fast = (
        plx.critical_time(plx.simulate([seed], 2000, learning_rate=rate))
        for seed, rate in enumerate([0.05, 0.1])
    )
    with pytest.raises(ValueError, match=r"learning_rate is 0\.05"):
        plx.combine([slow, fast])


@given(
    st.lists(
        st.lists(st.sampled_from([0, 1, 2, np.nan]), min_size=6, max_size=6), min_size=1, max_size=4
    ),
    st.sampled_from([False, True, 2, 3]),
    st.sampled_from([1, -1]),
)
def test_thresholds_agree_with_a_plain_search(rows, sustained, sign):
    time = np.array([-5, 10, 20, 40, 80, 160])
    data = xr.DataArray(sign * np.array(rows), {"time": time}, ("seed", "time"))
    times = plx.critical_time(data, sign, "down" if sign > 0 else "up", sustained=sustained)
    for seed, row in enumerate(np.array(rows)):
        steps, past = time[~np.isnan(row)], row[~np.isnan(row)] <= 1
        needed = [len(past) - i if sustained is True else sustained or 1 for i in range(len(past))]
        starts = [i for i, n in enumerate(needed) if past[i : i + n].sum() == n]
        found = times.isel(seed=seed)
        assert found["relapsed"] == (past[:-1] & ~past[1:]).any()
        assert np.isfinite(found["critical_time"]) == bool(starts)
        if starts:
            previous = steps[starts[0] - 1] if starts[0] else min(steps[0], 0)
            assert found["critical_time"] == steps[starts[0]]
            assert found["resolution"] == steps[starts[0]] - previous
