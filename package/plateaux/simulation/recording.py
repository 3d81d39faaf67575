"""What a study records, and when."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plateaux.kernels.training import COSINE_BINS
from plateaux.simulation.checks import choice, is_list, values, whole

MOST_STEPS = 10**12
MOST_RECORDS = 20_000_000

_STEPS = whole(1, MOST_STEPS)
_RECORDABLE = ("loss", "step_size", "coherence", "displacement", "direction_cosine", "weights")


class Recording:
    def __init__(
        self, given: Mapping[str, Any], *, in_epochs: bool, known_groups: Sequence[str]
    ) -> None:
        self.steps, self.every = _single("steps", given), _single("record_every", given)
        names = {"loss"} if in_epochs else {"loss", "step_size", "coherence"}
        recordable = _RECORDABLE if in_epochs else (*_RECORDABLE, "input")
        if given["record"] is not None and (not is_list(given["record"]) or len(given["record"])):
            names |= set(values("record", given["record"], choice(*recordable)))

        self.weights_every = self.every
        if given["weights_every"] is not None:
            self.weights_every = _single("weights_every", given)
            names.add("weights")
        self.groups: tuple[str, ...] = ()
        if given["weight_group"] is not None:
            self.groups = values("weight_group", given["weight_group"], choice(*known_groups))
            names.add("coherence")
        self.windows: tuple[int, ...] = ()
        if given["window"] is not None:
            self.windows = values("window", given["window"], _STEPS)
            names.add("coherence")
        elif names & {"coherence", "displacement"}:
            self.windows = (self.every,)
        self.cosine_window = whole(2, 100_000)("cosine_window", given["cosine_window"])
        self.names = [name for name in recordable if name in names]

        if (count := self.steps // min(self.every, self.weights_every)) > MOST_RECORDS:
            raise ValueError(
                f"A run would have {count:,} records, and the limit is {MOST_RECORDS:,}; "
                "raise record_every or weights_every."
            )

    @functools.cached_property
    def times(self) -> np.ndarray:
        return self._multiples(self.every)

    @functools.cached_property
    def weights_times(self) -> np.ndarray:
        return self._multiples(self.weights_every if "weights" in self.names else self.steps)

    def _multiples(self, interval: int) -> np.ndarray:
        """The last record ends with the run, and may be shorter than the others."""
        return np.append(np.arange(interval, self.steps, interval), self.steps)

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """Each recorded variable's own dimensions."""
        windowed = ("time", "window", "weight_group") if self.groups else ("time", "window")
        special = {
            "coherence": windowed,
            "displacement": windowed,
            "direction_cosine": ("time", "cosine"),
            "weights": (
                "time" if self.weights_every == self.every else "weights_time",
                "parameter",
            ),
        }
        return {name: special.get(name, ("time",)) for name in self.names}

    @property
    def coords(self) -> dict[str, np.ndarray]:
        coords = {
            "time": self.times,
            "weights_time": self.weights_times,
            "window": np.array(self.windows),
            "weight_group": np.array(self.groups),
            "cosine": (2 * np.arange(COSINE_BINS) + 1 - COSINE_BINS) / COSINE_BINS,
        }
        used = {dim for dims in self.dims.values() for dim in dims}
        return {dim: labels for dim, labels in coords.items() if dim in used}

    @property
    def sizes(self) -> dict[str, int]:
        return {dim: len(labels) for dim, labels in self.coords.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that no coordinate holds."""
        settings = {"steps": self.steps, "record_every": self.every, "record": self.names}
        if "weights" in self.names:
            settings["weights_every"] = self.weights_every
        if "direction_cosine" in self.names:
            settings["cosine_window"] = self.cosine_window
        return settings


def _single(name: str, given: Mapping[str, Any]) -> int:
    if is_list(given[name]):
        raise ValueError(f"{name} takes one value, since all runs of a study share their times.")
    return _STEPS(name, given[name])
