"""The logistic map."""

from dataclasses import dataclass
from typing import Any

from plateaux.simulation.problems.maps import Map, correlation_setting, input_setting
from plateaux.simulation.settings.checks import real
from plateaux.simulation.settings.declaration import setting


@dataclass(frozen=True)
class LogisticMap(Map):
    """A network learns ``f(x) = r·x·(1 − x)``, by default with the settings of `simulate`.

    Parameters
    ----------
    r
        The parameter of the map, in (0, 4].
    input_type
        Each seed's own ``"orbit"``; that orbit ``"shuffled"`` or ``"reversed"`` in blocks of 20,000
        steps; or ``"uniform"`` or ``"coloured"`` noise on [0, 1].
    correlation_time
        The steps over which coloured noise loses its correlation by a factor of e.
    """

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
