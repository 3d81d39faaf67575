"""The section on how the conclusion moves with the level that counts as learning."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from plateaux import plots
from plateaux.analysis.findings.thresholds import threshold_findings
from plateaux.analysis.sensitivity import at_other_thresholds
from plateaux.report.document import Block, Findings
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, Group
from plateaux.report.tables.thresholds import medians_table, speedups_table
from plateaux.variables import is_simulated


def thresholds(evidence: Evidence, sustained: bool | int) -> Part:
    """Repeat the analysis at other thresholds, or at some where none was given."""
    overview = replace(evidence.overview, comparisons=evidence.comparisons)
    metric, title = overview.metric, "Does the threshold matter?"
    if metric not in evidence.runs or {"threshold", "transition"} & set(overview.times.dims):
        return Part()
    # Simulated conditions differ in their plateaus, so one threshold would not suit them all.
    if overview.threshold is None and is_simulated(evidence.runs):
        return Part()
    if not (found := at_other_thresholds(evidence.runs[metric], overview, sustained)):
        return Part()
    medians = found.summary["median_time"].where(found.summary["median_time"] < np.inf)
    scale = "log" if 0 < 4 * medians.min() < medians.max() else None

    def draw(group: Group, ax: Axes) -> Axes:
        summary, colours = group.of(found.summary), evidence.colours(group)
        return plots.threshold_sensitivity(summary, yscale=scale, ax=ax, **colours)

    caption = f"The median time at which {metric} first reaches each level."
    blocks: list[Block] = [evidence.panels(evidence.groups(), draw, caption, "thresholds", 2)]
    blocks.append(medians_table(overview, found.summary))
    if found.comparison:
        blocks.append(speedups_table(overview, found.comparison))
    findings = threshold_findings(overview, found)
    if overview.threshold is None:  # The findings rest on no threshold, so this is a side check.
        return Part(title, [Findings([one.text for one in findings]), *blocks], folded=True)
    return Part(title, blocks, findings, folded=True)
