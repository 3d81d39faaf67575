"""Confidence intervals for a proportion: Clopper and Pearson's, and Wilson's."""

from typing import Any

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.results import Interval


def clopper_pearson(count: np.ndarray, n: np.ndarray, alpha: Any) -> Interval:
    """Return k / n with the quantiles of Beta(k, n − k + 1) and Beta(k + 1, n − k); NaN if n is 0.

    Clopper and Pearson (1934), "The use of confidence or fiducial limits illustrated in the case of
    the binomial", Biometrika 26.
    """
    lower = np.where(count > 0, special.betaincinv(count, n - count + 1, alpha / 2), 0)
    upper = np.where(count < n, special.betaincinv(count + 1, n - count, 1 - alpha / 2), 1)
    return Interval(ratio(count, n), lower, upper, 1 - alpha, "Clopper–Pearson").where(n > 0)


def wilson(share: np.ndarray, trials: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Return (p + c/2 ∓ √(c p (1 − p) + c²/4)) / (1 + c), with c = z² / trials.

    Wilson (1927), "Probable inference, the law of succession, and statistical inference", Journal
    of the American Statistical Association 22.
    """
    pull = special.ndtri(1 - alpha / 2) ** 2 / trials
    half = np.sqrt(np.maximum(pull * share * (1 - share), 0) + pull**2 / 4)
    centre = share + pull / 2
    lower, upper = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    return np.clip(lower, 0, share), np.clip(upper, share, 1)


def wilson_for_variance(
    share: np.ndarray, variance: np.ndarray, n: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's limits for a share of pairs of `n` runs, which are not independent trials.

    They are those for the number of trials that would give its `variance`. This step is ours.
    """
    middle = (n * share + 0.5) / (n + 1)
    return wilson(share, np.where(n > 1, middle * (1 - middle) / variance, 1), alpha)
