"""How the weights move on the plateau and at the critical time, as one number for each run.

`critical` is an array of critical times, NaN for a run that has no transition to measure.
"""

from collections.abc import Callable

import numpy as np
import xarray as xr

from plateaux.analysis.events.coherence_peaks import coherence_peak, window_name
from plateaux.analysis.statistics.estimation import estimate
from plateaux.pieces import by_pieces
from plateaux.variables import labelled

OBLIQUE = 0.5  # Steps with a smaller direction cosine point across the drift.


def displacement_sources(runs: xr.Dataset, window: int) -> xr.Dataset:
    """Return the variables that give the `displacement` over `window`, which may be none."""
    if "displacement" in runs:
        sources = runs[["displacement"]]
    # The step size is a mean over a record and over all weights, so it fits only such a coherence.
    elif window == record_gap(runs) and np.all(runs.coords.get("weight_group", "all") == "all"):
        sources = runs[["coherence", "step_size"]]
    else:
        return xr.Dataset()
    name = window_name(sources)
    return sources.sel({name: window}) if name in sources.dims else sources


def displacement(sources: xr.Dataset) -> xr.DataArray:
    """Return the net movement a step, from `displacement_sources`."""
    if "displacement" in sources:
        return sources["displacement"]
    product = sources["coherence"] * sources["step_size"]
    return labelled(product.rename("displacement").drop_attrs(deep=False))


def oblique_share(runs: xr.Dataset) -> xr.DataArray:
    """Return the share of steps that point across the drift."""
    counts = runs["direction_cosine"]
    total = counts.sum("cosine", skipna=False)
    oblique = counts.isel(cosine=abs(counts["cosine"]) < OBLIQUE).sum("cosine", skipna=False)
    share = (oblique / total.where(total > 0)).rename("share").drop_attrs(deep=False)
    return share.assign_attrs(long_name=f"share with |α| < {OBLIQUE}")


def record_gap(data: xr.Dataset | xr.DataArray) -> float:
    """Return the usual number of steps between records."""
    time = np.sort(data["time"].values)
    return float(np.median(np.diff(time))) if len(time) > 1 else 1.0


def on_plateau(curve: xr.DataArray, critical: xr.DataArray) -> xr.DataArray:
    """Average over the middle half of the wait, clear of the start-up and of the fall."""
    return curve.where(abs(curve["time"] - critical / 2) <= critical / 4).mean("time")


def at_critical_time(curve: xr.DataArray, critical: xr.DataArray) -> xr.DataArray:
    """Average over the records that are at most one record away from the critical time."""
    time = curve["time"]
    gaps = time.copy(data=abs(np.gradient(time.values)))
    return curve.where(abs(time - critical) <= gaps).mean("time")


def by_phase(
    measure: Callable[[xr.Dataset], xr.DataArray], runs: xr.Dataset, critical: xr.DataArray
) -> xr.Dataset:
    """Return a `measure` on the ``plateau``, at the ``critical`` time, and its ``growth``.

    `runs` may be lazy; it should hold only the variables that `measure` needs.
    """

    def means(piece: xr.Dataset) -> xr.Dataset:
        curve, times = measure(piece), piece["critical_time"]
        before, then = on_plateau(curve, times), at_critical_time(curve, times)
        return xr.Dataset({"plateau": before, "critical": then, "growth": then / before})

    return by_pieces(means, runs.assign(critical_time=critical), whole=["time", "cosine"], growth=4)


def peaks_against_times(runs: xr.Dataset | xr.DataArray, critical: xr.DataArray) -> xr.Dataset:
    """Add to `coherence_peak` whether each peak is ``clear`` of noise, and its ``offset``."""
    peaks = coherence_peak(runs).where(critical.notnull())
    ceiling = peaks["noise_ceiling"]
    clear = (peaks["peak_coherence"] > ceiling).where(ceiling.notnull())
    return peaks.assign(clear=clear, offset=peaks["peak_time"] - critical)


def median_offset(offset: xr.DataArray, gap: float, confidence_level: float) -> xr.Dataset:
    """Estimate a difference of two times, each of which is known only to half a record `gap`."""
    result = estimate(offset, "median", confidence_level=confidence_level)
    outwards = xr.where(result["ci_bound"] == "lower", -gap / 2, gap / 2)
    # The limits go out to the next half record, and then by half a record for each time.
    return result.assign(estimate_ci=(np.ceil(result["estimate_ci"] / outwards) + 2) * outwards)
