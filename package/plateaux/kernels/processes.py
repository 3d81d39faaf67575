"""Examples of a map, made one after another from a few past values and from random words.

The lane trainer makes them as it goes, which costs less than writing a table and reading it back.
Where they are to be reordered, `write_examples` makes the table.
"""

from collections.abc import Callable
from typing import NamedTuple

from plateaux.kernels.compiler import traced
from plateaux.kernels.functions import scaled_erf
from plateaux.kernels.normals import normal_pairs
from plateaux.kernels.packing import Packing
from plateaux.kernels.randomness import word
from plateaux.kernels.tracing import Cell, Memory, Value, loop, smaller

LAST_BIT = 2.0**-53  # of a float64 just below 1


class Process(NamedTuple):
    """A map, and the way in which its inputs are drawn.

    Each run has a key for its random words, and *variables*: the map's parameters, the memory ρ of
    coloured noise, and then a past value for each input.
    """  # noqa: RUF002

    rule: Callable[..., Value]  # the target, from the parameters and the inputs
    parameters: int
    inputs: int
    draw: Callable[["ProcessState", Value], list[Value]]  # a step's inputs; it renews `past`


class ProcessState:
    """The variables of a process while a kernel runs."""

    def __init__(self, process: Process, packing: Packing, variables: Memory, keys: Memory) -> None:
        self.process, self._variables = process, variables
        self._packing = packing = packing._replace(span=1)
        self._past_slots = range(process.parameters + 1, process.parameters + 1 + process.inputs)
        self.key = packing.number(keys, 0)
        self.parameters = [packing.number(variables, slot) for slot in range(process.parameters)]
        self.memory = packing.number(variables, process.parameters)
        self._past = [Cell(packing.number(variables, slot)) for slot in self._past_slots]

    @property
    def past(self) -> list[Value]:
        return [cell.value for cell in self._past]

    def remember(self, value: Value) -> None:
        """Add `value` to the past values, and drop the oldest."""
        for cell, later in zip(self._past, [*self.past[1:], value], strict=True):
            cell.value = later

    def target(self, inputs: list[Value]) -> Value:
        return self.process.rule(*self.parameters, *inputs)

    def write_example(self, step: Value, row: Memory) -> None:
        """Write the inputs and then the target of `step`. Steps must come in turn."""
        inputs = self.process.draw(self, step)
        for column, value in enumerate([*inputs, self.target(inputs)]):
            self._packing.set_number(row, column, value)

    def save(self) -> None:
        """Write the past values back, for the next call to go on from."""
        for slot, value in zip(self._past_slots, self.past, strict=True):
            self._packing.set_number(self._variables, slot, value)


def orbit(state: ProcessState, step: Value) -> list[Value]:
    """Each target becomes the next input."""
    inputs = state.past
    # Rounding could give exactly 1, which a map of the interval sends to 0 for ever.
    state.remember(smaller(state.target(inputs), 1 - LAST_BIT))
    return inputs


def uniform_noise(state: ProcessState, step: Value) -> list[Value]:
    """Inputs are the last few of a sequence of independent uniform numbers."""
    words = [word(state.key, step + i) for i in range(state.process.inputs)]
    return [(bits >> 11).to("float64") * LAST_BIT for bits in words]


def coloured_noise(state: ProcessState, step: Value) -> list[Value]:
    """Inputs are the last few Φ(z) of the AR(1) process ``z ← ρ·z + √(1 − ρ²)·noise``."""  # noqa: RUF002
    noise = normal_pairs(word(state.key, step))[0].to("float64")
    renewal = (1 - state.memory * state.memory).sqrt()
    state.remember(state.memory.fma(state.past[-1], renewal * noise))
    return [scaled_erf(z).fma(0.5, 0.5) for z in state.past]


@traced
def write_examples(
    kernel: tuple[Process, int],
    variables: Memory,
    keys: Memory,
    start: Value,
    rows: Value,
    table: Memory,
) -> None:
    """Write `rows` examples from step `start` on, as (row, column, lane)."""
    process, lanes = kernel
    state = ProcessState(process, Packing(lanes, span=1), variables, keys)
    for row in loop(0, rows):
        state.write_example(start + row, table.after(row * ((process.inputs + 1) * lanes)))
    state.save()
