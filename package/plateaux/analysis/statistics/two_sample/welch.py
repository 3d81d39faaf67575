"""The shift in mean log time by Student's t: Welch's test, or for labelled seeds the paired one.

Each run is taken at the middle of its gap. The guards for very few runs are ours.
"""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.interval_censoring import moved_back, rounding_variance
from plateaux.analysis.statistics.one_sample.kaplan_meier import tail_means
from plateaux.analysis.statistics.ranks.gehan import LogTimes
from plateaux.analysis.statistics.ranks.inversion import confidence_limits, point_estimate
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample.contrast import ARMS, Contrast, Shift, Variance

_REACH = 30  # in ranges of the log times; a t limit on 1 degree of freedom lies within this
_FEWEST_PAIRS = 4  # for the paired test to stand alone
_SHARED_SEED_LEVEL = 0.05  # of the test of whether a seed favours one arm in every cell


def test(sample: Sample, labelled: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the p-value of no shift, and the sign of the difference."""
    means = _contrast(_midpoints(sample))
    tests = _variances(means, _rounding(sample), labelled)
    p_values = [penalty * variance.p_value(means.mean) for variance, penalty in tests]
    return np.min(p_values, axis=0), np.sign(means.mean)


def shift(sample: Sample, labelled: bool, alpha: float) -> Shift:
    """Invert the test.

    An arm that has mostly learned by its first record may be any number of times faster. It is
    taken at that record, which gives a bound.
    """
    too_fast = sample.n_left_censored.sum(axis=1) > sample.n.sum(axis=1) / 2  # (row, arm)
    sample = sample._replace(resolution=np.where(too_fast[:, None, :, None], 0, sample.resolution))
    logs, rounding = _midpoints(sample), _rounding(sample)

    def t_test(residuals: LogTimes, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        means = _contrast(residuals)
        tests = _variances(means, rounding[rows], labelled)
        margins = [variance.margin(alpha / penalty) for variance, penalty in tests]
        return means.mean, np.min(margins, axis=0)

    if (logs.event == logs.present).all():  # then the variance is the same at every shift
        value, margin = t_test(logs, np.s_[:])
        lower, upper = value - margin, value + margin
    else:
        value = point_estimate(lambda residuals, _: _contrast(residuals).mean, ARMS, logs, _REACH)
        lower, upper = confidence_limits(t_test, ARMS, logs, logs, _REACH)

    known = np.isfinite(value)
    rest = _contrast(logs.residuals(np.where(known, value, 0), ARMS))
    heterogeneity = rest.heterogeneity(_floored(rest.cell_variances(labelled), rest, rounding))
    level, baseline = too_fast.T
    return Shift(
        np.select([level & baseline, level, baseline], [np.nan, np.inf, -np.inf], value),
        np.where(baseline, -np.inf, lower),
        np.where(level, np.inf, upper),
        np.where(known, heterogeneity, np.nan),
    )


def has_few_pairs(n: np.ndarray) -> np.ndarray:
    """Say which rows have too few seeds for a paired test alone."""
    df = np.maximum(n.min(axis=-1) - 1, 0)
    return df.sum(axis=-1) < _FEWEST_PAIRS - 1


def pairs_negatively(sample: Sample) -> np.ndarray:
    return _contrast(_midpoints(sample)).pairs_negatively()


def _midpoints(sample: Sample) -> LogTimes:
    return LogTimes.of(moved_back(sample, 0.5))


def _rounding(sample: Sample) -> np.ndarray:
    """Return the variance that the gaps between records give each cell's difference."""
    return np.sum(rounding_variance(sample).sum(axis=-1) / np.maximum(sample.n, 1) ** 2, axis=-1)


def _contrast(logs: LogTimes) -> Contrast:
    """Give each censored run the Kaplan–Meier mean of the later runs of both arms."""
    values, censored = np.where(logs.present, logs.value, 0), logs.present & ~logs.event
    if censored.any():
        both_arms = np.where(logs.present, values, -np.inf).reshape(-1, 2 * values.shape[-1])
        (later,) = tail_means(both_arms, logs.event, [values])
        values = np.where(censored, later, values)
    return Contrast.of_means(values, logs.present)


def _variances(means: Contrast, rounding: np.ndarray, labelled: bool) -> list[tuple[Variance, int]]:
    """Return the tests, of which any may reject, each with the factor on its p-value.

    Three pairs leave the paired test two degrees of freedom, and too little power unless the
    pairing is strong. There Welch's test may decide too, with half of any variance that the pairs
    show beyond it, and the paired test gets half the level.
    """
    welch = _floored(means.unpaired(), means, rounding).of_sum(means.weights)
    if not labelled:
        return [(welch, 1)]
    paired = _floored(means.paired(), means, rounding).of_sum(means.weights)
    paired = _clustered_if_evident(paired, means)
    welch = welch.at_least((welch.value + paired.value) / 2)
    return [(welch.where(has_few_pairs(means.n), paired), 1), (paired, 2)]


def _floored(cells: Variance, means: Contrast, rounding: np.ndarray) -> Variance:
    """Distrust a small spread: that of a few runs beside many, or of runs that share a gap.

    The variance is at least that of the rounding, and grows by as much as Student's pooled one
    exceeds Welch's. Cells with one run an arm borrow the spread of the others.
    """
    n, arms = np.maximum(means.n, 1), means.arm_variances()
    squares, df = np.sum(arms * n * (n - 1), axis=-1), (n - 1).sum(axis=-1)
    borrowed = squares.sum(axis=-1) / np.maximum(df.sum(axis=-1), 1)
    pooled = np.where(df > 0, ratio(squares, df), borrowed[:, None]) * (1 / n).sum(axis=-1)
    excess = np.maximum(pooled - arms.sum(axis=-1), 0)
    return Variance(cells.value + excess, cells.df).at_least(rounding)


def _clustered_if_evident(independent: Variance, means: Contrast) -> Variance:
    """Take each seed as one observation if it evidently favours the same arm in every cell.

    For k independent cells, the clustered variance over the other is k times a beta variable.
    """
    k = np.count_nonzero(means.weights, axis=-1)
    if k.max() < 2:
        return independent
    clustered = means.clustered()
    half = clustered.df / 2
    critical = k * special.betaincinv(half, half * (k - 1), 1 - _SHARED_SEED_LEVEL)
    return clustered.where(clustered.value > critical * independent.value, independent)
