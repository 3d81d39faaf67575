"""Read the settings that a run saved beside its log, as in ``config.json`` or ``hparams.yaml``."""

import json
import re
import tomllib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from plateaux.io.readers.event_files import is_events, read_hparams
from plateaux.io.readers.json_files import as_settings
from plateaux.io.readers.log import Log
from plateaux.io.tables import open_text

_PARSERS: dict[str, Any] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    # This loader builds nothing but text, lists and dicts, whatever Python tags a file has.
    **dict.fromkeys([".yaml", ".yml"], lambda text: yaml.load(text, yaml.BaseLoader)),
}
_CONFIG = "(config|cfg|hparams|hyperparam(eter)?s|params|args|flags|opts?|options|settings)"
_NAME = re.compile(rf"((run|train|training|model|experiment)[-_])?{_CONFIG}", re.IGNORECASE)
_TIME = re.compile(r"\d{10}\.\d+")
_AFFIX = re.compile(rf"^{_CONFIG}[-_.]|[-_.]{_CONFIG}$", re.IGNORECASE)


def is_config(path: Path) -> bool:
    """Say whether `path` has a usual name for a file of settings."""
    if is_events(path):  # PyTorch's add_hparams writes to a folder of the run, named by the time.
        folder = path.parent
        return bool(_TIME.fullmatch(folder.name)) and any(map(is_events, folder.parent.iterdir()))
    return path.suffix in _PARSERS and bool(_NAME.fullmatch(path.stem))


def with_configs(logs: list[Log]) -> tuple[list[Log], set[Path]]:
    """Add to each log the settings in its run's own files; also return those files.

    A file that several runs share is not read, as each run may have overridden it.
    """
    runs_under: dict[Path, set[str]] = defaultdict(set)
    for log in logs:
        for folder in log.path.parents:
            runs_under[folder].add(log.home)
    named = _by_log_name({log.path for log in logs})
    configured, used = [], set()
    for log in logs:
        own = [folder for folder in log.path.parents if len(runs_under[folder]) == 1]
        if len(own) == len(log.path.parents):  # the only run, so nothing shows where it ends
            own = [folder for folder in own if folder == own[0] or folder.is_relative_to(log.home)]
        files = [file for folder in reversed(own) for file in _configs_in(folder)]
        files += named[log.path.with_suffix("")]
        configs = {file: _read(file) for file in files}
        settings = {name: value for config in configs.values() for name, value in config.items()}
        maybe_results = configs.get(log.path.with_suffix(".json"), {})
        chosen = frozenset(settings.keys() - maybe_results)
        configured.append(replace(log, settings=settings | log.settings, configured=chosen))
        used.update(files)
    return configured, used


def _configs_in(folder: Path) -> list[Path]:
    places = ("*", ".hydra/config.yaml", "[0-9]*/*tfevents*")
    return sorted(file for place in places for file in folder.glob(place) if is_config(file))


def _by_log_name(logs: set[Path]) -> dict[Path, list[Path]]:
    """List files such as ``run3.yaml`` and ``run3_config.json`` under ``run3``."""
    named = defaultdict(list)
    for folder in {log.parent for log in logs}:
        for file in sorted(folder.iterdir()):
            if file.suffix in _PARSERS and file not in logs:
                named[folder / _AFFIX.sub("", file.stem)].append(file)
    return named


def _read(path: Path) -> dict[str, Any]:
    if is_events(path):
        return as_settings(read_hparams(path))
    with open_text(path) as file:
        text = file.read()
    try:
        config = _PARSERS[path.suffix](text)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise ValueError(
            f"{path} should hold its run's settings, but cannot be read "
            f"({' '.join(str(error).split()):.120}); correct it or move it away."
        ) from None
    if not isinstance(config, dict):
        return {}
    if "_wandb" in config or "wandb_version" in config:  # Weights & Biases wraps each value.
        wrapped = {k: v for k, v in config.items() if isinstance(v, dict) and k != "_wandb"}
        config = {name: entry.get("value") for name, entry in wrapped.items()}
    return as_settings(config)
