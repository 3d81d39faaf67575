"""Make one time axis for runs that may each have logged at other steps."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_SMALL = 20_000  # values of a metric; so few may all keep their own step
_SLACK = 3  # how many times longer than the longest run the time axis may be


class TimeAxis(NamedTuple):
    """The times of a dataset, and where each list of steps lies among them."""

    times: np.ndarray
    positions: list[np.ndarray]
    is_coarse: bool = False  # Some records lie at a later time than their step.


def time_axis(steps: list[np.ndarray], n_runs: int) -> TimeAxis:
    """Return an axis for the sorted lists of `steps` that `n_runs` runs have.

    It has every logged step, unless the runs share so few that the data would be mostly holes.
    Then each record takes the next free time at or after its step, on a coarser axis.

    >>> time_axis([np.array([0, 10]), np.array([5, 10])], n_runs=2)[:2]
    (array([ 0.,  5., 10.]), [array([0, 2]), array([1, 2])])
    """
    longest = max(steps, key=len)
    if all(np.array_equal(own, longest[: len(own)]) for own in steps):
        positions = np.arange(len(longest))
        return TimeAxis(longest, [positions[: len(own)] for own in steps])
    ranks, times = _ranked(np.concatenate(steps))
    ranks_of_runs = np.split(ranks, np.cumsum([len(own) for own in steps])[:-1])
    most = _SLACK * len(longest)
    if len(times) <= most or len(times) * n_runs <= _SMALL:
        return TimeAxis(times, ranks_of_runs)
    kept = _separating(ranks_of_runs, len(times))
    if len(kept) > most:
        # Thinning alone would leave too few times for the runs that outlast the others.
        latest = max(ranks_of_runs, key=lambda own: own.max(initial=0))
        thinned = np.linspace(0, len(kept) - 1, most - len(latest)).astype(int)
        kept = np.union1d(kept[thinned], latest)
    next_kept = np.searchsorted(kept, np.arange(len(times)))
    free = [_spread(next_kept[own], len(kept)) for own in ranks_of_runs]
    return TimeAxis(times[kept], free, is_coarse=len(kept) < len(times))


def _ranked(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of each step among the distinct ones, and those in order."""
    are_small = steps.min() >= 0 and steps.max() < 4 * len(steps)
    if are_small and ((whole := steps.astype(int)) == steps).all():  # Counting beats sorting.
        seen = np.zeros(whole.max() + 1, bool)
        seen[whole] = True
        return (np.cumsum(seen) - 1)[whole], np.flatnonzero(seen).astype(float)
    return pd.factorize(steps, sort=True)


def _separating(ranks_of_runs: list[np.ndarray], n_times: int) -> np.ndarray:
    """Return the fewest times with one between any two records of a run, and the last."""
    # From each time on, the earliest record that is its run's second.
    second = np.full(n_times, n_times)
    for own in ranks_of_runs:
        second[own[:-1]] = np.minimum(second[own[:-1]], own[1:])
    second = np.minimum.accumulate(second[::-1])[::-1]
    kept, start = [], 0
    while start < n_times:
        start = second.item(start)
        kept.append(start - 1)
    return np.array(kept)


def _spread(wanted: np.ndarray, n_times: int) -> np.ndarray:
    """Move records that want the same position on to the next free ones, within the axis.

    >>> _spread(np.array([1, 1, 2, 5, 5]), n_times=6)
    array([1, 2, 3, 4, 5])
    """
    count = np.arange(len(wanted))
    holes_before = np.maximum.accumulate(wanted - count)
    return count + np.minimum(holes_before, n_times - len(wanted))
