"""Stable-Baselines3: a monitor file for each environment, and the results of ``EvalCallback``.

Its ``progress.csv``, ``progress.json`` and event files are read as plain data and as TensorBoard.
"""

import json
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import Curve, Run, curve
from plateaux.io.tables import NoData, not_a_number, parse_table, read_text
from plateaux.variables.names import name_key

NAME = "Stable-Baselines3"
_EVALUATIONS = "evaluations.npz"


def home(path: Path) -> Path | None:
    """Monitors are called ``monitor.csv``, ``0.monitor.csv``, or ``<a run's name>.monitor.csv``."""
    if path.name == _EVALUATIONS:
        return path.parent if _evaluations(path) else None
    if not path.name.endswith("monitor.csv"):
        return None
    with path.open("rb") as file:
        if file.read(2) != b"#{":
            return None
    own = path.name.removesuffix("monitor.csv").strip("._-")
    return path.parent if not own.strip("0123456789.") else path.with_name(own)


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Read the episodes in the order of their ends. Their step is the running sum of lengths."""
    curves: dict[str, Curve] = {}
    metadata, tables = {}, []
    for file in files:
        if file.name == _EVALUATIONS:
            curves |= _evaluations(file)
            continue
        with suppress(NoData):  # Its environment has not finished an episode yet.
            metadata["env_id"], episodes = _episodes(file)
            tables.append(episodes)
    if tables:
        names = [name for name in tables[0] if all(name in table for table in tables)]
        episodes = {name: np.concatenate([table[name] for table in tables]) for name in names}
        order = np.argsort(episodes.pop("t"), kind="stable")
        steps = np.cumsum(episodes["l"][order])
        curves |= {n: curve(steps, v[order]) for n, v in episodes.items() if v.dtype.kind != "O"}
    if not curves:
        raise NoData(f"{files[0]} holds no episodes yet.")
    return [Run(files[0], home.as_posix(), curves, kind=NAME, metadata=metadata)]


def _episodes(path: Path) -> tuple[str | None, dict[str, np.ndarray]]:
    """Return a monitor's environment, and its rewards, lengths and times of day."""
    header, _, rows = read_text(path).partition("\n")
    table = parse_table(f"\n{rows}", path, None, growing=True)
    stated = json.loads(header[1:])
    columns = dict(zip(map(name_key, table.names), table.columns, strict=True))
    for name in "rlt":
        if name not in columns:
            raise ValueError(f"{path} has no column {name!r}; read it with reader=.")
        if columns[name].dtype.kind == "O":
            raise ValueError(not_a_number(columns[name], name, table.lines, path))
    return stated.get("env_id"), columns | {"t": columns["t"] + stated["t_start"]}


def _evaluations(path: Path) -> dict[str, Curve]:
    """Return the means over the episodes of each evaluation, under the names of the logger."""
    names = {"results": "mean_reward", "ep_lengths": "mean_ep_length", "successes": "success_rate"}
    try:
        with np.load(path) as saved:
            return {
                f"eval/{name}": curve(saved["timesteps"], saved[key].mean(axis=1))
                for key, name in names.items()
                if key in saved
            }
    except (KeyError, ValueError, EOFError, zipfile.BadZipFile):
        return {}
