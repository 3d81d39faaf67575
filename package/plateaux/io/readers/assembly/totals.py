"""Judge a running total, such as a bandit's cumulative reward or regret, by its slope."""

import numpy as np

from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import Curve, Run
from plateaux.variables.metrics import slope_name

_FEWEST_RECORDS = 10  # With fewer, a noisy curve may never turn back by luck.
_STILL_GROWING = 0.001  # of the total, in the last tenth of the records


def add_slope_of_total(runs: list[Run], judged: list[str], options: Options) -> list[str]:
    """If the usual metric is a running total, add its slope. Return what to judge the runs by.

    A total grows before and after learning, so its own halfway point says nothing. The name does
    not settle it: some trainers call the return of one episode its cumulative reward.
    """
    name = judged[0]
    slope = slope_name(name)
    if options.metrics or len(judged) > 1 or slope is None:
        return judged
    totals = {run: run.curves[name] for run in runs if name in run.curves}
    logged = [values[np.isfinite(values)] for _, values in totals.values()]
    if not (all(map(_never_shrinks, logged)) and any(map(_grows_to_the_end, logged))):
        return judged
    for run, (steps, values) in totals.items():
        with np.errstate(invalid="ignore"):  # inf − inf, in a run that overflowed
            run.curves[slope] = Curve(steps[1:], np.diff(values) / np.diff(steps))
    return [slope]


def _never_shrinks(values: np.ndarray) -> bool:
    return bool((np.diff(np.abs(values)) >= 0).all())


def _grows_to_the_end(values: np.ndarray) -> bool:
    if len(values) < _FEWEST_RECORDS:
        return False
    late_growth = values[-1] - values[-1 - len(values) // 10]
    return bool(abs(late_growth) > _STILL_GROWING * abs(values[-1]))
