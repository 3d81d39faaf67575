"""Fresh examples from a user's NumPy function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import xarray as xr

from plateaux.simulation.problems.base import (
    MOST_CLASSES,
    Examples,
    Problem,
    checked_examples,
    example_variables,
    outputs_for,
    stored_examples,
)
from plateaux.simulation.settings.checks import whole
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import Network


@dataclass(frozen=True, eq=False)
class Sampler(Problem):
    """A network learns from fresh examples that your NumPy function draws.

    Parameters
    ----------
    function
        ``function(rng, count)`` returns `count` rows of inputs and of targets. It must draw from
        the NumPy generator ``rng`` alone.
    classes
        The number of classes, if a target is a class's number, from 0.
    test
        The ``(inputs, targets)`` that all seeds are tested on, which the result stores; by default
        1,024 examples of `function`.

    Examples
    --------
    >>> from plateaux import problems, simulate_problem
    >>> def draw(rng, count):
    ...     x = rng.normal(size=(count, 2))
    ...     return x, x[:, 0] * x[:, 1]
    >>> simulate_problem(problems.Sampler(draw), seeds=2, steps=100)["test_loss"].shape
    (2, 11)
    """

    function: Callable[[np.random.Generator, int], tuple[Any, Any]] | None
    classes: int | None = setting(
        None, "The number of classes, if there are any.", whole(2, MOST_CLASSES), sweeps=False
    )
    test: Any = field(default=None, repr=False, kw_only=True)

    title = "Learning from a sampler"
    description = (
        "Each run is a layered network that learns from fresh examples of a given function."
    )
    seeded = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.test is None and not callable(self.function):
            raise TypeError(f"Sampler takes a function of (rng, count), not {self.function!r}.")
        test = super().test_set(0) if self.test is None else self.test
        vars(self)["test"] = checked_examples(test[0], test[1], self.n_classes)

    @property
    def n_classes(self) -> int:
        return self.classes or 0

    def sizes(self) -> tuple[int, int]:
        return self.test.inputs.shape[1], outputs_for(self.n_classes) or self.test.targets.shape[1]

    def draw(self, rng: np.random.Generator, count: int, seed: int) -> tuple[Any, Any]:
        assert self.function is not None  # Only a problem that was rebuilt from runs has none.
        return self.function(rng, count)

    def test_set(self, seed: int) -> Examples:
        return self.test

    def check(self, network: Network) -> None:
        super().check(network)
        checked_examples(self.test.inputs, self.test.targets, self.n_classes)

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        return example_variables(self.test, "test_pattern")

    @classmethod
    def from_runs(cls, runs: xr.Dataset, settings: Mapping[str, Any]) -> Self:
        return cls(None, settings["classes"], test=stored_examples(runs, "test_pattern"))
