"""The single-index model, whose search for a direction grows with the information exponent."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from plateaux.kernels.activations import MOST_HERMITE_DEGREE
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.generators import NormalInputs
from plateaux.simulation.problems.base import Measures
from plateaux.simulation.problems.generated import Generated, orthonormal_rows
from plateaux.simulation.settings.checks import whole
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import MOST_UNITS, Network


@dataclass(frozen=True)
class SingleIndex(Generated):
    """One unit on the sphere learns ``Heₖ(v·x)/√k!`` of normal x, for a random direction v.

    The overlap ``m = w·v``, which ``record="overlaps"`` keeps, starts positive, since for odd k a
    negative one never crosses 0. ``test_loss`` is exactly ``1 − mᵏ``; other students are tested on
    1,024 examples. So are Hessians and lesions, which from k = 4 on are noisy.

    By default it learns in float64 by online SGD, at the rate ``0.01/inputs^(max(k, 2)/2)``.

    Parameters
    ----------
    inputs
        The number of inputs.
    exponent
        The information exponent k: the degree of the Hermite polynomial, from 1 to 6.

    References
    ----------
    G. Ben Arous, R. Gheissari and A. Jagannath (2021), "Online stochastic gradient descent on
    non-convex losses from high-dimensional inference", arXiv:2003.10409.

    Examples
    --------
    >>> from plateaux import problems, simulate_problem
    >>> runs = simulate_problem(problems.SingleIndex(inputs=[4, 8]), seeds=2)
    >>> runs["test_loss"].dims
    ('inputs', 'seed', 'time')
    """

    inputs: int = setting(32, "The number of inputs.", whole(2, MOST_UNITS))
    exponent: int = setting(
        3, "The information exponent: the degree of the teacher.", whole(1, MOST_HERMITE_DEGREE)
    )

    title = "The single-index model"
    description = (
        "A unit learns a Hermite polynomial, of degree k, of one direction of normal input (Ben "
        "Arous, Gheissari and Jagannath, 2021). Its overlap with that direction starts positive. "
        "Unless given, the rate is 0.01/inputs^(max(k, 2)/2)."
    )
    published: ClassVar[Mapping[str, Any]] = {
        "hidden_size": 1,
        "activation": lambda problem: f"hermite{problem.exponent}",
        "bias": "none",
        "init": "normal",
        "frozen": "output",
        "dtype": "float64",  # The steps of large problems would be lost to rounding in float32.
        "batch_size": 1,
        "constraint": "sphere",
        "learning_rate": lambda problem: problem.usual_rate,
        "steps": lambda problem: 1000 * problem.usual_interval,
        "record_every": lambda problem: problem.usual_interval,
    }

    @property
    def usual_rate(self) -> float:
        return float(f"{0.01 / self.inputs ** (max(self.exponent, 2) / 2):.14g}")

    @property
    def usual_interval(self) -> int:
        """About a hundredth of the time to learn at the usual rate, in a round number."""
        return math.ceil(float(f"{self.inputs ** max(self.exponent - 1, 1) * 0.8:.1g}"))

    def sizes(self) -> tuple[int, int]:
        return self.inputs, 1

    def generator(self) -> NormalInputs:
        return NormalInputs(1.0, 1, f"hermite{self.exponent}")

    def generator_source(self, seed: int) -> np.ndarray:
        return orthonormal_rows(seed, 0, 1, self.inputs)

    def adjust_first_weights(self, matrices: list[np.ndarray], network: Network, seed: int) -> None:
        overlaps = (matrices[0] * self.generator_source(seed)).sum(axis=1, keepdims=True)
        matrices[0] *= np.where(overlaps < 0, -1, 1)
        matrices[-1][...] = 1

    def measures(self, architecture: Architecture) -> Measures:
        measures = {"teacher_overlap": {"hidden_unit": architecture.sizes[1], "teacher_unit": 1}}
        kinds = (architecture.sizes[1], *architecture.activations, *architecture.biases)
        is_exact = kinds == (1, f"hermite{self.exponent}", "linear", "none", "none")
        return measures | {"test_loss": {}} if is_exact else measures

    def measure(self, matrices: list[np.ndarray], seed: int) -> dict[str, np.ndarray]:
        overlaps, k = matrices[0] @ self.generator_source(seed).T, self.exponent
        # Off the sphere, at squared length q, the unit also has the degrees k − 2j (Mehler).
        q, output = np.square(matrices[0][:, 0]).sum(axis=1), matrices[-1][:, 0, 0]
        mean_square = sum(
            math.comb(k, 2 * j) * math.comb(2 * j, j) * ((q - 1) / 2) ** (2 * j) * q ** (k - 2 * j)
            for j in range(k // 2 + 1)
        )
        loss = (output**2 * mean_square + 1) / 2 - output * overlaps[:, 0, 0] ** k
        return {"teacher_overlap": overlaps, "test_loss": np.maximum(loss, 0)}

    def chance_loss(self, loss_function: str) -> float:
        return 0.5
