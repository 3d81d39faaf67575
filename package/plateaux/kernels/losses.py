"""The loss of one example, with its first two derivatives by the outputs.

Two classes have one output and the target ±1. More have an output each, and one-hot targets.
The compiler drops whatever a caller does not use.
"""

import operator
from collections.abc import Callable
from typing import NamedTuple

from plateaux.kernels.functions import exp, log, logistic
from plateaux.kernels.packing import Units
from plateaux.kernels.tracing import Value, larger, where


class Loss(NamedTuple):
    value: Value
    slope: Units
    slope_change: Callable[[Units], Units]  # for a change of the outputs


def _squared(outputs: Units, targets: Units) -> Loss:
    """``½·Σ (output − target)²``."""
    error = outputs.map(operator.sub, targets)
    return Loss(error.dot(error) * 0.5, error, lambda change: change)


def _hinge(outputs: Units, targets: Units) -> Loss:
    """``Σ max(0, 1 − y·output)``, where y is +1 for the right class and −1 for any other."""
    signs = targets.map(lambda target: where(target.like(0) < target, target.like(1), -1))
    shortfall = outputs.map(lambda output, y: larger((-y).fma(output, 1), 0), signs).padded()
    slope = shortfall.map(lambda gap, y: where(gap.like(0) < gap, -y, 0), signs)
    return Loss(shortfall.total(), slope, lambda change: change.map(lambda x: x.like(0)))


def _cross_entropy(outputs: Units, targets: Units) -> Loss:
    """``−log p`` of the right class, where p is the softmax of the outputs."""
    if outputs.size == 1:
        return _logistic_loss(outputs, targets)
    top = outputs.maximum()
    shifted = outputs.map(lambda output: output - top).padded()
    powers = shifted.map(exp).padded()
    total = powers.total()
    shares = powers.map((total.like(1) / total).__mul__)

    def slope_change(change: Units) -> Units:
        mean = shares.dot(change)
        return shares.times(change.map(lambda x: x - mean))

    return Loss(log(total) - shifted.dot(targets), shares.map(operator.sub, targets), slope_change)


def _logistic_loss(outputs: Units, signs: Units) -> Loss:
    """``log(1 + exp(−y·output))``, in a form that cannot overflow."""
    margin = outputs.times(signs)
    value = margin.map(lambda m: larger(-m, 0) + log(exp(-abs(m)) + 1)).padded().total()
    wrong = margin.map(lambda m: logistic(-m))
    variance = wrong.map(lambda p: (-p).fma(p, p))
    return Loss(value, wrong.map(lambda p, y: -p * y, signs), variance.times)


LOSSES = {"squared": _squared, "hinge": _hinge, "cross_entropy": _cross_entropy}


def is_correct(outputs: Units, targets: Units) -> Value:
    """Return 1 if the right class wins, and 0 if it loses or ties."""
    right = outputs.dot(targets)
    if outputs.size == 1:
        return where(right.like(0) < right, right.like(1), 0)
    beaten = outputs.map(lambda output: where(output < right, output.like(1), 0)).padded().total()
    return where(beaten < outputs.size - 1, beaten.like(0), 1)
