"""How many seeds a study needs, judged from a pilot."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from plateaux.analysis._results import Cells, Interval, error_rate, finished, require_fraction
from plateaux.analysis.comparison import compare
from plateaux.analysis.events import Times, as_times
from plateaux.analysis.survival import summarize

__all__ = ["seeds_needed"]

_SMALLEST_PILOT = 3

Range = tuple[np.ndarray, np.ndarray, np.ndarray]  # a best guess, and its lower and upper limit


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
    options: dict[str, Any] = {"dim": dim, "confidence_level": confidence_level}
    untied = _untied(times, dim)
    if by is None:
        pilot, name = summarize(untied, **options), "median_time"
    else:
        pilot = compare(untied, by, baseline, **options)
        name = "probability_faster" if "power" in goal and speedup is None else "speedup"
    cells = Cells(pilot[name])
    n = runs = cells.rows(pilot["n_runs"].variable)
    wanted = n > 0
    if by is not None:
        n = cells.rows(
            np.minimum(
                pilot["n_runs"], pilot["n_runs"].sel({by: pilot.baseline}, drop=True)
            ).variable
        )
        wanted = cells.rows(pilot["p_value"].notnull().variable)
    value, level = (cells.rows(pilot[key].variable) for key in (name, f"{name}_confidence"))
    lower, upper = pilot[f"{name}_ci"].values.reshape(-1, 2).T
    z = special.ndtri(1 - alpha / 2)

    with np.errstate(divide="ignore", invalid="ignore"):
        width = upper - lower if name == "probability_faster" else np.log(upper / lower)
        spread = _spread(width, level, n, by is None, alpha)
        grid = cells.rows(_grid(times, pilot, by, dim).variable)
        if "precision" in goal:
            room = np.log1p(goal["precision"]) - grid / 2
            # The grid adds to a median's interval, but is only a floor under a speed-up's.
            target = np.where(room > 0, room if by is None else room + grid / 2, 0)
            effect: Range = (target, target, target)
        else:
            z += special.ndtri(goal["power"])
            effect = _effect(value, lower, upper, speedup)
        seeds = [(z * spread[i] / effect[j]) ** 2 for i, j in ((0, 0), (1, 2), (2, 1))]

    # Fewer runs than this allow no interval or test at the level asked for.
    fewest = (
        np.ceil(np.log2(2 / alpha)) if by is None else 1 + np.ceil(np.log(2 / alpha) / np.log(4))
    )
    best, least, most = np.maximum(np.ceil(seeds), fewest)
    known = wanted & (n >= _SMALLEST_PILOT) & np.isfinite(width) & (width > 0)
    if (unknown := np.count_nonzero(wanted & ~known)) > 0:
        warnings.warn(
            f"seeds_needed is NaN in {unknown} of {wanted.sum()} cells, where the pilot has fewer "
            f"than {_SMALLEST_PILOT} runs, or too few that learned; run more seeds, or for longer.",
            stacklevel=2,
        )
    needed = Interval(best, least, most, 1 - alpha, "the pilot's interval, scaled as 1/√seeds")
    result = cells.dataset({"seeds_needed": needed.where(known), "n_runs": runs})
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
    if not (isinstance(speedup, Real) and 0 < speedup < np.inf and speedup != 1):
        raise ValueError(
            f"speedup={speedup!r} must be a positive factor other than 1, such as 1.5."
        )
    return {"power": power, "speedup": float(speedup)}


def _untied(times: xr.Dataset, dim: str) -> xr.Dataset:
    """Spread each time over the gap before its record, so that ties do not hide the spread."""
    time = times["critical_time"]
    if dim not in time.dims:
        return times
    rank = time.copy(
        data=time.values.argsort(time.get_axis_num(dim), kind="stable").argsort(
            time.get_axis_num(dim)
        )
    )
    share = (0.5 + rank * (np.sqrt(5) - 1) / 2) % 1
    gap = np.minimum(times["resolution"].fillna(0), time).where(np.isfinite(time), 0)
    return times.assign(critical_time=time - share * gap, resolution=0.0)


def _grid(times: xr.Dataset, pilot: xr.Dataset, by: str | None, dim: str) -> xr.DataArray:
    """Return the width that the gap between records gives an interval, on the log scale."""
    time = times["critical_time"]
    usable = np.isfinite(time) & (time > 0)
    share = (times["resolution"] / time).where(usable).clip(max=0.999)
    gap = -np.log1p(-share.where(usable.any(dim), 0).median(dim).fillna(0))
    return gap if by is None else gap + gap.sel({by: pilot.baseline}, drop=True)


def _spread(
    width: np.ndarray, level: np.ndarray, n: np.ndarray, median: bool, alpha: float
) -> Range:
    """Return the standard error that one seed would give.

    A median's interval is a sum of about z·√n gaps between order statistics, each nearly
    exponential. A comparison's is nearer to a standard deviation.
    """
    z = special.ndtri((1 + level) / 2)
    best = width / (2 * z) * np.sqrt(n)
    shape = z * np.sqrt(n) if median else n / 2
    low, high = (best * shape / special.gammaincinv(shape, p) for p in (1 - alpha / 2, alpha / 2))
    return best, low, high


def _effect(
    value: np.ndarray, lower: np.ndarray, upper: np.ndarray, speedup: float | None
) -> Range:
    """Return the size of the difference to find: the one given, or the pilot's probability."""
    if speedup is not None:
        size = np.full_like(value, abs(np.log(speedup)))
        return size, size, size
    least = np.maximum(np.maximum(lower - 0.5, 0.5 - upper), 0)
    return np.abs(value - 0.5), least, np.maximum(upper - 0.5, 0.5 - lower)
