"""The usual analysis of any dataset in one call: times, summary, survival and comparisons."""

import html
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from plateaux.analysis._baselines import (
    choose_baselines,
    condition_dims,
    is_control,
    ordered_input,
    usual_dims,
)
from plateaux.analysis._companions import (
    find_precursors,
    on_uneven_clock,
    training_times,
    unlike_stages,
)
from plateaux.analysis._trends import searched_settings, split, trends
from plateaux.analysis.events.clocks import find_clock
from plateaux.analysis.events.delays import delay
from plateaux.analysis.events.times import as_times
from plateaux.analysis.events.transitions import critical_time
from plateaux.analysis.geometry.curvature import curvature_overview
from plateaux.analysis.geometry.hessians import only_hessians
from plateaux.analysis.statistics.comparison import compare_jointly
from plateaux.analysis.statistics.contenders import contenders
from plateaux.analysis.statistics.survival import MOST_STEPS, summarize, survival
from plateaux.io.sources import as_runs
from plateaux.validate import as_names
from plateaux.variables import VARIABLES, Role, fixed_settings, provenance, with_role

if TYPE_CHECKING:
    from plateaux.analysis.findings import Finding, Findings

__all__ = ["Comparison", "Overview", "survey"]

MANY_LEVELS = 5  # from so many on, the question is which could be the fastest

_OF_COMPARISONS = (
    "verdict",
    "speedup",
    "fraction_difference",
    "probability_faster",
    "p_value",
    "adjusted_p_value",
    "assumption",
)
_UNRANKED = ["faster", "more_often", "not_comparable"]
_UNTESTED = ["baseline", "not_comparable"]  # verdicts that rest on no p-value
_OF_LESIONS = {"intact_loss", "lesion_loss"}
_MOST_POINTS = 500_000  # of all survival curves together
_CONVERGENCE = "when the run met its stopping criterion"


