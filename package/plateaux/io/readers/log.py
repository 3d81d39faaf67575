"""The form that every format is read into, and the usual names of its columns."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from plateaux.variables import RUN_COORDINATES
from plateaux.variables.metrics import is_outcome, words
from plateaux.variables.names import name_key

# The roles of columns, under names that no log has.
STEP, SEED, RUN, FILE, METRIC, VALUE = (
    f"<{role}>" for role in ("step", "seed", "run", "file", "metric", "value")
)
ROLES = (STEP, SEED, RUN, FILE, METRIC, VALUE)

# Regular expressions on `name_key`, best first. Weights & Biases counts its own calls in `_step`.
_COUNT = "((train|training|time|total|num|n|env|optimizer|gradient|grad|current)_)*"
STEP_NAMES = (
    r"(\w+_)?global_?step",
    "steps?",
    f"{_COUNT}(time_?)?steps?",
    f"{_COUNT}(iterations?|iters?|itr?|updates?)(_num)?",
    "_step",
    f"{_COUNT}(epochs?|episodes?|rounds?|generations?)",
    "relative_time.*",
)
_INDEX = "_?(id|idx|index|num|number)"
SEED_NAMES = (
    f"seed(_everything|{_INDEX})?",
    "(random|rng|manual|global|run|init|model|config|train|training|trainer|exp|experiment)_?seed",
    f"(rep|repeat|replicate|repetition)({_INDEX})?",
)
RUN_NAMES = ("run", "run_?name", f"run{_INDEX}", f"trial({_INDEX})?")
METRIC_NAMES = ("metric(_?name)?", "tag", "key", "variable", "name")
CLOCK_NAMES = ("wall_?(time|clock)", "_?timestamp", "_runtime", "time", "date(_?time)?")
SPLITS = {"train", "training", "val", "valid", "validation", "test", "eval"}

# Names that runs, or the results made from them, need for themselves.
RESERVED = {"time", "seed", "step", "run", *RUN_COORDINATES}
RESERVED |= {"converged", "stop_time"}
IN_RESULTS = {"critical_time", "status", "resolution", "width", "level_before", "level_after"}
IN_RESULTS |= {"relapsed", "threshold", "transition", "lag", "estimate", "speedup", "exponent"}
IN_RESULTS |= {"window", "mode", "x", "fraction", "sample", "pattern", "component"}
IN_RESULTS |= {"relative_tolerance"}

_SETTINGS = {"lr", "wd", "decay", "optimizer", "optimiser", "opt", "momentum", "dropout", "width"}
_SETTINGS |= {"depth", "layers", "hidden", "model", "arch", "method", "algo", "algorithm", "env"}
_SETTINGS |= {"condition", "variant", "group", "task", "dataset", "activation", "learning"}
_INCIDENTAL = {"status", "state", "host", "hostname", "device", "gpu", "node", "pid", "job", "id"}
_INCIDENTAL |= {"dir", "path", "file", "name", "note", "notes", "comment", "folder"}
_INCIDENTAL |= {"time", "date", "timestamp", "started", "created", "at", "port", "uuid", "seed"}
_INCIDENTAL |= {"workers", "resume", "logdir", "outdir", "commit"}


@dataclass
class Log:
    """The table of one file or data frame."""

    source: str  # what to call it in a message
    table: pd.DataFrame
    settings: dict[str, Any] = field(default_factory=dict)  # stated beside the records
    configured: frozenset[str] = frozenset()  # the settings that are surely no results
    flags: frozenset[str] = frozenset()  # the columns whose 1 and 0 were logged as True and False
    in_epochs: bool = False  # the steps count epochs
    nan_is_blank: bool = False  # as in a data frame, which cannot keep the two apart
    home: str = ""  # the path of the run: the file, or the folder that several files share

    @property
    def path(self) -> Path:
        """The file from the root. Links are not followed, as their own names label the runs."""
        return Path(os.path.abspath(self.source))  # noqa: PTH100


def metric_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns of numbers that have no other role."""
    return [name for name in table if name not in ROLES and table[name].dtype.kind in "iuf"]


def metric_names(log: Log) -> set[str]:
    """Return the names of what `log` measures, in columns or in rows."""
    long = log.table[METRIC].dropna().unique() if METRIC in log.table else []
    return {name for name in [*metric_columns(log.table), *long] if not is_counter(name)}


def first_named(columns: Iterable[str], patterns: Iterable[str]) -> str | None:
    """Return the column that matches the earliest of `patterns`."""
    keys = sorted((name_key(column), column) for column in columns)
    return next((name for p in patterns for key, name in keys if re.fullmatch(p, key)), None)


def is_counter(name: str) -> bool:
    """Say whether `name` counts steps or time, and so neither measures nor names a run."""
    return first_named([name], STEP_NAMES + CLOCK_NAMES) is not None


def is_usual_setting(name: str) -> bool:
    """Say whether `name` is that of a setting that people commonly vary."""
    known = bool(words(name) & _SETTINGS) or name_key(name) == "batch_size"
    return known and not is_outcome(name) and _last_word(name) not in _INCIDENTAL - {"name", "id"}


def is_incidental(name: str) -> bool:
    """Say whether `name` tells where or how a run went, and not what it tried."""
    about_the_run = _last_word(name) in _INCIDENTAL or bool(words(name) & {"final", "best"})
    return about_the_run and not is_usual_setting(name)


def _last_word(name: str) -> str:
    return name_key(name).rpartition("_")[2]


def label_text(label: object) -> str:
    """Write a label as people do: 3.0 as 3, and 0.1 + 0.2 as 0.3."""
    return f"{label:.15g}" if isinstance(label, float) else str(label)
