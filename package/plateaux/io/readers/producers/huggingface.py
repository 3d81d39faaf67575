"""Hugging Face's Trainer: each ``trainer_state.json`` of an output folder has the log so far.

The event files in ``runs/<date>_<host>`` repeat it, go on past the last checkpoint, and have the
training arguments, which are otherwise only saved as a pickle.
"""

import json
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from plateaux.io.readers.config_files import flat_settings, read_config
from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing.records import parse_json
from plateaux.io.readers.producers import tensorboard
from plateaux.io.readers.runs import Run, curves_from
from plateaux.io.tables import NoData, read_text
from plateaux.variables.names import natural

NAME = "Hugging Face"
_STATE, _ADAPTER = "trainer_state.json", "adapter_config.json"
_CHECKPOINT = re.compile(r"checkpoint-\d+")
_EVENTS = re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_.*")
_NUMBER = re.compile(r"-?(\d+\.?\d*(e[-+]?\d+)?|NaN|Infinity)")
_OTHERS = re.compile(r"(all|train|eval)_results\.json|(tokenizer|vocab|special_tokens|merges).*")

Scalars = list[tuple[str, float, float]]
_SAME = ("seed", "learning_rate", "logging_steps")  # in a training that is resumed


class _Training(NamedTuple):
    began: str
    scalars: Scalars
    settings: dict[str, Any]


def home(path: Path) -> Path | None:
    """Return the output folder that a file belongs to."""
    folder = path.parent
    if _CHECKPOINT.fullmatch(folder.name) and (folder / _STATE).exists():
        return folder.parent
    if path.name == _STATE or (_OTHERS.fullmatch(path.name) and _has_states(folder)):
        return folder
    # PyTorch's writer has the same default folder, but states no arguments.
    is_events = tensorboard.is_events(path) and _EVENTS.fullmatch(folder.name)
    if is_events and folder.parent.name == "runs" and any(map(_has_arguments, folder.iterdir())):
        return folder.parent.parent
    return None


def _has_states(folder: Path) -> bool:
    return (folder / _STATE).exists() or any(folder.glob(f"checkpoint-*/{_STATE}"))


