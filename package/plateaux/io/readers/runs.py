"""What the steps of an import hand on: runs with their curves, and the files that were skipped."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from plateaux.io.readers.vocabulary import is_counter

ROW = "row"  # the unit of a log that has no steps
CHECKPOINTS = "checkpoints"  # the kind of a run that has a file for each record
UNNAMED_METRIC = "value"  # what values are called that have no name

Item = TypeVar("Item")


class Curve(NamedTuple):
    """One metric of one run, in the order of logging. A logged NaN is NaN or inf; no blanks."""

    steps: np.ndarray
    values: np.ndarray


@dataclass(eq=False, slots=True)
class Run:
    """The curves of one run, or the part of them that one file holds.

    Runs may share their dictionaries of labels, so replace those instead of changing them.
    """

    source: Path  # the file or folder that it was read from
    name: str  # the path without its suffix; then the run's own name, if the file holds several
    curves: dict[str, Curve]
    unit: str = "step"  # what the steps count
    kind: str = ""  # the producer, or the suffix of plain data
    settings: dict[str, Any] = field(default_factory=dict)  # stated as such
    metadata: dict[str, Any] = field(default_factory=dict)  # other values: settings or results
    fields: dict[str, Any] = field(default_factory=dict)  # what the user's pattern found
    keys: tuple[Any, ...] = ()  # what tells it from others of the same name in its file
    problems: dict[str, str] = field(default_factory=dict)  # why a metric could not be read
    attempt: int = 0  # which of the runs it is that `repeated="split"` made of one

    @property
    def basename(self) -> str:
        """The last part of its name."""
        return self.name.rpartition("/")[2]

    @property
    def metrics(self) -> list[str]:
        """The curves that measure something, unlike a count of epochs or seconds."""
        return [name for name in self.curves if not is_counter(name)]

    def within(self, name: object) -> "Run":
        """Return the run that the same file holds under `name`."""
        return replace(self, name=f"{self.name}/{name}")


class Skipped(NamedTuple):
    """A file or a run that was passed over."""

    path: Path
    reason: str
    may_be_a_log: bool = False  # but it cannot be read


def curve(steps: Any, values: Any) -> Curve:
    """Return a curve from two sequences of numbers."""
    return Curve(np.asarray(steps, float), np.asarray(values, float))


def curves_from(records: Iterable[tuple[str, float, float]]) -> dict[str, Curve]:
    """Return the curves in records of a metric's name, a step and a value."""
    points = defaultdict(list)
    for name, step, value in records:
        points[name].append((step, value))
    return {name: curve(*zip(*pairs, strict=True)) for name, pairs in points.items()}


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    """Return the `items` that have each key, in their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
