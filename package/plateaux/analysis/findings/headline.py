"""Gather the findings of an overview, and choose those that lead."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plateaux.analysis.findings import caveats, outcomes
from plateaux.analysis.findings.contrasts import contrasts
from plateaux.analysis.findings.curvature import curvature_findings
from plateaux.analysis.findings.finding import Answer, Finding
from plateaux.analysis.findings.slopes import with_slopes
from plateaux.analysis.overview import Overview
from plateaux.formatting import capital, lower, setting, some

SENTENCES = 3  # of the headline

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
        return Findings(hessians[:SENTENCES], hessians[SENTENCES:], [])
    outcome, delays = outcomes.outcome(overview), outcomes.training(overview)
    if not overview.learned.any():
        found = [*caveats.too_few_records(overview), outcome, *outcomes.final_levels(overview)]
        found += [*delays, *hessians]
        return Findings(found[:SENTENCES], [*found[SENTENCES:], *caveats.of_runs(overview)], [])

    timing, answers = outcomes.timing(overview), _answers(overview)
    reordered, stage = outcomes.on_other_clock(overview), caveats.other_stage(overview)
    everything = [outcome, timing, *reordered, *outcomes.if_like_the_others(overview), *delays]
    for answer in answers:
        # Among many settings, one that shows no effect gets one sentence; the tables have more.
        in_full = answer.size or len(answers) < 3
        everything += [*answer.findings, *answer.details] if in_full else answer.findings[:1]
    everything += [*caveats.poor_fit(overview), *outcomes.precursors(overview), *hessians]
    everything += [*caveats.assumed(overview), *stage, *caveats.of_runs(overview)]

    if answers:
        headline = _on_settings(answers, outcome, keep_outcome=_has_lost_runs(overview))
        # A factor between different stages needs its warning, unless an arm is said to end worse.
        if stage and answers[0].size and all(one.verdict != "not_comparable" for one in headline):
            headline = [headline[0], *stage, outcome]
        # Another order in tokens is worth more than the news that all runs learned.
        elif headline[-1] is outcome and (len(headline) < SENTENCES or outcome.estimate == 1):
            headline = [*headline[:-1], *reordered, outcome]
    else:
        least = [one.interval[0] if overview.replicated else one.estimate for one in delays]
        sure = [one for one, delay in zip(delays, least, strict=True) if not delay <= 0]
        headline = [outcome, timing, *caveats.lone_runs(overview), *hessians[:1], *sure]
    if hessians and overview.of_convergence:  # The times are then a by-product of the Hessians.
        headline = [hessians[0], headline[0], *([] if headline[0] is outcome else [outcome])]
    headline = headline[:SENTENCES]
    said = [*headline, *(top.findings[0] for top in answers[:1])]  # The headline may reword that.
    return Findings(headline, [one for one in everything if one not in said], answers)


def _answers(overview: Overview) -> list[Answer]:
    """Return what each setting does, the largest effect first, and then the least p-value."""

    def rank(answer: Answer) -> tuple[bool, float, float]:
        is_trials = bool(overview.splits) and answer.setting == "condition"  # Settings say more.
        return is_trials, -answer.size, np.nan_to_num(answer.findings[0].p_value, nan=1)

    by_level = {main.by: contrasts(overview, main) for main in overview.main_effects}
    return sorted((one for one in with_slopes(overview, by_level) if one.findings), key=rank)


def _has_lost_runs(overview: Overview) -> bool:
    return bool(overview.if_never or outcomes.flagged(overview, "collapsed").any())


def _on_settings(answers: list[Answer], outcome: Finding, keep_outcome: bool) -> list[Finding]:
    """Choose three sentences: two on the largest effect, one on the other settings, the outcome."""
    top, *others = answers
    others = [one for one in others if one.setting != "condition"]
    first, *further = top.findings
    if not top.size and top.setting != "condition" and (others or len(further) == 1):
        names = some([setting(one.setting) for one in (top, *others)], "or")
        nothing = Finding("Settings", f"There is no clear effect of {names}.", verdict="open")
        return [nothing, replace(first, text=f"For example, {lower(first.text)}"), outcome]
    if len(others) > 1 and top.size > _CLEAR_LEAD * others[0].size:
        name = setting(top.setting)
        claim = f"{name} matters most" if others[0].size else f"only {name} matters clearly"
        text = f"Of the {1 + len(others)} settings, {claim}: {lower(first.text)}"
        first = replace(first, text=text)
    second = [one for one in further[:1] if not (others and one.verdict == "open")]
    sentences = [first, *second, *_in_brief(others)]
    if keep_outcome and len(sentences) == SENTENCES:
        del sentences[1]
    return [*sentences, outcome][:SENTENCES]


def _in_brief(answers: list[Answer]) -> list[Finding]:
    """Say in one sentence what these settings do."""
    if len(answers) == 1 and answers[0].size:
        return answers[0].findings[:1]
    shown = [f"{setting(one.setting)} ({one.brief})" for one in answers if one.size]
    unclear = [setting(one.setting) for one in answers if not one.size]
    parts = [f"there is also an effect of {some(shown)}"] if shown else []
    if unclear:
        parts.append(f"{'but' if shown else 'there is'} no clear effect of {some(unclear, 'or')}")
    return [Finding("Settings", f"{capital(', '.join(parts))}.")] if parts else []
