"""The log speed-up, a shift in log time, by the method that suits each row.

=======================  ======================  =============  =================================
Runs in the smaller arm  And                     Test           Estimate and interval
=======================  ======================  =============  =================================
8 or more                                        `wilcoxon`     `wilcoxon`, or `coarse_grid`
4 to 7                   an outlier or a coarse  The one with   As its test; ranks are then too
                         grid                    the smaller p  few to pair
Fewer than 8, otherwise                          `welch`        `welch`
=======================  ======================  =============  =================================

Ranks assume no shape, but say too little of few runs: 3 against 3 cannot give less than p = 0.1.
The t test assumes log-normal times, and loses its power to an outlier. The choice is ours.
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import quantiles
from plateaux.analysis.statistics.ranks.gehan import RANKS_FROM, LogTimes
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import coarse_grid, welch, wilcoxon
from plateaux.analysis.statistics.two_sample.contrast import Shift

_NO_SHIFT = 1e-7  # a smaller one is rounding
_FEWEST_RANKS = 4  # runs an arm, for their order alone to reach p = 0.05
_OUTLYING = 5  # median distances from the median: 3.4 σ


class Seeds(NamedTuple):
    labelled: bool  # whether the runs at one place along the seed axis share a seed
    rankable: bool = True  # False if the "seeds" are cells, whose times are on different scales


def test(sample: Sample, seeds: Seeds) -> tuple[np.ndarray, np.ndarray]:
    """Return the p-value of no shift, and the sign of the difference."""
    many, few_by_ranks, few_by_means = _choose_method(sample, seeds)
    p_value, sign = np.ones((2, len(many)))
    for rows, method, labelled in (
        (many, wilcoxon.test, seeds.labelled),
        (few_by_ranks, wilcoxon.test, False),
        (few_by_means, welch.test, seeds.labelled),
    ):
        if rows.any():
            p_value[rows], sign[rows] = method(sample.select(rows), labelled)
    return p_value, sign


def estimate(sample: Sample, seeds: Seeds, alpha: float) -> Shift:
    """Return the shift with its limits. Every row needs a cell with learners in both arms."""
    many, few_by_ranks, few_by_means = _choose_method(sample, seeds)
    coarse = coarse_grid.is_coarse(sample)
    shifts = np.empty((4, len(many)))
    for rows, method, labelled in (
        (many & ~coarse, wilcoxon.shift, seeds.labelled),
        (many & coarse, coarse_grid.shift, seeds.labelled),
        (few_by_ranks & ~coarse, wilcoxon.shift, False),
        (few_by_ranks & coarse, coarse_grid.shift, False),
        (few_by_means, welch.shift, seeds.labelled),
    ):
        if rows.any():
            shifts[:, rows] = method(sample.select(rows), labelled, alpha)
    *estimates, heterogeneity = shifts
    value, lower, upper = np.where(np.abs(estimates) < _NO_SHIFT, 0, estimates)
    return Shift(value, np.fmin(lower, value), np.fmax(upper, value), heterogeneity)


def assumptions(sample: Sample, seeds: Seeds) -> np.ndarray:
    """Say what the shift of each row assumes, beyond independent seeds."""
    few = ~_has_many(sample, seeds)
    has_pairs = np.any(np.all(sample.present, axis=2), axis=(1, 2))
    paired = few & seeds.labelled & has_pairs
    several_cells = np.count_nonzero(sample.n.all(axis=-1), axis=-1) > 1
    cases = {
        "log-normal times, and no negative pairing": paired & welch.has_few_pairs(sample.n),
        "log-normal times, and independent cells": paired & several_cells,
        "log-normal times": few,
        "log-normal times in the gaps between records": coarse_grid.is_coarse(sample),
    }
    return np.select(list(cases.values()), list(cases), "")


def _choose_method(sample: Sample, seeds: Seeds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows with many runs, those with few that ranks decide, and the rest."""
    many = _has_many(sample, seeds)
    by_ranks = ~many & seeds.rankable & (sample.n.min(axis=-1) >= _FEWEST_RANKS).any(axis=-1)
    if by_ranks.any():
        by_ranks &= _has_outliers(sample) | coarse_grid.is_coarse(sample)
    if by_ranks.any():
        doubted = sample.select(by_ranks)
        sharper = wilcoxon.test(doubted, False)[0] < welch.test(doubted, seeds.labelled)[0]
        by_ranks[by_ranks] = sharper & ~(seeds.labelled & welch.pairs_negatively(doubted))
    return many, by_ranks, ~many & ~by_ranks


def _has_many(sample: Sample, seeds: Seeds) -> np.ndarray:
    """Say which rows have enough runs for ranks, in the smaller arm of their average cell."""
    fewest = sample.n.min(axis=-1)
    cells = np.maximum(np.count_nonzero(fewest, axis=-1), 1)
    return seeds.rankable & (fewest.sum(axis=-1) >= RANKS_FROM * cells)


def _has_outliers(sample: Sample) -> np.ndarray:
    """Say in which rows a run lies far from its arm's median, against the wider arm's spread."""
    logs = LogTimes.spread_over_gaps(sample)
    values, present = (array.reshape(-1, array.shape[-1]) for array in (logs.value, logs.present))
    distance = np.abs(values - quantiles(values, present, 0.5)[0][:, None])
    usual = quantiles(distance, present, 0.5)[0].reshape(sample.n.shape).max(axis=-1)
    farthest = np.max(distance, axis=-1, where=present, initial=0).reshape(sample.n.shape)
    enough = sample.n.min(axis=-1) >= _FEWEST_RANKS
    return (enough & (farthest.max(axis=-1) > _OUTLYING * usual)).any(axis=-1)
