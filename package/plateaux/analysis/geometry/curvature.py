"""How often trained networks sit at a minimum, and what their spectra look like."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.inference.limits import proportion, quantile
from plateaux.analysis.statistics.inference.results import Cells, Interval, error_rate, finished
from plateaux.pieces import by_pieces
from plateaux.validate import require_dim, require_dims, type_checked

__all__ = ["hessian_statistics"]

_PER_RUN = ("min_diagonal", "converged", "n_parameters", "n_data", "last_time", "diverged_at")


@type_checked
def hessian_statistics(
    curvature: Any,
    *,
    tolerance: float | Sequence[float] = 1e-8,
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Summarise the Hessians of an ensemble.

    Everything but ``convergence_rate`` is taken over the runs that converged or, if the data has
    no ``converged``, over all that have a finite spectrum; ``n_used`` counts them.

    Parameters
    ----------
    curvature
        The result of `hessian`, or spectra from elsewhere: a DataArray over `dim` and ``mode``, or
        a list with the eigenvalues of each run, in any order. NaN pads a shorter spectrum.
    tolerance
        A curvature is negative below ``-tolerance`` times the run's largest eigenvalue, and flat
        within that distance of 0. A list adds the dimension ``relative_tolerance``.
    dim, confidence_level
        As for `summarize`.

    Returns
    -------
    xarray.Dataset
        With ``_ci`` and ``_confidence``, and as far as the data allows: ``convergence_rate``,
        ``negative_diagonal_rate``, ``negative_eigenvalue_rate`` and ``missed_rate`` (the share of
        runs with a negative eigenvalue whose diagonal shows nothing); the medians of
        ``min_eigenvalue``, ``max_eigenvalue``, their quotient ``relative_min_eigenvalue``,
        ``n_negative``, ``n_flat`` and ``condition_number`` (of the directions that are not flat).
        Without intervals: ``n_parameters``, ``data_per_parameter``, ``n_runs``, ``n_used``,
        ``n_diverged`` and ``n_missing``. A share of no runs is NaN.

    Examples
    --------
    >>> result = hessian_statistics([[-1e-3, 0.5, 2.0], [0.1, 0.4, 1.0]], tolerance=[1e-8, 1e-2])
    >>> result["negative_eigenvalue_rate"].values
    array([0.5, 0. ])
    """
    alpha = error_rate(confidence_level)
    tolerances = _tolerances(tolerance)
    data = _as_curvature(curvature, dim)
    summarise = partial(_summarise, tolerances=tolerances, dim=dim, alpha=alpha)
    result = by_pieces(summarise, data, whole=[dim, "mode"], growth=4)
    if np.ndim(tolerance) == 0:
        result = result.squeeze("relative_tolerance")
    return finished(result, "hessian_statistics", data, confidence_level)


def _tolerances(tolerance: Any) -> np.ndarray:
    values = np.atleast_1d(tolerance)
    numbers = values.dtype.kind in "iuf" and values.ndim == 1
    if not (numbers and 0 < len(set(values)) == len(values) and all((values >= 0) & (values < 1))):
        raise ValueError(
            f"tolerance={tolerance!r} must be a number from 0 to below 1, such as 1e-8, "
            "or a list of distinct ones."
        )
    return values.astype(float)


def _as_curvature(data: Any, dim: str) -> xr.Dataset:
    if isinstance(data, list | tuple | np.ndarray):
        spectra = [np.asarray(spectrum) for spectrum in data]
        if not spectra or any(one.ndim != 1 or one.dtype.kind not in "iuf" for one in spectra):
            raise ValueError(
                "Give a list of real eigenvalues for each run, as in [[0.1, 2.0], ...]."
            )
        size = max(map(len, spectra))
        padded = [np.append(one, np.full(size - len(one), np.nan)) for one in spectra]
        data = xr.DataArray(padded, dims=(dim, "mode"))
    require_dim(data, dim)
    if isinstance(data, xr.DataArray):
        if data.ndim == 2 and "mode" not in data.dims and data.name != "hessian_diagonal":
            data = data.rename({other: "mode" for other in data.dims if other != dim})
        data = data.to_dataset(name="hessian_eigenvalues")
    if "hessian_eigenvalues" not in data:
        raise ValueError(
            f"The data has no hessian_eigenvalues, only {list(data)}; call hessian(runs) first."
        )
    require_dims(data["hessian_eigenvalues"], dim, "mode")
    if "min_diagonal" not in data and "hessian_diagonal" in data:
        data = data.assign(min_diagonal=data["hessian_diagonal"].min("parameter"))
    return data[["hessian_eigenvalues", *(name for name in _PER_RUN if name in data.variables)]]


