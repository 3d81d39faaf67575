"""Take each metric's values from the table, settling restarts and divergence."""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from plateaux.io.readers.groups import by_group, ranked
from plateaux.io.readers.identity import Runs
from plateaux.io.readers.log import METRIC, SEED, STEP, VALUE, is_counter, metric_columns
from plateaux.variables.metrics import is_loss, is_outcome


class Curve(NamedTuple):
    """One metric of all runs: a value for some of the records."""

    record: np.ndarray  # ascending positions in `Records`
    value: np.ndarray


class Records(NamedTuple):
    """Every pair of a run and a step at which it logged, in order."""

    run: np.ndarray
    step: np.ndarray

    def bounds(self) -> np.ndarray:
        """Return where the records of each run begin, and then where the last end."""
        return np.searchsorted(self.run, np.arange(self.run[-1] + 2))


def extract(runs: Runs, repeated: str | None) -> tuple[Records, dict[str, Curve]]:
    """Return the records of `runs`, and each metric with one value for a record."""
    order = by_group(runs.row_run)
    records, record = _records(runs.row_run[order], runs.table[STEP].to_numpy()[order])
    curves = {}
    restarted: dict[int, float] = {}
    for name, rows, values in _metrics(_with_lost_nans(runs), order):
        curve = Curve(record[rows], values)
        if (curve.record[1:] <= curve.record[:-1]).any():
            in_table = np.arange(len(record))[order][rows]
            curve, restarts = _settled(curve, name, in_table, records, runs, repeated)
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


def _records(run: np.ndarray, step: np.ndarray) -> tuple[Records, np.ndarray]:
    """Return the records of rows that are sorted by run, and the record of each row."""
    if ((step[1:] > step[:-1]) | (run[1:] != run[:-1])).all():
        return Records(run, step), np.arange(len(run))
    slot, steps = ranked(step)
    record, pairs = ranked(run * len(steps) + slot)
    return Records(pairs // len(steps), steps[pairs % len(steps)]), record


def _metrics(
    table: pd.DataFrame, order: np.ndarray | slice
) -> Iterator[tuple[str, np.ndarray | slice, np.ndarray]]:
    """Yield each metric's name, the rows that log it among those in `order`, and its values."""
    long: dict[str, np.ndarray] = {}
    if METRIC in table:
        tags = table[METRIC].astype("category").array
        codes, given = tags.codes[order], table[VALUE].to_numpy(float)[order]
        by_tag = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[by_tag], np.arange(len(tags.categories)))
        long = dict(zip(map(str, tags.categories), np.split(by_tag, starts)[1:], strict=True))
    wide = metric_columns(table)
    for name in dict.fromkeys([*wide, *long]):
        rows: np.ndarray | slice = slice(None) if name in wide else long[name]
        values = table[name].to_numpy(float)[order] if name in wide else given[rows]
        if name in wide and name in long:
            values = values.copy()
            values[long[name]] = given[long[name]]
        blank = np.isnan(values)
        if not blank.any() and len(values):
            yield name, rows, values
        elif not blank.all():
            yield (
                name,
                np.flatnonzero(~blank) if name in wide else long[name][~blank],
                values[~blank],
            )


def _settled(
    curve: Curve, name: str, rows: np.ndarray, records: Records, runs: Runs, repeated: str | None
) -> tuple[Curve, dict[int, float]]:
    """Sort a curve whose steps repeat or go back, and say from where each run was redone."""
    if is_counter(name):
        return _latest(curve), {}
    keep = np.ones(len(curve.value), bool)
    restarts = {}
    run_of = records.run[curve.record]
    troubled = np.unique(run_of[1:][np.diff(curve.record) <= 0])
    shuffled = len(run_of) > 20 and np.mean(np.diff(curve.record) < 0) > 0.25
    decisive = _decisive(name, runs)
    for run in troubled:
        start, end = np.searchsorted(run_of, [run, run + 1])
        steps, values = records.step[curve.record[start:end]], curve.value[start:end]
        order = np.argsort(steps, kind="stable")
        differ = values[order][1:] != values[order][:-1]
        clashes = steps[order][1:][(np.diff(steps[order]) == 0) & differ]
        again = _starts_over(steps, clashes) and (len(clashes) or not shuffled)
        if again and decisive and repeated is None:
            raise _two_runs(runs, run, name, rows[start:end], steps)
        if len(clashes) or (again and repeated):
            restarts[run] = clashes[0] if len(clashes) else steps.min()
            keep[start:end] = ~_redone(steps)
    return _latest(Curve(curve.record[keep], curve.value[keep])), restarts


def _latest(curve: Curve) -> Curve:
    """Sort a curve, and keep the last value that each record was given."""
    order = by_group(curve.record)
    record, value = curve.record[order], curve.value[order]
    last = np.append(record[1:] != record[:-1], True)
    return Curve(record[last], value[last])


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
        if len(backs) == 0:  # runs whose rows take turns, if most steps have two values
            return 2 * len(np.unique(clashes)) > len(distinct)
        return bool(steps[backs].min() <= steps[0])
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
        and table.duplicated(STEP).any()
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
