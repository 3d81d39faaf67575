"""Results as tidy tables, and as CSV that is safe to open in a spreadsheet."""

import math
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.io.atomic import PathLike, replacing
from plateaux.io.blocks import as_dataset
from plateaux.io.locking import claimed

__all__ = ["to_table", "write_csv"]

MOST_ROWS = 20_000_000

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")  # Also in full width.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# Where the list separator is another, a spreadsheet starts a new cell inside ours, quoted or not.
_INNER_FORMULA = re.compile(r"(?<=[;\t\r\n])(?=[ \"]*[=+\-@])")


def to_table(data: xr.Dataset | xr.DataArray) -> pd.DataFrame:
    """Return one row for each cell of `data`, with labels first and then the variables.

    An interval ``x_ci`` becomes ``x_lower`` and ``x_upper``, next to ``x``. A variable that
    lacks a dimension is repeated along it.

    Examples
    --------
    >>> result = xr.Dataset(
    ...     {"speedup": ("r", [3.0]), "speedup_ci": (("r", "ci_bound"), [[2.0, 4.0]])},
    ...     coords={"r": [1.9], "ci_bound": ["lower", "upper"]},
    ... )
    >>> to_table(result)
         r  speedup  speedup_lower  speedup_upper
    0  1.9      3.0            2.0            4.0
    """
    data = as_dataset(data)
    columns = _split_intervals(data)
    dims = _dimensions(columns)
    sizes = {dim: data.sizes[dim] for dim in dims}
    if math.prod(sizes.values()) > MOST_ROWS:
        raise ValueError(
            f"A table over {sizes} would have more than {MOST_ROWS:,} rows; "
            "select fewer variables or labels, or save the data as netCDF."
        )
    labels = {dim: data[dim].variable for dim in dims} | {
        name: label.variable
        for name, label in data.coords.items()
        if name not in dims and set(label.dims) <= set(dims)
    }
    everything = labels | columns
    return pd.DataFrame({name: _column(one, sizes) for name, one in everything.items()}, copy=False)


def _column(variable: xr.Variable, sizes: dict[Any, int]) -> Any:
    """Return a copy of the values of `variable`, repeated over all cells of `sizes`."""
    if variable.dtype.kind != "U":
        return variable.to_base_variable().set_dims(sizes).to_numpy().flatten()
    # pandas is slow to convert text, so each label is converted once and then repeated.
    positions = xr.Variable(variable.dims, np.arange(variable.size).reshape(variable.shape))
    return pd.Index(variable.to_numpy().ravel()).take(_column(positions, sizes))


def _split_intervals(data: xr.Dataset) -> dict[Any, xr.Variable]:
    """Return the data variables, with a column for each bound of an interval."""
    estimates = [str(name).removesuffix("_ci") for name in data.data_vars]
    columns: dict[Any, xr.Variable] = {}
    for name in sorted(data.data_vars, key=lambda n: estimates.index(str(n).removesuffix("_ci"))):
        variable = data[name].variable
        if "ci_bound" not in variable.dims:
            columns[name] = variable
            continue
        for position, bound in enumerate(data["ci_bound"].to_numpy()):
            column = f"{str(name).removesuffix('_ci')}_{bound}"
            if column in data.variables:
                raise ValueError(f"{name!r} needs the column {column!r}; rename that variable.")
            columns[column] = variable.isel(ci_bound=position)
    return columns


def _dimensions(columns: dict[Any, xr.Variable]) -> list[Any]:
    """Return all dimensions, in the order of the variable that has the most."""
    widest_first = sorted(columns.values(), key=lambda column: -column.ndim)
    return list(dict.fromkeys(dim for column in widest_first for dim in column.dims))


def write_csv(data: pd.DataFrame | xr.Dataset | xr.DataArray, path: PathLike) -> None:
    """Write a table, or `to_table` of a result, as CSV; a failure leaves the old file whole.

    Numbers keep every digit, NaN is a blank, and infinity is ``inf``. Text that a spreadsheet
    would run as a formula gets a leading apostrophe. A table's index is written if it has a name.

    Examples
    --------
    >>> path = Path("table.csv")
    >>> write_csv(pd.DataFrame({"run": ["=1+1"], "exponent": [-0.5]}), path)
    >>> print(path.read_text(encoding="utf-8-sig"), end="")
    run,exponent
    '=1+1,-0.5
    """
    with claimed(path), replacing(path) as temporary:
        write_csv_to(temporary, data)


def write_csv_to(target: Path | IO[bytes], data: pd.DataFrame | xr.Dataset | xr.DataArray) -> None:
    """Write as `write_csv` does, straight into a file or a buffer."""
    table = data.copy(deep=False) if isinstance(data, pd.DataFrame) else to_table(data)
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufcmM":
            table.isetitem(position, table.iloc[:, position].astype(object).map(_as_text))
    table = table.rename(columns=_as_text)
    text = "".join(map(str, [*table.columns, *table.select_dtypes(exclude="number").values.flat]))
    # Excel reads UTF-8 only after a byte-order mark, which plain ASCII is better without.
    encoding = "utf-8" if text.isascii() else "utf-8-sig"
    table.to_csv(target, index=False, encoding=encoding, lineterminator="\r\n")


def _as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running `cell`; numbers pass, even if they are written as text."""
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    cell = _INNER_FORMULA.sub("'", cell)
    return f"'{cell}" if _FORMULA.match(cell) else cell
