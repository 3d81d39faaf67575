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
from plateaux.analysis.statistics.comparison import compare
from plateaux.analysis.statistics.estimation import estimate
from plateaux.analysis.statistics.survival import summarize, survival
from plateaux.plots import panel
from plateaux.report.document import Figure
from plateaux.report.sections.hessians import TOLERANCES
from plateaux.studies.design import WINDOW
from plateaux.studies.ensemble import Ensemble, slope
from plateaux.studies.evidence import Evidence
from plateaux.studies.order_claims import spectrum

_REACH = {"before": 20_000, "after": 10_000}
_MAP_LAGS = [-20_000, -12_000, 0, 4000]
_SECOND = "#b3541e"  # for a second axis
_REFERENCE: dict[str, Any] = {"color": "grey", "linewidth": 0.8, "linestyle": "--"}
_TESTS = ["negative_diagonal_rate", "negative_eigenvalue_rate"]


def _figure(label: str, name: str, caption: str, *axes: Axes) -> Figure:
    return Figure(axes, caption, name, label)


def _aligned(curve: xr.DataArray, ensemble: Ensemble) -> xr.Dataset:
    return estimate(align(curve, ensemble.times, **_REACH), "median")


def _typical(ensemble: Ensemble) -> list[int]:
    """Return the seed with the median critical time, in the slowest condition."""
    critical = ensemble.times["critical_time"]
    critical = critical.max([dim for dim in critical.dims if dim != "seed"])
    return [critical["seed"].values[np.argsort(critical.values)[critical.size // 2]]]


def _coherence_over_loss(geometry: Ensemble) -> Axes:
    run = geometry.runs.sel(seed=_typical(geometry), window=WINDOW)
    ax = plots.learning_curves(run["loss"], geometry.times, ax=panel())
    with plots.theme():
        right = ax.twinx()
        right.plot(run["time"], run["coherence"].squeeze("seed"), color=_SECOND, linewidth=1)
        right.set_ylabel(f"coherence, T = {WINDOW}", color=_SECOND)
        right.set_ylim(bottom=0)
        right.grid(visible=False)
    return ax


def _two_curves(cosines: Ensemble) -> Axes:
    seeds = _typical(cosines)
    later = cosines.times["critical_time"].sel(seed=seeds).max()
    loss = cosines.runs["loss"].sel(time=slice(None, 1.3 * float(later)))
    return plots.learning_curves(loss, cosines.times, seeds=seeds, ax=panel())


def opening(evidence: Evidence) -> Figure:
    by_size = hessian_statistics(evidence.curvature)
    return _figure(
        "Both papers",
        "opening",
        "Hondou’s question: how long does a network wait on its plateau? One seed, with its input "
        "in order and at random (r = 1.999). Asakawa’s: are networks that have learned XOR at a "
        "minimum? The shares that fail each test.",
        _two_curves(evidence.cosines),
        plots.rates(by_size, _TESTS, ax=panel()),
    )


def plateau_figures(evidence: Evidence) -> list[Figure]:
    plateau = evidence.plateau
    loss = plateau.runs["loss"]
    maps = align(evidence.maps, plateau.times, **_REACH).sel(lag=_MAP_LAGS)
    runs_and_mean = plots.learning_curves(loss, plateau.times, ax=panel())
    runs_and_mean.plot(loss["time"], loss.mean("seed"), color="black", linewidth=1.6)
    slopes = slope(evidence.maps).rename("slope").drop_attrs()
    slopes.attrs["long_name"] = "slope of the learned map"
    slope_axes = plots.band(_aligned(slopes, plateau), yscale="linear", ax=panel())
    slope_axes.axhline(float(slope(evidence.maps["target"])), **_REFERENCE)
    return [
        _figure(
            "Figure 1",
            "loss",
            "The loss at r = 1.9: the first few runs under the mean of all (black), and all runs "
            "aligned on their own critical times.",
            runs_and_mean,
            plots.band(_aligned(loss, plateau), yscale="log", ax=panel()),
        ),
        _figure(
            "Figure 2",
            "learned-map",
            "The learned map at r = 1.9 before, at and after each run’s critical time, over the "
            "range of its input; and its slope, beside that of the target’s best straight line.",
            plots.learned_map(estimate(maps, "median"), ax=panel()),
            slope_axes,
        ),
    ]


def movement_figures(geometry: Ensemble) -> list[Figure]:
    runs = geometry.runs
    path = principal_components(runs["weights"].sel(seed=_typical(geometry)))
    net = geometry.displacement()
    steps, net_steps = _aligned(runs["step_size"], geometry), _aligned(net, geometry)
    return [
        _figure(
            "Figure 3",
            "weights",
            f"The weights at r = 1.99: every {WINDOW} steps in the run with the median critical "
            "time, and the net displacement a step over all runs.",
            plots.weight_trajectory(path, geometry.times, ax=panel()),
            plots.band(net_steps, yscale="linear", ax=panel()),
        ),
        _figure(
            "Figure 4",
            "step-size",
            f"The size of single steps at r = 1.99, beside their net effect over {WINDOW} steps.",
            plots.step_and_displacement(steps, net_steps, ax=panel()),
        ),
    ]


def coherence_figures(evidence: Evidence) -> list[Figure]:
    geometry = evidence.geometry
    coherence = geometry.runs["coherence"]
    levels = (geometry.transition_peak(), geometry.on_plateau(coherence))
    clear = geometry.peaks_in_transition(coherence).drop_attrs()
    clear.attrs = {"long_name": "runs that peak in the transition"}
    counts = geometry.runs["direction_cosine"]
    return [
        _figure(
            "Figure 5",
            "coherence-peak",
            "The peak of the coherence in the transition against the window, at r = 1.99, and "
            "how often it is the highest of the whole run. Where it is not, noise is higher.",
            plots.coherence_peak(*(estimate(level, "median") for level in levels), ax=panel()),
            plots.band(estimate(clear, "proportion"), ax=panel()),
        ),
        _figure(
            "Figure 6",
            "coherence",
            "The coherence at r = 1.99: over the loss of the run with the median critical time, "
            "and in all runs for three windows. Each value stands at its window’s end.",
            _coherence_over_loss(geometry),
            plots.coherence(
                _aligned(coherence.sel(window=[100, WINDOW, 2500]), geometry),
                ax=panel(),
            ),
        ),
        _figure(
            "Figure 7",
            "direction-cosine",
            "The direction cosines at r = 1.99: histograms with all runs pooled, the share of "
            "steps in the middle half of the range, and the number of directions that the steps "
            "take.",
            plots.direction_cosine(align(counts, geometry.times, **_REACH), ax=panel()),
            plots.band(_aligned(oblique_share(geometry.runs), geometry), ax=panel()),
            plots.band(estimate(evidence.dimensions, "median"), yscale="linear", ax=panel()),
        ),
    ]


def order_figures(evidence: Evidence) -> list[Figure]:
    order, cosines = evidence.order, evidence.cosines
    colours = plots.palette(order)
    speedups = compare(order, "input_type", "uniform").drop_sel(input_type="uniform")
    by_rate = compare(evidence.rates, "input_type", "shuffled").sel(input_type=["tent"])
    counts = align(cosines.runs["direction_cosine"], cosines.times, before=40_000, after=5000)
    tent, uniform = (counts.sel(input_type=name) for name in ("tent", "uniform"))
    rate_axes = plots.band(by_rate, name="speedup", palette=colours, yscale="linear", ax=panel())
    rate_axes.set(ylabel="speed-up of tent over shuffled input", ylim=(0, None))
    rate_axes.axhline(1, **_REFERENCE)
    power = estimate(spectrum(evidence.inputs.sel(r=2)), "median")
    spectra = plots.band(power, "frequency", palette=colours, yscale="linear", ax=panel())
    spectra.set(xlabel="frequency (cycles a step)", ylim=(0, 0.25))
    return [
        _figure(
            "Figure 8",
            "order",
            "At r = 1.999, one seed’s two learning curves and the fraction of all runs that have "
            "learned; the spectra of the two inputs at r = 2; and the speed-ups over uniform input "
            "at each r. Shuffled input has the orbit’s density without its order; reversed input "
            "has its spectrum too.",
            _two_curves(cosines),
            plots.survival(survival(order.isel(r=-1)), palette=colours, ax=panel()),
            spectra,
            plots.speedup(speedups, palette=colours, ax=panel()),
        ),
        _figure(
            "Figure 9",
            "cosines-by-input",
            "The direction cosines at r = 1.999, with each run aligned on its own critical time.",
            plots.direction_cosine(tent, vmax=0.5, ax=panel("tent input")),
            plots.direction_cosine(uniform, vmax=0.5, ax=panel("uniform input")),
            plots.direction_cosine(tent, uniform, ax=panel("tent less uniform")),
            plots.band(
                estimate(oblique_share(counts.to_dataset()), "median"), palette=colours, ax=panel()
            ),
        ),
        _figure(
            "Not in the paper",
            "learning-rate",
            "The time to learn and the effect of order against the learning rate, at r = 1.999.",
            plots.band(summarize(evidence.rates), name="median_time", palette=colours, ax=panel()),
            rate_axes,
        ),
    ]


def hessian_figures(evidence: Evidence) -> list[Figure]:
    statistics = hessian_statistics(evidence.curvature)
    largest = evidence.curvature.isel(hidden_size=-1)
    by_tolerance = hessian_statistics(largest, tolerance=TOLERANCES)
    by_scale = hessian_statistics(evidence.curvature_by_scale)
    epochs = plots.band(summarize(evidence.xor), name="median_time", ax=panel())
    epochs.set_ylabel("median epochs to converge")
    return [
        _figure(
            "Figure 2",
            "xor-convergence",
            "The share of XOR runs that converge, and how long they take.",
            plots.rates(statistics, "convergence_rate", ax=panel()),
            epochs,
        ),
        _figure(
            "Figure 3",
            "xor-hessian",
            "Converged runs that fail the paper’s test on the diagonal, and the full test on the "
            f"spectrum: by size, and at {int(largest['hidden_size'])} hidden units by the "
            "tolerance for “negative”, as a share of the largest eigenvalue.",
            plots.rates(statistics, _TESTS, ax=panel()),
            plots.rates(by_tolerance, _TESTS, ax=panel()),
        ),
        _figure(
            "Not in the paper",
            "xor-scale",
            "Converged runs that fail the test on the diagonal, for each scale of the initial "
            "weights.",
            plots.rates(by_scale, _TESTS[0], along="hidden_size", hue="init_scale", ax=panel()),
        ),
    ]
