"""The level that a simulated run must beat to have learned: that of the best constant output."""

import numpy as np

from plateaux.analysis._rows import Rows
from plateaux.analysis.events.detection.metrics import Metric

_UNTRAINED_RATIO = 1.5  # Before training, the losses on both sets lie within this factor.


def chance_level(rows: Rows, metric: Metric, name: object) -> np.ndarray:
    """Return each run's level at chance, signed like its records, or NaN if it is not known.

    Arithmetic on a curve leaves its name and coordinates as they were, so they count only while it
    still looks like the simulated one.
    """
    start, first_loss = rows.values[:, 0], rows.coordinate("first_loss")
    is_untrained = rows.time[0] == 0
    if name in ("accuracy", "test_accuracy") and metric.kind == "score" and metric.best == 1:
        return -rows.coordinate("chance_accuracy")
    if name == "loss" and metric.is_loss:
        fits = np.isnan(first_loss) | np.isclose(start, first_loss, rtol=1e-6, atol=0)
    elif name == "test_loss" and metric.is_loss and is_untrained:
        fits = (start < _UNTRAINED_RATIO * first_loss) & (first_loss < _UNTRAINED_RATIO * start)
    else:
        return np.full(len(start), np.nan)
    chance = rows.coordinate("chance_loss")
    if is_untrained:  # A seed's own examples may be easier than most, and that is no learning.
        chance = np.minimum(chance, start)
    return np.where(fits, chance, np.nan)
