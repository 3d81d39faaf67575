"""Read a file of settings, such as ``config.json``, ``hparams.yaml`` or ``args.txt``."""

import json
import math
import re
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from plateaux.io.readers.producers import hydra
from plateaux.io.tables import read_text
from plateaux.io.tables.cells import number_or_text

STRUCTURED = (".json", ".yaml", ".yml", ".toml")
_CONFIG = (
    "(configs?|cfg|configuration|hparams|hyper_?param(eter)?s|params|parameters|args|arguments"
    "|flags|opts?|options|settings|variant)"
)
_CONFIG_FILE = re.compile(rf"((run|train|training|model|exp|experiment)[-_])?{_CONFIG}", re.I)
_NOTES_FILE = re.compile(r"(run[-_])?(meta|metadata|info|summary|results?)", re.I)  # and results
_CONFIG_OF_RUN = re.compile(rf"^{_CONFIG}[-_.]|[-_.]{_CONFIG}$", re.I)
_AFFIX = re.compile(rf"{_CONFIG_OF_RUN.pattern}|[-_.]{_NOTES_FILE.pattern}$", re.I)
_CONFIG_KEY = re.compile(rf"_?({_CONFIG}|meta|metadata)_?", re.I)
_ASSIGNMENT = re.compile(r"""(?<![\w.])([^\W\d][\w.]*)['"]? *[:=] *(\[[^\]]*\]|[^\s,;()]+)""")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_WORDS = {"True": True, "true": True, "False": False, "false": False, "None": None, "inf": math.inf}
_MAX_VALUES, _MAX_DEPTH = 100_000, 50  # of a YAML file, once its aliases are written out

Settings = dict[str, Any]


def is_config(path: Path) -> bool:
    """Say whether `path` has a usual name for a file of settings."""
    is_named = _CONFIG_FILE.fullmatch(path.stem) or _CONFIG_OF_RUN.search(path.stem)
    return path.suffix.lower() in (*STRUCTURED, ".txt") and bool(is_named)


def owner(path: Path) -> str:
    """Return "run3" for ``run3.yaml`` or ``run3_config.json``, and "" for ``config.json``."""
    is_notes = _NOTES_FILE.fullmatch(path.stem) and path.suffix == ".json"
    return "" if is_notes or _CONFIG_FILE.fullmatch(path.stem) else _AFFIX.sub("", path.stem)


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
    metadata: Settings = {}
    for key, value in data.items():
        if isinstance(value, dict) and holds_settings(key):
            settings |= flat_settings(value)
        elif isinstance(value, str | int | float):
            metadata[key] = value
    return settings, metadata


def assigned_in(text: str) -> Settings:
    """Return the settings that a program printed.

    >>> assigned_in("Namespace(lr=0.1, opt='sgd')"), assigned_in("lr: 1e-3\\nbias : True")
    ({'lr': 0.1, 'opt': 'sgd'}, {'lr': 0.001, 'bias': True})
    """
    return {name: from_text(value.strip("'\"{}")) for name, value in _ASSIGNMENT.findall(text)}


def from_text(text: str) -> Any:
    """Return a setting that was saved as text as the number or the flag that it was."""
    return _WORDS[text] if text in _WORDS else number_or_text(text)


def read_config(path: Path) -> Settings:
    """Return the settings in a file of JSON, YAML, TOML or text, under flat names."""
    return flat_settings(parse_config(path))


def parse_config(path: Path) -> dict[Any, Any]:
    """Return the content of a file of settings, or nothing if it has no names."""
    text, suffix = read_text(path), path.suffix.lower()
    if suffix == ".txt":
        return assigned_in(text)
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
