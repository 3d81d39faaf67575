"""What each public simulation takes and records, and the defaults that come with a problem.

`simulate`, `simulate_series` and `simulate_patterns` each have one problem, take some of the
settings, and have their defaults in their signatures. `simulate_problem` takes every setting, and
one that is not given has the value that was published with the problem.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from plateaux.simulation.conditions import Condition, declared_for
from plateaux.simulation.problems.base import Measures, Problem
from plateaux.simulation.recording import RecordSettings

_FEWEST_RECORDS = 10  # A published interval is shortened to give a short run this many.


class Preset(NamedTuple):
    """How one of the public functions sets up a study."""

    source: str  # its name
    settings: tuple[str, ...]  # those that it takes, in the order of a result's dimensions
    dimensions: tuple[str, ...]  # those that are dimensions even with one value
    usual: tuple[str, ...]  # the variables that it records
    optional: tuple[str, ...]  # and those that it can

    @property
    def is_general(self) -> bool:
        """Whether it takes any problem, with the published defaults."""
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


def require_effects(chosen: Mapping[str, Any], conditions: Sequence[Condition]) -> None:
    """Refuse a setting that was changed in vain, such as Adam's betas under SGD."""
    problem = conditions[0].problem
    usual = problem.published_values()
    for name, declared in declared_for(problem).items():
        is_changed = chosen[name] not in (None, usual.get(name, declared.default))
        if is_changed and not declared.applies_to(one.settings for one in conditions):
            other, *wanted = declared.needs
            choices = f"={' or '.join(map(repr, wanted))}" if wanted else ""
            raise ValueError(f"{name} has no effect without {other}{choices}; set that too.")
    if chosen["widths"] and (chosen["hidden_size"] or chosen["hidden_layers"]):
        raise ValueError("Give either widths, or hidden_size and hidden_layers.")


def with_published_settings(
    fixed: Mapping[str, Any], swept: Collection[str], conditions: Sequence[Condition]
) -> dict[str, Any]:
    """Replace each None by the default, unless that follows a swept setting of the problem."""
    problems, defaults = [one.problem for one in conditions], conditions[0].settings
    if defaults["widths"] is not None:
        defaults |= {"hidden_size": None, "hidden_layers": None}
    for name, default in problems[0].published.items():
        if callable(default) and _depends_on_sweep(default, swept, problems):
            defaults[name] = None
    return {name: defaults[name] if value is None else value for name, value in fixed.items()}


def _depends_on_sweep(
    default: Callable[[Problem], Any], swept: Collection[str], problems: Sequence[Problem]
) -> bool:
    """Say whether a default differs over the sweep, or cannot be had without the swept settings."""
    try:
        without = default(problems[0].at(dict.fromkeys(swept)))
    except (TypeError, ValueError, LookupError, AttributeError):  # It computed with None.
        return True
    return any(default(problem) != without for problem in problems)


def with_published_times(
    chosen: Mapping[str, Any], conditions: Sequence[Condition]
) -> dict[str, Any]:
    """Add the steps of the slowest condition and the interval of the fastest, unless given."""
    chosen, published = dict(chosen), [one.problem.published_values() for one in conditions]
    if chosen["steps"] is None:
        chosen["steps"] = max(values["steps"] for values in published)
    if chosen["record_every"] is None:
        longest = math.ceil(RecordSettings(chosen["steps"]).steps / _FEWEST_RECORDS)
        chosen["record_every"] = min(longest, *(values["record_every"] for values in published))
    return chosen


def problem_measures(conditions: Sequence[Condition]) -> Measures:
    """Return the measures with dimensions of their own, at the largest size of each."""
    measures = Measures()
    for condition in conditions:
        architecture = condition.architecture
        layers = {"norm_by_layer": {"network_layer": len(architecture.activations)}}
        for name, sizes in (layers | condition.problem.measures(architecture)).items():
            known = measures.get(name, {})
            measures[name] = {dim: max(size, known.get(dim, 0)) for dim, size in sizes.items()}
    measures.pop("test_loss", None)
    return measures
