"""Which log-normal model each cell needs: the plain one, unequal spreads, or runs that never learn.

Without censoring the plain fit is least squares, whose coefficients are right whatever the errors
are like. With it, the fit extrapolates beyond the horizon, and is biased if spreads differ or if
some runs would never have learned. Each extension is taken where the runs call for it. The rules
for that are ours.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.aft import designs, lognormal
from plateaux.analysis.statistics.aft.lognormal import Bounds, Fit, Model, Terms

OVERDUE = 3  # in σ: a run that is still waiting so long after its fitted time is not just slow

_LEAST_OVERDUE = 0.02  # of the censored runs
_SPREAD_LEVELS = 0.02, 0.2  # of the tests for unequal spreads, from normal and from free scores
# The spread may follow k terms from this many times k² events. With fewer, its fit shrinks onto a
# few runs that happen to lie on a plane, and the limits with it.
_EVENTS_A_SQUARE = 2
_EVENTS_A_TERM = 20  # from which the spread may follow squares and products of the terms too
_FINE = 0.5  # in σ: the mean gap between records up to which residuals can be ranked
# The log-likelihood that runs which never learn must bring. Unequal spreads or few events bring the
# first too often, so below the second the plain fit stays as a rival.
_NEVER_GAIN, _SURE_GAIN = 3.0, 6.0
# The standard deviation of a prior on log σ, per standard deviation of a term. It only keeps a
# condition whose few runs happen to agree from getting a spread of 0.
_SPREAD_PRIOR = 0.5


class Chosen(NamedTuple):
    """The chosen fit of each cell, in the terms that all the models share."""

    coefficients: np.ndarray  # (cell, term)
    covariance: np.ndarray  # of the coefficients, if the model is right
    sigma: np.ndarray  # (cell, condition)
    score: np.ndarray  # (cell, condition, seed): the derivative of a run's log-likelihood by μ
    weight: np.ndarray  # minus the second derivative; 1 / σ² for an exact time
    never: np.ndarray  # whether a censored run is more likely than not never to learn
    # (cell, 2, term): the coefficients if spreads differ a little, or log times are not normal.
    rivals: np.ndarray
    rival_variance: np.ndarray

    @classmethod
    def of(cls, bounds: Bounds, fit: Fit, terms: Terms | None = None) -> "Chosen":
        predictors = fit.model.predictors(fit.parameters)
        terms, mean = terms or lognormal.terms(bounds, predictors), fit.model.blocks[0]
        never = np.zeros(bounds.lower.shape, bool)
        if len(predictors) > 2:
            never = bounds.censored & (terms.score[2] + special.expit(predictors[2]) > 0.5)
        return cls(
            fit.coefficients.copy(),
            fit.covariance[:, mean, mean].copy(),
            np.exp(predictors[1][..., 0]),
            terms.score[0],
            terms.information[0, 0],
            never,
            np.stack([fit.coefficients] * 2, axis=1),
            fit.covariance.diagonal(0, 1, 2)[:, mean].copy(),
        )

    def select(self, cells: np.ndarray) -> "Chosen":
        return Chosen(*(array[cells] for array in self))

    def put(self, cells: np.ndarray, other: "Chosen") -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[cells] = theirs


def choose(bounds: Bounds, design: np.ndarray) -> Chosen:
    """Fit the plain model, and in cells with censored runs whichever extensions they call for."""
    plain = lognormal.fit(bounds, design)
    terms = lognormal.terms(bounds, plain.model.predictors(plain.parameters))
    chosen = Chosen.of(bounds, plain, terms)
    enough = bounds.learned.sum(axis=(1, 2)) > design.shape[1] + 1
    wanted = enough & (bounds.started != bounds.learned).any(axis=(1, 2))
    if not wanted.any():
        return chosen
    basis = _basis(design)
    cells, mixed = _with_never(bounds, plain, basis, wanted)
    if cells.size:
        some = bounds.select(cells)
        found = lognormal.terms(some, mixed.model.predictors(mixed.parameters))
        chosen.put(cells, Chosen.of(some, mixed, found))
        # Runs that never learn leave nothing to extrapolate. If no other is censored, a fit of the
        # spreads would mend no bias, and would only follow the noise of a few runs.
        hidden = (some.started != some.learned) & ~chosen.never[cells]
        if (some_hidden := np.flatnonzero(hidden.any(axis=(1, 2)))).size:
            part, found = mixed.select(some_hidden), found.select(some_hidden)
            rivalled = _with_rivals(some.select(some_hidden), part, found, found, basis)
            chosen.put(cells[some_hidden], rivalled)
        wanted[cells] = False
        unsure = cells[mixed.log_likelihood < plain.log_likelihood[cells] + _SURE_GAIN]
        chosen.rivals[unsure, 1] = plain.coefficients[unsure]
    if (cells := np.flatnonzero(wanted)).size:
        some, fit, found = bounds.select(cells), plain.select(cells), terms.select(cells)
        free = _distribution_free(some, fit, found)
        chosen.put(cells, _with_rivals(some, fit, found, free, basis))
    return chosen


def _basis(design: np.ndarray) -> np.ndarray:
    """Return a constant, and uncorrelated columns of variance 1 that span the rest of `design`."""
    return designs.joined(np.ones((len(design), 1)), designs.orthonormal(designs.standard(design)))


def _with_never(
    bounds: Bounds, plain: Fit, basis: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, Fit]:
    """Return those of the `wanted` cells in which some runs seem never to learn, and their fits.

    That takes runs which were watched until well after the slowest learner, as set against a fit
    to the learners alone. Otherwise they may belong to a long tail or a second hump.
    """
    design, censored = plain.model.designs[0], bounds.censored.sum(axis=(1, 2))
    alone = lognormal.least_squares(bounds.without(bounds.censored), design)
    mean, log_sigma = plain.model.predictors(alone)
    waited = (bounds.lower - mean) * np.exp(-log_sigma)
    slowest = np.max(waited, axis=(1, 2), where=bounds.learned, initial=OVERDUE, keepdims=True)
    overdue = np.sum(bounds.censored & (waited > slowest), axis=(1, 2))
    cells = np.flatnonzero(wanted & (overdue > _LEAST_OVERDUE * censored))
    if not cells.size:
        return cells, plain.select(cells)

    mixed = lognormal.fit_mixture(bounds.select(cells), design, basis, overdue[cells])
    better = np.flatnonzero(mixed.log_likelihood > plain.log_likelihood[cells] + _NEVER_GAIN)
    return cells[better], mixed.select(better)


def _distribution_free(bounds: Bounds, fit: Fit, terms: Terms) -> Terms:
    """Give each censored run the mean scores of the runs with larger residuals.

    This is the step of Buckley and James (1979), from the Kaplan–Meier curve of the residuals. It
    makes the scores unbiased whether or not log times are normal.
    """
    mean, log_sigma = fit.model.predictors(fit.parameters)
    sigma, shape = np.exp(log_sigma), bounds.lower.shape
    residual = np.where(bounds.learned, terms.score[0] * sigma, (bounds.lower - mean) / sigma)
    order = np.argsort(residual.reshape(len(mean), -1), axis=-1)
    order += order.shape[1] * np.arange(len(order))[:, None]
    learned = bounds.learned.take(order)
    learned[:, -1] = True  # beyond the last residual only the model knows
    hazard = learned / np.arange(order.shape[1], 0, -1)
    waiting = np.cumprod(np.c_[np.ones(len(order)), 1 - hazard[:, :-1]], axis=-1)
    # Across coarse gaps the order of the residuals is not known.
    replaced = bounds.censored & (bounds.mean_gap < _FINE * fit.sigma)[:, None, None]
    scores = []
    for score in terms.score:
        later = np.empty(shape)
        later.ravel()[order] = (
            np.cumsum((waiting * hazard * score.take(order))[:, ::-1], axis=-1)[:, ::-1] / waiting
        )
        scores.append(np.where(replaced, later, score))
    return terms._replace(score=scores)


def _with_rivals(bounds: Bounds, fit: Fit, normal: Terms, free: Terms, basis: np.ndarray) -> Chosen:
    """Step towards unequal spreads from both kinds of score, and go on if both show them."""
    chosen = Chosen.of(bounds, fit, free)
    if basis.shape[1] == 1:
        return chosen
    model, start = _with_spreads(fit, basis)
    mean, extra = model.blocks[0], slice(model.blocks[1].start + 1, model.blocks[1].stop)
    _, information = lognormal.totals(model, normal)
    covariance = lognormal.inverse(information + np.diag(model.precision))
    chosen.rival_variance[:] = covariance.diagonal(0, 1, 2)[:, mean]
    precision = lognormal.inverse(covariance[:, extra, extra])
    events = bounds.learned.sum(axis=(1, 2))
    unequal = events >= _EVENTS_A_SQUARE * basis.shape[1] ** 2
    for index, (terms, level) in enumerate(zip((normal, free), _SPREAD_LEVELS, strict=True)):
        score = lognormal.total_score(model, terms) - start * model.precision
        step = (covariance @ score[..., None])[..., 0]
        chosen.rivals[:, index] += step[:, mean]
        # The score test. As in Koenker's form of Breusch and Pagan's, long tails do not count.
        tails = ratio(np.sum(terms.score[1] ** 2, (1, 2)), terms.information[1, 1].sum((1, 2)))
        statistic = np.vecdot(step[:, extra], (precision @ step[:, extra, None])[..., 0])
        unequal &= special.chdtrc(basis.shape[1] - 1, statistic / np.fmax(tails, 1)) < level
    if not unequal.any():
        return chosen
    # Many runs would show the bias of a spread that is only roughly right.
    richer = designs.joined(basis, designs.second_order(basis))
    many = events >= _EVENTS_A_TERM * richer.shape[1]
    for wanted, columns in ((unequal & ~many, basis), (unequal & many, richer)):
        if (cells := np.flatnonzero(wanted)).size:
            some, (model, start) = bounds.select(cells), _with_spreads(fit.select(cells), columns)
            chosen.put(cells, Chosen.of(some, lognormal.maximize(some, model, start)))
    return chosen


def _with_spreads(fit: Fit, basis: np.ndarray) -> tuple[Model, np.ndarray]:
    """Return the model whose spread changes with the terms, and `fit` as parameters of it."""
    places = [fit.model.blocks[1].stop] * (basis.shape[1] - 1)
    wider = [fit.model.designs[0], basis, *fit.model.designs[2:]]
    model = Model(wider, np.insert(fit.model.precision, places, _SPREAD_PRIOR**-2))
    return model, np.insert(fit.parameters, places, 0, axis=1)
