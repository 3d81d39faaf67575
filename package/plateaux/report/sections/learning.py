"""The sections that show the curves: a few runs, other measures, every run, other thresholds."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis._companions import other_measures
from plateaux.analysis.findings.thresholds import threshold_findings
from plateaux.analysis.sensitivity import at_other_thresholds
from plateaux.report.document import Block, Figure, Findings
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import MOST_PANELS, Evidence, Group
from plateaux.report.tables.overview import precursor_tables, threshold_medians, threshold_speedups
from plateaux.variables import is_simulated
from plateaux.variables.metrics import is_loss, is_outcome, kind_of

_RUNS_A_PANEL, _MOST_SEEDS = 16, 8
_MOST_ON_SHEET, _MOST_UNFOLDED = 750, 24  # runs
_SEEDS_ON_SHEET = 60
_MOST_PARTS = 40
_OF_OTHER_SECTIONS = {"window", "coherence_window", "weight_group", "parameter", "mode", "cosine"}
_SHOWN_ELSEWHERE = {"step_size", "min_eigenvalue", "max_eigenvalue", "newton_distance"}


def curves(evidence: Evidence, *, in_lead: bool) -> Part:
    """Show single curves, unless the first screen did, and the share that has learned."""
    overview, groups = evidence.overview, evidence.groups()
    learned = overview.terms.learned
    blocks = [] if in_lead else list(filter(None, [curves_figure(evidence)]))
    # A few seeds make a staircase that says less than the curves do.
    enough = evidence.n_runs.max() >= _MOST_SEEDS or not evidence.curve
    if enough and len(groups) <= MOST_PANELS and any(group.learners for group in groups):
        caption = f"The share of runs that have {learned} over time."
        result = overview.survival.copy()
        result["fraction_learned"].attrs["long_name"] = f"fraction {learned}"
        draw = evidence.plotted(plots.survival, result, xscale=_time_scale(overview.times))
        blocks.append(evidence.panels(groups, draw, caption, "fraction-learned"))
    return Part(f"When runs {overview.terms.learn}", blocks)


def curves_figure(evidence: Evidence) -> Figure | None:
    """Draw the first runs of each condition, or of some conditions."""
    groups = evidence.groups()
    many = len(groups) > MOST_PANELS
    # Lone runs of many conditions are all on the sheet, and a few of them would add nothing.
    scattered = many and evidence.hue is None and not evidence.overview.replicated
    if not evidence.curve or (scattered and evidence.overview.learned.any()):
        return None
    draw, most = partial(draw_curves, evidence), 4 if many else MOST_PANELS
    return evidence.panels(groups, draw, curves_caption(evidence), "curves", most)


def draw_curves(evidence: Evidence, group: Group, ax: Axes, name: str | None = None) -> Axes:
    """Draw the first runs of a group: the curves that were judged, or else the measure `name`."""
    overview, times = evidence.overview, evidence.overview.own_times
    options: dict[str, Any] = evidence.colours(group) | {"xscale": _time_scale(times)}
    rises = is_outcome(name) and not is_loss(name) if name else times.attrs.get("direction") == "up"
    if rises:
        options["yscale"] = "linear"
    if name is None and (twin := _training(evidence)) is not None:
        options["training"] = group.of(twin)
    shown = group.of(_curves(evidence, name or evidence.curve))
    plots.learning_curves(shown, group.of(times), seeds=_seeds_shown(evidence), ax=ax, **options)
    if overview.threshold is not None and name is None:
        ax.axhline(overview.threshold, color="grey", linestyle="--", linewidth=1, zorder=1)
    return ax


def curves_caption(evidence: Evidence) -> str:
    overview, seeds = evidence.overview, _seeds_shown(evidence)
    names = str(evidence.curve)
    if (twin := _training(evidence)) is not None:
        names += f" and {twin.name}"
    caption = f"The {names} of {'every' if evidence.n_runs.sum() > 1 else 'the'} run"
    if seeds < evidence.n_runs.max():
        caption = f"The {names} of the first {formatting.count(seeds, 'run').removeprefix('1 ')}"
        if evidence.n_runs.size > 1:
            caption += " of each condition"
    if overview.learned.any() and not overview.of_convergence:
        caption += f", with a dot at the {overview.terms.time}"
    if overview.threshold is not None:
        caption += ". The dashed line is the threshold"
    return f"{caption}."


def _curves(evidence: Evidence, name: str | None) -> xr.DataArray:
    """Return a variable of the runs, on an axis that is named for what the times count."""
    curves, unit = evidence.runs[name], evidence.overview.own_times.attrs.get("time_unit")
    return (
        curves.assign_coords(time=curves["time"].assign_attrs(long_name=unit)) if unit else curves
    )


def _training(evidence: Evidence) -> xr.DataArray | None:
    """Return the training curves, if they can share an axis with those that were judged."""
    name = evidence.overview.training.attrs.get("metric")
    return evidence.runs[name] if name and kind_of(name) == kind_of(evidence.curve) else None


def _time_scale(times: xr.Dataset) -> str | None:
    """Give every panel a logarithmic time if some would have their transitions at the edge."""
    found = times["critical_time"].values
    found = found[(found > 0) & (found < np.inf)]
    early = found.size and np.quantile(found, 0.1) < times["last_time"].max() / 12
    return "log" if early else None


def _seeds_shown(evidence: Evidence) -> int:
    levels = min(evidence.n_runs.sizes.get(evidence.hue, 1), _RUNS_A_PANEL)
    return min(_RUNS_A_PANEL // levels, _MOST_SEEDS)


def measures(evidence: Evidence) -> Part:
    """Show whatever else was logged, those measures first that foretell learning."""
    overview, title = evidence.overview, "Other measures"
    if not evidence.curve:
        return Part()
    drawn = {getattr(_training(evidence), "name", None), *_SHOWN_ELSEWHERE}
    names = [
        name
        for name in other_measures(evidence.runs, evidence.curve)
        if name not in drawn and evidence.runs[name].ndim == evidence.runs[evidence.curve].ndim
    ]
    further = [*_by_part(evidence), *precursor_tables(overview)]
    if not names:
        return Part(title, further)
    since = overview.precursors["foretold_from"].to_series().dropna() if overview.precursors else {}
    names.sort(key=lambda name: (since.get(name, np.inf), not is_outcome(name)))
    shown, group = names[:MOST_PANELS], max(evidence.groups(), key=lambda one: one.learners)
    for name, ax in zip(shown, axes := evidence.grid([""] * len(shown)), strict=True):
        draw_curves(evidence, group, ax, name)
    caption = f"The other measures of the first runs{group.suffix}."
    if group.learners:
        caption += f" The dots are still the times found in {evidence.curve}."
    if more := names[MOST_PANELS:]:
        caption += f" Not drawn: {formatting.some(more)}."
    return Part(title, [Figure(axes[0], caption, "measures"), *further])


def _by_part(evidence: Evidence) -> list[Block]:
    """Draw, for one run, each measure that has a curve for every layer, unit or mode."""
    dims, figures = set(evidence.runs[evidence.curve].dims), list[Block]()
    group = max(evidence.groups(single=True), key=lambda one: one.learners)
    for name, array in evidence.runs.data_vars.items():
        parts = [str(dim) for dim in array.dims if dim not in dims]
        few = 1 < np.prod([array.sizes[dim] for dim in parts]) <= _MOST_PARTS
        if few and dims <= set(array.dims) and not set(parts) & _OF_OTHER_SECTIONS:
            ax = evidence.axes()
            times = group.of(evidence.overview.own_times)
            curves = group.of(_curves(evidence, str(name)))
            plots.learning_curves(curves, seeds=1, hue=parts[0], xscale=_time_scale(times), ax=ax)
            caption = f"The {name} of the first run{group.suffix}."
            figures.append(Figure(ax, caption, str(name)))
    return figures[:MOST_PANELS]


def every_run(evidence: Evidence) -> Part:
    """Let the reader check each time against its curve."""
    overview, total = evidence.overview, int(evidence.n_runs.sum())
    if not evidence.curve or total == 1:
        return Part()
    seeds = int(np.clip(_MOST_ON_SHEET // evidence.n_runs.size, 1, _SEEDS_ON_SHEET))
    part: dict[Any, slice] = {"seed": slice(seeds)}
    sizes = dict(evidence.n_runs.sizes)
    while np.prod(list(sizes.values())) > _MOST_ON_SHEET:
        longest = max(sizes, key=lambda dim: sizes[dim])
        sizes[longest] = (sizes[longest] + 1) // 2
        part[longest] = slice(sizes[longest])
    shown = _curves(evidence, evidence.curve).isel(part, missing_dims="ignore")
    twin = _training(evidence)
    ax = plots.runs(
        shown,
        overview.own_times.isel(part),
        training=None if twin is None else twin.isel(part, missing_dims="ignore"),
        xscale=_time_scale(overview.own_times),
        ax=evidence.axes(),
    )
    seed = "its seed and " if overview.replicated else ""
    caption = (
        f"Below each run: {seed}its {overview.terms.time} in {overview.own_unit}s, or what "
        "became of it. The runs of a condition share their scales."
    )
    title = "Every run"
    if (count := int(overview.times["critical_time"].isel(part).count())) < total:
        title = "Run by run"
        caption += f" These are the first {count:,} of {total:,} runs."
    return Part(title, [Figure(ax, caption, "runs")], folded=count > _MOST_UNFOLDED)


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
    draw = evidence.plotted(plots.threshold_sensitivity, found.summary, yscale=scale)
    caption = f"The median time at which {metric} first reaches each level."
    blocks: list[Block] = [evidence.panels(evidence.groups(), draw, caption, "thresholds", 2)]
    blocks.append(threshold_medians(overview, found.summary))
    if found.comparison:
        blocks.append(threshold_speedups(overview, found.comparison))
    findings = threshold_findings(overview, found)
    if overview.threshold is None:  # The findings rest on no threshold, so this is a side check.
        return Part(title, [Findings([one.text for one in findings]), *blocks], folded=True)
    return Part(title, blocks, findings, folded=True)
