"""One level against another: whether its runs learn more often, and whether faster.

Arrays are (row, cell, arm, seed). A row is one comparison, its arm 0 the level and its arm 1 the
baseline. How the two questions are kept apart, and joined in one p-value, is our own method.
"""

from functools import cached_property

import numpy as np

from plateaux.analysis.statistics.inference import contrasts, shifts
from plateaux.analysis.statistics.inference.gaps import on_common_grid
from plateaux.analysis.statistics.inference.gehan import LogTimes
from plateaux.analysis.statistics.inference.sample import Sample
from plateaux.analysis.statistics.inference.shares import Shares, wilson
from plateaux.analysis.statistics.inference.waiting import stuck_runs

SLACK = 1e-12  # a p-value that equals the level must not miss it by rounding
_PRUNING_ERRORS = 1  # standard errors by which one arm must be the more heavily pruned


class Duels:
    """The tests of each row. `worse` is (row, cell, arm): whether an arm ends materially worse."""

    def __init__(self, sample: Sample, worse: np.ndarray, labelled: bool, alpha: float) -> None:
        sample = _without(sample, (sample.n.min(axis=-1) == 0)[..., None, None])
        sample = on_common_grid(sample)
        both_learn = sample.event.sum(axis=-1).min(axis=-1) > 0
        diverged = np.isinf(sample.duration)
        stuck = stuck_runs(_flat(_without(sample, diverged))).reshape(diverged.shape)
        never = diverged | stuck | (~sample.event & ~both_learn[..., None, None])
        racing = _without(sample, never | ~both_learn[..., None, None])
        unlike = _earlier_but_worse(racing, worse)
        racing = _without(racing, unlike[..., None, None])

        self.comparable = 2 * unlike.sum(axis=-1) < np.maximum(both_learn.sum(axis=-1), 1)
        self.n_cells = np.count_nonzero(racing.n.all(axis=-1), axis=-1)
        self.n_never = np.sum(never & ~np.isnan(sample.duration), axis=(1, 2, 3))
        self.design = shifts.Design(labelled)
        if sample.duration.shape[1] > 1 and sample.n.max() == 1:
            sample, racing = _cells_as_seeds(sample), _cells_as_seeds(racing)
            self.design = shifts.Design(labelled=True, rankable=False)
        self.sample, self.racing, self.alpha = sample, racing, alpha
        self.shares = Shares.of(sample, self.design.labelled)
        self.fraction_p, least_p = self.shares.test()
        self.timed = self.comparable & (self.n_cells > 0)
        self.speed_p, self.pace = np.ones(len(self.timed)), np.zeros(len(self.timed))
        if self.timed.any():
            found = shifts.test(racing.select(self.timed), self.design)
            self.speed_p[self.timed], self.pace[self.timed] = found
        self._doubt_survivors()

        # A test that could not reach the level whatever its outcome costs nothing (Tarone, 1990).
        self.can_time = can_time = self.timed & (racing.n.min(axis=-1) > 1).any(axis=-1)
        self.counts_share = ~can_time | ((self.n_never > 0) & (least_p <= alpha / 2))
        price = np.where(can_time & self.counts_share, 2, 1)
        share_p = np.where(self.counts_share, self.fraction_p, 1)
        self.p_value = np.minimum(price * np.minimum(self.speed_p, share_p), 1)

    def _doubt_survivors(self) -> None:
        """Let a lead stand only if it holds should the runs that were stopped never learn.

        Then its direction must stay. If the leading arm is also the more heavily pruned, which may
        have cost it its slowest runs, its test must still reject.
        """
        waiting = ~self.sample.event & ~np.isnan(self.sample.duration)
        rows = np.flatnonzero((self.speed_p <= self.alpha + SLACK) & waiting.any(axis=(1, 2, 3)))
        if not rows.size:
            return
        racing, pace = self.racing.select(rows), self.pace[rows]
        if (pruned := pace * _excess_pruning(racing) > _PRUNING_ERRORS).any():
            p_value, _ = shifts.test(_to_the_end(racing.select(pruned)), self.design)
            self.speed_p[rows[pruned]] = np.maximum(self.speed_p[rows[pruned]], p_value)
        lead = contrasts.of_ranks(LogTimes.spread(_to_the_end(self.sample.select(rows)))).mean
        turned = rows[lead * pace < -SLACK]
        self.timed[turned], self.speed_p[turned] = False, 1

    @cached_property
    def shift(self) -> shifts.Shift:
        """The log speed-up, whose limits leave out 0 just where its test rejects."""
        found = np.tile([[np.nan], [-np.inf], [np.inf], [np.nan]], len(self.timed))
        if self.timed.any():
            racing = self.racing.select(self.timed)
            found[:, self.timed] = shifts.estimate(racing, self.design, self.alpha)
        value, lower, upper, heterogeneity = found
        rejects = self.speed_p <= self.alpha + SLACK
        lower, upper = _in_step(lower, upper, rejects * self.pace)
        return shifts.Shift(np.clip(value, lower, upper), lower, upper, heterogeneity)

    def fraction_limits(self) -> tuple[np.ndarray, np.ndarray]:
        rejects = self.fraction_p <= self.alpha + SLACK
        return _in_step(*self.shares.limits(self.alpha), rejects * np.sign(self.shares.difference))

    def probability_faster(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give Wilson's limits, for the number of trials that would have the variance seen."""
        contrast = contrasts.of_ranks(LogTimes.spread(self.sample))
        if self.design.labelled:
            variance = contrasts.by_seed(contrast).value
        else:
            variance = contrasts.over_cells(contrasts.unpaired(contrast), contrast.weights).value
        value, n = np.clip(0.5 + contrast.mean / 2, 0, 1), contrast.n.min(axis=-1).sum(axis=-1)
        # A pseudo-count keeps the variance above 0 when all seeds agree.
        variance = variance / 4 + 0.5 / (n + 1) ** 2
        middle = (n * value + 0.5) / (n + 1)
        trials = np.where(n > 1, middle * (1 - middle) / variance, 1)
        return value, *wilson(value, trials, self.alpha)

    def assumptions(self) -> np.ndarray:
        """Say what the speed-up of each row assumes, beyond independent seeds."""
        few, coarse = ~shifts.has_ranks(self.racing, self.design), shifts.is_coarse(self.racing)
        present = ~np.isnan(self.racing.duration)
        pairs = self.design.labelled & present.all(axis=2).any(axis=(1, 2))
        several = np.count_nonzero(self.racing.n.all(axis=-1), axis=-1) > 1
        cases = {
            "": ~self.can_time,
            "log-normal times, and no negative pairing": (
                few & pairs & shifts.has_few_pairs(present)
            ),
            "log-normal times, and independent cells": few & pairs & several,
            "log-normal times": few,
            "log-normal times in the gaps between records": coarse,
        }
        return np.select(list(cases.values()), list(cases), "")


def _without(sample: Sample, runs: np.ndarray) -> Sample:
    return sample._replace(
        duration=np.where(runs, np.nan, sample.duration),
        event=sample.event & ~runs,
        resolution=np.where(runs | ~sample.event, 0, sample.resolution),
    )


def _to_the_end(sample: Sample) -> Sample:
    """Let each run that was stopped wait for as long as the longest run of its arm."""
    finite = np.isfinite(sample.duration)
    end = np.max(sample.duration, axis=-1, where=finite, initial=0)
    return sample._replace(
        duration=np.where(finite & ~sample.event, end[..., None], sample.duration)
    )


def _excess_pruning(sample: Sample) -> np.ndarray:
    """Return by how many standard errors the level has the larger share of pruned runs.

    A run is pruned if it was stopped before another of its arm learned.
    """
    last = np.max(sample.duration, axis=-1, where=sample.event, initial=0, keepdims=True)
    pruned, n = np.sum(~sample.event & (sample.duration < last), (1, 3)), sample.n.sum(axis=1)
    share = pruned.sum(axis=-1) / n.sum(axis=-1)
    error = np.sqrt(share * (1 - share) * (1 / n).sum(axis=-1))
    return -np.diff(pruned / n, axis=-1)[:, 0] / np.maximum(error, SLACK)


def _flat(sample: Sample) -> Sample:
    return Sample(*(array.reshape(-1, *array.shape[2:]) for array in sample))


def _cells_as_seeds(sample: Sample) -> Sample:
    """With one run in each arm of a cell, the cells are the pairs."""
    run = (~np.isnan(sample.duration)).argmax(axis=-1, keepdims=True)
    return Sample(*(np.take_along_axis(a, run, -1).swapaxes(1, 3).copy() for a in sample))


def _earlier_but_worse(racing: Sample, worse: np.ndarray) -> np.ndarray:
    """Say in which cells an arm that ends worse is not the later one."""
    if not worse.any():
        return worse[..., 0]
    lead = contrasts.of_ranks(LogTimes.spread(racing)).difference
    unlike = (worse[..., 0] & (lead >= -SLACK)) | (worse[..., 1] & (lead <= SLACK))
    return unlike & racing.n.all(axis=-1)


def _in_step(
    lower: np.ndarray, upper: np.ndarray, shown: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move limits to 0 where they say more or less than the sign that the test has `shown`."""
    lower = np.where(shown > 0, np.maximum(lower, 0), np.minimum(lower, 0))
    upper = np.where(shown < 0, np.minimum(upper, 0), np.maximum(upper, 0))
    return lower, upper
