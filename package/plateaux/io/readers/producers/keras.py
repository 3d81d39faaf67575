"""Keras counts epochs. Its ``CSVLogger`` says so, but its history and its event files do not."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from plateaux.io.readers.options import Options
from plateaux.io.readers.producers import tensorboard
from plateaux.io.readers.runs import ROW, Run
from plateaux.io.readers.vocabulary import SPLITS

NAME = "Keras"


def in_epochs(data: Any, runs: list[Run]) -> list[Run]:
    """Count epochs if `data` is a saved ``history.history``: lists, each ``val_x`` beside ``x``."""
    if not isinstance(data, dict) or "loss" not in data or runs[0].unit != ROW:
        return runs
    is_history = all(
        isinstance(v, list) and k.removeprefix("val_") in data for k, v in data.items()
    )
    is_named = "val_loss" in data or "history" in runs[0].source.name.lower()
    return [replace(run, unit="epoch") for run in runs] if is_history and is_named else runs


def home(path: Path) -> Path | None:
    """The ``TensorBoard`` callback writes to the folders ``train`` and ``validation``.

    Loops of their own do the same with ``test`` or ``eval``.
    """
    if not (tensorboard.is_events(path) and path.parent.name in SPLITS):
        return None
    is_own = path.parent.with_name("train").is_dir() and tensorboard.home(path) == path.parent
    return path.parent.parent if is_own else None


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Read the tags that begin with ``epoch_`` apart from the others, which count steps."""
    scalars: dict[str, list[tuple[str, float, float]]] = {"epoch": [], "step": []}
    settings: dict[str, Any] = {}
    for folder in sorted({file.parent.name for file in files}):
        events = tensorboard.read_events([file for file in files if file.parent.name == folder])
        settings |= events.settings
        for tag, step, value in events.scalars:
            unit = "epoch" if tag.startswith("epoch_") else "step"
            scalars[unit].append((f"{folder}/{tag.removeprefix(f'{folder}/')}", step, value))
    units = [unit for unit in scalars if scalars[unit]] or ["step"]
    return [replace(tensorboard.as_run(home, files, scalars[u], settings), unit=u) for u in units]
