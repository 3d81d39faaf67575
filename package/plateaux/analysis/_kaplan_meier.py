"""The Kaplan–Meier estimate with beta-product limits, for many samples at once.

Each event multiplies the share still waiting by a Beta(at risk, 1) variable. A beta distribution
with the same two moments stands in for the product; it is exact if no run is censored before
another one learns.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._limits import between, locate, tails
from plateaux.analysis._results import Interval, at, ratio
from plateaux.analysis._sample import Sample


class _Product(NamedTuple):
    """A product of beta variables: the share still waiting."""

    mean: np.ndarray
    spread: np.ndarray  # variance / mean²

    def shapes(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the beta parameters of the share that has learned."""
        mean = at(self.mean, index)
        scaled = mean * at(self.spread, index)
        total = np.where(scaled > 0, ratio(1 - mean, scaled) - 1, 1)
        return (1 - mean) * total, mean * total


class KaplanMeier:
    """One curve for each row of `sample`.

    Entry k of `waiting`, `most` and `least` holds once the k shortest runs have left. `most` gives
    upper limits of the share still waiting; `least`, which lets the next run learn, lower ones.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, self.n = sample, sample.n
        # The bits of non-negative floats sort as they do. The lowest bit puts events first in a
        # tie, and the sign bit, which NaN may have, is shifted out.
        keys = np.sort(sample.duration.view(np.uint64) << 1 | ~sample.event, axis=-1)
        self.time, self.event = (keys >> 1).view(float), keys & 1 == 0
        at_risk = np.maximum(self.n[:, None] - np.arange(keys.shape[1] + 1.0), 0)
        with np.errstate(divide="ignore"):
            hazard = np.where(at_risk > 0, 1 / at_risk, 0)
        loss, noise = 1 / (at_risk + 1), hazard / (at_risk + 2)
        self.waiting = self._running(1 - hazard[:, :-1] * self.event)
        mean = self._running(1 - loss[:, :-1] * self.event)
        square = self._running(1 + noise[:, :-1] * self.event)
        self.most = _Product(mean, square - 1)
        self.least = _Product(mean * (1 - loss), square * (1 + noise) - 1)

        final = np.count_nonzero(np.isfinite(self.time), axis=-1) - 1
        self.open_ended = (final >= 0) & ~at(self.event, final)
        longest = np.where(final >= 0, at(self.time, final), np.nan)
        watched = np.fmax(np.fmax.reduce(sample.last_time, axis=-1), longest)
        self.horizon = np.where(self.open_ended, longest, np.where(self.n > 0, watched, np.nan))

    @staticmethod
    def _running(factors: np.ndarray) -> np.ndarray:
        products = np.ones((len(factors), factors.shape[1] + 1))
        np.cumprod(factors, axis=-1, out=products[:, 1:])
        return products

    def knows(self, time: np.ndarray) -> np.ndarray:
        """Whether each curve reaches `time`: past the horizon, only if no run was left waiting."""
        return (self.n > 0)[:, None] & ~(self.open_ended[:, None] & (time > self.horizon[:, None]))

    def fraction(self, time: np.ndarray, alpha: float) -> Interval:
        """Return the share learned by each `time`, which has a row for each curve."""
        # A run that is censored at a time is still at risk then.
        leaves = np.where(self.event, self.time, np.nextafter(self.time, np.inf))
        if time.shape[1] == 1:
            left = np.count_nonzero(leaves <= time, axis=-1, keepdims=True)
        else:
            left = np.array(
                [row.searchsorted(t, "right") for row, t in zip(leaves, time, strict=True)]
            )
        a, b = self.most.shapes(left)
        lower = np.where(a > 0, special.betaincinv(a, b, alpha / 2), 0)
        upper = special.betaincinv(*self.least.shapes(left), 1 - alpha / 2)
        upper = np.where(left < self.n[:, None], upper, 1)
        value = 1 - at(self.waiting, left)
        method = "Kaplan–Meier with beta-product limits"
        return Interval(value, lower, upper, 1 - alpha, method).where(self.knows(time))

    def quantile(self, q: float, alpha: float, exact: bool = False) -> Interval:
        """Return the time by which the share `q` has learned, or inf if it is not reached."""
        n = self.n
        first = _passing(self.waiting, 1 - q + 1e-10)
        early, late = self._event(first), self._event(_passing(self.waiting, 1 - q - 1e-10))
        value = np.where(np.isfinite(late), (early + late) / 2, early)

        below, above = tails(n, q, alpha)
        spread = np.sqrt(at(self.most.spread, first))

        def guess(product: _Product, chance: np.ndarray) -> np.ndarray:
            z = special.ndtri(chance) * spread
            return _passing(product.mean, ((1 - q) / (1 + np.maximum(z, -0.9)))[:, None])

        start = locate(self.least.shapes, n, q, below, guess(self.least, below) + 1, np.floor)
        end = locate(
            lambda k: self.most.shapes(k + 1), n, q, 1 - above, guess(self.most, 1 - above), np.ceil
        )
        if exact:
            start, end = np.floor(start), np.ceil(end)
        lower = between(self.time, start, n, np.floor)
        # Diverged runs never learn, but we claim no more than the time that was watched.
        lower = np.fmin(np.minimum(lower, value), self.horizon)
        lower = np.maximum(lower - self._resolution_at(np.floor(start).astype(int)), 0)
        upper = np.maximum(between(self.time, end, n, np.ceil), value)
        upper[np.isinf(self._event(np.ceil(end).astype(int)))] = np.inf

        method = f"Kaplan–Meier with {'' if exact else 'interpolated '}beta-product limits"
        result = Interval(value, lower, upper, 1 - below - above, method)
        return result.where(n > 1, (value, 0, np.inf, 1 - alpha)).where(n > 0)

    def restricted_mean(self, horizon: np.ndarray, alpha: float) -> Interval:
        """Return the area under each waiting curve up to `horizon`."""
        end = horizon[:, None]
        steps = np.diff(np.fmin(self.time, end), axis=-1, prepend=0, append=end)
        value = np.vecdot(steps, self.waiting)
        shortest, longest = steps[:, 0], np.fmin(at(self.time, self.n - 1), horizon)
        grid = np.vecdot(self.sample.resolution, self.sample.duration <= end)
        lower = _area_limit(steps, self.least, 0, longest, alpha / 2) - ratio(grid, self.n)
        upper = _area_limit(steps, self.most, shortest, horizon, 1 - alpha / 2)
        method = "area under Kaplan–Meier with beta-product limits"
        result = Interval(value, np.clip(lower, 0, value), np.fmax(upper, value), 1 - alpha, method)
        return result.where(self.knows(end)[:, 0])

    def _event(self, index: np.ndarray) -> np.ndarray:
        return np.where((index < self.n) & at(self.event, index), at(self.time, index), np.inf)

    def _resolution_at(self, index: np.ndarray) -> np.ndarray:
        """Return the coarsest resolution of the runs that learned at that place in the order."""
        same = self.sample.duration == at(self.time, np.minimum(index, self.n - 1))[:, None]
        return np.max(self.sample.resolution, axis=-1, where=same, initial=0)


def _passing(falling: np.ndarray, level: np.ndarray | float) -> np.ndarray:
    """Return the index of the run whose leaving takes each row down to `level`."""
    return np.count_nonzero(falling > level, axis=-1) - 1


def _area_limit(
    steps: np.ndarray, product: _Product, low: np.ndarray | float, high: np.ndarray, chance: float
) -> np.ndarray:
    """Return a quantile of the area under `product`, which lies between `low` and `high`."""
    ahead = np.cumsum((steps * product.mean)[:, ::-1], axis=-1)[:, ::-1]
    variance = np.vecdot(np.diff(product.spread, axis=-1, prepend=0), ahead**2)
    mean = ratio(ahead[:, 0] - low, high - low)
    total = ratio((ahead[:, 0] - low) * (high - ahead[:, 0]), variance) - 1
    with np.errstate(invalid="ignore"):
        share = special.betaincinv(mean * total, (1 - mean) * total, chance)
    return np.where(np.isnan(share), ahead[:, 0], low + share * (high - low))
