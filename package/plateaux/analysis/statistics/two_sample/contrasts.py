"""The difference between two arms as a mean over cells, with its variance over seeds.

Each run has an *influence* on the difference, and their squares add up to its variance (the
sandwich estimate). Runs that share a seed are added before squaring, which pairs them. For means
this is Welch's or the paired t test, and for ranks Brunner and Munzel's.

Welch (1947), "The generalization of 'Student's' problem when several different population
variances are involved", Biometrika 34. Brunner and Munzel (2000), "The nonparametric
Behrens-Fisher problem", Biometrical Journal 42.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.ranks.gehan import ARMS, LogTimes, Ranking, centred

_NEGATIVE = 1.5  # the variance of pairs over that without them, at a correlation of −0.5


class Shift(NamedTuple):
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    heterogeneity: np.ndarray  # the p-value of one shift for all cells


class Contrast(NamedTuple):
    difference: np.ndarray  # (row, cell); positive if the level is the faster
    influence: np.ndarray
    present: np.ndarray

    @property
    def n(self) -> np.ndarray:
        return self.present.sum(axis=-1)

    @property
    def weights(self) -> np.ndarray:
        return cell_weights(self.n)

    @property
    def mean(self) -> np.ndarray:
        return np.vecdot(self.weights, self.difference)


class Variance(NamedTuple):
    value: np.ndarray
    freedom: np.ndarray

    def p_value(self, difference: np.ndarray) -> np.ndarray:
        """Return the two-sided p-value by Student's t; 1 without any degree of freedom."""
        size = np.abs(difference)
        t = np.where(size < 1e-12, 0, ratio(size, np.sqrt(self.value)))
        return np.where(self.freedom > 0, 2 * special.stdtr(self.freedom, -t), 1)

    def margin(self, alpha: float) -> np.ndarray:
        """Return the largest difference that the test accepts."""
        critical = special.stdtrit(self.freedom, 1 - alpha / 2)
        return np.where(self.freedom > 0, critical * np.sqrt(self.value), np.inf)

    def at_least(self, value: np.ndarray) -> "Variance":
        return self._replace(value=np.maximum(self.value, value))

    def where(self, keep: np.ndarray | np.bool_, other: "Variance") -> "Variance":
        return Variance(*(np.where(keep, a, b) for a, b in zip(self, other, strict=True)))


def cell_weights(n: np.ndarray) -> np.ndarray:
    """Weigh cells by nm / (n + m), as their variances would if all had one spread."""
    size = n.prod(axis=-1) / np.maximum(n.sum(axis=-1), 1)
    return size / np.maximum(size.sum(axis=-1, keepdims=True), 1e-9)


def of_ranks(logs: LogTimes) -> Contrast:
    """Return the share of pairs of runs that the level wins, less the share that it loses."""
    ranking = Ranking(logs)
    # Each run's wins less its losses against the other arm, seen from the level's side.
    net = ARMS[:, None] * ranking.scores() - ranking.scores(ARMS[:, None])
    pairs = np.maximum(logs.n.prod(axis=-1), 1)
    influence = centred(net, logs) / pairs[..., None, None]
    return Contrast(net.sum(axis=(-2, -1)) / (2 * pairs), influence, logs.present)


def of_means(logs: LogTimes) -> Contrast:
    """Return the baseline's mean log time less the level's."""
    values = np.where(logs.present, _completed(logs), 0)
    shares = 2 * ARMS[:, None] * values / np.maximum(logs.n, 1)[..., None]
    return Contrast(shares.sum(axis=(-2, -1)), centred(shares, logs), logs.present)


def _completed(logs: LogTimes) -> np.ndarray:
    """Give each censored run the Kaplan–Meier mean of the later runs of both arms.

    Buckley and James (1979), "Linear regression with censored data", Biometrika 66.
    """
    if (logs.event == logs.present).all():
        return logs.value
    rows = logs.value.reshape(-1, 2 * logs.value.shape[-1])
    order = np.argsort(rows, axis=-1)
    value, event, present = (
        np.take_along_axis(array.reshape(rows.shape), order, -1) for array in logs[:3]
    )
    later, count = np.zeros(len(rows)), np.zeros(len(rows))
    for k in reversed(range(rows.shape[1])):
        censored = present[:, k] & ~event[:, k] & (count > 0)
        value[censored, k] = later[censored] / count[censored]
        later += np.where(present[:, k], value[:, k], 0)
        count += present[:, k]
    completed = np.empty_like(rows)
    np.put_along_axis(completed, order, value, -1)
    return completed.reshape(logs.value.shape)


