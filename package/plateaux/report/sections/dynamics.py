"""The sections on how the weights move: coherence, step size and direction cosines."""

from functools import partial
from operator import itemgetter

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.geometry import movement
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.wording import describe, describe_share
from plateaux.plots import panel
from plateaux.report.document import Block, Figure, Paragraph
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Group, panels
from plateaux.report.sections.transitions import Transitions, spread
from plateaux.report.tables import side_by_side
from plateaux.report.tabulation import Column, counted, tabulate
from plateaux.variables import Labelled

_USUAL_WINDOW = 500
_NEAR = 0.1  # of the critical time
_MOST_PANELS = 4
_LEVELS = ("peak_coherence", "plateau_coherence", "noise_ceiling")

_COHERENCE = Paragraph(
    "The coherence is the net displacement of the weights over their path length in a window of T "
    "steps: 1 on a straight path and near 0 on a random one. Each run's peak is sought over the "
    "run from its start-up until the weights rest, without regard to the loss, and is timed at the "
    "centre of its window. It stands clear of noise if it passes the level that the records away "
    "from it suggest noise would reach in one run of twenty.",
    "Coherence.",
)
_STEPS = Paragraph(
    "The step size is the mean length of single updates, and the displacement is the net movement "
    "over a window, divided by its steps. Each run's mean within a record of its critical time is "
    "divided by its mean on the plateau, from a quarter to three quarters of that time. The "
    "findings give each condition's median of these ratios.",
    "Steps.",
)
_COSINES = Paragraph(
    "The direction cosine α is the cosine between one update and the net movement over a window "
    "centred on it. The findings give each condition's median over runs.",
    "Directions.",
)


def has(transitions: Transitions, name: str, *dims: str) -> bool:
    """Say whether the runs hold the measure `name`, and not a logged metric of that name."""
    runs = transitions.runs
    wanted = {"time", *dims, *transitions.times.dims}
    return (
        name in runs
        and runs.sizes.get("time", 0) > 1
        and wanted <= {*runs[name].dims, *runs[name].coords}
    )


def coherence(transitions: Transitions) -> Part:
    """Show the coherence through the transition, and its peak for each window."""
    if not has(transitions, "coherence", "window"):
        return Part("Coherence", [])
    array, evidence = transitions.runs["coherence"], transitions.evidence
    array = array if "window" in array.dims else array.expand_dims("window")
    several = bool(say.varied(array, but=["time", *transitions.times.dims]))

    def course(group: Group, ax: Axes) -> Axes:
        result = transitions.median(transitions.around(array, group))
        colours = {"palette": evidence.palette} if several else evidence.colours(group)
        return plots.coherence(result, ax=ax, **colours)

    caption = f"The coherence {transitions.course}: the median of {transitions.scope}."
    caption += " A window ends at its time, so a long one peaks late." * transitions.found
    groups = transitions.groups(single=several)
    blocks: list[Block] = [panels(groups, course, caption, "coherence", _MOST_PANELS)]
    if not transitions.found:
        return Part("Coherence", blocks, [], [_COHERENCE])

    measures = xr.Dataset({"coherence": array})
    if has(transitions, "step_size"):
        measures["step_size"] = transitions.runs["step_size"]
    peaks = movement.peaks_against_times(measures, transitions.times)
    clear, level = peaks["clear"], evidence.overview.confidence_level
    medians = {name: transitions.median(peaks[name]) for name in _LEVELS}
    share = estimate(clear, "proportion", confidence_level=level)
    offset = movement.median_offset(peaks["offset"], movement.record_gap(array), level)

    def by_window(group: Group, ax: Axes) -> Axes:
        return plots.coherence_peak(*map(group.of, medians.values()), ax=ax)

    if array.sizes["window"] > 1:
        caption = "The peak against the window T, beside the plateau's level and that of noise."
        blocks.append(panels(groups, by_window, caption, "coherence-peak", _MOST_PANELS))
    results = {"peak": medians["peak_coherence"], "plateau": medians["plateau_coherence"]}
    results |= {"clear": share, "offset": offset}
    table = side_by_side(results)
    interval = bool(table["n_runs"].max() > 1)
    columns: dict[str, Column] = {
        "runs": counted("n_runs"),
        "peak": partial(describe, name="peak", interval=interval),
        "plateau": partial(describe, name="plateau", interval=False),
        "clear of noise": partial(describe_share, name="clear", interval=interval),
        "peak − critical time": partial(describe, name="offset", interval=interval),
    }
    note = f"Medians, and one share, over {transitions.scope}."
    note += " The last interval allows for the gap between records." * interval
    title, where = "The peak of the coherence", table["n_runs"] > 0
    blocks.append(tabulate(title, "coherence", table, where, columns, note))
    near = (abs(peaks["offset"]) <= _NEAR * transitions.times).where(clear.notnull())
    return Part("Coherence", blocks, _peak_findings(table, clear, near), [_COHERENCE])


