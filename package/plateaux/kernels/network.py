"""The forward and backward pass. Training, learned maps and Hessians all go through these two."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from plateaux.kernels.activations import ACTIVATIONS
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Memory

Signal = TypeVar("Signal", bound=Any)  # `Units`, or their dual numbers


def forward(architecture: Architecture, layers: Sequence[Any], inputs: Signal) -> list[Signal]:
    """Return the activity of every layer, from the input to the output."""
    activity = [inputs]
    for layer, name in zip(layers, architecture.activations, strict=True):
        activity.append(layer.forward(activity[-1]).activated(ACTIVATIONS[name]))
    return activity


def backward(
    architecture: Architecture,
    activity: list[Signal],
    error: Signal,
    learn: Callable[[int, Signal, Signal], Signal],
) -> None:
    """Pass `error` down through the layers, from the output.

    A layer's gradient is its delta times its inputs. ``learn(layer, delta, inputs)`` does with that
    what the caller needs, and returns the error of the layer below.
    """
    for layer, name in reversed(list(enumerate(architecture.activations))):
        delta = error.times(activity[layer + 1].slope(ACTIVATIONS[name]))
        error = learn(layer, delta, activity[layer])


def read_example(
    architecture: Architecture, packing: Packing, row: Memory, *, shared: bool
) -> tuple[Units, Units]:
    """Read inputs and then targets from a row that is laid out as (column, lane), or is shared."""

    def read(first: int, size: int) -> Units:
        memory = packing.scratch(size)
        for unit in range(size):
            column = first + unit
            number = row[column].repeated(packing.width) if shared else packing.number(row, column)
            packing.set_number(memory, unit, number)
        return packing.units(memory, size)

    return read(0, architecture.sizes[0]), read(architecture.sizes[0], architecture.sizes[-1])
