"""What the problems with compiled examples and a random teacher share."""

import functools

import numpy as np

from plateaux.kernels import generators
from plateaux.kernels.normals import normals
from plateaux.kernels.randomness import Purpose, stream_keys
from plateaux.simulation.engine.tables import empty_table, padded_matrix, table_format, unpacked
from plateaux.simulation.problems.base import TEST_EXAMPLES, Examples, Problem


def stream_key(seed: int, purpose: Purpose) -> int:
    """Return the key of a seed's stream as a kernel takes it, with a sign."""
    return int(stream_keys(seed, purpose).view(np.int64)[0])


class Generated(Problem):
    """A problem whose examples come from its `generator` and `generator_source`."""

    def test_set(self, seed: int) -> Examples:
        return self.generate(seed, Purpose.TEST, TEST_EXAMPLES)

    def generate(self, seed: int, purpose: Purpose, count: int) -> Examples:
        """Return the first `count` examples of the seed's stream for a `purpose`."""
        form = table_format(self, "float64")
        source = padded_matrix(self.generator_source(seed), "float64")
        table, key = empty_table(form, count), stream_key(seed, purpose)
        generators.generate((self.generator(), form), source, key, count, table)
        return unpacked(form, table[:count])


@functools.lru_cache(maxsize=128)
def orthonormal_rows(seed: int, number: int, rows: int, columns: int) -> np.ndarray:
    """Return a seed's `number`-th random matrix with orthonormal rows.

    This is Gram–Schmidt in plain sums, since LAPACK's last bits depend on the processor.
    """
    positions = (number << 32) + np.arange(rows * columns).reshape(rows, columns)
    matrix = normals(stream_keys(seed, Purpose.TEACHER), positions)
    for i, row in enumerate(matrix):
        row /= np.sqrt(np.square(row).sum())
        if len(later := matrix[i + 1 :]):
            later -= (later * row).sum(axis=1, keepdims=True) * row
    return matrix
