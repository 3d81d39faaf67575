"""The first paper's claims about the transition: its Figures 1 to 7, and two remarks."""

from dataclasses import replace

import xarray as xr

from plateaux.analysis.geometry.movement import oblique_share
from plateaux.analysis.statistics.estimation import estimate
from plateaux.studies.design import DECADE, WINDOW
from plateaux.studies.ensemble import Ensemble
from plateaux.studies.verdicts import ALIKE, LITTLE, MOST, MUCH, Check, Claim, Effect


def median(values: xr.DataArray) -> Effect:
    return estimate(values, "median")


def abrupt_fall(ensemble: Ensemble) -> Claim:
    times = ensemble.times
    with_plateau = times["status"] == "learned"
    fall = (times["level_before"] / times["level_after"]).where(with_plateau)
    width = (times["width"] / ensemble.critical).where(with_plateau)
    checks = [
        Check("runs with such a fall", estimate(with_plateau, "proportion"), MOST, share=True),
        Check("loss before ÷ after", median(fall), above=MUCH),
        Check("width of the fall ÷ critical time", median(width), below=1 / MUCH),
    ]
    return Claim("1", "The loss sits on a plateau, then falls abruptly.", checks)


def map_takes_shape(ensemble: Ensemble, maps: xr.DataArray) -> Claim:
    """`maps` are the learned maps over time, at inputs that are as dense as in training."""
    variance = maps["target"].var("x")
    # Not the error: a map can be far from flat and still explain nothing.
    spread = ensemble.on_plateau(maps.var("x") / variance)
    error = ensemble.at_edge(((maps - maps["target"]) ** 2).mean("x") / variance, 1)
    checks = [
        Check("map’s variance ÷ target’s, on the plateau", median(spread), below=LITTLE),
        Check("share of the target’s variance explained after", median(1 - error), above=MOST),
    ]
    return Claim("2", "The learned map is nearly flat until then, and then a tent.", checks)


def weights_speed_up(ensemble: Ensemble) -> Claim:
    growth = median(ensemble.growth(ensemble.displacement()))
    check = Check("displacement at the critical time ÷ on the plateau", growth, above=MUCH)
    return Claim("3", "The weights move much faster at the critical time.", [check])


def steps_do_not_grow(ensemble: Ensemble) -> Claim:
    growth = median(ensemble.growth(ensemble.runs["step_size"]))
    check = Check("step size at the critical time ÷ on the plateau", growth, below=ALIKE)
    return Claim("4", "Single steps do not grow there.", [check])


def relative_peak(ensemble: Ensemble) -> xr.Dataset:
    """Estimate the peak in each window as a multiple of that in the paper's."""
    peak = ensemble.transition_peak()
    return median(peak / peak.sel(window=WINDOW, drop=True))


def peak_ignores_window(ensemble: Ensemble, windows: tuple[int, int] = DECADE) -> Claim:
    """The paper names no range, so judge the ends of one that has its window in the middle."""
    peak, (short, long) = relative_peak(ensemble), windows
    checks = [
        Check(f"peak at T = {window:,} ÷ at {WINDOW}", peak.sel(window=window), 1 / ALIKE, ALIKE)
        for window in windows
    ]
    claim = f"The peak of the coherence hardly depends on T, over a {long // short}-fold range."
    return Claim("5", claim, checks)


def coherence_peaks(ensemble: Ensemble) -> Claim:
    coherence = ensemble.runs["coherence"].sel(window=WINDOW)
    share = estimate(ensemble.peaks_in_transition(coherence), "proportion")
    growth = median(ensemble.growth(coherence))
    checks = [
        Check("runs whose highest peak is in the transition", share, above=MOST, share=True),
        Check("coherence at the critical time ÷ on the plateau", growth, above=MUCH),
    ]
    return Claim("6", "The coherence peaks sharply at the critical time.", checks)


def cosines_fill_the_middle(ensemble: Ensemble) -> Claim:
    share = oblique_share(ensemble.runs)
    early, then = median(ensemble.on_plateau(share)), median(ensemble.at_critical_time(share))
    checks = [
        Check("steps with |α| < 0.5 on the plateau", early, below=LITTLE, share=True),
        # Half is what cosines spread evenly over [−1, 1] would give.
        Check("steps with |α| < 0.5 at the critical time", then, above=0.5, share=True),
    ]
    return Claim("7", "Direction cosines lie near ±1 early on, then fill the middle.", checks)


def first_seven(plateau: Ensemble, maps: xr.DataArray, geometry: Ensemble) -> list[Claim]:
    """Judge Figures 1 and 2 on `plateau` and its `maps`, and 3 to 7 on `geometry`."""
    rules = (
        weights_speed_up,
        steps_do_not_grow,
        peak_ignores_window,
        coherence_peaks,
        cosines_fill_the_middle,
    )
    return [abrupt_fall(plateau), map_takes_shape(plateau, maps), *(f(geometry) for f in rules)]


def holds_for_random_input(seven: list[Claim]) -> Claim:
    checks = [check for claim in seven for check in claim.checks]
    return Claim("", "Figures 1 to 7 hold for random input as well.", checks)


def holds_in_subspaces(ensemble: Ensemble) -> Claim:
    checks = []
    for group in ensemble.runs["weight_group"].values:
        part = replace(ensemble, runs=ensemble.runs.sel(weight_group=group))
        checks += [replace(c, name=f"{c.name} ({group})") for c in coherence_peaks(part).checks]
    return Claim("", "The coherence peaks in parts of the weights too.", checks)


def averaging_smooths(ensemble: Ensemble) -> Claim:
    loss = ensemble.runs["loss"]
    own, mean = (
        ensemble.at_edge(curve, -1) - ensemble.at_edge(curve, 1)
        for curve in (loss, loss.mean("seed"))
    )
    check = Check("fall of the mean loss ÷ a run’s own", median(mean / own), below=1 / MUCH)
    where = f", at r = {float(loss['r']):g}" if "r" in loss.coords else ""
    return Claim("", f"Averaging over initial weights smooths the transition away{where}.", [check])
