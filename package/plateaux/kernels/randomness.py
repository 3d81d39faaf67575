"""Counter-based random numbers: a pure function of a key and a position, on any machine."""

import enum
from typing import Any

import numpy as np

_GOLDEN = 0x9E3779B97F4A7C15


class Purpose(enum.IntEnum):
    """Each use of a seed draws from a stream of its own."""

    WEIGHTS = 1
    ORBIT = 2
    UNIFORM = 3
    SHUFFLE = 4
    LESION = 5
    TEACHER = 6
    EXAMPLES = 7
    TEST = 8
    SPLIT = 9


def word(key: Any, position: Any) -> Any:
    """Return the SplitMix64 word at `position`, for integers, arrays of uint64 or their symbols."""

    def wrapped(z: Any) -> Any:
        return z % 2**64 if isinstance(z, int) else z

    z = wrapped(key + (position + 1) * _GOLDEN)
    z = wrapped((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9)
    z = wrapped((z ^ (z >> 27)) * 0x94D049BB133111EB)
    return z ^ (z >> 31)


def words(keys: Any, positions: Any) -> np.ndarray:
    """Return the word of each key and position, as these broadcast."""
    return word(*(np.array(x, dtype=np.uint64, ndmin=1) for x in (keys, positions)))


def stream_keys(seeds: Any, purpose: Purpose) -> np.ndarray:
    """Return the key of each seed's stream for a purpose."""
    if isinstance(seeds, int):  # For one, NumPy takes ten times as long.
        return np.array([word(word(0, seeds), purpose)], np.uint64)
    return words(words(0, seeds), purpose)


def uniform(keys: Any, positions: Any) -> np.ndarray:
    """Return multiples of 2⁻⁵³ in [0, 1)."""
    return (words(keys, positions) >> 11) * 2.0**-53


def permutations(keys: np.ndarray, size: int) -> np.ndarray:
    """Return a random order of ``range(size)`` for each key, as rows."""
    positions, bits = np.arange(size, dtype=np.uint64), size.bit_length()
    # With the position in the low bits there are no ties, so any sort gives the same order.
    ranked = np.sort(words(keys[:, None], positions) >> bits << bits | positions)
    return (ranked & (2**bits - 1)).view(np.int64)
