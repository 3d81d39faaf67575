"""Where the data go against or beyond the papers, in sentences.

A sentence opens with a conclusion only if a check supports it; its numbers stand either way.
"""

from collections import Counter

import numpy as np
import xarray as xr

from plateaux.analysis.geometry.curvature import hessian_statistics
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.wording import describe, describe_share
from plateaux.formatting import three_digits
from plateaux.studies.design import RATE, WINDOW
from plateaux.studies.ensemble import Ensemble, slope
from plateaux.studies.evidence import Evidence
from plateaux.studies.hessian_claims import diagonal_finds_them
from plateaux.studies.order_claims import order_effect_vanishes, order_share, speedup
from plateaux.studies.transition_claims import relative_peak
from plateaux.studies.verdicts import (
    ALIKE,
    INCONCLUSIVE,
    LITTLE,
    MOST,
    NOT_SUPPORTED,
    SUPPORTED,
    Check,
    overall,
)

_LOOSE_TOLERANCE = 1e-4


def tally(evidence: Evidence) -> list[str]:
    """Count what the papers state, and give each paper's main result."""
    stated = [*evidence.first_paper, *evidence.second_paper]
    count = Counter(claim.verdict for claim in stated)
    turning = set().union(*(variation.turning for variation in evidence.variations))
    ours = sum(claim.verdict == SUPPORTED and claim.statement in turning for claim in stated)
    caveat = f" ({ours} of them only at some values of a setting that we chose)" if ours else ""
    gain = speedup(evidence.order.isel(r=-1), "tent", "uniform")
    largest = hessian_statistics(evidence.curvature.isel(hidden_size=-1))
    return [
        f"The two papers state {len(stated)} claims: {count[SUPPORTED]} supported{caveat}, "
        f"{count[NOT_SUPPORTED]} not supported, {count[INCONCLUSIVE]} inconclusive.",
        f"Hondou: the speed-up of input in order over random input is {describe(gain)}.",
        f"Asakawa: with {int(largest['hidden_size'])} hidden units, the share of converged runs "
        f"that are at a minimum is {describe_share(largest, 'minimum_rate')}, and the share that "
        f"fail his test is {describe_share(largest, 'negative_diagonal_rate')}.",
    ]


def findings(evidence: Evidence) -> list[str]:
    return [
        window_range(evidence.geometry),
        noise_limit(evidence.geometry),
        *(order_or_density(evidence.order.isel(r=end)) for end in (0, -1)),
        order_by_rate(evidence.rates),
        slope_on_the_plateau(evidence.plateau, evidence.maps),
        gain_in_dimensions(evidence.dimensions),
        missed_saddles(evidence.curvature),
        size_of_curvature(evidence.curvature),
    ]


def _opening(verdict: str, supported: str = "", refuted: str = "") -> str:
    text = {SUPPORTED: supported, NOT_SUPPORTED: refuted}.get(verdict)
    return f"{text} " if text else ""


def _stretch(windows: list[int], checks: list[Check]) -> list[int]:
    """Return the unbroken range of windows around the paper's whose checks pass."""
    passing = np.array([check.verdict == SUPPORTED for check in checks])
    failures, home = np.cumsum(~passing), windows.index(WINDOW)
    return np.array(windows)[passing & passing[home] & (failures == failures[home])].tolist()


def window_range(geometry: Ensemble) -> str:
    peak = relative_peak(geometry)
    windows = peak["window"].values.tolist()
    flat = _stretch(windows, [Check("", peak.sel(window=w), 1 / ALIKE, ALIKE) for w in windows])
    _, clear = _clear_of_noise(geometry)
    flat = [window for window in flat if window in clear]
    ends = (
        f"At T = {windows[0]:,} the peak is {describe(peak.isel(window=0))} times that "
        f"at T = {WINDOW}, and at T = {windows[-1]:,} it is {describe(peak.isel(window=-1))} times."
    )
    if len(flat) < 2:
        return f"No range of windows is shown in which the peak ignores T. {ends}"
    extent = "over all windows tried," if flat == windows else "only"
    return (
        f"The coherence peak ignores the window {extent} from T = {flat[0]:,} to {flat[-1]:,}, a "
        f"{flat[-1] / flat[0]:.0f}-fold range, in which it stands clear of noise and stays "
        f"within a factor of {ALIKE}. {ends}"
    )


def _clear_of_noise(geometry: Ensemble) -> tuple[xr.Dataset, list[int]]:
    """Return the share of runs that peak in their transition, and the windows where most do."""
    clear = estimate(geometry.peaks_in_transition(geometry.runs["coherence"]), "proportion")
    windows = clear["window"].values.tolist()
    return clear, _stretch(windows, [Check("", clear.sel(window=w), above=MOST) for w in windows])


