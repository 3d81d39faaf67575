"""The test of speed and the test of shares, joined in one p-value and one verdict.

How the two questions are kept apart and joined is our own method.
"""

from typing import NamedTuple

import numpy as np

from plateaux.analysis._arrays import ratio
from plateaux.analysis.statistics.results import SLACK
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import speedup, wilcoxon
from plateaux.analysis.statistics.two_sample.fisher import Shares
from plateaux.analysis.statistics.two_sample.selection import Selection

_PRUNING_ERRORS = 1  # standard errors by which one arm must be the more heavily pruned


class Tests(NamedTuple):
    """A sign is positive if the level is the better, and 0 if its test does not count."""

    p_value: np.ndarray
    speed_p_value: np.ndarray  # NaN where the runs allow no factor
    speed_sign: np.ndarray
    fraction_p_value: np.ndarray
    fraction_sign: np.ndarray
    comparable: np.ndarray
    speed_counts: np.ndarray

    def verdicts(self, adjusted: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
        """Say which way each level differs, of those whose `adjusted` p-value shows that it does.

        Each of the two questions is held to the level that the adjustment left for the comparison.
        A level that learns less often is not called faster.
        """
        differs = adjusted <= alpha + SLACK
        level = alpha * np.where(adjusted > 0, ratio(self.p_value, adjusted), 1) + SLACK
        speed = np.where(differs & (self.speed_p_value <= level), self.speed_sign, 0)
        often = np.where(differs & (self.fraction_p_value <= level), self.fraction_sign, 0)
        cases = {
            "faster": (speed > 0) & (often >= 0),
            "slower": (speed < 0) & (often <= 0),
            "more_often": often > 0,
            "less_often": often < 0,
            "not_comparable": self.comparable == 0,
        }
        return np.select(list(cases.values()), list(cases), "open")


def joint_test(runs: Selection, shares: Shares, alpha: float) -> Tests:
    """Join the two tests by Bonferroni's rule, where one that cannot reject costs nothing.

    Tarone (1990), "A modified Bonferroni method for discrete data", Biometrics 46.
    """
    speed_p, speed_sign = _speed_test(runs, alpha)
    fraction_p, least_fraction_p = shares.test()
    speed_counts = ~np.isnan(speed_p) & (runs.for_test.n.min(axis=-1) > 1).any(axis=-1)
    fraction_counts = ~speed_counts | ((runs.n_never > 0) & (least_fraction_p <= alpha / 2))
    smaller = np.fmin(speed_p, np.where(fraction_counts, fraction_p, 1))
    p_value = np.minimum(np.where(speed_counts & fraction_counts, 2, 1) * smaller, 1)
    fraction_sign = np.where(fraction_counts, np.sign(shares.difference), 0)
    return Tests(
        p_value, speed_p, speed_sign, fraction_p, fraction_sign, runs.comparable, speed_counts
    )


def _speed_test(runs: Selection, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Test the speed, and let a lead stand only if it holds should stopped runs never learn.

    Then its direction must stay. If the leading arm is also the more heavily pruned, which may have
    cost it its slowest runs, its test must still reject.
    """
    timed = runs.comparable & (runs.n_cells > 0)
    p_value, sign = np.full(len(timed), np.nan), np.zeros(len(timed))
    if timed.any():
        p_value[timed], sign[timed] = speedup.test(runs.for_test.select(timed), runs.seeds)

    unlearned = runs.for_shares.present & ~runs.for_shares.event
    leads = np.flatnonzero((p_value <= alpha + SLACK) & unlearned.any(axis=(1, 2, 3)))
    if not leads.size:
        return p_value, sign
    pruned = leads[sign[leads] * _excess_pruning(runs.for_test.select(leads)) > _PRUNING_ERRORS]
    if pruned.size:
        worst_p, _ = speedup.test(_never_learning(runs.for_test.select(pruned)), runs.seeds)
        p_value[pruned] = np.maximum(p_value[pruned], worst_p)
    worst_lead = wilcoxon.lead(_never_learning(runs.for_shares.select(leads))).mean
    p_value[leads[sign[leads] * worst_lead < -SLACK]] = np.nan
    return p_value, sign


def _excess_pruning(sample: Sample) -> np.ndarray:
    """Return the two-proportion z by which the level has the larger share of pruned runs.

    A run is pruned if it was stopped before another of its arm learned.
    """
    pruned = np.sum(sample.censored & (sample.duration < sample.last_event), axis=(1, 3))
    n = sample.n.sum(axis=1)
    share = pruned.sum(axis=-1) / n.sum(axis=-1)
    error = np.sqrt(share * (1 - share) * (1 / n).sum(axis=-1))
    level, baseline = (pruned / n).T
    return (level - baseline) / np.maximum(error, SLACK)


def _never_learning(sample: Sample) -> Sample:
    """Let each run that was stopped wait for as long as the longest run of its arm."""
    finite = np.isfinite(sample.duration)
    end = np.max(sample.duration, axis=-1, where=finite, initial=0, keepdims=True)
    return sample._replace(duration=np.where(sample.censored, end, sample.duration))
