"""Work through data that may be larger than memory, one piece at a time."""

from collections.abc import Callable, Collection, Hashable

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
    cuttable = [dim for dim in _largest(data).dims if dim not in whole and data.sizes[dim] > 1]
    excess = data.nbytes * growth / PIECE_BYTES
    if excess <= 1 or not cuttable:
        return function(data.compute())
    dim = cuttable[0]
    length = max(1, int(data.sizes[dim] / excess))
    results = [
        by_pieces(function, data.isel({dim: slice(i, i + length)}), whole=whole, growth=growth)
        for i in range(0, data.sizes[dim], length)
    ]
    return xr.concat(
        results, dim, data_vars="minimal", coords="minimal", compat="override", join="exact"
    )


def _largest(data: xr.Dataset | xr.DataArray) -> xr.DataArray:
    if isinstance(data, xr.DataArray):
        return data
    return max(data.data_vars.values(), key=lambda array: array.size)
