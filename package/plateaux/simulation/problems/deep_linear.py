"""Deep linear networks, which learn one singular mode after another."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from plateaux.kernels.architecture import Architecture
from plateaux.simulation.problems.base import Examples, Measures, Problem
from plateaux.simulation.problems.generated import orthonormal_rows
from plateaux.simulation.settings.checks import finite_array
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import Network

_MOST_MODES = 200


def _singular_values(name: str, given: Any) -> tuple[float, ...]:
    values = np.atleast_1d(finite_array(name, given))
    if values.ndim > 1 or len(values) > _MOST_MODES or values.min() <= 0:
        raise ValueError(f"{name} must be one list of at most {_MOST_MODES} numbers above 0.")
    if values.min() < 1e-100 or values.max() > 1e100:  # Their squares and ratios must be finite.
        raise ValueError(f"{name} must lie from 1e-100 to 1e100; rescale them.")
    return tuple(values.tolist())


@dataclass(frozen=True)
class DeepLinear(Problem):
    """Linear layers learn ``y = U·S·Vᵀ·x`` from whitened x, for random rotations U and V.

    From balanced weights, every mode of two layers starts at ``u₀ = init_scale²``. With
    ``τ = 1/learning_rate`` and a small rate, its ``mode_strength`` is
    ``u(t) = s·e^(2st/τ) / (e^(2st/τ) − 1 + s/u₀)``. Seeds then differ in their rotations alone, and
    have one loss; with ``init="normal"`` they differ.

    By default there are two layers, with ``init="balanced"`` and ``init_scale=1e-4``. They learn in
    float64 from full batches, at the rate 0.01 over the largest singular value.

    Parameters
    ----------
    singular_values
        The diagonal of S: up to 200 numbers above 0. This list is no sweep.

    References
    ----------
    A. M. Saxe, J. L. McClelland and S. Ganguli (2014), "Exact solutions to the nonlinear dynamics
    of learning in deep linear neural networks", arXiv:1312.6120.

    Examples
    --------
    >>> from plateaux import problems, simulate_problem
    >>> runs = simulate_problem(problems.DeepLinear([1, 0.5]), seeds=1)
    >>> runs["mode_strength"].isel(seed=0, time=-1).values.round(3).tolist()
    [1.0, 0.5]
    """

    singular_values: tuple[float, ...] = setting(
        (1.0, 0.5, 0.25), "The strengths of the modes to learn.", _singular_values, sweeps=False
    )

    title = "A deep linear network"
    description = (
        "Linear layers learn a linear map with given singular values, from whitened input (Saxe, "
        "McClelland and Ganguli, 2014)."
    )
    published: ClassVar[Mapping[str, Any]] = {
        "hidden_size": lambda problem: len(problem.singular_values),
        "activation": "linear",
        "bias": "none",
        "init": "balanced",
        "init_scale": 1e-4,
        "dtype": "float64",
        "batch_size": "full",
        "learning_rate": lambda problem: float(f"{0.01 / max(problem.singular_values):.1g}"),
        "steps": lambda problem: 2000 * math.ceil(problem.spread),
        "record_every": 20,
        "record": ["mode_strength"],
    }

    @property
    def spread(self) -> float:
        return max(self.singular_values) / min(self.singular_values)

    @property
    def training_size(self) -> int:
        return 2 * len(self.singular_values)

    def sizes(self) -> tuple[int, int]:
        return len(self.singular_values), len(self.singular_values)

    def modes(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return Vᵀ and Uᵀ, with a row for each mode."""
        return orthonormal_rows(seed, 0, *self.sizes()), orthonormal_rows(seed, 1, *self.sizes())

    def training_set(self, seed: int) -> Examples:
        """Each input mode with either sign, so that the mean of x is 0 and that of x·xᵀ is 1."""
        inputs, outputs = self.modes(seed)
        length, strengths = math.sqrt(len(inputs)), np.array(self.singular_values)[:, None]
        return Examples(*(length * np.vstack([x, -x]) for x in (inputs, strengths * outputs)))

    def test_set(self, seed: int) -> Examples:
        return self.training_set(seed)

    def check(self, network: Network) -> None:
        """Any network will do."""

    def adjust_first_weights(self, matrices: list[np.ndarray], network: Network, seed: int) -> None:
        if network.init != "balanced":
            return
        kept = min(len(self.singular_values), *network.hidden_sizes)
        strongest = np.argsort(np.negative(self.singular_values), kind="stable")[:kept]
        first, last = (modes[strongest] for modes in self.modes(seed))
        between = (
            orthonormal_rows(seed, number, kept, size)
            for number, size in enumerate(network.hidden_sizes, start=2)
        )
        pairs = itertools.pairwise([first, *between, last])
        for matrix, (below, above) in zip(matrices, pairs, strict=True):
            matrix[...] = network.init_scale * sum(map(np.outer, above, below))

    def measures(self, architecture: Architecture) -> Measures:
        return {"mode_strength": {"singular_mode": len(self.singular_values)}}

    def measure(self, matrices: list[np.ndarray], seed: int) -> dict[str, np.ndarray]:
        inputs, outputs = self.modes(seed)
        responses = inputs.T
        for matrix in matrices:
            responses = matrix @ responses
        return {"mode_strength": (responses * outputs.T).sum(axis=1)}