@dataclass(frozen=True, eq=False)
class Comparison:
    """A `result` of `compare`, whose ``adjusted_p_value`` allows for every test in it.

    `times` are those that were compared.
    """

    by: str
    baseline: Any
    result: xr.Dataset
    times: xr.Dataset
    across: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Overview:
    """What `analyze` found. Where the data does not allow a part, that is an empty Dataset.

    Attributes
    ----------
    headline, findings
        The answer in at most three sentences, and all findings, which start with those.
    times, summary, survival
        As from `critical_time`, `summarize` and `survival`.
    comparisons
        Along each compared dimension, cell by cell.
    effects
        Along each, with one answer across the other settings, if there are any.
    contenders
        For each compared dimension of five or more levels, or of two that beat the baseline, which
        of them could be the fastest.
    regression
        From `regress`, the terms of numeric settings and of those of a random search, each with a
        ``verdict`` and the ``speedup`` from its ``term_start`` to its ``term_end``.
    splits
        For each setting of a random search, its higher trials against its lower ones.
    training, delay
        If a held-out curve is judged, the times of the training curve, and the summary of the
        `delay` from those to `times`.
    precursors
        The result of `precursors` for the other measures, with the conditions pooled.
    unclocked
        If `times` are on another clock, the same on the curves' own axis.
    stages
        If two conditions are timed at different stages, their `summary` at one threshold.
    other_clock
        The `summary` on a logged clock, such as tokens, whose rate differs between conditions.
    order
        The ordered against the shuffled input, where the baseline is another.
    if_never
        The `summary` if the runs that were stopped early never learn, if there are such runs.
    curvature
        The `hessian_statistics` of data that holds spectra.
    """

    times: xr.Dataset
    summary: xr.Dataset
    survival: xr.Dataset
    comparisons: tuple[Comparison, ...]
    order: Comparison | None
    curvature: xr.Dataset
    confidence_level: float
    effects: tuple[Comparison, ...] = ()
    contenders: dict[str, xr.Dataset] = field(default_factory=dict)
    regression: xr.Dataset = field(default_factory=xr.Dataset)
    if_never: xr.Dataset = field(default_factory=xr.Dataset)
    splits: tuple[Comparison, ...] = ()
    training: xr.Dataset = field(default_factory=xr.Dataset)
    delay: xr.Dataset = field(default_factory=xr.Dataset)
    precursors: xr.Dataset = field(default_factory=xr.Dataset)
    unclocked: xr.Dataset = field(default_factory=xr.Dataset)
    stages: xr.Dataset = field(default_factory=xr.Dataset)
    other_clock: xr.Dataset = field(default_factory=xr.Dataset)

    @cached_property
    def worded(self) -> "Findings":
        """The findings in their parts."""
        from plateaux.analysis.findings import find  # which reads an overview

        return find(self)

    @property
    def headline(self) -> list["Finding"]:
        return self.worded.headline

    @property
    def findings(self) -> list["Finding"]:
        return [*self.worded.headline, *self.worded.rest]

    def __repr__(self) -> str:
        return "\n".join(map(str, self.findings)) or "No findings."

    def _repr_html_(self) -> str:
        lead = "".join(f"<p><b>{html.escape(one.text)}</b></p>" for one in self.headline)
        rest = "".join(f"<li>{html.escape(one.text)}</li>" for one in self.worded.rest)
        # These classes keep a notebook from reading a user's dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{lead}<ul>{rest}</ul></div>'

    @property
    def mains(self) -> list[Comparison]:
        """The one comparison that answers for each setting; lone runs in one cell give none."""
        repeated = bool(self.summary and self.summary["n_runs"].max() > 1)
        alone = [one for one in self.comparisons if repeated and not self.effect(one.by)]
        return [*self.splits, *self.effects, *alone]

    @property
    def own_times(self) -> xr.Dataset:
        """The times on the curves' own axis, whatever the clock."""
        return self.unclocked or self.times

    def pooled(self, *settings: str) -> xr.Dataset:
        """Summarise the runs by these `settings` alone, with all others counted as seeds."""
        times = _never_learning(self.times)
        kept = {dim for name in settings for dim in times[name].dims}
        others = [dim for dim in times["critical_time"].dims if dim not in kept]
        runs = times.stack({"pooled runs": others}, create_index=False)
        return summarize(runs, dim="pooled runs", confidence_level=self.confidence_level)

    def effect(self, by: str) -> Comparison | None:
        """Return the main effect of `by`, if the study has other settings."""
        return next((one for one in self.effects if one.by == by), None)

    @property
    def metric(self) -> str | None:
        """The curve that the times were read from, if any."""
        return self.times.attrs.get("metric")

    @property
    def threshold(self) -> float | None:
        """The one level whose crossing counted as learning, if any."""
        level = self.times.coords.get("threshold")
        return None if level is None or level.ndim else float(level)

    @property
    def of_convergence(self) -> bool:
        """Whether the times are those at which runs met a stopping criterion."""
        return self.times.attrs.get("rule") == _CONVERGENCE

    @property
    def unit(self) -> str:
        """What time counts, as a singular noun such as ``"step"`` or ``"token"``."""
        return self.times.attrs.get("time_unit", "step")

    def by_condition(self) -> xr.Dataset:
        """Return the summary and the comparisons, which make one row for each condition.

        The first comparison keeps the names of `compare`. Later ones have ``speedup_by_r`` and so
        on, and that of ordered with shuffled input ``speedup_of_order``. A main effect is
        ``speedup_across``, ``speedup_across_by_r`` and so on.
        """
        suffixes = [f"_by_{one.by}" if i else "" for i, one in enumerate(self.comparisons)]
        named = dict(zip(suffixes, self.comparisons, strict=True))
        for suffix, one in list(named.items()):
            if effect := self.effect(one.by):
                named[f"_across{suffix}"] = effect
        if self.order:
            named["_of_order"] = self.order
        parts = [self.summary, self.curvature.drop_vars(list(self.summary), errors="ignore")]
        for suffix, one in named.items():
            blank = {"verdict": "", "assumption": ""}
            result = one.result.reindex({one.by: self.summary[one.by]}, fill_value=blank)
            part = _renamed(result, {name: name + suffix for name in _OF_COMPARISONS})
            for name in _OF_COMPARISONS:
                part[name + suffix].attrs |= {"by": one.by, "baseline": str(one.baseline)}
            parts.append(part)
        return self._merged(parts)

    def to_dataset(self) -> xr.Dataset:
        """Return `by_condition`, the times, and the survival curve as ``learned_by_time``."""
        curve = _renamed(self.survival, {"fraction_learned": "learned_by_time"})
        return self._merged([self.times, self.by_condition(), curve])

    def _merged(self, parts: list[xr.Dataset]) -> xr.Dataset:
        source = self.times if self.times else self.curvature
        attrs = source.attrs | provenance("analyze", fixed_settings(source))
        merged = xr.merge(parts, compat="override", join="exact", combine_attrs="override")
        return merged.assign_attrs(attrs, confidence_level=self.confidence_level)


