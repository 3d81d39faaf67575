"""Sparse parity, where the loss hides the progress that the weights make."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from plateaux.kernels.generators import RandomSigns
from plateaux.kernels.randomness import Purpose, permutations, stream_keys
from plateaux.simulation.problems.base import Examples
from plateaux.simulation.problems.generated import Generated
from plateaux.simulation.settings.checks import whole
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import UNITS, Network


@dataclass(frozen=True)
class SparseParity(Generated):
    """The class is the product of a few of the ±1 inputs, which are chosen for each seed.

    The test set has 1,024 examples. It is drawn independently of the training examples, so with few
    bits they overlap.

    By default 64 ReLU units learn by the hinge loss, with SGD at rate 0.1 on fresh batches of 32.

    Parameters
    ----------
    bits
        The number of inputs.
    degree
        How many of them the class depends on.
    examples
        The size of a fixed training set, as for grokking. None draws fresh batches.

    References
    ----------
    B. Barak and others (2022), "Hidden progress in deep learning: SGD learns parities near the
    computational limit", arXiv:2207.08799.

    Examples
    --------
    >>> from plateaux import problems, simulate_problem
    >>> runs = simulate_problem(problems.SparseParity(bits=12), seeds=2, steps=1500)
    >>> runs["test_accuracy"].isel(time=-1).values.tolist()
    [1.0, 1.0]
    """

    bits: int = setting(30, "The number of ±1 inputs.", UNITS)
    degree: int = setting(3, "How many of the inputs the label depends on.", UNITS)
    examples: int | None = setting(
        None, "The size of a fixed training set, in place of fresh batches.", whole(1, 10**6)
    )

    title = "Sparse parity"
    description = (
        "The label is the product of a few of the ±1 inputs (Barak and others, 2022). The test set "
        "has 1,024 examples."
    )
    published: ClassVar[Mapping[str, Any]] = {
        "loss_function": "hinge",
        "steps": 4000,
        "record_every": 20,
    }
    sign_inputs = True
    balanced = True

    @property
    def n_classes(self) -> int:
        return 2

    @property
    def training_size(self) -> int:
        return self.examples or 0

    def sizes(self) -> tuple[int, int]:
        return self.bits, 1

    def generator(self) -> RandomSigns:
        return RandomSigns(self.degree)

    def generator_source(self, seed: int) -> np.ndarray:
        """Return a row with the numbers of the inputs that matter."""
        return permutations(stream_keys(seed, Purpose.TEACHER), self.bits)[:, : self.degree]

    def training_set(self, seed: int) -> Examples:
        return self.generate(seed, Purpose.EXAMPLES, self.training_size)

    def check(self, network: Network) -> None:
        super().check(network)
        if self.degree > self.bits:
            raise ValueError(f"degree={self.degree} needs more than {self.bits} bits; lower it.")
