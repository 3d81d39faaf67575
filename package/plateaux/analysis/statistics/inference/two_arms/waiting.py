"""Whether runs that have not learned are merely late, or stuck: of a kind that never learns.

Late runs tell of a slower pace, and belong in a speed-up. Stuck ones do not, since a factor that
rested on them would be set by the horizon. Arrays are (cell, arm, seed). The rules are ours.
"""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.inference.gehan import ARMS, LogTimes, Ranking
from plateaux.analysis.statistics.inference.regression import lognormal
from plateaux.analysis.statistics.inference.sample import Sample
from plateaux.analysis.statistics.inference.two_arms import by_ranks

_LEAST_GAIN = 2  # in log-likelihood: Akaike's price for the two shares
_STILL_TO_COME = 0.25  # learners that a fit may expect after the runs were stopped
_STRETCH_LEVEL = 0.01  # low, because its mistakes cost coverage however many runs there are


def stuck_runs(sample: Sample) -> np.ndarray:
    """Say which runs outlasted their arm's learners, in cells where they are no slow tail.

    A log-normal fit must gain by letting a share of each arm never learn. Any long tail would give
    that, so either the learners must be done, or one factor must fail to explain the two arms.
    """
    outlasting = ~sample.event & (sample.duration >= sample.last_event)
    asked = outlasting.any(axis=(1, 2)) & sample.event.any(axis=-1).all(axis=-1)
    stuck = np.zeros(len(asked), bool)
    if asked.any():
        gain, to_come = _mixture(lognormal.Bounds.of(sample.select(asked)))
        stuck[asked] = (gain > _LEAST_GAIN) & (to_come < _STILL_TO_COME)
        asked[asked] = (gain > _LEAST_GAIN) & ~stuck[asked]
    if asked.any():
        stuck[asked] = _one_stretch(sample.select(asked)) <= _STRETCH_LEVEL
    return outlasting & stuck[:, None, None]


def _mixture(bounds: lognormal.Bounds) -> tuple[np.ndarray, np.ndarray]:
    """Return the gain in log-likelihood, and the learners that the mixture still expects."""
    plain = lognormal.fit(bounds, by_ranks.DESIGN)
    basis = np.column_stack([np.ones(2), np.sign(ARMS)])
    mixed = lognormal.fit_mixture(bounds, by_ranks.DESIGN, basis, bounds.censored.sum(axis=(1, 2)))
    mean, log_sigma, _ = mixed.model.predictors(mixed.parameters)
    waited = (bounds.lower - mean) * np.exp(-log_sigma)
    longest = np.max(waited, axis=-1, where=bounds.censored, initial=-np.inf)
    later = np.max(special.ndtr(-longest), axis=-1, where=np.isfinite(longest), initial=0)
    return mixed.log_likelihood - plain.log_likelihood, later * bounds.learned.sum(axis=(1, 2))


def _one_stretch(sample: Sample) -> np.ndarray:
    """Return the one-sided p-value that the learners are as far apart as all runs make the arms.

    If one factor stretched all times, the learners would be alike once it is taken out, up to the
    first time at which any run was stopped. This is their rank test.
    """
    logs = LogTimes.spread(sample)
    shift = by_ranks.estimate(logs.select(np.s_[:, None]))
    logs = logs.less(np.where(np.isfinite(shift), shift, 0), ARMS)
    first = np.min(logs.value, axis=(1, 2), where=logs.event, initial=np.inf, keepdims=True)
    stopped = logs.present & ~logs.event & (logs.value > first)
    window = np.min(logs.value, axis=(1, 2), where=stopped, initial=np.inf, keepdims=True)
    kept = logs.event & (logs.value <= window)
    learners = LogTimes.of(sample._replace(duration=np.exp(logs.value)).without(~kept))
    n, m = learners.n.T
    lag = np.sign(shift) * Ranking(learners).scores()[:, 0].sum(axis=-1)
    return np.where(n * m > 0, special.ndtr(-ratio(lag, np.sqrt(n * m * (n + m + 1) / 3))), 1)
