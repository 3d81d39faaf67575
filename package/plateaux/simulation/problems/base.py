"""What every problem provides, and the feed through which its examples reach the trainer."""

import abc
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.training import LOOK_AHEAD

Settings = Mapping[str, Any]  # those of one condition
Lanes = dict[str, np.ndarray]  # a batch's arrays, each with its lanes last

BLOCK = 20_000  # steps; the tent map's `shuffled` and `reversed` reorder within such blocks
IN_ORDER = np.arange(BLOCK + LOOK_AHEAD) % BLOCK
SHORT_CYCLE = 64


class Feed(abc.ABC):
    """Hands the trainer one block of steps at a time."""

    shared = True  # whether all lanes see the same examples
    block_steps = BLOCK

    def start(self, seeds: np.ndarray, r: np.ndarray) -> Lanes:
        """Return what each run's stream must remember from block to block."""
        return {}

    @abc.abstractmethod
    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a table of examples, and the row for each step. Blocks are asked for in turn."""


class Problem(abc.ABC):
    """The examples of a study."""

    source: ClassVar[str]
    title: ClassVar[str] = ""  # of a report, where the problem gives one
    description: ClassVar[str]  # for a report's methods
    draws_map: ClassVar[bool] = False  # whether the learned function is worth a figure
    dimensions: ClassVar[tuple[str, ...]]  # settings that are dimensions even with one value
    sample_settings: ClassVar[tuple[str, ...]] = ()  # all that `sample` depends on
    input_types: ClassVar[tuple[str, ...]] = ()
    in_epochs: ClassVar[bool] = False
    step_examples = 1
    outputs = 1

    @abc.abstractmethod
    def architecture(self, settings: Settings) -> Architecture: ...

    @abc.abstractmethod
    def feed(self, settings: Settings, lanes: int) -> Feed: ...

    @abc.abstractmethod
    def sample(self, settings: Settings) -> np.ndarray:
        """Return the fixed rows of inputs and targets that a trained network is judged on."""

    @abc.abstractmethod
    def doubt(self, settings: Settings) -> str | None:
        """Return why these settings may not do what the user thinks, if there is a reason."""

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        """Return what a result must hold so that `problem_of` can rebuild the problem."""
        return {}

    def chance_losses(self, conditions: list[dict[str, Any]]) -> list[float]:
        """Return the loss of predicting the mean, for each condition."""
        keys = [tuple(settings[name] for name in self.sample_settings) for settings in conditions]
        losses = {
            key: self.sample(settings)[:, -self.outputs :].var(axis=0).sum() / 2
            for key, settings in dict(zip(keys, conditions, strict=True)).items()
        }
        return [losses[key] for key in keys]


def spread_ranks(total: int, count: int) -> np.ndarray:
    """Return the middle of each of `count` equal parts of ``range(total)``."""
    return (2 * np.arange(count) + 1) * total // (2 * count)


def collapse(subject: str, values: int) -> str:
    end = "a point" if values == 1 else f"a cycle of {values} values"
    return f"{subject} collapses to {end}, so the network sees little of the map."
