"""Labelled times as the levels of one setting, ready to be set against each other."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis.events.levels import ends_worse
from plateaux.analysis.events.times import seeds_pair
from plateaux.analysis.statistics.sample import Sample, sample_of, with_seed_axis
from plateaux.analysis.statistics.two_sample.selection import Selection, select_runs
from plateaux.validate import as_names, find_label, require_choice

_BATCH = 100_000  # runs that are compared at once


class Levels:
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
        times = with_seed_axis(times, dim, [by, *self.across])
        self.times, self.by, self.dim = times, by, dim
        self.cells, sample = sample_of(times, *self.across, by, dim)
        self.labels = times[by].values.tolist()
        if len(self.labels) < 2 or len(set(self.labels)) < len(self.labels):
            raise ValueError(
                f"by={by!r} has the levels {self.labels}; two or more distinct ones are needed."
            )
        rows, *_, levels, seeds = sample.duration.shape
        self.sample = sample.reshape(rows, -1, levels, seeds)
        self.n = self.sample.n
        self.labelled = seeds_pair(times, dim)

    def index(self, baseline: Any) -> int:
        """Return the place of a label among the levels; None means the first."""
        if baseline is None:
            return 0
        if (label := find_label(self.labels, baseline)) is None:
            require_choice(baseline, "baseline", self.labels)
        return self.labels.index(label)

    def ends_worse(self, times: xr.Dataset, other: xr.Dataset) -> np.ndarray:
        """Say, as (row, cell, level), where one part of the times ends worse than the other."""
        if "final_level" not in times:
            return np.zeros(self.n.shape, bool)
        sizes = self.cells.sizes | {key: self.times.sizes[key] for key in (*self.across, self.by)}
        worse = ends_worse(times, other, self.dim)
        return worse.variable.set_dims(sizes).values.reshape(self.n.shape)

    def against(
        self, base: int, alpha: float, wanted: np.ndarray | bool = True
    ) -> Iterator[tuple[tuple[np.ndarray, np.ndarray], Selection]]:
        """Pair the `wanted` rows and levels with the level `base`, if they share a cell with it.

        Yield batches: the rows and levels, and their runs.
        """
        base_n = self.n[..., [base]]
        most_runs = np.where((self.n > 0) & (base_n > 0), np.maximum(self.n, base_n), 0).max(axis=1)
        wanted = wanted & (most_runs > 0) & (np.arange(len(self.labels)) != base)
        if not np.any(wanted):
            return
        baseline = self.times.isel({self.by: base}, drop=True)
        worse = np.stack(
            [self.ends_worse(self.times, baseline), self.ends_worse(baseline, self.times)], axis=-1
        )
        size = max(_BATCH // (2 * self.sample.duration[0, :, 0].size), 1)
        # Comparisons with one run an arm pair their cells, and so need batches of their own.
        for alike in (most_runs == 1, most_runs > 1):
            rows, levels = np.nonzero(wanted & alike)
            for start in range(0, len(rows), size):
                row, level = rows[start : start + size], levels[start : start + size]
                arms = Sample(
                    *(np.stack([a[row, :, level], a[row, :, base]], axis=2) for a in self.sample)
                )
                yield (row, level), select_runs(arms, worse[row, :, level], self.labelled, alpha)
