"""One cell of a result in words, with bounds said as bounds."""

import math
from collections.abc import Callable

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.cells import cells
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

    def with_test(self, p_value: str) -> str:
        """Return what a sentence puts in brackets: the interval, if there is one, and a p-value."""
        return f"{self.interval}, {p_value}" if self.interval else p_value


def describe(cell: xr.Dataset, name: str = "estimate", *, interval: bool = True) -> Estimate:
    """Word any estimate that has an interval, such as an ``exponent``.

    Parameters
    ----------
    cell
        A result, selected down to one condition.
    name
        Its variable, which comes with ``_ci`` and ``_confidence``.
    interval
        Whether to add the interval, at the level that it really has.

    Examples
    --------
    >>> import xarray as xr
    >>> from plateaux import estimate
    >>> describe(estimate(xr.DataArray([1.0, 2.0, 3.0], dims="seed")))
    '2 (65.3% CI −0.484 to 4.48)'
    """
    return _worded(cell, name, interval, formatting.number)


def describe_time(
    cell: xr.Dataset, name: str = "median_time", *, interval: bool = True
) -> Estimate:
    """Word a time in one cell of `summarize`, as `describe` does.

    Its limits are rounded outwards to three digits. From a million on, so is the time itself.

    Examples
    --------
    >>> from plateaux import event_times, summarize
    >>> describe_time(summarize(event_times([21_871, 23_500, 30_129])))
    '23,500 (75% CI 21,800 to 30,200)'
    >>> describe_time(summarize(event_times([20_000] * 3, learned=False)))
    'not reached by step 20,000'
    """
    if 0 < _value(cell, "n_diverged") == _value(cell, "n_runs"):
        return Estimate("never: every run diverged")
    if _value(cell, name) == math.inf:
        horizon = _value(cell, result_name(cell, "horizon"))
        unit = cell.attrs.get("time_unit", "step")
        return Estimate(f"not reached by {describe_moment(horizon, unit)}")
    least = -math.inf if cell.attrs.get("quantity") == "delay" else 0
    return _worded(cell, name, interval, formatting.number, least, digits=3)


def describe_moment(time: float | xr.DataArray, unit: str) -> str:
    """Word a point on a clock whose `unit` is a singular noun.

    Examples
    --------
    >>> describe_moment(20_000, "step"), describe_moment(285_081_600, "token")
    ('step 20,000', '285M tokens')
    """
    number = formatting.number(float(time))
    return f"{unit} {number}" if unit in _NUMBERED else f"{number} {unit}s"


def describe_speedup(cell: xr.Dataset, *, interval: bool = True) -> Estimate:
    """Word the speed-up in one cell of `compare`, or say why it has none.

    Examples
    --------
    >>> from plateaux import compare, event_times
    >>> times = event_times({"a": [400, 520, 700], "b": [100, 130, 175]})
    >>> describe_speedup(compare(times, "condition").sel(condition="b"))
    '4× (95% CI 2.12× to 7.55×)'
    """
    value, (lower, upper) = _value(cell, "speedup"), limits(cell, "speedup")
    if math.isnan(lower):
        if cell.get("n_runs") == 0:
            return Estimate("no runs")
        return Estimate("not determined" if "term" in cell.coords else "no baseline runs")
    if math.isnan(_value(cell, "p_value")):
        return Estimate("baseline")
    if math.isnan(value):
        verdict = cell["verdict"].item() if "verdict" in cell else ""
        return Estimate(_WITHOUT_FACTOR.get(verdict, "not determined"))
    if 0 < value < math.inf:
        return _worded(cell, "speedup", interval, _factor, least=0)
    lower, upper = formatting.outwards(lower, upper, digits=2)
    if lower > 0:
        return Estimate(f"at least {lower:,g}×")
    if upper < math.inf:
        return Estimate(f"at most {upper:,g}×")
    return Estimate(f"{'faster' if value else 'slower'} in these runs, too few for a bound")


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
            inverse = ("ci_bound", 1 / cell["speedup_ci"].values.ravel()[::-1])
            cell = cell.assign(speedup=1 / cell["speedup"].values, speedup_ci=inverse)
    factor = describe_speedup(cell)
    if verdict not in ("faster", "slower"):
        return factor
    is_bounded = cell["speedup"] == math.inf and cell["speedup_ci"].min() > 0
    known = cell["speedup"] < math.inf or is_bounded
    return Estimate(f"{factor.value} {verdict}" if known else verdict, factor.interval)


