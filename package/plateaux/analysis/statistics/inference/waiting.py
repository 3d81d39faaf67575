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

# To take late runs for stuck biases a speed-up a little, and the opposite ruins it. The test of
# silence also errs on the side of "late", since the hazard of log time usually rises.
_SILENCE_LEVEL = 0.05
_MISFIT_LEVEL = 0.01


def are_stuck(sample: Sample) -> np.ndarray:
    """Say in which cells the censored runs are no slow tail of those that learned."""
    censored = np.isfinite(sample.duration) & ~sample.event
    asked = censored.any(axis=(1, 2)) & sample.event.any(axis=-1).all(axis=-1)
    stuck = np.zeros(len(asked), bool)
    if asked.any():
        stuck[asked] = silence(sample.select(asked)) <= _SILENCE_LEVEL
    if (asked := asked & ~stuck).any():
        stuck[asked] = misfit(sample.select(asked)) <= _MISFIT_LEVEL
    return stuck


def silence(sample: Sample) -> np.ndarray:
    """Return the chance of so long a wait after the last learner, if learning went on as before.

    Take the log time for which an arm's runs were at risk between its first and its last of k
    learners (B), and after the last (A). At a constant hazard these are sums of k − 1 exponential
    waits and part of one more, so B / (A + B), summed over the arms, is at worst Beta distributed.
    """
    present = ~np.isnan(sample.duration)
    ends = np.log(np.where(present, sample.duration, 1))
    starts = np.log(np.where(present, sample.duration - sample.resolution / 2, 1))
    first = np.min(starts, axis=-1, where=sample.event, initial=np.inf, keepdims=True)
    last = np.max(ends, axis=-1, where=sample.event, initial=-np.inf, keepdims=True)
    between = np.sum(np.clip(ends, first, last) - first, axis=(1, 2), where=present)
    after = np.sum(np.maximum(ends - last, 0), axis=-1, where=present)
    waits = sample.event.sum(axis=(1, 2)) - 2
    share = ratio(between, between + after.sum(axis=-1))
    chance = special.betainc(waits, np.count_nonzero(after, axis=-1), share)
    # Two lone learners show no pace, so nothing ties the other runs to them.
    return np.where(waits > 0, np.where(after.any(axis=-1), chance, 1), 0)


def misfit(sample: Sample) -> np.ndarray:
    """Return the one-sided p-value that the learners are as far apart as all runs make the arms.

    If one factor stretched all times, the learners would be alike once it is taken out, within
    the span for which both arms were watched. This is their rank test.
    """
    shift = shifts.rank_estimate(sample.select(np.s_[:, None]))
    logs = LogTimes.spread(sample).less(np.where(np.isfinite(shift), shift, 0), ARMS)
    censored = logs.present & ~logs.event
    longest = np.max(logs.value, axis=-1, where=logs.present, initial=-np.inf)
    window = np.min(longest, axis=-1, where=censored.any(axis=-1), initial=np.inf)
    kept = logs.event & (logs.value <= window[:, None, None])
    learners = LogTimes.of(sample._replace(duration=np.where(kept, np.exp(logs.value), np.nan)))
    learners = learners._replace(event=kept)
    n, m = learners.n.T
    lag = np.sign(shift) * Ranking(learners).scores()[:, 0].sum(axis=-1)
    return np.where(n * m > 0, special.ndtr(-ratio(lag, np.sqrt(n * m * (n + m + 1) / 3))), 0)
