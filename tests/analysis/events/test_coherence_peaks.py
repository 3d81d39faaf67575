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


def sparse_parity(seed, inputs=30, hidden=24, batch=128, window=50, steps=3000):
    """Train a ReLU network on the parity of three bits by minibatches, with a hinge loss."""
    rng = np.random.default_rng(seed)
    weights = rng.uniform(-1, 1, (inputs + 2, hidden)) / inputs**0.5
    first, bias, second = weights[:-2], weights[-2], weights[-1]
    updates, losses = [], []
    for x in rng.choice([-1.0, 1.0], (steps, batch, inputs)):
        y, active = x[:, :3].prod(axis=1), np.maximum(x @ first + bias, 0)
        margin = 1 - y * (active @ second)
        outer = -y * (margin > 0) / batch
        inner = np.outer(outer, second) * (active > 0)
        updates.append(0.1 * np.vstack([x.T @ inner, inner.sum(axis=0), outer @ active]))
        weights -= updates[-1]
        losses.append(np.maximum(margin, 0).mean())
    updates = np.reshape(updates, (-1, window, weights.size))
    path, net = np.linalg.norm(updates, axis=2).sum(axis=1), np.linalg.norm(updates.sum(1), axis=1)
    measures = {
        "loss": np.reshape(losses, (-1, window)).mean(axis=1),
        "coherence": net / np.where(path > 0, path, np.nan),
        "step_size": path / window,
    }
    coords = {"time": np.arange(window, steps + 1, window), "window": window}
    return xr.Dataset({name: ("time", values) for name, values in measures.items()}, coords)


def test_the_bump_of_minibatch_training_is_found_before_the_weights_rest():
    runs = xr.concat([sparse_parity(seed) for seed in range(4)], "seed")
    assert (runs["coherence"].max("time") > 0.999).all()
    peaks = plx.coherence_peak(runs)
    loss_then = runs["loss"].interp(time=peaks["peak_time"])
    assert ((loss_then > 0.001) & (loss_then < 0.98)).all()
    assert (peaks["peak_coherence"] > peaks["plateau_coherence"]).all()
    solved = runs["time"].where(runs["loss"] < 1e-4).min("time")
    assert (plx.coherence_peak(runs["coherence"])["peak_time"] <= solved).all()


def test_a_condition_may_be_called_window():
    values = coherence(np.where(TIME == 60_000, 0.2, 0.01)).rename(window="coherence_window")
    peaks = plx.coherence_peak(values.expand_dims(window=[8, 16]))
    assert (peaks["peak_time"] == 59_750).all()


def test_a_window_counts_if_the_weights_move_in_its_first_record():
    rising = coherence(np.linspace(0.1, 0.9, len(TIME)), window=1500)
    steps = rising.copy(data=[np.where(TIME <= 100_000, 1.0, 0.0)]).drop_vars("window")
    peak = plx.coherence_peak(xr.Dataset({"coherence": rising, "step_size": steps}))
    assert peak["peak_time"] == 101_000 - 1500 / 2


@pytest.mark.parametrize(("records", "has_ceiling"), [(7, False), (8, True)])
def test_a_ceiling_needs_eight_records(records, has_ceiling):
    values = np.full(len(TIME), np.nan)
    values[:records], values[100] = np.linspace(0.01, 0.012, records), 0.5
    assert plx.coherence_peak(coherence(values))["noise_ceiling"].notnull() == has_ceiling
