"""Normal numbers from random words, with the same bits on any processor."""

import math

import numpy as np

from plateaux.kernels.compiler import traced
from plateaux.kernels.functions import log, sine_and_cosine
from plateaux.kernels.randomness import words
from plateaux.kernels.tracing import Memory, Value, loop

_NORMALS_AT_ONCE = 16


def normals(keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return a standard normal number for each key and position, as these broadcast."""
    drawn = words(keys, positions)
    padded = np.append(drawn, np.zeros(-drawn.size % _NORMALS_AT_ONCE, np.uint64))
    out = np.empty(len(padded))
    _normals(_NORMALS_AT_ONCE, padded, len(padded) // _NORMALS_AT_ONCE, out)
    return out[: drawn.size].reshape(drawn.shape)


@traced
def _normals(width: int, drawn: Memory, packs: Value, out: Memory) -> None:
    for i in loop(0, packs):
        out.store(i * width, normal_pairs(drawn.load(i * width, width))[0].to("float64"))


def normal_pairs(drawn: Value) -> tuple[Value, Value]:
    """Return two independent normal numbers for each random word, in float32.

    They are ``√(−2·log u)`` times the cosine and the sine of a uniform angle (Box and Muller).
    The low half of a word gives u, so the radius reaches 6.6, and the cosine's sign. The high half
    gives an angle within ±π/2.
    """
    halves = drawn.view("int32")
    low, high = (halves.picked(range(side, halves.width, 2)) for side in (0, 1))
    uniform = (low >> 1).to("float32").fma(2.0**-31, 2.0**-32)
    radius = (log(uniform) * -2).sqrt()
    sine, cosine = sine_and_cosine(high.to("float32") * (math.pi * 2.0**-32))
    signed = (cosine.view() ^ (low << 31)).view()
    return radius * signed, radius * sine
