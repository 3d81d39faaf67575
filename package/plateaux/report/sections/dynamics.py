"""The sections on how the weights move around each run's own transition."""

from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.cells import varied
from plateaux.analysis.dynamics import Dynamics, whole
from plateaux.analysis.findings import movement
from plateaux.report import trained
from plateaux.report.document import Block, Figure, Paragraph
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, Group
from plateaux.report.tables.networks import peak_table

_MOST_PANELS = 4
_CURVATURE_SEEDS, _CURVATURE_PANELS = 16, 2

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


def coherence(evidence: Evidence) -> Part:
    """Show the coherence through the transition, and its peak for each window."""
    dynamics = evidence.dynamics
    if not dynamics.has("coherence", dynamics.window):
        return Part()
    several = bool(varied(dynamics.coherence, but=["time", *dynamics.times.dims]))

    def course(group: Group, ax: Axes) -> Axes:
        colours = {"palette": evidence.palette} if several else evidence.colours(group)
        median = dynamics.course(dynamics.coherence, group.positions)
        return plots.coherence(median, ax=ax, **colours)

    def by_window(group: Group, ax: Axes) -> Axes:
        levels = (dynamics.peak_estimates[name] for name in ("peak", "plateau", "ceiling"))
        return plots.coherence_peak(*map(group.of, levels), ax=ax)

    caption = f"The coherence {_when(dynamics)}: the median of {_scope(dynamics)}."
    if dynamics.found:
        caption += " A window ends at its time, so a long one peaks late."
    groups = _groups(evidence, single=several)
    blocks: list[Block] = [evidence.panels(groups, course, caption, "coherence", _MOST_PANELS)]
    if not dynamics.found:
        return Part("Coherence", blocks, [], [_COHERENCE], folded=True)
    if dynamics.coherence.sizes[dynamics.window] > 1:
        caption = "The peak against the window T, beside the plateau's level and that of noise."
        blocks.append(evidence.panels(groups, by_window, caption, "coherence-peak", _MOST_PANELS))
    blocks.append(peak_table(dynamics.peak_estimates, _scope(dynamics)))
    is_flat = not dynamics.peaks["clear"].mean() > 0.25
    return Part("Coherence", blocks, movement.of_coherence(dynamics), [_COHERENCE], folded=is_flat)


def steps(evidence: Evidence) -> Part:
    """Set the size of single steps against how far they carry the weights."""
    dynamics = evidence.dynamics
    if not dynamics.has("step_size"):
        return Part()
    runs = whole(dynamics.runs)

    def course(group: Group, ax: Axes) -> Axes:
        sizes = dynamics.course(runs["step_size"], group.positions)
        if not dynamics.sources:
            return plots.band(sizes, ax=ax, **evidence.colours(group))
        moved = dynamics.displacement_course(group.positions)
        return plots.step_and_displacement(sizes, moved, ax=ax, **evidence.colours(group))

    caption = "The length of single steps"
    if dynamics.sources:
        window = f"T = {dynamics.usual_window:,} steps{movement.part(runs)}"
        caption += f", and the net displacement a step over {window},"
    caption += f" {_when(dynamics)}: medians of {_scope(dynamics)}."
    figure = evidence.panels(_groups(evidence), course, caption, "steps", _MOST_PANELS)
    part = Part("Step size and displacement", [figure], folded=True)
    if dynamics.found and dynamics.sources:
        return part._replace(findings=movement.of_steps(dynamics), methods=[_STEPS])
    return part


