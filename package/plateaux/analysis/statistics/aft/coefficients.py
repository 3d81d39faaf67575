"""Intervals and tests for the coefficients of a log-normal regression."""

from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.aft import designs, lognormal, sandwich
from plateaux.analysis.statistics.aft.lognormal import (
    Bounds,
    inverse,
    weighted_products,
)
from plateaux.analysis.statistics.aft.model_choice import Chosen
from plateaux.analysis.statistics.aft.sandwich import Scores

# Wald's limits take the likelihood for a parabola. It is nothing like one where the records hide
# all but this share of what exact times would tell of a term, or where σ is this share of a gap.
_FLAT, _SHARP = 0.01, 0.25
_ALIASED = 1e9  # a variance inflation factor that only rounding keeps finite
_LEVEL = 0.01  # a t that is nothing but what the fits have left to climb
_FAR = 30  # a change of log time that no study could show


class Coefficients(NamedTuple):
    """Arrays are (cell, term)."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    p_value: np.ndarray


def scores_of(bounds: Bounds, fit: Chosen) -> Scores:
    return Scores(fit.score, fit.weight, (bounds.used & ~fit.never) / fit.sigma[..., None] ** 2)


def coefficients(
    bounds: Bounds, fit: Chosen, design: np.ndarray, alpha: float, paired: bool, sampled: bool
) -> Coefficients:
    """Return t limits and two-sided p-values; those of the profile likelihood where they fail.

    The limits take in those of the rival fits, which differ from `fit` only through censoring.
    If the conditions were `sampled`, as in a random search, what the formula leaves out is noise
    that all seeds of a condition share.
    """
    scores, value = scores_of(bounds, fit), fit.coefficients.copy()
    normal = weighted_products(design, lognormal.over_seeds(scores.ideal), design)
    ideal = inverse(normal).diagonal(0, 1, 2)
    size = normal.diagonal(0, 1, 2)
    aliased = (size == 0) | (ideal * size > _ALIASED)
    events = bounds.learned.sum(axis=(1, 2))
    spare = events - designs.rank(weighted_products(design, bounds.learned.sum(axis=-1), design))

    variance, freedom = _variances(scores, fit, design, paired)
    if sampled:
        wider, fewer = _variances(scores.by_condition(), fit, design, False)
        variance, freedom = np.fmax(variance, wider), np.where(wider > variance, fewer, freedom)
    freedom = np.fmin(freedom, spare[:, None])
    # If most runs are censored, the few residuals are no reason to claim more than the model does.
    few = (events < bounds.censored.sum(axis=(1, 2)))[:, None]
    variance = np.where(few, np.maximum(variance, fit.covariance.diagonal(0, 1, 2)), variance)
    # The sandwich makes up for the fitted terms among all runs, but only events show a spread.
    runs = np.count_nonzero(scores.ideal, axis=(1, 2))
    variance *= (events * (runs - events + spare) / np.where(spare > 0, spare * runs, np.nan))[
        :, None
    ]
    stretch = np.fmax(ratio(fit.rival_variance, fit.covariance.diagonal(0, 1, 2)), 1)
    fits = [_student(value, variance, freedom, alpha)]
    fits += [_student(one, variance * stretch, freedom, alpha) for one in fit.rivals.swapaxes(0, 1)]
    values, lower, upper, p_values = map(np.array, zip(*fits, strict=True))
    p_value = np.where((values * value < 0).any(axis=0), 1, p_values.max(axis=0))
    found = Coefficients(value, lower.min(axis=0), upper.max(axis=0), p_value)

    flat = ideal < _FLAT * fit.covariance.diagonal(0, 1, 2)
    sharp = np.min(fit.sigma, axis=-1) < _SHARP * bounds.mean_gap
    unusual = (flat | sharp[:, None]) & ~aliased & (spare > 0)[:, None]
    # Where no run of a condition learned, nothing shows whether they are slow or never would.
    waiting = bounds.without(fit.never & bounds.learned.any(axis=-1, keepdims=True))
    for term in np.flatnonzero(unusual.any(axis=0)).tolist():
        cells = np.flatnonzero(unusual[:, term])
        freedom = spare[cells]
        profiled = _profile(waiting.select(cells), design, term, freedom, alpha)
        for into, one in zip(found, profiled, strict=True):
            into[cells, term] = one

    undefined = aliased | (events == 0)[:, None] | (flat & ~unusual)
    no_interval = undefined | np.isnan(found.lower)
    found.value[undefined], found.p_value[no_interval] = np.nan, np.nan
    found.lower[no_interval], found.upper[no_interval] = -np.inf, np.inf
    return found


def _student(
    value: np.ndarray, variance: np.ndarray, freedom: np.ndarray, alpha: float
) -> Coefficients:
    margin = special.stdtrit(freedom, 1 - alpha / 2) * np.sqrt(variance)
    p_value = 2 * special.stdtr(freedom, -np.abs(ratio(value, np.sqrt(variance))))
    return Coefficients(value, value - margin, value + margin, p_value)


def fitted_times(bounds: Bounds, fit: Chosen, design: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the median time at each of `rows`, of shape (cell, row).

    It is inf where the runs show only that it is long, and NaN where they show nothing.
    """
    finite = np.isfinite(rows).all(axis=-1)
    rows = np.where(finite[:, None], rows, 0)
    mean = fit.coefficients @ rows.T
    variance = np.einsum("krt,rt->kr", rows @ fit.covariance, rows)
    unknown = variance > (fit.sigma.max(axis=-1, keepdims=True) ** 2 + 1) / _FLAT**2
    time = np.exp(np.minimum(mean, 700))
    if unknown.any():
        counts = bounds.used.sum(axis=-1)
        leverage = np.einsum(
            "krt,rt->kr", rows @ inverse(weighted_products(design, counts, design)), rows
        )
        latest = np.max(bounds.upper, axis=(1, 2), where=bounds.learned, initial=-np.inf)
        time = np.where(unknown & (mean > latest[:, None]), np.inf, time)
        time[leverage > np.sqrt(_ALIASED)] = np.nan
    return np.where(finite, time, np.nan)


