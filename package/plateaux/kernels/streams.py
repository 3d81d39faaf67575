"""Normal numbers, and tables of examples for the trainers."""

import math

import numpy as np

from plateaux.kernels.compiler import jit, traced
from plateaux.kernels.functions import log, sine_and_cosine
from plateaux.kernels.randomness import words
from plateaux.kernels.tracing import Memory, Value, loop

_NORMALS_AT_ONCE = 16


def normals(keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return a standard normal number for each key and position, as these broadcast."""
    drawn = words(keys, positions)
    padded = np.resize(drawn, drawn.size + -drawn.size % _NORMALS_AT_ONCE)
    out = np.empty(len(padded))
    _normals(_NORMALS_AT_ONCE, padded, len(padded) // _NORMALS_AT_ONCE, out)
    return out[: drawn.size].reshape(drawn.shape)


@traced
def _normals(width: int, drawn: Memory, packs: Value, out: Memory) -> None:
    for i in loop(0, packs):
        out.store(i * width, normal_pairs(drawn.load(i * width, width))[0].to("float64"))


def normal_pairs(drawn: Value) -> tuple[Value, Value]:
    """Return two independent normal numbers for each random word, in float32 (Box and Muller).

    One half of a word gives the radius, which reaches 6.6. The other gives an angle within ±π/2,
    and the sign of its cosine.
    """
    halves = drawn.reinterpreted("int32")
    low, high = (halves.picked(range(side, halves.width, 2)) for side in (0, 1))
    uniform = (low >> 1).to("float32").fma(2.0**-31, 2.0**-32)
    radius = (log(uniform) * -2).sqrt()
    sine, cosine = sine_and_cosine(high.to("float32") * (math.pi * 2.0**-32))
    signed = (cosine.reinterpreted() ^ (low << 31)).reinterpreted()
    return radius * signed, radius * sine


@jit
def gather(
    values: np.ndarray,
    starts: np.ndarray,
    orders: np.ndarray,
    shifts: np.ndarray,
    skipped: int,
    table: np.ndarray,
) -> None:
    """Fill `table` with runs of `values`, from `skipped` steps into the first pass on.

    Step k of pass p gives a lane the run that begins at ``starts[orders[p, k] + shifts[p, lane]]``.
    """
    count, turn, step = len(starts), 0, skipped
    begins = np.empty(table.shape[2], np.uint64)  # Unsigned indices need no check for a sign.
    for row in range(table.shape[0]):
        base, shift = orders[turn, step], shifts[turn]
        for lane in range(len(begins)):
            position = base + shift[lane]
            begins[lane] = starts[np.uint64(position - count * (position >= count))]
        for column in range(table.shape[1]):
            source, target = values[column:], table[row, column]
            for lane in range(len(begins)):
                target[lane] = source[begins[lane]]
        step += 1
        if step == count:
            turn, step = turn + 1, 0
