"""How often trained networks sit at a minimum, and what their spectra look like."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.analysis._arrays import ratio
from plateaux.analysis.geometry.hessians import (
    ENDS,
    as_hessians,
    holds_hessians,
    last_hessians,
    mode_of,
    only_hessians,
)
from plateaux.analysis.statistics.one_sample.binomial import clopper_pearson
from plateaux.analysis.statistics.one_sample.order_statistics import quantile
from plateaux.analysis.statistics.results import Cells, Interval, error_rate, finished
from plateaux.pieces import by_pieces
from plateaux.validate import require_positive, type_checked

__all__ = ["hessian_statistics"]

# Single precision leaves a Newton step of up to 3e-4 at a true minimum.
STATIONARY_WITHIN = 1e-3

_PER_RUN = [*ENDS, "min_diagonal", "eigenvalue_uncertainty", "gradient_norm", "newton_distance"]
_PER_RUN += ["converged", "n_parameters", "n_data", "last_time", "diverged_at"]


@type_checked
def hessian_statistics(
    curvature: Any,
    *,
    tolerance: float | Sequence[float] = 1e-8,
    stationary_within: float = STATIONARY_WITHIN,
    n_parameters: int | None = None,
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Summarise the Hessians of an ensemble.

    A minimum needs a zero gradient and no negative curvature, and both are tested. Everything but
    ``convergence_rate`` is taken over the runs that converged or, if the data has no
    ``converged``, over all that have finite eigenvalues; ``n_used`` counts them.

    Parameters
    ----------
    curvature
        The result of `hessian`; one or a list of results of `model_hessian`; runs that logged
        such; or eigenvalues from elsewhere: a DataArray over `dim` and ``mode``, or a list with
        those of each run, in any order, both ends among them. NaN pads a shorter spectrum.
    tolerance
        A curvature is negative below ``-tolerance`` times the run's largest eigenvalue, and flat
        within that distance of 0, or within its ``eigenvalue_uncertainty`` if that is more.
        A list adds the dimension ``relative_tolerance``.
    stationary_within
        A run is not stationary if its ``newton_distance``, the length of the Newton step as a
        share of that of the weights, is above this.
    n_parameters
        The size of the model, for eigenvalues from elsewhere. Only a spectrum that is known to be
        whole gives ``n_negative``, ``n_flat`` and ``condition_number``.
    dim, confidence_level
        As for `summarize`.

    Returns
    -------
    xarray.Dataset
        With ``_ci`` and ``_confidence``, and as far as the data allows: ``convergence_rate``,
        ``negative_diagonal_rate``, ``negative_eigenvalue_rate``, ``missed_rate`` (the share of
        runs with a negative eigenvalue whose diagonal shows nothing), ``nonstationary_rate`` and
        ``minimum_rate`` (the share that is stationary and has no negative eigenvalue); the medians
        of ``min_eigenvalue``, ``max_eigenvalue``, their quotient ``relative_min_eigenvalue``,
        ``gradient_norm``, ``newton_distance``, ``n_negative``, ``n_flat`` and ``condition_number``
        (of the directions that are not flat). Without intervals: ``n_parameters``,
        ``data_per_parameter``, ``n_runs``, ``n_used``, ``n_whole`` (those with a whole spectrum),
        ``n_diverged`` and ``n_missing``. A share of no runs is NaN.

    References
    ----------
    Asakawa, S. Evaluating layered neural networks with the Hessian matrix (in Japanese; year and
    venue not known to us), for the test on the diagonal. Shares have Clopper–Pearson intervals, and
    medians those of order statistics.

    Examples
    --------
    >>> result = hessian_statistics([[-1e-3, 0.5, 2.0], [0.1, 0.4, 1.0]], tolerance=[1e-8, 1e-2])
    >>> result["negative_eigenvalue_rate"].values
    array([0.5, 0. ])
    """
    alpha = error_rate(confidence_level)
    tolerances = _tolerances(tolerance)
    require_positive(stationary_within=stationary_within, n_parameters=n_parameters)
    data = _needed(as_hessians(curvature, dim), n_parameters)
    summarise = partial(
        _summarise, tolerances=tolerances, within=stationary_within, dim=dim, alpha=alpha
    )
    result = by_pieces(summarise, data, whole=[dim, mode_of(data)], growth=4)
    if np.ndim(tolerance) == 0:
        result = result.squeeze("relative_tolerance")
    if "n_negative" in result and result["n_used"].any() and not result["n_whole"].any():
        counts = ("n_negative", "n_flat", "condition_number")
        result = result.drop_vars([name for name in result if str(name).startswith(counts)])
    within = {"stationary_within": stationary_within} if "newton_distance" in data else {}
    return finished(result, "hessian_statistics", data, confidence_level, **within)


