"""A table of patterns, learned epoch by epoch."""

from typing import Any

import numpy as np

from plateaux.kernels.architecture import Architecture
from plateaux.simulation.checks import finite_array
from plateaux.simulation.examples import named_patterns
from plateaux.simulation.networks import architecture_of
from plateaux.simulation.problems.base import IN_ORDER, Feed, Lanes, Problem, Settings
from plateaux.simulation.settings import MOST_UNITS

_OUTPUT_RANGES = {"logistic": (0, 1), "tanh": (-1, 1), "linear": (-np.inf, np.inf)}
_BLOCK_EPOCHS, _BLOCK_EXAMPLES = 500, 100_000  # at most, between checks for runs that have stopped


class Patterns(Problem):
    source = "simulate_patterns"
    description = (
        "Each run is a layered network that learns a table of patterns by backpropagation. Time "
        "counts epochs."
    )
    dimensions = ("hidden_size",)
    in_epochs = True

    def __init__(self, patterns: Any) -> None:
        if isinstance(patterns, str):
            patterns = named_patterns(patterns)
        if not isinstance(patterns, tuple | list) or len(patterns) != 2:
            raise ValueError('patterns must be "xor", "parity3" and so on, or (inputs, targets).')
        self._inputs, self._targets = map(_table, ("inputs", "targets"), patterns)
        self.step_examples, self.outputs = self._targets.shape
        if len(self._inputs) != len(self._targets):
            raise ValueError(
                f"There are {len(self._inputs)} rows of inputs but {len(self._targets)} of "
                "targets; give one row of each for every pattern."
            )
        self._span = self._targets.min(), self._targets.max()

    def architecture(self, settings: Settings) -> Architecture:
        return architecture_of(settings, self._inputs.shape[1], self.outputs, output_bias=True)

    def feed(self, settings: Settings, lanes: int) -> Feed:
        return _TableFeed(self.sample(settings))

    def sample(self, settings: Settings) -> np.ndarray:
        return np.hstack([self._inputs, self._targets])

    def doubt(self, settings: Settings) -> str | None:
        name = self.architecture(settings).activations[-1]
        low, high = _OUTPUT_RANGES[name]
        if low <= self._span[0] and self._span[1] <= high:
            return None
        return (
            f"{name} outputs lie in [{low}, {high}] and cannot reach every target; "
            'rescale the targets, or set output_activation="linear".'
        )

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        return {
            "pattern_inputs": (("pattern", "input_unit"), self._inputs),
            "pattern_targets": (("pattern", "output_unit"), self._targets),
        }


class _TableFeed(Feed):
    def __init__(self, table: np.ndarray) -> None:
        self._table = table
        self.block_steps = max(1, min(_BLOCK_EPOCHS, _BLOCK_EXAMPLES // len(table)))

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        return self._table, IN_ORDER


def _table(name: str, given: Any) -> np.ndarray:
    array = finite_array(name, given)
    if array.ndim not in (1, 2) or array.size // len(array) > MOST_UNITS:
        raise ValueError(
            f"{name} has the shape {array.shape}; give one row for each pattern, "
            f"with at most {MOST_UNITS} columns."
        )
    return array.reshape(len(array), -1)
