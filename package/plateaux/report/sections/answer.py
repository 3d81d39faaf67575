"""The figure of the first screen, and the sections on what each setting does."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.findings.finding import DEPENDS, Answer, direction
from plateaux.analysis.overview import MANY_LEVELS, Comparison, Overview
from plateaux.report.document import Block, Figure
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, grid
from plateaux.report.sections.learning import curves_caption, draw_curves
from plateaux.report.tables import comparison_tables, delay_tables, effect_tables, summary_table

_MOST_ROWS, _ROWS_A_SETTING = 16, 4  # of the first figure
_MOST_FOREST_ROWS = 40
_MOST_CELLS = 24  # along one side of a phase diagram
_OF_A_ROW = ["speedup", "speedup_ci", "speedup_confidence", "verdict", "p_value"]
_SHARES = ["fraction_of_level", "fraction_of_baseline"]
_TONES = {1: "#04785a", -1: "#b8480a", 0: "#6e6e6e"}  # by the direction of a verdict
_FOREST = "Right of the line is faster."


def lead_figure(evidence: Evidence) -> Figure | None:
    """Show what the headline says, if it is about settings."""
    overview = evidence.overview
    answers = [one for one in overview.worded.answers if one.setting != "condition"]
    answers = answers or overview.worded.answers
    if not answers:
        lone = overview.comparisons and (overview.times["critical_time"] < np.inf).sum() > 2
        return _ranking(evidence, overview.comparisons[0]) if lone else None
    top = answers[0]
    if overview.splits or (len(answers) == 1 and top.findings[0].quantity == "coefficient"):
        return _against_settings(evidence, answers)
    main = next(one for one in overview.mains if one.by == top.setting)
    if len(answers) == 1 and main.result["p_value"].count() >= MANY_LEVELS - 1:
        is_numeric = bool(overview.regression) and not main.across
        return _against_settings(evidence, answers) if is_numeric else _ranking(evidence, main)
    # Whether runs learn has no place on an axis of speed-ups, and lone runs are best seen as such.
    by_cell = top.findings[0].quantity == "fraction_difference" or bool(evidence.n_runs.max() == 1)
    by_cell |= any(one.verdict == DEPENDS for one in overview.headline)
    if by_cell and len(say.varied(evidence.n_runs)) == 2 and (phases := _phases(evidence)):
        return phases[0]
    rows = _rows(overview, answers)
    if not rows or not rows["speedup"].count():
        return None
    caption = f"How many times sooner runs {say.verb(overview)[0]}. {_FOREST}"
    groups = evidence.groups()
    if len(groups) > 1 or not evidence.curve:
        return Figure(_forest(rows, grid([""])[0]), caption, "answer")
    below = 0.3 * rows.sizes["comparison"]
    figure = plots.figure(2, height=3.1 + below, height_ratios=[1.7, below + 0.1])
    draw_curves(evidence, groups[0], figure.axes[0])
    _forest(rows, figure.axes[1])
    return Figure(
        figure, f"{curves_caption(evidence)} Below, {say.lower(caption)}", "curves-and-answer"
    )


def _rows(overview: Overview, answers: list[Answer]) -> xr.Dataset:
    """Gather the speed-ups of the findings, with a name for each."""
    rows, baselines = {}, {main.by: main.baseline for main in overview.mains}
    for answer in answers:
        tested = [one for one in answer.findings if one.result is not None]
        for finding in tested[: _ROWS_A_SETTING if answer.size or len(answers) == 1 else 1]:
            cell = finding.result
            assert cell is not None
            start = cell["term_start"].item() if "term_start" in cell else baselines[answer.setting]
            name = formatting.condition(finding.subject)
            if len(answers) == len(finding.subject) == 1:  # The title names the setting.
                name = formatting.value(*finding.subject.values())
            name += f" against {formatting.value(start)}"
            shares = {key: float(cell.get(key, np.nan)) for key in _SHARES}
            rows[name] = cell[_OF_A_ROW].reset_coords(drop=True).assign(shares)
    if not rows:
        return xr.Dataset()
    names = xr.DataArray(list(rows)[:_MOST_ROWS], dims="comparison", name="comparison")
    joined = xr.concat(list(rows.values())[:_MOST_ROWS], names).assign(n_runs=1)
    return joined.drop_attrs().assign_attrs(confidence_level=overview.confidence_level)


def _forest(rows: xr.Dataset, ax: Axes) -> Axes:
    colours = dict(
        zip(rows["comparison"].values, map(_TONES.get, direction(rows).values), strict=True)
    )
    return plots.speedup(rows, hue="comparison", palette=colours, ax=ax)


def _ranking(evidence: Evidence, main: Comparison) -> Figure | None:
    """List many levels, the fastest first."""
    overview, (ax,), by = evidence.overview, grid([""]), main.by
    result = (main.result if main.across else overview.if_never or overview.summary).squeeze()
    if result["n_runs"].ndim > 1:  # There are several thresholds or transitions.
        return None
    if by in overview.contenders:
        result = result.isel({by: overview.contenders[by]["mean_rank"].values.ravel().argsort()})
    if not main.across:
        result = result.sortby("median_time")
    total = result.sizes[by]
    if total > _MOST_ROWS:  # The last rows show how wide the field is.
        result = result.isel({by: [*range(_MOST_ROWS - 4), *range(total - 4, total)]})
    colours: dict[str, Any] = {
        "hue": by,
        "palette": dict.fromkeys(result[by].values.tolist(), "#0173b2"),
    }
    if main.across:
        plots.speedup(result, ax=ax, **colours)
        caption = f"How many times sooner runs {say.verb(overview)[0]}. {_FOREST}"
    else:
        plots.summary(result, ax=ax, **colours)
        median = "median " if evidence.n_runs.max() > 1 else ""
        caption = f"The {median}{say.time_name(overview)}, the earliest first."
    if total > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS - 4} and the last 4 of {total:,}."
    return Figure(ax, caption, "answer")


def _against_settings(evidence: Evidence, answers: list[Answer]) -> Figure:
    overview, fit = evidence.overview, evidence.overview.regression
    shown = [one.setting for one in answers[:2] if one.size] or [one.setting for one in answers[:2]]
    others = say.varied(evidence.n_runs, but=[*shown, "condition"])
    hue = str(others[0]) if len(others) == 1 and evidence.n_runs.sizes[others[0]] <= 10 else None
    has_line = bool(fit) and set(say.varied(fit["fitted_time"])) - {hue} == {shown[0]} == set(shown)
    for setting, ax in zip(shown, axes := grid([""] * len(shown)), strict=True):
        is_law = answers[0].findings[0].quantity == "coefficient"
        line = fit if has_line and is_law and not overview.splits else None
        plots.run_times(overview.times, setting, line, hue=hue, palette=evidence.palette, ax=ax)
    for ax in axes[1:]:
        ax.set_ylabel("")
    settings = " and against ".join(map(formatting.setting, shown))
    return Figure(axes[0], f"Each run's {say.time_name(overview)} against {settings}.", "answer")


def effects(evidence: Evidence, *, in_lead: bool) -> Part:
    """Tabulate what holds over the whole study, and draw the phase diagram of two settings."""
    figures = [] if in_lead else _phases(evidence)
    return Part("What each setting does", [*figures, *effect_tables(evidence.overview)])


def _phases(evidence: Evidence) -> list[Figure]:
    overview, times = evidence.overview, evidence.overview.times
    ranked = [answer.setting for answer in overview.worded.answers]
    if overview.splits:
        names = [name for name in ranked if name not in times.dims]
    else:
        dims = dict.fromkeys([*ranked, *map(str, say.varied(evidence.n_runs))])
        names = [dim for dim in dims if times.sizes[dim] <= _MOST_CELLS]
    if len(names) < 2 or {"threshold", "transition"} & set(times.dims):
        return []
    x, y = names[:2]
    if times[x].dtype.kind not in "iuf" and (
        times[y].dtype.kind in "iuf" or times[x].size > times[y].size
    ):
        x, y = y, x  # Long names read better along y.
    ax = plots.phase_diagram(overview.pooled(x, y), x, y, ax=grid([""])[0])
    median = "" if overview.splits and evidence.n_runs.max() == 1 else "median "
    settings = formatting.listed(map(formatting.setting, (x, y)))
    caption = f"The {median}{say.time_name(overview)} over {settings}"
    if not overview.splits and len(say.varied(evidence.n_runs)) > 2:
        caption += ", with the other settings pooled"
    return [Figure(ax, f"{caption}.", "phase-diagram")]


def cell_by_cell(evidence: Evidence) -> Part:
    """Give each condition's own summary and comparisons. A lone setting's are no detail."""
    overview = evidence.overview
    blocks: list[Block] = [summary_table(overview), *delay_tables(overview)]
    if (overview.times["critical_time"] < np.inf).any():
        blocks += [*_cell_forests(evidence), *comparison_tables(overview)]
    is_detail = bool(overview.effects or overview.splits) or evidence.n_runs.size > _MOST_ROWS
    return Part(
        "Condition by condition" if evidence.n_runs.size > 1 else "Summary",
        blocks,
        folded=is_detail,
    )


def _cell_forests(evidence: Evidence) -> list[Figure]:
    overview, figures = evidence.overview, []
    named = {}
    if overview.effects and overview.comparisons:
        named["speedup"] = evidence.comparisons[0]
    if overview.order:
        named["speedup-of-order"] = overview.order
    for name, one in named.items():
        result = one.result
        others = result.isel({one.by: result[one.by].values != one.baseline})
        if result["speedup"].size > 2:  # A lone row would have no name.
            result = others
        shown = others["speedup"].count() and evidence.n_runs.max() > 1
        if not shown or result["speedup"].size > _MOST_FOREST_ROWS:
            continue
        opening = "Order alone: how" if one is overview.order else "How"
        caption = (
            f"{opening} many times sooner runs {say.verb(overview)[0]} than with "
            f"{formatting.condition({one.by: one.baseline})}. {_FOREST}"
        )
        ax = plots.speedup(result, ax=grid([""])[0], hue=one.by, palette=evidence.palette)
        figures.append(Figure(ax, caption, name))
    return figures
