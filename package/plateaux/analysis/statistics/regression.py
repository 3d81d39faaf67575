"""The time to learn against several settings at once."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import Times, as_times, seeds_pair
from plateaux.analysis.statistics.aft import lack_of_fit
from plateaux.analysis.statistics.aft.coefficients import (
    coefficients,
    fitted_times,
)
from plateaux.analysis.statistics.aft.formulas import Design, Formula
from plateaux.analysis.statistics.aft.functional_form import forms
from plateaux.analysis.statistics.aft.lognormal import Bounds
from plateaux.analysis.statistics.aft.model_choice import Chosen, choose
from plateaux.analysis.statistics.results import Cells, Interval, error_rate, finished
from plateaux.analysis.statistics.sample import Sample, sample_of
from plateaux.validate import require_choice, type_checked
from plateaux.variables import with_role
from plateaux.variables.declaration import Role

__all__ = ["regress"]

_SPARE_CONDITIONS = 8  # from which the scatter of a random search's conditions can be measured
_BATCH = 2**22  # values in one working array


class _Study(NamedTuple):
    """Runs as (cell, condition, seed), with a row of the design for each condition."""

    sample: Sample
    design: Design
    paired: bool
    sampled: bool  # whether the conditions are a list, as from a random search, and not a grid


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

    The model is log T = xβ + σε with normal ε, fitted by maximum likelihood to the gap in which
    each run learned, or to the time at which it was stopped; this is R's ``survreg`` with
    ``dist="lognormal"``. So the coefficient of ``log(lr)`` is an exponent, and that of a level is
    the logarithm of how many times longer it takes than the baseline.

    Intervals allow for unequal spreads (the HC2 sandwich [1]_ with Satterthwaite's degrees of
    freedom) and for labelled seeds that conditions share. Where censored runs call for it, σ
    follows the formula too, and a share of runs never learns (a mixture cure model [2]_): the
    coefficients are then those of the runs that do. The rules for these choices are ours.

    Parameters
    ----------
    times, dim, confidence_level
        As for `summarize`.
    formula
        A sum of terms, as in R: ``"log(lr) + optimizer"``, ``"log(lr) * log(width)"`` with their
        interaction, ``"log(lr) + I(log(lr) ** 2)"`` for an optimum. Names are coordinates of
        `times`, between backticks if they hold a slash or a space. Text is taken as levels, and so
        are numbers within ``C(...)``. Only arithmetic and a few functions are allowed.
    baseline
        For a setting with levels, the one that the others are set against; by default its first.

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
    >>> from plateaux import event_times
    >>> lr = xr.DataArray([0.1, 0.2, 0.4], {"lr": [0.1, 0.2, 0.4]})
    >>> optimizer = xr.DataArray([1.0, 0.25], {"optimizer": ["adam", "muon"]})
    >>> noise = xr.DataArray([80, 90, 110, 140], dims="seed")
    >>> fit = regress(event_times(optimizer * noise / lr), "log(lr) + optimizer")
    >>> fit["coefficient"].round(3).to_series().to_dict()
    {'Intercept': 4.631, 'log(lr)': -1.0, 'optimizer[T.muon]': -1.386}
    """
    alpha = error_rate(confidence_level)
    times = as_times(times)
    if dim == "seed" and dim not in times.dims and times["critical_time"].ndim:
        times = times.drop_vars(dim, errors="ignore").expand_dims(dim, -1)  # a run a condition
    parsed = Formula(formula, _settings(times))
    for name in baseline or {}:
        require_choice(name, "baseline", parsed.settings)
    used = {one for name in parsed.settings for one in times[name].dims}
    conditions = [one for one in times["critical_time"].dims if one in used and one != dim]
    cells, sample = sample_of(times, *map(str, conditions), dim)
    sizes = {one: times.sizes[one] for one in (*conditions, *used & {dim})}
    settings = {
        name: times[name].variable.set_dims(sizes).values.ravel() for name in parsed.settings
    }
    design = parsed.design(settings, baseline or {})
    study = _Study(
        sample.reshape(len(sample.event), len(design.matrix), -1),
        design,
        paired=dim not in used and seeds_pair(times, dim),
        sampled=any(name not in times.dims for name in parsed.settings),
    )
    found = _in_batches(study, _usable_conditions(study, settings), alpha)
    result = _labelled(found, cells, sizes, design.terms, alpha)
    _warn(found, design.terms)
    return finished(result, "regress", times, confidence_level, formula=formula)


def _settings(times: xr.Dataset) -> list[str]:
    dims = times["critical_time"].dims
    names = [name for name, one in times.variables.items() if set(one.dims) <= set(dims)]
    # What was found of a run is no setting, though it may share a name with one, as width does.
    results = {*with_role(Role.EVENT)} & {*times.data_vars} | {"last_time", "start_resolution"}
    return [str(name) for name in names if name not in results]


