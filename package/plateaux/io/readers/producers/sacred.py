"""Sacred's file observer: a numbered folder for each run, with its metrics and its settings."""

from pathlib import Path
from typing import Any

from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing.records import parse_json
from plateaux.io.readers.runs import Run, curve
from plateaux.io.tables import NoData, read_text

NAME = "Sacred"
_FILES = ("metrics.json", "run.json", "info.json", "cout.txt")


def home(path: Path) -> Path | None:
    """Return the run that a file belongs to."""
    is_own = path.name in _FILES and all(
        path.with_name(n).exists() for n in ("run.json", "cout.txt")
    )
    return path.parent if is_own else None


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Read the steps and values in ``metrics.json``, or those that PyMARL puts in ``info.json``."""
    metrics, info = _content(home / "metrics.json"), _content(home / "info.json")
    try:
        logged = {name: (info[f"{name}_T"], info[name]) for name in info if f"{name}_T" in info}
        logged |= {name: (metric["steps"], metric["values"]) for name, metric in metrics.items()}
        curves = {n: curve(at, list(map(_plain, values))) for n, (at, values) in logged.items()}
    except (AttributeError, KeyError, TypeError):
        raise ValueError(f"{home} is not as Sacred writes it; read it with reader=.") from None
    if not curves:
        raise NoData(f"{home} holds no metrics yet.")
    return [Run(home, home.as_posix(), curves, kind=NAME)]


def _content(path: Path) -> Any:
    return parse_json(read_text(path), path) if path.exists() else {}


def _plain(value: Any) -> Any:
    """Sacred saves a number of NumPy as an object with a ``value``."""
    return value["value"] if isinstance(value, dict) else value
