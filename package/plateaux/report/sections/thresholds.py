"""The section on how the conclusion moves with the level that counts as learning."""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.findings.finding import direction
from plateaux.analysis.overview import Overview
from plateaux.analysis.sensitivity import at_other_thresholds
from plateaux.analysis.wording import describe_speedup
from plateaux.report.document import Block, Findings, Table, Verdict
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, Group, panels
from plateaux.report.tables import verdict
from plateaux.report.tabulation import Column, tabulate

_TITLE = "Does the threshold matter?"


def thresholds(evidence: Evidence, sustained: bool | int) -> Part:
    """Repeat the analysis at other thresholds, or at some where none was given."""
    overview = replace(evidence.overview, comparisons=evidence.comparisons)
    metric = overview.metric
    if metric not in evidence.runs or {"threshold", "transition"} & set(overview.times.dims):
        return Part(_TITLE, [])
    if not (found := at_other_thresholds(evidence.runs[metric], overview, sustained)):
        return Part(_TITLE, [])
    summary, results, held = found
    medians = summary["median_time"].where(summary["median_time"] < np.inf)
    spread = medians.max() / medians.min() if medians.min() > 0 else 1

    def draw(group: Group, ax: Axes) -> Axes:
        scale, colours = "log" if spread > 4 else None, evidence.colours(group)
        return plots.threshold_sensitivity(group.of(summary), yscale=scale, ax=ax, **colours)

    caption = f"The median time at which {metric} first reaches each level."
    blocks: list[Block] = [panels(evidence.groups(), draw, caption, "thresholds", 2)]
    blocks.append(_medians_table(evidence, summary))
    sentences = [_reach(overview, summary)]
    if results:
        blocks.append(_speedups_table(overview, results))
        sentences[0] += f" {_stability(overview, results)}"
    if held:
        sentences.append(_when_held(overview, held))
    if overview.threshold is None:  # The findings rest on no threshold, so this is a side check.
        return Part(_TITLE, [Findings(sentences), *blocks], folded=True)
    return Part(_TITLE, blocks, sentences, topic="Threshold", folded=True)


def _columns(result: xr.Dataset, overview: Overview, column: Column) -> dict[str, Column]:
    def at(index: int) -> Column:
        return lambda cell: column(cell.isel(threshold=index))

    levels = result["threshold"].values.tolist()
    heads = [
        formatting.value(one) + (" (chosen)" if one == overview.threshold else "") for one in levels
    ]
    return {head: at(index) for index, head in enumerate(heads)}


def _medians_table(evidence: Evidence, summary: xr.Dataset) -> Table:
    overview = evidence.overview

    def median(cell: xr.Dataset) -> str:
        time, short, runs = (
            cell.variables[name].values.item() for name in ("median_time", "short", "n_runs")
        )
        text = formatting.number(time) if time < np.inf else "–"
        return f"{text} ({runs - short:,}/{runs:,})" if short else text

    title = f"Median {overview.unit}s until {overview.metric} reaches each level"
    note = "In brackets, how many runs reach the level, where not all do."
    columns = {"runs": lambda cell: f"{int(cell['n_runs'][0]):,}"} | _columns(
        summary, overview, median
    )
    cells = summary[["median_time", "n_runs"]].assign(
        short=summary["n_censored"] + summary["n_diverged"]
    )
    return replace(
        tabulate(title, "thresholds", cells, evidence.n_runs > 0, columns, note), data=summary
    )


def _speedups_table(overview: Overview, results: xr.Dataset) -> Table:
    main = overview.comparisons[0]

    def speedup(cell: xr.Dataset) -> str | Verdict:
        text = describe_speedup(cell, interval=False)
        if cell["speedup"].isnull():
            text = cell["verdict"].item().replace("_", " ")
        return Verdict(text, verdict(cell).tone) if direction(cell) else text

    title = f"Speed-up over {formatting.condition({main.by: main.baseline})} at each level"
    note = "Marked cells have a verdict. A speed-up above 1 is faster than the baseline."
    tested, columns = main.result["p_value"].notnull(), _columns(results, overview, speedup)
    return tabulate(title, "speedup_by_threshold", results, tested, columns, note)


def _reach(overview: Overview, summary: xr.Dataset) -> str:
    """Say how many runs get to the loosest level, and how many to the strictest."""
    reached = summary["n_runs"] - summary["n_censored"] - summary["n_diverged"]
    counts = [int(reached.isel(threshold=i).sum()) for i in (0, -1)]
    loose, strict = map(formatting.value, summary["threshold"].values[[0, -1]].tolist())
    runs = int(overview.summary["n_runs"].sum())
    first = f"At thresholds of {overview.metric} from {loose} to {strict}"
    if counts[0] == counts[1]:
        return f"{first}, {formatting.share(counts[0], runs, 'run')} would count as learned."
    return f"{first}, the runs that count as learned go from {counts[0]:,} to {counts[1]:,}."


def _stability(overview: Overview, results: xr.Dataset) -> str:
    main = overview.comparisons[0]
    own, others = direction(main.result), direction(results)
    differs, turns = others != own, (others > 0).any("threshold") & (others < 0).any("threshold")
    turns |= (others * own < 0).any("threshold")
    against = f"against {formatting.condition({main.by: main.baseline})}"
    if not differs.any():
        return f"Every verdict {against} stays the same."
    changed = differs.any([dim for dim in differs.dims if dim != "threshold"])
    levels = formatting.listed(
        map(formatting.value, results["threshold"].values[changed.values].tolist())
    )
    count = formatting.share(
        differs.any("threshold").sum(), main.result["p_value"].count(), "comparison"
    )
    turned = f"is reversed in {int(turns.sum()):,}" if turns.any() else "is never reversed"
    return f"The verdict {against} changes in {count}, at {levels}, and {turned}."


def _when_held(overview: Overview, held: Overview) -> str:
    kept, reached = ((one.times["critical_time"] < np.inf).sum() for one in (held, overview))
    runs = say.capital(formatting.share(kept, reached, "run"))
    sentence = f"{runs} that reached {formatting.value(overview.threshold)} ended past it."
    if not held.comparisons:
        return sentence
    changes = int(
        (direction(held.comparisons[0].result) != direction(overview.comparisons[0].result)).sum()
    )
    verdicts = formatting.count(changes, "verdict") if changes else "no verdict"
    return f"{sentence} Taking the last crossing in place of the first would change {verdicts}."
