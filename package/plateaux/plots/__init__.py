"""Figures of results, in one visual language.

A plot function takes computed results, computes no statistic, and returns the axes. Dimensions of
length one are ignored, and other dimensions become colours and dashes. These options are shared:

ax
    The axes to draw on, such as those of `figure`; by default a new pyplot figure.
hue
    The dimension that colours tell apart: by default ``input_type``, or else one with text labels.
palette
    From `palette` of the whole dataset, so that a condition keeps its colour in a figure of a
    subset; or your own ``{level: colour}``.
xscale, yscale
    ``"linear"``, ``"log"`` or ``"symlog"``; by default whatever suits the values.

To read the code, start at ``_traces``, which takes labelled results to plain lines, and ``_chart``,
which draws those with ``_axes``, ``_marks``, ``_colours`` and ``_legend``. Most public functions
only choose a ``Chart``.
"""

from plateaux.plots._colours import palette
from plateaux.plots._saving import save_figure
from plateaux.plots._theme import figure, panel, theme
from plateaux.plots.curves import (
    band,
    coherence,
    coherence_peak,
    learned_map,
    step_and_displacement,
)
from plateaux.plots.forests import effects, speedup, summary
from plateaux.plots.geometry import direction_cosine, weight_trajectory
from plateaux.plots.learning import learning_curves
from plateaux.plots.minima import curvature, lesion, rates, spectrum, stationarity
from plateaux.plots.settings import phase_diagram, run_times
from plateaux.plots.sheet import runs
from plateaux.plots.stages import stages
from plateaux.plots.times import scaling, survival, threshold_sensitivity

__all__ = [
    "band",
    "coherence",
    "coherence_peak",
    "curvature",
    "direction_cosine",
    "effects",
    "figure",
    "learned_map",
    "learning_curves",
    "lesion",
    "palette",
    "panel",
    "phase_diagram",
    "rates",
    "run_times",
    "runs",
    "save_figure",
    "scaling",
    "spectrum",
    "speedup",
    "stages",
    "stationarity",
    "step_and_displacement",
    "summary",
    "survival",
    "theme",
    "threshold_sensitivity",
    "weight_trajectory",
]
