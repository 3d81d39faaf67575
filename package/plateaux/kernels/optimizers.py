"""Turn a gradient into a step, one pack of weights at a time.

An optimizer is made anew for each step, from float64 `controls` that `control_values` lays out.
It keeps up to two numbers for each weight in `moments`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plateaux.kernels.packing import Packing
from plateaux.kernels.tracing import Index, Memory, Value

_SETTINGS = ("learning_rate", "momentum", "weight_decay", "beta1", "beta2", "epsilon")
_CONTROLS = (*_SETTINGS, "correction1", "correction2")  # Adam's 1 − βᵗ, which start at 0


def control_values(settings: Mapping[str, Any]) -> np.ndarray:
    return np.array([settings[name] for name in _SETTINGS] + [0.0, 0.0])


class Optimizer:
    """Plain gradient descent: ``δw = −rate·g``."""

    def __init__(self, packing: Packing, controls: Memory, moments: tuple[Memory, Memory]) -> None:
        self._packing, self._controls, self._moments = packing, controls, moments
        self._rate = self._in_pack(self._control("learning_rate"))
        self._decay = self._in_pack(self._control("weight_decay"))

    def step(self, index: Index, weights: Value, gradient: Value) -> Value:
        """Return the change of the pack of `weights` at `index`."""
        return -self._rate * gradient

    def _control(self, name: str) -> Value:
        return self._controls[_CONTROLS.index(name)]

    def _in_pack(self, number: Value) -> Value:
        return number.to(self._packing.dtype).repeated(self._packing.width)

    def _update_moment(self, moment: int, index: Index, kept: Value, added: Value) -> Value:
        """Replace a moment by `kept` times itself plus `added`, and return it."""
        value = kept.fma(self._packing.pack(self._moments[moment], index), added)
        self._packing.set_pack(self._moments[moment], index, value)
        return value


class Momentum(Optimizer):
    """``δw = momentum·δw − rate·(g + decay·w)``."""

    def __init__(self, packing: Packing, controls: Memory, moments: tuple[Memory, Memory]) -> None:
        super().__init__(packing, controls, moments)
        self._momentum = self._in_pack(self._control("momentum"))

    def step(self, index: Index, weights: Value, gradient: Value) -> Value:
        push = -self._rate * self._decay.fma(weights, gradient)
        return self._update_moment(0, index, self._momentum, push)


class Adam(Optimizer):
    """Adam (Kingma and Ba, arXiv:1412.6980), with ``decay·w`` added to the gradient g.

    With the running means ``m ← β₁·m + (1 − β₁)·g`` and ``v ← β₂·v + (1 − β₂)·g²``, step t is
    ``δw = −rate·(m/c₁) / (√(v/c₂) + ε)``. The corrections are ``c = 1 − βᵗ``.
    """

    def __init__(self, packing: Packing, controls: Memory, moments: tuple[Memory, Memory]) -> None:
        super().__init__(packing, controls, moments)
        betas, corrections = [self._control("beta1"), self._control("beta2")], []
        for beta, name in zip(betas, ("correction1", "correction2"), strict=True):
            corrections.append(beta.fma(self._control(name), 1 - beta))  # from t − 1 to t
            controls.store(_CONTROLS.index(name), corrections[-1])
        self._kept = [self._in_pack(beta) for beta in betas]
        self._added = [self._in_pack(1 - beta) for beta in betas]
        self._size = self._in_pack(-self._control("learning_rate") / corrections[0])
        self._unbias = self._in_pack(1 / corrections[1].sqrt())
        self._epsilon = self._in_pack(self._control("epsilon"))

    def step(self, index: Index, weights: Value, gradient: Value) -> Value:
        return self._adaptive_step(index, self._decay.fma(weights, gradient))

    def _adaptive_step(self, index: Index, gradient: Value) -> Value:
        mean = self._update_moment(0, index, self._kept[0], self._added[0] * gradient)
        square = self._update_moment(1, index, self._kept[1], self._added[1] * gradient * gradient)
        return self._size * mean / square.sqrt().fma(self._unbias, self._epsilon)


class AdamW(Adam):
    """Adam with decoupled decay (Loshchilov and Hutter, arXiv:1711.05101), as in PyTorch."""

    def step(self, index: Index, weights: Value, gradient: Value) -> Value:
        return (-self._rate * self._decay).fma(weights, self._adaptive_step(index, gradient))


OPTIMIZERS = {"plain": Optimizer, "sgd": Momentum, "adam": Adam, "adamw": AdamW}
