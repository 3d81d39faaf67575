"""Lay examples out as the matrix trainer reads them, and cut them into blocks of whole batches."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from plateaux.kernels.compiler import aligned
from plateaux.kernels.matrices import padded
from plateaux.kernels.minibatches import CHUNK, TableFormat
from plateaux.kernels.randomness import Purpose, permutations, stream_keys, words
from plateaux.simulation.problems.base import Examples, Problem

_SHUFFLED_AT_ONCE = 4096


def table_format(problem: Problem, dtype: str) -> TableFormat:
    (inputs, outputs), has_classes = problem.sizes(), bool(problem.n_classes)
    columns = problem.one_hot_inputs or inputs, 1 if has_classes else outputs
    return TableFormat(*columns, dtype, bool(problem.one_hot_inputs), has_classes)


def empty_table(form: TableFormat, rows: int) -> np.ndarray:
    """Return zeros for `rows` examples, and for the rest of a chunk that starts among them."""
    return aligned(rows + CHUNK, form.row_length, dtype=form.dtype)


def unpacked(form: TableFormat, table: np.ndarray) -> Examples:
    return Examples(table[:, : form.inputs], table[:, form.first_target :][:, : form.targets])


def packed(form: TableFormat, examples: Examples) -> np.ndarray:
    found = tuple(array.shape[1] for array in examples)
    if found != (form.inputs, form.targets):
        raise ValueError(
            f"Examples with {form.inputs} inputs and {form.targets} targets were followed by some "
            f"with {found[0]} and {found[1]}; give them all one shape."
        )
    table = empty_table(form, len(examples.inputs))
    for place, values in zip(unpacked(form, table[:-CHUNK]), examples, strict=True):
        place[...] = values
    return table


def padded_matrix(matrix: np.ndarray, dtype: str) -> np.ndarray:
    result = aligned(len(matrix), padded(matrix.shape[1]), dtype=dtype)
    result[:, : matrix.shape[1]] = matrix
    return result


def fresh_blocks(form: TableFormat, stream: Iterable[Examples], rows: int) -> Iterator[np.ndarray]:
    """Yield tables of `rows` examples each, in the stream's order."""
    block = empty_table(form, rows)
    pieces = (packed(form, examples)[:-CHUNK] for examples in stream)
    for _ in _filled(block[:rows], pieces):
        yield block


def shuffled_blocks(
    form: TableFormat, table: np.ndarray, seed: int, rows: int
) -> Iterator[np.ndarray]:
    """Yield tables of `rows` examples each. Every epoch has all of `table`, in a new order."""
    count, key = len(table) - CHUNK, stream_keys(seed, Purpose.SHUFFLE)
    epochs = math.ceil(_SHUFFLED_AT_ONCE / count)
    orders = (
        permutations(words(key, first + np.arange(epochs)), count).ravel()
        for first in itertools.count(0, epochs)
    )
    block = empty_table(form, rows)
    for order in _filled(np.empty(rows, np.int64), orders):
        table.take(order, axis=0, out=block[:rows], mode="clip")  # This mode makes no copy.
        yield block


def _filled(out: np.ndarray, pieces: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield `out` each time that the rows of `pieces` have filled it."""
    used = 0
    for piece in pieces:
        while len(piece):
            count = min(len(piece), len(out) - used)
            out[used : used + count], piece = piece[:count], piece[count:]
            used = (used + count) % len(out)
            if not used:
                yield out
