"""Arrays whose values are fetched only when xarray asks for them, without Dask."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing


class OnDemand(BackendArray):
    """An array that needs only a `shape`, a `dtype` and a way to `read`."""

    shape: tuple[int, ...]
    dtype: np.dtype

    def read(self, wanted: Sequence[np.ndarray]) -> np.ndarray:
        """Return the values at these positions along each axis: ascending, and at least one."""
        raise NotImplementedError

    def lazily(self) -> Any:
        """Return this array as the data of an xarray variable."""
        lazy: Any = indexing.LazilyIndexedArray(self)
        return indexing.CopyOnWriteArray(lazy)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._select
        )

    def _select(self, key: tuple[Any, ...]) -> np.ndarray:
        asked = [np.arange(size)[index] for index, size in zip(key, self.shape, strict=True)]
        shape = [index.size for index in asked if index.ndim]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        wanted = [_ascending(index.ravel()) for index in asked]
        values = np.asarray(self.read(wanted), self.dtype).reshape([len(i) for i in wanted])
        return picked(values, wanted, [index.ravel() for index in asked]).reshape(shape)


def _ascending(positions: np.ndarray) -> np.ndarray:
    return positions if (np.diff(positions) > 0).all() else np.unique(positions)


def picked(
    values: np.ndarray, held: Sequence[np.ndarray], wanted: Sequence[np.ndarray]
) -> np.ndarray:
    """From `values` at the ascending positions `held` along each axis, take those `wanted`."""
    for axis, (have, want) in enumerate(zip(held, wanted, strict=True)):
        if not np.array_equal(have, want):
            values = values.take(np.searchsorted(have, want), axis)
    return values


def as_slice(positions: np.ndarray) -> Any:
    """Return consecutive positions as a slice, which is much quicker to index with."""
    if len(positions) and (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions
