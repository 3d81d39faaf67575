"""What a study records, and when."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plateaux.kernels.state import COSINE_BINS
from plateaux.simulation.settings.checks import (
    choice,
    is_list,
    number_or_text,
    several,
    values,
    whole,
)
from plateaux.simulation.settings.declaration import Part, setting

MOST_STEPS = 10**12
MOST_RECORDS = 20_000_000

_STEPS = whole(1, MOST_STEPS)
_NAMES = several(number_or_text)


def _interval(name: str, value: Any) -> int:
    if is_list(value):
        raise ValueError(f"{name} takes one value, since all runs of a study share their times.")
    return _STEPS(name, value)


def _names(name: str, given: Any) -> tuple[str, ...]:
    return () if given is None or (is_list(given) and not len(given)) else _NAMES(name, given)


def _option(default: Any, meaning: str, check: Any) -> Any:
    return setting(default, meaning, check, sweeps=False)


@dataclass(frozen=True)
class RecordSettings(Part):
    """The length of the runs, and what the user asked to be kept of them."""

    steps: int = _option(1, "The most updates in a run; epochs for patterns.", _interval)
    record_every: int = _option(1, "The steps that each record covers.", _interval)
    records_per_decade: int | None = _option(
        None, "Space the records logarithmically instead.", whole(1, 10_000)
    )
    record: tuple[str, ...] = _option((), "What is kept over time, such as weights.", _names)
    window: tuple[int, ...] | None = _option(
        None, "The numbers of steps that a coherence covers.", several(_STEPS)
    )
    weight_group: tuple[str, ...] | None = _option(
        None, "Take the coherence over all, matrices, biases, layer1 and so on.", _NAMES
    )
    weights_every: int | None = _option(None, "The steps between recorded weights.", _interval)
    cosine_window: int = _option(
        200, "The steps of drift around a direction cosine.", whole(2, 100_000)
    )


class Recording:
    """The variables that a study keeps over time, and their times.

    `usual` are kept in any case, and `optional` on request. `own` has the dimensions of those that
    the problem measures, which ``"overlaps"`` asks for together. With `from_zero`, there is a
    record before the first step.
    """

    def __init__(
        self,
        given: RecordSettings,
        *,
        usual: Sequence[str],
        optional: Sequence[str],
        own: Mapping[str, Mapping[str, int]],
        known_groups: Sequence[str],
        from_zero: bool,
    ) -> None:
        self.steps, self.every, self._given = given.steps, given.record_every, given
        self._own, self._from_zero = own, from_zero
        self.cosine_window, self.weights_every = given.cosine_window, given.weights_every
        if self.weights_every == self.every and given.records_per_decade is None:
            self.weights_every = None  # They are kept along `time`.

        self.names = _recorded_names(given, usual, optional, own)
        self.groups: tuple[str, ...] = ()
        if given.weight_group is not None:
            self.groups = values("weight_group", given.weight_group, choice(*known_groups))
        is_windowed = "coherence" in self.names or "displacement" in self.names
        self.windows = given.window or ((self.every,) if is_windowed else ())

        interval = self.steps if given.records_per_decade else self.every
        count = self.steps // min(interval, self.weights_every or interval)
        if count > MOST_RECORDS:
            raise ValueError(
                f"A run would have {count:,} records, and the limit is {MOST_RECORDS:,}; "
                "raise record_every or weights_every."
            )

    @functools.cached_property
    def times(self) -> np.ndarray:
        """The step at which each record ends."""
        if (per_decade := self._given.records_per_decade) is None:
            return self._multiples(self.every)
        powers = np.arange(math.ceil(math.log10(self.steps) * per_decade)) / per_decade
        return np.unique([0, *np.round(10.0**powers).astype(np.int64), self.steps])

    @functools.cached_property
    def weights_times(self) -> np.ndarray:
        """The steps at which the weights are needed; the last step is always among them."""
        if "weights" not in self.names:
            return self.times[-1:]
        return self.times if self.weights_every is None else self._multiples(self.weights_every)

    def _multiples(self, interval: int) -> np.ndarray:
        """The last record ends with the run, and may be shorter than the others."""
        first = 0 if self._from_zero else interval
        return np.append(np.arange(first, self.steps, interval), self.steps)

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """Each recorded variable's own dimensions."""
        windowed = ("time", "window", "weight_group") if self.groups else ("time", "window")
        special = {
            "coherence": windowed,
            "displacement": windowed,
            "direction_cosine": ("time", "cosine"),
            "weights": ("time" if self.weights_every is None else "weights_time", "parameter"),
            **{name: ("time", *sizes) for name, sizes in self._own.items()},
        }
        return {name: special.get(name, ("time",)) for name in self.names}

    @property
    def coords(self) -> dict[str, np.ndarray]:
        own = {dim: size for sizes in self._own.values() for dim, size in sizes.items()}
        coords = {
            "time": self.times,
            "weights_time": self.weights_times,
            "window": np.array(self.windows),
            "weight_group": np.array(self.groups),
            "cosine": (2 * np.arange(COSINE_BINS) + 1 - COSINE_BINS) / COSINE_BINS,
            # Layers count from 1, as in the labels of the parameters.
            **{dim: np.arange(size) + (dim == "network_layer") for dim, size in own.items()},
        }
        used = {dim for dims in self.dims.values() for dim in dims}
        return {dim: labels for dim, labels in coords.items() if dim in used}

    @property
    def sizes(self) -> dict[str, int]:
        return {dim: len(labels) for dim, labels in self.coords.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that no coordinate holds."""
        # A test loss is kept wherever there is one, so it is no choice.
        chosen = [name for name in self.names if name != "test_loss"]
        settings = {"steps": self.steps, "record_every": self.every, "record": chosen}
        if self._given.records_per_decade is not None:
            settings["records_per_decade"] = self._given.records_per_decade
        if "weights" in self.names and (self.weights_every or not self._given.records_per_decade):
            settings["weights_every"] = self.weights_every or self.every
        if "direction_cosine" in self.names:
            settings["cosine_window"] = self.cosine_window
        return settings


def _recorded_names(
    given: RecordSettings, usual: Sequence[str], optional: Sequence[str], own: Iterable[str]
) -> list[str]:
    """Return the usual variables, those asked for, and those that another setting implies."""
    recordable = list(dict.fromkeys([*usual, *optional, *own]))
    overlaps = set(own) - {"norm_by_layer"}
    names = set(usual)
    if given.record:
        known = [*recordable, "overlaps"] if overlaps else recordable
        names.update(values("record", given.record, choice(*known)))
    if "overlaps" in names:
        names.update(overlaps)
    if given.weights_every is not None:
        names.add("weights")
    if given.weight_group is not None or given.window is not None:
        names.add("coherence")
    return [name for name in recordable if name in names]
