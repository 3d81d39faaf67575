"""Find the logs in files, folders and globs, and which files belong to one run."""

import glob
import os
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from plateaux.io.readers.configs import is_config, with_configs
from plateaux.io.readers.event_files import is_events, read_events
from plateaux.io.readers.groups import count_groups
from plateaux.io.readers.homes import CHECKPOINT, TRAINER_STATE, with_homes
from plateaux.io.readers.json_files import read_json
from plateaux.io.readers.log import (
    RUN,
    SEED,
    STEP,
    Log,
    metric_names,
)
from plateaux.io.tables import NoData, open_text, read_table
from plateaux.variables.metrics import is_outcome

_JSON = {".json", ".jsonl", ".ndjson"}
_PROSE = {".log", ".txt"}  # a table, JSON Lines, or whatever a program printed
_SUFFIXES = {".csv", ".tsv"} | _JSON | _PROSE


def read_files(
    paths: Iterable[str | os.PathLike[str]], tidy: Callable[[Log], Log], decimal: str | None
) -> list[Log]:
    """Read and tidy every log under `paths`. Other files are passed over only in a folder."""
    logs: list[Log] = []
    strays: dict[str, ValueError] = {}
    files = _find(paths)
    for path, named in files.items():
        try:
            logs += [tidy(log) for log in _read(path, decimal)]
        except ValueError as error:
            if named or not (isinstance(error, NoData) or path.suffix.lower() in _PROSE):
                raise
            strays[str(path)] = error
    if not logs:
        raise next(iter(strays.values()))
    if any(STEP in log.table for log in logs):
        for log in logs:
            if not files[Path(log.source)] and not _looks_like_a_log(log):
                strays[log.source] = NoData(f"{log.source} has no column of steps.")
    logs, configs = with_configs(with_homes([log for log in logs if log.source not in strays]))
    if unused := [
        str(error) for path, error in strays.items() if Path(path).absolute() not in configs
    ]:
        reasons = " ".join(unused[:3])
        warnings.warn(f"Passed over {len(unused)} file(s) with no log. {reasons}", stacklevel=3)
    return logs


def natural(name: object) -> list[tuple[int, str]]:
    """Sort ``run2`` before ``run10``."""
    parts = re.split(r"(\d+)", str(name))
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else (0, p) for i, p in enumerate(parts)]


def _find(paths: Iterable[str | os.PathLike[str]]) -> dict[Path, bool]:
    """Return each file once, and whether it was asked for by name."""
    found: dict[Path, tuple[Path, bool]] = {}
    for given in paths:
        path = Path(given).expanduser()
        matches = [path] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
        if not matches:
            raise FileNotFoundError(f"There is no file or folder {str(path)!r}; check the path.")
        files = [file for match in map(Path, matches) for file in _within(match)]
        files = [file for file in files if file == path or not is_config(file)]
        if not files:
            raise ValueError(f"{path} holds no CSV, TSV, JSON or TensorBoard file; check the path.")
        for file in sorted(files, key=natural):
            found.setdefault(file.resolve(), (file, file == path))
    return dict(found.values())


def _within(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files, seen = [], set()
    for folder, folders, names in os.walk(path, onerror=_raise, followlinks=True):
        seen.add(Path(folder).resolve())
        folders[:] = [f for f in folders if f[0] != "." and Path(folder, f).resolve() not in seen]
        here = [Path(folder, name) for name in names if not name.startswith(".")]
        if CHECKPOINT.fullmatch(Path(folder).name) or TRAINER_STATE in names:
            here = [f for f in here if f.suffix != ".json" or f.name == TRAINER_STATE]
        files += [file for file in here if file.suffix.lower() in _SUFFIXES or is_events(file)]
    return files


def _raise(error: OSError) -> None:
    raise error


def _read(path: Path, decimal: str | None) -> list[Log]:
    if is_events(path):
        return [read_events(path)]
    with open_text(path) as file:
        start = file.read(4096).lstrip()
    if start and (path.suffix.lower() in _JSON or re.match(r'\{\s*"|\[\s*\{', start)):
        return read_json(path)
    return [Log(str(path), _without_capitals(read_table(path, decimal=decimal)))]


def _without_capitals(table: pd.DataFrame) -> pd.DataFrame:
    """A header with a capital on every name has a style, which is no part of the names."""
    if any(name.lstrip("_")[:1].islower() or " - " in name for name in table):
        return table
    plain = [re.sub(r"\s+", "_", name.lower()) for name in table]
    return table.set_axis(plain, axis=1) if len(set(plain)) == len(plain) else table


def _looks_like_a_log(log: Log) -> bool:
    """Tell curves without steps from a table of results, which has a row for each run."""
    labels = [name for name in (SEED, RUN) if name in log.table]
    has_curves = len(log.table) > count_groups(log.table, labels)
    return STEP in log.table or (has_curves and any(map(is_outcome, metric_names(log))))
