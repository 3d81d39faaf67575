"""The levels of each setting against its baseline: cell by cell, and across the other settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis.overview import design, trends
from plateaux.analysis.overview.result import Comparison, Overview, ended_together
from plateaux.analysis.statistics.comparison import compare_jointly
from plateaux.analysis.statistics.contenders import contenders
from plateaux.analysis.statistics.survival import summarize

MANY_LEVELS = 5  # from so many on, the question is which could be the fastest

_UNRANKED = ["faster", "more_often", "not_comparable"]  # Two such levels may be in either order.
_UNTESTED = ["baseline", "not_comparable"]  # verdicts that rest on no p-value


def compare_settings(
    times: xr.Dataset, by: Sequence[str] | None, baseline: Any, level: float
) -> Overview:
    """Start an overview with the summary, and a comparison along each setting, cell by cell."""
    overview = Overview(level, times, summarize(ended_together(times), confidence_level=level))
    compared = design.compared_dims(times, by)
    baselines = design.choose_baselines(overview.summary["n_runs"], compared, baseline)
    if trends.searched_settings(times) and baseline is None and not overview.replicated:
        baselines.pop("condition", None)  # Lone trials against the first of them would say nothing.
    comparisons = {}
    for name, label in baselines.items():
        comparisons[name] = one = _compare(times, name, label, level)
        # A baseline that is merely the first label gives way, if it can give no factor.
        is_arbitrary = baseline is None and not design.is_control(label)
        if is_arbitrary and (better := _better_baselines(one, level)):
            comparisons[name] = _compare(times, name, better[0], level)
    order = (
        _effect_of_order(comparisons["input_type"], level) if "input_type" in baselines else None
    )
    return replace(overview, comparisons=tuple(comparisons.values()), order=order)


def with_effects(overview: Overview, by: Sequence[str] | None) -> Overview:
    """Add the one answer for each setting, whatever the others are."""
    times, level = overview.times, overview.confidence_level
    compared = [*design.compared_dims(times, by), *(one.by for one in overview.comparisons)]
    if not compared:
        return overview
    effects, among_learners, fastest = [], [], {}
    for main in overview.comparisons:
        name, others = main.by, _other_dims(times, main.by)
        if overview.replicated and (better := _better_baselines(main, level)):
            among_learners.append(_among(times.sel({name: better}), name, level, others))
        if others:
            effects.append(main := _compare(times, name, main.baseline, level, others))
        if times.sizes[name] >= MANY_LEVELS or main.result["verdict"].isin(_UNRANKED).sum() > 1:
            fastest[name] = contenders(times, name, across=others, confidence_level=level)

    splits, searched = [], trends.searched_settings(times) if "condition" in compared else []
    for name in searched:
        if found := trends.split(times, name):
            sides, cuts_tried = found
            first, others = sides[name].values.tolist()[0], _other_dims(times, "condition")
            splits.append(_adjusted(_compare(sides, name, first, level, others), cuts_tried, level))

    # A setting is asked about twice, by its levels and by a regression, except in a search whose
    # trials all learn: its splits then add no test.
    questions = 1 if searched and not (times["critical_time"] == np.inf).any() else 2
    regression = trends.trends(times, compared, level, questions)
    further_tests = 2 * len(overview.comparisons)  # Each setting has had one question already.
    return replace(
        overview,
        effects=_holm(effects, level),
        splits=_holm(splits, level, questions if regression else 1),
        among_learners=tuple(_adjusted(one, further_tests, level) for one in among_learners),
        contenders=fastest,
        regression=regression,
    )


def _compare(
    times: xr.Dataset, by: str, baseline: Any, level: float, across: tuple[str, ...] = ()
) -> Comparison:
    result = compare_jointly(times, by, baseline, across, level)
    return Comparison(by, baseline, result, times, across)


def _other_dims(times: xr.Dataset, by: str) -> tuple[str, ...]:
    return tuple(dim for dim in design.condition_dims(times) if dim != by)


def _better_baselines(one: Comparison, level: float) -> list[Any]:
    """Return the levels that learn in full, if there are several and the baseline is none of them.

    A baseline that never learns, or ends worse, gives no factor, and hides the one between those.
    """
    time = one.times["critical_time"]
    full = (time < np.inf).any(set(time.dims) - {one.by})
    if (one.result["verdict"] == "not_comparable").any() and full.sum() > 2:
        others = _other_dims(one.times, one.by)
        worse = contenders(one.times, one.by, across=others, confidence_level=level)["ends_worse"]
        full &= ~worse.astype(bool).any(set(worse.dims) - {one.by})
    labels = full[one.by].values[full.values].tolist()
    return labels if len(labels) > 1 and one.baseline not in labels else []


def _among(times: xr.Dataset, by: str, level: float, across: tuple[str, ...]) -> Comparison:
    """Compare levels with the first. Of two the slower is the baseline, which changes no test."""
    labels = times[by].values.tolist()
    found = _compare(times, by, labels[0], level, across)
    if len(labels) == 2 and (found.result["verdict"] == "slower").any():
        return _compare(times, by, labels[1], level, across)
    return found


def _effect_of_order(inputs: Comparison, level: float) -> Comparison | None:
    """Set an input against itself shuffled, which keeps its values and destroys their order."""
    labels = inputs.times["input_type"].values.tolist()
    pair = [design.ordered_input(labels), "shuffled"]
    if inputs.baseline in pair or not set(pair) <= set(labels):
        return None
    return _compare(inputs.times.sel(input_type=pair), "input_type", "shuffled", level)


def _holm(effects: list[Comparison], level: float, questions: int = 1) -> tuple[Comparison, ...]:
    """Allow for asking about m settings, by Holm's method on each one's least p-value.

    The setting with the i-th smallest has its p-values multiplied by m − i + 1, and none of them
    may fall below the adjusted p-value of an earlier setting.
    """
    least = np.array([float(one.result["adjusted_p_value"].fillna(1).min()) for one in effects])
    adjusted, floor = list(effects), 0.0
    for rank, index in enumerate(np.argsort(least)):
        factor = questions * (len(effects) - rank)
        adjusted[index] = _adjusted(effects[index], factor, level, floor)
        floor = min(max(floor, factor * least[index]), 1)
    return tuple(adjusted)


def _adjusted(one: Comparison, factor: int, level: float, floor: float = 0) -> Comparison:
    """Multiply the p-values, and withdraw the verdicts that they then no longer bear."""
    p_value = (factor * one.result["adjusted_p_value"]).clip(floor, 1)
    stands = (p_value <= 1 - level + 1e-12) | one.result["verdict"].isin(_UNTESTED)
    verdict = one.result["verdict"].where(stands, "open")
    return replace(one, result=one.result.assign(adjusted_p_value=p_value, verdict=verdict))
