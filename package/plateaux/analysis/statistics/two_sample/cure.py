"""Whether the runs that outlast their arm's learners are *late*, or *stuck*: never to learn.

Late runs tell of a slower pace, and belong in a speed-up. Stuck ones do not, since a factor that
rested on them would be set by the horizon. Three log-normal models are set against each other:

================  ==========================  ===============================
Model             The learners of the arms    A share that never learns
================  ==========================  ===============================
Shift             differ by a factor          None
Shares            are alike                   One for each arm
Shift and shares  differ by a factor          One for each arm
================  ==========================  ===============================

The last two are mixture cure models (see `aft.likelihood`). The rules for choosing are ours.
"""

import numpy as np
from scipy import special

from plateaux.analysis.statistics.aft import lognormal
from plateaux.analysis.statistics.aft.likelihood import Bounds
from plateaux.analysis.statistics.aft.lognormal import Fit
from plateaux.analysis.statistics.ranks.gehan import LogTimes, Ranking
from plateaux.analysis.statistics.sample import Sample
from plateaux.analysis.statistics.two_sample import wilcoxon
from plateaux.analysis.statistics.two_sample.contrast import ARMS, DESIGN

_AKAIKE = 1  # the log-likelihood that a parameter must bring
_STILL_TO_COME = 0.25  # learners that a fit may expect after the runs were stopped
_STRETCH_LEVEL = 0.01  # low, because its mistakes cost coverage however many runs there are
_LEAD_LEVEL = 0.05  # one-sided
_FOLLOWED_UP = 0.8  # the share of learners that must be done, for a cure model to be believed


def outlasting_runs(sample: Sample) -> np.ndarray:
    """Say which runs were censored after their arm's last learner, in cells where both have any."""
    both_learn = sample.all_levels_learn
    return sample.censored & (sample.duration >= sample.last_event) & both_learn[..., None, None]


def stuck_runs(sample: Sample) -> np.ndarray:
    """Say which runs are evidently stuck, cell by cell.

    The model with shift and shares must beat that with the shift alone. Any long tail would give
    that, so the learners must also be done, or lie nearer than one factor for all runs puts them.
    """
    outlasting = outlasting_runs(sample)
    cells = np.count_nonzero(outlasting, axis=(2, 3)) > 0
    if not cells.any():
        return outlasting
    sample = sample.select(cells)
    bounds = Bounds.of(sample)
    both = _cure_fit(bounds, DESIGN)
    fits_better = both.log_likelihood > lognormal.fit(bounds, DESIGN).log_likelihood + 2 * _AKAIKE
    stuck = fits_better & (_learners_to_come(bounds, both) < _STILL_TO_COME)
    unsettled = fits_better & ~stuck
    if unsettled.any():
        stuck[unsettled] = _overstretched(LogTimes.spread_over_gaps(sample.select(unsettled)))
    outlasting[cells] &= stuck[:, None, None]
    return outlasting


def doubtful_runs(sample: Sample, sign: np.ndarray) -> np.ndarray:
    """Say which runs may as well be stuck as late, in rows that show a lead of this `sign`.

    The lead needs no such run if the learners show it by themselves. Otherwise the shift model must
    beat the shares model, with the evidence of all cells. Where the latter has its learners mostly
    done, it must lose clearly; where not, it is the stranger story and must win to count.
    """
    outlasting = outlasting_runs(sample)
    cells = np.count_nonzero(outlasting, axis=(2, 3)) > 0

    def over_cells(values: np.ndarray) -> np.ndarray:
        return np.bincount(np.nonzero(cells)[0], values, minlength=len(cells))

    z = _learners_lead(LogTimes.spread_over_gaps(sample.select(cells)))
    z = sign * over_cells(z) / np.sqrt(np.maximum(cells.sum(axis=1), 1))  # Stouffer's method
    cells &= (special.ndtr(-z) > _LEAD_LEVEL)[:, None]
    doubted = np.zeros(cells.shape, bool)
    if cells.any():
        bounds = Bounds.of(sample.select(cells))
        shift, shares = lognormal.fit(bounds, DESIGN), _cure_fit(bounds, DESIGN[:, :1])
        advantage = over_cells(shift.log_likelihood - shares.log_likelihood)[np.nonzero(cells)[0]]
        followed_up = _share_done(bounds, shares) > _FOLLOWED_UP
        doubted[cells] = advantage < np.where(followed_up, _AKAIKE, -_AKAIKE)
    return outlasting & doubted[..., None, None]


def _cure_fit(bounds: Bounds, design: np.ndarray) -> Fit:
    each_arm = np.column_stack([np.ones(2), np.sign(ARMS)])
    return lognormal.fit_cure(bounds, design, each_arm, bounds.censored.sum(axis=(1, 2)))


def _share_done(bounds: Bounds, fit: Fit) -> np.ndarray:
    """Return the fitted share of learners that are done by the end of the least watched arm."""
    mean, log_sigma, _ = fit.predictors
    return special.ndtr(_shortest_wait((bounds.lower - mean) * np.exp(-log_sigma), bounds))


def _learners_to_come(bounds: Bounds, fit: Fit) -> np.ndarray:
    """Return the learners that the fit still expects or, if more, those seen after such a wait."""
    expected = (1 - _share_done(bounds, fit)) * bounds.learned.sum(axis=(1, 2))
    # A second hump would pull an arm's mean towards itself, so waits count from the medians.
    medians = np.nanmedian(np.where(bounds.learned, bounds.upper, np.nan), axis=-1, keepdims=True)
    waited = bounds.lower - medians
    seen = bounds.learned & (waited > _shortest_wait(waited, bounds)[:, None, None])
    return np.maximum(expected, seen.sum(axis=(1, 2)))


def _shortest_wait(waited: np.ndarray, bounds: Bounds) -> np.ndarray:
    """Return how long the arm was watched that, of those with censored runs, was watched least."""
    longest = np.max(waited, axis=-1, where=bounds.censored, initial=-np.inf)
    return np.min(longest, axis=-1, where=np.isfinite(longest), initial=np.inf)


def _overstretched(logs: LogTimes) -> np.ndarray:
    """Say in which cells the shift of all runs, once taken off, leaves the learners reversed."""
    shift = wilcoxon.hodges_lehmann(logs.select(np.s_[:, None]))
    residuals = logs.residuals(np.where(np.isfinite(shift), shift, 0), ARMS)
    return special.ndtr(np.sign(shift) * _learners_lead(residuals)) <= _STRETCH_LEVEL


def _learners_lead(logs: LogTimes) -> np.ndarray:
    """Return Wilcoxon's z for the runs that learned before any run was stopped."""
    first = np.min(logs.value, axis=(1, 2), where=logs.event, initial=np.inf, keepdims=True)
    stopped = logs.present & ~logs.event & (logs.value > first)
    window = np.min(logs.value, axis=(1, 2), where=stopped, initial=np.inf, keepdims=True)
    learners = logs.event & (logs.value <= window)
    n, m = learners.sum(axis=-1).T
    net_wins = Ranking(logs._replace(event=learners, present=learners)).statistic(ARMS)
    return net_wins / np.sqrt(np.maximum(n * m, 1) * (n + m + 1) / 3)
