"""Whether runs learn more often under one condition than under another, and how much sooner."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis._arrays import ratio
from plateaux.analysis.events.times import Times, as_times
from plateaux.analysis.statistics.interval_censoring import on_common_grid
from plateaux.analysis.statistics.multiple_comparisons import all_levels, holm
from plateaux.analysis.statistics.ranks.gehan import LogTimes
from plateaux.analysis.statistics.results import Interval, error_rate, finished
from plateaux.analysis.statistics.two_sample.levels import Arms
from plateaux.analysis.statistics.two_sample.two_arms import SLACK, TwoArms
from plateaux.validate import type_checked

__all__ = ["compare"]

# What each estimate is at the baseline, and how it is found.
_ESTIMATES = {
    "speedup": (1, "shift of log times, by Gehan's test or below 8 runs by Student's t"),
    "fraction_difference": (0, "Kaplan–Meier shares with Newcombe's limits"),
    "probability_faster": (0.5, "Gehan's scores with Wilson's limits"),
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
    runs a level that is Gehan's rank test, studentised as by Brunner and Munzel. With fewer it is
    Welch's t test on log times, and ``assumption`` says so. Labelled seeds are paired.

    Runs that are merely late count in the speed-up as censored. Runs that diverged or are stuck
    count only in the share that learns, so no factor is set by the horizon.
    docs/methods/comparisons.md has the rules.

    Parameters
    ----------
    times, dim, confidence_level
        As for `summarize`.
    by
        The dimension whose levels are compared.
    baseline
        One of its labels; by default the first.
    across
        Dimensions, such as tasks, over which to give one common answer. Runs are compared only
        within each of their cells. All other dimensions but `dim` pass through.

    Returns
    -------
    xarray.Dataset
        ``verdict``: ``faster``, ``slower``, ``more_often``, ``less_often``, ``not_comparable``
        (the earlier arm ends materially worse), ``open`` or ``baseline``.

        ``speedup`` (above 1: faster; NaN where the verdict or the runs allow no factor),
        ``fraction_difference`` and ``probability_faster``, each with ``_ci`` and ``_confidence``.

        ``p_value`` of no difference, from ``speed_p_value`` and ``fraction_p_value``;
        ``adjusted_p_value`` (Holm, along `by`), on which the verdict rests; ``overall_p_value``
        of all levels; and with `across` the ``heterogeneity_p_value`` of one speed-up for all
        ``n_cells``. Also ``fraction_of_level`` and ``fraction_of_baseline`` (by the
        ``common_horizon``), ``n_runs``, ``n_missing``, ``n_pairs`` and ``n_never``.

    References
    ----------
    Gehan (1965), "A generalized Wilcoxon test for comparing arbitrarily singly-censored samples",
    Biometrika 52. Brunner and Munzel (2000), "The nonparametric Behrens-Fisher problem",
    Biometrical Journal 42. Welch (1947), "The generalization of 'Student's' problem when several
    different population variances are involved", Biometrika 34. The verdict's rules are ours.

    Examples
    --------
    >>> from plateaux import event_times
    >>> times = event_times({"sgd": [400, 520, 700], "adam": [100, 130, 175]})
    >>> adam = compare(times, "condition", baseline="sgd").sel(condition="adam")
    >>> adam["speedup"].values.round(1), adam["speedup_ci"].values.round(1)
    (np.float64(4.0), array([2.1, 7.5]))
    >>> adam["verdict"].item(), adam["assumption"].item()
    ('faster', 'log-normal times')
    """
    return _compare(Arms(as_times(times), by, across, dim), baseline, confidence_level)


def compare_jointly(
    times: xr.Dataset, by: str, baseline: Any, across: Sequence[str], confidence_level: float
) -> xr.Dataset:
    """As `compare`, but adjust the p-values for the tests of all cells, and not only along `by`."""
    return _compare(Arms(times, by, across, "seed"), baseline, confidence_level, jointly=True)


