"""The tables of an overview: what each setting does, the summary, and each comparison."""

from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.findings.caveats import assumptions
from plateaux.analysis.findings.outcomes import flagged
from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.overview.result import ALIKE_ENDS, stopped_early
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.statistics.results import result_name
from plateaux.analysis.wording import (
    Estimate,
    describe,
    describe_moment,
    describe_share,
    describe_shares,
    describe_speedup,
    describe_time,
)
from plateaux.report.document import Table, Verdict
from plateaux.report.tables.networks import curvature_tables
from plateaux.report.tables.tabulation import (
    Column,
    counted,
    estimated,
    p_value,
    share,
    tabulate,
    verdict,
)

_LEVELS = ("level_before", "level_after")
_UNUSUAL = {
    "no plateau": "n_no_plateau",
    "stalled": "n_stalled",
    "stopped early": "n_stopped",
    "diverged": "n_diverged",
    "collapsed": "n_collapsed",
    "missing": "n_missing",
}
_SCREEN = 24  # rows


def overview_tables(overview: Overview) -> list[Table]:
    """Return the main effects, the summary, each comparison, and any statistics of Hessians.

    Examples
    --------
    >>> from plateaux import analyze, event_times
    >>> from plateaux.report.tables import overview_tables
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


def summary_table(overview: Overview) -> Table:
    summary, terms = overview.cautious_summary, overview.terms
    ran = summary["n_runs"] > 0
    columns: dict[str, Column] = {f"{overview.unit}s": partial(describe_time, interval=False)}
    note = "With one run in a condition there are no intervals."
    if overview.replicated:
        columns = {
            "runs": counted("n_runs"),
            terms.learned: _share_learned(summary, overview.unit),
            f"median ({overview.unit}s)": describe_time,
        }
        if np.isfinite(summary["lower_quartile_time"]).any():
            columns["middle half"] = _quartiles
        note = f"Runs that never {terms.learned} count in the median and the quartiles."
    if "level_before" in overview.times and overview.times["level_before"].count():
        levels = {name: estimate(overview.times[name], "median")["estimate"] for name in _LEVELS}
        summary = summary.assign(levels)
        columns[f"{overview.metric} before → after"] = _levels
        note += " The levels are those just before and just after the transition (medians)."
    summary = summary.assign(
        n_stopped=stopped_early(overview.times).sum("seed"),
        n_stalled=(overview.times["status"] == "stalled").sum("seed"),
        n_collapsed=flagged(overview, "collapsed").sum("seed"),
    )
    columns |= {head: counted(n) for head, n in _UNUSUAL.items() if summary[n].where(ran, 0).any()}
    if overview.if_never:
        note += f" Runs that were stopped early are taken never to {terms.learn}."
    if empty := int((~ran).sum()):
        note += f" Without any run: {formatting.count(empty, 'other combination')}."
    return tabulate(formatting.capital(terms.time), "summary", summary, ran, columns, note)


def _share_learned(summary: xr.Dataset, unit: str) -> Column:
    """A share that is short of all means little without its horizon, where those differ."""
    horizon = result_name(summary, "horizon")
    earliest = summary[horizon].where(summary["fraction_learned"] < 1).min()
    dated = bool(earliest < ALIKE_ENDS * summary[horizon].max())

    def column(cell: xr.Dataset) -> str:
        text = describe_share(cell)
        if dated and cell["fraction_learned"] < 1:
            return Estimate(
                f"{text.value} by {describe_moment(cell[horizon], unit)}", text.interval
            )
        return text

    return column


def _quartiles(cell: xr.Dataset) -> str:
    low, high = (float(cell.variables[f"{end}_quartile_time"]) for end in ("lower", "upper"))
    if high < np.inf:
        return f"{formatting.number(low)} to {formatting.number(high)}"
    return f"from {formatting.number(low)}" if low < np.inf else "–"


def _levels(cell: xr.Dataset) -> str:
    levels = [float(cell.variables[name]) for name in _LEVELS]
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
    for one in overview.among_learners:
        tables.append(_comparison_table(overview, one, f"among_learners_by_{one.by}"))
    if overview.regression:
        leads = answers and next(iter(answers)) not in by_level
        tables.insert(0 if leads else len(tables), _regression_table(overview))
    return [table for table in tables if table.rows]


def comparison_tables(overview: Overview) -> list[Table]:
    """Return a table for each comparison, cell by cell, that has a test in it."""
    if overview.effects and not overview.replicated:
        return []  # One run against one says nothing that the summary does not.
    named = {f"speedup_by_{one.by}": one for one in overview.comparisons}
    if overview.order:
        first, *others = named.items()
        named = dict([first, ("speedup_of_order", overview.order), *others])
    tables = [_comparison_table(overview, one, name) for name, one in named.items()]
    return [table for table in tables if table.rows]


def _comparison_table(overview: Overview, comparison: Comparison, name: str) -> Table:
    result, learn = comparison.result, overview.terms.learn
    tested = result["p_value"].notnull()
    many = tested.sum() > 1
    columns: dict[str, Column] = {"speed-up": describe_speedup}
    notes = ["A speed-up above 1 is faster than the baseline."]
    if (result["fraction_of_level"] < 1).any() or (result["fraction_of_baseline"] < 1).any():
        columns[overview.terms.learned] = describe_shares
    if comparison.across and result["heterogeneity_p_value"].count():
        columns["p (varies)"] = lambda cell: (
            p_value("heterogeneity_p_value")(cell) if cell["speedup"] > 0 else "–"
        )
        notes.append("A small p (varies) shows that it differs between the cells.")
    if not comparison.across:
        columns["chance to be first"] = share("probability_faster")
        notes.append(f"The chance to be first is that of a run to {learn} before a baseline run.")
    columns |= {"adjusted p" if many else "p": p_value(), "verdict": verdict}
    if comparison.by in overview.contenders and comparison in overview.main_effects:
        result = result.assign(contender=overview.contenders[comparison.by]["contender"])
        columns["could be the fastest"] = lambda cell: "yes" if cell["contender"] else "no"
    if many:
        notes.append(f"The p-values allow for these {int(tested.sum()):,} tests (Holm's method).")
    if comparison in overview.among_learners:
        notes.append("The p-values are doubled, as this is a second question about the setting.")
    if comparison.across and len(overview.effects) > 1:
        notes.append("Verdicts also allow for the number of settings.")
    notes += assumptions(result)
    if not overview.replicated and comparison not in overview.main_effects:
        columns = {"speed-up": partial(describe_speedup, interval=False)}
        notes = ["One run against one: above 1 it was faster, which says little about other seeds."]
    title = f"Speed-up over {formatting.condition({comparison.by: comparison.baseline})}"
    if comparison.across:
        title += f", across {formatting.some(map(formatting.setting, comparison.across))}"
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
            p_value()(cell),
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
            describe_time(cell, interval=several) if cell["median_time"] < np.inf else "–"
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

    unit = overview.own_unit
    columns = {
        f"from ({unit}s)": counted("foretold_from"),
        f"median lead ({unit}s)": counted("lead_time"),
        "concordance then": at_first(estimated("concordance")),
        "adjusted p": at_first(p_value()),
    }
    found = found.sortby("foretold_from")
    note = "Near 1 the seeds with the higher value learn first, and near 0 those with the lower."
    if unclear := found["measure"].values[found["foretold_from"].isnull()].tolist():
        note += f" Nothing is clearly foretold by {formatting.some(unclear, 'or')}."
    title, clear = "What foretells learning", found["foretold_from"].notnull()
    table = tabulate(title, "precursors", found, clear, columns, note)
    if clear.size == 1:
        table = replace(table, title=f"How {found['measure'].item()} foretells learning")
    return [table]


def threshold_medians(overview: Overview, summary: xr.Dataset) -> Table:
    def median(cell: xr.Dataset) -> str:
        time, short, runs = (
            cell.variables[name].values.item() for name in ("time", "short", "runs")
        )
        text = formatting.number(time) if time < np.inf else "–"
        return f"{text} ({runs - short:,}/{runs:,})" if short else text

    short = summary["n_censored"] + summary["n_diverged"]
    shown = xr.Dataset({"time": summary["median_time"], "short": short, "runs": summary["n_runs"]})
    columns = {
        "runs": lambda cell: f"{int(cell['runs'][0]):,}",
        **_by_threshold(overview, summary, median),
    }
    title = f"Median {overview.unit}s until {overview.metric} reaches each level"
    note = "In brackets, how many runs reach the level, where not all do."
    ran = overview.summary["n_runs"] > 0
    return replace(tabulate(title, "thresholds", shown, ran, columns, note), data=summary)


def threshold_speedups(overview: Overview, results: xr.Dataset) -> Table:
    def speedup(cell: xr.Dataset) -> str | Verdict:
        found = verdict(cell)
        text = (
            describe_speedup(cell, interval=False)
            if float(cell.variables["speedup"]) >= 0
            else found.text
        )
        return text if found.tone == "open" else Verdict(text, found.tone)

    main = overview.comparisons[0]
    title = f"Speed-up over {formatting.condition({main.by: main.baseline})} at each level"
    note = "Marked cells have a verdict. A speed-up above 1 is faster than the baseline."
    tested, columns = main.result["p_value"].notnull(), _by_threshold(overview, results, speedup)
    return tabulate(title, "speedup_by_threshold", results, tested, columns, note)


def _by_threshold(overview: Overview, result: xr.Dataset, column: Column) -> dict[str, Column]:
    """Repeat `column` for each threshold."""

    def at(index: int) -> Column:
        return lambda cell: column(cell.isel(threshold=index))

    return {
        formatting.value(level) + (" (chosen)" if level == overview.threshold else ""): at(index)
        for index, level in enumerate(result["threshold"].values.tolist())
    }
