"""Matrix products, blocked for the registers (after Goto and van de Geijn, ACM TOMS 34, 12).

A tile of the result stays in registers while its sums are taken, so each number that is loaded is
used several times. The size of a tile follows the processor, and the order of a sum does not.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from plateaux.kernels.compiler import register_width
from plateaux.kernels.packing import Packing, Units
from plateaux.kernels.tracing import Cell, Index, Memory, Value, each, loop, tiles

SPAN = 16  # numbers in a pack, of either precision

_MOST_UNROLLED_TERMS = 8

Finish = Callable[[Index, Index, Value], Value]  # of a row, a pack's first column, and that pack


def padded(columns: int) -> int:
    return columns + -columns % SPAN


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
        return self.line(line).load(first, SPAN)

    def set_pack(self, line: Index, first: Index, pack: Value) -> None:
        self.line(line).store(first, pack)

    def units(self, row: Index) -> Units:
        return self.packing.units(self.line(row), self.columns)

    def each_row(self) -> Iterator[Index]:
        return each(self.rows, unrolled=self.rows == 1)


def multiply(left: Matrix, right: Matrix, out: Matrix, finish: Finish | None = None) -> None:
    """Write ``left·right`` into the rows of `out`. One of the two factors must lie in rows.

    Each pack is passed through `finish` first, if possible while it is still in a register.
    """
    if not right.by_column:
        _combine_rows(left, right, out, finish, onto_out=False)
        return
    _dot_products(left, right, out)
    if finish is not None:
        for first, _ in tiles(out.columns, SPAN):
            for row in out.each_row():
                out.set_pack(row, first, finish(row, first, out.pack(row, first)))


def add_product(left: Matrix, right: Matrix, out: Matrix) -> None:
    """Add ``left·right`` to `out`, for a `right` that lies in rows."""
    if out.by_column:
        left, right, out = right.transposed, left.transposed, out.transposed
    _combine_rows(left, right, out, None, onto_out=True)


def _tile_shape(packing: Packing, rows: int, columns: int, usual_width: int) -> tuple[int, int]:
    """Return the sides of a tile whose sums take half of the registers."""
    room = 16 if register_width() == 8 else 4  # AVX-512 has twice as many, of twice the width.
    room //= 2 if packing.dtype == "float64" else 1
    width = min(columns, max(room // rows, min(usual_width, math.isqrt(room))))
    return min(rows, room // width), width


def _combine_rows(
    left: Matrix, right: Matrix, out: Matrix, finish: Finish | None, *, onto_out: bool
) -> None:
    """Each row of the result is a sum of the rows of `right`, taken in their order."""
    packing, packs = out.packing, out.packing.packs(out.columns)
    tile_rows, tile_packs = _tile_shape(packing, out.rows, packs, usual_width=2)
    for first_pack, width in tiles(packs, tile_packs):
        firsts = [(first_pack + j) * SPAN for j in range(width)]
        for first_row, height in tiles(out.rows, tile_rows):
            rows = [first_row + i for i in range(height)]
            # Adding to minus zero changes no value, so the compiler drops it.
            sums = [
                [Cell(out.pack(row, at) if onto_out else packing.constant(-0.0)) for at in firsts]
                for row in rows
            ]
            for k in each(left.columns, unrolled=left.columns <= 2):
                terms = [right.pack(k, at) for at in firsts]
                for row, cells in zip(rows, sums, strict=True):
                    factor = left.entry(row, k).repeated(SPAN)
                    for cell, term in zip(cells, terms, strict=True):
                        cell.value = term.fma(factor, cell.value)
            for row, cells in zip(rows, sums, strict=True):
                for at, cell in zip(firsts, cells, strict=True):
                    out.set_pack(row, at, finish(row, at, cell.value) if finish else cell.value)


def _dot_products(left: Matrix, right: Matrix, out: Matrix) -> None:
    """Each entry of the result is a row of `left` times a column of `right`, pack by pack."""
    packing, packs = out.packing, out.packing.packs(left.columns)
    tile_rows, tile_columns = _tile_shape(packing, out.rows, out.columns, usual_width=4)
    for first_column, width in tiles(out.columns, tile_columns):
        for first_row, height in tiles(out.rows, tile_rows):
            sums = [[Cell(packing.constant(-0.0)) for _ in range(width)] for _ in range(height)]
            is_short = packs <= _MOST_UNROLLED_TERMS and height * width <= 4
            for k in range(packs) if is_short else loop(0, packs):
                columns = [right.pack(first_column + j, k * SPAN) for j in range(width)]
                for i, cells in enumerate(sums):
                    row = left.pack(first_row + i, k * SPAN)
                    for cell, column in zip(cells, columns, strict=True):
                        cell.value = row.fma(column, cell.value)
            totals = packing.totals([cell.value for cells in sums for cell in cells])
            for i in range(height):
                own = list(range(i * width, (i + 1) * width))
                if width == out.columns:  # A load of a whole pack waits for any smaller store.
                    own += [SPAN] * (SPAN - width)
                out.set_pack(first_row + i, first_column, totals.picked(own, packing.constant(0)))
