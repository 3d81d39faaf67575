"""The sections that need the trained networks: their path, their function, and their Hessians."""

from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.geometry.hessians import holds_hessians
from plateaux.report import trained
from plateaux.report.document import Block, Figure, Paragraph
from plateaux.report.sections import Part
from plateaux.report.sections.evidence import Evidence, Group, grid, panels
from plateaux.report.sections.hessians import minima
from plateaux.report.sections.transitions import Transitions

_COURSE_SEEDS, _COURSE_PANELS = 16, 2


def path(transitions: Transitions) -> Part:
    """Follow one typical run: its weights and, if it learns a map, the function they compute."""
    runs, title = transitions.runs, "One run, up close"
    if "weights" not in runs or "parameter" not in runs["weights"].dims:
        return Part(title, [])
    group = transitions.groups(single=True)[0]
    run = trained.typical_run(transitions, group.positions)
    typical = ", whose critical time is the median one" if run.time.count() else ""
    caption = (
        f"Seed {formatting.value(run.time['seed'].item())}{say.under(group.labels)}{typical}: the "
        "weights at each record in their first three principal components. Dots lie far apart "
        "where they move fast."
    )
    ax = plots.weight_trajectory(run.path, run.time, ax=grid([""])[0])
    blocks: list[Block] = [Figure(ax, caption, "one-run")]
    if run.maps is not None:
        ax = plots.learned_map(run.maps, ax=grid([""])[0])
        blocks.append(Figure(ax, "The function that this network computes.", "learned-map"))
    return Part(title, blocks)


def final_curvature(evidence: Evidence) -> Part:
    """Test whether runs on patterns, and runs whose weights were recorded, end at a minimum."""
    runs, title = evidence.runs, "Are the runs at a minimum?"
    if holds_hessians(runs):
        return minima(evidence, runs, title)
    if not (trained.has_networks(runs) and "final_weights" in runs):
        return Part(title, [])
    total, seeds = runs.sizes["seed"], trained.affordable(runs) // evidence.n_runs.size
    if not seeds:
        text = "These networks are too large or too many for a report; plateaux.hessian takes them."
        return Part(title, [Paragraph(text)])
    scope = f"Hessians were taken for the first {seeds:,} of {total:,} seeds."
    return minima(
        evidence, trained.final_hessians(runs, seeds), title, scope if seeds < total else ""
    )


def curvature_course(transitions: Transitions) -> Part:
    """Show the extreme eigenvalues through the plateau and the transition."""
    runs, title, evidence = transitions.runs, "Curvature through training", transitions.evidence
    if not ("weights" in runs and trained.has_networks(runs)):
        return Part(title, [])
    a_seed = _COURSE_PANELS * runs.sizes.get(evidence.hue, 1) * (2 * trained.COURSE_LAGS + 1)
    if not (seeds := min(trained.affordable(runs) // a_seed, _COURSE_SEEDS, runs.sizes["seed"])):
        return Part(title, [])

    def course(group: Group, ax: Axes) -> Axes:
        statistics = trained.hessian_course(transitions, group.positions, seeds)
        along = "lag" if transitions.found else "time"
        return plots.curvature(statistics, along=along, ax=ax, **evidence.colours(group))

    caption = (
        f"The lowest and the highest eigenvalue of the exact Hessian {transitions.when}, as "
        f"medians over the first {formatting.count(seeds, 'seed')}. Below 0 there is a way "
        "downhill."
    )
    return Part(title, [panels(transitions.groups(), course, caption, "curvature", _COURSE_PANELS)])
