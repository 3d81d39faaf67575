"""Put the parts of a report in their order."""

import re
from collections.abc import Mapping
from typing import Any

import xarray as xr

from plateaux import formatting
from plateaux.analysis.analyze import analyze
from plateaux.report import phrases as say
from plateaux.report.document import Document, Findings, Section
from plateaux.report.findings import by_topic
from plateaux.report.sections import Part, appendix, dynamics, learning, networks
from plateaux.report.sections.evidence import Evidence
from plateaux.report.sections.lesions import lesions
from plateaux.report.sections.methods import methods
from plateaux.report.sections.thresholds import thresholds
from plateaux.report.sections.transitions import Transitions

_LONG_NUMBER = re.compile(r"(?<==)-?\d+\.\d{7,}(e[-+]\d+)?")


def compose(
    runs: xr.Dataset, options: dict[str, Any], title: str | None, remaking: Section
) -> Document:
    """Analyse `runs` with the `options` of `analyze`, and arrange what was found."""
    evidence = _evidence(runs, options)
    overview, parts = evidence.overview, _parts(evidence, options["sustained"])
    topics = [*by_topic(overview), Findings(appendix.doubts(runs), "Warning")]
    topics += [Findings(part.findings, part.topic or part.title) for part in parts]
    explanations = [*methods(runs, overview), *(one for part in parts for one in part.methods)]
    sections = [
        Section("Findings", [topic for topic in topics if topic.sentences]),
        *(Section(part.title, part.blocks) for part in parts),
        appendix.unlearned(overview),
        Section("Methods", explanations),
        appendix.settings(evidence.runs, evidence.n_runs),
        remaking,
    ]
    return Document(title or _title(evidence), sections, _subtitle(evidence))


def _evidence(runs: xr.Dataset, options: dict[str, Any]) -> Evidence:
    if short := _short_labels(runs):
        runs = runs.assign_coords(condition=list(short.values()))
        options = options | {"baseline": _relabelled(options["baseline"], short)}
    overview = analyze(runs, **options)
    unclocked = None
    if options.get("clock") is not None:
        unclocked = analyze(runs, **options | {"clock": None})
    if statistics := overview.summary or overview.curvature:
        return Evidence(runs, overview, say.latest(statistics)["n_runs"], unclocked)
    return Evidence(runs, overview, say.latest(runs)["intact_loss"].compute().count("seed"))


def _short_labels(runs: xr.Dataset) -> dict[str, str]:
    """Round the numbers in the labels of a random search; its table of conditions has them all."""
    if sum(label.dims == ("condition",) for label in runs.coords.values()) < 2:
        return {}
    labels = map(str, runs["condition"].values)
    short = {label: _LONG_NUMBER.sub(lambda m: f"{float(m[0]):.3g}", label) for label in labels}
    return short if len(set(short.values())) == runs.sizes["condition"] else {}


def _relabelled(baseline: Any, short: dict[str, str]) -> Any:
    if isinstance(baseline, Mapping):
        return {dim: _relabelled(label, short) for dim, label in baseline.items()}
    return short.get(str(baseline), baseline)


def _parts(evidence: Evidence, sustained: bool | int) -> list[Part]:
    overview, parts = evidence.overview, []
    if overview.times and evidence.n_runs.any():
        parts += [
            learning.main_effects(evidence),
            learning.learning(evidence),
            learning.comparisons(evidence),
        ]
        # Simulated conditions differ in their plateaus, so one threshold would not suit them all.
        if overview.threshold is not None or not appendix.is_simulated(evidence.runs):
            parts.append(thresholds(evidence, sustained))
        transitions = Transitions(evidence.on_curves)
        parts += [
            learning.other_metrics(evidence.on_curves),
            dynamics.coherence(transitions),
            dynamics.steps(transitions),
            dynamics.cosines(transitions),
            networks.path(transitions),
            networks.curvature_course(transitions),
        ]
    return [*parts, networks.final_curvature(evidence), lesions(evidence)]


def _title(evidence: Evidence) -> str:
    overview = evidence.overview
    problem = appendix.simulated_problem(evidence.runs)
    if problem and problem.title:
        title = problem.title
    elif not overview.times:
        title = "Curvature of the loss" if overview.curvature else "Lesions"
    elif overview.of_convergence:
        title = "Convergence"
    elif overview.metric in (None, "value", "loss"):
        title = "Time to learn"
    else:
        title = f"Time to learn ({overview.metric})"
    compared = [formatting.setting(comparison.by) for comparison in overview.comparisons]
    return f"{title}, by {formatting.listed(compared)}" if 0 < len(compared) <= 3 else title


def _subtitle(evidence: Evidence) -> str:
    counts, overview = evidence.n_runs.values[evidence.n_runs.values > 0], evidence.overview
    facts = [formatting.count(counts.sum(), "run")]
    if len(counts) > 1:
        low, high = counts.min(), counts.max()
        seeds = formatting.count(high, "seed") if low == high else f"{low:,} to {high:,} seeds"
        facts.append(f"{len(counts):,} conditions with {seeds} each")
    if "last_time" in overview.times.variables and overview.times["last_time"].count():
        facts.append(
            f"up to {formatting.number(float(overview.times['last_time'].max()))} {overview.unit}s"
        )
    return " · ".join(facts)
