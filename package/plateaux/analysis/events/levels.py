"""Whether two sets of runs get equally far, so that their times can be compared."""

import warnings

import numpy as np
import xarray as xr

from plateaux.analysis.events.detection import constants

_MEDIAN_ERROR = 1.858  # the standard error of a normal sample's median, in MAD / sqrt(n)


def ends_worse(times: xr.Dataset, other: xr.Dataset, dim: str = "seed") -> xr.DataArray:
    """Say whether the runs of `times` end materially worse than those of `other`.

    Each side is represented by the median ``final_level`` of its runs that learned, or of all its
    runs if none did. The shortfall must be more than a fifth of the way that `other` covers from
    its ``level_before``, and more than its own standard error. Without levels, as with a
    threshold, the answer is False.

    Examples
    --------
    >>> def arm(end):
    ...     run = {"critical_time": 100.0, "level_before": 2.3, "final_level": end}
    ...     return xr.Dataset(run, attrs={"direction": "down"}).expand_dims(seed=3)
    >>> bool(ends_worse(arm(1.5), arm(0.05))), bool(ends_worse(arm(1.65), arm(1.55)))
    (True, False)
    """
    if not all("final_level" in side and "level_before" in side for side in (times, other)):
        first, second = (side["critical_time"].count(dim) for side in (times, other))
        return xr.zeros_like(first + second, dtype=bool).rename("ends_worse")
    sign = -1 if times.attrs.get("direction") == "up" else 1
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN slice", RuntimeWarning)
        (end, error), (other_end, other_error) = (_end(side, dim) for side in (times, other))
        start = other["level_before"].median(dim).fillna(times["level_before"].median(dim))
    shortfall = sign * (end - other_end)
    material = shortfall > constants.MATERIAL_SHARE * abs(start - other_end)
    return (material & (shortfall > np.hypot(error, other_error))).rename("ends_worse")


def _end(times: xr.Dataset, dim: str) -> tuple[xr.DataArray, xr.DataArray]:
    """Return the median final level and its standard error."""
    learned = abs(times["critical_time"]) < np.inf
    levels = times["final_level"].where(learned | ~learned.any(dim))
    median = levels.median(dim)
    return median, _MEDIAN_ERROR * abs(levels - median).median(dim) / levels.count(dim) ** 0.5
