"""Sacred's file observer: a numbered folder for each run, with its metrics and its settings."""

from pathlib import Path
from typing import Any

from plateaux.io.readers.documents import parse_json
from plateaux.io.readers.runs import Options, Run, curve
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
    """Read ``metrics.json``, which has the steps and the values of each metric."""
    path = home / _FILES[0]
    metrics = parse_json(read_text(path), path) if path.exists() else {}
    try:
        curves = {n: curve(m["steps"], list(map(_plain, m["values"]))) for n, m in metrics.items()}
    except (AttributeError, KeyError, TypeError):
        raise ValueError(f"{path} is not as Sacred writes it; read it with reader=.") from None
    if not curves:
        raise NoData(f"{home} holds no metrics yet; if info.json has them, give a reader=.")
    return [Run(home, home.as_posix(), curves, kind=NAME)]


def _plain(value: Any) -> Any:
    """Sacred saves a number of NumPy as an object with a ``value``."""
    return value["value"] if isinstance(value, dict) else value
