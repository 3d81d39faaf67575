"""Turn each layout of table into one: a row for a run and a step, with known roles."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from plateaux.io.readers import log as names
from plateaux.io.readers.columns import is_flag, typed_column
from plateaux.io.readers.groups import count_groups
from plateaux.io.readers.log import (
    METRIC,
    ROLES,
    RUN,
    SEED,
    STEP,
    VALUE,
    Log,
    first_named,
    metric_columns,
)
from plateaux.io.readers.patterns import Pattern
from plateaux.io.readers.rows import checked, without_stepless
from plateaux.io.tables import UNNAMED, NoData, require_numbers
from plateaux.io.tables.parsing import as_text
from plateaux.variables.metrics import is_outcome
from plateaux.variables.names import find_column, name_key

_TENSORBOARD_EXPORT = re.compile(r"run[-_](.*)[-_]tag[-_](.+?)( ?\(\d+\))?")
_NUMBERED_RUN = re.compile(r"(.*?)[-_/ ]*(?<![a-z])((seed|run|trial|(?<=.)s)[-_= ]?\d+|^\d+)", re.I)


def tidy(
    log: Log, *, step: str | None, seed: str | None, by: Sequence[str], pattern: Pattern | None
) -> Log:
    """Return `log` with its step, seed and run columns under the names of their roles."""
    table = _typed(log.table)
    if all(name.isdecimal() for name in table):
        raise NoData(f"{log.source} has no header; add a first line such as 'step,loss'.")
    table, counter = _with_step(table, step, log.source)
    table, stated = without_stepless(table, log.source)
    table = _from_tensorboard_export(table, Path(log.source).stem)
    table = _from_run_columns(table, Path(log.source).stem, pattern)
    free = [name for name in table if not any(find_column([name], chosen) for chosen in by)]
    if column := _find(free, seed, names.SEED_NAMES):
        table = table.rename(columns={column: SEED})
    if RUN not in table and (column := _run_column(table, [n for n in free if n in table])):
        table = table.rename(columns={column: RUN})
    table = _with_splits_in_names(_with_long_roles(table, log.source), by)
    flags = frozenset(str(name).strip() for name, column in log.table.items() if is_flag(column))
    table = checked(table, by, log.source)
    settings, in_epochs = stated | log.settings, "epoch" in counter.lower()
    return replace(log, table=table, settings=settings, flags=flags, in_epochs=in_epochs)


def with_stated_seed(log: Log, seed: str | None) -> Log:
    """Return `log` with the seed among its settings as a column, unless it has one."""
    table, settings = log.table, dict(log.settings)
    stated = settings.pop(_find(list(settings), seed, names.SEED_NAMES) or "", None)
    if SEED not in table and stated is not None:
        table = table.assign(**{SEED: typed_column(pd.Series([stated])).array.repeat(len(table))})
    if SEED not in table and seed is not None:
        choices = [*_listed(table), *settings]
        raise ValueError(f"{log.source} has no column {seed!r}; choose from {choices}.")
    return replace(log, table=table, settings=settings)


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    columns = {str(name).strip(): typed_column(column) for name, column in table.items()}
    if len(columns) < table.shape[1]:
        raise ValueError(f"The columns {list(table)} repeat a name; rename or remove one.")
    return pd.DataFrame(columns, copy=False)


def _listed(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name not in ROLES]


def _find(columns: list[str], chosen: str | None, usual: Sequence[str]) -> str | None:
    return first_named(columns, usual) if chosen is None else find_column(columns, chosen)


def _run_column(table: pd.DataFrame, free: list[str]) -> str | None:
    if column := first_named(free, names.RUN_NAMES):
        return column
    # These may also name a row or a metric.
    column = first_named(free, ["name", "id"])
    if column is None or SEED in table or first_named(table, ["value"]):
        return None
    return column if table[column].nunique() <= len(table) / 2 else None


def _unnamed_metric(stem: str) -> str:
    return stem if is_outcome(stem) else "value"


def _with_step(table: pd.DataFrame, step: str | None, source: str) -> tuple[pd.DataFrame, str]:
    """Return `table` with its step under the name of that role, and the name that it had."""
    filled = [name for name in table if table[name].notna().any()]
    column = _find(filled, step, names.STEP_NAMES)
    if column is None and step is not None:
        raise NoData(f"{source} has no column {step!r}; choose the step from {filled}.")
    batch = first_named(metric_columns(table), ["batch(es)?(_?(idx|index|num|id))?"])
    is_coarse = step is None and (column is None or "epoch" in column.lower())
    if batch and is_coarse and _counts_batches(table[batch]):
        column = batch
    if column is None:
        whole = [n for n in metric_columns(table[filled]) if (table[n].dropna() % 1 == 0).all()]
        column = first_named(whole, ["time", "t", name_key(UNNAMED)])
        for name in whole if column is None and len(table) > 2 else []:
            is_known = first_named([name], names.SEED_NAMES) or is_outcome(name)
            if _mostly_rises(table[name]) and not is_known:
                raise NoData(
                    f"{source} has no column with a usual name for the step; "
                    f"if {name!r} counts the steps, give step={name!r}."
                )
    if column is not None:
        if table[column].dtype.kind != "i":
            table = table.assign(**{column: require_numbers(table[column], source)})
        table = table.rename(columns={column: STEP})
    return table.drop(columns=UNNAMED, errors="ignore"), column or ""


def _counts_batches(column: pd.Series) -> bool:
    """Tell a counter, which rises evenly, from batch sizes whose rows take turns."""
    rises = column.diff().loc[lambda change: change > 0]
    return _mostly_rises(column) and rises.value_counts().max() > 0.6 * len(rises)


def _mostly_rises(column: pd.Series) -> bool:
    return bool((column.diff() > 0).mean() > 0.6)


def _from_tensorboard_export(table: pd.DataFrame, stem: str) -> pd.DataFrame:
    """TensorBoard names the run and the metric only in the name of the file."""
    columns = {name_key(name): name for name in table if name != STEP}
    export = _TENSORBOARD_EXPORT.fullmatch(stem)
    if STEP not in table or not (
        set(columns) == {"wall_time", "value"} or (export and "value" in columns)
    ):
        return table
    table = table[[STEP, columns["value"]]].set_axis(
        [STEP, export[2] if export else _unnamed_metric(stem)], axis=1
    )
    return (
        table.assign(**{RUN: typed_column(pd.Series(export[1], table.index))}) if export else table
    )


def _from_run_columns(table: pd.DataFrame, stem: str, pattern: Pattern | None) -> pd.DataFrame:
    """Stack a table that has a column for each run, as Weights & Biases exports it."""
    columns = [name for name in _listed(table) if not names.is_counter(name)]
    columns = [name for name in columns if not name.upper().endswith(("__MIN", "__MAX"))]
    unnamed = _unnamed_metric(stem)
    runs: dict[str, dict[str, str]] = defaultdict(dict)
    for name in columns:
        numbered = _NUMBERED_RUN.fullmatch(name)
        if " - " in name:
            run, metric = name.rsplit(" - ", 1)
        elif numbered and is_outcome(numbered[1]):
            metric, run = numbered[1], numbered[2]
        elif len(columns) > 1 and (numbered or (pattern and pattern.match(name))):
            run, metric = name, unnamed
        elif table[name].dtype.kind in "iuf":
            return table
        else:
            continue
        if metric != "_step":
            runs[run][name] = metric
    if not runs or first_named(table, names.SEED_NAMES + names.RUN_NAMES):
        return table
    if len(runs) == 1 and not any(" - " in name for name in columns):
        return table
    steps = table[STEP] if STEP in table else np.arange(len(table))
    parts = [
        table[list(metrics)].rename(columns=metrics).assign(**{STEP: steps, RUN: run})
        for run, metrics in runs.items()
    ]
    logged = [part.dropna(how="all", subset=_listed(part)) for part in parts]
    return _typed(pd.concat(logged))


def _with_long_roles(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Mark the two columns of a table that has a row for each value."""
    texts = [name for name in table if table[name].dtype.kind == "O"]
    metric, value = first_named(texts, names.METRIC_NAMES), first_named(table, ["value"])
    if metric is None or value is None:
        return table
    require_numbers(table[value], source)
    return table.rename(columns={metric: METRIC, value: VALUE})


