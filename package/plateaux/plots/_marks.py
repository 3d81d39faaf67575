"""Lines, bands and error bars on axes whose scales and limits are already set."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from plateaux.plots._colours import Key, Look
from plateaux.plots._legend import symbol
from plateaux.plots._traces import Trace

BAND_OPACITY = 0.18

_COLUMNS = 300  # Detail finer than this share of the axis costs bytes and shows nothing.


def column_starts(places: np.ndarray, columns: int) -> np.ndarray:
    """Return the first index in each narrow column, of rising `places` from 0 to 1."""
    return np.flatnonzero(np.diff(np.floor(places * columns), prepend=-np.inf))


def envelope(x: np.ndarray, y: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the ends of a curve, and the lowest and highest point of each stretch, so spikes stay.

    Matplotlib's own simplification keeps nearly every point of a noisy curve.
    """
    index, kept = np.arange(len(y)), [np.array([0, len(y) - 1])]
    for extreme in (np.fmin, np.fmax):
        wanted = extreme.reduceat(y, starts).repeat(np.diff(starts, append=len(y)))
        found = (y == wanted) | np.isnan(wanted)  # A stretch without values stays a gap.
        kept.append(np.minimum.reduceat(np.where(found, index, len(y)), starts))
    index = np.unique(np.concatenate(kept))
    return x[index], y[index]


def short_stretches(size: int, count: int) -> np.ndarray:
    """Return the starts of up to `count` stretches that are short on a linear and a log axis."""
    starts = np.r_[np.linspace(0, size - 1, count // 2), np.geomspace(1, size - 1, count // 2)]
    return np.unique(starts.astype(int))


def _columns(ax: Axes, x: np.ndarray) -> np.ndarray:
    scaled = ax.xaxis.get_transform().transform
    left, right = scaled(np.array(ax.get_xlim()))
    return column_starts((scaled(x.astype(float)) - left) / (right - left), _COLUMNS)


def _near_view(axis: Axis, values: np.ndarray) -> np.ndarray:
    """Bring values that are far out of view, infinite ones too, to where they can be drawn."""
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log":
        return values.clip(low / 100, high * 100)
    return values.clip(low - 2 * (high - low), high + 2 * (high - low))


def line(ax: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """Draw a curve that breaks where it is not finite; a long one keeps each column's extremes."""
    if len(x) > 2 * _COLUMNS:
        x, y = envelope(x, y, _columns(ax, x))
    known = np.isfinite(y)
    beside = np.pad(known, 1)
    y = np.where(known, _near_view(ax.yaxis, y), np.nan)
    if (alone := known & ~beside[:-2] & ~beside[2:]).any() and "marker" not in style:
        style |= {"marker": ".", "markevery": alone.tolist()}
    ax.plot(x, y, **style)


def ribbon(ax: Axes, trace: Trace, look: Look, steps: bool) -> None:
    """Shade an interval; a long one is drawn at its widest in each column."""
    x, lower, upper = trace.x, trace.lower, trace.upper
    if len(x) > _COLUMNS:
        starts = _columns(ax, x)
        lower, upper = np.fmin.reduceat(lower, starts), np.fmax.reduceat(upper, starts)
        x = np.append(x[starts], x[-1])
        lower, upper = np.append(lower, trace.lower[-1]), np.append(upper, trace.upper[-1])
    ax.fill_between(
        x,
        _near_view(ax.yaxis, lower),
        _near_view(ax.yaxis, upper),
        step="post" if steps else None,
        color=look.color,
        alpha=BAND_OPACITY,
        linewidth=0,
    )


def error_bars(ax: Axes, trace: Trace, look: Look, *, across: bool, joined: bool = False) -> None:
    """Draw points with intervals, upright or `across`.

    A bound is hollow, and an interval that leaves the axes ends in an arrow. `Axes.errorbar` cannot
    do that: its arrow replaces the other half of the bar.
    """
    low, high = sorted(ax.get_xlim() if across else ax.get_ylim())

    def draw(place: np.ndarray, value: np.ndarray, **style: Any) -> None:
        if len(place):
            points = (value, place) if across else (place, value)
            ax.plot(*points, color=look.color, clip_on=False, **style)

    ends = np.column_stack([trace.lower, trace.upper, np.full(len(trace.x), np.nan)])
    draw(trace.x.repeat(3), ends.clip(low, high).ravel(), linewidth=1.3, solid_capstyle="butt")
    for beyond, edge, arrow in ((trace.lower < low, low, "v<"), (trace.upper > high, high, "^>")):
        draw(trace.x[beyond], np.full(beyond.sum(), edge), ls="", marker=arrow[across], ms=4.5)
    if joined:
        estimated = np.where(trace.bound | np.isinf(trace.value), np.nan, trace.value)
        draw(trace.x, estimated.clip(low, high), linestyle=look.linestyle, linewidth=1.1)
    inside = (trace.value >= low) & (trace.value <= high)
    for chosen, face in ((inside & ~trace.bound, look.color), (inside & trace.bound, "white")):
        style = {"marker": look.marker, "ms": 4.5, "mfc": face, "zorder": 3}
        draw(trace.x[chosen], trace.value[chosen], ls="", **style)


def bound_key(text: str) -> Key:
    return symbol(text, "o", markerfacecolor="white", markersize=4.5)
