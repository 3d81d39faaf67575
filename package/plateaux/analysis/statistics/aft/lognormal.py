"""Log-normal regression of times that are known only to lie between two bounds.

Arrays are (cell, condition, seed), and each cell is a fit of its own. A design has a row for each
condition, and all cells share it. With log time in (L, U], mean μ and spread σ, a run adds

    log(Φ((U − μ) / σ) − Φ((L − μ) / σ))

to the log-likelihood, or the normal log density if L = U. This is R's
``survreg(Surv(L, U, type="interval2") ~ ..., dist="lognormal")``. Two extensions have designs of
their own: log σ, and the log odds that a run never learns (a mixture cure model).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis.statistics.sample import Sample

OPEN = 1e6  # stands for an infinite log time, and gives 0 where inf would give NaN

_EXACT = 1e-6  # a narrower gap in log time is taken for a point
_TOLERANCE = 1e-8  # the gain in log-likelihood at which Newton's method stops
_MOST_STEPS = 60
_MOST_HALVINGS = 20
_LONGEST_STEP = 3  # in μ, log σ or log odds, beyond which the quadratic model is not trusted
# Where a line passes through the gap of every run, the likelihood is highest at σ = 0. Adding the
# square of this share of the mean gap to the residual sum of squares keeps σ just above it.
_LEAST_SPREAD = 0.01
_ODDS_PRIOR = 2.5  # the standard deviation of a prior that only keeps a share off 0 and 1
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


class Model(NamedTuple):
    """The designs of μ, log σ and perhaps the log odds of never learning.

    The first column of the last two is constant. `precision` is that of a normal prior around 0
    on each parameter, and is 0 for those of μ.
    """

    designs: Sequence[np.ndarray]
    precision: np.ndarray

    @classmethod
    def plain(cls, design: np.ndarray) -> "Model":
        return cls([design, np.ones((len(design), 1))], np.zeros(design.shape[1] + 1))

    @property
    def blocks(self) -> list[slice]:
        """Where each design's parameters lie among all of them."""
        ends = np.cumsum([0, *(design.shape[1] for design in self.designs)])
        return [slice(ends[i], ends[i + 1]) for i in range(len(self.designs))]

    def predictors(self, parameters: np.ndarray) -> list[np.ndarray]:
        """Return μ, log σ and perhaps the log odds, each of shape (cell, condition, 1)."""
        pairs = zip(self.blocks, self.designs, strict=True)
        return [(parameters[:, block] @ design.T)[..., None] for block, design in pairs]


class Fit(NamedTuple):
    model: Model
    parameters: np.ndarray  # (cell, parameter)
    covariance: np.ndarray  # the inverse of the observed information; huge where that is flat
    log_likelihood: np.ndarray  # with the prior

    @property
    def coefficients(self) -> np.ndarray:
        return self.parameters[:, self.model.blocks[0]]

    @property
    def sigma(self) -> np.ndarray:
        """The spread of log time in each cell, at the centre of the spread's design."""
        return np.exp(self.parameters[:, self.model.blocks[1].start])

    def select(self, cells: np.ndarray) -> "Fit":
        return Fit(self.model, *(array[cells] for array in self[1:]))


def fit(bounds: Bounds, design: np.ndarray) -> Fit:
    """Fit log time to `design` by maximum likelihood, with one spread for all runs of a cell.

    Examples
    --------
    >>> logs = np.array([[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]])
    >>> found = fit(Bounds(logs, logs), np.array([[1.0, 0.0], [1.0, 1.0]]))
    >>> found.coefficients.round(6), (found.sigma**2).round(6)
    (array([[2., 3.]]), array([0.666667]))
    """
    return maximize(bounds, Model.plain(design), least_squares(bounds, design))


def fit_mixture(bounds: Bounds, design: np.ndarray, basis: np.ndarray, never: np.ndarray) -> Fit:
    """Fit a model in which some runs never learn, with log odds that follow `basis`.

    Its first column is 1 and the others have unit variance. The search starts from a fit to the
    learners alone, and from the guess that so many runs of each cell `never` learn.
    """
    prior = np.full(basis.shape[1], _ODDS_PRIOR**-2)
    prior[0] /= 10  # the common share is nearly free
    plain = Model.plain(design)
    model = Model([*plain.designs, basis], np.r_[plain.precision, prior])
    odds = np.zeros((len(never), basis.shape[1]))
    odds[:, 0] = np.log(never / bounds.learned.sum(axis=(1, 2)))
    alone = least_squares(bounds.without(bounds.censored), design)
    return maximize(bounds, model, np.c_[alone, odds])


