"""Matrix products, blocked for the registers.

A tile of the result stays in registers while its sums are taken, so each number that is loaded is
used several times. The size of a tile follows the processor, and the order of a sum does not.

References
----------
K. Goto and R. A. van de Geijn (2008), "Anatomy of high-performance matrix multiplication", ACM
Transactions on Mathematical Software 34, 12.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from plateaux.kernels.compiler import register_width
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Cell, Index, Memory, Value, each, tiles

SPAN = 16  # numbers in a pack, of either precision, unless every layer fits into fewer

Finish = Callable[[Index, Index, Value], Value]  # of a row, a pack's first column, and that pack


def padded(columns: int, span: int = SPAN) -> int:
    return math.ceil(columns / span) * span


class Matrix(NamedTuple):
    """A matrix in memory, in lines that are padded with zeros to whole packs."""

    packing: Packing
    memory: Memory
    rows: int
    columns: int
    stride: int  # from one line to the next
    by_column: bool = False  # whether a line is a column

    @property
    def transposed(self) -> Matrix:
        return self._replace(rows=self.columns, columns=self.rows, by_column=not self.by_column)

    def line(self, number: Index) -> Memory:
        return self.memory.after(number * self.stride)

    def entry(self, row: Index, column: Index) -> Value:
        return self.line(column)[row] if self.by_column else self.line(row)[column]

    def pack(self, line: Index, first: Index) -> Value:
        return self.line(line).load(first, self.packing.span)

    def set_pack(self, line: Index, first: Index, pack: Value) -> None:
        self.line(line).store(first, pack)

    def units(self, row: Index) -> Units:
        return self.packing.units(self.line(row), self.columns)

    def each_row(self) -> Iterator[Index]:
        return each(self.rows, unrolled=self.rows == 1)

    def each_pack(self) -> Iterator[Index]:
        """Yield the first column of each pack in a row."""
        for first, _ in tiles(self.columns, self.packing.span):
            yield first


def multiply(left: Matrix, right: Matrix, out: Matrix, finish: Finish | None = None) -> None:
    """Write ``left·right`` into the rows of `out`. One of the two factors must lie in rows.

    Each pack is passed through `finish` first, if possible while it is still in a register.
    """
    if not right.by_column:
        _sums_of_rows(left, right, out, finish, onto_out=False)
        return
    _dot_products(left, right, out)
    if finish is not None:
        for first in out.each_pack():
            for row in out.each_row():
                out.set_pack(row, first, finish(row, first, out.pack(row, first)))


def add_product(left: Matrix, right: Matrix, out: Matrix) -> None:
    """Add ``left·right`` to `out`, for a `right` that lies in rows."""
    if out.by_column:
        left, right, out = right.transposed, left.transposed, out.transposed
    _sums_of_rows(left, right, out, None, onto_out=True)


def _tile_room(packing: Packing) -> int:
    """Return how many packs take half of the registers."""
    # AVX-512 has 32 registers of 64 bytes, and AVX2 has 16 of 32 bytes.
    registers, register_bytes = (32, 64) if register_width() == 8 else (16, 32)
    pack_bytes = packing.span * (8 if packing.dtype == "float64" else 4)
    return registers // 2 // math.ceil(pack_bytes / register_bytes)


def _tile_shape(room: int, rows: int, columns: int, usual_width: int) -> tuple[int, int]:
    """Return a height and a width whose product is at most `room`. Few rows allow a wider tile."""
    width = min(columns, max(room // rows, min(usual_width, math.isqrt(room))))
    return min(rows, room // width), width


def _sums_of_rows(
    left: Matrix, right: Matrix, out: Matrix, finish: Finish | None, *, onto_out: bool
) -> None:
    """``out[i, :] = Σₖ left[i, k]·right[k, :]``, in the order of k."""
    packing, packs = out.packing, out.packing.packs(out.columns)
    tile_rows, tile_packs = _tile_shape(_tile_room(packing), out.rows, packs, usual_width=2)
    for first_pack, width in tiles(packs, tile_packs):
        firsts = [(first_pack + j) * packing.span for j in range(width)]
        for first_row, height in tiles(out.rows, tile_rows):
            rows = [first_row + i for i in range(height)]
            sums = [
                [Cell(out.pack(row, at) if onto_out else packing.empty_sum()) for at in firsts]
                for row in rows
            ]
            for k in each(left.columns, unrolled=left.columns <= 2):
                terms = [right.pack(k, at) for at in firsts]
                for row, cells in zip(rows, sums, strict=True):
                    factor = left.entry(row, k).repeated(packing.span)
                    for cell, term in zip(cells, terms, strict=True):
                        cell.value = term.fma(factor, cell.value)
            for row, cells in zip(rows, sums, strict=True):
                for at, cell in zip(firsts, cells, strict=True):
                    out.set_pack(row, at, finish(row, at, cell.value) if finish else cell.value)


def _dot_products(left: Matrix, right: Matrix, out: Matrix) -> None:
    """``out[i, j] = left[i, :]·right[:, j]``, pack by pack and then across the pack."""
    packing, span, packs = out.packing, out.packing.span, out.packing.packs(left.columns)
    room = min(_tile_room(packing), span)  # The totals of a tile share one pack.
    tile_rows, tile_columns = _tile_shape(room, out.rows, out.columns, usual_width=4)
    for first_column, width in tiles(out.columns, tile_columns):
        for first_row, height in tiles(out.rows, tile_rows):
            sums = [[Cell(packing.empty_sum()) for _ in range(width)] for _ in range(height)]
            for k in each(packs, unrolled=packs <= 8 and height * width <= 4):
                columns = [right.pack(first_column + j, k * span) for j in range(width)]
                for i, cells in enumerate(sums):
                    row = left.pack(first_row + i, k * span)
                    for cell, column in zip(cells, columns, strict=True):
                        cell.value = row.fma(column, cell.value)
            totals = packing.totals([cell.value for cells in sums for cell in cells])
            for i in range(height):
                chosen = list(range(i * width, (i + 1) * width))
                if width == out.columns:  # A load of a whole pack waits for any smaller store.
                    chosen += [span] * (span - width)  # zeros
                out.set_pack(first_row + i, first_column, totals.picked(chosen, totals.like(0)))
