"""A user's series, whose next value is learned from the ones before it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from plateaux.kernels.compiler import aligned
from plateaux.kernels.randomness import Purpose, permutations, stream_keys, words
from plateaux.kernels.shuffled_series import write_shuffled
from plateaux.simulation.problems.base import (
    BLOCK,
    IN_ORDER,
    SHORT_CYCLE,
    Examples,
    Lanes,
    LaneStream,
    Problem,
    collapse,
    spread_ranks,
    stored,
)
from plateaux.simulation.problems.maps import Map
from plateaux.simulation.settings.checks import choice, finite_array, whole
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import MOST_LANE_UNITS, Network

_SAMPLE_SIZE = 1024
_TEST_SIZE = 64  # Each takes about a third of the time of a training step, at every record.


@dataclass(frozen=True, eq=False)
class Series(Problem):
    """A network predicts the next value of your series, as in `simulate_series`.

    Online, a network can lower its loss by tracking the last few values without learning anything.
    So ``test_loss`` is taken at frozen weights, on 64 examples from across the whole series.
    They are trained on too, so it says nothing of overfitting.

    Parameters
    ----------
    series
        Finite numbers, in order of time. The result stores them.
    input_type
        The order of the examples: ``"ordered"``, ``"reversed"``, or ``"shuffled"`` for each pass.
    embedding
        How many past values the network sees, the oldest first.
    scale
        ``"unit"`` maps the series' range linearly onto [0, 1]; ``"none"`` leaves it as it is.
    """

    series: Any = field(repr=False)
    input_type: str = setting(
        "ordered",
        "The examples of a series: ordered, shuffled or reversed.",
        choice("ordered", "shuffled", "reversed"),
    )
    embedding: int = setting(1, "How many past values predict the next.", whole(1, MOST_LANE_UNITS))
    scale: str = setting(
        "unit",
        "Whether a series is mapped onto [0, 1] (unit) or not (none).",
        choice("unit", "none"),
    )
    _range: tuple[float, float] = field(init=False, repr=False)
    _sample_starts: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    title = "Learning a series"
    description = (
        "Each run is a small layered network that learns to predict the next value of a series "
        "from its past values. When the examples run out it starts again from the first. The test "
        "loss is taken at frozen weights, on 64 of the training examples; none is held out."
    )
    published: ClassVar[Mapping[str, Any]] = Map.published
    output_bias = False
    seeded = False
    has_lane_stream = True

    def __post_init__(self) -> None:
        super().__post_init__()
        series = np.atleast_1d(finite_array("series", self.series).squeeze())
        if series.ndim != 1:
            raise ValueError(f"series has the shape {series.shape}; give a single column.")
        lowest, highest = float(series.min()), float(series.max())
        if highest - lowest == np.inf:
            raise ValueError("series spans more than a float can hold; scale it down.")
        if highest == lowest:
            raise ValueError("series never changes, so there is nothing to learn; give another.")
        vars(self).update(series=series, _range=(lowest, highest))

    def sizes(self) -> tuple[int, int]:
        return self.embedding, 1

    def lane_stream(self, lanes: int) -> LaneStream:
        values, columns = self._scaled(self.series), self.embedding + 1
        if self.input_type == "shuffled":
            return _ShuffledStream(values, columns, lanes)
        examples = sliding_window_view(values, columns)
        return _InTurnStream(examples[::-1] if self.input_type == "reversed" else examples)

    def sample(self, seed: int) -> Examples:
        """All examples, or of a long series those at evenly spaced ranks of the target."""
        rows = sliding_window_view(self.series, self.embedding + 1)
        if len(rows) > _SAMPLE_SIZE:
            if self.embedding not in self._sample_starts:  # A long series is slow to sort.
                order = np.argsort(rows[:, -1], kind="stable")
                self._sample_starts[self.embedding] = order[spread_ranks(len(rows), _SAMPLE_SIZE)]
            rows = rows[self._sample_starts[self.embedding]]
        return Examples(*np.hsplit(self._scaled(rows), [-1]))

    def test_set(self, seed: int) -> Examples:
        sample = self.sample(seed)
        return sample.take(np.argsort(sample.targets[:, 0], kind="stable")).spread(_TEST_SIZE)

    def check(self, network: Network) -> None:
        super().check(network)
        if self.embedding >= len(self.series):
            raise ValueError(
                f"embedding={self.embedding} needs more than the series' "
                f"{len(self.series)} values; lower it, or give a longer series."
            )

    def warning(self, network: Network) -> str | None:
        late = self.at({"scale": "unit"})._scaled(self.series[-4 * SHORT_CYCLE :]).round(9)
        for period in range(1, len(late) // 4 + 1):
            if np.array_equal(late[period:], late[:-period]):
                return collapse("The series", period)
        return None

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        return {"series": ("sample", self.series)}

    @classmethod
    def from_runs(cls, runs: xr.Dataset, settings: Mapping[str, Any]) -> Self:
        return cls(stored(runs, "series", "sample")).at(settings)

    def as_arguments(self) -> dict[str, Any]:
        return {"series": self.series.tolist()}

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        lowest, highest = self._range
        return values if self.scale == "none" else (values - lowest) / (highest - lowest)


class _InTurnStream(LaneStream):
    """The `examples` in their order, pass after pass."""

    def __init__(self, examples: np.ndarray) -> None:
        self._examples = examples

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        rows = (number * BLOCK + IN_ORDER) % len(self._examples)
        if len(self._examples) <= BLOCK:
            return self._examples.copy(), rows
        return self._examples[rows], IN_ORDER


class _ShuffledStream(LaneStream):
    """Every example once in a pass, in an order of its own for each pass and seed.

    The examples are shuffled once. Each pass shuffles their positions again, and each seed shifts
    those round by its own amount in each pass.
    """

    shared = False

    def __init__(self, values: np.ndarray, columns: int, lanes: int) -> None:
        self._values, self._count = values, len(values) - columns + 1
        self._table = aligned(BLOCK, columns, lanes)

    def start(self, problems: Sequence[Any], seeds: np.ndarray) -> Lanes:
        return {"keys": stream_keys(seeds, Purpose.SHUFFLE)}

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        count = self._count
        first, skipped = divmod(number * BLOCK, count)
        passes = range(first, first + (skipped + BLOCK - 1) // count + 1)
        shifts = (words(lanes["keys"], np.c_[passes]) % count).view(np.int64)
        orders = _shuffles(range(passes.start + 1, passes.stop + 1), count)
        values, table = np.ascontiguousarray(self._values), self._table
        write_shuffled(table.shape, values, self._starts, count, orders, shifts, skipped, table)
        return table, IN_ORDER

    @functools.cached_property
    def _starts(self) -> np.ndarray:
        return _shuffles(range(1), self._count)[0]


@functools.lru_cache(maxsize=4)  # A long series takes longer to shuffle than to train on.
def _shuffles(numbers: range, count: int) -> np.ndarray:
    return permutations(words(Purpose.SHUFFLE, numbers), count)
