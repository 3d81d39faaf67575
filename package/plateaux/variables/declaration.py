"""What is declared of a variable."""

from enum import Enum, auto
from typing import Any, NamedTuple


class Role(Enum):
    """What a variable is to the code that joins, reduces and draws it."""

    SETTING = auto()  # tells runs apart: the seed, or a condition
    CLOCK = auto()  # a dimension along which a run goes on
    AXIS = auto()  # any other dimension within a run
    LABEL = auto()  # a coordinate that names a run or its records in the logs
    RUN_FACT = auto()  # a coordinate that travels with each run's curves
    GIVEN = auto()  # what a simulation was given, as opposed to what it found
    MEASURE = auto()  # what was measured of one run
    EVENT = auto()  # when and how one run learned
    STATISTIC = auto()  # an estimate, a test or a count over seeds


class Variable(NamedTuple):
    role: Role
    long_name: str  # short enough for an axis label
    meaning: str
    dims: tuple[str, ...] = ()  # its usual dimensions, besides the conditions and the seed
    units: str = "1"


def declare(role: Role, **variables: tuple[Any, ...]) -> dict[str, Variable]:
    """Declare variables of one role, each as ``name=(long_name, meaning, dims)``."""
    return {name: Variable(role, *fields) for name, fields in variables.items()}
