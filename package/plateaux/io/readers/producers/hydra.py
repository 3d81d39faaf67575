"""Hydra saves the settings of each job in ``.hydra/config.yaml``, with references unresolved.

OmegaConf would also resolve ``${oc.env:...}``, from the reader's environment and not the job's.
"""

import re
from typing import Any

FOLDER, CONFIG = ".hydra", ".hydra/config.yaml"
_REFERENCE = re.compile(r"\$\{(\.*)([\w.]+)\}")
_MAX_DEPTH, _MAX_LENGTH = 10, 1000  # references to references; characters of a value


def resolved(settings: dict[str, Any]) -> dict[str, Any]:
    """Replace references to other settings by their values.

    >>> resolved({"n": 3, "a/seed": "${n}", "a/name": "run${.seed}"})
    {'n': 3, 'a/seed': 3, 'a/name': 'run3'}
    """
    settings = dict(settings)
    for _ in range(_MAX_DEPTH):
        waiting = [
            name for name, value in settings.items() if isinstance(value, str) and "${" in value
        ]
        for name in waiting:
            settings[name] = _substituted(name, settings)
    return settings


def _substituted(name: str, settings: dict[str, Any]) -> Any:
    def value_of(reference: re.Match[str]) -> Any:
        above = name.split("/")[: -len(reference[1])] if reference[1] else []
        value = settings.get("/".join([*above, *reference[2].split(".")]), reference[0])
        return reference[0] if _REFERENCE.search(str(value)) else value

    text = settings[name]
    if whole := _REFERENCE.fullmatch(text):
        return value_of(whole)
    return _REFERENCE.sub(lambda reference: str(value_of(reference)), text)[:_MAX_LENGTH]
