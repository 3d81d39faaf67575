"""A Recorder's options, checked."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from plateaux.io.readers.privacy import public_labels
from plateaux.io.readers.vocabulary import RESERVED
from plateaux.models.frameworks import to_numpy
from plateaux.simulation.settings.checks import whole
from plateaux.validate import as_names

DEFAULT_INTERVAL = 500  # steps in a record, and in a window
MOST_CONDITIONS = 50  # Each is a dimension, and NumPy has 64.

_OPTIONAL = ("displacement", "weights", "final_weights")
_ALWAYS_RECORDED = ("loss", "step_size", "coherence", "weight_norm")
# No metric or condition may have these names.
RESERVED_NAMES = {"step_size", "coherence", "parameter", "weight_group", *_OPTIONAL, *RESERVED}
_STEPS = whole(1, 10**15)

Names = str | Sequence[str]


class Options:
    """The arguments of `Recorder` that say what is recorded and when, and what names the run."""

    def __init__(
        self,
        *,
        record_every: int | None,
        records_per_decade: int | None,
        steps: int | None,
        window: int | Sequence[int] | None,
        weight_group: Names | Mapping[str, Names] | None,
        record: Names,
        dims: Mapping[str, Names] | None,
        conditions: Mapping[str, Any] | None,
        seed: Any,
    ) -> None:
        if record_every is None and records_per_decade is None:
            record_every = DEFAULT_INTERVAL
        self.record_every = None if record_every is None else _STEPS("record_every", record_every)
        if records_per_decade is not None:
            records_per_decade = _STEPS("records_per_decade", records_per_decade)
        self.records_per_decade = records_per_decade
        self.steps = None if steps is None else _STEPS("steps", steps)
        self.windows = _windows(window) or [self.record_every or DEFAULT_INTERVAL]
        self.groups = _weight_groups(weight_group)
        self.record = _optional_variables(record)
        self.dims = _lists_of_names("dims", dims or {})
        self.conditions = _conditions(conditions or {})
        self.seed: Any = None if seed is None else _seed(seed)
        # The length of every array's first axis, if seeds train together; otherwise None.
        self.n_stacked = len(self.seed) if isinstance(self.seed, list) else None
        self.n_seeds = self.n_stacked or 1
        self.keeps_weights = bool(self.record & {"weights", "final_weights"})

    @property
    def labels(self) -> dict[str, Any]:
        """What names the run: its conditions, and its seed if it has one."""
        return self.conditions | ({} if self.seed is None else {"seed": self.seed})

    def ends_record(self, time: int) -> bool:
        """Say whether a record ends at the step `time`."""
        if time == self.steps or (self.record_every and time % self.record_every == 0):
            return True
        if self.records_per_decade is None:
            return False
        # Logarithmic records end at the rounded powers 10^(k / records_per_decade).
        nearest_k = round(self.records_per_decade * math.log10(time))
        return time == round(10 ** (nearest_k / self.records_per_decade))

    def axes(self, measure: str) -> dict[str, Sequence[Any]]:
        """Return the axes of a measure of the weights."""
        axes: dict[str, Sequence[Any]] = {}
        if measure in ("coherence", "displacement"):
            axes["window"] = self.windows
        if self.groups:
            axes["weight_group"] = ["all", *self.groups]
        return axes

    def fixed_on_resume(self) -> dict[str, Any]:
        """Return the options that a resumed run must share. It may get new labels or more steps."""
        return {
            "record_every": self.record_every,
            "records_per_decade": self.records_per_decade,
            "window": self.windows,
            "weight_group": [[name, patterns] for name, patterns in self.groups.items()],
            "record": sorted(self.record),
            "len(seed)": self.n_stacked,
        }


def _windows(window: Any) -> list[int]:
    listed = np.array([] if window is None else window, object).ravel()
    return sorted({_STEPS("window", size) for size in listed})


def _weight_groups(groups: Names | Mapping[str, Names] | None) -> dict[str, list[str]]:
    """Return the patterns of parameter names that make up each group."""
    if not isinstance(groups, Mapping):
        groups = {name: name for name in as_names(groups or ()) if name != "all"}
    if "all" in groups:
        raise ValueError('The weight group "all" is always there; give yours another name.')
    return _lists_of_names("weight_group", groups)


def _lists_of_names(option: str, given: Mapping[str, Any]) -> dict[str, list[str]]:
    for name, names in given.items():
        if not isinstance(names, Iterable) or not all(isinstance(x, str) for x in (name, *names)):
            raise TypeError(f"{option} must hold text or lists of text, not {name!r}: {names!r}.")
    return {name: as_names(names) for name, names in given.items()}


def _optional_variables(record: Names) -> set[str]:
    names = set(as_names(record)) - set(_ALWAYS_RECORDED)
    if unknown := names - set(_OPTIONAL):
        raise ValueError(f"Cannot record {sorted(unknown)}; choose from {list(_OPTIONAL)}.")
    return names


def _conditions(conditions: Mapping[str, Any]) -> dict[str, Any]:
    if len(conditions) > MOST_CONDITIONS:
        raise ValueError(
            f"A run can have {MOST_CONDITIONS} conditions; give only what tells runs apart."
        )
    if "seed" in conditions:
        raise ValueError("The seed is no condition; give it as Recorder(..., seed=...).")
    for name in conditions:
        if not isinstance(name, str) or name in {"loss", *RESERVED_NAMES}:
            raise ValueError(f"{name!r} cannot name a condition, as results use it; rename it.")
    return {name: _redacted(name, _label(name, value)) for name, value in conditions.items()}


def _seed(seed: Any) -> Any:
    """Return one label, or a list of them."""
    if np.ndim(seed) == 0:
        return _label("seed", seed)
    seeds = [_label("seed", one) for one in seed]
    if not 0 < len(set(seeds)) == len(seeds) or len(set(map(type, seeds))) > 1:
        raise ValueError(f"A list of seeds must hold distinct ones of a kind, not {seeds!r:.60}.")
    return seeds


def _label(name: str, value: Any) -> Any:
    """Return a scalar of any framework as a Python number or text."""
    label = to_numpy(value)
    if label.ndim or label.dtype.kind not in ("iuU" if name == "seed" else "biufU"):
        kind = "a whole number" if name == "seed" else "one number"
        raise TypeError(f"{name} must be {kind} or text, not {value!r:.60}.")
    if label.dtype.kind == "u" and label.item() >= 2**63:
        raise TypeError(f"{name} must be below 2**63, or text, not {value}.")
    # By way of text, so that 0.1 in single precision is the label 0.1.
    return float(str(label)) if label.dtype.kind == "f" else label.item()


def _redacted(name: str, label: Any) -> Any:
    """Keep secrets and home folders out of a `label`. A short digest still tells it from others."""
    if isinstance(label, str) and (public := public_labels(name, [label])[0]) != label:
        digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:4]
        return f"{public.removesuffix(' 1')} #{digest}"
    return label
