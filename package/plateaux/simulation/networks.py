"""The network that settings describe: its shape, its parameters' names, its first weights."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from plateaux.kernels import randomness
from plateaux.kernels.architecture import Architecture, Block
from plateaux.simulation.settings import MOST_HIDDEN_LAYERS, MOST_UNITS


def architecture_of(
    settings: Mapping[str, Any], inputs: int, outputs: int, *, output_bias: bool
) -> Architecture:
    depth, bias = settings["hidden_layers"], settings["bias"]
    last = settings["output_activation"] or settings["activation"] if output_bias else "linear"
    return Architecture(
        sizes=(inputs, *[settings["hidden_size"]] * depth, outputs),
        activations=(*[settings["activation"]] * depth, last),
        biases=(*[bias] * depth, bias if output_bias else "none"),
    )


@functools.lru_cache(maxsize=16)
def parameter_labels(architecture: Architecture) -> np.ndarray:
    def labels(block: Block) -> np.ndarray:
        layer = f"L{block.layer + 1}"
        if not block.is_bias:
            rows = [[f"{layer}.W[{i:03},"] for i in range(block.units)]
            return np.char.add(rows, [f"{j:03}]" for j in range(block.inputs)]).ravel()
        if architecture.biases[block.layer] == "shared":
            return np.array([f"{layer}.b"])
        return np.array([f"{layer}.b[{i:03}]" for i in range(block.units)])

    return np.concatenate(list(map(labels, architecture.blocks)))


def random_weights(architecture: Architecture, seeds: np.ndarray) -> np.ndarray:
    """Return (seed, parameter) weights that are uniform in ±1.

    A weight is drawn by its place in the network, so that networks of different sizes or kinds of
    bias agree in the weights that they have in common.
    """
    places = [
        np.ravel_multi_index(
            (block.layer, int(block.is_bias), *np.indices((block.units, block.inputs))),
            (MOST_HIDDEN_LAYERS + 1, 2, MOST_UNITS, MOST_UNITS),
        ).ravel()
        for block in architecture.blocks
    ]
    keys = randomness.stream_keys(seeds, randomness.Purpose.WEIGHTS)
    return 2 * randomness.uniform(keys[:, None], np.concatenate(places)) - 1


def weight_groups(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """Return the blocks of each group of weights that coherence can be taken over."""
    blocks = list(enumerate(architecture.blocks))
    return {
        "all": tuple(i for i, _ in blocks),
        "matrices": tuple(i for i, block in blocks if not block.is_bias),
        "biases": tuple(i for i, block in blocks if block.is_bias),
    } | {
        f"layer{layer + 1}": tuple(i for i, block in blocks if block.layer == layer)
        for layer in range(len(architecture.activations))
    }
