"""Whether two sets of runs get equally far, so that their times can be compared."""

import numpy as np
import xarray as xr

from plateaux.analysis._arrays import quantiles, ratio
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
    (start, end, error), (other_start, other_end, other_error) = (
        _medians(side, dim) for side in (times, other)
    )
    shortfall = sign * (end - other_end)
    way = abs(other_start.fillna(start) - other_end)
    worse = (shortfall > constants.MATERIAL_SHARE * way) & (
        shortfall > np.hypot(error, other_error)
    )
    labels = {name: times[name].variable for name in worse.dims if name in times.coords}
    return xr.DataArray(worse, labels, name="ends_worse")


def _medians(times: xr.Dataset, dim: str) -> list[xr.Variable]:
    """Return the median level before, the median final level, and the standard error of that."""
    cells = {name: size for name, size in times["critical_time"].sizes.items() if name != dim}
    time, before, final = (
        times[name].variable.transpose(*cells, dim).values.reshape(-1, times.sizes[dim])
        for name in ("critical_time", "level_before", "final_level")
    )
    learned = np.isfinite(time)
    counted = (learned | ~learned.any(axis=1, keepdims=True)) & ~np.isnan(final)
    (start,), (end,) = quantiles(before, ~np.isnan(before), 0.5), quantiles(final, counted, 0.5)
    (deviation,) = quantiles(abs(final - end[:, None]), counted, 0.5)
    error = _MEDIAN_ERROR * ratio(deviation, np.sqrt(counted.sum(axis=1)))
    return [
        xr.Variable(tuple(cells), x.reshape(tuple(cells.values()))) for x in (start, end, error)
    ]
