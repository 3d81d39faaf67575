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
from plateaux.analysis.statistics.inference import lognormal
from plateaux.analysis.statistics.inference.lognormal import Bounds, Fit, Model

_SPREAD_LEVEL = 0.01  # of the score test for unequal spreads
_NEVER_GAIN = 3.0  # in log-likelihood, that runs which never learn must bring: about p = 0.01
# Standard deviations of the priors, per standard deviation of a term. They only keep a condition
# whose few runs happen to agree from getting a spread of 0, or a share of exactly 0 or 1.
_SPREAD_PRIOR, _ODDS_PRIOR = 0.5, 2.5


class Chosen(NamedTuple):
    """The chosen fit of each cell, in the terms that all the models share."""

    coefficients: np.ndarray  # (cell, term)
    covariance: np.ndarray  # of the coefficients, if the model is right
    sigma: np.ndarray  # (cell, condition)
    score: np.ndarray  # (cell, condition, seed): the derivative of a run's log-likelihood by μ
    weight: np.ndarray  # minus the second derivative; 1 / σ² for an exact time
    never: np.ndarray  # whether a censored run is more likely than not never to learn
    rival: np.ndarray  # the coefficients if spreads differ by less than the runs can show
    rival_variance: np.ndarray

    @classmethod
    def of(cls, bounds: Bounds, fit: Fit) -> "Chosen":
        predictors = fit.model.predictors(fit.parameters)
        terms, mean = lognormal.terms(bounds, predictors), fit.model.blocks[0]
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
            fit.coefficients.copy(),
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
    chosen = Chosen.of(bounds, plain)
    enough = bounds.learned.sum(axis=(1, 2)) > design.shape[1] + 1
    cells = np.flatnonzero(enough & (bounds.started != bounds.learned).any(axis=(1, 2)))
    if not cells.size:
        return chosen
    bounds, plain, basis = bounds.select(cells), plain.select(cells), _basis(design)
    mixed_cells, mixed = _with_never(bounds, plain, basis)
    others = np.setdiff1d(np.arange(len(cells)), mixed_cells)
    if mixed_cells.size:
        chosen.put(cells[mixed_cells], Chosen.of(bounds.select(mixed_cells), mixed))
    for rows, fit in ((mixed_cells, mixed), (others, plain.select(others))):
        if not rows.size or basis.shape[1] == 1:
            continue
        model, start = _with_spreads(fit, basis)
        step, covariance, p_value = _first_step(bounds.select(rows), model, start)
        mean = model.blocks[0]
        chosen.rival[cells[rows]] += step[:, mean]
        chosen.rival_variance[cells[rows]] = covariance.diagonal(0, 1, 2)[:, mean]
        if (unequal := p_value < _SPREAD_LEVEL).any():
            some = bounds.select(rows[unequal])
            wider = lognormal.maximize(some, model, start[unequal])
            chosen.put(cells[rows[unequal]], Chosen.of(some, wider))
    return chosen


def _basis(design: np.ndarray) -> np.ndarray:
    """Return a constant, and uncorrelated columns of variance 1 that span the rest of `design`."""
    centred = design - design.mean(axis=0)
    centred = centred[:, np.ptp(design, axis=0) > 0]
    centred /= centred.std(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(design))
    kept = variances > 1e-10
    return np.c_[np.ones(len(design)), centred @ (directions[:, kept] / np.sqrt(variances[kept]))]


def _with_never(bounds: Bounds, plain: Fit, basis: np.ndarray) -> tuple[np.ndarray, Fit]:
    """Return the cells in which some runs seem never to learn, and their fits."""
    designs, prior = plain.model.designs, np.full(basis.shape[1], _ODDS_PRIOR**-2)
    prior[0] /= 10  # the common share is nearly free
    model = Model([*designs, basis], np.r_[plain.model.precision, prior])
    # Start from the other extreme: that none of the censored runs would ever have learned.
    censored, learned = (one.sum(axis=(1, 2)) for one in (bounds.censored, bounds.learned))
    odds = np.zeros((len(censored), basis.shape[1]))
    odds[:, 0] = np.log((censored + 0.5) / learned)
    start = np.c_[lognormal.least_squares(bounds.without(bounds.censored), designs[0]), odds]
    at_start = lognormal.terms(bounds, model.predictors(start)).log_likelihood.sum(axis=(1, 2))
    # The climb is slow, so it is made only if it starts near the plain fit's height, or if a small
    # share of such runs would raise that: its score is Σ 1/P over censored runs, less the runs.
    log_p = lognormal.terms(bounds, plain.model.predictors(plain.parameters)).log_likelihood
    scores = np.exp(np.minimum(-log_p, 50)) * bounds.censored - bounds.used
    rises = scores.sum(axis=(1, 2)) > np.sqrt(np.sum(scores**2, axis=(1, 2)))
    near = at_start > plain.log_likelihood - 5 * _NEVER_GAIN
    cells = np.flatnonzero((censored > 0) & (near | rises))
    if not cells.size:
        return cells, plain.select(cells)
    mixed = lognormal.maximize(bounds.select(cells), model, start[cells])
    better = np.flatnonzero(mixed.log_likelihood > plain.log_likelihood[cells] + _NEVER_GAIN)
    return cells[better], mixed.select(better)


def _with_spreads(fit: Fit, basis: np.ndarray) -> tuple[Model, np.ndarray]:
    """Return the model whose spread changes with the terms, and `fit` as parameters of it."""
    places = [fit.model.blocks[1].stop] * (basis.shape[1] - 1)
    designs = [fit.model.designs[0], basis, *fit.model.designs[2:]]
    model = Model(designs, np.insert(fit.model.precision, places, _SPREAD_PRIOR**-2))
    return model, np.insert(fit.parameters, places, 0, axis=1)


def _first_step(
    bounds: Bounds, model: Model, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return Newton's step towards unequal spreads, its covariance, and the score test's p-value.

    As in Koenker's form of Breusch and Pagan's test, long tails are not taken for unequal spreads.
    """
    terms = lognormal.terms(bounds, model.predictors(start))
    score, information = lognormal.totals(model, terms)
    score -= start * model.precision
    covariance = lognormal.inverse(information + np.diag(model.precision))
    step = (covariance @ score[..., None])[..., 0]
    tails = ratio(
        np.sum(terms.score[1] ** 2, axis=(1, 2)), terms.information[1, 1].sum(axis=(1, 2))
    )
    statistic = np.vecdot(step, score) / np.fmax(tails, 1)
    return step, covariance, special.chdtrc(model.designs[1].shape[1] - 1, statistic)
