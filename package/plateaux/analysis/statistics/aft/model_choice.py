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
from plateaux.analysis.statistics.aft import lognormal, matrices
from plateaux.analysis.statistics.aft.likelihood import Bounds, Terms, run_terms
from plateaux.analysis.statistics.aft.lognormal import Fit, Model
from plateaux.analysis.statistics.aft.sandwich import Scores
from plateaux.analysis.statistics.one_sample.kaplan_meier import tail_means

OVERDUE = 3  # in σ: a run that is still waiting so long after its fitted time is not just slow

_LEAST_OVERDUE = 0.02  # of the censored runs
_SPREAD_LEVELS = 0.02, 0.2  # of the score tests for unequal spreads: normal, and Buckley–James
# The spread may follow k terms from this many times k² events. With fewer, its fit shrinks onto a
# few runs that happen to lie on a plane, and the limits with it.
_EVENTS_A_SQUARE = 2
_EVENTS_A_TERM = 20  # from which the spread may follow squares and products of the terms too
_FINE = 0.5  # in σ: the mean gap between records up to which residuals can be ranked
# The log-likelihood that runs which never learn must bring. Unequal spreads or few events bring the
# first too often, so below the second the plain fit stays an alternative.
_NEVER_GAIN, _SURE_GAIN = 3.0, 6.0
# The standard deviation of a prior on log σ, per standard deviation of a term. It only keeps a
# condition whose few runs happen to agree from getting a spread of 0.
_SPREAD_PRIOR = 0.5


class ChosenFit(NamedTuple):
    """The chosen fit of each cell, in the terms that all the models share."""

    coefficients: np.ndarray  # (cell, term)
    covariance: np.ndarray  # of the coefficients, if the model is right
    sigma: np.ndarray  # (cell, condition)
    score: np.ndarray  # (cell, condition, seed): the derivative of a run's log-likelihood by μ
    weight: np.ndarray  # minus the second derivative; 1 / σ² for an exact time
    never: np.ndarray  # whether a censored run is more likely than not never to learn
    # (cell, 2, term): the coefficients if spreads differ a little, or log times are not normal.
    alternatives: np.ndarray
    alternative_variance: np.ndarray

    @classmethod
    def of(cls, bounds: Bounds, fit: Fit, terms: Terms | None = None) -> "ChosenFit":
        _, log_sigma, *log_odds = fit.predictors
        terms, mean = terms or run_terms(bounds, fit.predictors), fit.model.blocks[0]
        never = np.zeros(bounds.lower.shape, bool)
        if log_odds:  # whose score is the posterior chance of never learning, less the prior one
            never = bounds.censored & (terms.score[2] + special.expit(log_odds[0]) > 0.5)
        return cls(
            fit.coefficients.copy(),
            fit.covariance[:, mean, mean].copy(),
            np.exp(log_sigma[..., 0]),
            terms.score[0],
            terms.information[0, 0],
            never,
            np.stack([fit.coefficients] * 2, axis=1),
            fit.covariance.diagonal(0, 1, 2)[:, mean].copy(),
        )

    def scores(self, bounds: Bounds) -> Scores:
        exact_weight = (bounds.used & ~self.never) / self.sigma[..., None] ** 2
        return Scores(self.score, self.weight, exact_weight)

    def select(self, cells: np.ndarray) -> "ChosenFit":
        return ChosenFit(*(array[cells] for array in self))

    def put(self, cells: np.ndarray, other: "ChosenFit") -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[cells] = theirs


def choose_fit(bounds: Bounds, design: np.ndarray) -> ChosenFit:
    """Fit the plain model, and in cells with censored runs whichever extensions they call for."""
    plain = lognormal.fit(bounds, design)
    terms = run_terms(bounds, plain.predictors)
    chosen = ChosenFit.of(bounds, plain, terms)
    enough = bounds.learned.sum(axis=(1, 2)) > design.shape[1] + 1
    extrapolates = enough & bounds.one_sided.any(axis=(1, 2))
    if not extrapolates.any():
        return chosen
    basis = _basis(design)

    cells, cure = _cure_fits(bounds, plain, basis, extrapolates)
    if cells.size:
        chosen.put(cells, _from_cure_fit(bounds.select(cells), cure, basis))
        unsure = cells[cure.log_likelihood < plain.log_likelihood[cells] + _SURE_GAIN]
        chosen.alternatives[unsure, 1] = plain.coefficients[unsure]
        extrapolates[cells] = False

    cells = np.flatnonzero(extrapolates)
    if cells.size:
        bounds, plain, terms = bounds.select(cells), plain.select(cells), terms.select(cells)
        robust = _buckley_james(bounds, plain, terms)
        chosen.put(cells, _allowing_for_spreads(bounds, plain, terms, robust, basis))
    return chosen


