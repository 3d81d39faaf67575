"""A result as a table with a row for each of its cells, and the usual kinds of column."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice

import xarray as xr

from plateaux import formatting
from plateaux.analysis.cells import cells, setting_names
from plateaux.analysis.findings.finding import BETTER, WORSE
from plateaux.analysis.wording import describe, describe_share
from plateaux.report.document import Table, Verdict

MOST_ROWS = 200

Column = Callable[[xr.Dataset], str | Verdict]  # words one cell of a result


def tabulate(
    title: str,
    name: str,
    result: xr.Dataset,
    where: xr.DataArray,
    columns: Mapping[str, Column],
    note: str = "",
) -> Table:
    """Make a row of each cell of `result` in which `where` is true, with its labels first."""
    # Labels make every look-up in a cell several times slower.
    labels = [name for name, one in result.coords.items() if set(one.dims) <= set(where.dims)]
    rows = [
        [
            *map(formatting.value, cell.settings.values()),
            *(one(cell.data) for one in columns.values()),
        ]
        for cell in islice(cells(result.drop_vars(labels), where), MOST_ROWS)
    ]
    if (total := int(where.sum())) > MOST_ROWS:
        note += f" These are the first {MOST_ROWS} of {total:,} rows; the table as CSV has all."
    header = [*map(formatting.setting, setting_names(where)), *columns]
    return Table(title, header, rows, note.strip(), name, result)


def counted(name: str) -> Column:
    """Return the column of a count, of runs or of steps."""

    def column(cell: xr.Dataset) -> str:
        count = float(cell.variables[name])
        return "–" if math.isnan(count) else formatting.number(round(count, 0))

    return column


def estimated(name: str, interval: bool = True) -> Column:
    return partial(describe, name=name, interval=interval)


def share(name: str, interval: bool = True) -> Column:
    return partial(describe_share, name=name, interval=interval)


def p_value(name: str = "adjusted_p_value") -> Column:
    return lambda cell: formatting.p_value(float(cell.variables[name]))


def selected(column: Column, **labels: float) -> Column:
    """Return `column` at one label of a dimension that the rows leave out."""
    return lambda cell: column(cell.sel(labels))


def verdict(cell: xr.Dataset) -> Verdict:
    word = cell.variables["verdict"].values.item()
    text = word.replace("_", " ")
    return Verdict(text, "yes" if word in BETTER else "no" if word in WORSE else "open")
