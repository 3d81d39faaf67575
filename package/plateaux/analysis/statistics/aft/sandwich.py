"""Sandwich variances, which allow for unequal spreads, for few runs and for paired seeds.

A fit is taken as weighted least squares on its scores, so that

    Var β = Σ l² e² / (1 − h),

over runs with the loading l = (XᵀWX)⁻¹x, the residual score e and the leverage h. For exact times
this is HC2 with Satterthwaite's degrees of freedom, so for two groups it is Welch's t, and with
clearly paired seeds the paired t. The extension to censored times is ours.

MacKinnon and White (1985), "Some heteroskedasticity-consistent covariance matrix estimators with
improved finite sample properties", Journal of Econometrics 29.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.aft.matrices import inverse, over_seeds, weighted_products
from plateaux.analysis.statistics.one_sample.means import centred

_TO_NARROW, _TO_WIDEN = 0.01, 0.15  # one-sided levels of the test for paired seeds


class Scores(NamedTuple):
    """The runs' scores for μ. All arrays are (cell, condition, seed)."""

    score: np.ndarray
    weight: np.ndarray  # the score's variance, if the model is right
    exact_weight: np.ndarray  # if the run's time were exact; 0 for a run that is not used

    @property
    def total_weight(self) -> np.ndarray:
        return np.maximum(over_seeds(self.weight), 0)

    @property
    def used(self) -> np.ndarray:
        return self.exact_weight > 0

    def by_condition(self) -> "Scores":
        """Take all runs of a condition as one observation."""
        return Scores(*(over_seeds(array)[..., None] for array in self))


class Projection(NamedTuple):
    """The least-squares step from `scores` on the columns of a design."""

    coefficients: np.ndarray  # (cell, term)
    loadings: np.ndarray  # (cell, condition, term): the coefficients' change per unit of score
    shift: np.ndarray  # (cell, condition): of μ
    leverage: np.ndarray  # (cell, condition): per unit of weight

    @classmethod
    def of(cls, scores: Scores, design: np.ndarray) -> "Projection":
        loadings = (inverse(weighted_products(design, scores.total_weight, design)) @ design.T).mT
        coefficients = (over_seeds(scores.score)[:, None, :] @ loadings)[:, 0]
        leverage = np.einsum("kct,ct->kc", loadings, design)
        return cls(coefficients, loadings, coefficients @ design.T, leverage)


def score_variance(scores: Scores, shift: np.ndarray, leverage: np.ndarray) -> list[np.ndarray]:
    """Return each condition's Σ e² / (1 − h) after a `shift` of μ, and its degrees of freedom.

    Censored runs, or runs within one gap, all have the same residual, which shows no spread. So
    the estimate is shrunk towards the model's, the more the less the records tell.
    """
    used, weight = scores.used, scores.total_weight
    n, exact = over_seeds(used.astype(float)), over_seeds(scores.exact_weight)
    residual = scores.score - scores.weight * shift[..., None]
    unfitted = np.clip(1 - scores.weight * leverage[..., None], 0, 1) * used  # 1 − h
    df = over_seeds(unfitted)
    observed = over_seeds(residual**2 / np.where(used, np.maximum(unfitted, 1e-8), 1))
    residual_df = df.sum(axis=-1, keepdims=True)
    inflation = n.sum(axis=-1, keepdims=True) / np.where(residual_df > 1e-6, residual_df, np.nan)
    # The share of the information that is left, with one run's worth of the cell's own share.
    overall = ratio(weight.sum(axis=-1), exact.sum(axis=-1))[:, None]
    known = np.clip((n * weight / np.maximum(exact, 1e-300) + overall) / (n + 1), 1e-9, 1)
    borrowed = 2 * (1 - known) / known  # in runs
    # A run that alone decides a coefficient has no residual.
    own = np.where(df > 1e-6, n / np.maximum(n + borrowed, 1e-9), 0)
    variance = own * observed + (1 - own) * weight * inflation
    # The square of one squared residual is too large on average, which a lone run makes up for.
    df = np.where(own > 0, df + borrowed + 0.5 * (n == 1), residual_df)
    return [variance, np.maximum(df, 1e-6)]


def variances(
    scores: Scores, design: np.ndarray, paired: bool = False
) -> tuple[Projection, np.ndarray, np.ndarray]:
    """Return the projection on `design`, and its coefficients' variances with their df."""
    projection = Projection.of(scores, design)
    of_condition, condition_df = score_variance(scores, projection.shift, projection.leverage)
    parts = projection.loadings**2 * of_condition[..., None]
    variance = parts.sum(axis=1)
    df = ratio(variance**2, np.sum(parts**2 / condition_df[..., None], axis=1))
    if paired:
        return projection, *_clustered_if_evident(scores, projection.loadings, parts, df)
    return projection, variance, df


def _clustered_if_evident(
    scores: Scores, loadings: np.ndarray, parts: np.ndarray, df: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cluster by seed, where the runs of a seed show that they are related.

    Most studies number their seeds alike without sharing much, and would lose all but a few degrees
    of freedom for nothing. So the F test for blocks decides: strictly where pairing narrows an
    interval, and readily where it widens one.
    """
    deviations = centred(scores.score, scores.used)
    squares = over_seeds(deviations**2)
    k = np.maximum(np.count_nonzero(squares, axis=-1), 1)  # conditions
    seed_df = np.maximum(scores.used.any(axis=1).sum(axis=-1) - 1, 1)
    between = np.sum(deviations.sum(axis=1) ** 2, axis=-1) / k
    f = ratio(between * (k - 1), np.maximum(squares.sum(axis=-1) - between, 0))
    p = special.fdtrc(seed_df, seed_df * (k - 1), f)[:, None]

    # What is not spread within a condition is lack of fit, or was borrowed from the model.
    rest = np.maximum(parts - loadings**2 * squares[..., None], 0).sum(axis=1)
    clustered = np.sum((deviations.mT @ loadings) ** 2, axis=1) + rest
    independent = parts.sum(axis=1)
    widens = (clustered > independent) & (np.minimum(p, 1 - p) < _TO_WIDEN)
    evident = (p < _TO_NARROW) | widens
    clustered_df = np.minimum(df, seed_df[:, None])
    return np.where(evident, clustered, independent), np.where(evident, clustered_df, df)
