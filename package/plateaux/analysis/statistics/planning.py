"""How many seeds a study needs, judged from a pilot."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from plateaux.analysis.events.times import Times, as_times
from plateaux.analysis.statistics.comparison import compare
from plateaux.analysis.statistics.inference.gehan import PAIRED_FROM
from plateaux.analysis.statistics.inference.results import Cells, Interval, error_rate, finished
from plateaux.analysis.statistics.survival import summarize
from plateaux.validate import require_dim, require_fraction, type_checked

__all__ = ["seeds_needed"]

_SMALLEST_PILOT = 3

Range = tuple[np.ndarray, np.ndarray, np.ndarray]  # a best guess, and its lower and upper limit


class _Pilot(NamedTuple):
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    confidence: np.ndarray
    runs: np.ndarray
    n: np.ndarray  # the runs of the smaller arm; 0 at the baseline
    grid: np.ndarray  # the width that the gap between records gives an interval, on the log scale


@type_checked
def seeds_needed(
    times: Times,
    by: str | None = None,
    baseline: Any = None,
    *,
    precision: float | None = None,
    power: float | None = None,
    speedup: float | None = None,
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Say how many seeds a wanted precision or power takes, as a range.

    The width of the pilot's interval is taken to shrink as 1/√seeds. The range allows for how
    little a small pilot knows of its own spread, so plan for its upper part.

    Parameters
    ----------
    times, dim, confidence_level
        The pilot, as for `summarize`. The level is that of the planned interval or test, and of
        the range.
    by, baseline
        As for `compare`, to plan a comparison. Without them the plan is for the median time.
    precision
        The wanted half-width of the interval of the median or the speed-up: 0.1, the default, for
        a factor of 1.1 either way. It cannot be finer than the gap between records.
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
    goal = _goal(by, baseline, precision, power, speedup)
    times = as_times(times)
    require_dim(times, dim)
    observed = "power" in goal and speedup is None
    name = "probability_faster" if observed else "speedup" if by else "median_time"
    cells, pilot = _pilot(times, name, by, baseline, dim, confidence_level)
    z = special.ndtri(1 - alpha / 2) + special.ndtri(goal.get("power", 0.5))
    with np.errstate(divide="ignore", invalid="ignore"):
        width = pilot.upper - pilot.lower if observed else np.log(pilot.upper / pilot.lower)
        spread, effect = _spread(width, pilot, by is None, alpha), _effect(pilot, goal, by is None)
        seeds = [(z * spread[i] / effect[j]) ** 2 for i, j in ((0, 0), (1, 2), (2, 1))]

    # Fewer runs than this allow no interval or test at the level asked for.
    fewest = np.ceil(np.log2(2 / alpha) if by is None else 1 + np.log2(2 / alpha) / 2)
    best, least, most = np.maximum(np.ceil(seeds), fewest)
    if by is not None:  # so small a pilot cannot show how much pairing will save
        least = np.where(pilot.n < PAIRED_FROM, fewest, least)
    known = (pilot.n >= _SMALLEST_PILOT) & np.isfinite(width) & (width > 0)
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


def _goal(by: Any, baseline: Any, precision: Any, power: Any, speedup: Any) -> dict[str, float]:
    if by is None and not (baseline is None and power is None and speedup is None):
        raise ValueError("baseline, power and speedup plan a comparison; name its dimension in by.")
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


def _pilot(
    times: xr.Dataset, name: str, by: str | None, baseline: Any, dim: str, level: float
) -> tuple[Cells, _Pilot]:
    """Estimate `name` from the pilot, as if its times were known exactly."""
    untied, grid = _untied(times, dim), _grid(times, dim)
    if by is None:
        result = summarize(untied, statistics=name, dim=dim, confidence_level=level)
        n = result["n_runs"]
    else:
        result = compare(untied, by, baseline, dim=dim, confidence_level=level)
        base = {by: 0 if baseline is None else times[by].values.tolist().index(baseline)}
        n = result["n_runs"].clip(max=result["n_runs"].variable.isel(base))
        n, grid = n.where(result["p_value"].notnull(), 0), grid + grid.variable.isel(base)
    cells = Cells(result[name])
    lower, upper = (result[f"{name}_ci"].isel(ci_bound=side) for side in (0, 1))
    arrays = (result[name], lower, upper, result[f"{name}_confidence"], result["n_runs"], n, grid)
    return cells, _Pilot._make(cells.rows(array.variable) for array in arrays)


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
    z = special.ndtri((1 + pilot.confidence) / 2)
    best = width / (2 * z) * np.sqrt(pilot.n)
    shape = z * np.sqrt(pilot.n) if median else pilot.n / 2
    low, high = (best * shape / special.gammaincinv(shape, p) for p in (1 - alpha / 2, alpha / 2))
    return best, low, high


def _effect(pilot: _Pilot, goal: dict[str, float], median: bool) -> Range:
    """Return the half-width to reach, or the size of the difference to find."""
    if "precision" in goal:
        # The grid adds to a median's interval, but is only a floor under a speed-up's.
        half = np.log1p(goal["precision"])
        size = np.where(half > pilot.grid / 2, half - median * pilot.grid / 2, 0)
        return size, size, size
    if "speedup" in goal:
        size = np.full_like(pilot.value, abs(np.log(goal["speedup"])))
        return size, size, size
    least = np.maximum(np.maximum(pilot.lower - 0.5, 0.5 - pilot.upper), 0)
    return np.abs(pilot.value - 0.5), least, np.maximum(pilot.upper - 0.5, 0.5 - pilot.lower)
