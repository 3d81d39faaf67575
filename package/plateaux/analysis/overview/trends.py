"""How time moves with numeric settings, and with the settings of a random search."""

import keyword
import math
import warnings
from typing import NamedTuple

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview.design import condition_dims
from plateaux.analysis.statistics.multiple_comparisons import holm

_SPARE_RUNS = 4  # that must have learned, beyond one for each coefficient
_MOST_COEFFICIENTS = 200
_MOST_LEVELS = 6  # of a searched setting that is text; with more it is rather a name
_TAKEN = ("term", "form", "coefficient", "spread")  # by the result of a regression
_CROWDED = 0.01  # a chance so low that failures are taken to crowd at one end of a setting
_NARROW, _WIDE = 1.2, 10  # ratios of a setting's highest value to its lowest


class _Term(NamedTuple):
    setting: str
    text: str  # in the formula
    scale: str  # "log", "linear" or "levels"
    values: np.ndarray  # distinct and sorted


class _Row(NamedTuple):
    """A coefficient, and the two values of its setting that its speed-up is between."""

    term: str
    setting: str
    scale: str
    start: str
    end: str
    span: float = 1  # by how much the term grows from `start` to `end`
    form: str = ""
    optimum: float = math.nan


def searched_settings(times: xr.Dataset) -> list[str]:
    """Return the settings that vary together along ``condition``, as in a random search."""
    along = [
        str(name)
        for name, values in times.coords.items()
        if values.dims == ("condition",) and name not in ("condition", "last_time")
    ]
    terms = (_term(name, times[name].values, searched=True) for name in along)
    found = [
        term.setting
        for term in terms
        if term.scale != "levels" or 1 < len(term.values) <= _MOST_LEVELS
    ]
    return found if len(along) > 1 and times.sizes["condition"] > 1 else []


def trends(times: xr.Dataset, compared: list[str], level: float, questions: int) -> xr.Dataset:
    """Regress log time on the settings, if some are numeric or searched.

    The result of `regress` keeps the terms that the findings speak of. Each also has its
    ``term_setting`` and ``term_scale``, the ``speedup`` from the value ``term_start`` to the value
    ``term_end``, any ``term_optimum``, and a ``verdict`` after Holm's adjustment over those terms.
    The error rate is shared out among so many `questions`, of which this is one.
    """
    searched, dims = searched_settings(times), condition_dims(times)
    names = [*searched, *(dim for dim in dims if not (searched and dim == "condition"))]
    terms = [_term(name, times[name].values, name in searched) for name in names]
    wanted = [
        term
        for term in terms
        if term.setting in searched or (term.setting in compared and term.scale == "log")
    ]
    size = 1 + sum(len(term.values) - 1 if term.scale == "levels" else 1 for term in terms)
    learned = int((times["critical_time"] < np.inf).sum())
    if not wanted or size > min(learned - _SPARE_RUNS, _MOST_COEFFICIENTS):
        return xr.Dataset()
    timed_again = set(times["critical_time"].squeeze().dims) - {*dims, "seed"}
    if timed_again or any("`" in name or name in _TAKEN for name in names):
        return xr.Dataset()

    times = times.squeeze([dim for dim in times.dims if dim not in (*dims, "seed")], drop=True)
    formula = [term.text for term in terms]
    fit = _regress(times, formula, level)
    if searched:
        wanted = [_where_runs_learn(term, times) for term in wanted]
        fit = _with_squares(fit, times, formula, wanted, level)
    rows = [row for term in wanted for row in _rows(fit, term, bool(searched))]
    return _judged(fit, rows, level, questions)


def _where_runs_learn(term: _Term, times: xr.Dataset) -> _Term:
    """Keep the values at which a run learned, so that no factor is claimed beyond them."""
    learned, setting = times["critical_time"] < np.inf, times[term.setting]
    values = np.unique(setting.values[learned.any(set(learned.dims) - set(setting.dims)).values])
    return term if term.scale == "levels" or len(values) < 2 else term._replace(values=values)


