"""Bring logs that were imported apart into the form that one import would have given them."""

from collections.abc import Hashable, Sequence

import xarray as xr

from plateaux.io.combining.agreement import Parts
from plateaux.io.combining.labels import axes_within_runs


def with_exact_steps(parts: Parts) -> Parts:
    """If one part has its exact steps beside a coarse `time`, give every part a `step`."""
    if not any("step" in part.coords and "time" in part["step"].dims for part in parts.values()):
        return parts
    return {
        source: part.assign_coords(step=("time", part["time"].to_numpy().astype(float)))
        if "time" in part.dims and "step" not in part.variables
        else part
        for source, part in parts.items()
    }


def with_a_seed_each(parts: Parts) -> Parts:
    """Make a run of each lone result of `model_hessian`."""
    seed = xr.Variable("seed", [0], {"numbered": "by position"})
    return {
        source: part.expand_dims("seed").assign_coords(seed=seed)
        if part.attrs.get("source") == "model_hessian" and "seed" not in part.coords
        else part
        for source, part in parts.items()
    }


def with_seeds_counted_on(parts: Parts, dims: Sequence[Hashable]) -> Parts:
    """Renumber a part whose named runs would take the places of other runs.

    Where logs give names and no seeds, `run` has the names, and `seed` counts from 0 each time.
    """
    if not all(_has_named_runs(part) or _is_numbered(part) for part in parts.values()):
        return parts
    inner = axes_within_runs(parts)
    conditions = [dim for dim in dims if dim not in inner and dim != "seed"]
    taken: set[tuple[tuple, int]] = set()
    known: set[tuple[tuple, str]] = set()
    result, free = {}, 0
    for source, part in parts.items():
        runs = _named_runs(part, source, conditions)
        names = {(condition, name) for condition, _, name in runs}
        shift = 0
        if names.isdisjoint(known) and any(run[:2] in taken for run in runs):
            shift = free - int(part["seed"].min())
        result[source] = part.assign_coords(seed=part["seed"].copy(data=part["seed"].data + shift))
        taken |= {(condition, seed + shift) for condition, seed, _ in runs}
        known |= names
        free = max(free, int(part["seed"].max()) + shift + 1)
    return result


def _is_numbered(part: xr.Dataset) -> bool:
    """Say whether the seeds only count the runs, as those of a Recorder without one do."""
    return (
        "seed" in part.dims and "numbered" in part["seed"].attrs and part["seed"].dtype.kind == "i"
    )


def _has_named_runs(part: xr.Dataset) -> bool:
    return "run" in part.coords and "seed" in part["run"].dims and part["seed"].dtype.kind == "i"


def _named_runs(
    part: xr.Dataset, source: str, conditions: Sequence[Hashable]
) -> list[tuple[tuple, int, str]]:
    """Return the condition, the seed and the name of every run."""
    if not _has_named_runs(part):  # Nothing says that it repeats a run of another source.
        part = part.assign_coords(run=source)
    labels = [part[name] for name in ("run", "seed", *conditions) if name in part.coords]
    columns = [array.to_numpy().ravel().tolist() for array in xr.broadcast(*labels)]
    return [(tuple(rest), seed, run) for run, seed, *rest in zip(*columns, strict=True) if run]
