"""The transfer functions of units, with their first two derivatives."""

import math
from collections.abc import Callable
from typing import NamedTuple

from plateaux.kernels.functions import exp, logistic, scaled_erf, tanh
from plateaux.kernels.tracing import Value, larger, where

MOST_HERMITE_DEGREE = 6


class Activation(NamedTuple):
    """The derivatives take the unit's field x and its output a, and use whichever is cheaper."""

    function: Callable[[Value], Value]
    slope: Callable[[Value, Value], Value]
    curvature: Callable[[Value, Value], Value]


def _erf_slope(x: Value, a: Value) -> Value:
    return exp(x * x * -0.5) * math.sqrt(2 / math.pi)


def _hermite_polynomial(x: Value, degree: int) -> Value:
    """Return He(x), by ``Heₖ₊₁ = x·Heₖ − k·Heₖ₋₁``."""
    lower, value = x.like(0), x.like(1)
    for k in range(degree):
        lower, value = value, x.fma(value, lower * -k)
    return value


def _hermite(k: int) -> Activation:
    """``Heₖ(x)/√k!``, which has variance 1 for a standard normal x. ``Heₖ′ = k·Heₖ₋₁``."""  # noqa: RUF002
    scale = 1 / math.sqrt(math.factorial(k))
    return Activation(
        lambda x: _hermite_polynomial(x, k) * scale,
        lambda x, a: _hermite_polynomial(x, k - 1) * (scale * k),
        lambda x, a: _hermite_polynomial(x, k - 2) * (scale * k * (k - 1)),
    )


ACTIVATIONS = {
    "tanh": Activation(
        tanh,
        slope=lambda x, a: (-a).fma(a, 1),  # 1 − a²
        curvature=lambda x, a: (-a).fma(a, 1) * (a * -2),
    ),
    "logistic": Activation(
        logistic,
        slope=lambda x, a: (-a).fma(a, a),  # a − a²
        curvature=lambda x, a: (-a).fma(a, a) * a.fma(-2, 1),
    ),
    "linear": Activation(lambda x: x, lambda x, a: x.like(1), lambda x, a: x.like(0)),
    "relu": Activation(
        lambda x: larger(x, 0), lambda x, a: where(x > 0, x.like(1), 0), lambda x, a: x.like(0)
    ),
    "erf": Activation(scaled_erf, _erf_slope, lambda x, a: -x * _erf_slope(x, a)),
    "quadratic": Activation(lambda x: x * x, lambda x, a: x + x, lambda x, a: x.like(2)),
} | {f"hermite{k}": _hermite(k) for k in range(1, MOST_HERMITE_DEGREE + 1)}