def _with_squares(
    fit: xr.Dataset, times: xr.Dataset, formula: list[str], terms: list[_Term], level: float
) -> xr.Dataset:
    """Add the square of each term with an optimum, which places that and sharpens the others.

    `regress` also sees an optimum where time falls until the runs fail, as at a high learning rate.
    The parabola then has no turn among the runs that learn, and the term keeps its slope.
    """
    slopes = [term for term in terms if term.scale != "levels"]
    bent = [term for term in slopes if _cell(fit, term.text)["form"] == "optimum"]
    while bent:
        curved = _regress(times, [*formula, *map(_square, bent)], level)
        turning = [term for term in bent if not math.isnan(_turning_point(curved, term))]
        if len(turning) == len(bent):
            return curved
        bent = turning
    return fit


def _ends(term: _Term) -> np.ndarray:
    """Return the lowest and the highest value of a term, on the scale of the regression."""
    ends = term.values[[0, -1]].astype(float)
    return np.log(ends) if term.scale == "log" else ends


def _turning_point(fit: xr.Dataset, term: _Term) -> float:
    """Log time b x + c x² turns at x = −b / 2c. Return NaN if that is beyond the term's values."""
    b, c = (float(_cell(fit, text)["coefficient"]) for text in (term.text, _square(term)))
    low, high = _ends(term)
    return -b / (2 * c) if c and low < -b / (2 * c) < high else math.nan


def split(times: xr.Dataset, setting: str) -> tuple[xr.Dataset, int] | None:
    """Group the trials of a search by one `setting`, each trial as one run of its group.

    A regression speaks only of the runs that learn. These groups show whether the setting decides
    if they do, or how far they get. Also return the number of groupings that this was chosen from.
    """
    # The seeds of a trial share all its settings, so only its first counts.
    trials = times.isel(seed=times["critical_time"].notnull().argmax("seed"))
    values, tried = times[setting].values, 1
    if values.dtype.kind in "iuf" and len(np.unique(values)) > 2:
        waiting = trials["critical_time"] == np.inf
        cut, tried = _cut(values, waiting.all(set(waiting.dims) - {"condition"}).values)
        groups = {f"≤ {cut:g}": values <= cut, f"> {cut:g}": values > cut}
    else:
        groups = {formatting.value(one): values == one for one in sorted(set(values.tolist()))}
    if not all(chosen.any() for chosen in groups.values()):
        return None
    trials = trials.reset_coords(["last_time"]).reset_coords(drop=True)
    trials = trials.drop_vars("condition", errors="ignore").rename(condition="seed")
    parts = [
        trials.isel(seed=chosen).assign_coords(seed=np.arange(chosen.sum()))
        for chosen in groups.values()
    ]
    labels = xr.DataArray(list(groups), dims=setting, name=setting)
    parts = [part.drop_vars(setting, errors="ignore") for part in parts]
    joined = xr.concat(parts, labels, join="outer", fill_value={"status": "missing"})
    joined["seed"].attrs["numbered"] = "by position"
    return joined.set_coords("last_time"), tried


def _cut(values: np.ndarray, failed: np.ndarray) -> tuple[float, int]:
    """Return where to part the trials, and the number of places that were tried.

    That is the median, unless the k trials that `failed` crowd among the k lowest or highest
    values. These places depend on k alone, so that allowing for their number keeps a test valid.
    """
    failed, values = failed[np.isfinite(values)], values[np.isfinite(values)]
    ordered, n, k = np.sort(values), len(values), int(failed.sum())
    median = formatting.significant(np.median(values))
    if not 0 < k < n:
        return median, 1

    def chance(cut: float) -> float:
        """That of the table of failures by side, as in Fisher's exact test."""
        below, seen = int((values <= cut).sum()), int(failed[values <= cut].sum())
        return math.comb(below, seen) * math.comb(n - below, k - seen) / math.comb(n, k)

    edges = (formatting.significant(ordered[i - 1 : i + 1].mean()) for i in (k, n - k))
    cuts = list(dict.fromkeys([median, *edges]))
    best = min(cuts, key=chance)
    return best if chance(best) < _CROWDED else median, len(cuts)


def _term(name: str, labels: np.ndarray, searched: bool) -> _Term:
    quoted = name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
    values = np.unique(labels if labels.dtype.kind in "iuf" else labels.astype(str))
    if values.dtype.kind in "iuf" and len(values) > 2 and np.isfinite(values).all():
        if _is_logarithmic(values):
            return _Term(name, f"log({quoted})", "log", values)
        if searched:
            return _Term(name, quoted, "linear", values)
    return _Term(name, quoted if labels.dtype.kind in "OU" else f"C({quoted})", "levels", values)


