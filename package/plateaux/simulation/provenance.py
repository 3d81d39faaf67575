"""Rebuild, from a result's labels and attributes, the simulation that made it."""

import itertools
from typing import Any

import numpy as np
import xarray as xr

from plateaux.simulation import problems
from plateaux.simulation.conditions import COMMON, Condition, declared_for
from plateaux.simulation.presets import PRESETS
from plateaux.simulation.problems.base import KNOWN, Problem
from plateaux.simulation.problems.patterns import Patterns
from plateaux.variables import fixed_settings

_PROBLEM_OF_PRESET: dict[str, type[Problem]] = {
    "simulate": problems.TentMap,
    "simulate_series": problems.Series,
    "simulate_patterns": Patterns,
}
# Settings that a trained network can be rebuilt and measured without.
_TRAINING_ONLY = {
    *("init", "init_scale", "dtype", "stop_below", "stop_on", "correlation_time"),
    *("batch_size", "update", "learning_rate", "momentum", "beta1", "beta2", "epsilon"),
}


def class_of(runs: xr.Dataset) -> type[Problem] | None:
    """Return the class of the problem of simulated `runs`, if it is known here."""
    source = str(runs.attrs.get("source"))
    if source == "simulate_problem":
        return KNOWN.get(fixed_settings(runs).get("problem", ""))
    return _PROBLEM_OF_PRESET.get(source)


def problem_of(runs: xr.Dataset) -> Problem:
    """Rebuild the problem that simulated `runs` were taught, with their fixed settings."""
    if not isinstance(runs, xr.Dataset):
        raise TypeError(f"Expected the Dataset of a simulation, not {type(runs).__name__}.")
    kind, fixed = class_of(runs), fixed_settings(runs)
    if kind is None and runs.attrs.get("source") == "simulate_problem" and "problem" in fixed:
        raise ValueError(f"The problem {fixed['problem']} is not defined here; import it first.")
    try:
        if kind is not None:
            return kind.from_runs(runs, fixed)
    except KeyError:  # A selection has dropped its data.
        pass
    raise ValueError(
        "This data does not say which network it comes from. Pass the result of a simulation, "
        "with its attributes and its series or patterns."
    )


def conditions_of(runs: xr.Dataset) -> list[Condition]:
    """Return the grid of conditions that the labels of simulated `runs` span."""
    problem = problem_of(runs)
    stored = fixed_settings(runs).items()  # JSON has turned tuples into lists.
    fixed = {name: tuple(value) if isinstance(value, list) else value for name, value in stored}
    swept = {}
    for name, declared in declared_for(problem).items():
        if name in runs.coords:
            labels = dict.fromkeys(np.ravel(runs[name]).tolist())
            swept[name] = [declared.check(name, label) for label in labels]
    require_settings(runs, {*fixed, *swept})
    grid = itertools.product(*swept.values())
    return [Condition.of(problem, fixed | dict(zip(swept, one, strict=True))) for one in grid]


def shaping_settings(runs: xr.Dataset) -> set[str]:
    """Return the settings of `runs` that bear on their networks, examples and losses."""
    kind, source = class_of(runs), runs.attrs["source"]
    assert kind is not None
    taken = PRESETS[source].settings or (*kind.declared(), *COMMON)
    return set(taken) - _TRAINING_ONLY


def require_settings(runs: xr.Dataset, present: set[str]) -> None:
    if lacking := shaping_settings(runs) - present:
        raise ValueError(f"The runs have lost {sorted(lacking)}; select without drop=True.")


def arguments_of(runs: xr.Dataset) -> dict[str, Any]:
    """Return the arguments with which a simulation makes `runs`, but for the problem's data."""
    problem = problem_of(runs)
    arguments: dict[str, Any] = {}
    for name in ("seed", *declared_for(problem), "window", "weight_group"):
        if name in runs.coords:
            if runs[name].dims not in ((), (name,)):
                raise ValueError(
                    f"{name!r} lies along {runs[name].dims[0]!r}, so these runs are no grid; "
                    "select one condition for its study."
                )
            arguments[name] = runs[name].values.tolist()
    seeds = np.atleast_1d(arguments.pop("seed", 0)).tolist()
    arguments = {"seeds": len(seeds) if seeds == list(range(len(seeds))) else seeds} | arguments
    fixed = fixed_settings(runs)
    if "problem" in fixed:
        arguments = {"problem": fixed.pop("problem")} | arguments
    for name, value in fixed.items():
        if value is not None or name == "stop_below":
            arguments.setdefault(name, value)
    if "initial_weights" in runs:
        weights = runs["initial_weights"]
        labels = {dim: {"dims": dim, "data": runs[dim].values.tolist()} for dim in weights.dims}
        described = {"dims": weights.dims, "coords": labels, "data": weights.values.tolist()}
        arguments["initial_weights"] = described
    return arguments
