"""Ray Tune: a folder for each trial, with ``params.json`` and one log in three formats."""

import re
from pathlib import Path

from plateaux.io.readers.config_files import read_config
from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing.formats import read_file
from plateaux.io.readers.producers import tensorboard
from plateaux.io.readers.runs import Run

NAME = "Ray Tune"
_LOGS = ("result.json", "progress.csv")
_STATE = re.compile(r"(experiment_state|basic-variant-state|search_gen_state)-.*\.json")
_TRIAL = re.compile(r"[^/]*_([0-9a-f]{5}_\d{5}|[0-9a-f]{8})_[^/]*$")
_BOOKKEEPING = re.compile(
    r"config/.*|done|pid|hostname|node_ip|date|timestamp|trial_id|experiment_(id|tag)|warmup_time"
    r"|checkpoint_dir_name|should_checkpoint|time_this_iter_s|\w+_since_restore"
)


def home(path: Path) -> Path | None:
    """Return the trial that a log belongs to."""
    if _STATE.fullmatch(path.name):
        return path
    if not (path.name in _LOGS or tensorboard.is_events(path)):
        return None
    log = path.with_name(_LOGS[0])
    if not (path.with_name("params.json").exists() and log.exists()):
        return None
    with log.open("rb") as file:
        first = file.readline()
    return path.parent if not first or b'"training_iteration"' in first else None


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Read ``result.json``, as ``progress.csv`` only has the columns of the first result."""
    if _STATE.fullmatch(home.name):
        return []
    runs = read_file(home / _LOGS[0], options._replace(seed=None))
    settings = read_config(home / "params.json")
    for run in runs:
        run.name, run.kind, run.settings = _TRIAL.sub(r"\1", home.as_posix()), NAME, settings
        run.curves = {n: c for n, c in run.curves.items() if not _BOOKKEEPING.fullmatch(n)}
        run.metadata = {}
    return runs
