"""The values of one variable of a joined dataset, gathered from the sources that have it."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.io import blocks
from plateaux.variables import geometry

# The last digits of these depend on the machine's linear algebra, and on the order of its sums.
_ROUNDED = {*geometry.VARIABLES, "coherence", "displacement"}


class Contribution(NamedTuple):
    """What one source has of a variable."""

    source: str  # what to call it in a message
    values: xr.Variable  # repeated along the dimensions that it lacks
    positions: Mapping[Hashable, np.ndarray]  # where its labels are among the joined ones
    present: xr.Variable | None  # False for the runs that are holes in it
    read: Callable[[xr.Variable], np.ndarray]  # fetches a selection of `values`


class JoinedValues:
    """Contributions laid on a grid of `labels`. Reading cells on which two disagree is an error.

    `xarray.merge` does the same, but pads every source to the whole grid first, so that its cost
    grows with the square of their number.
    """

    def __init__(
        self, name: Hashable, labels: Mapping[Hashable, np.ndarray], parts: Sequence[Contribution]
    ) -> None:
        self.name, self.labels, self.parts = name, labels, parts
        self.sizes = {dim: len(own) for dim, own in labels.items()}
        dtypes = [part.values.dtype for part in parts]
        dtypes = [dtype if isinstance(dtype, np.dtype) else np.dtype(object) for dtype in dtypes]
        is_mixed = len({dtype.kind == "U" for dtype in dtypes}) > 1
        self.dtype = np.dtype(object) if is_mixed else np.result_type(*dtypes)
        self.fill = _fill(name, self.dtype)
        if self.dtype.kind in "iuU" and not self._holders(list(labels)).all():
            self.dtype = np.result_type(self.dtype, np.asarray(self.fill))
        # Only these dimensions can keep the sources apart.
        split = [d for d in labels if any(len(p.positions[d]) < self.sizes[d] for p in parts)]
        self.overlaps = bool((self._holders(split) > 1).any())

    def in_memory(self) -> np.ndarray:
        return self._read(tuple(slice(0, size) for size in self.sizes.values()))

    def as_dask(self, run_dims: Sequence[Hashable]) -> Any:
        """Return a Dask array, after reading the runs that are repeated, so a clash shows now."""
        block = blocks.block_shape(self.sizes, self.dtype.itemsize, blocks.BLOCK_BYTES)
        array = blocks.read_in_blocks(self._read, list(self.sizes.values()), self.dtype, block)
        cells = np.argwhere(self._holders(run_dims) > 1)
        axes = [list(self.sizes).index(dim) for dim in run_dims]
        shared = {tuple(index) for index in (cells // np.take(block, axes)).tolist()}
        for index in np.ndindex(array.numblocks):
            if tuple(index[axis] for axis in axes) in shared:
                self._read(
                    tuple(
                        slice(i * step, min((i + 1) * step, size))
                        for i, step, size in zip(index, block, array.shape, strict=True)
                    )
                )
        return array

    def _read(self, block: blocks.Block) -> np.ndarray:
        shape = [span.stop - span.start for span in block]
        joined = np.full(shape, 0 if self.dtype.kind in "iu" else self.fill, self.dtype)
        settled = np.zeros(shape, bool)  # by a source that really has the run
        for part, own, places in self._parts_in(block):
            values, where = self._take(part.values, own, part.read), _outer(places)
            if self.dtype.kind == "f" and not self.overlaps:  # Its gaps are NaN, like the holes.
                joined[where] = values
                continue
            recorded = sure = self._is_recorded(values)
            if part.present is not None and set(part.present.dims) <= set(self.sizes):
                sure = recorded & self._take(part.present, own, np.asarray)
            earlier, was_settled = joined[where], settled[where]
            if (repeated := sure & was_settled).any():
                differs = repeated & ~self._agree(values, earlier)
                if differs.any():
                    first = zip(block, places, np.argwhere(differs)[0], strict=True)
                    raise self._clash(part, [span.start + place[i] for span, place, i in first])
            joined[where] = np.where(sure | (recorded & ~was_settled), values, earlier)
            settled[where] = was_settled | sure
        return joined

    def _parts_in(
        self, block: blocks.Block
    ) -> Iterator[tuple[Contribution, dict[Hashable, np.ndarray], list[np.ndarray]]]:
        """Yield each source in `block`, which of its own cells lie there, and where they lie."""
        for part in self.parts:
            own, places = {}, []
            for dim, span in zip(self.sizes, block, strict=True):
                positions = part.positions[dim]
                (own[dim],) = np.nonzero((span.start <= positions) & (positions < span.stop))
                places.append(positions[own[dim]] - span.start)
            if all(len(positions) for positions in places):
                yield part, own, places

    def _holders(self, dims: Sequence[Hashable]) -> np.ndarray:
        """Count the sources that lie on each cell of `dims`."""
        count = np.zeros([self.sizes[dim] for dim in dims], np.int32)
        for part in self.parts:
            count[_outer([part.positions[dim] for dim in dims])] += 1
        return count

    def _take(
        self, variable: xr.Variable, own: Mapping[Hashable, np.ndarray], read: Callable
    ) -> np.ndarray:
        """Read a source's cells, ready to broadcast against the grid."""
        key = {dim: _as_slice(positions) for dim, positions in own.items()}
        taken = variable.isel(key, missing_dims="ignore")
        return xr.Variable(taken.dims, read(taken)).set_dims(tuple(self.sizes)).to_numpy()

    def _is_recorded(self, values: np.ndarray) -> np.ndarray:
        """NaN and empty text mean "not recorded", which another source may make up for."""
        if self.name == "diverged_at":  # Here NaN is a finding.
            return np.ones(values.shape, bool)
        return np.asarray(values != "" if values.dtype.kind == "U" else pd.notna(values))

    def _agree(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        if self.name in _ROUNDED and self.dtype.kind == "f":
            return np.isclose(one, other, rtol=1e-10, atol=1e-12, equal_nan=True)
        return (one == other) | (pd.isna(one) & pd.isna(other))

    def _clash(self, part: Contribution, cell: Sequence[int]) -> ValueError:
        at = list(zip(self.sizes, cell, strict=True))
        holders = (p.source for p in self.parts if all(i in p.positions[dim] for dim, i in at))
        where = ", ".join(f"{dim}={self.labels[dim][i]}" for dim, i in at)
        return ValueError(
            f"{self.name!r} differs between {next(holders)} and {part.source}"
            f"{f' at {where}' if where else ''}. If these are different runs, give them different "
            "seeds or a coordinate that tells them apart; if not, leave one out."
        )


def _fill(name: Hashable, dtype: np.dtype) -> Any:
    """Return what stands in a hole."""
    if name == "status" and dtype.kind in "UO":
        return "missing"
    return {"b": False, "U": "", "M": "NaT", "m": "NaT"}.get(dtype.kind, np.nan)


def _outer(positions: Sequence[np.ndarray]) -> tuple[Any, ...]:
    """Return the NumPy index of every combination of `positions`."""
    key = tuple(map(_as_slice, positions))
    return key if sum(not isinstance(k, slice) for k in key) <= 1 else np.ix_(*positions)


def _as_slice(positions: np.ndarray) -> Any:
    """Return consecutive positions as a slice, which is much quicker to index with."""
    if len(positions) and (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions
