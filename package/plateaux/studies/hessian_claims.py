"""The second paper's claims, judged on the result of `hessian` along `hidden_size`."""

import numpy as np
import xarray as xr

from plateaux.analysis.geometry.curvature import hessian_statistics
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
    return Claim("3", "The share with such an entry rises fast with the size.", [check])


def criterion_is_no_minimum(curvature: xr.Dataset) -> Claim:
    indefinite = _at_size(curvature, -1, "negative_eigenvalue_rate")
    name = "converged runs with a negative eigenvalue, at the largest size"
    check = Check(name, indefinite, above=NONE, share=True)
    return Claim("", "A run that meets its criterion may not be at a minimum.", [check])


def diagonal_finds_them(curvature: xr.Dataset) -> Claim:
    missed = _at_size(curvature, -1, "missed_rate")
    check = Check("such runs that it passes, at the largest size", missed, below=LITTLE, share=True)
    return Claim("", "The diagonal test finds such runs (implied).", [check])


def lesions_differ(curvature: xr.Dataset, damage: xr.Dataset) -> Claim:
    """`curvature` and `damage`, from `lesion`, are of one size of network."""
    loss = damage["lesion_loss"].mean("lesion").where(curvature["converged"])
    fails = curvature["min_diagonal"] < -TOLERANCE * curvature["max_eigenvalue"]
    failing, passing = (
        estimate(loss.where(group), "median", confidence_level=JOINT_LEVEL)
        for group in (fails, ~fails)
    )
    name = "loss without one hidden unit, failing ÷ passing runs"
    check = Check(name, joint(np.divide, failing, passing), 1 / ALIKE, ALIKE, outside=True)
    return Claim("", "Runs that fail the test respond differently to lesions (implied).", [check])
