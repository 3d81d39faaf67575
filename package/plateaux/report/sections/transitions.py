"""Look at any variable around each run's own transition, at a bounded cost."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from plateaux.analysis.events.alignment import align
from plateaux.analysis.events.transitions import critical_time
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.geometry.movement import record_gap
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.wording import Estimate, describe
from plateaux.report.sections.evidence import Evidence, Group
from plateaux.variables import on_time

_MOST_RUNS, _FEWEST_SEEDS, _MOST_SEEDS = 2048, 8, 256
_FEWEST_LAGS, _MOST_LAGS = 10, 100


@dataclass
class Transitions:
    """The transitions of the first seeds of `evidence`, which stand for all in figures."""

    evidence: Evidence

    @cached_property
    def seeds(self) -> slice:
        return slice(
            int(np.clip(_MOST_RUNS // self.evidence.n_runs.size, _FEWEST_SEEDS, _MOST_SEEDS))
        )

    @cached_property
    def runs(self) -> xr.Dataset:
        return self.evidence.runs.isel(seed=self.seeds)

    @cached_property
    def times(self) -> xr.DataArray:
        """The time of each run that left a plateau, and NaN for the others."""
        times = self.evidence.overview.own_times.isel(seed=self.seeds)
        if self.evidence.overview.of_convergence and "loss" in self.runs:
            times = critical_time(self.runs["loss"])
        return times["critical_time"].where(times["status"] == "learned").reset_coords(drop=True)

    @cached_property
    def found(self) -> bool:
        return bool(self.times.count())

    def groups(self, *, single: bool = False) -> list[Group]:
        """Return the panels that have a transition to show, or all if there is none."""
        among = self.times.count("seed") > 0 if self.found else None
        return self.evidence.groups(single=single, among=among)

    @property
    def scope(self) -> str:
        """Say which runs a figure or table rests on."""
        total = self.evidence.runs.sizes["seed"]
        among = f" among the first {self.seeds.stop:,} of {total:,} seeds" * (
            self.seeds.stop < total
        )
        return f"the runs with a transition{among}" if self.found else f"the runs{among}"

    @property
    def course(self) -> str:
        return "around each run's own critical time" if self.found else "through training"

    def around(self, array: xr.DataArray, group: Group, lags: int = _MOST_LAGS) -> xr.DataArray:
        """Return records of `array` on ``lag`` or, without any transition, on a thinned time."""
        array = on_time(group.of(array))
        time = np.sort(array["time"].values)
        if not self.found:
            return array.isel(time=slice(None, None, -(-len(time) // (2 * lags)))).compute()
        times = group.of(self.times)
        gap = record_gap(array)
        # Half of the earliest median shows the plateau, and keeps the start-up out of view.
        usual = float(self.median(times)["estimate"].min())
        reach = max(usual / 2, _FEWEST_LAGS * gap)
        step = gap * np.ceil(reach / gap / lags)
        # Starting from a record, whole gaps land on records, so that nothing is interpolated.
        return align(array, _snapped(times, time), before=reach, after=reach, step=step)

    def median(self, array: xr.DataArray) -> xr.Dataset:
        return estimate(array, "median", confidence_level=self.evidence.overview.confidence_level)


def _snapped(times: xr.DataArray, records: np.ndarray) -> xr.DataArray:
    """Move each time to the first record at or after it."""
    index = np.searchsorted(records, times.fillna(0).values).clip(max=len(records) - 1)
    return times.copy(data=records[index].astype(float)).where(times.notnull())


def spread(result: xr.Dataset, unit: str = "") -> str:
    """Word one estimate with its interval, or the range of several conditions' estimates."""
    values = result["estimate"]
    if values.count() != 1 or result["n_runs"].max() == 1:
        return say.span(values, unit)
    text = describe(next(say.cells(result, values.notnull()))[1])
    return Estimate(text.value + unit, text.interval) if isinstance(text, Estimate) else text
