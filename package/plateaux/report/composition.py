"""Put the parts of a report in their order: the answer, the evidence, and then the detail."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import xarray as xr

from plateaux import formatting
from plateaux.analysis.analyze import analyze
from plateaux.analysis.cells import varied
from plateaux.analysis.findings import Finding
from plateaux.analysis.findings.headline import SENTENCES
from plateaux.analysis.overview.design import condition_dims
from plateaux.report.document import Block, Document, Figure, Findings, Section
from plateaux.report.sections import Part, answer, appendix, dynamics, hessians, learning
from plateaux.report.sections.evidence import Evidence
from plateaux.report.sections.methods import methods

_PHONE_WIDTH = 4.1  # inches, at which 9-point text is 11 pixels high on a screen of 375


def compose(
    runs: xr.Dataset, options: dict[str, Any], title: str | None, remaking: Section, phone: bool
) -> Document:
    """Analyse `runs` with the `options` of `analyze`, and arrange what was found.

    With `phone`, the first figure is also drawn narrow.
    """
    overview = analyze(runs, **options)
    evidence = Evidence(runs, overview)
    figure = answer.lead_figure(evidence)
    parts = _parts(evidence, figure.name if figure else "", options["sustained"])
    if figure is None:
        figure, parts = _first_figure(parts)
    elif phone and (narrow := answer.lead_figure(replace(evidence, width=_PHONE_WIDTH))):
        figure = replace(figure, narrow=narrow.panels)

    added = [finding for part in parts for finding in part.findings]
    warnings = [Finding("Warning", text) for text in evidence.description.warnings]
    headline = [one.text for one in (*warnings, *(overview.headline or added))][:SENTENCES]
    rest = {one.text: one for one in (*warnings, *overview.findings, *added)}
    lead: list[Block] = [Findings(headline)] if headline else []
    if figure:
        lead.append(figure)
    sections = [
        Section("Further findings", _by_topic(rest[text] for text in rest if text not in headline)),
        *(Section(part.title, part.blocks, part.folded) for part in parts),
        appendix.unlearned(overview),
        methods(evidence, [one for part in parts for one in part.methods]),
        appendix.settings(evidence),
        remaking,
    ]
    sections.sort(key=lambda section: section.folded)
    return Document(title or _title(evidence), sections, _subtitle(evidence), lead)


def _parts(evidence: Evidence, lead: str, sustained: bool | int) -> list[Part]:
    """Return the sections, without the figure named `lead`, which the first screen shows."""
    of_networks = [hessians.final_curvature(evidence), hessians.lesions(evidence)]
    if not (evidence.overview.times and evidence.n_runs.any()):
        return of_networks
    return [
        answer.effects(evidence, in_lead=lead == "phase-diagram"),
        learning.curves(evidence, in_lead=lead.startswith("curves")),
        learning.measures(evidence),
        dynamics.coherence(evidence),
        dynamics.steps(evidence),
        dynamics.cosines(evidence),
        dynamics.one_run(evidence),
        dynamics.curvature(evidence),
        *of_networks,
        answer.cell_by_cell(evidence),
        learning.every_run(evidence),
        learning.thresholds(evidence, sustained),
    ]


def _first_figure(parts: list[Part]) -> tuple[Figure | None, list[Part]]:
    """Move the page's first figure up to the first screen."""
    figures = (one for part in parts for one in part.blocks if isinstance(one, Figure))
    first = next(figures, None)
    return first, [p._replace(blocks=[one for one in p.blocks if one is not first]) for p in parts]


def _by_topic(found: Iterable[Finding]) -> list[Findings]:
    """Return a block for each topic, in the order in which they first come up."""
    topics: dict[str, list[str]] = {}
    for finding in found:
        topics.setdefault(finding.topic, []).append(finding.text)
    return [Findings(sentences, topic) for topic, sentences in topics.items()]


def _title(evidence: Evidence) -> str:
    overview = evidence.overview
    if not overview.times:
        general = "Curvature of the loss" if overview.curvature else "Lesions"
    elif overview.of_convergence:
        general = "Convergence"
    elif overview.metric in (None, "value", "loss"):
        general = "Time to learn"
    else:
        general = f"Time to learn ({overview.metric})"
    title = evidence.description.title or general
    compared = [formatting.setting(one.by) for one in overview.comparisons if one.by != "condition"]
    return f"{title}, by {formatting.listed(compared)}" if 0 < len(compared) <= 3 else title


def _subtitle(evidence: Evidence) -> str:
    overview, times = evidence.overview, evidence.overview.times
    timed_again = set(varied(evidence.n_runs)) - set(condition_dims(times)) if times else set()
    counts = evidence.n_runs.isel(dict.fromkeys(timed_again, 0)).values.ravel()
    counts = counts[counts > 0]
    facts = [formatting.count(counts.sum(), "run")]
    if times and counts.sum() > 1 and not timed_again:
        learned = int(overview.learned.sum())
        part = {0: "none", counts.sum(): "all"}.get(learned, f"{learned:,}")
        facts[0] += f", of which {part} {overview.terms.learned}"
    if len(counts) > 1:
        low, high = counts.min(), counts.max()
        seeds = formatting.count(high, "seed") if low == high else f"{low:,} to {high:,} seeds"
        facts.append(f"{len(counts):,} conditions with {seeds} each")
    if times and times["last_time"].count():
        facts.append(f"up to {formatting.number(float(times['last_time'].max()))} {overview.unit}s")
    return " · ".join(facts)
