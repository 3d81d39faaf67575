"""The log-normal likelihood of times that are known only to lie between two bounds.

With log time in (L, U], mean μ and spread σ, a run has the likelihood

    P = Φ((U − μ) / σ) − Φ((L − μ) / σ),

or the normal density if L = U. This is R's ``survreg(Surv(L, U, type="interval2") ~ ...,
dist="lognormal")``. In the mixture cure model a share π of runs never learns, so a run that learned
has (1 − π) P, and a censored one π + (1 − π) P.

Farewell (1982), "The use of mixture models for the analysis of survival data with long-term
survivors", Biometrics 38.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis.statistics.sample import Sample

OPEN = 1e6  # stands for an infinite log time, and gives 0 where inf would give NaN
EXACT = 1e-6  # a narrower gap in log time is taken for a point

_TAIL = 20  # standard deviations within which Φ needs no logarithm
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class Bounds(NamedTuple):
    """The log time of each run lies in (lower, upper]. An open end is ±`OPEN`."""

    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Bounds":
        """Missing and diverged runs say nothing about a time, so both their ends are open."""
        duration = sample.duration
        # A run that had learned by time 0 is known only to come before all others.
        earliest = np.min(duration, axis=(1, 2), where=duration > 0, initial=np.inf, keepdims=True)
        start = np.where(np.isfinite(duration), duration - sample.resolution, 0)
        end = np.where(sample.event, np.where(duration > 0, duration, earliest), np.inf)
        with np.errstate(divide="ignore"):
            lower, upper = np.log(np.maximum(start, 0)), np.log(end)
        return cls(np.maximum(lower, -OPEN), np.minimum(upper, OPEN))

    @property
    def learned(self) -> np.ndarray:
        return self.upper < OPEN / 2

    @property
    def started(self) -> np.ndarray:
        """Whether each run is known not to have learned by some time above 0."""
        return self.lower > -OPEN / 2

    @property
    def used(self) -> np.ndarray:
        return self.learned | self.started

    @property
    def censored(self) -> np.ndarray:
        return self.started & ~self.learned

    @property
    def one_sided(self) -> np.ndarray:
        """Whether each run is censored, on the right or on the left."""
        return self.started != self.learned

    @property
    def mean_gap(self) -> np.ndarray:
        closed = self.learned & self.started
        total = np.sum(self.upper - self.lower, axis=(1, 2), where=closed)
        return total / np.maximum(closed.sum(axis=(1, 2)), 1)

    def select(self, cells: np.ndarray) -> "Bounds":
        return Bounds(self.lower[cells], self.upper[cells])

    def without(self, runs: np.ndarray) -> "Bounds":
        return Bounds(np.where(runs, -OPEN, self.lower), np.where(runs, OPEN, self.upper))


class Terms(NamedTuple):
    """Each run's log-likelihood, and its derivatives by μ, log σ and perhaps the log odds."""

    log_likelihood: np.ndarray
    score: list[np.ndarray]
    information: dict[tuple[int, int], np.ndarray]  # minus the second derivatives, for i <= j

    def select(self, cells: np.ndarray) -> "Terms":
        information = {key: one[cells] for key, one in self.information.items()}
        return Terms(self.log_likelihood[cells], [one[cells] for one in self.score], information)


def run_terms(bounds: Bounds, predictors: Sequence[np.ndarray]) -> Terms:
    """Return each run's terms, given μ, log σ and perhaps the log odds of π."""
    mean, log_sigma, *log_odds = predictors
    with np.errstate(all="ignore"):  # a step that overflows does not gain, and is halved
        normal = _normal_terms(bounds, mean, log_sigma)
        return _cure_terms(normal, bounds.learned, *log_odds) if log_odds else normal


def _normal_terms(bounds: Bounds, mean: np.ndarray, log_sigma: np.ndarray) -> Terms:
    """With P = Φ(b) − Φ(a), all derivatives follow from kⱼ = (aʲφ(a) − bʲφ(b)) / P."""
    scale = np.exp(-log_sigma)
    a, b = (bounds.lower - mean) * scale, (bounds.upper - mean) * scale
    exact = bounds.upper - bounds.lower < EXACT
    if exact.all():
        parts = _of_point(a)
    elif exact.any():
        parts = list(np.empty((5, *a.shape)))
        points, gaps = _of_point(a[exact]), _of_gap(a[~exact], b[~exact])
        for part, point, gap in zip(parts, points, gaps, strict=True):
            part[exact], part[~exact] = point, gap
    else:
        parts = _of_gap(a, b)
    log_p, k0, k1, k2, k3 = parts
    information = {
        (0, 0): (k0 * k0 - k1) * scale**2,
        (0, 1): (k0 * k1 + k0 - k2) * scale,
        (1, 1): k1 * k1 + k1 - k3,
    }
    return Terms(log_p - exact * log_sigma, [k0 * scale, k1], information)


def _of_gap(a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
    """Return log P and k₀ to k₃."""
    # Φ is precise only in its lower tail, so a gap in the upper one is mirrored.
    near, far = np.minimum(b, -a), np.minimum(a, -b)
    if near.min() > -_TAIL:  # nothing underflows, and this way takes half the time
        a, b = np.maximum(a, -1.5 * _TAIL), np.minimum(b, 1.5 * _TAIL)
        log_p = np.log(special.ndtr(near) - special.ndtr(far))
    else:
        near, far = special.log_ndtr(near), special.log_ndtr(far)
        log_p = near + np.log(-np.expm1(far - near))
    offset = _LOG_ROOT_TWO_PI + log_p
    at_a, at_b = np.exp(-0.5 * a * a - offset), np.exp(-0.5 * b * b - offset)
    parts = [log_p, at_a - at_b]
    for _ in range(3):
        at_a *= a
        at_b *= b
        parts.append(at_a - at_b)
    return parts


def _of_point(z: np.ndarray) -> list[np.ndarray]:
    """The limit of `_of_gap` as the gap closes on z, with the density for P."""
    square = z * z
    return [-square / 2 - _LOG_ROOT_TWO_PI, z, square - 1, z * (square - 2), square * (square - 3)]


def _cure_terms(normal: Terms, learned: np.ndarray, log_odds: np.ndarray) -> Terms:
    """Weigh the normal terms by the chance w that a run is of the kind that learns.

    Not to know its kind takes w (1 − w) times the product of two scores from the information.
    """
    never = special.expit(log_odds)
    w = np.where(learned, 1, special.expit(normal.log_likelihood - log_odds))
    unknown = w * (1 - w)
    score = [np.where(w > 0, one, 0) for one in normal.score]
    information = {
        (i, j): np.where(w > 0, w * one, 0) - unknown * score[i] * score[j]
        for (i, j), one in normal.information.items()
    }
    information |= {(i, 2): unknown * score[i] for i in (0, 1)}
    information[2, 2] = never * (1 - never) - unknown
    either = np.where(learned, normal.log_likelihood, np.logaddexp(normal.log_likelihood, log_odds))
    log_likelihood = either + special.log_expit(-log_odds)
    return Terms(log_likelihood, [w * score[0], w * score[1], 1 - w - never], information)
