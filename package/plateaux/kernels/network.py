"""The forward and backward pass. Training, learned maps and Hessians all go through these two."""

from collections.abc import Iterator, Sequence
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
    architecture: Architecture, layers: Sequence[Any], activity: list[Signal], error: Signal
) -> Iterator[tuple[int, Signal]]:
    """Yield each layer's number and delta, from the output down.

    A layer's gradient is its delta times its input. Its weights are no longer needed when it is
    yielded, so the caller may update them at once.
    """
    for number in reversed(range(len(layers))):
        delta = error.times(
            activity[number + 1].slope(ACTIVATIONS[architecture.activations[number]])
        )
        if number:
            error = layers[number].backward(delta)
        yield number, delta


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
