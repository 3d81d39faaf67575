"""What the maps share: a network predicts a map's next value, from its orbit or from noise."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from plateaux.kernels.compiler import aligned, register_width, traced
from plateaux.kernels.functions import scaled_erf
from plateaux.kernels.normals import normal_pairs, normals
from plateaux.kernels.randomness import Purpose, permutations, stream_keys, uniform, word, words
from plateaux.kernels.tracing import Cell, Memory, Value, loop, smaller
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

LAST_BIT = 2.0**-53
NOISES = ("uniform", "coloured")

_SAMPLE_SIZE = 256
_TRANSIENT = 1000


def input_setting(orbit: str = "orbit") -> Any:
    """Declare `input_type`, with a name for the orbit in its own order."""
    meaning = "The map's orbit, shuffled or reversed; or uniform or coloured noise."
    names = dict.fromkeys([orbit, "orbit", "shuffled", "reversed", *NOISES])
    return setting(orbit, meaning, choice(*names))


def correlation_setting() -> Any:
    meaning = "The steps over which coloured noise loses its correlation by a factor of e."
    return setting(10.0, meaning, NOT_NEGATIVE, by_lane=True, needs=("input_type", "coloured"))


class MapKernel(NamedTuple):
    """What the kernels that write examples, as (row, column, lane), are compiled for."""

    lanes: int
    rule: Callable[..., Value]
    inputs: int
    parameters: int

    def load(self, memory: Memory, count: int) -> list[Value]:
        return [memory.load(i * self.lanes, self.lanes) for i in range(count)]

    def write(self, table: Memory, row: Value, values: list[Value]) -> None:
        for column, value in enumerate(values):
            table.store((row * len(values) + column) * self.lanes, value)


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

    def first_points(self, kernel: MapKernel, lanes: Lanes) -> np.ndarray:
        """Return each orbit's first inputs, as (input, lane), once it is on its attractor."""
        points = 0.45 + 0.1 * uniform(lanes["keys"], np.arange(self.inputs)[:, None])
        table = aligned(_TRANSIENT, self.inputs + 1, kernel.lanes)
        _orbit(kernel, lanes["parameters"], points, _TRANSIENT, table)
        return points

    def write_orbit(self, kernel: MapKernel, lanes: Lanes, start: int, table: np.ndarray) -> None:
        """Fill `table` from step `start` on, and move the lanes' `points` past it."""
        _orbit(kernel, lanes["parameters"], lanes["points"], len(table), table)

    def test_set(self, seed: int) -> Examples:
        """An even grid for noise, or evenly spaced quantiles of the orbit of seed 0."""
        if self.follows_orbit:
            return self._examples(self._orbit_summary()[0])
        return self.even_grid()

    def even_grid(self) -> Examples:
        side = round(_SAMPLE_SIZE ** (1 / self.inputs))
        grid = np.indices([side] * self.inputs).reshape(self.inputs, -1).T
        return self._examples((grid + 0.5) / side)

    def check(self, network: Network) -> None:
        super().check(network)
        if (
            self.may_escape
            and self.follows_orbit
            and not np.isfinite(self._orbit_summary()[0]).all()
        ):
            raise ValueError(f"{self._orbit_name()} escapes to infinity; choose other values.")

    def warning(self, network: Network) -> str | None:
        values = self._orbit_summary()[1] if self.follows_orbit else math.inf
        return collapse(self._orbit_name(), int(values)) if values <= SHORT_CYCLE else None

    def _examples(self, inputs: np.ndarray) -> Examples:
        return Examples(inputs, self.rule(*self.parameters.values(), *inputs.T)[:, None])

    def _orbit_name(self) -> str:
        values = ", ".join(f"{name}={value:.14g}" for name, value in self.parameters.items())
        return f"At {values} the orbit"

    def _orbit_summary(self) -> tuple[np.ndarray, int]:
        return _orbit_summary(type(self)(**self.parameters))


@functools.lru_cache(maxsize=2**14)
def _orbit_summary(problem: Map) -> tuple[np.ndarray, int]:
    """Return evenly spaced quantiles of seed 0's orbit, and how many values it ends up visiting."""
    lanes = register_width()
    stream = problem.lane_stream(lanes)
    table, _ = stream.block(stream.start([problem] * lanes, np.zeros(lanes, int)), 0)
    orbit = table[:, :-1, 0]
    with np.errstate(all="ignore"):  # It may have escaped.
        late_values = np.unique(orbit[-16 * SHORT_CYCLE :, -1].round(9))
    return orbit[np.argsort(orbit[:, -1])[spread_ranks(BLOCK, _SAMPLE_SIZE)]], len(late_values)


