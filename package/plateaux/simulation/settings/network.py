"""The network: its settings, its architecture, and the names and groups of its parameters."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.architecture import Architecture, Block
from plateaux.simulation.settings.checks import NOT_NEGATIVE, choice, whole
from plateaux.simulation.settings.declaration import Part, setting

MOST_UNITS = 10_000
MOST_HIDDEN_LAYERS = 8
MOST_LANE_UNITS = 1000  # The lane trainer writes out each layer's instructions in full.

UNITS, ACTIVATION = whole(1, MOST_UNITS), choice(*ACTIVATIONS)


def _widths(name: str, value: Any) -> str:
    sizes = re.split("[x×-]", str(value).lower().replace(" ", ""))
    are_numbers = all(re.fullmatch(r"\d{1,9}", size) for size in sizes)
    if not (are_numbers and 2 <= len(sizes) <= MOST_HIDDEN_LAYERS):
        raise ValueError(
            f'{name} must name 2 to {MOST_HIDDEN_LAYERS} layers as text such as "64x32", not '
            f"{value!r:.60}; for equal layers use hidden_size."
        )
    return "x".join(str(UNITS(name, int(size))) for size in sizes)


def _layer_names(name: str, value: Any) -> str:
    if not re.fullmatch(r"none|(output|layer[1-9])(\+(output|layer[1-9]))*", str(value).lower()):
        raise ValueError(
            f'{name}={value!r:.60} is unknown; write "none", "output", "layer1" or "layer1+layer2".'
        )
    return str(value).lower()


def _precision(name: str, value: Any) -> str:
    is_type = isinstance(value, np.dtype) or value in (np.float32, np.float64)
    return choice("float32", "float64")(name, np.dtype(value).name if is_type else value)


@dataclass(frozen=True)
class Network(Part):
    hidden_size: int = setting(64, "Units in each hidden layer.", UNITS)
    hidden_layers: int = setting(1, "The number of hidden layers.", whole(1, MOST_HIDDEN_LAYERS))
    widths: str | None = setting(None, "Hidden layers of unequal size, such as 64x32.", _widths)
    activation: str = setting(
        "relu",
        "The units: relu, tanh, logistic, erf, quadratic, linear or hermite1 to hermite6.",
        ACTIVATION,
    )
    output_activation: str | None = setting(
        None, "The output units' transfer function.", ACTIVATION
    )
    bias: str = setting(
        "unit",
        "One bias for each layer (shared), for each unit, or none.",
        choice("shared", "unit", "none"),
    )
    init: str = setting(
        "fan_in",
        "Initial weights: uniform, normal, fan_in (uniform over √inputs) or balanced.",
        choice("uniform", "normal", "fan_in", "balanced"),
    )
    init_scale: float = setting(
        1.0, "The initial weights' bound, or if normal their deviation.", NOT_NEGATIVE, by_lane=True
    )
    frozen: str = setting("none", "Layers that do not learn, such as output.", _layer_names)
    dtype: str = setting("float32", "The precision of training.", _precision)

    @property
    def hidden_sizes(self) -> tuple[int, ...]:
        if self.widths is None:
            return (self.hidden_size,) * self.hidden_layers
        return tuple(map(int, self.widths.split("x")))

    @property
    def trained_layers(self) -> tuple[int, ...]:
        """The layers that learn, from 0."""
        count = len(self.hidden_sizes) + 1
        names = self.frozen.replace("output", f"layer{count}").split("+")
        frozen = {int(name[-1]) - 1 for name in names if name != "none"}
        if not frozen < set(range(count)):
            raise ValueError(
                f"frozen={self.frozen!r} does not fit a network with layers 1 to {count}; "
                "name some of those, and leave one to learn."
            )
        return tuple(layer for layer in range(count) if layer not in frozen)

    def architecture(self, inputs: int, outputs: int, *, output_bias: bool) -> Architecture:
        depth = len(self.hidden_sizes)
        return Architecture(
            sizes=(inputs, *self.hidden_sizes, outputs),
            activations=(*[self.activation] * depth, self.output_activation or self.activation),
            biases=(*[self.bias] * depth, self.bias if output_bias else "none"),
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
