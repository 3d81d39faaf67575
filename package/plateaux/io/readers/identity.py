"""Join the logs into one table, and work out which rows are which run."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from plateaux.io.readers.columns import typed_column
from plateaux.io.readers.groups import count_groups, first_rows, group_codes
from plateaux.io.readers.log import FILE, ROLES, RUN, SEED, STEP, Log, label_text
from plateaux.io.readers.naming import labels_from_names
from plateaux.io.readers.patterns import Pattern
from plateaux.io.readers.settings import designed_conditions, find_settings, needed_conditions
from plateaux.io.tables.parsing import as_text
from plateaux.variables.names import find_column, name_key

_MAX_LABELS = 1000  # more are free text, and no conditions


class Runs(NamedTuple):
    table: pd.DataFrame  # the steps and metrics of all runs
    row_run: np.ndarray  # the run of each row of the table
    labels: pd.DataFrame  # the conditions and the seed of each run
    settings: dict[str, Any]  # what all runs share
    logs: list[Log]
    row_log: np.ndarray

    def describe(self, run: int) -> str:
        """Name a run for a message."""
        sources = [self.logs[i].source for i in np.unique(self.row_log[self.row_run == run])]
        files = " and ".join(sources[:2]) + " and more" * (len(sources) > 2)
        labels = [f"{name.strip('<>')}={column.iloc[run]}" for name, column in self.labels.items()]
        return files + f" ({', '.join(labels)})" * (len(self.labels) > 1)


def identify(logs: list[Log], by: Sequence[str] | None, pattern: Pattern | None) -> Runs:
    """Label every row with its run, from columns, stated settings and names."""
    row_log = np.repeat(
        np.arange(len(logs), dtype=np.min_scalar_type(len(logs))), [len(log.table) for log in logs]
    )
    table = _joined(logs)
    stated, shared = _add_settings(table, logs, row_log)
    fields = _add_names(table, logs, row_log, pattern)
    asked = {_column(table, name, shared): name for name in by or []}
    chosen = list(dict.fromkeys([*fields, *asked]))
    known = [name for name in (SEED, FILE) if name in table] + chosen
    _respell_labels(table)
    settings = find_settings(table, known, stated)
    row_run = group_codes(table, known + settings)
    candidates = table[known + settings].iloc[first_rows(row_run)]
    found = needed_conditions(candidates, chosen)
    if by is None:
        configured = frozenset().union(*(log.configured for log in logs))
        found += designed_conditions(candidates, chosen + found, configured)
    elif found:
        raise _indistinct(sorted(found, key=name_key), [*asked.values()])
    conditions = chosen + sorted(found, key=name_key)
    _check_conditions(table, conditions, logs, row_log)
    if STEP not in table or table[STEP].hasnans:
        positions = table.groupby([row_log, row_run]).cumcount().to_numpy(float)
        steps = table[STEP].to_numpy() if STEP in table else np.nan
        table[STEP] = np.where(np.isnan(steps), positions, steps)

    labels = candidates[[*conditions, SEED]].reset_index(drop=True)
    for name in conditions:
        if all(name in log.flags or isinstance(log.settings.get(name), bool) for log in logs):
            labels[name] = as_text(labels[name].map({0: False, 1: True}))
    labels = labels.rename(columns=asked | {FILE: "condition" if len(conditions) == 1 else "name"})
    table = table.drop(columns=[*conditions, *stated, SEED, FILE], errors="ignore")
    for name, column in table.items():
        if name not in ROLES and column.dtype.kind == "O" and count_groups(table, [name]) == 1:
            shared[name] = column.iloc[0]
    runs = Runs(table, row_run, labels, shared, logs, row_log)
    if stated and len(found) == 1:
        _warn_of_reruns(runs, candidates, found[0], stated)
    return runs


def _joined(logs: list[Log]) -> pd.DataFrame:
    """Stack the tables; columns that differ only in case take the first spelling."""
    spellings: dict[str, str] = {}
    tables = []
    for log in logs:
        spelt = [spellings.setdefault(name.casefold(), name) for name in log.table]
        distinct = len(set(spelt)) == len(spelt)
        tables.append(log.table.set_axis(spelt, axis=1) if distinct else log.table)
    table = pd.concat(tables) if len(tables) > 1 else tables[0].copy(deep=False)
    for name, column in table.items():
        if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype):
            table[name] = typed_column(column).array
    return table


def _respell_labels(table: pd.DataFrame) -> None:
    """Give ``Adam`` and ``adam`` their commoner spelling, unless both log the same records."""
    record = [name for name in (SEED, STEP) if name in table]
    for name, column in table.items():
        if name in ROLES or column.dtype.kind != "O" or len(column.cat.categories) > _MAX_LABELS:
            continue
        key = {s: normalize("NFKC", s).casefold().rstrip(".") for s in column.cat.categories}
        if len(set(key.values())) < len(key):
            usual = {key[label]: label for label in column.value_counts().index[::-1]}
            respelt = table[record].assign(label=as_text(column.map(key).map(usual)).array)
            if count_groups(respelt, list(respelt)) == count_groups(table, [*record, name]):
                table[name] = respelt["label"].array


def _add_settings(
    table: pd.DataFrame, logs: list[Log], row_log: np.ndarray
) -> tuple[list[str], dict[str, Any]]:
    """Make columns of the stated settings that differ; return their names, and the other ones."""
    stated, shared = [], {}
    for name, values in pd.DataFrame([log.settings for log in logs], dtype=object).items():
        if values.nunique(dropna=False) == 1:
            shared[name] = values.iloc[0]
            continue
        # A stated learning rate names the run, and a logged one is a curve.
        name += "_setting" * (name in table)
        table[name] = typed_column(values).array.take(row_log)
        stated.append(name)
    return stated, shared


def _add_names(
    table: pd.DataFrame, logs: list[Log], row_log: np.ndarray, pattern: Pattern | None
) -> list[str]:
    """Add the columns that paths and run names give; return the conditions among them."""
    if len(logs) == 1 and SEED in table and RUN not in table and pattern is None:
        return []
    codes, homes = pd.factorize(np.array([log.home for log in logs], object))
    names = pd.DataFrame({FILE: codes[row_log]})
    if RUN in table:
        names[RUN] = table.pop(RUN).array
    row_name = group_codes(names, list(names))
    names = names.iloc[first_rows(row_name)].reindex(columns=[FILE, RUN])
    runs = ["" if pd.isna(run) else label_text(run) for run in names[RUN]]
    labels = labels_from_names(list(homes[names[FILE]]), runs, pattern, has_seed=SEED in table)
    fields = []
    for name, values in labels.items():
        column = typed_column(values).array.take(row_name)
        own = SEED if name == SEED else find_column(list(table), name) or name
        if own == SEED and SEED in table and not (pattern and "seed" in pattern.fields):
            if not table[SEED].hasnans:
                continue
            column = typed_column(table[SEED].astype(object).mask(table[SEED].isna(), column)).array
        elif own in table and _splits(table[own], row_name):
            if own == SEED:
                raise ValueError(
                    "pattern= gives one seed to a log that holds several; write * for {seed}."
                )
            own = f"{name}_setting"
        table[own] = column
        fields += [own] * (own not in ROLES)
    return fields


def _splits(column: pd.Series, groups: np.ndarray) -> bool:
    """Say whether `column` varies within any of the `groups`."""
    return bool(column.groupby(groups).nunique().max() > 1)


def _column(table: pd.DataFrame, name: str, shared: dict[str, Any]) -> str:
    """Return the column that `by` means by `name`."""
    columns = [column for column in table if column not in ROLES]
    if found := find_column(columns, f"{name}_setting") or find_column(columns, name):
        return found
    if found := find_column(list(shared), name):
        table[found] = typed_column(pd.Series([shared.pop(found)])).array.repeat(len(table))
        return found
    raise ValueError(
        f"by={name!r} is not a column of the logs; choose from {columns}, "
        "or take it from the file names with pattern=."
    )


def _indistinct(needed: list[str], asked: list[str]) -> ValueError:
    columns = [name for name in needed if name not in ROLES]
    remedy = (
        f"they differ in {columns}, so give by={[*asked, *columns]}"
        if columns
        else "only their names differ, so take a condition from those with pattern="
    )
    return ValueError(f"Several runs have the same seed and conditions; {remedy}.")


def _warn_of_reruns(runs: Runs, values: pd.DataFrame, condition: str, stated: list[str]) -> None:
    """Say so if one run that was done twice makes every run a condition of its own."""
    settings = [name for name in stated if name in values and not values[name].is_unique]
    again = np.flatnonzero(values.duplicated([SEED, *settings], keep=False))
    if len(again) and values[condition].is_unique and values[SEED].nunique() > 1:
        warnings.warn(
            f"{runs.describe(again[0])} has the seed and settings of another run, so each run "
            "became a condition of its own; leave one of the two out.",
            stacklevel=4,
        )


def _check_conditions(
    table: pd.DataFrame, conditions: list[str], logs: list[Log], row_log: np.ndarray
) -> None:
    """A setting that is blank in one row is a slip, not a run of its own."""
    for name in conditions:
        for odd in (table[name].isna(), table[name] == np.inf):
            if np.count_nonzero(odd) == 1 and len(table) > 2 * table[name].nunique():
                row = odd.to_numpy().argmax()
                log = logs[row_log[row]]
                raise ValueError(
                    f"{log.source}, {log.table.index.name or 'row'} {table.index[row]}: {name!r} "
                    "is blank or not finite, so the row belongs to no run; fill it in."
                )
