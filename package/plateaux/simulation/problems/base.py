"""What every problem provides."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import xarray as xr

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.generators import Generator
from plateaux.kernels.lane_training import LOOK_AHEAD
from plateaux.kernels.processes import Process
from plateaux.kernels.randomness import Purpose
from plateaux.simulation.settings.checks import finite_array
from plateaux.simulation.settings.declaration import Part
from plateaux.simulation.settings.network import MOST_UNITS, Network

Lanes = dict[str, Any]  # what runs side by side remember; each array has its lanes last
Measures = dict[str, dict[str, int]]  # by variable, the sizes of its dimensions after `time`

BLOCK = 20_000  # steps of a lane stream; `shuffled` and `reversed` orbits are reordered within them
IN_ORDER = np.arange(BLOCK + LOOK_AHEAD) % BLOCK
SHORT_CYCLE = 64  # Input that ends in a cycle of up to this many values gets a warning.
TEST_EXAMPLES = 1024
MOST_CLASSES = 1000
MOST_SAMPLE = 4096  # examples that stand for a larger training set

_DRAWN_AT_ONCE = 1024

KNOWN: dict[str, type[Problem]] = {}  # every problem that has been defined, by its class's name


class Examples(NamedTuple):
    """Both arrays have a row for each example. A class is a column with its number, from 0."""

    inputs: np.ndarray
    targets: np.ndarray

    def take(self, rows: Any) -> Examples:
        return Examples(self.inputs[rows], self.targets[rows])

    def spread(self, most: int) -> Examples:
        """Return all examples, or `most` evenly spaced ones."""
        count = len(self.inputs)
        return self if count <= most else self.take(spread_ranks(count, most))


class LaneStream(abc.ABC):
    """Hands the lane trainer its examples, one block of steps at a time."""

    shared = True  # whether all lanes see the same examples
    block_steps = BLOCK
    # If given, the trainer draws the examples itself, from the lanes' "variables" and "keys".
    process: Process | None = None

    def start(self, problems: Sequence[Any], seeds: np.ndarray) -> Lanes:
        """Return what each run's stream must remember from block to block."""
        return {}

    @abc.abstractmethod
    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a table of examples, and the row for each step. Blocks are asked for in turn."""


@dataclasses.dataclass(frozen=True, eq=False)
class Problem(Part):
    """The examples of a study, and the settings with which it is usually learned.

    A subclass is a frozen dataclass that declares its fields with `setting`. It defines `draw` for
    fresh examples, or else `training_size`, `sizes`, `training_set` and `test_set`; and `n_classes`
    if its targets are classes. In its methods each field has a single value, even in a sweep.

    Attributes
    ----------
    title, description
        A report's title, and a sentence for its methods.
    published
        The defaults of `simulate_problem` for this problem, by name. One that follows the size of
        the problem is given as a function of the problem.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from plateaux import problems, simulate_problem
    >>> @dataclass(frozen=True)
    ... class Product(problems.Problem):
    ...     inputs: int = problems.setting(2, "The number of inputs, of which two matter.")
    ...     published = {"hidden_size": 16, "steps": 100}
    ...
    ...     def draw(self, rng, count, seed):
    ...         x = rng.normal(size=(count, self.inputs))
    ...         return x, x[:, 0] * x[:, 1]
    >>> simulate_problem(Product(inputs=[2, 8]), seeds=2)["test_loss"].dims
    ('inputs', 'seed', 'time')
    """

    title: ClassVar[str] = ""
    description: ClassVar[str] = ""
    published: ClassVar[Mapping[str, Any]] = {}
    output_bias: ClassVar[bool] = True  # whether the outputs have biases, if hidden units do
    one_hot_inputs: ClassVar[int] = 0  # if given, examples name this many inputs that are 1
    sign_inputs: ClassVar[bool] = False  # whether every input is ±1
    balanced: ClassVar[bool] = False  # whether the classes are equally likely
    seeded: ClassVar[bool] = True  # whether the seed bears on `sample`
    has_lane_stream: ClassVar[bool] = False  # whether it defines `lane_stream`
    in_epochs: ClassVar[bool] = False  # whether a step is a pass through the training set

    def __init_subclass__(cls) -> None:
        KNOWN[cls.__name__] = cls

    # The examples

    @property
    def n_classes(self) -> int:
        """0 if the targets are numbers."""
        return 0

    @property
    def training_size(self) -> int:
        """The examples in a fixed training set; 0 if each step draws fresh ones."""
        return 0

    def sizes(self) -> tuple[int, int]:
        """Return the numbers of inputs and outputs. Two classes share one output."""
        inputs, targets = self._drawn(random_generator(0, Purpose.TEST), 2, 0)
        return inputs.shape[1], outputs_for(self.n_classes) or targets.shape[1]

    def draw(self, rng: np.random.Generator, count: int, seed: int) -> tuple[Any, Any]:
        """Return `count` fresh inputs and their targets, with `rng` as the only randomness."""
        raise TypeError(f"{type(self).__name__} must define draw(self, rng, count, seed).")

    def stream(self, seed: int) -> Iterator[Examples]:
        """Yield a run's fresh examples, any number at a time."""
        if self.has_lane_stream:
            yield from self._one_lane(seed)
        rng = random_generator(seed, Purpose.EXAMPLES)
        while True:
            yield self._drawn(rng, _DRAWN_AT_ONCE, seed)

    def training_set(self, seed: int) -> Examples:
        """Return a seed's `training_size` fixed examples."""
        raise TypeError(f"{type(self).__name__} must define training_set(self, seed).")

    def test_set(self, seed: int) -> Examples:
        """Return a seed's test examples; by default 1,024 from `draw`."""
        return self._drawn(random_generator(seed, Purpose.TEST), TEST_EXAMPLES, seed)

    def sample(self, seed: int) -> Examples:
        """Return the fixed examples that stand for the training loss, as in a Hessian."""
        if self.training_size:
            return self.training_set(seed).spread(MOST_SAMPLE)
        return self.test_set(seed)

    def as_rows(self, examples: Examples) -> np.ndarray:
        """Return the values of the input units and then the targets of the output units."""
        inputs, targets = examples
        if self.one_hot_inputs:
            inputs = np.eye(self.sizes()[0])[inputs.astype(int)].sum(axis=1)
        if self.n_classes == 2:
            targets = 2 * targets - 1
        elif self.n_classes:
            targets = np.eye(self.n_classes)[targets[:, 0].astype(int)]
        return np.ascontiguousarray(np.hstack([inputs, targets]), np.float64)  # as kernels read it

    # Faster sources of fresh examples, for the package's own problems

    def generator(self) -> Generator | None:
        """Return the compiled code that draws the examples, if there is any."""
        return None

    def generator_source(self, seed: int) -> np.ndarray:
        """Return the matrix that the `generator` draws from."""
        raise NotImplementedError

    def lane_stream(self, lanes: int) -> LaneStream:
        """Return the examples of online learning, for this many runs side by side."""
        raise NotImplementedError

    # The network

    def check(self, network: Network) -> None:
        """Refuse settings that do not go together."""
        if network.init == "balanced":
            raise ValueError('init="balanced" is for DeepLinear; choose uniform, normal or fan_in.')
        if type(self).draw is not Problem.draw:
            self._require_repeatable()

    def warning(self, network: Network) -> str | None:
        """Return why these settings may not do what the user thinks, if there is a reason."""
        return None

    def adjust_first_weights(self, matrices: list[np.ndarray], network: Network, seed: int) -> None:
        """Change the random initial matrices, each of the shape (unit, input), in place."""

    def published_values(self) -> dict[str, Any]:
        """Return `published` at this problem's size, with the defaults that all problems share."""
        chosen = {"output_activation": "linear", "steps": 2000, "record_every": 10}
        chosen["loss_function"] = "cross_entropy" if self.n_classes else "squared"
        return chosen | {
            name: value(self) if callable(value) else value
            for name, value in self.published.items()
        }

    # What is measured

    def measures(self, architecture: Architecture) -> Measures:
        """Return what `measure` gives. A `test_loss` among it takes the place of the test set."""
        return {}

    def measure(self, matrices: list[np.ndarray], seed: int) -> dict[str, np.ndarray]:
        """Return the problem's own measures of matrices of the shape (record, unit, input)."""
        return {}

    def chance_loss(self, loss_function: str) -> float:
        """Return the loss of the best constant output."""
        if not self.n_classes:
            return float(self.sample(0).targets.var(axis=0).sum() / 2)
        counts = np.ones(self.n_classes, int)
        if not self.balanced:
            counts = np.bincount(self.sample(0).targets[:, 0].astype(int))
        shares = counts[counts > 0] / counts.sum()
        if loss_function == "cross_entropy":
            return float(-shares @ np.log(shares))  # the entropy
        # Two classes share one output, with the targets ±1; more have one each.
        is_binary = self.n_classes == 2
        if loss_function == "hinge":  # An output sides with its majority, and the rest cost 2 each.
            return float(np.minimum(shares, 1 - shares).sum() * (1 if is_binary else 2))
        return float(shares @ (1 - shares) * (1 if is_binary else 0.5))  # half the variance

    def chance_accuracy(self) -> float:
        """Return the share of the commonest class: in the training or the test set, if lower."""
        if self.balanced:
            return 1 / self.n_classes
        labels = (one.targets[:, 0].astype(int) for one in (self.sample(0), self.test_set(0)))
        return min(float(np.bincount(own).max() / len(own)) for own in labels)

    # Data that the user gave

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        """Return what a result must hold so that `from_runs` can rebuild the problem."""
        return {}

    @classmethod
    def from_runs(cls, runs: xr.Dataset, settings: Mapping[str, Any]) -> Self:
        """Rebuild the problem from a result and its fixed `settings`."""
        return cls().at(settings)

    def as_arguments(self) -> dict[str, Any]:
        """Return its data as a study file writes it."""
        return {}

    def _drawn(self, rng: np.random.Generator, count: int, seed: int) -> Examples:
        drawn = self.draw(rng, count, seed)
        if not isinstance(drawn, tuple | list) or len(drawn) != 2:
            raise ValueError("The function that draws examples must return (inputs, targets).")
        examples = checked_examples(*drawn, self.n_classes)
        if len(examples.inputs) != count:
            raise ValueError(
                f"{count} examples were asked for and {len(examples.inputs)} drawn; return a row "
                "of inputs and of targets for each."
            )
        return examples

    def _require_repeatable(self) -> None:
        first, again = (self._drawn(random_generator(0, Purpose.TEST), 64, 0) for _ in range(2))
        if not all(map(np.array_equal, first, again)):
            raise ValueError(
                "The same rng gave other examples, so a seed would not fix its run; draw from the "
                "argument rng alone, not from np.random or a generator of your own."
            )

    def _one_lane(self, seed: int) -> Iterator[Examples]:
        stream, inputs = self.lane_stream(1), self.sizes()[0]
        lanes, number = stream.start([self], np.array([seed])), 0
        while True:
            table, order = stream.block(lanes, number)
            rows = table.reshape(len(table), -1)[order[:BLOCK]]
            yield Examples(rows[:, :inputs], rows[:, inputs:])
            number += 1


