"""What a network is taught: the tent map, a user's series, or a table of patterns."""

import abc
import functools
import re
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import xarray as xr

from plateaux.kernels.architecture import Architecture
from plateaux.simulation import feeds
from plateaux.simulation.checks import finite_array
from plateaux.simulation.networks import MOST_UNITS, architecture_of

Settings = Mapping[str, Any]

SAMPLE_SIZE = 256
_SHORT_CYCLE = 64
_MOST_PARITY_BITS = 16
_OUTPUT_RANGES = {"logistic": (0, 1), "tanh": (-1, 1), "linear": (-np.inf, np.inf)}


class Lesson(abc.ABC):
    """The examples of a study. Its methods take the settings of one condition."""

    source: ClassVar[str]
    dimensions: ClassVar[tuple[str, ...]]  # settings that are dimensions even with one value
    input_types: ClassVar[tuple[str, ...]] = ()
    in_epochs: ClassVar[bool] = False

    @abc.abstractmethod
    def architecture(self, settings: Settings) -> Architecture: ...

    @abc.abstractmethod
    def feed(self, settings: Settings, lanes: int) -> feeds.Feed: ...

    @abc.abstractmethod
    def sample(self, settings: Settings) -> np.ndarray:
        """Return the fixed rows of inputs and targets that a trained network is judged on."""

    @abc.abstractmethod
    def doubt(self, settings: Settings) -> str | None:
        """Return why these settings may not do what the user thinks, if there is a reason."""

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        """Return what a result must hold so that `lesson_of` can rebuild the lesson."""
        return {}

    def chance_loss(self, settings: Settings) -> float:
        targets = self.sample(settings)[:, self.architecture(settings).sizes[0] :]
        return float(targets.var(axis=0).sum() / 2)

    def warn(self, conditions: list[dict[str, Any]]) -> None:
        for doubt in dict.fromkeys(filter(None, map(self.doubt, conditions))):
            warnings.warn(doubt, stacklevel=7)


class TentMap(Lesson):
    source = "simulate"
    dimensions = ("r", "input_type", "hidden_size")
    input_types = ("tent", "uniform", "shuffled", "reversed")

    def architecture(self, settings: Settings) -> Architecture:
        return architecture_of(settings, 1, 1, output_bias=False)

    def feed(self, settings: Settings, lanes: int) -> feeds.Feed:
        return feeds.TentFeed(settings["input_type"], lanes)

    @staticmethod
    def target(r: Any, x: Any) -> Any:
        return r * np.minimum(x, 1 - x)

    def sample(self, settings: Settings) -> np.ndarray:
        """The centres of equally likely slices of the input's density."""
        x = (np.arange(SAMPLE_SIZE) + 0.5) / SAMPLE_SIZE
        if settings["input_type"] != "uniform" and settings["r"] < 2:
            x = _orbit_summary(settings["r"])[0]
        return np.column_stack([x, self.target(settings["r"], x)])

    def doubt(self, settings: Settings) -> str | None:
        if settings["input_type"] == "uniform":
            return None
        return _collapse(f"At r={settings['r']:g} the orbit", _orbit_summary(settings["r"])[1])


@functools.lru_cache(maxsize=4096)
def _orbit_summary(r: float) -> tuple[np.ndarray, int]:
    """Return evenly spaced quantiles of seed 0's orbit, and how many values it ends up visiting."""
    orbit = feeds.first_orbit_block(r)
    ranks = (2 * np.arange(SAMPLE_SIZE) + 1) * len(orbit) // (2 * SAMPLE_SIZE)
    return np.sort(orbit)[ranks], _late_values(orbit) if r >= 1 else 1


def _late_values(series: np.ndarray) -> int:
    return len(np.unique(series[-16 * _SHORT_CYCLE :].round(9)))


def _collapse(subject: str, distinct: int) -> str | None:
    if distinct > _SHORT_CYCLE:
        return None
    end = "a point" if distinct == 1 else f"a cycle of {distinct} values"
    return f"{subject} collapses to {end}, so the network sees little of the map."


