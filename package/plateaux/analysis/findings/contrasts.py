"""The levels of one setting against its baseline. Every claim is taken from the ``verdict``."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.findings.finding import BETTER, DEPENDS, Answer, Finding, direction, read_off
from plateaux.analysis.findings.order import order_and_density
from plateaux.analysis.overview import MANY_LEVELS, Comparison, Overview
from plateaux.analysis.wording import describe_factor, describe_p_value, describe_speedup

_FURTHER_QUESTION = 5  # divides the error rate of interactions, which come on top of main effects
_SLIGHT = 1e-9  # the size of an effect that is shown, but has no factor
# To rank settings, all runs learning in place of none weighs as the first speed-up, and ending
# worse as the second. The weights order sentences, and decide no verdict.
_WEIGHT_OF_SHARES, _WEIGHT_OF_LEVELS = math.log(100), math.log(2)


def contrasts(overview: Overview, main: Comparison) -> Answer:
    """Word a few levels one by one; of many, the contenders, the widest contrasts and a tally."""
    result, topic = main.result, formatting.setting(main.by)
    tested = result["p_value"].notnull()
    sizes = _sizes(result).where(tested)
    # Gains come first, then the other verdicts, and open comparisons last; each by its size.
    order = (
        (direction(result) > 0) * 2e3
        + (sizes > 0) * 1e3
        + sizes.fillna(0)
        - result["p_value"] / 1e3
    )
    chosen = _first(result, order.where(tested), say.MOST_NAMED)
    many = int(tested.sum()) >= MANY_LEVELS - 1
    if many:
        chosen = [pair for pair in chosen[:2] if pair[1]["verdict"] != "open"]
        chosen = [] if main.by == "condition" and overview.splits else chosen  # mere trials
    findings = [_contrast(overview, main, *pair) for pair in chosen]
    details = [Finding(topic, text) for pair in chosen for text in _remarks(overview, main, *pair)]
    if many:
        findings.append(Finding(topic, _tally(overview, main)))
    size, brief = _overall(result, sizes)
    if (
        main in overview.splits
        and size
        and (shown := findings[0]).quantity == "fraction_difference"
    ):
        assert shown.result is not None
        share = formatting.percent(float(shown.result["fraction_of_level"]))
        others = formatting.percent(float(shown.result["fraction_of_baseline"]))
        brief = f"{share} {say.verb(overview)[1]} at {shown.subject[main.by]}, against {others}"
        time = main.times["critical_time"]
        trials = time.count(set(time.dims) - {main.by})
        size *= float(trials.min() / trials.mean())  # A few trials at one end weigh less.
    if fastest := _contenders(overview, main):
        # Of many levels the field leads, and among few it adds the speed that shares leave out.
        # Without a shown effect it comes last, as chance alone often rules out some level.
        place = 0 if many else 1 if findings[0].verdict == "more_often" else len(findings)
        if findings[0].verdict == "not_comparable":  # The field is then all that speaks of speed.
            place = 0
        findings.insert(len(findings) if fastest.verdict == "open" or not size else place, fastest)
    for reversal in _reversals(overview, main)[:1]:
        findings.insert(1 if size else 0, reversal)
        if not size:
            size, brief = abs(math.log(reversal.estimate)), "one that depends on the others"
    if main.by == "input_type":
        detail = next(one for one in overview.comparisons if one.by == main.by)
        details += [Finding("Order or density", s) for s in order_and_density(overview, detail)]
    return Answer(main.by, findings, details, size, brief)


def shares(overview: Overview, cell: xr.Dataset) -> str:
    """Word the two shares that learned, which are taken at one horizon."""
    mine, theirs = (float(cell[f"fraction_of_{side}"]) for side in ("level", "baseline"))
    text = f"{formatting.percent(mine)} against {formatting.percent(theirs)}"
    if "common_horizon" in cell and min(mine, theirs) < 1:
        text += f" by {say.moment(overview, cell['common_horizon'])}"
    return text


def assumptions(*results: xr.Dataset) -> list[str]:
    """State in one sentence what the speed-ups of `results` assume, if anything."""
    stated = [
        text
        for result in results
        for text in result["assumption"].values[(result["speed_p_value"] >= 0).values].tolist()
    ]
    clauses = dict.fromkeys(part for text in stated if text for part in text.split(", and "))
    if not clauses:
        return []
    if "log-normal times" in clauses:
        clauses = {part: None for part in clauses if not part.startswith("log-normal times ")}
    subject = "the speed-ups" if all(stated) else "some speed-ups"
    return [f"With so few seeds or records, {subject} assume {formatting.listed(clauses)}."]


def _first(
    result: xr.Dataset, order: xr.DataArray, most: int
) -> list[tuple[say.Labels, xr.Dataset]]:
    """Return the cells in which `order` is highest, from the top."""
    places = np.argsort(-order.values, axis=None, kind="stable")[: min(most, int(order.count()))]
    index = np.arange(order.size).reshape(order.shape)
    return [next(say.cells(result, order.copy(data=index == place))) for place in places]


def _log_factors(result: xr.Dataset) -> xr.DataArray:
    """Return the logarithm of each speed-up that has a verdict; of a bound, that of the bound."""
    limits = result["speedup_ci"]
    factor = result["speedup"].where(result["speedup"] < np.inf, limits.min("ci_bound"))
    factor = factor.where(result["speedup"] != 0, limits.max("ci_bound"))
    known = result["verdict"].isin(["faster", "slower"]) & (factor > 0) & (factor < np.inf)
    return xr.apply_ufunc(np.log, factor.where(known))


def _sizes(result: xr.Dataset) -> xr.DataArray:
    verdict = result["verdict"]
    often = verdict.isin(["more_often", "less_often"]) * abs(
        result["fraction_difference"].fillna(0)
    )
    sizes = abs(_log_factors(result)).fillna(_SLIGHT * abs(direction(result)))
    return sizes + _WEIGHT_OF_SHARES * often + _WEIGHT_OF_LEVELS * (verdict == "not_comparable")


def _overall(result: xr.Dataset, sizes: xr.DataArray) -> tuple[float, str]:
    """Return the size of the whole effect, and a few words for it."""
    logs = np.append(_log_factors(result).fillna(0), 0)
    spread, largest = float(np.ptp(logs)), float(sizes.fillna(0).max())
    if spread >= largest > 0:
        several = "up to " if result["p_value"].count() > 1 else ""
        return spread, f"{several}{formatting.number(math.exp(spread))}×"
    if result["verdict"].isin(["more_often", "less_often"]).any():
        return largest, "on how many runs learn"
    return largest, "some values end worse"


def _contrast(
    overview: Overview, main: Comparison, labels: say.Labels, cell: xr.Dataset
) -> Finding:
    """Word one level against the baseline."""
    (learn, learned), word = say.verb(overview), cell["verdict"].item()
    level: dict[Any, Any] = {main.by: cell[main.by].item()}
    rest = {dim: label for dim, label in labels.items() if dim != main.by}
    subject = f"runs with {formatting.condition(level)}"
    others = f"those with {say.baseline(main)}"
    p, quantity = describe_p_value(cell["adjusted_p_value"]), "speedup"
    if word == "not_comparable":
        text = f"cannot be compared in speed with {others}: {_levels(overview, main, level | rest)}"
    elif word in ("more_often", "less_often"):
        text = f"{learned} {word.replace('_', ' ')} than {others}: {shares(overview, cell)} ({p})"
        quantity = "fraction_difference"
    elif word in ("faster", "slower"):
        factor = describe_factor(cell)
        sure = say.joined(factor.interval, p)
        text = f"{learned} {factor.value}{say.clock(overview)} than {others} ({sure})"
    elif cell["fraction_of_level"] == cell["fraction_of_baseline"] == 0:
        text = f"did not {learn}, and nor did {others}"
    elif 0 < cell["speedup"] < np.inf:
        text = f"showed no clear difference from {others}: a speed-up of {describe_speedup(cell)}, "
        if cell["speedup_ci"].min() > 1 or cell["speedup_ci"].max() < 1:
            text += "which among several tests could be chance, "
        text += p
    else:
        text = f"showed no clear difference from {others}: {shares(overview, cell)} {learned} ({p})"
    text = say.opening(rest, f"{say.across(overview, main)}{subject} {text}.")
    return read_off(formatting.setting(main.by), text, level | rest, cell, quantity)


def _contenders(overview: Overview, main: Comparison) -> Finding | None:
    found = overview.contenders.get(main.by, xr.Dataset()).squeeze()
    if not found or found["contender"].dims != (main.by,) or not found["contender"].any():
        return None
    found = found.sortby("mean_rank")
    labels = found[main.by].values[found["contender"].values].tolist()
    names = list(map(formatting.value, labels))
    if main.by == "condition" and overview.splits:
        spelled = (say.spelled({main.by: label}, overview.summary) for label in labels)
        names = [f"the one with {formatting.condition(one)}" for one in spelled]
    levels = int((found["n_runs"] > 0).sum())
    setting = formatting.setting(main.by)
    among = (
        f"{levels:,} conditions" if setting == "condition" else f"{levels:,} values of {setting}"
    )
    sure = f"with {formatting.percent(overview.confidence_level)} confidence"
    if len(names) == levels:
        text = f"Any of the {among} could be the fastest; {names[0]} ranks first."
        return Finding(setting, text, {main.by: labels}, "open")
    text = f"The fastest of the {among} is {say.some(names, 'or')}, {sure}"
    if len(names) > say.MOST_NAMED:
        text = (
            f"Of the {among}, {len(names):,} could be the fastest, {sure}; {names[0]} ranks first"
        )
    if short := int(found["ends_worse"].sum()):
        text += f"; {short:,} {'ends' if short == 1 else 'end'} worse and cannot count"
    return Finding(setting, f"{text}.", {main.by: labels}, BETTER[0])


def _reversals(overview: Overview, main: Comparison) -> list[Finding]:
    """Word the levels with a cell whose clear verdict the main effect hides or contradicts."""
    if not main.across or main in overview.splits:
        return []
    tests = sum(int(one.result["p_value"].count()) for one in overview.mains)
    adjusted = _FURTHER_QUESTION * tests * main.result["heterogeneity_p_value"]
    findings = []
    for labels, cell in say.cells(main.result, adjusted <= 1 - overview.confidence_level):
        level = {**labels, main.by: cell[main.by].item()}
        detail = _cells(overview, main, level)
        factors = detail["speedup"].where((detail["speedup"] > 0) & (detail["speedup"] < np.inf))
        shown = factors.notnull() & detail["verdict"].isin(["faster", "slower"])
        against = shown & (direction(detail) != int(direction(cell)))
        if not against.any() or factors.count() < 2:
            continue
        ends = [say.extreme(detail, factors, top) for top in (True, False)]
        most, least = (describe_factor(one).value + say.under(where) for where, one in ends)
        p_value = _FURTHER_QUESTION * tests * float(cell["heterogeneity_p_value"])
        setting = formatting.setting(main.by)
        others = say.some([formatting.setting(dim) for dim in main.across], "or")
        text = (
            f"The effect of {setting} depends on {others} ({describe_p_value(p_value)}): against "
            f"{say.baseline(main)}, runs with {formatting.condition(level)} "
            f"{say.verb(overview)[1]} {most}, but {least}."
        )
        sizes = abs(xr.apply_ufunc(np.log, factors)).where(against)
        where, clearest = say.extreme(detail, sizes, highest=True)
        found = read_off(setting, text, {**level, **where}, clearest, "speedup")
        findings.append(replace(found, verdict=DEPENDS, p_value=p_value, result=None))
    return sorted(findings, key=lambda one: one.p_value)


def _tally(overview: Overview, main: Comparison) -> str:
    words = main.result["verdict"].values[main.result["p_value"].notnull().values].tolist()
    _, learned = say.verb(overview)
    against = f"{len(words):,} comparisons with {formatting.condition({main.by: main.baseline})}"
    if set(words) == {"open"}:
        return f"None of the {against} shows a clear difference."
    names = {
        "faster": "faster",
        "slower": "slower",
        "more_often": f"{learned} more often",
        "less_often": f"{learned} less often",
        "not_comparable": "not comparable, as the earlier side ends worse",
        "open": "open",
    }
    counts = [f"{words.count(word):,} {name}" for word, name in names.items() if word in words]
    return f"Of the {against}: {'; '.join(counts)}."


def _remarks(
    overview: Overview, main: Comparison, labels: say.Labels, cell: xr.Dataset
) -> list[str]:
    """Say what the speed-up of one level leaves out, and where cells depart from it."""
    remarks, word, (learn, learned) = [], cell["verdict"].item(), say.verb(overview)
    level = {**labels, main.by: cell[main.by].item()}
    low, high = sorted(float(cell[f"fraction_of_{side}"]) for side in ("level", "baseline"))
    some_wait = low < (high if main.across else 1)
    if some_wait and word in ("faster", "slower", "open") and 0 < cell["speedup"] < np.inf:
        remarks.append(f"the shares that {learned} are {shares(overview, cell)}")
        if cell["n_never"]:
            remarks[0] += f", and the factor is among the runs that {learn}"
    if detail := _cells(overview, main, level):
        factors, alpha = detail["speedup"], 1 - overview.confidence_level
        if cell["heterogeneity_p_value"] <= alpha and cell["speedup"] > 0 and factors.count() > 1:
            least, most = (
                describe_speedup(one, interval=False) + say.under(where)
                for where, one in (say.extreme(detail, factors, top) for top in (False, True))
            )
            p = describe_p_value(cell["heterogeneity_p_value"])
            remarks.append(f"the speed-up varies ({p}), from {least} to {most}")
        sign = int(direction(cell))
        contrary = direction(detail) == -sign if sign else direction(detail) != 0
        if 0 < contrary.sum() <= say.MOST_NAMED:
            named = [
                f"{one['verdict'].item().replace('_', ' ')}{say.under(where)}"
                for where, one in say.cells(detail, contrary)
            ]
            remarks.append(f"taken singly, the verdict is {say.each(named)}")
        elif contrary.any():
            remarks.append(f"taken singly, {int(contrary.sum()):,} cells have another verdict")
        unlike = int((detail["verdict"] == "not_comparable").sum())
        if unlike and word != "not_comparable":
            count = formatting.share(unlike, detail["p_value"].count(), "cell")
            remarks.append(f"the speed-up leaves out {count}, where the earlier side ends worse")
        if 0 < cell["n_cells"] < detail["speedup"].count() and 0 < cell["speedup"] < np.inf:
            count = formatting.share(cell["n_cells"], detail["p_value"].count(), "cell")
            remarks.append(f"the factor rests on {count}, as the others give only a bound")
    return [f"For {formatting.condition(level)}, {'; '.join(remarks)}."] if remarks else []


def _cells(overview: Overview, main: Comparison, level: dict[Any, Any]) -> xr.Dataset:
    """Return the cell-by-cell comparisons beneath a main effect, if it is one."""
    details = (one for one in overview.comparisons if main.across and one.by == main.by)
    return next((one.result.sel(level) for one in details), xr.Dataset())


def _levels(overview: Overview, main: Comparison, level: dict[Any, Any]) -> str:
    """Give the levels at which the two sides end; across cells, in the first that shows it."""
    where: say.Labels = {}
    if detail := _cells(overview, main, level):
        unlike = detail["verdict"] == "not_comparable"
        where = next(say.cells(detail, unlike), ({}, None))[0]
    pair = [level[main.by], main.baseline]
    times = main.times.sel({**level, **where, main.by: pair})
    ends = times["final_level"].where(times["critical_time"] < np.inf)
    sides = [(float(ends.isel({main.by: i}).to_series().median()), pair[i]) for i in (0, 1)]
    rises = times.attrs.get("direction") == "up"
    (worse, label), (better, _) = sorted(sides, key=lambda side: side[0], reverse=not rises)
    numbers = " against ".join(map(formatting.three_digits, (worse, better)))
    who = "the latter" if label == main.baseline else "they"
    if detail:
        who = f"those with {formatting.condition({main.by: label})}"
    text = f"{who} are earlier but end worse, with {say.curve(overview)} at {numbers}"
    if not detail:
        return text
    count = formatting.share(unlike.sum(), detail["p_value"].count(), "cell")
    return f"the earlier side ends worse in {count};{say.under(where)}, {text}"
