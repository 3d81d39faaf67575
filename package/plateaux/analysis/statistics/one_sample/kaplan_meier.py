"""The Kaplan–Meier estimate with beta-product limits, for many samples at once.

With r runs at risk at each event, the share that has not yet learned is S(t) = Π (1 − 1/r).

For its limits each event multiplies S by a Beta(r, 1) variable instead. A beta distribution with
the same two moments stands in for the product; it is exact if no run is censored before another one
learns. This is the procedure of Fay, Brittain and Proschan (2013), by the method of moments as in
the R package bpcp. The limits for the area under the curve are ours.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import at, ratio
from plateaux.analysis.statistics.interval_censoring import moved_back
from plateaux.analysis.statistics.one_sample.order_statistics import (
    interpolate,
    locate,
    miss_rates,
    once_per_pair,
)
from plateaux.analysis.statistics.results import Interval
from plateaux.analysis.statistics.sample import JUST_AFTER, Sample


class BetaProduct(NamedTuple):
    """The first two moments of S, after each number of runs has left."""

    mean: np.ndarray
    square: np.ndarray  # the mean of its square, over the square of its mean

    def shapes(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the parameters a and b of the beta distribution of 1 − S."""
        mean = at(self.mean, index)
        variance_over_mean = mean * (at(self.square, index) - 1)
        total = np.where(variance_over_mean > 0, ratio(1 - mean, variance_over_mean) - 1, 1)
        return (1 - mean) * total, mean * total

    def quantile(self, index: np.ndarray, chance: float) -> np.ndarray:
        """Return a quantile of 1 − S."""
        if index.size > self.mean.size:
            return at(self.quantile(np.indices(self.mean.shape)[1], chance), index)
        a, b = self.shapes(index)
        share = once_per_pair(lambda a, b: special.betaincinv(a, b, chance), a.ravel(), b.ravel())
        return np.where(a > 0, np.where(b > 0, share.reshape(a.shape), 1), 0)


