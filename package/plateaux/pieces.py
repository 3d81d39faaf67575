"""Work through data that may be larger than memory, one piece at a time."""

from collections.abc import Callable, Collection, Hashable, Iterator

import xarray as xr

from plateaux.variables import Labelled

PIECE_BYTES = 32 * 2**20


def by_pieces(
    function: Callable[[Labelled], xr.Dataset],
    data: Labelled,
    *,
    whole: Collection[Hashable],
    growth: float = 1,
) -> xr.Dataset:
    """Apply `function` to pieces of `data` that fit in memory, and join the results.

    `data` may be in memory, lazily read from a file, or backed by Dask. The dimensions in `whole`
    are never cut; `function` must pass all others through. `growth` says how many times larger
    than its input the function's working memory is.
    """
    dim, parts = _cut(data, whole, growth)
    if dim is None:
        return function(data.compute())
    results = [by_pieces(function, part, whole=whole, growth=growth) for part in parts]
    return xr.concat(
        results, dim, data_vars="minimal", coords="minimal", compat="override", join="exact"
    )


def each_piece(data: Labelled, *, whole: Collection[Hashable], growth: float) -> Iterator[Labelled]:
    """Yield the pieces that `by_pieces` works on, in memory and in row-major order."""
    dim, parts = _cut(data, whole, growth)
    if dim is None:
        yield data.compute()
    for part in parts:
        yield from each_piece(part, whole=whole, growth=growth)


def _cut(
    data: Labelled, whole: Collection[Hashable], growth: float
) -> tuple[Hashable | None, list[Labelled]]:
    """Return the first dimension that may be cut, and the parts; or None if no cut is needed."""
    cuttable = [dim for dim in _largest(data).dims if dim not in whole and data.sizes[dim] > 1]
    excess = data.nbytes * growth / PIECE_BYTES
    if excess <= 1 or not cuttable:
        return None, []
    dim = cuttable[0]
    length = max(1, int(data.sizes[dim] / excess))
    return dim, [data.isel({dim: slice(i, i + length)}) for i in range(0, data.sizes[dim], length)]


def _largest(data: xr.Dataset | xr.DataArray) -> xr.DataArray:
    if isinstance(data, xr.DataArray):
        return data
    return max(data.data_vars.values(), key=lambda array: array.size)
