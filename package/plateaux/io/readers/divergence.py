"""Decide from values that are not finite whether a run diverged."""

import numpy as np

from plateaux.io.readers.curves import Curve, Records
from plateaux.io.readers.log import is_counter, is_usual_setting
from plateaux.variables.metrics import is_loss, is_outcome, is_training_loss


def settle_divergence(
    records: Records, curves: dict[str, Curve]
) -> tuple[np.ndarray, dict[str, Curve]]:
    """Return the step at which each run diverged, or NaN, and the curves as they are stored.

    A run diverges when a loss stops being finite for good, unless its training loss goes on. From
    then on, values that are not finite become NaN. Before, they stay inf in a loss or at the end
    of any curve; another metric that recovers was merely undefined for a while, and has a gap.
    """
    diverged_at = np.full(records.run[-1] + 1, np.nan)
    broken = [name for name, curve in curves.items() if not np.isfinite(curve.value).all()]
    if not broken:
        return diverged_at, curves
    witnesses = (
        [name for name in curves if is_loss(name)]
        or [name for name in curves if is_outcome(name)]
        or [name for name in curves if not (is_counter(name) or is_usual_setting(name))]
    )
    sound = _last_sound(records, [curves[name] for name in witnesses if is_training_loss(name)])
    sound = np.where(np.isnan(sound), _last_sound(records, [curves[n] for n in witnesses]), sound)
    failed_at = {name: _failure(records, curves[name]) for name in broken}
    for name in set(witnesses) & set(broken):
        fatal = np.where(failed_at[name] < sound, np.nan, failed_at[name])
        diverged_at = np.fmin(diverged_at, fatal)
    stored = {}
    for name in broken:
        record, value = curves[name]
        run, step = records.run[record], records.step[record]
        gap = step >= diverged_at[run]
        if not is_loss(name):
            gap |= ~(step >= failed_at[name][run])
        stored[name] = Curve(record, np.where(gap & ~np.isfinite(value), np.nan, value))
    return diverged_at, curves | stored


def _last_sound(records: Records, curves: list[Curve]) -> np.ndarray:
    """Return the last step at which any of `curves` shows each run to be alive, or NaN."""
    # Exactly 0 is what an unused term, or a filter against NaN, goes on logging.
    sound = [record[np.isfinite(value) & (value != 0)] for record, value in curves]
    return _extreme(np.fmax, records, np.concatenate([np.zeros(0, int), *sound]))


def _failure(records: Records, curve: Curve) -> np.ndarray:
    """Return the step from which each run's values are never finite again, or NaN."""
    last = _extreme(np.fmax, records, curve.record[np.isfinite(curve.value)])
    before = records.step[curve.record] <= last[records.run[curve.record]]
    return _extreme(np.fmin, records, curve.record[~before])


def _extreme(pick: np.ufunc, records: Records, chosen: np.ndarray) -> np.ndarray:
    """Return each run's first or last step among the `chosen` records, which are in order."""
    steps = np.full(records.run[-1] + 1, np.nan)
    changes = np.flatnonzero(np.diff(records.run[chosen], prepend=-1, append=-1))
    ends = chosen[np.r_[changes[:-1], changes[1:] - 1]]
    pick.at(steps, records.run[ends], records.step[ends])
    return steps
