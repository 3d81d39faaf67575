"""Results on the terminal. Users' labels are always printed as plain text."""

import codecs
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    import xarray as xr

    from plateaux.report.document import Table

_UNLIMITED_WIDTH = 400
_IN_ASCII = str.maketrans(
    {"−": "-", "–": "-", "→": "->", "∞": "inf", "×": "x", "·": "*", "±": "+-", "≤": "<=", "≥": ">="}
    | {"“": '"', "”": '"', "’": "'", "…": "...", "\xa0": " ", "½": "1/2", "²": "^2", "λ": "lambda"}
)


def spell_out_missing_symbols() -> None:
    """Let the output streams print anything, also in an encoding such as Windows' cp1252."""
    codecs.register_error("plateaux", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="plateaux")


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    symbols = error.object[error.start : error.end].translate(_IN_ASCII)
    return symbols.encode("ascii", "backslashreplace").decode(), error.end


def show(
    sentences: Sequence[object], tables: Sequence["Table"], further: Sequence[object] = ()
) -> None:
    """Print the leading `sentences`, then any `further` ones as a list, then the tables."""
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as Grid

    from plateaux.formatting import printable

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:  # A pipe gets whole lines, which grep can find.
        console.width = _UNLIMITED_WIDTH
    for sentence in sentences:
        console.print(
            printable(sentence), style="bold" if further else "", soft_wrap=not console.is_terminal
        )
    if further:
        console.print()
    for sentence in further:
        console.print(f"- {printable(sentence)}", soft_wrap=not console.is_terminal)
    for table in tables:
        columns = (Column(printable(name), overflow="fold") for name in table.header)
        grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in table.rows:
            grid.add_row(*map(printable, row))
        console.print(f"\n{printable(table.title)}", style="bold")
        console.print(grid)
        if table.note:
            console.print(printable(table.note), style="dim")


def write(result: "xr.Dataset", path: Path) -> None:
    """Save `result` as CSV or netCDF, by the suffix of `path`, and say so."""
    from plateaux.formatting import printable
    from plateaux.io.netcdf import save
    from plateaux.io.tidy import write_csv

    (write_csv if path.suffix.lower() == ".csv" else save)(result, path)
    sizes = ", ".join(f"{dim} {size:,}" for dim, size in result.sizes.items() if dim != "ci_bound")
    typer.echo(f"Wrote {path} ({printable(sizes)})" if sizes else f"Wrote {path}", err=True)
