"""The slope of log time on one covariate x, by Gehan's scores. Arrays are (cell, level, seed).

The statistic is U = Σ (xᵢ − xⱼ) sign(eᵢ − eⱼ), over the pairs of runs whose residuals e have a
known order. Fygenson and Ritov (1994), "Monotone estimating equations for censored data", Annals
of Statistics 22.
"""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.interval_censoring import moved_back
from plateaux.analysis.statistics.ranks.gehan import RANKS_FROM, LogTimes, Ranking, centred
from plateaux.analysis.statistics.ranks.inversion import accepted_slopes, balancing_slope
from plateaux.analysis.statistics.results import Interval
from plateaux.analysis.statistics.sample import Sample


def fit(sample: Sample, x: np.ndarray, alpha: float, labelled: bool) -> Interval:
    """Return the slope at which U is 0, and the limits of those that it does not reject.

    From 8 runs a level U is studentised, with the runs of a `labelled` seed taken as dependent. A
    slope that the data bounds on one side only is infinite, and one that it leaves free is NaN.

    A sweep spans the whole record, so some levels learn in just one or two of its gaps. Each limit
    therefore puts every run at the end of its gap that is the worst for that limit.
    """
    logs = LogTimes.of(sample)
    unit = logs.value[0].size ** 2 * np.ptp(x)  # U is less than this
    permuted, confidence = _permutation_limit(logs.n, x, alpha)
    t = special.stdtrit(logs.fewest - 1, 1 - alpha / 2)
    studentised = logs.fewest >= RANKS_FROM

    def test(residuals: LogTimes, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranking = Ranking(residuals)
        parts = x[:, None] * ranking.scores() - ranking.scores(x[:, None])
        influence = centred(parts, residuals)
        influence = influence.sum(axis=1) if labelled else influence.reshape(len(rows), -1)
        error = np.linalg.norm(influence, axis=-1)
        accepted = np.where(studentised[rows], t[rows] * error, permuted[rows])
        return parts.sum(axis=(1, 2)) / (2 * unit), accepted / unit

    slope = balancing_slope(lambda e, _: Ranking(e).scores().sum(axis=-1) @ x / unit, x, logs)
    side = (x - ratio(logs.n @ x, logs.n.sum(axis=-1))[:, None])[..., None]
    flattest, steepest = (LogTimes.of(moved_back(sample, early)) for early in (side > 0, side < 0))
    lower, upper = accepted_slopes(test, x, flattest, steepest)
    method = "rank regression by Gehan's test"
    return Interval(slope, np.fmin(lower, slope), np.fmax(upper, slope), confidence, method)


def _permutation_limit(n: np.ndarray, x: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest U that the permutation test accepts, and the level that `n` allows.

    Over permutations of N runs, U has the variance Σ (x − x̄)² N (N + 1) / 3. Runs that are all in
    order are always rejected.
    """
    total = n.sum(axis=-1)
    squares = n @ x**2 - ratio((n @ x) ** 2, np.maximum(total, 1))
    normal = special.ndtri(1 - alpha / 2) * np.sqrt(np.abs(squares) * total * (total + 1) / 3)
    gaps = np.abs(x[:, None] - x)
    in_order = np.vecdot(n @ gaps, n) / 2
    chance = np.exp(special.gammaln(n + 1).sum(axis=-1) - special.gammaln(total + 1))
    critical = np.minimum(normal, np.maximum(in_order - gaps[gaps > 0].min() / 2, 0))
    return critical, np.round(1 - np.maximum(alpha, 2 * chance), 12)
