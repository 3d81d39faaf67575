"""What a network is taught: the tent map, a user's series, or a table of patterns."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from plateaux.simulation.examples import stored_examples
from plateaux.simulation.lessons.base import Feed, Lanes, Lesson
from plateaux.simulation.lessons.patterns import Patterns
from plateaux.simulation.lessons.series import Series
from plateaux.simulation.lessons.tent_map import TentMap

__all__ = ["Feed", "Lanes", "Lesson", "Patterns", "Series", "TentMap", "lesson_for", "lesson_of"]


def lesson_for(arguments: Mapping[str, Any]) -> Lesson:
    """Return the lesson that a simulation's arguments ask for."""
    if "series" in arguments:
        return Series(arguments["series"])
    return Patterns(arguments["patterns"]) if "patterns" in arguments else TentMap()


def lesson_of(runs: xr.Dataset) -> Lesson:
    """Rebuild the lesson that simulated `runs` were taught."""
    return lesson_for(stored_examples(runs))
