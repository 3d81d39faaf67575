"""What every reader is asked, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plateaux.io.readers.patterns import Pattern


class Curve(NamedTuple):
    """One metric of one run, in the order of logging. A logged NaN is NaN or inf; no blanks."""

    steps: np.ndarray
    values: np.ndarray


@dataclass(eq=False)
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
    problems: dict[str, str] = field(default_factory=dict)  # why a metric could not be read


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


def curve(steps: Any, values: Any) -> Curve:
    """Return a curve from two sequences of numbers."""
    return Curve(np.asarray(steps, float), np.asarray(values, float))
