"""Maximum-likelihood fits of the log-normal model, by Newton's method for many cells at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plateaux.analysis.statistics.aft.likelihood import EXACT, Bounds, Terms, run_terms
from plateaux.analysis.statistics.aft.matrices import inverse, over_seeds, weighted_products

_TOLERANCE = 1e-8  # the gain in log-likelihood at which Newton's method stops
_MOST_STEPS = 60
_MOST_HALVINGS = 20
_LONGEST_STEP = 3  # in μ, log σ or log odds, beyond which the quadratic model is not trusted
# Where a line passes through the gap of every run, the likelihood is highest at σ = 0. Adding the
# square of this share of the mean gap to the residual sum of squares keeps σ just above it.
_LEAST_SPREAD = 0.01
_ODDS_PRIOR = 2.5  # the standard deviation of a prior that only keeps a share off 0 and 1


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

    @property
    def predictors(self) -> list[np.ndarray]:
        return self.model.predictors(self.parameters)

    def select(self, cells: np.ndarray) -> "Fit":
        return Fit(self.model, *(array[cells] for array in self[1:]))


def fit(bounds: Bounds, design: np.ndarray) -> Fit:
    """Fit log time to `design` by maximum likelihood, with one spread for all runs of a cell.

    Examples
    --------
    >>> logs = np.array([[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]])
    >>> line = fit(Bounds(logs, logs), np.array([[1.0, 0.0], [1.0, 1.0]]))
    >>> line.coefficients.round(6), (line.sigma**2).round(6)
    (array([[2., 3.]]), array([0.666667]))
    """
    return maximize(bounds, Model.plain(design), least_squares(bounds, design))


def fit_cure(bounds: Bounds, design: np.ndarray, basis: np.ndarray, never: np.ndarray) -> Fit:
    """Fit the mixture cure model, with log odds of never learning that follow `basis`.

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
    return maximize(bounds, model, np.hstack([alone, odds]))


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
            some = bounds if len(trying) == len(start) else bounds.select(trying)
            new_value, new_gradient, information = _objective(some, model, moved, least[trying])
            gains = (new_value >= value[trying]) & np.isfinite(information).all(axis=(1, 2))
            taken = trying[gains]
            parameters[taken] = moved[gains]
            value[taken], gradient[taken] = new_value[gains], new_gradient[gains]
            covariance[taken] = inverse(information[gains])
            trying, step = trying[~gains], step[~gains] / 2
            if not trying.size:
                break
        active = np.setdiff1d(active, trying, assume_unique=True)
    return Fit(model, parameters, covariance, value)


def total_score(model: Model, terms: Terms) -> np.ndarray:
    pairs = zip(terms.score, model.designs, strict=True)
    return np.hstack([over_seeds(score) @ design for score, design in pairs])


def totals(model: Model, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's score and observed information for the parameters of `model`."""
    designs, blocks = model.designs, model.blocks
    score = total_score(model, terms)
    information = np.empty((*score.shape, score.shape[1]))
    for (i, j), weights in terms.information.items():
        block = weighted_products(designs[i], over_seeds(weights), designs[j])
        information[:, blocks[i], blocks[j]] = block
        information[:, blocks[j], blocks[i]] = block.mT
    return score, information


def _objective(
    bounds: Bounds, model: Model, parameters: np.ndarray, least: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the log-likelihood with its priors, its gradient, and minus its Hessian."""
    terms = run_terms(bounds, model.predictors(parameters))
    with np.errstate(all="ignore"):
        gradient, information = totals(model, terms)
        spread = model.blocks[1].start
        floor = (least * np.exp(-parameters[:, spread])) ** 2
        value = terms.log_likelihood.sum(axis=(1, 2))
        value -= (parameters**2 @ model.precision + floor) / 2
        gradient -= parameters * model.precision
        gradient[:, spread] += floor
        information += np.diag(model.precision)
        information[:, spread, spread] += 2 * floor
    return value, gradient, information


def _least_spread(bounds: Bounds) -> np.ndarray:
    return _LEAST_SPREAD * np.maximum(bounds.mean_gap, EXACT)
