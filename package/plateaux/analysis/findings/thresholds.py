"""How the conclusion moves with the level that counts as learning."""

import xarray as xr

from plateaux import formatting
from plateaux.analysis.findings.finding import Finding, direction
from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.sensitivity import Sensitivity


def threshold_findings(overview: Overview, found: Sensitivity) -> list[Finding]:
    """Say how many runs reach each level, and which verdicts of the first comparison change."""
    sentences = [_reach(overview, found.summary)]
    if found.comparison:
        sentences[0] += f" {_stability(overview.comparisons[0], found.comparison)}"
    if found.held:
        sentences.append(_when_held(overview, found.held))
    return [Finding("Threshold", text) for text in sentences]


def _reach(overview: Overview, summary: xr.Dataset) -> str:
    """Say how many runs get to the loosest level, and how many to the strictest."""
    reached = summary["n_runs"] - summary["n_censored"] - summary["n_diverged"]
    most, fewest = (int(reached.isel(threshold=end).sum()) for end in (0, -1))
    loose, strict = map(formatting.value, summary["threshold"].values[[0, -1]].tolist())
    opening = f"At thresholds of {overview.metric} from {loose} to {strict}"
    if most != fewest:
        return f"{opening}, the runs that count as learned go from {most:,} to {fewest:,}."
    runs = formatting.share(most, overview.summary["n_runs"].sum(), "run")
    return f"{opening}, {runs} would count as learned."


def _stability(main: Comparison, by_threshold: xr.Dataset) -> str:
    own, others = direction(main.result), direction(by_threshold)
    against = f"against {formatting.condition({main.by: main.baseline})}"
    if not (differs := others != own).any():
        return f"Every verdict {against} stays the same."
    changed = differs.any([dim for dim in differs.dims if dim != "threshold"])
    levels = formatting.listed(map(formatting.value, changed["threshold"][changed].values.tolist()))
    tests = main.result["p_value"].count()
    count = formatting.share(differs.any("threshold").sum(), tests, "comparison")
    better, worse = (((own == way) | (others == way)).any("threshold") for way in (1, -1))
    reversals = int((better & worse).sum())
    turned = f"is reversed in {reversals:,}" if reversals else "is never reversed"
    return f"The verdict {against} changes in {count}, at {levels}, and {turned}."


def _when_held(overview: Overview, held: Overview) -> str:
    runs = formatting.capital(formatting.share(held.learned.sum(), overview.learned.sum(), "run"))
    sentence = f"{runs} that reached {formatting.value(overview.threshold)} ended past it."
    if not held.comparisons:
        return sentence
    changes = direction(held.comparisons[0].result) != direction(overview.comparisons[0].result)
    verdicts = formatting.count(changes.sum(), "verdict") if changes.any() else "no verdict"
    return f"{sentence} Taking the last crossing in place of the first would change {verdicts}."
