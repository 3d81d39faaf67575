"""The Kaplan–Meier estimate with beta-product limits, for many samples at once.

Each event multiplies the share still waiting by a Beta(at risk, 1) variable. A beta distribution
with the same two moments stands in for the product; it is exact if no run is censored before
another one learns. This is the procedure of Fay, Brittain and Proschan (2013), by the method of
moments as in the R package bpcp. The limits for the area under the curve are ours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import at, ratio
from plateaux.analysis.statistics.one_sample.order_statistics import between, locate, tails
from plateaux.analysis.statistics.results import Interval
from plateaux.analysis.statistics.sample import Sample

_JUST_AFTER = 1e-9  # of a gap: its start belongs to the record before


class _Product(NamedTuple):
    """A product of beta variables: the share still waiting."""

    mean: np.ndarray
    square: np.ndarray  # the mean of its square, over the square of its mean

    def shapes(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the beta parameters of the share that has learned."""
        mean = at(self.mean, index)
        scaled = mean * (at(self.square, index) - 1)
        total = np.where(scaled > 0, ratio(1 - mean, scaled) - 1, 1)
        return (1 - mean) * total, mean * total


class KaplanMeier:
    """One curve for each row of `sample`.

    Entry k of `waiting`, `most` and `least` holds once the k shortest runs have left. `most` gives
    upper limits of the share still waiting; `least`, which lets the next run learn, lower ones.
    These three depend only on the order of events and censorings, so samples of one size that
    each have one horizon share a single row.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, self.n = sample, sample.n
        # The bits of non-negative floats sort as they do. The lowest bit puts events first in a
        # tie, and the sign bit, which NaN may have, is shifted out.
        keys = sample.duration.view(np.uint64) << 1
        keys |= ~sample.event
        keys.sort(axis=-1)
        self.event = keys.astype(np.uint8) & 1 == 0
        keys >>= 1
        self.time = keys.view(float)

        final = np.isfinite(self.time).sum(axis=-1) - 1
        self.open_ended = (final >= 0) & ~at(self.event, final)
        longest = np.where(final >= 0, at(self.time, final), np.nan)
        watched = np.fmax(np.fmax.reduce(sample.last_time, axis=-1), longest)
        self.horizon = np.where(self.open_ended, longest, np.where(self.n > 0, watched, np.nan))

        # Nothing is read past the longest run, so those that last as long may count as events.
        steps = self.event | (self.time >= longest[:, None])
        alike = (self.n == self.n[0]).all()
        self.size = self.n[: 1 if alike and steps.all() else None, None]
        steps = steps[: len(self.size)]
        at_risk = np.maximum(self.size[: 1 if alike else None] - np.arange(steps.shape[1] + 1.0), 0)
        if (diverged := self.n - final - 1).any() and not steps.all():
            at_risk = _thinned(at_risk, diverged[:, None], steps)
        hazard = 1 / np.where(at_risk > 0, at_risk, 1)
        kept, noise = at_risk / (at_risk + 1), 1 + hazard / (at_risk + 2)
        self.waiting = _running(np.maximum(1 - hazard, 0), steps)
        self.most = _Product(_running(kept, steps), _running(noise, steps))
        self.least = _Product(self.most.mean * kept, self.most.square * noise)

    def knows(self, time: np.ndarray) -> np.ndarray:
        """Whether each curve reaches `time`: past the horizon, only if no run was left waiting."""
        return (self.n > 0)[:, None] & ~(self.open_ended[:, None] & (time > self.horizon[:, None]))

    def fraction(self, time: np.ndarray, alpha: float) -> Interval:
        """Return the share seen to have learned by each `time`, which has a row for each curve.

        Between two records, a run that has learned by the second may or may not have done so yet.
        The lower limit takes it that it has not, and the upper limit that it has.
        """
        left = self._left(time)
        lower = _beta_quantile(*self.most.shapes(left), alpha / 2)
        upper = _beta_quantile(*self.least.shapes(left), 1 - alpha / 2)
        if self._within_a_gap(time):
            duration, gap = self.sample.duration, self.sample.resolution
            start = np.maximum(duration - gap * (1 - _JUST_AFTER), 0)
            early = KaplanMeier(self.sample._replace(duration=start))
            shapes = early.least.shapes(early._left(time))
            upper = np.maximum(upper, _beta_quantile(*shapes, 1 - alpha / 2))
        value = 1 - at(self.waiting, left)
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
        return bool((last_before > end - self.sample.resolution[later] * (1 - _JUST_AFTER)).any())

    def median(self) -> np.ndarray:
        return self.quantiles([0.5], 0.05)[0].value

    def quantiles(
        self, shares: Sequence[float], alpha: float, exact: bool = False
    ) -> list[Interval]:
        """Return the times by which these shares have learned, or inf if they are not reached."""
        q, n = np.array([shares]), self.n[:, None]
        # If the curve rests at exactly that share, take the middle of the rest.
        first, last = np.hsplit(_passing(self.waiting, np.c_[1 - q + 1e-10, 1 - q - 1e-10]), 2)
        early, late = self._event(first), self._event(last)
        value = np.where(np.isfinite(late), (early + late) / 2, early)

        below, above = tails(self.size, q, alpha)
        spread = np.sqrt(at(self.most.square, first) - 1)

        def position(product: _Product, ahead: int, chance: np.ndarray) -> np.ndarray:
            guess = _passing(
                product.mean, (1 - q) / np.maximum(1 + special.ndtri(chance) * spread, 0.1)
            )
            outwards = np.ceil if ahead else np.floor
            found = locate(
                lambda k: product.shapes(k + ahead),
                self.size,
                q,
                chance,
                guess + 1 - ahead,
                outwards,
            )
            return outwards(found) if exact else found

        start, end = position(self.least, 0, below), position(self.most, 1, 1 - above)
        # Diverged runs never learn, but we claim no more than the time that was watched.
        lower = np.minimum(between(self.time, start, n, np.floor), value)
        lower = np.maximum(np.fmin(lower, self.horizon[:, None]) - self._resolution(start), 0)
        upper = np.maximum(between(self.time, end, n, np.ceil), value)
        upper[np.isinf(self._event(np.ceil(end).astype(int)))] = np.inf

        method = f"Kaplan–Meier with {'' if exact else 'interpolated '}beta-product limits"
        result = Interval(value, lower, upper, 1 - below - above, method)
        result = result.where(n > 1, (value, 0, np.inf, 1 - alpha)).where(n > 0)
        return [Interval._make([*one, method]) for one in np.array(result[:4]).transpose(2, 0, 1)]

    def restricted_mean(self, horizon: np.ndarray, alpha: float) -> Interval:
        """Return the area under each waiting curve up to `horizon`."""
        end = horizon[:, None]
        steps = np.empty((len(end), self.time.shape[1] + 1))
        np.fmin(self.time, end, out=steps[:, :-1])
        steps[:, -1] = horizon
        steps[:, 1:] -= steps[:, :-1]
        value = np.vecdot(steps, self.waiting)
        shortest, longest = steps[:, 0], np.fmin(at(self.time, self.n - 1), horizon)
        grid = np.zeros(len(end))  # the sum of the gaps, as far as they lie before the horizon
        if self.sample.resolution.any():
            beyond = np.fmax(self.sample.duration - end, 0)
            grid = np.maximum(self.sample.resolution - beyond, 0).sum(axis=-1)
        lower = _area_limit(steps, self.least, 0, longest, alpha / 2) - ratio(grid, self.n)
        upper = _area_limit(steps, self.most, shortest, horizon, 1 - alpha / 2)
        method = "area under Kaplan–Meier with beta-product limits"
        result = Interval(value, np.clip(lower, 0, value), np.fmax(upper, value), 1 - alpha, method)
        return result.where(self.knows(end)[:, 0])

    def _event(self, index: np.ndarray) -> np.ndarray:
        learned = (index < self.n[:, None]) & at(self.event, index)
        return np.where(learned, at(self.time, index), np.inf)

    def _resolution(self, position: np.ndarray) -> np.ndarray:
        """Return the coarsest resolution of the runs at each place in the order."""
        if not self.sample.resolution.any():
            return np.zeros(1)
        times = at(self.time, np.minimum(position.astype(int), self.n[:, None] - 1))
        same = (self.sample.duration == time[:, None] for time in times.T)
        return np.stack([self.sample.resolution.max(-1, where=one, initial=0) for one in same], -1)


def _running(factors: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Multiply up the `factors` at the `steps` of each row, starting from 1."""
    products = np.ones((len(steps), factors.shape[1]))
    np.copyto(products[:, 1:], factors[:, :-1], where=steps)
    return np.multiply.accumulate(products, axis=-1, out=products)