def curvature_overview(data: xr.Dataset, confidence_level: float) -> xr.Dataset:
    """Return the statistics of the Hessians in `data`, if any; for runs, of the last of each."""
    if not holds_hessians(data):
        return xr.Dataset()
    hessians = data if only_hessians(data) else last_hessians(data)
    return hessian_statistics(hessians, confidence_level=confidence_level)


def _tolerances(tolerance: Any) -> np.ndarray:
    values = np.atleast_1d(tolerance)
    numbers = values.dtype.kind in "iuf" and values.ndim == 1
    if not (numbers and 0 < len(set(values)) == len(values) and all((values >= 0) & (values < 1))):
        raise ValueError(
            f"tolerance={tolerance!r} must be a number from 0 to below 1, such as 1e-8, "
            "or a list of distinct ones."
        )
    return values.astype(float)


def _needed(data: xr.Dataset, n_parameters: int | None) -> xr.Dataset:
    """Return the spectra, and what is known of each run."""
    if n_parameters is not None:
        data = data.assign(n_parameters=n_parameters)
    if "hessian_diagonal" in data:
        if "min_diagonal" not in data:
            data = data.assign(min_diagonal=data["hessian_diagonal"].min("parameter"))
        if "n_parameters" not in data:
            data = data.assign(n_parameters=data["hessian_diagonal"].count("parameter"))
    if "hessian_eigenvalues" in data and "eigenvalue_uncertainty" not in data:
        data = data.drop_vars(ENDS, errors="ignore")  # Only model_hessian has runs with ends alone.
    return data[[name for name in ("hessian_eigenvalues", *_PER_RUN) if name in data.variables]]


class _Runs:
    """What is known of each run, in tables of shape (cell, run)."""

    def __init__(self, data: xr.Dataset, dim: str) -> None:
        self.cells, self.spectra = _spectra(data, dim)
        self.given = given = {
            name: self.cells.rows(data.variables[name])
            for name in _PER_RUN
            if name in data.variables
        }
        modes = np.count_nonzero(~np.isnan(self.spectra), axis=-1)
        lowest = np.where(modes > 0, np.fmin.reduce(self.spectra, axis=-1), self[ENDS[0]])
        highest = np.where(modes > 0, np.fmax.reduce(self.spectra, axis=-1), self[ENDS[1]])
        self.finite = np.isfinite(lowest) & np.isfinite(highest)
        self.ran = self.finite | ~np.isnan(given.get("last_time", 0.0))
        # `where` masks a run's variables, but not its coordinates.
        self.ran &= ~pd.isna(given.get("converged", self.ran))
        self.converged = given.get("converged", self.ran) == 1
        self.used = self.finite & self.converged
        self.lowest, self.highest = np.where(self.used, [lowest, highest], np.nan)
        self.parameters = np.where(self.finite, self["n_parameters"], np.nan)
        self.whole = self.used & (modes == self.parameters)
        if (modes > self.parameters).any():
            raise ValueError("A run has more eigenvalues than n_parameters; give the model's size.")

    def __getitem__(self, name: str) -> np.ndarray:
        """Return a variable of `_PER_RUN`, or NaN if the data does not have it."""
        return self.given.get(name, np.full(self.spectra.shape[:-1], np.nan))

    def known(self, name: str) -> np.ndarray:
        return self.used & ~np.isnan(self[name])


def _share(flags: np.ndarray, among: np.ndarray, alpha: float) -> Interval:
    return clopper_pearson((flags & among).sum(axis=-1), among.sum(axis=-1), alpha)


def _median(values: np.ndarray, among: np.ndarray, alpha: float) -> Interval:
    return quantile(np.where(among, values, np.nan), 0.5, alpha)


