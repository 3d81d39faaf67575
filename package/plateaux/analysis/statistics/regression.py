"""The time to learn against several settings at once."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import Times, as_times, seeds_pair
from plateaux.analysis.statistics.aft import lack_of_fit
from plateaux.analysis.statistics.aft.coefficients import coefficients, fitted_times
from plateaux.analysis.statistics.aft.formulas import Design, Formula
from plateaux.analysis.statistics.aft.functional_form import functional_form
from plateaux.analysis.statistics.aft.likelihood import Bounds
from plateaux.analysis.statistics.aft.model_choice import ChosenFit, choose_fit
from plateaux.analysis.statistics.results import Cells, Interval, error_rate, finished
from plateaux.analysis.statistics.sample import Sample, sample_of, with_seed_axis
from plateaux.validate import require_choice, type_checked
from plateaux.variables import with_role
from plateaux.variables.declaration import Role

__all__ = ["regress"]

_SPARE_CONDITIONS = 8  # from which the scatter of a random search's conditions can be measured
_BATCH = 2**22  # values in one working array
_ADVICE = {
    "optimum": "time has an optimum, so add its square within I(...)",
    "logarithm": "time changes as a logarithm, not as a power",
    "curved": "log time is curved",
}


@type_checked
def regress(
    times: Times,
    formula: str,
    *,
    baseline: Mapping[str, Any] | None = None,
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Fit the logarithm of the time to learn to settings, with censoring and logging gaps.

    This is the accelerated failure time model ``log T = xβ + σε`` with normal ε, as in R's
    ``survreg`` with ``dist="lognormal"``. It is fitted by maximum likelihood to the gap in which
    each run learned, or to the time at which it was stopped. The coefficient of ``log(lr)`` is an
    exponent, and that of a level is the logarithm of how many times longer it takes than the
    baseline.

    Intervals allow for unequal spreads (the HC2 sandwich [1]_ with Satterthwaite's degrees of
    freedom) and for labelled seeds that conditions share. Where censored runs call for it, σ
    follows the formula too, and a share of runs never learns (a mixture cure model [2]_): the
    coefficients are then those of the runs that do. The rules for these choices are ours.

    Parameters
    ----------
    times
        From `critical_time`, `event_times` or `delay`, or runs that stopped at a criterion.
    formula
        A sum of terms, as in R: ``"log(lr) + optimizer"``, ``"log(lr) * log(width)"`` with their
        interaction, ``"log(lr) + I(log(lr) ** 2)"`` for an optimum. Names are coordinates of
        `times`, and may stand between backticks. Text is taken as levels, and so are numbers within
        ``C(...)``. A term may hold arithmetic, comparisons and ``log``, ``log2``, ``log10``,
        ``exp``, ``sqrt``, ``abs``, ``center``, ``scale`` and ``poly``; it is never run as Python.
        The most coefficients is 300.
    baseline
        For a setting with levels, the one that the others are set against, as in
        ``{"optimizer": "sgd"}``; by default its first.
    dim
        The dimension of the runs.
    confidence_level
        The level of the intervals.

    Returns
    -------
    xarray.Dataset
        Without `dim` and the dimensions that the formula uses; all others pass through. Along
        ``term``: ``coefficient`` with ``_ci`` and ``_confidence``, ``p_value``, and ``form``. A
        coefficient is infinite if the runs bound it on one side only, as for a level at which none
        learns, and NaN, with a warning, if on neither.

        ``lack_of_fit_p_value`` tests the formula, and is NaN if it fits every condition freely.
        Below 0.01 there is a warning, and ``form`` says how time depends on each continuous term:
        ``"power"`` (of a logarithm) or ``"linear"`` as fitted, or else ``"logarithm"``,
        ``"optimum"`` or ``"curved"``.

        ``fitted_time`` is the median in each condition, and ``spread`` is σ. ``n_runs`` counts all
        but the ``n_missing``, and ``n_never`` those that diverged or are taken never to learn.

    References
    ----------
    .. [1] MacKinnon and White (1985), "Some heteroskedasticity-consistent covariance matrix
       estimators with improved finite sample properties", Journal of Econometrics 29.
    .. [2] Farewell (1982), "The use of mixture models for the analysis of survival data with
       long-term survivors", Biometrics 38.

    Examples
    --------
    >>> import xarray as xr
    >>> import plateaux as plx
    >>> lr = xr.DataArray([0.1, 0.2, 0.4], {"lr": [0.1, 0.2, 0.4]})
    >>> optimizer = xr.DataArray([1.0, 0.25], {"optimizer": ["adam", "muon"]})
    >>> noise = xr.DataArray([80, 90, 110, 140], dims="seed")
    >>> fit = plx.regress(plx.event_times(optimizer * noise / lr), "log(lr) + optimizer")
    >>> fit["coefficient"].round(3).to_series().to_dict()
    {'Intercept': 4.631, 'log(lr)': -1.0, 'optimizer[T.muon]': -1.386}
    """
    alpha = error_rate(confidence_level)
    times = as_times(times)
    parsed = Formula(formula, _settings(times))
    for name in baseline or {}:
        require_choice(name, "baseline", parsed.settings)
    used = {one for name in parsed.settings for one in times[name].dims}
    times = with_seed_axis(times, dim, used)
    conditions = [one for one in times["critical_time"].dims if one in used and one != dim]
    cells, sample = sample_of(times, *map(str, conditions), dim)
    sizes = {one: times.sizes[one] for one in (*conditions, *used & {dim})}
    settings = {
        name: times[name].variable.set_dims(sizes).values.ravel() for name in parsed.settings
    }
    design = parsed.design(settings, baseline or {})
    sample = sample.reshape(len(sample.event), len(design.matrix), -1)
    has_runs = sample.n.sum(axis=0) > 0
    _require_values(design, has_runs, settings)

    paired = dim not in used and seeds_pair(times, dim)
    is_list = any(name not in times.dims for name in parsed.settings)  # and not a grid
    sampled = is_list and bool(has_runs.sum() >= len(design.terms) + _SPARE_CONDITIONS)
    size = max(_BATCH // (sample.event[0].size + design.matrix.size), 1)
    batches = [
        _fit(sample.select(np.s_[start : start + size]), design, has_runs, alpha, paired, sampled)
        for start in range(0, len(sample.event), size)
    ]
    fits = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    result = _labelled(fits, cells, sizes, design.terms, alpha)
    _warn(fits, design.terms)
    return finished(result, "regress", times, confidence_level, formula=formula)


def _settings(times: xr.Dataset) -> list[str]:
    dims = times["critical_time"].dims
    names = [name for name, one in times.variables.items() if set(one.dims) <= set(dims)]
    # What was found of a run is no setting, though it may share a name with one, as width does.
    results = {*with_role(Role.EVENT)} & {*times.data_vars} | {"last_time", "start_resolution"}
    return [str(name) for name in names if name not in results]


def _require_values(design: Design, has_runs: np.ndarray, settings: Mapping[str, Any]) -> None:
    """Each condition that has runs must have a value of every term."""
    if not has_runs.any():
        raise ValueError("All the runs are missing, so there is nothing to fit.")
    undefined = ~np.isfinite(design.matrix) & has_runs[:, None]
    if undefined.any():
        row = int(undefined.any(axis=-1).argmax())
        where = ", ".join(f"{name} = {values[row]}" for name, values in settings.items())
        term = design.terms[np.flatnonzero(undefined[row])[-1]]
        raise ValueError(
            f"The formula has no value where {where}, as for {term!r}. Select the other runs, take "
            "the setting as levels with C(...), or move it as in log(x + 0.01)."
        )


def _fit(
    sample: Sample, design: Design, has_runs: np.ndarray, alpha: float, paired: bool, sampled: bool
) -> dict[str, np.ndarray]:
    """Fit the conditions that have runs; arrays are (cell, condition, seed)."""
    all_rows, slots = design.matrix, sample.event[0].size
    if not has_runs.all():
        sample = sample.select(np.s_[:, has_runs])
        design = design._replace(matrix=np.asfortranarray(all_rows[has_runs]))
    bounds, diverged = Bounds.of(sample), sample.diverged
    fit = choose_fit(bounds, design.matrix)
    p_value = lack_of_fit.p_value(bounds, fit, design.matrix, diverged)
    learned, n_runs = bounds.learned.any(axis=(1, 2)), sample.n.sum(axis=-1)
    return coefficients(bounds, fit, design.matrix, alpha, paired, sampled)._asdict() | {
        "form": _forms(bounds, fit, design, diverged, p_value < lack_of_fit.REJECTED),
        "lack_of_fit_p_value": np.where(learned, p_value, np.nan),
        "spread": np.where(learned, np.exp(np.log(fit.sigma).mean(axis=-1)), np.nan),
        "n_runs": n_runs,
        "n_never": np.sum(diverged | fit.never, axis=(1, 2)),
        "n_missing": slots - n_runs,
        "fitted_time": fitted_times(bounds, fit, design.matrix, all_rows),
    }


def _forms(
    bounds: Bounds, fit: ChosenFit, design: Design, diverged: np.ndarray, rejected: np.ndarray
) -> np.ndarray:
    """Name the form along each main effect with three or more values; other terms have none."""
    x = design.matrix
    continuous = ((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0) & design.main_effect
    forms = np.where(continuous, np.full((len(rejected), 1), "linear", "U9"), "")
    if rejected.any():
        bounds, fit, diverged = bounds.select(rejected), fit.select(rejected), diverged[rejected]
        for term in np.flatnonzero(continuous).tolist():
            forms[rejected, term], _ = functional_form(bounds, fit, x, term, diverged)
    forms[(forms == "linear") & design.logarithm] = "power"
    # Time that is linear in the setting itself is no logarithm.
    forms[(forms == "logarithm") & ~design.logarithm] = "curved"
    return forms


def _labelled(
    fits: Mapping[str, np.ndarray],
    cells: Cells,
    sizes: Mapping[Hashable, int],
    terms: list[str],
    alpha: float,
) -> xr.Dataset:
    method = "log-normal regression with sandwich limits"
    results: dict[str, Any] = dict(fits)
    value, lower, upper = (results.pop(name) for name in ("value", "lower", "upper"))
    results = {"coefficient": Interval(value, lower, upper, 1 - alpha, method)} | results
    results["fitted_time"] = fits["fitted_time"].reshape(-1, *sizes.values())
    along = {"term": terms} | dict.fromkeys(sizes)
    return cells.dataset(results, along, axes={"fitted_time": list(sizes)})


def _warn(fits: Mapping[str, np.ndarray], terms: list[str]) -> None:
    def where(cells: np.ndarray) -> str:
        return f" in {cells.sum():,} of {cells.size:,} cells" if cells.size > 1 else ""

    if (undefined := np.isnan(fits["value"])).any():
        names = [term for term, one in zip(terms, undefined.any(axis=0), strict=True) if one]
        warnings.warn(
            f"The runs do not determine {', '.join(names)}{where(undefined.any(axis=-1))}: too few "
            "of them learned, or other terms of the formula say the same.",
            stacklevel=4,
        )
    p_value = fits["lack_of_fit_p_value"]
    rejected = p_value < lack_of_fit.REJECTED
    if np.fmin.reduce(p_value) * len(p_value) < lack_of_fit.REJECTED:  # not one of many by chance
        advice = [
            f"along {term} {text}"
            for term, seen in zip(terms, fits["form"].T, strict=True)
            for form, text in _ADVICE.items()
            if form in seen
        ]
        if fits["n_never"][rejected].any():
            advice.append("they leave out runs that never learn, whose share may vary")
        advice = advice or ["it may lack an interaction or a setting"]
        warnings.warn(
            f"The formula does not fit{where(rejected)} (p = {np.fmin.reduce(p_value):.2g}), so "
            f"its coefficients are only averages: {'; '.join(advice)}.",
            stacklevel=4,
        )
