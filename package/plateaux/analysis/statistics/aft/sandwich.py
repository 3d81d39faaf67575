"""Standard errors that allow for unequal spreads, for few runs and for paired seeds.

A fit is taken as weighted least squares on its scores. For exact times this is the HC2 sandwich of
MacKinnon and White with Satterthwaite's degrees of freedom, so for two groups it is Welch's t, and
with clearly paired seeds the paired t. The extension to censored times is ours.

Var β = Σ l² e² / (1 − h), over runs with the loading l, the residual score e and the leverage h.
`regress` gives the source.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.aft.lognormal import (
    inverse,
    over_seeds,
    weighted_products,
)

_TO_NARROW, _TO_WIDEN = 0.01, 0.15  # one-sided levels of the test for paired seeds


class Scores(NamedTuple):
    """The runs' scores for μ. All arrays are (cell, condition, seed)."""

    score: np.ndarray
    weight: np.ndarray  # the score's variance, if the model is right
    ideal: np.ndarray  # the weight if the run's time were exact; 0 for a run that is not used

    @property
    def total_weight(self) -> np.ndarray:
        return np.maximum(over_seeds(self.weight), 0)

    def select(self, cells: np.ndarray) -> "Scores":
        return Scores(*(array[cells] for array in self))

    def by_condition(self) -> "Scores":
        """Take all runs of a condition as one observation."""
        return Scores(*(over_seeds(array)[..., None] for array in self))


class Spread(NamedTuple):
    """The variance of each condition's total score, and the degrees of freedom behind it."""

    variance: np.ndarray
    freedom: np.ndarray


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


def spread(scores: Scores, shift: np.ndarray, leverage: np.ndarray) -> Spread:
    """Estimate each condition's variance from its residuals, Σ e² / (1 − h), after a `shift` of μ.

    Censored runs, or runs within one gap, all have the same residual, which shows no spread. So
    the estimate is shrunk towards the model's, the more the less the records tell.
    """
    used = scores.ideal > 0
    n, weight, ideal = over_seeds(used * 1.0), scores.total_weight, over_seeds(scores.ideal)
    residual = scores.score - scores.weight * shift[..., None]
    left = np.clip(1 - scores.weight * leverage[..., None], 0, 1) * used
    freedom = over_seeds(left)
    seen = over_seeds(residual**2 / np.where(used, np.maximum(left, 1e-8), 1))
    spare = freedom.sum(axis=-1, keepdims=True)
    inflation = n.sum(axis=-1, keepdims=True) / np.where(spare > 1e-6, spare, np.nan)
    # The share of the information that is left, with one run's worth of the cell's own share.
    overall = ratio(weight.sum(axis=-1), ideal.sum(axis=-1))[:, None]
    known = np.clip((n * weight / np.maximum(ideal, 1e-300) + overall) / (n + 1), 1e-9, 1)
    borrowed = 2 * (1 - known) / known  # in runs
    # A run that alone decides a coefficient has no residual.
    own = np.where(freedom > 1e-6, n / np.maximum(n + borrowed, 1e-9), 0)
    variance = own * seen + (1 - own) * weight * inflation
    # The square of one squared residual is too large on average, which a lone run makes up for.
    freedom = np.where(own > 0, freedom + borrowed + 0.5 * (n == 1), spare)
    return Spread(variance, np.maximum(freedom, 1e-6))


def variances(
    scores: Scores, design: np.ndarray, paired: bool = False
) -> tuple[Projection, np.ndarray, np.ndarray]:
    """Return the projection on `design`, its coefficients' variances and their freedom."""
    projection = Projection.of(scores, design)
    found = spread(scores, projection.shift, projection.leverage)
    parts = projection.loadings**2 * found.variance[..., None]
    variance = parts.sum(axis=1)
    freedom = ratio(variance**2, np.sum(parts**2 / found.freedom[..., None], axis=1))
    if paired:
        return projection, *_with_pairing(scores, projection.loadings, parts, freedom)
    return projection, variance, freedom


def _with_pairing(
    scores: Scores, loadings: np.ndarray, parts: np.ndarray, freedom: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take each seed as one observation, where the runs of a seed show that they are related.

    Most studies number their seeds alike without sharing much, and would lose all but a few degrees
    of freedom for nothing. So the F test for blocks decides: strictly where pairing narrows an
    interval, and readily where it widens one.
    """
    used = scores.ideal > 0
    n = used.sum(axis=-1, keepdims=True)
    centred = (scores.score - over_seeds(scores.score)[..., None] / np.maximum(n, 1)) * used
    centred *= np.sqrt(n / np.maximum(n - 1, 1))
    squares = over_seeds(centred**2)
    k = np.maximum(np.count_nonzero(squares, axis=-1), 1)
    seeds = np.maximum(used.any(axis=1).sum(axis=-1) - 1, 1)
    between = np.sum(centred.sum(axis=1) ** 2, axis=-1) / k
    f = ratio(between * (k - 1), np.maximum(squares.sum(axis=-1) - between, 0))
    p = special.fdtrc(seeds, seeds * (k - 1), f)[:, None]

    # What is not spread within a condition is lack of fit, or was borrowed from the model.
    rest = np.maximum(parts - loadings**2 * squares[..., None], 0).sum(axis=1)
    by_seed = np.sum((centred.mT @ loadings) ** 2, axis=1)
    clustered, alone = by_seed + rest, parts.sum(axis=1)
    taken = (p < _TO_NARROW) | (np.minimum(p, 1 - p) < _TO_WIDEN) & (clustered > alone)
    fewer = np.minimum(freedom, seeds[:, None])
    return np.where(taken, clustered, alone), np.where(taken, fewer, freedom)