def _is_logarithmic(values: np.ndarray) -> bool:
    """Say whether an exponent suits a setting: it is positive, and not spread evenly from 0."""
    if not 0 < _NARROW * values[0] <= values[-1]:
        return False
    evenly = np.linspace(0, 1, len(values))
    linear, logarithmic = (np.corrcoef(x, evenly)[0, 1] for x in (values, np.log(values)))
    return values[-1] <= _WIDE * values[0] or logarithmic > linear


def _square(term: _Term) -> str:
    return f"I({term.text} ** 2)"


def _regress(times: xr.Dataset, formula: list[str], level: float) -> xr.Dataset:
    from plateaux.analysis.statistics.regression import regress  # Few studies need formulas.

    with warnings.catch_warnings(action="ignore"):  # The findings word a poor fit themselves.
        return regress(times, " + ".join(formula), confidence_level=level)


def _cell(fit: xr.Dataset, term: str) -> xr.Dataset:
    """Return the part of `fit` for a term of its formula, or an empty Dataset."""
    names = [name.replace("`", "") for name in fit["term"].values.tolist()]
    term = term.replace("`", "")
    return fit.isel(term=names.index(term)) if term in names else xr.Dataset()


def _rows(fit: xr.Dataset, term: _Term, searched: bool) -> list[_Row]:
    """Describe each coefficient of `term` by the two values that it sets against each other."""
    if term.scale == "levels":
        cells = {one: _cell(fit, f"{term.text}[T.{one}]") for one in term.values.tolist()}
        first = formatting.value(next(one for one, cell in cells.items() if not cell))
        return [
            _Row(cell["term"].item(), term.setting, term.scale, first, formatting.value(one))
            for one, cell in cells.items()
            if cell
        ]
    cell, square, (low, high) = _cell(fit, term.text), _cell(fit, _square(term)), _ends(term)
    ends = term.values[[0, -1]].astype(float)
    start, end = (f"{value:.3g}" if searched else formatting.value(value) for value in ends)
    form = "optimum" if square else cell["form"].item()
    if searched and not square and form == "optimum":  # The turn lies where runs fail.
        form = "curved"
    row = _Row(cell["term"].item(), term.setting, term.scale, start, end, high - low, form)
    if not (square and square["coefficient"] > 0):
        return [row]
    best = _turning_point(fit, term)  # Log time is c (x − best)² + constant.
    optimum = np.exp(best) if term.scale == "log" else best
    distance, worse_end = max((best - low, start), (high - best, end))
    row = row._replace(term=square["term"].item(), optimum=optimum, span=distance**2)
    return [row._replace(start=f"{optimum:.2g}", end=worse_end)]


def _judged(fit: xr.Dataset, rows: list[_Row], level: float, questions: int) -> xr.Dataset:
    """Keep the terms of `rows`, each with its speed-up exp(−coefficient × span) and its verdict."""
    result = fit.sel(term=[row.term for row in rows])
    result["form"] = "term", [row.form for row in rows]
    for name in ("setting", "scale", "start", "end", "optimum"):  # The prefix avoids users' names.
        result[f"term_{name}"] = "term", [getattr(row, name) for row in rows]
    span = xr.DataArray([row.span for row in rows], dims="term")
    adjusted = np.minimum(questions * holm(result["p_value"].values[None])[0], 1)
    way = np.where(result["coefficient"] < 0, "faster", "slower")
    no_slope = (result["form"] == "optimum") & result["term_optimum"].isnull()
    with np.errstate(over="ignore"):
        speedup = xr.apply_ufunc(np.exp, -result["coefficient"] * span)
        limits = xr.apply_ufunc(np.exp, -result["coefficient_ci"] * span)
    return result.assign(
        adjusted_p_value=("term", adjusted),
        verdict=("term", np.where((adjusted <= 1 - level) & ~no_slope, way, "open")),
        speedup=speedup.where(~no_slope),
        speedup_ci=limits.copy(data=limits.values[:, ::-1]),
        speedup_confidence=result["coefficient_confidence"],
    )