class KaplanMeier:
    """One curve for each row of `sample`, known up to its `horizon`.

    `time` and `event` are those of the runs in order. Entry k of `survival`, `upper` and `lower`
    holds once the k shortest runs have left. These three depend only on the order of events and
    censorings, so samples of one size that each have one horizon share a single row.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, self.n = sample, sample.n
        self.time, self.event = _in_order(sample)

        final = np.count_nonzero(np.isfinite(self.time), axis=-1) - 1
        self.open_ended = (final >= 0) & ~at(self.event, final)  # the longest run is censored
        longest = np.where(final >= 0, at(self.time, final), np.nan)
        watched = np.fmax(np.fmax.reduce(sample.last_time, axis=-1), longest)
        self.horizon = np.where(self.open_ended, longest, np.where(self.n > 0, watched, np.nan))

        # Nothing is read past the longest run, so those that last as long may count as events.
        self.steps = self.event | (self.time >= longest[:, None])
        uncensored = self.steps.all()
        sizes = self.n[:1] if (self.n == self.n[0]).all() else self.n
        self.at_risk = np.maximum(sizes[:, None] - np.arange(self.steps.shape[1] + 1.0), 0)
        diverged = self.n - final - 1
        if uncensored:
            self.steps = self.steps[: len(sizes)]
        elif diverged.any():
            self.at_risk = _thinned(self.at_risk, diverged[:, None], self.steps)
        self.survival = _product(1 - 1 / np.maximum(self.at_risk, 1), self.steps)

    @cached_property
    def upper(self) -> BetaProduct:
        """The product that gives upper limits of S."""
        return BetaProduct(*(_product(moment, self.steps) for moment in self._event_moments))

    @cached_property
    def lower(self) -> BetaProduct:
        """The product that gives lower limits: it lets the next run learn too."""
        mean, square = self._event_moments
        return BetaProduct(self.upper.mean * mean, self.upper.square * square)

    @cached_property
    def _event_moments(self) -> BetaProduct:
        r = self.at_risk
        return BetaProduct(r / (r + 1), 1 + 1 / (np.where(r > 0, r, 1) * (r + 2)))

    def knows(self, time: np.ndarray) -> np.ndarray:
        """Whether each curve reaches `time`: past the horizon, only if no run was left waiting."""
        return (self.n > 0)[:, None] & ~(self.open_ended[:, None] & (time > self.horizon[:, None]))

    def share_learned(self, time: np.ndarray) -> np.ndarray:
        """Return 1 − S at each `time`, which has a row for each curve."""
        return np.where(self.knows(time), 1 - at(self.survival, self._left(time)), np.nan)

    def fraction(self, time: np.ndarray, alpha: float) -> Interval:
        """Return `share_learned` with its limits.

        Between two records, a run that has learned by the second may or may not have done so yet.
        The lower limit takes it that it has not, and the upper limit that it has.
        """
        left = self._left(time)
        lower = self.upper.quantile(left, alpha / 2)
        upper = self.lower.quantile(left, 1 - alpha / 2)
        if self._within_a_gap(time):
            early = KaplanMeier(moved_back(self.sample, 1 - JUST_AFTER))
            upper = np.maximum(upper, early.lower.quantile(early._left(time), 1 - alpha / 2))
        value = 1 - at(self.survival, left)
        method = "Kaplan–Meier with beta-product limits"
        return Interval(value, lower, upper, 1 - alpha, method).where(self.knows(time))

    def _left(self, time: np.ndarray) -> np.ndarray:
        """Count the runs that have left by each `time`; one censored just then is still at risk."""
        if time.shape[1] == 1:
            return ((self.time < time) | (self.time == time) & self.event).sum(-1, keepdims=True)
        leaves = np.where(self.event, self.time, np.nextafter(self.time, np.inf))
        return np.array([row.searchsorted(t, "right") for row, t in zip(leaves, time, strict=True)])

    def _within_a_gap(self, time: np.ndarray) -> bool:
        """Whether any run may have learned by one of the times, though not seen to until later."""
        later = (self.sample.duration > time.min(axis=-1, keepdims=True)) & self.sample.event
        if not self.sample.resolution.any(where=later):
            return False
        times, end = np.unique(time), self.sample.duration[later]
        last_before = times[times.searchsorted(end) - 1]
        return bool((last_before > self.sample.earliest[later]).any())

    def median(self) -> np.ndarray:
        return np.where(self.n > 0, self._times_of(np.array([[0.5]]))[0][:, 0], np.nan)

    def quantiles(self, shares: Sequence[float], alpha: float, exact: bool) -> list[Interval]:
        """Return the times by which these shares have learned, or inf if they are not reached."""
        q, n = np.array([shares]), self.n[:, None]
        value, index = self._times_of(q)
        size = n[: len(self.steps)]
        below, above = miss_rates(size, q, alpha)
        relative_error = np.sqrt(at(self.upper.square, index) - 1)

        def position(product: BetaProduct, chance: np.ndarray, is_upper: bool) -> np.ndarray:
            """A lower limit is read just before a run leaves, and an upper one just after."""
            after, outwards = (1, np.ceil) if is_upper else (0, np.floor)
            by_normal = (1 - q) / np.maximum(1 + special.ndtri(chance) * relative_error, 0.1)
            guess = _passing(product.mean, by_normal) + 1 - after
            place = locate(lambda k: product.shapes(k + after), size, q, chance, guess, outwards)
            return outwards(place) if exact else place

        start, end = position(self.lower, below, False), position(self.upper, 1 - above, True)
        # Diverged runs never learn, but we claim no more than the time that was watched.
        lower = np.minimum(interpolate(self.time, start, n, np.floor), value)
        lower = np.maximum(np.fmin(lower, self.horizon[:, None]) - self._resolution(start), 0)
        upper = np.maximum(interpolate(self.time, end, n, np.ceil), value)
        upper[np.isinf(self._event(np.ceil(end).astype(int)))] = np.inf

        method = "interpolated beta-product limits" if not exact else "beta-product limits"
        columns = zip(value.T, lower.T, upper.T, (1 - below - above).T, strict=True)
        intervals = [Interval(*column, f"Kaplan–Meier with {method}") for column in columns]
        return [one.unbounded_unless(self.n > 1, alpha, 0).where(self.n > 0) for one in intervals]

    def _times_of(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return when 1 − S reaches each `q`, and the run that takes it there.

        If the curve rests at exactly that share, the time is the middle of the rest.
        """
        first, last = (_passing(self.survival, 1 - q + side) for side in (1e-10, -1e-10))
        early, late = self._event(first), self._event(last)
        return np.where(np.isfinite(late), (early + late) / 2, early), first

    def restricted_mean(self, horizon: np.ndarray, alpha: float) -> Interval:
        """Return ∫ S from 0 to `horizon`."""
        end = horizon[:, None]
        widths = np.diff(np.fmin(self.time, end), prepend=0, append=end)
        value = np.vecdot(widths, self.survival)
        shortest, longest = widths[:, 0], np.fmin(at(self.time, self.n - 1), horizon)
        lower = _area_limit(widths, self.lower, 0, longest, alpha / 2)
        upper = _area_limit(widths, self.upper, shortest, horizon, 1 - alpha / 2)
        if self.sample.resolution.any():  # each run may have learned at the start of its gap
            beyond = np.fmax(self.sample.duration - end, 0)
            lower -= ratio(np.maximum(self.sample.resolution - beyond, 0).sum(axis=-1), self.n)
        method = "area under Kaplan–Meier with beta-product limits"
        result = Interval(value, np.clip(lower, 0, value), np.fmax(upper, value), 1 - alpha, method)
        return result.where(self.knows(end)[:, 0])

    def _event(self, index: np.ndarray) -> np.ndarray:
        """Return the time of the run at each place in the order, or inf if it did not learn."""
        learned = (index < self.n[:, None]) & at(self.event, index)
        return np.where(learned, at(self.time, index), np.inf)

    def _resolution(self, position: np.ndarray) -> np.ndarray:
        """Return the coarsest resolution of the runs at each place in the order."""
        if not self.sample.resolution.any():
            return np.zeros(1)
        times = at(self.time, np.minimum(position.astype(int), self.n[:, None] - 1))
        same = (self.sample.duration == time[:, None] for time in times.T)
        return np.stack([self.sample.resolution.max(-1, where=one, initial=0) for one in same], -1)


