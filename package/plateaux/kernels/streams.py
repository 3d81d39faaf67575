"""Fill tables of examples, laid out as (row, column, lane), for the trainer."""

import numpy as np

from plateaux.kernels.compiler import jit, traced
from plateaux.kernels.randomness import word
from plateaux.kernels.tracing import Cell, Memory, Value, loop, where

_LAST_BIT = 2.0**-53


def _smaller(a: Value, b: Value) -> Value:
    return where(a < b, a, b)


def _write_tent_example(table: Memory, row: Value, x: Value, r: Value) -> None:
    table.store(2 * row * x.width, x)
    table.store((2 * row + 1) * x.width, r * _smaller(x, 1 - x))


@traced
def tent_orbit(
    lanes: int,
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
    key, r, x = keys.load(0, lanes), slopes.load(0, lanes), Cell(points.load(0, lanes))
    digit = where(r < 2, r.like(0), _LAST_BIT)
    top = 1 - digit
    for row in loop(0, rows):
        _write_tent_example(table, row, x.value, r)
        coin = (word(key, start + row + 1) >> 63).to_float()
        x.value = r.fma(_smaller(x.value, top - x.value), coin * digit)
    points.store(0, x.value)


@traced
def tent_uniform(
    lanes: int, keys: Memory, slopes: Memory, start: Value, rows: Value, table: Memory
) -> None:
    """Write `rows` independent uniform inputs, from step `start` on."""
    key, r = keys.load(0, lanes), slopes.load(0, lanes)
    for row in loop(0, rows):
        _write_tent_example(table, row, (word(key, start + row) >> 11).to_float() * _LAST_BIT, r)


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
