"""Whether a regression misses something. The tests' forms for censored runs are ours."""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.aft import matrices
from plateaux.analysis.statistics.aft.likelihood import Bounds
from plateaux.analysis.statistics.aft.matrices import over_seeds, weighted_products
from plateaux.analysis.statistics.aft.model_choice import OVERDUE, ChosenFit
from plateaux.analysis.statistics.aft.sandwich import Projection, Scores, score_variance

REJECTED = 0.01  # the p-value below which a fit is called wrong


def p_value(bounds: Bounds, fit: ChosenFit, design: np.ndarray, diverged: np.ndarray) -> np.ndarray:
    """Join the tests that each cell allows by Bonferroni's rule; NaN if it allows none.

    They are: for curvature and interactions that the design lacks; for any difference between the
    conditions and their fitted times; and for a difference in the share that never learns.
    """
    scores = fit.scores(bounds)
    base = Projection.of(scores, design)
    tests = [np.full(len(diverged), np.nan), shares_differ(bounds, fit, design, diverged)]
    extra = matrices.second_order(design)
    wider = matrices.joined(design, extra)
    if extra.size:
        tests.append(_second_order_test(scores, design, base, wider))
    if bounds.lower.shape[-1] > 1:
        # Where the wider design already fits every condition freely, the two are one test.
        occupied = over_seeds(scores.exact_weight) > 0
        more = occupied.sum(axis=-1) > matrices.rank(weighted_products(wider, occupied, wider))
        tests.append(np.where(more, _pure_error_test(scores, design, base), np.nan))
    made = np.count_nonzero(~np.isnan(tests), axis=0)
    # With censoring the model was chosen from the same runs, so a lone test would reject too often.
    made = np.maximum(made, 1 + bounds.censored.any(axis=(1, 2)))
    return np.minimum(np.fmin.reduce(tests) * made, 1)


def _second_order_test(
    scores: Scores, design: np.ndarray, base: Projection, wider: np.ndarray
) -> np.ndarray:
    """Test the columns that `wider` adds to `design`, by the sum of their squared scores."""
    full = Projection.of(scores, wider)
    variance, df = score_variance(scores, full.shift, full.leverage)
    # The extra columns, less what `design` explains of them, and made orthonormal in each cell.
    # They are held as (cell, column, condition), which is the quicker layout.
    added, weight = wider[:, design.shape[1] :], scores.total_weight
    extra = added.T - weighted_products(added, weight, design) @ base.loadings.mT
    values, vectors = np.linalg.eigh((extra * weight[:, None]) @ extra.mT)
    kept = values > 1e-8 * weight.sum(axis=-1, keepdims=True)
    extra = (vectors * (kept / np.sqrt(np.where(kept, values, 1)))[:, None]).mT @ extra
    squares = np.sum((extra @ over_seeds(scores.score)[..., None]) ** 2, axis=(1, 2))
    covariance = (extra * variance[:, None]) @ extra.mT
    parts = np.einsum("kec,kec->kc", extra, extra) * variance
    residual_df = np.count_nonzero(scores.used, axis=(1, 2)) - design.shape[1] - kept.sum(axis=-1)
    p = _f_test(squares, parts, np.sum(covariance**2, axis=(1, 2)), df, residual_df)
    return np.where(kept.any(axis=-1), p, np.nan)


def _pure_error_test(scores: Scores, design: np.ndarray, base: Projection) -> np.ndarray:
    """Set each condition's mean residual against the spread of its own runs: the classic test."""
    weight, total = scores.total_weight, over_seeds(scores.score)
    # A condition that the fit puts wholly beyond the horizon, and that is so, tells nothing.
    informative = weight > 1e-3 * np.max(scores.exact_weight, axis=-1)
    each = np.where(informative, ratio(1, weight), 0)
    variance, df = score_variance(scores, total * each, each)
    squares = np.sum((total - weight * base.shift) ** 2 * each, axis=-1)
    relative, leverage = variance * each, np.minimum(base.leverage * weight, 1)
    # The trace of ((I − H) D)², for the hat matrix H and the diagonal D of relative variances.
    product = base.loadings.mT * (variance * informative)[:, None] @ design
    trace = np.sum(relative**2 * (1 - 2 * leverage), axis=-1)
    trace += np.sum(product * product.mT, axis=(1, 2))
    runs = np.count_nonzero(scores.used, axis=-1)
    residual_df = np.maximum(runs - 1, 0).sum(axis=-1)
    p = _f_test(squares, (1 - leverage) * relative, trace, df, residual_df)
    return np.where(np.sum((1 - leverage) * informative, axis=-1) > 0.5, p, np.nan)


def _f_test(
    squares: np.ndarray,
    parts: np.ndarray,
    trace: np.ndarray,
    df: np.ndarray,
    residual_df: np.ndarray,
) -> np.ndarray:
    """The F test for unequal variances, as by Box (1954) and Brunner, Dette and Munk (1997).

    Without an effect the sum of `squares` has the mean Σ `parts` and the variance 2 `trace`. Each
    part is a condition's, and has its `df`. For two groups this is Welch's test.
    """
    with np.errstate(all="ignore"):
        expected = parts.sum(axis=-1)
        denominator_df = np.minimum(expected**2 / np.sum(parts**2 / df, axis=-1), residual_df)
        p = special.fdtrc(np.maximum(expected**2 / trace, 1), denominator_df, squares / expected)
    return np.where(residual_df > 0, p, np.nan)


def shares_differ(
    bounds: Bounds, fit: ChosenFit, design: np.ndarray, diverged: np.ndarray
) -> np.ndarray:
    """Test whether the share of runs that never learn changes with the terms or their squares.

    It is the score test, (n − 1) R² of the outcomes, over the conditions that ran for long enough
    to tell. It is NaN where no run is seen never to learn.
    """
    p = np.full(len(diverged), np.nan)
    cells = np.flatnonzero((fit.never | diverged).any(axis=(1, 2)))
    if not cells.size:
        return p
    bounds, fit, diverged = bounds.select(cells), fit.select(cells), diverged[cells]
    due = (fit.coefficients @ design.T + OVERDUE * fit.sigma)[..., None]
    unclear = (bounds.censored & (bounds.lower < due)).any(axis=-1)
    runs = (bounds.used | diverged).sum(axis=-1) * ~unclear
    failed = (bounds.censored | diverged).sum(axis=-1) * ~unclear
    n, share = runs.sum(axis=-1), ratio(failed.sum(axis=-1), runs.sum(axis=-1))
    wider = matrices.joined(design, matrices.second_order(design))
    normal = weighted_products(wider, runs, wider)
    total = np.nan_to_num(failed - share[:, None] * runs) @ wider
    explained = np.vecdot(total, (matrices.inverse(normal) @ total[..., None])[..., 0])
    df = matrices.rank(normal) - 1
    statistic = ratio(explained * (n - 1), n * share * (1 - share))
    p[cells] = np.where((df > 0) & (share > 0), special.chdtrc(df, statistic), np.nan)
    return p
