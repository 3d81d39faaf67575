"""Intervals and tests for the coefficients of a log-normal regression."""

from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.aft import lognormal, sandwich
from plateaux.analysis.statistics.aft.likelihood import Bounds
from plateaux.analysis.statistics.aft.matrices import inverse, over_seeds, rank, weighted_products
from plateaux.analysis.statistics.aft.model_choice import ChosenFit
from plateaux.analysis.statistics.aft.sandwich import Scores

# Wald's limits take the likelihood for a parabola. It is nothing like one where the records hide
# all but this share of what exact times would tell of a term, or where σ is this share of a gap.
_FLAT, _SHARP = 0.01, 0.25
_ALIASED = 1e9  # a variance inflation factor that only rounding keeps finite
_LEAST_T = 0.01  # a t that is nothing but what the fits have left to climb
_FAR = 30  # a change of log time that no study could show


class Coefficients(NamedTuple):
    """Arrays are (cell, term)."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    p_value: np.ndarray


def coefficients(
    bounds: Bounds, fit: ChosenFit, design: np.ndarray, alpha: float, paired: bool, sampled: bool
) -> Coefficients:
    """Return Wald's limits and two-sided p-values; those of the profile likelihood where they fail.

    If the conditions were `sampled`, as in a random search, what the formula leaves out is noise
    that all seeds of a condition share.
    """
    scores, events = fit.scores(bounds), bounds.learned.sum(axis=-1)
    residual_df = events.sum(axis=-1) - rank(weighted_products(design, events, design))
    variance, df = _robust_variance(bounds, fit, design, residual_df, paired, sampled)
    result = _wald(fit, variance, df, alpha)

    exact_information = weighted_products(design, over_seeds(scores.exact_weight), design)
    exact_variance = inverse(exact_information).diagonal(0, 1, 2)
    size = exact_information.diagonal(0, 1, 2)
    aliased = (size == 0) | (exact_variance * size > _ALIASED)
    flat = exact_variance < _FLAT * fit.covariance.diagonal(0, 1, 2)
    sharp = np.min(fit.sigma, axis=-1) < _SHARP * bounds.mean_gap
    profiled = (flat | sharp[:, None]) & ~aliased & (residual_df > 0)[:, None]
    for term in np.flatnonzero(profiled.any(axis=0)).tolist():
        cells = np.flatnonzero(profiled[:, term])
        # Where no run of a condition learned, nothing shows whether they are slow or never would.
        runs = bounds.without(fit.never & (events > 0)[..., None]).select(cells)
        profile = _profile(runs, design, term, residual_df[cells], alpha)
        for column, values in zip(result, profile, strict=True):
            column[cells, term] = values

    undefined = aliased | (events.sum(axis=-1) == 0)[:, None] | (flat & ~profiled)
    no_interval = undefined | np.isnan(result.lower)
    result.value[undefined], result.p_value[no_interval] = np.nan, np.nan
    result.lower[no_interval], result.upper[no_interval] = -np.inf, np.inf
    return result


def _robust_variance(
    bounds: Bounds,
    fit: ChosenFit,
    design: np.ndarray,
    residual_df: np.ndarray,
    paired: bool,
    sampled: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each coefficient's variance, and its degrees of freedom."""
    scores, model_variance = fit.scores(bounds), fit.covariance.diagonal(0, 1, 2)

    def by_sandwich(scores: Scores, paired: bool) -> tuple[np.ndarray, np.ndarray]:
        """Scale it up by what it costs not to know σ, or the share that never learns."""
        projection, variance, df = sandwich.variances(scores, design, paired)
        if_known = np.einsum("kct,kc->kt", projection.loadings**2, scores.total_weight)
        cost = np.where(if_known > 0, ratio(model_variance, if_known), 1)
        return variance * np.fmax(cost, 1), df

    variance, df = by_sandwich(scores, paired)
    if sampled and scores.score.shape[-1] > 1:
        clustered, clustered_df = by_sandwich(scores.by_condition(), False)
        df = np.where(clustered > variance, clustered_df, df)
        variance = np.fmax(variance, clustered)

    # If most runs are censored, the few residuals are no reason to claim more than the model does.
    events = bounds.learned.sum(axis=(1, 2))
    mostly_censored = events < bounds.censored.sum(axis=(1, 2))
    variance = np.where(mostly_censored[:, None], np.maximum(variance, model_variance), variance)
    # The sandwich makes up for the p fitted terms among all n runs, by n / (n − p). Only events
    # show a spread, so it should be by events / (events − p).
    n, p = np.count_nonzero(scores.used, axis=(1, 2)), events - residual_df
    correction = events * (n - p) / np.where(residual_df > 0, residual_df * n, np.nan)
    return variance * correction[:, None], np.fmin(df, residual_df[:, None])


