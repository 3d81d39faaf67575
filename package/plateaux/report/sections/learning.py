"""The sections on when runs learn, and on how conditions differ in that."""

from collections.abc import Callable
from functools import partial
from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.overview import Comparison
from plateaux.plots import panel
from plateaux.plots.forests import effects
from plateaux.report import phrases as say
from plateaux.report.document import Block, Figure
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, Group, panels
from plateaux.report.tables import comparison_tables, effect_tables, summary_table
from plateaux.variables.metrics import is_loss, is_outcome

_RUNS_A_PANEL, _MOST_SEEDS = 12, 8
_MOST_LINES, _MOST_FOREST_ROWS = 6, 64
_MOST_METRICS = 4
_MOST_EFFECTS = 3


def learning(evidence: Evidence) -> Part:
    """Show single curves, the fraction learned over time, and the medians."""
    overview, groups = evidence.overview, evidence.groups()
    (learn, learned), metric = say.verb(overview), _curve_name(evidence)
    if not groups:
        return Part(f"When runs {learn}", [])

    def survival(group: Group, ax: Axes) -> Axes:
        plots.survival(
            group.of(overview.survival),
            xscale=_time_scale(evidence),
            ax=ax,
            **evidence.colours(group),
        )
        return _in_own_words(evidence, ax)

    drawn: dict[str, tuple[Callable[[Group, Axes], Axes], str]] = {}
    if metric:
        drawn["curves"] = (
            partial(_curves, evidence.on_curves, metric),
            _curves_caption(evidence, metric),
        )
    if evidence.n_runs.max() > 1 or not metric:
        caption = f"The share of runs that have {learned} over time, with its confidence band."
        drawn["fraction-learned"] = survival, caption
    blocks: list[Block] = []
    if len(groups) == 1 and len(drawn) == 2:
        titles = ("Single runs", f"Share {learned}")
        both = [
            draw(groups[0], panel(t)) for t, (draw, _) in zip(titles, drawn.values(), strict=True)
        ]
        first, second = (caption for _, caption in drawn.values())
        blocks.append(Figure(both, f"{first} Next, t{second[1:]}", "learning"))
    else:
        blocks += [panels(groups, draw, caption, name) for name, (draw, caption) in drawn.items()]
    blocks += [*_medians(evidence), summary_table(overview)]
    return Part(f"When runs {learn}", blocks)


def _curve_name(evidence: Evidence) -> str | None:
    name = evidence.overview.metric or "loss"
    return name if name in evidence.runs and "time" in evidence.runs[name].dims else None


def _time_scale(evidence: Evidence) -> str | None:
    """Give every panel a logarithmic time if some would have their transitions at the edge."""
    times = evidence.overview.times
    found = times["critical_time"].to_series()
    early = found[(found > 0) & (found < float("inf"))].quantile(0.1)
    return "log" if early < times["last_time"].max() / 12 else None


