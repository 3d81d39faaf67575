"""What an overview shows, in sentences. Nothing here needs Matplotlib."""

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview import Overview
from plateaux.report import phrases as say
from plateaux.report.curvature import curvature_findings
from plateaux.report.document import Findings
from plateaux.report.speedups import comparison_findings

__all__ = ["findings"]


def findings(overview: Overview) -> list[str]:
    """Say how many runs learned, when, and which conditions differ.

    Examples
    --------
    >>> from plateaux import analyze, event_times
    >>> print(*findings(analyze(event_times([1200, 1500, 4100]))), sep="\\n")
    All 3 runs learned.
    The median time to learn, in steps, is 1,500 (75% CI 1,200 to 4,100).
    """
    topics = by_topic(overview)
    if overview.curvature:
        topics.append(Findings(curvature_findings(overview.curvature)))
    return [sentence for topic in topics for sentence in topic.sentences]


def by_topic(overview: Overview) -> list[Findings]:
    """Return the findings on the times, each group under its topic."""
    if not overview.summary:
        return []
    topics = [Findings([_outcome(overview)], "Outcome")]
    if np.isfinite(overview.times["critical_time"]).any():
        topics = [Findings([_outcome(overview), _timing(overview)], "Outcome")]
        topics += comparison_findings(overview)
    return [
        topic for topic in (*topics, Findings(_caveats(overview), "Caveats")) if topic.sentences
    ]


def _total(overview: Overview, status: str) -> int:
    return int(overview.summary[f"n_{status}"].sum())


def _outcome(overview: Overview) -> str:
    runs, censored, diverged = (_total(overview, n) for n in ("runs", "censored", "diverged"))
    if not runs:
        return "No run has a record to judge."
    (learn, learned), events = say.verb(overview), runs - censored - diverged
    sentence = f"{say.capital(formatting.share(events, runs, 'run'))} {learned}"
    if runs == 1 and not events:
        sentence = f"The one run did not {learn}"
    if overview.threshold is not None:
        way = "rising" if overview.times.attrs.get("direction") == "up" else "falling"
        sentence += f" ({overview.metric} {way} to {formatting.value(overview.threshold)})"
    elif overview.metric not in (None, "loss", "value"):
        sentence += f" (judged by {overview.metric})"
    if events and not _total(overview, "learned"):
        sentence += ", but not from a plateau"
    ends = overview.times["last_time"].where(overview.times["status"] == "censored")
    first, last = (f"{float(end):,.10g}" for end in (ends.min(), ends.max()))
    when = f"by {overview.unit} {last}"
    if first != last:
        when = f"by their end, between {overview.unit}s {first} and {last}"
    when = when if ends.count() else "by the end"
    if censored == runs:
        return f"{sentence} {when}."
    others = [f"{censored:,} had not {when}"] * bool(censored)
    others += [f"{diverged:,} diverged"] * bool(diverged)
    return "; ".join([sentence, *others]) + "."


def _timing(overview: Overview) -> str:
    summary, (_, learned) = overview.summary, say.verb(overview)
    medians, ran = summary["median_time"], summary["n_runs"] > 0
    reached, lone = medians < np.inf, bool(summary["n_runs"].max() == 1)
    subject = f"The {'' if lone else 'median '}{say.time_name(overview)}, in {overview.unit}s,"

    def worded(labels: say.Labels, cell: xr.Dataset) -> str:
        return say.median(overview, cell, interval=not lone) + say.under(labels)

    if not reached.any():
        first = float(overview.times["critical_time"].min())
        return (
            f"Too few runs {learned} to give a median time; the first did so at {overview.unit} "
            f"{first:,.10g}."
        )
    if reached.sum() <= say.MOST_NAMED:
        times = [worded(*pair) for pair in say.cells(summary, reached)]
        sentence = f"{subject} is {say.each(times)}."
    else:
        low, high = (say.extreme(summary, medians.where(reached), top) for top in (False, True))
        sentence = f"{subject} ranges from {worded(*low)}, to {worded(*high)}."
        if low[0] == high[0]:
            time = say.median(overview, low[1], interval=False)
            sentence = (
                f"{subject} is {time} in {formatting.share(reached.sum(), ran.sum(), 'condition')}."
            )
    if (short := ran & ~reached).any() and not lone:
        where = f"in {formatting.share(short.sum(), ran.sum(), 'condition')}"
        if short.sum() <= 2:
            where = "with " + ", or with ".join(
                formatting.condition(c) for c, _ in say.cells(summary, short)
            )
        sentence += f" It is not reached {where}."
    return sentence


def _caveats(overview: Overview) -> list[str]:
    sentences = []
    seeds = overview.times["seed"].values.tolist()
    if len(seeds) > 1 and isinstance(seeds[0], str):
        sentences.append(
            f"Runs such as “{seeds[0]}” and “{seeds[1]}” are taken for seeds of one condition. If "
            "their names are conditions, say so with a pattern such as {condition}, or with by."
        )
    if smooth := _total(overview, "no_plateau"):
        sentences.append(
            f"{formatting.count(smooth, 'run')} improved without a plateau that the records "
            f"resolve; such "
            "a run counts as learned, at the time when it was halfway."
        )
    if relapsed := int(overview.times.get("relapsed", np.zeros(1)).sum()):
        sentences.append(
            f"{formatting.count(relapsed, 'run')} later fell back across the level that counts as "
            "learning, at least for a while."
        )
    if missing := int(overview.summary["n_missing"].where(overview.summary["n_runs"] > 0, 0).sum()):
        sentences.append(
            f"There are no records for {formatting.count(missing, 'combination')} of condition "
            f"and seed."
        )
    return sentences
