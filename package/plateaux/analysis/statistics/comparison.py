"""Whether runs learn more often under one condition than under another, and how much sooner."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import Times, as_times
from plateaux.analysis.statistics.interval_censoring import on_common_grid
from plateaux.analysis.statistics.multiple_comparisons import holm, omnibus_test
from plateaux.analysis.statistics.ranks.gehan import LogTimes
from plateaux.analysis.statistics.results import SLACK, Interval, error_rate, finished
from plateaux.analysis.statistics.two_sample import speedup, wilcoxon
from plateaux.analysis.statistics.two_sample.fisher import Shares
from plateaux.analysis.statistics.two_sample.levels import Levels
from plateaux.analysis.statistics.two_sample.selection import Selection
from plateaux.analysis.statistics.two_sample.verdicts import Tests, joint_test
from plateaux.validate import type_checked

__all__ = ["compare"]

# What each estimate is at the baseline, and how it is found.
_ESTIMATES = {
    "speedup": (1, "shift of log times, by Gehan's test or below 8 runs by Student's t"),
    "fraction_difference": (0, "Kaplan–Meier shares with Newcombe's limits"),
    "probability_faster": (0.5, "Gehan's scores with Wilson's limits"),
}
# The other numbers of each comparison, and what they are where there is none to make.
_BLANKS = {
    "heterogeneity_p_value": np.nan,
    "n_cells": 0,
    "common_horizon": np.nan,
    "fraction_of_level": np.nan,
    "fraction_of_baseline": np.nan,
    "assumption": "",
    "n_never": 0,
}


@type_checked
def compare(
    times: Times,
    by: str,
    baseline: Any = None,
    *,
    across: str | Sequence[str] | None = None,
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Compare each level of `by` with a baseline: do more of its runs learn, and do they sooner?

    The speed-up is the factor s by which a level's times must be stretched for a test to find them
    no different from the baseline's, and its interval holds every s that the test accepts. From 8
    runs a level that is Gehan's rank test [1]_, studentised as by Brunner and Munzel [2]_, and
    without censoring s is Hodges and Lehmann's estimate: the median ratio of two runs. With fewer
    runs it is Welch's t test [3]_ on log times, and ``assumption`` says so. Labelled seeds are
    paired.

    Runs that are merely late count in the speed-up as censored. Runs that diverged or are stuck
    count only in the share that learns, which Fisher's exact test compares, so no factor is set by
    the horizon. A mixture cure model tells the two kinds apart. Where it cannot, the verdict claims
    only that more runs have learned by the horizon. These rules are ours.

    Parameters
    ----------
    times
        From `critical_time`, `event_times` or `delay`, or runs that stopped at a criterion.
    by
        The dimension whose levels are compared.
    baseline
        One of its labels; by default the first.
    across
        Dimensions, such as tasks, over which to give one common answer. Runs are compared only
        within each of their cells. All other dimensions but `dim` pass through.
    dim
        The dimension of the runs.
    confidence_level
        The level of the intervals. A verdict needs an adjusted p-value of at most 1 less this.

    Returns
    -------
    xarray.Dataset
        Along `by`, and NaN where a level has no runs to compare:

        ``verdict``
            ``faster``, ``slower``, ``more_often``, ``less_often``, ``not_comparable`` (the earlier
            side ends materially worse), ``open`` (no difference is shown) or ``baseline``.
        ``speedup``
            Above 1 if the level is faster; NaN where the verdict or the runs allow no factor. Like
            the next two, it has ``_ci`` and ``_confidence``.
        ``fraction_difference``
            ``fraction_of_level`` less ``fraction_of_baseline``: the shares that have learned by
            the ``common_horizon``, the last time for which both are known.
        ``probability_faster``
            The chance that a run learns before a baseline run. Unknown orders count half.
        ``p_value``
            Of no difference, from ``speed_p_value`` and ``fraction_p_value``.
        ``adjusted_p_value``
            By Holm's method [4]_ along `by`. The verdict rests on it.
        ``overall_p_value``
            Of no difference among any levels.
        ``heterogeneity_p_value``
            With `across`: of one speed-up for all ``n_cells``.
        ``assumption``
            What the speed-up assumes beyond independent seeds, or empty.
        ``n_runs``, ``n_missing``, ``n_pairs``, ``n_never``
            The last two count the labelled seeds that both sides have, and the runs of both that
            the test of speed leaves to the shares.

    References
    ----------
    .. [1] Gehan (1965), "A generalized Wilcoxon test for comparing arbitrarily singly-censored
       samples", Biometrika 52.
    .. [2] Brunner and Munzel (2000), "The nonparametric Behrens-Fisher problem", Biometrical
       Journal 42.
    .. [3] Welch (1947), "The generalization of 'Student's' problem when several different
       population variances are involved", Biometrika 34.
    .. [4] Holm (1979), "A simple sequentially rejective multiple test procedure", Scandinavian
       Journal of Statistics 6.

    Examples
    --------
    >>> import plateaux as plx
    >>> times = plx.event_times({"sgd": [400, 520, 700], "adam": [100, 130, 175]})
    >>> adam = plx.compare(times, "condition", baseline="sgd").sel(condition="adam")
    >>> adam["speedup"].values.round(1), adam["speedup_ci"].values.round(1)
    (np.float64(4.0), array([2.1, 7.5]))
    >>> adam["verdict"].item(), adam["assumption"].item()
    ('faster', 'log-normal times')
    """
    return _compare(Levels(as_times(times), by, across, dim), baseline, confidence_level)


def compare_jointly(
    times: xr.Dataset, by: str, baseline: Any, across: Sequence[str], confidence_level: float
) -> xr.Dataset:
    """As `compare`, but adjust the p-values for the tests of all cells, and not only along `by`."""
    return _compare(Levels(times, by, across, "seed"), baseline, confidence_level, jointly=True)


