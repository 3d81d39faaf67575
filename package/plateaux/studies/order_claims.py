"""The first paper's claims about the order of the input: its Figures 8 and 9, and a conjecture."""

from itertools import product

import numpy as np
import xarray as xr
from scipy import signal

from plateaux.analysis.geometry.movement import oblique_share, on_plateau
from plateaux.analysis.statistics.comparison import compare
from plateaux.analysis.statistics.estimation import estimate
from plateaux.studies.design import RATE
from plateaux.studies.ensemble import Ensemble
from plateaux.studies.verdicts import (
    ALIKE,
    JOINT_LEVEL,
    LEVEL,
    LITTLE,
    MOST,
    MUCH,
    Check,
    Claim,
    Effect,
    effect,
    joint,
)

_BANDS = 8


def speedup(times: xr.Dataset, faster: str, baseline: str, level: float = LEVEL) -> Effect:
    pair = times.sel(input_type=[faster, baseline])
    result = compare(pair, "input_type", baseline, confidence_level=level)
    return effect(result.sel(input_type=faster), "speedup")


def _log_share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Factors multiply, so their shares are those of their logarithms. No gain has no shares."""
    return np.where(whole > 1, np.log(part) / np.log(whole), np.nan)


def order_share(times: xr.Dataset) -> Effect:
    """Return how much of the speed-up of tent over uniform input is lost by shuffling."""
    order = speedup(times, "tent", "shuffled", JOINT_LEVEL)
    return joint(_log_share, order, speedup(times, "tent", "uniform", JOINT_LEVEL))


def spectrum(inputs: xr.DataArray) -> xr.DataArray:
    """Return each run's power in `_BANDS` equal bands of frequency, from its periodogram."""
    series = inputs.transpose(..., "time")
    frequency, power = signal.periodogram(series.values, axis=-1)
    by_frequency = series.isel(time=0, drop=True).expand_dims(frequency=frequency[1:], axis=-1)
    bands = by_frequency.copy(data=power[..., 1:]).coarsen(frequency=(len(frequency) - 1) // _BANDS)
    return bands.mean().rename("power").drop_attrs().assign_attrs(long_name="power of the input")


def density(inputs: xr.DataArray) -> xr.DataArray:
    """Return each run's density in `_BANDS` equal parts of [0, 1]."""
    centres = (np.arange(_BANDS) + 0.5) / _BANDS
    within = abs(inputs - xr.DataArray(centres, {"x": centres})) < 0.5 / _BANDS
    shares = (within.mean("time") * _BANDS).rename("density").drop_attrs()
    return shares.assign_attrs(long_name="density of the input")


def inputs_agree(inputs: xr.DataArray) -> Claim:
    """`inputs` has every value that the networks saw, along ``r`` and ``input_type``."""
    checks = []
    for measure, along in (density(inputs), "x"), (spectrum(inputs), "frequency"):
        tent, uniform = (measure.sel(input_type=name, drop=True) for name in ("tent", "uniform"))
        ratios = estimate(tent / uniform, "median")
        for r, place in product(ratios["r"].values, ratios[along].values):
            name = f"{measure.name} at {along} = {place:.2f} and r = {r:g}, tent ÷ uniform"
            checks.append(Check(name, ratios.sel({"r": r, along: place}), 1 / ALIKE, ALIKE))
    return Claim("8", "Tent-map and random input agree in density and spectrum.", checks)


def tent_is_faster(times: xr.Dataset) -> Claim:
    check = Check("speed-up over uniform input", speedup(times, "tent", "uniform"), above=MUCH)
    return Claim("8", "Tent-map input learns much faster than random input.", [check])


def order_is_the_cause(times: xr.Dataset) -> Claim:
    checks = [
        Check("share of the speed-up due to order", order_share(times), above=0.5, share=True),
        Check("speed-up over reversed input", speedup(times, "tent", "reversed"), above=MUCH),
    ]
    return Claim("8", "The cause is short-time correlation, not density or spectrum.", checks)


def cosines_differ(ensemble: Ensemble) -> Claim:
    """Compare the two runs of a seed over the same steps, while neither has learned."""
    share = on_plateau(oblique_share(ensemble.runs), ensemble.critical.min("input_type"))
    ratio = share.sel(input_type="tent", drop=True) / share.sel(input_type="uniform", drop=True)
    name = "steps with |α| < 0.5 on the plateau, tent ÷ uniform"
    check = Check(name, estimate(ratio, "median"), 1 / ALIKE, ALIKE, outside=True)
    return Claim("9", "The direction cosines differ between the two inputs.", [check])


def order_effect_vanishes(times: xr.Dataset) -> Claim:
    """No finite rate can show a limit, so ask whether little is left, and that still shrinks."""
    lowest, second = np.sort(times["learning_rate"].values)[:2].tolist()
    slow, next_up, usual = (
        speedup(times.sel(learning_rate=rate), "tent", "shuffled", JOINT_LEVEL)
        for rate in (lowest, second, RATE)
    )
    left = f"share of the effect of order left at 1/{RATE / lowest:g} of the rate"
    kept = f"share of it kept from 1/{RATE / second:g} to 1/{RATE / lowest:g} of the rate"
    checks = [Check(left, joint(_log_share, slow, usual), below=LITTLE, share=True)]
    if slow["estimate_ci"].sel(ci_bound="lower") > 1:  # Or else there is nothing to shrink.
        checks.append(Check(kept, joint(_log_share, slow, next_up), below=MOST, share=True))
    return Claim("", "The effect of order fades as the learning rate goes to 0.", checks)
