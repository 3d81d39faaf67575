"""The start-up of a loss: its first fall, as the network finds the scale and mean of its target.

It has the same shape as learning that is over within a few records, so its depth must decide.
`best` is each run's best level.
"""

import numpy as np

from plateaux.analysis._arrays import at
from plateaux.analysis.events.detection import constants
from plateaux.analysis.events.detection.fit import Fit
from plateaux.analysis.events.detection.timing import Passage


def last_bin(fit: Fit) -> np.ndarray:
    """Return the bin by which a start-up is over. These first bins hold one record each."""
    share = np.ceil(constants.START_UP_SHARE * fit.records.lengths).astype(int)
    return np.minimum(share, constants.START_UP_RECORDS).clip(0, fit.bins.last)


def is_all_of(whole: Passage, fit: Fit, best: np.ndarray) -> np.ndarray:
    """Say whether the `whole` fall is modest, with too little left after the start-up to count."""
    before, after = whole.before - best, whole.after - best
    left = at(fit.level, last_bin(fit)) - whole.after
    margin = constants.SIGNIFICANCE * fit.level_error(last_bin(fit))
    brief = left < constants.MIN_CHANGE * after + margin
    return brief & (before < constants.START_UP_DEPTH * after)


def left_out_of(before: np.ndarray, after: np.ndarray, fit: Fit, best: np.ndarray) -> np.ndarray:
    """Lower `before` to the end of the start-up, where a deep fall to `after` comes much later."""
    age, end = fit.bins.age, last_bin(fit)
    much_later = (constants.OPENING * age < at(age, end)[:, None]).sum(axis=1)
    settled = at(fit.level, end)
    started_up = before - settled > constants.MIN_CHANGE * (before - after)
    late = at(fit.level, much_later) > (settled + after) / 2
    deep = settled - best > constants.START_UP_DEPTH * (after - best)
    return np.where(started_up & late & deep, settled, before)
