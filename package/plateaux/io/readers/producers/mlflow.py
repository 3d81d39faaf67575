"""MLflow: a folder for each run in ``mlruns``, or the tables of a SQLite file.

Both are read directly, since MLflow's client may write to a store that it opens.
"""

import math
import re
import sqlite3
import warnings
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from plateaux.io.readers.config_files import from_text, read_config
from plateaux.io.readers.options import Options
from plateaux.io.readers.runs import Run, curves_from
from plateaux.io.tables import NoData, read_text

NAME = "MLflow"
_IN_A_RUN = re.compile(r"(.*/[0-9a-f]{32})/(meta\.yaml$|(metrics|params|tags|artifacts)/)")
_LARGEST = 1.7976931348623157e308  # stands for inf in a database


def home(path: Path) -> Path | None:
    """Return the folder of a run, or the database."""
    if path.suffix in (".db", ".sqlite", ".sqlite3"):
        return path
    found = _IN_A_RUN.match(path.as_posix())
    is_a_run = found and (Path(found[1], "meta.yaml").exists() or "/mlruns/" in found[1])
    return Path(found[1]) if found and is_a_run else None


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Read the runs that were not deleted. Their experiment is one of their settings."""
    if home.is_file():
        return _read_database(home)
    meta = read_config(home / "meta.yaml") if (home / "meta.yaml").exists() else None
    if meta is None or meta.get("lifecycle_stage") == "deleted":
        return []
    records = []
    for name, text in _files_in(home / "metrics").items():
        rows = [line.split() for line in text.splitlines() if line.strip()]
        if len(rows) > 1 and not text[-1].isspace() and not _goes_on(*rows[-2:]):
            warnings.warn(f"{home}: the cut-off last line of {name} was left out.", stacklevel=2)
            rows.pop()
        try:  # Each line has a time, a value and, since version 1.0, a step.
            records += [(name, int([*row, "0"][2]), float(row[1])) for row in rows]
        except (ValueError, IndexError):
            raise ValueError(f"{home / 'metrics' / name} is damaged; correct it.") from None
    settings = {name: from_text(text) for name, text in _files_in(home / "params").items()}
    if (experiment := home.with_name("meta.yaml")).exists():
        settings.setdefault("experiment", read_config(experiment).get("name"))
    name = f"{home.parent.parent.as_posix()}/{meta.get('run_name') or home.name}"
    curves = curves_from(records)
    return (
        [Run(home, name, curves, kind=NAME, settings=settings, keys=(home.name,))] if curves else []
    )


def _goes_on(before: list[str], row: list[str]) -> bool:
    """Say whether a row is whole: it ends in its step, which has no fewer digits than before."""
    return len(row) == len(before) and len(row[-1]) >= len(before[-1])


def _files_in(folder: Path) -> dict[str, str]:
    files = sorted(file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): read_text(file) for file in files}


def _read_database(path: Path) -> list[Run]:
    records = defaultdict(list)
    settings: dict[str, dict[str, object]] = defaultdict(dict)
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            runs = database.execute(
                "SELECT run_uuid, r.name, e.name FROM runs r JOIN experiments e "
                "USING (experiment_id) WHERE r.lifecycle_stage = 'active' ORDER BY start_time"
            ).fetchall()
            for run, name, text in database.execute("SELECT run_uuid, key, value FROM params"):
                settings[run][name] = from_text(text)
            for run, name, step, value, is_nan in database.execute(
                "SELECT run_uuid, key, step, value, is_nan FROM metrics ORDER BY timestamp, step"
            ):
                records[run].append(
                    (name, step, math.inf if is_nan or abs(value) == _LARGEST else value)
                )
    except sqlite3.Error as error:
        raise NoData(f"{path} is no database of MLflow ({error}).") from None
    return [
        Run(
            path,
            f"{path.as_posix()}/{name or run}",
            curves_from(records[run]),
            kind=NAME,
            settings={"experiment": experiment} | settings[run],
            keys=(run,),
        )
        for run, name, experiment in runs
        if run in records
    ]
