"""Times in tokens, FLOPs or seconds."""

import numpy as np
import pytest
import xarray as xr
from curve_shapes import T, curves, step

import plateaux as plx


@pytest.fixture
def runs():
    """Both batch sizes learn at step 4,000, and the last seed never does."""
    loss = np.array([[step(4000), step(4000), np.ones_like(T)]] * 2)
    runs = xr.Dataset(
        {"loss": (("batch", "seed", "time"), loss)},
        {"batch": [32, 128], "seed": [0, 1, 2], "time": T},
    )
    return runs.assign(tokens_seen=runs["batch"] * runs["time"])


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_every_time_is_in_the_unit_of_the_clock(runs, threshold):
    times = plx.critical_time(runs, threshold, clock="tokens_seen")
    in_steps = plx.critical_time(runs, threshold)
    for name in {"critical_time", "resolution", "last_time", "width"} & set(times):
        np.testing.assert_allclose(times[name], in_steps[name] * runs["batch"])
    assert times["critical_time"].attrs["long_name"] == "critical time (tokens)"
    assert times.attrs["time_unit"] == plx.summarize(times).attrs["time_unit"] == "token"
    xr.testing.assert_equal(
        times, plx.critical_time(runs["loss"], threshold, clock=runs["tokens_seen"])
    )


def test_a_clock_may_be_logged_at_other_steps_and_speed_up(runs):
    flops = (runs["time"] ** 2).where(runs["time"] % 500 == 0).rename("train/FLOPs")
    times = plx.critical_time(runs["loss"], clock=flops)
    assert (times["critical_time"].sel(seed=0) == 4000**2).all()
    assert times.attrs["time_unit"] == "FLOP"


def test_a_clock_may_name_what_the_time_axis_already_counts(runs):
    loss = runs["loss"].assign_coords(time=runs["time"].assign_attrs(time_unit="token"))
    xr.testing.assert_equal(plx.critical_time(loss, clock="tokens"), plx.critical_time(loss))


def test_a_unix_time_counts_from_the_first_record(runs):
    times = plx.critical_time(runs["loss"], clock=(1.7e9 + runs["time"] / 2).rename("wall_time"))
    assert (times["critical_time"].sel(seed=0) == (4000 - 10) / 2).all()
    assert times.attrs["time_unit"] == "second"


@pytest.mark.parametrize(
    ("clock", "message"),
    [
        (lambda runs: "flops", "choose one of"),
        (lambda runs: runs["batch"], "a number for each time"),
        (lambda runs: runs["loss"], "running total"),
        (lambda runs: runs["tokens_seen"] * np.nan, "running total"),
        (lambda runs: runs["tokens_seen"].sel(batch=[32]), "cover all the runs"),
        (lambda runs: runs["tokens_seen"].expand_dims(gpu=2), "select one"),
    ],
)
def test_refusals(runs, clock, message):
    with pytest.raises(ValueError, match=message):
        plx.critical_time(runs, clock=clock(runs))


def test_a_clock_made_from_the_time_axis_does_not_keep_its_unit():
    runs = curves(step(3000)).to_dataset()
    runs["time"].attrs["time_unit"] = "step"
    runs["tokens"] = (512 * runs["time"]).assign_attrs(runs["time"].attrs)
    assert plx.critical_time(runs, clock="tokens").attrs["time_unit"] == "token"


def test_a_clock_goes_on_at_its_mean_rate_after_its_last_record(runs):
    times = plx.critical_time(runs["loss"], clock=runs["tokens_seen"].sel(time=slice(3000)))
    assert (times["critical_time"].sel(seed=0) == 4000 * runs["batch"]).all()
