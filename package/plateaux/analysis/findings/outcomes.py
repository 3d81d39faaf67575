"""How many runs learned and when, and what the other curves add."""

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.cells import MOST_NAMED, Cell, cells, highest, lowest, varied
from plateaux.analysis.findings.finding import Finding, read_off
from plateaux.analysis.overview import Overview
from plateaux.analysis.overview.design import condition_dims
from plateaux.analysis.overview.result import stopped_early
from plateaux.analysis.wording import (
    describe_moment,
    describe_p_value,
    describe_range,
    describe_share,
    describe_time,
    limits,
)

_MOST_PRECURSORS = 3


def flagged(overview: Overview, name: str) -> xr.DataArray:
    """Say which runs have a flag such as ``collapsed``, which only detected times carry."""
    return overview.times.get(name, xr.zeros_like(overview.learned)) == 1


def with_status(overview: Overview, status: str) -> int:
    return int((overview.times["status"] == status).sum())


def outcome(overview: Overview) -> Finding:
    """Say what became of every run."""
    times, learned = overview.times, overview.learned
    if again := set(varied(learned)) - set(condition_dims(times)):  # thresholds or transitions
        of_runs = [dim for dim in learned.dims if dim not in again]
        counts = learned.sum(of_runs)
        named = [
            f"{int(counts[cell.position]):,} at {formatting.condition(cell.labels)}"
            for cell in cells(times, counts >= 0)
        ]
        runs = formatting.count(times["critical_time"].count(of_runs).max(), "run")
        text = f"Of the {runs}, those that {overview.terms.learned} are {formatting.some(named)}."
        return Finding("Outcome", text)
    text = _fates(overview)
    if overview.if_never:
        stopped = formatting.count(stopped_early(times).sum(), "run")
        text += f", and {stopped} ended too early to tell"
    if (collapsed := flagged(overview, "collapsed").sum("seed")).any():
        where = highest(times, collapsed).suffix if (collapsed > 0).sum() == 1 else ""
        text += f"; {int(collapsed.sum()):,}{where} later collapsed, by diverging or falling back "
        text += "to the plateau"
    share = float(learned.sum()) / max(int(times["critical_time"].count()), 1)
    return Finding("Outcome", f"{text}.", quantity="fraction_learned", estimate=share)


def _fates(overview: Overview) -> str:
    runs, events, terms = overview.summary["n_runs"].sum(), overview.learned.sum(), overview.terms
    if not runs:
        return "No run has a record to judge"
    sentence = f"{formatting.capital(formatting.share(events, runs, 'run'))} {terms.learned}"
    if runs == 1 and not events:
        sentence = f"The one run did not {terms.learn}"
    if overview.threshold is not None:
        way = "rising" if overview.times.attrs.get("direction") == "up" else "falling"
        sentence += f" ({overview.metric} {way} to {formatting.value(overview.threshold)})"
    elif overview.metric not in (None, "loss", "value"):
        sentence += f" (judged by {overview.metric})"
    if events and not with_status(overview, "learned"):
        sentence += ", but not from a plateau"
    if with_status(overview, "censored") == runs:
        return f"{sentence} {_by_their_end(overview)}"
    fates = {
        "censored": f"had not {_by_their_end(overview)}",
        "stalled": "stalled at an earlier stage than other seeds reached",
        "diverged": "diverged",
    }
    for status, fate in fates.items():
        if count := with_status(overview, status):
            sentence += f"; {count:,} {fate}"
    return sentence


def _by_their_end(overview: Overview) -> str:
    ends = overview.times["last_time"].where(overview.times["status"] == "censored")
    if not ends.count():
        return "by the end"
    first, last = (describe_moment(end, overview.unit) for end in (ends.min(), ends.max()))
    return f"by {last}" if first == last else f"by their end, between {first} and {last}"


