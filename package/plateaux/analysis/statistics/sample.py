"""Labelled times as the plain arrays of survival analysis."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import is_delay
from plateaux.analysis.statistics.results import Cells
from plateaux.validate import require_dims

JUST_AFTER = 1e-9  # of a gap: its start belongs to the record before


class Sample(NamedTuple):
    """Right-censored times, with the runs along the last axis.

    A run that learned did so in the gap (`duration` − `resolution`, `duration`].
    """

    duration: np.ndarray  # until it learned or was censored; inf if it diverged, NaN if missing
    event: np.ndarray  # whether it learned
    resolution: np.ndarray  # 0 unless it learned
    last_time: np.ndarray

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.duration)

    @property
    def diverged(self) -> np.ndarray:
        return np.isinf(self.duration)

    @property
    def censored(self) -> np.ndarray:
        """Whether each run was stopped before it learned."""
        return np.isfinite(self.duration) & ~self.event

    @property
    def earliest(self) -> np.ndarray:
        """The earliest time at which each run may have learned: just after the start of its gap."""
        return self.duration - self.resolution * (1 - JUST_AFTER)

    @property
    def n(self) -> np.ndarray:
        return self.present.sum(axis=-1)

    @property
    def all_levels_learn(self) -> np.ndarray:
        """Whether every level, along the last axis but one, has a run that learned."""
        return np.count_nonzero(self.event, axis=-1).min(axis=-1) > 0

    @property
    def last_event(self) -> np.ndarray:
        """When the last of the runs learned, or 0; it keeps their axis."""
        return np.max(self.duration, axis=-1, where=self.event, initial=0, keepdims=True)

    @property
    def n_left_censored(self) -> np.ndarray:
        """How many of the runs had learned by their first record."""
        return np.sum((self.resolution > 0) & (self.duration <= self.resolution), axis=-1)

    def select(self, index: Any) -> "Sample":
        return Sample(*(array[index] for array in self))

    def reshape(self, *shape: int) -> "Sample":
        return Sample(*(array.reshape(shape) for array in self))

    def without(self, runs: np.ndarray) -> "Sample":
        """Return the sample with these runs missing."""
        if not runs.any():
            return self
        duration, event = np.where(runs, np.nan, self.duration), self.event & ~runs
        return Sample(duration, event, np.where(event, self.resolution, 0), self.last_time)


def with_seed_axis(times: xr.Dataset, dim: str, settings: Collection[Hashable]) -> xr.Dataset:
    """Give the default `dim` to times that have just one run for each combination of `settings`.

    Any further dimension may hold the runs under another name, so then none is added.
    """
    dims = set(times["critical_time"].dims)
    if dim == "seed" and dim not in dims and dims and dims <= set(settings):
        return times.drop_vars(dim, errors="ignore").expand_dims(dim, -1)
    return times


def sample_of(times: xr.Dataset, *core: str) -> tuple[Cells, Sample]:
    """Lay out the result of `as_times` with one cell in each row, and the `core` dimensions last.

    A delay becomes a time whose gap holds all that the records of its two events allow.
    """
    cells, sample = recorded_sample(times, *core)
    if not is_delay(times):
        return cells, sample
    if negative := np.count_nonzero(sample.event & (sample.duration < 0)):
        raise ValueError(
            f"{negative:,} of the delays are negative, so they have no ratio or logarithm; use "
            "summarize or survival, or swap the two events."
        )
    shortest, longest = delay_bounds(times, cells, sample)
    end = np.maximum(longest.duration, 0)
    start = np.maximum(shortest.duration, 0)
    gap = np.subtract(end, start, where=sample.event, out=np.zeros(end.shape))
    return cells, Sample(end, sample.event, gap, sample.last_time)


def recorded_sample(times: xr.Dataset, *core: str) -> tuple[Cells, Sample]:
    """As `sample_of`, but delays are left as they were recorded, and may be negative."""
    if len(set(core)) < len(core):
        raise ValueError(f"by={core[0]!r} is the dimension of the runs; name a setting instead.")
    array = times["critical_time"]
    for name in core[:-1]:
        if name in array.coords and name not in array.dims and array[name].ndim:
            raise ValueError(
                f"{name!r} is no dimension, but varies along {array[name].dims[0]!r}, as in a "
                "random search; use regress, which takes such settings."
            )
    require_dims(array, *core)
    cells = Cells(array, *core)
    time, last_time, resolution = (
        cells.rows(times.variables[name]).astype(float, copy=False)
        for name in ("critical_time", "last_time", "resolution")
    )
    event, never = np.isfinite(time), np.isinf(time)
    no_horizon = never & ~np.isfinite(last_time)
    if no_horizon.any():
        longest = max(np.max(one, where=np.isfinite(one), initial=0) for one in (time, last_time))
        last_time = np.where(no_horizon, longest, last_time)
    diverged = has_status(cells.rows(times.variables["status"]), "diverged")
    duration = np.where(never & ~diverged, last_time, time)
    resolution = np.where(event & (resolution > 0), resolution, 0)
    return cells, Sample(duration, event, resolution, last_time)


def delay_bounds(times: xr.Dataset, cells: Cells, sample: Sample) -> tuple[Sample, Sample]:
    """Return each delay at the least and at the most that the records of its two events allow."""
    second_gap, first_gap = (
        np.nan_to_num(cells.rows(times.variables[name]), posinf=np.inf)
        for name in ("resolution", "start_resolution")
    )
    neither_seen = sample.censored & np.isinf(first_gap)
    duration = np.where(neither_seen, -np.inf, sample.duration)
    exact = sample._replace(resolution=np.zeros(duration.shape))
    return (
        exact._replace(duration=duration - np.where(sample.event, second_gap, 0)),
        exact._replace(duration=duration + np.where(sample.event, first_gap, 0)),
    )


def has_status(statuses: np.ndarray, status: str) -> np.ndarray:
    """Return ``statuses == status`` from the first letters, which differ and are far quicker."""
    return statuses.astype("U1", copy=False).view(np.uint32) == ord(status[0])
