"""Number the distinct values of long columns, fast for the regular ones that logs have."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def comparable(column: pd.Series) -> np.ndarray:
    """Return numbers that are equal where the cells are, blanks too."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes
    return column.fillna(-np.inf).to_numpy() if column.hasnans else column.to_numpy()


def group_codes(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number the combinations of values in `columns`, in their order of appearance."""
    arrays = [comparable(table[name]) for name in columns]
    new = np.zeros(len(table), bool)
    new[0] = True
    for values in arrays:
        new[1:] |= values[1:] != values[:-1]
    if 2 * np.count_nonzero(new) > len(table):
        return pd.factorize(_combined(arrays, len(table))[0])[0]
    # Rows come in stretches with the same values, so the first of each will do.
    starts = np.flatnonzero(new)
    codes = pd.factorize(_combined([values[starts] for values in arrays], len(starts))[0])[0]
    return codes.repeat(np.diff(starts, append=len(table)))


def count_groups(table: pd.DataFrame, columns: Sequence[str]) -> int:
    """Count the combinations of values in `columns`."""
    codes, size = _combined([comparable(table[name]) for name in columns], len(table))
    seen = np.zeros(size, bool)
    seen[codes] = True
    return int(np.count_nonzero(seen))


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Return where each of the numbers that `group_codes` gave first appears."""
    highest = codes if is_sorted(codes) else np.maximum.accumulate(codes)
    return np.searchsorted(highest, np.arange(highest[-1] + 1))


def is_sorted(values: np.ndarray) -> bool:
    """Say whether `values` never fall."""
    return not (values[1:] < values[:-1]).any()


def by_group(codes: np.ndarray) -> np.ndarray | slice:
    """Return the index that sorts rows by their group, and keeps their order within it."""
    if is_sorted(codes):
        return slice(None)
    return np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")


def ranked(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of each of `values` among the distinct ones, and those in order."""
    if values.dtype.kind == "i":
        low, high = int(values.min()), int(values.max())
        if low >= 0 and high < 4 * len(values):
            seen = np.zeros(high + 1, bool)
            seen[values] = True
            return (np.cumsum(seen) - 1)[values], np.flatnonzero(seen)
    return pd.factorize(values, sort=True)


def _combined(arrays: list[np.ndarray], length: int) -> tuple[np.ndarray, int]:
    """Return a number for each row's combination of values, and a small bound on them."""
    codes, size = np.zeros(length, np.int64), 1
    for values in arrays:
        if values.dtype.kind == "i" and values.min() >= 0 and values.max() < 256:
            own, levels = values, int(values.max()) + 1
        else:
            own, distinct = ranked(values) if values.dtype.kind == "i" else pd.factorize(values)
            levels = len(distinct)
        codes *= levels
        codes += own
        if (size := size * levels) > 16 * length:
            codes, distinct = pd.factorize(codes)
            size = len(distinct)
    return codes, size
