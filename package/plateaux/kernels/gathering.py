"""Fill a table, laid out as (row, column, lane), with the shuffled examples of a series."""

import numpy as np

from plateaux.kernels.with_numba import jit


@jit
def gather(
    values: np.ndarray,
    starts: np.ndarray,
    orders: np.ndarray,
    shifts: np.ndarray,
    skipped: int,
    table: np.ndarray,
) -> None:
    """Fill `table` with runs of `values`, from `skipped` steps into the first pass on.

    Step k of pass p gives a lane the run that begins at ``starts[orders[p, k] + shifts[p, lane]]``.
    """
    count, turn, step = len(starts), 0, skipped
    begins = np.empty(table.shape[2], np.uint64)  # Unsigned indices need no check for a sign.
    for row in range(table.shape[0]):
        base, shift = orders[turn, step], shifts[turn]
        for lane in range(len(begins)):
            position = base + shift[lane]
            begins[lane] = starts[np.uint64(position - count * (position >= count))]
        for column in range(table.shape[1]):
            source, target = values[column:], table[row, column]
            for lane in range(len(begins)):
                target[lane] = source[begins[lane]]
        step += 1
        if step == count:
            turn, step = turn + 1, 0