def survey(
    data: xr.Dataset | xr.DataArray,
    *,
    metric: str | None = None,
    by: str | Sequence[str] | None = None,
    baseline: Any = None,
    confidence_level: float = 0.95,
    detail_only: bool = False,
    **rule: Any,
) -> Overview:
    """Find when runs learn, summarise that, and compare the conditions.

    This is `plateaux.analyze` for data that is at hand, with names spelled exactly. `rule` holds
    options of `critical_time`. With `detail_only` there are no results across conditions.
    """
    data = as_runs(data)
    unlabelled = [dim for dim in data.dims if dim not in data.coords and dim not in VARIABLES]
    data = data.assign_coords({dim: np.arange(data.sizes[dim]) for dim in unlabelled})
    level: dict[str, Any] = {"confidence_level": confidence_level}
    nothing = xr.Dataset()
    curvature = curvature_overview(data, confidence_level)
    rule = _chosen(rule)
    if "clock" in rule and holds_curves(data):
        rule["clock"] = find_clock(data, rule["clock"])
    times = _times(data, metric, rule)
    if not times:
        return Overview(nothing, nothing, nothing, (), None, curvature, confidence_level)
    summary = summarize(times, **level)
    dims = condition_dims(times)
    compared = usual_dims(times, dims) if by is None else as_names(by)
    baselines = choose_baselines(summary["n_runs"], compared, baseline)
    searched = searched_settings(times, dims) if "condition" in baselines else []
    if searched and not detail_only and baseline is None and summary["n_runs"].max() == 1:
        del baselines["condition"]  # Lone trials against the first of them would say nothing.
    comparisons = [_compare(times, *pair, confidence_level) for pair in baselines.items()]
    if baseline is None:
        comparisons = [_against_a_full_learner(one, dims, confidence_level) for one in comparisons]
        baselines = {one.by: one.baseline for one in comparisons}
    overview = Overview(
        times=times,
        summary=summary,
        survival=nothing,
        comparisons=tuple(comparisons),
        order=_order(times, baselines.get("input_type"), confidence_level),
        curvature=curvature,
        confidence_level=confidence_level,
    )
    if detail_only:
        return overview
    overview = replace(
        overview,
        survival=survival(times, at=_grid(times, summary["n_runs"].size), **level),
        if_never=summarize(_never_learning(times), **level)
        if stopped_early(times).any()
        else nothing,
    )
    if baselines or searched:
        overview = _with_effects(overview, dims, baselines, searched)
    from_curves = holds_curves(data) and overview.metric in data and not overview.of_convergence
    return _with_other_curves(overview, data, rule) if from_curves else overview


def _against_a_full_learner(one: Comparison, dims: list[str], level: float) -> Comparison:
    """Replace a baseline that is merely the first label, if it never learns or ends worse.

    It would give no factor, and so hide the one between two levels that do learn.
    """
    if is_control(one.baseline):
        return one
    time = one.times["critical_time"]
    full = (time < np.inf).any(set(time.dims) - {one.by})
    if (one.result["verdict"] == "not_comparable").any() and full.sum() > 2:
        others = tuple(dim for dim in dims if dim != one.by)
        worse = contenders(one.times, one.by, across=others, confidence_level=level)["ends_worse"]
        full &= ~worse.astype(bool).any(set(worse.dims) - {one.by})
    if full.sel({one.by: one.baseline}) or full.sum() < 2:
        return one
    return _compare(one.times, one.by, full[one.by].values[full.values].tolist()[0], level)