class _MapStream(LaneStream):
    shared = False

    def __init__(self, problem: Map, lanes: int) -> None:
        self._problem, self._input_type = problem, problem.settings["input_type"]
        self._kernel = MapKernel(lanes, problem.rule, problem.inputs, len(problem.parameters))
        self._table = aligned(BLOCK, problem.inputs + 1, lanes)

    def start(self, problems: Sequence[Any], seeds: np.ndarray) -> Lanes:
        keys = stream_keys(seeds, Purpose.ORBIT if self._problem.follows_orbit else Purpose.UNIFORM)
        values = [[getattr(one, name) for one in problems] for name in self._problem.parameters]
        lanes = {"keys": keys, "parameters": np.array(values, float)}
        if self._problem.follows_orbit:
            lanes["points"] = self._problem.first_points(self._kernel, lanes)
        elif self._input_type == "coloured":
            times = [one.correlation_time for one in problems]
            lanes["memory"] = np.array([math.exp(-1 / time) if time else 0.0 for time in times])
            lanes["points"] = np.tile(normals(keys, np.array(2**62)), (self._problem.inputs, 1))
        return lanes

    def block(self, lanes: Lanes, number: int) -> tuple[np.ndarray, np.ndarray]:
        kernel, table, start = self._kernel, self._table, number * BLOCK
        drawn = lanes["keys"], lanes["parameters"]
        if self._input_type == "uniform":
            _uniform(kernel, *drawn, start, BLOCK, table)
        elif self._input_type == "coloured":
            _coloured(kernel, *drawn, lanes["memory"], lanes["points"], start, BLOCK, table)
        else:
            self._problem.write_orbit(kernel, lanes, start, table)
        if self._input_type == "shuffled":
            return table, _block_shuffle(number)
        return table, BLOCK - 1 - IN_ORDER if self._input_type == "reversed" else IN_ORDER


@functools.lru_cache(maxsize=128)
def _block_shuffle(number: int) -> np.ndarray:
    """A new order for each block. Seeds can share it, since their orbits are independent."""
    return permutations(words(Purpose.SHUFFLE, number), BLOCK)[0][IN_ORDER]


@traced
def _orbit(
    kernel: MapKernel, parameters: Memory, points: Memory, rows: Value, table: Memory
) -> None:
    values = kernel.load(parameters, kernel.parameters)
    past = list(map(Cell, kernel.load(points, kernel.inputs)))
    for row in loop(0, rows):
        inputs = [cell.value for cell in past]
        target = kernel.rule(*values, *inputs)
        kernel.write(table, row, [*inputs, target])
        # Rounding could give exactly 1, which a map of the interval sends to 0 for ever.
        for cell, value in zip(past, [*inputs[1:], smaller(target, 1 - LAST_BIT)], strict=True):
            cell.value = value
    kernel.write(points, rows.like(0), [cell.value for cell in past])


@traced
def _uniform(
    kernel: MapKernel, keys: Memory, parameters: Memory, start: Value, rows: Value, table: Memory
) -> None:
    key, values = keys.load(0, kernel.lanes), kernel.load(parameters, kernel.parameters)
    for row in loop(0, rows):
        drawn = (word(key, start + row + i) for i in range(kernel.inputs))
        inputs = [(bits >> 11).to("float64") * LAST_BIT for bits in drawn]
        kernel.write(table, row, [*inputs, kernel.rule(*values, *inputs)])


@traced
def _coloured(
    kernel: MapKernel,
    keys: Memory,
    parameters: Memory,
    memories: Memory,
    points: Memory,
    start: Value,
    rows: Value,
    table: Memory,
) -> None:
    """``z ← ρ·z + √(1 − ρ²)·noise``, and the input is Φ(z)."""  # noqa: RUF002
    key, values = keys.load(0, kernel.lanes), kernel.load(parameters, kernel.parameters)
    memory = memories.load(0, kernel.lanes)
    renewal, past = (
        (1 - memory * memory).sqrt(),
        list(map(Cell, kernel.load(points, kernel.inputs))),
    )
    for row in loop(0, rows):
        noise = normal_pairs(word(key, start + row))[0].to("float64")
        fields = [cell.value for cell in past[1:]] + [memory.fma(past[-1].value, renewal * noise)]
        for cell, field in zip(past, fields, strict=True):
            cell.value = field
        inputs = [scaled_erf(field).fma(0.5, 0.5) for field in fields]
        kernel.write(table, row, [*inputs, kernel.rule(*values, *inputs)])
    kernel.write(points, rows.like(0), [cell.value for cell in past])
