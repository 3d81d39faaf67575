"""What the maps share: a network predicts a map's next value, from its orbit or from noise."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from plateaux.kernels import processes
from plateaux.kernels.compiler import aligned, register_width
from plateaux.kernels.normals import normals
from plateaux.kernels.processes import Process, write_examples
from plateaux.kernels.randomness import Purpose, permutations, stream_keys, uniform, words
from plateaux.simulation.problems.base import (
    BLOCK,
    IN_ORDER,
    SHORT_CYCLE,
    Examples,
    Lanes,
    LaneStream,
    Problem,
    collapse,
    spread_ranks,
)
from plateaux.simulation.settings.checks import NOT_NEGATIVE, choice
from plateaux.simulation.settings.declaration import setting
from plateaux.simulation.settings.network import Network

NOISES = ("uniform", "coloured")

_SAMPLE_SIZE = 256
_TRANSIENT = 1000


class _OrbitSummary(NamedTuple):
    """Of the first block of seed 0's orbit."""

    quantiles: np.ndarray  # evenly spaced, as rows of inputs
    n_late_values: int  # how many different values it ends up visiting


def input_setting(orbit: str = "orbit") -> Any:
    """Declare `input_type`, with a name for the orbit in its own order."""
    meaning = "The map's orbit, shuffled or reversed; or uniform or coloured noise."
    names = dict.fromkeys([orbit, "orbit", "shuffled", "reversed", *NOISES])
    return setting(orbit, meaning, choice(*names))


def correlation_setting() -> Any:
    meaning = "The steps over which coloured noise loses its correlation by a factor of e."
    return setting(10.0, meaning, NOT_NEGATIVE, by_lane=True, needs=("input_type", "coloured"))


@dataclass(frozen=True)
class Map(Problem):
    """A map of values in [0, 1]. Its first fields are the parameters that its `rule` takes.

    ``"coloured"`` input is a normal AR(1) process, passed through its distribution function. So it
    is uniform whatever its `correlation_time`, and at 0 it is as ``"uniform"``.
    """

    published: ClassVar[Mapping[str, Any]] = {
        "hidden_size": 3,
        "hidden_layers": 2,
        "activation": "tanh",
        "bias": "shared",
        "init": "uniform",
        "init_scale": 0.05,
        "dtype": "float64",
        "batch_size": 1,
        "learning_rate": 0.05,
        "steps": 200_000,
        "record_every": 500,
    }
    output_bias = False
    seeded = False
    has_lane_stream = True
    inputs: ClassVar[int] = 1  # how many past values the rule takes
    may_escape: ClassVar[bool] = True  # whether some allowed parameters send an orbit to infinity

    @staticmethod
    def rule(*values: Any) -> Any:
        """Return the next value from the parameters and the past values, traced or in NumPy."""
        raise NotImplementedError

    @property
    def parameters(self) -> dict[str, float]:
        own = self.settings
        return {name: own[name] for name in own if name not in ("input_type", "correlation_time")}

    @property
    def follows_orbit(self) -> bool:
        return self.settings["input_type"] not in NOISES

    def sizes(self) -> tuple[int, int]:
        return self.inputs, 1

    def lane_stream(self, lanes: int) -> LaneStream:
        return _MapStream(self, lanes)

    @property
    def process(self) -> Process:
        """How the examples are made, before any reordering."""
        noises = {"uniform": processes.uniform_noise, "coloured": processes.coloured_noise}
        draw = noises.get(self.settings["input_type"], self.draw_orbit)
        return Process(self.rule, len(self.parameters), self.inputs, draw)

    draw_orbit = staticmethod(processes.orbit)

    def start_orbits(self, variables: np.ndarray, keys: np.ndarray) -> None:
        """Set the past values among the `variables` of a process to points on the attractor."""
        variables[-self.inputs :] = 0.45 + 0.1 * uniform(keys, np.arange(self.inputs)[:, None])
        unused = aligned(_TRANSIENT, self.inputs + 1, len(keys))
        write_examples((self.process, len(keys)), variables, keys, 0, _TRANSIENT, unused)

    def test_set(self, seed: int) -> Examples:
        """An even grid for noise, or evenly spaced quantiles of the orbit of seed 0."""
        if self.follows_orbit:
            return self._examples(self._orbit_summary().quantiles)
        return self.even_grid()

    def even_grid(self) -> Examples:
        side = round(_SAMPLE_SIZE ** (1 / self.inputs))
        grid = np.indices([side] * self.inputs).reshape(self.inputs, -1).T
        return self._examples((grid + 0.5) / side)

    def check(self, network: Network) -> None:
        super().check(network)
        may_escape = self.may_escape and self.follows_orbit
        if may_escape and not np.isfinite(self._orbit_summary().quantiles).all():
            raise ValueError(f"{self._orbit_name()} escapes to infinity; choose other values.")

    def warning(self, network: Network) -> str | None:
        if self.follows_orbit and (count := self._orbit_summary().n_late_values) <= SHORT_CYCLE:
            return collapse(self._orbit_name(), count)
        return None

    def _examples(self, inputs: np.ndarray) -> Examples:
        return Examples(inputs, self.rule(*self.parameters.values(), *inputs.T)[:, None])

    def _orbit_name(self) -> str:
        values = ", ".join(f"{name}={value:.14g}" for name, value in self.parameters.items())
        return f"At {values} the orbit"

    def _orbit_summary(self) -> _OrbitSummary:
        return _orbit_summary(type(self)(**self.parameters))