def _marks_kinds_of_record(table: pd.DataFrame, name: str) -> bool:
    """Say whether a column says what a row holds, with no loss or score in two kinds of row."""
    outcomes = [table[metric] for metric in metric_columns(table) if is_outcome(metric)]
    if not outcomes or names.is_usual_setting(name):
        return False
    return all(values.hasnans and table[name][values.notna()].nunique() < 2 for values in outcomes)


def _with_splits_in_names(table: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Rows marked train or test belong to one run, with metrics such as ``test/loss``."""
    for name in _listed(table):
        column = table[name]
        if column.dtype.kind != "O" or find_column(by, name) or column.hasnans:
            continue
        if count_groups(table, [name]) < 2:
            continue
        if _marks_kinds_of_record(table, name):
            return table.drop(columns=name)
        splits = column.unique()
        if not all(split.lower() in names.SPLITS for split in splits[: len(names.SPLITS) + 1]):
            continue
        if METRIC in table:
            named = as_text(column.astype(str) + "/" + table[METRIC].astype(str))
            return table.drop(columns=name).assign(**{METRIC: named})
        shared = [
            metric
            for metric in metric_columns(table)
            if column[table[metric].notna()].nunique() > 1
            and not (names.is_counter(metric) or find_column(by, metric))
            and (is_outcome(metric) or table[metric].nunique() > len(table) / 4)
        ]
        apart = {f"{s}/{m}": table[m].where(column == s) for m in shared for s in splits}
        return table.drop(columns=[name, *shared]).assign(**apart)
    return table
