"""When runs learn and how many do, with those that never do counted in."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import Times, as_times, is_delay
from plateaux.analysis.statistics.one_sample.delays import DelayCurves
from plateaux.analysis.statistics.one_sample.kaplan_meier import KaplanMeier
from plateaux.analysis.statistics.results import Cells, Interval, error_rate, finished
from plateaux.analysis.statistics.sample import (
    Sample,
    delay_bounds,
    has_status,
    recorded_sample,
)
from plateaux.validate import as_names, require_choice, require_positive, type_checked

__all__ = ["summarize", "survival"]

MOST_STEPS = 2000
_QUANTILES = {"median_time": 0.5, "lower_quartile_time": 0.25, "upper_quartile_time": 0.75}
STATISTICS = (*_QUANTILES, "fraction_learned", "restricted_mean_time")


@type_checked
def summarize(
    times: Times,
    *,
    statistics: str | Sequence[str] = STATISTICS,
    dim: str = "seed",
    confidence_level: float = 0.95,
    horizon: float | None = None,
    method: str = "interpolated",
) -> xr.Dataset:
    """Say when runs learn and how many do.

    Censored and stalled runs count for as long as they were watched, diverged runs never learn, and
    missing runs are only counted. When a run is stopped must not depend on how near it is to
    learning.

    All five estimates are read off the Kaplan–Meier curve [1]_,
    ``S(t) = Π (1 − learned / at risk)``: the times at which it passes ¾, ½ and ¼, 1 − S(horizon),
    and ∫ S up to the horizon. Their limits are those of the beta product [2]_, which without
    censoring are Clopper and Pearson's and the order statistics of the sign test, interpolated as
    in [3]_. Those of the integral are ours.

    Parameters
    ----------
    times
        From `critical_time`, `event_times` or `delay`, or runs that stopped at a criterion.
    statistics
        The names of the estimates to make; by default all five.
    dim
        The dimension of the runs. All others pass through.
    confidence_level
        The level wanted. Where too few runs allow it, the interval is the widest one and
        ``x_confidence`` gives its level: 75% for the median of three.
    horizon
        The time at which ``fraction_learned`` and ``restricted_mean_time`` are taken. By default
        the end of each cell's records; give one to compare cells that ran for different times.
    method
        ``"interpolated"`` limits for quantiles, or ``"exact"`` ones, which are a little wider.

    Returns
    -------
    xarray.Dataset
        ``median_time``, ``lower_quartile_time`` and ``upper_quartile_time`` (inf if not reached),
        ``fraction_learned`` and ``restricted_mean_time``, each with ``_ci`` and ``_confidence``;
        ``horizon``; ``n_runs`` (all but the missing), and ``n_learned`` and so on for each status.

    References
    ----------
    .. [1] Kaplan and Meier (1958), "Nonparametric estimation from incomplete observations",
       Journal of the American Statistical Association 53.
    .. [2] Fay, Brittain and Proschan (2013), "Pointwise confidence intervals for a survival
       distribution with small samples or heavy censoring", Biostatistics 14.
    .. [3] Nyblom (1992), "Note on interpolated order statistics", Statistics & Probability
       Letters 14.

    Examples
    --------
    >>> import numpy as np
    >>> import plateaux as plx
    >>> summary = plx.summarize(plx.event_times([300, 450, 500, 800, np.inf], last_time=1000))
    >>> float(summary["median_time"]), summary["median_time_ci"].values
    (500.0, array([300.,  inf]))
    >>> float(summary["median_time_confidence"]), int(summary["n_censored"])
    (0.9375, 1)
    """
    alpha = error_rate(confidence_level)
    require_choice(method, "method", ["interpolated", "exact"])
    wanted = as_names(statistics)
    for name in wanted:
        require_choice(name, "statistics", STATISTICS)
    times = as_times(times)
    if not (is_delay(times) and horizon is not None and np.isfinite(horizon)):
        require_positive(horizon=horizon)
    cells, sample, curves = _curves(times, dim)
    end = curves.horizon if horizon is None else np.full(len(curves.n), float(horizon))

    results: dict[str, Interval | np.ndarray] = {}
    if shares := {name: q for name, q in _QUANTILES.items() if name in wanted}:
        quantiles = curves.quantiles(list(shares.values()), alpha, method == "exact")
        results.update(zip(shares, quantiles, strict=True))
    if "fraction_learned" in wanted:
        results["fraction_learned"] = curves.fraction(end[:, None], alpha)
    if "restricted_mean_time" in wanted:
        results["restricted_mean_time"] = curves.restricted_mean(end, alpha)
    events = sample.event.sum(axis=-1)
    status = cells.rows(times.variables["status"]).astype("U1")  # once, for `has_status`
    no_plateau = np.sum(sample.event & has_status(status, "no_plateau"), axis=-1)
    stalled = has_status(status, "stalled").sum(axis=-1)
    diverged = sample.diverged.sum(axis=-1)
    results |= {
        "horizon": end,
        "n_runs": curves.n,
        "n_learned": events - no_plateau,
        "n_no_plateau": no_plateau,
        "n_censored": curves.n - events - stalled - diverged,
        "n_stalled": stalled,
        "n_diverged": diverged,
        "n_missing": times.sizes[dim] - curves.n,
    }
    return _finished(cells.dataset(results), "summarize", times, confidence_level)


@type_checked
def survival(
    times: Times,
    *,
    at: float | Sequence[float] | None = None,
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Estimate the fraction of runs that have learned, over time (one minus Kaplan–Meier).

    The curve is ``1 − Π (1 − learned / at risk)``, over the times at which runs learn [1]_.

    The band is pointwise, from the beta product [2]_; with one shared horizon it is the exact
    binomial one. Between two records the estimate is the share at the first, and the upper limit
    that at the second. A curve is NaN past the point where runs that still waited were stopped.

    Parameters
    ----------
    times
        From `critical_time`, `event_times` or `delay`, or runs that stopped at a criterion.
    at
        The times to evaluate. By default 0, every horizon, and every time at which a run learned
        or was censored; of more than 2,000 such times, an evenly ranked choice.
    dim
        The dimension of the runs. All others pass through.
    confidence_level
        The level of the band at each time.

    Returns
    -------
    xarray.Dataset
        ``fraction_learned`` along ``time``, with ``_ci`` and ``_confidence``; ``horizon`` and
        ``n_runs``.

    References
    ----------
    .. [1] Kaplan and Meier (1958), "Nonparametric estimation from incomplete observations",
       Journal of the American Statistical Association 53.
    .. [2] Fay, Brittain and Proschan (2013), "Pointwise confidence intervals for a survival
       distribution with small samples or heavy censoring", Biostatistics 14.

    Examples
    --------
    >>> import numpy as np
    >>> import plateaux as plx
    >>> curve = plx.survival(plx.event_times([300, 450, 500, np.inf], last_time=1000))
    >>> curve["fraction_learned"].to_series().to_dict()
    {0.0: 0.0, 300.0: 0.25, 450.0: 0.5, 500.0: 0.75, 1000.0: 0.75}
    """
    alpha = error_rate(confidence_level)
    times = as_times(times)
    cells, sample, curves = _curves(times, dim)
    grid = _steps(curves) if at is None else np.atleast_1d(np.asarray(at, dtype=float))
    if grid.ndim != 1 or grid.size == 0 or not np.isfinite(grid).all():
        raise ValueError(f"at={at!r} must be a finite time or a list of them.")
    results: dict[str, Interval | np.ndarray] = {
        "fraction_learned": curves.fraction(np.tile(grid, (len(curves.n), 1)), alpha),
        "horizon": curves.horizon,
        "n_runs": curves.n,
    }
    result = cells.dataset(results, {"time": grid})
    result["time"].attrs["largest_gap"] = float(sample.resolution.max())
    return _finished(result, "survival", times, confidence_level)


