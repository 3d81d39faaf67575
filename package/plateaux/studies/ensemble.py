"""Runs with their critical times, and what a curve does in each phase of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from plateaux.analysis.events.coherence_peaks import coherence_peak
from plateaux.analysis.geometry import movement
from plateaux.simulation.inspection.learned_maps import learned_map
from plateaux.simulation.simulate import simulate
from plateaux.studies.design import WINDOW
from plateaux.variables import on_time

_MAP_POINTS = 32


@dataclass(frozen=True)
class Ensemble:
    """Each measure is one number a run, and NaN for a run that has no transition."""

    runs: xr.Dataset
    times: xr.Dataset

    @property
    def critical(self) -> xr.DataArray:
        return self.times["critical_time"].where(np.isfinite)

    def on_plateau(self, curve: xr.DataArray) -> xr.DataArray:
        return movement.on_plateau(curve, self.critical)

    def at_critical_time(self, curve: xr.DataArray) -> xr.DataArray:
        return movement.at_critical_time(curve, self.critical)

    def at_share_of_wait(self, curve: xr.DataArray, share: float) -> xr.DataArray:
        return movement.at_critical_time(curve, share * self.critical)

    def growth(self, curve: xr.DataArray) -> xr.DataArray:
        return self.at_critical_time(curve) / self.on_plateau(curve)

    def displacement(self) -> xr.DataArray:
        """Return the net movement a step, over the paper's window."""
        return movement.displacement(movement.displacement_sources(self.runs, WINDOW))

    def peaks_in_transition(self, coherence: xr.DataArray) -> xr.DataArray:
        """Tell whether the most coherent window of the whole run overlaps its transition."""
        return self._overlaps(coherence_peak(coherence)["peak_time"]).where(self.critical.notnull())

    def at_edge(self, curve: xr.DataArray, side: int) -> xr.DataArray:
        """Take the last record before the transition (`side` −1), or the first after it (1)."""
        gap = side * (curve["time"] - self.critical) - self.times["width"] / 2
        gap = gap.where(gap >= 0)
        return curve.where(gap == gap.min("time")).mean("time")

    def transition_peak(self) -> xr.DataArray:
        """Return the highest coherence among the windows that overlap the transition."""
        coherence = self.runs["coherence"]
        centre = coherence["time"] - coherence["window"] / 2
        return coherence.where(self._overlaps(centre)).max("time")

    def _overlaps(self, centre: xr.DataArray) -> xr.DataArray:
        return abs(centre - self.critical) <= (self.times["width"] + centre["window"]) / 2

    def maps(self) -> xr.DataArray:
        """Return the learned maps over time, at evenly spaced quantiles of the input."""
        x = np.nanquantile(self.runs["input"], (np.arange(_MAP_POINTS) + 0.5) / _MAP_POINTS)
        return on_time(learned_map(self.runs, "all", x=x))

    def dimensions(self, lags: Sequence[int]) -> xr.DataArray:
        """Count the directions in which the steps spread, `lags` after the critical time.

        That is the participation ratio (Σλ)² / Σλ² of the second moments of single steps, over the
        window that ends at the lag. Single steps are not kept, so each window is trained again from
        the weights at its start.
        """
        lag = xr.DataArray(list(lags), {"lag": list(lags)})
        start = self.critical + lag - WINDOW
        recorded = start >= self.runs["time"][0]
        recorded &= start <= self.runs["time"][-1]
        weights = self.runs["weights"].sel(time=start.fillna(0), method="nearest").drop_vars("time")
        ratios = [participation_ratio(_steps_from(weights.sel(lag=one, drop=True))) for one in lags]
        ratio = xr.concat(ratios, lag).where(recorded)
        return ratio.rename("dimensions").assign_attrs(long_name="participation ratio")


def _steps_from(weights: xr.DataArray) -> xr.DataArray:
    runs = simulate(
        weights["seed"].values.tolist(),
        WINDOW,
        r=float(weights["r"]),
        initial_weights=weights,
        record=["weights"],
        record_every=1,
        window=None,
    )
    return runs["weights"].squeeze(["r", "input_type", "hidden_size"], drop=True).diff("time")


def participation_ratio(steps: xr.DataArray) -> xr.DataArray:
    each = steps.transpose("seed", "time", "parameter").values
    moments = np.linalg.eigvalsh(each.mT @ each)
    ratio = moments.sum(axis=-1) ** 2 / (moments**2).sum(axis=-1)
    return xr.DataArray(ratio, {"seed": steps["seed"].values})


def slope(curve: xr.DataArray) -> xr.DataArray:
    """Return the slope of the straight line that best fits `curve` along ``x``."""
    x = curve["x"] - curve["x"].mean()
    return (curve * x).mean("x") / (x**2).mean()
