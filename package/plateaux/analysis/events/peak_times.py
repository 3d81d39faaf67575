"""When a measure that rises and falls again, such as the sharpness or a norm, is at its peak."""

import numpy as np
import xarray as xr
from scipy import special

from plateaux.analysis._arrays import at
from plateaux.analysis._rows import Rows, by_rows, only_curve
from plateaux.analysis.events.detection.bins import median_of_three
from plateaux.analysis.events.detection.metrics import bounded
from plateaux.analysis.events.detection.records import at_own_steps, watched
from plateaux.analysis.events.outcomes import as_outcomes
from plateaux.validate import type_checked

# A peak stands this share of the curve's range above both sides, or it is a ripple.
LEAST_PROMINENCE = 0.05
# Noise is told from shape on windows of up to this share of the records.
_WIDEST = 1 / 20
_FEWEST_RECORDS = 25  # with fewer, most bends are the curve's own, so the smaller ones must serve


@type_checked
def peak_time(
    curves: xr.DataArray | xr.Dataset, *, clock: xr.DataArray | str | None = None
) -> xr.Dataset:
    """Find, in each run, when a measure peaks.

    The peak is the record that stands highest above the lower levels on both of its sides, so a
    high start does not count, and nor does a spike of one record. Noisy curves are averaged over
    1, 3, 9, ... records, and the width that shows the peak most surely is taken. The noise must
    not explain it: the margin is the universal threshold of Donoho and Johnstone (1994, Biometrika
    81). A run that only rises or only falls is ``censored``. For a trough, pass ``-curves``.

    Parameters
    ----------
    curves
        Values over ``time``; every other dimension passes through. NaN means not logged. Of a
        dataset, the only variable or else ``weight_norm`` is taken.
    clock
        A running total in whose unit the times are given, as in `critical_time`.

    Returns
    -------
    xarray.Dataset
        Times, which every statistic and `delay` take: ``critical_time``, ``status`` (``learned``
        where there is a peak), ``last_time`` and ``resolution``; and the ``peak_level``.

    Examples
    --------
    >>> step = np.arange(1, 101) * 10
    >>> norm = [step * np.exp(-step / 300), np.sqrt(step)]
    >>> peak_time(xr.DataArray(norm, {"seed": [0, 1], "time": step}))["critical_time"].values
    array([300.,  inf])
    """
    data, curves = curves, only_curve(curves, "weight_norm")
    attrs = {"metric": str(curves.name or "value"), "direction": "up", "rule": "at the peak"}
    return as_outcomes(by_rows(_of_rows, curves), data, attrs, clock)


def _of_rows(rows: Rows) -> dict[str, np.ndarray]:
    logged, facts = watched(rows)
    time, resolution, level = np.full((3, len(logged)), np.nan)
    grids: dict[bytes, list[int]] = {}
    for run, pattern in enumerate(np.packbits(logged, axis=1)):
        grids.setdefault(pattern.tobytes(), []).append(run)
    for runs in grids.values():
        times = rows.time[logged[runs[0]]]
        if len(times) >= 3:
            record, level[runs] = _peaks(bounded(rows.values[runs][:, logged[runs[0]]]))
            time[runs] = np.where(np.isnan(level[runs]), np.nan, times[record])
            resolution[runs] = time[runs] - times[record - 1]
    found = {"critical_time": time, "resolution": resolution, "peak_level": level}
    return at_own_steps(rows, logged, facts | found)


def _peaks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the record and the level of each row's peak; the level is NaN if it has none."""
    runs, length = values.shape
    despiked = values.copy()
    despiked[:, 1:-1] = median_of_three(values[:, :-2], values[:, 1:-1], values[:, 2:])
    ripple = LEAST_PROMINENCE * np.ptp(despiked, axis=1)
    widths = 3 ** np.arange(1 + int(np.log(max(_WIDEST * length, 1)) / np.log(3)))

    record, level = np.zeros(runs, int), np.full(runs, np.nan)
    surest, noise = np.full(runs, -np.inf), np.zeros(runs)
    for width in widths[::-1]:  # what wanders over a long window is noise in a short one too
        noise = np.hypot(noise, _noise(_moving_mean(values, width), width))
        mean = _moving_mean(despiked, width)
        before = np.minimum.accumulate(mean, axis=1)
        after = np.minimum.accumulate(mean[:, ::-1], axis=1)[:, ::-1]
        prominence = mean - np.maximum(before, after)
        top, height = prominence.argmax(axis=1), prominence.max(axis=1)
        sure = height - 2 * np.sqrt(2 * np.log(length)) * noise
        better = (sure > np.maximum(surest, 0)) & (height > ripple)
        if width == 1:  # the median has flattened the top
            top = top + at(values, top[:, None] + np.arange(3)).argmax(axis=1)
            mean = values
        surest[better] = sure[better]
        record[better], level[better] = top[better] + width // 2, at(mean, top)[better]
    return record, level


def _moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    if width == 1:
        return values
    sums = np.cumsum(np.pad(values - values[:, :1], [(0, 0), (1, 0)]), axis=1)
    return values[:, :1] + (sums[:, width:] - sums[:, :-width]) / width


def _noise(mean: np.ndarray, width: int) -> np.ndarray:
    """Return the standard deviation of a moving `mean`, from its second differences."""
    bends = np.abs(mean[:, : -2 * width] - 2 * mean[:, width:-width] + mean[:, 2 * width :])
    share = 0.4 if mean.shape[1] < _FEWEST_RECORDS else 0.75
    # A second difference of normal noise has 1 + 4 + 1 times its variance.
    return np.quantile(bends, share, axis=1) / (special.ndtri((1 + share) / 2) * np.sqrt(6))
