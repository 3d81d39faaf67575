"""What an overview shows, in sentences. Nothing here needs Matplotlib."""

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview import Overview, stopped_early
from plateaux.analysis.wording import describe_share
from plateaux.report import phrases as say
from plateaux.report.curvature import curvature_findings
from plateaux.report.document import Findings
from plateaux.report.searches import search_findings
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
    outcome, differences = [_outcome(overview)], []
    if np.isfinite(overview.times["critical_time"]).any():
        outcome += [_timing(overview), *_stopped_early(overview)]
        differences = [*search_findings(overview), *comparison_findings(overview)]
    topics = [Findings([*outcome, *_collapses(overview)], "Outcome"), *differences]
    topics.append(Findings(_caveats(overview), "Caveats"))
    return [topic for topic in topics if topic.sentences]


def _total(overview: Overview, status: str) -> int:
    return int((overview.times["status"] == status).sum())


def _outcome(overview: Overview) -> str:
    runs, events = (
        overview.summary["n_runs"].sum(),
        (overview.times["critical_time"] < np.inf).sum(),
    )
    if not runs:
        return "No run has a record to judge."
    learn, learned = say.verb(overview)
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
    if _total(overview, "censored") == runs:
        return f"{sentence} {_by_their_end(overview)}."
    fates = {
        "censored": f"had not {_by_their_end(overview)}",
        "stalled": "stalled at an earlier stage than other seeds reached",
        "diverged": "diverged",
    }
    counts = {status: _total(overview, status) for status in fates}
    others = [f"{count:,} {fates[status]}" for status, count in counts.items() if count]
    return "; ".join([sentence, *others]) + "."


def _by_their_end(overview: Overview) -> str:
    ends = overview.times["last_time"].where(overview.times["status"] == "censored")
    if not ends.count():
        return "by the end"
    first, last = (say.moment(overview, end) for end in (ends.min(), ends.max()))
    return f"by {last}" if first == last else f"by their end, between {first} and {last}"


def _timing(overview: Overview) -> str:
    summary, (_, learned) = overview.summary, say.verb(overview)
    summary = overview.if_never or summary
    medians, ran = summary["median_time"], summary["n_runs"] > 0
    reached, lone = medians < np.inf, bool(summary["n_runs"].max() == 1)
    subject = f"The {'' if lone else 'median '}{say.time_name(overview)}, in {overview.unit}s,"

    def worded(labels: say.Labels, cell: xr.Dataset) -> str:
        return say.median(overview, cell, interval=not lone) + say.under(labels)

    if not reached.any():
        first = float(overview.times["critical_time"].min())
        return (
            f"Too few runs {learned} to give a median time; the first did so at "
            f"{say.moment(overview, first)}."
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


def _stopped_early(overview: Overview) -> list[str]:
    """The medians above take such runs never to learn; say what the usual estimate would be."""
    if not overview.if_never:
        return []
    (learn, learned), stopped = say.verb(overview), stopped_early(overview.times)
    runs = formatting.count(stopped.sum(), "run")
    sentence = (
        f"That counts the {runs} that ended while other seeds still {learned} as never to {learn}."
    )
    hopeful, median = overview.summary, overview.if_never["median_time"]
    if not (moved := hopeful["median_time"] < median).any():
        return []
    labels, cell = say.extreme(hopeful, stopped.sum("seed").where(moved), highest=True)
    time = say.median(overview, cell, interval=False)
    share = describe_share(cell, interval=False)
    return [
        f"{sentence} Only if they were like the others would {share} {learn}{say.under(labels)}, "
        f"with a median of {time}."
    ]


def _collapses(overview: Overview) -> list[str]:
    times = overview.times
    if "collapsed" not in times or not (collapsed := times["collapsed"] == 1).any():
        return []
    _, learned = say.verb(overview)
    runs = formatting.share(collapsed.sum(), (times["critical_time"] < np.inf).sum(), "run")
    sentence = f"{say.capital(runs)} that {learned} later collapsed, by diverging or falling back"
    counts = collapsed.sum("seed")
    named = [
        f"{int(cell['count']):,}{say.under(labels)}"
        for labels, cell in say.cells(counts.to_dataset(name="count"), counts > 0)
    ]
    where = f" ({say.each(named)})" if counts.size > 1 and len(named) <= say.MOST_NAMED else ""
    return [f"{sentence} to the plateau{where}."]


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
            "resolve; such a run counts as learned, at the time when it was halfway."
        )
    fell, collapsed = (
        overview.times.get(name, np.zeros(())) == 1 for name in ("relapsed", "collapsed")
    )
    if relapsed := int((fell & ~collapsed).sum()):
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
