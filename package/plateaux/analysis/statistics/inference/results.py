"""Between labelled data and the plain rows that the statistics work on, and back."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux.validate import require_dims, require_fraction
from plateaux.variables import CI_BOUNDS, fixed_settings, labelled, provenance


class Interval(NamedTuple):
    """Estimates, their limits, and the confidence level that each interval really has."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    confidence: np.ndarray | float
    method: str

    def where(self, keep: np.ndarray, other: Sequence[Any] = (np.nan,) * 4) -> "Interval":
        """Take the value, limits and level from `other` wherever `keep` is false."""
        value, lower, upper, level = (np.where(keep, self[i], other[i]) for i in range(4))
        return Interval(value, lower, upper, level, self.method)


def error_rate(confidence_level: float) -> float:
    require_fraction(confidence_level, "confidence_level", 0.95)
    return 1 - confidence_level


class Cells:
    """The cells of `data`: every combination of the dimensions that are not in `core`."""

    def __init__(self, data: xr.DataArray, *core: Hashable) -> None:
        self.core = {dim: data.sizes[dim] for dim in core}
        self.sizes = {dim: size for dim, size in data.sizes.items() if dim not in core}
        self.data = data
        require_dims(data)

    def rows(self, variable: xr.Variable) -> np.ndarray:
        """Return the values with one cell in each row, and the core dimensions last."""
        sizes = self.sizes | self.core
        if variable.dims != tuple(sizes):
            variable = variable.set_dims(sizes)
        return np.ascontiguousarray(variable.values).reshape(-1, *self.core.values())

    def dataset(
        self, results: Mapping[str, Interval | np.ndarray], along: Mapping[Any, Any] | None = None
    ) -> xr.Dataset:
        """Label results that have a row for each cell, and perhaps a further axis `along`."""
        along = along or {}
        variables = {}
        for name, result in results.items():
            values = result.value if isinstance(result, Interval) else result
            extra = dict(zip(along, values.shape[1:], strict=False))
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
        kept = {*self.sizes, *along}
        coords = {k: v for k, v in self.data.coords.variables.items() if set(v.dims) <= kept}
        coords |= {dim: labels for dim, labels in along.items() if labels is not None}
        if taken := sorted(map(str, variables.keys() & {*coords, *self.sizes})):
            raise ValueError(
                f"The data has a coordinate {taken[0]!r}, which is also the name of a result; "
                f"give it another, as in rename({taken[0]}='{taken[0]}_setting')."
            )
        return xr.Dataset(variables, coords | {"ci_bound": list(CI_BOUNDS)})


def finished(
    result: xr.Dataset, source: str, data: xr.Dataset | xr.DataArray, level: float, **attrs: Any
) -> xr.Dataset:
    """Add the attributes: where the result came from, and the lowest level of each interval."""
    result.attrs = provenance(source, fixed_settings(data)) | {"confidence_level": level} | attrs
    for name, levels in result.variables.items():
        estimated = str(name).removesuffix("_confidence")
        if estimated != name:
            lowest = float(np.fmin.reduce(levels.values, axis=None, initial=level))
            for key in (estimated, f"{estimated}_ci"):
                result.variables[key].attrs["confidence_level"] = lowest
    return labelled(result)