def timing(overview: Overview) -> Finding:
    """Give the median times, or their range."""
    summary, terms = overview.cautious_summary, overview.terms
    first = describe_moment(overview.times["critical_time"].min(), overview.unit)
    if summary["n_runs"].sum() == 1:
        text = f"It {terms.learned} at {first}{_change_of_level(overview)}."
    elif (summary["median_time"] < np.inf).any():
        text = f"The {'median ' if overview.replicated else ''}{terms.time}, in {overview.unit}s, "
        text += f"{_medians(overview)}{_not_reached(overview)}."
    else:
        text = f"Too few runs {terms.learned} to give a median time; the first did so at {first}."
    if summary["median_time"].size > 1:
        return Finding("Outcome", text)
    return read_off("Outcome", text, {}, summary.squeeze(), "median_time")


def _change_of_level(overview: Overview) -> str:
    times = overview.times
    if "level_before" not in times or times["level_before"].count() != 1:
        return ""
    before, after = describe_range(times["level_before"]), describe_range(times["level_after"])
    return f", as {overview.terms.curve} went from {before} to {after}"


def _medians(overview: Overview) -> str:
    def worded(cell: Cell) -> str:
        return describe_time(cell.data, interval=overview.replicated) + cell.suffix

    summary = overview.cautious_summary
    medians = summary["median_time"].where(summary["median_time"] < np.inf)
    if medians.count() <= MOST_NAMED:
        return f"is {formatting.clauses([*map(worded, cells(summary, medians.notnull()))])}"
    low, high = lowest(summary, medians), highest(summary, medians)
    latest = describe_time(high.data, interval=False)
    if low.position == high.position:
        conditions = formatting.share(medians.count(), (summary["n_runs"] > 0).sum(), "condition")
        return f"is {latest} in {conditions}"
    if len(high.settings) > 2:  # One long name is enough.
        return f"goes from {latest} down to {worded(low)}"
    return f"ranges from {worded(low)}, to {worded(high)}"


def _not_reached(overview: Overview) -> str:
    summary = overview.cautious_summary
    ran = summary["n_runs"] > 0
    short = ran & ~(summary["median_time"] < np.inf)
    if not (short.any() and overview.replicated):
        return ""
    if short.sum() > 2:
        return f"; it is not reached in {formatting.share(short.sum(), ran.sum(), 'condition')}"
    return "; it is not reached" + ", or".join(cell.suffix for cell in cells(summary, short))


def if_like_the_others(overview: Overview) -> list[Finding]:
    """The medians take runs that were stopped early never to learn; give the usual estimate too."""
    hopeful, terms = overview.summary, overview.terms
    moved = hopeful["median_time"] < overview.cautious_summary["median_time"]
    if not moved.any():
        return []
    stopped = stopped_early(overview.times)
    cell = highest(hopeful, stopped.sum("seed").where(moved))
    text = (
        f"The medians count the {formatting.count(stopped.sum(), 'run')} that ended while other "
        f"seeds still {terms.learned} as never to {terms.learn}. Only if they were like the others "
        f"would {describe_share(cell.data, interval=False)} {terms.learn}{cell.suffix}"
        f"{', for one' if moved.sum() > 1 else ''}, with a median of "
        f"{describe_time(cell.data, interval=False)}."
    )
    return [Finding("Outcome", text)]


def final_levels(overview: Overview) -> list[Finding]:
    """Say where runs that did not learn have got to."""
    levels = overview.times.get("final_level", xr.DataArray(np.nan))
    levels = levels.where(np.isfinite(levels))
    text = (
        f"At the end {overview.terms.curve} stands at {describe_range(levels)}; to count reaching "
        "a level as learning, give it as the threshold."
    )
    return [Finding("Outcome", text)] if levels.count() else []


