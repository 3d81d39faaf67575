"""The sections on how the weights move: coherence, step size and direction cosines."""

from functools import partial

from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.dynamics import whole
from plateaux.analysis.findings import movement
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.wording import describe, describe_share
from plateaux.report.document import Block, Figure, Paragraph, Table
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Group, grid, panels
from plateaux.report.sections.transitions import Transitions
from plateaux.report.tables import side_by_side
from plateaux.report.tabulation import Column, counted, tabulate

_MOST_PANELS = 4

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


def coherence(transitions: Transitions) -> Part:
    """Show the coherence through the transition, and its peak for each window."""
    if not transitions.has("coherence", transitions.window):
        return Part("Coherence", [])
    array, evidence = transitions.coherence, transitions.evidence
    several = bool(say.varied(array, but=["time", *transitions.times.dims]))

    def course(group: Group, ax: Axes) -> Axes:
        colours = {"palette": evidence.palette} if several else evidence.colours(group)
        return plots.coherence(transitions.course(array, group.positions), ax=ax, **colours)

    def by_window(group: Group, ax: Axes) -> Axes:
        levels = (transitions.peak_estimates[name] for name in ("peak", "plateau", "ceiling"))
        return plots.coherence_peak(*map(group.of, levels), ax=ax)

    caption = f"The coherence {transitions.when}: the median of {transitions.scope}."
    if transitions.found:
        caption += " A window ends at its time, so a long one peaks late."
    groups = transitions.groups(single=several)
    blocks: list[Block] = [panels(groups, course, caption, "coherence", _MOST_PANELS)]
    if not transitions.found:
        return Part("Coherence", blocks, [], [_COHERENCE], folded=True)
    if array.sizes[transitions.window] > 1:
        caption = "The peak against the window T, beside the plateau's level and that of noise."
        blocks.append(panels(groups, by_window, caption, "coherence-peak", _MOST_PANELS))
    blocks.append(_peak_table(transitions))
    sentences, is_flat = (
        movement.of_coherence(transitions),
        not transitions.peaks["clear"].mean() > 0.25,
    )
    return Part("Coherence", blocks, sentences, [_COHERENCE], folded=is_flat)


def _peak_table(transitions: Transitions) -> Table:
    table = side_by_side(transitions.peak_estimates)
    interval = bool(table["n_runs"].max() > 1)
    columns: dict[str, Column] = {
        "runs": counted("n_runs"),
        "peak": partial(describe, name="peak", interval=interval),
        "plateau": partial(describe, name="plateau", interval=False),
        "clear of noise": partial(describe_share, name="clear", interval=interval),
        "peak − critical time": partial(describe, name="offset", interval=interval),
    }
    note = f"Medians, and one share, over {transitions.scope}."
    if interval:
        note += " The last interval allows for the gap between records."
    title = "The peak of the coherence"
    return tabulate(title, "coherence", table, table["n_runs"] > 0, columns, note)


def steps(transitions: Transitions) -> Part:
    """Set the size of single steps against how far they carry the weights."""
    title, colours = "Step size and displacement", transitions.evidence.colours
    if not transitions.has("step_size"):
        return Part(title, [])
    runs = whole(transitions.runs)

    def course(group: Group, ax: Axes) -> Axes:
        sizes = transitions.course(runs["step_size"], group.positions)
        if not transitions.sources:
            return plots.band(sizes, ax=ax, **colours(group))
        moved = transitions.displacement_course(group.positions)
        return plots.step_and_displacement(sizes, moved, ax=ax, **colours(group))

    caption = "The length of single steps"
    if transitions.sources:
        window = f"T = {transitions.usual_window:,} steps{movement.part(runs)}"
        caption += f", and the net displacement a step over {window},"
    caption += f" {transitions.when}: medians of {transitions.scope}."
    figure = panels(transitions.groups(), course, caption, "steps", _MOST_PANELS)
    if not (transitions.found and transitions.sources):
        return Part(title, [figure])
    return Part(title, [figure], movement.of_steps(transitions), [_STEPS], "Steps")


def cosines(transitions: Transitions) -> Part:
    """Show how single steps point relative to the drift."""
    title, hue = "Direction cosines", transitions.evidence.hue
    if not transitions.has("direction_cosine", "cosine"):
        return Part(title, [])
    counts, groups = transitions.runs["direction_cosine"], transitions.groups(single=True)

    def histogram(group: Group, ax: Axes) -> Axes:
        return plots.direction_cosine(transitions.around(counts, group.positions), ax=ax)

    caption = (
        f"The cosine α between a single step and the drift around it, {transitions.when}, pooled "
        f"over {transitions.scope}. Near ±1 steps go to and fro along one line."
    )
    blocks: list[Block] = [panels(groups, histogram, caption, "cosines", _MOST_PANELS)]
    group = transitions.groups()[0]
    both = transitions.around(counts, group.positions).dropna(hue, how="all") if hue else counts
    if both.sizes.get(hue, 1) > 1:
        names = [formatting.condition({hue: level}) for level in both[hue].values[[0, -1]].tolist()]
        (ax,) = grid([formatting.condition(group.labels)])
        plots.direction_cosine(both.isel({hue: [0]}), both.isel({hue: [-1]}), ax=ax)
        caption = f"The same histogram with {names[0]}, less that with {names[1]}."
        blocks.append(Figure(ax, caption, "cosine-difference"))
    if not transitions.found:
        return Part(title, blocks)
    return Part(title, blocks, movement.of_directions(transitions), [_COSINES], "Directions")
