"""Whether runs that have not learned are merely late, or stuck: of a kind that never learns.

Late runs tell of a slower pace, and belong in a speed-up. Stuck ones do not, since a factor that
rested on them would be set by the horizon. Arrays are (cell, arm, seed). The rules are ours.
"""

import numpy as np
from scipy import special

from plateaux.analysis.statistics.aft import lognormal
from plateaux.analysis.statistics.ranks.gehan import ARMS, LogTimes, Ranking
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import wilcoxon

_LEAST_GAIN = 2  # in log-likelihood: Akaike's price for the two shares
_STILL_TO_COME = 0.25  # learners that a fit may expect after the runs were stopped
_LEAD_LEVEL = 0.05  # one-sided
_STRETCH_LEVEL = 0.01  # low, because its mistakes cost coverage however many runs there are


def stuck_runs(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Of the runs that outlasted their arm's learners, say which are stuck, and which may be.

    For either, a log-normal fit must gain by letting a share of each arm never learn. Any long tail
    would give that, so the learners must also be done, or differ from what one factor for all runs
    makes of them. If they only fail to show their arm's lead, the case is open.
    """
    outlasting = ~sample.event & (sample.duration >= sample.last_event)
    asked = outlasting.any(axis=(1, 2)) & sample.event.any(axis=-1).all(axis=-1)
    stuck, doubtful = np.zeros((2, len(asked)), bool)
    if asked.any():
        gain, to_come = _mixture(lognormal.Bounds.of(sample.select(asked)))
        stuck[asked] = (gain > _LEAST_GAIN) & (to_come < _STILL_TO_COME)
        asked[asked] = (gain > _LEAST_GAIN) & ~stuck[asked]
    if asked.any():
        logs = LogTimes.spread(sample.select(asked))
        shift = wilcoxon.estimate(logs.select(np.s_[:, None]))
        residuals = logs.less(np.where(np.isfinite(shift), shift, 0), ARMS)
        lead, left = (np.sign(shift) * _learners_lead(one) for one in (logs, residuals))
        stuck[asked] = special.ndtr(left) <= _STRETCH_LEVEL
        doubtful[asked] = (special.ndtr(-lead) > _LEAD_LEVEL) & ~stuck[asked]
    return outlasting & stuck[:, None, None], outlasting & doubtful[:, None, None]


def _mixture(bounds: lognormal.Bounds) -> tuple[np.ndarray, np.ndarray]:
    """Return the gain in log-likelihood, and the learners that a waiting arm has still to come.

    Those are what the fit expects or, if more, what the other arm had after as long a wait.
    """
    plain = lognormal.fit(bounds, wilcoxon.DESIGN)
    basis = np.column_stack([np.ones(2), np.sign(ARMS)])
    mixed = lognormal.fit_mixture(bounds, wilcoxon.DESIGN, basis, bounds.censored.sum(axis=(1, 2)))
    mean, log_sigma, _ = mixed.model.predictors(mixed.parameters)
    z = (bounds.lower - mean) * np.exp(-log_sigma)
    expected = special.ndtr(-_shortest_wait(z, bounds)) * bounds.learned.sum(axis=(1, 2))

    # A second hump would pull an arm's mean towards itself, so this is from the medians.
    medians = np.nanmedian(np.where(bounds.learned, bounds.upper, np.nan), axis=-1, keepdims=True)
    waited = bounds.lower - medians
    seen = bounds.learned & (waited > _shortest_wait(waited, bounds)[:, None, None])
    return mixed.log_likelihood - plain.log_likelihood, np.maximum(expected, seen.sum(axis=(1, 2)))


def _shortest_wait(waited: np.ndarray, bounds: lognormal.Bounds) -> np.ndarray:
    """Return how long the arm was watched that, of those with waiting runs, was watched least."""
    longest = np.max(waited, axis=-1, where=bounds.censored, initial=-np.inf)
    return np.min(longest, axis=-1, where=np.isfinite(longest), initial=np.inf)


def _learners_lead(logs: LogTimes) -> np.ndarray:
    """Return Wilcoxon's normal score of the runs that learned before any run was stopped."""
    first = np.min(logs.value, axis=(1, 2), where=logs.event, initial=np.inf, keepdims=True)
    stopped = logs.present & ~logs.event & (logs.value > first)
    window = np.min(logs.value, axis=(1, 2), where=stopped, initial=np.inf, keepdims=True)
    kept = logs.event & (logs.value <= window)
    n, m = kept.sum(axis=-1).T
    wins = Ranking(logs._replace(event=kept, present=kept)).scores()[:, 1].sum(axis=-1)
    return wins / np.sqrt(np.maximum(n * m, 1) * (n + m + 1) / 3)
