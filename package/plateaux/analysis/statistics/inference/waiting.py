"""Whether runs that have not learned are merely late, or of a kind that never learns.

Late runs tell of a slower pace, and belong in a speed-up. Stuck ones do not: a factor that rested
on them would be set by the horizon. Arrays are (cell, arm, seed). Both rules are ours.
"""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.inference import shifts
from plateaux.analysis.statistics.inference.gehan import ARMS, LogTimes, Ranking
from plateaux.analysis.statistics.inference.sample import Sample

_SILENCE_LEVEL = 0.05
_MISFIT_LEVEL = 0.01  # this test is made at every size, and its mistakes cost coverage
_LONG_WAIT = 2  # times as long as the last learner; for when learners are too few for a test
_STILL_LEARNING = 2  # mean spacings of an arm's learners, within which one came before its end


def stuck_runs(sample: Sample) -> np.ndarray:
    """Say which runs outlasted their arm's learners, in cells where they are no slow tail."""
    last = np.max(sample.duration, axis=-1, where=sample.event, initial=0, keepdims=True)
    outlasting = ~sample.event & (sample.duration >= last)
    asked = outlasting.any(axis=(1, 2)) & sample.event.any(axis=-1).all(axis=-1)
    stuck = np.zeros(len(asked), bool)
    if asked.any():
        stuck[asked] = has_fallen_silent(sample.select(asked))
    if (asked := asked & ~stuck).any():
        stuck[asked] = misfit(sample.select(asked)) <= _MISFIT_LEVEL
    return outlasting & stuck[:, None, None]


def has_fallen_silent(sample: Sample) -> np.ndarray:
    """Say where the wait after the last learner is too long for learning to have gone on.

    Centre each arm on its learners, and take the log time for which runs were at risk between the
    first and the last of all k (B), and after the last (A). At a constant hazard these are sums of
    exponential waits, so B / (A + B) is Beta(k − 2, 1). A rising hazard only makes it larger.
    """
    present, event = ~np.isnan(sample.duration), sample.event
    learners = event.sum(axis=-1)
    ends = np.log(np.where(present, sample.duration, 1))
    middles = np.log(np.where(present, sample.duration - sample.resolution / 2, 1))
    centre = np.sum(middles, axis=-1, where=event, keepdims=True) / learners[..., None]
    ends, middles = ends - centre, middles - centre
    first = np.min(middles, axis=-1, where=event, initial=np.inf)
    last = np.max(ends, axis=-1, where=event, initial=-np.inf)
    watched = np.max(ends, axis=-1, where=present, initial=-np.inf)
    waiting = (present & ~event & (ends >= last[..., None])).any(axis=-1)

    start, end = first.min(axis=-1)[:, None, None], last.max(axis=-1)[:, None, None]
    between = np.sum(np.clip(ends, start, end) - start, axis=(1, 2), where=present)
    after = np.sum(np.maximum(ends - end, 0), axis=(1, 2), where=present)
    waits = learners.sum(axis=-1) - 2  # two lone learners show no pace at all
    unlikely = (waits == 0) | (ratio(between, between + after) ** waits <= _SILENCE_LEVEL)
    going_on = waiting & (watched - last < _STILL_LEARNING * (last - first) / learners)
    too_long = np.all(watched - end[:, 0] >= np.log(_LONG_WAIT), axis=-1, where=waiting)
    return too_long | (unlikely & ~going_on.any(axis=-1))


def misfit(sample: Sample) -> np.ndarray:
    """Return the one-sided p-value that the learners are as far apart as all runs make the arms.

    If one factor stretched all times, the learners would be alike once it is taken out, up to the
    first time at which any run was stopped. This is their rank test.
    """
    shift = shifts.rank_estimate(sample.select(np.s_[:, None]))
    logs = LogTimes.spread(sample).less(np.where(np.isfinite(shift), shift, 0), ARMS)
    first = np.min(logs.value, axis=(1, 2), where=logs.event, initial=np.inf, keepdims=True)
    stopped = logs.present & ~logs.event & (logs.value > first)
    window = np.min(logs.value, axis=(1, 2), where=stopped, initial=np.inf, keepdims=True)
    kept = logs.event & (logs.value <= window)
    learners = LogTimes.of(sample._replace(duration=np.where(kept, np.exp(logs.value), np.nan)))
    n, m = learners.n.T
    lag = np.sign(shift) * Ranking(learners._replace(event=kept)).scores()[:, 0].sum(axis=-1)
    return np.where(n * m > 0, special.ndtr(-ratio(lag, np.sqrt(n * m * (n + m + 1) / 3))), 1)
