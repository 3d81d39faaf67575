"""The power of a setting that the time to learn follows."""

import warnings

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import Times, as_times, seeds_pair
from plateaux.analysis.statistics.aft import lack_of_fit
from plateaux.analysis.statistics.aft.functional_form import functional_form
from plateaux.analysis.statistics.aft.likelihood import Bounds
from plateaux.analysis.statistics.aft.model_choice import choose_fit
from plateaux.analysis.statistics.interval_censoring import without_too_fast
from plateaux.analysis.statistics.one_sample.kaplan_meier import KaplanMeier
from plateaux.analysis.statistics.ranks import rank_regression
from plateaux.analysis.statistics.results import Interval, error_rate, finished
from plateaux.analysis.statistics.sample import Sample, sample_of, with_seed_axis
from plateaux.validate import type_checked

__all__ = ["scaling"]

_INSTEAD = {
    "optimum": "time has an optimum. Select the levels on one side of it.",
    "logarithm": "time changes as its logarithm.",
    "shares": "it changes how many runs ever learn. Select the levels at which they do.",
    "curved": "the exponent drifts, and its interval takes in the slopes at both ends.",
}


@type_checked
def scaling(
    times: Times, by: str, *, dim: str = "seed", confidence_level: float = 0.95
) -> xr.Dataset:
    """Fit ``time ∝ setting ** exponent``, with runs that never learn counted in.

    This is Gehan's rank regression of log time on x, the logarithm of the setting [1]_. The
    exponent is the slope at which ``Σ (xᵢ − xⱼ) sign(eᵢ − eⱼ)`` is 0, over the pairs of runs whose
    residuals e have a known order. Its interval holds the slopes that this sum does not reject. It
    assumes no shape for the times, only that the setting stretches them all alike.

    The law is tested as in `regress`. If it is rejected at 1% there is a warning, and ``form`` says
    what the times do instead:

    - ``"optimum"``, ``"logarithm"`` (a + b log of the setting), or ``"shares"`` (the setting
      changes how many runs ever learn): there is no exponent, and it is NaN.
    - ``"curved"``: the exponent is an average, and its interval takes in the slopes at both ends.

    Parameters
    ----------
    times
        From `critical_time`, `event_times` or `delay`, or runs that stopped at a criterion.
    by
        A dimension whose labels are positive numbers.
    dim
        The dimension of the runs. All others but `by` pass through.
    confidence_level
        The level of the interval.

    Returns
    -------
    xarray.Dataset
        ``exponent`` with ``_ci`` and ``_confidence``: infinite if the runs bound it on one side
        only, and NaN, with a warning, if on neither. ``lack_of_fit_p_value``, and ``form``,
        which is ``"power"`` unless that was rejected. Along `by`: ``fitted_time`` (the median on
        the fitted line), ``n_runs``, ``n_missing`` and ``n_used``, which is 0 at a level that is
        left out, with a warning, because most of its runs learn within their first record.

    References
    ----------
    .. [1] Fygenson and Ritov (1994), "Monotone estimating equations for censored data", Annals of
       Statistics 22.

    Examples
    --------
    >>> import xarray as xr
    >>> import plateaux as plx
    >>> rate = xr.DataArray([0.1, 0.2, 0.4], {"rate": [0.1, 0.2, 0.4]})
    >>> times = plx.event_times(rate**-2 * xr.DataArray([8, 9, 11, 14], dims="seed"))
    >>> round(float(plx.scaling(times, "rate")["exponent"]), 6)
    -2.0
    """
    alpha = error_rate(confidence_level)
    times = with_seed_axis(as_times(times), dim, [by])
    cells, given = sample_of(times, by, dim)
    x = _logarithms(times, by)
    grouped = given.select(np.s_[:, :, None])  # each level is a group of its own
    sample = without_too_fast(grouped, others_needed=2).select(np.s_[:, :, 0])
    if (left_out := sample.n < given.n).any():
        warnings.warn(
            f"The exponent leaves out {(given.n - sample.n).sum():,} runs at {by} = "
            f"{times[by].values[left_out.any(axis=0)].tolist()}, where most learn within their "
            "first record; record more often to include them.",
            stacklevel=3,
        )
    value, lower, upper, confidence, method = rank_regression.fit(
        sample, x, alpha, seeds_pair(times, dim)
    )
    if np.isnan(value).any():
        warnings.warn(
            f"The exponent is NaN in {np.isnan(value).sum()} of {value.size} cells, where too few "
            f"runs learned, or at too few levels of {by!r}.",
            stacklevel=3,
        )
    p_value, form, slopes = _test_law(given, x)
    _warn_of_other_forms(form, by)
    lawful = np.isin(form, ["power", "curved"])
    value = np.where(lawful, value, np.nan)
    lower = np.fmin(lower, np.fmin.reduce(slopes, axis=-1))
    upper = np.fmax(upper, np.fmax.reduce(slopes, axis=-1))
    exponent = Interval(value, lower, upper, confidence, method)
    results: dict[str, Interval | np.ndarray] = {
        "exponent": exponent.unbounded_unless(lawful & (confidence > 0), alpha),
        "lack_of_fit_p_value": p_value,
        "form": form,
        "fitted_time": _fitted_times(sample, value, x),
        "n_runs": given.n,
        "n_used": sample.n,
        "n_missing": times.sizes[dim] - given.n,
    }
    return finished(cells.dataset(results, {by: None}), "scaling", times, confidence_level, by=by)