def on_other_clock(overview: Overview) -> list[Finding]:
    """Say so if the condition that needs the fewest steps does not need the fewest tokens."""
    summary, in_steps = overview.other_clock, overview.cautious_summary["median_time"]
    if not summary:
        return []
    medians = summary["median_time"]
    of_leaders = medians.where(in_steps == in_steps.min())
    if not medians.min() < of_leaders.min() < np.inf:
        return []
    best, leader = lowest(summary, medians), lowest(summary, of_leaders)
    least, more = (describe_time(one.data, interval=False) + one.suffix for one in (best, leader))
    text = (
        f"Counted in {summary.attrs['time_unit']}s the order changes: the median is {least}, "
        f"against {more}; to compare in that unit, give {summary.attrs['clock']} as the clock."
    )
    return [read_off("Outcome", text, best.labels, best.data, "median_time")]


def training(overview: Overview) -> list[Finding]:
    """Set the held-out curve against the training curve: the delay, and runs that only fit."""
    if not overview.training:
        return []
    topic, twin, metric = "Training and test", overview.training.attrs["metric"], overview.metric
    fitted, gaps, findings = overview.training["critical_time"] < np.inf, overview.delay, []
    known = (abs(gaps["median_time"]) < np.inf) & (fitted & overview.learned).any("seed")
    if known.any():
        medians, several = gaps["median_time"].where(known), bool(gaps["n_runs"].max() > 1)
        least, most = lowest(gaps, medians), highest(gaps, medians)
        low, high = (describe_time(cell.data, interval=False) for cell in (least, most))
        if known.sum() == 1:
            size = f"is {describe_time(least.data, interval=several)}{least.suffix}"
        elif low == high:
            size = f"is {low}"
        elif several and not overview.splits:
            size = f"ranges from {low}{least.suffix}, to {high}{most.suffix}"
        else:
            size = f"ranges from {low} to {high}"
        subject = f"The {'median ' if several else ''}delay from {twin} to {metric}"
        text = f"{subject}, in {overview.unit}s, {size}."
        findings.append(read_off(topic, text, most.labels, most.data, "median_time"))
    judged = overview.times["critical_time"].notnull()
    if only := int((fitted & judged & ~overview.learned).sum()):
        runs = formatting.share(only, overview.summary["n_runs"].sum(), "run")
        findings.append(Finding(topic, f"In {runs} {twin} improved, and {metric} did not follow."))
    return findings


def precursors(overview: Overview) -> list[Finding]:
    """Name the measures that foretell which runs learn first, the earliest first."""
    found, topic = overview.precursors, "Precursors"
    if not found:
        return []
    clear = found.dropna("measure", subset=["foretold_from"]).sortby("foretold_from")
    if not (names := clear["measure"].values.tolist()):
        tried = found["measure"].values.tolist()
        measures = tried[0] if len(tried) == 1 else f"any of {len(tried)} other measures"
        text = f"Which seeds learn first is not clearly foretold by {measures}."
        return [Finding(topic, text, verdict="open")]
    findings, unit = [], overview.own_unit
    for name in names[:_MOST_PRECURSORS]:
        cell = clear.sel(measure=name)
        cell = cell.sel(time=float(cell["foretold_from"]))
        concordance, lead = float(cell["concordance"]), float(cell["lead_time"])
        text = f"At {describe_moment(cell['time'], unit)}"
        if np.isfinite(lead):
            text += f", a median of {formatting.number(lead)} {unit}s ahead"
        shares = [concordance, *limits(cell, "concordance")]
        if concordance <= 0.5:
            shares = [1 - shares[0], 1 - shares[2], 1 - shares[1]]
        pairs, low, high = map(formatting.percent, shares)
        text += (
            f", the seed with the {'higher' if concordance > 0.5 else 'lower'} {name} goes on to "
            f"learn first in {pairs} of pairs "
            f"({formatting.confidence(float(cell['concordance_confidence']))} CI {low} to {high}, "
            f"{describe_p_value(cell['adjusted_p_value'])})."
        )
        findings.append(read_off(topic, text, {"measure": name}, cell, "concordance"))
    if later := names[_MOST_PRECURSORS:]:
        findings.append(Finding(topic, f"Learning is also foretold by {formatting.some(later)}."))
    return findings
