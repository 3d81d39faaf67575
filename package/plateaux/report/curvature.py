"""The statistics of Hessians, in sentences and tables. Nothing here needs Matplotlib."""

import xarray as xr

from plateaux import formatting
from plateaux.analysis.wording import describe, describe_share
from plateaux.report import phrases as say
from plateaux.report.document import Table
from plateaux.report.tabulation import Column, counted, tabulate


def curvature_findings(statistics: xr.Dataset) -> list[str]:
    """Say how many runs of `hessian_statistics` are at no minimum, and how clearly."""
    statistics = say.latest(statistics)
    used = statistics["n_used"]
    noun = "converged run" if "convergence_rate" in statistics else "run"
    if not used.any():
        return [f"There is no {noun} with a finite Hessian to judge."]

    def runs_with(name: str) -> int:
        return round(float((statistics[name] * used).sum()))

    def spread(name: str, subject: str) -> str:
        rates = statistics[name]
        ends = [say.extreme(statistics, rates, highest) for highest in (False, True)]
        low, high = (describe_share(cell, name) + say.under(labels) for labels, cell in ends)
        if low != high and rates.count() <= say.MOST_NAMED:
            found = say.cells(statistics, rates.notnull())
            shares = [describe_share(cell, name) + say.under(labels) for labels, cell in found]
            return f" {subject} is {say.each(shares)}."
        if low != high:
            return f" {subject} ranges from {low}, to {high}."
        return f" {subject} is {low}." if used.size == 1 and used.sum() > 1 else ""

    indefinite, total = runs_with("negative_eigenvalue_rate"), int(used.sum())
    if not indefinite:
        return [
            f"No negative eigenvalue was found in the Hessians of {formatting.count(total, noun)}."
        ]
    labels, cell = say.extreme(statistics, statistics["relative_min_eigenvalue"], highest=False)
    sentences = [
        f"In {formatting.share(indefinite, total, noun)} the Hessian has a negative "
        f"eigenvalue, so the "
        f"weights are at no minimum.{spread('negative_eigenvalue_rate', 'That share')}"
    ]
    if "negative_diagonal_rate" in statistics:
        caught = runs_with("negative_diagonal_rate")
        sentences.append(
            f"The test for a negative diagonal entry flags "
            f"{formatting.share(caught, total, noun)}, and "
            f"misses {formatting.share(indefinite - caught, indefinite, 'run')} with a negative "
            f"eigenvalue.{spread('negative_diagonal_rate', 'The share flagged')}"
        )
    if cell["relative_min_eigenvalue"] < 0:
        ratio = describe(cell, "relative_min_eigenvalue")
        where = f"{say.under(labels)}, where it is lowest" if labels else ""
        sentences.append(
            f"The median ratio of the lowest eigenvalue to the highest is {ratio}{where}."
        )
    return sentences


def curvature_tables(statistics: xr.Dataset) -> list[Table]:
    """Return the shares and the spectra of `hessian_statistics`, at its last time."""
    statistics = say.latest(statistics)

    def share(name: str) -> Column:
        return lambda cell: describe_share(cell, name)

    def median(name: str, interval: bool = False) -> Column:
        return lambda cell: describe(cell, name, interval=interval)

    shares = {
        "converged": "convergence_rate",
        "negative diagonal entry": "negative_diagonal_rate",
        "negative eigenvalue": "negative_eigenvalue_rate",
        "missed by the diagonal": "missed_rate",
    }
    rates = {"runs": counted("n_runs")}
    rates |= {head: share(name) for head, name in shares.items() if name in statistics}
    spectra = {"parameters": counted("n_parameters")}
    if "data_per_parameter" in statistics:
        spectra["data a parameter"] = lambda cell: f"{float(cell['data_per_parameter']):.3g}"
    spectra |= {
        "lowest eigenvalue": median("min_eigenvalue", interval=True),
        "highest": median("max_eigenvalue"),
        "negative": median("n_negative"),
        "flat": median("n_flat"),
        "condition number": median("condition_number"),
    }
    used = "converged runs" if "convergence_rate" in statistics else "runs with finite weights"
    rates_note = (
        f"Shares of the {used}; the last is of those with a negative eigenvalue. Negative means "
        f"below −{float(statistics['relative_tolerance']):g} times the run's highest eigenvalue."
    ).replace("e-0", "e-")
    spectra_note = (
        f"Medians over the {used}. Negative and flat count directions; the condition number "
        "leaves out the flat ones."
    )
    ran, finite = statistics["n_runs"] > 0, statistics["n_used"] > 0
    tables = [
        tabulate("Tests for a minimum", "minima", statistics, ran, rates, rates_note),
        tabulate("Spectra of the Hessians", "spectra", statistics, finite, spectra, spectra_note),
    ]
    return [table for table in tables if table.rows]
