"""The forward and backward pass of one example, for online training, learned maps and Hessians."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Memory, each

Signal = TypeVar("Signal", bound=Any)  # `Units`, or their dual numbers

_MOST_UNROLLED_COLUMNS = 64


class Pass(NamedTuple):
    """The signals of one example."""

    activity: list[Any]  # of every layer, from the input to the output
    fields: list[Any]  # W·inputs + b, of every layer after the input


def forward(architecture: Architecture, layers: Sequence[Any], inputs: Any) -> Pass:
    activity, fields = [inputs], []
    for layer, name in zip(layers, architecture.activations, strict=True):
        fields.append(layer.forward(activity[-1]))
        activity.append(fields[-1].activated(ACTIVATIONS[name]))
    return Pass(activity, fields)


def backward(
    architecture: Architecture,
    signals: Pass,
    error: Signal,
    learn: Callable[[int, Signal, Signal], Signal],
) -> None:
    """Pass `error` down through the layers, from the output.

    A layer's gradient is its delta times its inputs. ``learn(layer, delta, inputs)`` does with that
    what the caller needs, and returns the error of the layer below.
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
