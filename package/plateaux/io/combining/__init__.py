"""Join more seeds or more grid points, from several datasets or files, into one.

Each source is a *part*. `agreement` refuses parts of different studies. `imported` and `conditions`
bring the rest into one form, `labels` joins their coordinates into a grid, and `values` lays each
variable on it, reading from `files`.
"""

import functools
import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import xarray as xr

from plateaux import pieces
from plateaux.io.atomic import PathLike
from plateaux.io.blocks import as_dataset
from plateaux.io.combining.agreement import (
    Parts,
    common_attrs,
    joined_attrs,
    require_same_seedless,
    with_settings_as_attrs,
)
from plateaux.io.combining.conditions import along_one_condition
from plateaux.io.combining.files import Files
from plateaux.io.combining.imported import with_a_seed_each, with_exact_steps, with_seeds_counted_on
from plateaux.io.combining.labels import (
    PER_RUN,
    axes_within_runs,
    join_labels,
    joined_dims,
    with_settings_as_coords,
)
from plateaux.io.combining.values import Contribution, JoinedValues
from plateaux.variables import GIVEN, labelled, with_travelling_settings

__all__ = ["combine"]


class Recording(Protocol):
    """A `Recorder`, which lies in a later layer."""

    def to_dataset(self) -> xr.Dataset: ...


Source = xr.Dataset | xr.DataArray | Recording | PathLike

MOST_HOLES = 2_000_000


def combine(*sources: Source | Iterable[Source]) -> xr.Dataset:
    """Join runs, logs, times or curvature into one dataset over all their seeds and settings.

    A run that several sources hold counts once. A run that none holds is marked as missing: NaN
    in its numbers and its `last_time`, False in its flags, and ``"missing"`` as its `status`.
    A setting that is a coordinate of one source, even a scalar one, may be fixed in the others.
    Conditions that fill a quarter of their grid or less lie along one dimension, `condition`.

    Parameters
    ----------
    *sources
        Datasets, arrays, recorders or the paths of saved files; or one list of them.

    Returns
    -------
    xarray.Dataset
        Large curves of files and lazy datasets stay on disk, as Dask arrays, so that
        ``save(combine(...))`` needs little memory.
        ``.load()`` reads them, and ``.close()`` closes the files.

    Raises
    ------
    ValueError
        If fixed settings clash, if the runs learned different data, or if a repeated run differs.

    Examples
    --------
    >>> one = xr.Dataset({"loss": ("seed", [0.1, 0.2])}, {"seed": [0, 1], "r": 1.9})
    >>> other = xr.Dataset({"loss": ("seed", [0.3])}, {"seed": [0], "r": 2.0})
    >>> combine(one, other)["loss"].values
    array([[0.1, 0.2],
           [0.3, nan]])
    """
    files = Files()
    try:
        parts = {}
        for number, source in enumerate(_flattened(sources), 1):
            if not isinstance(source, str | os.PathLike):
                parts[f"dataset {number}"] = as_dataset(source)
            elif str(source) not in parts:
                parts[str(source)] = files.open(source)
        if not parts:
            raise ValueError("There is nothing to combine; give datasets or the paths of files.")
        joined = _join(parts, files)
    except BaseException:
        files.close()
        raise
    if any(variable.chunks for variable in joined.variables.values()):
        joined.set_close(files.close)
    else:
        files.close()
    return joined


def is_dataset_or_recorder(item: Any) -> bool:
    """Know a `Recorder` by its method, since its class lies in a later layer."""
    is_recorder = hasattr(item, "to_dataset") and not isinstance(item, xr.DataArray)
    return is_recorder or isinstance(item, xr.Dataset)


def _flattened(sources: Iterable[Any]) -> Iterator[Any]:
    for source in sources:
        if isinstance(source, Iterable) and not isinstance(source, str | xr.Dataset | xr.DataArray):
            yield from source.values() if isinstance(source, Mapping) else source
        else:
            yield source


def _join(parts: Parts, files: Files) -> xr.Dataset:
    parts = with_settings_as_coords(with_settings_as_attrs(parts))
    parts = with_exact_steps(with_a_seed_each(parts))
    attrs = joined_attrs(parts, varying={name for part in parts.values() for name in part.coords})
    require_same_seedless(parts)
    parts = along_one_condition(parts, joined_dims(parts))
    dims = joined_dims(parts)
    grid = _Grid(with_seeds_counted_on(parts, dims), dims, files)
    names = dict.fromkeys(name for part in parts.values() for name in part.variables)
    joined = xr.Dataset({name: grid.variable(name) for name in names}, attrs=attrs)
    joined = joined.set_coords({name for part in parts.values() for name in part.coords})
    for dim in dims:  # A setting that was fixed everywhere has not been described yet.
        if not any(dim in part.dims or part[dim].attrs for part in parts.values()):
            joined[dim].attrs = labelled(joined[dim])[dim].attrs
    if "last_time" in joined.coords and "settings" in joined["last_time"].attrs:
        return with_travelling_settings(joined)  # Those of the parts no longer hold.
    return joined


