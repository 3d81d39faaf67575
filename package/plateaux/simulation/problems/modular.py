"""Modular addition, the usual example of grokking."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from plateaux.kernels.randomness import Purpose, permutations, stream_keys
from plateaux.simulation.problems.base import Examples, Problem, outputs_for
from plateaux.simulation.settings.checks import FRACTION, whole
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import Network


@dataclass(frozen=True)
class ModularAddition(Problem):
    """Two one-hot numbers go in, and the class is their sum modulo `modulus`.

    Each seed trains on its own share of the pairs, and is tested on the others.

    By default 128 quadratic units without biases learn by the cross-entropy, with full-batch AdamW
    at rate 0.01, ``beta2=0.98`` and ``weight_decay=1``.

    Parameters
    ----------
    modulus
        The number of classes, up to 500.
    train_fraction
        The share of all pairs that is trained on.

    References
    ----------
    A. Gromov (2023), "Grokking modular arithmetic", arXiv:2301.02679.

    Examples
    --------
    >>> from plateaux import problems, simulate_problem
    >>> runs = simulate_problem(problems.ModularAddition(), seeds=1, steps=100)
    >>> [runs[name].values[0, -1] > 0.9 for name in ("accuracy", "test_accuracy")]
    [np.True_, np.False_]
    """

    modulus: int = setting(23, "Sums are taken modulo this.", whole(2, 500))
    train_fraction: float = setting(0.6, "The share of all pairs that is trained on.", FRACTION)

    title = "Modular addition"
    description = (
        "Two one-hot numbers go in, and the class is their sum modulo a number (after Gromov, "
        "2023). Each seed trains on its own share of the pairs, and is tested on the others."
    )
    published: ClassVar[Mapping[str, Any]] = {
        "hidden_size": 128,
        "activation": "quadratic",
        "bias": "none",
        "optimizer": "adamw",
        "batch_size": "full",
        "learning_rate": 0.01,
        "beta2": 0.98,
        "weight_decay": 1.0,
    }
    one_hot_inputs = 2
    balanced = True

    @property
    def n_classes(self) -> int:
        return self.modulus

    @property
    def training_size(self) -> int:
        return round(self.train_fraction * self.modulus**2)

    def sizes(self) -> tuple[int, int]:
        return 2 * self.modulus, outputs_for(self.modulus)

    def training_set(self, seed: int) -> Examples:
        return self._pairs(seed, slice(self.training_size))

    def test_set(self, seed: int) -> Examples:
        return self._pairs(seed, slice(self.training_size, None))

    def check(self, network: Network) -> None:
        super().check(network)
        if not 0 < self.training_size < self.modulus**2:
            raise ValueError(
                f"train_fraction={self.train_fraction} of {self.modulus**2} pairs leaves none to "
                "train on, or none to test; choose one nearer to a half."
            )

    def _pairs(self, seed: int, share: slice) -> Examples:
        order = permutations(stream_keys(seed, Purpose.SPLIT), self.modulus**2)[0]
        a, b = np.divmod(np.sort(order[share])[:, None], self.modulus)
        return Examples(np.hstack([a, self.modulus + b]), (a + b) % self.modulus)
