"""Time and outcome against one setting or two."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.patches import Patch

from plateaux import formatting
from plateaux.analysis.cells import setting_names, varied
from plateaux.analysis.events.times import Times, as_times
from plateaux.analysis.statistics.survival import summarize
from plateaux.plots._axes import (
    BriefNumbers,
    LogTicks,
    explain,
    finite,
    set_axis,
    set_label,
    spacing_scale,
)
from plateaux.plots._colours import Key, Looks, Palette
from plateaux.plots._legend import add_legend, symbol
from plateaux.plots._text import LETTERS_PER_INCH, level_texts, title, wrapped
from plateaux.plots._theme import BLUE, FAINT, GREY, INK, canvas, make_room, panel_size
from plateaux.validate import type_checked

_SHADES = "viridis_r"
_EARLIEST = 1e-300  # A time of 0 has no logarithm.
_MOST_WRITTEN = (9, 16)  # columns and rows of cells that have room for their numbers
_FATES: dict[str, dict[str, Any]] = {
    "learned": {"marker": "o", "markersize": 4, "markeredgewidth": 0},
    "not learned by then": {"marker": "^", "markersize": 5, "markerfacecolor": "white"},
    "diverged": {"marker": "x", "markersize": 5},
}


@type_checked
def phase_diagram(
    result: Times, x: str | None = None, y: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the median time to learn over two settings, and where runs do not learn.

    A grid is a heat map. Each cell gives its median and, unless all its runs learned, how many
    did. It is grey if the median is not reached. A random search has a dot for each trial.

    Parameters
    ----------
    result
        From `summarize`, or the times themselves.
    x, y
        The two settings; by default the only two, with the one that has more values along x.
    ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import numpy as np, xarray as xr, plateaux as plx
    >>> time = xr.DataArray([[[900], [400]], [[np.inf], [700]]], dims=("decay", "lr", "seed"))
    >>> times = plx.event_times(time.assign_coords(decay=[1, 0], lr=[0.1, 0.2]), last_time=1000)
    >>> [text.get_text() for text in plx.plots.phase_diagram(times, "lr", "decay").texts]
    ['0/1', '700', '900', '400']
    """
    summary = (
        result if isinstance(result, xr.Dataset) and "median_time" in result else summarize(result)
    )
    x, y = _two_settings(summary["median_time"], x, y)
    summary = summary.squeeze().compute()
    known = finite(summary["median_time"].where(summary["median_time"] > 0))
    low, high = (known.min(), known.max()) if known.size else (1, 1)
    norm = LogNorm(low, high) if low < high else LogNorm(low / 1.5, high * 1.5)
    with canvas(ax) as ax:
        draw = _cells if x in summary.dims else _trials
        shown, keys = draw(ax, summary, x, y, norm)
        if known.size:
            label = wrapped(title(summary["median_time"]), 30)
            bar = ax.figure.colorbar(shown, ax=ax, label=label, format=BriefNumbers(), pad=0.03)
            bar.ax.yaxis.set(major_locator=LogTicks(), major_formatter=BriefNumbers())
            bar.ax.minorticks_off()
            bar.ax.spines[:].set_visible(False)
        add_legend(ax, keys)
    return ax


def _two_settings(values: xr.DataArray, x: str | None, y: str | None) -> tuple[str, str]:
    dims, names = varied(values), list(map(str, setting_names(values)))
    names.sort(key=lambda name: -values[name].size)
    rest = iter(name for name in names if name not in (x, y))
    x, y = x or next(rest, None), y or next(rest, None)
    if x is None or y is None or x == y or not {x, y} <= set(names):
        raise ValueError(f"A phase diagram needs two settings that vary, of {names}.")
    if others := [dim for dim in dims if dim not in (*values[x].dims, *values[y].dims)]:
        raise ValueError(
            f"A phase diagram shows two settings, and {others[0]!r} varies too; select one of its "
            "values with .sel(...)."
        )
    if (x in dims) != (y in dims):
        raise ValueError(f"{x!r} and {y!r} must both be of a grid, or both of a search.")
    return x, y


def _cells(ax: Axes, summary: xr.Dataset, x: str, y: str, norm: LogNorm) -> tuple[Any, list[Key]]:
    numeric = [name for name in (x, y) if summary[name].dtype.kind in "iuf"]
    summary = (summary.sortby(numeric) if numeric else summary).transpose(y, x, ...)
    medians, runs = summary["median_time"].values, summary["n_runs"].values
    learned = (summary["n_learned"] + summary["n_no_plateau"]).values
    grey = np.ma.masked_where(runs == 0, np.zeros(runs.shape))
    ax.pcolormesh(grey, cmap=ListedColormap([FAINT]), edgecolor="white")
    reached = np.ma.masked_invalid(medians).clip(_EARLIEST)
    mesh = ax.pcolormesh(reached, cmap=_SHADES, norm=norm, edgecolor="white", linewidth=0.5)
    written = all(np.less_equal(runs.shape[::-1], _MOST_WRITTEN))
    for row, column in np.argwhere(runs > 0) if written else ():
        cell, median = (row, column), medians[row, column]
        lines = [formatting.number(median)] if median < np.inf else []
        if summary["n_diverged"].values[cell] == runs[cell]:
            lines = ["diverged"]
        elif learned[cell] < runs[cell]:
            lines.append(f"{learned[cell]}/{runs[cell]}")
        dark = median < np.inf and norm(max(median, _EARLIEST)) > 0.4
        style: dict[str, Any] = {"ha": "center", "va": "center", "size": 8}
        ax.text(column + 0.5, row + 0.5, "\n".join(lines), color="white" if dark else INK, **style)
    for axis, name in ((ax.xaxis, x), (ax.yaxis, y)):
        labels = [wrapped(text, 24) for text in level_texts(summary[name].values.tolist())]
        every = math.ceil(len(labels) / 24)
        axis.set_ticks(np.arange(0.5, len(labels), every), labels[::every], parse_math=False)
        set_label(axis, title(name))
    room = (panel_size(ax)[0] - 1.8) * LETTERS_PER_INCH / len(ax.get_xticks())
    if max(len(label.get_text()) for label in ax.get_xticklabels()) >= room:
        ax.tick_params(axis="x", rotation=90)
    make_room(ax, 1.2 + (0.32 if written else 0.16) * min(len(medians), 24))
    if y not in numeric:
        ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    keys: list[Key] = []
    if np.isinf(medians).any():
        keys.append((Patch(color=FAINT), "median not reached"))
    if written and (learned < runs).any():
        keys.append(symbol("2/5: two of five runs learned"))
    return mesh, keys