def _seeds_shown(evidence: Evidence) -> int:
    levels = min(evidence.n_runs.sizes.get(evidence.hue, 1), _RUNS_A_PANEL)
    return min(_RUNS_A_PANEL // levels, _MOST_SEEDS)


def _curves(evidence: Evidence, metric: str, group: Group, ax: Axes) -> Axes:
    overview, curves = evidence.overview, group.of(evidence.runs[metric])
    times, seeds = group.of(overview.times), _seeds_shown(evidence)
    rises = overview.times.attrs.get("direction") == "up"
    linear = rises if metric == _curve_name(evidence) else not is_loss(metric)
    scales: dict[str, Any] = {
        "xscale": _time_scale(evidence),
        "yscale": "linear" if linear else None,
    }
    plots.learning_curves(curves, times, seeds=seeds, ax=ax, **scales | evidence.colours(group))
    if overview.threshold is not None and metric == overview.metric:
        ax.axhline(overview.threshold, color="grey", linestyle=":", linewidth=1, zorder=1)
    return _in_own_words(evidence, ax)


def _curves_caption(evidence: Evidence, metric: str) -> str:
    overview, seeds = evidence.overview, _seeds_shown(evidence)
    caption = f"The {metric} of every run"
    if seeds < evidence.n_runs.max():
        caption = f"The {metric} of the first {formatting.count(seeds, 'run').removeprefix('1 ')}"
        if evidence.n_runs.size > 1:
            caption += " of each condition"
    if (overview.times["critical_time"] < float("inf")).any():
        caption += f", with a dot at each run's {say.time_name(overview)}"
    if overview.threshold is not None:
        caption += ". The dotted line is the threshold"
    return f"{caption}."


def _in_own_words(evidence: Evidence, ax: Axes) -> Axes:
    """Relabel a plot for runs that count epochs, or that converge where others learn."""
    overview, legend = evidence.overview, ax.get_legend()
    words = {"step": overview.unit, "fraction learned": f"fraction {say.verb(overview)[1]}"}
    words["median time (steps)"] = f"median time ({overview.unit}s)"
    words["critical time"] = say.time_name(overview)
    for text in (ax.xaxis.label, ax.yaxis.label, *(legend.get_texts() if legend else ())):
        text.set_text(words.get(text.get_text(), text.get_text()))
    return ax


def _medians(evidence: Evidence) -> list[Figure]:
    """Draw the medians against a numeric setting if that takes few lines, or else as a list."""
    overview, palette = evidence.overview, evidence.palette
    summary = overview.if_never or overview.summary
    caption = f"The {'median ' if evidence.n_runs.max() > 1 else ''}{say.time_name(overview)}"
    medians = summary["median_time"]
    if (medians < float("inf")).sum() < 2 or (overview.regression and "condition" in medians.dims):
        return []
    dims = [dim for dim in say.varied(medians) if summary[dim].dtype.kind in "iuf"]
    along = max(dims, key=lambda dim: summary.sizes[dim], default=None)
    if along and summary.sizes[along] > 2 and medians.size <= _MOST_LINES * summary.sizes[along]:
        ax = panel(half=False)
        plots.band(summary, str(along), name="median_time", palette=palette, ax=ax)
        caption += f" against {formatting.setting(along)}."
    elif _MOST_LINES < medians.size <= _MOST_FOREST_ROWS:
        ax = plots.summary(summary, ax=panel(half=False), **evidence.colours())
        caption += " of every condition."
    else:
        return []
    return [Figure(_in_own_words(evidence, ax), caption, "medians")]


def main_effects(evidence: Evidence) -> Part:
    """Show what holds over the whole study: each setting across the others, or a regression."""
    overview = evidence.overview
    if not (overview.times["critical_time"] < float("inf")).any():
        return Part("Main effects", [])
    blocks: list[Block] = []
    if overview.regression:
        caption = "The coefficients of log time. Left of the line is faster."
        ax = effects(overview.regression, ax=panel(half=False))
        blocks.append(Figure(ax, caption, "regression"))
    for effect in overview.effects[:_MOST_EFFECTS]:
        blocks += _forest(evidence, effect, f"effect-{len(blocks) + 1}")
    return Part("Main effects", [*blocks, *effect_tables(overview)])


def comparisons(evidence: Evidence) -> Part:
    """Show the first comparison and that of order as figures, and every comparison as a table."""
    overview = evidence.overview
    if not (overview.times["critical_time"] < float("inf")).any():
        return Part("Comparisons", [])
    blocks: list[Block] = []
    for comparison in overview.comparisons[:1]:
        blocks += _forest(evidence, comparison, "speedup")
    if overview.order:
        blocks += _forest(evidence, overview.order, "speedup-of-order")
    return Part("Comparisons", [*blocks, *comparison_tables(overview)])


def _forest(evidence: Evidence, comparison: Comparison, name: str) -> list[Figure]:
    overview, result, by = evidence.overview, comparison.result, comparison.by
    others = result.isel({by: result[by].values != comparison.baseline})
    if result["speedup"].size > 2:  # A lone row would have no name.
        result = others
    shown = others["speedup"].count() and (comparison.across or evidence.n_runs.max() > 1)
    if not shown or result["speedup"].size > _MOST_FOREST_ROWS:
        return []
    caption = "How many times sooner runs"
    if comparison is overview.order:
        ordered = formatting.condition({by: others[by].item()})
        caption = f"Order alone: how many times sooner runs with {ordered}"
    caption += (
        f" {say.verb(overview)[0]} than with {formatting.condition({by: comparison.baseline})}"
    )
    colours = evidence.colours()
    if comparison.across:
        caption += f", across {formatting.listed(map(formatting.setting, comparison.across))}"
        colours["hue"] = by
    ax = plots.speedup(result, ax=panel(half=False), **colours)
    return [Figure(ax, f"{caption}. Right of the line is faster.", name)]


def other_metrics(evidence: Evidence) -> Part:
    """Show a log's other losses and scores, the training curve first, as in the first panel."""
    runs, metric, groups = evidence.runs, _curve_name(evidence), evidence.groups()
    names = [
        str(name)
        for name, array in runs.data_vars.items()
        if metric and name != metric and is_outcome(name) and _is_like(array, runs[metric])
    ]
    if not (names and groups):
        return Part("Other metrics", [])
    shown, group = names[:_MOST_METRICS], groups[0]
    axes = [_curves(evidence, name, group, panel(half=len(shown) > 1)) for name in shown]
    caption = (
        f"{formatting.listed(shown)} of the runs in the first "
        f"{'panel' if groups[1:] else 'figure'} of "
        f"this report. The dots are still the times found in {metric}."
    )
    if more := len(names) - len(shown):
        caption += f" The data has {formatting.count(more, 'more metric')} of this kind."
    figure = Figure(axes, f"The {caption}", "other-metrics")
    return Part("Other metrics", [figure])


def _is_like(array: xr.DataArray, curves: xr.DataArray) -> bool:
    return set(array.dims) == set(curves.dims) and array.dtype.kind in "iuf"