def _test_law(sample: Sample, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the p-value for lack of fit, the form, and the two slopes of a law that is bent."""
    bounds, diverged = Bounds.of(sample), sample.diverged
    design = np.column_stack([np.ones(len(x)), x])
    fit = choose_fit(bounds, design)
    p_value = lack_of_fit.p_value(bounds, fit, design, diverged)
    form, slopes = np.full(len(p_value), "power", "U9"), np.full((len(p_value), 2), np.nan)
    if (cells := np.flatnonzero(p_value < lack_of_fit.REJECTED)).size:
        bounds, fit, diverged = bounds.select(cells), fit.select(cells), diverged[cells]
        seen = np.full(len(cells), "curved")
        if len(x) > 2:
            seen, slopes[cells] = functional_form(bounds, fit, design, 1, diverged)
        shares = lack_of_fit.shares_differ(bounds, fit, design, diverged) < lack_of_fit.REJECTED
        seen = np.where(seen == "linear", "curved", seen)  # rough, but with no one bend
        form[cells] = np.where(shares & (seen != "optimum"), "shares", seen)
    return p_value, form, slopes


def _warn_of_other_forms(form: np.ndarray, by: str) -> None:
    for name, text in _INSTEAD.items():
        if count := np.count_nonzero(form == name):
            where = f" in {count:,} of {form.size:,} cells" if form.size > 1 else ""
            warnings.warn(f"No power law of {by!r} fits{where}: {text}", stacklevel=4)


def _logarithms(times: xr.Dataset, by: str) -> np.ndarray:
    levels = times[by].values
    numbers = by in times.coords and levels.dtype.kind in "iuf"
    if not (numbers and np.all(np.isfinite(levels) & (levels > 0))):
        raise ValueError(
            f"by={by!r} has the levels {levels.tolist()}, but a power law needs positive numbers; "
            "select those, or use compare."
        )
    if not 1 < len(set(levels)) == len(levels):
        raise ValueError(f"by={by!r} needs two or more distinct levels, not {levels.tolist()}.")
    x = np.log(levels.astype(float))
    return x - x.mean()


def _fitted_times(sample: Sample, exponent: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the line that passes through the Kaplan–Meier median of the residuals."""
    known = np.isfinite(exponent)[:, None]
    stretch = np.exp(np.where(known, exponent[:, None], 0) * x)
    levelled = sample._replace(duration=sample.duration / stretch[..., None])
    pooled = levelled.reshape(len(known), -1)
    return np.where(known, KaplanMeier(pooled).median()[:, None] * stretch, np.nan)
