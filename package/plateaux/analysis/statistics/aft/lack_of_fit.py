"""Tests of whether a regression misses something."""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.aft import designs, sandwich
from plateaux.analysis.statistics.aft.coefficients import scores_of
from plateaux.analysis.statistics.aft.lognormal import (
    Bounds,
    inverse,
    over_seeds,
    weighted_products,
)
from plateaux.analysis.statistics.aft.model_choice import OVERDUE, Chosen
from plateaux.analysis.statistics.aft.sandwich import Projection, Scores, Spread

REJECTED = 0.01  # the p-value below which a fit is called wrong


def p_value(bounds: Bounds, fit: Chosen, design: np.ndarray, diverged: np.ndarray) -> np.ndarray:
    """Join the tests that each cell allows by Bonferroni's rule; NaN if it allows none.

    They are: for curvature and interactions that the design lacks; for any difference between the
    conditions and their fitted times; and for a difference in the share that never learns.
    """
    scores = scores_of(bounds, fit)
    base = Projection.of(scores, design)
    tests = [np.full(len(diverged), np.nan), shares_differ(bounds, fit, design, diverged)]
    extra = designs.second_order(design)
    wider = designs.joined(design, extra)
    if extra.size:
        tests.append(_extension(scores, design, base, wider))
    if bounds.lower.shape[-1] > 1:
        # Where the wider design already fits every condition freely, the two are one test.
        occupied = over_seeds(scores.ideal) > 0
        more = occupied.sum(axis=-1) > designs.rank(weighted_products(wider, occupied, wider))
        tests.append(np.where(more, _pure_error(scores, design, base), np.nan))
    made = np.count_nonzero(~np.isnan(tests), axis=0)
    # With censoring the model was chosen from the same runs, which makes a lone test too bold.
    made = np.maximum(made, 1 + bounds.censored.any(axis=(1, 2)))
    return np.minimum(np.fmin.reduce(tests) * made, 1)


def _extension(
    scores: Scores, design: np.ndarray, base: Projection, wider: np.ndarray
) -> np.ndarray:
    """Test the columns that `wider` adds to `design`."""
    full = Projection.of(scores, wider)
    spread = sandwich.spread(scores, full.shift, full.leverage)
    # The extra columns, less what `design` explains of them, and made orthonormal in each cell.
    # They are held as (cell, column, condition), which is the quicker layout.
    added, weight = wider[:, design.shape[1] :], scores.total_weight
    extra = added.T - weighted_products(added, weight, design) @ base.loadings.mT
    values, vectors = np.linalg.eigh((extra * weight[:, None]) @ extra.mT)
    kept = values > 1e-8 * weight.sum(axis=-1, keepdims=True)
    extra = (vectors * (kept / np.sqrt(np.where(kept, values, 1)))[:, None]).mT @ extra
    gain = np.sum((extra @ over_seeds(scores.score)[..., None]) ** 2, axis=(1, 2))
    covariance = (extra * spread.variance[:, None]) @ extra.mT
    parts = np.einsum("kec,kec->kc", extra, extra) * spread.variance
    spare = np.count_nonzero(scores.ideal, axis=(1, 2)) - design.shape[1] - kept.sum(axis=-1)
    p = _box(gain, parts, np.sum(covariance**2, axis=(1, 2)), spread, spare)
    return np.where(kept.any(axis=-1), p, np.nan)


def _pure_error(scores: Scores, design: np.ndarray, base: Projection) -> np.ndarray:
    """Set each condition's mean residual against the spread of its own runs."""
    weight, total = scores.total_weight, over_seeds(scores.score)
    # A condition that the fit puts wholly beyond the horizon, and that is so, tells nothing.
    informative = weight > 1e-3 * np.max(scores.ideal, axis=-1)
    each = np.where(informative, ratio(1, weight), 0)
    spread = sandwich.spread(scores, total * each, each)
    gain = np.sum((total - weight * base.shift) ** 2 * each, axis=-1)
    relative, leverage = spread.variance * each, np.minimum(base.leverage * weight, 1)
    # The trace of ((I − H) D)², for the hat matrix H and the diagonal D of relative variances.
    product = base.loadings.mT * (spread.variance * informative)[:, None] @ design
    square = np.sum(relative**2 * (1 - 2 * leverage), axis=-1)
    square += np.sum(product * product.mT, axis=(1, 2))
    runs = np.count_nonzero(scores.ideal, axis=-1)
    spare = np.maximum(runs - 1, 0).sum(axis=-1)
    p = _box(gain, (1 - leverage) * relative, square, spread, spare)
    return np.where(np.sum((1 - leverage) * informative, axis=-1) > 0.5, p, np.nan)


def _box(
    gain: np.ndarray, parts: np.ndarray, square: np.ndarray, spread: Spread, spare: np.ndarray
) -> np.ndarray:
    """The F test for unequal variances, as by Box (1954) and Brunner, Dette and Munk (1997).

    Without an effect the sum of squares `gain` has the mean Σ `parts` and the variance 2 `square`.
    For two groups this is Welch's test.
    """
    with np.errstate(all="ignore"):
        expected = parts.sum(axis=-1)
        below = np.minimum(expected**2 / np.sum(parts**2 / spread.freedom, axis=-1), spare)
        p = special.fdtrc(np.maximum(expected**2 / square, 1), below, gain / expected)
    return np.where(spare > 0, p, np.nan)


def shares_differ(
    bounds: Bounds, fit: Chosen, design: np.ndarray, diverged: np.ndarray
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
    wider = designs.joined(design, designs.second_order(design))
    normal = weighted_products(wider, runs, wider)
    total = np.nan_to_num(failed - share[:, None] * runs) @ wider
    explained = np.vecdot(total, (inverse(normal) @ total[..., None])[..., 0])
    freedom = designs.rank(normal) - 1
    statistic = ratio(explained * (n - 1), n * share * (1 - share))
    p[cells] = np.where((freedom > 0) & (share > 0), special.chdtrc(freedom, statistic), np.nan)
    return p
