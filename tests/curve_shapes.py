"""Curves whose answer is known by construction, and short ways to ask about them."""

import numpy as np
import xarray as xr
from scipy.signal import lfilter

import plateaux as plx

T = np.arange(1, 1001) * 10.0


def curves(values, time=T, name="loss", dim="seed", **per_run):
    coords = {"time": time} | {key: (dim, value) for key, value in per_run.items()}
    return xr.DataArray(np.atleast_2d(values), coords, (dim, "time"), name=name)


def noisy(clean, runs=200, size=0.1, correlation=0.0, spikes=0.0):
    rng = np.random.default_rng(0)
    fresh = rng.standard_normal((runs, 100 + np.shape(clean)[-1]))
    noise = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], fresh)[:, 100:]
    return clean * (1 + size * noise) * np.where(rng.random(noise.shape) < spikes, 5, 1)


def one(values, time=T, name="loss", **options):
    return plx.critical_time(curves(values, time, name), **options).isel(seed=0)


def alone(values, time=T, name="loss", **options):
    """Time each run as a condition of its own, so that no other seed helps it."""
    return plx.critical_time(curves(values, time, name, dim="run"), **options)


def share(times, status):
    return float((times["status"] == status).mean())


def step(at, time=T, before=1.0, after=0.1):
    return np.where(time < at, before, after)


def stairs(times, levels, time=T):
    return np.asarray(levels, float)[np.searchsorted(times, time, side="right")]
