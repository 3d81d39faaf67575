"""What the regression says of each numeric or searched setting."""

import math

import xarray as xr

from plateaux import formatting
from plateaux.analysis.findings.finding import DEPENDS, Answer, Finding, read_off
from plateaux.analysis.overview import Overview
from plateaux.analysis.wording import describe, describe_factor, describe_p_value

_BEYOND_SPEED = ("more_often", "less_often", "not_comparable")
_NO_POWER_LAW = {
    "optimum": "the time falls and rises again, or the reverse",
    "logarithm": "the time follows its logarithm",
    "curved": "the exponent drifts",
}


def with_slopes(overview: Overview, levels: dict[str, Answer]) -> list[Answer]:
    """Join the regression's answers with those on each setting's `levels`, or on its split."""
    fit, answers = overview.regression, dict(levels)
    for setting in dict.fromkeys(fit["term_setting"].values.tolist() if fit else ()):
        terms = fit.isel(term=(fit["term_setting"] == setting).values)
        cells = [terms.isel(term=i) for i in terms["p_value"].values.argsort()]
        slope = _answer(overview, setting, cells)
        if setting not in levels:
            answers[setting] = slope
        elif setting in overview.times.dims:
            answers[setting] = _in_grid(overview, slope, levels[setting])
        else:
            answers[setting] = _in_search(slope, levels[setting])
    return list(answers.values())


def _in_search(slope: Answer, split: Answer) -> Answer:
    """A search's split adds what a slope cannot see, and overrules it if one side does less."""
    beyond = [one for one in split.findings if one.verdict in _BEYOND_SPEED]
    if not beyond:
        return slope
    if not slope.size or beyond[0].verdict == "not_comparable":
        return split._replace(findings=beyond, details=[])
    if slope.size > split.size:
        return slope._replace(findings=[*slope.findings, *beyond])
    return split._replace(findings=[*beyond, *slope.findings], details=[])


def _in_grid(overview: Overview, slope: Answer, levels: Answer) -> Answer:
    """An exponent leads if the law fits, and if the levels differ in nothing but speed."""
    (law,) = slope.findings
    assert law.result is not None
    main = next(one for one in overview.main_effects if one.by == slope.setting)
    if (form := law.result["form"].item()) in _NO_POWER_LAW:
        note = Finding(law.topic, f"No power of {law.topic} fits: {_NO_POWER_LAW[form]}.")
        return levels._replace(details=[note, *levels.details])
    if main.result["verdict"].isin(_BEYOND_SPEED).any() or (levels.size and not slope.size):
        return levels
    fastest = [one for one in levels.findings if not one.quantity and one.verdict == "faster"]
    turns = [one for one in levels.findings if one.verdict == DEPENDS]
    return slope._replace(findings=[law, *turns], details=fastest if slope.size else [])


def _answer(overview: Overview, setting: str, cells: list[xr.Dataset]) -> Answer:
    topic, findings = formatting.setting(setting), []
    for cell in cells:
        text, end = _sentence(overview, topic, cell), cell["term_end"].item()
        findings.append(read_off(topic, text, {setting: end}, cell, "coefficient"))
    factors = [float(cell["speedup"]) for cell in cells if cell["verdict"] != "open"]
    if not factors:
        return Answer(setting, findings, [])
    logs = [0, *(math.log(min(max(factor, 1e-9), 1e9)) for factor in factors)]
    size, first = max(logs) - min(logs), cells[0]
    brief = f"{formatting.number(math.exp(size))}×"
    if first["form"] == "optimum":
        brief = f"best near {first['term_start'].item()}"
    elif first["term_scale"] == "log":
        brief = f"exponent {describe(first, 'coefficient', interval=False)}"
    return Answer(setting, findings, [], size, brief)


def _sentence(overview: Overview, name: str, cell: xr.Dataset) -> str:
    terms, factor, exponent = overview.terms, describe_factor(cell), describe(cell, "coefficient")
    start, end, form = cell["term_start"].item(), cell["term_end"].item(), cell["form"].item()
    time, p = f"The time to {terms.learn}{terms.clock}", describe_p_value(cell["adjusted_p_value"])
    is_power = cell["term_scale"] == "log" and form != "optimum"
    if form == "optimum" and cell["term_optimum"].isnull():
        return f"{time} does not move one way with {name}, so no slope fits it."
    if cell["verdict"] == "open" and is_power:
        return f"{time} shows no clear change with {name}: its exponent is {exponent}, {p}."
    if cell["verdict"] == "open":
        return (
            f"Runs with {name} = {end} showed no clear difference from those with {start}: a "
            f"speed-up of {factor}, {p}."
        )
    if is_power:
        way = "falls" if cell["verdict"] == "faster" else "grows"
        kind = "an average exponent of" if form in _NO_POWER_LAW else "the exponent"
        return (
            f"{time} {way} with {name}, with {kind} {exponent.value} ({exponent.with_test(p)}), so "
            f"runs are {factor.value} at {end} than at {start}."
        )
    sure = factor.with_test(p)
    if form == "optimum":
        return f"{time} is shortest near {name} = {start}, and {factor.value} at {end} ({sure})."
    return (
        f"Runs with {name} = {end} {terms.learned} {factor.value}{terms.clock} than those with "
        f"{start} ({sure})."
    )
