"""The Hénon map."""

from dataclasses import dataclass
from typing import Any

from plateaux.simulation.problems.maps import Map, correlation_setting, input_setting
from plateaux.simulation.settings.checks import POSITIVE, real
from plateaux.simulation.settings.declaration import setting

_SPAN = 4  # Bounded orbits lie within ±2.


@dataclass(frozen=True)
class HenonMap(Map):
    """A network predicts ``x(t + 1) = 1 − a·x(t)² + b·x(t − 1)`` from the last two values.

    It sees the older one first, and each as ``x/4 + ½``, which lies in [0, 1]; the loss is in those
    units. The default settings are those of `simulate`.

    Parameters
    ----------
    a, b
        The parameters of the map. Values at which the orbit escapes to infinity are refused.
    input_type
        Each seed's own ``"orbit"``; that orbit ``"shuffled"`` or ``"reversed"`` in blocks of 20,000
        steps; or ``"uniform"`` or ``"coloured"`` noise on [0, 1].
    correlation_time
        The steps over which coloured noise loses its correlation by a factor of e.

    References
    ----------
    M. Hénon (1976), "A two-dimensional mapping with a strange attractor", Communications in
    Mathematical Physics 50, 69.
    """

    a: float = setting(1.4, "The factor a in 1 − a·x² + b·(the x before).", POSITIVE, by_lane=True)
    b: float = setting(
        0.3,
        "The factor b of the Hénon map.",
        real("in (−1, 1)", lambda b: -1 < b < 1),
        by_lane=True,
    )
    input_type: str = input_setting()
    correlation_time: float = correlation_setting()

    title = "Learning the Hénon map"
    description = (
        "Each run is a small layered network that predicts the Hénon map 1 − a·x² + b·(the x "
        "before) from its last two values, scaled as x/4 + ½. Each seed has its own orbit; "
        "shuffled and reversed input reorder its examples."
    )
    inputs = 2

    @staticmethod
    def rule(a: Any, b: Any, earlier: Any, latest: Any) -> Any:
        before, x = ((value - 0.5) * _SPAN for value in (earlier, latest))
        return (1 - a * x * x + b * before) * (1 / _SPAN) + 0.5
