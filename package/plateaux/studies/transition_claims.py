"""The first paper's claims about the transition: its Figures 1 to 7, and two remarks."""

from dataclasses import replace

import xarray as xr

from plateaux.analysis.geometry.movement import oblique_share
from plateaux.analysis.statistics.estimation import estimate
from plateaux.studies.design import DECADE, WINDOW
from plateaux.studies.ensemble import Ensemble
from plateaux.studies.verdicts import ALIKE, LITTLE, MOST, MUCH, NONE, Check, Claim, Effect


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


def map_is_the_mean(ensemble: Ensemble, maps: xr.DataArray) -> Claim:
    """`maps` are the learned maps over time, at inputs that are as dense as in training."""
    # Not the error: a map can be far from flat and still explain nothing.
    spread = ensemble.on_plateau(maps.var("x") / maps["target"].var("x"))
    name = "map’s variance ÷ target’s, on the plateau"
    check = Check(name, median(spread), below=NONE, share=True)
    return Claim("2", "Before the fall the learned map is only the target’s mean.", [check])


def map_takes_shape(ensemble: Ensemble, maps: xr.DataArray) -> Claim:
    target = maps["target"]
    explained = 1 - ((maps - target) ** 2).mean("x") / target.var("x")
    before, after = median(ensemble.on_plateau(explained)), median(ensemble.at_edge(explained, 1))
    checks = [
        Check("target’s variance explained on the plateau", before, below=LITTLE, share=True),
        Check("target’s variance explained after the fall", after, above=MOST, share=True),
    ]
    return Claim("2", "The map takes the tent’s shape in the fall.", checks)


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
    peak = relative_peak(ensemble)
    checks = [
        Check(f"peak at T = {window:,} ÷ at {WINDOW}", peak.sel(window=window), 1 / ALIKE, ALIKE)
        for window in windows
    ]
    case = f"a {windows[1] // windows[0]}-fold range"
    return Claim("5", "The peak of the coherence hardly depends on T.", checks, case)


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


def motion_gains_dimensions(dimensions: xr.DataArray) -> Claim:
    """`dimensions` is from `Ensemble.dimensions`; its first lag is on the plateau."""
    then = dimensions.sel(lag=slice(-WINDOW, WINDOW)).mean("lag")
    growth = then / dimensions.isel(lag=0, drop=True)
    name = "participation ratio of the steps, at the critical time ÷ on the plateau"
    check = Check(name, median(growth), above=ALIKE)
    return Claim("7", "The motion gains dimensions at the critical time.", [check])


def first_seven(plateau: Ensemble, maps: xr.DataArray, geometry: Ensemble) -> list[Claim]:
    """Judge Figures 1 and 2 on `plateau` and its `maps`, and 3 to 7 on `geometry`."""
    rules = (
        weights_speed_up,
        steps_do_not_grow,
        peak_ignores_window,
        coherence_peaks,
        cosines_fill_the_middle,
    )
    first_two = abrupt_fall(plateau), map_is_the_mean(plateau, maps), map_takes_shape(plateau, maps)
    return [*first_two, *(rule(geometry) for rule in rules)]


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
    return Claim("", "Averaging over initial weights smooths the transition away.", [check])
