"""The section on whether runs end at a minimum."""

import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.geometry.curvature import hessian_statistics
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.wording import describe_share
from plateaux.plots import panel
from plateaux.report import phrases as say
from plateaux.report.curvature import curvature_findings, curvature_tables
from plateaux.report.document import Block, Figure, Paragraph, Table
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, Group, evenly, panels
from plateaux.report.tabulation import Column, tabulate

TOLERANCES = [1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2]
USUAL, LOOSE = 1e-8, 1e-4
_TESTS = {"negative_diagonal_rate": "diagonal entry", "negative_eigenvalue_rate": "eigenvalue"}

_HESSIANS = Paragraph(
    "A curvature counts as negative if it is below −tolerance times the run's highest eigenvalue. "
    "A negative eigenvalue shows that the weights are at no minimum. A negative diagonal entry "
    "shows that too, but its absence shows nothing. Shares have exact binomial intervals.",
    "Hessians.",
)
_EXACT = (
    "Hessians are exact second derivatives of the mean loss, weight decay included, over all "
    "patterns or over a fixed sample of the input."
)


def minima(evidence: Evidence, curvature: xr.Dataset, title: str, scope: str = "") -> Part:
    """Show the tests for a minimum, and how they move with the tolerance."""
    level = evidence.overview.confidence_level
    final = say.latest(curvature)
    shares = hessian_statistics(final, tolerance=TOLERANCES, confidence_level=level)
    statistics = shares.sel(relative_tolerance=USUAL)
    blocks: list[Block] = [Paragraph(scope)] * bool(scope)
    sentences = curvature_findings(statistics)
    if statistics["n_used"].any():
        groups = evidence.groups(among=statistics["n_used"] > 0)
        blocks += [_overall(evidence, final, statistics, groups), *curvature_tables(statistics)]
        blocks += [_by_tolerance(evidence, shares, groups), _tolerance_table(shares)]
        sentences += _at_looser_tolerance(shares)
    else:
        blocks += curvature_tables(statistics)
    if curvature.sizes.get("time", 1) > 1:
        course = evidence.overview.curvature

        def draw(group: Group, ax: Axes) -> Axes:
            return plots.curvature(group.of(course), ax=ax, **evidence.colours(group))

        caption = "The extreme eigenvalues through training. The tables are for the last time."
        blocks.append(panels(evidence.groups(), draw, caption, "curvature"))
    sentences[0] = f"{sentences[0]} {scope}".strip()
    text = f"{_EXACT} {_HESSIANS.text}" if "n_data" in curvature else _HESSIANS.text
    return Part(title, blocks, sentences, [Paragraph(text, _HESSIANS.lead)], "Hessians")


def _overall(
    evidence: Evidence, curvature: xr.Dataset, statistics: xr.Dataset, groups: list[Group]
) -> Figure:
    group, level = groups[0], evidence.overview.confidence_level
    title, several = formatting.condition(group.labels), evidence.n_runs.size > 1
    spectra = group.of(curvature["hessian_eigenvalues"]).compute()
    if "converged" in curvature:
        spectra = spectra.where(group.of(curvature["converged"]) == 1)
    median = estimate(spectra, "median", confidence_level=level)
    axes = [plots.spectrum(median, ax=panel(title, half=several), **evidence.colours(group))]
    caption = "The median of each eigenvalue, on an axis that is logarithmic on both sides of 0."
    if several:
        axes.insert(0, plots.rates(group.of(statistics), along=evidence.hue, ax=panel(title)))
        caption = f"The shares of runs that fail each test for a minimum. Next, t{caption[1:]}"
    caption += " The tables have the other conditions." * (len(groups) > 1)
    return Figure(axes, caption, "minima")


def _by_tolerance(evidence: Evidence, shares: xr.Dataset, groups: list[Group]) -> Figure:
    names = [name for name in _TESTS if name in shares]
    axes = [
        plots.rates(
            group.of(shares),
            name,
            along="relative_tolerance",
            ax=panel(formatting.condition(group.labels), half=len(names) > 1),
            **evidence.colours(group),
        )
        for group in evenly(groups, 2)
        for name in names
    ]
    caption = "How the shares move with the tolerance below which a curvature counts as negative."
    return Figure(axes, caption, "tolerance")


def _tolerance_table(shares: xr.Dataset) -> Table:
    names = [name for name in _TESTS if name in shares]

    def at(tolerance: float) -> Column:
        return lambda cell: " / ".join(
            describe_share(cell.sel(relative_tolerance=tolerance), name, interval=False)
            for name in names
        )

    columns = {f"{tolerance:.0e}".replace("e-0", "e-"): at(tolerance) for tolerance in TOLERANCES}
    title = f"Share with a negative {' / '.join(_TESTS[name] for name in names)}, by tolerance"
    return tabulate(title, "tolerance", shares, shares["n_used"] > 0, columns)


def _at_looser_tolerance(shares: xr.Dataset) -> list[str]:
    counts = []
    for name, subject in _TESTS.items():
        if name not in shares:
            continue
        runs = shares[name] * shares["n_used"]
        usual, loose = (round(float(runs.sel(relative_tolerance=t).sum())) for t in (USUAL, LOOSE))
        if usual:
            counts.append(f"{formatting.share(loose, usual, 'run')} with a negative {subject}")
    sentence = (
        f"At a tolerance of 1e-4 in place of 1e-8, {formatting.listed(counts)} would still count."
    )
    return [sentence] * bool(counts)
