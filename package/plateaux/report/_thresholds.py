"""The section on how the conclusion moves with the level that counts as learning."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from plateaux import plots
from plateaux.analysis._metrics import choose_metric
from plateaux.analysis._rows import as_curves
from plateaux.analysis.overview import Overview, survey
from plateaux.analysis.transitions import critical_time
from plateaux.analysis.wording import describe_speedup
from plateaux.pieces import by_pieces
from plateaux.report import _phrases as say
from plateaux.report._evidence import Evidence, Group, panels
from plateaux.report._parts import Part
from plateaux.report._speedups import direction, verdict
from plateaux.report.document import Block, Table, Verdict
from plateaux.report.tables import Column, tabulate

_TITLE = "Does the threshold matter?"


def thresholds(evidence: Evidence, sustained: bool | int) -> Part:
    """Repeat the analysis at other thresholds, or at some where none was given."""
    overview = evidence.overview
    metric, way = overview.metric, overview.times.attrs.get("direction", "")
    if (
        metric not in evidence.runs
        or not evidence.n_runs.any()
        or "threshold" in overview.times.dims
    ):
        return Part(_TITLE, [])
    curves = as_curves(evidence.runs[metric], "")
    chosen = overview.threshold
    levels = _through_transition(overview.times) if chosen is None else _around(chosen, curves, way)
    if len(levels) < 2:
        return Part(_TITLE, [])
    times = critical_time(curves, levels, way, sustained=sustained)
    if not (times["critical_time"] < np.inf).any():
        return Part(_TITLE, [])
    main = {one.by: one.baseline for one in overview.comparisons[:1] if evidence.n_runs.max() > 1}

    def again(found: xr.Dataset) -> Overview:
        found, level = found.drop_vars("threshold"), overview.confidence_level
        return survey(found, by=list(main), baseline=main, confidence_level=level)

    others = [again(times.sel(threshold=level)) for level in levels]
    labels = xr.DataArray(levels, {"threshold": levels})
    summary = xr.concat([other.summary for other in others], labels)

    medians = summary["median_time"].where(summary["median_time"] < np.inf)
    spread = medians.max() / medians.min() if medians.min() > 0 else 1

    def draw(group: Group, ax: Axes) -> Axes:
        scale, colours = "log" if spread > 4 else None, evidence.colours(group)
        return plots.threshold_sensitivity(group.of(summary), yscale=scale, ax=ax, **colours)

    caption = f"The median time at which {metric} first reaches each level."
    blocks: list[Block] = [panels(evidence.groups(), draw, caption, "thresholds")]
    blocks.append(_medians_table(evidence, summary))
    sentences = [_reach(overview, summary)]
    if main:
        results = xr.concat([other.comparisons[0].result for other in others], labels)
        blocks.append(_speedups_table(overview, results))
        sentences[0] += f" {_stability(overview, results)}"
    if overview.threshold is not None and not sustained and overview.times["relapsed"].any():
        held = again(critical_time(curves, overview.threshold, way, sustained=True))
        sentences.append(_when_held(overview, held))
    return Part(_TITLE, blocks, sentences, topic="Threshold")


def _through_transition(times: xr.Dataset) -> list[float]:
    """Return round levels from the usual plateau to the best levels that runs go on to."""
    rises = times.attrs["direction"] == "up"
    before, after = (times[name].to_series() for name in ("level_before", "level_after"))
    if not before.count():
        return []
    low, high = sorted([before.median(), after.quantile(0.9 if rises else 0.1)])
    margin, ticks = (high - low) / 20, MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    levels = [float(f"{tick:.12g}") for tick in ticks if low + margin < tick < high - margin]
    return sorted(levels, reverse=not rises)


def _around(chosen: float, curves: xr.DataArray, way: str) -> list[float]:
    """Return `chosen`, with looser levels towards the start and stricter ones towards the best."""
    metric = choose_metric(curves, way)

    def first_value(piece: xr.DataArray) -> xr.Dataset:
        piece = piece.where(np.isfinite(piece))
        return xr.Dataset({"first": piece.isel(time=piece.notnull().argmax("time"), drop=True)})

    gaps = metric.gap(by_pieces(first_value, curves, whole=["time"], growth=3)["first"].values)
    if not np.isfinite(gaps).any():
        return []
    start, own = float(np.median(gaps[np.isfinite(gaps)])), float(metric.gap(np.array(chosen)))
    if own <= 0:
        gaps = own + (start - own) * np.array([0.5, 0.2, 0.1, 0.05])
    else:
        looser = [own * factor for factor in (2, 4, 10) if own * factor < 0.9 * start]
        between = [own + (start - own) * share for share in (0.25, 0.5) if start > own]
        gaps = np.array([*(looser if len(looser) > 1 else between), own / 2, own / 5])
    # Two digits of each gap tell the levels apart, and keep them round.
    digits = {gap: 1 - int(np.floor(np.log10(abs(gap)))) for gap in gaps if gap}
    levels = {round(float(metric.level(gap)), places) for gap, places in digits.items()}
    return sorted(levels | {chosen}, reverse=way == "down")


def _columns(result: xr.Dataset, overview: Overview, column: Column) -> dict[str, Column]:
    def at(level: float) -> Column:
        return lambda cell: column(cell.sel(threshold=level))

    return {
        say.value(level) + " (chosen)" * (level == overview.threshold): at(level)
        for level in result["threshold"].values.tolist()
    }


def _medians_table(evidence: Evidence, summary: xr.Dataset) -> Table:
    overview = evidence.overview

    def median(cell: xr.Dataset) -> str:
        time = "–" if np.isinf(cell["median_time"]) else say.median(overview, cell, interval=False)
        short, runs = int(cell["n_censored"] + cell["n_diverged"]), int(cell["n_runs"])
        return f"{time} ({runs - short:,}/{runs:,})" if short else time

    title = f"Median {overview.unit}s until {overview.metric} reaches each level"
    note = "In brackets, how many runs reach the level, where not all do."
    columns = {"runs": lambda cell: f"{int(cell['n_runs'][0]):,}"} | _columns(
        summary, overview, median
    )
    return tabulate(title, "thresholds", summary, evidence.n_runs > 0, columns, note)


def _speedups_table(overview: Overview, results: xr.Dataset) -> Table:
    main = overview.comparisons[0]

    def speedup(cell: xr.Dataset) -> str | Verdict:
        text = describe_speedup(cell, interval=False)
        text = text.replace("at least", "≥").replace("at most", "≤") if "×" in text else "–"
        return Verdict(text, verdict(cell).tone) if direction(cell) else text

    title = f"Speed-up over {say.condition({main.by: main.baseline})} at each level"
    note = "Marked cells are shown to be faster (✓) or slower (✗); the others are open."
    tested, columns = main.result["p_value"].notnull(), _columns(results, overview, speedup)
    return tabulate(title, "speedup_by_threshold", results, tested, columns, note)


def _reach(overview: Overview, summary: xr.Dataset) -> str:
    """Say how many runs get to the loosest level, and how many to the strictest."""
    reached = summary["n_runs"] - summary["n_censored"] - summary["n_diverged"]
    counts = [int(reached.isel(threshold=i).sum()) for i in (0, -1)]
    loose, strict = map(say.value, summary["threshold"].values[[0, -1]].tolist())
    runs = int(overview.summary["n_runs"].sum())
    first = f"At thresholds of {overview.metric} from {loose} to {strict}"
    if counts[0] == counts[1]:
        return f"{first}, {say.share(counts[0], runs, 'run')} would count as learned."
    return f"{first}, the runs that count as learned go from {counts[0]:,} to {counts[1]:,}."


def _stability(overview: Overview, results: xr.Dataset) -> str:
    main = overview.comparisons[0]
    own, others = direction(main.result), direction(results)
    differs, turns = others != own, (others > 0).any("threshold") & (others < 0).any("threshold")
    turns |= (others * own < 0).any("threshold")
    against = f"against {say.condition({main.by: main.baseline})}"
    if not differs.any():
        return f"Every verdict {against} stays the same."
    changed = differs.any([dim for dim in differs.dims if dim != "threshold"])
    levels = say.listed(map(say.value, results["threshold"].values[changed.values].tolist()))
    count = say.share(differs.any("threshold").sum(), main.result["p_value"].count(), "comparison")
    turned = f"is reversed in {int(turns.sum()):,}" if turns.any() else "is never reversed"
    return f"The verdict {against} changes in {count}, at {levels}, and {turned}."


def _when_held(overview: Overview, held: Overview) -> str:
    kept, reached = ((one.times["critical_time"] < np.inf).sum() for one in (held, overview))
    runs = say.capital(say.share(kept, reached, "run"))
    sentence = f"{runs} that reached {say.value(overview.threshold)} ended past it."
    if not held.comparisons:
        return sentence
    changes = int(
        (direction(held.comparisons[0].result) != direction(overview.comparisons[0].result)).sum()
    )
    verdicts = say.count(changes, "verdict") if changes else "no verdict"
    return f"{sentence} Taking the last crossing in place of the first would change {verdicts}."
