import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx


def at_the_start(values, times):
    curves = xr.DataArray(np.c_[values], {"time": [0]}, ("seed", "time"))
    return plx.precursors(curves, times).squeeze()


def test_the_concordance_and_its_variance_are_those_of_r():
    """R: concordance(Surv(time, learned) ~ x, reverse = TRUE)."""
    value, variance = 0.8372093023, 0.0044717432
    time = [30, 50, 50, 70, 90, 100, 100, 40, 100, 60]
    times = plx.event_times(time, [1, 1, 1, 1, 1, 0, 0, 1, 1, 1], 0)
    found = at_the_start([9, 7, 8, 3, 4, 1, 4, 5, 2, 7], times)
    assert found["concordance"] == pytest.approx(value)
    # Wilson's limits are the shares that lie z standard errors from the estimate.
    middle = (10 * value + 0.5) / 11
    trials = middle * (1 - middle) / (variance + 1.5 / 11**2)
    limits = found["concordance_ci"].values
    z = (limits - value) / np.sqrt(limits * (1 - limits) / trials)
    np.testing.assert_allclose(z, stats.norm.interval(0.95), rtol=1e-5)


@pytest.mark.parametrize("n", [7, 64, 300])
def test_without_censoring_it_is_somers_d_with_kendalls_test(n):
    rng = np.random.default_rng(n)
    time, values = rng.integers(1, 12, n), rng.integers(0, 9, n)
    found = at_the_start(values, plx.event_times(time))
    assert found["concordance"] == pytest.approx(0.5 - stats.somersd(time, values).statistic / 2)
    total = abs(np.sum(np.sign(time[:, None] - time) * np.sign(values[:, None] - values))) / 2
    z = stats.norm.isf(stats.kendalltau(time, values, method="asymptotic").pvalue / 2)
    assert found["p_value"] == pytest.approx(2 * stats.norm.sf(z * (total - 1) / total))


@pytest.fixture(scope="module")
def study():
    rng, steps = np.random.default_rng(0), np.arange(0, 2000, 100)
    time = xr.DataArray(rng.integers(10, 19, (2, 12)) * 100, {"lr": [1, 2], "seed": range(12)})
    step = xr.DataArray(steps, {"time": steps})
    noise = (time * step).copy(data=rng.normal(size=(2, 12, 20)))
    runs = xr.Dataset(
        {"norm": noise + time * (step >= 400), "noise": noise, "loss": 1.0 * (step < time)}
    )
    return runs, plx.event_times(time, resolution=100)


def test_only_the_measure_that_knows_early_foretells(study):
    runs, times = study
    found = plx.precursors(runs, times, across="lr")
    np.testing.assert_array_equal(found["foretold_from"], [400, np.nan, np.nan])
    assert found["lead_time"][0] == times["critical_time"].median() - 400
    assert found["concordance"].sel(measure="norm", time=400) == 0
    waiting = (times["critical_time"] > found["time"]).sum(["lr", "seed"])
    np.testing.assert_array_equal(found["n_waiting"][0], waiting)


def test_a_sparse_measure_holds_its_last_value_and_runs_are_matched_by_label(study):
    runs, times = study
    sparse = runs["norm"].where(runs["time"] % 500 == 0).isel(seed=slice(None, None, -1))
    found = plx.precursors(sparse, times, at=[400, 700])["concordance"].sel(measure="norm")
    assert found.dims == ("lr", "time") and (found[:, 0] > 0.1).all() and (found[:, 1] == 0).all()


def test_times_on_another_clock_or_of_other_runs_are_refused(study):
    runs, times = study
    with pytest.raises(ValueError, match="clock"):
        plx.precursors(runs, times.assign_attrs(time_unit="token"))
    with pytest.raises(ValueError, match="differ in their labels"):
        plx.precursors(runs.isel(seed=[0, 1]), times)
    with pytest.raises(ValueError, match="No variable"):
        plx.precursors(runs, times.sel(lr=1, drop=True))


@pytest.mark.parametrize("name", ["window", "coherence_window"])
def test_each_window_of_the_coherence_is_a_measure(name):
    values = np.arange(6.0)[:, None, None] * [1, -1]
    curves = xr.DataArray(values, {"time": [0], name: [5, 50]}, ("seed", "time", name))
    found = plx.precursors(curves.rename("coherence"), plx.event_times([60, 50, 40, 30, 20, 10]))
    assert found["concordance"].squeeze().to_series().to_dict() == {
        "coherence, window 5": 1,
        "coherence, window 50": 0,
    }
