"""Fill a table with the examples of a series, in another order for each lane."""

from plateaux.kernels.compiler import traced
from plateaux.kernels.tracing import Memory, Value, each, loop, where


@traced
def write_shuffled(
    shape: tuple[int, int, int],
    values: Memory,
    starts: Memory,
    count: Value,
    orders: Memory,
    shifts: Memory,
    skipped: Value,
    table: Memory,
) -> None:
    """Fill `table`, of the `shape` (row, column, lane), from `skipped` steps into the first pass.

    A pass has `count` examples. Step k of pass p gives a lane the `values` from
    ``starts[(orders[p, k] + shifts[p, lane]) % count]`` on.
    """
    rows, columns, lanes = shape
    for row in loop(0, rows):
        unshifted, of_pass = orders[skipped + row], shifts.after((skipped + row) // count * lanes)
        for lane in loop(0, lanes):
            position = unshifted + of_pass[lane]
            first = starts[where(position < count, position, position - count)]
            for column in each(columns, unrolled=columns <= 8):
                table.store((row * columns + column) * lanes + lane, values[first + column])
