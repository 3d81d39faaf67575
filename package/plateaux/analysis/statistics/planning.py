"""How many seeds a study needs, judged from a pilot."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from plateaux.analysis.events.times import Times, as_times, seeds_pair
from plateaux.analysis.statistics.comparison import compare
from plateaux.analysis.statistics.results import Cells, Interval, error_rate, finished
from plateaux.analysis.statistics.survival import summarize
from plateaux.validate import as_names, require_dim, require_fraction, type_checked

__all__ = ["seeds_needed"]

_SMALLEST_PILOT = 3
_FEWEST_COMPARED = 3  # with two seeds a spread rests on one difference

Range = tuple[np.ndarray, np.ndarray, np.ndarray]  # a best guess, and its lower and upper limit


class _Pilot(NamedTuple):
    """An estimate with its limits, on a scale on which 0 is no difference."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    confidence: np.ndarray
    n: np.ndarray  # the seeds of the smaller arm; 0 at the baseline
    df: np.ndarray  # the degrees of freedom of the interval
    grid: np.ndarray  # the width that the gap between records gives an interval, on the log scale


@type_checked
def seeds_needed(
    times: Times,
    by: str | None = None,
    baseline: Any = None,
    *,
    across: str | Sequence[str] | None = None,
    precision: float | None = None,
    power: float | None = None,
    speedup: float | None = None,
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Say how many seeds a wanted precision or power takes, as a range.

    The pilot's interval gives the standard error σ of one seed, and an effect δ then takes
    ``(zσ / δ)²`` seeds, where z adds the normal scores of the level and of the power. A comparison
    takes a seed or two more, as its spread is estimated [1]_. The range, which is ours, allows for
    how little a small pilot knows of its spread, so plan for its upper part.

    Parameters
    ----------
    times
        The pilot: from `critical_time` or `event_times`, or runs that stopped at a criterion.
    by, baseline, across
        As for `compare`, to plan a comparison. With `across` it gives the seeds of each cell.
        Without them the plan is for the median time.
    precision
        The wanted half-width of the interval of the median or the speed-up: 0.1, the default, for
        a factor of 1.1 either way. A median's cannot be finer than the gap between records.
    power
        In place of `precision`: the wanted chance that `compare` finds a difference, such as 0.8.
    speedup
        The speed-up to find with that power. By default the difference that the pilot shows, with
        its uncertainty: the range is open if the pilot may show none.
    dim
        The dimension of the runs.
    confidence_level
        The level of the planned interval or test, and of the range.

    Returns
    -------
    xarray.Dataset
        ``seeds_needed`` for each condition, its range ``seeds_needed_ci``, and the pilot's
        ``n_runs``. It is inf if no number will do, and NaN at the baseline or, with a warning,
        where the pilot is too small or too short to tell.

    References
    ----------
    .. [1] Guenther (1981), "Sample size formulas for normal theory t tests", The American
       Statistician 35.

    Examples
    --------
    >>> import numpy as np
    >>> import plateaux as plx
    >>> pilot = plx.event_times(np.random.default_rng(1).lognormal(10, 0.5, size=40))
    >>> plan = plx.seeds_needed(pilot, precision=0.05)
    >>> bool(plan["seeds_needed_ci"][0] < 620 < plan["seeds_needed_ci"][1])  # 620 by theory
    True
    """
    alpha = error_rate(confidence_level)
    if by is None and any(one is not None for one in (baseline, across, power, speedup)):
        raise ValueError(
            "baseline, across, power and speedup plan a comparison; name its dimension in by."
        )
    goal = _goal(precision, power, speedup)
    times = as_times(times)
    require_dim(times, dim)
    untied = _untied(times, dim)
    if by is None:
        result = summarize(
            untied, statistics="median_time", dim=dim, confidence_level=confidence_level
        )
        pilot = _pilot(result, "median_time", result["n_runs"], np.inf, _grid(times, dim))
        seeds, known = _plan(pilot, goal, alpha, is_median=True)
    else:
        result = compare(
            untied, by, baseline, across=across, dim=dim, confidence_level=confidence_level
        )
        n, df = _seeds_compared(times, result, by, baseline, as_names(across or []), dim)
        pilot = _pilot(result, "speedup", n, df)
        seeds, known = _plan(pilot, goal, alpha, is_median=False)
        if list(goal) == ["power"]:  # A difference in shares has no speed-up to go by.
            order = _pilot(result, "probability_faster", n, df)
            by_order, order_known = _plan(order, goal, alpha, is_median=False)
            seeds, known = np.where(known, seeds, by_order), known | order_known
    if unknown := np.count_nonzero((pilot.n > 0) & ~known):
        warnings.warn(
            f"seeds_needed is NaN in {unknown} of {known.size} cells, where the pilot has fewer "
            f"than {_SMALLEST_PILOT} runs, too few that learned, or no spread; run more seeds, or "
            "for longer.",
            stacklevel=3,
        )
    best, least, most = seeds
    needed = Interval(best, least, most, 1 - alpha, "the pilot's interval, scaled as 1/√seeds")
    cells = Cells(result["n_runs"])
    n_runs = cells.rows(result["n_runs"].variable)
    plan = cells.dataset({"seeds_needed": needed.where(known), "n_runs": n_runs})
    return finished(plan, "seeds_needed", times, confidence_level, **goal)


def _plan(
    pilot: _Pilot, goal: dict[str, float], alpha: float, is_median: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best guess with its limits, and where the pilot can tell."""
    z_level = special.ndtri(1 - alpha / 2)
    z = z_level + special.ndtri(goal.get("power", 0.5))
    with np.errstate(divide="ignore", invalid="ignore"):
        sigma, least_sigma, most_sigma = _sigma(pilot, alpha, is_median)
        delta, least_delta, most_delta = _effect(pilot, goal)
        ratios = np.array([sigma / delta, least_sigma / most_delta, most_sigma / least_delta])
        seeds = (z * ratios) ** 2
        if not is_median:  # z²/2 for pairs, half as many for two samples, and fewer across cells
            seeds += z_level**2 / 2 * (pilot.n - 1) / pilot.df
    # The range of n runs holds their median with the chance 1 − 2 / 2ⁿ.
    fewest = np.ceil(np.log2(2 / alpha)) if is_median else _FEWEST_COMPARED
    bounded = np.isfinite([pilot.value, pilot.lower, pilot.upper]).all(axis=0)
    known = (pilot.n >= _SMALLEST_PILOT) & bounded & (pilot.upper > pilot.lower)
    return np.maximum(np.ceil(seeds), fewest), known


def _goal(precision: float | None, power: float | None, speedup: float | None) -> dict[str, float]:
    if power is None and speedup is None:
        precision = 0.1 if precision is None else precision
        require_fraction(precision, "precision", 0.1)
        return {"precision": precision}
    if precision is not None:
        raise ValueError("Ask for a precision or for power, not both.")
    power = 0.8 if power is None else power
    require_fraction(power, "power", 0.8)
    if speedup is None:
        return {"power": power}
    if not 0 < speedup < np.inf or speedup == 1:
        raise ValueError(
            f"speedup={speedup!r} must be a positive factor other than 1, such as 1.5."
        )
    return {"power": power, "speedup": float(speedup)}


def _pilot(result: xr.Dataset, name: str, n: Any, df: Any, grid: Any = 0) -> _Pilot:
    cells = Cells(result["n_runs"])
    arrays = [result[name], *result[f"{name}_ci"].transpose("ci_bound", ...)]
    arrays += [result[f"{name}_confidence"], n, df, grid]
    value, lower, upper, *rest = (cells.rows(xr.DataArray(array).variable) for array in arrays)
    estimates = np.array([value, lower, upper])
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = estimates - 0.5 if name == "probability_faster" else np.log(estimates)
    return _Pilot(*scaled, *rest)


def _seeds_compared(
    times: xr.Dataset, result: xr.Dataset, by: str, baseline: Any, across: list[str], dim: str
) -> tuple[xr.DataArray, xr.DataArray]:
    """Return the seeds in a cell of the smaller arm, and the degrees of freedom of all cells."""
    base = 0 if baseline is None else times[by].values.tolist().index(baseline)
    cells = times["critical_time"].notnull().any(dim).sum(across).clip(min=1)
    n = result["n_runs"] / cells
    n = n.clip(max=n.variable.isel({by: base})).where(result["p_value"].notnull(), 0)
    return n, (n - 1) * cells * (1 if seeds_pair(times, dim) else 2)


def _untied(times: xr.Dataset, dim: str) -> xr.Dataset:
    """Spread each time over the gap before its record, so that ties do not hide the spread."""
    times = times.sortby(dim)
    time = times["critical_time"]
    axis = time.get_axis_num(dim)
    rank = time.copy(data=time.values.argsort(axis, kind="stable").argsort(axis))
    share = (0.5 + rank * (np.sqrt(5) - 1) / 2) % 1  # golden steps: even over any ranks
    gap = times["resolution"].fillna(0).clip(max=time).where(np.isfinite(time), 0)
    return times.assign(critical_time=(time - share * gap).variable, resolution=0.0)


def _grid(times: xr.Dataset, dim: str) -> xr.DataArray:
    """Return the median width of the gaps between records, on the log scale."""
    time = times["critical_time"].compute()
    usable = (time > 0) & (time < np.inf)
    share = (times["resolution"].compute().fillna(0) / time).where(usable).clip(max=0.999)
    typical = share.where(usable.any(dim), 0).median(dim)
    return typical.copy(data=-np.log1p(-typical.values))


def _sigma(pilot: _Pilot, alpha: float, is_median: bool) -> Range:
    """Return the standard error that one seed would give, with limits from a gamma distribution.

    A median's interval is a sum of about z·√n gaps between order statistics, each nearly
    exponential. A comparison's is nearer to a standard deviation.
    """
    z = special.stdtrit(pilot.df, (1 + pilot.confidence) / 2)
    best = (pilot.upper - pilot.lower) / (2 * z) * np.sqrt(pilot.n)
    shape = z * np.sqrt(pilot.n) if is_median else pilot.df / 2
    low, high = (best * shape / special.gammaincinv(shape, p) for p in (1 - alpha / 2, alpha / 2))
    return best, low, high


def _effect(pilot: _Pilot, goal: dict[str, float]) -> Range:
    """Return the half-width to reach, or the size of the difference to find."""
    value, lower, upper = pilot.value, pilot.lower, pilot.upper
    if "precision" in goal:
        size = np.maximum(np.log1p(goal["precision"]) - pilot.grid / 2, 0)
        return size, size, size
    if "speedup" in goal:
        size = np.full_like(value, abs(np.log(goal["speedup"])))
        return size, size, size
    return np.abs(value), np.maximum(np.maximum(lower, -upper), 0), np.maximum(upper, -lower)
