"""The peak of each run's coherence."""

import numpy as np
import xarray as xr
from scipy import special

from plateaux.analysis._arrays import at, quantiles, ratio
from plateaux.analysis._rows import Rows, as_curves, by_rows
from plateaux.variables import labelled

_FALSE_ALARMS = 0.05
_NOISE_RECORDS = 8
_HALF_NORMAL_MEDIAN = 0.674
_HALF_NORMAL_SPREAD = 0.773  # the root mean square by which its upper half exceeds that median


def coherence_peak(runs: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """Find the highest coherence of each run and window, and what noise alone would reach.

    The whole run is searched, without regard to the loss. Only the start-up is left out: the
    opening stretch over which the coherence sinks to its usual level.

    Parameters
    ----------
    runs
        A dataset with ``coherence``, or that variable, over ``time``. Every other dimension
        passes through. Lazy data is read in pieces.

    Returns
    -------
    xarray.Dataset
        ``peak_coherence``; ``peak_time``, the centre of that window; ``plateau_coherence``, the
        median from the start-up to two thirds of the peak's time; and ``noise_ceiling``, which
        noise like that well before or well after the peak would pass in at most one run of twenty.
        A peak above its ceiling stands clear of noise. Each is NaN where a run has too few
        records for it.

    Examples
    --------
    >>> values = [0.3, 0.02, 0.01, 0.01, 0.02, 0.12, 0.03]
    >>> coherence = xr.DataArray(values, {"time": np.arange(1, 8) * 500})
    >>> peak = coherence_peak(coherence.assign_coords(window=500))
    >>> float(peak["peak_coherence"]), float(peak["peak_time"])
    (0.12, 2750.0)
    """
    coherence = as_curves(runs, "coherence")
    if "window" not in coherence.coords:
        raise ValueError(
            "The coherence has no 'window' coordinate, which the time of a peak depends on; "
            "give its length in steps, as in assign_coords(window=500)."
        )
    return labelled(by_rows(_peaks, coherence))


def _peaks(rows: Rows) -> dict[str, np.ndarray]:
    values, time, window = rows.values.astype(float), rows.time, rows.coordinate("window")
    logged = np.isfinite(values) & ~(time >= rows.coordinate("diverged_at")[:, None])
    searched = logged & (np.arange(len(time)) >= _end_of_start_up(values, logged)[:, None])
    record = np.where(searched, values, -np.inf).argmax(axis=1)
    found = at(searched, record)
    end = time[record]
    # The coherence climbs and sinks over a good part of the time so far.
    before = searched & (time <= (end - window)[:, None] / 1.5)
    after = searched & (time >= (1.5 * end + window)[:, None])
    plateau = np.where(before.any(axis=1)[:, None], before, searched & (time < end[:, None]))
    tries = np.count_nonzero(searched, axis=1)
    return {
        "peak_coherence": np.where(found, at(values, record), np.nan),
        "peak_time": np.where(found, end - window / 2, np.nan),
        "plateau_coherence": quantiles(values, plateau, 0.5)[0],
        "noise_ceiling": np.fmax(_ceiling(values, before, tries), _ceiling(values, after, tries)),
    }


def _end_of_start_up(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """Return where the coherence first gets down to its median, or turns to rise by half."""
    lowest = np.minimum.accumulate(np.where(logged, values, np.inf), axis=1)
    median = quantiles(values, logged, 0.5)[0][:, None]
    over = (logged & ((values <= median) | (values > 1.5 * lowest))).argmax(axis=1)
    return (lowest <= at(lowest, over)[:, None]).argmax(axis=1)


def _ceiling(values: np.ndarray, noise: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """Extend the upper half of the `noise` records to the level that one of `tries` rarely passes.

    The length of a random displacement has the longest tail, a half-normal one, when the steps
    lie along one line, as they nearly do on a plateau. Student's t allows for a spread that is
    judged from few records: those well above the median, about a third of them.
    """
    count, (middle,) = np.count_nonzero(noise, axis=1), quantiles(values, noise, 0.5)
    excess = np.where(noise, np.maximum(values - middle[:, None], 0), 0)
    spread = np.sqrt(ratio(np.vecdot(excess, excess), count / 2))
    t = special.stdtrit(count / 3, 1 - _FALSE_ALARMS / 2 / np.maximum(tries, 1))
    ceiling = middle + spread * (t - _HALF_NORMAL_MEDIAN) / _HALF_NORMAL_SPREAD
    return np.where(count >= _NOISE_RECORDS, np.minimum(ceiling, 1), np.nan)
