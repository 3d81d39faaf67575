"""What a network is taught: the tent map, a user's series, or a table of patterns."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from plateaux.simulation.examples import stored_examples
from plateaux.simulation.problems.base import Feed, Lanes, Problem
from plateaux.simulation.problems.patterns import Patterns
from plateaux.simulation.problems.series import Series
from plateaux.simulation.problems.tent_map import TentMap

__all__ = ["Feed", "Lanes", "Patterns", "Problem", "Series", "TentMap", "problem_for", "problem_of"]

# By the `source` attribute of their results.
PROBLEMS = {problem.source: problem for problem in (TentMap, Series, Patterns)}


def problem_for(arguments: Mapping[str, Any]) -> Problem:
    """Return the problem that a simulation's arguments ask for."""
    if "series" in arguments:
        return Series(arguments["series"])
    return Patterns(arguments["patterns"]) if "patterns" in arguments else TentMap()


def problem_of(runs: xr.Dataset) -> Problem:
    """Rebuild the problem that simulated `runs` were taught."""
    return problem_for(stored_examples(runs))