def _trials(ax: Axes, summary: xr.Dataset, x: str, y: str, norm: LogNorm) -> tuple[Any, list[Key]]:
    places = [_place(axis, summary[name]) for axis, name in ((ax.xaxis, x), (ax.yaxis, y))]
    medians = summary["median_time"].values
    reached, failed = medians < np.inf, medians == np.inf
    shades = medians[reached].clip(_EARLIEST)
    dots = ax.scatter(
        places[0][reached], places[1][reached], c=shades, cmap=_SHADES, norm=norm, s=36
    )
    ax.plot(*(one[failed] for one in places), "x", color=GREY)
    return dots, [symbol("not learned", "x")] if failed.any() else []


def _place(axis: Any, setting: xr.DataArray) -> np.ndarray:
    """Set an axis for the values of a setting, and return their positions on it."""
    values, label = setting.values, title(setting.name)
    if values.dtype.kind in "iuf":
        distinct = np.unique(finite(values))
        set_axis(axis, label, spacing_scale(distinct), distinct, margin=0.06)
        if len(distinct) <= 6:
            axis.set_ticks(distinct, level_texts(distinct.tolist()))
        return values
    places, labels = pd.factorize(values.ravel())
    set_axis(axis, label, "linear", np.array([-0.5, len(labels) - 0.5]), margin=0)
    axis.set_ticks(range(len(labels)), [wrapped(text, 12) for text in level_texts(labels.tolist())])
    return places.reshape(values.shape)


@type_checked
def run_times(
    times: Times,
    along: str,
    fit: xr.Dataset | None = None,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each run's time against one setting. One that did not learn stands at its last time.

    Parameters
    ----------
    along
        A dimension, or a setting of a random search.
    fit
        From `regress` on that setting, and on no other but `hue`, to draw its fitted medians.
    hue, palette, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> time = xr.DataArray([[900, 800], [400, 500]], {"lr": [0.1, 0.2], "seed": [0, 1]})
    >>> plx.plots.run_times(plx.event_times(time), "lr").get_yscale()
    'log'
    """
    times = as_times(times)
    time = times["critical_time"]
    for name in filter(None, (along, hue)):
        if name not in time.coords:
            raise ValueError(f"There is no setting {name!r}, only {list(time.coords)}.")

    def flat(array: xr.DataArray) -> np.ndarray:
        return array.variable.set_dims(time.sizes).values.ravel()

    shown = flat(time.where(time < np.inf, times["last_time"]))
    cases = [flat(time) < np.inf, flat(times["status"] == "diverged")]
    fates = np.select(cases, ["learned", "diverged"], "not learned by then")
    levels = times[hue].values.tolist() if hue else []
    looks = Looks([{hue: level} for level in levels], hue, palette)
    groups: list[tuple[dict[Hashable, Any], np.ndarray]] = [({}, shown > 0)]
    if hue:
        groups = [
            ({hue: one}, (flat(times[hue]) == one) & (shown > 0)) for one in dict.fromkeys(levels)
        ]
    with canvas(ax) as ax:
        x = flat(times[along].copy(data=_place(ax.xaxis, times[along])))
        set_axis(ax.yaxis, title(time), "log", finite(shown), margin=0.06)
        for labels, own in groups:
            colour = looks(labels).color if hue else BLUE
            for fate, style in _FATES.items():
                chosen = own & (fates == fate)
                ax.plot(x[chosen], shown[chosen], ls="", color=colour, alpha=0.8, **style)
            if fit is not None:
                line = fit["fitted_time"].sel(labels).squeeze().sortby(along)
                ax.plot(line[along], line, color=colour, linewidth=1.1, scalex=False, scaley=False)
        seen = set(fates[shown > 0])
        keys = [symbol(fate, **style) for fate, style in _FATES.items() if fate in seen]
        if fit is not None:
            keys.append(symbol("fitted median", linestyle="-", linewidth=1.1))
        if not seen:
            explain(ax, "no runs to show")
        add_legend(ax, [*looks.keys(markers=True), *(keys if len(keys) > 1 else [])])
    return ax
