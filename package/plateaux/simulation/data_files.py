"""Read the tables that a study file or a command line names, as the examples of a problem."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from plateaux.io.tables import UNNAMED, column_or_position, read_columns, read_table
from plateaux.simulation.problems import Arrays, Series
from plateaux.simulation.problems.catalogue import problem_class

COLUMN_OPTIONS = ("column", "inputs", "targets", "decimal")


def names_a_file(name: str, value: Any) -> bool:
    """Say whether the argument `name` is the path of a file."""
    if not isinstance(value, str):
        return False
    if name == "patterns":  # or else "xor", "parity3" and so on
        return bool(Path(value).suffix) or os.path.isfile(value)  # noqa: PTH113
    return name in ("series", "data", "test_data", "output")


def with_data(arguments: dict[str, Any]) -> dict[str, Any]:
    """Replace the names of a table's file and of its columns by its numbers."""
    arguments = dict(arguments)
    if "series" in arguments and "patterns" in arguments:
        raise ValueError("Give either series or patterns; a study learns one thing.")
    if names_a_file("series", path := arguments.get("series", ())):
        column, decimal = arguments.pop("column", None), arguments.pop("decimal", None)
        arguments["series"] = _series(path, column, decimal)
    if names_a_file("patterns", path := arguments.get("patterns", ())):
        inputs, targets, decimal = _take_column_options(arguments)
        columns = _example_columns(path, inputs, targets, decimal)
        arguments["patterns"] = [read_columns(path, names, decimal=decimal) for names in columns]
    if "data" in arguments:
        arguments.setdefault("problem", "Arrays")
    if isinstance(arguments.get("problem"), str):
        kind = problem_class(arguments["problem"])
        if kind is Series and "series" in arguments:
            arguments["problem"] = Series(arguments.pop("series"))
        elif kind is Arrays and "data" in arguments:
            arguments["problem"] = _take_arrays(arguments)
    return arguments


def _series(path: str, column: Any, decimal: Any) -> np.ndarray:
    columns = read_columns(path, None if column is None else [str(column)], decimal=decimal)
    if columns.shape[1] > 1:
        header = [name for name in read_table(path, decimal=decimal) if name != UNNAMED]
        raise ValueError(f"Name the column of {path} to learn: {header}.")
    return columns


def _take_column_options(arguments: dict[str, Any]) -> list[Any]:
    return [arguments.pop(name, None) for name in ("inputs", "targets", "decimal")]


def _take_arrays(arguments: dict[str, Any]) -> Arrays:
    inputs, targets, decimal = _take_column_options(arguments)
    arrays = []
    for name in ("data", "test_data"):
        pair = arguments.pop(name, [None, None])
        if isinstance(path := pair, str):
            # The training table settles the names, since the test table may be in another order.
            inputs, targets = _example_columns(path, inputs, targets, decimal)
            pair = [read_columns(path, inputs, decimal=decimal), _targets(path, targets, decimal)]
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError(f"{name} must be a table's file, or [inputs, targets].")
        arrays += pair
    return Arrays(arrays[0], arrays[1], arrays[2], arrays[3], task=arguments.pop("task", None))


def _example_columns(
    path: str, inputs: Any, targets: Any, decimal: Any
) -> tuple[list[str], list[str]]:
    """Return the names of the input and target columns. The inputs are by default all the rest."""
    header = list(read_table(path, decimal=decimal))
    named = [name for name in header if name != UNNAMED]
    if not targets:
        raise ValueError(f"Name the columns of {path} that are the targets: {named}.")

    def names(given: Any) -> list[str]:
        wanted = given if isinstance(given, list | tuple) else [given]
        return [column_or_position(header, name, path) for name in wanted]

    targets = names(targets)
    return names(inputs) if inputs else [name for name in named if name not in targets], targets


def _targets(path: str, names: list[str], decimal: Any) -> np.ndarray:
    """Return columns of numbers, or one column of text, which names classes."""
    column = read_table(path, decimal=decimal)[names[0]]
    if len(names) == 1 and column.dtype == "category":
        return column.to_numpy(object)
    return read_columns(path, names, decimal=decimal)
