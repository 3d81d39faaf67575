"""The tables of an overview, in words. Nothing here needs Matplotlib."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.wording import describe, describe_p_value, describe_share, describe_speedup
from plateaux.report import phrases as say
from plateaux.report.curvature import curvature_tables
from plateaux.report.document import Table
from plateaux.report.speedups import direction, leaning, significant, verdict
from plateaux.report.tabulation import Column, counted, tabulate

__all__ = ["overview_tables"]

_LEVELS = ("level_before", "level_after")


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
        note += f" Without any run: {formatting.count(empty, 'other combination')}."
    return tabulate(say.capital(say.time_name(overview)), "summary", summary, ran, columns, note)


def _levels(cell: xr.Dataset) -> str:
    levels = [float(cell[name]) for name in _LEVELS]
    return "–" if np.isnan(levels).any() else " → ".join(map(formatting.three_digits, levels))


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
    title = f"Speed-up over {formatting.condition({comparison.by: comparison.baseline})}"
    if comparison is overview.order:
        title += ": the effect of order alone"
    return tabulate(title, name, result, tested, columns, note)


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
