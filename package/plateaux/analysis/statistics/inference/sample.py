"""Labelled times as the plain arrays of survival analysis."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis.statistics.inference.results import Cells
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

    def select(self, index: Any) -> "Sample":
        return Sample(*(array[index] for array in self))


def sample_of(times: xr.Dataset, *core: str) -> tuple[Cells, Sample]:
    """Lay out the result of `as_times` with one cell in each row and `core` last."""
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
    duration = np.where(never & (cells.rows(times.variables["status"]) != "diverged"), last, time)
    return cells, Sample(duration, event, np.where(event & (resolution > 0), resolution, 0), last)


def _longest(*arrays: np.ndarray) -> float:
    return max(np.max(array, where=np.isfinite(array), initial=0) for array in arrays)