def random_generator(seed: int, purpose: Purpose) -> np.random.Generator:
    return np.random.default_rng([int(purpose), seed])


def outputs_for(classes: int) -> int:
    return 1 if classes == 2 else classes


def as_table(name: str, given: Any, most: int = MOST_UNITS) -> np.ndarray:
    array = finite_array(name, given)
    if array.ndim not in (1, 2) or array.size // len(array) > most:
        raise ValueError(
            f"{name} has the shape {array.shape}; give one row for each example, "
            f"with at most {most:,} columns."
        )
    return array.reshape(len(array), -1)


def checked_examples(inputs: Any, targets: Any, classes: int = 0, prefix: str = "") -> Examples:
    inputs = as_table(f"{prefix}inputs", inputs)
    targets = as_table(f"{prefix}targets", targets, 1 if classes else MOST_CLASSES)
    if len(inputs) != len(targets):
        raise ValueError(
            f"There are {len(inputs)} rows of {prefix}inputs but {len(targets)} of "
            f"{prefix}targets; give one row of each for every example."
        )
    if classes and (wrong := targets[~np.isin(targets, np.arange(classes))]).size:
        raise ValueError(f"A target is {wrong[0]:g}; number the classes from 0 to {classes - 1}.")
    return Examples(inputs, targets)