def _usable_conditions(study: _Study, settings: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the conditions that have runs. Each of them must have a value of every term."""
    matrix, terms = study.design
    usable = study.sample.n.sum(axis=0) > 0
    if not usable.any():
        raise ValueError("All the runs are missing, so there is nothing to fit.")
    if (undefined := usable & ~np.isfinite(matrix).all(axis=-1)).any():
        row = int(undefined.argmax())
        where = ", ".join(f"{name} = {values[row]}" for name, values in settings.items())
        term = terms[np.flatnonzero(~np.isfinite(matrix[row]))[-1]]
        raise ValueError(
            f"The formula has no value where {where}, as for {term!r}. Select the other runs, take "
            "the setting as levels with C(...), or move it as in log(x + 0.01)."
        )
    return usable


def _in_batches(study: _Study, usable: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    matrix, sample = study.design.matrix, study.sample
    if not usable.all():
        sample = sample.select(np.s_[:, usable])
    cells, conditions, seeds = sample.duration.shape
    size = max(_BATCH // (conditions * (seeds + matrix.shape[1])), 1)
    fitted = study._replace(design=Design(matrix.T.compress(usable, axis=1).T, study.design.terms))
    batches = [
        _fitted(fitted._replace(sample=sample.select(np.s_[start : start + size])), matrix, alpha)
        for start in range(0, cells, size)
    ]
    found = {name: np.concatenate([one[name] for one in batches]) for name in batches[0]}
    return found | {"n_missing": study.sample.duration[0].size - found["n_runs"]}


def _fitted(study: _Study, everywhere: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    bounds, diverged, design = (
        Bounds.of(study.sample),
        np.isinf(study.sample.duration),
        study.design,
    )
    fit = choose(bounds, design.matrix)
    sampled = study.sampled and len(design.matrix) >= len(design.terms) + _SPARE_CONDITIONS
    found = coefficients(bounds, fit, design.matrix, alpha, study.paired, sampled)
    p_value = lack_of_fit.p_value(bounds, fit, design.matrix, diverged)
    learned = bounds.learned.any(axis=(1, 2))
    return found._asdict() | {
        "lack_of_fit_p_value": np.where(learned, p_value, np.nan),
        "form": _forms(bounds, fit, design, diverged, p_value < lack_of_fit.REJECTED),
        "fitted_time": fitted_times(bounds, fit, design.matrix, everywhere),
        "spread": np.where(learned, np.exp(np.log(fit.sigma).mean(axis=-1)), np.nan),
        "n_runs": study.sample.n.sum(axis=-1),
        "n_never": np.sum(diverged | fit.never, axis=(1, 2)),
    }


def _forms(
    bounds: Bounds, fit: Chosen, design: Design, diverged: np.ndarray, rejected: np.ndarray
) -> np.ndarray:
    """Name the form along each continuous main effect; other terms have none."""
    found = np.full((len(rejected), len(design.terms)), "", dtype="U9")
    cells = np.flatnonzero(rejected)
    for index, (term, column) in enumerate(zip(design.terms, design.matrix.T, strict=True)):
        if ":" in term or not ((column > column.min()) & (column < column.max())).any():
            continue
        found[:, index] = "linear"
        if cells.size:
            chosen = (bounds.select(cells), fit.select(cells))
            found[cells, index] = forms(*chosen, design.matrix, index, diverged[cells])[0]
        if term.removeprefix("np.").startswith(("log(", "log2(", "log10(")) and "*" not in term:
            found[found[:, index] == "linear", index] = "power"
        else:  # time that is linear in the setting itself is no logarithm
            found[found[:, index] == "logarithm", index] = "curved"
    return found


def _labelled(
    found: Mapping[str, np.ndarray],
    cells: Cells,
    sizes: Mapping[Hashable, int],
    terms: list[str],
    alpha: float,
) -> xr.Dataset:
    method = "log-normal regression with sandwich limits"
    results: dict[str, Interval | np.ndarray] = {
        "coefficient": Interval(found["value"], found["lower"], found["upper"], 1 - alpha, method)
    }
    names = ("p_value", "form", "lack_of_fit_p_value", "spread", "n_runs", "n_never", "n_missing")
    results |= {name: found[name] for name in names}
    results["fitted_time"] = found["fitted_time"].reshape(-1, *sizes.values())
    along = {"fitted_time": list(sizes)}
    return cells.dataset(results, {"term": terms} | dict.fromkeys(sizes), along)


def _warn(found: Mapping[str, np.ndarray], terms: list[str]) -> None:
    def where(cells: np.ndarray) -> str:
        return f" in {cells.sum():,} of {cells.size:,} cells" if cells.size > 1 else ""

    if (undefined := np.isnan(found["value"])).any():
        names = [term for term, one in zip(terms, undefined.any(axis=0), strict=True) if one]
        warnings.warn(
            f"The runs do not determine {', '.join(names)}{where(undefined.any(axis=-1))}: too few "
            "of them learned, or other terms of the formula say the same.",
            stacklevel=4,
        )
    p_value = found["lack_of_fit_p_value"]
    rejected = p_value < lack_of_fit.REJECTED
    if np.fmin.reduce(p_value) * len(p_value) < lack_of_fit.REJECTED:  # not one of many by chance
        advice = [
            f"along {term} {text}"
            for term, seen in zip(terms, found["form"].T, strict=True)
            for form, text in _ADVICE.items()
            if form in seen
        ]
        if found["n_never"][rejected].any():
            advice.append("they leave out runs that never learn, whose share may vary")
        advice = advice or ["it may lack an interaction or a setting"]
        warnings.warn(
            f"The formula does not fit{where(rejected)} (p = {np.fmin.reduce(p_value):.2g}), so "
            f"its coefficients are only averages: {'; '.join(advice)}.",
            stacklevel=4,
        )


_ADVICE = {
    "optimum": "time has an optimum, so add its square within I(...)",
    "logarithm": "time changes as a logarithm, not as a power",
    "curved": "log time is curved",
}
