"""All that a report says of Hessians."""

from typing import NamedTuple

import xarray as xr

from plateaux.analysis.cells import latest
from plateaux.analysis.geometry.curvature import hessian_statistics
from plateaux.analysis.geometry.hessians import as_hessians, last_hessians, only_hessians
from plateaux.analysis.statistics.estimation import estimate

TOLERANCES = [1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2]
USUAL, LOOSE = 1e-8, 1e-4

_MOST_EIGENVALUES = 20_000_000  # that are read for the median spectra


class Minima(NamedTuple):
    """The `hessians`, and their statistics. What they do not allow is an empty Dataset."""

    hessians: xr.Dataset
    by_tolerance: xr.Dataset  # `hessian_statistics` of each run's last Hessian
    spectra: xr.Dataset  # the median of each of its eigenvalues
    course: xr.Dataset  # `hessian_statistics` along time


def find_minima(data: xr.Dataset, confidence_level: float) -> Minima:
    """Judge the Hessians that `data` holds."""
    hessians, spectra, course = as_hessians(data), xr.Dataset(), xr.Dataset()
    last = latest(hessians) if only_hessians(data) else last_hessians(data)
    if "hessian_eigenvalues" in last and last["hessian_eigenvalues"].size <= _MOST_EIGENVALUES:
        values = last["hessian_eigenvalues"].compute()
        values = values.where(last["converged"] == 1) if "converged" in last else values
        spectra = estimate(values, "median", confidence_level=confidence_level)
    if hessians.sizes.get("time", 1) > 1:
        course = hessian_statistics(hessians, confidence_level=confidence_level)
    shares = hessian_statistics(last, tolerance=TOLERANCES, confidence_level=confidence_level)
    return Minima(hessians, shares, spectra, course)
