"""How many runs learned and when, what the other curves add, and what a reader should know."""

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis._baselines import condition_dims
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.findings.finding import Finding, read_off
from plateaux.analysis.overview import Overview, stopped_early
from plateaux.analysis.wording import describe, describe_moment, describe_p_value, describe_share

_MOST_PRECURSORS = 3


def outcome(overview: Overview) -> Finding:
    """Say what became of every run."""
    times = overview.times
    again = [dim for dim in say.varied(times["critical_time"]) if dim not in condition_dims(times)]
    if again:  # The same runs are timed at several thresholds or transitions.
        apart = [dim for dim in times["critical_time"].dims if dim not in again]
        counts = (times["critical_time"] < np.inf).sum(apart).to_dataset(name="count")
        cells = say.cells(counts, counts["count"] >= 0)
        named = [f"{int(cell['count']):,} at {formatting.condition(at)}" for at, cell in cells]
        runs = formatting.count(times["critical_time"].count(apart).max(), "run")
        return Finding(
            "Outcome", f"Of the {runs}, those that {say.verb(overview)[1]} are {say.some(named)}."
        )
    text = _outcome(overview)
    if overview.if_never:
        text += (
            f", and {formatting.count(stopped_early(times).sum(), 'run')} ended too early to tell"
        )
    if "collapsed" in times and (collapsed := int((times["collapsed"] == 1).sum())):
        among, where = (times["collapsed"] == 1).any("seed"), ""
        if among.sum() == 1:
            where = say.under(say.spelled(next(say.cells(times, among))[0], times))
        text += (
            f"; {collapsed:,}{where} later collapsed, by diverging or falling back to the plateau"
        )
    share = float((times["critical_time"] < np.inf).sum()) / max(
        int(times["critical_time"].count()), 1
    )
    return Finding("Outcome", f"{text}.", quantity="fraction_learned", estimate=share)


def timing(overview: Overview) -> Finding:
    """Give the median times, or their range."""
    summary, text = overview.if_never or overview.summary, _timing(overview)
    if summary["median_time"].size > 1:
        return Finding("Outcome", text)
    return read_off("Outcome", text, {}, summary.squeeze(), "median_time")


def final_levels(overview: Overview) -> list[Finding]:
    """Say where runs that did not learn have got to."""
    if "final_level" not in overview.times:
        return []
    levels = overview.times["final_level"].where(np.isfinite(overview.times["final_level"]))
    if not levels.count():
        return []
    text = (
        f"At the end {say.curve(overview)} stands at {say.span(levels)}; to count reaching a "
        "level as learning, give it as the threshold."
    )
    return [Finding("Outcome", text)]


def training(overview: Overview) -> list[Finding]:
    """Set the held-out curve against the training curve: the delay, and runs that only fit."""
    if not overview.training:
        return []
    topic, twin, metric = "Training and test", overview.training.attrs["metric"], overview.metric
    fitted, learned = (one["critical_time"] < np.inf for one in (overview.training, overview.times))
    known = (abs(overview.delay["median_time"]) < np.inf) & (fitted & learned).any("seed")
    findings = [_delay(overview, known, topic)] if known.any() else []
    if only := int((fitted & ~learned).sum()):
        runs = formatting.share(only, overview.summary["n_runs"].sum(), "run")
        findings.append(Finding(topic, f"In {runs} {twin} improved, and {metric} did not follow."))
    return findings


def _delay(overview: Overview, known: xr.DataArray, topic: str) -> Finding:
    gaps, twin = overview.delay, overview.training.attrs["metric"]
    lone = bool(gaps["n_runs"].max() == 1)
    (first, least), (last, most) = (
        say.extreme(gaps, gaps["median_time"].where(known), top) for top in (False, True)
    )
    low, high = (say.median(overview, cell, interval=False) for cell in (least, most))
    if known.sum() == 1:
        where = say.under(say.spelled(first, gaps))
        size = f"is {say.median(overview, least, interval=not lone)}{where}"
    elif low == high:
        size = f"is {low}"
    elif lone or overview.splits:
        size = f"ranges from {low} to {high}"
    else:
        size = f"ranges from {low}{say.under(first)}, to {high}{say.under(last)}"
    subject = f"The {'' if lone else 'median '}delay from {twin} to {overview.metric}"
    return read_off(topic, f"{subject}, in {overview.unit}s, {size}.", last, most, "median_time")


