"""Which settings each public simulation takes, and what it records."""

from typing import NamedTuple


class Preset(NamedTuple):
    """How one of the public functions sets up a study."""

    source: str
    settings: tuple[str, ...]  # those that it takes, in the order of a result's dimensions
    dimensions: tuple[str, ...]  # those that are dimensions even with one value
    usual: tuple[str, ...]  # the variables that it records
    optional: tuple[str, ...]  # and those that it can

    @property
    def is_general(self) -> bool:
        return self.source == "simulate_problem"


_MOVEMENT = ("step_size", "coherence", "displacement", "direction_cosine", "weights")
_SHAPE, _UNITS = ("hidden_size", "hidden_layers"), ("activation", "bias")
_DESCENT = ("learning_rate", "init_scale", "momentum", "weight_decay", "stop_below")
PRESETS = {
    preset.source: preset
    for preset in (
        Preset(
            "simulate",
            settings=("r", "input_type", *_SHAPE, *_UNITS, *_DESCENT),
            dimensions=("r", "input_type", "hidden_size"),
            usual=("loss", "step_size", "coherence"),
            optional=(*_MOVEMENT, "input"),
        ),
        Preset(
            "simulate_series",
            settings=("input_type", *_SHAPE, "embedding", "scale", *_UNITS, *_DESCENT),
            dimensions=("input_type", "hidden_size"),
            usual=("loss", "step_size", "coherence", "test_loss"),
            optional=(*_MOVEMENT, "input"),
        ),
        Preset(
            "simulate_patterns",
            settings=(*_SHAPE, "activation", "output_activation", "bias", "update", *_DESCENT),
            dimensions=("hidden_size",),
            usual=("loss",),
            optional=_MOVEMENT,
        ),
        Preset(
            "simulate_problem",
            settings=(),  # They are those of its problem and of every other part.
            dimensions=(),
            usual=("loss", "test_loss", "weight_norm", "step_size", "coherence"),
            optional=_MOVEMENT,
        ),
    )
}
