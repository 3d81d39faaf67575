"""Join the logs into one table, and work out which rows are which run."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plateaux.io._cells import name_key
from plateaux.io._logs.layouts import typed_column
from plateaux.io._logs.log import FILE, ROLES, RUN, SEED, SEED_IN_NAME, STEP, Log
from plateaux.io._logs.patterns import Pattern
from plateaux.io._logs.settings import choose_conditions, find_settings, group_codes
from plateaux.io.tables import find_column


class Runs(NamedTuple):
    table: pd.DataFrame  # the steps and metrics of all runs
    index: np.ndarray  # the run of each row of the table
    labels: pd.DataFrame  # the conditions and the seed of each run
    settings: dict[str, Any]  # what all runs share
    sources: list[str]  # a file of each run

    def describe(self, run: int) -> str:
        """Name a run for a message."""
        labels = [f"{name.strip('<>')}={column.iloc[run]}" for name, column in self.labels.items()]
        return self.sources[run] + f" ({', '.join(labels)})" * (len(self.labels) > 1)


def identify(logs: list[Log], by: Sequence[str] | None, pattern: Pattern | None) -> Runs:
    """Label every row with its run, from columns, stated settings and names."""
    table, stated, shared = _joined(logs)
    lengths = [len(log.table) for log in logs]
    fields = _label_from_names(table, [log.home for log in logs], lengths, pattern)
    chosen = [*fields, *(_column(table, name, shared) for name in by or [])]
    chosen = list(dict.fromkeys(chosen))
    known = [name for name in (SEED, RUN, FILE) if name in table] + chosen
    settings = find_settings(table, known, stated)
    heads = np.unique(group_codes(table, known + settings), return_index=True)[1]
    candidates = table.iloc[heads][known + settings]
    conditions = choose_conditions(candidates, chosen, extend=by is None)
    if by is not None and (needed := [name for name in conditions if name not in chosen]):
        _refuse_to_merge(needed, chosen)
    index = group_codes(table, [*conditions, SEED])
    first = np.unique(index, return_index=True)[1]
    source = np.repeat(np.arange(len(logs)), lengths)[first]
    _check_labels(table, conditions, logs)
    if STEP not in table or table[STEP].hasnans:
        file_and_run = [np.repeat(np.arange(len(logs)), lengths), index]
        positions = table.groupby(file_and_run).cumcount().to_numpy(float)
        table[STEP] = (
            np.where(table[STEP].isna(), positions, table[STEP]) if STEP in table else positions
        )
    for name in table:
        if name not in ROLES and table[name].dtype.kind == "O" and name not in conditions:
            if table[name].nunique(dropna=False) == 1:
                shared[name] = table[name].iloc[0]
    labels = table.iloc[first][[*conditions, SEED]].reset_index(drop=True)
    spelling = {_column(table, name, shared): name for name in by or []}
    names = {name: spelling.get(name) or _dimension(name, conditions) for name in conditions}
    spent = {*conditions, *stated, SEED, RUN, FILE} & set(table)
    sources = [logs[i].source for i in source]
    return Runs(table.drop(columns=spent), index, labels.rename(columns=names), shared, sources)


def _dimension(name: str, conditions: list[str]) -> str:
    if name in (RUN, FILE):
        taken = {name_key(other) for other in conditions} | (
            {"condition"} if len(conditions) > 1 else set()
        )
        return name.strip("<>") + "_name" if "condition" in taken else "condition"
    return name


def _joined(logs: list[Log]) -> tuple[pd.DataFrame, list[str], dict[str, Any]]:
    """Return one table, its columns that were stated as settings, and the settings shared."""
    spellings: dict[str, str] = {}
    tables = []
    for log in logs:
        keys = [name.casefold() for name in log.table]
        if len(set(keys)) == len(keys):
            spelt = [spellings.setdefault(k, n) for k, n in zip(keys, log.table, strict=True)]
            tables.append(log.table.set_axis(spelt, axis=1))
        else:
            tables.append(log.table)
    table = pd.concat(tables) if len(tables) > 1 else tables[0].copy(deep=False)
    for name in table:
        if table[name].dtype.kind == "O" and not isinstance(table[name].dtype, pd.CategoricalDtype):
            table[name] = typed_column(table[name])
    settings = pd.DataFrame([log.settings for log in logs], dtype=object)
    rows = np.repeat(np.arange(len(logs)), [len(log.table) for log in logs])
    stated, shared = [], {}
    for name, values in settings.items():
        if values.nunique(dropna=False) == 1:
            shared[name] = values.iloc[0]
        elif name not in table:
            table[name] = typed_column(values).array.take(rows)
            stated.append(name)
    return table, stated, shared


def _column(table: pd.DataFrame, name: str, shared: dict[str, Any]) -> str:
    columns = [column for column in table if column not in ROLES]
    if found := find_column(columns, name):
        return found
    if found := find_column(list(shared), name):
        table[found] = typed_column(pd.Series([shared.pop(found)])).array.repeat(len(table))
        return found
    raise ValueError(
        f"by={name!r} is not a column of the logs; choose from {columns}, "
        "or take it from the file names with pattern=."
    )


def _label_from_names(
    table: pd.DataFrame, homes: list[str], lengths: list[int], pattern: Pattern | None
) -> list[str]:
    """Add the columns that paths and run names give; return the conditions among them."""
    codes, paths = pd.factorize(np.array(homes, object))
    table[FILE] = np.repeat(codes, lengths)
    index = group_codes(table, [name for name in (FILE, RUN) if name in table])
    heads = table.iloc[np.unique(index, return_index=True)[1]]
    runs = [_text(run) for run in heads[RUN]] if RUN in table else [""] * len(heads)
    if pattern is None:
        short = _shortened(list(paths))
        labels = _guessed([short[i] for i in heads[FILE]], runs, SEED in table)
    else:
        labels = _matched([paths[i] for i in heads[FILE]], runs, pattern)
    table.drop(columns=[FILE, RUN], errors="ignore", inplace=True)
    for name, values in labels.items():
        column = typed_column(values).array.take(index)
        name = find_column(list(table), name) or name
        if name == SEED and SEED in table:  # a log's own seed outranks its name
            own = table[SEED].astype(object)
            column = (
                typed_column(own.where(own.notna(), np.asarray(column))).array
                if own.hasnans
                else table[SEED].array
            )
        table[name] = column
    if SEED not in table:
        table[SEED] = 0
    return [find_column(list(table), name) or name for name in labels if name not in ROLES]


def _text(label: Any) -> str:
    if isinstance(label, float):
        return "" if np.isnan(label) else f"{label:.15g}"
    return str(label)


def _shortened(paths: list[str]) -> list[str]:
    """Leave out of `paths` the folders and file names that all of them share."""
    plain = [re.sub(r"\.[A-Za-z]+$", "", path) for path in paths]
    parts = [path.split("/") for path in (plain if len(set(plain)) == len(paths) else paths)]
    start = min(len(os.path.commonprefix(parts)), min(map(len, parts)) - 1)
    parts = [path[start:] for path in parts]
    end = min(len(os.path.commonprefix([path[::-1] for path in parts])), min(map(len, parts)) - 1)
    return ["/".join(path[: len(path) - end]) for path in parts]


def _matched(paths: list[str], runs: list[str], pattern: Pattern) -> pd.DataFrame:
    rows = []
    for path, run in zip(paths, runs, strict=True):
        fields = pattern.match(f"{path}/{run}" if run else path)
        if fields is None:
            raise ValueError(
                f"{run or path!r} does not fit pattern={pattern.text!r}; "
                "change the pattern, or give only the logs that fit."
            )
        rows.append(fields)
    labels = pd.DataFrame(rows).rename(columns={"seed": SEED})
    short = dict(zip(dict.fromkeys(paths), _shortened(list(dict.fromkeys(paths))), strict=True))
    if SEED not in labels:  # files with the same fields are then different seeds
        labels[SEED] = _guessed([short[path] for path in paths], runs, False, split=False)[SEED]
    elif len(set(runs)) > 1:
        labels[RUN] = runs
    return labels


def _guessed(paths: list[str], runs: list[str], has_seed: bool, split: bool = True) -> pd.DataFrame:
    """Take the seed from names such as ``adam_seed3``, or else make each name a seed."""
    if len(set(paths)) > 1 and len(set(runs)) > 1:
        names = [f"{path}/{run}".rstrip("/") for path, run in zip(paths, runs, strict=True)]
    else:
        names = runs if len(set(runs)) > 1 or (runs[0] and len(paths) == 1) else paths
    found = [match for name in names if (match := SEED_IN_NAME.fullmatch(name))]
    seeds = [int(match[3]) for match in found]
    rests = [re.sub(r"[-_ /]+(?=[-_/])", "", match[1] + match[4]).strip("-_ /") for match in found]
    distinct = len(set(zip(seeds, rests, strict=True))) == len(names)
    if distinct and (len(set(seeds)) > 1 or found[0][2].lower() != "s"):
        if len(set(rests)) == len(set(seeds)) == len(names):
            rests = names if has_seed else [""] * len(names)  # as with a date in each name
        if split or len(set(seeds)) == len(names):
            return pd.DataFrame({SEED: seeds, FILE: rests})
    if len(names) == 1:
        return pd.DataFrame({SEED: [0]})
    return pd.DataFrame({SEED: names, FILE: names} if has_seed else {SEED: names})


def _refuse_to_merge(needed: list[str], chosen: list[str]) -> None:
    columns = [name for name in needed if name not in ROLES]
    remedy = (
        f"they differ in {columns}, so give by={[*chosen, *columns]}"
        if columns
        else "only their names differ, so take a condition from those with pattern="
    )
    raise ValueError(f"Several runs have the same seed and conditions; {remedy}.")


def _check_labels(table: pd.DataFrame, conditions: list[str], logs: list[Log]) -> None:
    """A setting that is blank in one row is a slip, not a run of its own."""
    ends = np.cumsum([len(log.table) for log in logs])
    for name in conditions:
        for odd in (table[name].isna(), table[name] == np.inf):
            if odd.sum() == 1 and len(table) > 2 * table[name].nunique():
                row = odd.to_numpy().argmax()
                log = logs[np.searchsorted(ends, row, side="right")]
                raise ValueError(
                    f"{log.source}, {log.table.index.name or 'row'} {table.index[row]}: {name!r} "
                    "is blank or not finite, so the row belongs to no run; fill it in."
                )
