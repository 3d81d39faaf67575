"""Labelled times as the plain arrays of survival analysis."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis.events.times import is_delay
from plateaux.analysis.statistics.results import Cells
from plateaux.validate import require_dims


class Sample(NamedTuple):
    """Runs along the last axis."""

    duration: np.ndarray  # until it learned or was censored; inf if it diverged, NaN if missing
    event: np.ndarray  # whether it learned
    resolution: np.ndarray  # 0 unless it learned
    last_time: np.ndarray

    @property
    def n(self) -> np.ndarray:
        return (~np.isnan(self.duration)).sum(axis=-1)

    @property
    def last_event(self) -> np.ndarray:
        """When the last of the runs learned, or 0; it keeps their axis."""
        return np.max(self.duration, axis=-1, where=self.event, initial=0, keepdims=True)

    @property
    def by_first_record(self) -> np.ndarray:
        """How many of the runs had learned by their first record."""
        return np.sum((self.resolution > 0) & (self.duration <= self.resolution), axis=-1)

    def select(self, index: Any) -> "Sample":
        return Sample(*(array[index] for array in self))

    def reshape(self, *shape: int) -> "Sample":
        return Sample(*(array.reshape(shape) for array in self))

    def without(self, runs: np.ndarray) -> "Sample":
        """Return the sample with these runs missing."""
        duration, event = np.where(runs, np.nan, self.duration), self.event & ~runs
        return Sample(duration, event, np.where(event, self.resolution, 0), self.last_time)


def sample_of(times: xr.Dataset, *core: str) -> tuple[Cells, Sample]:
    """Lay out the result of `as_times` with one cell in each row and `core` last."""
    cells, sample = recorded_sample(times, *core)
    if not is_delay(times):
        return cells, sample
    if negative := np.count_nonzero(sample.event & (sample.duration < 0)):
        raise ValueError(
            f"{negative:,} of the delays are negative, so they have no ratio or logarithm; use "
            "summarize or survival, or swap the two events."
        )
    earliest, latest = delay_bounds(times, cells, sample)
    duration = np.maximum(latest.duration, 0)
    gap = np.where(sample.event, duration, 0) - np.where(sample.event, earliest.duration, 0).clip(0)
    return cells, Sample(duration, sample.event, gap, sample.last_time)


def delay_bounds(times: xr.Dataset, cells: Cells, sample: Sample) -> tuple[Sample, Sample]:
    """Return each delay at the least and at the most that the records of its two events allow."""
    before, after = (
        np.nan_to_num(cells.rows(times.variables[name]), posinf=np.inf)
        for name in ("resolution", "start_resolution")
    )
    waiting = ~sample.event & np.isfinite(sample.duration)
    unknown = waiting & np.isinf(after)  # neither event was seen
    duration = np.where(unknown, -np.inf, sample.duration)
    exact = sample._replace(resolution=np.zeros(duration.shape))
    return (
        exact._replace(duration=duration - np.where(sample.event, before, 0)),
        exact._replace(duration=duration + np.where(sample.event, after, 0)),
    )


def recorded_sample(times: xr.Dataset, *core: str) -> tuple[Cells, Sample]:
    """As `sample_of`, but delays are left as they were recorded, and may be negative."""
    if len(set(core)) < len(core):
        raise ValueError(f"by={core[0]!r} is the dimension of the runs; name a setting instead.")
    array = times["critical_time"]
    require_dims(array, *core)
    cells = Cells(array, *core)
    time, last, resolution = (
        cells.rows(times.variables[name]).astype(float, copy=False)
        for name in ("critical_time", "last_time", "resolution")
    )
    event, never = np.isfinite(time), np.isinf(time)
    if (unknown := never & ~np.isfinite(last)).any():
        last = np.where(unknown, _longest(time, last), last)
    diverged = has_status(cells.rows(times.variables["status"]), "diverged")
    duration = np.where(never & ~diverged, last, time)
    return cells, Sample(duration, event, np.where(event & (resolution > 0), resolution, 0), last)


def has_status(statuses: np.ndarray, status: str) -> np.ndarray:
    """Text is slow to compare, and the first letter tells all statuses apart."""
    return statuses.astype("U1").view(np.uint32) == ord(status[0])


def _longest(*arrays: np.ndarray) -> float:
    return max(np.max(array, where=np.isfinite(array), initial=0) for array in arrays)