@functools.lru_cache(maxsize=2**14)
def _orbit_summary(problem: Map) -> _OrbitSummary:
    lanes = register_width()
    stream = problem.lane_stream(lanes)
    table, _ = stream.block(stream.start([problem] * lanes, np.zeros(lanes, int)), 0)
    orbit = table[:, :-1, 0]
    with np.errstate(all="ignore"):  # It may have escaped.
        late_values = np.unique(orbit[-16 * SHORT_CYCLE :, -1].round(9))
    quantiles = orbit[np.argsort(orbit[:, -1])[spread_ranks(BLOCK, _SAMPLE_SIZE)]]
    return _OrbitSummary(quantiles, len(late_values))


class _MapStream(LaneStream):
    shared = False

    def __init__(self, problem: Map, lanes: int) -> None:
        self._problem, self._lanes = problem, lanes
        self._input_type = problem.settings["input_type"]
        if self._input_type not in ("shuffled", "reversed"):
            self.process = problem.process

    def start(self, problems: Sequence[Any], seeds: np.ndarray) -> Lanes:
        problem, count = self._problem, len(self._problem.parameters)
        keys = stream_keys(seeds, Purpose.ORBIT if problem.follows_orbit else Purpose.UNIFORM)
        variables = np.zeros((count + 1 + problem.inputs, len(seeds)))  # as `Process` lists them
        variables[:count] = [
            [getattr(one, name) for one in problems] for name in problem.parameters
        ]
        if problem.follows_orbit:
            problem.start_orbits(variables, keys)
        elif self._input_type == "coloured":
            times = [one.correlation_time for one in problems]
            variables[count] = [math.exp(-1 / time) if time else 0.0 for time in times]
            variables[count + 1 :] = normals(keys, np.array(2**62))
        return {"variables": variables, "keys": keys}

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        kernel, table = (self._problem.process, self._lanes), self._table
        write_examples(kernel, lanes["variables"], lanes["keys"], number * BLOCK, BLOCK, table)
        if self._input_type == "shuffled":
            return table, _block_shuffle(number)
        return table, BLOCK - 1 - IN_ORDER if self._input_type == "reversed" else IN_ORDER

    @functools.cached_property
    def _table(self) -> np.ndarray:
        return aligned(BLOCK, self._problem.inputs + 1, self._lanes)


@functools.lru_cache(maxsize=128)
def _block_shuffle(number: int) -> np.ndarray:
    """A new order for each block. Seeds can share it, since their orbits are independent."""
    return permutations(words(Purpose.SHUFFLE, number), BLOCK)[0][IN_ORDER]