def _wald(fit: ChosenFit, variance: np.ndarray, df: np.ndarray, alpha: float) -> Coefficients:
    """Return β ± t √variance, widened to take in the limits of the alternative fits."""
    values = np.stack([fit.coefficients, *fit.alternatives.swapaxes(0, 1)])
    inflation = np.fmax(ratio(fit.alternative_variance, fit.covariance.diagonal(0, 1, 2)), 1)
    errors = np.sqrt([variance, variance * inflation, variance * inflation])
    margins = special.stdtrit(df, 1 - alpha / 2) * errors
    p_value = 2 * special.stdtr(df, -np.abs(ratio(values, errors)).min(axis=0))
    signs_differ = (values * fit.coefficients < 0).any(axis=0)
    lower, upper = (values - margins).min(axis=0), (values + margins).max(axis=0)
    return Coefficients(values[0], lower, upper, np.where(signs_differ, 1, p_value))


def fitted_times(
    bounds: Bounds, fit: ChosenFit, design: np.ndarray, rows: np.ndarray
) -> np.ndarray:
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
        unscaled = inverse(weighted_products(design, bounds.used.sum(axis=-1), design))
        leverage = np.einsum("krt,rt->kr", rows @ unscaled, rows)
        latest = np.max(bounds.upper, axis=(1, 2), where=bounds.learned, initial=-np.inf)
        time = np.where(unknown & (mean > latest[:, None]), np.inf, time)
        time[leverage > np.sqrt(_ALIASED)] = np.nan
    return np.where(finite, time, np.nan)


def _profile(
    bounds: Bounds, design: np.ndarray, term: int, df: np.ndarray, alpha: float
) -> Coefficients:
    """Invert the likelihood-ratio test of the plain model for one term.

    For exact times, twice the log of that ratio is n log(1 + t² / df). The same relation
    gives the t here, with n the number of runs that learned.
    """
    from scipy.optimize.elementwise import find_root  # slow to import

    column, others = design[:, term], np.delete(design, term, axis=1)
    best, events = lognormal.fit(bounds, design), bounds.learned.sum(axis=(1, 2))
    value, critical = best.coefficients[:, term], special.stdtrit(df, 1 - alpha / 2)

    def t_at(coefficient: np.ndarray, cells: np.ndarray) -> np.ndarray:
        offset = (coefficient[:, None] * column)[..., None]
        held = lognormal.fit(Bounds(*(end - offset for end in bounds.select(cells))), others)
        loss = np.maximum(best.log_likelihood[cells] - held.log_likelihood, 0)
        return np.sqrt(df[cells] * np.expm1(np.minimum(2 * loss / events[cells], 100)))

    # Both sides of each cell. One is open if the likelihood is still level a good way out.
    cells, side = np.tile(np.arange(len(value)), 2), np.repeat([-1, 1], len(value))
    unit = side / (np.ptp(column) or np.abs(column).max())
    probe = (3 * best.sigma + 2 * bounds.mean_gap + 1)[cells]
    closed = np.flatnonzero(t_at(value[cells] + unit * probe, cells) > _LEAST_T)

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
    p_value = 2 * special.stdtr(df, -t_at(np.zeros(len(value)), np.arange(len(value))))
    return Coefficients(value, lower, upper, np.where(np.isnan(value), np.nan, p_value))