def _compare(arms: Arms, baseline: Any, level: float, jointly: bool = False) -> xr.Dataset:
    """Do the work of `compare`. Adjust `jointly` for the tests of all rows, or else row by row."""
    alpha, base = error_rate(level), arms.position(baseline)
    found = _against(arms, base, alpha)
    p_value = found["p_value"]
    adjusted = holm(p_value.reshape(1, -1) if jointly else p_value).reshape(p_value.shape)
    verdict = verdicts(found, adjusted, alpha)
    verdict[:, base] = "baseline"
    found["speedup"][np.isin(verdict, ["more_often", "less_often"])] = np.nan

    results: dict[str, Interval | np.ndarray] = {"verdict": verdict}
    for name, (neutral, method) in _ESTIMATES.items():
        parts = [found[name + end] for end in ("", "_lower", "_upper")]
        for part in parts:
            part[arms.meets(base)[:, base], base] = neutral
        results[name] = Interval._make([*parts, 1 - alpha, method])
    results |= {name: found[name] for name in ("p_value", "speed_p_value", "fraction_p_value")}
    results["adjusted_p_value"] = adjusted
    results["overall_p_value"] = _overall(arms, p_value)
    extra = ["heterogeneity_p_value", "n_cells"] if arms.across else ["common_horizon"]
    extra += ["fraction_of_level", "fraction_of_baseline", "assumption", "n_never"]
    results |= {name: found[name] for name in extra} | _counts(arms, base)

    times, label = arms.times, arms.labels[base]
    result = arms.cells.dataset(results, {arms.by: None})
    order = [name for name in times["critical_time"].dims if name in result.dims]
    attrs = {"by": arms.by, "baseline": label if type(label) in (int, float) else str(label)}
    if arms.across:
        attrs["across"] = ", ".join(arms.across)
    return finished(result.transpose(*order, "ci_bound"), "compare", times, level, **attrs)


def verdicts(found: dict[str, np.ndarray], adjusted: np.ndarray, alpha: Any) -> np.ndarray:
    """Say which way each level differs, of those whose `adjusted` p-value shows that it does.

    Each of the two questions is held to the level that Holm's method left for the comparison. A
    level that learns less often is not called faster.
    """
    left = alpha * np.where(adjusted > 0, ratio(found["p_value"], adjusted), 1) + SLACK
    differs = adjusted <= alpha + SLACK
    speed = np.where(differs & (found["speed_p_value"] <= left), found["speed_sign"], 0)
    often = np.where(differs & (found["fraction_p_value"] <= left), found["share_sign"], 0)
    cases = {
        "faster": (speed > 0) & (often >= 0),
        "slower": (speed < 0) & (often <= 0),
        "more_often": often > 0,
        "less_often": often < 0,
        "not_comparable": found["comparable"] == 0,
    }
    return np.select(list(cases.values()), list(cases), "open")


def tests_of(two: TwoArms) -> dict[str, np.ndarray]:
    """Return what `verdicts` needs."""
    return {
        "p_value": two.p_value,
        "speed_p_value": np.where(two.has_speed, two.speed_p, np.nan),
        "fraction_p_value": two.fraction_p,
        "speed_sign": two.speed_sign,
        "share_sign": two.tests_share * np.sign(two.shares.difference),
        "comparable": two.comparable,
    }


def _estimates(two: TwoArms) -> dict[str, np.ndarray]:
    shares, shift = two.shares, two.shift()
    with np.errstate(over="ignore"):
        factors = np.exp(shift[:3])
    intervals: dict[str, Any] = {
        "speedup": factors,
        "fraction_difference": two.fraction_difference(),
        "probability_faster": two.probability_faster(),
    }
    return {
        name + end: part
        for name, parts in intervals.items()
        for end, part in zip(("", "_lower", "_upper"), parts, strict=True)
    } | {
        "heterogeneity_p_value": shift.heterogeneity,
        "fraction_of_level": shares.means[:, 0],
        "fraction_of_baseline": shares.means[:, 1],
        "common_horizon": shares.horizon[:, 0],
        "assumption": two.assumptions(),
        "n_cells": two.n_cells,
        "n_never": two.n_never,
    }


def _against(arms: Arms, base: int, alpha: float) -> dict[str, np.ndarray]:
    """Return every number as (row, level); NaN where there is nothing to compare."""
    wanted = arms.meets(base)
    found: dict[str, Any] = defaultdict(lambda: np.full(wanted.shape, np.nan))
    found["assumption"] = np.full(wanted.shape, "", object)
    found["n_cells"], found["n_never"] = np.zeros((2, *wanted.shape), int)
    for where, two in arms.against(base, wanted, alpha):
        for name, values in (tests_of(two) | _estimates(two)).items():
            found[name][where] = values
    found["assumption"] = found["assumption"].astype(str)
    return found


def _overall(arms: Arms, p_value: np.ndarray) -> np.ndarray:
    """Test all levels at once; across cells, by the least adjusted p-value."""
    overall = np.fmin.reduce(holm(p_value), axis=-1)
    if arms.across:
        return overall
    sample = arms.sample.select(np.s_[:, 0])
    if (more := (np.count_nonzero(sample.n, axis=-1) != 2) | np.isnan(overall)).any():
        logs = LogTimes.spread(on_common_grid(sample.select(more)))
        overall[more] = all_levels(logs, arms.labelled)
    return overall


def _counts(arms: Arms, base: int) -> dict[str, np.ndarray]:
    present = ~np.isnan(arms.sample.duration)
    pairs = present & present[:, :, [base]] & arms.labelled
    counted = {"n_runs": present, "n_missing": ~present, "n_pairs": pairs}
    return {name: runs.sum(axis=(1, 3)) for name, runs in counted.items()}
