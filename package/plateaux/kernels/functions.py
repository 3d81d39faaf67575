"""Elementary functions without branches or library calls, accurate to a few ulp.

Each takes a vector of float32 or float64, and gives the same bits on any processor.
"""

import math
from collections.abc import Sequence

from plateaux.kernels.tracing import Value, larger, smaller

_HALF_LN2 = math.log(2) / 2
_FRACTION_BITS = {"float32": 23, "float64": 52}
_EXPONENT_BIAS = {"float32": 127, "float64": 1023}
# Exponentials stay within 2 to ± this power, so that their squares are still normal numbers.
_LARGEST_POWER = {"float32": 60, "float64": 256}
# tanh t = t·(s² + P1·s + C) / (Q2·s² + Q1·s + C) with s = t², to 6e-18 for |t| ≤ ¼·ln 2.
_P1, _C, _Q2, _Q1 = 105.06656077135423, 945.698972127467, 15.006654211608083, 420.2995514805044
# erf(x/√2) = x·P(x²)/Q(x²) up to a limit, beyond which it rounds to 1. These are our own
# least-squares fits, with relative errors of 2e-8 and 2e-17.
# fmt: off
_ERF = {
    "float32": (
        5.5,
        (0.7978845493011986, 0.06675730132130409, 0.009292570084663802, 0.0003274760022982696,
         1.2588754669212096e-05, 4.596511185128056e-08),
        (1.0, 0.25033429989979383, 0.028369520999875178, 0.001855866535473951,
         7.189302678813608e-05, 1.2000099463094063e-06),
    ),
    "float64": (
        8.25,
        (0.7978845608028653, 0.07722408709598536, 0.01163502412933239, 0.0006006191929201141,
         3.744821159415583e-05, 1.2351779669102713e-06, 4.249427569823745e-08,
         9.167035568709291e-10, 1.8414709510696947e-11, 2.3360942971838344e-13,
         2.32477446705169e-15, 8.002531377099309e-18, 2.888579252744476e-21),
        (1.0, 0.2634527067653481, 0.033491124690194, 0.0027244914477098326,
         0.00015847174866750926, 6.967418101631876e-06, 2.3829350638097823e-07,
         6.409951131501167e-09, 1.3490894069850056e-10, 2.163058474531603e-12,
         2.470735498337137e-14, 1.6629078194011405e-16, 2.276579379401457e-19),
    ),
}
# fmt: on


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Return ``c₀ + c₁·x + …`` by Estrin's scheme, whose chain of operations is short."""
    terms = [x.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        paired = [high.fma(x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = paired + terms[2 * len(paired) :], x * x
    return terms[0]


def _exponential_parts(x: Value, most: int) -> tuple[Value, Value, Value]:
    """Return (2ᵏ, p, q) such that ``exp(2x) = 2ᵏ·(q + p)/(q − p)``, with k within ±`most`.

    Write ``x = k·½·ln 2 + t`` with the nearest integer k. Then ``exp(2x) = 2ᵏ·exp(2t)``, where
    ``exp(2t) = (1 + tanh t)/(1 − tanh t)`` and the small t has ``tanh t = p/q``. So each function
    below takes a single division.

    Only k is bounded, which keeps the bounds off the longest chain of operations. NaN gives NaN,
    and so may a magnitude over 1e60 (1e13 in float32), which only a diverging run reaches.
    """
    bits = _FRACTION_BITS[x.dtype]
    # Adding this rounds a small number to an integer k, and leaves 2ᵏ's exponent in the low bits.
    rounder = 1.5 * 2**bits + _EXPONENT_BIAS[x.dtype]
    rounded = x.fma(1 / _HALF_LN2, rounder)
    t = (rounded - rounder).fma(-_HALF_LN2, x)
    s = t * t
    bounded = larger(smaller(rounded, rounder + most), rounder - most)
    power = (bounded.view() << bits).view()
    return power, t * (s + _P1).fma(s, _C), s.fma(_Q2, _Q1).fma(s, _C)


def exp(x: Value) -> Value:
    power, p, q = _exponential_parts(x * 0.5, _LARGEST_POWER[x.dtype])
    return power * (q + p) / (q - p)


def tanh(x: Value) -> Value:
    """``(exp(2x) − 1)/(exp(2x) + 1)``, with a numerator that does not cancel near 0."""
    power, p, q = _exponential_parts(x, 64)
    return (power - 1).fma(q + p, p + p) / power.fma(q + p, q - p)


def logistic(x: Value) -> Value:
    """``exp(x)/(exp(x) + 1)``."""
    power, p, q = _exponential_parts(x * 0.5, _LARGEST_POWER[x.dtype])
    return power * (q + p) / power.fma(q + p, q - p)


def scaled_erf(x: Value) -> Value:
    """Return erf(x/√2), which is 2·Φ(x) − 1."""
    limit, numerator, denominator = _ERF[x.dtype]
    x = larger(smaller(x, limit), -limit)
    return x * polynomial(x * x, numerator) / polynomial(x * x, denominator)


def log(x: Value) -> Value:
    """Return the logarithm of a positive, normal number; of anything else, nonsense."""
    bits, bias = _FRACTION_BITS[x.dtype], _EXPONENT_BIAS[x.dtype]
    # x = m·2^e with m within √½ and √2, and log m = 2·atanh((m − 1)/(m + 1)).
    power = ((x * math.sqrt(2)).view() >> bits) - bias
    m = (x.view() - (power << bits)).view()
    s = (m - 1) / (m + 1)
    series = [2 / (2 * k + 1) for k in range(5 if x.dtype == "float32" else 10)]
    return power.to(x.dtype).fma(math.log(2), s * polynomial(s * s, series))


def sine_and_cosine(x: Value) -> tuple[Value, Value]:
    """Return both to 5e-7, for x within ±π/2, by their Taylor series."""
    odd = [(-1) ** k / math.factorial(2 * k + 1) for k in range(6)]
    even = [(-1) ** k / math.factorial(2 * k) for k in range(6)]
    return x * polynomial(x * x, odd), polynomial(x * x, even)
