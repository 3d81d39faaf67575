"""How the weights move around each run's own transition, at a bounded cost."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np
import xarray as xr

from plateaux.analysis.events.alignment import align
from plateaux.analysis.events.coherence_peaks import window_name
from plateaux.analysis.events.transitions import critical_time
from plateaux.analysis.geometry import movement
from plateaux.analysis.overview import Overview
from plateaux.analysis.statistics.estimation import estimate
from plateaux.variables import Labelled, on_time

NEAR = 0.1  # of the critical time

_MOST_RUNS, _FEWEST_SEEDS, _MOST_SEEDS = 2048, 8, 256
_FEWEST_LAGS, _MOST_LAGS = 10, 100
_USUAL_WINDOW = 500

Positions = Mapping[Hashable, list[int]]  # of some conditions


@dataclass
class Dynamics:
    """The first seeds of `all_runs`, which may be lazy, with the times of their `overview`."""

    all_runs: xr.Dataset
    overview: Overview

    @cached_property
    def seeds(self) -> int:
        conditions = self.overview.summary["n_runs"].size
        return int(np.clip(_MOST_RUNS // conditions, _FEWEST_SEEDS, _MOST_SEEDS))

    @cached_property
    def runs(self) -> xr.Dataset:
        return self.all_runs.isel(seed=slice(self.seeds))

    @cached_property
    def times(self) -> xr.DataArray:
        """The time of each run that left a plateau, and NaN for the others."""
        times = self.overview.own_times.isel(seed=slice(self.seeds))
        if self.overview.of_convergence and "loss" in self.runs:
            times = critical_time(self.runs["loss"])
        return times["critical_time"].where(times["status"] == "learned").reset_coords(drop=True)

    @property
    def found(self) -> bool:
        return bool(self.times.count())

    @property
    def window(self) -> str:
        """The name of the dimension of the windows."""
        return window_name(self.runs)

    @property
    def usual_window(self) -> int:
        windows = np.atleast_1d(self.runs[self.window].values)
        return int(windows[np.abs(np.log(windows / _USUAL_WINDOW)).argmin()])

    def has(self, name: str, *dims: str) -> bool:
        """Say whether the runs hold the measure `name`, and not a logged metric of that name."""
        if name not in self.runs or self.runs.sizes.get("time", 0) < 2:
            return False
        return {"time", *dims, *self.times.dims} <= {*self.runs[name].dims, *self.runs[name].coords}

    def around(self, array: xr.DataArray, where: Positions, lags: int = _MOST_LAGS) -> xr.DataArray:
        """Return records of `array` on ``lag`` or, without any transition, on a thinned time."""
        array = on_time(array.isel(where, missing_dims="ignore"))
        time = np.sort(array["time"].values)
        if not self.found:
            return array.isel(time=slice(None, None, math.ceil(len(time) / (2 * lags)))).compute()
        times, gap = self.times.isel(where), movement.record_gap(array)
        # Half of the earliest median shows the plateau, and keeps the start-up out of view.
        reach = max(float(self.median(times)["estimate"].min()) / 2, _FEWEST_LAGS * gap)
        step = gap * np.ceil(reach / gap / lags)
        # Starting from a record, whole gaps land on records, so that nothing is interpolated.
        index = np.searchsorted(time, times.fillna(0).values).clip(max=len(time) - 1)
        records = times.copy(data=time[index].astype(float)).where(times.notnull())
        return align(array, records, before=reach, after=reach, step=step)

    def median(self, array: xr.DataArray) -> xr.Dataset:
        return estimate(array, "median", confidence_level=self.overview.confidence_level)

    def course(self, array: xr.DataArray, where: Positions) -> xr.Dataset:
        """Return the median of `array` around the transition."""
        return self.median(self.around(array, where))

    @cached_property
    def coherence(self) -> xr.DataArray:
        array = self.runs["coherence"]
        return array if self.window in array.dims else array.expand_dims(self.window)

    @cached_property
    def peaks(self) -> xr.Dataset:
        """Each run's `coherence_peak`, and whether that is ``clear`` and ``near`` its time."""
        measures = xr.Dataset({"coherence": self.coherence})
        if self.has("step_size"):
            measures["step_size"] = self.runs["step_size"]
        peaks = movement.peaks_against_times(measures, self.times)
        near = abs(peaks["offset"]) <= NEAR * self.times
        return peaks.assign(near=near.where(peaks["clear"].notnull()))

    @cached_property
    def peak_estimates(self) -> dict[str, xr.Dataset]:
        """The median ``peak``, ``plateau``, ``ceiling`` and ``offset``, and the share ``clear``."""
        peaks, level = self.peaks, self.overview.confidence_level
        gap = movement.record_gap(self.coherence)
        return {
            "peak": self.median(peaks["peak_coherence"]),
            "plateau": self.median(peaks["plateau_coherence"]),
            "ceiling": self.median(peaks["noise_ceiling"]),
            "clear": estimate(peaks["clear"], "proportion", confidence_level=level),
            "offset": movement.median_offset(peaks["offset"], gap, level),
        }

    @cached_property
    def sources(self) -> xr.Dataset:
        """What gives the displacement over the usual window; empty if nothing does."""
        if not (self.has("displacement", self.window) or self.has("coherence", self.window)):
            return xr.Dataset()
        return movement.displacement_sources(whole(self.runs), self.usual_window)

    def displacement_course(self, where: Positions) -> xr.Dataset:
        return self.median(movement.displacement(self.sources.map(self.around, args=[where])))

    def growth(self) -> tuple[xr.Dataset, xr.Dataset]:
        """Return by what factor displacement and step size exceed those on the plateau."""
        # A window that is longer than a record is centred on the transition only later.
        centred = self.times + max(0, self.usual_window - movement.record_gap(self.runs)) / 2
        moved = movement.by_phase(movement.displacement, self.sources, centred)
        steps = movement.by_phase(
            itemgetter("step_size"), whole(self.runs)[["step_size"]], self.times
        )
        return self.median(moved["growth"]), self.median(steps["growth"])

    def oblique_shares(self) -> tuple[xr.Dataset, xr.Dataset]:
        """Return the share of steps across the drift on the plateau, and at the critical time."""
        counts = self.runs["direction_cosine"].to_dataset()
        phases = movement.by_phase(movement.oblique_share, counts, self.times)
        return self.median(phases["plateau"]), self.median(phases["critical"])


def whole(data: Labelled) -> Labelled:
    """Keep the measure over all weights, or else over the first group of them."""
    if "weight_group" not in data.dims:
        return data
    groups = data["weight_group"].values.tolist()
    return data.sel(weight_group="all" if "all" in groups else groups[0])
