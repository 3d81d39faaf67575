"""What a reader should know before trusting the other findings."""

import xarray as xr

from plateaux import formatting
from plateaux.analysis.cells import MOST_NAMED, cells
from plateaux.analysis.findings.finding import Finding, read_off
from plateaux.analysis.findings.outcomes import flagged, with_status
from plateaux.analysis.overview import Overview
from plateaux.analysis.statistics.aft.lack_of_fit import REJECTED
from plateaux.analysis.wording import describe_p_value, describe_range, describe_time

_TOPIC = "Caveats"
_FEWEST_RECORDS = 5  # that can show a plateau, a transition and the level after it


def assumptions(*results: xr.Dataset) -> list[str]:
    """State in one sentence what the speed-ups of `results` assume, if anything."""
    stated = [
        text
        for result in results
        for text in result["assumption"].values[(result["speed_p_value"] >= 0).values].tolist()
    ]
    parts = list(dict.fromkeys(part for text in stated if text for part in text.split(", and ")))
    if "log-normal times" in parts:
        parts = [part for part in parts if not part.startswith("log-normal times ")]
    subject = "the speed-ups" if all(stated) else "some speed-ups"
    text = f"With so few seeds or records, {subject} assume {formatting.listed(parts)}."
    return [text] if parts else []


def assumed(overview: Overview) -> list[Finding]:
    results = [one.result for one in (*overview.main_effects, *overview.among_learners)]
    return [Finding(_TOPIC, text) for text in assumptions(*results)]


def too_few_records(overview: Overview) -> list[Finding]:
    """Say so if no transition was found because the records could show none."""
    if not overview.n_records or overview.n_records >= _FEWEST_RECORDS:
        return []
    text = (
        f"A run has at most {formatting.count(overview.n_records, 'record')} of "
        f"{overview.terms.curve}, too few to tell when it learned; record more often."
    )
    return [Finding(_TOPIC, text)]


def lone_runs(overview: Overview) -> list[Finding]:
    """Say why conditions of one run each get no verdict."""
    text = "With one run in each condition, no difference can be told from chance"
    if [one.by for one in overview.comparisons] == ["condition"] and overview.metric:
        text += "; if the names hold settings, give each as a column or as a field of the pattern"
    return [Finding("Comparison", f"{text}.")] if overview.comparisons else []


def poor_fit(overview: Overview) -> list[Finding]:
    """Say so if the slopes of a search are only averages."""
    fit = overview.regression
    if not (fit and overview.splits and fit["lack_of_fit_p_value"] < REJECTED):
        return []
    text = (
        f"The formula {fit.attrs['formula']} fits poorly "
        f"({describe_p_value(fit['lack_of_fit_p_value'])}), so its slopes are averages over the "
        "range searched; regress takes a formula of your own."
    )
    return [Finding(_TOPIC, text)]


def other_stage(overview: Overview) -> list[Finding]:
    """Point out a condition that is timed at a later stage, and give both times at one level."""
    if not (stages := overview.stages):
        return []
    early, late = cells(stages, stages["n_runs"] >= 0)
    text = (
        f"Runs{late.suffix} are timed at a later stage, which starts with {overview.terms.curve} "
        f"at {describe_range(late.data['level_before'])}; at one threshold of "
        f"{formatting.value(float(stages['threshold']))} their median, in {overview.unit}s, is "
        f"{describe_time(late.data, interval=False)}, against "
        f"{describe_time(early.data, interval=False)}{early.suffix}."
    )
    return [read_off(_TOPIC, text, late.labels, late.data, "median_time")]


def of_runs(overview: Overview) -> list[Finding]:
    """Point out runs that are unusual or missing, and settings that cannot be told apart."""
    times, summary, sentences = overview.times, overview.summary, []
    collapsed = flagged(overview, "collapsed")
    counts = collapsed.sum("seed")
    if (conditions := int((counts > 0).sum())) > MOST_NAMED:
        sentences.append(f"The runs that collapsed are in {conditions:,} conditions.")
    elif conditions > 1:  # The outcome names a single one.
        named = [f"{int(counts[one.position]):,}{one.suffix}" for one in cells(times, counts > 0)]
        sentences.append(f"The runs that collapsed are {formatting.clauses(named)}.")
    seeds = times["seed"].values.tolist()
    if len(seeds) > 1 and isinstance(seeds[0], str):
        sentences.append(
            f"Runs such as “{seeds[0]}” and “{seeds[1]}” are taken for seeds of one condition. If "
            "their names are conditions, say so with a pattern such as {condition}, or with by."
        )
    sentences += _grid_in_names(times)
    for main in overview.main_effects:
        along = [str(name) for name, one in main.times.coords.items() if one.dims == (main.by,)]
        tied = [name for name in along if name not in (main.by, "last_time")]
        if tied and main.by != "condition":
            sentences.append(
                f"The effect of {main.by} cannot be told from that of {formatting.some(tied)}, as "
                "they change together."
            )
    if smooth := with_status(overview, "no_plateau"):
        sentences.append(
            f"{formatting.count(smooth, 'run')} improved without a plateau that the records "
            "resolve; such a run counts as learned, at the time when it was halfway."
        )
    if relapsed := int((flagged(overview, "relapsed") & ~collapsed).sum()):
        sentences.append(
            f"{formatting.count(relapsed, 'run')} later fell back across the level that counts as "
            "learning, at least for a while."
        )
    if missing := int(summary["n_missing"].where(summary["n_runs"] > 0, 0).sum()):
        combinations = formatting.count(missing, "combination")
        sentences.append(f"There are no records for {combinations} of condition and seed.")
    return [Finding(_TOPIC, text) for text in sentences]


def _grid_in_names(times: xr.Dataset) -> list[str]:
    """Say so if conditions such as ``copy_adam`` and ``sort_muon`` cross two settings in full."""
    names = list(map(str, times.indexes.get("condition", [])))
    for split in (str.partition, str.rpartition):
        parts = [split(name, "_") for name in names]
        rows, columns = len({part[0] for part in parts}), len({part[2] for part in parts})
        if min(rows, columns) > 1 and rows * columns == len(names):
            return [
                f"Names such as “{names[0]}” make a grid of {rows} × {columns}. For one answer on "
                "each part, name them with a pattern such as {task}_{method}_seed{seed}."
            ]
    return []
