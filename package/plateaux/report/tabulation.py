"""A result as a table with a row for each of its cells."""

from collections.abc import Callable, Mapping
from itertools import islice

import xarray as xr

from plateaux import formatting
from plateaux.report import phrases as say
from plateaux.report.document import Table, Verdict

MOST_ROWS = 200

Column = Callable[[xr.Dataset], str | Verdict]


def tabulate(
    title: str,
    name: str,
    result: xr.Dataset,
    where: xr.DataArray,
    columns: Mapping[str, Column],
    note: str = "",
) -> Table:
    """Make a row of each cell of `result` in which `where` is true, with its labels first."""
    rows = [
        [*map(formatting.value, labels.values()), *(column(cell) for column in columns.values())]
        for labels, cell in islice(say.cells(result, where), MOST_ROWS)
    ]
    if (total := int(where.sum())) > MOST_ROWS:
        note += f" These are the first {MOST_ROWS} of {total:,} rows; the table as CSV has all."
    header = [*map(formatting.setting, say.varied(where)), *columns]
    return Table(title, header, rows, note.strip(), name, result)


def counted(name: str) -> Column:
    """Return the column of a count."""
    return lambda cell: f"{float(cell[name]):,.0f}".replace("nan", "–")