def _from_cure_fit(bounds: Bounds, fit: Fit, basis: np.ndarray) -> ChosenFit:
    """Runs that never learn leave nothing to extrapolate.

    If no other is censored, a fit of the spreads would mend no bias, and would only follow noise.
    """
    terms = run_terms(bounds, fit.predictors)
    chosen = ChosenFit.of(bounds, fit, terms)
    cells = np.flatnonzero((bounds.one_sided & ~chosen.never).any(axis=(1, 2)))
    if cells.size:
        bounds, fit, terms = bounds.select(cells), fit.select(cells), terms.select(cells)
        chosen.put(cells, _allowing_for_spreads(bounds, fit, terms, terms, basis))
    return chosen


def _basis(design: np.ndarray) -> np.ndarray:
    """Return a constant, and uncorrelated columns of variance 1 that span the rest of `design`."""
    varying = matrices.orthonormal(matrices.standardised(design))
    return matrices.joined(np.ones((len(design), 1)), varying)


def _cure_fits(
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

    cure = lognormal.fit_cure(bounds.select(cells), design, basis, overdue[cells])
    better = np.flatnonzero(cure.log_likelihood > plain.log_likelihood[cells] + _NEVER_GAIN)
    return cells[better], cure.select(better)


def _buckley_james(bounds: Bounds, fit: Fit, terms: Terms) -> Terms:
    """Give each censored run the mean scores of the runs with larger residuals.

    That makes the scores unbiased whether or not log times are normal.
    """
    mean, log_sigma = fit.predictors
    sigma = np.exp(log_sigma)
    residual = np.where(bounds.learned, terms.score[0] * sigma, (bounds.lower - mean) / sigma)
    means = tail_means(residual.reshape(len(mean), -1), bounds.learned, terms.score)
    # Across coarse gaps the order of the residuals is not known.
    replaced = bounds.censored & (bounds.mean_gap < _FINE * fit.sigma)[:, None, None]
    scores = [np.where(replaced, tail, own) for tail, own in zip(means, terms.score, strict=True)]
    return terms._replace(score=scores)


def _allowing_for_spreads(
    bounds: Bounds, fit: Fit, normal: Terms, robust: Terms, basis: np.ndarray
) -> ChosenFit:
    """Let log σ follow `basis`, if score tests from both kinds of score call for it.

    Otherwise one Newton step from each kind of score gives the two alternatives.
    """
    chosen = ChosenFit.of(bounds, fit, robust)
    if basis.shape[1] == 1:
        return chosen
    model, start = _with_spreads(fit, basis)
    mean, extra = model.blocks[0], slice(model.blocks[1].start + 1, model.blocks[1].stop)
    _, information = lognormal.totals(model, normal)
    covariance = matrices.inverse(information + np.diag(model.precision))
    chosen.alternative_variance[:] = covariance.diagonal(0, 1, 2)[:, mean]
    precision = matrices.inverse(covariance[:, extra, extra])
    events = bounds.learned.sum(axis=(1, 2))
    unequal = events >= _EVENTS_A_SQUARE * basis.shape[1] ** 2
    for index, (terms, level) in enumerate(zip((normal, robust), _SPREAD_LEVELS, strict=True)):
        score = lognormal.total_score(model, terms) - start * model.precision
        step = (covariance @ score[..., None])[..., 0]
        chosen.alternatives[:, index] += step[:, mean]
        # The score test. As in Koenker's form of Breusch and Pagan's, kurtosis does not count.
        kurtosis = ratio(np.sum(terms.score[1] ** 2, (1, 2)), terms.information[1, 1].sum((1, 2)))
        statistic = np.vecdot(step[:, extra], (precision @ step[:, extra, None])[..., 0])
        unequal &= special.chdtrc(basis.shape[1] - 1, statistic / np.fmax(kurtosis, 1)) < level
    if not unequal.any():
        return chosen
    # Many runs would show the bias of a spread that is only roughly right.
    richer = matrices.joined(basis, matrices.second_order(basis))
    many = events >= _EVENTS_A_TERM * richer.shape[1]
    for wanted, columns in ((unequal & ~many, basis), (unequal & many, richer)):
        if (cells := np.flatnonzero(wanted)).size:
            some, (model, start) = bounds.select(cells), _with_spreads(fit.select(cells), columns)
            chosen.put(cells, ChosenFit.of(some, lognormal.maximize(some, model, start)))
    return chosen


def _with_spreads(fit: Fit, basis: np.ndarray) -> tuple[Model, np.ndarray]:
    """Return the model whose spread changes with the terms, and `fit` as parameters of it."""
    places = [fit.model.blocks[1].stop] * (basis.shape[1] - 1)
    wider = [fit.model.designs[0], basis, *fit.model.designs[2:]]
    model = Model(wider, np.insert(fit.model.precision, places, _SPREAD_PRIOR**-2))
    return model, np.insert(fit.parameters, places, 0, axis=1)
