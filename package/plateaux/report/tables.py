"""The tables of an overview, in words. Nothing here needs Matplotlib."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview import Comparison, Overview, stopped_early
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.statistics.inference.results import result_name
from plateaux.analysis.wording import describe, describe_p_value, describe_share, describe_speedup
from plateaux.report import phrases as say
from plateaux.report.curvature import curvature_tables
from plateaux.report.document import Table
from plateaux.report.speedups import assumptions, shares, verdict
from plateaux.report.tabulation import Column, counted, tabulate

__all__ = ["brief_tables", "overview_tables"]

_LEVELS = ("level_before", "level_after")
_ALIKE = 0.9  # the ratio from which two horizons need not be told apart


def overview_tables(overview: Overview) -> list[Table]:
    """Return the main effects, the summary, each comparison, and any statistics of Hessians.

    Examples
    --------
    >>> from plateaux import analyze, event_times
    >>> overview_tables(analyze(event_times([1200, 1500, 4100])))[0].rows
    [['3', '100% (95% CI 29% to 100%)', '1,500 (75% CI 1,200 to 4,100)', '1,200 to 4,100']]
    """
    tables = []
    if overview.summary:
        tables = [*effect_tables(overview), summary_table(overview), *comparison_tables(overview)]
    return tables + (curvature_tables(overview.curvature) if overview.curvature else [])


def brief_tables(overview: Overview) -> list[Table]:
    """Return `overview_tables` without the detail that main effects or a regression stand for."""
    detail = {f"speedup_by_{one.by}" for one in overview.effects}
    if overview.regression:
        detail.add("summary")
    return [table for table in overview_tables(overview) if table.name not in detail]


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
    summary, (learn, learned) = overview.if_never or overview.summary, say.verb(overview)
    horizon = result_name(summary, "horizon")
    ends = summary[horizon].where(summary["fraction_learned"] < 1)

    def share(cell: xr.Dataset) -> str:
        """A share that is short of all means little without its horizon, where those differ."""
        dated = ends.min() < _ALIKE * summary[horizon].max() and cell["fraction_learned"] < 1
        when = f" by {say.moment(overview, cell[horizon])}" if dated else ""
        return describe_share(cell) + when

    def quartiles(cell: xr.Dataset) -> str:
        names = ("lower_quartile_time", "upper_quartile_time")
        reached = [name for name in names if np.isfinite(cell[name])]
        times = [say.median(overview, cell, name, interval=False) for name in reached]
        return ("–", "from {}", "{} to {}")[len(times)].format(*times)

    columns: dict[str, Column] = {
        "runs": counted("n_runs"),
        learned: share,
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
    times = overview.times
    flags = {"n_stopped": stopped_early(times), "n_stalled": times["status"] == "stalled"}
    flags["n_collapsed"] = times.get("collapsed", xr.zeros_like(flags["n_stalled"])) == 1
    summary = summary.assign({name: flag.sum("seed") for name, flag in flags.items()})
    if overview.if_never:
        note += f" Runs that were stopped early are taken never to {learn}."
    others = {"no plateau": "n_no_plateau", "stalled": "n_stalled", "stopped early": "n_stopped"}
    others |= {"diverged": "n_diverged", "collapsed": "n_collapsed", "missing": "n_missing"}
    ran = summary["n_runs"] > 0
    columns |= {head: counted(n) for head, n in others.items() if summary[n].where(ran, 0).any()}
    if empty := int((~ran).sum()):
        note += f" Without any run: {formatting.count(empty, 'other combination')}."
    return tabulate(say.capital(say.time_name(overview)), "summary", summary, ran, columns, note)


def _levels(cell: xr.Dataset) -> str:
    levels = [float(cell[name]) for name in _LEVELS]
    return "–" if np.isnan(levels).any() else " → ".join(map(formatting.three_digits, levels))


def effect_tables(overview: Overview) -> list[Table]:
    """Return the tables that answer for the whole study: main effects, or a regression."""
    tables = [_comparison_table(overview, one, f"effect_of_{one.by}") for one in overview.effects]
    if overview.regression:
        tables.append(_regression_table(overview.regression))
    return [table for table in tables if table.rows]


def comparison_tables(overview: Overview) -> list[Table]:
    """Return a table for each comparison, cell by cell, that has a test in it."""
    named = {f"speedup_by_{one.by}": one for one in overview.comparisons}
    if overview.order:
        first, *others = named.items()
        named = dict([first, ("speedup_of_order", overview.order), *others])
    tables = [_comparison_table(overview, one, name) for name, one in named.items()]
    return [table for table in tables if table.rows]


def _p_value(name: str) -> Column:
    return lambda cell: describe_p_value(cell[name]).removeprefix("p ").removeprefix("= ")


def _comparison_table(overview: Overview, comparison: Comparison, name: str) -> Table:
    result, (learn, learned) = comparison.result, say.verb(overview)
    tested = result["p_value"].notnull()
    many = tested.sum() > 1
    columns: dict[str, Column] = {"speed-up": describe_speedup}
    notes = ["A speed-up above 1 is faster than the baseline."]
    if (result["fraction_of_level"] < 1).any() or (result["fraction_of_baseline"] < 1).any():
        columns[learned] = lambda cell: shares(overview, cell)
    if comparison.across:
        columns["one speed-up for all"] = lambda cell: (
            describe_p_value(cell["heterogeneity_p_value"]) if cell["speedup"] > 0 else "–"
        )
    else:
        columns["chance to be first"] = lambda cell: describe_share(cell, "probability_faster")
        notes.append(f"The chance to be first is that of a run to {learn} before a baseline run.")
    columns |= {"adjusted p" if many else "p": _p_value("adjusted_p_value"), "verdict": verdict}
    if comparison.by in overview.contenders and overview.effect(comparison.by) in (
        None,
        comparison,
    ):
        result = result.assign(contender=overview.contenders[comparison.by]["contender"])
        columns["could be the fastest"] = lambda cell: "yes" if cell["contender"] else "no"
    if many:
        notes.append(f"The p-values allow for these {int(tested.sum()):,} tests (Holm's method).")
    notes += assumptions(result)
    if overview.summary["n_runs"].max() == 1 and not comparison.across:
        columns = {"speed-up": lambda cell: describe_speedup(cell, interval=False)}
        notes = ["One run against one: above 1 it was faster, which says little about other seeds."]
    title = f"Speed-up over {formatting.condition({comparison.by: comparison.baseline})}"
    if comparison.across:
        title += f", across {formatting.listed(map(formatting.setting, comparison.across))}"
    if comparison is overview.order:
        title += ": the effect of order alone"
    return tabulate(title, name, result, tested, columns, " ".join(notes))


def _regression_table(result: xr.Dataset) -> Table:
    terms = result[["coefficient", "coefficient_ci", "coefficient_confidence", "p_value"]]
    columns: dict[str, Column] = {
        "coefficient": lambda cell: describe(cell, "coefficient"),
        "p": _p_value("p_value"),
    }
    note = "Of log time: below 0 is faster, and that of a logarithm is an exponent."
    shown = terms["p_value"].copy(data=np.ones(terms["p_value"].shape, bool))
    return tabulate("Regression on the settings", "regression", terms, shown, columns, note)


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
