import numpy as np
import pytest
import xarray as xr

import plateaux as plx
from plateaux import pieces

TIME = np.arange(1, 301) * 500


def coherence(values, window=500):
    return xr.DataArray(np.atleast_2d(values), {"time": TIME, "window": window}, ("seed", "time"))


def noise(runs):
    return np.abs(np.random.default_rng(0).normal(0, 0.01, (runs, len(TIME))))


def test_a_more_coherent_start_up_is_passed_over():
    values = 0.01 + 0.9 * np.exp(-TIME / 1500) + 0.1 * np.exp(-(((TIME - 60_000) / 2000) ** 2))
    peak = plx.coherence_peak(coherence(values)).isel(seed=0)
    assert peak["peak_time"] == 60_000 - 250
    assert [peak["peak_coherence"], peak["plateau_coherence"]] == pytest.approx([0.11, 0.01], 0.01)


def test_an_early_peak_is_kept():
    values = np.r_[0.3, 0.05, 0.06, 0.2, 0.08, np.full(295, 0.01)]
    assert plx.coherence_peak(coherence(values))["peak_coherence"] == 0.2


def test_noise_rarely_passes_its_ceiling_and_a_peak_does():
    values = noise(1000)
    values[500:, 100] = 0.08
    peaks = plx.coherence_peak(coherence(values))
    clear = peaks["peak_coherence"] > peaks["noise_ceiling"]
    assert 0.005 < clear[:500].mean() <= 0.06
    assert clear[500:].mean() > 0.99


def test_runs_without_records_keep_their_place():
    values = noise(2)
    values[0], values[1, 5:] = np.nan, np.nan
    peaks = plx.coherence_peak(coherence(values))
    assert peaks["peak_time"].isnull().values.tolist() == [True, False]
    assert peaks["noise_ceiling"].isnull().all()


def test_the_tent_map_peaks_at_its_critical_time(monkeypatch):
    runs = plx.simulate(seeds=16, steps=100_000, window=[10, 500, 2000])
    peaks = plx.coherence_peak(runs)
    offset = abs(peaks["peak_time"] - plx.critical_time(runs["loss"])["critical_time"])
    assert offset.sel(window=500).max() <= 1000
    clear = (peaks["peak_coherence"] > peaks["noise_ceiling"]).mean("seed").squeeze()
    assert clear.values == pytest.approx([0, 1, 1], abs=0.2)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 50_000)
    xr.testing.assert_identical(plx.coherence_peak(runs.chunk(time=70)), peaks)


def test_refusals():
    with pytest.raises(ValueError, match="no 'coherence'"):
        plx.coherence_peak(coherence(noise(1)).to_dataset(name="loss"))
    with pytest.raises(ValueError, match="'window'"):
        plx.coherence_peak(coherence(noise(1)).drop_vars("window"))


def test_the_noise_of_the_tent_map_passes_its_ceiling_in_at_most_one_run_of_twenty():
    runs = plx.simulate(seeds=128, steps=150_000, window=[20, 50, 100])
    critical = plx.critical_time(runs)["critical_time"]
    for steady in (runs["time"] < 0.6 * critical, runs["time"] > 2 * critical):
        peaks = plx.coherence_peak(runs["coherence"].where(steady))
        assert (peaks["peak_coherence"] > peaks["noise_ceiling"]).mean() <= 0.05
