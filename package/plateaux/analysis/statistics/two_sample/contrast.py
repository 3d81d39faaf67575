"""The difference between two arms as a weighted mean over cells, with its sandwich variance.

Each run has an *influence* on the difference, and their squares add up to its variance. Runs that
share a seed are added before squaring, which pairs them. For a difference of means this gives
Welch's or the paired t test, and for one of ranks Brunner and Munzel's test.

Welch (1947), "The generalization of 'Student's' problem when several different population
variances are involved", Biometrika 34. Brunner and Munzel (2000), "The nonparametric
Behrens-Fisher problem", Biometrical Journal 42.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.one_sample.means import centred

# The covariate of the level and of the baseline, so that a slope of log time is a log speed-up.
ARMS = np.array([-0.5, 0.5])
DESIGN = np.column_stack([np.ones(2), ARMS])

_NEGATIVE = 1.5  # the variance of pairs over that without them, at a correlation of −0.5


class Shift(NamedTuple):
    """The log speed-up of each row."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    heterogeneity: np.ndarray  # the p-value of one shift for all cells


class Variance(NamedTuple):
    """The estimated variance of a difference, with its degrees of freedom."""

    value: np.ndarray
    df: np.ndarray

    def p_value(self, difference: np.ndarray) -> np.ndarray:
        """Return the two-sided p-value by Student's t; 1 without any degree of freedom."""
        size = np.abs(difference)
        t = np.where(size < 1e-12, 0, ratio(size, np.sqrt(self.value)))
        return np.where(self.df > 0, 2 * special.stdtr(self.df, -t), 1)

    def margin(self, alpha: float) -> np.ndarray:
        """Return the margin of error: the largest difference that the test accepts."""
        critical = special.stdtrit(self.df, 1 - alpha / 2)
        return np.where(self.df > 0, critical * np.sqrt(self.value), np.inf)

    def at_least(self, value: np.ndarray) -> "Variance":
        return Variance(np.maximum(self.value, value), self.df)

    def where(self, keep: np.ndarray | np.bool_, other: "Variance") -> "Variance":
        return Variance(np.where(keep, self.value, other.value), np.where(keep, self.df, other.df))

    def of_sum(self, weights: np.ndarray) -> "Variance":
        """Return the variance of a weighted sum of independent cells.

        For parts v on f degrees of freedom, Welch's unbiased df is (Σ v)² / Σ (v² / (f + 2)) − 2.
        """
        parts, df = weights**2 * self.value, np.where(weights > 0, self.df, 0)
        total = parts.sum(axis=-1)
        welch = ratio(total**2, np.sum(parts**2 / (df + 2), axis=-1)) - 2
        return Variance(total, np.fmin(np.maximum(welch, 1), df.sum(axis=-1)))


def cell_weights(n: np.ndarray) -> np.ndarray:
    """Weigh cells by nm / (n + m), as their variances would if all had one spread."""
    size = n.prod(axis=-1) / np.maximum(n.sum(axis=-1), 1)
    return size / np.maximum(size.sum(axis=-1, keepdims=True), 1e-9)


class Contrast:
    """A `difference` for each cell, positive if the level is the faster, and its variances.

    A run's part in the difference, less the mean of its arm's `parts`, is its influence.
    """

    def __init__(self, difference: np.ndarray, parts: np.ndarray, present: np.ndarray) -> None:
        self.difference, self.present = difference, present
        self.influence = centred(parts, present)
        self.n = np.count_nonzero(present, axis=-1)
        self.weights = cell_weights(self.n)
        self.mean = np.vecdot(self.weights, difference)

    @classmethod
    def of_means(cls, values: np.ndarray, present: np.ndarray) -> "Contrast":
        """Return the baseline's mean less the level's."""
        n = np.maximum(np.count_nonzero(present, axis=-1, keepdims=True), 1)
        parts = np.sign(ARMS)[:, None] * np.where(present, values, 0) / n
        return cls(parts.sum(axis=(-2, -1)), parts, present)

    def arm_variances(self) -> np.ndarray:
        return np.vecdot(self.influence, self.influence)

    def unpaired(self) -> Variance:
        """Return each cell's variance v₁ + v₂, on (v₁ + v₂)² / Σ (v² / (n − 1)) degrees of freedom.

        These are at most twice those of the smaller arm, without which 3 runs against 12 narrower
        ones would give 7% false alarms.
        """
        arms, df = self.arm_variances(), np.maximum(self.n - 1, 0)
        total = arms.sum(axis=-1)
        welch = ratio(total**2, np.sum(arms**2 / np.maximum(df, 1), axis=-1))
        return Variance(total, np.fmin(welch, 2 * df.min(axis=-1)))

    def paired(self) -> Variance:
        """Return each cell's variance with the two runs of a seed as a pair, if it has any."""
        pairs = self.influence.sum(axis=-2)
        variance = Variance(np.vecdot(pairs, pairs), np.maximum(self.n.min(axis=-1) - 1, 0))
        return variance.where(self.present.all(axis=-2).any(axis=-1), self.unpaired())

    def clustered(self) -> Variance:
        """Return the variance of the `mean`, with all runs of a seed taken as one observation."""
        seeds = np.einsum("rc,rcas->rs", self.weights, self.influence)
        used = self.present & (self.weights > 0)[..., None, None]
        count = np.count_nonzero(used.any(axis=1), axis=-1).min(axis=-1)
        return Variance(np.vecdot(seeds, seeds), np.maximum(count - 1, 0))

    def cell_variances(self, labelled: bool) -> Variance:
        return self.paired() if labelled else self.unpaired()

    def variance(self, labelled: bool) -> Variance:
        """Return the variance of the `mean`, for enough seeds to take each as a cluster."""
        return self.clustered() if labelled else self.unpaired().of_sum(self.weights)

    def pairs_negatively(self) -> np.ndarray:
        """Say in which rows a test that ignored the pairs would reject too often."""
        return self.paired().value.sum(axis=-1) > _NEGATIVE * self.unpaired().value.sum(axis=-1)

    def heterogeneity(self, cells: Variance) -> np.ndarray:
        """Test whether the cells' differences d vary by more than their variances v allow.

        F = Σ w (d − d̄)² / Σ w (1 − w) v, with Box's degrees of freedom, so spreads may differ.

        Box (1954), "Some theorems on quadratic forms applied in the study of analysis of variance
        problems, I", Annals of Mathematical Statistics 25.
        """
        w, v = self.weights, cells.value
        between = np.vecdot(w, (self.difference - self.mean[:, None]) ** 2)
        within = cells.of_sum(np.sqrt(w * (1 - w)))
        squares = np.sum(w**2 * v**2 * (1 - 2 * w), axis=-1) + np.vecdot(w**2, v) ** 2
        df = np.fmax(ratio(within.value**2, squares), 1)
        f = np.where(between > 1e-20, ratio(between, within.value), 0)
        testable = (np.count_nonzero(w, axis=-1) > 1) & (within.df > 0)
        return np.where(testable, special.fdtrc(df, within.df, f), np.nan)
