"""A study: checked settings, the grid of runs that they span, and the layout of its result."""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from plateaux.kernels.architecture import Architecture
from plateaux.simulation import checks
from plateaux.simulation.checks import choice, real, whole
from plateaux.simulation.lessons import Lesson
from plateaux.simulation.networks import (
    MOST_HIDDEN_LAYERS,
    MOST_UNITS,
    parameter_labels,
    weight_groups,
)
from plateaux.simulation.recording import Recording
from plateaux.variables import labelled, provenance

MOST_CONDITIONS = 100_000
MOST_RUNS = 20_000_000
_ENDINGS = ("last_time", "diverged_at")

_NOT_NEGATIVE = real("of at least 0", lambda value: value >= 0)
_POSITIVE = real("above 0", lambda value: value > 0)
# In the order of a result's dimensions.
SWEEPABLE = {
    "r": real("in (0, 2], or the orbit leaves [0, 1]", lambda r: 0 < r <= 2),
    "input_type": choice(),  # each lesson has its own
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
_OPTIONAL = ("output_activation", "stop_below")


class Study:
    """Runs are numbered in C order over (*swept settings, seed)."""

    def __init__(self, lesson: Lesson, given: Mapping[str, Any]) -> None:
        self.lesson, self.seeds = lesson, checks.seed_list(given["seeds"])
        self.swept: dict[str, tuple[Any, ...]] = {}
        self.fixed: dict[str, Any] = {}
        for name, check in (SWEEPABLE | {"input_type": choice(*lesson.input_types)}).items():
            if name not in given:
                continue
            if given[name] is None and name in _OPTIONAL:
                self.fixed[name] = None
            elif checks.is_list(given[name]) or name in lesson.dimensions:
                self.swept[name] = checks.values(name, given[name], check)
            else:
                (self.fixed[name],) = checks.values(name, given[name], check)
        self.shape = (*map(len, self.swept.values()), len(self.seeds))
        self.n_runs = math.prod(self.shape)
        if self.n_runs > MOST_RUNS or math.prod(self.shape[:-1]) > MOST_CONDITIONS:
            raise ValueError(
                f"The grid has {self.n_runs:,} runs in {math.prod(self.shape[:-1]):,} conditions; "
                f"a study takes {MOST_RUNS:,} in {MOST_CONDITIONS:,}. Use fewer seeds or values."
            )
        self.conditions = [
            self.fixed | dict(zip(self.swept, values, strict=True))
            for values in itertools.product(*self.swept.values())
        ]
        self.architectures = list(dict.fromkeys(map(lesson.architecture, self.conditions)))
        groups = [name for name in weight_groups(self.architectures[0]) if self._all_have(name)]
        self.recording = Recording(given, in_epochs=lesson.in_epochs, known_groups=groups)
        self.initial_weights = self._checked_weights(given["initial_weights"])

    @property
    def dims(self) -> tuple[str, ...]:
        return (*self.swept, "seed")

    @property
    def stops_early(self) -> bool:
        return self.conditions[0]["stop_below"] is not None

    @functools.cached_property
    def parameters(self) -> np.ndarray:
        return np.unique(np.concatenate(list(map(parameter_labels, self.architectures))))

    def columns(self, architecture: Architecture) -> np.ndarray:
        """Return where an architecture's parameters lie along `parameter`."""
        return np.searchsorted(self.parameters, parameter_labels(architecture))

    def setting(self, name: str, runs: np.ndarray) -> np.ndarray:
        """Return a numeric setting for each of `runs`; 0 where it is not set."""
        if name not in self.swept:
            return np.full(len(runs), float(self.fixed.get(name) or 0))
        positions = np.unravel_index(runs, self.shape)[self.dims.index(name)]
        return np.array(self.swept[name], dtype=np.float64)[positions]

    @functools.cached_property
    def layout(self) -> dict[str, tuple[tuple[str, ...], tuple[int, ...], np.dtype]]:
        """The dimensions, shape and type of what each run gives, by variable."""
        dims = self.recording.dims | {"final_weights": ("parameter",)}
        dims |= dict.fromkeys(["final_loss"] * self.lesson.in_epochs, ())
        dims |= dict.fromkeys(["converged", "stop_time"] * self.stops_early, ())
        dims |= dict.fromkeys(_ENDINGS, ())
        sizes = self.recording.sizes | {"parameter": len(self.parameters)}
        types = {"converged": np.bool_, "direction_cosine": np.float32}
        return {
            name: (inner, tuple(sizes[dim] for dim in inner), np.dtype(types.get(name, np.float64)))
            for name, inner in dims.items()
        }

    @property
    def run_bytes(self) -> int:
        return sum(math.prod(shape) * kind.itemsize for _, shape, kind in self.layout.values())

    @property
    def attrs(self) -> dict[str, Any]:
        return provenance(self.lesson.source, self.fixed | self.recording.settings)

    def dataset(self, arrays: Mapping[str, Any]) -> xr.Dataset:
        """Label the `arrays` of all runs, each of the shape (*self.shape, ...)."""
        variables = {
            name: xr.Variable((*self.dims, *dims), arrays[name])
            for name, (dims, _, _) in self.layout.items()
        }
        coords: dict[str, Any] = {"seed": self.seeds, "parameter": self.parameters}
        coords |= self.recording.coords
        chance = np.repeat(list(map(self.lesson.chance_loss, self.conditions)), len(self.seeds))
        coords |= {"chance_loss": (self.dims, chance.reshape(self.shape))}
        coords |= {name: np.array(values) for name, values in self.swept.items()}
        data = xr.Dataset(variables | self.lesson.variables(), coords, self.attrs)
        if self.initial_weights is not None:
            data["initial_weights"] = self.initial_weights
        return labelled(data.set_coords(_ENDINGS))

    def given_weights(self, architecture: Architecture, runs: np.ndarray) -> np.ndarray:
        """Return the user's initial weights for `runs`, as (run, parameter)."""
        assert self.initial_weights is not None
        where = dict(zip(self.dims, np.unravel_index(runs, self.shape), strict=True))
        rows = tuple(where[str(dim)] for dim in self.initial_weights.dims[:-1])
        weights = self.initial_weights.values[rows][..., self.columns(architecture)]
        return np.broadcast_to(weights, (len(runs), architecture.n_parameters))

    def _all_have(self, group: str) -> bool:
        return all(group in weight_groups(architecture) for architecture in self.architectures)

    def _checked_weights(self, given: Any) -> xr.Variable | None:
        """Return initial weights on this study's labels, with `parameter` last."""
        if given is None:
            return None
        if not isinstance(given, xr.DataArray):
            array, count = np.asarray(given, dtype=object), len(self.parameters)
            if array.shape not in [(count,), (len(self.seeds), count)]:
                raise ValueError(
                    f"initial_weights has the shape {array.shape}; give {count} values "
                    f"({self.parameters[0]} to {self.parameters[-1]}), or a row of them a seed."
                )
            array = checks.finite_array("initial_weights", given)
            return xr.Variable(("seed", "parameter")[-array.ndim :], array)
        labels = self.swept | {"seed": self.seeds, "parameter": self.parameters}
        try:
            chosen = given.sel({dim: list(labels[str(dim)]) for dim in given.dims})
            weights = chosen.transpose(*labels, missing_dims="ignore").variable.astype(np.float64)
            assert weights.dims[-1] == "parameter"
        except (KeyError, IndexError, AssertionError):
            raise ValueError(
                f"initial_weights, on {list(given.dims)}, must cover the study's parameters, "
                f"and the labels of any of {list(self.dims)} that it has."
            ) from None
        self.initial_weights = weights
        for number, condition in enumerate(self.conditions):
            runs = number * len(self.seeds) + np.arange(len(self.seeds))
            used = self.given_weights(self.lesson.architecture(condition), runs)
            checks.finite_array("initial_weights", used)
        return weights