def cosines(evidence: Evidence) -> Part:
    """Show how single steps point relative to the drift."""
    dynamics, hue = evidence.dynamics, evidence.hue
    if not dynamics.has("direction_cosine", "cosine"):
        return Part()
    counts, groups = dynamics.runs["direction_cosine"], _groups(evidence, single=True)

    def histogram(group: Group, ax: Axes) -> Axes:
        return plots.direction_cosine(dynamics.around(counts, group.positions), ax=ax)

    caption = (
        f"The cosine α between a single step and the drift around it, {_when(dynamics)}, pooled "
        f"over {_scope(dynamics)}. Near ±1 steps go to and fro along one line."
    )
    blocks = [evidence.panels(groups, histogram, caption, "cosines", _MOST_PANELS)]
    group = _groups(evidence)[0]
    both = dynamics.around(counts, group.positions).dropna(hue, how="all") if hue else counts
    if both.sizes.get(hue, 1) > 1:
        names = [formatting.condition({hue: level}) for level in both[hue].values[[0, -1]].tolist()]
        ax = evidence.axes(group.title)
        plots.direction_cosine(both.isel({hue: [0]}), both.isel({hue: [-1]}), ax=ax)
        caption = f"The same histogram with {names[0]}, less that with {names[1]}."
        blocks.append(Figure(ax, caption, "cosine-difference"))
    part = Part("Direction cosines", blocks, folded=True)
    if dynamics.found:
        return part._replace(findings=movement.of_directions(dynamics), methods=[_COSINES])
    return part


def one_run(evidence: Evidence) -> Part:
    """Follow one typical run: its weights and, if it learns a map, the function they compute."""
    if "weights" not in evidence.runs or "parameter" not in evidence.runs["weights"].dims:
        return Part()
    group = _groups(evidence, single=True)[0]
    run = trained.typical_run(evidence.dynamics, group.positions)
    typical = ", whose critical time is the median one" if run.time.count() else ""
    caption = (
        f"Seed {formatting.value(run.time['seed'].item())}{group.suffix}{typical}: the weights at "
        "each record in their first three principal components. Dots lie far apart where they move "
        "fast."
    )
    ax = plots.weight_trajectory(run.path, run.time, ax=evidence.axes())
    blocks = [Figure(ax, caption, "one-run")]
    if run.maps is not None:
        ax = plots.learned_map(run.maps, ax=evidence.axes())
        blocks.append(Figure(ax, "The function that this network computes.", "learned-map"))
    return Part("One run, up close", blocks, folded=True)


def curvature(evidence: Evidence) -> Part:
    """Show the extreme eigenvalues through the plateau and the transition."""
    dynamics, runs = evidence.dynamics, evidence.dynamics.runs
    if not ("weights" in runs and trained.has_networks(runs)):
        return Part()
    a_seed = _CURVATURE_PANELS * runs.sizes.get(evidence.hue, 1) * (2 * trained.COURSE_LAGS + 1)
    if not (seeds := min(trained.affordable(runs) // a_seed, _CURVATURE_SEEDS, runs.sizes["seed"])):
        return Part()

    def course(group: Group, ax: Axes) -> Axes:
        statistics = trained.hessian_course(dynamics, group.positions, seeds)
        along = "lag" if dynamics.found else "time"
        return plots.curvature(statistics, along=along, ax=ax, **evidence.colours(group))

    caption = (
        f"The lowest and the highest eigenvalue of the exact Hessian {_when(dynamics)}, as medians "
        f"over the first {formatting.count(seeds, 'seed')}. Below 0 there is a way downhill."
    )
    figure = evidence.panels(_groups(evidence), course, caption, "curvature", _CURVATURE_PANELS)
    return Part("Curvature through training", [figure], folded=True)


def _groups(evidence: Evidence, *, single: bool = False) -> list[Group]:
    """Return the panels that have a transition to show, or all if there is none."""
    among = evidence.dynamics.times.count("seed") > 0 if evidence.dynamics.found else None
    return evidence.groups(single=single, among=among)


def _scope(dynamics: Dynamics) -> str:
    """Say which runs a figure or table rests on."""
    total = dynamics.all_runs.sizes["seed"]
    among = f" among the first {dynamics.seeds:,} of {total:,} seeds"
    runs = "the runs with a transition" if dynamics.found else "the runs"
    return runs + among if dynamics.seeds < total else runs


def _when(dynamics: Dynamics) -> str:
    return "around each run's own critical time" if dynamics.found else "through training"
