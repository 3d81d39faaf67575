"""A statistic over seeds, with an interval or a band that holds for few of them."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis.statistics.one_sample import binomial, bootstrap, means, order_statistics
from plateaux.analysis.statistics.one_sample.bootstrap import Resamples
from plateaux.analysis.statistics.results import Cells, Interval, error_rate, finished
from plateaux.pieces import by_pieces
from plateaux.validate import require_choice, require_dim, require_fraction, type_checked
from plateaux.variables import CLOCKS

__all__ = ["estimate"]

Rows = Callable[[np.ndarray], np.ndarray]

_CHECKED = "checked-bootstrap"


class _Method(NamedTuple):
    interval: Callable[[np.ndarray, Any], Interval]  # of rows of values, at the level α of each
    tail: float | None = None  # if the level is lowered for unseen skew: see `unseen_misses`


class _Statistic(NamedTuple):
    name: str
    methods: dict[str, _Method]  # the first is the default
    influence: Rows | None  # values whose mean moves as the statistic does
    reliable: Rows


@type_checked
def estimate(
    data: xr.DataArray,
    statistic: str | float | Callable = "mean",
    *,
    q: float | None = None,
    dim: str = "seed",
    confidence_level: float = 0.95,
    method: str | None = None,
    band: str = "pointwise",
    along: str | None = None,
    n_resamples: int = 2000,
    rng: int | np.random.Generator | None = 0,
) -> xr.Dataset:
    """Estimate a statistic over seeds, with a confidence interval.

    NaN is left out and ``n_runs`` says how many values were used; inf counts as a value. For times
    to learn use `summarize`, which knows how long each run was watched.

    A mean has Student's limits, with the one on the long side moved out by ``g (2t² + 1) / (6√n)``
    standard errors for a skewness g [1]_. Few values cannot rule out skew that they do not show, so
    ``estimate_confidence`` is then the lower level that holds even for very skewed ones; that bound
    is ours. Quantiles have interpolated order statistics [2]_, and proportions Clopper and
    Pearson's limits [3]_. A function has expanded percentile limits from the bootstrap [4]_, and no
    interval unless its jackknife values pass Cochran's rule, ``n > 28 + 25 g²``.

    A simultaneous band divides 1 − `confidence_level` by the number of independent tests that its
    points amount to, which resampling finds. That method is ours.

    Parameters
    ----------
    data
        Any numbers with the dimension `dim`. All other dimensions pass through.
    statistic
        ``"mean"``, ``"median"``, ``"iqm"`` (the mean of the middle half), ``"proportion"`` (of
        true values), ``"quantile"`` with `q` (or just that number), or a function from an array
        of seeds to a number, which is far quicker if it takes ``axis``.
    q
        The quantile, between 0 and 1.
    dim
        The dimension of the runs.
    confidence_level
        The level wanted. Where too few runs allow it, ``estimate_confidence`` is lower.
    method
        For means ``"skew-t"`` (the default), ``"bootstrap"`` or, untrimmed, ``"t"``, which takes
        the values for normal; for quantiles ``"interpolated"`` (the default) or ``"exact"``; for a
        function ``"checked-bootstrap"`` (the default) or ``"bootstrap"``, with no such check.
    band, along
        A ``"pointwise"`` band holds at each point; a ``"simultaneous"`` one at all points of
        `along` at once, by default ``time`` or ``lag``.
    n_resamples, rng
        The number of resamples and their seed, for the bootstrap and for simultaneous bands. Both
        resample whole runs.

    Returns
    -------
    xarray.Dataset
        ``estimate``, ``estimate_ci``, ``estimate_confidence``, ``n_runs``, and ``reliable``: false
        where the level that was wanted rests on a symmetry that these values cannot show.

    References
    ----------
    .. [1] Johnson (1978), "Modified t tests and confidence intervals for asymmetrical
       populations", Journal of the American Statistical Association 73.
    .. [2] Nyblom (1992), "Note on interpolated order statistics", Statistics & Probability
       Letters 14.
    .. [3] Clopper and Pearson (1934), "The use of confidence or fiducial limits illustrated in the
       case of the binomial", Biometrika 26.
    .. [4] Hesterberg (2015), "What teachers should know about the bootstrap", The American
       Statistician 69.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> import plateaux as plx
    >>> result = plx.estimate(xr.DataArray([3.0, 1.0, np.nan, 2.0], dims="seed"), "median")
    >>> result["estimate_ci"].values, float(result["estimate_confidence"]), int(result["n_runs"])
    (array([1., 3.]), 0.75, 3)
    """
    alpha = error_rate(confidence_level)
    require_dim(data, dim)
    if not isinstance(data, xr.DataArray) or data.dtype.kind not in "biuf":
        raise TypeError('estimate takes one variable of numbers, such as runs["loss"].')
    if not isinstance(n_resamples, Integral) or not 100 <= n_resamples <= 1_000_000:
        raise ValueError(
            f"n_resamples={n_resamples!r} must be a whole number from 100 to 1,000,000."
        )
    require_choice(band, "band", ["pointwise", "simultaneous"])
    resamples = Resamples(n_resamples, _seed_from(rng))
    chosen = _choose(statistic, q, resamples)
    method = method or next(iter(chosen.methods))
    require_choice(method, "method", list(chosen.methods))
    axis = []
    if band == "simultaneous":
        axis = [along or next((name for name in CLOCKS if name in data.dims), "time")]
        require_choice(axis[0], "along", [name for name in data.dims if name != dim])

    def of_piece(piece: xr.DataArray) -> xr.Dataset:
        cells = Cells(piece, *axis, dim)
        values = cells.rows(piece.variable).astype(float, copy=False)
        if dim in piece.indexes:  # so that resamples do not depend on the order of the seeds
            values = values.take(piece.indexes[dim].argsort(), axis=-1)
        results = _estimated(values, chosen, method, alpha, resamples)
        return cells.dataset(results, dict.fromkeys(axis))

    resampled = n_resamples / data.sizes[dim] if method in ("bootstrap", _CHECKED) else 0
    result = by_pieces(of_piece, data, whole=[dim, *axis], growth=4 + resampled)
    result = result.transpose(*(name for name in data.dims if name != dim), "ci_bound")
    if method == _CHECKED and (none := int((~result["reliable"] & (result["n_runs"] > 1)).sum())):
        warnings.warn(
            f"{none:,} of {result['reliable'].size:,} estimates have no interval: the values are "
            f'too few or too skewed for a bootstrap of {chosen.name}. Use "median" or "iqm", or '
            'method="bootstrap" for limits that may fall far short of their level.',
            stacklevel=3,
        )
    subject = data.attrs.get("long_name", data.name or "value")
    result["estimate"].attrs |= {
        "long_name": f"{chosen.name} of {subject}",
        "units": data.attrs.get("units", "1"),
    }
    return finished(result, "estimate", data, confidence_level, statistic=chosen.name, band=band)


def _seed_from(rng: Any) -> int:
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError):
        raise ValueError("rng must be a whole number from 0, a NumPy Generator or None.") from None


def _estimated(
    values: np.ndarray, statistic: _Statistic, name: str, alpha: float, resamples: Resamples
) -> dict[str, Interval | np.ndarray]:
    """`values` are (cell, seed), or (cell, point, seed) for a simultaneous band."""
    method, is_band = statistic.methods[name], values.ndim == 3
    shape, rows = values.shape[:-1], values.reshape(-1, values.shape[-1])
    tests = np.ones(1)
    if is_band:
        tests = np.repeat([_tests(statistic, band, alpha, resamples) for band in values], shape[1])
    value, lower, upper, level, text = method.interval(rows, alpha / tests)
    level = np.maximum(1 - tests * (1 - level), 0)

    n = means.count(rows)
    reliable = np.isfinite(upper) if name == _CHECKED else statistic.reliable(rows)
    misses = np.zeros(len(rows))
    if method.tail:
        unsure = ~reliable & (np.isfinite(lower) | np.isfinite(upper))
        misses = np.where(unsure, means.unseen_misses(n, alpha / tests, method.tail), 0)
    if is_band:  # a band is as sure as its least sure point, and each test is a chance to miss
        level = np.fmin.reduce(level.reshape(shape), axis=-1).repeat(shape[1])
        misses = 1 - (1 - misses.reshape(shape).mean(axis=-1).repeat(shape[1])) ** tests
    level = np.maximum(level - misses, 0)

    value, lower, upper, level = (array.reshape(shape) for array in (value, lower, upper, level))
    return {
        "estimate": Interval(value, lower, upper, level, text),
        "n_runs": n.reshape(shape),
        "reliable": reliable.reshape(shape),
    }


def _tests(statistic: _Statistic, band: np.ndarray, alpha: float, resamples: Resamples) -> float:
    if statistic.influence is None:
        return len(band)
    return bootstrap.effective_tests(statistic.influence(band), alpha, resamples)


def _choose(statistic: Any, q: float | None, resamples: Resamples) -> _Statistic:
    if q is not None and statistic != "quantile":
        raise ValueError(f'q={q!r} goes with statistic="quantile", not {statistic!r}.')
    if callable(statistic):
        return _function(statistic, resamples)
    if isinstance(statistic, float):
        return _quantile(statistic)
    require_choice(statistic, "statistic", ["mean", "median", "quantile", "iqm", "proportion"])
    if statistic == "mean":
        return _mean(resamples)
    if statistic == "iqm":
        return _interquartile_mean(resamples)
    if statistic == "proportion":
        return _Statistic("proportion", {"exact": _Method(_proportion)}, np.asarray, _any_values)
    return _quantile(0.5 if statistic == "median" else q)


def _bootstrap(point: Rows, draw: Callable, resamples: Resamples) -> Callable:
    def interval(rows: np.ndarray, alpha: Any) -> Interval:
        return bootstrap.interval(point(rows), draw(rows, resamples), means.count(rows), alpha)

    return interval


def _mean(resamples: Resamples) -> _Statistic:
    resampled = _bootstrap(lambda rows: means.deviations(rows)[0], bootstrap.means, resamples)
    methods = {
        "skew-t": _Method(means.mean_interval, tail=1.5),
        "t": _Method(partial(means.mean_interval, skewed=False)),
        "bootstrap": _Method(resampled, tail=2.2),
    }
    return _Statistic("mean", methods, np.asarray, means.rule_out_skew)


def _interquartile_mean(resamples: Resamples) -> _Statistic:
    def reliable(rows: np.ndarray) -> np.ndarray:
        if rows.shape[-1] <= means.FEWEST_EVEN:  # spares long curves of few seeds a second pass
            return np.zeros(len(rows), bool)
        return means.rule_out_skew(means.winsorised(rows))

    resampled = _bootstrap(means.interquartile_mean, bootstrap.interquartile_means, resamples)
    methods = {"skew-t": _Method(means.iqm_interval, 0.25), "bootstrap": _Method(resampled, 0.25)}
    return _Statistic("interquartile mean", methods, means.winsorised, reliable)


def _quantile(q: Any) -> _Statistic:
    def is_below(rows: np.ndarray) -> np.ndarray:
        n = means.count(rows)
        value = order_statistics.interpolate(np.sort(rows), (n - 1) * q, n)
        return np.where(np.isnan(rows), np.nan, rows <= value[:, None])

    require_fraction(q, "q", 0.9)
    methods = {
        "interpolated": _Method(lambda rows, alpha: order_statistics.quantile(rows, q, alpha)),
        "exact": _Method(lambda rows, alpha: order_statistics.quantile(rows, q, alpha, exact=True)),
    }
    return _Statistic("median" if q == 0.5 else f"{q:g} quantile", methods, is_below, _any_values)


def _function(function: Callable, resamples: Resamples) -> _Statistic:
    reduce = bootstrap.over_rows(function)
    resampled = _bootstrap(reduce, partial(bootstrap.replicates, reduce), resamples)

    def checked(rows: np.ndarray, alpha: Any) -> Interval:
        """Bootstrap the rows for which that holds, and leave the limits of the others open."""
        value, holds = reduce(rows), bootstrap.holds(reduce, rows)
        upper = np.where(np.isnan(value), np.nan, np.inf)
        lower = -upper
        if holds.any():
            limits = resampled(rows[holds], np.broadcast_to(alpha, holds.shape)[holds])
            lower[holds], upper[holds] = limits.lower, limits.upper
        return Interval(value, lower, upper, 1 - alpha, bootstrap.METHOD)

    name = getattr(function, "__name__", "statistic")
    methods = {_CHECKED: _Method(checked), "bootstrap": _Method(resampled)}
    return _Statistic(name, methods, None, partial(bootstrap.holds, reduce))


def _proportion(rows: np.ndarray, alpha: Any) -> Interval:
    if not ((rows == 0) | (rows == 1) | np.isnan(rows)).all():
        raise ValueError(
            "A proportion needs true or false values; compare first, as in loss < 0.01."
        )
    return binomial.clopper_pearson(np.nansum(rows, axis=-1), means.count(rows), alpha)


def _any_values(rows: np.ndarray) -> np.ndarray:
    return ~np.isnan(rows).all(axis=-1)
