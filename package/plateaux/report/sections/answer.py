"""The figure of the first screen, and the sections on what each setting does."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing

from plateaux import formatting, plots
from plateaux.analysis.cells import varied
from plateaux.analysis.findings.finding import DEPENDS, Answer, direction
from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.overview.effects import MANY_LEVELS
from plateaux.plots._theme import BLUE
from plateaux.report.document import Block, Figure
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence
from plateaux.report.sections.learning import curves_caption, curves_figure, draw_curves
from plateaux.report.tables.overview import (
    comparison_tables,
    delay_tables,
    effect_tables,
    summary_table,
)

_MOST_ROWS, _ROWS_A_SETTING = 16, 4  # of the first figure
_MOST_FOREST_ROWS = 40
_MOST_CELLS = 24  # along one side of a phase diagram
_OF_A_ROW = ["speedup", "speedup_ci", "speedup_confidence", "verdict", "p_value"]
_SHARES = ["fraction_of_level", "fraction_of_baseline"]
_TONES = {1: "#04785a", -1: "#b8480a", 0: "#6e6e6e"}  # by the direction of a verdict


def lead_figure(evidence: Evidence) -> Figure | None:
    """Show what the headline says of the settings, or else the curves."""
    if not (evidence.overview.times and evidence.n_runs.any()):
        return None
    return _of_settings(evidence) or _phases(evidence) or curves_figure(evidence)


def _of_settings(evidence: Evidence) -> Figure | None:
    overview = evidence.overview
    answers = [one for one in overview.worded.answers if one.setting != "condition"]
    answers = answers or overview.worded.answers
    if not answers:
        lone = overview.comparisons and overview.learned.sum() > 2
        return _ranking(evidence, overview.comparisons[0]) if lone else None
    top = answers[0]
    if overview.splits or (len(answers) == 1 and top.findings[0].quantity == "coefficient"):
        return _against_settings(evidence, answers)
    main = next(one for one in overview.main_effects if one.by == top.setting)
    if len(answers) == 1 and main.result["p_value"].count() >= MANY_LEVELS - 1:
        is_numeric = bool(overview.regression) and not main.across
        return _against_settings(evidence, answers) if is_numeric else _ranking(evidence, main)
    # Whether runs learn has no place on an axis of speed-ups, and lone runs are best seen as such.
    by_cell = top.findings[0].quantity == "fraction_difference" or not overview.replicated
    by_cell |= any(one.verdict == DEPENDS for one in overview.headline)
    if by_cell and len(varied(evidence.n_runs)) == 2 and (phases := _phases(evidence)):
        return phases
    rows = _rows(overview, answers)
    if not rows or not rows["speedup"].count():
        return None
    caption = _forest_caption(overview)
    groups = evidence.groups()
    if len(groups) > 1 or not evidence.curve:
        return Figure(_forest(rows, evidence.axes()), caption, "answer")
    below = 0.3 * rows.sizes["comparison"]
    figure = Drawing(figsize=(evidence.width, 3.1 + below), layout="constrained")
    # In subfigures, the names of the rows take no width from the curves.
    figure.subfigures(2, height_ratios=[2.1, below + 0.55])
    upper, lower = figure.subfigs
    draw_curves(evidence, groups[0], upper.add_subplot())
    _forest(rows, lower.add_subplot())
    caption = f"{curves_caption(evidence)} Below, {formatting.lower(caption)}"
    return Figure(figure, caption, "curves-and-answer")


def _forest_caption(overview: Overview, against: str = "") -> str:
    return (
        f"How many times sooner runs {overview.terms.learn}{against}. Right of the line is faster."
    )


def _rows(overview: Overview, answers: list[Answer]) -> xr.Dataset:
    """Gather the speed-ups of the findings, with a name for each."""
    rows = {}
    for answer in answers:
        tested = [one for one in answer.findings if one.result is not None]
        for finding in tested[: _ROWS_A_SETTING if answer.size or len(answers) == 1 else 1]:
            cell = finding.result
            assert cell is not None
            start = cell["term_start"].item() if "term_start" in cell else cell.attrs["baseline"]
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
    colours = direction(rows).to_series().map(_TONES).to_dict()
    return plots.speedup(rows, hue="comparison", palette=colours, ax=ax)


def _ranking(evidence: Evidence, main: Comparison) -> Figure | None:
    """List many levels, the fastest first."""
    overview, by = evidence.overview, main.by
    result = (main.result if main.across else overview.cautious_summary).squeeze()
    if result["n_runs"].ndim > 1:  # There are several thresholds or transitions.
        return None
    if by in overview.contenders:
        result = result.isel({by: overview.contenders[by]["mean_rank"].values.ravel().argsort()})
    if not main.across:
        result = result.sortby("median_time")
    total = result.sizes[by]
    if total > _MOST_ROWS:  # The last rows show how wide the field is.
        result = result.isel({by: [*range(_MOST_ROWS - 4), *range(total - 4, total)]})
    ax, palette = evidence.axes(), dict.fromkeys(result[by].values.tolist(), BLUE)
    if main.across:
        plots.speedup(result, ax=ax, hue=by, palette=palette)
        caption = _forest_caption(overview)
    else:
        plots.summary(result, ax=ax, hue=by, palette=palette)
        median = "median " if overview.replicated else ""
        caption = f"The {median}{overview.terms.time}, the earliest first."
    if total > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS - 4} and the last 4 of {total:,}."
    return Figure(ax, caption, "answer")


def _against_settings(evidence: Evidence, answers: list[Answer]) -> Figure:
    overview, fit = evidence.overview, evidence.overview.regression
    shown = [one.setting for one in answers[:2] if one.size] or [one.setting for one in answers[:2]]
    others = varied(evidence.n_runs, but=[*shown, "condition"])
    hue = str(others[0]) if len(others) == 1 and evidence.n_runs.sizes[others[0]] <= 10 else None
    # A fitted line belongs only where no other setting moves the time.
    is_law = answers[0].findings[0].quantity == "coefficient" and not overview.splits
    line = (
        fit if is_law and [*set(varied(fit["fitted_time"])) - {hue}] == shown[:1] == shown else None
    )
    for setting, ax in zip(shown, axes := evidence.grid([""] * len(shown)), strict=True):
        plots.run_times(overview.times, setting, line, hue=hue, palette=evidence.palette, ax=ax)
    for ax in axes[1:]:
        ax.set_ylabel("")
    settings = " and against ".join(map(formatting.setting, shown))
    return Figure(axes[0], f"Each run's {overview.terms.time} against {settings}.", "answer")


def effects(evidence: Evidence, *, in_lead: bool) -> Part:
    """Tabulate what holds over the whole study, and draw the phase diagram of two settings."""
    if not evidence.overview.learned.any():
        return Part()
    figures = [] if in_lead else filter(None, [_phases(evidence)])
    return Part("What each setting does", [*figures, *effect_tables(evidence.overview)])


def _phases(evidence: Evidence) -> Figure | None:
    """Draw the phase diagram of the two leading settings."""
    overview, times = evidence.overview, evidence.overview.times
    ranked = [answer.setting for answer in overview.worded.answers]
    if overview.splits:
        names = [name for name in ranked if name not in times.dims]
    else:
        dims = dict.fromkeys([*ranked, *map(str, varied(evidence.n_runs))])
        names = [dim for dim in dims if times.sizes[dim] <= _MOST_CELLS]
    if (
        len(names) < 2
        or {"threshold", "transition"} & set(times.dims)
        or not overview.learned.any()
    ):
        return None
    x, y = names[:2]
    is_text = {name: times[name].dtype.kind not in "iuf" for name in (x, y)}
    if is_text[x] and (not is_text[y] or times[x].size > times[y].size):
        x, y = y, x  # Long names read better along y.
    ax = plots.phase_diagram(overview.pooled(x, y), x, y, ax=evidence.axes())
    median = "" if overview.splits and not overview.replicated else "median "
    settings = formatting.listed(map(formatting.setting, (x, y)))
    caption = f"The {median}{overview.terms.time} over {settings}"
    if not overview.splits and len(varied(evidence.n_runs)) > 2:
        caption += ", with the other settings pooled"
    return Figure(ax, f"{caption}.", "phase-diagram")


def cell_by_cell(evidence: Evidence) -> Part:
    """Give each condition's own summary and comparisons. A lone setting's are no detail."""
    overview = evidence.overview
    blocks: list[Block] = [summary_table(overview), *delay_tables(overview)]
    if overview.learned.any():
        blocks += [*_cell_forests(evidence), *comparison_tables(overview)]
    is_detail = bool(overview.effects or overview.splits) or evidence.n_runs.size > _MOST_ROWS
    title = "Condition by condition" if evidence.n_runs.size > 1 else "Summary"
    return Part(title, blocks, folded=is_detail)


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
        shown = others["speedup"].count() and overview.replicated
        if not shown or result["speedup"].size > _MOST_FOREST_ROWS:
            continue
        baseline = formatting.condition({one.by: one.baseline})
        caption = _forest_caption(overview, f" than with {baseline}")
        if one is overview.order:
            caption = f"Order alone: {formatting.lower(caption)}"
        ax = plots.speedup(result, ax=evidence.axes(), hue=one.by, palette=evidence.palette)
        figures.append(Figure(ax, caption, name))
    return figures
