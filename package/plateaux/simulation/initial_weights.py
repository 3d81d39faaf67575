"""Put a user's initial weights on the labels of a study."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from plateaux.simulation.settings.checks import finite_array


def on_labels(given: Any, labels: Mapping[str, Any]) -> xr.Variable:
    """Return `given` on some dimensions of `labels`, in their order. The last is `parameter`."""
    if isinstance(given, xr.Dataset):
        raise TypeError('initial_weights must be one array, such as runs["final_weights"].')
    if isinstance(given, xr.DataArray):
        return _by_label(given, labels)
    parameters, shape = labels["parameter"], np.asarray(given, dtype=object).shape
    if shape not in [(len(parameters),), (len(labels["seed"]), len(parameters))]:
        raise ValueError(
            f"initial_weights has the shape {shape}; give {len(parameters)} values "
            f"({parameters[0]} to {parameters[-1]}), or a row of them a seed."
        )
    dims = ("seed", "parameter")[-len(shape) :]
    return xr.Variable(dims, finite_array("initial_weights", given))


def _by_label(given: xr.DataArray, labels: Mapping[str, Any]) -> xr.Variable:
    # Weights from one condition, such as one input type, may start any other.
    single = [dim for dim, size in given.sizes.items() if size == 1 and dim != "seed"]
    given = given.squeeze(single, drop=True)
    if "parameter" not in given.dims or not set(given.dims) <= {*labels} & {*given.indexes}:
        raise ValueError(
            f"initial_weights, on {list(given.dims)}, must cover the study's parameters, and may "
            f"have labels along {list(labels)[:-1]} as well; select one value of any other."
        )
    dims = [dim for dim in labels if dim in given.dims]
    # As in a result, where a batch size of 8 is text if it stands beside "full".
    labels = {dim: np.array(labels[dim]) for dim in dims}
    for dim in dims:
        if (lacking := given.indexes[dim].get_indexer_for(labels[dim]) < 0).any():
            raise ValueError(
                f"initial_weights must cover the study, but lacks "
                f"{dim}={labels[dim][lacking.argmax()]}; change one of the two."
            )
    given = given.sel({dim: list(labels[dim]) for dim in dims[:-1]}).transpose(*dims)
    if given.drop_sel(parameter=labels["parameter"]).notnull().any():
        raise ValueError(
            "initial_weights is of a larger network than the study's; use the same hidden_size "
            "and other settings of the network, or select the parameters to keep."
        )
    return xr.Variable(dims, given.sel(parameter=labels["parameter"]).values.astype(np.float64))
