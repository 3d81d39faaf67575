"""The papers' figures, drawn from ensembles. Labels keep the papers' own numbers."""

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
from plateaux.studies.ensemble import Ensemble
from plateaux.studies.evidence import Evidence

_REACH = {"before": 20_000, "after": 10_000}
_MAP_LAGS = [-12_000, -4000, 0, 4000]
_TESTS = ["negative_diagonal_rate", "negative_eigenvalue_rate"]


def _figure(label: str, name: str, caption: str, *axes: Axes) -> Figure:
    return Figure(axes, caption, name, label)


def _aligned(curve: xr.DataArray, ensemble: Ensemble) -> xr.Dataset:
    return estimate(align(curve, ensemble.times, **_REACH), "median")


def plateau_figures(evidence: Evidence) -> list[Figure]:
    plateau = evidence.plateau
    loss = plateau.runs["loss"]
    maps = align(evidence.maps, plateau.times, **_REACH).sel(lag=_MAP_LAGS)
    return [
        _figure(
            "Figure 1",
            "loss",
            "The loss at r = 1.9: the first few runs, and all runs aligned on their own critical "
            "times.",
            plots.learning_curves(loss, plateau.times, ax=panel()),
            plots.band(_aligned(loss, plateau), yscale="log", ax=panel()),
        ),
        _figure(
            "Figure 2",
            "learned-map",
            "The learned map at r = 1.9 before, at and after each run’s critical time, over the "
            "range of its input.",
            plots.learned_map(estimate(maps, "median"), ax=panel()),
        ),
    ]


def movement_figures(geometry: Ensemble) -> list[Figure]:
    runs, critical = geometry.runs, geometry.times["critical_time"]
    typical = runs.isel(seed=[np.argsort(critical.values)[critical.size // 2]])
    path = principal_components(typical["weights"])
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


def coherence_figures(geometry: Ensemble) -> list[Figure]:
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
            "The coherence at r = 1.99, for three windows. Each value stands at its window’s end.",
            plots.coherence(
                _aligned(coherence.sel(window=[100, WINDOW, 2500]), geometry),
                ax=panel(),
            ),
        ),
        _figure(
            "Figure 7",
            "direction-cosine",
            "The direction cosines at r = 1.99: histograms with all runs pooled, and the share of "
            "steps in the middle half of the range.",
            plots.direction_cosine(align(counts, geometry.times, **_REACH), ax=panel()),
            plots.band(_aligned(oblique_share(geometry.runs), geometry), ax=panel()),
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
    rate_axes.axhline(1, color="grey", linewidth=0.8)
    return [
        _figure(
            "Figure 8",
            "order",
            "The fraction of runs that have learned at r = 1.999, and the speed-ups over uniform "
            "input at each r. Shuffled input has the orbit’s density without its order; reversed "
            "input has its spectrum too.",
            plots.survival(survival(order.isel(r=-1)), palette=colours, ax=panel()),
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
    ]
