"""The levels of one setting against its baseline. Every claim is taken from the ``verdict``."""

import math
from dataclasses import replace

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.cells import MOST_NAMED, Cell, cells, highest, lowest
from plateaux.analysis.findings.finding import DEPENDS, Answer, Finding, direction, read_off
from plateaux.analysis.findings.order import order_and_density
from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.overview.effects import MANY_LEVELS
from plateaux.analysis.wording import (
    describe_factor,
    describe_moment,
    describe_p_value,
    describe_shares,
    describe_speedup,
)
from plateaux.formatting import Labels

_OF_SPEED, _OF_SHARES = ["faster", "slower"], ["more_often", "less_often"]
_FURTHER_QUESTION = 5  # divides the error rate of interactions, which come on top of main effects
_SLIGHT = 1e-9  # the size of an effect that is shown, but has no factor
# To rank settings, all runs learning in place of none weighs as the first speed-up, and ending
# worse as the second. The weights order sentences, and decide no verdict.
_WEIGHT_OF_SHARES, _WEIGHT_OF_LEVELS = math.log(100), math.log(2)


def contrasts(overview: Overview, main: Comparison) -> Answer:
    """Word a few levels one by one; of many, the contenders, the widest contrasts and a tally."""
    topic, chosen = formatting.setting(main.by), _most_telling(main)
    many = main.result["p_value"].count() >= MANY_LEVELS - 1
    are_trials = main.by == "condition" and overview.splits
    if many:
        chosen = [one for one in chosen[:2] if one.data["verdict"] != "open" and not are_trials]
    findings = [_contrast(overview, main, cell) for cell in chosen]
    details = [Finding(topic, text) for cell in chosen for text in _remarks(overview, main, cell)]
    if many:
        findings.append(Finding(topic, _tally(overview, main)))
    size, brief = _overall(overview, main, findings)

    # Where the baseline gives no factor, the speed of the others is news, as is the field of many.
    ranking = _contenders(overview, main)
    if size and (many or findings[0].verdict in ("not_comparable", "more_often")):
        clear = [one for one in ranking if one.verdict != "open"]
        between = [] if are_trials else _among_learners(overview, main)
        news = [*clear, *between[:1]] if many else between or clear
        place = 1 if findings[0].verdict == "more_often" and not many else 0
        findings[place:place] = news
    findings += [one for one in ranking if one not in findings]

    for reversal in _reversals(overview, main)[:1]:
        findings.insert(1 if size else 0, reversal)
        if not size:
            size, brief = abs(math.log(reversal.estimate)), "one that depends on the others"
    if main.by == "input_type":
        details += [Finding("Order or density", text) for text in order_and_density(overview)]
    return Answer(main.by, findings, details, size, brief)


def _most_telling(main: Comparison) -> list[Cell]:
    """Return a few cells: gains, then other verdicts, then open ones, each by size and p-value."""
    result = main.result
    tested = result["p_value"].notnull()
    p_value, size, way = (
        one.transpose(*tested.dims).values[tested.values]
        for one in (result["p_value"], _sizes(result), direction(result))
    )
    found = list(cells(result, tested))
    return [found[i] for i in np.lexsort((p_value, -size, way <= 0))[:MOST_NAMED]]


def _log_factors(result: xr.Dataset) -> xr.DataArray:
    """Return the logarithm of each speed-up that has a verdict; of a bound, that of the bound."""
    limits = result["speedup_ci"]
    factor = result["speedup"].where(result["speedup"] < np.inf, limits.min("ci_bound"))
    factor = factor.where(result["speedup"] != 0, limits.max("ci_bound"))
    known = result["verdict"].isin(_OF_SPEED) & (factor > 0) & (factor < np.inf)
    return xr.apply_ufunc(np.log, factor.where(known))


def _sizes(result: xr.Dataset) -> xr.DataArray:
    """Put every kind of verdict on the scale of log speed-ups; an open one has the size 0."""
    verdict = result["verdict"]
    speed = abs(_log_factors(result)).fillna(_SLIGHT * abs(direction(result)))
    share = abs(result["fraction_difference"]).where(verdict.isin(_OF_SHARES)).fillna(0)
    return speed + _WEIGHT_OF_SHARES * share + _WEIGHT_OF_LEVELS * (verdict == "not_comparable")


