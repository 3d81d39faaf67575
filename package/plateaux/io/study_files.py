"""Studies as TOML files, and the study that made a result."""

import json
import tomllib
from typing import Any

import numpy as np
import xarray as xr

from plateaux.io.atomic import PathLike, absolute
from plateaux.simulation.lessons import Patterns, Series, lesson_of
from plateaux.simulation.study import SWEEPABLE
from plateaux.variables import fixed_settings

_NONE = "none"  # TOML has no null


def read_study(path: PathLike) -> dict[str, Any]:
    """Return the arguments in a TOML study, for `simulate` or, if they name one, its siblings."""
    try:
        study = tomllib.loads(absolute(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(
            f'{path} is not TOML in UTF-8 ({error}); write r = [1.9, 2] or bias = "unit".'
        ) from None
    arguments = {name.lower().replace("-", "_"): value for name, value in study.items()}
    if len(arguments) < len(study):
        raise ValueError(f"{path} gives a setting twice, in different spellings; keep one.")
    if arguments.get("stop_below") == _NONE:
        arguments["stop_below"] = None
    if isinstance(weights := arguments.get("initial_weights"), dict):
        arguments["initial_weights"] = xr.DataArray.from_dict(weights)
    return arguments


def arguments_of(runs: xr.Dataset) -> dict[str, Any]:
    """Return the arguments with which a simulation makes `runs`."""
    lesson = lesson_of(runs)
    arguments: dict[str, Any] = {}
    for name in ("seed", *SWEEPABLE, "window", "weight_group"):
        if name in runs.coords:
            arguments[name] = runs[name].values.tolist()
    seeds = np.atleast_1d(arguments.pop("seed", 0)).tolist()
    arguments = {"seeds": len(seeds) if seeds == list(range(len(seeds))) else seeds} | arguments
    for name, value in fixed_settings(runs).items():
        if value is not None or name == "stop_below":
            arguments.setdefault(name, value)
    if "initial_weights" in runs:
        weights = runs["initial_weights"]
        labels = {dim: {"dims": dim, "data": runs[dim].values.tolist()} for dim in weights.dims}
        described = {"dims": weights.dims, "coords": labels, "data": weights.values.tolist()}
        arguments["initial_weights"] = described
    if isinstance(lesson, Series):
        arguments["series"] = lesson.series.tolist()
    if isinstance(lesson, Patterns):
        arguments["patterns"] = lesson.name or [lesson.inputs.tolist(), lesson.targets.tolist()]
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
    return "".join(f"{name} = {_toml(value)}\n" for name, value in arguments_of(runs).items())


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {_toml(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return (
        json.dumps(_NONE if value is None else value)
        if not isinstance(value, float)
        else repr(value)
    )
