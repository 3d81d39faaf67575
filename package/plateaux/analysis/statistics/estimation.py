"""A statistic over seeds, with an interval or a band that holds for few of them."""

import warnings
from collections.abc import Callable, Mapping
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


class _Statistic(NamedTuple):
    name: str
    methods: dict[str, Callable[[np.ndarray, Any], Interval]]  # the first is the default
    influence: Rows | None  # values whose mean moves as the statistic does
    reliable: Rows
    # For the methods whose level is lowered where skew cannot be ruled out: see `unseen_misses`.
    tails: Mapping[str, float] = {}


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

    A mean has Student's limits, with the one on the long side moved out by g (2t² + 1) / (6√n)
    standard errors for a skewness g (Johnson 1978). Few values cannot rule out skew that they do
    not show, so ``estimate_confidence`` is then the lower level that holds even for very skewed
    ones. Quantiles have interpolated order statistics (Nyblom 1992), and proportions Clopper and
    Pearson's limits. A function is bootstrapped, and has no interval unless its jackknife values
    pass Cochran's rule, n > 28 + 25 g².

    Parameters
    ----------
    data
        Any numbers with the dimension `dim`. All other dimensions pass through.
    statistic
        ``"mean"``, ``"median"``, ``"iqm"`` (the mean of the middle half), ``"proportion"`` (of
        true values), ``"quantile"`` with `q` (or just that number), or a function from an array
        of seeds to a number, which is far quicker if it takes ``axis``.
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
        For the bootstrap and simultaneous bands, which resample whole seeds.

    Returns
    -------
    xarray.Dataset
        ``estimate``, ``estimate_ci``, ``estimate_confidence``, ``n_runs``, and ``reliable``: false
        where the level that was wanted rests on a symmetry that these values cannot show.

    References
    ----------
    Johnson (1978), "Modified t tests and confidence intervals for asymmetrical populations",
    Journal of the American Statistical Association 73. Nyblom (1992), "Note on interpolated order
    statistics", Statistics & Probability Letters 14. The lower level for few values, and the
    simultaneous band's number of tests, are ours.

    Examples
    --------
    >>> result = estimate(xr.DataArray([3.0, 1.0, np.nan, 2.0], dims="seed"), "median")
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
        shape, rows = values.shape[:-1], values.reshape(-1, values.shape[-1])
        tests = np.ones(1)
        if axis:
            tests = np.repeat([_tests(chosen, one, alpha, resamples) for one in values], shape[1])
        value, lower, upper, level, text = chosen.methods[method](rows, alpha / tests)
        level = np.maximum(1 - tests * (1 - level), 0)
        n = means.count(rows)
        reliable = np.isfinite(upper) if method == _CHECKED else chosen.reliable(rows)
        misses = np.zeros(len(rows))
        if method in chosen.tails:
            unsure = ~reliable & (np.isfinite(lower) | np.isfinite(upper))
            misses = np.where(
                unsure, means.unseen_misses(n, alpha / tests, chosen.tails[method]), 0
            )
        if axis:  # a band is as sure as its least sure point, and each test is a chance to miss
            level = np.fmin.reduce(level.reshape(shape), axis=-1).repeat(shape[1])
            misses = 1 - (1 - misses.reshape(shape).mean(axis=-1).repeat(shape[1])) ** tests
        level = np.maximum(level - misses, 0)
        value, lower, upper, level = (
            array.reshape(shape) for array in (value, lower, upper, level)
        )
        results: dict[str, Interval | np.ndarray] = {
            "estimate": Interval(value, lower, upper, level, text),
            "n_runs": n.reshape(shape),
            "reliable": reliable.reshape(shape),
        }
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


def _tests(statistic: _Statistic, rows: np.ndarray, alpha: float, resamples: Resamples) -> float:
    if statistic.influence is None:
        return len(rows)
    return bootstrap.effective_tests(statistic.influence(rows), alpha, resamples)


