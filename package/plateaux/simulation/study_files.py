"""Studies as TOML files: read one, or write the one that made a result."""

import json
import tomllib
from pathlib import Path
from typing import Any

import xarray as xr

from plateaux import pieces
from plateaux.io.atomic import PathLike, absolute, with_home
from plateaux.simulation.data_files import COLUMN_OPTIONS, names_a_file, with_data
from plateaux.simulation.problems.catalogue import BUILT_IN
from plateaux.simulation.provenance import arguments_of, problem_of
from plateaux.simulation.simulate import design

_DEEPEST = 32  # levels of lists and tables; initial weights take one for each swept setting
_MOST_NUMBERS = 10**6  # of a user's data, for which a report writes out a study
_NONE = "none"  # TOML has no null
_MAY_BE_NONE = ("stop_below", "examples", "widths", "records_per_decade")


def read_study(path: PathLike, **overrides: Any) -> dict[str, Any]:
    """Return the arguments of the simulation that a TOML file describes.

    Each line sets one argument, as in ``r = [1.9, 2]``. Names may be typed as on the command line,
    and ``"none"`` stands for None. The arguments are for `simulate_problem` if the study names a
    ``problem`` or ``data``, else for `simulate_series` if it names a ``series``, for
    `simulate_patterns` if it names ``patterns``, and otherwise for `simulate`.

    ``series`` may name a table's file and its ``column``. So may ``patterns``, ``data`` and
    ``test_data``, with the columns that are ``targets`` and ``inputs`` (by default all others).
    ``decimal`` gives an unclear decimal mark. Files are looked for beside the study.

    Parameters
    ----------
    path
        A TOML file, such as `study_toml` writes.
    **overrides
        Arguments that take the place of the file's.

    Examples
    --------
    >>> from pathlib import Path
    >>> from plateaux import read_study
    >>> _ = Path("study.toml").write_text("seeds = 1024\\nr = [1.9, 1.99]")
    >>> read_study("study.toml", seeds=8)
    {'seeds': 8, 'r': [1.9, 1.99]}
    """
    arguments = _read_toml(path)
    for name, value in arguments.items():
        if names_a_file(name, value):
            arguments[name] = str(Path(path).parent / with_home(value))
    if isinstance(weights := arguments.get("initial_weights"), dict):
        arguments["initial_weights"] = _labelled_weights(weights)
    for name in overrides.keys() & {"series", "patterns"}:
        if not names_a_file(name, overrides[name]):  # The study's columns went with its table.
            arguments = {key: arguments[key] for key in arguments if key not in COLUMN_OPTIONS}
    return resolved(arguments | overrides)


def resolved(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn the arguments of a study file or a command line into those of a simulation."""
    nones = {name: None for name in _MAY_BE_NONE if str(arguments.get(name, "")).lower() == _NONE}
    return with_data(arguments | nones)


def _read_toml(path: PathLike) -> dict[str, Any]:
    try:
        study = tomllib.loads(absolute(path).read_text(encoding="utf-8-sig"))
    except ValueError as error:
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
    return arguments


def _is_deeper_than(levels: int, value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper_than(levels - 1, item) for item in items)


def _labelled_weights(table: dict[str, Any]) -> xr.DataArray:
    try:
        return xr.DataArray.from_dict(table)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ValueError(
            "initial_weights must be a list of numbers, or a table with dims, coords and data as "
            "`plateaux study` prints it."
        ) from None


def study_toml(runs: xr.Dataset) -> str:
    """Return the study that made `runs`, as text that ``plateaux simulate`` runs again.

    A selection of seeds or conditions gives the study of that selection. The user's own series or
    table is written into the text. A `problems.Sampler` or a subclass of `problems.Problem` has no
    study, since that cannot hold its code.

    Examples
    --------
    >>> from plateaux import simulate, study_toml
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


def remade(runs: xr.Dataset) -> xr.Dataset | None:
    """Return the outline of what the study of `runs` gives, or None if that is not `runs`.

    Runs that were cut, masked or rescaled since have no study. The outline has their labels and
    variables, and may have more variables that they have dropped.
    """
    try:
        arguments, problem = arguments_of(runs), problem_of(runs)
        data_size = sum(values.size for _, values in problem.variables().values())
        if "problem" not in arguments:
            arguments |= problem.as_arguments()
        elif arguments["problem"] in BUILT_IN and data_size <= _MOST_NUMBERS:
            arguments["problem"] = problem
        else:
            return None
        if "initial_weights" in arguments:
            arguments["initial_weights"] = runs["initial_weights"]
        study, _ = design(runs.attrs["source"], arguments)
    except (KeyError, TypeError, ValueError):  # A selection may have dropped the series.
        return None
    whole = study.dataset(study.placeholders())
    added = set(runs.variables) - set(whole.variables) - set(study.fixed)
    if added or "loss" not in runs:
        return None
    for name, labels in whole.indexes.items():
        if name in runs.coords:
            if runs[name].values.ravel().tolist() != labels.tolist():
                return None
        elif name in (*study.dims, "time"):
            return None
    return whole if _has_its_losses(runs) else None


def _has_its_losses(runs: xr.Dataset) -> bool:
    """Check each run's first record and its gaps; of a large study, those of the first seeds."""
    if not {"last_time", "diverged_at", "first_loss"} <= set(runs.coords):
        return False
    loss = runs["loss"]
    seeds = max(1, int(loss.sizes["seed"] * min(1, pieces.PIECE_BYTES / loss.nbytes)))
    loss = loss.isel(seed=slice(seeds)).compute()
    recorded = (loss["time"] <= loss["last_time"]) & ~(loss["time"] >= loss["diverged_at"])
    first = loss.isel(time=0)
    return bool(
        runs["last_time"].notnull().all()
        and (loss.notnull() | ~recorded).all()
        and ((first == first["first_loss"]) | ~recorded.isel(time=0)).all()
    )
