"""Clear single records of what is not the curve."""

import numpy as np

from plateaux.analysis._arrays import at

_EARLY = 320  # records
_OPENING, _POOL = 100, 16  # records


def without_spikes(gaps: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the gaps without spikes of one record, and the early running medians of five.

    Both leave a curve that only falls as it is, and repeat a run's last level after its end. Only
    the early records are treated; later ones are many enough to outvote a spike.
    """
    records = gaps.copy()
    early = gaps[:, :_EARLY]
    left, middle, right = early[:, :-2], early[:, 1:-1], early[:, 2:]
    between = (left + right) / 2
    spike = np.abs(middle - between) > 2 * np.abs(left - right)
    records[:, 1 : 1 + middle.shape[1]] = np.where(spike, between, middle)
    ended = np.arange(count.min() - 1, gaps.shape[1]) >= count[:, None] - 1
    np.copyto(records[:, count.min() - 1 :], _last_level(gaps, count)[:, None], where=ended)
    # A first record far below the second is a placeholder or a spike.
    first, second = records[:, 0], records[:, min(1, gaps.shape[1] - 1)]
    np.copyto(first, second, where=first < second / 2)
    return records, _median_of_five(records[:, : _EARLY + 2])[:, :_EARLY]


def _median_of_five(records: np.ndarray) -> np.ndarray:
    padded = np.pad(records, [(0, 0), (2, 2)], mode="edge")
    low = np.minimum(padded[:, :-1], padded[:, 1:])
    high = np.maximum(padded[:, :-1], padded[:, 1:])
    # Of two pairs, the lowest and the highest value cannot be the median.
    a, b = np.maximum(low[:, :-3], low[:, 3:]), np.minimum(high[:, :-3], high[:, 3:])
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), records))


def _last_level(gaps: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Return each run's last record, unless it may be a spike.

    Nothing follows that could confirm it, yet runs are often stopped as soon as they have learned.
    It stands if no earlier record has come near it.
    """
    last, second, third = at(gaps, count[:, None] - np.arange(1, 4)).T
    earlier = np.arange(gaps.shape[1]) < count[:, None] - 1
    lowest = gaps.min(axis=1, where=earlier, initial=np.inf)
    stands = (last < second) & (lowest > (last + second) / 2)
    return np.where(stands, last, np.median([last, second, third], axis=0))


def pool_single_examples(gaps: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Take moving averages of runs that log single examples, whose median hides their mean.

    Such records are successes of 0 or 1, or errors that halve and double from the very start.
    """
    if gaps.shape[1] < _OPENING:
        return gaps
    opening = gaps[:, :_OPENING]
    low, high = opening.min(axis=1, keepdims=True), opening.max(axis=1, keepdims=True)
    jumps = 3 * np.abs(np.diff(opening)) > opening[:, 1:] + opening[:, :-1]
    successes = ((opening == low) | (opening == high)).all(axis=1) & (jumps.sum(axis=1) >= 8)
    steady = (low[:, 0] >= 0) & (opening[:, 24:].mean(axis=1) > opening[:, :8].mean(axis=1) / 8)
    errors = steady & (jumps[:, :24].sum(axis=1) >= 7) & (jumps.sum(axis=1) >= 30)
    rough = np.flatnonzero((count >= _OPENING) & (successes | errors))
    if len(rough) == 0:
        return gaps
    start = np.clip(np.arange(gaps.shape[1]) - _POOL // 2, 0, count[rough, None] - _POOL)
    pooled, chosen = gaps.copy(), gaps[rough]
    pooled[rough] = sum(at(chosen, start + i) for i in range(_POOL)) / _POOL
    return pooled
