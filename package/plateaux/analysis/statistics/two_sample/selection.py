"""Which runs count in the shares, which in the test of speed, and which in the speed-up.

The rules are ours.
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis.statistics.interval_censoring import on_common_grid, without_too_fast
from plateaux.analysis.statistics.results import SLACK
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import cure, speedup, wilcoxon
from plateaux.analysis.statistics.two_sample.speedup import Seeds


class Selection(NamedTuple):
    """Runs that may be stuck or late count in the factor but not in its test.

    The interval agrees with both, and so holds either way.
    """

    for_shares: Sample  # all runs of the cells that have both arms
    for_test: Sample  # learners and late runs, in cells where both arms have learners
    for_factor: Sample  # those and the doubtful ones, but for cells too fast for their records
    seeds: Seeds
    n_cells: np.ndarray  # that the factor rests on
    n_never: np.ndarray  # runs that the test of speed leaves to the shares
    comparable: np.ndarray  # False if in half of the cells an arm is early for doing less


def select_runs(sample: Sample, ends_worse: np.ndarray, labelled: bool, alpha: float) -> Selection:
    """`ends_worse` is (row, cell, arm): whether an arm ends materially worse than the other."""
    runs = on_common_grid(sample.without(_each_run(sample.n.min(axis=-1) == 0)))
    both_learn = runs.all_levels_learn
    never = runs.diverged | cure.stuck_runs(runs.without(runs.diverged))
    never |= runs.censored & _each_run(~both_learn)
    timed = runs.without(never | _each_run(~both_learn))

    does_less = _earlier_but_worse(timed, ends_worse)
    comparable = 2 * does_less.sum(axis=-1) < np.maximum(both_learn.sum(axis=-1), 1)
    timed = timed.without(_each_run(does_less))

    seeds = Seeds(labelled)
    doubtful = _doubtful(timed, seeds, alpha)
    samples = [runs, timed.without(doubtful), without_too_fast(timed, others_needed=1)]
    n_cells = np.count_nonzero(samples[-1].n.all(axis=-1), axis=-1)
    if runs.n.shape[1] > 1 and runs.n.max() == 1:
        samples, seeds = [_cells_as_seeds(one) for one in samples], Seeds(True, rankable=False)
    for_shares, for_test, for_factor = samples
    n_never = np.sum(never | doubtful, axis=(1, 2, 3))
    return Selection(for_shares, for_test, for_factor, seeds, n_cells, n_never, comparable)


def _each_run(cells: np.ndarray) -> np.ndarray:
    return cells[..., None, None]


def _earlier_but_worse(timed: Sample, ends_worse: np.ndarray) -> np.ndarray:
    """Say in which cells an arm that ends worse is not the later one."""
    level, baseline = np.moveaxis(ends_worse, -1, 0)
    if not ends_worse.any():
        return level
    lead = wilcoxon.lead(timed).difference
    return ((level & (lead >= -SLACK)) | (baseline & (lead <= SLACK))) & timed.n.all(axis=-1)


def _doubtful(timed: Sample, seeds: Seeds, alpha: float) -> np.ndarray:
    """Question the runs that were taken for late, wherever they would give a verdict."""
    doubtful = np.zeros(timed.event.shape, bool)
    rows = np.flatnonzero(cure.outlasting_runs(timed).any(axis=(1, 2, 3)))
    if rows.size:
        p_value, sign = speedup.test(timed.select(rows), seeds)
        leads = p_value <= alpha + SLACK
        if leads.any():
            doubtful[rows[leads]] = cure.doubtful_runs(timed.select(rows[leads]), sign[leads])
    return doubtful


def _cells_as_seeds(sample: Sample) -> Sample:
    """With one run in each arm of a cell, the cells are the pairs."""
    run = sample.present.argmax(axis=-1, keepdims=True)
    return Sample(*(np.take_along_axis(array, run, -1).swapaxes(1, 3).copy() for array in sample))