def _compare(levels: Levels, baseline: Any, level: float, jointly: bool = False) -> xr.Dataset:
    alpha, base = error_rate(level), levels.index(baseline)
    tests, intervals, others = _against(levels, base, alpha)
    p_value = tests.p_value
    adjusted = holm(p_value.reshape(1, -1) if jointly else p_value).reshape(p_value.shape)
    verdict = tests.verdicts(adjusted, alpha)
    verdict[:, base] = "baseline"
    intervals["speedup"][0, np.isin(verdict, ["more_often", "less_often"])] = np.nan

    results: dict[str, Interval | np.ndarray] = {"verdict": verdict}
    for name, (at_baseline, method) in _ESTIMATES.items():
        intervals[name][:, levels.n[..., base].any(axis=1), base] = at_baseline
        value, lower, upper = intervals[name]
        results[name] = Interval(value, lower, upper, 1 - alpha, method)
    results |= {
        "p_value": p_value,
        "speed_p_value": tests.speed_p_value,
        "fraction_p_value": tests.fraction_p_value,
        "adjusted_p_value": adjusted,
        "overall_p_value": _overall(levels, p_value),
        **others,
        **_counts(levels, base),
    }
    for name in ["common_horizon"] if levels.across else ["heterogeneity_p_value", "n_cells"]:
        del results[name]

    result = levels.cells.dataset(results, {levels.by: None})
    order = [name for name in levels.times["critical_time"].dims if name in result.dims]
    label = levels.labels[base]
    attrs = {"by": levels.by, "baseline": label if type(label) in (int, float) else str(label)}
    if levels.across:
        attrs["across"] = ", ".join(levels.across)
    return finished(result.transpose(*order, "ci_bound"), "compare", levels.times, level, **attrs)


def _against(
    levels: Levels, base: int, alpha: float
) -> tuple[Tests, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the tests, the estimates with their limits, and the other numbers, by (row, level)."""
    shape = levels.n[:, 0].shape
    all_tests = np.full((len(Tests._fields), *shape), np.nan)
    intervals = {name: np.full((3, *shape), np.nan) for name in _ESTIMATES}
    others = {name: np.full(shape, blank, object) for name, blank in _BLANKS.items()}
    for (row, level), runs in levels.against(base, alpha):
        shares = Shares(runs.for_shares, runs.seeds.labelled)
        all_tests[:, row, level] = tests = joint_test(runs, shares, alpha)
        for name, values in _estimates(runs, shares, tests, alpha).items():
            (intervals | others)[name][..., row, level] = values
    typed = {name: others[name].astype(type(blank)) for name, blank in _BLANKS.items()}
    return Tests(*all_tests), intervals, typed


def _estimates(runs: Selection, shares: Shares, tests: Tests, alpha: float) -> dict[str, Any]:
    def agreeing(lower: Any, upper: Any, p_value: np.ndarray, sign: np.ndarray) -> tuple[Any, Any]:
        """Move limits to 0 where they say more or less than their test does."""
        shown = np.where(p_value <= alpha + SLACK, sign, 0)
        return (
            np.where(shown > 0, np.maximum(lower, 0), np.minimum(lower, 0)),
            np.where(shown < 0, np.minimum(upper, 0), np.maximum(upper, 0)),
        )

    timed = ~np.isnan(tests.speed_p_value)
    shifts = np.tile([[np.nan], [-np.inf], [np.inf], [np.nan]], len(timed))
    if timed.any():
        shifts[:, timed] = speedup.estimate(runs.for_factor.select(timed), runs.seeds, alpha)
    shift, lower, upper, heterogeneity = shifts
    lower, upper = agreeing(lower, upper, tests.speed_p_value, tests.speed_sign)
    with np.errstate(over="ignore"):
        factors = np.exp([np.clip(shift, lower, upper), lower, upper])

    lower, upper = shares.limits(alpha)
    lower, upper = agreeing(lower, upper, tests.fraction_p_value, np.sign(shares.difference))
    assumptions = speedup.assumptions(runs.for_test, runs.seeds)
    labelled = runs.seeds.labelled
    return {
        "speedup": factors,
        "fraction_difference": (shares.difference, lower, upper),
        "probability_faster": wilcoxon.probability_faster(runs.for_shares, labelled, alpha),
        "heterogeneity_p_value": heterogeneity,
        "n_cells": runs.n_cells,
        "common_horizon": shares.horizon[:, 0],
        "fraction_of_level": shares.means[:, 0],
        "fraction_of_baseline": shares.means[:, 1],
        "assumption": np.where(tests.speed_counts, assumptions, ""),
        "n_never": runs.n_never,
    }


def _overall(levels: Levels, p_value: np.ndarray) -> np.ndarray:
    """Test all levels at once; for two of them, or across cells, by the least adjusted p-value."""
    overall = np.fmin.reduce(holm(p_value), axis=-1)
    if levels.across:
        return overall
    rows = (np.count_nonzero(levels.n[:, 0], axis=-1) != 2) | np.isnan(overall)
    if rows.any():
        sample = on_common_grid(levels.sample.select(np.s_[rows, 0]))
        overall[rows] = omnibus_test(LogTimes.spread_over_gaps(sample), levels.labelled)
    return overall


def _counts(levels: Levels, base: int) -> dict[str, np.ndarray]:
    present = levels.sample.present
    pairs = present & present[:, :, [base]] & levels.labelled
    counted = {"n_runs": present, "n_missing": ~present, "n_pairs": pairs}
    return {name: runs.sum(axis=(1, 3)) for name, runs in counted.items()}