def _overall(overview: Overview, main: Comparison, findings: list[Finding]) -> tuple[float, str]:
    """Return the size of the whole effect, and a few words for it."""
    result = main.result
    largest = float(_sizes(result).max())
    spread = float(np.ptp(np.append(_log_factors(result).fillna(0), 0)))
    if spread >= largest > 0:
        several = "up to " if result["p_value"].count() > 1 else ""
        return spread, f"{several}{formatting.number(math.exp(spread))}×"
    if not result["verdict"].isin(_OF_SHARES).any():
        return largest, "some values end worse"
    if main not in overview.splits or findings[0].quantity != "fraction_difference":
        return largest, "on how many runs learn"
    cell, side = findings[0].result, findings[0].subject[main.by]
    assert cell is not None
    share = formatting.percent(float(cell["fraction_of_level"]))
    others = formatting.percent(float(cell["fraction_of_baseline"]))
    time = main.times["critical_time"]
    trials = time.count(set(time.dims) - {main.by})
    weight = float(trials.min() / trials.mean())  # A few trials at one end weigh less.
    return weight * largest, f"{share} {overview.terms.learned} at {side}, against {others}"


def _level(main: Comparison, cell: Cell) -> Labels:
    """Name a cell of `main` by its level first, and then by any threshold or transition."""
    return {main.by: cell.data[main.by].item(), **cell.labels}


def _baseline(main: Comparison) -> str:
    """Name the baseline in a sentence that has already named its setting."""
    if main.by in ("condition", "input_type"):
        return formatting.condition({main.by: main.baseline})
    return formatting.value(main.baseline)


def _across(overview: Overview, main: Comparison) -> str:
    """Return ``across 6 values of task, ``, or nothing for a comparison within one cell."""
    if len(main.across) != 1:
        return "across the other settings, " if main.across else ""
    (dim,) = main.across
    size = overview.times.sizes[dim]
    return f"across {'both' if size == 2 else f'{size:,}'} {_values_of(dim)}, "


def _values_of(dim: str) -> str:
    return "conditions" if dim == "condition" else f"values of {formatting.setting(dim)}"


def _contrast(overview: Overview, main: Comparison, cell: Cell) -> Finding:
    """Word one level against the baseline."""
    terms, data, level = overview.terms, cell.data, _level(main, cell)
    verdict, others = data["verdict"].item(), f"those with {_baseline(main)}"
    p = describe_p_value(data["adjusted_p_value"])
    if verdict == "not_comparable":
        text = f"cannot be compared in speed with {others}: {_final_levels(overview, main, level)}"
    elif verdict in _OF_SHARES:
        text = f"{terms.learned} {verdict.replace('_', ' ')} than {others}: "
        text += f"{describe_shares(data)} ({p})"
    elif verdict in _OF_SPEED:
        factor = describe_factor(data)
        text = f"{terms.learned} {factor.value}{terms.clock} than {others} ({factor.with_test(p)})"
    elif data["fraction_of_level"] == data["fraction_of_baseline"] == 0:
        text = f"did not {terms.learn}, and nor did {others}"
        both = main.times["critical_time"].sel({**level, main.by: [level[main.by], main.baseline]})
        if (both < np.inf).any():
            text = f"cannot be compared with {others}: one side was stopped"
            if "common_horizon" in data:
                text += f" at {describe_moment(data['common_horizon'], overview.unit)},"
            text += f" before any run had {terms.learned}"
    elif 0 < data["speedup"] < np.inf:
        text = f"showed no clear difference from {others}: a speed-up of {describe_speedup(data)}, "
        if data["speedup_ci"].min() > 1 or data["speedup_ci"].max() < 1:
            text += "which among several tests could be chance, "
        text += p
    else:
        text = f"showed no clear difference from {others}: "
        text += f"{describe_shares(data)} {terms.learned} ({p})"
    subject = f"runs with {formatting.condition({main.by: level[main.by]})}"
    rest = {dim: label for dim, label in level.items() if dim != main.by}
    text = formatting.given(rest, f"{_across(overview, main)}{subject} {text}.")
    quantity = "fraction_difference" if verdict in _OF_SHARES else "speedup"
    return read_off(formatting.setting(main.by), text, level, data, quantity)


