"""The forward and backward pass of one example, for online training, learned maps and Hessians.

With W and b the weights of a layer and f its activation, the forward pass is
``field = W·inputs + b`` and ``outputs = f(field)``. On the way back, ``delta = error·f′(field)``,
the gradient of W is ``delta·inputsᵀ``, and the error of the layer below is ``Wᵀ·delta``.
"""  # noqa: RUF002

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Memory, each

Signal = TypeVar("Signal", bound=Any)  # `Units`, or their dual numbers

_MOST_UNROLLED_COLUMNS = 64


class Pass:
    """The signals of one example."""

    def __init__(self, inputs: Any) -> None:
        self.activity = [inputs]  # of every layer so far, from the input on
        self.fields: list[Any] = []  # of every layer after the input

    @property
    def outputs(self) -> Any:
        return self.activity[-1]

    def through(self, layer: Any, activation: str) -> None:
        """Go on through one more layer."""
        self.fields.append(layer.forward(self.outputs))
        self.activity.append(self.fields[-1].activated(ACTIVATIONS[activation]))


def forward(architecture: Architecture, layers: Sequence[Any], inputs: Any) -> Pass:
    signals = Pass(inputs)
    for layer, activation in zip(layers, architecture.activations, strict=True):
        signals.through(layer, activation)
    return signals


def backward(
    architecture: Architecture,
    signals: Pass,
    error: Signal,
    learn: Callable[[int, Signal, Signal], Signal],
) -> None:
    """Pass `error` down through the layers, from the output.

    ``learn(layer, delta, inputs)`` does with a layer's gradient what the caller needs, and returns
    the error of the layer below.
    """
    for layer, name in reversed(list(enumerate(architecture.activations))):
        slope = signals.fields[layer].slope(ACTIVATIONS[name], signals.activity[layer + 1])
        error = learn(layer, error.times(slope), signals.activity[layer])


def read_example(
    architecture: Architecture, packing: Packing, row: Memory, *, shared: bool
) -> tuple[Units, Units]:
    """Read inputs and then targets from a row that is laid out as (column, lane), or is shared."""

    def read(first: int, size: int) -> Units:
        memory = packing.scratch(size)
        for unit in each(size, unrolled=size <= _MOST_UNROLLED_COLUMNS):
            column = first + unit
            number = row[column].repeated(packing.width) if shared else packing.number(row, column)
            packing.set_number(memory, unit, number)
        return packing.units(memory, size)

    return read(0, architecture.sizes[0]), read(architecture.sizes[0], architecture.sizes[-1])
