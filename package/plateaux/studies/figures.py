"""The papers' figures, drawn from ensembles. Labels keep the papers' own numbers."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux import plots
from plateaux.analysis.events.alignment import align
from plateaux.analysis.geometry.curvature import hessian_statistics
from plateaux.analysis.geometry.movement import oblique_share
from plateaux.analysis.geometry.trajectories import principal_components
from plateaux.analysis.minima import TOLERANCES
from plateaux.analysis.statistics.comparison import compare
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.statistics.survival import summarize, survival
from plateaux.plots._theme import set_title
from plateaux.report.document import Figure
from plateaux.studies.design import WINDOW
from plateaux.studies.ensemble import Ensemble, slope
from plateaux.studies.evidence import Evidence
from plateaux.studies.order_claims import spectrum

_REACH = {"before": 20_000, "after": 10_000}
_MAP_LAGS = [-20_000, -12_000, 0, 4000]
_SECOND = "#b3541e"  # for a second axis
_REFERENCE: dict[str, Any] = {"color": "grey", "linewidth": 0.8, "linestyle": "--"}
_TESTS = ["negative_diagonal_rate", "negative_eigenvalue_rate"]


def _panels(rows: int = 1, columns: int = 2) -> list[Axes]:
    """Return panels with one legend, larger than a paper’s, as this page is for screens."""
    return plots.figure(
        rows, columns, width=5.5 if columns == 1 else 7.4, height=0.5 + 2.6 * rows
    ).axes


def _aligned(curve: xr.DataArray, ensemble: Ensemble) -> xr.Dataset:
    return estimate(align(curve, ensemble.times, **_REACH), "median")


def _typical(ensemble: Ensemble) -> list[int]:
    """Return the seed with the median critical time, in the slowest condition."""
    critical = ensemble.times["critical_time"]
    critical = critical.max([dim for dim in critical.dims if dim != "seed"])
    return [critical["seed"].values[np.argsort(critical.values)[critical.size // 2]]]


def _two_curves(cosines: Ensemble, ax: Axes) -> None:
    seeds = _typical(cosines)
    later = cosines.times["critical_time"].sel(seed=seeds).max()
    loss = cosines.runs["loss"].sel(time=slice(None, 1.3 * float(later)))
    plots.learning_curves(loss, cosines.times, seeds=seeds, ax=ax)


def opening(evidence: Evidence) -> Figure:
    axes = _panels()
    _two_curves(evidence.cosines, axes[0])
    plots.rates(hessian_statistics(evidence.curvature), _TESTS, ax=axes[1])
    caption = (
        "Hondou’s question: how long does a network wait on its plateau? One seed, with its "
        "input in order and at random (r = 1.999). Asakawa’s: are networks that have learned XOR "
        "at a minimum? The shares that fail each test."
    )
    return Figure(axes[0], caption, "opening", "Both papers")


def loss(plateau: Ensemble) -> Figure:
    axes, curves = _panels(), plateau.runs["loss"]
    plots.learning_curves(curves, plateau.times, ax=axes[0])
    axes[0].plot(curves["time"], curves.mean("seed"), color="black", linewidth=1.6)
    plots.band(_aligned(curves, plateau), yscale="log", ax=axes[1])
    caption = (
        "The loss at r = 1.9: the first few runs under the mean of all (black), and all runs "
        "aligned on their own critical times."
    )
    return Figure(axes[0], caption, "loss", "Hondou’s Figure 1")


def learned_map(plateau: Ensemble, maps: xr.DataArray) -> Figure:
    axes = _panels()
    around = align(maps, plateau.times, **_REACH).sel(lag=_MAP_LAGS)
    plots.learned_map(estimate(around, "median"), ax=axes[0])
    slopes = slope(maps).rename("slope").drop_attrs().assign_attrs(long_name="slope of the map")
    plots.band(_aligned(slopes, plateau), yscale="linear", ax=axes[1])
    axes[1].axhline(float(slope(maps["target"])), **_REFERENCE)
    caption = (
        "The learned map at r = 1.9 before, at and after each run’s critical time, over the "
        "range of its input; and its slope, beside that of the target’s best straight line."
    )
    return Figure(axes[0], caption, "learned-map", "Hondou’s Figure 2")


def weights(geometry: Ensemble) -> Figure:
    axes = _panels(1, 1)
    path = principal_components(geometry.runs["weights"].sel(seed=_typical(geometry)))
    drawn = plots.weight_trajectory(path, geometry.times, ax=axes[0])
    caption = (
        f"The weights every {WINDOW} steps, in the run with the median critical time at r = 1.99."
    )
    return Figure(drawn, caption, "weights", "Hondou’s Figure 3")


def step_size(geometry: Ensemble) -> Figure:
    axes = _panels(1, 1)
    steps, net = geometry.runs["step_size"], geometry.displacement()
    plots.step_and_displacement(_aligned(steps, geometry), _aligned(net, geometry), ax=axes[0])
    caption = f"The size of single steps at r = 1.99, beside their net effect over {WINDOW} steps."
    return Figure(axes[0], caption, "step-size", "Hondou’s Figure 4")


def coherence_peak(geometry: Ensemble) -> Figure:
    axes, curves = _panels(), geometry.runs["coherence"]
    levels = (geometry.transition_peak(), geometry.on_plateau(curves))
    plots.coherence_peak(*(estimate(level, "median") for level in levels), ax=axes[0])
    clear = geometry.peaks_in_transition(curves).drop_attrs()
    clear.attrs = {"long_name": "runs that peak there"}
    plots.band(estimate(clear, "proportion"), ax=axes[1])
    caption = (
        "The peak of the coherence in the transition against the window, at r = 1.99, and how "
        "often it is the highest of the whole run. Where it is not, noise is higher."
    )
    return Figure(axes[0], caption, "coherence-peak", "Hondou’s Figure 5")


def coherence(geometry: Ensemble) -> Figure:
    axes = _panels()
    run = geometry.runs.sel(seed=_typical(geometry), window=WINDOW)
    plots.learning_curves(run["loss"], geometry.times, ax=axes[0])
    windows = geometry.runs["coherence"].sel(window=[100, WINDOW, 2500])
    plots.coherence(_aligned(windows, geometry), ax=axes[1])
    with plots.theme():
        right = axes[0].twinx()
        right.plot(run["time"], run["coherence"].squeeze("seed"), color=_SECOND, linewidth=1)
        right.set_ylabel(f"coherence, T = {WINDOW}", color=_SECOND)
        right.set_ylim(bottom=0)
        right.grid(visible=False)
    caption = (
        "The coherence at r = 1.99: over the loss of the run with the median critical time, and "
        "in all runs for three windows. Each value stands at its window’s end."
    )
    return Figure(axes[0], caption, "coherence", "Hondou’s Figure 6")


def direction_cosine(geometry: Ensemble, dimensions: xr.DataArray) -> Figure:
    axes = _panels()
    counts = align(geometry.runs["direction_cosine"], geometry.times, **_REACH)
    plots.direction_cosine(counts, ax=axes[0])
    plots.band(estimate(dimensions, "median"), yscale="linear", ax=axes[1])
    caption = (
        "Histograms of the direction cosines at r = 1.99, with all runs pooled, and the number "
        "of directions that the steps take."
    )
    return Figure(axes[0], caption, "direction-cosine", "Hondou’s Figure 7")


def order(evidence: Evidence) -> Figure:
    axes, times = _panels(2, 2), evidence.order
    colours = plots.palette(times)
    _two_curves(evidence.cosines, axes[0])
    plots.survival(survival(times.isel(r=-1)), palette=colours, ax=axes[1])
    power = estimate(spectrum(evidence.inputs.sel(r=2)), "median")
    plots.band(power, "frequency", palette=colours, yscale="linear", ax=axes[2])
    axes[2].set(xlabel="frequency (cycles a step)", ylim=(0, 0.25))
    speedups = compare(times, "input_type", "uniform").drop_sel(input_type="uniform")
    plots.band(speedups, "r", name="speedup", palette=colours, ax=axes[3])
    axes[3].set_ylabel("speed-up over uniform")
    caption = (
        "At r = 1.999, one seed’s two learning curves and the fraction of all runs that have "
        "learned; the spectra of the two inputs at r = 2; and the speed-ups over uniform input "
        "at each r. Shuffled input has the orbit’s density without its order; reversed input has "
        "its spectrum too."
    )
    return Figure(axes[0], caption, "order", "Hondou’s Figure 8")


def cosines_by_input(cosines: Ensemble) -> Figure:
    axes = _panels(2, 2)
    counts = align(cosines.runs["direction_cosine"], cosines.times, before=30_000, after=5000)
    tent, uniform = (counts.sel(input_type=name) for name in ("tent", "uniform"))
    for ax, title in zip(axes, ["tent input", "uniform input", "tent less uniform"], strict=False):
        set_title(ax, title)
    plots.direction_cosine(tent, vmax=0.5, ax=axes[0])
    plots.direction_cosine(uniform, vmax=0.5, ax=axes[1])
    plots.direction_cosine(tent, uniform, ax=axes[2])
    plots.band(estimate(oblique_share(counts.to_dataset()), "median"), ax=axes[3])
    caption = "The direction cosines at r = 1.999, with each run aligned on its own critical time."
    return Figure(axes[0], caption, "cosines-by-input", "Hondou’s Figure 9")


def learning_rate(rates: xr.Dataset) -> Figure:
    axes, colours = _panels(), plots.palette(rates)
    plots.band(summarize(rates), name="median_time", palette=colours, ax=axes[0])
    speedups = compare(rates, "input_type", "shuffled").sel(input_type=["tent"])
    plots.band(speedups, name="speedup", palette=colours, yscale="linear", ax=axes[1])
    axes[1].set(ylabel="speed-up over shuffled", ylim=(0, None))
    caption = "The time to learn and the effect of order against the learning rate, at r = 1.999."
    return Figure(axes[0], caption, "learning-rate", "Not in the paper")


def convergence(xor: xr.Dataset, curvature: xr.Dataset) -> Figure:
    axes = _panels()
    plots.rates(hessian_statistics(curvature), "convergence_rate", ax=axes[0])
    plots.band(summarize(xor), name="median_time", ax=axes[1]).set_ylabel("median epochs")
    caption = "The share of XOR runs that converge, and how long they take."
    return Figure(axes[0], caption, "xor-convergence", "Asakawa’s Figure 2")


def hessian_tests(curvature: xr.Dataset) -> Figure:
    axes, largest = _panels(), curvature.isel(hidden_size=-1)
    plots.rates(hessian_statistics(curvature), _TESTS, ax=axes[0])
    plots.rates(hessian_statistics(largest, tolerance=TOLERANCES), _TESTS, ax=axes[1])
    caption = (
        "Converged runs that fail the paper’s test on the diagonal, and the full test on the "
        f"spectrum: by size, and at {int(largest['hidden_size'])} hidden units by the tolerance "
        "for “negative”, as a share of the largest eigenvalue."
    )
    return Figure(axes[0], caption, "xor-hessian", "Asakawa’s Figure 3")


def initial_scale(curvature: xr.Dataset) -> Figure:
    axes, statistics = _panels(1, 1), hessian_statistics(curvature)
    plots.rates(statistics, _TESTS[0], along="hidden_size", hue="init_scale", ax=axes[0])
    caption = (
        "Converged runs that fail the test on the diagonal, by the scale of the initial weights."
    )
    return Figure(axes[0], caption, "xor-scale", "Not in the paper")
