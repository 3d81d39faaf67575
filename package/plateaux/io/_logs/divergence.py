"""Decide from values that are not finite whether a run diverged."""

import numpy as np

from plateaux.io._logs.curves import Curve, Records
from plateaux.io._logs.log import is_counter, is_usual_setting
from plateaux.io.metrics import is_loss, is_outcome


def settle_divergence(
    records: Records, curves: dict[str, Curve]
) -> tuple[np.ndarray, dict[str, Curve]]:
    """Return the step at which each run diverged, or NaN, and the curves as they are stored.

    A run diverges when a loss is not finite and no loss is ever finite again. From then on, values
    that are not finite become NaN. Before, they stay inf in a loss or at the end of any curve;
    another metric that recovers was merely undefined for a while, and has a gap.
    """
    n_runs = records.run[-1] + 1
    if all(np.isfinite(curve.value).all() for curve in curves.values()):
        return np.full(n_runs, np.nan), curves
    measured = [name for name in curves if not (is_counter(name) or is_usual_setting(name))]
    witnesses = (
        [n for n in curves if is_loss(n)] or [n for n in curves if is_outcome(n)] or measured
    )
    healthy = np.full(n_runs, -np.inf)
    for name in witnesses:
        # A loss of exactly 0 is what an unused term, or a filter against NaN, goes on logging.
        value = curves[name].value
        sound = np.isfinite(value) & (value != 0)
        healthy = np.maximum(healthy, _last(records, curves[name], sound))
    diverged_at = np.full(n_runs, np.nan)
    for name in witnesses:
        curve = curves[name]
        run, step = records.run[curve.record], records.step[curve.record]
        fatal = (step > healthy[run]) & (
            step > _last(records, curve, np.isfinite(curve.value))[run]
        )
        np.fmin.at(diverged_at, run[fatal], step[fatal])
    stored = {}
    for name, curve in curves.items():
        run, step = records.run[curve.record], records.step[curve.record]
        finite = np.isfinite(curve.value)
        gap = step >= diverged_at[run]
        if not is_loss(name):
            gap |= step < _last(records, curve, finite)[run]
        stored[name] = Curve(curve.record, np.where(gap & ~finite, np.nan, curve.value))
    return diverged_at, stored


def _last(records: Records, curve: Curve, chosen: np.ndarray) -> np.ndarray:
    """Return each run's last step among the `chosen` values of `curve`, or −inf."""
    last = np.full(records.run[-1] + 1, -np.inf)
    record = curve.record[chosen]
    np.maximum.at(last, records.run[record], records.step[record])
    return last