def _has_arguments(path: Path) -> bool:
    if not (tensorboard.is_events(path) and path.is_file()):
        return False
    with path.open("rb") as file:
        return b'"per_device_train_batch_size"' in file.read(2**15)


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Read each training that wrote to the folder. The state belongs to the one that it repeats."""
    trainings = _trainings([file for file in files if tensorboard.is_events(file)])
    saved = _latest_state([file for file in files if file.name == _STATE])
    if not (saved or trainings):
        raise NoData(f"{home} holds no records yet.")
    kind = NAME if saved else f"{NAME} events"
    if saved:
        losses = {step: value for name, step, value in saved if name == "loss"}
        own = [t for t in trainings if any(_repeats(scalar, losses) for scalar in t.scalars)]
        if not own:
            trainings.append(_Training("", [], {}))
        scalars, last = (own or trainings)[-1].scalars, max(step for _, step, _ in saved)
        scalars[:] = saved + [scalar for scalar in scalars if scalar[1] > last]
    run = Run(home, home.as_posix(), {}, kind=kind, settings=_adapter(home))
    return [
        replace(run.within(began), curves=curves_from(scalars), settings=run.settings | arguments)
        for began, scalars, arguments in trainings
    ]


def _adapter(home: Path) -> dict[str, Any]:
    """Return the settings that PEFT saved. Its lists of modules are sets, in any order."""
    for file in [*home.glob(_ADAPTER), *home.glob(f"checkpoint-*/{_ADAPTER}")][:1]:
        stated = read_config(file).items()
        return {name: sorted(v, key=str) if isinstance(v, list) else v for name, v in stated}
    return {}


def _trainings(files: list[Path]) -> list[_Training]:
    """Read the folders of event files in their order. One that begins late resumes the last."""
    trainings: list[_Training] = []
    files = sorted(files, key=lambda file: natural(file.name))
    for folder in dict.fromkeys(file.parent for file in files):
        own = [file for file in files if file.parent == folder]
        events = tensorboard.read_events(own)
        scalars = _without_summary([(_state_name(tag), step, v) for tag, step, v in events.scalars])
        if not any(name == "loss" for name, _, _ in scalars):
            continue
        first = min(step for _, step, _ in scalars)
        arguments = flat_settings(json.loads(events.texts.get("args", "{}")))
        same_study = trainings and all(
            arguments.get(k) == trainings[-1].settings.get(k) for k in _SAME
        )
        if trainings and first > trainings[-1].scalars[0][1] and same_study:
            earlier = trainings[-1].scalars
            earlier[:] = [scalar for scalar in earlier if scalar[1] < first] + scalars
        else:
            trainings.append(_Training("_".join(folder.name.split("_")[:2]), scalars, arguments))
    return trainings


def _repeats(scalar: tuple[str, float, float], losses: dict[float, float]) -> bool:
    name, step, value = scalar
    return name == "loss" and math.isclose(value, losses.get(step, math.nan), rel_tol=1e-6)


def use_one_spelling(runs: list[Run]) -> None:
    """Metrics have the names of the state files, or those of TensorBoard if no run saved one."""
    if not any(run.kind == NAME for run in runs):
        for run in (run for run in runs if run.kind == f"{NAME} events"):
            run.curves = {_tag(name): curve for name, curve in run.curves.items()}


def _state_name(tag: str) -> str:
    return re.sub("^(eval|test)/", r"\1_", tag.removeprefix("train/"))


def _tag(name: str) -> str:
    return name.replace("_", "/", 1) if name.startswith(("eval_", "test_")) else f"train/{name}"


def _latest_state(states: list[Path]) -> Scalars:
    """Return the records of the state that got furthest and is whole."""
    for path in sorted(states, key=_steps_in_name, reverse=True):
        try:
            state = parse_json(read_text(path), path)
        except NoData:
            continue
        return _scalars(state.get("log_history") if isinstance(state, dict) else None)
    return []


def saved_history(data: Any, run: Run) -> list[Run]:
    """Read a finished Trainer's state or its ``log_history``, saved under any name."""
    records = data.get("log_history") if isinstance(data, dict) else data
    ending = records[-5:] if isinstance(records, list) else []
    if not any(isinstance(r, dict) and {"train_runtime", "step"} <= r.keys() for r in ending):
        return []
    return [replace(run, curves=curves_from(_scalars(records)), kind=NAME)]


def _scalars(records: Any) -> Scalars:
    """Return the numbers in a ``log_history``. Some versions save them as text."""
    scalars = [
        (name, float(record["step"]), float(value))
        for record in (records if isinstance(records, list) else [])
        if isinstance(record, dict) and isinstance(record.get("step"), int | float)
        for name, value in record.items()
        if name != "step" and (isinstance(value, int | float) or _NUMBER.fullmatch(str(value)))
    ]
    return _without_summary(scalars)


def _steps_in_name(state: Path) -> float:
    found = _CHECKPOINT.fullmatch(state.parent.name)
    return int(found[0].rpartition("-")[2]) if found else math.inf


def _without_summary(scalars: Scalars) -> Scalars:
    """Leave out the closing summary, and evaluations after it, which may be of an earlier model.

    The Trainer filters NaN out of the loss, so a diverged run logs 0 beside a NaN gradient norm.
    """
    ends = [i for i, (name, _, _) in enumerate(scalars) if name == "train_runtime"]
    closing = ("train_loss", "train_runtime", "total_flos", "_per_second")
    scalars = scalars[: ends[-1]] if ends else scalars
    broken = {step for name, step, v in scalars if name == "grad_norm" and not math.isfinite(v)}
    return [
        (name, step, math.nan if name == "loss" and value == 0 and step in broken else value)
        for name, step, value in scalars
        if not name.endswith(closing) or name.startswith("eval")
    ]