def _curves(times: xr.Dataset, dim: str) -> tuple[Cells, Sample, KaplanMeier | DelayCurves]:
    cells, sample = recorded_sample(times, dim)
    if is_delay(times):
        return cells, sample, DelayCurves(sample, *delay_bounds(times, cells, sample))
    return cells, sample, KaplanMeier(sample)


def _finished(result: xr.Dataset, source: str, times: xr.Dataset, level: float) -> xr.Dataset:
    result = finished(result, source, times, level)
    if is_delay(times):
        result.attrs["quantity"] = "delay"
        for variable in result.variables.values():
            if "long_name" in variable.attrs:
                variable.attrs["long_name"] = variable.attrs["long_name"].replace(
                    "time (", "delay ("
                )
        if "time" in result.coords:
            result["time"].attrs["long_name"] = f"delay ({result.attrs.get('time_unit', 'step')}s)"
    return result


def _steps(curves: KaplanMeier | DelayCurves) -> np.ndarray:
    steps = np.unique(curves.time[np.isfinite(curves.time)])
    if steps.size > MOST_STEPS:
        steps = steps[np.linspace(0, steps.size - 1, MOST_STEPS).astype(int)]
    return np.union1d(np.append(steps, 0), curves.horizon[np.isfinite(curves.horizon)])
