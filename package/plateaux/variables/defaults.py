"""The value that a study of a preset had for a setting that its file does not mention.

A file names every setting that existed when it was made. One that was added since has its default
there, so a new setting's default must keep earlier runs as they were.
"""

from collections.abc import Mapping
from typing import Any

_OF_EVERY_SIMULATION = {
    "hidden_layers": 2,
    "activation": "tanh",
    "bias": "shared",
    "learning_rate": 0.05,
    "init_scale": 0.05,
    "momentum": 0.0,
    "weight_decay": 0.0,
    "stop_below": None,
    "weights_every": None,
    "cosine_window": 200,
}
_OF_SERIES = {"embedding": 1, "scale": "unit"}
_OF_PATTERNS = {
    "hidden_layers": 1,
    "activation": "logistic",
    "output_activation": None,
    "bias": "unit",
    "update": "batch",
    "learning_rate": 0.5,
    "init_scale": 1.0,
    "stop_below": 0.005,
}


def implied_settings(fixed: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults of the preset that has these `fixed` settings; other runs have none."""
    if "problem" in fixed or not {"steps", "record_every", "record"} <= fixed.keys():
        return {}
    on_patterns = not fixed.keys().isdisjoint({"update", "output_activation"})
    return _OF_PATTERNS | _OF_SERIES | _OF_EVERY_SIMULATION | (_OF_PATTERNS if on_patterns else {})
