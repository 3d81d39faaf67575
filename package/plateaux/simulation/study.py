"""A study: checked settings, the grid of runs that they span, and the layout of its result."""

import functools
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux._version import __version__
from plateaux.kernels.architecture import Architecture
from plateaux.simulation import initial_weights, presets
from plateaux.simulation.conditions import Condition, declared_for
from plateaux.simulation.presets import Preset
from plateaux.simulation.problem_digest import problem_digest
from plateaux.simulation.problems.base import Measures, Problem
from plateaux.simulation.problems.catalogue import BUILT_IN
from plateaux.simulation.recording import Recording, RecordSettings
from plateaux.simulation.settings import checks
from plateaux.simulation.settings.network import parameter_labels, weight_groups
from plateaux.variables import RUN_COORDINATES, labelled, provenance, with_travelling_settings

MOST_CONDITIONS = 100_000
MOST_RUNS = 20_000_000
MOST_PARAMETERS = 10_000_000

_TYPES = {"converged": np.bool_, "direction_cosine": np.float32}  # All else is float64.
# These bear on no check, shape or warning, so one value of each stands for a sweep of any length.
_STEP_SETTINGS = ("learning_rate", "momentum", "weight_decay", "stop_below")


class RunVariable(NamedTuple):
    """What one run gives of a variable."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Study:
    """All that is known of a simulation before it runs. `given` has each argument of the `preset`.

    `swept` has the values of each setting that is a dimension, and `fixed` the value of each other.
    Conditions are numbered in C order over the swept settings, and runs over those and the seeds.
    """

    def __init__(self, problem: Problem, preset: Preset, given: Mapping[str, Any]) -> None:
        self.version, self.problem, self.preset = __version__, problem, preset
        self.seeds = checks.seed_list(given["seeds"])
        self.swept, self.fixed = _checked_settings(problem, preset, given)
        self.dims = (*self.swept, "seed")
        self.shape = (*map(len, self.swept.values()), len(self.seeds))
        self.n_runs = math.prod(self.shape)
        if self.n_runs > MOST_RUNS or self.n_conditions > MOST_CONDITIONS:
            raise ValueError(
                f"The grid has {self.n_runs:,} runs in {self.n_conditions:,} conditions; "
                f"a study takes {MOST_RUNS:,} in {MOST_CONDITIONS:,}. Use fewer seeds or values."
            )
        for condition in self.conditions:
            condition.check()
        if preset.is_general:
            presets.require_effects(self.fixed | self.swept, self.conditions)
            self.fixed = presets.with_published_settings(self.fixed, self.swept, self.conditions)
        self.stops_early = given.get("stop_below") is not None

        largest = _largest([condition.architecture for condition in self.conditions])
        labels = np.sort(np.concatenate(list(map(parameter_labels, largest))), kind="stable")
        is_first = np.append(True, labels[1:] != labels[:-1])  # `np.unique` is far slower.
        self.parameters = labels[is_first]
        self.recording = self._recording(given, largest)

        self.initial_weights: xr.Variable | None = None
        if given["initial_weights"] is not None:
            self._set_initial_weights(given["initial_weights"])

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs only the conditions of its own task."""
        return {name: value for name, value in vars(self).items() if name != "conditions"}

    def settings_at(self, number: int) -> dict[str, Any]:
        """Return the settings at a point of the grid; None stands for a published one."""
        settings = dict(self.fixed)
        for name, values in reversed(self.swept.items()):
            number, position = divmod(number, len(values))
            settings[name] = values[position]
        return settings

    def condition(self, number: int) -> Condition:
        return Condition.of(self.problem, self.settings_at(number))

    @property
    def n_conditions(self) -> int:
        return math.prod(self.shape[:-1])

    @functools.cached_property
    def conditions(self) -> list[Condition]:
        """The conditions of the grid that differ in more than their `_STEP_SETTINGS`."""
        numbers = np.arange(self.n_conditions).reshape(self.shape[:-1])
        kept = numbers[tuple(map(slice, self._distinct_shape))]
        return list(map(self.condition, np.ravel(kept).tolist()))

    @property
    def _distinct_shape(self) -> tuple[int, ...]:
        return tuple(1 if name in _STEP_SETTINGS else len(own) for name, own in self.swept.items())

    def runs_of(self, condition: int) -> np.ndarray:
        return condition * len(self.seeds) + np.arange(len(self.seeds))

    def columns(self, architecture: Architecture) -> np.ndarray:
        """Return where an architecture's parameters lie along `parameter`."""
        if architecture.n_parameters == len(self.parameters) and max(architecture.sizes) <= 1000:
            return np.arange(len(self.parameters))  # Labels of three digits sort into their order.
        return np.searchsorted(self.parameters, parameter_labels(architecture))

    def given_weights(self, architecture: Architecture, runs: np.ndarray) -> np.ndarray:
        """Return the user's initial weights for `runs`, as (run, parameter)."""
        assert self.initial_weights is not None
        positions = dict(zip(self.dims, np.unravel_index(runs, self.shape), strict=True))
        rows = tuple(positions[str(dim)] for dim in self.initial_weights.dims[:-1])
        weights = self.initial_weights.values[rows][..., self.columns(architecture)]
        return np.broadcast_to(weights, (len(runs), architecture.n_parameters))

    @functools.cached_property
    def layout(self) -> dict[str, RunVariable]:
        """The variables of the result, in the order in which a checkpoint holds them."""
        scalars = ["final_loss"] if self.problem.in_epochs else []
        if self.stops_early:
            scalars += ["converged", "stop_time"]
        dims = self.recording.dims | {"final_weights": ("parameter",)}
        dims |= dict.fromkeys([*scalars, "last_time", "diverged_at", "first_loss"], ())
        sizes = self.recording.sizes | {"parameter": len(self.parameters)}
        return {
            name: RunVariable(
                own, tuple(sizes[dim] for dim in own), np.dtype(_TYPES.get(name, float))
            )
            for name, own in dims.items()
        }

    @property
    def run_bytes(self) -> int:
        return sum(variable.nbytes for variable in self.layout.values())

    def placeholders(self) -> dict[str, np.ndarray]:
        """Return arrays of the result's shapes that take no memory."""
        return {
            name: np.broadcast_to(np.zeros((), dtype), (*self.shape, *shape))
            for name, (_, shape, dtype) in self.layout.items()
        }

    def dataset(self, arrays: Mapping[str, Any]) -> xr.Dataset:
        """Label the `arrays` of all runs, each of the shape (*self.shape, ...)."""
        variables = {
            name: xr.Variable((*self.dims, *variable.dims), arrays[name])
            for name, variable in self.layout.items()
        }
        coords: dict[str, Any] = {
            "seed": self.seeds,
            "parameter": self.parameters,
            **self.recording.coords,
            **self._chance_levels(),
            **{name: np.array(values) for name, values in self.swept.items()},
        }
        named = {"problem": type(self.problem).__name__} if self.preset.is_general else {}
        attrs = provenance(self.preset.source, named | self.fixed | self.recording.settings)
        if self.preset.is_general and type(self.problem) not in BUILT_IN.values():
            attrs["problem_digest"] = problem_digest(self.conditions, int(self.seeds[0]))
        data = xr.Dataset(variables | self.problem.variables(), coords, attrs)
        if self.initial_weights is not None:
            data["initial_weights"] = self.initial_weights
        data = labelled(data.set_coords([name for name in RUN_COORDINATES if name in data]))
        declared = declared_for(self.problem)
        for name in self.swept:
            label = {"long_name": name.replace("_", " "), "units": "1"}
            own = data.variables[name]
            own.attrs = label | own.attrs | {"comment": declared[name].meaning}
        return with_travelling_settings(data)

    def _chance_levels(self) -> dict[str, xr.Variable]:
        """Return what a constant output scores, computed once for each problem and loss."""
        found: dict[tuple[Any, ...], dict[str, float]] = {}
        levels = defaultdict(list)
        for problem, _, loss, _ in self.conditions:
            key = (loss.loss_function, *problem.settings.values())
            if key not in found:
                found[key] = {"chance_loss": problem.chance_loss(loss.loss_function)}
                if problem.n_classes and self.preset.is_general:
                    found[key]["chance_accuracy"] = problem.chance_accuracy()
            for name, level in found[key].items():
                levels[name].append(level)
        of_conditions = (*self._distinct_shape, 1)
        return {
            name: xr.Variable(self.dims, np.full(self.shape, np.reshape(own, of_conditions)))
            for name, own in levels.items()
        }

    def _recording(self, given: Mapping[str, Any], largest: list[Architecture]) -> Recording:
        chosen = {name: given[name] for name in RecordSettings.declared() if name in given}
        usual, own = self.preset.usual, Measures()
        if self.preset.is_general:
            chosen = presets.with_published_times(chosen, self.conditions)
            own = presets.problem_measures(self.conditions)
            if self.conditions[0].problem.n_classes:
                after = usual.index("test_loss") + 1
                usual = (*usual[:after], "accuracy", "test_accuracy", *usual[after:])
            usual += tuple(self.problem.published.get("record", ()))
        groups = [weight_groups(architecture) for architecture in largest]
        return Recording(
            RecordSettings(**chosen),
            usual=usual,
            optional=self.preset.optional,
            own=own,
            known_groups=[name for name in groups[0] if all(one.get(name) for one in groups)],
            from_zero=self.preset.is_general,
        )

    def _set_initial_weights(self, given: Any) -> None:
        labels = self.swept | {"seed": self.seeds, "parameter": self.parameters}
        self.initial_weights = initial_weights.on_labels(given, labels)
        for number in range(self.n_conditions):
            architecture = self.condition(number).architecture
            usable = np.isfinite(self.given_weights(architecture, self.runs_of(number)))
            if not usable.all():
                seed, settings = self.seeds[usable.all(axis=1).argmin()], self.settings_at(number)
                where = "".join(f", {name}={settings[name]}" for name in self.swept)
                raise ValueError(
                    f"initial_weights has NaN or infinity for seed={seed}{where}, as a diverged "
                    "run or a smaller network does; leave that run out."
                )


