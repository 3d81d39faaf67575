"""The Gehan–Wilcoxon test within cells, and the Hodges–Lehmann shift that inverts it."""

import numpy as np

from plateaux.analysis.statistics.one_sample.binomial import wilson_for_variance
from plateaux.analysis.statistics.ranks.gehan import LogTimes, Ranking
from plateaux.analysis.statistics.ranks.inversion import confidence_limits, point_estimate
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample.contrast import ARMS, Contrast, Shift, cell_weights
from plateaux.analysis.statistics.two_sample.permutation import least_p_value, permutation_test


def contrast(logs: LogTimes) -> Contrast:
    """Return the share of pairs of runs that the level wins, less the share that it loses."""
    pairs = np.maximum(logs.n.prod(axis=-1), 1)
    net_wins = Ranking(logs).contributions(ARMS)
    difference = net_wins.sum(axis=(-2, -1)) / (2 * pairs)
    return Contrast(difference, net_wins / pairs[..., None, None], logs.present)


def lead(sample: Sample) -> Contrast:
    """Return that contrast of the runs as they were recorded."""
    return contrast(LogTimes.spread_over_gaps(sample))


def test(sample: Sample, labelled: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the p-value of no shift, and the sign of the difference.

    Brunner and Munzel's studentised test allows for unequal spreads, but rejects too often far in
    its tails, so a permutation test must agree.
    """
    logs = LogTimes.spread_over_gaps(sample)
    ranks = contrast(logs)
    studentised = ranks.variance(labelled).p_value(ranks.mean)
    permuted = permutation_test(logs, labelled, ranks.pairs_negatively())
    return np.maximum(studentised, permuted), np.sign(ranks.mean)


def shift(sample: Sample, labelled: bool, alpha: float) -> Shift:
    logs = LogTimes.spread_over_gaps(sample)
    value = hodges_lehmann(logs)
    lower, upper = limits(logs, logs, labelled, alpha)
    heterogeneity = np.full(len(value), np.nan)
    known = np.isfinite(value)
    if logs.value.shape[1] > 1 and known.any():
        rest = contrast(logs.select(known).residuals(value[known], ARMS))
        p_value = rest.heterogeneity(rest.cell_variances(labelled))
        # Arms that lie wholly apart have no variance, which would give p = 0.
        heterogeneity[known] = np.maximum(p_value, least_p_value(rest.n))
    return Shift(value, lower, upper, heterogeneity)


def hodges_lehmann(logs: LogTimes) -> np.ndarray:
    """Return the shift at which wins and losses balance.

    In one cell without censoring, that is the median of the differences of all pairs of runs.
    """
    weights = cell_weights(logs.n) / np.maximum(logs.n.prod(axis=-1), 1)

    def net_wins(residuals: LogTimes, rows: np.ndarray) -> np.ndarray:
        return np.vecdot(weights[rows], Ranking(residuals).statistic(ARMS))

    return point_estimate(net_wins, ARMS, logs)


def limits(for_lower: LogTimes, for_upper: LogTimes, labelled: bool, alpha: float) -> np.ndarray:
    """Return the least and the greatest shift that the studentised test accepts."""

    def studentised(residuals: LogTimes, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranks = contrast(residuals)
        return ranks.mean, ranks.variance(labelled).margin(alpha)

    return confidence_limits(studentised, ARMS, for_lower, for_upper)


def probability_faster(
    sample: Sample, labelled: bool, alpha: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return P(the level's run is first) + ½ P(the order is unknown), and its limits."""
    ranks = lead(sample)
    value, n = np.clip(0.5 + ranks.mean / 2, 0, 1), ranks.n.min(axis=-1).sum(axis=-1)
    variance = ranks.variance(labelled).value / 4
    variance += 0.5 / (n + 1) ** 2  # a pseudo-count keeps it above 0 when all seeds agree
    return value, *wilson_for_variance(value, variance, n, alpha)
