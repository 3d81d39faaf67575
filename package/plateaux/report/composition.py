"""Put the parts of a report in their order: the answer, the evidence, and then the detail."""

from typing import Any

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis._baselines import condition_dims
from plateaux.analysis.analyze import analyze
from plateaux.analysis.findings import Finding
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.overview import Overview
from plateaux.report.document import Block, Document, Figure, Findings, Section
from plateaux.report.findings import by_topic
from plateaux.report.sections import Part, answer, appendix, dynamics, learning, networks
from plateaux.report.sections.evidence import Evidence
from plateaux.report.sections.lesions import lesions
from plateaux.report.sections.methods import methods
from plateaux.report.sections.thresholds import thresholds
from plateaux.report.sections.transitions import Transitions
from plateaux.report.trained import is_simulated

_SENTENCES = 3  # on the first screen


def compose(
    runs: xr.Dataset, options: dict[str, Any], title: str | None, remaking: Section
) -> Document:
    """Analyse `runs` with the `options` of `analyze`, and arrange what was found."""
    overview = analyze(runs, **options)
    if statistics := overview.summary or overview.curvature:
        evidence = Evidence(runs, overview, say.latest(statistics)["n_runs"])
    else:
        evidence = Evidence(runs, overview, say.latest(runs)["intact_loss"].compute().count("seed"))
    figure = answer.lead_figure(evidence)
    parts = _parts(evidence, figure.name if figure else "", options["sustained"])
    if figure is None:
        figure, parts = _first_figure(parts)

    added = [Finding(part.topic or part.title, text) for part in parts for text in part.findings]
    warnings = [Finding("Warning", text) for text in evidence.description.warnings]
    headline = [*warnings, *(overview.headline or added)][:_SENTENCES]
    said = {finding.text for finding in headline}
    rest = {
        one.text: one for one in (*warnings, *overview.findings, *added) if one.text not in said
    }
    lead: list[Block] = [Findings([one.text for one in headline])] if headline else []
    explanations = methods(evidence, [one for part in parts for one in part.methods])
    sections = [
        Section("Further findings", by_topic(rest.values())),
        *(Section(part.title, part.blocks, part.folded) for part in parts),
        *(
            Section(section.title, section.blocks, folded=True)
            for section in (
                appendix.unlearned(overview),
                Section("Methods", explanations),
                appendix.settings(evidence),
                remaking,
            )
        ),
    ]
    sections.sort(key=lambda section: section.folded)
    lead += [figure] if figure else []
    return Document(title or _title(evidence), sections, _subtitle(evidence), lead)


def _parts(evidence: Evidence, lead: str, sustained: bool | int) -> list[Part]:
    """Return the sections, without the figure named `lead`, which the first screen shows."""
    overview, parts = evidence.overview, []
    timed = bool(overview.times and evidence.n_runs.any())
    if timed:
        transitions = Transitions(evidence)
        if (overview.times["critical_time"] < np.inf).any():
            parts.append(answer.effects(evidence, in_lead=lead == "phase-diagram"))
        parts += [
            learning.curves(evidence, in_lead=lead == "curves-and-answer"),
            learning.measures(evidence),
            dynamics.coherence(transitions),
        ]
        closer = (dynamics.steps, dynamics.cosines, networks.path, networks.curvature_course)
        parts += [section(transitions)._replace(folded=True) for section in closer]
    aside = timed and not (overview.curvature or overview.of_convergence)
    parts += [networks.final_curvature(evidence)._replace(folded=aside), lesions(evidence)]
    if timed:
        parts += [answer.cell_by_cell(evidence), learning.every_run(evidence)]
        # Simulated conditions differ in their plateaus, so one threshold would not suit them all.
        if overview.threshold is not None or not is_simulated(evidence.runs):
            parts.append(thresholds(evidence, sustained))
    return parts


def _first_figure(parts: list[Part]) -> tuple[Figure | None, list[Part]]:
    """Move the page's first figure up to the first screen."""
    figures = (one for part in parts for one in part.blocks if isinstance(one, Figure))
    first = next(figures, None)
    return first, [p._replace(blocks=[one for one in p.blocks if one is not first]) for p in parts]


def _title(evidence: Evidence) -> str:
    overview = evidence.overview
    title = evidence.description.title or _general_title(overview)
    compared = [formatting.setting(one.by) for one in overview.comparisons if one.by != "condition"]
    return f"{title}, by {formatting.listed(compared)}" if 0 < len(compared) <= 3 else title


def _general_title(overview: Overview) -> str:
    if not overview.times:
        return "Curvature of the loss" if overview.curvature else "Lesions"
    if overview.of_convergence:
        return "Convergence"
    is_plain = overview.metric in (None, "value", "loss")
    return "Time to learn" if is_plain else f"Time to learn ({overview.metric})"


def _subtitle(evidence: Evidence) -> str:
    overview, n_runs = evidence.overview, evidence.n_runs
    again = {}  # dimensions along which the same runs are timed again
    if overview.times:
        again = {dim: 0 for dim in say.varied(n_runs) if dim not in condition_dims(overview.times)}
    counts = n_runs.isel(again).values.ravel()
    counts = counts[counts > 0]
    facts = [formatting.count(counts.sum(), "run")]
    if overview.times and counts.sum() > 1 and not again:
        learned = int((overview.times["critical_time"] < np.inf).sum())
        part = {0: "none", counts.sum(): "all"}.get(learned, f"{learned:,}")
        facts[0] += f", of which {part} {say.verb(overview)[1]}"
    if len(counts) > 1:
        low, high = counts.min(), counts.max()
        seeds = formatting.count(high, "seed") if low == high else f"{low:,} to {high:,} seeds"
        facts.append(f"{len(counts):,} conditions with {seeds} each")
    if "last_time" in overview.times.variables and overview.times["last_time"].count():
        facts.append(
            f"up to {formatting.number(float(overview.times['last_time'].max()))} {overview.unit}s"
        )
    return " · ".join(facts)