def _peak_findings(table: xr.Dataset, clear: xr.DataArray, near: xr.DataArray) -> list[str]:
    table, clear, near = _whole(table), _whole(clear), _whole(near)
    window = _usual_window(clear)
    own, peak = clear.sel(window=window), table["peak"].sel(window=window)
    if not (total := int(own.count())):
        return []
    close = near.sel(window=window).sum()
    sentence = (
        f"Over T = {window:,} steps the peak of the coherence{_part(table)} stands clear of noise "
        f"in {formatting.share(own.sum(), total, 'run')} examined, and lies within {_NEAR:.0%} "
        f"of the "
        f"critical time in {formatting.share(close, total, 'run')}. {_typically(peak)} it reaches "
        f"{say.span(peak)}, against {say.span(table['plateau'].sel(window=window))} on the plateau."
    )
    if table.sizes["window"] > 1:
        lower = table["clear_ci"].sel(ci_bound="lower").sortby("window")
        holds = ((lower > 0.5) | lower.isnull()).all([d for d in lower.dims if d != "window"])
        windows = formatting.listed(f"{one:,}" for one in lower["window"].values[holds.values])
        sentence += (
            f" Most runs of every condition have a clear peak at T = {windows}."
            if windows
            else " At no T is the peak shown to be clear in most runs of every condition."
        )
    return [sentence]


def steps(transitions: Transitions) -> Part:
    """Set the size of single steps against how far they carry the weights."""
    title, colours = "Step size and displacement", transitions.evidence.colours
    if not has(transitions, "step_size"):
        return Part(title, [])
    runs, window, sources = _whole(transitions.runs), 0, xr.Dataset()
    if has(transitions, "displacement", "window") or has(transitions, "coherence", "window"):
        window = _usual_window(runs)
        sources = movement.displacement_sources(runs, window)

    def course(group: Group, ax: Axes) -> Axes:
        sizes = transitions.median(transitions.around(runs["step_size"], group))
        if not sources:
            return plots.band(sizes, ax=ax, **colours(group))
        moved = transitions.median(
            movement.displacement(sources.map(transitions.around, args=[group]))
        )
        return plots.step_and_displacement(sizes, moved, ax=ax, **colours(group))

    caption = "The length of single steps"
    caption += f", and the net displacement a step over T = {window:,} steps{_part(runs)}," * bool(
        sources
    )
    caption += f" {transitions.course}: medians of {transitions.scope}."
    figure = panels(transitions.groups(), course, caption, "steps", _MOST_PANELS)
    if not (transitions.found and sources):
        return Part(title, [figure])
    # A window that is longer than a record is centred on the transition only later.
    centred = transitions.times + max(0, window - movement.record_gap(runs)) / 2
    moved, longer = (
        transitions.median(phases["growth"])
        for phases in (
            movement.by_phase(movement.displacement, sources, centred),
            movement.by_phase(itemgetter("step_size"), runs[["step_size"]], transitions.times),
        )
    )
    sentence = (
        f"{_typically(moved['estimate'])} the weights{_part(runs)} move {spread(moved, '×')} as "
        "far at the critical time as on the plateau, with single steps "
        f"{spread(longer, '×')} as long."
    )
    known = bool(moved["estimate"].count() and longer["estimate"].count())
    return Part(title, [figure], [sentence] * known, [_STEPS], "Steps")


def cosines(transitions: Transitions) -> Part:
    """Show how single steps point relative to the drift."""
    title = "Direction cosines"
    if not has(transitions, "direction_cosine", "cosine"):
        return Part(title, [])
    counts, groups = transitions.runs["direction_cosine"], transitions.groups(single=True)

    def histogram(group: Group, ax: Axes) -> Axes:
        return plots.direction_cosine(transitions.around(counts, group), ax=ax)

    caption = (
        f"The cosine α between a single step and the drift around it, {transitions.course}, pooled "
        f"over {transitions.scope}. Near ±1 steps go to and fro along one line."
    )
    blocks: list[Block] = [panels(groups, histogram, caption, "cosines", _MOST_PANELS)]
    hue = transitions.evidence.hue
    if pair := next((g for g in transitions.groups() if hue and g.of(counts).sizes[hue] > 1), None):
        both = transitions.around(counts, pair)
        names = [formatting.condition({hue: level}) for level in both[hue].values[[0, -1]].tolist()]
        ax = panel(formatting.condition(pair.labels), half=False)
        plots.direction_cosine(both.isel({hue: [0]}), both.isel({hue: [-1]}), ax=ax)
        caption = f"The same histogram with {names[0]}, less that with {names[1]}."
        blocks.append(Figure(ax, caption, "cosine-difference"))
    if not transitions.found:
        return Part(title, blocks)
    phases = movement.by_phase(movement.oblique_share, counts.to_dataset(), transitions.times)
    before, then = (transitions.median(phases[name]) for name in ("plateau", "critical"))
    sentence = (
        f"{_typically(before['estimate'])} the share of steps that point across the drift "
        f"(|α| < {movement.OBLIQUE}) is {spread(before)} on the plateau, and {spread(then)} at "
        "the critical time."
    )
    known = bool(before["estimate"].count() and then["estimate"].count())
    return Part(title, blocks, [sentence] * known, [_COSINES], "Directions")


def _typically(medians: xr.DataArray) -> str:
    return "Depending on the condition," if medians.count() > 1 else "Typically"


def _usual_window(data: xr.Dataset | xr.DataArray) -> int:
    windows = np.atleast_1d(data["window"].values)
    return int(windows[np.abs(np.log(windows / _USUAL_WINDOW)).argmin()])


def _whole(data: Labelled) -> Labelled:
    """Keep the measure over all weights, or else over the first group of them."""
    if "weight_group" not in data.dims:
        return data
    groups = data["weight_group"].values.tolist()
    return data.sel(weight_group="all" if "all" in groups else groups[0])


def _part(data: xr.Dataset) -> str:
    """Name the group that `_whole` chose, unless it is all weights."""
    group = str(data["weight_group"].values) if "weight_group" in data.coords else "all"
    return "" if group == "all" else f" ({group})"
