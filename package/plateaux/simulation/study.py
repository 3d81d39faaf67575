"""A study: checked settings, the grid of runs that they span, and the layout of its result."""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux._version import __version__
from plateaux.kernels.architecture import Architecture
from plateaux.simulation import checks, initial_weights
from plateaux.simulation.networks import parameter_labels, weight_groups
from plateaux.simulation.problems import Problem
from plateaux.simulation.recording import Recording
from plateaux.simulation.settings import OPTIONAL, SWEEPABLE
from plateaux.variables import RUN_COORDINATES, labelled, provenance, with_travelling_settings

MOST_CONDITIONS = 100_000
MOST_RUNS = 20_000_000

_TYPES = {"converged": np.bool_, "direction_cosine": np.float32}  # All else is float64.


class Field(NamedTuple):
    """What one run gives of a variable."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Study:
    """Runs are numbered in C order over (*swept settings, seed)."""

    def __init__(self, problem: Problem, given: Mapping[str, Any]) -> None:
        self.version = __version__
        self.problem = problem
        self.seeds = checks.seed_list(given["seeds"])
        self.swept, self.fixed = _checked_settings(problem, given)
        self.dims = (*self.swept, "seed")
        self.shape = (*map(len, self.swept.values()), len(self.seeds))
        self.n_runs = math.prod(self.shape)
        if self.n_runs > MOST_RUNS or math.prod(self.shape[:-1]) > MOST_CONDITIONS:
            raise ValueError(
                f"The grid has {self.n_runs:,} runs in {math.prod(self.shape[:-1]):,} conditions; "
                f"a study takes {MOST_RUNS:,} in {MOST_CONDITIONS:,}. Use fewer seeds or values."
            )
        self.stops_early = given["stop_below"] is not None

        largest = self._largest_architectures()
        labels = np.sort(np.concatenate(list(map(parameter_labels, largest))), kind="stable")
        self.parameters = labels[np.append(True, labels[1:] != labels[:-1])]
        groups = [weight_groups(architecture) for architecture in largest]
        common = [name for name in groups[0] if all(name in own for own in groups)]
        self.recording = Recording(given, in_epochs=problem.in_epochs, known_groups=common)

        self.initial_weights: xr.Variable | None = None
        if given["initial_weights"] is not None:
            self._set_initial_weights(given["initial_weights"])

    @property
    def conditions(self) -> list[dict[str, Any]]:
        """The settings at each point of the grid."""
        return [
            self.fixed | dict(zip(self.swept, values, strict=True))
            for values in itertools.product(*self.swept.values())
        ]

    def runs_of(self, condition: int) -> np.ndarray:
        return condition * len(self.seeds) + np.arange(len(self.seeds))

    def setting(self, name: str, runs: np.ndarray) -> np.ndarray:
        """Return a numeric setting for each of `runs`; 0 where it is not set."""
        if name not in self.swept:
            return np.full(len(runs), float(self.fixed.get(name) or 0))
        return np.array(self.swept[name], dtype=np.float64)[self._positions(runs)[name]]

    def columns(self, architecture: Architecture) -> np.ndarray:
        """Return where an architecture's parameters lie along `parameter`."""
        if architecture.n_parameters == len(self.parameters):
            return np.arange(len(self.parameters))
        return np.searchsorted(self.parameters, parameter_labels(architecture))

    def given_weights(self, architecture: Architecture, runs: np.ndarray) -> np.ndarray:
        """Return the user's initial weights for `runs`, as (run, parameter)."""
        assert self.initial_weights is not None
        positions = self._positions(runs)
        rows = tuple(positions[str(dim)] for dim in self.initial_weights.dims[:-1])
        weights = self.initial_weights.values[rows][..., self.columns(architecture)]
        return np.broadcast_to(weights, (len(runs), architecture.n_parameters))

    @functools.cached_property
    def layout(self) -> dict[str, Field]:
        """The variables of the result."""
        scalars = ["final_loss"] if self.problem.in_epochs else []
        if self.stops_early:
            scalars += ["converged", "stop_time"]
        dims = self.recording.dims | {"final_weights": ("parameter",)}
        dims |= dict.fromkeys([*scalars, "last_time", "diverged_at", "first_loss"], ())
        sizes = self.recording.sizes | {"parameter": len(self.parameters)}
        return {
            name: Field(own, tuple(sizes[dim] for dim in own), np.dtype(_TYPES.get(name, float)))
            for name, own in dims.items()
        }

    @property
    def run_bytes(self) -> int:
        return sum(field.nbytes for field in self.layout.values())

    def placeholders(self) -> dict[str, np.ndarray]:
        """Return arrays of the result's shapes that take no memory."""
        return {
            name: np.broadcast_to(np.zeros((), field.dtype), (*self.shape, *field.shape))
            for name, field in self.layout.items()
        }

    def dataset(self, arrays: Mapping[str, Any]) -> xr.Dataset:
        """Label the `arrays` of all runs, each of the shape (*self.shape, ...)."""
        variables = {
            name: xr.Variable((*self.dims, *field.dims), arrays[name])
            for name, field in self.layout.items()
        }
        chance = np.repeat(self.problem.chance_losses(self.conditions), len(self.seeds))
        coords: dict[str, Any] = {
            "seed": self.seeds,
            "parameter": self.parameters,
            **self.recording.coords,
            "chance_loss": (self.dims, chance.reshape(self.shape)),
            **{name: np.array(values) for name, values in self.swept.items()},
        }
        attrs = provenance(self.problem.source, self.fixed | self.recording.settings)
        data = xr.Dataset(variables | self.problem.variables(), coords, attrs)
        if self.initial_weights is not None:
            data["initial_weights"] = self.initial_weights
        return with_travelling_settings(labelled(data.set_coords(RUN_COORDINATES)))

    def _positions(self, runs: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.dims, np.unravel_index(runs, self.shape), strict=True))

    def _largest_architectures(self) -> list[Architecture]:
        """Return networks that, between them, have the parameters of all the others."""
        widest = {
            name: max(self.swept[name]) for name in {"hidden_size", "embedding"} & set(self.swept)
        }
        networks = (self.problem.architecture(settings | widest) for settings in self.conditions)
        return list(dict.fromkeys(networks))

    def _set_initial_weights(self, given: Any) -> None:
        labels = self.swept | {"seed": self.seeds, "parameter": self.parameters}
        self.initial_weights = initial_weights.on_labels(given, labels)
        for number, settings in enumerate(self.conditions):
            runs = self.runs_of(number)
            usable = np.isfinite(self.given_weights(self.problem.architecture(settings), runs))
            if not usable.all():
                seed = self.seeds[usable.all(axis=1).argmin()]
                where = "".join(f", {name}={settings[name]}" for name in self.swept)
                raise ValueError(
                    f"initial_weights has NaN or infinity for seed={seed}{where}, as a diverged "
                    "run or a smaller network does; leave that run out."
                )


def _checked_settings(
    problem: Problem, given: Mapping[str, Any]
) -> tuple[dict[str, tuple[Any, ...]], dict[str, Any]]:
    """Return the values of each swept setting, and the value of each fixed one."""
    swept: dict[str, tuple[Any, ...]] = {}
    fixed: dict[str, Any] = {}
    for name, check in (SWEEPABLE | {"input_type": checks.choice(*problem.input_types)}).items():
        if name not in given:
            continue
        if given[name] is None and name in OPTIONAL:
            fixed[name] = None
        elif checks.is_list(given[name]) or name in problem.dimensions:
            swept[name] = checks.values(name, given[name], check)
        else:
            (fixed[name],) = checks.values(name, given[name], check)
    return swept, fixed
