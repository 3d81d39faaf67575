"""The sections that need the trained networks: their path, their function, and their Hessians."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.geometry.curvature import hessian_statistics
from plateaux.analysis.geometry.hessians import holds_hessians
from plateaux.plots import panel
from plateaux.report.document import Figure, Paragraph
from plateaux.report.sections import Part
from plateaux.report.sections.appendix import is_simulated
from plateaux.report.sections.evidence import Evidence, Group, panels
from plateaux.report.sections.hessians import minima
from plateaux.report.sections.transitions import Transitions
from plateaux.variables import GIVEN, on_time

# The work of a Hessian is about parameters² × examples; this much takes a few seconds.
_MOST_WORK = 4e9
_MOST_NETWORKS = 100_000
_COURSE_SEEDS, _COURSE_LAGS, _COURSE_PANELS = 16, 25, 2
_MOST_PATH_VALUES = 4_000_000


def path(transitions: Transitions) -> Part:
    """Follow one typical run: its weights and, if it learns a map, the function they compute."""
    runs, title = transitions.runs, "One run, up close"
    groups = transitions.groups(single=True)
    if "weights" not in runs or "parameter" not in runs["weights"].dims or not groups:
        return Part(title, [])
    from plateaux.analysis.geometry.trajectories import (
        principal_components,  # Numba is slow to import.
    )

    times = (
        groups[0].of(transitions.times).squeeze([d for d in transitions.times.dims if d != "seed"])
    )
    order = np.argsort(times.values)  # NaN goes last.
    seed = int(order[max(0, int(times.count()) - 1) // 2])
    run, critical = groups[0].of(runs).isel(seed=[seed]), float(times[seed])
    weights = on_time(run["weights"])
    if math.isfinite(critical):
        weights = weights.isel(
            time=(weights["time"] <= 2 * critical).values
            | (weights["time"] == weights["time"].min()).values
        )
    weights = weights.isel(time=slice(None, None, math.ceil(weights.size / _MOST_PATH_VALUES)))
    is_map = _has_networks(runs) and _draws_map(runs)
    components = principal_components(weights.compute())
    marks = groups[0].of(transitions.times).isel(seed=[seed])
    axes = [plots.weight_trajectory(components, marks, ax=panel(half=is_map))]
    typical = ", whose critical time is the median one" if math.isfinite(critical) else ""
    caption = (
        f"Seed {formatting.value(run['seed'].item())}{say.under(groups[0].labels)}"
        f"{typical}: the weights at "
        "each record in their first three principal components. Dots lie far apart where they "
        "move fast."
    )
    if is_map:
        from plateaux.simulation.learned_maps import learned_map

        recorded = on_time(run["weights"])["time"].values
        wanted = np.array([0.5, 0.95, 1, 1.1, 2]) * critical
        wanted = wanted if math.isfinite(critical) else np.array([0, 0.5, 1]) * recorded.max()
        chosen = np.unique(recorded[np.abs(recorded - wanted[:, None]).argmin(axis=1)])
        axes.append(plots.learned_map(learned_map(run, chosen), ax=panel()))
        caption += " Next to it, the function that this network computes at several steps."
    return Part(title, [Figure(axes, caption, "one-run")])


def final_curvature(evidence: Evidence) -> Part:
    """Test whether runs on patterns, and runs whose weights were recorded, end at a minimum."""
    runs, title = evidence.runs, "Are the runs at a minimum?"
    if holds_hessians(runs):
        return minima(evidence, runs, title)
    if not (_has_networks(runs) and "final_weights" in runs):
        return Part(title, [])
    from plateaux.simulation.hessian import hessian

    total = runs.sizes["seed"]
    seeds = _affordable(runs) // evidence.n_runs.size
    if not seeds:
        text = "These networks are too large or too many for a report; plateaux.hessian takes them."
        return Part(title, [Paragraph(text)])
    scope = (
        f"Hessians were taken for the first {seeds:,} of {total:,} seeds." if seeds < total else ""
    )
    return minima(evidence, hessian(runs.isel(seed=slice(seeds))), title, scope)


def curvature_course(transitions: Transitions) -> Part:
    """Show the extreme eigenvalues through the plateau and the transition."""
    runs, title, groups = transitions.runs, "Curvature through training", transitions.groups()
    if not (_has_networks(runs) and "weights" in runs and groups):
        return Part(title, [])
    from plateaux.simulation.hessian import hessian

    curves = runs.sizes.get(transitions.evidence.hue, 1)
    seeds = _affordable(runs) // (_COURSE_PANELS * curves * (2 * _COURSE_LAGS + 1))
    if not (seeds := min(seeds, _COURSE_SEEDS, runs.sizes["seed"])):
        return Part(title, [])
    given = runs[[name for name in GIVEN if name in runs and name != "initial_weights"]]
    level = transitions.evidence.overview.confidence_level

    def course(group: Group, ax: Axes) -> Axes:
        weights = transitions.around(runs["weights"].isel(seed=slice(seeds)), group, _COURSE_LAGS)
        clock = "lag" if "lag" in weights.dims else "time"
        curvature = hessian(given.assign(weights=weights.rename({clock: "time"})), "all")
        statistics = hessian_statistics(curvature, confidence_level=level).drop_vars(
            "relative_tolerance"
        )
        statistics = statistics.rename(time=clock)
        return plots.curvature(
            statistics, along=clock, ax=ax, **transitions.evidence.colours(group)
        )

    caption = (
        f"The lowest and the highest eigenvalue of the exact Hessian {transitions.course}, as "
        f"medians over the first {formatting.count(seeds, 'seed')}. Below 0 there is a way "
        f"downhill."
    )
    return Part(title, [panels(groups, course, caption, "curvature", _COURSE_PANELS)])


def _has_networks(runs: xr.Dataset) -> bool:
    """Say whether the networks are of interest, and can still be rebuilt after any selection."""
    if not (is_simulated(runs) and {"weights", "pattern_inputs"} & set(runs)):
        return False
    from plateaux.simulation.learned_maps import learned_map

    first = runs.isel({dim: [0] for dim in runs["last_time"].dims} if "last_time" in runs else {})
    try:
        learned_map(first)
    except (KeyError, ValueError):
        return False
    return True


def _draws_map(runs: xr.Dataset) -> bool:
    from plateaux.simulation.describing import draws_map  # Numba is slow to import.

    return draws_map(runs)


def _affordable(runs: xr.Dataset) -> int:
    """Return how many Hessians a report may take."""
    from plateaux.simulation.describing import sample_size  # Numba is slow to import.

    size = runs.sizes["parameter"]
    return min(int(_MOST_WORK / (size**2 * (sample_size(runs) + size / 4))), _MOST_NETWORKS)
