"""One cell of a result in words, with bounds said as bounds."""

import math

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.statistics.results import result_name

__all__ = [
    "describe",
    "describe_factor",
    "describe_moment",
    "describe_p_value",
    "describe_share",
    "describe_speedup",
    "describe_time",
]

_NO_RUNS = "no runs"
_NUMBERED = ("step", "epoch", "row", "episode")  # clocks whose ticks have a number, as in "step 5"
_WITHOUT_FACTOR = {
    "more_often": "no factor",
    "less_often": "no factor",
    "not_comparable": "not comparable",
}


class Estimate(str):
    """An estimate in words, which keeps its `value` and its `interval` apart for a table."""

    value: str
    interval: str

    def __new__(cls, value: str, interval: str = "") -> "Estimate":
        self = super().__new__(cls, f"{value} ({interval})" if interval else value)
        self.value, self.interval = value, interval
        return self


def describe_moment(time: float, unit: str) -> str:
    """Word a point on a clock.

    Examples
    --------
    >>> describe_moment(20_000, "step"), describe_moment(3600.4, "second")
    ('step 20,000', '3,600 seconds')
    """
    number = formatting.number(time)
    return f"{unit} {number}" if unit in _NUMBERED else f"{number} {unit}s"


def describe_time(cell: xr.Dataset, name: str = "median_time", *, interval: bool = True) -> str:
    """Word a time in one cell of `summarize`.

    Examples
    --------
    >>> from plateaux import event_times, summarize
    >>> describe_time(summarize(event_times([1200, 1500, 4100])))
    '1,500 (75% CI 1,200 to 4,100)'
    >>> describe_time(summarize(event_times([21_871, 23_500, 30_129])))
    '23,500 (75% CI 21,800 to 30,200)'
    >>> describe_time(summarize(event_times([20_000] * 3, learned=False)))
    'not reached by step 20,000'
    """
    if 0 < _value(cell, "n_diverged") == _value(cell, "n_runs"):
        return "never: every run diverged"
    if _value(cell, name) == math.inf:
        unit = cell.attrs.get("time_unit", "step")
        return f"not reached by {describe_moment(_value(cell, result_name(cell, 'horizon')), unit)}"
    floor = -math.inf if cell.attrs.get("quantity") == "delay" else 0
    return _worded(cell, name, interval, floor=floor, digits=3)


def describe_speedup(cell: xr.Dataset, *, interval: bool = True) -> str:
    """Word the speed-up in one cell of `compare`.

    Examples
    --------
    >>> from plateaux import compare, event_times
    >>> times = event_times({"a": [400, 520, 700], "b": [100, 130, 175]})
    >>> describe_speedup(compare(times, "condition").sel(condition="b"))
    '4× (95% CI 2.12× to 7.55×)'
    """
    value, verdict = _value(cell, "speedup"), str(cell.get("verdict", np.array("")).item())
    lower, upper = cell["speedup_ci"].values.ravel().tolist()
    if math.isnan(lower):
        return (
            _NO_RUNS
            if cell.get("n_runs") == 0
            else "not determined"
            if "term" in cell.coords
            else "no baseline runs"
        )
    if math.isnan(_value(cell, "p_value")):
        return "baseline"
    if math.isnan(value):
        return _WITHOUT_FACTOR.get(verdict, "not determined")
    if 0 < value < math.inf:
        return _worded(cell, "speedup", interval, floor=0, unit="×")
    if lower > 0:
        return f"at least {formatting.outwards(lower, 2, -1):,g}×"
    if upper < math.inf:
        return f"at most {formatting.outwards(upper, 2, 1):,g}×"
    return f"{'faster' if value else 'slower'} in these runs, too few for a bound"


