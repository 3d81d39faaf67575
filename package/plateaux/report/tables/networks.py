"""The tables of Hessians, of lesions, and of the peak of the coherence."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from plateaux.analysis.cells import latest
from plateaux.analysis.findings.curvature import TESTS, is_bound
from plateaux.report.document import Table
from plateaux.report.tables.tabulation import counted, estimated, selected, share, tabulate

_SHARES = {
    "converged": "convergence_rate",
    "negative diagonal entry": "negative_diagonal_rate",
    "negative eigenvalue": "negative_eigenvalue_rate",
    "missed by the diagonal": "missed_rate",
}


def curvature_tables(statistics: xr.Dataset) -> list[Table]:
    """Return the shares, gradients and spectra of `hessian_statistics`, at its last time."""
    statistics = latest(statistics)
    used = "converged runs" if "convergence_rate" in statistics else "runs with a finite Hessian"
    tables = [table(statistics, used) for table in (_tests, _gradients, _spectra)]
    return [table for table in tables if table and table.rows]


def _tests(statistics: xr.Dataset, used: str) -> Table:
    columns = {"runs": counted("n_runs")}
    columns |= {head: share(name) for head, name in _SHARES.items() if name in statistics}
    last = (
        "; the last is of those with a negative eigenvalue" if "missed_rate" in statistics else ""
    )
    tolerance = _tolerance(float(statistics["relative_tolerance"]))
    note = (
        f"Shares of the {used}{last}. Negative means below −{tolerance} times the run's highest "
        "eigenvalue, and beyond the error of the arithmetic."
    )
    ran = statistics["n_runs"] > 0
    return tabulate("Tests for a minimum", "minima", statistics, ran, columns, note)


def _gradients(statistics: xr.Dataset, used: str) -> Table | None:
    if "newton_distance" not in statistics:
        return None
    columns = (
        {"gradient norm": estimated("gradient_norm", interval=False)}
        if "gradient_norm" in statistics
        else {}
    )
    columns |= {
        "Newton step ÷ weights": estimated("newton_distance"),
        "not stationary": share("nonstationary_rate"),
        "pass both tests": share("minimum_rate"),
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
        "lowest eigenvalue": estimated("min_eigenvalue"),
        "highest": estimated("max_eigenvalue", interval=False),
    }
    note = f"Medians over the {used}."
    if "n_negative" in statistics:
        columns |= {
            "negative": estimated("n_negative", interval=False),
            "flat": estimated("n_flat", interval=False),
            "condition number": estimated("condition_number", interval=False),
        }
        note += (
            " Negative and flat count directions; the condition number leaves out the flat ones."
        )
    finite = statistics["n_used"] > 0
    return tabulate("Spectra of the Hessians", "spectra", statistics, finite, columns, note)


def tolerance_table(shares: xr.Dataset) -> Table:
    """Tabulate `hessian_statistics` at several tolerances."""
    names = [name for name in TESTS if name in shares]

    def both(cell: xr.Dataset) -> str:
        return " / ".join(str(share(name, interval=False)(cell)) for name in names)

    tolerances = shares["relative_tolerance"].values.tolist()
    columns = {_tolerance(one): selected(both, relative_tolerance=one) for one in tolerances}
    title = f"Share with a negative {' / '.join(TESTS[name] for name in names)}, by tolerance"
    return tabulate(title, "tolerance", shares, shares["n_used"] > 0, columns)


def _tolerance(tolerance: float) -> str:
    return np.format_float_scientific(tolerance, trim="-", exp_digits=1)


def lesion_table(medians: Mapping[str, xr.Dataset]) -> Table:
    """Tabulate `lesion_medians`."""
    table = _side_by_side(medians)
    columns = {
        "runs": counted("n_runs"),
        "intact loss": estimated("intact"),
        "damaged loss": estimated("damaged"),
        "ratio": estimated("ratio"),
    }
    note = (
        "Each run's mean over its lesions, and then the median over the runs that did not diverge."
    )
    return tabulate("Loss after damage", "lesions", table, table["n_runs"] > 0, columns, note)


def peak_table(estimates: Mapping[str, xr.Dataset], scope: str) -> Table:
    """Tabulate the ``peak_estimates`` of `Dynamics`, which rest on the runs that `scope` names."""
    table = _side_by_side(estimates)
    interval = bool(table["n_runs"].max() > 1)
    columns = {
        "runs": counted("n_runs"),
        "peak": estimated("peak", interval),
        "plateau": estimated("plateau", interval=False),
        "clear of noise": share("clear", interval),
        "peak − critical time": estimated("offset", interval),
    }
    note = f"Medians, and one share, over {scope}."
    if interval:
        note += " The last interval allows for the gap between records."
    title = "The peak of the coherence"
    return tabulate(title, "coherence", table, table["n_runs"] > 0, columns, note)


def _side_by_side(estimates: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Join results of `estimate` under new names, with the ``n_runs`` of the first."""
    first = next(iter(estimates.values()))
    named = {
        name + end: result[f"estimate{end}"]
        for name, result in estimates.items()
        for end in ("", "_ci", "_confidence")
    }
    return first[["n_runs"]].assign(named)