def _variances(
    scores: Scores, fit: Chosen, design: np.ndarray, paired: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Scale the sandwich up by what it costs not to know σ, or the share that never learns."""
    projection, variance, freedom = sandwich.variances(scores, design, paired)
    known = np.einsum("kct,kc->kt", projection.loadings**2, scores.total_weight)
    cost = np.where(known > 0, ratio(fit.covariance.diagonal(0, 1, 2), known), 1)
    return variance * np.fmax(cost, 1), freedom


def _profile(
    bounds: Bounds, design: np.ndarray, term: int, freedom: np.ndarray, alpha: float
) -> Coefficients:
    """Invert the likelihood-ratio test of the plain model for one term.

    For exact times, twice the log of that ratio is n log(1 + t² / freedom). The same relation
    gives the t here, with n the number of runs that learned.
    """
    from scipy.optimize.elementwise import find_root

    column, others = design[:, term], np.delete(design, term, axis=1)
    best, events = lognormal.fit(bounds, design), bounds.learned.sum(axis=(1, 2))
    value, critical = best.coefficients[:, term], special.stdtrit(freedom, 1 - alpha / 2)

    def t_at(coefficient: np.ndarray, cells: np.ndarray) -> np.ndarray:
        offset = (coefficient[:, None] * column)[..., None]
        held = lognormal.fit(Bounds(*(end - offset for end in bounds.select(cells))), others)
        loss = np.maximum(best.log_likelihood[cells] - held.log_likelihood, 0)
        return np.sqrt(freedom[cells] * np.expm1(np.minimum(2 * loss / events[cells], 100)))

    # Both sides of each cell. One is open if the likelihood is still level a good way out.
    cells, side = np.tile(np.arange(len(value)), 2), np.repeat([-1, 1], len(value))
    unit = side / (np.ptp(column) or np.abs(column).max())
    probe = (3 * best.sigma + 2 * bounds.mean_gap + 1)[cells]
    closed = np.flatnonzero(t_at(value[cells] + unit * probe, cells) > _LEVEL)

    def excess(distance: np.ndarray, index: np.ndarray) -> np.ndarray:
        t = t_at(value[cells[index]] + unit[index] * distance, cells[index])
        return np.arcsinh(t) - np.arcsinh(critical[cells[index]])

    distance = np.full(len(cells), np.inf)
    if closed.size:
        root = find_root(
            excess, (0, _FAR), args=(closed,), tolerances={"xatol": 1e-4, "fatol": 1e-4}
        )
        distance[closed] = np.where(root.success, root.x, np.inf)
    lower, upper = (value[cells] + unit * distance).reshape(2, -1)
    with np.errstate(invalid="ignore"):
        value = np.where(np.isinf(lower) | np.isinf(upper), lower + upper, value)
    p_value = 2 * special.stdtr(freedom, -t_at(np.zeros(len(value)), np.arange(len(value))))
    return Coefficients(value, lower, upper, np.where(np.isnan(value), np.nan, p_value))
