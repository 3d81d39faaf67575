"""Between labelled data and the plain rows that the statistics work on, and back."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import in_time_unit, time_unit
from plateaux.validate import require_dims, require_fraction
from plateaux.variables import CI_BOUNDS, fixed_settings, labelled, provenance

SLACK = 1e-12  # a p-value that equals the level must not miss it by rounding

_PREFIX = "result_"  # for a result whose name a setting of the study has taken


class Interval(NamedTuple):
    """Estimates, their limits, and the confidence level that each interval really has."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    confidence: np.ndarray | float
    method: str

    def where(self, keep: np.ndarray, other: Sequence[Any] = (np.nan,) * 4) -> "Interval":
        """Take the value, limits and level from `other` wherever `keep` is false."""
        own = (self.value, self.lower, self.upper, self.confidence)
        value, lower, upper, level = (np.where(keep, a, b) for a, b in zip(own, other, strict=True))
        return Interval(value, lower, upper, level, self.method)

    def unbounded_unless(self, keep: np.ndarray, alpha: Any, lowest: float = -np.inf) -> "Interval":
        """Open both limits wherever `keep` is false, as for a single run."""
        return self.where(keep, (self.value, lowest, np.inf, 1 - alpha))


def error_rate(confidence_level: float) -> float:
    """Check a confidence level, and return its α."""
    require_fraction(confidence_level, "confidence_level", 0.95)
    return 1 - confidence_level


def _require_distinct_runs(data: xr.DataArray, dim: Hashable) -> None:
    """Refuse repeated labels along `dim`: copies of a run would pass for more evidence."""
    index = data.xindexes.get(dim)
    if index is None or (labels := index.to_pandas_index()).is_unique:
        return
    raise ValueError(
        f"The label {labels[labels.duplicated()].tolist()[0]!r} is repeated along {dim!r}, so "
        f"{len(labels)} runs may be only {labels.nunique()}. Keep one of each with "
        f"drop_duplicates({dim!r}) or, if they are different runs, give them labels of their own."
    )


def result_name(result: xr.Dataset, name: str) -> str:
    """Return what the variable `name` is called in `result`, where a setting may have its name."""
    return _PREFIX + name if name in result.coords or name in result.dims else name


class Cells:
    """The cells of `data`: every combination of the dimensions that are not in `core`."""

    def __init__(self, data: xr.DataArray, *core: Hashable) -> None:
        self.core = {dim: data.sizes[dim] for dim in core}
        self.sizes = {dim: size for dim, size in data.sizes.items() if dim not in core}
        self.data = data
        require_dims(data)
        if core:
            _require_distinct_runs(data, core[-1])

    def rows(self, variable: xr.Variable) -> np.ndarray:
        """Return the values with one cell in each row, and the core dimensions last."""
        sizes = self.sizes | self.core
        if variable.dims != tuple(sizes):
            variable = variable.set_dims(sizes)
        return np.ascontiguousarray(variable.values).reshape(-1, *self.core.values())

    def dataset(
        self,
        results: Mapping[str, Interval | np.ndarray],
        along: Mapping[Any, Any] | None = None,
        axes: Mapping[str, Sequence[Hashable]] = {},
    ) -> xr.Dataset:
        """Label results that have a row for each cell, and perhaps further axes `along`.

        A result has the first of those axes, unless `axes` names its own.
        """
        along = along or {}
        kept = {*self.sizes, *along}
        coords = {k: v for k, v in self.data.coords.variables.items() if set(v.dims) <= kept}
        coords |= {dim: labels for dim, labels in along.items() if labels is not None}
        variables = {}
        for name, result in results.items():
            values = result.value if isinstance(result, Interval) else result
            extra = dict(zip(axes.get(name, along), values.shape[1:], strict=False))
            if name in coords or name in self.sizes:
                name = _PREFIX + name
            dims, shape = (*self.sizes, *extra), (*self.sizes.values(), *extra.values())
            if not isinstance(result, Interval):
                variables[name] = xr.Variable(dims, values.reshape(shape))
                continue
            attrs = {"method": result.method}
            limits = np.stack([result.lower, result.upper], axis=-1).reshape(*shape, 2)
            level = np.where(np.isnan(result.lower), np.nan, np.round(result.confidence, 12))
            variables[name] = xr.Variable(dims, values.reshape(shape), attrs)
            variables[f"{name}_ci"] = xr.Variable((*dims, "ci_bound"), limits, attrs)
            variables[f"{name}_confidence"] = xr.Variable(dims, level.reshape(shape))
        return xr.Dataset(variables, coords | {"ci_bound": list(CI_BOUNDS)})


def finished(
    result: xr.Dataset, source: str, data: xr.Dataset | xr.DataArray, level: float, **attrs: Any
) -> xr.Dataset:
    """Add the attributes: where the result came from, and the lowest level of each interval."""
    result.attrs = provenance(source, fixed_settings(data)) | {"confidence_level": level} | attrs
    if unit := time_unit(data):
        result.attrs["time_unit"] = unit
    for name, levels in result.variables.items():
        estimated = str(name).removesuffix("_confidence")
        if estimated != name:
            lowest = float(np.fmin.reduce(levels.values, axis=None, initial=level))
            for key in (estimated, f"{estimated}_ci"):
                result.variables[key].attrs["confidence_level"] = lowest
    for name, variable in result.variables.items():
        if str(name).startswith(_PREFIX):
            plain = labelled(xr.DataArray(0, name=str(name).removeprefix(_PREFIX)))
            variable.attrs = plain.attrs | variable.attrs
    return in_time_unit(result, unit)
