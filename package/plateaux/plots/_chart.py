"""Traces along one axis: the chart that most plots are a variety of."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from plateaux.plots import _axes, _marks
from plateaux.plots._axes import (
    curve_scale,
    finite,
    set_axis,
    spacing_scale,
    suited_scale,
    worth_showing,
)
from plateaux.plots._colours import Key, Looks, Palette
from plateaux.plots._legend import NO_INTERVAL, add_legend, interval_text, symbol
from plateaux.plots._text import QUANTITY, level_texts, title
from plateaux.plots._theme import GREY, RULE, canvas
from plateaux.plots._traces import (
    Quantities,
    Seeds,
    Trace,
    estimates,
    given_estimates,
    is_estimate,
    single_runs,
)
from plateaux.variables import CLOCKS

_CONTINUOUS = (*CLOCKS, "x")
_MOST_POINTS, _MOST_TICKS, _MOST_DOTS = 25, 12, 60
_MOST_LINES = 12  # of full weight
_MOST_OVERLAPS = 3  # More bands than this in one place blend into grey.


class Chart(NamedTuple):
    """How traces are shown. What is None is chosen to suit them."""

    ylabel: str
    hue: Hashable | None = None
    palette: Palette | None = None
    xscale: str | None = None
    yscale: str | None = None
    include: Sequence[float] = ()  # values that the y axis must reach
    reference: float | None = None  # the height of a horizontal rule
    percent: bool = False
    steps: bool = False  # whether a value holds until the next
    curves: bool = False  # whether even a few points make a curve in a band
    dots: bool = False  # whether such a curve shows its points
    joined: bool = True  # whether lines join points with error bars
    bound_text: str = "only a bound"
    quantities: Sequence[str] = ()  # all that such a chart can show, so that each keeps its look
    keys: Sequence[Key] = ()  # further legend entries
    named: bool = False  # whether those name the conditions already


def plot_estimates(ax: Axes | None, quantities: Quantities, along: str, chart: Chart) -> Axes:
    """Draw results with their intervals."""
    traces = estimates(quantities, along)
    result, name = next(iter(quantities.values()))
    with canvas(ax) as ax:
        draw(ax, traces, result[name][along], chart, interval_text(list(quantities.values())))
    return ax


def plot_runs(
    ax: Axes | None, data: Any, values: xr.DataArray, along: str, seeds: Seeds, chart: Chart
) -> Axes:
    """Draw the `values` of single runs or, if `data` is an `estimate` of them, that."""
    if is_estimate(data):
        return plot_estimates(ax, given_estimates({"": data}), along, chart)
    traces = single_runs(values, along, seeds)
    with canvas(ax) as ax:
        draw(ax, traces, values[along], chart)
    return ax


def draw(
    ax: Axes, traces: list[Trace], axis: xr.DataArray, chart: Chart, interval: str = ""
) -> None:
    """Draw `traces` along the coordinate `axis`: as curves in bands, or as points with bars."""
    looks = Looks([trace.labels for trace in traces], chart.hue, chart.palette, chart.quantities)
    names = dict.fromkeys(_condition(looks, trace) for trace in traces)
    traces = [trace for trace in traces if not trace.empty]
    drawn = {_condition(looks, trace) for trace in traces}
    absent = [name for name in names if name not in drawn]
    numeric = axis.dtype.kind in "iuf"
    continuous = numeric and (axis.name in _CONTINUOUS or axis.size > _MOST_POINTS)
    curves = chart.curves or (continuous and axis.size > 1)
    traces = _place(ax, traces, axis, chart.xscale, curves)
    if not (numeric or curves):  # Only among names can points stand apart and still be right.
        gap, middle = min(0.12, 0.6 / max(len(traces), 1)), (len(traces) - 1) / 2
        traces = [one._replace(x=one.x + gap * (i - middle)) for i, one in enumerate(traces)]
    _set_y(ax, traces, chart, curves)
    if axis.name == "lag":
        ax.axvline(0, **RULE)
    if chart.reference is not None:
        ax.axhline(chart.reference, **RULE)
    if not traces:
        _axes.explain(ax, "no runs to show")
        return
    if interval and not any((trace.lower <= trace.upper).any() for trace in traces):
        interval, chart = "", chart._replace(keys=[*chart.keys, symbol(NO_INTERVAL)])
    chart = chart._replace(joined=chart.joined and numeric)
    explained = (_curves if curves else _points)(ax, traces, looks, chart, interval)
    keys = [] if chart.named else looks.keys(markers=not curves)
    if absent:
        which = "; ".join(absent) if len(absent) <= 3 else f"{len(absent)} conditions"
        explained.append(symbol(f"no values for {which}"))
    add_legend(ax, [*keys, *chart.keys, *explained])


def _condition(looks: Looks, trace: Trace) -> str:
    labels = {dim: level for dim, level in trace.labels.items() if dim != QUANTITY}
    return looks.name(labels) or looks.name(trace.labels)


def _curves(ax: Axes, traces: list[Trace], looks: Looks, chart: Chart, interval: str) -> list[Key]:
    """Draw lines in bands, and return the legend entries that explain them."""
    crowded, top = len(traces) > _MOST_LINES, ax.get_ylim()[1]
    wide = interval and any((trace.lower < trace.upper).any() for trace in traces)
    banded = wide and not crowded and not _bands_blend(ax, traces)
    style: dict[str, Any] = {"linewidth": 0.9, "alpha": 0.8} if crowded else {"linewidth": 1.4}
    style["drawstyle"] = "steps-post" if chart.steps else "default"
    if chart.dots and len(traces[0].x) <= _MOST_DOTS:
        style |= {"marker": "o", "markersize": 2.5, "linewidth": 0.9}
    keys: list[Key] = []
    for trace in traces:
        look = looks(trace.labels)
        if banded:
            _marks.ribbon(ax, trace, look, chart.steps)
        _marks.line(ax, trace.x, trace.value, color=look.color, linestyle=look.linestyle, **style)
        if (beyond := trace.x[trace.value > top][:1]).size:
            ax.plot(beyond, [top], "^", color=look.color, markersize=5, clip_on=False)
            keys = [symbol("off the scale", "^", markersize=5)]
    if banded:
        keys.insert(0, (Patch(color=GREY, alpha=1.5 * _marks.BAND_OPACITY, linewidth=0), interval))
    return keys


def _bands_blend(ax: Axes, traces: list[Trace]) -> bool:
    """Say whether over a twentieth of the axes would lie under too many bands at once."""
    if len(traces) <= _MOST_OVERLAPS:
        return False
    steps = np.linspace(0, 1, 30)
    x, y = (ax.transAxes + ax.transData.inverted()).transform(np.c_[steps, steps]).T
    cover = np.zeros((len(y), len(x)))
    for trace in traces:
        nearest = np.searchsorted(trace.x, x).clip(max=len(trace.x) - 1)
        cover += (trace.lower[nearest] <= y[:, None]) & (y[:, None] <= trace.upper[nearest])
    return bool(np.mean(cover > _MOST_OVERLAPS) > 0.05)


def _points(ax: Axes, traces: list[Trace], looks: Looks, chart: Chart, interval: str) -> list[Key]:
    """Draw points with error bars, and return the legend entries that explain them."""
    for trace in traces:
        _marks.error_bars(ax, trace, looks(trace.labels), across=False, joined=chart.joined)
    keys = [symbol(interval, "|", markersize=10, markeredgewidth=1.3)] if interval else []
    if any(np.isfinite(trace.value[trace.bound]).any() for trace in traces):
        keys.append(_marks.bound_key(chart.bound_text))
    return keys


def _place(
    ax: Axes, traces: list[Trace], axis: xr.DataArray, scale: str | None, curves: bool
) -> list[Trace]:
    """Set the x axis, and return the traces with their positions on it."""
    used = [t.x[~np.isnan(t.value)] if curves else t.x for t in traces]
    levels = list(dict.fromkeys(x for xs in used for x in xs.tolist())) or np.ravel(axis).tolist()
    if axis.dtype.kind in "iuf":
        levels.sort()
        values = finite(levels)
        chosen = scale or spacing_scale(values)
        spread = np.log(values[values > 0]) if chosen == "log" else values
        closest = np.diff(spread).min(initial=np.inf) / (np.ptp(spread) if spread.size > 1 else 1)
        if curves or scale or closest > 0.03 or len(levels) > _MOST_TICKS:
            set_axis(ax.xaxis, title(axis), chosen, values, margin=0.01 if curves else 0.06)
            shown = (values[values > 0] if chosen == "log" else values).tolist()
            if not curves and len(shown) <= _MOST_TICKS and _axes.levels_fit(ax, shown, closest):
                ax.set_xticks(shown, level_texts(shown))
            return traces
    # Text labels, and numbers as crowded as 1.9, 1.99 and 1.999, stand evenly spaced.
    set_axis(ax.xaxis, title(axis), "linear", np.array([-0.4, len(levels) - 0.6]), margin=0)
    _axes.set_levels(ax, levels)
    place = {level: index for index, level in enumerate(levels)}
    return [trace._replace(x=np.array([place[x] for x in trace.x.tolist()])) for trace in traces]


def _set_y(ax: Axes, traces: list[Trace], chart: Chart, curves: bool) -> None:
    values = worth_showing([trace.value for trace in traces])
    ends = finite(*(end for trace in traces for end in (trace.lower, trace.upper)))
    suited = curve_scale([t.value for t in traces], values) if curves else suited_scale(values)
    scale = chart.yscale or ("linear" if chart.percent else suited)
    if scale == "log" and not (values > 0).any():
        scale = "linear"
    if curves and values.size and np.ptp(values):
        # A band flares where few runs are left, which must not flatten the curves.
        low, high = values[values > 0].min() if scale == "log" else values.min(), values.max()
        reach = (high - low) / 2
        ends = ends.clip(*(low / 3, high * 3) if scale == "log" else (low - reach, high + reach))
    elif values.size:
        ends = ends[np.abs(ends) / 1e6 <= np.abs(values).max()] if values.any() else ends
    include: list[float] = [0, 1] if chart.percent else list(chart.include)
    if chart.reference is not None:
        include.append(chart.reference)
    unbounded = not curves and any(np.isinf(trace.upper).any() for trace in traces)
    margin = 0.12 if unbounded else 0.04  # with room for the arrows
    set_axis(ax.yaxis, chart.ylabel, scale, finite(values, ends, include), margin)
    if chart.percent:
        _axes.as_percent(ax.yaxis)
