"""A Recorder's options, checked."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from plateaux.io.readers.privacy import public_labels
from plateaux.io.readers.vocabulary import RESERVED
from plateaux.models.frameworks import to_numpy
from plateaux.models.recorder.schedule import Schedule
from plateaux.validate import as_names

USUAL_RECORD = 500  # steps
MOST_CONDITIONS = 50  # Each is a dimension, and NumPy has 64.

_RECORDABLE = ("displacement", "weights", "final_weights")
_ALWAYS = ("loss", "step_size", "coherence", "weight_norm")
_OWN = {"step_size", "coherence", "parameter", "weight_group", *_RECORDABLE, *RESERVED}

Names = str | Sequence[str]


class Options(NamedTuple):
    schedule: Schedule
    windows: list[int]
    groups: dict[str, list[str]]
    record: set[str]
    dims: dict[str, list[str]]
    conditions: dict[str, Any]
    seed: Any  # None, one label, or a list for seeds that train together

    @property
    def n_stacked(self) -> int | None:
        """The length of the arrays' first axis, if that is of seeds."""
        return len(self.seed) if isinstance(self.seed, list) else None

    @property
    def taken(self) -> set[str]:
        """The names that no metric may have."""
        return _OWN | set(self.conditions)

    def axes(self, measure: str) -> dict[str, Sequence[Any]]:
        """Return the axes of a measure of the weights."""
        axes: dict[str, Sequence[Any]] = {}
        if measure in ("coherence", "displacement"):
            axes["window"] = self.windows
        if self.groups:
            axes["weight_group"] = ["all", *self.groups]
        return axes


def checked_schedule(every: Any, per_decade: Any, steps: Any) -> Schedule:
    if every is None and per_decade is None:
        every = USUAL_RECORD
    given = {"record_every": every, "records_per_decade": per_decade, "steps": steps}
    return Schedule(*(None if one is None else _count(name, one) for name, one in given.items()))


def checked_windows(window: Any, schedule: Schedule) -> list[int]:
    listed = np.array([] if window is None else window, object).ravel()
    return sorted({_count("window", size) for size in listed} or {schedule.every or USUAL_RECORD})


def checked_groups(groups: Names | Mapping[str, Names] | None) -> dict[str, list[str]]:
    if not isinstance(groups, Mapping):
        groups = {name: name for name in as_names(groups or ()) if name != "all"}
    if "all" in groups:
        raise ValueError('The weight group "all" is always there; give yours another name.')
    return _names_by_name("weight_group", groups)


def checked_dims(dims: Mapping[str, Names] | None) -> dict[str, list[str]]:
    return _names_by_name("dims", dims or {})


def checked_record(record: Names) -> set[str]:
    if unknown := set(as_names(record)) - {*_RECORDABLE, *_ALWAYS}:
        raise ValueError(f"Cannot record {sorted(unknown)}; choose from {list(_RECORDABLE)}.")
    return set(as_names(record)) - set(_ALWAYS)


def checked_conditions(conditions: Mapping[str, Any] | None) -> dict[str, Any]:
    if len(conditions or {}) > MOST_CONDITIONS:
        raise ValueError(
            f"A run can have {MOST_CONDITIONS} conditions; give only what tells runs apart."
        )
    for name in conditions or {}:
        if not isinstance(name, str) or name in {"loss", *_OWN}:
            raise ValueError(f"{name!r} cannot name a condition, as results use it; rename it.")
    return {name: _public(name, _label(name, value)) for name, value in (conditions or {}).items()}


def checked_seed(seed: Any) -> Any:
    if seed is None:
        return None
    if np.ndim(seed) == 0:
        return _label("seed", seed)
    seeds = [_label("seed", one) for one in seed]
    if not 0 < len(set(seeds)) == len(seeds) or len(set(map(type, seeds))) > 1:
        raise ValueError(f"A list of seeds must hold distinct ones of a kind, not {seeds!r:.60}.")
    return seeds


def _count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number, at least 1, not {value!r}.")
    return int(value)


def _names_by_name(option: str, given: Mapping[str, Any]) -> dict[str, list[str]]:
    for name, names in given.items():
        if not isinstance(names, Iterable) or not all(isinstance(x, str) for x in (name, *names)):
            raise TypeError(f"{option} must hold text or lists of text, not {name!r}: {names!r}.")
    return {name: as_names(names) for name, names in given.items()}


def _public(name: str, label: Any) -> Any:
    """Keep secrets and home folders out of a `label`. A short digest still tells it from others."""
    if isinstance(label, str) and (public := public_labels(name, [label])[0]) != label:
        digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:4]
        return f"{public.removesuffix(' 1')} #{digest}"
    return label


def _label(name: str, value: Any) -> Any:
    label = to_numpy(value)
    if label.ndim or label.dtype.kind not in ("iuU" if name == "seed" else "biufU"):
        kind = "a whole number" if name == "seed" else "one number"
        raise TypeError(f"{name} must be {kind} or text, not {value!r:.60}.")
    if label.dtype.kind == "u" and label.item() >= 2**63:
        raise TypeError(f"{name} must be below 2**63, or text, not {value}.")
    # By way of text, so that 0.1 in single precision is the label 0.1.
    return float(str(label)) if label.dtype.kind == "f" else label.item()
