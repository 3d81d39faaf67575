"""What every reader is asked, and what it returns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plateaux.io.readers.options import Pattern
from plateaux.variables.names import answers_to


class Curve(NamedTuple):
    """One metric of one run, in the order of logging. A logged NaN is NaN or inf; no blanks."""

    steps: np.ndarray
    values: np.ndarray


@dataclass(eq=False, slots=True)
class Run:
    """The curves of one run, or the part of them that one file holds."""

    source: Path  # the file or folder that it was read from
    name: str  # the path without its suffix; then the run's own name, if the file holds several
    curves: dict[str, Curve]
    unit: str = "step"  # what the steps count
    kind: str = ""  # the producer, or the format of plain data
    settings: dict[str, Any] = field(default_factory=dict)  # stated as such
    facts: dict[str, Any] = field(default_factory=dict)  # beside the curves: settings or results
    fields: dict[str, Any] = field(default_factory=dict)  # what the user's pattern found
    keys: tuple[Any, ...] = ()  # what tells it from others of the same name in its file
    problems: dict[str, str] = field(default_factory=dict)  # why a metric could not be read
    attempt: int = 0  # which of the runs it is that `repeated="split"` made of one

    def within(self, name: object) -> "Run":
        """Return the run that the same file holds under `name`."""
        return replace(self, name=f"{self.name}/{name}")


class Options(NamedTuple):
    """The options of `read_logs`, checked."""

    by: Sequence[str] | None = None
    pattern: Pattern | None = None
    step: str | None = None
    seed: str | None = None
    metrics: Sequence[str] = ()  # those that the user is after
    repeated: str | None = None
    decimal: str | None = None
    columns: Sequence[str] = ()
    line: Sequence[str] = ()
    reader: Callable[[Path], pd.DataFrame | None] | None = None
    settings: Sequence[str] = ()
    narrow: bool = True  # False: `by` and `metrics` say what matters most, and the rest is kept too

    def asks_for(self, name: str) -> bool:
        """Say whether the user named the metric `name`."""
        return any(answers_to(name, asked) for asked in self.metrics)


ROW = "row"  # the clock of a log that has none
CHECKPOINTS = "checkpoints"  # the kind of a run that has a file for each record


def curve(steps: Any, values: Any) -> Curve:
    """Return a curve from two sequences of numbers."""
    return Curve(np.asarray(steps, float), np.asarray(values, float))


def curves_from(records: Iterable[tuple[str, float, float]]) -> dict[str, Curve]:
    """Return the curves in records of a metric's name, a step and a value."""
    points = defaultdict(list)
    for name, step, value in records:
        points[name].append((step, value))
    return {name: curve(*zip(*pairs, strict=True)) for name, pairs in points.items()}


class Passed(NamedTuple):
    """A file or a run that was passed over."""

    path: Path
    reason: str
    is_fault: bool = False  # it may be a log, but cannot be read
