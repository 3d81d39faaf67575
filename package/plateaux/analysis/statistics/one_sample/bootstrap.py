"""Resampling of whole seeds: every row sees the same resamples, in batches that fit in memory."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from plateaux.analysis._arrays import at, ratio
from plateaux.analysis.statistics.one_sample.means import (
    FEWEST_FOR_SKEW,
    count,
    deviations,
    interquartile_mean,
    moments,
    normalised,
    pass_cochrans_rule,
)
from plateaux.analysis.statistics.results import Interval

METHOD = "expanded bootstrap over seeds"

_BATCH = 2**20  # values in one working array
_MOST_GROUPS = 200  # of the jackknife: enough to measure its skewness


class Resamples(NamedTuple):
    number: int
    seed: int

    def indices(self, n: int) -> Iterator[np.ndarray]:
        """Yield batches of resamples of `n` seeds, the same ones at every call."""
        rng, batch = np.random.default_rng(self.seed), max(1, _BATCH // n)
        for start in range(0, self.number, batch):
            yield rng.integers(n, size=(min(batch, self.number - start), n))

    def counts(self, n: int) -> Iterator[np.ndarray]:
        """Yield how often each seed (row) is in each resample (column)."""
        for indices in self.indices(n):
            flat = indices * len(indices) + np.arange(len(indices))[:, None]
            yield np.bincount(flat.ravel(), minlength=indices.size).reshape(n, -1)


def means(values: np.ndarray, resamples: Resamples) -> np.ndarray:
    """Return the mean of each row in each resample."""
    mean, off = deviations(values)
    present = ~np.isnan(values)
    batches = [
        ratio(off @ counts, values.shape[1] if present.all() else present @ counts)
        for counts in (batch.astype(float) for batch in resamples.counts(values.shape[1]))
    ]
    return np.hstack(batches) + mean[:, None]


def interquartile_means(values: np.ndarray, resamples: Resamples) -> np.ndarray:
    """Return the interquartile mean of each row in each resample."""
    result = np.empty((len(values), resamples.number))
    whole = np.isfinite(values).all(axis=-1) & (values.shape[1] > 1)
    result[~whole] = replicates(interquartile_mean, values[~whole], resamples)
    if whole.any():
        batches = resamples.counts(values.shape[1])
        result[whole] = np.hstack([_trimmed(values[whole], counts) for counts in batches])
    return result


def _trimmed(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the interquartile means of resamples without sorting any of them.

    A sum of values is the least one plus each gap between neighbours, times the number of values
    above that gap. Trimming clips that number, so each row is sorted only once.
    """
    n = values.shape[1]
    low, high = n // 4, n - n // 4
    order = np.argsort(values, axis=-1)
    ordered = at(values, order)
    gaps = np.diff(ordered, axis=-1) / (high - low)
    counts = counts.astype(np.min_scalar_type(n))
    result = np.empty((len(values), counts.shape[1]))
    block = max(1, 4 * _BATCH // counts.size)
    for start in range(0, len(values), block):
        above = counts[order[start : start + block, :0:-1].T]
        if above[0].size < 1000:
            np.add.accumulate(above, out=above)
        else:  # on long rows this is far quicker
            for rank in range(1, n - 1):
                above[rank] += above[rank - 1]
        for row, tally in enumerate(above[::-1].swapaxes(0, 1), start):
            # Only the gaps from `first` to `last` count in some resamples but not fully in all.
            first = np.count_nonzero(tally.min(axis=-1) >= high)
            last = np.count_nonzero(tally.max(axis=-1) > low)
            kept = tally[first:last].clip(tally.dtype.type(low), tally.dtype.type(high)) - low
            result[row] = ordered[row, first] + gaps[row, first:last] @ kept.astype(float)
    return result


def replicates(function: Callable, values: np.ndarray, resamples: Resamples) -> np.ndarray:
    """Apply `function`, which reduces the last axis, to each resample of each row."""
    result = np.empty((len(values), resamples.number))
    start = 0
    for indices in resamples.indices(values.shape[1]) if len(values) else ():
        for row, into in zip(values, result, strict=True):
            into[start : start + len(indices)] = function(row[indices])
        start += len(indices)
    return result


def jackknife(function: Callable, values: np.ndarray) -> np.ndarray:
    """Apply `function` to each row without each seed in turn, or each group of very many seeds."""
    n = values.shape[1]
    groups = min(n, _MOST_GROUPS)
    left_out = np.arange(n) % groups == np.arange(groups)[:, None]
    result = np.full((len(values), groups), np.nan)
    for row, into in zip(values, result, strict=True):
        present = np.flatnonzero((left_out & ~np.isnan(row)).any(axis=-1))
        for batch in np.array_split(present, 1 + len(present) * n // _BATCH):
            into[batch] = function(np.where(left_out[batch], np.nan, row))
    return result


def holds(function: Callable, values: np.ndarray) -> np.ndarray:
    """Say for which rows a bootstrap of `function` keeps its level.

    A statistic is nearly the mean of its jackknife values, so they must pass Cochran's rule.
    """
    enough = count(values) > FEWEST_FOR_SKEW
    enough[enough] = pass_cochrans_rule(jackknife(function, values[enough]))
    return enough


def over_rows(function: Callable) -> Callable[[np.ndarray], np.ndarray]:
    """Make a user's statistic reduce each row, without ever showing it a NaN."""
    try:
        vectorised = "axis" in inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        vectorised = False

    def reduce(rows: np.ndarray) -> np.ndarray:
        result, sizes = np.full(len(rows), np.nan), count(rows)
        for size in np.unique(sizes[sizes > 0]):
            group = rows[sizes == size]
            group = group[~np.isnan(group)].reshape(-1, size)
            numbers = function(group, axis=-1) if vectorised else [function(row) for row in group]
            if np.shape(numbers) != (len(group),):
                raise ValueError("statistic must return one number for an array of seeds.")
            result[sizes == size] = numbers
        return result

    return reduce


def interval(value: np.ndarray, replicated: np.ndarray, n: np.ndarray, alpha: Any) -> Interval:
    """Return percentile limits, expanded for small `n` and at least t standard errors wide.

    Each tail is Φ(−t √(n / (n − 1))), as in Hesterberg (2015), "What teachers should know about
    the bootstrap". The least width is ours.
    """
    ordered, usable = np.sort(replicated, axis=-1), count(replicated)
    t = special.stdtrit(n - 1, 1 - alpha / 2) * np.sqrt(ratio(n, np.maximum(n - 1, 0)))
    skipped = np.nan_to_num(special.ndtr(-t) * usable).astype(int)
    margin = t * ratio(moments(replicated)[1], np.sqrt(usable))
    lower = np.minimum(at(ordered, skipped), value - margin)
    upper = np.maximum(at(ordered, usable - 1 - skipped), value + margin)
    result = Interval(value, lower, upper, 1 - alpha, METHOD)
    return result.unbounded_unless(n > 1, alpha).where(~np.isnan(value))


def effective_tests(influence: np.ndarray, alpha: float, resamples: Resamples) -> float:
    """Return how many independent tests the rows of one band amount to.

    The largest studentised mean of `influence` over the rows is resampled, and the answer is the
    factor on `alpha` that makes a single t test as strict. It never exceeds Bonferroni's.
    """
    influence = influence[count(influence) > 1]
    off = deviations(influence)[1]
    varies = off.any(axis=-1)
    if not varies.any():
        return max(len(influence), 1)
    present = ~np.isnan(influence[varies])
    # Single precision is ample for a critical value, and twice as quick.
    off = normalised(off[varies])[0].astype(np.float32)
    largest = []
    for batch in resamples.counts(off.shape[1]):
        counts = batch.astype(np.float32)
        n = off.shape[1] if present.all() else present @ counts
        explained = ratio((off @ counts) ** 2, n)
        rest = np.maximum(off**2 @ counts - explained, 0)
        largest.append(np.fmax.reduce(ratio(explained * (n - 1), rest), axis=0, initial=0))
    critical = np.sqrt(float(np.quantile(np.hstack(largest), 1 - alpha, method="higher")))
    single = 2 * special.stdtr(present.sum(axis=-1).max() - 1, -critical)
    return float(np.clip(ratio(alpha, single), 1, len(influence)))
