"""Decide from values that are not finite whether a run diverged."""

from collections.abc import Mapping

import numpy as np

from plateaux.io.readers.runs import Curve
from plateaux.io.readers.vocabulary import is_counter, is_usual_setting
from plateaux.variables.metrics import is_loss, is_outcome, is_training_loss


def settle_divergence(curves: Mapping[str, Curve]) -> tuple[float, dict[str, Curve]]:
    """Return the step at which a run diverged, or NaN, and its sorted `curves` as they are stored.

    A run diverges when a loss stops being finite for good, unless its training loss goes on. From
    then on, values that are not finite become NaN. Before, they are inf in a loss or at the end
    of any curve; another metric that recovers was merely undefined for a while, and has a gap.
    """
    broken = [name for name, curve in curves.items() if not np.isfinite(curve.values).all()]
    if not broken:
        return np.nan, dict(curves)
    witnesses = (
        [name for name in curves if is_loss(name)]
        or [name for name in curves if is_outcome(name)]
        or [name for name in curves if not (is_counter(name) or is_usual_setting(name))]
    )
    alive = _last_alive([curves[name] for name in witnesses if is_training_loss(name)])
    if alive == -np.inf:
        alive = _last_alive([curves[name] for name in witnesses])
    failed_at = {name: _failure(curves[name]) for name in broken}
    fatal = [step for name, step in failed_at.items() if name in witnesses and step >= alive]
    diverged_at = min(fatal, default=np.nan)
    stored = dict(curves)
    for name in broken:
        steps, values = curves[name]
        gap = steps >= diverged_at
        if not is_loss(name):
            gap |= ~(steps >= failed_at[name])
        values = np.where(np.isnan(values), np.inf, values)
        stored[name] = Curve(steps, np.where(gap & np.isinf(values), np.nan, values))
    return diverged_at, stored


def with_lost_nans(curves: dict[str, Curve]) -> dict[str, Curve]:
    """Put back the NaN that a data frame cannot tell from a blank.

    They are those of a loss that fills every row and then none, while another metric goes on.
    """
    measured = [curve.steps for name, curve in curves.items() if not is_counter(name)]
    steps = max(measured, key=len, default=np.zeros(0))
    restored = dict(curves)
    for name, (own, values) in curves.items():
        if is_loss(name) and len(own) < len(steps) and np.array_equal(own, steps[: len(own)]):
            restored[name] = Curve(steps, np.append(values, [np.inf] * (len(steps) - len(own))))
    return restored


def _last_alive(curves: list[Curve]) -> float:
    # Exactly 0 is what an unused term, or a filter against NaN, goes on logging.
    sound = (steps[np.isfinite(values) & (values != 0)] for steps, values in curves)
    return max((steps[-1] for steps in sound if len(steps)), default=-np.inf)


def _failure(curve: Curve) -> float:
    """Return the step from which the values are never finite again, or NaN."""
    finite = np.flatnonzero(np.isfinite(curve.values))
    first = finite[-1] + 1 if len(finite) else 0
    return float(curve.steps[first]) if first < len(curve.steps) else np.nan
