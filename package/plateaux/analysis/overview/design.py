"""Which dimensions an overview compares along, and against which of their levels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from plateaux.validate import find_label
from plateaux.variables.metrics import words

_SAME_RUNS = ("threshold", "transition", "window", "weight_group")
_CONTROLS = ("baseline", "control", "base", "default", "vanilla", "none", "false")
_CONTROL_INPUTS = ("uniform", "shuffled", "reversed")
# Nobody asks which game is the faster; the other settings are compared across these.
_TASKS = {"task", "env", "environment", "game", "dataset", "benchmark"}


def condition_dims(times: xr.Dataset) -> list[str]:
    """Return the dimensions whose levels are different runs, and not the same ones timed again."""
    sizes = times["critical_time"].sizes
    dims = [str(dim) for dim, size in sizes.items() if size > 1 and dim != "seed"]
    again = {dim for dim in _SAME_RUNS if dim not in times["last_time"].dims}
    if times.attrs.get("source") == "critical_time":
        if "level_before" not in times:
            again.add("threshold")
        if "transition" in dims and times["transition"].values[0] == 1:
            again.add("transition")
    return [dim for dim in dims if dim not in again]


def compared_dims(times: xr.Dataset, by: Sequence[str] | None) -> list[str]:
    """Return `by`, or else the dimensions worth comparing along, the most telling one first."""
    if by is not None:
        return list(by)
    dims = condition_dims(times)
    methods = [dim for dim in dims if not _is_a_task(dim)]
    return sorted(
        methods or dims, key=lambda dim: (dim != "input_type", times[dim].dtype.kind in "iuf")
    )


def _is_a_task(dim: str) -> bool:
    """Say so of ``task`` and ``env_id``, but not of a bare ``name``, which may be the method's."""
    telling = words(dim) - {"name", "id", "config"}
    return bool(telling) and telling <= _TASKS


def ordered_input(labels: list[Any]) -> Any:
    """Return the one input that is none of the controls, or else None."""
    others = [label for label in labels if label not in _CONTROL_INPUTS]
    return others[0] if len(others) == 1 else None


def is_control(label: Any) -> bool:
    """Say whether `label` is named as a baseline."""
    return str(label).lower() in (*_CONTROLS, *_CONTROL_INPUTS) or "baseline" in words(label)


def choose_baselines(n_runs: xr.DataArray, dims: list[str], given: Any) -> dict[str, Any]:
    """Return the baseline of each of `dims`, those that were given first."""
    varied = [str(dim) for dim in n_runs.dims if n_runs.sizes[dim] > 1]
    for dim in (*dims, *(given if isinstance(given, Mapping) else ())):
        if dim not in varied:
            choice = f"choose from {varied}" if varied else "this data has one condition only"
            raise ValueError(f"{dim!r} is no dimension with several values to compare; {choice}.")
    labels = {dim: n_runs[dim].values.tolist() for dim in varied}
    if given is not None and not isinstance(given, Mapping):
        holders = [dim for dim in dims if find_label(labels[dim], given) is not None]
        if len(holders) > 1:
            raise ValueError(f"baseline={given!r} is a value of each of {holders}; choose with by.")
        if not holders:
            choices = "; ".join(f"{dim}: {labels[dim]}" for dim in dims) or "there is one only"
            raise ValueError(f"baseline={given!r} is none of the conditions ({choices}).")
        given = {holders[0]: given}
    chosen = {dim: find_label(labels[dim], value) for dim, value in (given or {}).items()}
    for dim, label in chosen.items():
        if label is None:
            raise ValueError(f"The baseline {given[dim]!r} is none of {dim}: {labels[dim]}.")
    return chosen | {dim: _usual_baseline(n_runs, dim) for dim in dims if dim not in chosen}


def _usual_baseline(n_runs: xr.DataArray, dim: str) -> Any:
    runs = n_runs.sum([other for other in n_runs.dims if other != dim]).values
    labels = n_runs[dim].values[np.flatnonzero(runs) if runs.any() else slice(None)].tolist()
    controls = (find_label(labels, name) for name in (*_CONTROLS, *_CONTROL_INPUTS[:2]))
    marked = (label for label in labels if "baseline" in words(label))  # as in "adamw (baseline)"
    return next((label for label in (*controls, *marked) if label is not None), labels[0])
