"""The usual analysis of any dataset in one call: times, summary, survival and comparisons."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis._baselines import choose_baselines, usual_dims
from plateaux.analysis.events.clocks import find_clock
from plateaux.analysis.events.times import as_times
from plateaux.analysis.events.transitions import critical_time
from plateaux.analysis.geometry.curvature import hessian_statistics
from plateaux.analysis.statistics.comparison import compare
from plateaux.analysis.statistics.inference.rank_tests import holm
from plateaux.analysis.statistics.survival import MOST_STEPS, summarize, survival
from plateaux.io.sources import as_runs
from plateaux.validate import as_names
from plateaux.variables import Role, fixed_settings, provenance, with_role

__all__ = ["Comparison", "Overview", "survey"]

_OF_COMPARISONS = ("speedup", "probability_faster", "p_value", "adjusted_p_value")
_OF_LESIONS = {"intact_loss", "lesion_loss"}
_MOST_POINTS = 500_000  # of all survival curves together
_CONVERGENCE = "when the run met its stopping criterion"


@dataclass(frozen=True)
class Comparison:
    """A `result` of `compare`, whose ``adjusted_p_value`` allows for every test in it."""

    by: str
    baseline: Any
    result: xr.Dataset


@dataclass(frozen=True)
class Overview:
    """What `analyze` found. Where the data does not allow a part, that is an empty Dataset.

    `order` compares tent with shuffled input where the baseline is another, and `curvature` is
    the `hessian_statistics` of data that holds spectra.
    """

    times: xr.Dataset
    summary: xr.Dataset
    survival: xr.Dataset
    comparisons: tuple[Comparison, ...]
    order: Comparison | None
    curvature: xr.Dataset
    confidence_level: float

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
        on, and that of tent with shuffled input ``speedup_of_order``.
        """
        suffixes = [f"_by_{one.by}" if i else "" for i, one in enumerate(self.comparisons)]
        named = dict(zip(suffixes, self.comparisons, strict=True))
        if self.order:
            named["_of_order"] = self.order
        parts = [self.summary, self.curvature.drop_vars(list(self.summary), errors="ignore")]
        for suffix, one in named.items():
            result = one.result.reindex({one.by: self.summary[one.by]})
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
    **rule: Any,
) -> Overview:
    """Find when runs learn, summarise that, and compare the conditions.

    This is `plateaux.analyze` for data that is at hand, with names spelled exactly. `rule` holds
    options of `critical_time`.
    """
    data = as_runs(data)
    level: dict[str, Any] = {"confidence_level": confidence_level}
    nothing = xr.Dataset()
    curvature = hessian_statistics(data, **level) if "hessian_eigenvalues" in data else nothing
    times = _times(data, metric, _chosen(rule))
    if not times:
        return Overview(nothing, nothing, nothing, (), None, curvature, confidence_level)
    summary = summarize(times, **level)
    if by is None:
        by = usual_dims(summary["n_runs"], logged=data.attrs.get("source") == "read_logs")
    baselines = choose_baselines(summary["n_runs"], as_names(by), baseline)
    comparisons = tuple(_compare(times, *pair, confidence_level) for pair in baselines.items())
    order, pair = None, ["tent", "shuffled"]
    inputs = times["input_type"].values.tolist() if "input_type" in baselines else []
    if set(pair) <= set(inputs) and baselines["input_type"] not in pair:
        order = _compare(times.sel(input_type=pair), "input_type", "shuffled", confidence_level)
    curves = survival(times, at=_grid(times, summary["n_runs"].size), **level)
    return Overview(times, summary, curves, comparisons, order, curvature, confidence_level)


def holds_curves(data: xr.Dataset) -> bool:
    """Say whether `data` has curves to judge, and not results that were taken from them."""
    results = {"critical_time", "hessian_eigenvalues"} & set(data) or set(data) == _OF_LESIONS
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
    if "hessian_eigenvalues" in data:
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


def _compare(times: xr.Dataset, by: str, baseline: Any, confidence_level: float) -> Comparison:
    result = compare(times, by, baseline, confidence_level=confidence_level)
    p_values = result["p_value"].values
    result["adjusted_p_value"].values = holm(p_values.reshape(1, -1)).reshape(p_values.shape)
    return Comparison(by, baseline, result)


def _renamed(result: xr.Dataset, names: dict[str, str]) -> xr.Dataset:
    """Keep the estimates in `names` under their new names, each with its interval and level."""
    ends = ("", "_ci", "_confidence")
    names = {old + end: new + end for old, new in names.items() for end in ends}
    names = {old: new for old, new in names.items() if old in result}
    return result[list(names)].rename(names).copy()
