import numpy as np
import pytest
from curve_shapes import T, curves, noisy, share, step

import plateaux as plx
from plateaux.analysis.events import peak_times
from plateaux.analysis.events.peak_times import peak_time


def bump(at, width=800, time=T):
    return np.exp(-(((time - at) / width) ** 2))


@pytest.mark.parametrize("time", [T, np.arange(1, 9) * 1000.0, np.geomspace(30, 3e5, 21)])
def test_a_clean_peak_is_timed_to_the_record(time):
    found = peak_time(curves(time * np.exp(-time / 3000), time, "norm")).squeeze()
    assert found["critical_time"] == pytest.approx(3000)
    assert found["peak_level"] == pytest.approx(3000 / np.e)


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_a_noisy_peak_after_a_higher_start_and_among_spikes(correlation):
    clean = 1 + 9 * np.exp(-T / 100) + 2 * bump(6000)
    times = peak_time(curves(noisy(clean, 100, 0.05, correlation, spikes=0.002)))
    assert (abs(times["critical_time"] - 6000) <= 300).mean() >= 0.95


@pytest.mark.parametrize("correlation", [0, 0.8])
@pytest.mark.parametrize(
    "clean", [np.ones_like(T), 1 + T / 1000, 1 + 1000 / T, step(5000, T, 1, 2)]
)
def test_curves_that_do_not_rise_and_fall_are_censored(clean, correlation):
    assert share(peak_time(curves(noisy(clean, 100, 0.02, correlation))), "censored") >= 0.9


@pytest.mark.parametrize("records", [7, 12, 20])
def test_a_few_records_of_noise_rarely_make_a_peak(records):
    assert share(peak_time(curves(noisy(np.ones(records)), T[:records])), "censored") >= 0.9


def test_a_ripple_is_no_peak_but_a_modest_fall_is(monkeypatch):
    data = curves([np.minimum(T / 5000, 1) + size * bump(6000, 300) for size in (0.03, 0.08)])
    assert peak_time(data)["critical_time"].values.tolist() == [np.inf, 6000]
    monkeypatch.setattr(peak_times, "LEAST_PROMINENCE", 2 * peak_times.LEAST_PROMINENCE)
    assert share(peak_time(data), "censored") == 1


def test_peaks_are_times_on_any_clock_with_blanks_and_missing_runs():
    values = np.array([bump(3000), np.where(T % 500 == 0, bump(4000), np.nan), T * np.nan])
    norm = curves(values, name="norm")
    times = peak_time(norm, clock=(norm["time"] * 8).rename("tokens"))
    np.testing.assert_equal(times["critical_time"].values, [24_000, 32_000, np.nan])
    np.testing.assert_equal(times["resolution"].values, [80, 4000, np.nan])
    assert times["status"].values.tolist() == ["learned", "learned", "missing"]
    assert plx.summarize(times)["n_learned"] == 2


def test_a_faint_peak_of_a_long_run_is_found_by_a_wide_window():
    time = np.arange(1.0, 20_001)
    times = peak_time(curves(noisy(1 + 0.3 * bump(12_000, 1500, time), 10, 0.2), time))
    np.testing.assert_allclose(times["critical_time"], 12_000, rtol=0.04)


def test_a_run_that_is_averaged_first_is_timed_at_the_middle_of_a_block(monkeypatch):
    monkeypatch.setattr(peak_times, "_MOST_RECORDS", 200)
    assert peak_time(curves(bump(3030)))["critical_time"] == 3030


def test_the_noise_of_a_moving_mean_is_that_of_the_closed_form():
    means = peak_times._MovingMeans(noisy(np.ones(50_000), 1, 0.2))
    assert peak_times._noise(means, 9, 50_000) == pytest.approx(0.2 / 3, rel=0.06)
