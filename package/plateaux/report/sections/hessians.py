"""The section on whether runs end at a minimum."""

from collections.abc import Callable

import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.findings.curvature import curvature_findings, is_bound, runs_with
from plateaux.analysis.geometry.curvature import hessian_statistics
from plateaux.analysis.geometry.hessians import as_hessians, last_hessians, only_hessians
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.wording import describe_share
from plateaux.plots import panel
from plateaux.plots.minima import stationarity
from plateaux.report.curvature import curvature_tables
from plateaux.report.document import Block, Figure, Paragraph, Table
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, Group, evenly, panels
from plateaux.report.tabulation import Column, tabulate

TOLERANCES = [1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2]
USUAL, LOOSE = 1e-8, 1e-4
_TESTS = {"negative_diagonal_rate": "diagonal entry", "negative_eigenvalue_rate": "eigenvalue"}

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
    level = evidence.overview.confidence_level
    hessians, is_alone = as_hessians(data), only_hessians(data)
    final = say.latest(hessians) if is_alone else last_hessians(data)
    shares = hessian_statistics(final, tolerance=TOLERANCES, confidence_level=level)
    statistics = shares.sel(relative_tolerance=USUAL)
    blocks: list[Block] = [Paragraph(scope)] if scope else []
    sentences = curvature_findings(statistics)
    groups = evidence.groups()
    if statistics["n_used"].any():
        groups = evidence.groups(among=statistics["n_used"] > 0)
        blocks += [*_overall(evidence, final, statistics, groups), *curvature_tables(statistics)]
        blocks += [_by_tolerance(evidence, shares, groups), _tolerance_table(shares)]
        sentences += _at_looser_tolerance(shares)
    else:
        blocks += curvature_tables(statistics)
    if hessians.sizes.get("time", 1) > 1:
        last = "the last time" if is_alone else "each run's last Hessian"
        blocks += _course(evidence, hessian_statistics(hessians, confidence_level=level), last)
    sentences[0] = f"{sentences[0]} {scope}".strip()
    text = [_NEGATIVE, *(one for name, one in _METHODS.items() if name in hessians)]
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
    evidence: Evidence, curvature: xr.Dataset, statistics: xr.Dataset, groups: list[Group]
) -> list[Figure]:
    group, level = groups[0], evidence.overview.confidence_level
    title, several = formatting.condition(group.labels), evidence.n_runs.size > 1
    axes, captions = [], []
    if several:
        axes.append(plots.rates(group.of(statistics), along=evidence.hue, ax=panel(title)))
        captions.append("The shares of runs that fail each test for a minimum.")
    if "hessian_eigenvalues" in curvature and group.of(curvature)["hessian_eigenvalues"].count():
        spectra = group.of(curvature["hessian_eigenvalues"]).compute()
        if "converged" in curvature:
            spectra = spectra.where(group.of(curvature["converged"]) == 1)
        median = estimate(spectra, "median", confidence_level=level)
        ax = panel(title, half=several)
        axes.append(plots.spectrum(median, ax=ax, **evidence.colours(group)))
        captions.append(
            "The median of each eigenvalue, on an axis that is logarithmic on both sides of 0."
        )
    elif several:
        axes.append(plots.curvature(group.of(statistics), along=evidence.hue, ax=panel(title)))
        captions.append("The medians of the lowest and the highest eigenvalue.")
    if len(groups) > 1:
        captions.append("The tables have the other conditions.")
    return [Figure(axes, " ".join(captions), "minima")] if axes else []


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
        usual, loose = (runs_with(shares.sel(relative_tolerance=t), name) for t in (USUAL, LOOSE))
        if usual:
            counts.append(f"{formatting.share(loose, usual, 'run')} with a negative {subject}")
    sentence = (
        f"At a tolerance of 1e-4 in place of 1e-8, {formatting.listed(counts)} would still count."
    )
    return [sentence] if counts else []
