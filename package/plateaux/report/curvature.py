"""The statistics of Hessians, in tables. Nothing here needs Matplotlib."""

import xarray as xr

from plateaux.analysis.findings import phrases as say
from plateaux.analysis.findings.curvature import curvature_findings, is_bound
from plateaux.analysis.wording import describe, describe_share
from plateaux.report.document import Table
from plateaux.report.tabulation import Column, counted, tabulate

__all__ = ["curvature_findings", "curvature_tables"]

_SHARES = {
    "converged": "convergence_rate",
    "negative diagonal entry": "negative_diagonal_rate",
    "negative eigenvalue": "negative_eigenvalue_rate",
    "missed by the diagonal": "missed_rate",
}


def curvature_tables(statistics: xr.Dataset) -> list[Table]:
    """Return the shares, gradients and spectra of `hessian_statistics`, at its last time."""
    statistics = say.latest(statistics)
    used = "converged runs" if "convergence_rate" in statistics else "runs with a finite Hessian"
    tables = [table(statistics, used) for table in (_tests, _gradients, _spectra)]
    return [table for table in tables if table and table.rows]


def _share(name: str) -> Column:
    return lambda cell: describe_share(cell, name)


def _median(name: str, interval: bool = False) -> Column:
    return lambda cell: describe(cell, name, interval=interval)


def _tests(statistics: xr.Dataset, used: str) -> Table:
    columns = {"runs": counted("n_runs")}
    columns |= {head: _share(name) for head, name in _SHARES.items() if name in statistics}
    last = (
        "; the last is of those with a negative eigenvalue" if "missed_rate" in statistics else ""
    )
    tolerance = f"{float(statistics['relative_tolerance']):g}".replace("e-0", "e-")
    note = (
        f"Shares of the {used}{last}. Negative means below −{tolerance} times the run's highest "
        "eigenvalue, and beyond the error of the arithmetic."
    )
    ran = statistics["n_runs"] > 0
    return tabulate("Tests for a minimum", "minima", statistics, ran, columns, note)


def _gradients(statistics: xr.Dataset, used: str) -> Table | None:
    if "newton_distance" not in statistics:
        return None
    columns = {"gradient norm": _median("gradient_norm")} if "gradient_norm" in statistics else {}
    columns |= {
        "Newton step ÷ weights": _median("newton_distance", interval=True),
        "not stationary": _share("nonstationary_rate"),
        "pass both tests": _share("minimum_rate"),
    }
    note = (
        f"Medians and shares of the {used}. A run is not stationary if its Newton step is over "
        f"{statistics.attrs['stationary_within']:g} times as long as its weights, and passes both "
        "tests if it is stationary and has no negative eigenvalue."
    )
    if is_bound(statistics):
        note += " Without the whole spectrum, the step is a lower bound."
    title, finite = "Distance from a stationary point", statistics["n_used"] > 0
    return tabulate(title, "stationarity", statistics, finite, columns, note)


def _spectra(statistics: xr.Dataset, used: str) -> Table:
    columns = {"parameters": counted("n_parameters")} if "n_parameters" in statistics else {}
    if "data_per_parameter" in statistics:
        columns["data a parameter"] = lambda cell: f"{float(cell['data_per_parameter']):.3g}"
    columns |= {
        "lowest eigenvalue": _median("min_eigenvalue", interval=True),
        "highest": _median("max_eigenvalue"),
    }
    note = f"Medians over the {used}."
    if "n_negative" in statistics:
        columns |= {
            "negative": _median("n_negative"),
            "flat": _median("n_flat"),
            "condition number": _median("condition_number"),
        }
        note += (
            " Negative and flat count directions; the condition number leaves out the flat ones."
        )
    finite = statistics["n_used"] > 0
    return tabulate("Spectra of the Hessians", "spectra", statistics, finite, columns, note)
