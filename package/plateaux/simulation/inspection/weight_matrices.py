"""Recorded weights, layer by layer."""

import re
from typing import Any

import numpy as np
import xarray as xr

from plateaux.simulation.inspection.networks import weights_at

_LABEL = re.compile(r"L(\d)\.([Wb])(?:\[([\d,]+)\])?")


def weight_matrices(runs: xr.Dataset, time: Any = None) -> xr.Dataset:
    """Return each layer's matrix as `W1`, `W2`, … and its biases as `b1`, `b2`, ….

    `W1` lies on (``unit1``, ``unit0``), where ``unit0`` is the input, so that ``W1·x`` is the first
    layer's field. A smaller network has NaN for what it lacks.

    Parameters
    ----------
    runs
        The result of a simulation.
    time
        None for the final weights, ``"all"`` for every recorded time, or one or more such times.

    Returns
    -------
    xarray.Dataset
        Over the dimensions of the runs. In a sweep of both kinds of bias, the shared one is
        ``b1_shared``.

    Examples
    --------
    >>> from plateaux import weight_matrices, simulate_patterns
    >>> layers = weight_matrices(simulate_patterns("xor", seeds=4, hidden_size=3))
    >>> dict(layers["W1"].sizes)
    {'hidden_size': 1, 'seed': 4, 'unit1': 3, 'unit0': 2}
    """
    weights = weights_at(runs, time)
    columns: dict[tuple[str, int], dict[tuple[int, ...], int]] = {}  # by block, then by position
    for column, label in enumerate(weights["parameter"].values):
        if (match := _LABEL.fullmatch(label)) is None:
            raise ValueError(f"{label!r} is no parameter of a simulated network.")
        position = tuple(map(int, match[3].split(","))) if match[3] else ()
        columns.setdefault((match[2], int(match[1])), {})[position] = column
    variables = {}
    for (kind, layer), found in columns.items():
        shared, name = found.pop((), None), f"{kind}{layer}"
        if shared is not None:
            variables[f"{name}_shared" if found else name] = weights.isel(
                parameter=shared, drop=True
            )
        if found:
            variables[name] = _block(weights, found, [f"unit{layer}", f"unit{layer - 1}"])
    result = xr.merge([array.rename(name) for name, array in variables.items()], join="outer")
    for name in variables:
        what = "weights" if name.startswith("W") else "biases"
        result[name].attrs = {"long_name": f"{what} of layer {name[1]}", "units": "1"}
    return result.drop_attrs(deep=False).assign_attrs(runs.attrs, source="weight_matrices")


def _block(weights: xr.DataArray, columns: dict[Any, int], dims: list[str]) -> xr.DataArray:
    positions = np.array(list(columns)).T
    index = np.full(positions.max(axis=1) + 1, -1)
    index[*positions] = list(columns.values())
    coords = {
        dim: (dim, np.arange(size), {"long_name": f"unit of layer {dim[-1]}"})
        for dim, size in zip(dims, index.shape, strict=False)
    }
    chosen = xr.DataArray(index, coords, list(coords))
    block = weights.drop_vars("parameter").isel(parameter=chosen)
    return block.where(chosen >= 0) if (index < 0).any() else block
