"""The tent map, on which Hondou and Sawada found that chaotic order shortens the plateau."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plateaux.kernels.compiler import traced
from plateaux.kernels.randomness import uniform, word
from plateaux.kernels.tracing import Cell, Memory, Value, loop, smaller, where
from plateaux.simulation.problems.base import Examples, Lanes, collapse
from plateaux.simulation.problems.maps import (
    LAST_BIT,
    Map,
    MapKernel,
    correlation_setting,
    input_setting,
)
from plateaux.simulation.settings.checks import real
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import Network


@dataclass(frozen=True)
class TentMap(Map):
    """``f(x) = r·min(x, 1 − x)``, as in `simulate`. Its orbit is the input type ``"tent"``."""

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

    def first_points(self, kernel: MapKernel, lanes: Lanes) -> np.ndarray:
        return uniform(lanes["keys"], 0)

    def write_orbit(self, kernel: MapKernel, lanes: Lanes, start: int, table: np.ndarray) -> None:
        _orbit(
            kernel, lanes["keys"], lanes["parameters"], lanes["points"], start, len(table), table
        )

    def test_set(self, seed: int) -> Examples:
        return self.even_grid() if self.r == 2 else super().test_set(seed)

    def warning(self, network: Network) -> str | None:
        if self.follows_orbit and self.r <= 1:  # Near 1 it would take too long to see.
            return collapse(self._orbit_name(), 1)
        return super().warning(network)


@traced
def _orbit(
    kernel: MapKernel,
    keys: Memory,
    slopes: Memory,
    points: Memory,
    start: Value,
    rows: Value,
    table: Memory,
) -> None:
    """Write `rows` steps of the orbits that are at `points` at step `start`, and move them on.

    At r = 2 the map shifts x's binary digits, and a float would run out of them within 54 steps.
    There x is kept as the first 53 digits of a real number whose later digits are fair coins:
    folding inverts the digits, and each step shifts a new one in.
    """
    key, r, first = (memory.load(0, kernel.lanes) for memory in (keys, slopes, points))
    x, digit = Cell(first), where(r < 2, r.like(0), LAST_BIT)
    top = 1 - digit
    for row in loop(0, rows):
        kernel.write(table, row, [x.value, kernel.rule(r, x.value)])
        coin = (word(key, start + row + 1) >> 63).to("float64")
        x.value = r.fma(smaller(x.value, top - x.value), coin * digit)
    points.store(0, x.value)