def _summarise(
    data: xr.Dataset, tolerances: np.ndarray, within: float, dim: str, alpha: float
) -> xr.Dataset:
    runs = _Runs(data, dim)
    results: dict[str, Interval | np.ndarray] = {}
    if "converged" in runs.given:
        results["convergence_rate"] = _share(runs.converged, runs.ran, alpha)
    has_spectra = "hessian_eigenvalues" in data and "n_parameters" in runs.given
    each = [_at_tolerance(runs, one, within, has_spectra, alpha) for one in tolerances]
    results |= {name: _stacked([one[name] for one in each]) for name in each[0]}
    if "newton_distance" in runs.given:
        moving = runs["newton_distance"] > within
        results["nonstationary_rate"] = _share(moving, runs.known("newton_distance"), alpha)

    measures = {
        "min_eigenvalue": runs.lowest,
        "max_eigenvalue": runs.highest,
        "relative_min_eigenvalue": ratio(runs.lowest, np.abs(runs.highest)),
    }
    measures |= {x: runs[x] for x in ("gradient_norm", "newton_distance") if x in runs.given}
    results |= {name: _median(values, runs.used, alpha) for name, values in measures.items()}
    counted = {
        "n_runs": runs.ran,
        "n_used": runs.used,
        "n_whole": runs.whole,
        "n_diverged": runs.ran & ~runs.finite & ~np.isnan(runs.given.get("diverged_at", 0.0)),
        "n_missing": ~runs.ran,
    }
    results |= {name: flags.sum(axis=-1) for name, flags in counted.items()}
    if "n_parameters" in runs.given:
        results["n_parameters"] = np.fmax.reduce(runs.parameters, axis=-1)
        if "n_data" in runs.given:
            results["data_per_parameter"] = np.fmax.reduce(runs["n_data"] / runs.parameters, -1)
    return runs.cells.dataset(results, {"relative_tolerance": tolerances})


def _at_tolerance(
    runs: _Runs, tolerance: float, within: float, has_spectra: bool, alpha: float
) -> dict[str, Interval]:
    """Return the statistics that depend on what counts as negative."""
    margin = np.fmax(tolerance * np.abs(runs.highest), runs["eigenvalue_uncertainty"])
    indefinite = runs.lowest < -margin
    found = {"negative_eigenvalue_rate": _share(indefinite, runs.used, alpha)}
    if has_spectra:
        flat = np.abs(runs.spectra) <= margin[..., None]
        softest = np.fmin.reduce(np.where(flat, np.nan, np.abs(runs.spectra)), axis=-1)
        measures = {
            "n_negative": np.sum(runs.spectra < -margin[..., None], axis=-1),
            "n_flat": flat.sum(axis=-1),
            "condition_number": ratio(np.maximum(runs.highest, -runs.lowest), softest),
        }
        found |= {name: _median(values, runs.whole, alpha) for name, values in measures.items()}
    if "min_diagonal" in runs.given:
        caught, known = runs["min_diagonal"] < -margin, runs.known("min_diagonal")
        found["negative_diagonal_rate"] = _share(caught, known, alpha)
        found["missed_rate"] = _share(~caught, indefinite & known, alpha)
    if "newton_distance" in runs.given:
        at_minimum = ~indefinite & (runs["newton_distance"] <= within)
        found["minimum_rate"] = _share(at_minimum, runs.known("newton_distance"), alpha)
    return found


def _stacked(intervals: list[Interval]) -> Interval:
    """Join intervals along a new last axis."""
    *numbers, methods = zip(*intervals, strict=True)
    value, lower, upper, confidence = (np.stack(x, axis=-1) for x in numbers)
    return Interval(value, lower, upper, confidence, methods[0])


def _spectra(data: xr.Dataset, dim: str) -> tuple[Cells, np.ndarray]:
    """Return the cells of `data`, and its eigenvalues as (cell, run, mode); NaN if it has none."""
    if "hessian_eigenvalues" not in data:
        cells = Cells(data[ENDS[0]], dim)
        return cells, np.full((*cells.rows(data.variables[ENDS[0]]).shape, 1), np.nan)
    spectra, mode = data["hessian_eigenvalues"], mode_of(data)
    cells = Cells(spectra.isel({mode: 0}, drop=True), dim)
    return cells, Cells(spectra, dim, mode).rows(spectra.variable)