def _among_learners(overview: Overview, main: Comparison) -> list[Finding]:
    """Word the factors between levels that all do better than the baseline."""
    return [
        _contrast(overview, one, cell)
        for one in overview.among_learners
        if one.by == main.by
        for cell in _most_telling(one)
    ]


def _contenders(overview: Overview, main: Comparison) -> list[Finding]:
    found = overview.contenders.get(main.by, xr.Dataset()).squeeze()
    if not found or found["contender"].dims != (main.by,) or not found["contender"].any():
        return []
    found = found.sortby("mean_rank")
    best = list(cells(found, found["contender"]))
    labels = [cell.labels[main.by] for cell in best]
    names = list(map(formatting.value, labels))
    if main.by == "condition" and overview.splits:
        names = [f"the one{cell.suffix}" for cell in best]
    topic, levels = formatting.setting(main.by), int((found["n_runs"] > 0).sum())
    among, first = f"the {levels:,} {_values_of(main.by)}", f"{names[0]} ranks first"
    sure = f"with {formatting.percent(overview.confidence_level)} confidence"
    if len(names) == levels:
        text = f"Any of {among} could be the fastest; {first}."
        return [Finding(topic, text, {main.by: labels}, "open")]
    if len(names) > MOST_NAMED:
        text = f"Of {among}, {len(names):,} could be the fastest, {sure}; {first}"
    else:
        text = f"The fastest of {among} is {formatting.listed(names, 'or')}, {sure}"
    if short := int(found["ends_worse"].sum()):
        text += f"; {short:,} {'ends' if short == 1 else 'end'} worse and cannot count"
    return [Finding(topic, f"{text}.", {main.by: labels}, "faster")]


def _reversals(overview: Overview, main: Comparison) -> list[Finding]:
    """Word the levels with a cell whose clear verdict the main effect hides or contradicts."""
    if not main.across or main in overview.splits:
        return []
    tests = sum(int(one.result["p_value"].count()) for one in overview.main_effects)
    adjusted = _FURTHER_QUESTION * tests * main.result["heterogeneity_p_value"]
    topic, findings = formatting.setting(main.by), []
    for cell in cells(main.result, adjusted <= 1 - overview.confidence_level):
        level, p_value = _level(main, cell), float(adjusted[cell.position])
        detail = _cell_by_cell(overview, main, level)
        factors = detail["speedup"].where((detail["speedup"] > 0) & (detail["speedup"] < np.inf))
        shown = factors.notnull() & detail["verdict"].isin(_OF_SPEED)
        against = shown & (direction(detail) != int(direction(cell.data)))
        if not against.any() or factors.count() < 2:
            continue
        ends = highest(detail, factors), lowest(detail, factors)
        most, least = (describe_factor(one.data).value + one.suffix for one in ends)
        others = formatting.some(map(formatting.setting, main.across), "or")
        text = (
            f"The effect of {topic} depends on {others} ({describe_p_value(p_value)}): against "
            f"{_baseline(main)}, runs with {formatting.condition(level)} "
            f"{overview.terms.learned} {most}, but {least}."
        )
        clearest = highest(detail, abs(xr.apply_ufunc(np.log, factors)).where(against))
        found = read_off(topic, text, {**level, **clearest.labels}, clearest.data, "speedup")
        findings.append(replace(found, verdict=DEPENDS, p_value=p_value, result=None))
    return sorted(findings, key=lambda one: one.p_value)


def _tally(overview: Overview, main: Comparison) -> str:
    found = main.result["verdict"].values[main.result["p_value"].notnull().values].tolist()
    against = f"{len(found):,} comparisons with {formatting.condition({main.by: main.baseline})}"
    if set(found) == {"open"}:
        return f"None of the {against} shows a clear difference."
    names = {
        "faster": "faster",
        "slower": "slower",
        "more_often": f"{overview.terms.learned} more often",
        "less_often": f"{overview.terms.learned} less often",
        "not_comparable": "not comparable, as the earlier side ends worse",
        "open": "open",
    }
    counts = [f"{found.count(one):,} {name}" for one, name in names.items() if one in found]
    return f"Of the {against}: {'; '.join(counts)}."


