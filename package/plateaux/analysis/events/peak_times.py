"""When a measure that rises and falls again, such as the sharpness or a norm, is at its peak."""

import math

import numpy as np
import xarray as xr
from scipy import special

from plateaux.analysis._arrays import at
from plateaux.analysis._rows import Rows, by_rows, label_rows, only_curve
from plateaux.analysis.events.detection.bins import median_of_three
from plateaux.analysis.events.detection.metrics import bounded
from plateaux.analysis.events.detection.records import watched
from plateaux.analysis.events.outcomes import as_outcomes
from plateaux.validate import type_checked

# A peak stands this share of the curve's range above both sides, or it is a ripple.
LEAST_PROMINENCE = 0.05
# Noise is told from shape on windows of up to this share of the records.
_WIDEST = 1 / 20
_MOST_RECORDS = 2**20  # A longer run is averaged first: a millionth of it is a mere spike.
_POSITIONS = 27  # at which a window is placed, for each of its own widths
_FEWEST_RECORDS = 25  # with fewer, most bends are the curve's own, so the smaller ones must serve
_ENOUGH_BENDS = 2000  # to give the noise within 3%


@type_checked
def peak_time(
    curves: xr.DataArray | xr.Dataset, *, clock: xr.DataArray | str | None = None
) -> xr.Dataset:
    """Find, in each run, when a measure peaks.

    The peak is the record that stands highest above the lower levels on both of its sides, so a
    high start does not count, and nor does a spike of one record. Noisy curves are averaged over
    1, 3, 9, ... records, and the width that shows the peak most surely is taken. With n records
    and noise σ at that width, the peak must stand out by 2σ√(2 ln n), which is twice the universal
    threshold of Donoho and Johnstone, and by 5% of the curve's range. A run that only rises or only
    falls is ``censored``. For a trough, pass ``-curves``. A run of over a million records is
    first averaged down to that many.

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

    References
    ----------
    Donoho, D. L. and Johnstone, I. M. (1994). Ideal spatial adaptation by wavelet shrinkage.
    *Biometrika* 81, 425–455. The rule as a whole is our own.

    Examples
    --------
    >>> step = np.arange(1, 101) * 10
    >>> norm = [step * np.exp(-step / 300), np.sqrt(step)]
    >>> peak_time(xr.DataArray(norm, {"seed": [0, 1], "time": step}))["critical_time"].values
    array([300.,  inf])
    """
    data, curves = curves, only_curve(curves, "weight_norm")
    attrs = {"metric": str(curves.name or "value"), "direction": "up", "rule": "at the peak"}
    return as_outcomes(label_rows(by_rows(_of_rows, curves), curves), data, attrs, clock)


def _of_rows(rows: Rows) -> dict[str, np.ndarray]:
    logged, facts = watched(rows)
    time, resolution, level = np.full((3, len(logged)), np.nan)
    # Runs that were logged at the same steps are searched together.
    grids: dict[bytes, list[int]] = {}
    for run, pattern in enumerate(np.packbits(logged, axis=1)):
        grids.setdefault(pattern.tobytes(), []).append(run)
    for runs in map(np.array, grids.values()):
        columns = np.flatnonzero(logged[runs[0]])
        if len(columns) >= 3:
            size = math.ceil(len(columns) / _MOST_RECORDS)
            block, level[runs] = _peaks(_block_means(rows.values, runs, columns, size))
            record = block * size + size // 2
            time[runs], previous = rows.step_at(
                runs * logged.shape[1] + columns[record - [[0], [1]]]
            )
            resolution[runs] = time[runs] - previous
    time[np.isnan(level)] = resolution[np.isnan(level)] = np.nan
    return facts | {"critical_time": time, "resolution": resolution, "peak_level": level}


def _block_means(
    values: np.ndarray, runs: np.ndarray, columns: np.ndarray, size: int
) -> np.ndarray:
    """Return the means of every `size` of these `columns`, for these `runs`."""
    if (len(runs), len(columns)) != values.shape:
        values = values[runs].take(columns, axis=1)
    whole_blocks = bounded(values[:, : len(columns) - len(columns) % size])
    return whole_blocks.reshape(len(runs), -1, size).mean(axis=2) if size > 1 else whole_blocks


def _peaks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the record and the level of each row's peak; the level is NaN if it has none."""
    runs, length = values.shape
    despiked = values.copy()
    despiked[:, 1:-1] = median_of_three(values[:, :-2], values[:, 1:-1], values[:, 2:])
    extent = np.ptp(despiked, axis=1)
    raw_means, means = _MovingMeans(values), _MovingMeans(despiked)
    widths = 3 ** np.arange(1 + int(np.log(max(_WIDEST * length, 1)) / np.log(3)))

    record, level = np.zeros(runs, int), np.full(runs, np.nan)
    surest, noise = np.zeros(runs), np.zeros(runs)
    for width in widths[::-1]:  # what wanders over a long window is noise in a short one too
        noise = np.hypot(noise, _noise(raw_means, width, length))
        margin = 2 * np.sqrt(2 * np.log(length)) * noise
        if (extent - margin <= surest).all():  # no narrower window can do better
            break
        stride = max(1, width // _POSITIONS)
        mean = means(width, slice(0, length - width + 1, stride))
        before = np.minimum.accumulate(mean, axis=1)
        after = np.minimum.accumulate(mean[:, ::-1], axis=1)[:, ::-1]
        prominence = mean - np.maximum(before, after, out=before)
        top, height = prominence.argmax(axis=1), prominence.max(axis=1)
        better = (height - margin > surest) & (height > LEAST_PROMINENCE * extent)
        if width == 1:  # the median has flattened the top
            top = top + at(values, top[:, None] + np.arange(3)).argmax(axis=1)
            mean = values
        surest[better] = (height - margin)[better]
        record[better], level[better] = top[better] * stride + width // 2, at(mean, top)[better]
    return record, level


class _MovingMeans:
    """The means of windows of any width, from one running sum."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.sums = np.zeros((len(values), values.shape[1] + 1))
        np.subtract(values, values[:, :1], out=self.sums[:, 1:])  # an offset would cost digits
        self.sums.cumsum(axis=1, out=self.sums)

    def __call__(self, width: int, starts: slice) -> np.ndarray:
        if width == 1:
            return self.values[:, starts]
        totals = self.sums[:, width:][:, starts] - self.sums[:, starts]
        return self.values[:, :1] + totals / width


def _noise(means: _MovingMeans, width: int, length: int) -> np.ndarray:
    """Return the standard deviation of a moving mean, from its second differences."""
    count = length - 3 * width + 1
    stride = max(1, width // _POSITIONS, count // _ENOUGH_BENDS)
    a, b, c = (means(width, slice(i * width, i * width + count, stride)) for i in range(3))
    share = 0.4 if length - width + 1 < _FEWEST_RECORDS else 0.75
    # A second difference of normal noise has 1 + 4 + 1 times its variance.
    typical_bend = special.ndtri((1 + share) / 2) * np.sqrt(6)
    return np.quantile(np.abs(a - 2 * b + c), share, axis=1) / typical_bend
