"""Studies as TOML files, and the study that made a result."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from plateaux.io.atomic import PathLike, absolute, with_home
from plateaux.io.tables import UNNAMED, column_or_position, read_columns, read_table
from plateaux.simulation.catalogue import BUILT_IN, problem_class, problem_of
from plateaux.simulation.conditions import declared_for
from plateaux.simulation.problems import Arrays, Series
from plateaux.variables import fixed_settings

_DEEPEST = 32  # levels of lists and tables; initial weights take one for each swept setting
_NONE = "none"  # TOML has no null
_MAY_BE_NONE = ("stop_below", "examples", "widths", "records_per_decade")
_EXAMPLE_OPTIONS = ("inputs", "targets", "decimal")
_TABLE_OPTIONS = ("column", *_EXAMPLE_OPTIONS)


def read_study(path: PathLike, **overrides: Any) -> dict[str, Any]:
    """Return the arguments in a TOML study, with `overrides` in place of its own.

    They are for `simulate_problem` if they name a `problem`, else for `simulate_series` if they
    name a `series`, for `simulate_patterns` if they name `patterns`, and otherwise for `simulate`.
    Files are looked for beside the study.
    """
    try:
        study = tomllib.loads(absolute(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(
            f'{path} is not TOML in UTF-8 ({error}); write r = [1.9, 2] or bias = "unit".'
        ) from None
    except RecursionError:
        study = None
    if study is None or _is_deeper_than(_DEEPEST, study):
        raise ValueError(f"{path} nests lists or tables too deeply; write r = [1.9, 2].")
    if not study:
        raise ValueError(f"{path} holds no settings; write lines such as seeds = 64.")
    arguments = {name.lower().replace("-", "_"): value for name, value in study.items()}
    if len(arguments) < len(study):
        raise ValueError(f"{path} gives a setting twice, in different spellings; keep one.")
    for name in ("series", "patterns", "data", "test_data", "output"):
        if isinstance(text := arguments.get(name), str) and (name != "patterns" or _is_file(text)):
            arguments[name] = str(Path(path).parent / with_home(text))
    if isinstance(weights := arguments.get("initial_weights"), dict):
        arguments["initial_weights"] = xr.DataArray.from_dict(weights)
    examples = overrides.get("series", overrides.get("patterns"))
    if examples is not None and not (isinstance(examples, str) and _is_file(examples)):
        arguments = {name: arguments[name] for name in arguments if name not in _TABLE_OPTIONS}
    return with_tables(arguments | overrides)


def _is_deeper_than(levels: int, value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper_than(levels - 1, item) for item in items)


def with_tables(arguments: dict[str, Any]) -> dict[str, Any]:
    """Replace the name of a table's file, and those of its columns, by its numbers."""
    arguments = dict(arguments)
    if "series" in arguments and "patterns" in arguments:
        raise ValueError("Give either series or patterns; a study learns one thing.")
    for name in _MAY_BE_NONE:
        if str(arguments.get(name, "")).lower() == _NONE:
            arguments[name] = None
    if isinstance(path := arguments.get("series"), str):
        column, decimal = (arguments.pop(name, None) for name in ("column", "decimal"))
        columns = read_columns(path, None if column is None else [str(column)], decimal=decimal)
        if columns.shape[1] > 1:
            raise ValueError(f"Name the column of {path} to learn: {_header(path, decimal)}.")
        arguments["series"] = columns
    if isinstance(path := arguments.get("patterns"), str) and _is_file(path):
        inputs, targets, decimal = (arguments.pop(name, None) for name in _EXAMPLE_OPTIONS)
        arguments["patterns"] = [
            read_columns(path, names, decimal=decimal)
            for names in _columns(path, inputs, targets, decimal)
        ]
    if "data" in arguments or "problem" in arguments:
        arguments["problem"] = _with_its_data(arguments)
    return arguments


def simulation_for(arguments: Mapping[str, Any]) -> str:
    """Return the name of the function that takes these arguments."""
    kinds = [kind for kind in ("problem", "series", "patterns") if kind in arguments]
    return "_".join(["simulate", *kinds[:1]])


