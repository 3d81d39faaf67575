"""Take each metric's values from the table, settling restarts and divergence."""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from plateaux.io._logs.identity import Runs
from plateaux.io._logs.layouts import metric_columns
from plateaux.io._logs.log import METRIC, SEED, STEP, VALUE, is_counter
from plateaux.io.metrics import is_loss, is_outcome


class Curve(NamedTuple):
    """One metric of all runs: a value for some of the records."""

    record: np.ndarray  # ascending positions in `Records`
    value: np.ndarray


class Records(NamedTuple):
    """Every pair of a run and a step at which it logged, in order."""

    run: np.ndarray
    step: np.ndarray


def extract(runs: Runs, repeated: str | None) -> tuple[Records, dict[str, Curve]]:
    """Return the records of `runs`, and each metric with one value for a record."""
    steps = runs.table[STEP].to_numpy()
    order = np.argsort(runs.row_run, kind="stable")
    by_step = order
    if ((np.diff(steps[order]) < 0) & (np.diff(runs.row_run[order]) == 0)).any():
        by_step = np.lexsort((steps, runs.row_run))
    new = np.r_[True, (np.diff(steps[by_step]) != 0) | (np.diff(runs.row_run[by_step]) != 0)]
    records = Records(runs.row_run[by_step[new]], steps[by_step[new]])
    record = np.empty(len(steps), np.int64)
    record[by_step] = np.cumsum(new) - 1
    curves = {}
    restarted: dict[int, float] = {}
    for name, rows, values in _metrics(_with_lost_nans(runs), order):
        curve = Curve(record[rows], values)
        if (np.diff(curve.record) <= 0).any():
            curve, restarts = _settled(curve, name, rows, records, runs, repeated)
            restarted |= restarts
        curves[name] = curve
    if restarted and repeated is None:
        run, step = next(iter(restarted.items()))
        warnings.warn(
            f"{len(restarted)} run(s) logged some steps twice, as after a restart, such as "
            f"{runs.describe(run)} from step {step:.15g}. The later values were kept.",
            stacklevel=3,
        )
    return records, curves


def _with_lost_nans(runs: Runs) -> pd.DataFrame:
    """In a data frame, a loss that fills every row and then none, while others go on, is NaN."""
    table = runs.table
    unsure = np.array([log.nan_is_blank for log in runs.logs])[runs.row_log]
    losses = [name for name in metric_columns(table) if is_loss(name) and table[name].hasnans]
    if not (losses and unsure.any()):
        return table
    measured = [name for name in metric_columns(table) if not is_counter(name)]
    goes_on = table[measured].notna().groupby(runs.row_run).all().any(axis=1).to_numpy()
    for name in losses:
        last = table[STEP].where(table[name].notna()).groupby(runs.row_run).max().to_numpy()
        after = table[STEP].to_numpy() > last[runs.row_run]
        dense = (table[name].notna() | after).groupby(runs.row_run).all().to_numpy()
        lost = after & unsure & (dense & goes_on)[runs.row_run]
        table = table.assign(**{name: np.where(lost, np.inf, table[name])})
    return table


