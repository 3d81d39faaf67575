"""The tent map, learned from its orbit or from uniform draws."""

import functools
from typing import Any

import numpy as np

from plateaux.kernels import streams
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import aligned, register_width
from plateaux.kernels.randomness import Purpose, permutations, stream_keys, uniform, words
from plateaux.simulation.networks import architecture_of
from plateaux.simulation.problems.base import (
    BLOCK,
    IN_ORDER,
    SHORT_CYCLE,
    Feed,
    Lanes,
    Problem,
    Settings,
    collapse,
    spread_ranks,
)

_SAMPLE_SIZE = 256


class TentMap(Problem):
    source = "simulate"
    title = "Learning the tent map"
    description = (
        "Each run is a small layered network that learns the tent map f(x) = r·min(x, 1 − x) by "
        "online gradient descent, one example a step. Tent input is the map's own orbit; shuffled "
        "and reversed input reorder that orbit; uniform input is drawn independently on [0, 1]."
    )
    draws_map = True
    dimensions = ("r", "input_type", "hidden_size")
    sample_settings = ("r", "input_type")
    input_types = ("tent", "uniform", "shuffled", "reversed")

    @staticmethod
    def target(r: Any, x: Any) -> Any:
        return r * np.minimum(x, 1 - x)

    def architecture(self, settings: Settings) -> Architecture:
        return architecture_of(settings, 1, 1, output_bias=False)

    def feed(self, settings: Settings, lanes: int) -> Feed:
        return _TentFeed(settings["input_type"], lanes)

    def sample(self, settings: Settings) -> np.ndarray:
        """The centres of equally likely slices of the input's density."""
        if settings["input_type"] == "uniform" or settings["r"] == 2:
            x = (np.arange(_SAMPLE_SIZE) + 0.5) / _SAMPLE_SIZE
        else:
            x, _ = _orbit_summary(settings["r"])
        return np.column_stack([x, self.target(settings["r"], x)])

    def doubt(self, settings: Settings) -> str | None:
        if settings["input_type"] == "uniform":
            return None
        r = settings["r"]
        values = _orbit_summary(r)[1] if r > 1 else 1
        return collapse(f"At r={r:.14g} the orbit", values) if values <= SHORT_CYCLE else None


class _TentFeed(Feed):
    shared = False

    def __init__(self, input_type: str, lanes: int) -> None:
        self._input_type, self._table = input_type, aligned(BLOCK, 2, lanes)

    def start(self, seeds: np.ndarray, r: np.ndarray) -> Lanes:
        purpose = Purpose.UNIFORM if self._input_type == "uniform" else Purpose.ORBIT
        keys = stream_keys(seeds, purpose)
        return {"keys": keys, "r": r, "points": uniform(keys, 0)}

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        keys, r, table = lanes["keys"], lanes["r"], self._table
        if self._input_type == "uniform":
            streams.tent_uniform(len(keys), keys, r, number * BLOCK, BLOCK, table)
        else:
            streams.tent_orbit(len(keys), keys, r, lanes["points"], number * BLOCK, BLOCK, table)
        if self._input_type == "shuffled":
            return table, _block_shuffle(number)
        return table, BLOCK - 1 - IN_ORDER if self._input_type == "reversed" else IN_ORDER


@functools.lru_cache(maxsize=128)
def _block_shuffle(number: int) -> np.ndarray:
    """A new order for each block. Seeds can share it, since their orbits are independent."""
    return permutations(words(Purpose.SHUFFLE, number), BLOCK)[0][IN_ORDER]


@functools.lru_cache(maxsize=2**14)
def _orbit_summary(r: float) -> tuple[np.ndarray, int]:
    """Return evenly spaced quantiles of seed 0's orbit, and how many values it ends up visiting."""
    lanes = register_width()
    feed = _TentFeed("tent", lanes)
    table, _ = feed.block(feed.start(np.zeros(lanes, int), np.full(lanes, r)), 0)
    orbit = table[:, 0, 0]
    late_values = np.unique(orbit[-16 * SHORT_CYCLE :].round(9))
    return np.sort(orbit)[spread_ranks(BLOCK, _SAMPLE_SIZE)], len(late_values)
