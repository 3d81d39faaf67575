"""The settings that can be swept, and the values that each allows."""

from plateaux.simulation.checks import choice, real, whole

MOST_UNITS = 1000  # three digits, so that labels sort as text into the order of the parameters
MOST_HIDDEN_LAYERS = 8

_NOT_NEGATIVE = real("of at least 0", lambda value: value >= 0)
_POSITIVE = real("above 0", lambda value: value > 0)

# In the order of a result's dimensions.
SWEEPABLE = {
    "r": real("in (0, 2], or the orbit leaves [0, 1]", lambda r: 0 < r <= 2),
    "input_type": choice(),  # each problem has its own
    "hidden_size": whole(1, MOST_UNITS),
    "hidden_layers": whole(1, MOST_HIDDEN_LAYERS),
    "embedding": whole(1, MOST_UNITS),
    "scale": choice("unit", "none"),
    "activation": choice("tanh", "logistic"),
    "output_activation": choice("tanh", "logistic", "linear"),
    "bias": choice("shared", "unit"),
    "update": choice("batch", "pattern"),
    "learning_rate": _POSITIVE,
    "init_scale": _NOT_NEGATIVE,
    "momentum": real("in [0, 1)", lambda value: 0 <= value < 1),
    "weight_decay": _NOT_NEGATIVE,
    "stop_below": _POSITIVE,
}
OPTIONAL = ("output_activation", "stop_below")  # these may be None
