"""The loss of one example, with its first two derivatives by the outputs.

Two classes have one output and the target ±1. More have an output each, and one-hot targets.
The compiler drops whatever a caller does not use.
"""

from collections.abc import Callable
from typing import NamedTuple

from plateaux.kernels.functions import exp, log, logistic
from plateaux.kernels.packing import Units
from plateaux.kernels.tracing import Value, larger, where


class Loss(NamedTuple):
    value: Value
    slope: Units
    slope_change: Callable[[Units], Units]  # the Hessian times a change of the outputs


def _squared(outputs: Units, targets: Units) -> Loss:
    """``½·Σ (output − target)²``."""
    error = outputs.minus(targets)
    return Loss(error.dot(error) * 0.5, error, lambda change: change)


def _hinge(outputs: Units, targets: Units) -> Loss:
    """``Σ max(0, 1 − y·output)``, where y is +1 for the right class and −1 for any other."""
    signs = targets.map(lambda target: where(target > 0, target.like(1), -1))
    shortfall = outputs.map(lambda output, y: larger((-y).fma(output, 1), 0), signs).padded()
    slope = shortfall.map(lambda gap, y: where(gap > 0, -y, 0), signs)
    return Loss(shortfall.total(), slope, lambda change: change.map(lambda x: x.like(0)))


def _cross_entropy(outputs: Units, targets: Units) -> Loss:
    """``−log p`` of the right class, where p is the softmax of the outputs."""
    if outputs.size == 1:
        return _logistic_loss(outputs, targets)
    top = outputs.maximum()  # Taking it off changes no probability, and prevents overflow.
    shifted = outputs.map(lambda output: output - top).padded()
    powers = shifted.map(exp).padded()
    total = powers.total()
    softmax = powers.scaled(1 / total)

    def slope_change(change: Units) -> Units:
        mean = softmax.dot(change)
        return softmax.times(change.map(lambda x: x - mean))

    return Loss(log(total) - shifted.dot(targets), softmax.minus(targets), slope_change)


def _logistic_loss(outputs: Units, signs: Units) -> Loss:
    """``log(1 + exp(−y·output))``, in a form that cannot overflow."""
    margin = outputs.times(signs)
    value = margin.map(lambda m: larger(-m, 0) + log(exp(-abs(m)) + 1)).padded().total()
    # the probability of the wrong class
    wrong = margin.map(lambda m: logistic(-m))
    variance = wrong.map(lambda p: (-p).fma(p, p))
    return Loss(value, wrong.map(lambda p, y: -p * y, signs), variance.times)


LOSSES = {"squared": _squared, "hinge": _hinge, "cross_entropy": _cross_entropy}


def is_correct(outputs: Units, targets: Units) -> Value:
    """Return 1 if the right class wins, and 0 if it loses or ties."""
    right = outputs.dot(targets)
    if outputs.size == 1:
        return where(right > 0, right.like(1), 0)
    beaten = outputs.map(lambda output: where(output < right, output.like(1), 0)).padded().total()
    return where(beaten < outputs.size - 1, beaten.like(0), 1)
