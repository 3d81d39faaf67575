"""Put the parts of a report in their order."""

from dataclasses import replace

import xarray as xr

from plateaux.analysis.overview import Overview, analyze
from plateaux.io.metrics import find_metric
from plateaux.report import _appendix, _dynamics, _hessians, _learning, _networks
from plateaux.report import _phrases as say
from plateaux.report._evidence import Evidence
from plateaux.report._methods import methods
from plateaux.report._parts import Part, Request
from plateaux.report._thresholds import thresholds
from plateaux.report._transition import Transitions
from plateaux.report.document import Document, Findings, Section
from plateaux.report.findings import findings

_TASKS = {"simulate": "Learning the tent map", "simulate_series": "Learning a series"}
_RESULTS = {"critical_time", "hessian_eigenvalues"}


def compose(runs: xr.Dataset, request: Request) -> Document:
    """Analyse `runs`, and arrange what was found."""
    evidence = _evidence(runs, request)
    overview, parts = evidence.overview, _parts(evidence, request)
    sentences = findings(replace(overview, curvature=xr.Dataset())) + _appendix.doubts(runs)
    sentences += [sentence for part in parts for sentence in part.findings]
    explanations = [*methods(runs, overview), *(one for part in parts for one in part.methods)]
    sections = [
        Section("Findings", [Findings(sentences)] * bool(sentences)),
        *(Section(part.title, part.blocks) for part in parts),
        _appendix.unlearned(overview),
        Section("Methods", explanations),
        _appendix.settings(runs, evidence.n_runs),
        _appendix.remaking(runs, request),
    ]
    return Document(request.title or _title(evidence), sections, _subtitle(evidence))


def _evidence(runs: xr.Dataset, request: Request) -> Evidence:
    options, names = request.options, set(runs.data_vars)
    if names == {"intact_loss", "lesion_loss"}:
        nothing = xr.Dataset()
        overview = Overview(
            nothing, nothing, nothing, (), None, nothing, options["confidence_level"]
        )
        return Evidence(runs, overview, say.latest(runs)["intact_loss"].compute().count("seed"))
    if not _RESULTS & names and any("time" in array.dims for array in runs.values()):
        options = options | {"metric": find_metric(runs, options["metric"])}
    overview = analyze(runs, **options)
    return Evidence(runs, overview, say.latest(overview.summary or overview.curvature)["n_runs"])


def _parts(evidence: Evidence, request: Request) -> list[Part]:
    overview, parts = evidence.overview, []
    if overview.times and evidence.n_runs.any():
        parts += [_learning.learning(evidence), _learning.comparisons(evidence)]
        # Simulated conditions differ in their plateaus, so one threshold would not suit them all.
        if overview.threshold is not None or not _appendix.is_simulated(evidence.runs):
            parts.append(thresholds(evidence, request.options["sustained"]))
        transitions = Transitions(evidence)
        parts += [
            _learning.other_metrics(evidence),
            _dynamics.coherence(transitions),
            _dynamics.steps(transitions),
            _dynamics.cosines(transitions),
            _networks.path(transitions),
            _networks.curvature_course(transitions),
        ]
    return [*parts, _networks.final_curvature(evidence), _hessians.lesions(evidence)]


def _title(evidence: Evidence) -> str:
    overview = evidence.overview
    if task := _TASKS.get(evidence.runs.attrs.get("source", "")):
        title = task
    elif not overview.times:
        title = "Curvature of the loss" if overview.curvature else "Lesions"
    elif overview.of_convergence:
        title = "Convergence"
    elif overview.metric in (None, "value"):
        title = "Time to learn"
    else:
        title = f"Time to learn in {overview.metric}"
    compared = [say.setting(comparison.by) for comparison in overview.comparisons]
    return f"{title}, by {say.listed(compared)}" if 0 < len(compared) <= 3 else title


def _subtitle(evidence: Evidence) -> str:
    counts, overview = evidence.n_runs.values[evidence.n_runs.values > 0], evidence.overview
    facts = [say.count(counts.sum(), "run")]
    if len(counts) > 1:
        low, high = counts.min(), counts.max()
        seeds = say.count(high, "seed") if low == high else f"{low:,} to {high:,} seeds"
        facts.append(f"{len(counts):,} conditions with {seeds} each")
    if "last_time" in overview.times.variables and overview.times["last_time"].count():
        facts.append(f"up to {float(overview.times['last_time'].max()):,.10g} {overview.unit}s")
    return " · ".join(facts)
