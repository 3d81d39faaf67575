"""What the usual analysis of a dataset finds."""

import html
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis.statistics.survival import summarize
from plateaux.variables import fixed_settings, provenance

if TYPE_CHECKING:
    from plateaux.analysis.findings import Finding, Findings

CONVERGENCE = "when the run met its stopping criterion"
ALIKE_ENDS = 0.9  # the ratio from which two ends of records need not be told apart

_OF_COMPARISONS = (
    "verdict",
    "speedup",
    "fraction_difference",
    "probability_faster",
    "p_value",
    "adjusted_p_value",
    "assumption",
)


class Terms(NamedTuple):
    """The words that every sentence about one overview uses."""

    learn: str  # or "converge"
    learned: str
    time: str  # such as "critical time"
    curve: str
    clock: str  # ", in tokens," if time is read off another clock than the curves' own


@dataclass(frozen=True, eq=False)
class Comparison:
    """A `result` of `compare`, whose ``adjusted_p_value`` allows for every test in it.

    It sets each level of `by` against the `baseline`, in the `times` given, and has one answer
    across the dimensions `across`.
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
        As from `critical_time`, `summarize` and `survival`. Where the runs of a condition that
        still wait end within a tenth of each other, the summary is taken at the earliest end.
    comparisons
        Along each compared dimension, cell by cell.
    effects
        Along each, with one answer across the other settings, if there are any.
    among_learners
        Where a baseline never learns or ends worse, the levels that do better against one
        of them.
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
    n_records
        If no transition was found, the most records that a run has.
    curvature
        The `hessian_statistics` of data that holds spectra.
    """

    confidence_level: float
    times: xr.Dataset = field(default_factory=xr.Dataset)
    summary: xr.Dataset = field(default_factory=xr.Dataset)
    survival: xr.Dataset = field(default_factory=xr.Dataset)
    curvature: xr.Dataset = field(default_factory=xr.Dataset)
    comparisons: tuple[Comparison, ...] = ()
    order: Comparison | None = None
    among_learners: tuple[Comparison, ...] = ()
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
    n_records: int | None = None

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
    def main_effects(self) -> list[Comparison]:
        """The one comparison that answers for each setting; lone runs in one cell give none."""
        alone = [one for one in self.comparisons if self.replicated and not self.effect(one.by)]
        return [*self.splits, *self.effects, *alone]

    @cached_property
    def replicated(self) -> bool:
        """Whether some condition has several runs."""
        return bool(self.summary and self.summary["n_runs"].max() > 1)

    @cached_property
    def learned(self) -> xr.DataArray:
        """Whether each run learned."""
        return self.times["critical_time"] < np.inf

    @property
    def cautious_summary(self) -> xr.Dataset:
        """The summary that findings rest on, in which runs that were stopped early never learn."""
        return self.if_never or self.summary

    @property
    def own_times(self) -> xr.Dataset:
        """The times on the curves' own axis, whatever the clock."""
        return self.unclocked or self.times

    def pooled(self, *settings: str) -> xr.Dataset:
        """Summarise the runs by these `settings` alone, with all others counted as seeds."""
        times = never_learning(self.times)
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
        return self.times.attrs.get("rule") == CONVERGENCE

    @property
    def unit(self) -> str:
        """What time counts, as a singular noun such as ``"step"`` or ``"token"``."""
        return self.times.attrs.get("time_unit", "step")

    @property
    def own_unit(self) -> str:
        """What the curves' own axis counts."""
        return self.own_times.attrs.get("time_unit", "step")

    @property
    def terms(self) -> Terms:
        curve = "the curve" if self.metric in (None, "value") else str(self.metric)
        clock = f", in {self.unit}s," if self.unclocked else ""
        if self.of_convergence:
            return Terms("converge", "converged", "time to converge", curve, clock)
        time = "critical time" if "level_before" in self.times else "time to learn"
        return Terms("learn", "learned", time, curve, clock)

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


def stopped_early(times: xr.Dataset) -> xr.DataArray:
    """Say which runs ended without learning, before another run of their condition learned."""
    time = times["critical_time"]
    latest = time.where(time < np.inf, 0).max("seed")
    return (time == np.inf) & (times["status"] != "diverged") & (times["last_time"] < latest)


def never_learning(times: xr.Dataset) -> xr.Dataset:
    """Let the runs that were stopped early wait in vain for as long as any of their condition."""
    last = times["last_time"].reset_coords(drop=True)
    waited = last.where(~stopped_early(times), last.max("seed"))
    return ended_together(times.assign_coords(last_time=waited.variable))


def ended_together(times: xr.Dataset) -> xr.Dataset:
    """Cut the runs of a condition that still wait near its end to the shortest of them.

    Logs of episodes each end at a step of their own. At the very last, one run is left, which says
    next to nothing about the share that learned. The cut passes no run's time, so no share moves.
    """
    time, last = times["critical_time"], times["last_time"].reset_coords(drop=True)
    waits = (time == np.inf) & (times["status"] != "diverged")
    late = waits & ~stopped_early(times) & (last >= ALIKE_ENDS * last.where(waits).max("seed"))
    shortest = last.where(late).min("seed")
    if not (late & (last > shortest)).any():
        return times
    return times.assign_coords(last_time=last.where(~late, shortest).variable)


def _renamed(result: xr.Dataset, names: dict[str, str]) -> xr.Dataset:
    """Keep the estimates in `names` under their new names, each with its interval and level."""
    ends = ("", "_ci", "_confidence")
    names = {old + end: new + end for old, new in names.items() for end in ends}
    names = {old: new for old, new in names.items() if old in result}
    return result[list(names)].rename(names).copy()