class _Grid:
    """The joined labels, and where each part lies among them."""

    def __init__(self, parts: Parts, dims: Sequence[Hashable], files: Files) -> None:
        self.parts, self.files, self.inner = parts, files, axes_within_runs(parts)
        self.labels: dict[Hashable, np.ndarray] = {}
        self.positions: dict[str, dict[Hashable, np.ndarray]] = {source: {} for source in parts}
        for dim in dims:
            self.labels[dim], positions = join_labels(parts, dim, dim in self.inner)
            for source, own in positions.items():
                self.positions[source][dim] = own
        self.run_dims = [dim for dim in dims if dim not in self.inner]
        self.present = {source: self._present(source) for source in parts}
        self._refuse_if_nearly_empty()

    def variable(self, name: Hashable) -> xr.Variable:
        """Join the variable `name` of all parts that have it."""
        own = {s: part.variables[name] for s, part in self.parts.items() if name in part.variables}
        attrs = common_attrs({source: variable.attrs for source, variable in own.items()}, of=name)
        if name in self.labels:
            return xr.Variable([name], self.labels[name], attrs)
        dims = self._dims(name, own)
        contributions = [
            Contribution(s, own[s], self.positions[s], self.present[s], self._reader(s))
            for s in own
        ]
        values = JoinedValues(name, {dim: self.labels[dim] for dim in dims}, contributions)
        n_bytes = math.prod(values.sizes.values()) * values.dtype.itemsize
        is_curve = not self.inner.isdisjoint(dims) and not self.inner.issuperset(dims)
        # Runs on unlike time grids can make the whole far larger than its parts.
        in_memory = sum(v.nbytes for s, v in own.items() if not _may_be_lazy(self.parts[s], v))
        if is_curve and n_bytes > max(pieces.PIECE_BYTES, 4 * in_memory):
            return xr.Variable(
                dims, values.as_dask([d for d in dims if d not in self.inner]), attrs
            )
        return xr.Variable(dims, values.in_memory(), attrs)

    def _reader(self, source: str) -> Callable[[xr.Variable], np.ndarray]:
        return functools.partial(self.files.read, self.parts[source].encoding.get("source", ""))

    def _dims(self, name: Hashable, own: Mapping[str, xr.Variable]) -> list[Hashable]:
        """Return the dimensions of a joined variable, from those that it has in each part.

        A value that may differ between runs also gets those that a part holds as a scalar label.
        With any such, the order is that of a simulation: conditions, seed, and the rest.
        """
        widest_first = sorted(own.values(), key=lambda variable: -variable.ndim)
        dims = dict.fromkeys(dim for variable in widest_first for dim in variable.dims)
        for source, variable in own.items():
            part = self.parts[source]
            selected = [dim for dim in self.run_dims if dim not in part.dims]
            if name in PER_RUN:  # on all of them, since `expand_dims` leaves coordinates alone
                dims |= dict.fromkeys(self.run_dims)
            elif "seed" in dims or name not in [*part.coords, *GIVEN]:
                dims |= dict.fromkeys(selected)
            elif "condition" in selected and name not in GIVEN and not variable.ndim:
                dims["condition"] = None
        for source, variable in own.items():
            if lacking := [dim for dim in dims if dim not in self.positions[source]]:
                raise ValueError(
                    f"{name!r} lies on {list(variable.dims)} in {source}, and elsewhere on "
                    f"{lacking} too; record them alike, or drop it with .drop_vars({name!r})."
                )
        if len(dims) == widest_first[0].ndim:
            return list(dims)
        order = [*next(iter(self.parts.values())).coords, *self.labels]
        conditions = sorted(set(dims) - self.inner - {"seed"}, key=order.index)
        return conditions + sorted(
            (d for d in dims if d not in conditions), key=lambda d: d != "seed"
        )

    def _present(self, source: str) -> xr.Variable | None:
        """Tell the runs of a part from its holes."""
        variables, read = self.parts[source].variables, self._reader(source)
        if "last_time" in variables:
            return xr.Variable(variables["last_time"].dims, read(variables["last_time"])).notnull()
        return variables["status"].compute() != "missing" if "status" in variables else None

    def _refuse_if_nearly_empty(self) -> None:
        sizes = {dim: len(self.labels[dim]) for dim in self.run_dims}
        held = sum(math.prod(len(own[dim]) for dim in sizes) for own in self.positions.values())
        if math.prod(sizes.values()) > max(MOST_HOLES + held, 4 * held):
            raise ValueError(
                f"These {held:,} runs would lie on an almost empty grid of {sizes}; "
                "combine only datasets that share most of their seeds or settings."
            )


def _may_be_lazy(part: xr.Dataset, variable: xr.Variable) -> bool:
    return bool(variable.chunks) or "source" in part.encoding | variable.encoding
