"""Leave out the 0 or −1 that a training loop writes into the rows between two evaluations."""

import warnings

import numpy as np

from plateaux.io.readers.runs import Curve, Run
from plateaux.variables.metrics import is_held_out

_PLACEHOLDERS = (0, -1)
_FEWEST_EVALUATIONS = 5  # that show a rhythm


def drop_placeholders(runs: list[Run]) -> None:
    """Keep only the evaluations of each held-out curve, and say so if others were left out."""
    held_out = set(filter(is_held_out, {name for run in runs for name in run.curves}))
    thinned = set()
    for run in runs:
        for name in held_out & run.curves.keys():
            steps, values = run.curves[name]
            if (rows := _evaluations(values)) is not None:
                run.curves[name] = Curve(steps[rows], values[rows])
                thinned.add(name)
    if thinned:
        warnings.warn(
            f"The 0 or -1 between the evaluations of {', '.join(sorted(thinned))} was taken for "
            "a blank.",
            stacklevel=5,
        )


def _evaluations(values: np.ndarray) -> np.ndarray | None:
    """Return which rows are evaluations, or None if all are.

    They come every so many rows, with a placeholder in all others. The first and the last may be
    out of step. A true 0 that is in step stays.
    """
    for placeholder in _PLACEHOLDERS:
        is_real = values != placeholder
        if not _FEWEST_EVALUATIONS <= np.count_nonzero(is_real) <= len(values) / 2 + 2:
            continue
        inner = np.flatnonzero(is_real)[1:-1]
        period = np.gcd.reduce(np.diff(inner))
        if period > 1 and np.median(np.diff(inner)) == period:
            return is_real | ((np.arange(len(values)) - inner[0]) % period == 0)
    return None
