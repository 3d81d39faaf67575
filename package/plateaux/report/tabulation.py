"""A result as a table with a row for each of its cells."""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.findings import phrases as say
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
    named = {dim: formatting.settings_along(where, dim) for dim in say.varied(where)}
    # Labels make every look-up in a cell several times slower.
    labels = [name for name, one in result.coords.items() if set(one.dims) <= set(where.dims)]
    bare, rows = result.drop_vars(labels), []
    for index in np.argwhere(where.values)[:MOST_ROWS]:
        place = dict(zip(where.dims, index.tolist(), strict=True))
        names = [values[place[dim]] for dim in named for values in named[dim].values()]
        cell = bare.isel(place)
        rows.append([*map(formatting.value, names), *(column(cell) for column in columns.values())])
    if (total := int(where.sum())) > MOST_ROWS:
        note += f" These are the first {MOST_ROWS} of {total:,} rows; the table as CSV has all."
    header = [*(formatting.setting(name) for dim in named for name in named[dim]), *columns]
    return Table(title, header, rows, note.strip(), name, result)


def counted(name: str) -> Column:
    """Return the column of a count."""
    return lambda cell: f"{float(cell.variables[name]):,.0f}".replace("nan", "–").replace(
        "inf", "∞"
    )
