"""Clear single records of what is not the curve."""

import numpy as np

from plateaux.analysis._rows import at

_BLOCK = 12_000  # values at a time, so that the many passes over them stay in the cache
_POOL = 16  # records


def without_spikes(
    gaps: np.ndarray, count: np.ndarray, stopped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gaps without spikes of one record, and their running medians of five.

    Both leave a curve that only falls as it is, and repeat a run's last level after its end.
    """
    records, medians = gaps.copy(), np.empty_like(gaps)
    last, columns = _last_level(gaps, count, stopped), np.arange(gaps.shape[1])
    height = max(1, _BLOCK // gaps.shape[1])
    for top in range(0, len(gaps), height):
        rows = slice(top, top + height)
        block = records[rows]
        left, middle, right = block[:, :-2], block[:, 1:-1], block[:, 2:]
        between = (left + right) / 2
        middle[:] = np.where(np.abs(middle - between) > 2 * np.abs(left - right), between, middle)
        np.copyto(block, last[rows, None], where=columns >= count[rows, None] - 1)
        # A first record far below the second is a placeholder or a spike.
        first, second = block[:, 0], block[:, min(1, len(columns) - 1)]
        np.copyto(first, second, where=first < second / 2)
        medians[rows] = _median_of_five(block)
    return records, medians


def _median_of_five(records: np.ndarray) -> np.ndarray:
    padded = np.concatenate([records[:, :1]] * 2 + [records] + [records[:, -1:]] * 2, axis=1)
    low = np.minimum(padded[:, :-1], padded[:, 1:])
    high = np.maximum(padded[:, :-1], padded[:, 1:])
    # Of two pairs, the lowest and the highest value cannot be the median.
    a, b = np.maximum(low[:, :-3], low[:, 3:]), np.minimum(high[:, :-3], high[:, 3:])
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), records))


def _last_level(gaps: np.ndarray, count: np.ndarray, stopped: np.ndarray) -> np.ndarray:
    """Return each run's last record, unless it may be a spike.

    Nothing follows that could confirm it. It stands if the run was stopped there, as a run is that
    meets its criterion, or if the records before it were on their way.
    """
    recent = at(gaps, count[:, None] - np.arange(1, 9))
    last, second, third = recent[:, :3].T
    earlier = recent[:, 2:]
    leaving = earlier.min(axis=1) - second > np.abs(np.diff(earlier)).mean(axis=1)
    stands = (stopped | leaving) & (last < second)
    return np.where(stands, last, np.median([last, second, third], axis=0))


def pool_single_examples(gaps: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Take moving averages of runs that log single examples, such as a success of 0 or 1.

    Their records differ as much as they are large, and a median of them says little of the mean.
    """
    opening = np.abs(gaps[:, :100])
    pairs = opening[:, 1:] + opening[:, :-1]
    jumps = np.abs(np.diff(opening)) > np.maximum(0.6 * pairs, opening.max(axis=1)[:, None] / 20)
    rough = np.flatnonzero((count >= 100) & (jumps.sum(axis=1) >= 15))
    if len(rough) == 0:
        return gaps
    start = np.clip(np.arange(gaps.shape[1]) - _POOL // 2, 0, count[rough, None] - _POOL)
    pooled, chosen = gaps.copy(), gaps[rough]
    pooled[rough] = sum(at(chosen, start + i) for i in range(_POOL)) / _POOL
    return pooled
