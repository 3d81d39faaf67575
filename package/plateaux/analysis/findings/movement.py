"""What the weights do at the transition, in sentences."""

import xarray as xr

from plateaux import formatting
from plateaux.analysis.dynamics import NEAR, Dynamics, whole
from plateaux.analysis.findings.finding import Finding, on_estimate
from plateaux.analysis.geometry.movement import OBLIQUE
from plateaux.analysis.wording import describe_all, describe_range


def of_coherence(dynamics: Dynamics) -> list[Finding]:
    """Say in how many runs the coherence peaks, where, and how high."""
    usual, estimates = {dynamics.window: dynamics.usual_window}, dynamics.peak_estimates
    peaks = whole(dynamics.peaks).sel(usual)
    if not (total := int(peaks["clear"].count())):
        return []
    clear, near = (formatting.share(peaks[name].sum(), total, "run") for name in ("clear", "near"))
    sentence = (
        f"Over T = {dynamics.usual_window:,} steps the peak of the coherence{part(peaks)} stands "
        f"clear of noise in {clear} examined"
    )
    if not peaks["clear"].sum():
        return [Finding("Coherence", f"{sentence}.")]
    peak, plateau = (whole(estimates[name]["estimate"]).sel(usual) for name in ("peak", "plateau"))
    sentence += (
        f", and lies within {NEAR:.0%} of the critical time in {near}. {_typically(peak)} it "
        f"reaches {describe_range(peak)}, against {describe_range(plateau)} on the plateau."
    )
    lower = whole(estimates["clear"]["estimate_ci"]).sel(ci_bound="lower").sortby(dynamics.window)
    if lower.sizes[dynamics.window] > 1:
        holds = ~(lower <= 0.5).any(set(lower.dims) - {dynamics.window})
        windows = [f"{one:,}" for one in lower[dynamics.window].values[holds.values]]
        sentence += (
            f" Most runs of every condition have a clear peak at T = {formatting.listed(windows)}."
            if windows
            else " At no T is the peak shown to be clear in most runs of every condition."
        )
    return [on_estimate("Coherence", sentence, whole(estimates["peak"]).sel(usual))]


def of_steps(dynamics: Dynamics) -> list[Finding]:
    """Set how much farther the weights move against how much longer single steps are."""
    moved, longer = dynamics.growth()
    if not (moved["estimate"].count() and longer["estimate"].count()):
        return []
    text = (
        f"{_typically(moved['estimate'])} the weights{part(whole(dynamics.runs))} move "
        f"{describe_all(moved, '×')} as far at the critical time as on the plateau, with single "
        f"steps {describe_all(longer, '×')} as long."
    )
    return [on_estimate("Steps", text, moved)]


def of_directions(dynamics: Dynamics) -> list[Finding]:
    """Say how many steps point across the drift."""
    before, then = dynamics.oblique_shares()
    if not (before["estimate"].count() and then["estimate"].count()):
        return []
    text = (
        f"{_typically(before['estimate'])} the share of steps that point across the drift "
        f"(|α| < {OBLIQUE}) is {describe_all(before)} on the plateau, and "
        f"{describe_all(then)} at the critical time."
    )
    return [on_estimate("Directions", text, then)]


def part(data: xr.Dataset) -> str:
    """Name the group that `whole` chose, unless it is all weights."""
    group = str(data["weight_group"].values) if "weight_group" in data.coords else "all"
    return "" if group == "all" else f" ({group})"


def _typically(medians: xr.DataArray) -> str:
    return "Depending on the condition," if medians.count() > 1 else "Typically"