def _remarks(overview: Overview, main: Comparison, cell: Cell) -> list[str]:
    """Say what the speed-up of one level leaves out, and where cells depart from it."""
    data, level, terms, remarks = cell.data, _level(main, cell), overview.terms, []
    low, high = sorted([float(data["fraction_of_level"]), float(data["fraction_of_baseline"])])
    some_wait = low < (high if main.across else 1)
    if some_wait and 0 < data["speedup"] < np.inf and data["verdict"].isin([*_OF_SPEED, "open"]):
        remarks.append(f"the shares that {terms.learned} are {describe_shares(data)}")
        if data["n_never"]:
            remarks[0] += f", and the factor is among the runs that {terms.learn}"
    if detail := _cell_by_cell(overview, main, level):
        remarks += _departures(data, detail, 1 - overview.confidence_level)
    return [f"For {formatting.condition(level)}, {'; '.join(remarks)}."] if remarks else []


def _departures(effect: xr.Dataset, detail: xr.Dataset, alpha: float) -> list[str]:
    """Say how the cells in `detail` depart from their main `effect`."""
    factors, tested, remarks = detail["speedup"], detail["p_value"].count(), []
    if effect["heterogeneity_p_value"] <= alpha and effect["speedup"] > 0 and factors.count() > 1:
        ends = lowest(detail, factors), highest(detail, factors)
        least, most = (describe_speedup(one.data, interval=False) + one.suffix for one in ends)
        p = describe_p_value(effect["heterogeneity_p_value"])
        remarks.append(f"the speed-up varies ({p}), from {least} to {most}")
    sign = int(direction(effect))
    contrary = direction(detail) == -sign if sign else direction(detail) != 0
    if contrary.sum() > MOST_NAMED:
        remarks.append(f"taken singly, {int(contrary.sum()):,} cells have another verdict")
    elif contrary.any():
        found = cells(detail, contrary)
        named = [one.data["verdict"].item().replace("_", " ") + one.suffix for one in found]
        remarks.append(f"taken singly, the verdict is {formatting.clauses(named)}")
    unlike = (detail["verdict"] == "not_comparable").sum()
    if unlike and effect["verdict"] != "not_comparable":
        count = formatting.share(unlike, tested, "cell")
        remarks.append(f"the speed-up leaves out {count}, where the earlier side ends worse")
    if 0 < effect["n_cells"] < factors.count() and 0 < effect["speedup"] < np.inf:
        count = formatting.share(effect["n_cells"], tested, "cell")
        remarks.append(f"the factor rests on {count}, as the others give only a bound")
    return remarks


def _cell_by_cell(overview: Overview, main: Comparison, level: Labels) -> xr.Dataset:
    """Return the comparisons beneath one level's main effect; any other comparison has none."""
    if main not in overview.effects:
        return xr.Dataset()
    return next(one.result.sel(level) for one in overview.comparisons if one.by == main.by)


def _final_levels(overview: Overview, main: Comparison, level: Labels) -> str:
    """Give the levels at which the two sides end; across cells, in the first that shows it."""
    pair, detail = [level[main.by], main.baseline], _cell_by_cell(overview, main, level)
    unlike = list(cells(detail, detail["verdict"] == "not_comparable")) if detail else []
    times = main.times.sel({**level, **(unlike[0].labels if unlike else {}), main.by: pair})
    ends = times["final_level"].where(times["critical_time"] < np.inf)
    sides = [(float(ends.isel({main.by: i}).to_series().median()), pair[i]) for i in (0, 1)]
    rises = times.attrs.get("direction") == "up"
    (worse, label), (better, _) = sorted(sides, key=lambda side: side[0], reverse=not rises)
    numbers = " against ".join(map(formatting.three_digits, (worse, better)))
    text = f"are earlier but end worse, with {overview.terms.curve} at {numbers}"
    if not unlike:
        return f"{'the latter' if label == main.baseline else 'they'} {text}"
    count = formatting.share(len(unlike), detail["p_value"].count(), "cell")
    who = f"those with {formatting.condition({main.by: label})}"
    return f"the earlier side ends worse in {count};{unlike[0].suffix}, {who} {text}"