def stored(runs: xr.Dataset, name: str, *dims: str) -> np.ndarray:
    """Return the one table of all runs, which xarray's `where` and `concat` copy for each."""
    table = runs[name].variable
    if copies := [dim for dim in table.dims if dim not in dims]:
        lowest, table = table.min(copies), table.max(copies)
        if not table.equals(lowest) or table.isnull().any():
            raise ValueError(f"The runs share no {name}; select runs of one study.")
    return table.set_dims(dims).values


def example_variables(examples: Examples, kind: str) -> dict[str, tuple[Any, np.ndarray]]:
    """Name the ``"pattern"`` or the ``"test_pattern"`` examples as a result holds them."""
    return {
        f"{kind}_inputs": ((kind, "input_unit"), examples.inputs),
        f"{kind}_targets": ((kind, "output_unit"), examples.targets),
    }


def stored_examples(runs: xr.Dataset, kind: str) -> Examples:
    return Examples(
        stored(runs, f"{kind}_inputs", kind, "input_unit"),
        stored(runs, f"{kind}_targets", kind, "output_unit"),
    )


def spread_ranks(total: int, count: int) -> np.ndarray:
    """Return the middle of each of `count` equal parts of ``range(total)``."""
    return (2 * np.arange(count) + 1) * total // (2 * count)


def collapse(subject: str, values: int) -> str:
    """Return the warning for input that ends in a short cycle."""
    end = "a point" if values == 1 else f"a cycle of {values} values"
    return f"{subject} collapses to {end}, so the network sees little of the map."
