"""What an overview shows, as findings. Nothing here needs Matplotlib."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plateaux import formatting
from plateaux.analysis.findings import outcomes
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.findings.contrasts import assumptions, contrasts
from plateaux.analysis.findings.curvature import curvature_findings
from plateaux.analysis.findings.finding import Answer, Finding
from plateaux.analysis.findings.slopes import poor_fit, slopes
from plateaux.analysis.overview import Overview

__all__ = ["Finding", "Findings", "find"]

_SENTENCES = 3  # of the headline
_LONE = "With one run in each condition, no difference can be told from chance"
_HINT = "if the names hold settings, give each as a column or as a field of the pattern"
_CLEAR_LEAD = 1.2  # the ratio of two sizes from which one setting is said to matter most


class Findings(NamedTuple):
    """The `headline`, the `rest`, and the `answers` that they draw on, the largest first."""

    headline: list[Finding]
    rest: list[Finding]
    answers: list[Answer]


def find(overview: Overview) -> Findings:
    """Word an overview: first which setting matters, by how much and how surely, then the rest."""
    hessians = curvature_findings(overview.curvature) if overview.curvature else []
    if not overview.summary:
        return Findings(hessians[:_SENTENCES], hessians[_SENTENCES:], [])
    outcome, gaps = outcomes.outcome(overview), outcomes.training(overview)
    if not np.isfinite(overview.times["critical_time"]).any():
        found = [outcome, *outcomes.final_levels(overview), *gaps, *hessians]
        return Findings(found[:_SENTENCES], [*found[_SENTENCES:], *outcomes.caveats(overview)], [])

    timing, answers = outcomes.timing(overview), _answers(overview)
    reordered, stage = outcomes.on_other_clock(overview), outcomes.other_stage(overview)
    everything = [
        *(outcome, timing, *reordered, *outcomes.if_like_the_others(overview), *gaps),
        *(one for answer in answers for one in _worth_saying(answer, len(answers))),
        *poor_fit(overview),
        *outcomes.precursors(overview),
        *hessians,
        *(Finding("Caveats", text) for text in assumptions(*(m.result for m in overview.mains))),
        *stage,
        *outcomes.caveats(overview),
    ]
    lost = "collapsed" in overview.times and (overview.times["collapsed"] == 1).any()
    if answers:
        headline = _headline(answers, outcome, urgent=bool(lost or overview.if_never))
        # A factor between different stages needs its warning, unless an arm is said to end worse.
        if stage and answers[0].size and all(one.verdict != "not_comparable" for one in headline):
            headline = [headline[0], *stage, outcome]
        elif headline[-1] is outcome and (len(headline) < _SENTENCES or outcome.estimate == 1):
            headline = [*headline[:-1], *reordered, outcome][:_SENTENCES]
        said = [answers[0].findings[0], *headline]
    else:
        named = [one.by for one in overview.comparisons] == ["condition"]
        text = f"{_LONE}; {_HINT}." if named and overview.metric else f"{_LONE}."
        lone = [Finding("Comparison", text)] if overview.comparisons else []
        several = overview.summary["n_runs"].max() > 1
        # A delay that could be none is no headline.
        late = [one for one in gaps if not (one.interval[0] if several else one.estimate) <= 0]
        said = headline = [outcome, timing, *lone, *hessians[:1], *late][:_SENTENCES]
    if hessians and overview.of_convergence:  # The times are then a by-product of the Hessians.
        headline = [hessians[0], headline[0], outcome][: 2 if headline[0] is outcome else 3]
        said = [*headline, *(one.findings[0] for one in answers[:1])]
    return Findings(headline, [one for one in everything if one not in said], answers)


def _answers(overview: Overview) -> list[Answer]:
    levels = {main.by: contrasts(overview, main) for main in overview.mains}
    answers = slopes(overview, levels)
    ranked = sorted((one for one in answers.values() if one.findings), key=_rank)
    if overview.splits:  # The settings of a search say more than its trials do.
        ranked.sort(key=lambda answer: answer.setting == "condition")
    return ranked


def _worth_saying(answer: Answer, settings: int) -> list[Finding]:
    """Among many settings, one that shows no effect gets one sentence; the tables have more."""
    return (
        [*answer.findings, *answer.details] if answer.size or settings < 3 else answer.findings[:1]
    )


def _rank(answer: Answer) -> tuple[float, float]:
    return -answer.size, np.nan_to_num(answer.findings[0].p_value, nan=1)


def _headline(answers: list[Answer], outcome: Finding, urgent: bool) -> list[Finding]:
    """Choose three sentences. An `urgent` outcome has lost runs, and is always among them."""
    top, *others = answers
    others = [one for one in others if one.setting != "condition"]
    first, *further = top.findings
    if not top.size and top.setting != "condition" and (others or len(further) == 1):
        names = say.some([formatting.setting(one.setting) for one in (top, *others)], "or")
        nearest = replace(first, text=f"For example, {say.lower(first.text)}")
        return [
            Finding("Settings", f"There is no clear effect of {names}.", verdict="open"),
            nearest,
            outcome,
        ]
    if len(others) > 1 and top.size > _CLEAR_LEAD * others[0].size:
        name, how = formatting.setting(top.setting), "most" if others[0].size else "clearly"
        opening = f"Of the {1 + len(others)} settings, {'' if others[0].size else 'only '}{name}"
        first = replace(first, text=f"{opening} matters {how}: {say.lower(first.text)}")
    second = [one for one in further[:1] if not (others and one.verdict == "open")]
    sentences = [first, *second, *_the_others(others)]
    if urgent and len(sentences) == _SENTENCES:
        del sentences[1]
    return [*sentences, outcome][:_SENTENCES]


def _the_others(answers: list[Answer]) -> list[Finding]:
    if len(answers) == 1 and answers[0].size:
        return answers[0].findings[:1]
    shown = [f"{formatting.setting(one.setting)} ({one.brief})" for one in answers if one.size]
    unclear = [formatting.setting(one.setting) for one in answers if not one.size]
    clauses = [f"there is also an effect of {say.some(shown)}"] if shown else []
    if unclear:
        clauses.append(
            f"{'but' if shown else 'there is'} no clear effect of {say.some(unclear, 'or')}"
        )
    return [Finding("Settings", f"{say.capital(', '.join(clauses))}.")] if clauses else []
