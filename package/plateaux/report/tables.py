"""The tables of an overview, in words. Nothing here needs Matplotlib."""

from collections.abc import Callable, Mapping
from itertools import islice

import numpy as np
import xarray as xr

from plateaux.analysis.estimation import estimate
from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.wording import describe, describe_p_value, describe_share, describe_speedup
from plateaux.report import phrases as say
from plateaux.report.document import Table, Verdict
from plateaux.report.speedups import direction, leaning, significant, verdict

__all__ = ["overview_tables"]

MOST_ROWS = 200

_LEVELS = ("level_before", "level_after")

Column = Callable[[xr.Dataset], str | Verdict]


def overview_tables(overview: Overview) -> list[Table]:
    """Return the summary, each comparison, and the statistics of Hessians if there are any.

    Examples
    --------
    >>> from plateaux import analyze, event_times
    >>> overview_tables(analyze(event_times([1200, 1500, 4100])))[0].rows
    [['3', '100% (95% CI 29% to 100%)', '1,500 (75% CI 1,200 to 4,100)', '1,200 to 4,100']]
    """
    tables = [summary_table(overview), *comparison_tables(overview)] if overview.summary else []
    return tables + (curvature_tables(overview.curvature) if overview.curvature else [])


def tabulate(
    title: str,
    name: str,
    result: xr.Dataset,
    where: xr.DataArray,
    columns: Mapping[str, Column],
    note: str = "",
) -> Table:
    """Make a row of each cell of `result` in which `where` is true, with its labels first."""
    rows = [
        [*map(say.value, labels.values()), *(column(cell) for column in columns.values())]
        for labels, cell in islice(say.cells(result, where), MOST_ROWS)
    ]
    if (total := int(where.sum())) > MOST_ROWS:
        note += f" These are the first {MOST_ROWS} of {total:,} rows; the table as CSV has all."
    header = [*map(say.setting, say.varied(where)), *columns]
    return Table(title, header, rows, note.strip(), name, result)


def counted(name: str) -> Column:
    """Return the column of a count."""
    return lambda cell: f"{float(cell[name]):,.0f}".replace("nan", "–")


def side_by_side(estimates: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Join results of `estimate` under new names, with the ``n_runs`` of the first."""
    first = next(iter(estimates.values()))
    named = {
        name + end: result[f"estimate{end}"]
        for name, result in estimates.items()
        for end in ("", "_ci", "_confidence")
    }
    return first[["n_runs"]].assign(named)


def summary_table(overview: Overview) -> Table:
    summary, (_, learned) = overview.summary, say.verb(overview)

    def quartiles(cell: xr.Dataset) -> str:
        names = ("lower_quartile_time", "upper_quartile_time")
        reached = [name for name in names if np.isfinite(cell[name])]
        times = [say.median(overview, cell, name, interval=False) for name in reached]
        return ("–", "from {}", "{} to {}")[len(times)].format(*times)

    columns: dict[str, Column] = {
        "runs": counted("n_runs"),
        learned: describe_share,
        f"median ({overview.unit}s)": lambda cell: say.median(overview, cell),
        "middle half": quartiles,
    }
    if not np.isfinite(summary["lower_quartile_time"]).any():
        del columns["middle half"]
    note = f"Runs that never {learned} count in the median and the quartiles."
    if summary["n_runs"].max() == 1:
        note = "With one run in a condition there are no intervals."
        columns = {f"{overview.unit}s": lambda cell: say.median(overview, cell, interval=False)}
    if "level_before" in overview.times and overview.times["level_before"].count():
        levels = {name: estimate(overview.times[name], "median")["estimate"] for name in _LEVELS}
        summary = summary.assign(levels)
        columns[f"{overview.metric} before → after"] = _levels
        note += " The levels are those just before and just after the transition (medians)."
    others = {"no plateau": "n_no_plateau", "diverged": "n_diverged", "missing": "n_missing"}
    ran = summary["n_runs"] > 0
    columns |= {head: counted(n) for head, n in others.items() if summary[n].where(ran, 0).any()}
    if empty := int((~ran).sum()):
        note += f" Without any run: {say.count(empty, 'other combination')}."
    return tabulate(say.capital(say.time_name(overview)), "summary", summary, ran, columns, note)


def _levels(cell: xr.Dataset) -> str:
    levels = [float(cell[name]) for name in _LEVELS]
    return "–" if np.isnan(levels).any() else " → ".join(map(say.number, levels))


def comparison_tables(overview: Overview) -> list[Table]:
    """Return a table for each comparison that has a test in it."""
    named = {f"speedup_by_{one.by}": one for one in overview.comparisons}
    if overview.order:
        first, *others = named.items()
        named = dict([first, ("speedup_of_order", overview.order), *others])
    tables = [_comparison_table(overview, one, name) for name, one in named.items()]
    return [table for table in tables if table.rows]


def _comparison_table(overview: Overview, comparison: Comparison, name: str) -> Table:
    result = comparison.result
    tested = result["p_value"].notnull()
    many, (learn, _) = tested.sum() > 1, say.verb(overview)
    columns: dict[str, Column] = {
        "speed-up": describe_speedup,
        "chance to be first": lambda cell: describe_share(cell, "probability_faster"),
        "adjusted p" if many else "p": lambda cell: (
            describe_p_value(cell["adjusted_p_value"]).removeprefix("p ").removeprefix("= ")
        ),
        "verdict": verdict,
    }
    note = (
        f"A speed-up above 1 is faster than the baseline. The chance to be first is that of one "
        f"run to {learn} before one baseline run."
    ) * (comparison is overview.comparisons[0])
    if many:
        note += f" The p-values allow for these {int(tested.sum()):,} tests (Holm's method)."
    if (leaning(result) != direction(result)).any():
        note += " A comparison leans where its interval leaves out 1 but its p-value is too large."
    if ((leaning(result) == 0) & significant(result)).any():
        note += " A comparison stays open, whatever its p-value, while its interval reaches 1."
    if overview.summary["n_runs"].max() == 1:
        columns = {"speed-up": lambda cell: describe_speedup(cell, interval=False)}
        note = "One run against one: above 1 it was faster, which says little about other seeds."
    title = f"Speed-up over {say.condition({comparison.by: comparison.baseline})}"
    if comparison is overview.order:
        title += ": the effect of order alone"
    return tabulate(title, name, result, tested, columns, note)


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


def lesion_table(medians: Mapping[str, xr.Dataset]) -> Table:
    """Tabulate `lesion_medians`."""
    table = side_by_side(medians)
    columns: dict[str, Column] = {
        "runs": counted("n_runs"),
        "intact loss": lambda cell: describe(cell, "intact"),
        "damaged loss": lambda cell: describe(cell, "damaged"),
        "ratio": lambda cell: describe(cell, "ratio"),
    }
    note = (
        "Each run's mean over its lesions, and then the median over the runs that did not diverge."
    )
    return tabulate("Loss after damage", "lesions", table, table["n_runs"] > 0, columns, note)
