"""Give each column of a log one of two types: plain numbers, or categorical text."""

import numpy as np
import pandas as pd

from plateaux.io.tables.cells import BLANKS, number
from plateaux.io.tables.parsing import as_text


def typed_column(column: pd.Series) -> pd.Series:
    """Return a column as numbers if all its cells are, or else as text.

    A categorical column must come from `as_text`.
    """
    if column.dtype.kind in "iuf" and isinstance(column.dtype, np.dtype):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _numbers_or_text(column)
    kind = pd.api.types.infer_dtype(column)
    if kind in ("floating", "mixed-integer-float", "boolean", "empty"):
        return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)
    if kind == "integer" and (whole := column.infer_objects()).dtype == np.int64:
        return whole
    is_mixed = column.dtype == object and kind != "string"
    return _numbers_or_text(as_text(column.map(str, na_action="ignore") if is_mixed else column))


def is_flag(column: pd.Series) -> bool:
    """Say whether a column holds True and False, which `typed_column` turns into numbers."""
    return pd.api.types.infer_dtype(column) == "boolean"


def _numbers_or_text(text: pd.Series) -> pd.Series:
    values = []
    for cell in text.cat.categories:
        values.append(np.nan if cell in BLANKS else number(cell))
        if values[-1] is None:
            return text
    numbers = pd.Series(values + [np.nan] * text.hasnans)
    if numbers.dtype == object:  # whole numbers of over 64 bits
        return text
    return numbers.take(text.cat.codes).set_axis(text.index).rename(text.name)
