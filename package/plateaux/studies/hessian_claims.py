"""The second paper's claims, judged on the result of `hessian` along `hidden_size`."""

import numpy as np
import xarray as xr

from plateaux.analysis.geometry.curvature import STATIONARY_WITHIN, hessian_statistics
from plateaux.analysis.statistics.estimation import estimate
from plateaux.studies.verdicts import (
    ALIKE,
    ALL,
    JOINT_LEVEL,
    LEVEL,
    LITTLE,
    NONE,
    Check,
    Claim,
    Effect,
    effect,
    joint,
)

ENOUGH_UNITS = 4
TOLERANCE = 1e-8


def all_converge(curvature: xr.Dataset) -> Claim:
    larger = hessian_statistics(curvature.sel(hidden_size=slice(ENOUGH_UNITS, None)))
    worst = larger.isel(larger["convergence_rate"].argmin(...))
    name = "runs that converge, at the worst such size"
    check = Check(name, effect(worst, "convergence_rate"), above=ALL, share=True)
    return Claim("2", f"From {ENOUGH_UNITS} hidden units on, all runs converge.", [check])


def _at_size(curvature: xr.Dataset, position: int, name: str, level: float = LEVEL) -> Effect:
    one_size = curvature.sortby("hidden_size").isel(hidden_size=position)
    result = hessian_statistics(one_size, tolerance=TOLERANCE, confidence_level=level)
    return effect(result, name, "n_used")


def smallest_passes(curvature: xr.Dataset) -> Claim:
    failing = _at_size(curvature, 0, "negative_diagonal_rate")
    check = Check("converged runs with one", failing, below=NONE, share=True)
    return Claim("3", "The smallest network never has a negative diagonal entry.", [check])


def failures_rise(curvature: xr.Dataset) -> Claim:
    largest, smallest = (
        _at_size(curvature, position, "negative_diagonal_rate", JOINT_LEVEL) for position in (-1, 0)
    )
    rise = joint(np.subtract, largest, smallest)
    check = Check("share at the largest size − at the smallest", rise, above=LITTLE, share=True)
    return Claim("3", "The share with a negative diagonal entry rises fast with the size.", [check])


def criterion_is_no_minimum(curvature: xr.Dataset) -> Claim:
    minima = _at_size(curvature, -1, "minimum_rate")
    name = "converged runs with no gradient and no negative eigenvalue, at the largest size"
    check = Check(name, minima, below=ALL, share=True)
    return Claim("", "A run that meets its criterion may not be at a minimum.", [check])


def diagonal_finds_them(curvature: xr.Dataset) -> Claim:
    missed = _at_size(curvature, -1, "missed_rate")
    check = Check("such runs that it passes, at the largest size", missed, below=LITTLE, share=True)
    return Claim("", "The diagonal test finds the runs with a negative eigenvalue.", [check])


def passing_shows_a_minimum(curvature: xr.Dataset, gain: xr.DataArray) -> Claim:
    """`gain` is the factor by which more training lowers the loss of the smallest networks."""
    smallest = curvature.sortby("hidden_size").isel(hidden_size=0)
    passes = smallest["converged"] & ~_has_negative_eigenvalue(smallest)
    moving = _at_size(curvature, 0, "nonstationary_rate")
    further = estimate(gain.where(passes), "median")
    checks = [
        Check(
            "converged runs with a gradient, at the smallest size", moving, below=LITTLE, share=True
        ),
        Check("their loss ÷ that after further training", further, below=ALIKE),
    ]
    return Claim("", "A run with no negative eigenvalue is at a minimum.", checks)


def _has_negative_eigenvalue(curvature: xr.Dataset) -> xr.DataArray:
    return curvature["min_eigenvalue"] < -TOLERANCE * curvature["max_eigenvalue"]


def loss_without_a_unit(damage: xr.Dataset) -> xr.DataArray:
    """Return each run's mean over its lesions, from the result of `lesion`."""
    return damage["lesion_loss"].mean("lesion")


def at_a_minimum(curvature: xr.Dataset) -> xr.DataArray:
    stationary = curvature["newton_distance"] <= STATIONARY_WITHIN
    return stationary & ~_has_negative_eigenvalue(curvature)


def lesions_differ(stopped: xr.DataArray, minima: xr.DataArray) -> Claim:
    """Compare the loss after a lesion in runs that were stopped, and in runs at a minimum."""
    medians = (estimate(loss, "median", confidence_level=JOINT_LEVEL) for loss in (stopped, minima))
    name = "loss without one hidden unit, stopped runs ÷ minima under weight decay"
    check = Check(name, joint(np.divide, *medians), 1 / ALIKE, ALIKE, outside=True)
    return Claim("", "A lesion’s effect depends on whether the run is at a minimum.", [check])
