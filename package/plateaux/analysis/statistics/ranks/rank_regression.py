"""The slope of log time on one covariate x, by Gehan's statistic U of the residuals.

Arrays are (cell, level, seed). Fygenson and Ritov (1994), "Monotone estimating equations for
censored data", Annals of Statistics 22.
"""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.interval_censoring import moved_back
from plateaux.analysis.statistics.one_sample.means import centred
from plateaux.analysis.statistics.ranks.gehan import RANKS_FROM, LogTimes, Ranking
from plateaux.analysis.statistics.ranks.inversion import confidence_limits, point_estimate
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
    scale = logs.value[0].size ** 2 * np.ptp(x)  # U is less than this
    studentised = logs.fewest >= RANKS_FROM
    critical_t = special.stdtrit(logs.fewest - 1, 1 - alpha / 2)
    critical_u, confidence = _permutation_test(logs.n, x, alpha)

    def statistic(residuals: LogTimes, _: np.ndarray) -> np.ndarray:
        return Ranking(residuals).statistic(x) / scale

    def test(residuals: LogTimes, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        contributions = Ranking(residuals).contributions(x)
        influence = centred(contributions, residuals.present)
        influence = influence.sum(axis=1) if labelled else influence.reshape(len(rows), -1)
        error = np.linalg.norm(influence, axis=-1)
        critical = np.where(studentised[rows], critical_t[rows] * error, critical_u[rows])
        return contributions.sum(axis=(1, 2)) / (2 * scale), critical / scale

    slope = point_estimate(statistic, x, logs)
    offset = (x - ratio(logs.n @ x, logs.n.sum(axis=-1))[:, None])[..., None]
    flattest = LogTimes.of(moved_back(sample, offset > 0))
    steepest = LogTimes.of(moved_back(sample, offset < 0))
    lower, upper = confidence_limits(test, x, flattest, steepest)
    method = "rank regression by Gehan's test"
    return Interval(slope, np.fmin(lower, slope), np.fmax(upper, slope), confidence, method)


def _permutation_test(n: np.ndarray, x: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the critical value of U, and the confidence level that `n` runs a level allow.

    Over permutations of N runs, U has the variance Σ (x − x̄)² N (N + 1) / 3. Runs that are all in
    order are always rejected, and the chance of that order bounds the level.
    """
    total = n.sum(axis=-1)
    squares = n @ x**2 - ratio((n @ x) ** 2, np.maximum(total, 1))
    normal = special.ndtri(1 - alpha / 2) * np.sqrt(np.abs(squares) * total * (total + 1) / 3)
    distances = np.abs(x[:, None] - x)
    u_in_order = np.vecdot(n @ distances, n) / 2
    just_below = np.maximum(u_in_order - distances[distances > 0].min() / 2, 0)
    chance_in_order = np.exp(special.gammaln(n + 1).sum(axis=-1) - special.gammaln(total + 1))
    return np.minimum(normal, just_below), np.round(1 - np.maximum(alpha, 2 * chance_in_order), 12)
