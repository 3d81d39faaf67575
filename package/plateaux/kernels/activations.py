"""Transfer functions without branches or library calls, accurate to a few ulp."""

import math
from collections.abc import Callable
from typing import NamedTuple

from plateaux.kernels.tracing import Value, where

_HALF_LN2 = math.log(2) / 2
# Adding this rounds a small number to an integer k, and leaves 2**k's exponent in the low bits.
_ROUNDER = 1.5 * 2**52 + 1023
# tanh t = t·(s² + P1·s + C) / (Q2·s² + Q1·s + C) with s = t², to 6e-18 for |t| ≤ ¼·ln 2.
_P1, _C, _Q2, _Q1 = 105.06656077135423, 945.698972127467, 15.006654211608083, 420.2995514805044


def _exp_twice(x: Value, most: int) -> tuple[Value, Value, Value]:
    """Return (scale, p, q) such that exp(2x) = scale·(q + p)/(q − p), with scale within 2^±most.

    Only the scale is bounded, which keeps the bounds off the longest chain of operations. NaN gives
    NaN, and so may a magnitude over 1e60, which only a diverging run reaches.
    """
    rounded = x.fma(1 / _HALF_LN2, _ROUNDER)
    t = (rounded - _ROUNDER).fma(-_HALF_LN2, x)
    s = t * t
    low, high = x.like(_ROUNDER - most), x.like(_ROUNDER + most)
    rounded = where(high < rounded, high, rounded)
    scale = (where(rounded < low, low, rounded).reinterpreted() << 52).reinterpreted()
    return scale, t * (s + _P1).fma(s, _C), s.fma(_Q2, _Q1).fma(s, _C)


def _tanh(x: Value) -> Value:
    scale, p, q = _exp_twice(x, 64)
    return (scale - 1).fma(q + p, p + p) / scale.fma(q + p, q - p)


def _logistic(x: Value) -> Value:
    scale, p, q = _exp_twice(x * 0.5, 256)
    return scale * (q + p) / scale.fma(q + p, q - p)


class Activation(NamedTuple):
    function: Callable[[Value], Value]
    slope: Callable[[Value], Value]  # the derivative, from the unit's output
    slope_change: Callable[[Value], Value]  # the derivative of `slope`


ACTIVATIONS = {
    "tanh": Activation(_tanh, lambda a: (-a).fma(a, 1), lambda a: a * -2),
    "logistic": Activation(_logistic, lambda a: (-a).fma(a, a), lambda a: a.fma(-2, 1)),
    "linear": Activation(lambda x: x, lambda a: a.like(1), lambda a: a.like(0)),
}
