"""The shift between two arms whose records lie too far apart for ranks to measure it.

It comes from an interval-censored log-normal fit if that fits, and else from the bounds that hold
for any shape. The rules for this choice are ours.
"""

import numpy as np
from scipy import special

from plateaux.analysis.statistics.aft import lognormal
from plateaux.analysis.statistics.aft.likelihood import Bounds, run_terms
from plateaux.analysis.statistics.interval_censoring import moved_back, rounding_variance
from plateaux.analysis.statistics.one_sample.means import centred
from plateaux.analysis.statistics.ranks.gehan import LogTimes
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import wilcoxon
from plateaux.analysis.statistics.two_sample.contrast import DESIGN, Contrast, Shift

# For log-normal times both of these mean a gap of about 0.75 σ.
_COARSE_VARIANCE, _COARSE_TIES = 0.05, 0.2
_WIDEST_FIT = np.log(10)  # a wider interval means that the gaps leave the fit undetermined
_MISFIT_LEVEL = 0.1  # high, because to reject a good fit costs only width
_LEVEL_EARLY = np.array([[1], [0]])  # for `moved_back`


def is_coarse(sample: Sample) -> np.ndarray:
    """Say in which rows the gaps between records hide much of an arm's spread.

    Then rounding makes up much of its variance or, as with two narrow humps, many of its pairs of
    runs share a gap.
    """
    if not sample.resolution.any():
        return np.zeros(len(sample.event), bool)
    midpoints = np.where(sample.event, LogTimes.of(moved_back(sample, 0.5)).value, 0)
    variance = np.sum(centred(midpoints, sample.event) ** 2, axis=(1, 3))
    rounding = rounding_variance(sample).sum(axis=(1, 3))
    partners = LogTimes.spread_over_gaps(sample).tie_sizes - 1
    tied_pairs = np.sum(partners, axis=(1, 3), where=sample.resolution > 0)
    pairs = np.sum(sample.n * (sample.n - 1), axis=1)
    coarse = (rounding > _COARSE_VARIANCE * variance) | (tied_pairs > _COARSE_TIES * pairs)
    return coarse.any(axis=-1)


def shift(sample: Sample, labelled: bool, alpha: float) -> Shift:
    # For any shape, each limit puts every run at the end of its gap that is the worst for it.
    level_late = LogTimes.of(moved_back(sample, 1 - _LEVEL_EARLY))
    level_early = LogTimes.of(moved_back(sample, _LEVEL_EARLY))
    least, most = wilcoxon.limits(level_late, level_early, labelled, alpha)

    # Where few gaps are occupied the scores hardly vary, and only the model knows its error.
    logs = LogTimes.spread_over_gaps(sample)
    fitted, model_variance, fit_p_value = _lognormal_fit(sample, logs)
    variance = fitted.variance(labelled).at_least(np.vecdot(fitted.weights**2, model_variance))
    heterogeneity = fitted.heterogeneity(fitted.cell_variances(labelled).at_least(model_variance))
    value, margin = fitted.mean, variance.margin(alpha)
    lower, upper = value - margin, value + margin

    informative = 2 * margin < np.minimum(most - least, _WIDEST_FIT)
    unfit = (fit_p_value <= _MISFIT_LEVEL) | ~informative
    if unfit.any():
        lower[unfit], upper[unfit] = least[unfit], most[unfit]
        with np.errstate(invalid="ignore"):
            open_end = (least + most)[unfit]  # ±inf if one limit is open, and NaN if both are
        by_ranks = wilcoxon.hodges_lehmann(logs.select(unfit))
        value[unfit] = np.where(np.isfinite(open_end), by_ranks, open_end)
    return Shift(value, lower, upper, heterogeneity)


def _lognormal_fit(sample: Sample, logs: LogTimes) -> tuple[Contrast, np.ndarray, np.ndarray]:
    """Fit each cell by interval-censored regression.

    Return the contrast, each cell's variance if the model is right, and the p-value of the
    deviance 2 Σ O log(O / E), over the numbers of runs in each arm's gaps.
    """
    used = sample.n.all(axis=-1)
    bounds = Bounds.of(sample.select(used))
    fit = lognormal.fit(bounds, DESIGN)
    terms = run_terms(bounds, fit.predictors)

    # A run's influence is its score times the shift's row of the inverse information.
    by_mean, by_log_sigma = terms.score
    row = fit.covariance[:, 1]
    influence = np.zeros(sample.duration.shape)
    influence[used] = by_mean * (row[:, :2] @ DESIGN.T)[..., None]
    influence[used] += by_log_sigma * row[:, 2, None, None]
    difference, variance, deviance, df = np.zeros((4, *used.shape))
    difference[used], variance[used] = fit.coefficients[:, 1], row[:, 1]

    observed = logs.tie_sizes[used]
    log_ratio = np.log(observed / logs.n[used][..., None]) - terms.log_likelihood
    deviance[used] = 2 * np.sum(log_ratio, axis=(1, 2), where=bounds.used)
    # An arm's empty gaps count as one, and a gap with one run counts twice, for others like it.
    gaps = np.sum(1 / observed + (observed == 1), axis=(1, 2), where=bounds.used)
    df[used] = np.maximum(gaps - fit.parameters.shape[1], 1)
    p_value = special.chdtrc(df.sum(axis=-1), deviance.sum(axis=-1).clip(0))
    return Contrast(difference, influence, logs.present), variance, p_value
