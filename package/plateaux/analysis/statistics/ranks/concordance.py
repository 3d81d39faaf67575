"""Harrell's concordance between values and censored times, in n log² n steps for n runs.

C = ½ + (concordant − discordant pairs) / (2 × pairs whose order in time is known).

Harrell, Califf, Pryor, Lee and Rosati (1982), "Evaluating the yield of medical tests", JAMA 247.
"""

import numpy as np
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.one_sample.binomial import wilson_for_variance
from plateaux.analysis.statistics.sample import Sample


def harrells_c(values: np.ndarray, sample: Sample, alpha: float) -> list[np.ndarray]:
    """Return the concordance, its limits, the p-value and the number of runs, each (cell, time).

    `values` are (cell, time, condition, seed) and NaN for runs that are left out; `sample` has no
    time axis. Pairs are formed within conditions.
    """
    shape, used = values.shape, ~np.isnan(values)
    # A run is known to learn first if its gap ends before the other's starts.
    end = np.where(sample.event, sample.duration, np.inf)[:, None]
    start = np.where(sample.event, sample.earliest, np.nextafter(sample.duration, np.inf))[:, None]
    values, start, end = (
        np.where(used, one, np.nan).reshape(-1, shape[-1]) for one in (values, start, end)
    )
    lower, higher = _count_below(values, values), _count_below(-values, -values)
    earlier, later = _count_below(end, start), _count_below(-start, -end)
    # For each run, the pairs in which the higher run is first, less those in which it is last.
    agreement = _rank_signs(lower, end, earlier) - _rank_signs(lower, -start, later)
    agreement, pairs = (one.reshape(shape) * used for one in (agreement, earlier + later))

    n = used.sum(axis=-1)
    total, count = agreement.sum(axis=(2, 3)) / 2, pairs.sum(axis=(2, 3)) / 2
    value = 0.5 + ratio(total, 2 * count)
    null_variance = _permutation_variance(n.ravel(), (lower, higher), (earlier, later))
    null_variance = null_variance.reshape(n.shape).sum(axis=-1)
    beyond = np.maximum(np.abs(total) - 1, 0)  # swapping two runs changes the total by 2
    z = np.where(null_variance > 0, ratio(beyond, np.sqrt(null_variance)), np.nan)
    p_value = 2 * special.ndtr(-z)

    influence = agreement - (2 * value - 1)[..., None, None] * pairs
    variance = ratio(np.sum(influence**2, axis=(2, 3)), (2 * count) ** 2)
    runs = np.minimum(np.count_nonzero(pairs, axis=(2, 3)), count)
    variance += 1.5 / (runs + 1) ** 2  # a pseudo-count keeps it above 0 when all pairs agree
    return [value, *wilson_for_variance(value, variance, runs, alpha), p_value, n.sum(axis=-1)]


def _count_below(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """For each of `limits`, count the `values` in its row that are less; 0 for NaN."""
    pairs = zip(np.sort(values, axis=-1), limits, strict=True)
    return np.where(np.isnan(limits), 0, [row.searchsorted(limit) for row, limit in pairs])


def _rank_signs(rank: np.ndarray, key: np.ndarray, count: np.ndarray) -> np.ndarray:
    """For each run i, sum sign(rankⱼ − rankᵢ) over the countᵢ runs j with the lowest `key`.

    As in a Fenwick tree, each bit of countᵢ stands for one block of those runs. The ranks in all
    blocks of one size are sorted together, so that one search serves all runs.
    """
    rows, n = rank.shape
    ordered = np.take_along_axis(rank, np.argsort(key, axis=-1), axis=-1)
    row_start = np.arange(rows)[:, None] * n
    total = np.zeros(rank.shape, int)
    for bit in range(n.bit_length()):
        size = 2**bit
        block_start = row_start + np.arange(n) // size * size
        ranks = np.sort(block_start * n + ordered, axis=-1).ravel()  # by block, then by rank
        has_block = (count & size) > 0
        first = (row_start + count // (2 * size) * (2 * size))[has_block]
        sought = first * n + rank[has_block]
        below, through = (ranks.searchsorted(sought, side) - first for side in ("left", "right"))
        total[has_block] += size - through - below
    return total


def _permutation_variance(
    n: np.ndarray, first: tuple[np.ndarray, np.ndarray], second: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """The variance of Σ aᵢⱼ bᵢⱼ over pairs, for two tables of signs (Daniels 1944).

    Each table is given by the number of runs below and above each run. With A = Σ aᵢⱼ² and
    A* = Σᵢ (Σⱼ aᵢⱼ)² − A, it is A B / (2n (n − 1)) + A* B* / (n (n − 1) (n − 2)).
    """
    n = n.astype(float)
    a, b = (np.sum(below + above, axis=-1, dtype=float) for below, above in (first, second))
    a_rows, b_rows = (np.sum((below - above) ** 2.0, axis=-1) for below, above in (first, second))
    pairs, triples = np.maximum(n * (n - 1), 1), np.maximum(n * (n - 1) * (n - 2), 1)
    return a * b / (2 * pairs) + (a_rows - a) * (b_rows - b) / triples