def _with_effects(
    overview: Overview, dims: list[str], baselines: dict[str, Any], searched: list[str]
) -> Overview:
    """Add the one answer for each setting, whatever the others are."""
    times, level = overview.times, overview.confidence_level
    effects, splits, fastest = [], [], {}
    for name, label in baselines.items():
        others = tuple(dim for dim in dims if dim != name)
        if others:
            effects.append(_compare(times, name, label, level, others))
        main = effects[-1] if others else next(c for c in overview.comparisons if c.by == name)
        # Two levels that both beat the baseline, or cannot be set against it, are still unranked.
        if times.sizes[name] >= MANY_LEVELS or main.result["verdict"].isin(_UNRANKED).sum() > 1:
            fastest[name] = contenders(times, name, across=others, confidence_level=level)
    for name in searched:
        if found := split(times, name):
            groups, tried = found
            others = tuple(dim for dim in dims if dim != "condition")
            parted = _compare(groups, name, groups[name].values.tolist()[0], level, others)
            splits.append(_adjusted(parted, tried, level))
    # A setting is asked about twice, by its levels and by a regression, except in a search whose
    # trials all learn: its splits then add no test.
    questions = 1 if searched and not (times["critical_time"] == np.inf).any() else 2
    regression = trends(times, dims, list(baselines), level, questions)
    return replace(
        overview,
        effects=_among_settings(effects, level),
        splits=_among_settings(splits, level, questions if regression else 1),
        contenders=fastest,
        regression=regression,
    )


def _among_settings(
    effects: list[Comparison], level: float, questions: int = 1
) -> tuple[Comparison, ...]:
    """Allow for asking about several settings, by Holm's method on each one's least p-value."""
    least = np.array([float(one.result["adjusted_p_value"].fillna(1).min()) for one in effects])
    adjusted, reached = list(effects), 0.0
    for rank, index in enumerate(np.argsort(least)):
        factor = questions * (len(effects) - rank)
        adjusted[index] = _adjusted(effects[index], factor, level, reached)
        reached = min(max(reached, factor * least[index]), 1)
    return tuple(adjusted)


def _adjusted(one: Comparison, factor: int, level: float, floor: float = 0) -> Comparison:
    """Multiply the p-values, and withdraw the verdicts that they then no longer bear."""
    p_value = (factor * one.result["adjusted_p_value"]).clip(floor, 1)
    stands = (p_value <= 1 - level + 1e-12) | one.result["verdict"].isin(_UNTESTED)
    verdict = one.result["verdict"].where(stands, "open")
    return replace(one, result=one.result.assign(adjusted_p_value=p_value, verdict=verdict))


def _with_other_curves(overview: Overview, runs: xr.Dataset, rule: dict[str, Any]) -> Overview:
    metric, level = str(overview.metric), overview.confidence_level
    if "clock" in rule:
        plain = {name: value for name, value in rule.items() if name != "clock"}
        overview = replace(overview, unclocked=_times(runs, metric, plain))
    elif overview.comparisons and (clocked := on_uneven_clock(runs, overview.times)):
        summary = summarize(_never_learning(clocked), confidence_level=level)
        overview = replace(overview, other_clock=summary.assign_attrs(clocked.attrs))
    if training := training_times(runs, overview.times, rule):
        if unit := overview.times.attrs.get("time_unit"):
            training = training.assign_attrs(time_unit=unit)
        gaps = summarize(delay(training, overview.times), confidence_level=level)
        overview = replace(overview, training=training, delay=gaps)
    return replace(
        overview,
        stages=unlike_stages(runs, overview.times, rule, level),
        precursors=find_precursors(runs, overview.own_times, level),
    )


def stopped_early(times: xr.Dataset) -> xr.DataArray:
    """Say which runs ended without learning, before another run of their condition learned."""
    time = times["critical_time"]
    latest = time.where(time < np.inf, 0).max("seed")
    return (time == np.inf) & (times["status"] != "diverged") & (times["last_time"] < latest)


def holds_curves(data: xr.Dataset) -> bool:
    """Say whether `data` has curves to judge, and not results that were taken from them."""
    results = "critical_time" in data or only_hessians(data) or set(data) == _OF_LESIONS
    return not results and any("time" in array.dims for array in data.values())


