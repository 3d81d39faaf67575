"""The shift in mean log time by Student's t: Welch's test, or for labelled seeds the paired one."""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.interval_censoring import moved_back, rounding_variance
from plateaux.analysis.statistics.ranks.gehan import ARMS, LogTimes
from plateaux.analysis.statistics.ranks.inversion import accepted_slopes, balancing_slope
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import contrasts
from plateaux.analysis.statistics.two_sample.contrasts import Contrast, Shift, Variance

_REACH = 30  # in ranges of the log times; a t limit on 1 degree of freedom lies within this
_FEWEST_PAIRS = 4  # for the paired test to stand alone
_SHARED_SEED_LEVEL = 0.05  # of the test of whether a seed favours one arm in every cell


def test(sample: Sample, labelled: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the p-value of no shift, and the sign of the difference."""
    contrast = contrasts.of_means(_middles(sample))
    tests = _variances(contrast, _rounding(sample), labelled)
    p_values = [price * variance.p_value(contrast.mean) for variance, price in tests]
    return np.min(p_values, axis=0), np.sign(contrast.mean)


def shift(sample: Sample, labelled: bool, alpha: float) -> Shift:
    """An arm that has mostly learned by its first record may be any number of times faster.

    It is then taken at that record, which gives a bound.
    """
    unseen = 2 * sample.by_first_record.sum(axis=1) > sample.n.sum(axis=1)  # (row, arm)
    sample = sample._replace(resolution=np.where(unseen[:, None, :, None], 0, sample.resolution))
    logs, rounding = _middles(sample), _rounding(sample)

    def t_test(residuals: LogTimes, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        contrast = contrasts.of_means(residuals)
        tests = _variances(contrast, rounding[rows], labelled)
        return contrast.mean, np.min([one.margin(alpha / price) for one, price in tests], axis=0)

    if (logs.event == logs.present).all():  # then the variance is the same at every shift
        value, margin = t_test(logs, np.s_[:])
        lower, upper = value - margin, value + margin
    else:
        value = balancing_slope(lambda e, _: contrasts.of_means(e).mean, ARMS, logs, _REACH)
        lower, upper = accepted_slopes(t_test, ARMS, logs, logs, _REACH)

    contrast = contrasts.of_means(logs.less(np.where(np.isfinite(value), value, 0), ARMS))
    cells = _guarded(contrasts.of_cells(contrast, labelled), contrast, rounding)
    heterogeneity = np.where(np.isfinite(value), contrasts.heterogeneity(contrast, cells), np.nan)
    level, baseline = unseen.T
    return Shift(
        np.select([level & baseline, level, baseline], [np.nan, np.inf, -np.inf], value),
        np.where(baseline, -np.inf, lower),
        np.where(level, np.inf, upper),
        heterogeneity,
    )


def has_few_pairs(present: np.ndarray) -> np.ndarray:
    """Say which rows have too few seeds for a paired test alone."""
    freedom = np.maximum(present.sum(axis=-1).min(axis=-1) - 1, 0)
    return freedom.sum(axis=-1) < _FEWEST_PAIRS - 1


def pairs_negatively(sample: Sample) -> np.ndarray:
    return contrasts.pairs_negatively(contrasts.of_means(_middles(sample)))


def _middles(sample: Sample) -> LogTimes:
    return LogTimes.of(moved_back(sample, 0.5))


def _rounding(sample: Sample) -> np.ndarray:
    """Return the variance that the gaps between records give each cell's difference."""
    return np.sum(rounding_variance(sample).sum(axis=-1) / np.maximum(sample.n, 1) ** 2, axis=-1)


def _variances(
    contrast: Contrast, rounding: np.ndarray, labelled: bool
) -> list[tuple[Variance, int]]:
    """Return the tests, of which any may reject, each with the factor on its p-value.

    Three pairs leave the paired test two degrees of freedom, and too little power unless the
    pairing is strong. There Welch's test may decide too, with half of any variance that the pairs
    show beyond it, and the paired test gets half the level. This rule is ours.
    """

    def common(cells: Variance) -> Variance:
        return contrasts.over_cells(_guarded(cells, contrast, rounding), contrast.weights)

    welch = common(contrasts.unpaired(contrast))
    if not labelled:
        return [(welch, 1)]
    pairs = _allowing_for_shared_seeds(common(contrasts.paired(contrast)), contrast)
    welch = welch.at_least((welch.value + pairs.value) / 2)
    return [(welch.where(has_few_pairs(contrast.present), pairs), 1), (pairs, 2)]


def _guarded(cells: Variance, contrast: Contrast, rounding: np.ndarray) -> Variance:
    """Distrust a small spread: that of a few runs beside many, or of runs that share a gap.

    The variance is at least that of the rounding, and grows as if the arms had one spread where
    that is the larger. Cells with one run an arm borrow the spread of the others.
    """
    n = np.maximum(contrast.n, 1)
    parts, freedom = (contrast.influence**2).sum(axis=-1), (n - 1).sum(axis=-1)
    squares = np.sum(parts * n * (n - 1), axis=-1)
    borrowed = squares.sum(axis=-1) / np.maximum(freedom.sum(axis=-1), 1)
    spread = np.where(freedom > 0, ratio(squares, freedom), borrowed[:, None])
    pooled, separate = spread * (1 / n).sum(axis=-1), parts.sum(axis=-1)
    return cells._replace(value=cells.value + np.maximum(pooled - separate, 0)).at_least(rounding)


def _allowing_for_shared_seeds(independent: Variance, contrast: Contrast) -> Variance:
    """Take each seed as one observation if it evidently favours the same arm in every cell.

    The ratio of the two variances, over the number of cells, then exceeds its beta distribution.
    """
    cells = np.count_nonzero(contrast.weights, axis=-1)
    if cells.max() < 2:
        return independent
    shared = contrasts.by_seed(contrast)
    half = shared.freedom / 2
    most = cells * special.betaincinv(half, half * (cells - 1), 1 - _SHARED_SEED_LEVEL)
    return shared.where(shared.value > most * independent.value, independent)
