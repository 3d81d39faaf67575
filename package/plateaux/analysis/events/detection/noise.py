"""The noise of each run, as the standard deviation of one record near each bin."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plateaux.analysis._arrays import ratio, weighted_median
from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.bins import Bins, Records

_ONE_SIGMA = 0.68  # the share of a normal sample that lies within one standard deviation
_MEDIAN_DEVIATION = 0.674  # of a normal sample, in standard deviations
_PRECISION = 1e-12  # of a value: what float64 arithmetic may add to it
_SMALLEST = 1e-100  # a level that is safe to divide by
_OVERLAP = 4  # windows that cover each bin


def standard_error(noise: np.ndarray | float, count: np.ndarray) -> np.ndarray:
    """Return the standard error of the mean of `count` neighbouring records."""
    return noise / np.sqrt(1 + (count - 1) / constants.CORRELATED_RECORDS)


def variance_of_mean(
    weights: np.ndarray, bins: Bins, residual: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """Return the variance of a weighted mean of each run's bins, given their autocorrelation.

    A few evaluations, far apart, are independent, while a smoothed reward wanders. With a lag-one
    autocorrelation r, the variance is (1 + r) / (1 − r) times that of independent values, up to
    that of values that move as one. Wide bins have averaged r away, so bins of one record give it.
    """
    single = (bins.size == 1) & (noise > 0)
    limit = constants.SIGNIFICANCE * noise  # a collapse is no noise
    standardised = residual.clip(-limit, limit) / np.where(single, noise, np.inf)
    count, squares = np.maximum(single.sum(axis=1), 1), np.vecdot(standardised, standardised)
    # Von Neumann's (1941) ratio is 2(1 − r). The fit takes about 2 / count out of r.
    von_neumann = ratio((np.diff(standardised) ** 2).sum(axis=1), squares)
    rho = np.nan_to_num(1 - von_neumann / 2 + 2 / count).clip(0, 1)
    errors = weights * standard_error(noise, bins.size)
    independent, as_one = np.vecdot(errors, errors), errors.sum(axis=-1) ** 2
    variance = np.fmin(ratio(independent * (1 + rho), 1 - rho), as_one)
    return variance * np.maximum(squares / count, 1)  # `noise` leaves out what wanders smoothly


def measure_noise(
    records: Records, bins: Bins, smooth: np.ndarray, residual: np.ndarray, is_loss: bool
) -> np.ndarray:
    """Return the noise that would explain the scatter of the bins around the fit.

    A bin deviates by its `residual`, as far as that is rough enough to be noise. Where the fit is
    steep enough to follow the noise, its deviation is that from the line through its neighbours
    (Gasser, Sroka and Jennen-Steinmetz, 1986, Biometrika 73).
    """
    span = bins.time[:, 2:] - bins.time[:, :-2]
    share = (bins.time[:, 1:-1] - bins.time[:, :-2]) / np.where(span > 0, span, 1)
    line = smooth[:, :-2] + share * (smooth[:, 2:] - smooth[:, :-2])
    step = np.abs(np.diff(bins.mean, prepend=bins.mean[:, :1]))
    deviation = np.minimum(np.abs(residual), constants.WANDER * step)
    deviation[:, 1:-1] = np.maximum(deviation[:, 1:-1], np.abs(bins.mean[:, 1:-1] - line))
    deviation /= standard_error(1.0, bins.size)
    noise = _local_scatter(deviation, bins)

    # The last bins hold single records again, which may scatter more than averages suggest.
    end = (records.offsets + records.lengths)[:, None] - constants.NOISE_BINS
    noise = np.where(bins.first_record >= end, np.maximum(noise, _scatter_at_end(records)), noise)
    size = np.abs(smooth)
    if is_loss:  # its noise tends to be a steady share of its level
        scale = size + constants.NEGLIGIBLE * size[:, :1]
        shares = deviation / np.where(scale > _SMALLEST, scale, np.inf)
        usual = weighted_median(shares, bins.size) / _MEDIAN_DEVIATION
        noise = np.clip(usual[:, None] * size, noise, constants.HIDDEN_NOISE * noise)
    return np.maximum(noise, _PRECISION * size + _rounding_error(records, bins)[:, None])


def _local_scatter(deviation: np.ndarray, bins: Bins) -> np.ndarray:
    """Return a robust standard deviation before or after each bin, whichever is larger."""
    (runs, width), window = deviation.shape, constants.NOISE_BINS
    padded = np.full((runs, width + window), np.inf)
    padded[:, :width] = np.where(bins.size > 0, deviation, np.inf)
    stride = window // _OVERLAP
    starts = np.minimum(np.arange(0, width, stride), np.maximum(bins.last + 1 - window, 0)[:, None])
    windows = sliding_window_view(padded, window, axis=1)[np.arange(runs)[:, None], starts]
    windows.sort(axis=2)
    rank = (_ONE_SIGMA * np.minimum(bins.last, window - 1)).astype(int)
    scatter = windows[np.arange(runs), :, rank]
    after = np.arange(width) // stride
    return np.maximum(scatter[:, after], scatter[:, np.maximum(after + 1 - _OVERLAP, 0)])


def _scatter_at_end(records: Records) -> np.ndarray:
    """Return the standard deviation of the last records, from their second differences."""
    back = np.minimum(np.arange(constants.NOISE_BINS, 0, -1), records.lengths[:, None])
    bends = np.diff(records.values[(records.offsets + records.lengths)[:, None] - back], 2)
    rank = int(_ONE_SIGMA * (bends.shape[1] - 1))
    return np.sort(np.abs(bends), axis=1)[:, rank, None] / np.sqrt(1 + 2**2 + 1)


def _rounding_error(records: Records, bins: Bins) -> np.ndarray:
    """Return the rounding error of runs with so few digits that most values repeat the last one.

    A run with only a few distinct values is a staircase, and its steps are real.
    """
    repeats = records.values[bins.first_record] == records.values[bins.first_record - 1]
    error = np.zeros(len(repeats))
    offsets = records.offsets
    for run in np.flatnonzero(2 * np.vecdot(repeats[:, 1:], bins.size[:, 1:]) > records.lengths):
        distinct = np.unique(records.values[offsets[run] : offsets[run] + records.lengths[run]])
        if len(distinct) > constants.NOISE_BINS:
            error[run] = np.diff(distinct).min() / 2
    return error
