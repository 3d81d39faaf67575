"""The sections on trained networks: are they at a minimum, and what do lesions do?"""

from dataclasses import replace

import xarray as xr

from plateaux import plots
from plateaux.analysis.cells import latest, varied
from plateaux.analysis.findings.curvature import (
    TESTS,
    at_looser_tolerance,
    curvature_findings,
    is_bound,
    lesion_findings,
)
from plateaux.analysis.geometry.damage import lesion_medians
from plateaux.analysis.geometry.hessians import holds_hessians, only_hessians
from plateaux.analysis.minima import USUAL, find_minima
from plateaux.report import trained
from plateaux.report.document import Block, Figure, Paragraph
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, Group, evenly
from plateaux.report.tables.networks import curvature_tables, lesion_table, tolerance_table

_NEGATIVE = (
    "A curvature counts as negative if it is below −tolerance times the run's highest eigenvalue. "
    "A negative eigenvalue shows that the weights are at no minimum."
)
# What the methods say of data that has each variable.
_METHODS = {
    "n_data": "Hessians are exact second derivatives of the mean loss, weight decay included, "
    "over all patterns or over a fixed sample of the input.",
    "eigenvalue_uncertainty": "Hessians are of the loss that was given to model_hessian: "
    "exact where there is a whole spectrum, and otherwise known at both ends by the Lanczos "
    "method. An eigenvalue within its uncertainty of 0 does not count as negative.",
    "min_diagonal": "A negative diagonal entry rules out a minimum too, but its absence shows "
    "nothing.",
    "newton_distance": "A minimum also needs a zero gradient g. The distance from one is the "
    "length of the Newton step H⁻¹g, which leads to the stationary point of the loss's quadratic "
    "model, over the length of the weights, or over 1 if they are shorter.",
}


def final_curvature(evidence: Evidence) -> Part:
    """Test whether runs on patterns, and runs whose weights were recorded, end at a minimum."""
    runs, overview = evidence.runs, evidence.overview
    is_aside = bool(overview.times) and not (overview.curvature or overview.of_convergence)
    part = Part("Are the runs at a minimum?", folded=is_aside)
    if holds_hessians(runs):
        return _minima(evidence, runs, part)
    if not (trained.has_networks(runs) and "final_weights" in runs):
        return Part()
    total, seeds = runs.sizes["seed"], trained.affordable(runs) // evidence.n_runs.size
    if not seeds:
        text = "These networks are too large or too many for a report; plateaux.hessian takes them."
        return part._replace(blocks=[Paragraph(text)])
    scope = f"Hessians were taken for the first {seeds:,} of {total:,} seeds."
    return _minima(
        evidence, trained.final_hessians(runs, seeds), part, scope if seeds < total else ""
    )


def _minima(evidence: Evidence, data: xr.Dataset, part: Part, scope: str = "") -> Part:
    """Show the tests for a minimum, how they move with the tolerance, and any earlier Hessians."""
    found = find_minima(data, evidence.overview.confidence_level)
    shares, statistics = found.by_tolerance, found.by_tolerance.sel(relative_tolerance=USUAL)
    first, *findings = [*curvature_findings(statistics), *at_looser_tolerance(shares)]
    blocks: list[Block] = [Paragraph(scope)] if scope else []
    if groups := evidence.groups(among=statistics["n_used"] > 0):
        blocks += _overall(evidence, found.spectra, statistics, groups)
    blocks += curvature_tables(statistics)
    if shares["negative_eigenvalue_rate"].max() > 0:
        blocks += [_by_tolerance(evidence, shares, groups), tolerance_table(shares)]
    if found.course:
        last = "the last time" if only_hessians(data) else "each run's last Hessian"
        blocks += _course(evidence, found.course, last)
    text = [_NEGATIVE, *(one for name, one in _METHODS.items() if name in found.hessians)]
    return part._replace(
        blocks=blocks,
        findings=[replace(first, text=f"{first.text} {scope}".strip()), *findings],
        methods=[Paragraph(f"{' '.join(text)} Shares have exact binomial intervals.", "Hessians.")],
    )


def _course(evidence: Evidence, course: xr.Dataset, last: str) -> list[Figure]:
    caption = f"The extreme eigenvalues through training. The tables are for {last}."
    draw = evidence.plotted(plots.curvature, course, along="time")
    figures = [evidence.panels(evidence.groups(), draw, caption, "curvature")]
    if "newton_distance" in course:
        caption = "The distance from a stationary point through training."
        if is_bound(course):
            caption += " Without the whole spectrum it is a lower bound."
        draw = evidence.plotted(plots.stationarity, course, along="time")
        figures.append(evidence.panels(evidence.groups(), draw, caption, "stationarity"))
    return figures


def _overall(
    evidence: Evidence, spectra: xr.Dataset, statistics: xr.Dataset, groups: list[Group]
) -> list[Figure]:
    group, title, figures = groups[0], groups[0].title, []
    rest = " The tables have the other conditions." if len(groups) > 1 else ""
    if evidence.hue:
        ax = plots.rates(group.of(statistics), along=evidence.hue, ax=evidence.axes(title))
        caption = f"The shares of runs that fail each test for a minimum.{rest}"
        figures.append(Figure(ax, caption, "minima"))
    if spectra and group.of(spectra)["estimate"].count():
        ax = plots.spectrum(group.of(spectra), ax=evidence.axes(title), **evidence.colours(group))
        caption = (
            "The median of each eigenvalue, on an axis that is logarithmic on both sides of 0."
        )
        figures.append(Figure(ax, caption + rest, "spectra"))
    elif evidence.hue:
        ax = plots.curvature(group.of(statistics), along=evidence.hue, ax=evidence.axes(title))
        figures.append(Figure(ax, f"The medians of the extreme eigenvalues.{rest}", "spectra"))
    return figures


def _by_tolerance(evidence: Evidence, shares: xr.Dataset, groups: list[Group]) -> Figure:
    shown = [(group, name) for group in evenly(groups, 2) for name in TESTS if name in shares]
    axes = evidence.grid([group.title for group, _ in shown])
    for (group, name), ax in zip(shown, axes, strict=True):
        colours = evidence.colours(group)
        plots.rates(group.of(shares), name, along="relative_tolerance", ax=ax, **colours)
    caption = "How the shares move with the tolerance below which a curvature counts as negative."
    return Figure(axes[0], caption, "tolerance")


def lesions(evidence: Evidence) -> Part:
    """Show the result of `lesion`."""
    runs = latest(evidence.runs)
    if "lesion_loss" not in runs or "intact_loss" not in runs:
        return Part()
    medians = lesion_medians(runs, evidence.overview.confidence_level)
    blocks: list[Block] = [table := lesion_table(medians)]
    if varied(medians["damaged"]["n_runs"]):
        ax = evidence.axes()
        plots.lesion(medians["damaged"], medians["intact"], palette=evidence.palette, ax=ax)
        blocks.insert(0, Figure(ax, f"The loss before and after damage. {table.note}", "lesions"))
    return Part("Lesions", blocks, lesion_findings(medians["ratio"]))
