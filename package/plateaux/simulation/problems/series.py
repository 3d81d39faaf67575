"""A user's series, whose next value is learned from the ones before it."""

import functools
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plateaux.kernels import streams
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import aligned
from plateaux.kernels.randomness import Purpose, permutations, stream_keys, words
from plateaux.simulation.checks import finite_array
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

_SAMPLE_SIZE = 1024


class Series(Problem):
    source = "simulate_series"
    title = "Learning a series"
    description = (
        "Each run is a small layered network that learns to predict the next value of a series "
        "from its past values by online gradient descent, one example a step. When the examples "
        "run out it starts again from the first."
    )
    dimensions = ("input_type", "hidden_size")
    sample_settings = ("embedding", "scale")
    input_types = ("ordered", "shuffled", "reversed")

    def __init__(self, series: Any) -> None:
        self._series = np.atleast_1d(finite_array("series", series).squeeze())
        if self._series.ndim != 1:
            raise ValueError(f"series has the shape {self._series.shape}; give a single column.")
        self._lowest = float(self._series.min())
        self._range = float(self._series.max()) - self._lowest
        if self._range == np.inf:
            raise ValueError("series spans more than a float can hold; scale it down.")
        if not self._range:
            raise ValueError("series never changes, so there is nothing to learn; give another.")

    def architecture(self, settings: Settings) -> Architecture:
        if settings["embedding"] >= len(self._series):
            raise ValueError(
                f"embedding={settings['embedding']} needs more than the series' "
                f"{len(self._series)} values; lower it, or give a longer series."
            )
        return architecture_of(settings, settings["embedding"], 1, output_bias=False)

    def feed(self, settings: Settings, lanes: int) -> Feed:
        values, columns = self._scaled(self._series, settings), settings["embedding"] + 1
        if settings["input_type"] == "shuffled":
            return _ShuffledFeed(values, columns, lanes)
        examples = sliding_window_view(values, columns)
        return _InTurnFeed(examples[::-1] if settings["input_type"] == "reversed" else examples)

    def sample(self, settings: Settings) -> np.ndarray:
        """All examples, or of a long series those at evenly spaced ranks of the target."""
        rows = sliding_window_view(self._scaled(self._series, settings), settings["embedding"] + 1)
        if len(rows) <= _SAMPLE_SIZE:
            return rows.copy()
        return rows[np.argsort(rows[:, -1], kind="stable")[spread_ranks(len(rows), _SAMPLE_SIZE)]]

    def doubt(self, settings: Settings) -> str | None:
        late = self._scaled(self._series[-4 * SHORT_CYCLE :], {"scale": "unit"}).round(9)
        for period in range(1, len(late) // 4 + 1):
            if np.array_equal(late[period:], late[:-period]):
                return collapse("The series", period)
        return None

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        return {"series": ("sample", self._series)}

    def _scaled(self, values: np.ndarray, settings: Settings) -> np.ndarray:
        return values if settings["scale"] == "none" else (values - self._lowest) / self._range


class _InTurnFeed(Feed):
    """The `examples` in their order, pass after pass."""

    def __init__(self, examples: np.ndarray) -> None:
        self._examples = examples

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        rows = (number * BLOCK + IN_ORDER) % len(self._examples)
        if len(self._examples) <= BLOCK:
            return self._examples.copy(), rows
        return self._examples[rows], IN_ORDER


class _ShuffledFeed(Feed):
    """Every example once in a pass, in an order of its own for each pass and seed.

    The examples are shuffled once. Each pass shuffles their positions again, and each seed shifts
    those round by its own amount in each pass.
    """

    shared = False

    def __init__(self, values: np.ndarray, columns: int, lanes: int) -> None:
        self._values, self._count = values, len(values) - columns + 1
        self._table = aligned(BLOCK, columns, lanes)

    def start(self, seeds: np.ndarray, r: np.ndarray) -> Lanes:
        return {"keys": stream_keys(seeds, Purpose.SHUFFLE)}

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        count = self._count
        first, skipped = divmod(number * BLOCK, count)
        passes = range(first, first + (skipped + BLOCK - 1) // count + 1)
        shifts = (words(lanes["keys"], np.c_[passes]) % count).view(np.int64)
        orders = _shuffles(range(passes.start + 1, passes.stop + 1), count)
        streams.gather(self._values, self._starts, orders, shifts, skipped, self._table)
        return self._table, IN_ORDER

    @functools.cached_property
    def _starts(self) -> np.ndarray:
        return _shuffles(range(1), self._count)[0]


@functools.lru_cache(maxsize=4)  # A long series takes longer to shuffle than to train on.
def _shuffles(numbers: range, count: int) -> np.ndarray:
    return permutations(words(Purpose.SHUFFLE, numbers), count)
