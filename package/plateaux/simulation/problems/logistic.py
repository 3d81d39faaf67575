"""The logistic map."""

from dataclasses import dataclass
from typing import Any

from plateaux.simulation.problems.maps import Map, correlation_setting, input_setting
from plateaux.simulation.settings.checks import real
from plateaux.simulation.settings.declaration import setting


@dataclass(frozen=True)
class LogisticMap(Map):
    """``f(x) = r·x·(1 − x)``, from an orbit for each seed or from noise."""

    r: float = setting(
        4.0,
        "The parameter of the logistic map r·x·(1−x).",
        real("in (0, 4], or the orbit leaves [0, 1]", lambda r: 0 < r <= 4),
        by_lane=True,
    )
    input_type: str = input_setting()
    correlation_time: float = correlation_setting()

    title = "Learning the logistic map"
    description = (
        "Each run is a small layered network that learns the logistic map f(x) = r·x·(1 − x). Each "
        "seed has its own orbit; shuffled and reversed input reorder that orbit."
    )

    @staticmethod
    def rule(r: Any, x: Any) -> Any:
        return r * x * (1 - x)
