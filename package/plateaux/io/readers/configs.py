"""Read the settings beside the logs of runs, as in ``config.json`` or ``hparams.yaml``."""

import json
import os
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from plateaux.io.readers.producers import hydra
from plateaux.io.readers.runs import Run
from plateaux.io.readers.vocabulary import SEEDS, named_as
from plateaux.io.tables import read_text

_SUFFIXES = (".json", ".yaml", ".yml", ".toml")
_CONFIG = (
    "(configs?|cfg|configuration|hparams|hyper_?param(eter)?s|params|parameters|args|arguments"
    "|flags|opts?|options|settings|variant)"
)
_CONFIG_FILE = re.compile(rf"((run|train|training|model|exp|experiment)[-_])?{_CONFIG}", re.I)
_NOTES_FILE = re.compile(r"(run[-_])?(meta|metadata|info|summary|results?)", re.I)  # and results
_AFFIX = re.compile(rf"^{_CONFIG}[-_.]|[-_.]({_CONFIG}|{_NOTES_FILE.pattern})$", re.I)
_CONFIG_KEY = re.compile(rf"_?({_CONFIG}|meta|metadata)_?", re.I)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MAX_VALUES, _MAX_DEPTH = 100_000, 50  # of a YAML file, once its aliases are written out

Settings = dict[str, Any]


def is_config(path: Path) -> bool:
    """Say whether `path` has a usual name for a file of settings."""
    name = path.stem
    is_named = _CONFIG_FILE.fullmatch(name) or re.search(
        rf"(?i)^{_CONFIG}[-_.]|[-_.]{_CONFIG}$", name
    )
    return path.suffix.lower() in _SUFFIXES and bool(is_named)


def holds_settings(key: str) -> bool:
    """Say whether `key` is a usual name for the settings within a JSON log."""
    return bool(_CONFIG_KEY.fullmatch(key))


def flat_settings(config: dict[Any, Any], prefix: str = "") -> Settings:
    """Name nested settings by their paths, and take the addresses out of printed objects.

    >>> flat_settings({"adam": {"betas": [0.9, 0.98]}, "act": "<function relu at 0x7f3a>"})
    {'adam/betas': [0.9, 0.98], 'act': '<function relu>'}
    """
    flat: Settings = {}
    for key, value in config.items():
        name = _ADDRESS.sub("", f"{prefix}{key}")
        if isinstance(value, dict):
            flat |= flat_settings(value, f"{name}/")
        elif isinstance(value, str):
            flat[name] = _ADDRESS.sub("", value)
        else:
            flat[name] = value.item() if isinstance(value, np.generic) else value
    return flat


def stated_in(data: dict[str, Any]) -> tuple[Settings, Settings]:
    """Return what `data` states as settings, and its other single values, which may be results."""
    settings: Settings = {}
    facts: Settings = {}
    for key, value in data.items():
        if isinstance(value, dict) and holds_settings(key):
            settings |= flat_settings(value)
        elif isinstance(value, str | int | float):
            facts[key] = value
    return settings, facts


def read_config(path: Path) -> Settings:
    """Return the settings in a file of JSON, YAML or TOML."""
    return flat_settings(_parsed(path))