def least_squares(bounds: Bounds, design: np.ndarray) -> np.ndarray:
    """Return rough coefficients and log σ, from the middle or the one end of each run's bounds."""
    lower, upper = bounds
    ends = bounds.started.astype(int) + bounds.learned
    middle = (lower * bounds.started + upper * bounds.learned) / np.maximum(ends, 1)
    counts = np.count_nonzero(ends, axis=-1)
    normal = inverse(weighted_products(design, counts, design))
    coefficients = (normal @ (middle.sum(axis=-1) @ design)[..., None])[..., 0]
    residuals = np.where(ends > 0, middle - (coefficients @ design.T)[..., None], 0)
    variance = np.sum(residuals**2, axis=(1, 2)) / np.maximum(counts.sum(axis=-1), 1)
    return np.column_stack([coefficients, np.log(variance + _least_spread(bounds) ** 2) / 2])


def maximize(bounds: Bounds, model: Model, start: np.ndarray) -> Fit:
    """Climb from `start` by Newton's method, halving each step until it gains."""
    parameters, least = start.copy(), _least_spread(bounds)
    value, gradient, information = _objective(bounds, model, parameters, least)
    covariance = inverse(information)
    active = np.arange(len(start))
    for _ in range(_MOST_STEPS):
        step = (covariance[active] @ gradient[active, :, None])[..., 0]
        climbing = np.vecdot(step, gradient[active]) > _TOLERANCE
        active, step = active[climbing], step[climbing]
        if not active.size:
            break
        longest = np.max([np.abs(one).max(axis=1) for one in model.predictors(step)], axis=0)
        step /= np.maximum(longest / _LONGEST_STEP, 1)
        trying = active
        for _ in range(_MOST_HALVINGS):
            moved = parameters[trying] + step
            found = _objective(bounds.select(trying), model, moved, least[trying])
            gains = (found[0] >= value[trying]) & np.isfinite(found[2]).all(axis=(1, 2))
            taken = trying[gains]
            parameters[taken] = moved[gains]
            value[taken], gradient[taken] = found[0][gains], found[1][gains]
            covariance[taken] = inverse(found[2][gains])
            trying, step = trying[~gains], step[~gains] / 2
            if not trying.size:
                break
        active = np.setdiff1d(active, trying, assume_unique=True)
    return Fit(model, parameters, covariance, value)


def terms(bounds: Bounds, predictors: Sequence[np.ndarray]) -> Terms:
    """Return each run's part of the likelihood, given the result of `Model.predictors`."""
    with np.errstate(all="ignore"):  # a step that overflows does not gain, and is halved
        found = _normal_terms(bounds, predictors[0], predictors[1])
        return found if len(predictors) == 2 else _mixed(found, bounds.learned, predictors[2])


def _normal_terms(bounds: Bounds, mean: np.ndarray, log_sigma: np.ndarray) -> Terms:
    """With P = Φ(b) − Φ(a), all derivatives follow from kⱼ = (aʲφ(a) − bʲφ(b)) / P."""
    scale = np.exp(-log_sigma)
    a, b = (bounds.lower - mean) * scale, (bounds.upper - mean) * scale
    exact = bounds.upper - bounds.lower < _EXACT
    if exact.all():
        moments = _point(a)
    elif exact.any():
        moments = list(np.empty((5, *a.shape)))
        for into, point, gap in zip(
            moments, _point(a[exact]), _gap(a[~exact], b[~exact]), strict=True
        ):
            into[exact], into[~exact] = point, gap
    else:
        moments = _gap(a, b)
    log_p, k0, k1, k2, k3 = moments
    information = {
        (0, 0): (k0 * k0 - k1) * scale**2,
        (0, 1): (k0 * k1 + k0 - k2) * scale,
        (1, 1): k1 * k1 + k1 - k3,
    }
    return Terms(log_p - exact * log_sigma, [k0 * scale, k1], information)


