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
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    confidence: np.ndarray
    runs: np.ndarray
    n: np.ndarray  # the seeds of the smaller arm; 0 at the baseline
    freedom: np.ndarray  # the degrees of freedom of the interval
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
    (zσ / δ)² seeds, where z adds the normal scores of the level and of the power. A comparison
    takes a seed or two more, as its spread is estimated (Guenther, 1981, "Sample size formulas for
    normal theory t tests", The American Statistician 35). The range, which is our own, allows for
    how little a small pilot knows of its spread, so plan for its upper part.

    Parameters
    ----------
    times, dim, confidence_level
        The pilot, as for `summarize`. The level is that of the planned interval or test, and of
        the range.
    by, baseline, across
        As for `compare`, to plan a comparison. Without them the plan is for the median time.
    precision
        The wanted half-width of the interval of the median or the speed-up: 0.1, the default, for
        a factor of 1.1 either way. A median's cannot be finer than the gap between records.
    power
        In place of `precision`: the wanted chance that `compare` finds a difference, such as 0.8.
    speedup
        The speed-up to find with that power. By default the difference that the pilot shows, with
        its uncertainty: the range is open if the pilot may show none.

    Returns
    -------
    xarray.Dataset
        ``seeds_needed`` for each condition, its range ``seeds_needed_ci``, and the pilot's
        ``n_runs``. It is inf if no number will do, and NaN at the baseline or, with a warning,
        where the pilot is too small or too short to tell.

    Examples
    --------
    >>> from plateaux import event_times
    >>> pilot = event_times(np.random.default_rng(1).lognormal(10, 0.5, size=40))
    >>> plan = seeds_needed(pilot, precision=0.05)
    >>> bool(plan["seeds_needed_ci"][0] < 620 < plan["seeds_needed_ci"][1])  # 620 by theory
    True
    """
    alpha = error_rate(confidence_level)
    goal = _goal(by, baseline if across is None else across, precision, power, speedup)
    times = as_times(times)
    require_dim(times, dim)
    cells, pilots = _pilots(times, by, baseline, across, dim, confidence_level)
    pilot, *others = pilots
    (best, least, most), known = _plan(
        pilot, goal, alpha, "median_time" if by is None else "speedup"
    )
    if "power" in goal and speedup is None:  # A difference in shares has no speed-up to go by.
        by_order, ranked = _plan(others[0], goal, alpha, "probability_faster")
        best, least, most = np.where(known, [best, least, most], by_order)
        known |= ranked
    if unknown := np.count_nonzero((pilot.n > 0) & ~known):
        warnings.warn(
            f"seeds_needed is NaN in {unknown} of {known.size} cells, where the pilot has fewer "
            f"than {_SMALLEST_PILOT} runs, too few that learned, or no spread; run more seeds, or "
            "for longer.",
            stacklevel=3,
        )
    needed = Interval(best, least, most, 1 - alpha, "the pilot's interval, scaled as 1/√seeds")
    result = cells.dataset({"seeds_needed": needed.where(known), "n_runs": pilot.runs})
    return finished(result, "seeds_needed", times, confidence_level, **goal)


def _plan(
    pilot: _Pilot, goal: dict[str, float], alpha: float, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best guess with its limits, and where the pilot can tell."""
    median, level = name == "median_time", special.ndtri(1 - alpha / 2)
    z = level + special.ndtri(goal.get("power", 0.5))
    with np.errstate(divide="ignore", invalid="ignore"):
        centred = np.array(pilot[:3]) - 0.5 if name == "probability_faster" else np.log(pilot[:3])
        width = centred[2] - centred[1]
        spread, effect = _spread(width, pilot, median, alpha), _effect(centred, pilot, goal)
        seeds = np.array([(z * spread[i] / effect[j]) ** 2 for i, j in ((0, 0), (1, 2), (2, 1))])
        if not median:  # z²/2 for pairs, half as many for two samples, and fewer across cells
            seeds += level**2 / 2 * (pilot.n - 1) / pilot.freedom
    fewest = np.ceil(np.log2(2 / alpha)) if median else _FEWEST_COMPARED
    known = (pilot.n >= _SMALLEST_PILOT) & np.isfinite(width + centred[0]) & (width > 0)
    return np.maximum(np.ceil(seeds), fewest), known


def _goal(by: Any, baseline: Any, precision: Any, power: Any, speedup: Any) -> dict[str, float]:
    if by is None and not (baseline is None and power is None and speedup is None):
        raise ValueError(
            "baseline, across, power and speedup plan a comparison; name its dimension in by."
        )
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


def _pilots(
    times: xr.Dataset, by: str | None, baseline: Any, across: Any, dim: str, level: float
) -> tuple[Cells, list[_Pilot]]:
    """Estimate the median, or else the speed-up and the chance to be first, from untied times."""
    untied = _untied(times, dim)
    if by is None:
        names, grid = ["median_time"], _grid(times, dim)
        result = summarize(untied, statistics=names, dim=dim, confidence_level=level)
        n = result["n_runs"]
        freedom = xr.full_like(n, np.inf, float)
    else:
        names = ["speedup", "probability_faster"]
        result = compare(untied, by, baseline, across=across, dim=dim, confidence_level=level)
        base = {by: 0 if baseline is None else times[by].values.tolist().index(baseline)}
        has_runs = times["critical_time"].notnull().any(dim)
        count = has_runs.sum(as_names(across or [])).clip(min=1)
        n = result["n_runs"] / count
        n = n.clip(max=n.variable.isel(base)).where(result["p_value"].notnull(), 0)
        freedom = (n - 1) * count * (1 if seeds_pair(times, dim) else 2)
        grid = xr.zeros_like(n)
    cells, pilots = Cells(result["n_runs"]), []
    for name in names:
        limits = [result[f"{name}_ci"].isel(ci_bound=side) for side in (0, 1)]
        arrays = (result[name], *limits, result[f"{name}_confidence"], result["n_runs"])
        pilots.append(_Pilot._make(cells.rows(x.variable) for x in (*arrays, n, freedom, grid)))
    return cells, pilots


def _untied(times: xr.Dataset, dim: str) -> xr.Dataset:
    """Spread each time over the gap before its record, so that ties do not hide the spread."""
    times = times.sortby(dim)
    time = times["critical_time"]
    axis = time.get_axis_num(dim)
    rank = time.copy(data=time.values.argsort(axis, kind="stable").argsort(axis))
    share = (0.5 + rank * (np.sqrt(5) - 1) / 2) % 1  # even over any stretch of ranks
    gap = times["resolution"].fillna(0).clip(max=time).where(np.isfinite(time), 0)
    return times.assign(critical_time=(time - share * gap).variable, resolution=0.0)


def _grid(times: xr.Dataset, dim: str) -> xr.DataArray:
    time = times["critical_time"].compute()
    usable = (time > 0) & (time < np.inf)
    share = (times["resolution"].compute().fillna(0) / time).where(usable).clip(max=0.999)
    typical = share.where(usable.any(dim), 0).median(dim)
    return typical.copy(data=-np.log1p(-typical.values))


def _spread(width: np.ndarray, pilot: _Pilot, median: bool, alpha: float) -> Range:
    """Return the standard error that one seed would give.

    A median's interval is a sum of about z·√n gaps between order statistics, each nearly
    exponential. A comparison's is nearer to a standard deviation.
    """
    z = special.stdtrit(pilot.freedom, (1 + pilot.confidence) / 2)
    best = width / (2 * z) * np.sqrt(pilot.n)
    shape = z * np.sqrt(pilot.n) if median else pilot.freedom / 2
    low, high = (best * shape / special.gammaincinv(shape, p) for p in (1 - alpha / 2, alpha / 2))
    return best, low, high


def _effect(centred: np.ndarray, pilot: _Pilot, goal: dict[str, float]) -> Range:
    """Return the half-width to reach, or the size of the difference to find.

    `centred` is the pilot's estimate with its limits, on a scale where 0 is no difference.
    """
    value, lower, upper = centred
    if "precision" in goal:
        size = np.maximum(np.log1p(goal["precision"]) - pilot.grid / 2, 0)
        return size, size, size
    if "speedup" in goal:
        size = np.full_like(value, abs(np.log(goal["speedup"])))
        return size, size, size
    return np.abs(value), np.maximum(np.maximum(lower, -upper), 0), np.maximum(upper, -lower)