def _parsed(path: Path) -> dict[Any, Any]:
    text, suffix = read_text(path), path.suffix.lower()
    try:
        if suffix == ".json":
            config = json.loads(text or "{}")
        else:
            config = tomllib.loads(text) if suffix == ".toml" else _from_yaml(text)
        if not isinstance(config, dict):
            return {}
        if "_wandb" in config or "wandb_version" in config:  # Weights & Biases wraps each value.
            wrapped = {k: v for k, v in config.items() if isinstance(v, dict) and k != "_wandb"}
            return {name: entry.get("value") for name, entry in wrapped.items()}
        return config if suffix in (".json", ".toml") else hydra.resolved(flat_settings(config))
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise ValueError(
            f"{path} should hold settings, but cannot be read "
            f"({' '.join(str(error).split()):.120}); correct it, or name the conditions yourself "
            "with by= or pattern=."
        ) from None


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Builds only plain values, whatever Python objects the tags of a file name."""


def _python_object(loader: _Loader, tag: str, node: yaml.Node) -> Any:
    name = tag.rpartition(".")[2]
    if isinstance(node, yaml.MappingNode):
        state = loader.construct_mapping(node, deep=True)
        inner = state.get("dictitems") or state.get("state") or state
        is_a_record = name in ("Namespace", "dict") or name.endswith("Dict")
        return inner if is_a_record or not isinstance(inner, dict) else {"class": name} | inner
    if isinstance(node, yaml.SequenceNode):
        items = loader.construct_sequence(node, deep=True)
        return "/".join(map(str, items)).replace("//", "/") if "Path" in name else items
    return loader.construct_scalar(node) or name


_Loader.add_multi_constructor("", _python_object)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_scalar)
# YAML 1.1 takes 1e-3 for text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?[\d.]+[eE][-+]?\d+$"), None)


def _from_yaml(text: str) -> Any:
    """Load YAML, after seeing that its aliases do not multiply it beyond any use."""
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, _Loader):
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = total - start
        if total > _MAX_VALUES or len(open_nodes) > _MAX_DEPTH:
            raise ValueError("its aliases or its nesting make it too large")
    return yaml.load(text, _Loader)


def add_configs(
    runs: list[Run], roots: Collection[Path], logs: Collection[Path]
) -> tuple[set[Path], list[ValueError]]:
    """Give each run the settings in its folder, in those above it, and in files of its own name.

    Nearer files override farther ones. Return the files that were read, and the errors.
    """
    used, errors = set(), []

    @cache
    def folders(folder: Path) -> tuple[Path, ...]:
        is_inside = not roots or any(parent in roots for parent in folder.parents)
        return (*folders(folder.parent), folder) if is_inside and folder.name else (folder,)

    @cache
    def listing(folder: Path) -> dict[str, list[Path]]:
        return _configs_in(folder, logs)

    @cache
    def stated(file: Path) -> tuple[Settings, Settings]:
        is_config_file = file.suffix.lower() != ".json" or is_config(file)
        try:
            config = _parsed(file)
        except (ValueError, OSError) as error:
            errors.extend([ValueError(error)] if is_config_file else [])
            return {}, {}
        used.add(file)
        return (flat_settings(config), {}) if is_config_file else stated_in(config)

    runs = [run for run in runs if run.source.is_absolute()]
    homes = [run.source if run.source.is_dir() else run.source.parent for run in runs]
    n_runs = Counter(folder for home in homes for folder in folders(home))
    for run, home in zip(runs, homes, strict=True):
        settings: Settings = {}
        facts: Settings = {}
        for file, is_shared in _files_for(run, folders(home), n_runs, listing):
            own, others = stated(file)
            seeds = named_as(own, SEEDS) if is_shared else []  # Each run had its own.
            settings |= {name: value for name, value in own.items() if name not in seeds}
            facts |= {} if is_shared else others
        run.settings, run.facts = settings | run.settings, facts | run.facts
    return used, errors


def _files_for(
    run: Run, folders: tuple[Path, ...], n_runs: Counter[Path], listing: Any
) -> Iterator[tuple[Path, bool]]:
    for folder in folders:
        yield from ((file, n_runs[folder] > 1) for file in listing(folder).get("", []))
    for name in dict.fromkeys([run.name.rpartition("/")[2], run.source.stem]):
        yield from ((file, False) for file in listing(folders[-1]).get(name, []))


def _configs_in(folder: Path, logs: Collection[Path]) -> dict[str, list[Path]]:
    """List ``run3.yaml`` and ``run3_config.json`` under "run3", and ``config.json`` under ""."""
    named = defaultdict(list)
    for name in sorted(os.listdir(folder)):  # noqa: PTH208
        if name == hydra.FOLDER and (folder / hydra.CONFIG).is_file():
            named[""].append(folder / hydra.CONFIG)
        elif name.lower().endswith(_SUFFIXES) and (file := folder / name) not in logs:
            is_general = _CONFIG_FILE.fullmatch(file.stem) or (
                _NOTES_FILE.fullmatch(file.stem) and name.endswith(".json")
            )
            named["" if is_general else _AFFIX.sub("", file.stem)].append(file)
    return named
