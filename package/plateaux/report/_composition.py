"""Put the parts of a report in their order."""

import xarray as xr

from plateaux.analysis.overview import Overview, analyze
from plateaux.io.metrics import find_metric
from plateaux.report import _appendix
from plateaux.report import _phrases as say
from plateaux.report._methods import methods
from plateaux.report._parts import Part, Request
from plateaux.report.document import Document, Findings, Section
from plateaux.report.findings import findings
from plateaux.report.tables import overview_tables

_TASKS = {"simulate": "the tent map", "simulate_series": "a series"}


def compose(runs: xr.Dataset, request: Request) -> Document:
    """Analyse `runs`, and arrange what was found."""
    options = request.options
    if not {"critical_time", "hessian_eigenvalues"} & set(runs.data_vars) and "time" in runs.dims:
        options = options | {"metric": find_metric(runs, options["metric"])}
    overview = analyze(runs, **options)
    parts = [Part("Results", overview_tables(overview))]
    sentences = [*findings(overview), *(one for part in parts for one in part.findings)]
    explanations = [*methods(runs, overview), *(one for part in parts for one in part.methods)]
    sections = [
        Section("Findings", [Findings(sentences)]),
        *(Section(part.title, part.blocks) for part in parts),
        _appendix.unlearned(overview),
        Section("Methods", explanations),
        _appendix.settings(runs, overview),
        _appendix.remaking(runs, request),
    ]
    return Document(request.title or _title(runs, overview), sections, _subtitle(runs, overview))


def _title(runs: xr.Dataset, overview: Overview) -> str:
    if task := _TASKS.get(runs.attrs.get("source", "")):
        title = f"Learning {task}"
    elif overview.of_convergence or not overview.times:
        title = "Convergence and curvature" if overview.times else "Curvature of the loss"
    elif overview.metric in (None, "value"):
        title = "Time to learn"
    else:
        title = f"Time to learn in {overview.metric}"
    compared = [say.setting(comparison.by) for comparison in overview.comparisons]
    return f"{title}, by {say.listed(compared)}" if 0 < len(compared) <= 3 else title


def _subtitle(runs: xr.Dataset, overview: Overview) -> str:
    n_runs = (overview.summary or overview.curvature)["n_runs"]
    n_runs = n_runs.max("time") if "time" in n_runs.dims else n_runs
    counts = n_runs.values[n_runs.values > 0]
    facts = [say.count(counts.sum(), "run")]
    if len(counts) > 1:
        low, high = counts.min(), counts.max()
        seeds = say.count(high, "seed") if low == high else f"{low:,} to {high:,} seeds"
        facts.append(f"{len(counts):,} conditions with {seeds} each")
    if "last_time" in overview.times.variables and overview.times["last_time"].count():
        facts.append(f"up to {float(overview.times['last_time'].max()):,.10g} {overview.unit}s")
    return " · ".join(facts)
