"""Find the runs in nested data: records, lists by metric, or any nest of those."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from plateaux.io.readers.config_files import holds_settings, stated_in
from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing.arrays import array_tables, is_matrix, is_series
from plateaux.io.readers.parsing.records import record_tables
from plateaux.io.readers.parsing.tabular import runs_in_table
from plateaux.io.readers.runs import UNNAMED_METRIC, Run
from plateaux.io.readers.vocabulary import CLOCKS, SPLITS, named_as
from plateaux.io.tables import NoData, Table
from plateaux.variables.metrics import is_outcome


def runs_in_nest(data: Any, run: Run, options: Options) -> list[Run]:
    """Return the runs in `data`. The keys or positions that lead to each extend its name."""
    runs = []
    error = NoData(f"{run.source} holds no records and no lists of numbers.")
    for own, table in _tables(data, run, options, {}):
        try:
            runs += runs_in_table(table, own, options)
        except NoData as found:  # Other lists may stand beside the curves.
            error = found
    if not runs:
        raise error
    return runs


def _tables(
    data: Any, run: Run, options: Options, clocks: dict[str, Any]
) -> Iterator[tuple[Run, Table]]:
    """Yield the tables in `data`. The `clocks` that stand above it may count its steps."""
    if is_series(data) or is_matrix(data):
        data = {UNNAMED_METRIC: data}
    if _is_by_step(data) and not any(map(_holds_curves, data.values())):
        data = [
            {"step": step} | (value if isinstance(value, dict) else {UNNAMED_METRIC: value})
            for step, value in data.items()
        ]
    if isinstance(data, list) and data:
        if _holds_curves(data[0]) or _holds_curves(data[-1]):
            for i, item in enumerate(data):
                yield from _tables(item, run.within(i) if len(data) > 1 else run, options, clocks)
        else:
            yield from record_tables(data, run)
    elif isinstance(data, dict):
        settings, metadata = stated_in(data)
        run = replace(run, settings=run.settings | settings, metadata=run.metadata | metadata)
        members = dict(_members(data))
        arrays = {
            key: value for key, value in members.items() if is_series(value) or is_matrix(value)
        }
        if arrays:
            yield from array_tables(clocks | arrays, run, options)
        clocks = clocks | {key: arrays[key] for key in named_as(arrays, CLOCKS)}
        for key, member in members.items():
            if key not in arrays:
                yield from _tables(member, run.within(key), options, clocks)


def _members(data: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield what may hold curves. A single curve in a dictionary becomes a list."""
    for key, value in data.items():
        if holds_settings(key) or not isinstance(value, dict | list | np.ndarray):
            continue
        if not isinstance(value, dict):
            yield key, value
        elif _is_by_step(value) and is_series(list(value.values())):
            if named_as(data, CLOCKS):  # Beside steps, the keys are the index of a data frame.
                yield key, list(value.values())
            else:
                yield key, [[int(step), number] for step, number in value.items()]
        elif is_outcome(key) and (pairs := _steps_and_values(value)):
            yield key, pairs
        elif key in SPLITS or value.keys() <= SPLITS:  # metrics of this run, and no other runs
            yield from ((f"{key}/{name}", member) for name, member in _members(value))
        else:
            yield key, value


def _steps_and_values(curve: dict[str, Any]) -> list[list[Any]]:
    """Return the pairs in ``{"steps": [...], "values": [...]}``, if `curve` has that form."""
    series = {key: value for key, value in curve.items() if is_series(value)}
    steps: Any = next((series[key] for key in ("steps", "step", "x") if key in series), [])
    values: Any = next((series[key] for key in ("values", "value", "y") if key in series), [])
    return list(map(list, zip(steps, values, strict=True))) if len(steps) == len(values) else []


def _is_by_step(data: Any) -> bool:
    return isinstance(data, dict) and len(data) > 1 and all(key.isdecimal() for key in data)


def _holds_curves(item: Any) -> bool:
    """Tell an item with whole curves from the record of one step, which may have lists too."""
    if not isinstance(item, dict):
        return isinstance(item, list)
    clocks = named_as(item, CLOCKS)
    has_one_step = clocks and not isinstance(item[clocks[0]], list)
    for key, value in item.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            is_curves = not has_one_step or bool(named_as(value[0], CLOCKS))
        elif isinstance(value, dict):
            is_curves = not (has_one_step or holds_settings(key)) and _holds_curves(value)
        else:
            is_curves = not has_one_step and (is_series(value) or is_matrix(value))
        if is_curves:
            return True
    return False