def _gap(a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
    # Φ is precise only in its lower tail, so a gap in the upper one is mirrored.
    near, far = np.minimum(b, -a), np.minimum(a, -b)
    if near.min() > -_TAIL:  # nothing underflows, and this way takes half the time
        a, b = np.maximum(a, -1.5 * _TAIL), np.minimum(b, 1.5 * _TAIL)
        log_p = np.log(special.ndtr(near) - special.ndtr(far))
    else:
        near, far = special.log_ndtr(near), special.log_ndtr(far)
        log_p = near + np.log(-np.expm1(far - near))
    offset = _LOG_ROOT_TWO_PI + log_p
    left, right = (np.exp(-0.5 * z * z - offset) for z in (a, b))
    found = [log_p, left - right]
    for _ in range(3):
        left *= a
        right *= b
        found.append(left - right)
    return found


def _point(z: np.ndarray) -> list[np.ndarray]:
    """The limit of `_gap` as the gap closes on z, with the density for the probability."""
    square = z * z
    return [-square / 2 - _LOG_ROOT_TWO_PI, z, square - 1, z * (square - 2), square * (square - 3)]


def _mixed(normal: Terms, learned: np.ndarray, log_odds: np.ndarray) -> Terms:
    """Let a share π of runs never learn: one that is still waiting adds log(π + (1 − π) P)."""
    never = special.expit(log_odds)
    # The chance that a run is of the kind that learns, given what was seen of it.
    learner = np.where(learned, 1, special.expit(normal.log_likelihood - log_odds))
    unsure = learner * (1 - learner)
    score = [np.where(learner > 0, one, 0) for one in normal.score]
    information = {
        (i, j): np.where(learner > 0, learner * one, 0) - unsure * score[i] * score[j]
        for (i, j), one in normal.information.items()
    }
    information |= {(i, 2): unsure * score[i] for i in (0, 1)}
    information[2, 2] = never * (1 - never) - unsure
    either = np.where(learned, normal.log_likelihood, np.logaddexp(normal.log_likelihood, log_odds))
    scores = [learner * score[0], learner * score[1], 1 - learner - never]
    return Terms(either + special.log_expit(-log_odds), scores, information)


def total_score(model: Model, found: Terms) -> np.ndarray:
    pairs = zip(found.score, model.designs, strict=True)
    return np.hstack([over_seeds(score) @ design for score, design in pairs])


def totals(model: Model, found: Terms) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's score and observed information for the parameters of `model`."""
    designs, blocks = model.designs, model.blocks
    score = total_score(model, found)
    information = np.empty((*score.shape, score.shape[1]))
    for (i, j), weights in found.information.items():
        block = weighted_products(designs[i], over_seeds(weights), designs[j])
        information[:, blocks[i], blocks[j]] = block
        information[:, blocks[j], blocks[i]] = block.mT
    return score, information


def _objective(
    bounds: Bounds, model: Model, parameters: np.ndarray, least: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the log-likelihood with its priors, its gradient, and minus its Hessian."""
    found = terms(bounds, model.predictors(parameters))
    with np.errstate(all="ignore"):
        gradient, information = totals(model, found)
        spread = model.blocks[1].start
        floor = (least * np.exp(-parameters[:, spread])) ** 2
        value = found.log_likelihood.sum(axis=(1, 2))
        value -= (parameters**2 @ model.precision + floor) / 2
        gradient -= parameters * model.precision
        gradient[:, spread] += floor
        information += np.diag(model.precision)
        information[:, spread, spread] += 2 * floor
    return value, gradient, information


def _least_spread(bounds: Bounds) -> np.ndarray:
    return _LEAST_SPREAD * np.maximum(bounds.mean_gap, _EXACT)


def over_seeds(values: np.ndarray) -> np.ndarray:
    """Sum over the last axis; for a short one this is several times as quick as `sum`."""
    return values[..., 0] if values.shape[-1] == 1 else np.einsum("...s->...", values)


def weighted_products(left: np.ndarray, weights: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return ``left.T @ diag(w) @ right`` for each row w of `weights`."""
    return (left.T * weights[:, None, :]) @ right


def inverse(information: np.ndarray) -> np.ndarray:
    """Invert symmetric matrices, taking each eigenvalue as positive so that steps go uphill."""
    sizes = np.abs(information.diagonal(0, 1, 2))
    scale = 1 / np.sqrt(np.where(sizes > 1e-30, sizes, 1))  # a term without runs has the size 0
    scales = scale[:, :, None] * scale[:, None, :]
    values, vectors = np.linalg.eigh(information * scales)
    return (vectors / np.maximum(np.abs(values), 1e-12)[:, None, :]) @ vectors.mT * scales
