"""Where runs start: random weights for each seed, or the user's own."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from plateaux.kernels import randomness
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.normals import normals
from plateaux.simulation.conditions import Condition
from plateaux.simulation.settings.checks import finite_array
from plateaux.simulation.settings.network import MOST_HIDDEN_LAYERS

# A weight's position in its seed's random stream is its index in an array of this shape: (layer,
# matrix or bias, unit, input). Each further thousand units or inputs has another such array.
_STREAM_SHAPE = (MOST_HIDDEN_LAYERS + 1, 2, 1000, 1000)


def first_weights(conditions: Sequence[Condition], seeds: np.ndarray) -> np.ndarray:
    """Return the initial weights, as (run, parameter), of runs that share a network's shape."""
    first, scales = conditions[0], np.array([one.network.init_scale for one in conditions])
    architecture = first.architecture
    weights = scales[:, None] * _random_weights(architecture, seeds, first.network.init)
    if first.runs_in_lanes:  # Those problems take the weights as they are drawn.
        return weights
    for condition, seed, own in zip(conditions, seeds.tolist(), weights, strict=True):
        matrices = _matrices_in(own, architecture)
        condition.problem.adjust_first_weights(matrices, condition.network, seed)
        if condition.optimizer.constraint == "sphere":
            matrices[0] /= np.sqrt(np.square(matrices[0]).sum(axis=1, keepdims=True))
    return weights


def _random_weights(architecture: Architecture, seeds: np.ndarray, init: str) -> np.ndarray:
    """Return (seed, parameter) weights of scale 1.

    A weight is drawn by its place in the network, so that networks of different sizes or kinds of
    bias agree in the weights that they have in common.
    """
    keys = randomness.stream_keys(seeds, randomness.Purpose.WEIGHTS)[:, None]
    positions, fan_in = _stream_positions(architecture)
    if init == "normal":
        return normals(keys, positions)
    weights = 2 * randomness.uniform(keys, positions) - 1
    return weights / np.sqrt(fan_in) if init == "fan_in" else weights


@functools.lru_cache(maxsize=16)
def _stream_positions(architecture: Architecture) -> tuple[np.ndarray, np.ndarray]:
    """Return each parameter's position in a seed's stream, and the inputs of its layer."""
    positions, fan_in = [], []
    for block in architecture.blocks:
        thousands, rest = np.divmod(np.indices((block.units, block.inputs)).reshape(2, -1), 1000)
        position = np.ravel_multi_index((block.layer, int(block.is_bias), *rest), _STREAM_SHAPE)
        positions.append(position + np.prod(_STREAM_SHAPE) * (thousands[0] * 1000 + thousands[1]))
        fan_in.append(np.full(len(position), architecture.sizes[block.layer]))
    return np.concatenate(positions), np.concatenate(fan_in)


def _matrices_in(weights: np.ndarray, architecture: Architecture) -> list[np.ndarray]:
    """Return each layer's matrix, as (unit, input), as a view of one network's parameters."""
    ends = np.cumsum([block.units * block.inputs for block in architecture.blocks])
    blocks = zip(architecture.blocks, np.split(weights, ends[:-1]), strict=True)
    return [part.reshape(block.units, block.inputs) for block, part in blocks if not block.is_bias]


def on_labels(given: Any, labels: Mapping[str, Any]) -> xr.Variable:
    """Return the user's weights on some dimensions of a study's `labels`, with `parameter` last."""
    if isinstance(given, xr.Dataset):
        raise TypeError('initial_weights must be one array, such as runs["final_weights"].')
    if isinstance(given, xr.DataArray):
        return _by_label(given, labels)
    weights, parameters = finite_array("initial_weights", given), labels["parameter"]
    shape = weights.shape
    if shape not in [(len(parameters),), (len(labels["seed"]), len(parameters))]:
        raise ValueError(
            f"initial_weights has the shape {shape}; give {len(parameters)} values "
            f"({parameters[0]} to {parameters[-1]}), or a row of them a seed."
        )
    dims = ("seed", "parameter")[-len(shape) :]
    return xr.Variable(dims, weights)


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
