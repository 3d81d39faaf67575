"""Input streams: each hands the trainer one block of steps at a time."""

import abc
import functools

import numpy as np

from plateaux.kernels import streams
from plateaux.kernels.compiler import aligned, register_width
from plateaux.kernels.randomness import Purpose, permutations, stream_keys, uniform, words
from plateaux.kernels.training import LOOK_AHEAD

BLOCK = 20_000  # `shuffled` and `reversed` reorder the orbit within blocks of this many steps

Lanes = dict[str, np.ndarray]  # a batch's arrays, each with its lanes last
_IN_ORDER = np.arange(BLOCK + LOOK_AHEAD) % BLOCK


class Feed(abc.ABC):
    shared = True  # whether all lanes see the same examples
    block_steps = BLOCK
    step_examples = 1

    def start(self, seeds: np.ndarray, r: np.ndarray) -> Lanes:
        """Return what each run's stream must remember from block to block."""
        return {}

    @abc.abstractmethod
    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a table of examples, and the row for each step. Blocks are asked for in turn."""


class TentFeed(Feed):
    shared = False

    def __init__(self, input_type: str, lanes: int) -> None:
        self._input_type, self._table = input_type, aligned(BLOCK, 2, lanes)

    def start(self, seeds: np.ndarray, r: np.ndarray) -> Lanes:
        keys = stream_keys(
            seeds, Purpose.UNIFORM if self._input_type == "uniform" else Purpose.ORBIT
        )
        return {"keys": keys, "r": r, "points": uniform(keys, 0)}

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        keys, r, table = lanes["keys"], lanes["r"], self._table
        if self._input_type == "uniform":
            streams.tent_uniform(len(keys), keys, r, number * BLOCK, BLOCK, table)
        else:
            streams.tent_orbit(len(keys), keys, r, lanes["points"], number * BLOCK, BLOCK, table)
        if self._input_type == "shuffled":
            return table, _block_shuffle(number)
        return table, BLOCK - 1 - _IN_ORDER if self._input_type == "reversed" else _IN_ORDER


@functools.lru_cache(maxsize=128)
def _block_shuffle(number: int) -> np.ndarray:
    """A new order for each block. Seeds can share it, since their orbits are independent."""
    return permutations(words(Purpose.SHUFFLE, number), BLOCK)[0][_IN_ORDER]


def first_orbit_block(r: float) -> np.ndarray:
    """Return the start of seed 0's orbit."""
    width = register_width()
    feed = TentFeed("tent", width)
    return feed.block(feed.start(np.zeros(width, int), np.full(width, r)), 0)[0][:, 0, 0].copy()


class SeriesFeed(Feed):
    """Runs of `columns` neighbouring values, pass after pass."""

    def __init__(self, values: np.ndarray, columns: int, *, backwards: bool) -> None:
        self._examples = np.lib.stride_tricks.sliding_window_view(values, columns)
        self._examples = self._examples[::-1] if backwards else self._examples

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        count, steps = len(self._examples), number * BLOCK + _IN_ORDER
        if count <= BLOCK:
            return self._examples.copy(), steps % count
        return self._examples[steps % count], _IN_ORDER


class ShuffledSeriesFeed(Feed):
    """Every example once in a pass, in an order of its own for each pass and seed.

    The examples are shuffled once. Each pass shuffles their positions again, and each seed shifts
    those round by its own amount in each pass.
    """

    shared = False

    def __init__(self, values: np.ndarray, columns: int, lanes: int) -> None:
        self._values, self._count = values, len(values) - columns + 1
        self._starts = permutations(words(Purpose.SHUFFLE, 0), self._count)[0]
        self._table = aligned(BLOCK, columns, lanes)
        self._orders: tuple[range, np.ndarray] = range(0), self._starts

    def start(self, seeds: np.ndarray, r: np.ndarray) -> Lanes:
        return {"keys": stream_keys(seeds, Purpose.SHUFFLE)}

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        first, skipped = divmod(number * BLOCK, self._count)
        passes = range(first, first + (skipped + BLOCK - 1) // self._count + 1)
        if passes != self._orders[0]:
            keys = words(Purpose.SHUFFLE, np.add(passes, 1))
            self._orders = passes, permutations(keys, self._count)
        shifts = (words(lanes["keys"], np.c_[passes]) % self._count).view(np.int64)
        streams.gather(self._values, self._starts, self._orders[1], shifts, skipped, self._table)
        return self._table, _IN_ORDER


class PatternFeed(Feed):
    block_steps = 500  # epochs between checks for runs that have stopped

    def __init__(self, table: np.ndarray) -> None:
        self._table, self.step_examples = table, len(table)

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        return self._table, _IN_ORDER
