"""Which of many conditions could be the fastest."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import Times, as_times
from plateaux.analysis.statistics.comparison import tests_of, verdicts
from plateaux.analysis.statistics.ranks.gehan import LogTimes, Ranking
from plateaux.analysis.statistics.results import error_rate, finished
from plateaux.analysis.statistics.two_sample.levels import Arms
from plateaux.analysis.statistics.two_sample.two_arms import SLACK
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
    wanted confidence: Gupta's subset selection, with Bonferroni's bound. A level that ends
    materially worse than the one that gets farthest is ruled out too, and beats no other.

    Parameters
    ----------
    times, by, across, dim, confidence_level
        As for `compare`.

    Returns
    -------
    xarray.Dataset
        Along `by`: ``contender`` (True or False), ``adjusted_p_value`` of the hypothesis that the
        level is the fastest, ``ends_worse``, ``n_runs``, and the ``mean_rank`` of its runs (0:
        before all others, 1: after them). A level without runs is no contender.

    References
    ----------
    Gupta (1965), "On some multiple decision (selection and ranking) rules", Technometrics 7.

    Examples
    --------
    >>> from plateaux import event_times
    >>> times = event_times({"a": [90, 120, 150], "b": [100, 130, 140], "c": [700, 800, 950]})
    >>> contenders(times, "condition")["contender"].values
    array([ True,  True, False])
    """
    alpha = error_rate(confidence_level)
    arms = Arms(as_times(times), by, across, dim)
    n = arms.sample.n.sum(axis=1)
    others = np.maximum(np.count_nonzero(n, axis=-1) - 1, 1)
    rank, does_less = _mean_ranks(arms), _does_less(arms)
    order = np.argsort(np.where(does_less, np.nan, rank), axis=-1, kind="stable")
    place = np.where(does_less, _RIVALS, np.argsort(order, axis=-1))
    p_value = np.where(n > 0, 1.0, np.nan)
    for rival in np.flatnonzero((place < _RIVALS).any(axis=0)):
        wanted = (place[:, [rival]] < _RIVALS) & (n > 0)
        for where, two in arms.against(int(rival), wanted, alpha):
            tests = tests_of(two)
            # At a level that the p-value just reaches, the verdict is the way that it points.
            way = verdicts(tests, two.p_value, two.p_value)
            behind = np.where(np.isin(way, ["slower", "less_often"]), two.p_value / 2, 1)
            p_value[where] = np.minimum(p_value[where], behind * others[where[0]])
    results = {
        "contender": (p_value > alpha + SLACK) & ~does_less,
        "adjusted_p_value": p_value,
        "ends_worse": does_less,
        "mean_rank": rank,
        "n_runs": n,
    }
    result = arms.cells.dataset(results, {by: None}).drop_vars("ci_bound")
    return finished(result, "contenders", arms.times, confidence_level, by=by)


def _mean_ranks(arms: Arms) -> np.ndarray:
    """Return the share of runs in its cell that a level's run comes after; ties count half."""
    logs = LogTimes.spread(arms.sample)
    scores = Ranking(logs).scores().sum(axis=-1) / np.maximum(logs.n.sum(-1, keepdims=True), 1)
    with np.errstate(invalid="ignore"):
        return 0.5 + scores.sum(axis=1) / logs.n.sum(axis=1) / 2


def _does_less(arms: Arms) -> np.ndarray:
    """Say which levels end materially worse than the best, in most cells where they learn."""
    learns = arms.sample.event.sum(axis=-1) > 0
    if "final_level" not in arms.times or not learns.any():
        return np.zeros(learns[:, 0].shape, bool)
    times = arms.times
    sign = 1 if times.attrs.get("direction") == "up" else -1
    levels = sign * times["final_level"].where(np.isfinite(times["critical_time"]))
    farthest = levels.mean(arms.dim).fillna(-np.inf).argmax(arms.by)
    worse = arms.falls_short(
        times, times.isel({arms.by: farthest}).drop_vars(arms.by, errors="ignore")
    )
    return 2 * (worse & learns).sum(axis=1) > learns.sum(axis=1)
