"""What the other curves of a log add to the one that is judged."""

from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis.events.clocks import find_clock, names_a_count, on_clock
from plateaux.analysis.events.coherence_peaks import window_name
from plateaux.analysis.events.transitions import critical_time
from plateaux.analysis.statistics.precursors import precursors
from plateaux.analysis.statistics.survival import summarize
from plateaux.variables.metrics import kind_of, training_twin

_MOST_MEASURES = 24
_MOST_RUNS, _FEWEST_SEEDS = 512, 8  # Later seeds add little power, and must be read.
_AT_ONCE = 0.1  # of another condition's wait: a level passed sooner is part of the opening fall
_UNEVEN = 1.2  # the ratio of two conditions' tokens a step from which the unit matters
_FEWEST_LEARNERS = 6  # Fewer cannot be put in an order that is beyond chance.


def training_times(runs: xr.Dataset, times: xr.Dataset, rule: dict[str, Any]) -> xr.Dataset:
    """Time the training curve that goes with held-out `times`, if there is one."""
    metric = times.attrs["metric"]
    twin = training_twin(runs, metric)
    if twin is None or set(runs[twin].dims) != set(runs[metric].dims):
        return xr.Dataset()
    if rule.get("all_transitions") or np.ndim(rule.get("threshold", 0)):
        return xr.Dataset()
    if kind_of(twin) != kind_of(metric):  # A level of accuracy means nothing to a loss.
        rule = {name: rule[name] for name in ("clock", "transition") if name in rule}
        return critical_time(runs[twin], **rule)
    found = critical_time(runs[twin], **rule)
    if "level_after" not in found:
        return found
    # Noise can hide the last stage of a training curve. An earlier one, which stops short of the
    # level at which the held-out curve is timed, would make a delay where there is none.
    sign = 1 if times.attrs["direction"] == "up" else -1
    halfway = (times["level_before"].variable + times["level_after"].variable) / 2
    unknown = sign * found["level_after"].variable < sign * halfway
    return found.assign(
        critical_time=found["critical_time"].where(~unknown),
        status=found["status"].where(~unknown, "missing"),
    )


def unlike_stages(
    runs: xr.Dataset, times: xr.Dataset, rule: dict[str, Any], level: float
) -> xr.Dataset:
    """If one condition's transition starts where another's is half over, time both at that level.

    Return the summary of the two, the one with the earlier stage first, and their `level_before`.
    """
    dims = [dim for dim, size in times["critical_time"].sizes.items() if size > 1 and dim != "seed"]
    if "level_before" not in times or len(dims) != 1 or rule.get("all_transitions"):
        return xr.Dataset()
    levels = times[["level_before", "level_after"]].where(times["status"] == "learned")
    levels = (levels.sum("seed", min_count=1) / levels.count("seed")).squeeze()
    if levels["level_before"].count() < 2:
        return xr.Dataset()
    direction, (by,) = times.attrs["direction"], dims
    sign = 1 if direction == "up" else -1
    before, after = (sign * levels[name].values for name in ("level_before", "level_after"))
    pair = [int(np.nanargmin(before)), int(np.nanargmax(before))]
    halfway = (before[pair[0]] + after[pair[0]]) / 2
    if not before[pair[1]] > halfway:
        return xr.Dataset()
    threshold = float(f"{sign * halfway:.3g}")
    curves = runs[times.attrs["metric"]].isel({by: pair})
    found = critical_time(curves, threshold=threshold, direction=direction, clock=rule.get("clock"))
    summary = summarize(found, confidence_level=level).squeeze()
    early, late = summary["median_time"].values
    if not late > _AT_ONCE * early:  # It has no earlier stage, only a plateau at another height.
        return xr.Dataset()
    return summary.assign(level_before=(by, sign * before[pair]))


def on_uneven_clock(runs: xr.Dataset, times: xr.Dataset) -> xr.Dataset:
    """Give `times` on a logged count, such as tokens, of which conditions take unequal steps."""
    for name in filter(names_a_count, map(str, runs.data_vars)):
        try:
            clocked = on_clock(times, find_clock(runs, name))
        except ValueError:  # It is no running total after all.
            continue
        rates = (clocked["last_time"] / times["last_time"]).max("seed")
        if rates.max() > _UNEVEN * rates.min():
            return clocked.assign_attrs(clock=name)
    return xr.Dataset()


def other_measures(runs: xr.Dataset, metric: str) -> list[str]:
    """Return the numeric curves that are logged for the same runs as `metric`."""
    return [
        str(name)
        for name, curves in runs.data_vars.items()
        if name != metric
        and not names_a_count(str(name))
        and curves.dtype.kind in "iuf"
        and set(curves.dims) - {window_name(runs)} == set(runs[metric].dims)
    ]


def find_precursors(runs: xr.Dataset, times: xr.Dataset, level: float) -> xr.Dataset:
    """Ask which other measures foretell `times`, with all conditions pooled."""
    metric, critical = times.attrs["metric"], times["critical_time"]
    names = other_measures(runs, metric)[:_MOST_MEASURES]
    if not names or set(critical.dims) != set(runs[metric].dims) - {"time"}:
        return xr.Dataset()
    conditions = critical.size // critical.sizes["seed"]
    seeds = {"seed": slice(max(_MOST_RUNS // conditions, _FEWEST_SEEDS))}
    learned = (critical.isel(seeds) < np.inf).sum("seed")
    if learned.where(learned > 1).sum() < _FEWEST_LEARNERS:
        return xr.Dataset()
    across = [str(dim) for dim in learned.dims]
    return precursors(
        runs[names].isel(seeds), times.isel(seeds), across=across, confidence_level=level
    )
