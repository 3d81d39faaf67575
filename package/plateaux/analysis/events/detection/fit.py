"""A monotone fit to each run.

It is an isotonic regression (Barlow, Bartholomew, Bremner and Brunk, 1972, "Statistical Inference
under Order Restrictions") on the averages of the records.
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import at, ratio
from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.bins import (
    Bins,
    Records,
    average,
    median_filter,
    remove_spikes,
    trailing_max,
)
from plateaux.analysis.events.detection.noise import measure_noise, standard_error, variance_of_mean


class Fit(NamedTuple):
    """The tables have the shape of the `bins`."""

    records: Records
    bins: Bins
    smooth: np.ndarray  # the bins after the median filter
    level: np.ndarray  # the monotone fit
    noise: np.ndarray  # the standard deviation of one record

    def bin_error(self, run: np.ndarray, position: np.ndarray | slice) -> np.ndarray:
        """Return the standard error of the mean of these bins."""
        return standard_error(self.noise[run, position], self.bins.size[run, position])

    def level_error(self, position: np.ndarray) -> np.ndarray:
        """Return the standard error of each run's fit at a bin, from all records of that level."""
        runs = np.arange(len(position))
        same = self.level == self.level[runs, position][:, None]
        return standard_error(self.noise[runs, position], np.vecdot(same, self.bins.size))

    def z_score(self, end: np.ndarray, is_loss: bool) -> np.ndarray:
        """Return how many standard errors each run falls by, up to its bin `end`.

        This is a two-sample test of the records before the fall's midpoint against those after it.
        """
        size = self.bins.size * (np.arange(self.level.shape[1]) <= end[:, None])
        midpoint = (self.level[:, 0] + at(self.level, end))[:, None] / 2
        past = self.level <= midpoint
        weights = np.array([size * ~past, size * past])
        weights = weights / np.maximum(weights.sum(axis=2, keepdims=True), 1)
        before, after = np.vecdot(weights, self.level)
        # The fit leaves out passing gains, which would flatter the fall.
        before = np.minimum(before, np.vecdot(weights[0], self.bins.mean))
        if (
            is_loss
        ):  # Its noise goes with its level, which with no fall would be about the midpoint.
            weights[0] *= np.where(~past & (midpoint > 0), ratio(midpoint, self.level), 1)
        variances = variance_of_mean(weights, self.bins, self.bins.mean - self.level, self.noise)
        return np.where(past[:, 0], 0, ratio(before - after, np.sqrt(variances.sum(axis=0))))


def fit_runs(records: Records, is_loss: bool) -> Fit:
    """Average the records, set aside what does not last, and fit a falling curve."""
    if is_loss:  # the rare successes in a score or a reward are what it measures
        remove_spikes(records)
    bins = average(records)
    smooth = median_filter(bins)
    lasting = _without_passing_gains(_without_setbacks(smooth, is_loss), bins)
    level = _isotonic(lasting, bins.size)
    residual = bins.mean - level - (smooth - lasting)  # what was set aside is no noise
    noise = measure_noise(records, bins, smooth, residual, is_loss)
    return Fit(records, bins, smooth, level, noise)


def _without_setbacks(values: np.ndarray, is_loss: bool) -> np.ndarray:
    """Limit a setback from a held level to what the run ever gains on that level.

    So a collapse does not undo the transition before it, and coming back from an explosion is no
    transition, while a hump on the way to a better level keeps its shape.
    """
    reached = trailing_max(values)
    if not is_loss:  # first episodes can be lucky, but the first loss is where the run stands
        reached[:, : constants.HELD_BINS - 1] = np.inf
    reached = np.minimum.accumulate(reached, axis=1)
    return np.minimum(values, reached + (reached - values.min(axis=1, keepdims=True)))


def _without_passing_gains(values: np.ndarray, bins: Bins) -> np.ndarray:
    """Limit a gain to the level that the run goes back to and holds, before its end."""
    before_end = np.arange(values.shape[1]) < bins.final[:, None]
    back_at = np.where(before_end, -trailing_max(-values), -np.inf)
    return np.maximum(values, np.maximum.accumulate(back_at[:, ::-1], axis=1)[:, ::-1])


def _isotonic(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the falling curve that is nearest to each row, in weighted least squares.

    SciPy fits one sequence. So each run is scaled to [0, 1] and put wholly below the one before it,
    which keeps them apart, and one call fits them all.
    """
    from scipy.optimize import isotonic_regression

    low, spread = values.min(axis=1, keepdims=True), np.ptp(values, axis=1, keepdims=True)
    stacked = (values - low) / np.where(spread > 0, spread, 1) - 2 * np.arange(len(values))[:, None]
    real = weights > 0
    fitted = isotonic_regression(stacked[real], weights=weights[real], increasing=False)
    # The levels are taken from the values themselves, which the stacking would round.
    means = np.add.reduceat((values * weights)[real], fitted.blocks[:-1]) / fitted.weights
    level = np.full(values.shape, np.inf)
    level[real] = np.repeat(means, np.diff(fitted.blocks))
    return np.minimum.accumulate(level, axis=1)
