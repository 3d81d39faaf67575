"""Which of many conditions could be the fastest."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import Times, as_times
from plateaux.analysis.statistics.ranks.gehan import LogTimes, Ranking
from plateaux.analysis.statistics.results import SLACK, error_rate, finished
from plateaux.analysis.statistics.two_sample.fisher import Shares
from plateaux.analysis.statistics.two_sample.levels import Levels
from plateaux.analysis.statistics.two_sample.verdicts import joint_test
from plateaux.validate import type_checked

__all__ = ["contenders"]

# Only the levels with the best ranks are tried as rivals. A level that none of them beats is
# rarely beaten by another, and to keep it is safe.
_RIVALS = 4


@type_checked
def contenders(
    times: Times,
    by: str,
    *,
    across: str | Sequence[str] | None = None,
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Say which levels of `by` could be the fastest.

    A level is ruled out if another is faster or learns more often, by the tests of `compare`, each
    one-sided at α / (k − 1) for k levels. So the fastest level is among the contenders with the
    wanted confidence: Gupta's subset selection [1]_, with Bonferroni's bound. A level that ends
    materially worse than the one that gets farthest is ruled out too, and beats no other.

    Parameters
    ----------
    times
        From `critical_time`, `event_times` or `delay`, or runs that stopped at a criterion.
    by
        The dimension whose levels compete.
    across
        Dimensions, such as tasks, over which to give one common answer.
    dim
        The dimension of the runs. All others pass through.
    confidence_level
        The least chance, 1 − α, that the fastest level is kept.

    Returns
    -------
    xarray.Dataset
        Along `by`: ``contender`` (True or False), ``adjusted_p_value`` of the hypothesis that the
        level is the fastest, ``ends_worse``, ``n_runs``, and the ``mean_rank`` of its runs (0:
        before all others, 1: after them). A level without runs is no contender.

    References
    ----------
    .. [1] Gupta (1965), "On some multiple decision (selection and ranking) rules",
       Technometrics 7.

    Examples
    --------
    >>> import plateaux as plx
    >>> times = plx.event_times({"a": [90, 120, 150], "b": [100, 130, 140], "c": [700, 800, 950]})
    >>> plx.contenders(times, "condition")["contender"].values
    array([ True,  True, False])
    """
    alpha = error_rate(confidence_level)
    levels = Levels(as_times(times), by, across, dim)
    n = levels.n.sum(axis=1)
    others = np.maximum(np.count_nonzero(n, axis=-1) - 1, 1)
    rank, does_less = _mean_ranks(levels), _does_less(levels)
    order = np.argsort(np.where(does_less, np.nan, rank), axis=-1, kind="stable")
    is_rival = (np.argsort(order, axis=-1) < _RIVALS) & ~does_less
    p_value = np.where(n > 0, 1.0, np.nan)
    for rival in np.flatnonzero(is_rival.any(axis=0)).tolist():
        for (row, level), runs in levels.against(rival, alpha, wanted=is_rival[:, [rival]]):
            tests = joint_test(runs, Shares(runs.for_shares, runs.seeds.labelled), alpha)
            # At a level that the p-value just reaches, the verdict is the way that it points.
            behind = np.isin(tests.verdicts(tests.p_value, tests.p_value), ["slower", "less_often"])
            one_sided = np.where(behind, tests.p_value / 2, 1)
            p_value[row, level] = np.minimum(p_value[row, level], one_sided * others[row])
    results = {
        "contender": (p_value > alpha + SLACK) & ~does_less,
        "adjusted_p_value": p_value,
        "ends_worse": does_less,
        "mean_rank": rank,
        "n_runs": n,
    }
    result = levels.cells.dataset(results, {by: None}).drop_vars("ci_bound")
    return finished(result, "contenders", levels.times, confidence_level, by=by)


def _mean_ranks(levels: Levels) -> np.ndarray:
    """Return the share of runs in its cell that a level's run comes after; ties count half."""
    logs = LogTimes.spread_over_gaps(levels.sample)
    scores = Ranking(logs).scores().sum(axis=-1) / np.maximum(logs.n.sum(-1, keepdims=True), 1)
    with np.errstate(invalid="ignore"):
        return 0.5 + scores.sum(axis=1) / logs.n.sum(axis=1) / 2


def _does_less(levels: Levels) -> np.ndarray:
    """Say which levels end materially worse than the best, in most cells where they learn."""
    learns = levels.sample.event.sum(axis=-1) > 0
    if "final_level" not in levels.times or not learns.any():
        return np.zeros(learns[:, 0].shape, bool)
    times = levels.times
    sign = 1 if times.attrs.get("direction") == "up" else -1
    final = sign * times["final_level"].where(np.isfinite(times["critical_time"]))
    farthest = final.mean(levels.dim).fillna(-np.inf).argmax(levels.by)
    best = times.isel({levels.by: farthest}).drop_vars(levels.by, errors="ignore")
    worse = levels.ends_worse(times, best)
    return 2 * (worse & learns).sum(axis=1) > learns.sum(axis=1)