def noise_limit(geometry: Ensemble) -> str:
    clear, stands = _clear_of_noise(geometry)
    windows = clear["window"].values.tolist()
    shortest = (
        f"At T = {windows[0]:,} a run’s highest coherence lies in its transition in "
        f"{describe_share(clear.isel(window=0), 'estimate')} of the runs."
    )
    if not stands:
        return shortest
    return (
        f"A short window measures noise: the peak stands clear of it in most runs only from "
        f"T = {stands[0]:,} on. {shortest}"
        if stands[0] > windows[0]
        else f"The peak stands clear of noise in most runs at every T up to {stands[-1]:,}."
    )


def order_or_density(times: xr.Dataset) -> str:
    r, check = float(times["r"]), Check("", order_share(times), above=0.5, share=True)
    opening = _opening(
        check.verdict,
        f"At r = {r:g} the speed-up is mostly order.",
        f"At r = {r:g} the speed-up is mostly density, not order.",
    )
    return (
        f"{opening}Tent input at r = {r:g} is {describe(speedup(times, 'tent', 'uniform'))} times "
        f"as fast as uniform input, and {describe(speedup(times, 'tent', 'shuffled'))} times as "
        f"fast as its own values shuffled, so the share of order is {check.size()}."
    )


def order_by_rate(rates: xr.Dataset) -> str:
    lowest = float(rates["learning_rate"].min())
    usual, half, slow = (
        describe(speedup(rates.sel(learning_rate=rate), "tent", "shuffled"))
        for rate in (RATE, RATE / 2, lowest)
    )
    opening = _opening(
        order_effect_vanishes(rates).verdict,
        "The effect of order fades as the learning rate falls, though no rate can show its limit.",
        "The effect of order does not vanish at the learning rates tried.",
    )
    return (
        f"{opening}The speed-up of tent over shuffled input is {usual} at the paper’s rate of "
        f"{RATE}, {half} at half of it, and {slow} at {lowest:g}."
    )


def slope_on_the_plateau(plateau: Ensemble, maps: xr.DataArray) -> str:
    best = float(slope(maps["target"]))
    reached = estimate(plateau.at_share_of_wait(slope(maps), 0.5) / best, "median")
    early = estimate(abs(plateau.at_share_of_wait(slope(maps), 0.1) / best), "median")
    checks = [Check("", early, below=LITTLE), Check("", reached, above=MOST)]
    opening = _opening(
        overall(check.verdict for check in checks),
        "There are two plateaus: the map is first the target’s mean, then near its best straight "
        "line.",
    )
    return (
        f"{opening}At r = 1.9 that line has the slope {three_digits(best)}. After a tenth of the "
        f"wait the map has {describe_share(early, 'estimate')} of that slope, and after half of it "
        f"{describe(reached)} times that slope."
    )


def gain_in_dimensions(dimensions: xr.DataArray) -> str:
    before = dimensions.isel(lag=0, drop=True)
    then, after = dimensions.sel(lag=0, drop=True), dimensions.isel(lag=-1, drop=True)
    early = estimate((then - before) / (after - before), "median")
    opening = _opening(
        Check("", early, below=0.5).verdict, "The steps spread out mostly after the critical time."
    )
    first, second, third = (describe(estimate(one, "median")) for one in (before, then, after))
    return (
        f"{opening}Their participation ratio is {first} on the plateau, {second} in the window "
        f"that ends at the critical time, and {third} after {int(dimensions['lag'][-1]):,} more "
        "steps."
    )


def missed_saddles(curvature: xr.Dataset) -> str:
    statistics = hessian_statistics(curvature)
    missed = statistics["missed_rate"].dropna("hidden_size")
    if not missed.size:
        return "No converged run has a negative eigenvalue, so the diagonal test misses none."
    opening = _opening(
        diagonal_finds_them(curvature).verdict,
        "The diagonal test finds most runs that are at no minimum.",
        "Passing the diagonal test does not show a minimum.",
    )
    first, last = (statistics.sel(hidden_size=size) for size in missed["hidden_size"][[0, -1]])
    shares = [
        f"At {int(cell['hidden_size'])} hidden units "
        f"{describe_share(cell, 'negative_eigenvalue_rate', interval=False)} of the converged runs "
        f"have a negative eigenvalue, and the test misses {describe_share(cell, 'missed_rate')} "
        "of those."
        for cell in (first, last)
    ]
    return opening + " ".join(dict.fromkeys(shares))


def size_of_curvature(curvature: xr.Dataset) -> str:
    largest = curvature.isel(hidden_size=-1)
    usual = hessian_statistics(largest)
    loose = hessian_statistics(largest, tolerance=_LOOSE_TOLERANCE)
    return (
        "The second paper reports only the sign of the curvature. At "
        f"{int(largest['hidden_size'])} hidden units the lowest eigenvalue is "
        f"{describe(usual, 'relative_min_eigenvalue')} times the highest. "
        f"If entries within {_LOOSE_TOLERANCE:g} of the highest eigenvalue count as zero, "
        f"{describe_share(loose, 'negative_diagonal_rate')} of the runs fail the test instead of "
        f"{describe_share(usual, 'negative_diagonal_rate', interval=False)}."
    )