def precursors(overview: Overview) -> list[Finding]:
    """Name the measures that foretell which runs learn first, the earliest first."""
    found, topic = overview.precursors, "Precursors"
    if not found:
        return []
    clear = found.dropna("measure", subset=["foretold_from"]).sortby("foretold_from")
    names = clear["measure"].values.tolist()
    if not names:
        measures = found["measure"].values.tolist()[0]
        if (count := found.sizes["measure"]) > 1:
            measures = f"any of {count} other measures"
        text = f"Which seeds learn first is not clearly foretold by {measures}."
        return [Finding(topic, text, verdict="open")]
    findings, unit = [], overview.own_times.attrs.get("time_unit", "step")
    for name in names[:_MOST_PRECURSORS]:
        cell = clear.sel(measure=name)
        cell = cell.sel(time=float(cell["foretold_from"]))
        way = "higher" if cell["concordance"] > 0.5 else "lower"
        text = f"At {describe_moment(float(cell['time']), unit)}"
        if np.isfinite(lead := float(cell["lead_time"])):
            text += f", a median of {formatting.number(lead)} {unit}s ahead"
        text += (
            f", the seed with the {way} {name} goes on to learn first in "
            f"{formatting.percent(0.5 + abs(float(cell['concordance']) - 0.5))} of pairs: a "
            f"concordance of {describe(cell, 'concordance')}, "
            f"{describe_p_value(cell['adjusted_p_value'])}."
        )
        findings.append(read_off(topic, text, {"measure": name}, cell, "concordance"))
    if later := names[_MOST_PRECURSORS:]:
        findings.append(Finding(topic, f"Learning is also foretold by {say.some(later)}."))
    return findings


def on_other_clock(overview: Overview) -> list[Finding]:
    """Say so if the condition that needs the fewest steps does not need the fewest tokens."""
    summary, own = overview.other_clock, overview.if_never or overview.summary
    if not summary or not (summary["median_time"] < np.inf).any():
        return []
    unit, medians = summary.attrs["time_unit"], summary["median_time"]
    leaders = medians.where(own["median_time"] == own["median_time"].min())
    labels, best = say.extreme(summary, medians, highest=False)
    if not leaders.count():
        return []
    first, leader = say.extreme(summary, leaders, highest=False)
    if not best["median_time"] < leader["median_time"] < np.inf:
        return []
    least, more = (
        formatting.number(float(cell["median_time"])) + say.under(say.spelled(where, summary))
        for where, cell in ((labels, best), (first, leader))
    )
    text = (
        f"Counted in {unit}s the order changes: the median is {least}, against {more}; to compare "
        f"in that unit, give {summary.attrs['clock']} as the clock."
    )
    return [read_off("Outcome", text, labels, best, "median_time")]


def if_like_the_others(overview: Overview) -> list[Finding]:
    return [Finding("Outcome", text) for text in _stopped_early(overview)]


def caveats(overview: Overview) -> list[Finding]:
    return [Finding("Caveats", text) for text in (*_collapses(overview), *_caveats(overview))]


def _total(overview: Overview, status: str) -> int:
    return int((overview.times["status"] == status).sum())


def _outcome(overview: Overview) -> str:
    runs, events = (
        overview.summary["n_runs"].sum(),
        (overview.times["critical_time"] < np.inf).sum(),
    )
    if not runs:
        return "No run has a record to judge"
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
        return f"{sentence} {_by_their_end(overview)}"
    fates = {
        "censored": f"had not {_by_their_end(overview)}",
        "stalled": "stalled at an earlier stage than other seeds reached",
        "diverged": "diverged",
    }
    counts = {status: _total(overview, status) for status in fates}
    others = [f"{count:,} {fates[status]}" for status, count in counts.items() if count]
    return "; ".join([sentence, *others])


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
        return say.median(overview, cell, interval=not lone) + say.under(
            say.spelled(labels, summary)
        )

    if summary["n_runs"].sum() == 1:
        return _of_one_run(overview)
    if not reached.any():
        first = float(overview.times["critical_time"].min())
        return (
            f"Too few runs {learned} to give a median time; the first did so at "
            f"{say.moment(overview, first)}."
        )
    if reached.sum() <= say.MOST_NAMED:
        times = [worded(*pair) for pair in say.cells(summary, reached)]
        sentence = f"{subject} is {say.each(times)}"
    else:
        low, high = (say.extreme(summary, medians.where(reached), top) for top in (False, True))
        sentence = f"{subject} ranges from {worded(*low)}, to {worded(*high)}"
        if len(say.spelled(high[0], summary)) > 2:  # One long name is enough.
            latest = say.median(overview, high[1], interval=False)
            sentence = f"{subject} goes from {latest} down to {worded(*low)}"
        if low[0] == high[0]:
            time = say.median(overview, low[1], interval=False)
            sentence = (
                f"{subject} is {time} in {formatting.share(reached.sum(), ran.sum(), 'condition')}"
            )
    if (short := ran & ~reached).any() and not lone:
        where = f"in {formatting.share(short.sum(), ran.sum(), 'condition')}"
        if short.sum() <= 2:
            where = "with " + ", or with ".join(
                formatting.condition(say.spelled(c, summary)) for c, _ in say.cells(summary, short)
            )
        sentence += f"; it is not reached {where}"
    return f"{sentence}."


