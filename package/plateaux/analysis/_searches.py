"""The regression that suits a random search, in which no two conditions differ in one setting."""

import keyword

import numpy as np
import xarray as xr

_FEWEST_VALUES = 8  # of a lone numeric setting with one run at each
_RUNS_A_TERM = 3  # that have learned, below which a fit says little
_MOST_LEVELS = 6  # of a setting that is text; with more it is rather a name
_WIDE = 5  # a positive setting must span this factor to be searched on a logarithmic scale


def search_formula(times: xr.Dataset, dims: list[str]) -> str:
    """Return the formula of `regress` with a term for each setting; empty if this is no search."""
    along = [
        str(name)
        for name, values in times.coords.items()
        if values.dims == ("condition",) and name != "condition"
    ]
    lone_runs = times["critical_time"].count("seed").max() == 1
    if len(along) > 1 and "condition" in dims:
        settings = [*along, *(dim for dim in dims if dim != "condition")]
    elif lone_runs and any(_is_continuous(times[dim]) for dim in dims):
        settings = dims
    else:
        return ""
    terms = {term: size for name in settings for term, size in _term(name, times[name].values)}
    learned = int((times["critical_time"] < np.inf).sum())
    return " + ".join(terms) if learned >= _RUNS_A_TERM * (1 + sum(terms.values())) else ""


def _is_continuous(setting: xr.DataArray) -> bool:
    return setting.dtype.kind in "iuf" and setting.size >= _FEWEST_VALUES


def _term(name: str, values: np.ndarray) -> list[tuple[str, int]]:
    """Return the term of a setting with its number of coefficients, or nothing if it has none."""
    levels = len(set(values.tolist()))
    if levels < 2 or "`" in name:
        return []
    quoted = name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
    if values.dtype.kind not in "iuf":
        return [(quoted, levels - 1)] if levels <= _MOST_LEVELS else []
    if not np.isfinite(values).all():
        return []
    return [(f"log({quoted})" if _is_logarithmic(values) else quoted, 1)]


def _is_logarithmic(values: np.ndarray) -> bool:
    """Say whether the values span a wide range, and lie more evenly on a logarithmic scale."""
    if not 0 < _WIDE * values.min() <= values.max():
        return False
    evenly = np.linspace(0, 1, len(values))
    linear, logarithmic = (np.corrcoef(np.sort(x), evenly)[0, 1] for x in (values, np.log(values)))
    return logarithmic > linear
