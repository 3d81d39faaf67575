"""How much sooner runs learn under one condition than under another."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from plateaux.analysis._arrays import ratio
from plateaux.analysis.events.times import Times, as_times
from plateaux.analysis.statistics.inference.gehan import LogTimes, fit, statistic
from plateaux.analysis.statistics.inference.kaplan_meier import KaplanMeier
from plateaux.analysis.statistics.inference.rank_tests import (
    ARMS,
    all_levels,
    exact_critical,
    holm,
    two_levels,
)
from plateaux.analysis.statistics.inference.results import Interval, error_rate, finished
from plateaux.analysis.statistics.inference.sample import Sample, sample_of
from plateaux.validate import require_choice, type_checked

__all__ = ["compare"]


@type_checked
def compare(
    times: Times,
    by: str,
    baseline: Any = None,
    *,
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Compare the time to learn at each level of `by` with that at a baseline.

    The speed-up is the factor by which a level's times must be stretched for Gehan's test to find
    them no different from the baseline's. It equals the ratio of the medians only if the two
    distributions have one shape. From 8 runs a level, runs of the same seed are paired wherever
    both exist; below that the test is exact and unpaired.

    Parameters
    ----------
    times, dim, confidence_level
        As for `summarize`.
    by
        The dimension whose levels are compared. It stays in the result, like all but `dim`.
    baseline
        One of its labels; by default the first.

    Returns
    -------
    xarray.Dataset
        ``speedup`` (above 1: faster than the baseline) and ``probability_faster``, each with
        ``_ci`` and ``_confidence``; ``p_value`` and ``adjusted_p_value`` (Holm, along `by`; NaN at
        the baseline); ``overall_p_value`` across all levels; ``n_runs``, ``n_missing`` and
        ``n_pairs``. If only the baseline's median is not reached the speed-up is inf, and the
        lower limit is the answer ("at least"); in the opposite case it is 0, with an upper limit.
        It is NaN if the runs say nothing about it.

    Examples
    --------
    >>> from plateaux import event_times
    >>> times = event_times({"sgd": [400, 520, 610, 700], "adam": [100, 130, 150, 175]})
    >>> adam = compare(times, "condition", baseline="sgd").sel(condition="adam")
    >>> adam["speedup"].values.round(1), adam["speedup_ci"].values.round(1)
    (np.float64(4.0), array([2.3, 7. ]))
    """
    alpha = error_rate(confidence_level)
    times = as_times(times)
    cells, sample = sample_of(times, by, dim)
    labels = times[by].values.tolist()
    if len(labels) < 2 or len(set(labels)) < len(labels):
        raise ValueError(
            f"by={by!r} has the levels {labels}; two or more distinct ones are needed."
        )
    baseline = labels[0] if baseline is None else baseline
    require_choice(baseline, "baseline", labels)
    base = labels.index(baseline)

    logs, n = LogTimes.of(sample), sample.n
    numbers = np.full((9, *n.shape), np.nan)
    numbers[:8, n[:, base] > 0, base] = np.array([[1, 1, 1, 1 - alpha, 0.5, 0.5, 0.5, 1 - alpha]]).T
    tested = (n > 0) & (n[:, [base]] > 0) & (np.arange(len(labels)) != base)
    cell, level = np.nonzero(tested)
    for rows in np.array_split(np.arange(len(cell)), 1 + len(cell) * times.sizes[dim] // 50_000):
        if rows.size:
            arms = np.stack([level[rows], np.full(rows.size, base)], axis=-1)
            pairs = sample.select((cell[rows, None], arms))
            numbers[:, cell[rows], level[rows]] = _two_arms(pairs, alpha)

    p_value = numbers[8]
    only_two = np.count_nonzero(n, axis=-1) == 2
    overall = np.fmin.reduce(p_value, axis=-1)
    if (more := ~only_two | np.isnan(overall)).any():
        overall[more] = all_levels(logs.select(more))
    results: dict[str, Interval | np.ndarray] = {
        "speedup": Interval._make([*numbers[:4], "shift of log times by Gehan's test"]),
        "probability_faster": Interval._make([*numbers[4:8], "Gehan with Wilson limits"]),
        "p_value": p_value,
        "adjusted_p_value": holm(p_value),
        "overall_p_value": overall,
        "n_runs": n,
        "n_missing": times.sizes[dim] - n,
        "n_pairs": (logs.present & logs.present[:, [base]]).sum(axis=-1),
    }
    order = [name for name in times["critical_time"].dims if name != dim]
    result = cells.dataset(results, {by: None}).transpose(*order, "ci_bound")
    label = labels[base] if type(labels[base]) in (int, float) else str(labels[base])  # for netCDF
    return finished(result, "compare", times, confidence_level, by=by, baseline=label)


def _two_arms(sample: Sample, alpha: float) -> list[np.ndarray]:
    logs = LogTimes.of(sample)
    p_value = two_levels(logs)
    return [*_speedup(sample, logs, p_value, alpha), *_probability_faster(logs, alpha), p_value]


def _speedup(sample: Sample, logs: LogTimes, p_value: np.ndarray, alpha: float) -> list[np.ndarray]:
    paired = logs.paired
    critical = special.stdtrit(logs.fewest - 1, 1 - alpha / 2)
    confidence = np.full(len(critical), 1 - alpha)
    for row, (n, m) in zip(np.flatnonzero(~paired), logs.n[~paired].tolist(), strict=True):
        critical[row], confidence[row] = exact_critical(n, m, alpha)
    value, lower, upper = _bounded(sample, np.exp(fit(sample, ARMS, critical, paired)), alpha)
    # Times of 0 give a direction but no factor.
    lower[np.isinf(lower)], upper[upper == 0] = 1, 1
    # The p-value takes a second test into account; the interval must not claim more than it does.
    open_question = p_value > 1 - confidence + 1e-12
    lower = np.where(open_question, np.minimum(lower, 1), lower)
    upper = np.where(open_question, np.maximum(upper, 1), upper)
    lone = confidence <= 0  # one run against one
    lower[lone], upper[lone], confidence[lone] = 0, np.inf, 1 - alpha
    return [value, lower, upper, confidence]


def _bounded(sample: Sample, fitted: np.ndarray, alpha: float) -> list[np.ndarray]:
    """An arm whose median is not reached shows only its earliest runs, so claim just a bound."""
    value, lower, upper = fitted
    curves = [KaplanMeier(sample.select(np.s_[:, arm])) for arm in (0, 1)]
    mine, theirs = (curve.median(alpha) for curve in curves)
    # An arm whose runs all learned or diverged is known for as long as the other one.
    longest = np.maximum(curves[0].horizon, curves[1].horizon)
    my_end, their_end = (np.where(curve.open_ended, curve.horizon, longest) for curve in curves)
    cases = [
        np.isinf(theirs.value) & np.isfinite(mine.value),
        np.isinf(mine.value) & np.isfinite(theirs.value),
    ]
    # Which arm is faster is for the test alone to say.
    least = np.fmin(lower, np.fmax(ratio(their_end, mine.upper), 1))
    most = np.fmax(upper, np.fmin(ratio(theirs.upper, my_end), 1))
    return [
        np.select(cases, [np.inf, 0], value),
        np.select(cases, [least, 0], lower),
        np.select(cases, [np.inf, most], upper),
    ]


def _probability_faster(logs: LogTimes, alpha: float) -> list[np.ndarray]:
    """Wilson's limits, for the number of trials that would give the variance seen over seeds."""
    total, variance = statistic(logs, ARMS)
    pairs, n = logs.n.prod(axis=-1, dtype=float), logs.fewest
    value = 0.5 + total / (2 * pairs)
    # An imagined seed that went the other way keeps the variance from vanishing when all agree.
    variance = variance / (2 * pairs) ** 2 + 0.5 / (n + 1) ** 2
    middle = (n * value + 0.5) / (n + 1)
    trials = np.where(n > 1, middle * (1 - middle) / variance, 1)
    pull = special.ndtri(1 - alpha / 2) ** 2 / trials
    half = np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    lower, upper = ((value + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
    return [value, np.clip(lower, 0, value), np.clip(upper, value, 1), np.full(len(n), 1 - alpha)]
