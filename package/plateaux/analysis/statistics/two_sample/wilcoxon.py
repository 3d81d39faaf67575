"""The shift in log time by Gehan's test within cells, studentised over seeds."""

import numpy as np
from scipy import special

from plateaux.analysis.statistics.aft import lognormal
from plateaux.analysis.statistics.interval_censoring import moved_back, rounding_variance
from plateaux.analysis.statistics.ranks.gehan import ARMS, LogTimes, Ranking, centred
from plateaux.analysis.statistics.ranks.inversion import accepted_slopes, balancing_slope
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import contrasts
from plateaux.analysis.statistics.two_sample.contrasts import Contrast, Shift
from plateaux.analysis.statistics.two_sample.permutation import permuted

DESIGN = np.column_stack([np.ones(2), ARMS])

# For log-normal times both of these mean a gap of about 0.75 σ.
_COARSE_VARIANCE, _COARSE_TIES = 0.05, 0.2
_WIDEST_FIT = np.log(10)  # a wider interval means that the gaps leave the fit undetermined
_MISFIT_LEVEL = 0.1  # high, because to reject a good fit costs only width


def test(sample: Sample, labelled: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the p-value of no shift, and the sign of the difference.

    The studentised test is too bold in its tails, so a permutation test must agree.
    """
    logs = LogTimes.spread(sample)
    contrast = contrasts.of_ranks(logs)
    studentised = contrasts.of_common(contrast, labelled).p_value(contrast.mean)
    p_value = permuted(logs, labelled, contrasts.pairs_negatively(contrast))
    return np.maximum(studentised, p_value), np.sign(contrast.mean)


def estimate(logs: LogTimes) -> np.ndarray:
    """Return the shift at which Gehan's scores balance; without censoring, Hodges and Lehmann's."""
    n = logs.n
    weights = contrasts.cell_weights(n) / np.maximum(n.prod(axis=-1), 1)

    def lead(residuals: LogTimes, rows: np.ndarray) -> np.ndarray:
        return np.vecdot(weights[rows], Ranking(residuals).scores()[:, :, 1].sum(axis=-1))

    return balancing_slope(lead, ARMS, logs)


def shift(sample: Sample, labelled: bool, alpha: float) -> Shift:
    found = np.empty((4, len(sample.duration)))
    coarse = is_coarse(sample)
    for rows, method in (coarse, _on_coarse_grid), (~coarse, _on_fine_grid):
        if rows.any():
            found[:, rows] = method(sample.select(rows), labelled, alpha)
    return Shift(*found)


def is_coarse(sample: Sample) -> np.ndarray:
    """Say in which rows the gaps between records hide much of an arm's spread.

    Then rounding makes up much of its variance or, as with two narrow humps, many of its pairs of
    runs share a gap.
    """
    if not sample.resolution.any():
        return np.zeros(len(sample.event), bool)
    learned = LogTimes.of(moved_back(sample, 0.5))._replace(present=sample.event)
    squares = centred(np.where(sample.event, learned.value, 0), learned) ** 2
    rounding = rounding_variance(sample).sum(axis=(1, 3))
    tied = np.sum(LogTimes.spread(sample).tie_sizes - 1, axis=(1, 3), where=sample.resolution > 0)
    pairs = np.sum(sample.n * (sample.n - 1), axis=1)
    coarse = (rounding > _COARSE_VARIANCE * squares.sum(axis=(1, 3))) | (
        tied > _COARSE_TIES * pairs
    )
    return coarse.any(axis=-1)


def _on_fine_grid(sample: Sample, labelled: bool, alpha: float) -> Shift:
    logs = LogTimes.spread(sample)
    value = estimate(logs)
    lower, upper = _limits(logs, logs, labelled, alpha)
    return Shift(value, lower, upper, _heterogeneity(logs, value, labelled))


def _limits(for_lower: LogTimes, for_upper: LogTimes, labelled: bool, alpha: float) -> np.ndarray:
    def studentised(residuals: LogTimes, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        contrast = contrasts.of_ranks(residuals)
        return contrast.mean, contrasts.of_common(contrast, labelled).margin(alpha)

    return accepted_slopes(studentised, ARMS, for_lower, for_upper)


def _heterogeneity(logs: LogTimes, shift: np.ndarray, labelled: bool) -> np.ndarray:
    if logs.value.shape[1] == 1:
        return np.full(len(shift), np.nan)
    known = np.isfinite(shift)
    contrast = contrasts.of_ranks(logs.less(np.where(known, shift, 0), ARMS))
    p_value = contrasts.heterogeneity(contrast, contrasts.of_cells(contrast, labelled))
    return np.where(known, p_value, np.nan)


def _on_coarse_grid(sample: Sample, labelled: bool, alpha: float) -> Shift:
    """Take the limits of a log-normal fit if it fits, and else those that any shape allows.

    For the second kind, each limit puts every run at the end of its gap that is the worst for it.
    """
    level_late, level_early = (0.5 + side * ARMS[:, None] for side in (1, -1))
    ends = (LogTimes.of(moved_back(sample, share)) for share in (level_late, level_early))
    least, most = _limits(next(ends), next(ends), labelled, alpha)

    contrast, modelled, fit_p_value = _lognormal(sample)
    # Where few gaps are occupied the scores hardly vary, and only the model knows its error.
    common = contrasts.of_common(contrast, labelled)
    margin = common.at_least(np.vecdot(contrast.weights**2, modelled)).margin(alpha)
    cells = contrasts.of_cells(contrast, labelled).at_least(modelled)
    heterogeneity = contrasts.heterogeneity(contrast, cells)
    found = Shift(contrast.mean, contrast.mean - margin, contrast.mean + margin, heterogeneity)

    misfit = fit_p_value <= _MISFIT_LEVEL
    free = misfit | ~(2 * margin < np.minimum(most - least, _WIDEST_FIT))
    if free.any():
        evenly = estimate(LogTimes.spread(sample.select(free)))
        with np.errstate(invalid="ignore"):
            open_end = (least + most)[free]
        found.value[free] = np.where(np.isfinite(open_end), evenly, open_end)
        found.lower[free], found.upper[free] = least[free], most[free]
    return found


def _lognormal(sample: Sample) -> tuple[Contrast, np.ndarray, np.ndarray]:
    """Fit each cell by interval-censored regression.

    Return the contrast, each cell's variance if the model is right, and the p-value of the
    deviance 2 Σ O log(O / E), over the numbers of runs in each arm's gaps.
    """
    shape, used = sample.duration.shape, sample.n.all(axis=-1)
    bounds = lognormal.Bounds.of(sample.select(used))
    fit = lognormal.fit(bounds, DESIGN)
    terms = lognormal.terms(bounds, fit.model.predictors(fit.parameters))
    by_mean, by_spread = terms.score
    lever = fit.covariance[:, 1]
    difference, variance, deviance, freedom = np.zeros((4, *used.shape))
    influence = np.zeros(shape)
    difference[used], variance[used] = fit.coefficients[:, 1], lever[:, 1]
    influence[used] = by_mean * (lever[:, :2] @ DESIGN.T)[..., None]
    influence[used] += by_spread * lever[:, 2, None, None]

    logs = LogTimes.spread(sample)
    observed, n = logs.tie_sizes[used], logs.n[used][..., None]
    surplus = np.log(observed / n) - terms.log_likelihood
    deviance[used] = 2 * np.sum(surplus, axis=(1, 2), where=bounds.used)
    # An arm's empty gaps count as one, and a gap with one run counts twice, for others like it.
    gaps = np.sum(1 / observed + (observed == 1), axis=(1, 2), where=bounds.used)
    freedom[used] = np.maximum(gaps - fit.parameters.shape[1], 1)
    p_value = special.chdtrc(freedom.sum(axis=-1), deviance.sum(axis=-1).clip(0))
    return Contrast(difference, centred(influence, logs), logs.present), variance, p_value