def describe_share(
    cell: xr.Dataset, name: str = "fraction_learned", *, interval: bool = True
) -> Estimate:
    """Word a share or a probability as a percentage, as `describe` does.

    Examples
    --------
    >>> from plateaux import event_times, summarize
    >>> describe_share(summarize(event_times([5, 7, 9, 9], learned=[1, 1, 1, 0])))
    '75% (95% CI 19% to 99.4%)'
    """
    return _worded(cell, name, interval, formatting.percent)


def describe_shares(cell: xr.Dataset, *, horizon: bool = True) -> str:
    """Word the shares of a level and of its baseline that learned, in one cell of `compare`."""
    shares = [_value(cell, "fraction_of_level"), _value(cell, "fraction_of_baseline")]
    text = " against ".join(map(formatting.percent, shares))
    if horizon and "common_horizon" in cell and min(shares) < 1:
        unit = cell.attrs.get("time_unit", "step")
        text += f" by {describe_moment(cell['common_horizon'], unit)}"
    return text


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


def describe_range(values: xr.DataArray, unit: str = "") -> str:
    """Return ``0.1 to 0.2``, or the one value."""
    low, high = (formatting.three_digits(float(end)) + unit for end in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


def describe_all(result: xr.Dataset, unit: str = "") -> str:
    """Word a result of `estimate`: one condition with its interval, or the range of several."""
    values = result["estimate"]
    if values.count() != 1 or result["n_runs"].max() == 1:
        return describe_range(values, unit)
    text = describe(next(cells(result, values.notnull())).data)
    return Estimate(text.value + unit, text.interval)


def limits(cell: xr.Dataset, name: str) -> tuple[float, float]:
    """Return the interval of the variable `name` in one cell."""
    lower, upper = cell.variables[f"{name}_ci"].values.ravel().tolist()
    return lower, upper


def _factor(value: float) -> str:
    return f"{formatting.number(value)}×"


def _worded(
    cell: xr.Dataset,
    name: str,
    interval: bool,
    write: Callable[[float], str],
    least: float = -math.inf,
    digits: int | None = None,
) -> Estimate:
    """Word an estimate that cannot be below `least`, with its limits rounded to `digits`."""
    value = _value(cell, name)
    if math.isnan(value):
        is_empty = "n_runs" in cell and not cell["n_runs"].any()
        return Estimate("no runs" if is_empty else "not determined")
    lower, upper = limits(cell, name)
    if digits:
        lower, upper = formatting.outwards(lower, upper, digits)
    if value == math.inf and math.isfinite(lower):
        return Estimate(f"at least {write(lower)}")
    if value == -math.inf and math.isfinite(upper):
        return Estimate(f"at most {write(upper)}")
    if not interval or math.isinf(value):
        return Estimate(write(value))
    if lower <= least and upper == math.inf:
        return Estimate(write(value), "no interval from these runs")

    if upper == math.inf:
        span = f"{write(lower)} or more"
    elif name == "speedup" and lower == 0:
        span = f"{write(upper)} or less"
    else:
        span = f"{write(lower)} to {write(upper)}"
    level = _value(cell, f"{name}_confidence")
    # A level that was lowered for few runs has allowed for their skew already.
    if not cell.get("reliable", True) and level >= cell.attrs.get("confidence_level", 0.95) - 1e-9:
        span += ", if the values are not skewed"
    return Estimate(write(value), f"{formatting.confidence(level)} CI {span}")


def _value(cell: xr.Dataset, name: str) -> float:
    if name not in cell:
        raise ValueError(f"The result has no {name!r}, only {list(cell)}.")
    if cell.variables[name].size != 1:
        raise ValueError(f"Select one cell first; {name!r} has {dict(cell[name].sizes)}.")
    return float(cell.variables[name].values.item())