def _chosen(rule: dict[str, Any]) -> dict[str, Any]:
    """Return the options of `critical_time` that differ from its defaults."""
    usual = inspect.signature(critical_time).parameters
    return {
        name: value
        for name, value in rule.items()
        if value is not None and not (np.isscalar(value) and value == usual[name].default)
    }


def _times(data: xr.Dataset, metric: str | None, asked: dict[str, Any]) -> xr.Dataset:
    """Return the times that `data` holds or implies; `asked` are options of `critical_time`."""
    settings = fixed_settings(data)
    has_patterns = "pattern_inputs" in data and "problem" not in settings  # Problems count updates.
    patterns = has_patterns or "update" in {*settings, *data.coords}
    unit = {"time_unit": "epoch"} if patterns and data.attrs.get("source") != "read_logs" else {}
    curves = [name for name, array in data.data_vars.items() if "time" in array.dims]
    ready = not holds_curves(data)
    if ready and (asked or metric not in (None, data.attrs.get("metric"))):
        raise ValueError(
            "A metric, a threshold and the like apply to curves, and this data holds "
            "results; leave them out, or give the runs themselves."
        )
    if "critical_time" in data.data_vars:
        of_times = (*with_role(Role.EVENT), "last_time")
        return as_times(data[[name for name in of_times if name in data.data_vars]].compute())
    if set(data) == _OF_LESIONS:
        return xr.Dataset()
    criterion = "converged" in data and settings.get("stop_below", 0) is not None
    if only_hessians(data):
        if not (criterion and "last_time" in data.coords):
            return xr.Dataset()
        data = data[["converged"]].assign(stop_time=data["last_time"].variable)
    if ready or (unit and criterion and not asked and metric in (None, "loss")):
        return as_times(data).assign_attrs(unit, rule=_CONVERGENCE)
    name = metric or (curves[0] if len(curves) == 1 else "loss")
    if name not in curves:
        problem = f"There is no metric {metric!r}" if metric else "Name the metric to use"
        raise ValueError(f"{problem}; choose one of {', '.join(map(str, curves))}.")
    if "clock" in asked:
        unit = {}
    times = critical_time(data[name], **asked)
    return times.assign_attrs(provenance("critical_time", settings) | unit)


def _grid(times: xr.Dataset, conditions: int) -> list[float] | None:
    """Return fewer times than `survival` would take, if a great many conditions share them."""
    known = np.append(times["critical_time"], times["last_time"])
    known, most = np.union1d(0, known[np.isfinite(known)]), max(20, _MOST_POINTS // conditions)
    if min(len(known), MOST_STEPS) <= most:
        return None
    return known[np.linspace(0, len(known) - 1, most).astype(int)].tolist()


def _compare(
    times: xr.Dataset, by: str, baseline: Any, level: float, across: tuple[str, ...] = ()
) -> Comparison:
    result = compare_jointly(times, by, baseline, across, level)
    return Comparison(by, baseline, result, times, across)


def _order(times: xr.Dataset, baseline: Any, level: float) -> Comparison | None:
    """Shuffling an input keeps its values and destroys their order."""
    inputs = [] if baseline is None else times["input_type"].values.tolist()
    pair = [ordered_input(inputs), "shuffled"]
    if baseline in pair or not set(pair) <= set(inputs):
        return None
    return _compare(times.sel(input_type=pair), "input_type", "shuffled", level)


def _never_learning(times: xr.Dataset) -> xr.Dataset:
    """Let the runs that were stopped early wait in vain for as long as any of their condition."""
    last = times["last_time"].reset_coords(drop=True)
    waited = last.where(~stopped_early(times), last.max("seed"))
    return times.assign_coords(last_time=waited.variable)


def _renamed(result: xr.Dataset, names: dict[str, str]) -> xr.Dataset:
    """Keep the estimates in `names` under their new names, each with its interval and level."""
    ends = ("", "_ci", "_confidence")
    names = {old + end: new + end for old, new in names.items() for end in ends}
    names = {old: new for old, new in names.items() if old in result}
    return result[list(names)].rename(names).copy()
