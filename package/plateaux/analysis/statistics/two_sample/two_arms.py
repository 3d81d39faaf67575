"""One level against another: whether its runs learn more often, and whether faster.

How the two questions are kept apart, and joined in one p-value, is our own method.
"""

import numpy as np

from plateaux.analysis.statistics.interval_censoring import on_common_grid
from plateaux.analysis.statistics.one_sample.binomial import wilson_for_variance
from plateaux.analysis.statistics.ranks.gehan import LogTimes
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import contrasts, speedup
from plateaux.analysis.statistics.two_sample.contrasts import Shift
from plateaux.analysis.statistics.two_sample.cure import stuck_runs
from plateaux.analysis.statistics.two_sample.fisher import Shares

SLACK = 1e-12  # a p-value that equals the level must not miss it by rounding
_PRUNING_ERRORS = 1  # standard errors by which one arm must be the more heavily pruned


class TwoArms:
    """Both tests for each row. `worse` is (row, cell, arm): whether an arm ends materially worse.

    The shares rest on all `runs`. The test of speed rests on the `timed` ones: those that learn or
    are merely late, in cells where both arms have learners and neither is early for doing less. The
    factor rests on those of these cells that the records have `resolved`. Runs that may be stuck or
    late count in the factor but not in its test, so that its limits hold either way.
    """

    def __init__(self, sample: Sample, worse: np.ndarray, labelled: bool, alpha: float) -> None:
        runs = on_common_grid(sample.without((sample.n.min(axis=-1) == 0)[..., None, None]))
        both_learn = runs.event.sum(axis=-1).min(axis=-1) > 0
        never, doubtful = _never_learn(runs, both_learn)
        timed = runs.without(never | ~both_learn[..., None, None])
        unlike = _earlier_but_worse(timed, worse)
        timed = timed.without(unlike[..., None, None])

        self.comparable = 2 * unlike.sum(axis=-1) < np.maximum(both_learn.sum(axis=-1), 1)
        timed, resolved = timed.without(doubtful), _resolved(timed)
        self.n_cells = np.count_nonzero(resolved.n.all(axis=-1), axis=-1)
        self.n_never = np.sum(never | doubtful, axis=(1, 2, 3))
        self.seeds = speedup.Seeds(labelled)
        if runs.duration.shape[1] > 1 and runs.n.max() == 1:
            runs, timed, resolved = map(_cells_as_seeds, (runs, timed, resolved))
            self.seeds = speedup.Seeds(labelled=True, rankable=False)
        self.runs, self.timed, self.resolved, self.alpha = runs, timed, resolved, alpha

        self.shares = Shares.of(runs, self.seeds.labelled)
        self.fraction_p, least_p = self.shares.test()
        self.has_speed = self.comparable & (self.n_cells > 0)
        self.speed_p, self.speed_sign = np.ones(len(least_p)), np.zeros(len(least_p))
        if (rows := self.has_speed).any():
            self.speed_p[rows], self.speed_sign[rows] = speedup.test(timed.select(rows), self.seeds)
        self._allow_for_pruning()

        # Bonferroni's rule, by which a test that cannot reject costs nothing (Tarone, 1990, "A
        # modified Bonferroni method for discrete data", Biometrics 46).
        self.tests_speed = self.has_speed & (timed.n.min(axis=-1) > 1).any(axis=-1)
        self.tests_share = ~self.tests_speed | ((self.n_never > 0) & (least_p <= alpha / 2))
        least = np.minimum(self.speed_p, np.where(self.tests_share, self.fraction_p, 1))
        self.p_value = np.minimum(np.where(self.tests_speed & self.tests_share, 2, 1) * least, 1)

    def _allow_for_pruning(self) -> None:
        """Let a lead stand only if it holds should the runs that were stopped never learn.

        Then its direction must stay. If the leading arm is also the more heavily pruned, which may
        have cost it its slowest runs, its test must still reject.
        """
        waiting = ~self.runs.event & ~np.isnan(self.runs.duration)
        rows = np.flatnonzero((self.speed_p <= self.alpha + SLACK) & waiting.any(axis=(1, 2, 3)))
        if not rows.size:
            return
        timed, sign = self.timed.select(rows), self.speed_sign[rows]
        if (pruned := sign * _excess_pruning(timed) > _PRUNING_ERRORS).any():
            p_value, _ = speedup.test(_to_the_end(timed.select(pruned)), self.seeds)
            self.speed_p[rows[pruned]] = np.maximum(self.speed_p[rows[pruned]], p_value)
        turned = rows[sign * _lead(_to_the_end(self.runs.select(rows))).mean < -SLACK]
        self.has_speed[turned], self.speed_p[turned] = False, 1

    def shift(self) -> Shift:
        """Return the log speed-up, whose limits leave out 0 just where its test rejects."""
        found = np.tile([[np.nan], [-np.inf], [np.inf], [np.nan]], len(self.has_speed))
        if (rows := self.has_speed).any():
            found[:, rows] = speedup.estimate(self.resolved.select(rows), self.seeds, self.alpha)
        value, lower, upper, heterogeneity = found
        lower, upper = self._agreeing(lower, upper, self.speed_p, self.speed_sign)
        return Shift(np.clip(value, lower, upper), lower, upper, heterogeneity)

    def fraction_difference(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        value, (lower, upper) = self.shares.difference, self.shares.limits(self.alpha)
        return value, *self._agreeing(lower, upper, self.fraction_p, np.sign(value))

    def probability_faster(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        contrast = _lead(self.runs)
        value, n = np.clip(0.5 + contrast.mean / 2, 0, 1), contrast.n.min(axis=-1).sum(axis=-1)
        variance = contrasts.of_common(contrast, self.seeds.labelled).value / 4
        variance += 0.5 / (n + 1) ** 2  # a pseudo-count keeps it above 0 when all seeds agree
        return value, *wilson_for_variance(value, variance, n, self.alpha)

    def assumptions(self) -> np.ndarray:
        return np.where(self.tests_speed, speedup.assumptions(self.timed, self.seeds), "")

    def _agreeing(
        self, lower: np.ndarray, upper: np.ndarray, p_value: np.ndarray, sign: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move limits to 0 where they say more or less than their test does."""
        shown = np.where(p_value <= self.alpha + SLACK, sign, 0)
        lower = np.where(shown > 0, np.maximum(lower, 0), np.minimum(lower, 0))
        upper = np.where(shown < 0, np.minimum(upper, 0), np.maximum(upper, 0))
        return lower, upper


def _lead(sample: Sample) -> contrasts.Contrast:
    return contrasts.of_ranks(LogTimes.spread(sample))


def _never_learn(runs: Sample, both_learn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return runs that diverged, are stuck or face an arm without learners, and doubtful ones."""
    diverged, shape = np.isinf(runs.duration), runs.duration.shape
    found = stuck_runs(runs.without(diverged).reshape(-1, *shape[2:]))
    stuck, doubtful = (one.reshape(shape) for one in found)
    waiting = ~runs.event & ~np.isnan(runs.duration)
    return diverged | stuck | (waiting & ~both_learn[..., None, None]), doubtful


def _earlier_but_worse(timed: Sample, worse: np.ndarray) -> np.ndarray:
    """Say in which cells an arm that ends worse is not the later one."""
    if not worse.any():
        return worse[..., 0]
    lead = _lead(timed).difference
    unlike = (worse[..., 0] & (lead >= -SLACK)) | (worse[..., 1] & (lead <= SLACK))
    return unlike & timed.n.all(axis=-1)


def _resolved(timed: Sample) -> Sample:
    """Leave out cells in which an arm has mostly learned by its first record, if others remain."""
    too_fast = (2 * timed.by_first_record > timed.n).any(axis=-1)
    others = (timed.n.all(axis=-1) & ~too_fast).any(axis=-1, keepdims=True)
    return timed.without((too_fast & others)[..., None, None])


def _cells_as_seeds(sample: Sample) -> Sample:
    """With one run in each arm of a cell, the cells are the pairs."""
    run = (~np.isnan(sample.duration)).argmax(axis=-1, keepdims=True)
    return Sample(*(np.take_along_axis(a, run, -1).swapaxes(1, 3).copy() for a in sample))


def _excess_pruning(sample: Sample) -> np.ndarray:
    """Return by how many standard errors the level has the larger share of pruned runs.

    A run is pruned if it was stopped before another of its arm learned.
    """
    pruned = np.sum(~sample.event & (sample.duration < sample.last_event), axis=(1, 3))
    n = sample.n.sum(axis=1)
    share = pruned.sum(axis=-1) / n.sum(axis=-1)
    error = np.sqrt(share * (1 - share) * (1 / n).sum(axis=-1))
    level, baseline = (pruned / n).T
    return (level - baseline) / np.maximum(error, SLACK)


def _to_the_end(sample: Sample) -> Sample:
    """Let each run that was stopped wait for as long as the longest run of its arm."""
    finite = np.isfinite(sample.duration)
    end = np.max(sample.duration, axis=-1, where=finite, initial=0, keepdims=True)
    return sample._replace(duration=np.where(finite & ~sample.event, end, sample.duration))