def _summarise(data: xr.Dataset, tolerances: np.ndarray, dim: str, alpha: float) -> xr.Dataset:
    spectra = Cells(data["hessian_eigenvalues"], dim, "mode").rows(
        data.variables["hessian_eigenvalues"]
    )
    cells = Cells(data["hessian_eigenvalues"].isel(mode=0, drop=True), dim)
    given = {name: cells.rows(data.variables[name]) for name in _PER_RUN if name in data.variables}
    modes = np.count_nonzero(~np.isnan(spectra), axis=-1)
    finite = (modes > 0) & ~np.isinf(spectra).any(axis=-1)
    ran = finite | ~np.isnan(given.get("last_time", 0.0))
    ran &= ~pd.isna(given.get("converged", ran))  # `where` masks a run, but not its coordinates.
    converged = given.get("converged", ran) == 1
    used = finite & converged
    spectra = np.where(used[..., None], spectra, np.nan)
    lowest, highest = np.fmin.reduce(spectra, axis=-1), np.fmax.reduce(spectra, axis=-1)

    def share(flags: np.ndarray, among: np.ndarray = used) -> Interval:
        return proportion((flags & among).sum(axis=-1), among.sum(axis=-1), alpha)

    def median(values: np.ndarray) -> Interval:
        return quantile(np.where(used, values, np.nan), 0.5, alpha)

    def at_tolerance(tolerance: float) -> dict[str, Interval]:
        margin = tolerance * np.abs(highest)
        sizes, indefinite = np.abs(spectra), lowest < -margin
        flat = sizes <= margin[..., None]
        softest = np.fmin.reduce(np.where(flat, np.nan, sizes), axis=-1)
        found = {
            "negative_eigenvalue_rate": share(indefinite),
            "n_negative": median(np.sum(spectra < -margin[..., None], axis=-1)),
            "n_flat": median(flat.sum(axis=-1)),
            "condition_number": median(np.maximum(highest, -lowest) / softest),
        }
        if "min_diagonal" in given:
            caught = given["min_diagonal"] < -margin
            found |= {
                "negative_diagonal_rate": share(caught),
                "missed_rate": share(~caught, indefinite),
            }
        return found

    results: dict[str, Interval | np.ndarray] = {}
    if "converged" in given:
        results["convergence_rate"] = share(converged, ran)
    each = [at_tolerance(tolerance) for tolerance in tolerances]
    for name, first in each[0].items():
        value, lower, upper, level = (
            np.stack([one[name][i] for one in each], -1) for i in range(4)
        )
        results[name] = Interval(value, lower, upper, level, first.method)
    parameters = np.where(finite, given.get("n_parameters", modes), np.nan)
    results |= {
        "min_eigenvalue": median(lowest),
        "max_eigenvalue": median(highest),
        "relative_min_eigenvalue": median(ratio(lowest, np.abs(highest))),
        "n_parameters": np.fmax.reduce(parameters, axis=-1),
        "n_runs": ran.sum(axis=-1),
        "n_used": used.sum(axis=-1),
        "n_diverged": (ran & ~finite & ~np.isnan(given.get("diverged_at", 0.0))).sum(axis=-1),
        "n_missing": (~ran).sum(axis=-1),
    }
    if "n_data" in given:
        results["data_per_parameter"] = np.fmax.reduce(given["n_data"] / parameters, axis=-1)
    return cells.dataset(results, {"relative_tolerance": tolerances})
