"""The Hénon map."""

from dataclasses import dataclass
from typing import Any

from plateaux.simulation.problems.maps import Map, correlation_setting, input_setting
from plateaux.simulation.settings.checks import POSITIVE, real
from plateaux.simulation.settings.declaration import setting

_SPAN = 4  # Bounded orbits lie within ±2.


@dataclass(frozen=True)
class HenonMap(Map):
    """``xₜ₊₁ = 1 − a·xₜ² + b·xₜ₋₁``, predicted from the last two values, the older first.

    The network sees ``x/4 + ½``, which lies in [0, 1], and the loss is in those units.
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
