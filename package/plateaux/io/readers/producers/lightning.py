"""Lightning: each call of ``fit`` makes a folder ``version_N``, with ``hparams.yaml`` and a log.

A resumed run goes on in a new version, which `restarts.join_resumed` joins to the one before.
"""

from contextlib import suppress
from pathlib import Path

from plateaux.io.readers.config_files import read_config
from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing.formats import read_file
from plateaux.io.readers.producers import tensorboard
from plateaux.io.readers.runs import Run

NAME = "Lightning"
_TABLE, _SETTINGS = "metrics.csv", "hparams.yaml"


def home(path: Path) -> Path | None:
    """Return the version that a log belongs to."""
    is_log = path.name == _TABLE or tensorboard.is_events(path)
    return path.parent if is_log and path.with_name(_SETTINGS).exists() else None


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Read the table, which keeps all digits, or else the event files."""
    if home / _TABLE in files:
        runs = read_file(home / _TABLE, options)
    else:
        runs = tensorboard.read(home, files, options)
    for run in runs:
        run.curves.pop("hp_metric", None)  # a placeholder for TensorBoard's table of settings
        run.name, run.kind = home.as_posix(), f"{NAME} {run.kind}"
        with suppress(ValueError):  # The search for settings names a file that cannot be read.
            run.settings = read_config(home / _SETTINGS)
    return runs
