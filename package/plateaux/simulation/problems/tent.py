"""The tent map, on which Hondou and Sawada found that chaotic order shortens the plateau."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plateaux.kernels.processes import LAST_BIT, ProcessState
from plateaux.kernels.randomness import uniform, word
from plateaux.kernels.tracing import Value, smaller, where
from plateaux.simulation.problems.base import Examples, collapse
from plateaux.simulation.problems.maps import Map, correlation_setting, input_setting
from plateaux.simulation.settings.checks import real
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import Network


@dataclass(frozen=True)
class TentMap(Map):
    """A network learns ``f(x) = r·min(x, 1 − x)``, by default with the settings of `simulate`.

    Parameters
    ----------
    r
        The slope of the map, in (0, 2].
    input_type
        Each seed's own ``"orbit"``, also called ``"tent"``; that orbit ``"shuffled"`` or
        ``"reversed"`` in blocks of 20,000 steps; or ``"uniform"`` or ``"coloured"`` noise.
    correlation_time
        The steps over which coloured noise loses its correlation by a factor of e. That noise is a
        normal AR(1) process passed through its distribution function, so it is uniform on [0, 1].
    """

    r: float = setting(
        1.99,
        "The slope of the tent map r·min(x, 1−x).",
        real("in (0, 2], or the orbit leaves [0, 1]", lambda r: 0 < r <= 2),
        by_lane=True,
    )
    input_type: str = input_setting("tent")
    correlation_time: float = correlation_setting()

    may_escape = False
    title = "Learning the tent map"
    description = (
        "Each run is a small layered network that learns the tent map f(x) = r·min(x, 1 − x). Tent "
        "input is the map's own orbit; shuffled and reversed input reorder that orbit; uniform "
        "input is drawn independently on [0, 1]."
    )

    @staticmethod
    def rule(r: Any, x: Any) -> Any:
        return r * (smaller(x, 1 - x) if isinstance(x, Value) else np.minimum(x, 1 - x))

    @staticmethod
    def draw_orbit(state: ProcessState, step: Value) -> list[Value]:
        """Follow the orbit, even at r = 2.

        There the map shifts x's binary digits, and a float would run out of them within 54 steps.
        So x is kept as the first 53 digits of a real number whose later digits are fair coins:
        folding inverts the digits, and each step shifts a new one in.
        """
        (r,), (x,) = state.parameters, state.past
        digit = where(r < 2, r.like(0), LAST_BIT)
        coin = word(state.key, step + 1)  # its sign
        new_digit = where(coin < 0, digit, 0)
        state.remember(r.fma(smaller(x, 1 - digit - x), new_digit))
        return [x]

    def start_orbits(self, variables: np.ndarray, keys: np.ndarray) -> None:
        variables[-1] = uniform(keys, 0)

    def test_set(self, seed: int) -> Examples:
        return self.even_grid() if self.r == 2 else super().test_set(seed)

    def warning(self, network: Network) -> str | None:
        if self.follows_orbit and self.r <= 1:  # Near 1 it would take too long to see.
            return collapse(self._orbit_name(), 1)
        return super().warning(network)
