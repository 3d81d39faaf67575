"""Check the rows and cells of a log, and deal with those that have no step."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from plateaux.io.readers.log import (
    METRIC,
    ROLES,
    RUN,
    SEED,
    STEP,
    VALUE,
    is_counter,
    metric_columns,
)
from plateaux.io.tables import NoData, require_numbers
from plateaux.io.tables.cells import is_number
from plateaux.variables.metrics import is_outcome
from plateaux.variables.names import find_column


def without_stepless(table: pd.DataFrame, source: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the rows that have a step, and the settings that a line above them states."""
    if STEP not in table or np.isfinite(table[STEP]).all():
        return table, {}
    counters = [name for name in table if is_counter(name) and "epoch" in name.lower()]
    steps = table[STEP]
    if counters:  # an epoch's results belong to its last step
        steps = steps.fillna(steps.ffill().where(table[counters[0]].notna()))
    placed = np.isfinite(steps).to_numpy()
    table = table.assign(**{STEP: steps})
    above = ~np.maximum.accumulate(placed)
    own = [name for name in table if table[name][placed].isna().all()]
    stated = {
        name: table[name][above].dropna().iloc[-1]
        for name in own
        if table[name][above].notna().any() and not is_outcome(name)
    }
    outcomes = [name for name in table if name not in own and (is_outcome(name) or name == "value")]
    curves = outcomes or [name for name in metric_columns(table) if name not in own]
    lost = table[curves].notna().any(axis=1).to_numpy() & ~placed
    below = ~np.maximum.accumulate(placed[::-1])[::-1]
    _refuse(table, lost & ~below, source, "the step")
    if lost.any():
        warnings.warn(f"{source}: the last rows have no step, and were left out.", stacklevel=2)
    elif left := [name for name in own if table[name][~above & ~below].notna().any()]:
        warnings.warn(f"{source}: {left} come with no step, and were left out.", stacklevel=2)
    return table[placed].drop(columns=own), {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in stated.items()
    }


def checked(table: pd.DataFrame, by: Sequence[str], source: str) -> pd.DataFrame:
    """Return the rows that log something, after seeing that each has its numbers and its run."""
    names = [name for name in table if name not in ROLES]
    for name in names:
        if _should_be_numbers(table[name], by):
            require_numbers(table[name], source)
    measured = [name for name in metric_columns(table) if not is_counter(name)]
    measured += [VALUE] * (VALUE in table)
    logs = np.logical_or.reduce([table[name].notna().to_numpy() for name in measured])
    if not logs.any():
        raise NoData(f"{source} has no values of a metric, only the columns {names}.")
    table = table if logs.all() else table[logs]
    for role in (SEED, RUN):
        if role in table:
            odd = table[role].isna() | (table[role] == np.inf)
            _refuse(table, odd.to_numpy(), source, f"the {role.strip('<>')}")
    if METRIC in table:
        unnamed = table[METRIC].isna() & table[VALUE].notna()
        _refuse(table, unnamed.to_numpy(), source, "the name of the metric")
    return table


def _refuse(table: pd.DataFrame, wrong: np.ndarray, source: str, what: str) -> None:
    if wrong.any():
        raise ValueError(
            f"{source}, {table.index.name or 'row'} {table.index[wrong.argmax()]}: {what} is "
            "blank or not finite; fill it in, or remove the row."
        )


def _should_be_numbers(column: pd.Series, by: Sequence[str]) -> bool:
    """Tell a metric with a bad cell from a setting with values such as 0.1 and "auto"."""
    if column.dtype.kind != "O" or find_column(by, column.name):
        return False
    if not is_outcome(column.name) and not any(map(is_number, column.cat.categories[:1000])):
        return False
    counts = column.value_counts().loc[lambda count: count > 0]
    numeric = np.array([is_number(cell) for cell in counts.index[:1000]], bool)
    counts = counts.iloc[:1000]
    if counts[numeric].sum() <= counts[~numeric].sum():
        return is_outcome(column.name) and bool(numeric.any() or len(counts) > len(column) / 2)
    return is_outcome(column.name) or counts[~numeric].min() == 1 or counts.median() == 1
