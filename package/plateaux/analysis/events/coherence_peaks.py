"""The peak of each run's coherence."""

import math

import numpy as np
import xarray as xr
from scipy import special

from plateaux.analysis._arrays import at, last_true, quantiles, ratio
from plateaux.analysis._rows import Rows, as_curves, by_rows, label_rows
from plateaux.variables import labelled

_FALSE_ALARMS = 0.05  # the share of runs in which noise may pass its ceiling
_NOISE_RECORDS = 8  # fewer say too little about the noise
_ENOUGH_RECORDS = 2**20  # for a median or a spread
_CLEAR_OF_PEAK = 1.5  # the coherence climbs and sinks within this factor of the peak's time
_RISE = 1.5  # over its lowest value so far: the coherence has turned, and the start-up is over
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

    Notes
    -----
    The ceiling is our own. It extends the upper half of the noise along a half-normal tail, with
    Student's t for its estimated spread and Bonferroni's correction for the number of windows. It
    needs eight records, and takes the noise to be steady: a growing drift passes it too.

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
    peaks = by_rows(lambda rows: _peaks(rows, rows.coordinate(window)), coherence)
    return labelled(label_rows(peaks, coherence))


def window_name(data: xr.Dataset | xr.DataArray) -> str:
    """Return the name of the coherence's window, which gives way to a condition called so."""
    return "coherence_window" if "coherence_window" in data.coords else "window"


def _peaks(rows: Rows, window: np.ndarray) -> dict[str, np.ndarray]:
    values, time = rows.values.astype(float, copy=False), rows.time
    logged = np.isfinite(values) & ~(time >= rows.coordinate("diverged_at")[:, None])
    steps = rows.curve(_STEP_SIZE)
    logged &= _before_last_climb(values, logged) if steps is None else _moving(steps, time, window)
    searched = logged & (np.arange(len(time)) >= _end_of_start_up(values, logged)[:, None])
    record = np.where(searched, values, -np.inf).argmax(axis=1)
    found = at(searched, record)
    end = time[record]
    before = searched & (time <= (end - window)[:, None] / _CLEAR_OF_PEAK)
    after = searched & (time >= (_CLEAR_OF_PEAK * end + window)[:, None])
    plateau = np.where(before.any(axis=1)[:, None], before, searched & (time < end[:, None]))
    tries = np.count_nonzero(searched, axis=1)
    return {
        "peak_coherence": np.where(found, at(values, record), np.nan),
        "peak_time": np.where(found, end - window / 2, np.nan),
        "plateau_coherence": _median(values, plateau),
        "noise_ceiling": np.fmax(_ceiling(values, before, tries), _ceiling(values, after, tries)),
    }


def _moving(steps: np.ndarray, time: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Say of each window whether the weights still moved in the first record that it holds."""
    known = np.isfinite(steps)
    so_far = np.where(known, steps, 0).astype(float, copy=False)
    so_far.cumsum(axis=1, out=so_far)
    so_far /= np.maximum(known.cumsum(axis=1, dtype=np.int32), 1)
    short = steps < _RESTING_STEPS * so_far
    # The median keeps the long steps of a start-up from making the plateau look like rest.
    resting = short & (steps < _RESTING_STEPS * _median(steps, known & ~short)[:, None])
    for size in np.unique(window):
        first_record = np.searchsorted(time, time - size, side="right").clip(max=len(time) - 1)
        resting[window == size] = resting[window == size].take(first_record, axis=1)
    return ~resting


def _before_last_climb(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """Leave out the end of runs whose coherence climbs to 1 and stays well above its old level."""
    if not (values >= _STRAIGHT).any():
        return logged
    position = np.arange(values.shape[1])
    bent = np.cumsum(logged & (values < _MOSTLY_BENT), axis=1) >= _NOISE_RECORDS
    straight = logged & bent & (values >= _STRAIGHT)
    earlier = position < straight.argmax(axis=1)[:, None]
    usual, later = _median(values, logged & earlier), _median(values, logged & ~earlier)
    rests = later > np.minimum(2 * usual, (usual + 1) / 2)
    foot = last_true(logged & earlier & (values <= usual[:, None]))
    return ~rests[:, None] | (position <= foot[:, None])


def _end_of_start_up(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """Return where the coherence first gets down to its median, or turns to rise by half."""
    is_down = logged & (values <= _median(values, logged)[:, None])
    opening = np.s_[:, : is_down.argmax(axis=1).max() + 1]
    values, logged, is_down = values[opening], logged[opening], is_down[opening]
    lowest = np.minimum.accumulate(np.where(logged, values, np.inf), axis=1)
    over = (is_down | (logged & (values > _RISE * lowest))).argmax(axis=1)
    return (lowest <= at(lowest, over)[:, None]).argmax(axis=1)


def _ceiling(values: np.ndarray, noise: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """Extend the upper half of the `noise` records to the level that one of `tries` rarely passes.

    The length of a random displacement has the longest tail, a half-normal one, when the steps
    lie along one line, as they nearly do on a plateau. Student's t allows for a spread that is
    judged from few records: those well above the median, about a third of them.
    """
    values, noise = _sample(values, noise)
    count, middle = np.count_nonzero(noise, axis=1), _median(values, noise)
    excess = np.where(noise, np.maximum(values - middle[:, None], 0), 0)
    # A running sum adds in one order, so the other runs of a piece change no digit.
    spread = np.sqrt(ratio(np.cumsum(excess**2, axis=1)[:, -1], count / 2))
    t = special.stdtrit(count / 3, 1 - _FALSE_ALARMS / 2 / np.maximum(tries, 1))
    ceiling = middle + spread * (t - _HALF_NORMAL_MEDIAN) / _HALF_NORMAL_SPREAD
    return np.where(count >= _NOISE_RECORDS, np.minimum(ceiling, 1), np.nan)


def _median(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
    return quantiles(*_sample(values, keep), 0.5)[0]


def _sample(values: np.ndarray, keep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut both tables to the stretch in which anything is kept, and thin a very long one."""
    columns = np.atleast_2d(keep.any(axis=0))
    start, stop = columns.argmax(), max(last_true(columns)[0], 0) + 1
    stretch = np.s_[:, start : stop : math.ceil((stop - start) / _ENOUGH_RECORDS)]
    return values[stretch], keep[stretch]