def describe_factor(cell: xr.Dataset) -> Estimate:
    """Word a speed-up with its verdict. A slower level's is turned over: 4× is plainer than 0.25×.

    Examples
    --------
    >>> from plateaux import compare, event_times
    >>> times = event_times({"a": [100, 130, 175], "b": [400, 520, 700]})
    >>> describe_factor(compare(times, "condition").sel(condition="b")).value
    '4× slower'
    """
    verdict = cell["verdict"].item()
    if verdict == "slower":
        with np.errstate(divide="ignore"):
            limits = ("ci_bound", 1 / cell["speedup_ci"].values.ravel()[::-1])
            cell = cell.assign(speedup=1 / cell["speedup"].values, speedup_ci=limits)
    text = describe_speedup(cell)
    factor = text if isinstance(text, Estimate) else Estimate(text)
    if verdict not in ("faster", "slower"):
        return factor
    known = cell["speedup"] < math.inf or cell["speedup_ci"].min() > 0
    return Estimate(f"{factor.value} {verdict}" if known else verdict, factor.interval)


def describe_share(
    cell: xr.Dataset, name: str = "fraction_learned", *, interval: bool = True
) -> str:
    """Word a share or a probability as a percentage.

    Examples
    --------
    >>> from plateaux import event_times, summarize
    >>> describe_share(summarize(event_times([5, 7, 9, 9], learned=[1, 1, 1, 0])))
    '75% (95% CI 19% to 99.4%)'
    """
    return _worded(cell, name, interval, unit="%")


def describe(cell: xr.Dataset, name: str = "estimate", *, interval: bool = True) -> str:
    """Word any other estimate that has an interval, such as an ``exponent``.

    Examples
    --------
    >>> from plateaux import estimate
    >>> describe(estimate(xr.DataArray([1.0, 2.0, 3.0], dims="seed")))
    '2 (65.3% CI −0.484 to 4.48)'
    """
    return _worded(cell, name, interval)


def describe_p_value(p_value: float | xr.DataArray) -> str:
    """Word a p-value; there is none at the baseline.

    Examples
    --------
    >>> describe_p_value(0.0312), describe_p_value(1e-9)
    ('p = 0.031', 'p < 0.001')
    """
    p = float(p_value)
    if math.isnan(p):
        return "not tested"
    return f"p {'' if p < 0.001 else '= '}{formatting.p_value(p)}"


def _worded(
    cell: xr.Dataset,
    name: str,
    interval: bool,
    floor: float = -math.inf,
    unit: str = "",
    digits: int | None = None,
) -> str:
    def number(value: float) -> str:
        return formatting.percent(value) if unit == "%" else formatting.number(value) + unit

    value = _value(cell, name)
    if math.isnan(value):
        return _NO_RUNS if "n_runs" in cell and not cell["n_runs"].any() else "not determined"
    lower, upper = cell.variables[f"{name}_ci"].values.ravel().tolist()
    if digits:
        lower, upper = formatting.outwards(lower, digits, -1), formatting.outwards(upper, digits, 1)
    if value == math.inf and math.isfinite(lower):
        return f"at least {number(lower)}"
    if value == -math.inf and math.isfinite(upper):
        return f"at most {number(upper)}"
    if not interval or math.isinf(value):
        return number(value)
    if lower <= floor and upper == math.inf:
        return Estimate(number(value), "no interval from these runs")
    limits = (
        f"{number(lower)} or more" if upper == math.inf else f"{number(lower)} to {number(upper)}"
    )
    if unit == "×" and lower == 0:
        limits = f"{number(upper)} or less"
    allowed_for = cell.get("reliable", True) or _falls_short(cell, name)
    caveat = "" if allowed_for else ", if the values are not skewed"
    return Estimate(number(value), f"{_level(cell, name)} {limits}{caveat}")


def _value(cell: xr.Dataset, name: str) -> float:
    if name not in cell:
        raise ValueError(f"The result has no {name!r}, only {list(cell)}.")
    if cell.variables[name].size != 1:
        raise ValueError(f"Select one cell first; {name!r} has {dict(cell[name].sizes)}.")
    return float(cell.variables[name].values.item())


def _falls_short(cell: xr.Dataset, name: str) -> bool:
    return _value(cell, f"{name}_confidence") < cell.attrs.get("confidence_level", 0.95) - 1e-9


def _level(cell: xr.Dataset, name: str) -> str:
    return f"{math.floor(_value(cell, f'{name}_confidence') * 1000 + 1e-6) / 10:g}% CI"
