"""The options of `read_logs`, checked."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from plateaux.io.readers.patterns import LinePattern, PathPattern
from plateaux.variables.names import answers_to, name_key

_LISTS = ("by", "metrics", "columns", "line", "settings")
_CHOICES = {"repeated": ("last", "split"), "decimal": (".", ",")}


class Options(NamedTuple):
    """What the user said about the logs. `read_logs` describes each option."""

    by: Sequence[str] | None = None
    pattern: PathPattern | None = None
    step: str | None = None
    seed: str | None = None
    metrics: Sequence[str] = ()
    repeated: str | None = None
    decimal: str | None = None
    columns: Sequence[str] = ()
    line: Sequence[LinePattern] = ()
    reader: Callable[[Path], pd.DataFrame | None] | None = None
    settings: Sequence[str] = ()
    # An analysis names its metric and what to compare, but needs the other curves and conditions.
    keep_others: bool = False

    def asks_for(self, name: str) -> bool:
        """Say whether the user named the metric `name`."""
        return any(answers_to(name, asked) for asked in self.metrics)


def checked_options(**given: Any) -> Options:
    """Return the options in one form each, or say what is wrong with them."""
    options = {name: value for name, value in given.items() if value is not None}
    for name, value in options.items():
        if name in _LISTS:
            options[name] = _as_list(value, name)
        elif name in _CHOICES and not (isinstance(value, str) and value in _CHOICES[name]):
            one, other = _CHOICES[name]
            raise ValueError(f"{name}={value!r} is not known; give {one!r} or {other!r}.")
        elif name in ("pattern", "step", "seed") and not isinstance(value, str):
            raise TypeError(f"{name} must be text, not {value!r}.")
        elif name == "reader" and not callable(value):
            raise TypeError(f"reader must be a function of a path, not {value!r}.")
    if "by" in options:  # The seed always tells runs apart, so there is no harm in naming it.
        options["by"] = [name for name in options["by"] if name_key(name) != "seed"]
    if "pattern" in options:
        options["pattern"] = PathPattern(options["pattern"])
    if "line" in options:
        options["line"] = [LinePattern(text) for text in options["line"]]
    return Options(**options)


def _as_list(names: object, option: str) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{option} must be a name or a list of names, not {names!r}.")
    return list(map(str, listed))
