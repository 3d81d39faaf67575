"""One variable of a joined dataset, stitched from its parts whenever it is read."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from plateaux import pieces
from plateaux.io._layout import WITHIN_RUN, block_shape, blocks
from plateaux.io._lazy import OnDemand, as_slice


class Patch(NamedTuple):
    source: str  # What to call it in a message.
    values: xr.Variable  # Repeated along the dimensions that it lacks.
    positions: Mapping[Hashable, np.ndarray]  # Where its labels are among the joined ones.
    present: xr.Variable | None  # False for the runs that are holes in it.


class Patchwork(OnDemand):
    """Patches laid on a grid of `labels`. Reading cells on which two disagree is an error."""

    def __init__(
        self, name: Hashable, labels: Mapping[Hashable, np.ndarray], patches: Sequence[Patch]
    ) -> None:
        self.name, self.labels, self.patches = name, labels, patches
        self.dims = tuple(labels)
        self.shape = tuple(map(len, labels.values()))
        dtypes = [patch.values.dtype for patch in patches]
        dtypes = [dtype if isinstance(dtype, np.dtype) else np.dtype(object) for dtype in dtypes]
        is_mixed = len({dtype.kind == "U" for dtype in dtypes}) > 1
        self.dtype = np.dtype(object) if is_mixed else np.result_type(*dtypes)
        self.fill = _fill(name, self.dtype)
        if self.dtype.kind in "iuU" and not self._coverage(self.dims).all():
            self.dtype = np.result_type(self.dtype, np.asarray(self.fill))

    def read(self, wanted: Sequence[np.ndarray]) -> np.ndarray:
        shape = tuple(map(len, wanted))
        joined = np.full(shape, 0 if self.dtype.kind in "iu" else self.fill, self.dtype)
        settled = np.zeros(shape, bool)
        for patch in self.patches:
            overlap = _overlap([patch.positions[dim] for dim in self.dims], wanted)
            if overlap is None:
                continue
            inside, places = overlap
            values, where = self._take(patch.values, inside), _outer(places)
            known = self._is_known(values)
            sure = known
            if patch.present is not None and set(patch.present.dims) <= set(self.dims):
                sure = known & self._take(patch.present, inside)
            old, was_settled = joined[where], settled[where]
            if (repeated := sure & was_settled).any():
                differs = repeated & (values != old) & ~(pd.isna(values) & pd.isna(old))
                if differs.any():
                    cell = np.argwhere(differs)[0]
                    raise self._clash(patch, [wanted[i][places[i][c]] for i, c in enumerate(cell)])
            joined[where] = np.where(sure | (known & ~was_settled), values, old)
            settled[where] = was_settled | sure
        return joined

    def check_repeats(self) -> None:
        """Read the runs that several patches hold, in pieces, so that a clash shows now."""
        dims = [dim for dim in self.dims if dim not in WITHIN_RUN]
        repeated = self._coverage(dims) > 1
        if repeated.any():
            cells = dict(zip(dims, map(np.unique, repeated.nonzero() if dims else []), strict=True))
            shared = xr.Variable(self.dims, self.lazily()).isel(cells)
            for block in blocks(shared.shape, block_shape(shared, pieces.PIECE_BYTES)):
                shared[block].to_numpy()

    def _coverage(self, dims: Sequence[Hashable]) -> np.ndarray:
        """Count the patches that lie on each cell of `dims`."""
        count = np.zeros([len(self.labels[dim]) for dim in dims], np.int32)
        for patch in self.patches:
            count[_outer([patch.positions[dim] for dim in dims])] += 1
        return count

    def _take(self, variable: xr.Variable, inside: Sequence[np.ndarray]) -> np.ndarray:
        """Read a patch's cells, ready to broadcast against the grid."""
        key = dict(zip(self.dims, map(as_slice, inside), strict=True))
        taken = variable.isel(key, missing_dims="ignore")
        return xr.Variable(taken.dims, taken.to_numpy()).set_dims(self.dims).to_numpy()

    def _is_known(self, values: np.ndarray) -> np.ndarray:
        """NaN and empty text mean "not recorded", which another patch may make up for."""
        if self.name == "diverged_at":  # Here NaN is a finding.
            return np.ones(values.shape, bool)
        return np.asarray(values != "" if values.dtype.kind == "U" else pd.notna(values))

    def _clash(self, patch: Patch, cell: Sequence[int]) -> ValueError:
        at = list(zip(self.dims, cell, strict=True))
        holders = (p.source for p in self.patches if all(i in p.positions[dim] for dim, i in at))
        where = ", ".join(f"{dim}={self.labels[dim][i]}" for dim, i in at)
        return ValueError(
            f"{self.name!r} differs between {next(holders)} and {patch.source}"
            f"{f' at {where}' if where else ''}. If these are different runs, give them different "
            "seeds or a coordinate that tells them apart; if not, leave one out."
        )


def _fill(name: Hashable, dtype: np.dtype) -> Any:
    """Return what stands in a hole."""
    if name == "status" and dtype.kind in "UO":
        return "missing"
    return {"b": False, "U": "", "M": "NaT", "m": "NaT"}.get(dtype.kind, np.nan)


def _overlap(
    positions: Sequence[np.ndarray], wanted: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], list[np.ndarray]] | None:
    """Return, for each axis, which of `positions` are wanted, and their places in `wanted`."""
    inside, places = [], []
    for held, asked in zip(positions, wanted, strict=True):
        place = np.searchsorted(asked, held)
        (hits,) = np.nonzero(asked.take(place, mode="clip") == held)
        if not len(hits):
            return None
        inside.append(hits)
        places.append(place[hits])
    return inside, places


def _outer(positions: Sequence[np.ndarray]) -> tuple[Any, ...]:
    """Return the NumPy index of every combination of `positions`."""
    key = tuple(map(as_slice, positions))
    return key if sum(not isinstance(k, slice) for k in key) <= 1 else np.ix_(*positions)
