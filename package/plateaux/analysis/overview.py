"""The usual analysis of any dataset in one call: times, summary, survival and comparisons."""

import inspect
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis._baselines import choose_baselines, condition_dims, ordered_input, usual_dims
from plateaux.analysis._searches import search_formula
from plateaux.analysis.events.clocks import find_clock
from plateaux.analysis.events.times import as_times
from plateaux.analysis.events.transitions import critical_time
from plateaux.analysis.geometry.curvature import curvature_overview
from plateaux.analysis.geometry.hessians import only_hessians
from plateaux.analysis.statistics.arms import Arms
from plateaux.analysis.statistics.comparison import comparison
from plateaux.analysis.statistics.contenders import contenders
from plateaux.analysis.statistics.survival import MOST_STEPS, summarize, survival
from plateaux.io.sources import as_runs
from plateaux.validate import as_names
from plateaux.variables import Role, fixed_settings, provenance, with_role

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
_OF_LESIONS = {"intact_loss", "lesion_loss"}
_MOST_POINTS = 500_000  # of all survival curves together
_CONVERGENCE = "when the run met its stopping criterion"


@dataclass(frozen=True, eq=False)
class Comparison:
    """A `result` of `compare`, whose ``adjusted_p_value`` allows for every test in it."""

    by: str
    baseline: Any
    result: xr.Dataset
    across: tuple[str, ...] = ()


@dataclass(frozen=True)
class Overview:
    """What `analyze` found. Where the data does not allow a part, that is an empty Dataset.

    Attributes
    ----------
    times, summary, survival
        As from `critical_time`, `summarize` and `survival`.
    comparisons
        Along each compared dimension, cell by cell.
    effects
        Along each, with one answer across the other settings, if there are any.
    contenders
        For each compared dimension of five or more levels, which of them could be the fastest.
    regression
        The result of `regress`, if the conditions are a random search.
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
    level: dict[str, Any] = {"confidence_level": confidence_level}
    nothing = xr.Dataset()
    curvature = curvature_overview(data, confidence_level)
    times = _times(data, metric, _chosen(rule))
    if not times:
        return Overview(nothing, nothing, nothing, (), None, curvature, confidence_level)
    summary = summarize(times, **level)
    dims = condition_dims(times)
    compared = usual_dims(times, dims) if by is None else as_names(by)
    baselines = choose_baselines(summary["n_runs"], compared, baseline)
    wanted = baselines and not detail_only
    regression = _regression(times, dims, confidence_level) if wanted else nothing
    if regression and baseline is None and summary["n_runs"].max() == 1:
        baselines = {}  # Lone runs against the first of them would say nothing.
    effects, fastest = [], {}
    for name, label in baselines.items() if wanted else ():
        others = tuple(dim for dim in dims if dim != name)
        if others:
            effects.append(_compare(times, name, label, confidence_level, others))
        if times.sizes[name] >= MANY_LEVELS:
            fastest[name] = contenders(times, name, across=others, **level)
    return Overview(
        times=times,
        summary=summary,
        survival=survival(times, at=_grid(times, summary["n_runs"].size), **level),
        comparisons=tuple(_compare(times, *pair, confidence_level) for pair in baselines.items()),
        order=_order(times, baselines.get("input_type"), confidence_level),
        curvature=curvature,
        confidence_level=confidence_level,
        effects=tuple(effects),
        contenders=fastest,
        regression=regression,
        if_never=_if_never(times, confidence_level),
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
    patterns = "pattern_inputs" in data or "update" in {*settings, *data.coords}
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
        asked, unit = asked | {"clock": find_clock(data, asked["clock"])}, {}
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
    result = comparison(Arms(times, by, across, "seed"), baseline, level, jointly=True)
    return Comparison(by, baseline, result, across)


def _order(times: xr.Dataset, baseline: Any, level: float) -> Comparison | None:
    """Shuffling an input keeps its values and destroys their order."""
    inputs = [] if baseline is None else times["input_type"].values.tolist()
    pair = [ordered_input(inputs), "shuffled"]
    if baseline in pair or not set(pair) <= set(inputs):
        return None
    return _compare(times.sel(input_type=pair), "input_type", "shuffled", level)


def _regression(times: xr.Dataset, dims: list[str], level: float) -> xr.Dataset:
    if not (formula := search_formula(times, dims)):
        return xr.Dataset()
    from plateaux.analysis.statistics.regression import regress  # Few studies need formulas.

    with warnings.catch_warnings(action="ignore"):  # The findings word a poor fit themselves.
        return regress(times, formula, confidence_level=level)


def _if_never(times: xr.Dataset, level: float) -> xr.Dataset:
    stopped = stopped_early(times)
    if not stopped.any():
        return xr.Dataset()
    last = times["last_time"].reset_coords(drop=True)
    waited = last.where(~stopped, last.max("seed"))
    return summarize(times.assign_coords(last_time=waited.variable), confidence_level=level)


def _renamed(result: xr.Dataset, names: dict[str, str]) -> xr.Dataset:
    """Keep the estimates in `names` under their new names, each with its interval and level."""
    ends = ("", "_ci", "_confidence")
    names = {old + end: new + end for old, new in names.items() for end in ends}
    names = {old: new for old, new in names.items() if old in result}
    return result[list(names)].rename(names).copy()