def _choose(statistic: Any, q: float | None, resamples: Resamples) -> _Statistic:
    def resampled(point: Rows, replicate: Callable) -> Callable[[np.ndarray, Any], Interval]:
        return lambda rows, alpha: bootstrap.interval(
            point(rows), replicate(rows, resamples), means.count(rows), alpha
        )

    methods: dict[str, Callable[[np.ndarray, Any], Interval]]
    if q is not None and statistic != "quantile":
        raise ValueError(f'q={q!r} goes with statistic="quantile", not {statistic!r}.')
    if callable(statistic):
        reduce = bootstrap.over_rows(statistic)
        interval = resampled(reduce, partial(bootstrap.replicates, reduce))
        return _Statistic(
            getattr(statistic, "__name__", "statistic"),
            {_CHECKED: partial(_checked, reduce, interval), "bootstrap": interval},
            None,
            partial(_bootstrap_holds, reduce),
        )
    if isinstance(statistic, float):
        return _quantile(statistic)
    require_choice(statistic, "statistic", ["mean", "median", "quantile", "iqm", "proportion"])
    if statistic == "mean":
        methods = {
            "skew-t": means.mean_interval,
            "t": partial(means.mean_interval, skewed=False),
            "bootstrap": resampled(lambda rows: means.deviations(rows)[0], bootstrap.means),
        }
        return _Statistic(
            "mean", methods, np.asarray, means.rule_out_skew, {"skew-t": 1.5, "bootstrap": 2.2}
        )
    if statistic == "iqm":
        methods = {
            "skew-t": means.iqm_interval,
            "bootstrap": resampled(means.interquartile_mean, bootstrap.interquartile_means),
        }
        return _Statistic(
            "interquartile mean",
            methods,
            means.winsorised,
            lambda rows: means.rule_out_skew(means.winsorised(rows)),
            dict.fromkeys(methods, 0.25),
        )
    if statistic == "proportion":
        return _Statistic("proportion", {"exact": _proportion}, np.asarray, _any_values)
    return _quantile(0.5 if statistic == "median" else q)


def _quantile(q: Any) -> _Statistic:
    def below(rows: np.ndarray) -> np.ndarray:
        middle = order_statistics.between(
            np.sort(rows), (means.count(rows) - 1) * q, means.count(rows)
        )
        return np.where(np.isnan(rows), np.nan, rows <= middle[:, None])

    require_fraction(q, "q", 0.9)
    methods: dict[str, Callable[[np.ndarray, Any], Interval]] = {
        "interpolated": lambda rows, alpha: order_statistics.quantile(rows, q, alpha),
        "exact": lambda rows, alpha: order_statistics.quantile(rows, q, alpha, exact=True),
    }
    return _Statistic("median" if q == 0.5 else f"{q:g} quantile", methods, below, _any_values)


def _proportion(rows: np.ndarray, alpha: Any) -> Interval:
    if not ((rows == 0) | (rows == 1) | np.isnan(rows)).all():
        raise ValueError(
            "A proportion needs true or false values; compare first, as in loss < 0.01."
        )
    return binomial.clopper_pearson(np.nansum(rows, axis=-1), means.count(rows), alpha)


def _any_values(rows: np.ndarray) -> np.ndarray:
    return ~np.isnan(rows).all(axis=-1)


def _checked(reduce: Rows, interval: Callable, rows: np.ndarray, alpha: Any) -> Interval:
    """Bootstrap the rows for which that holds, and leave the limits of the others open."""
    value, holds = reduce(rows), _bootstrap_holds(reduce, rows)
    upper = np.where(np.isnan(value), np.nan, np.inf)
    result = Interval(value, -upper, upper, 1 - alpha, bootstrap.METHOD)
    if holds.any():
        found = interval(rows[holds], np.broadcast_to(alpha, holds.shape)[holds])
        result.lower[holds], result.upper[holds] = found.lower, found.upper
    return result


def _bootstrap_holds(reduce: Rows, rows: np.ndarray) -> np.ndarray:
    """A statistic is nearly the mean of its jackknife values, so they must pass Cochran's rule."""
    holds = means.count(rows) > means.FEWEST_FOR_SKEW
    holds[holds] = means.enough_for_skew(bootstrap.jackknife(reduce, rows[holds]))
    return holds
