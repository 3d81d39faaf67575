"""The shift in log time between two arms, by the method that suits each row.

The shift is the log of the speed-up, and is common to the cells of a row. From 8 runs an arm the
test is on ranks, and assumes no shape. With fewer, ranks say too little (3 against 3 cannot give
less than p = 0.1), so it is on mean log times.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import quantiles
from plateaux.analysis.statistics.ranks.gehan import RANKS_FROM, LogTimes
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import welch, wilcoxon
from plateaux.analysis.statistics.two_sample.contrasts import Shift

_NO_SHIFT = 1e-7  # a smaller one is rounding
_FEWEST_RANKS = 4  # runs an arm, for their order alone to reach p = 0.05
_OUTLYING = 5  # median distances from the median: 3.4 σ


class Seeds(NamedTuple):
    labelled: bool  # whether the runs at one place along the seed axis share a seed
    rankable: bool = True  # False if the "seeds" are cells, whose times are on different scales


def test(sample: Sample, seeds: Seeds) -> tuple[np.ndarray, np.ndarray]:
    """Return the p-value of no shift, and the sign of the difference."""
    p_value, sign = np.ones((2, len(sample.duration)))
    for rows, method, paired in _methods(sample, seeds):
        p_value[rows], sign[rows] = method.test(sample.select(rows), paired)
    return p_value, sign


def estimate(sample: Sample, seeds: Seeds, alpha: float) -> Shift:
    """Return the shift with its limits. Every row needs a cell with learners in both arms."""
    found = np.empty((4, len(sample.duration)))
    for rows, method, paired in _methods(sample, seeds):
        found[:, rows] = method.shift(sample.select(rows), paired, alpha)
    value, lower, upper = np.where(np.abs(found[:3]) < _NO_SHIFT, 0, found[:3])
    return Shift(value, np.fmin(lower, value), np.fmax(upper, value), found[3])


def assumptions(sample: Sample, seeds: Seeds) -> np.ndarray:
    """Say what the shift of each row assumes, beyond independent seeds."""
    few, present = ~_has_ranks(sample, seeds), ~np.isnan(sample.duration)
    few_pairs = few & seeds.labelled & present.all(axis=2).any(axis=(1, 2))
    several_cells = np.count_nonzero(sample.n.all(axis=-1), axis=-1) > 1
    cases = {
        "log-normal times, and no negative pairing": few_pairs & welch.has_few_pairs(present),
        "log-normal times, and independent cells": few_pairs & several_cells,
        "log-normal times": few,
        "log-normal times in the gaps between records": wilcoxon.is_coarse(sample),
    }
    return np.select(list(cases.values()), list(cases), "")


def _methods(sample: Sample, seeds: Seeds) -> Iterator[tuple[np.ndarray, ModuleType, bool]]:
    """Yield rows, their method, and whether it pairs them.

    An outlier, a second hump or a coarse grid blunts the t test, so there the ranks of few runs may
    decide too. They are too few to pair.
    """
    many = _has_ranks(sample, seeds)
    blunted = ~many & seeds.rankable & (sample.n.min(axis=-1) >= _FEWEST_RANKS).any(axis=-1)
    if blunted.any():
        blunted &= _has_outliers(sample) | wilcoxon.is_coarse(sample)
    if blunted.any():
        part = sample.select(blunted)
        sharper = wilcoxon.test(part, False)[0] < welch.test(part, seeds.labelled)[0]
        blunted[blunted] = sharper & ~(seeds.labelled & welch.pairs_negatively(part))
    for rows, method, paired in (
        (many, wilcoxon, seeds.labelled),
        (blunted, wilcoxon, False),
        (~many & ~blunted, welch, seeds.labelled),
    ):
        if rows.any():
            yield rows, method, paired


def _has_ranks(sample: Sample, seeds: Seeds) -> np.ndarray:
    """Say which rows have enough runs for ranks, in the smaller arm of their average cell."""
    fewest = sample.n.min(axis=-1)
    cells = np.maximum(np.count_nonzero(fewest, axis=-1), 1)
    return seeds.rankable & (fewest.sum(axis=-1) >= RANKS_FROM * cells)


def _has_outliers(sample: Sample) -> np.ndarray:
    """Say in which rows a run lies far from its arm's median, against the wider arm's spread."""
    logs = LogTimes.spread(sample)
    values, present = (array.reshape(-1, array.shape[-1]) for array in (logs.value, logs.present))
    distance = np.abs(values - quantiles(values, present, 0.5)[0][:, None])
    usual = quantiles(distance, present, 0.5)[0].reshape(sample.n.shape).max(axis=-1)
    farthest = np.max(distance, axis=-1, where=present, initial=0).reshape(sample.n.shape)
    enough = sample.n.min(axis=-1) >= _FEWEST_RANKS
    return (enough & (farthest.max(axis=-1) > _OUTLYING * usual)).any(axis=-1)
