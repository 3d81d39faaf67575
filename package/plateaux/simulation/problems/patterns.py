"""A table of patterns, learned epoch by epoch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from plateaux.simulation.problems.base import (
    IN_ORDER,
    Examples,
    Lanes,
    LaneStream,
    Problem,
    as_table,
    checked_examples,
    example_variables,
    stored_examples,
)
from plateaux.simulation.settings.checks import choice
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import MOST_LANE_UNITS, Network

_MOST_PARITY_BITS = 16
_OUTPUT_RANGES = {"logistic": (0, 1), "tanh": (-1, 1), "erf": (-1, 1), "relu": (0, np.inf)}
_BLOCK_EPOCHS, _BLOCK_EXAMPLES = 500, 100_000  # at most, between checks for runs that have stopped


@dataclass(frozen=True, eq=False)
class Patterns(Problem):
    """The problem of `simulate_patterns`."""

    patterns: Any = field(repr=False)
    update: str = setting(
        "batch", "One update an epoch (batch), or one a pattern.", choice("batch", "pattern")
    )

    description = (
        "Each run is a layered network that learns a table of patterns by backpropagation. Time "
        "counts epochs."
    )
    published: ClassVar[Mapping[str, Any]] = {
        "output_activation": None,
        "init": "uniform",
        "dtype": "float64",
        "batch_size": 1,
    }
    seeded = False
    has_lane_stream = True
    in_epochs = True

    def __post_init__(self) -> None:
        super().__post_init__()
        given = _named_patterns(self.patterns) if isinstance(self.patterns, str) else self.patterns
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise ValueError('patterns must be "xor", "parity3" and so on, or (inputs, targets).')
        inputs = as_table("inputs", given[0], MOST_LANE_UNITS)
        vars(self)["patterns"] = checked_examples(inputs, given[1])

    @property
    def training_size(self) -> int:
        return len(self.patterns.inputs)

    def sizes(self) -> tuple[int, int]:
        return self.patterns.inputs.shape[1], self.patterns.targets.shape[1]

    def lane_stream(self, lanes: int) -> LaneStream:
        return _WholeTable(np.hstack(self.patterns))

    def sample(self, seed: int) -> Examples:
        return self.patterns

    def warning(self, network: Network) -> str | None:
        name, targets = network.output_activation or network.activation, self.patterns.targets
        low, high = _OUTPUT_RANGES.get(name, (-np.inf, np.inf))
        if low <= targets.min() and targets.max() <= high:
            return None
        return (
            f"{name} outputs lie in [{low}, {high}] and cannot reach every target; "
            'rescale the targets, or set output_activation="linear".'
        )

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        return example_variables(self.patterns, "pattern")

    @classmethod
    def from_runs(cls, runs: xr.Dataset, settings: Mapping[str, Any]) -> Self:
        return cls(stored_examples(runs, "pattern")).at(settings)

    def as_arguments(self) -> dict[str, Any]:
        bits = self.sizes()[0]
        if bits <= _MOST_PARITY_BITS and self.training_size == 2**bits:
            name = "xor" if bits == 2 else f"parity{bits}"
            if all(map(np.array_equal, _named_patterns(name), self.patterns)):
                return {"patterns": name}
        return {"patterns": [table.tolist() for table in self.patterns]}


class _WholeTable(LaneStream):
    def __init__(self, table: np.ndarray) -> None:
        self._table = table
        self.block_steps = max(1, min(_BLOCK_EPOCHS, _BLOCK_EXAMPLES // len(table)))

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        return self._table, IN_ORDER


def _named_patterns(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs and targets of ``"xor"``, ``"parity3"`` and so on."""
    match = re.fullmatch(r"xor|parity[-_ ]?(\d{1,2})", name.lower())
    bits = int(match[1] or 2) if match else 0
    if not 1 <= bits <= _MOST_PARITY_BITS:
        raise ValueError(
            f'patterns={name!r:.60} is unknown; choose "xor", "parity1" to '
            f'"parity{_MOST_PARITY_BITS}", or give (inputs, targets).'
        )
    inputs = np.array(list(np.ndindex(*[2] * bits)))
    return inputs, inputs.sum(axis=1, keepdims=True) % 2