def _thinned(at_risk: np.ndarray, diverged: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Let diverged runs leave the risk set at the rate at which the others are censored.

    Otherwise they would weigh more and more. This gives the Aalen–Johansen estimate.
    """
    others = np.maximum(at_risk - diverged, 0)
    watched = _running(1 - 1 / np.maximum(others, 1), ~steps)
    return others + (at_risk - others) * watched


def _passing(falling: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the index of the run whose leaving takes each row down to each of its `levels`."""
    reached = falling[:, None] <= levels[..., None]
    return np.where(reached[..., -1], reached.argmax(axis=-1), falling.shape[1]) - 1


def _beta_quantile(a: np.ndarray, b: np.ndarray, chance: float) -> np.ndarray:
    """Invert the beta distribution, which is slow, once for each distinct pair of parameters."""
    # As complex numbers, pairs sort many times quicker than as rows.
    pairs, where = np.unique(a + 1j * b, return_inverse=True)
    found = special.betaincinv(pairs.real, pairs.imag, chance)[where]
    return np.where(a > 0, np.where(b > 0, found, 1), 0)


def _area_limit(
    steps: np.ndarray, product: _Product, low: np.ndarray | float, high: np.ndarray, chance: float
) -> np.ndarray:
    """Return a quantile of the area under `product`, which lies between `low` and `high`."""
    ahead = steps * product.mean
    np.add.accumulate(ahead[:, ::-1], axis=-1, out=ahead[:, ::-1])
    area = ahead[:, 0].copy()
    variance = np.vecdot(np.diff(product.square, axis=-1, prepend=1), np.square(ahead, out=ahead))
    mean = ratio(area - low, high - low)
    total = ratio((area - low) * (high - area), variance) - 1
    with np.errstate(invalid="ignore"):
        share = special.betaincinv(mean * total, (1 - mean) * total, chance)
    return np.where(np.isnan(share), area, low + share * (high - low))
