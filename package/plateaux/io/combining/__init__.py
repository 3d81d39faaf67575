"""Join more seeds or more grid points, from several datasets or files, into one."""

import math
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import xarray as xr

from plateaux import pieces
from plateaux.io._layout import WITHIN_RUN, as_dataset, depth
from plateaux.io.atomic import PathLike
from plateaux.io.combining.agreement import Parts, common_attrs, joined_attrs, require_same_seedless
from plateaux.io.combining.imported import with_exact_steps, with_seeds_counted_on
from plateaux.io.combining.labels import PER_RUN, join_labels, joined_dims, with_settings_as_coords
from plateaux.io.combining.patchwork import Patch, Patchwork
from plateaux.io.netcdf import load
from plateaux.variables import GIVEN, labelled, with_travelling_settings

__all__ = ["combine"]

Source = xr.Dataset | xr.DataArray | PathLike

MOST_HOLES = 2_000_000


def combine(*sources: Source | Iterable[Source]) -> xr.Dataset:
    """Join runs, logs, times or curvature into one dataset over all their seeds and settings.

    A run that several sources hold counts once. A run that none holds is marked as missing: NaN
    in its numbers and its `last_time`, False in its flags, and ``"missing"`` as its `status`.
    A setting that is a coordinate of one source, even a scalar one, may be fixed in the others.

    Parameters
    ----------
    *sources
        Datasets, arrays or the paths of saved files; or one list of them.

    Returns
    -------
    xarray.Dataset
        With the curves of files and lazy datasets still on disk, so that ``save(combine(...))``
        needs little memory. ``.load()`` reads them, and ``.close()`` closes the files.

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
    with ExitStack() as files:
        parts = {}
        for number, source in enumerate(_flattened(sources), 1):
            if isinstance(source, str | os.PathLike):
                parts[str(source)] = files.enter_context(load(source, lazy=True))
            else:
                parts[f"dataset {number}"] = as_dataset(source)
        if not parts:
            raise ValueError("There is nothing to combine; give datasets or the paths of files.")
        joined = _join(parts)
        joined.set_close(_Closing(files.pop_all()))
    return joined


class _Closing:
    """Closes the files of a joined dataset, and does not keep it from being pickled."""

    def __init__(self, files: ExitStack | None = None) -> None:
        self.files = files or ExitStack()

    def __call__(self) -> None:
        self.files.close()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Closing, ()


def _flattened(sources: Iterable[Any]) -> Iterator[Any]:
    for source in sources:
        if isinstance(source, Iterable) and not isinstance(source, str | xr.Dataset | xr.DataArray):
            yield from source.values() if isinstance(source, Mapping) else source
        else:
            yield source


def _join(parts: Parts) -> xr.Dataset:
    parts = with_exact_steps(with_settings_as_coords(parts))
    coords = list(dict.fromkeys(name for part in parts.values() for name in part.coords))
    attrs = joined_attrs(parts, varying=coords)
    require_same_seedless(parts)
    dims = joined_dims(parts)
    grid = _Grid(with_seeds_counted_on(parts, dims), dims)
    variables = {
        name: grid.variable(name)
        for name in dict.fromkeys(name for part in parts.values() for name in part.variables)
    }
    joined = xr.Dataset(variables, attrs=attrs).set_coords(coords)
    for dim in dims:  # A setting that was fixed everywhere has not been described yet.
        if not any(dim in part.dims or part[dim].attrs for part in parts.values()):
            joined[dim].attrs = labelled(joined[dim])[dim].attrs
    return with_travelling_settings(joined)


class _Grid:
    """The joined labels, and where each part lies among them."""

    def __init__(self, parts: Parts, dims: Sequence[Hashable]) -> None:
        self.parts = parts
        self.labels: dict[Hashable, np.ndarray] = {}
        self.positions: dict[str, dict[Hashable, np.ndarray]] = {source: {} for source in parts}
        for dim in dims:
            self.labels[dim], positions = join_labels(parts, dim)
            for source, own in positions.items():
                self.positions[source][dim] = own
        self.present = {source: _present(part) for source, part in parts.items()}
        self._refuse_if_nearly_empty()

    def variable(self, name: Hashable) -> xr.Variable:
        """Join the variable `name` of all parts that have it."""
        own = {s: part.variables[name] for s, part in self.parts.items() if name in part.variables}
        attrs = common_attrs({source: variable.attrs for source, variable in own.items()}, of=name)
        if name in self.labels:
            return xr.Variable([name], self.labels[name], attrs)
        dims = self._dims(name, own)
        patches = [Patch(s, own[s], self.positions[s], self.present[s]) for s in own]
        patchwork = Patchwork(name, {dim: self.labels[dim] for dim in dims}, patches)
        variable = xr.Variable(dims, patchwork.lazily(), attrs)
        is_curve = not WITHIN_RUN.isdisjoint(dims) and not WITHIN_RUN.issuperset(dims)
        on_disk = not all(part._in_memory for part in own.values())
        # Runs on unlike time grids can make the whole far larger than its parts.
        swollen = variable.nbytes > 4 * max(pieces.PIECE_BYTES, sum(v.nbytes for v in own.values()))
        if (is_curve and on_disk) or swollen:
            patchwork.check_repeats()
            return variable
        return variable.load()

    def _dims(self, name: Hashable, own: Mapping[str, xr.Variable]) -> list[Hashable]:
        widest_first = sorted(own.values(), key=lambda variable: -variable.ndim)
        dims = dict.fromkeys(dim for variable in widest_first for dim in variable.dims)
        for source, variable in own.items():
            part = self.parts[source]
            selected = [dim for dim in self.labels if dim not in WITHIN_RUN | set(part.dims)]
            if name in PER_RUN or "seed" in dims or name not in [*part.coords, *GIVEN]:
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
        order = list(next(iter(self.parts.values())).coords)
        return sorted(dims, key=lambda d: (depth(d), 0 if depth(d) else order.index(d)))

    def _refuse_if_nearly_empty(self) -> None:
        sizes = {dim: len(labels) for dim, labels in self.labels.items() if dim not in WITHIN_RUN}
        held = sum(math.prod(len(own[dim]) for dim in sizes) for own in self.positions.values())
        if math.prod(sizes.values()) > max(MOST_HOLES + held, 4 * held):
            raise ValueError(
                f"These {held:,} runs would lie on an almost empty grid of {sizes}; "
                "combine only datasets that share most of their seeds or settings."
            )


def _present(part: xr.Dataset) -> xr.Variable | None:
    """Tell the runs of `part` from its holes."""
    if "last_time" in part.variables:
        return part.variables["last_time"].compute().notnull()
    if "status" in part.variables:
        return part.variables["status"].compute() != "missing"
    return None