def tail_means(time: np.ndarray, event: np.ndarray, values: list[np.ndarray]) -> list[np.ndarray]:
    """For each run, return the mean of `values` over it and the later runs of its row.

    Runs weigh as much as the Kaplan–Meier curve drops at them, and the last counts as an event. A
    censored run so gets its conditional mean, as in Buckley and James (1979), "Linear regression
    with censored data", Biometrika 66. A missing run needs a time before all others.
    """
    order = np.argsort(time, axis=-1) + np.arange(0, time.size, time.shape[1])[:, None]  # flat
    hazard = event.take(order) / np.arange(time.shape[1], 0, -1)
    hazard[:, -1] = 1
    survival = np.cumprod(np.insert(1 - hazard[:, :-1], 0, 1, axis=1), axis=-1)
    means = [np.empty(value.shape) for value in values]
    for mean, value in zip(means, values, strict=True):
        weighted = survival * hazard * value.take(order)
        mean.ravel()[order] = np.cumsum(weighted[:, ::-1], axis=-1)[:, ::-1] / survival
    return means


def _in_order(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Sort each row by duration, with events first in a tie; return the durations and events.

    This is ``np.lexsort((~event, duration))`` as one plain sort, which is far quicker. The bits of
    non-negative floats sort as they do, so the sign bit makes room for the flag of censoring.
    """
    keys = sample.duration.view(np.uint64) << 1
    keys |= ~sample.event
    keys.sort(axis=-1)
    event = (keys.astype(np.uint8) & 1) == 0
    keys >>= 1
    return keys.view(float), event


def _product(factors: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Multiply up the `factors` at the `steps` of each row, starting from 1."""
    products = np.ones((len(steps), factors.shape[1]))
    np.copyto(products[:, 1:], factors[:, :-1], where=steps)
    return np.multiply.accumulate(products, axis=-1, out=products)


def _thinned(at_risk: np.ndarray, diverged: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Let diverged runs leave the risk set at the rate at which the others are censored.

    Otherwise they would weigh more and more. This gives the Aalen–Johansen estimate.
    """
    others = np.maximum(at_risk - diverged, 0)
    watched = _product(1 - 1 / np.maximum(others, 1), ~steps)
    return others + (at_risk - others) * watched


def _passing(falling: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the index of the run whose leaving takes each row down to each of its `levels`."""
    reached = falling[:, None] <= levels[..., None]
    return np.where(reached[..., -1], reached.argmax(axis=-1), falling.shape[1]) - 1


def _area_limit(
    widths: np.ndarray, curve: BetaProduct, low: np.ndarray | float, high: np.ndarray, chance: float
) -> np.ndarray:
    """Return a quantile of the area under `curve`, as a beta variable between `low` and `high`.

    As in Greenwood's formula, each event adds to its variance the squared area that lies ahead of
    it, times the rise in the curve's relative variance.
    """
    ahead = np.cumsum((widths * curve.mean)[:, ::-1], axis=-1)[:, ::-1]
    area = ahead[:, 0]
    variance = np.vecdot(np.diff(curve.square, axis=-1), ahead[:, 1:] ** 2)
    variance += (curve.square[:, 0] - 1) * area**2
    mean = ratio(area - low, high - low)
    total = ratio((area - low) * (high - area), variance) - 1
    with np.errstate(invalid="ignore"):
        share = special.betaincinv(mean * total, (1 - mean) * total, chance)
    return np.where(np.isnan(share), area, low + share * (high - low))