def _checked_settings(
    problem: Problem, preset: Preset, given: Mapping[str, Any]
) -> tuple[dict[str, tuple[Any, ...]], dict[str, Any]]:
    """Return the values of each swept setting, and the value of each fixed one."""
    swept: dict[str, tuple[Any, ...]] = {}
    fixed: dict[str, Any] = {}
    declared = declared_for(problem)
    for name in preset.settings:
        if given.get(name) is None and preset.is_general:
            value = problem.settings.get(name)
        else:
            value = declared[name].checked(name, given[name])
        if declared[name].sweeps and isinstance(value, tuple):
            swept[name] = value
        elif name in preset.dimensions:
            swept[name] = (value,)
        else:
            fixed[name] = value
    return swept, fixed


def _largest(architectures: list[Architecture]) -> list[Architecture]:
    """Return networks that, between them, have the parameters of all `architectures`."""
    largest: dict[tuple[str, ...], Architecture] = {}
    for one in dict.fromkeys(architectures):
        sizes = tuple(map(max, one.sizes, largest.get(one.biases, one).sizes))
        largest[one.biases] = one._replace(sizes=sizes)
    if (count := max(one.n_parameters for one in largest.values())) > MOST_PARAMETERS:
        raise ValueError(
            f"At their widest the layers have {count:,} parameters, and the limit is "
            f"{MOST_PARAMETERS:,}; use smaller layers."
        )
    return list(largest.values())
