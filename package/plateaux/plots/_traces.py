"""From labelled results to the plain lines that are drawn."""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis.events.matching import at_runs_of, selected_like
from plateaux.analysis.events.times import Times, as_times
from plateaux.plots._colours import Labels
from plateaux.plots._text import QUANTITY
from plateaux.validate import require_dim, require_dims
from plateaux.variables import CI_BOUNDS, CLOCKS, RUN_COORDINATES, Labelled, on_time, with_seeds

MOST_CONDITIONS = 500
_RUN_FACTS = (*RUN_COORDINATES, "critical_time", "target", "ci_bound")

Seeds = int | str | Sequence[Any] | None
Quantities = Mapping[str, tuple[xr.Dataset, str]]  # by label: a result, and a variable of it


class Trace(NamedTuple):
    """One condition's values along an axis."""

    labels: Labels
    x: np.ndarray
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    bound: np.ndarray  # true where `value` is only a bound on the estimate

    @property
    def empty(self) -> bool:
        return bool(np.isnan([self.value, self.lower, self.upper]).all())


def require_result(result: Any, name: str, maker: str, *others: str) -> xr.Dataset:
    """Refuse anything but a result with the variable `name`, its interval, and `others`."""
    if not isinstance(result, xr.Dataset):
        raise TypeError(f"Expected the Dataset that {maker} gives, not {type(result).__name__}.")
    for needed in (name, f"{name}_ci", *others):
        if needed not in result:
            raise ValueError(f"The data has no {needed!r}; plot the result of {maker}.")
    if "ci_bound" not in result.indexes or sorted(result.indexes["ci_bound"]) != list(CI_BOUNDS):
        raise ValueError("A plot needs both ends of each interval; select nothing along ci_bound.")
    return result


def is_estimate(data: Any) -> bool:
    return isinstance(data, xr.Dataset) and "estimate" in data


def curves_of(data: Any) -> xr.DataArray:
    """Return an array over time; of a dataset, its only variable or else ``loss``."""
    only = isinstance(data, xr.Dataset) and len(data) == 1
    curves = variable(data, str(next(iter(data))) if only else "loss")
    require_dim(curves, "time")
    return with_axis(with_seeds(curves), "time")


def variable(data: Any, name: str) -> xr.DataArray:
    """Return `data` itself if it is an array, or else its variable `name`, or its estimate."""
    if isinstance(data, xr.Dataset):
        name = "estimate" if is_estimate(data) else name
        if name not in data:
            raise ValueError(f"The data has no {name!r}; select one of {list(data)}.")
        data = data[name]
    if not isinstance(data, xr.DataArray):
        raise TypeError(f"Expected an xarray object with {name!r}, not {type(data).__name__}.")
    if data.dtype.kind not in "biuf":
        raise TypeError(f"{data.name!r} holds {data.dtype} values; only numbers can be plotted.")
    return on_time(data)


def choose_axis(data: xr.DataArray, along: str | None, usual: Sequence[str] = ()) -> str:
    """Return `along`, or else the dimension or single setting that best suits the x axis."""
    names = [str(name) for name in (*data.dims, *data.coords) if _is_axis(data, name)]
    if along is not None and along not in names:
        raise ValueError(f"The result has no {along!r} to plot along, only {sorted(set(names))}.")
    if not names:
        raise ValueError("The result is a single number; there is nothing to plot it along.")

    def rank(name: str) -> tuple[Any, ...]:
        place = usual.index(name) if name in usual else len(usual)
        return data[name].size == 1, place, data[name].dtype.kind not in "iuf", -data[name].size

    return along or min(names, key=rank)


def _is_axis(data: xr.DataArray, name: Hashable) -> bool:
    return name in data.dims or (data[name].ndim == 0 and name not in _RUN_FACTS)


def conditions(
    data: xr.DataArray, core: Collection[Hashable]
) -> Iterator[tuple[Labels, dict[Hashable, int]]]:
    """Yield the labels and the position of each combination of the dimensions not in `core`."""
    require_dims(data)
    sizes = {dim: size for dim, size in data.sizes.items() if dim not in core}
    if (count := math.prod(sizes.values())) > MOST_CONDITIONS:
        raise ValueError(
            f"A plot shows up to {MOST_CONDITIONS} conditions, and {sizes} make {count:,}; "
            "select some with .sel(...)."
        )
    fixed = {
        name: coordinate.item()
        for name, coordinate in data.coords.items()
        if name not in (*core, *data.dims) and _is_axis(data, name)
    }
    levels = {dim: data[dim].values.tolist() for dim in sizes}
    for index in np.ndindex(*sizes.values()):
        position = dict(zip(sizes, index, strict=True))
        yield {dim: levels[dim][i] for dim, i in position.items()} | fixed, position


def at(data: xr.DataArray, position: Mapping[Hashable, int]) -> np.ndarray:
    """Return the values at a position, which may name dimensions that `data` lacks."""
    return data.variable.isel(position, missing_dims="ignore").values


