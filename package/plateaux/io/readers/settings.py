"""Find the columns that hold settings, and those among them that are the conditions."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from plateaux.io.readers import log as names
from plateaux.io.readers.groups import by_group, comparable, count_groups, group_codes
from plateaux.io.readers.log import FILE, METRIC, ROLES, SEED, STEP
from plateaux.io.readers.vocabulary import is_secret
from plateaux.variables.metrics import is_outcome, words
from plateaux.variables.names import name_key

_ENOUGH_ROWS = 50_000


def find_settings(table: pd.DataFrame, known: list[str], stated: list[str]) -> list[str]:
    """Return the columns that vary between runs but not within one.

    `known` columns already tell some runs apart, and `stated` ones are settings for certain.
    """
    columns = [
        name
        for name in table
        if name not in (*ROLES, *known, *stated)
        and not names.is_counter(name)
        and not (is_outcome(name) and table[name].dtype.kind != "O")
        and (comparable(table[name]) != comparable(table[name].iloc[:1])).any()
    ]
    stated = [name for name in stated if name not in known and not is_outcome(name)]
    if not columns:
        return stated
    if STEP not in table:
        # With no steps to go by, only a learning rate is expected to change within a run.
        labels = [
            name
            for name in columns
            if table[name].dtype.kind == "O"
            or (names.is_usual_setting(name) and not words(name) & {"lr", "learning", "momentum"})
        ]
        labels = [name for name in labels if table[name].nunique() <= len(table) / 2]
        return stated + labels + _steady(table, known, [n for n in columns if n not in labels])
    steady = _steady(table.iloc[:_ENOUGH_ROWS], known, columns)  # a quick way to rule most out
    steady = _steady(table, known, steady) if len(table) > _ENOUGH_ROWS else steady
    others = [name for name in columns if name not in steady and not table[name].hasnans]
    return stated + steady + _interleaved(table, known + steady, others)


def _steady(table: pd.DataFrame, known: list[str], columns: list[str]) -> list[str]:
    """Return the `columns` that change only where a run may end."""
    if not columns:
        return []
    group = group_codes(table, known)
    order = by_group(group) if STEP in table else slice(None)
    goes_on = ~_changes(group[order])
    if STEP in table:
        steps = table[STEP].to_numpy()[order]
        goes_on &= ~(steps[1:] < steps[:-1])
    if 2 * np.count_nonzero(goes_on) < len(goes_on):
        return []
    return [n for n in columns if not (goes_on & _changes(comparable(table[n])[order])).any()]


def _changes(values: np.ndarray) -> np.ndarray:
    return values[1:] != values[:-1]


def _interleaved(table: pd.DataFrame, known: list[str], columns: list[str]) -> list[str]:
    """Find the settings of runs whose rows are mixed, as when they are sorted by step."""
    sample = table.iloc[:: 1 + len(table) // 5000]
    columns = [
        name
        for name in columns
        if sample[name].nunique() <= len(sample) / 2 or names.is_usual_setting(name)
    ]
    if not columns:
        return []
    # Runs overlap from the start, so the first steps of a long table show as much as all.
    early = table
    if len(table) > _ENOUGH_ROWS:
        early = table[table[STEP] <= sample[STEP].quantile(_ENOUGH_ROWS / len(table))]
    spans = {name: early.groupby(name, observed=True)[STEP].agg(["min", "max"]) for name in columns}
    found = [
        name
        for name, span in spans.items()
        if span["min"].max() <= span["max"].min()
        and np.isin(comparable(sample[name]), comparable(early[name])).all()
    ]
    # A metric with few values passes that test too, but is not needed to tell rows apart.
    key = [*known, STEP, *([METRIC] if METRIC in table else [])]
    rows = count_groups(early, key + found)
    for name in sorted(found, key=lambda name: _dispensable(early, name)):
        usual = names.is_usual_setting(name) and table[name].dtype.kind == "O"
        if not usual and count_groups(early, key + [n for n in found if n != name]) == rows:
            found.remove(name)
    start = early[STEP].groupby(group_codes(early, known)).transform("min")
    first = early[early[STEP].to_numpy() == start.to_numpy()]
    return [
        name
        for name in found
        if names.is_usual_setting(name)
        or count_groups(first, [*known, name]) > count_groups(first, known)
    ]


def _dispensable(runs: pd.DataFrame, name: str) -> tuple[object, ...]:
    """Order columns from the least like a condition to the most."""
    usual, levels = names.is_usual_setting(name), runs[name].nunique()
    names_the_run = levels == len(runs) and runs[SEED].nunique() > 1 and not usual
    label = name == FILE or names.is_incidental(name) or is_secret(name)
    text = runs[name].dtype.kind == "O"
    return not names_the_run, not label, usual, -levels, text, name_key(name)


def needed_conditions(runs: pd.DataFrame, chosen: list[str]) -> list[str]:
    """Return the fewest columns that, with the `chosen` ones, tell all `runs` of a seed apart."""
    needed = _others(runs, chosen)
    for name in list(needed):
        if count_groups(runs, [SEED, *chosen, *(n for n in needed if n != name)]) == len(runs):
            needed.remove(name)
    return needed


def designed_conditions(
    runs: pd.DataFrame, known: list[str], configured: Collection[str]
) -> list[str]:
    """Return the further columns that `runs` vary by design, though their seeds differ too."""
    found = list(known)
    for name in reversed(_others(runs, known)):
        is_text = runs[name].dtype.kind == "O"
        if names.is_incidental(name) or names.is_counter(name) or (is_text and is_secret(name)):
            continue
        counts = np.bincount(group_codes(runs, [name]))
        usual = names.is_usual_setting(name)
        if name in configured:
            # A value that no two runs share may be a name, such as a job's number or its time.
            designed = counts.max() > 1 or not (found or is_text or runs[name].min() > 1e6)
        else:
            designed = not found and counts.min() > 1 and (is_text or np.ptp(counts) == 0)
        refines = count_groups(runs, [*found, name]) > count_groups(runs, found)
        # A random search has a value of every setting for each condition.
        searched = count_groups(runs, found) == len(counts) > 4 and runs[name].dtype.kind == "f"
        if (refines and designed) or (usual and (refines or searched)):
            found.append(name)
    return found[len(known) :]


def _others(runs: pd.DataFrame, known: list[str]) -> list[str]:
    others = [name for name in runs if name != SEED and name not in known]
    return sorted(others, key=lambda name: _dispensable(runs, name))