def _metrics(
    table: pd.DataFrame, order: np.ndarray
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each metric's name, rows (in `order`) and values."""
    long: dict[str, np.ndarray] = {}
    if METRIC in table:
        groups = pd.Series(order).groupby(table[METRIC].array.take(order), observed=True).indices
        long = {str(name): positions for name, positions in groups.items()}
    wide = metric_columns(table)
    for name in dict.fromkeys([*wide, *long]):
        if name in wide:
            rows, values = order, table[name].to_numpy(float)[order]
            if name in long:
                values[long[name]] = table[VALUE].to_numpy(float)[order[long[name]]]
        else:
            rows = order[long[name]]
            values = table[VALUE].to_numpy(float)[rows]
        logged = ~np.isnan(values)
        if logged.all():
            yield name, rows, values
        elif logged.any():
            yield name, rows[logged], values[logged]


def _settled(
    curve: Curve, name: str, rows: np.ndarray, records: Records, runs: Runs, repeated: str | None
) -> tuple[Curve, dict[int, float]]:
    """Sort a curve whose steps repeat or go back, and say from where each run was redone."""
    keep = np.ones(len(curve.value), bool)
    restarts = {}
    run_of = records.run[curve.record]
    troubled = np.unique(run_of[1:][np.diff(curve.record) <= 0])
    for run in [] if is_counter(name) else troubled:
        start, end = np.searchsorted(run_of, [run, run + 1])
        steps, values = records.step[curve.record[start:end]], curve.value[start:end]
        order = np.argsort(steps, kind="stable")
        clashes = steps[order][1:][(np.diff(steps[order]) == 0) & _differ(values[order])]
        if repeated is None and _starts_over(steps, clashes) and _decisive(name, runs):
            raise _two_runs(runs, run, name, rows[start:end], steps)
        if len(clashes) or (repeated and _starts_over(steps, clashes)):
            restarts[run] = clashes[0] if len(clashes) else steps.min()
            keep[start:end] = ~_redone(steps)
    record, last = np.unique(curve.record[keep][::-1], return_index=True)
    return Curve(record, curve.value[keep][::-1][last]), restarts


def _differ(values: np.ndarray) -> np.ndarray:
    return values[1:] != values[:-1]


def _decisive(name: str, runs: Runs) -> bool:
    """Where there are losses or scores, they alone show whether the rows are of one run."""
    long = runs.table[METRIC].dropna().unique() if METRIC in runs.table else []
    return is_outcome(name) or not any(map(is_outcome, [*runs.table, *long]))


def _starts_over(steps: np.ndarray, clashes: np.ndarray) -> bool:
    """Say whether the steps are those of two runs, rather than of one that was resumed."""
    distinct = np.unique(steps)
    if len(distinct) == 1:
        return len(clashes) > 0
    backs = np.flatnonzero(np.diff(steps) < 0) + 1
    if len(clashes):
        again = len(backs) > 0 and steps[backs].min() <= steps[0]
        return again or len(np.unique(clashes)) > 0.5 * len(distinct) > 0.5 * len(backs) == 0
    # No step has two values, so this may be one run whose rows are out of order.
    if len(distinct) < len(steps) or len(backs) == 0 or len(backs) > len(steps) / 4:
        return False
    first, second = np.split(steps, backs)[:2]
    return min(len(first), len(second)) > 2 and second[0] < first[1] and first[0] < second[1]


def _redone(steps: np.ndarray) -> np.ndarray:
    """Mark the values in a stretch of steps that a later attempt went through again."""
    bounds = [0, *(np.flatnonzero(np.diff(steps) < 0) + 1), len(steps)]
    redone = np.zeros(len(steps), bool)
    if len(bounds) - 2 > min(len(steps) / 4, 1000):  # out of order, with no attempts to tell
        return redone
    for start, end in pairwise(bounds):
        redone[:start] |= (steps[:start] >= steps[start]) & (steps[:start] <= steps[end - 1])
    return redone


def _two_runs(runs: Runs, run: int, name: str, rows: np.ndarray, steps: np.ndarray) -> ValueError:
    table = runs.table.iloc[rows]
    again = np.flatnonzero(np.diff(steps) <= 0)[0] + 1
    columns = [
        column
        for column in table
        if not (column.startswith("<") or is_outcome(column))
        and 1 < table[column].nunique() <= len(table) / 2
        and not table.duplicated([column, STEP]).any()
    ]
    conditions = [label for label in runs.labels if label != SEED]
    if counters := [column for column in columns if is_counter(column)]:
        remedy = f"The steps start again with each {counters[0]!r}: log a running step instead"
    elif columns:
        remedy = f"Any of {columns} would tell them apart: give by={[*conditions, columns[0]]}"
    else:
        remedy = "No column tells them apart: add a seed column, or name a finer one as the step"
    return ValueError(
        f"{runs.describe(run)} seems to hold more than one run: {name!r} is logged again from step "
        f"{steps[again]:.15g}, at {table.index.name or 'row'} {table.index[again]}. {remedy}. If "
        "it is one run that started over, repeated='last' keeps the later values."
    )
