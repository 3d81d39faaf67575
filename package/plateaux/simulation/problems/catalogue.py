"""Find a problem by its name, and check one that a user has defined."""

import dataclasses
from typing import Any

from plateaux.simulation import problems
from plateaux.simulation.problems.base import KNOWN, Problem

# The problems that the command line and study files can name.
BUILT_IN = {name: KNOWN[name] for name in problems.__all__ if name in KNOWN and name != "Sampler"}
_WITH_DATA = {
    problems.Arrays: "problems.Arrays(inputs, targets), or --data FILE",
    problems.Series: "problems.Series(values), or --series FILE",
    problems.Sampler: "problems.Sampler(function)",
}


def problem_class(name: str) -> type[Problem]:
    """Return the problem that a name such as ``modular-addition`` stands for."""
    key = "".join(filter(str.isalnum, name)).lower().replace("é", "e")
    for own, kind in BUILT_IN.items():
        if own.lower() == key:
            return kind
    raise ValueError(f"problem={name!r:.60} is unknown; choose from {', '.join(BUILT_IN)}.")


def as_problem(given: Any) -> Problem:
    """Return the problem that is given as itself, by its class or by its name."""
    kind = problem_class(given) if isinstance(given, str) else given
    if isinstance(kind, type) and issubclass(kind, Problem):
        if kind in _WITH_DATA:
            raise ValueError(f"{kind.__name__} needs its data; give {_WITH_DATA[kind]}.")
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
