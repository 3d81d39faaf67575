"""The forward and backward pass of one example, for online training, learned maps and Hessians.

With W and b the weights of a layer and f its activation, the forward pass is
``field = W·inputs + b`` and ``outputs = f(field)``. On the way back, ``delta = error·f′(field)``,
the gradient of W is ``delta·inputsᵀ``, and the error of the layer below is ``Wᵀ·delta``.
"""  # noqa: RUF002

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Index, Memory, each

Signal = TypeVar("Signal", bound=Any)  # `Units`, or their dual numbers

Example = tuple[Units, Units]  # inputs and targets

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


class ExampleTable(NamedTuple):
    """Rows of inputs and then targets, as (row, column, lane), or shared by all lanes."""

    architecture: Architecture
    packing: Packing
    memory: Memory
    shared: bool

    @property
    def row_length(self) -> int:
        columns = self.architecture.sizes[0] + self.architecture.sizes[-1]
        return columns if self.shared else columns * self.packing.stride

    def example(self, row: Index) -> Example:
        memory, sizes = self.memory.after(row * self.row_length), self.architecture.sizes
        return self._read(memory, 0, sizes[0]), self._read(memory, sizes[0], sizes[-1])

    def prefetch(self, row: Index) -> None:
        """Start fetching up to eight cache lines of a row."""
        for offset in range(0, min(self.row_length, 64), 8):
            self.memory.after(row * self.row_length + offset).prefetch()

    def _read(self, row: Memory, first: int, size: int) -> Units:
        packing, units = self.packing, self.packing.scratch(size)
        for unit in each(size, unrolled=size <= _MOST_UNROLLED_COLUMNS):
            if self.shared:
                packing.set_number(units, unit, row[first + unit].repeated(packing.width))
            else:
                packing.set_number(units, unit, packing.number(row, first + unit))
        return packing.units(units, size)