class Series(Lesson):
    source = "simulate_series"
    dimensions = ("input_type", "hidden_size")
    input_types = ("ordered", "shuffled", "reversed")

    def __init__(self, series: Any) -> None:
        self.series = np.atleast_1d(finite_array("series", series).squeeze())
        if self.series.ndim != 1:
            raise ValueError(f"series has the shape {self.series.shape}; give a single column.")
        if not np.ptp(self.series):
            raise ValueError("series never changes, so there is nothing to learn; give another.")

    def architecture(self, settings: Settings) -> Architecture:
        if settings["embedding"] >= len(self.series):
            raise ValueError(
                f"embedding={settings['embedding']} needs more than the series' "
                f"{len(self.series)} values; lower it, or give a longer series."
            )
        return architecture_of(settings, settings["embedding"], 1, output_bias=False)

    def feed(self, settings: Settings, lanes: int) -> feeds.Feed:
        values, columns = self._scaled(settings), settings["embedding"] + 1
        if settings["input_type"] == "shuffled":
            return feeds.ShuffledSeriesFeed(values, columns, lanes)
        return feeds.SeriesFeed(values, columns, backwards=settings["input_type"] == "reversed")

    def sample(self, settings: Settings) -> np.ndarray:
        """All examples, or of a long series those at evenly spaced ranks of the target."""
        rows = np.lib.stride_tricks.sliding_window_view(
            self._scaled(settings), settings["embedding"] + 1
        )
        if len(rows) <= 4 * SAMPLE_SIZE:
            return rows.copy()
        ranks = (2 * np.arange(4 * SAMPLE_SIZE) + 1) * len(rows) // (8 * SAMPLE_SIZE)
        return rows[np.argsort(rows[:, -1], kind="stable")[ranks]]

    def doubt(self, settings: Settings) -> str | None:
        late = self._scaled(settings)[-4 * _SHORT_CYCLE :].round(9)
        periods = range(1, min(_SHORT_CYCLE, len(late) // 4) + 1)
        period = next((p for p in periods if np.array_equal(late[p:], late[:-p])), None)
        return _collapse("The series", period) if period else None

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        return {"series": ("sample", self.series)}

    def _scaled(self, settings: Settings) -> np.ndarray:
        if settings["scale"] == "none":
            return self.series
        return (self.series - self.series.min()) / np.ptp(self.series)


class Patterns(Lesson):
    source = "simulate_patterns"
    dimensions = ("hidden_size",)
    in_epochs = True

    def __init__(self, patterns: Any) -> None:
        if isinstance(patterns, str):
            patterns = _parity(patterns)
        if not isinstance(patterns, tuple | list) or len(patterns) != 2:
            raise ValueError('patterns must be "xor", "parity3" and so on, or (inputs, targets).')
        self.inputs, self.targets = map(_table, ("inputs", "targets"), patterns)
        if len(self.inputs) != len(self.targets):
            raise ValueError(
                f"There are {len(self.inputs)} rows of inputs but {len(self.targets)} of targets; "
                "give one row of each for every pattern."
            )

    @property
    def name(self) -> str | None:
        """The name that stands for this table, if it has one."""
        bits = self.inputs.shape[1]
        if bits > _MOST_PARITY_BITS or len(self.inputs) != 2**bits:
            return None
        name = "xor" if bits == 2 else f"parity{bits}"
        return name if np.array_equal(Patterns(name).sample({}), self.sample({})) else None

    def architecture(self, settings: Settings) -> Architecture:
        sizes = self.inputs.shape[1], self.targets.shape[1]
        return architecture_of(settings, *sizes, output_bias=True)

    def feed(self, settings: Settings, lanes: int) -> feeds.Feed:
        return feeds.PatternFeed(self.sample(settings))

    def sample(self, settings: Settings) -> np.ndarray:
        return np.hstack([self.inputs, self.targets])

    def doubt(self, settings: Settings) -> str | None:
        name = self.architecture(settings).activations[-1]
        low, high = _OUTPUT_RANGES[name]
        if low <= self.targets.min() and self.targets.max() <= high:
            return None
        return (
            f"{name} outputs lie in [{low}, {high}] and cannot reach every target; "
            'rescale the targets, or set output_activation="linear".'
        )

    def variables(self) -> dict[str, tuple[Any, np.ndarray]]:
        return {
            "pattern_inputs": (("pattern", "input_unit"), self.inputs),
            "pattern_targets": (("pattern", "output_unit"), self.targets),
        }


def _parity(name: str) -> tuple[np.ndarray, np.ndarray]:
    match = re.fullmatch(r"xor|parity[-_ ]?(\d{1,2})", name.lower())
    bits = int(match[1] or 2) if match else 0
    if not 1 <= bits <= _MOST_PARITY_BITS:
        raise ValueError(
            f'patterns={name!r} is unknown; choose "xor", "parity1" to '
            f'"parity{_MOST_PARITY_BITS}", or give (inputs, targets).'
        )
    inputs = np.array(list(np.ndindex(*[2] * bits)))
    return inputs, inputs.sum(axis=1) % 2


def _table(name: str, given: Any) -> np.ndarray:
    array = finite_array(name, given)
    if array.ndim not in (1, 2) or array.size // len(array) > MOST_UNITS:
        raise ValueError(
            f"{name} has the shape {array.shape}; give one row for each pattern, "
            f"with at most {MOST_UNITS} columns."
        )
    return array.reshape(len(array), -1)


def lesson_of(runs: xr.Dataset) -> Lesson:
    """Rebuild the lesson that simulated `runs` were taught."""
    if not isinstance(runs, xr.Dataset):
        raise TypeError(f"Expected the Dataset of a simulation, not {type(runs).__name__}.")
    source = runs.attrs.get("source")
    if source == TentMap.source:
        return TentMap()
    if source == Series.source and "series" in runs:
        return Series(runs["series"])
    if source == Patterns.source and "pattern_inputs" in runs and "pattern_targets" in runs:
        return Patterns(
            [runs[f"pattern_{x}"].transpose("pattern", ...) for x in ("inputs", "targets")]
        )
    raise ValueError(
        "This data does not say which network it comes from. Pass a result of simulate, "
        "simulate_series or simulate_patterns, with its attributes and its series or patterns."
    )
