"""The peak of each run's coherence."""

import numpy as np
import xarray as xr
from scipy import special

from plateaux.analysis._arrays import at, last_true, quantiles, ratio
from plateaux.analysis._rows import Rows, as_curves, by_rows
from plateaux.variables import labelled

_FALSE_ALARMS = 0.05
_NOISE_RECORDS = 8
_STRAIGHT = 0.95  # the coherence of a window that holds a single update, or only weight decay
_MOSTLY_BENT = 0.8  # stochastic training stays below this coherence
_RESTING_STEPS = 1 / 3  # steps at a transition are 0.6 of their mean so far or more
_STEP_SIZE = "peaks:step_size"  # a coordinate of our own, which no condition is called
_HALF_NORMAL_MEDIAN = 0.674
_HALF_NORMAL_SPREAD = 0.773  # the root mean square by which its upper half exceeds that median


def coherence_peak(runs: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """Find the highest coherence of each run and window, and what noise alone would reach.

    The whole run is searched, without regard to the loss. The start-up is left out: the
    opening stretch over which the coherence sinks to its usual level. So is the time when the
    weights have come to rest, as a few last updates always lie in a line: where ``step_size`` is
    below a third of its mean so far or, without it, the last climb to a coherence of 1.

    Parameters
    ----------
    runs
        A dataset with ``coherence`` and perhaps ``step_size``, or the coherence alone, over
        ``time``. Every other dimension passes through. Lazy data is read in pieces.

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
    window = window_name(coherence)
    if window not in coherence.coords:
        raise ValueError(
            "The coherence has no 'window' coordinate, which the time of a peak depends on; "
            "give its length in steps, as in assign_coords(window=500)."
        )
    if isinstance(runs, xr.Dataset) and "step_size" in runs:
        steps = as_curves(runs, "step_size")
        if set(steps.dims) <= set(coherence.dims):
            coherence = coherence.assign_coords({_STEP_SIZE: steps.variable})
    return labelled(by_rows(lambda rows: _peaks(rows, rows.coordinate(window)), coherence))


def window_name(data: xr.Dataset | xr.DataArray) -> str:
    """Return the name of the coherence's window, which gives way to a condition called so."""
    return "coherence_window" if "coherence_window" in data.coords else "window"


def _peaks(rows: Rows, window: np.ndarray) -> dict[str, np.ndarray]:
    values, time = rows.values.astype(float), rows.time
    logged = np.isfinite(values) & ~(time >= rows.coordinate("diverged_at")[:, None])
    steps = rows.curve(_STEP_SIZE)
    logged &= _before_last_climb(values, logged) if steps is None else _moving(steps, time, window)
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


def _moving(steps: np.ndarray, time: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Say of each window whether the weights still moved in the first record that it holds."""
    known = np.isfinite(steps)
    so_far = ratio(np.cumsum(np.where(known, steps, 0), axis=1), np.cumsum(known, axis=1))
    # The median keeps the long steps of a start-up from making the plateau look like rest.
    usual = np.fmin(
        so_far, quantiles(steps, known & (steps >= _RESTING_STEPS * so_far), 0.5)[0][:, None]
    )
    resting = steps < _RESTING_STEPS * usual
    return ~at(resting, np.searchsorted(time, time - window[:, None], side="right"))


def _before_last_climb(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """Leave out the end of runs whose coherence climbs to 1 and stays well above its old level."""
    position = np.arange(values.shape[1])
    bent = np.cumsum(logged & (values < _MOSTLY_BENT), axis=1) >= _NOISE_RECORDS
    straight = logged & bent & (values >= _STRAIGHT)
    earlier = position < straight.argmax(axis=1)[:, None]
    if not straight.any():
        return logged
    (usual,) = quantiles(values, logged & earlier, 0.5)
    rests = quantiles(values, logged & ~earlier, 0.5)[0] > np.minimum(2 * usual, (usual + 1) / 2)
    foot = last_true(logged & earlier & (values <= usual[:, None]))
    return ~rests[:, None] | (position <= foot[:, None])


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
