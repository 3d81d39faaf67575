"""The tables of an overview, in words. Nothing here needs Matplotlib."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.findings.contrasts import assumptions, shares
from plateaux.analysis.findings.finding import BETTER, WORSE
from plateaux.analysis.overview import Comparison, Overview, stopped_early
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.statistics.results import result_name
from plateaux.analysis.wording import (
    Estimate,
    describe,
    describe_share,
    describe_speedup,
)
from plateaux.report.curvature import curvature_tables
from plateaux.report.document import Table, Verdict
from plateaux.report.tabulation import Column, counted, tabulate

__all__ = ["brief_tables", "overview_tables"]

_LEVELS = ("level_before", "level_after")
_SCREEN = 24  # rows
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
        tables = [*effect_tables(overview), summary_table(overview), *delay_tables(overview)]
        tables += [*precursor_tables(overview), *comparison_tables(overview)]
    return tables + (curvature_tables(overview.curvature) if overview.curvature else [])


def brief_tables(overview: Overview) -> list[Table]:
    """Return the tables that fit a screen and that no main effect stands for."""
    tables = []
    if overview.summary:
        tables = effect_tables(overview)
        if (overview.summary["n_runs"] > 0).sum() <= _SCREEN:
            tables.append(summary_table(overview))
            if not (overview.effects or overview.splits):
                tables += comparison_tables(overview)
    return tables + (curvature_tables(overview.curvature) if overview.curvature else [])


def verdict(cell: xr.Dataset) -> Verdict:
    """Return the verdict of one cell."""
    word = cell["verdict"].item()
    tone: Any = "yes" if word in BETTER else "no" if word in WORSE else "open"
    return Verdict(word.replace("_", " "), tone)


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
        text = describe_share(cell)
        return Estimate(text.value + when, text.interval) if isinstance(text, Estimate) else text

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
    answers = {answer.setting: answer for answer in overview.worded.answers}
    # A setting that its exponent answers for needs no table of levels.
    by_level = [name for name, one in answers.items() if one.findings[0].quantity != "coefficient"]
    mains = {one.by: one for one in (*overview.effects, *overview.splits)}
    tables = [
        _comparison_table(overview, mains[by], f"effect_of_{by}") for by in by_level if by in mains
    ]
    if overview.regression:
        leads = answers and next(iter(answers)) not in by_level
        tables.insert(0 if leads else len(tables), _regression_table(overview))
    return [table for table in tables if table.rows]


def comparison_tables(overview: Overview) -> list[Table]:
    """Return a table for each comparison, cell by cell, that has a test in it."""
    if overview.effects and overview.summary["n_runs"].max() == 1:
        return []  # One run against one says nothing that the summary does not.
    named = {f"speedup_by_{one.by}": one for one in overview.comparisons}
    if overview.order:
        first, *others = named.items()
        named = dict([first, ("speedup_of_order", overview.order), *others])
    tables = [_comparison_table(overview, one, name) for name, one in named.items()]
    return [table for table in tables if table.rows]


def _p_value(name: str) -> Column:
    return lambda cell: formatting.p_value(float(cell[name]))


def _comparison_table(overview: Overview, comparison: Comparison, name: str) -> Table:
    result, (learn, learned) = comparison.result, say.verb(overview)
    tested = result["p_value"].notnull()
    many = tested.sum() > 1
    columns: dict[str, Column] = {"speed-up": describe_speedup}
    notes = ["A speed-up above 1 is faster than the baseline."]
    if (result["fraction_of_level"] < 1).any() or (result["fraction_of_baseline"] < 1).any():
        columns[learned] = lambda cell: shares(overview, cell)
    if comparison.across and result["heterogeneity_p_value"].count():
        columns["p (varies)"] = lambda cell: (
            _p_value("heterogeneity_p_value")(cell) if cell["speedup"] > 0 else "–"
        )
        notes.append("A small p (varies) shows that it differs between the cells.")
    if not comparison.across:
        columns["chance to be first"] = lambda cell: describe_share(cell, "probability_faster")
        notes.append(f"The chance to be first is that of a run to {learn} before a baseline run.")
    columns |= {"adjusted p" if many else "p": _p_value("adjusted_p_value"), "verdict": verdict}
    if comparison.by in overview.contenders and comparison in overview.mains:
        result = result.assign(contender=overview.contenders[comparison.by]["contender"])
        columns["could be the fastest"] = lambda cell: "yes" if cell["contender"] else "no"
    if many:
        notes.append(f"The p-values allow for these {int(tested.sum()):,} tests (Holm's method).")
    if comparison.across and len(overview.effects) > 1:
        notes.append("Verdicts also allow for the number of settings.")
    notes += assumptions(result)
    if overview.summary["n_runs"].max() == 1 and comparison not in overview.mains:
        columns = {"speed-up": lambda cell: describe_speedup(cell, interval=False)}
        notes = ["One run against one: above 1 it was faster, which says little about other seeds."]
    title = f"Speed-up over {formatting.condition({comparison.by: comparison.baseline})}"
    if comparison.across:
        title += f", across {say.some(list(map(formatting.setting, comparison.across)))}"
    if comparison is overview.order:
        title += ": the effect of order alone"
    return tabulate(title, name, result, tested, columns, " ".join(notes))


def _regression_table(overview: Overview) -> Table:
    result = overview.regression
    result = result[[name for name in result if "term" in result[name].dims]]

    def exponent(cell: xr.Dataset) -> str:
        if cell["form"] == "optimum":
            return "none: an optimum"
        text = describe(cell, "coefficient") if cell["term_scale"] == "log" else "–"
        return text if cell["form"].item() in ("power", "linear", "") else f"on average {text}"

    rows = [
        [
            formatting.setting(cell["term_setting"].item()),
            f"{cell['term_start'].item()} → {cell['term_end'].item()}",
            exponent(cell),
            describe_speedup(cell),
            _p_value("adjusted_p_value")(cell),
            verdict(cell),
        ]
        for cell in (result.isel(term=i) for i in result["p_value"].values.argsort(kind="stable"))
    ]
    header = ["setting", "from → to", "exponent", "speed-up", "adjusted p", "verdict"]
    note = (
        f"From one regression of log time, on {result.attrs['formula']}. The speed-up and the "
        "verdict are those of the second value over the first."
    )
    return Table("How the time moves with each setting", header, rows, note, "regression", result)


def delay_tables(overview: Overview) -> list[Table]:
    """Return the delay from the training curve to the held-out one, if any run has one."""
    gaps = overview.delay
    if not gaps or not np.isfinite(gaps["median_time"]).any():
        return []
    several = bool(gaps["n_runs"].max() > 1)
    columns: dict[str, Column] = {
        f"{'median ' if several else ''}delay ({overview.unit}s)": lambda cell: (
            say.median(overview, cell, interval=several) if cell["median_time"] < np.inf else "–"
        )
    }
    left = int((overview.summary["n_runs"] - gaps["n_runs"]).sum())
    note = (
        f"Left out: {formatting.count(left, 'run')} whose training curve shows no such transition."
    )
    title = f"Delay from {overview.training.attrs['metric']} to {overview.metric}"
    return [tabulate(title, "delay", gaps, gaps["n_runs"] > 0, columns, note if left else "")]


def precursor_tables(overview: Overview) -> list[Table]:
    """Return when each measure first foretells learning, if any does."""
    found = overview.precursors
    if not found or not found["foretold_from"].count():
        return []

    def at_first(column: Column) -> Column:
        return lambda cell: column(cell.sel(time=float(cell["foretold_from"])))

    unit = overview.own_times.attrs.get("time_unit", "step")
    columns = {
        f"from ({unit}s)": counted("foretold_from"),
        f"median lead ({unit}s)": counted("lead_time"),
        "concordance then": at_first(lambda cell: describe(cell, "concordance")),
        "adjusted p": at_first(_p_value("adjusted_p_value")),
    }
    found = found.sortby("foretold_from")
    note = "Near 1 the seeds with the higher value learn first, and near 0 those with the lower."
    if unclear := found["measure"].values[found["foretold_from"].isnull()].tolist():
        note += f" Nothing is clearly foretold by {say.some(unclear, 'or')}."
    title, clear = "What foretells learning", found["foretold_from"].notnull()
    table = tabulate(title, "precursors", found, clear, columns, note)
    if clear.size == 1:
        table = replace(table, title=f"How {found['measure'].item()} foretells learning")
    return [table]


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