def unpaired(contrast: Contrast) -> Variance:
    """Return each cell's variance with Welch's degrees of freedom.

    These are at most twice those of the smaller arm, without which 3 runs against 12 narrower ones
    would give 7% false alarms.
    """
    parts, freedom = (contrast.influence**2).sum(axis=-1), np.maximum(contrast.n - 1, 0)
    total = parts.sum(axis=-1)
    welch = ratio(total**2, np.sum(parts**2 / np.maximum(freedom, 1), axis=-1))
    return Variance(total, np.fmin(welch, 2 * freedom.min(axis=-1)))


def paired(contrast: Contrast) -> Variance:
    """Return each cell's variance with the two runs of a seed as a pair, wherever both exist."""
    by_seed = contrast.influence.sum(axis=-2)
    found = Variance(np.vecdot(by_seed, by_seed), np.maximum(contrast.n.min(axis=-1) - 1, 0))
    return found.where(contrast.present.all(axis=-2).any(axis=-1), unpaired(contrast))


def pairs_negatively(contrast: Contrast) -> np.ndarray:
    """Say in which rows a test that ignored the pairs would be too bold."""
    return paired(contrast).value.sum(axis=-1) > _NEGATIVE * unpaired(contrast).value.sum(axis=-1)


def of_cells(contrast: Contrast, labelled: bool) -> Variance:
    return paired(contrast) if labelled else unpaired(contrast)


def of_common(contrast: Contrast, labelled: bool) -> Variance:
    """Return the variance of the mean over cells, for enough seeds to take each as a cluster."""
    return by_seed(contrast) if labelled else over_cells(unpaired(contrast), contrast.weights)


def over_cells(cells: Variance, weights: np.ndarray) -> Variance:
    """Return the variance of the weighted mean of independent cells.

    The degrees of freedom are Welch's (1947) unbiased ones: (Σ v)² / Σ (v² / (f + 2)) − 2.
    """
    parts, freedom = weights**2 * cells.value, np.where(weights > 0, cells.freedom, 0)
    total = parts.sum(axis=-1)
    welch = ratio(total**2, np.sum(parts**2 / (freedom + 2), axis=-1)) - 2
    most = freedom.sum(axis=-1)
    return Variance(total, np.fmin(np.maximum(welch, 1), most))


def by_seed(contrast: Contrast) -> Variance:
    """Return the variance of the mean over cells, with all runs of a seed taken as dependent."""
    weights = contrast.weights
    sums = np.einsum("rc,rcas->rs", weights, contrast.influence)
    used = contrast.present & (weights > 0)[..., None, None]
    seeds = used.any(axis=1).sum(axis=-1).min(axis=-1)
    return Variance(np.vecdot(sums, sums), np.maximum(seeds - 1, 0))


def heterogeneity(contrast: Contrast, cells: Variance) -> np.ndarray:
    """Test whether the cells' differences vary by more than their own variances allow.

    F = Σ w (d − d̄)² / Σ w (1 − w) v, with Box's degrees of freedom, so spreads may differ.

    Box (1954), "Some theorems on quadratic forms applied in the study of analysis of variance
    problems, I", Annals of Mathematical Statistics 25.
    """
    w, v = contrast.weights, cells.value
    between = np.vecdot(w, (contrast.difference - contrast.mean[:, None]) ** 2)
    within = over_cells(cells, np.sqrt(w * (1 - w)))
    squares = np.sum(w**2 * v**2 * (1 - 2 * w), axis=-1) + np.vecdot(w**2, v) ** 2
    freedom = np.fmax(ratio(within.value**2, squares), 1)
    f = np.where(between > 1e-20, ratio(between, within.value), 0)
    testable = (np.count_nonzero(w, axis=-1) > 1) & (within.freedom > 0)
    return np.where(testable, special.fdtrc(freedom, within.freedom, f), np.nan)