def _with_its_data(arguments: dict[str, Any]) -> Any:
    """Return the problem that `arguments` name, and take from them any data that it needs."""
    given = arguments.get("problem", "Arrays")
    kind = problem_class(given) if isinstance(given, str) else None
    if kind is Series and "series" in arguments:
        return Series(arguments.pop("series"))
    if kind is not Arrays or "data" not in arguments:
        return given
    inputs, targets, decimal = (arguments.pop(name, None) for name in _EXAMPLE_OPTIONS)
    tables = []
    for name in ("data", "test_data"):
        pair = arguments.pop(name, [None, None])
        if isinstance(path := pair, str):
            # The training table settles the names, since the test table may be in another order.
            inputs, targets = _columns(path, inputs, targets, decimal)
            pair = [read_columns(path, inputs, decimal=decimal), _targets(path, targets, decimal)]
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError(f"{name} must be a table's file, or [inputs, targets].")
        tables += pair
    return Arrays(tables[0], tables[1], tables[2], tables[3], task=arguments.pop("task", None))


def _is_file(patterns: str) -> bool:
    return bool(Path(patterns).suffix) or Path(patterns).is_file()


def _header(path: str, decimal: str | None) -> list[str]:
    return [name for name in read_table(path, decimal=decimal) if name != UNNAMED]


def _columns(path: str, inputs: Any, targets: Any, decimal: Any) -> tuple[list[str], list[str]]:
    """Return the names of the input and target columns. The inputs are by default all the rest."""
    header = list(read_table(path, decimal=decimal))
    named = [name for name in header if name != UNNAMED]
    if not targets:
        raise ValueError(f"Name the columns of {path} that are the targets: {named}.")

    def names(given: Any) -> list[str]:
        wanted = [given] if isinstance(given, str | int) else given
        return [column_or_position(header, name, path) for name in wanted]

    targets = names(targets)
    return names(inputs) if inputs else [name for name in named if name not in targets], targets


def _targets(path: str, names: list[str], decimal: Any) -> np.ndarray:
    """Return columns of numbers, or one column of text, which names classes."""
    column = read_table(path, decimal=decimal)[names[0]]
    if len(names) == 1 and column.dtype == "category":
        return column.to_numpy(object)
    return read_columns(path, names, decimal=decimal)


def arguments_of(runs: xr.Dataset) -> dict[str, Any]:
    """Return the arguments with which a simulation makes `runs`, but for the problem's data."""
    problem = problem_of(runs)
    arguments: dict[str, Any] = {}
    for name in ("seed", *declared_for(problem), "window", "weight_group"):
        if name in runs.coords:
            if runs[name].dims not in ((), (name,)):
                raise ValueError(
                    f"{name!r} lies along {runs[name].dims[0]!r}, so these runs are no grid; "
                    "select one condition for its study."
                )
            arguments[name] = runs[name].values.tolist()
    seeds = np.atleast_1d(arguments.pop("seed", 0)).tolist()
    arguments = {"seeds": len(seeds) if seeds == list(range(len(seeds))) else seeds} | arguments
    fixed = fixed_settings(runs)
    if "problem" in fixed:
        arguments = {"problem": fixed.pop("problem")} | arguments
    for name, value in fixed.items():
        if value is not None or name == "stop_below":
            arguments.setdefault(name, value)
    if "initial_weights" in runs:
        weights = runs["initial_weights"]
        labels = {dim: {"dims": dim, "data": runs[dim].values.tolist()} for dim in weights.dims}
        described = {"dims": weights.dims, "coords": labels, "data": weights.values.tolist()}
        arguments["initial_weights"] = described
    return arguments


def study_toml(runs: xr.Dataset) -> str:
    """Return the study that made `runs`, as text that ``plateaux simulate`` runs again.

    Examples
    --------
    >>> from plateaux import simulate
    >>> print(*study_toml(simulate(seeds=2, steps=500, r=[1.9, 2])).splitlines()[:2], sep="\\n")
    seeds = 2
    r = [1.9, 2.0]
    """
    arguments = arguments_of(runs)
    if (problem := arguments.get("problem", "TentMap")) not in BUILT_IN:
        raise ValueError(f"A study file cannot hold the code of a {problem}; keep its script.")
    arguments |= problem_of(runs).as_arguments()
    return "".join(f"{name} = {_toml(value)}\n" for name, value in arguments.items())


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {_toml(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, float):
        return repr(value)
    return json.dumps(_NONE if value is None else value)
