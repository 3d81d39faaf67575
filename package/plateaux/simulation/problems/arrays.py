"""A user's own examples, with a test split."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.kernels.randomness import Purpose, permutations, stream_keys
from plateaux.simulation.problems.base import (
    MOST_CLASSES,
    MOST_SAMPLE,
    Examples,
    Problem,
    checked_examples,
    example_variables,
    outputs_for,
    stored_examples,
)
from plateaux.simulation.settings.checks import FRACTION, choice
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import Network

_USUAL_TEST_FRACTION = 0.2


@dataclass(frozen=True, eq=False)
class Arrays(Problem):
    """A network learns your own table of examples, in a new order for each epoch and seed.

    Inputs are not rescaled. The result stores the arrays.

    Parameters
    ----------
    inputs, targets
        Arrays or data frames with a row for each example.
    test_inputs, test_targets
        A test set, with no class that the training set lacks. The columns of data frames are
        matched by name.
    test_fraction
        Without a test set, the share of the examples that each seed holds out, of every class
        alike; by default 0.2.
    task
        ``"classification"`` or ``"regression"``. By default text, two whole values, or integers
        that count from 0 or 1 are classes, which are numbered in sorted order. Fractions, or
        several columns, are numbers to predict. Other whole numbers need `task`.

    Examples
    --------
    >>> import numpy as np
    >>> from plateaux import problems, simulate_problem
    >>> x = np.random.default_rng(0).normal(size=(500, 2))
    >>> runs = simulate_problem(problems.Arrays(x, x[:, 0] * x[:, 1] > 0), seeds=2, steps=500)
    >>> bool(runs["test_accuracy"].isel(time=-1).min() > 0.9)
    True
    """

    inputs: Any = field(repr=False)
    targets: Any = field(repr=False)
    test_inputs: Any = field(default=None, repr=False)
    test_targets: Any = field(default=None, repr=False)
    test_fraction: float | None = setting(None, "The share that each seed holds out.", FRACTION)
    task: str | None = setting(
        None,
        "Whether the targets are for classification or regression.",
        choice("classification", "regression"),
        sweeps=False,
    )
    _classes: int = field(default=0, init=False, repr=False)

    title = "Learning from a table"
    description = (
        "Each run is a layered network that learns a table of examples, with a test split."
    )
    published: ClassVar[Mapping[str, Any]] = {
        "record_every": lambda problem: problem.usual_interval
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        has_test_set = self.test_inputs is not None
        if has_test_set != (self.test_targets is not None):
            raise ValueError("Give both test_inputs and test_targets, or neither.")
        own = vars(self)  # It is frozen once these are checked.
        own["test_inputs"] = _in_order_of(self.inputs, self.test_inputs)
        own["test_targets"] = _in_order_of(self.targets, self.test_targets)
        given = [self.targets, self.test_targets] if has_test_set else [self.targets]
        own["task"] = self.task or _task_of(np.asarray(self.targets))
        if self.task == "classification":
            given, own["_classes"] = _numbered(given)
        own["inputs"], own["targets"] = checked_examples(self.inputs, given[0], self._classes)
        if has_test_set:
            test = checked_examples(self.test_inputs, given[1], self._classes, "test_")
            own["test_inputs"], own["test_targets"] = test
            if [x.shape[1] for x in test] != [self.inputs.shape[1], self.targets.shape[1]]:
                raise ValueError("The test set has other columns than the training set.")
        elif self.test_fraction is None:
            own["test_fraction"] = _USUAL_TEST_FRACTION

    @property
    def n_classes(self) -> int:
        return self._classes

    @property
    def training_size(self) -> int:
        return len(self.inputs) - round((self.test_fraction or 0) * len(self.inputs))

    @property
    def usual_interval(self) -> int:
        """A round number of steps that take about as long as the scoring of one record."""
        tested = len(self.inputs) - self.training_size
        if self.test_inputs is not None:
            tested = len(self.test_inputs)
        return max(10, int(float(f"{(tested + min(self.training_size, MOST_SAMPLE)) / 100:.1g}")))

    def sizes(self) -> tuple[int, int]:
        return self.inputs.shape[1], outputs_for(self._classes) or self.targets.shape[1]

    def training_set(self, seed: int) -> Examples:
        if self.test_inputs is None:
            return self._share(seed, slice(self.training_size))
        return Examples(self.inputs, self.targets)

    def test_set(self, seed: int) -> Examples:
        if self.test_inputs is None:
            return self._share(seed, slice(self.training_size, None))
        return Examples(self.test_inputs, self.test_targets)

    def check(self, network: Network) -> None:
        super().check(network)
        if (self.task == "classification") != bool(self._classes):
            raise ValueError("The task decides how the targets are read; give it to Arrays itself.")
        if self.test_inputs is not None and self.test_fraction is not None:
            raise ValueError("Give either a test set or test_fraction.")
        if self.test_inputs is None and not 0 < self.training_size < len(self.inputs):
            raise ValueError(
                f"test_fraction={self.test_fraction} of {len(self.inputs)} examples leaves none to "
                "train on, or none to test; change it, or give test_inputs and test_targets."
            )

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        variables = example_variables(Examples(self.inputs, self.targets), "pattern")
        if self.test_inputs is None:
            return variables
        return variables | example_variables(self.test_set(0), "test_pattern")

    @classmethod
    def from_runs(cls, runs: xr.Dataset, settings: Mapping[str, Any]) -> Self:
        has_test_set = "test_pattern_inputs" in runs
        if not has_test_set and settings.get("test_fraction", 0) is None:
            raise KeyError("test_pattern_inputs")  # It was given one, which a selection dropped.
        test = stored_examples(runs, "test_pattern") if has_test_set else (None, None)
        inputs, targets = stored_examples(runs, "pattern")
        return cls(inputs, targets, test[0], test[1], task=settings["task"]).at(settings)

    def as_arguments(self) -> dict[str, Any]:
        tables = {"data": (self.inputs, self.targets)}
        if self.test_inputs is not None:
            tables["test_data"] = self.test_set(0)
        return {name: [array.tolist() for array in pair] for name, pair in tables.items()}

    def _share(self, seed: int, share: slice) -> Examples:
        order = permutations(stream_keys(seed, Purpose.SPLIT), len(self.inputs))[0]
        if self._classes:  # Spread each class evenly, so that both sides get its share of it.
            classes = pd.Series(self.targets[order, 0]).groupby(self.targets[order, 0])
            place = (classes.cumcount() + 0.5) / classes.transform("size")
            order = order[np.argsort(place.to_numpy(), kind="stable")]
        return Examples(self.inputs, self.targets).take(order[share])


def _in_order_of(training: Any, test: Any) -> Any:
    """Match the columns of two data frames by name."""
    if not (isinstance(training, pd.DataFrame) and isinstance(test, pd.DataFrame)):
        return test
    if unmatched := set(training.columns) ^ set(test.columns):
        raise ValueError(
            f"Only one of the training and test sets has the column {min(map(str, unmatched))!r}; "
            "give both the same columns."
        )
    return test if test.columns.equals(training.columns) else test[training.columns]


def _task_of(targets: np.ndarray) -> str:
    if targets.ndim == 0 or not 0 < targets.size == len(targets):
        return "regression"
    # By way of a list, numbers that were held as objects get their type.
    column = pd.Series(targets.ravel().tolist())
    if column.dtype.kind not in "iuf":
        return "classification"
    values = np.unique(column)
    if not np.array_equal(values, values.round()):
        return "regression"
    are_counted_off = values[0] in (0, 1) and (np.diff(values) == 1).all()
    if len(values) == 2 or (are_counted_off and column.dtype.kind != "f"):
        return "classification"
    raise ValueError(
        "The targets are whole numbers, which may be classes or amounts; say which with "
        'task="classification" or task="regression".'
    )


def _numbered(columns: list[Any]) -> tuple[list[np.ndarray], int]:
    """Return the number of each target's class, and how many classes there are."""
    arrays = [np.atleast_1d(np.asarray(column)) for column in columns]
    if any(array.size != len(array) for array in arrays):
        raise ValueError("Classes are one column of labels; for one-hot rows give their argmax.")
    numbers, labels = pd.factorize(np.concatenate([x.ravel() for x in arrays]), sort=True)
    if (numbers < 0).any():
        raise ValueError(f"Target {numbers.argmin()} is missing; remove that example.")
    if not 2 <= len(labels) <= MOST_CLASSES:
        raise ValueError(
            f"The targets have {len(labels):,} different values, and classes must number 2 to "
            f'{MOST_CLASSES:,}; for amounts set task="regression".'
        )
    training, test = np.split(numbers, [len(arrays[0])])
    if (unseen := np.setdiff1d(test, training)).size:
        raise ValueError(
            f"The test set has the class {labels[unseen[0]]}, and the training set does not; "
            "label both alike, or remove those examples."
        )
    return [training, test], len(labels)