def with_axis(data: Labelled, along: str) -> Labelled:
    """Make `along` a dimension, rising if it holds numbers."""
    data = data if along in data.dims else data.expand_dims(along)
    labels = data[along].values
    unordered = labels.dtype.kind in "iuf" and (labels[1:] < labels[:-1]).any()
    return data.sortby(along) if unordered else data


def estimates(quantities: Quantities, along: str) -> list[Trace]:
    """Return a trace for each quantity and condition."""
    traces = []
    for label, (result, name) in quantities.items():
        choose_axis(result[name], along)
        arrays = [with_axis(array, along) for array in drawn_values(result, name)]
        x = arrays[0][along].values
        if along in CLOCKS:  # Times at which only other measures were logged would break the lines.
            logged = arrays[0].notnull().any([dim for dim in arrays[0].dims if dim != along]).values
            if logged.any():
                arrays, x = [array.isel({along: logged}) for array in arrays], x[logged]
        for labels, position in conditions(arrays[0], [along]):
            traces.append(Trace(labels | {QUANTITY: label}, x, *(at(a, position) for a in arrays)))
    return traces


def drawn_values(result: xr.Dataset, name: str) -> list[xr.DataArray]:
    """Return where a variable's points stand, their limits, and which of them are only bounds."""
    value = result[name].astype(float).compute()
    lower, upper = (result[f"{name}_ci"].sel(ci_bound=b, drop=True).compute() for b in CI_BOUNDS)
    least = 0 if name == "speedup" else -np.inf
    # An estimate beyond all that was seen stands at the end of the records, or at its one limit.
    shown = value.where(value != np.inf, result.get("horizon", lower)).where(value != least, upper)
    runs = result.get("n_runs", np.inf)
    if "horizon" in result and "n_diverged" in result:  # Never is not "not yet".
        never = (result["n_diverged"] == runs) & (value == np.inf)
        shown, lower = shown.where(~never, np.inf), lower.where(~never, np.inf)
    # An interval that rules out nothing, or rests on one run, would only cover the others.
    blank = (lower <= least) & (upper == np.inf)
    if name != "speedup":
        blank = blank | ((value < np.inf) & (runs <= 1))
        lower = lower.where((runs > 1) | (shown == np.inf))  # A lone bound keeps only its arrow.
    arrays = (shown, lower.where(~blank), upper.where(~blank), (shown != value) & value.notnull())
    return [array.transpose(*value.dims) for array in arrays]


def some_runs(data: xr.DataArray, seeds: Seeds) -> xr.DataArray:
    """Select the listed seeds, or the first so many."""
    if "seed" not in data.dims or seeds is None:
        return data
    data = _with_seed_labels(data)
    if isinstance(seeds, int | np.integer):
        if seeds < 1:
            raise ValueError(f"seeds={seeds} must be at least 1, or a list of seeds.")
        return data.isel(seed=slice(seeds))
    known, wanted = data["seed"].values.tolist(), np.atleast_1d(seeds).tolist()
    if unknown := [seed for seed in wanted if seed not in known]:
        raise ValueError(f"There is no seed {unknown[0]!r}; the first ones are {known[:5]}.")
    return data.isel(seed=[known.index(seed) for seed in wanted])


def single_runs(data: xr.DataArray, along: str, seeds: Seeds) -> list[Trace]:
    """Return a trace without an interval for each chosen run."""
    data = with_axis(some_runs(data, seeds), along).transpose(..., along).compute()
    x = data[along].values
    unknown = np.full(len(x), np.nan)
    return [
        Trace(labels, x, row.astype(float), unknown, unknown, np.zeros(len(x), bool))
        for labels, position in conditions(data, ["seed", along])
        for row in at(data, position).reshape(-1, len(x))
    ]


def given_estimates(results: Mapping[str, xr.Dataset | None]) -> Quantities:
    """Check results of `estimate`, of which all but the first may be left out."""
    return {
        label: (require_result(result, "estimate", "estimate"), "estimate")
        for index, (label, result) in enumerate(results.items())
        if result is not None or index == 0
    }


def critical_times(times: Times, curves: xr.DataArray, name: str = "critical_time") -> xr.DataArray:
    """Return the critical times, or another variable, of the runs of `curves` in their order."""
    critical = _with_seed_labels(as_times(times)[name])
    curves = _with_seed_labels(curves)
    kept = selected_like(curves, critical).dims
    if lacking := [dim for dim, size in curves.sizes.items() if size > 1 and dim not in kept]:
        raise ValueError(f"times is of one {lacking[0]!r} only; select it in the curves too.")
    critical = at_runs_of(critical, curves)
    others = set(critical.dims) - {*curves.dims, "transition", "threshold"}
    if extra := [dim for dim in others if critical.sizes[dim] > 1]:
        raise ValueError(f"times has the dimension {extra[0]!r}, unlike the curves; select one.")
    return critical


def _with_seed_labels(data: xr.DataArray) -> xr.DataArray:
    """Number seeds that have no labels, so that a choice of them still finds its times."""
    is_bare = "seed" in data.dims and "seed" not in data.coords
    return data.assign_coords(seed=np.arange(data.sizes["seed"])) if is_bare else data
