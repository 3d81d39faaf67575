"""What a report computes from trained networks, within a few seconds.

The simulator is slow to import, and a report of logs needs none of it, so each function imports
its own part.
"""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from plateaux.analysis.dynamics import Dynamics, Positions
from plateaux.analysis.geometry.curvature import hessian_statistics
from plateaux.variables import GIVEN, is_simulated, on_time

COURSE_LAGS = 25  # on each side of the transition

_MOST_WORK = 4e9  # That of a Hessian is about parameters² × examples.
_MOST_NETWORKS = 100_000
_MOST_PATH_VALUES = 4_000_000
_MAP_TIMES = np.array([0.5, 0.95, 1, 1.1, 2])  # as multiples of the critical time


class TypicalRun(NamedTuple):
    """The `time` of the run with the median one, its `path`, and any `maps` that it computes."""

    time: xr.DataArray
    path: xr.Dataset
    maps: xr.DataArray | None


class Description(NamedTuple):
    """What simulated runs say of themselves; other runs say nothing."""

    title: str
    methods: str
    warnings: list[str]
    meanings: dict[str, str]  # of the settings


def description(runs: xr.Dataset) -> Description:
    if not is_simulated(runs):
        return Description("", "", [], {})
    from plateaux.simulation.describing import meanings, methods, title, warnings_of

    return Description(title(runs), methods(runs), warnings_of(runs), meanings(runs))


def has_networks(runs: xr.Dataset) -> bool:
    """Say whether the networks are of interest, and can still be rebuilt after any selection."""
    if not (is_simulated(runs) and {"weights", "pattern_inputs"} & set(runs)):
        return False
    from plateaux.simulation.inspection.learned_maps import learned_map

    first = runs.isel({dim: [0] for dim in runs["last_time"].dims} if "last_time" in runs else {})
    try:
        learned_map(first)
    except (KeyError, ValueError):
        return False
    return True


def affordable(runs: xr.Dataset) -> int:
    """Return how many Hessians a report may take."""
    from plateaux.simulation import describing

    size = runs.sizes["parameter"]
    work = size**2 * (describing.sample_size(runs) + size / 4)
    return min(int(_MOST_WORK / work), _MOST_NETWORKS)


def typical_run(dynamics: Dynamics, condition: Positions) -> TypicalRun:
    """Follow one run of a condition to twice its critical time."""
    from plateaux.analysis.geometry.trajectories import principal_components
    from plateaux.simulation import describing

    times = dynamics.times.isel(condition)
    order = np.argsort(times.values.ravel())  # NaN goes last.
    seed = {"seed": [int(order[max(0, int(times.count()) - 1) // 2])]}
    run, critical = dynamics.runs.isel(condition).isel(seed), times.isel(seed).item()
    weights = on_time(run["weights"])
    recorded = weights["time"].values
    weights = weights.isel(time=~(recorded > max(2 * critical, recorded.min())))
    weights = weights.isel(time=slice(None, None, math.ceil(weights.size / _MOST_PATH_VALUES)))
    maps = None
    if has_networks(dynamics.runs) and describing.draws_map(dynamics.runs):
        from plateaux.simulation.inspection.learned_maps import learned_map

        wanted = _MAP_TIMES * critical if critical >= 0 else np.linspace(0, recorded.max(), 3)
        maps = learned_map(run, np.unique(recorded[abs(recorded - wanted[:, None]).argmin(1)]))
    return TypicalRun(times.isel(seed), principal_components(weights.compute()), maps)


def final_hessians(runs: xr.Dataset, seeds: int) -> xr.Dataset:
    from plateaux.simulation.inspection.hessian import hessian

    return hessian(runs.isel(seed=slice(seeds)))


def hessian_course(dynamics: Dynamics, conditions: Positions, seeds: int) -> xr.Dataset:
    """Return the statistics of the first seeds' Hessians around their transitions."""
    from plateaux.simulation.inspection.hessian import hessian

    runs = dynamics.runs
    weights = dynamics.around(runs["weights"].isel(seed=slice(seeds)), conditions, COURSE_LAGS)
    clock = "lag" if "lag" in weights.dims else "time"
    given = runs[[name for name in GIVEN if name in runs and name != "initial_weights"]]
    hessians = hessian(given.assign(weights=weights.rename({clock: "time"})), "all")
    statistics = hessian_statistics(hessians, confidence_level=dynamics.overview.confidence_level)
    return statistics.drop_vars("relative_tolerance").rename(time=clock)
