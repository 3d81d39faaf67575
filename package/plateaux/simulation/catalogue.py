"""Find a problem by its name, or from the runs that were taught it."""

import dataclasses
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

# The problems that the command line and study files can name.
BUILT_IN = {name: KNOWN[name] for name in problems.__all__ if name in KNOWN and name != "Sampler"}
_OF_SOURCE: dict[str, type[Problem]] = {
    "simulate": problems.TentMap,
    "simulate_series": problems.Series,
    "simulate_patterns": Patterns,
}
# Settings that a trained network can be rebuilt and measured without.
_OF_TRAINING_ALONE = {
    *("init", "init_scale", "dtype", "stop_below", "stop_on", "correlation_time"),
    *("batch_size", "update", "learning_rate", "momentum", "beta1", "beta2", "epsilon"),
}


def problem_class(name: str) -> type[Problem]:
    """Return the problem that a name such as ``modular-addition`` stands for."""
    key = "".join(filter(str.isalnum, name)).lower().replace("é", "e")
    for own, kind in BUILT_IN.items():
        if own.lower() == key:
            return kind
    raise ValueError(f"problem={name!r} is unknown; choose from {', '.join(BUILT_IN)}.")


def as_problem(given: Any) -> Problem:
    """Return the problem that is given as itself, by its class or by its name."""
    kind = problem_class(given) if isinstance(given, str) else given
    if isinstance(kind, type) and issubclass(kind, Problem):
        if kind in (problems.Arrays, problems.Series, problems.Sampler):
            raise ValueError(f"{kind.__name__} needs its data; see help(plateaux.problems).")
        given = kind()
    if not isinstance(given, Problem):
        raise TypeError(
            f"problem must be one of plateaux.problems, not {type(given).__name__}; wrap arrays in "
            "problems.Arrays(inputs, targets), and a function in problems.Sampler(function)."
        )
    _require_declared(given)
    return given


def _require_declared(problem: Problem) -> None:
    """Refuse a subclass whose settings a result would not record."""
    name = type(problem).__name__
    if any(isinstance(value, dataclasses.Field) for value in vars(type(problem)).values()):
        raise TypeError(f"{name} has fields but is no dataclass; add @dataclass(frozen=True).")
    plain = [field.name for field in dataclasses.fields(problem) if not field.metadata]
    if plain and not problem.variables():
        raise TypeError(f'Declare {name}.{plain[0]} with setting(default, "its meaning").')


def class_of(runs: xr.Dataset) -> type[Problem] | None:
    """Return the class of the problem of simulated `runs`, if it is known here."""
    source = str(runs.attrs.get("source"))
    if source == "simulate_problem":
        return KNOWN.get(fixed_settings(runs).get("problem", ""))
    return _OF_SOURCE.get(source)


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
    swept = {
        name: [
            declared.check(name, value) for value in dict.fromkeys(np.ravel(runs[name]).tolist())
        ]
        for name, declared in declared_for(problem).items()
        if name in runs.coords
    }
    require_settings(runs, {*fixed, *swept})
    grid = itertools.product(*swept.values())
    return [Condition.of(problem, fixed | dict(zip(swept, one, strict=True))) for one in grid]


def shaping_settings(runs: xr.Dataset) -> set[str]:
    """Return the settings of `runs` that bear on their networks, examples and losses."""
    kind, source = class_of(runs), runs.attrs["source"]
    assert kind is not None
    taken = PRESETS[source].settings or (*kind.declared(), *COMMON)
    return set(taken) - _OF_TRAINING_ALONE


def require_settings(runs: xr.Dataset, present: set[str]) -> None:
    if lacking := shaping_settings(runs) - present:
        raise ValueError(f"The runs have lost {sorted(lacking)}; select without drop=True.")