def _of_one_run(overview: Overview) -> str:
    times = overview.times
    text = f"It {say.verb(overview)[1]} at {say.moment(overview, times['critical_time'].min())}"
    if "level_before" in times and times["level_before"].count() == 1:
        before, after = (say.span(times[name]) for name in ("level_before", "level_after"))
        text += f", as {say.curve(overview)} went from {before} to {after}"
    return f"{text}."


def _stopped_early(overview: Overview) -> list[str]:
    """The medians above take such runs never to learn; say what the usual estimate would be."""
    if not overview.if_never:
        return []
    (learn, learned), stopped = say.verb(overview), stopped_early(overview.times)
    runs = formatting.count(stopped.sum(), "run")
    sentence = (
        f"The medians count the {runs} that ended while other seeds still {learned} as never to "
        f"{learn}."
    )
    hopeful, median = overview.summary, overview.if_never["median_time"]
    if not (moved := hopeful["median_time"] < median).any():
        return []
    labels, cell = say.extreme(hopeful, stopped.sum("seed").where(moved), highest=True)
    time = say.median(overview, cell, interval=False)
    share = describe_share(cell, interval=False)
    where = say.under(labels) + (", for one" if moved.sum() > 1 else "")
    return [
        f"{sentence} Only if they were like the others would {share} {learn}{where}, "
        f"with a median of {time}."
    ]


def _collapses(overview: Overview) -> list[str]:
    times = overview.times
    if "collapsed" not in times or not (collapsed := times["collapsed"] == 1).any():
        return []
    counts = collapsed.sum("seed")
    if (counts > 0).sum() == 1:  # The outcome names it.
        return []
    if (counts > 0).sum() > say.MOST_NAMED:
        return [f"The runs that collapsed are in {int((counts > 0).sum()):,} conditions."]
    named = [
        f"{int(cell['count']):,}{say.under(labels)}"
        for labels, cell in say.cells(counts.to_dataset(name="count"), counts > 0)
    ]
    return [f"The runs that collapsed are {say.each(named)}."]


def other_stage(overview: Overview) -> list[Finding]:
    """Point out a condition that is timed at a later stage, and give both times at one level."""
    if not (stages := overview.stages):
        return []
    (by,) = stages["median_time"].dims
    early, late = (stages.isel({by: place}) for place in (0, 1))
    first, last = (say.under(say.spelled({by: one[by].item()}, stages)) for one in (early, late))
    start, level = say.span(late["level_before"]), formatting.value(float(stages["threshold"]))
    soon, later = (say.median(overview, one, interval=False) for one in (early, late))
    text = (
        f"Runs{last} are timed at a later stage, which starts with {say.curve(overview)} at "
        f"{start}; at one threshold of {level} their median, in {overview.unit}s, is {later}, "
        f"against {soon}{first}."
    )
    return [read_off("Caveats", text, {by: late[by].item()}, late, "median_time")]


def _caveats(overview: Overview) -> list[str]:
    sentences = []
    seeds = overview.times["seed"].values.tolist()
    if len(seeds) > 1 and isinstance(seeds[0], str):
        sentences.append(
            f"Runs such as “{seeds[0]}” and “{seeds[1]}” are taken for seeds of one condition. If "
            "their names are conditions, say so with a pattern such as {condition}, or with by."
        )
    for main in overview.mains:
        tied = [str(name) for name, one in main.times.coords.items() if one.dims == (main.by,)]
        if main.by != "condition" and (
            tied := [n for n in tied if n not in (main.by, "last_time")]
        ):
            sentences.append(
                f"The effect of {main.by} cannot be told from that of {say.some(tied)}, as they "
                "change together."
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
