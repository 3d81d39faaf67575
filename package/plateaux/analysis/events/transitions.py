"""When each run leaves its plateau."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral, Real

import numpy as np
import xarray as xr

from plateaux.analysis._rows import by_rows, label_rows, only_curve
from plateaux.analysis.events.detection.detector import detect
from plateaux.analysis.events.detection.metrics import choose_metric
from plateaux.analysis.events.outcomes import as_outcomes
from plateaux.analysis.events.thresholds import first_passages
from plateaux.validate import type_checked

_RULES = {
    "last": "halfway through the last substantial transition",
    "first": "halfway through the first transition",
    "all": "halfway through each transition",
}


@type_checked
def critical_time(
    curves: xr.DataArray | xr.Dataset,
    threshold: float | Sequence[float] | None = None,
    direction: str | None = None,
    *,
    sustained: bool | int = False,
    all_transitions: bool = False,
    best: float | None = None,
    min_change: float | None = None,
    transition: str = "last",
    clock: xr.DataArray | str | None = None,
) -> xr.Dataset:
    """Find, in each run, when the curve leaves its plateau.

    The critical time is that of the first record past the midpoint of the levels just before and
    just after the run's last substantial transition. A run is taken to be a monotone curve plus
    noise, and a transition to be a peak in that curve's speed. So a start-up fall, a spike, a
    passing hump and a rise that has only just begun are no transitions.

    All seeds of a condition are timed at the same stage. So are conditions of a loss or a score
    that end at the same level, if a third of them pause on a shelf in the second half of the way.

    Parameters
    ----------
    curves
        Values over ``time``; every other dimension passes through. NaN means not logged. The
        coordinates ``last_time``, ``diverged_at``, ``chance_loss`` and ``chance_accuracy`` are used
        if present. Of a
        dataset, the only variable or else ``loss`` is taken. Lazy data is read in pieces.
    threshold
        Take the first logged step at or past this level instead. A list gives a ``threshold``
        dimension.
    direction
        ``"down"`` if learning lowers the curve, ``"up"`` if it raises it. By default it is chosen
        once for all runs, from the variable's name or else from how the runs move.
    sustained
        With a threshold: True to stay past it until the run ends, or a number of records in a row.
    all_transitions
        Give every transition, up to 16, on a ``transition`` dimension that counts from 1.
    best
        The best possible value: by default 0 for a loss and 1 or 100 for a score. A reward has
        none, and each run is judged by its own range.
    min_change
        The share of the distance to `best` that every transition must cover. By default it is 0.3
        for a loss and 0.15 otherwise, and a step far beyond the noise counts at any size.
    transition
        ``"last"`` for the last substantial transition, or ``"first"`` for the first that counts.
    clock
        A running total over ``time``, such as ``runs["tokens"]``, in whose unit all times are
        given. With a dataset it may be a variable's name.

    Returns
    -------
    xarray.Dataset
        These variables, and the attributes ``metric``, ``direction`` and ``rule``.

        ``critical_time``
            inf for a run that has not learned, and NaN for a missing one.
        ``status``
            ``learned`` (left a plateau), ``no_plateau`` (improved smoothly, and is timed halfway),
            ``stalled`` (stopped at an earlier stage than other seeds), ``censored`` (has not
            learned so far), ``diverged`` or ``missing``.
        ``resolution``, ``last_time``
            The gap to the record before the critical time, and how long the run was watched.
        ``relapsed``, ``collapsed``
            Whether the run later went back across its level, and whether it ended so or diverged.
        ``level_before``, ``level_after``, ``final_level``, ``width``
            Only without a threshold: the levels around the stage and at the end, and the time from
            10% to 90% of the stage.

    Notes
    -----
    The curve is an isotonic regression [1]_ on binned and median-filtered records. Its speed is
    measured over the shortest window that shows it beyond the noise, and a transition must leave
    the curve clear of its greatest convex minorant. The noise is the scatter around the curve or,
    where that is steep, around the line through each bin's neighbours [2]_. The rule as a whole is
    our own; the manual gives all of it, and ``plots.stages`` draws it for one run.

    References
    ----------
    .. [1] Barlow, R. E., Bartholomew, D. J., Bremner, J. M. and Brunk, H. D. (1972). *Statistical
       Inference under Order Restrictions*. Wiley.
    .. [2] Gasser, T., Sroka, L. and Jennen-Steinmetz, C. (1986). Residual variance and residual
       pattern in nonlinear regression. *Biometrika* 73, 625–633.

    Examples
    --------
    >>> step = np.arange(1, 101) * 10
    >>> shelf = np.where(step < 200, 1.0, 0.6)
    >>> loss = [np.where(step < 700, shelf, 0.1), shelf, np.ones(100)]
    >>> times = critical_time(xr.DataArray(loss, {"seed": [0, 1, 2], "time": step}))
    >>> times["critical_time"].values.tolist()
    [700.0, inf, inf]
    >>> times["status"].values.tolist()
    ['learned', 'stalled', 'censored']
    """
    data, curves = curves, only_curve(curves, "loss")
    _check_options(threshold, sustained, all_transitions, best, min_change, transition)
    if threshold is None:
        metric = choose_metric(curves, direction, best, min_change)
        found = detect(curves, metric, "all" if all_transitions else transition)
        rule = _RULES["all" if all_transitions else transition]
        given = {"best": metric.best, "min_change": min_change or np.nan}
        options = {name: value for name, value in given.items() if not np.isnan(value)}
    else:
        levels = _as_thresholds(threshold)
        metric = choose_metric(curves, direction, threshold=float(np.median(levels)))
        passages = partial(
            first_passages,
            thresholds=levels.ravel(),
            direction=metric.direction,
            sustained=sustained,
        )
        found = label_rows(by_rows(passages, curves), curves, "threshold")
        found = found.assign_coords(threshold=levels.ravel())
        if levels.ndim == 0:
            found = found.isel(threshold=0)
        rule = "the first logged step at or past the threshold"
        if sustained:
            rule += ", held " + ("to the end" if sustained is True else f"for {sustained} records")
        options = {}
    attrs = {"metric": str(curves.name or "value"), "direction": metric.direction, "rule": rule}
    return as_outcomes(found, data, attrs | options, clock)


def _check_options(
    threshold: object,
    sustained: object,
    every: bool,
    best: object,
    min_change: object,
    transition: str,
) -> None:
    if transition not in ("last", "first"):
        raise ValueError(f"transition={transition!r} is unknown; choose 'last' or 'first'.")
    if transition == "first" and (every or threshold is not None):
        raise ValueError(
            "transition='first' is a detected one; leave out threshold and all_transitions."
        )
    if threshold is None and sustained:
        raise ValueError("sustained needs a threshold; a detected transition always lasts.")
    if threshold is not None and (every or best is not None or min_change is not None):
        raise ValueError(
            "all_transitions, best and min_change are for detection; leave them or threshold out."
        )
    if sustained is not False and not (isinstance(sustained, Integral) and int(sustained) > 0):
        raise ValueError(f"sustained={sustained!r} must be True, False or a number of records.")
    if best is not None and not (isinstance(best, Real) and np.isfinite(float(best))):
        raise ValueError(f"best={best!r} must be a finite number, such as 1 for an accuracy.")
    if min_change is not None and not (isinstance(min_change, Real) and 0 < float(min_change) < 1):
        raise ValueError(f"min_change={min_change!r} must be a share between 0 and 1, such as 0.3.")


def _as_thresholds(threshold: float | Sequence[float]) -> np.ndarray:
    levels = np.asarray(threshold)
    numbers = levels.dtype.kind in "iuf" and np.isfinite(levels).all()
    if not numbers or levels.ndim > 1 or not 0 < len(np.unique(levels)) == levels.size:
        raise ValueError(
            f"threshold={threshold!r} must be a finite number or a list of distinct ones."
        )
    return levels.astype(float)
