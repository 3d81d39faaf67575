"""Let the runs that show a plateau speak for those whose own curves leave room for doubt."""

import numpy as np
import xarray as xr

from plateaux.analysis._arrays import quantiles
from plateaux.analysis.events.detection.metrics import Metric
from plateaux.analysis.events.detection.verdicts import CENSORED, LEARNED, NO_PLATEAU


def consult_other_runs(found: xr.Dataset, metric: Metric) -> None:
    """Judge by level the runs whose shape left room for doubt, if others show the plateau."""
    doubtful = found["by_shape"].values
    status, before, after, time, resolution = (
        found[name].values[..., 0]
        for name in ("status", "level_before", "level_after", "critical_time", "resolution")
    )
    learned = status == LEARNED
    if not doubtful.any() or not learned.any():
        return
    seed = found["by_shape"].get_axis_num("seed") if "seed" in found.dims else None
    # Other conditions may have another plateau, so they only vouch for a run that ends as they do.
    plateau, floor = _shared_levels(before, after, learned, None)
    low = after <= floor + (plateau - floor) / 10
    high = np.zeros_like(low)
    if seed is not None:
        own_plateau, own_floor = _shared_levels(before, after, learned, seed)
        shown = np.isfinite(own_plateau)
        plateau = np.where(shown, own_plateau, plateau)
        low = np.where(shown, after <= (own_plateau + own_floor) / 2, low)
        high = after > own_plateau - metric.least_fall(own_plateau)
    low &= after <= plateau - metric.least_fall(plateau)
    status[doubtful & low] = NO_PLATEAU
    status[doubtful & high] = CENSORED
    at_once = doubtful & low & (before <= (plateau + after) / 2)
    time[at_once] = found["first_time"].values[at_once]
    resolution[at_once] = np.maximum(time[at_once], 0)


def _shared_levels(
    before: np.ndarray, after: np.ndarray, learned: np.ndarray, axis: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the median levels of the learned runs along `axis`; NaN if their plateaus differ."""
    shape = [1 if axis in (None, i) else n for i, n in enumerate(before.shape)]
    before, after, learned = (
        x.reshape(1, -1) if axis is None else np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis])
        for x in (before, after, learned)
    )
    low, plateau, high = quantiles(before, learned, 0.25, 0.5, 0.75)
    witnesses = np.count_nonzero(learned, axis=1)
    waiting = ~learned & (np.abs(after - plateau[:, None]) <= plateau[:, None] / 10)
    enough = (witnesses >= max(3, learned.shape[1] / 20)) | (
        witnesses + waiting.sum(axis=1) >= learned.shape[1] / 4
    )
    plateau = np.where(enough & (high - low <= plateau / 5), plateau, np.nan)
    return plateau.reshape(shape), quantiles(after, learned, 0.5)[0].reshape(shape)
