"""The section on whether runs end at a minimum."""

from collections.abc import Callable

import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.findings.curvature import (
    TESTS,
    at_looser_tolerance,
    curvature_findings,
    is_bound,
)
from plateaux.analysis.geometry.hessians import only_hessians
from plateaux.analysis.minima import TOLERANCES, USUAL, find_minima
from plateaux.analysis.wording import describe_share
from plateaux.plots.minima import stationarity
from plateaux.report.curvature import curvature_tables
from plateaux.report.document import Block, Figure, Paragraph, Table
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, Group, evenly, grid, panels
from plateaux.report.tabulation import Column, tabulate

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


def minima(evidence: Evidence, data: xr.Dataset, title: str, scope: str = "") -> Part:
    """Show the tests for a minimum, how they move with the tolerance, and any earlier Hessians."""
    found = find_minima(data, evidence.overview.confidence_level)
    shares, statistics = found.by_tolerance, found.by_tolerance.sel(relative_tolerance=USUAL)
    blocks: list[Block] = [Paragraph(scope)] if scope else []
    sentences = [finding.text for finding in curvature_findings(statistics)]
    groups = evidence.groups()
    if statistics["n_used"].any():
        groups = evidence.groups(among=statistics["n_used"] > 0)
        blocks += [
            *_overall(evidence, found.spectra, statistics, groups),
            *curvature_tables(statistics),
        ]
        if shares["negative_eigenvalue_rate"].max() > 0:
            blocks += [_by_tolerance(evidence, shares, groups), _tolerance_table(shares)]
        sentences += at_looser_tolerance(shares)
    else:
        blocks += curvature_tables(statistics)
    if found.course:
        last = "the last time" if only_hessians(data) else "each run's last Hessian"
        blocks += _course(evidence, found.course, last)
    sentences[0] = f"{sentences[0]} {scope}".strip()
    text = [_NEGATIVE, *(one for name, one in _METHODS.items() if name in found.hessians)]
    methods = Paragraph(f"{' '.join(text)} Shares have exact binomial intervals.", "Hessians.")
    return Part(title, blocks, sentences, [methods], "Hessians")


def _course(evidence: Evidence, course: xr.Dataset, last: str) -> list[Figure]:
    def figure(plot: Callable[..., Axes], caption: str, name: str) -> Figure:
        def draw(group: Group, ax: Axes) -> Axes:
            return plot(group.of(course), along="time", ax=ax, **evidence.colours(group))

        return panels(evidence.groups(), draw, caption, name)

    caption = f"The extreme eigenvalues through training. The tables are for {last}."
    figures = [figure(plots.curvature, caption, "curvature")]
    if "newton_distance" in course:
        caption = "The distance from a stationary point through training."
        if is_bound(course):
            caption += " Without the whole spectrum it is a lower bound."
        figures.append(figure(stationarity, caption, "stationarity"))
    return figures


def _overall(
    evidence: Evidence, spectra: xr.Dataset, statistics: xr.Dataset, groups: list[Group]
) -> list[Figure]:
    group, title, figures = groups[0], formatting.condition(groups[0].labels), []
    rest = " The tables have the other conditions." if len(groups) > 1 else ""
    if evidence.hue:
        ax = plots.rates(group.of(statistics), along=evidence.hue, ax=grid([title])[0])
        caption = f"The shares of runs that fail each test for a minimum.{rest}"
        figures.append(Figure(ax, caption, "minima"))
    if spectra and group.of(spectra)["estimate"].count():
        ax = plots.spectrum(group.of(spectra), ax=grid([title])[0], **evidence.colours(group))
        caption = (
            "The median of each eigenvalue, on an axis that is logarithmic on both sides of 0."
        )
        figures.append(Figure(ax, caption + rest, "spectra"))
    elif evidence.hue:
        ax = plots.curvature(group.of(statistics), along=evidence.hue, ax=grid([title])[0])
        figures.append(Figure(ax, f"The medians of the extreme eigenvalues.{rest}", "spectra"))
    return figures


def _by_tolerance(evidence: Evidence, shares: xr.Dataset, groups: list[Group]) -> Figure:
    shown = [(group, name) for group in evenly(groups, 2) for name in TESTS if name in shares]
    axes = grid([formatting.condition(group.labels) for group, _ in shown])
    for (group, name), ax in zip(shown, axes, strict=True):
        colours = evidence.colours(group)
        plots.rates(group.of(shares), name, along="relative_tolerance", ax=ax, **colours)
    caption = "How the shares move with the tolerance below which a curvature counts as negative."
    return Figure(axes[0], caption, "tolerance")


def _tolerance_table(shares: xr.Dataset) -> Table:
    names = [name for name in TESTS if name in shares]

    def at(tolerance: float) -> Column:
        return lambda cell: " / ".join(
            describe_share(cell.sel(relative_tolerance=tolerance), name, interval=False)
            for name in names
        )

    columns = {f"{tolerance:.0e}".replace("e-0", "e-"): at(tolerance) for tolerance in TOLERANCES}
    title = f"Share with a negative {' / '.join(TESTS[name] for name in names)}, by tolerance"
    return tabulate(title, "tolerance", shares, shares["n_used"] > 0, columns)
