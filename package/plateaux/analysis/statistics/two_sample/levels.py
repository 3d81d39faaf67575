"""Labelled times as the levels of one setting, ready to be set against each other."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis.events.levels import ends_worse
from plateaux.analysis.events.times import seeds_pair
from plateaux.analysis.statistics.sample import Sample, sample_of
from plateaux.analysis.statistics.two_sample.two_arms import TwoArms
from plateaux.validate import as_names, require_choice

_BATCH = 100_000  # runs that are compared at once


class Arms:
    """The runs of `times` as (row, cell, level, seed).

    Levels lie along `by`, cells along `across`, and rows along all other dimensions.
    """

    def __init__(
        self, times: xr.Dataset, by: str, across: str | Sequence[str] | None, dim: str
    ) -> None:
        self.across = list(dict.fromkeys(as_names(across))) if across is not None else []
        if taken := {by, dim} & set(self.across):
            raise ValueError(
                f"across={min(taken)!r} is what is compared or holds the runs; name other settings."
            )
        self.times, self.by, self.dim = times, by, dim
        self.cells, sample = sample_of(times, *self.across, by, dim)
        self.labels = times[by].values.tolist()
        if len(self.labels) < 2 or len(set(self.labels)) < len(self.labels):
            raise ValueError(
                f"by={by!r} has the levels {self.labels}; two or more distinct ones are needed."
            )
        rows, *_, levels, seeds = sample.duration.shape
        self.sample = sample.reshape(rows, -1, levels, seeds)
        self.labelled = seeds_pair(times, dim)

    def position(self, baseline: Any) -> int:
        """Return the place of a label among the levels; None means the first."""
        if baseline is None:
            return 0
        require_choice(baseline, "baseline", self.labels)
        return self.labels.index(baseline)

    def meets(self, base: int) -> np.ndarray:
        """Say for each row and level whether some cell has runs of it and of the level `base`."""
        has_runs = self.sample.n > 0
        return (has_runs & has_runs[..., [base]]).sum(axis=1) > 0

    def falls_short(self, times: xr.Dataset, other: xr.Dataset) -> np.ndarray:
        """Return `ends_worse` of two parts of the times as (row, cell, level)."""
        shape = self.sample.n.shape
        if "final_level" not in times:
            return np.zeros(shape, bool)
        sizes = self.cells.sizes | {key: self.times.sizes[key] for key in (*self.across, self.by)}
        return ends_worse(times, other, self.dim).variable.set_dims(sizes).values.reshape(shape)

    def against(
        self, base: int, wanted: np.ndarray, alpha: float
    ) -> Iterator[tuple[tuple[np.ndarray, np.ndarray], TwoArms]]:
        """Set the `wanted` rows and levels against the level `base`, and yield them in batches."""
        rows, levels = np.nonzero(wanted & self.meets(base) & (np.arange(len(self.labels)) != base))
        if not rows.size:
            return
        mine, theirs = self.times, self.times.isel({self.by: base}, drop=True)
        worse = np.stack([self.falls_short(mine, theirs), self.falls_short(theirs, mine)], axis=-1)
        size = max(_BATCH // (2 * self.sample.duration[0, :, 0].size), 1)
        for start in range(0, len(rows), size):
            row, level = rows[start : start + size], levels[start : start + size]
            pair = Sample(
                *(np.stack([a[row, :, level], a[row, :, base]], axis=2) for a in self.sample)
            )
            yield (row, level), TwoArms(pair, worse[row, :, level], self.labelled, alpha)
