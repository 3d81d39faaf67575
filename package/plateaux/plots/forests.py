"""A row for each condition: its estimate, its interval, and the number in words."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from plateaux.analysis.wording import describe_speedup, describe_time
from plateaux.plots import _marks
from plateaux.plots._axes import LETTERS_PER_INCH, finite, set_axis, set_label, suited_scale
from plateaux.plots._colours import Look, Looks, Palette
from plateaux.plots._legend import add_legend, interval_text, symbol
from plateaux.plots._text import level_text, numbers, setting_text, title, wrapped
from plateaux.plots._theme import GREY, canvas, fit_rows, panel_size
from plateaux.plots._traces import Trace, at, bounded, conditions, limits, require_result
from plateaux.plots.times import NOT_REACHED

_ROW_HEIGHT, _FRAME_HEIGHT = 0.19, 0.9  # inches


def summary(
    result: xr.Dataset,
    *,
    name: str = "median_time",
    hue: str | None = None,
    palette: Palette | None = None,
    xscale: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each condition's median time with its interval, from `summarize`.

    A median that is not reached is a hollow point at the end of the records, with an arrow.

    Parameters
    ----------
    name
        Another time in the result, such as ``"restricted_mean_time"``.

    Examples
    --------
    >>> import plateaux as plx
    >>> times = plx.event_times({"sgd": [400, 520, 610], "adam": [100, 130, 150]})
    >>> [label.get_text() for label in summary(plx.summarize(times)).get_yticklabels()]
    ['sgd', 'adam']
    """
    require_result(result, name, "summarize")
    scale = xscale or suited_scale(finite(bounded(result, name)), ratio=5)

    def words(cell: xr.Dataset) -> str:
        text = describe_time(cell, name, interval=False)
        return "not reached" if text.startswith("not reached") else text.split(":")[0]

    return _forest(ax, result, name, title(result[name]), scale, words, hue, palette)


def speedup(
    result: xr.Dataset,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each condition's speed-up over the baseline with its interval, from `compare`.

    A speed-up that is only bounded is a hollow point at the bound, with an arrow.

    Examples
    --------
    >>> import plateaux as plx
    >>> times = plx.event_times({"sgd": [400, 520, 610], "adam": [100, 130, 150]})
    >>> speedup(plx.compare(times, "condition")).get_xlabel()
    'speed-up over sgd'
    """
    label = title(require_result(result, "speedup", "compare")["speedup"])
    if "baseline" in result.attrs:
        label += f" over {setting_text(result.attrs.get('by'), result.attrs['baseline'])}"

    def words(cell: xr.Dataset) -> str:
        return describe_speedup(cell, interval=False).split(" in these runs")[0]

    ax = _forest(ax, result, "speedup", label, "log", words, hue, palette)
    ax.axvline(1, color=GREY, linewidth=0.8, zorder=1)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{numbers([x])[0]}×"))
    return ax


def _forest(
    ax: Axes | None,
    result: xr.Dataset,
    name: str,
    label: str,
    scale: str,
    words: Callable[[xr.Dataset], str],
    hue: str | None,
    palette: Palette | None,
) -> Axes:
    result = result.compute()
    cells = list(conditions(result[name], []))
    looks = Looks([labels for labels, _ in cells], hue, palette)
    arrays = [bounded(result, name), *limits(result, name), result[name]]
    shown, lower, upper, value = np.array([[at(a, place) for _, place in cells] for a in arrays])
    bound, rows = (shown != value) & ~np.isnan(value), np.arange(len(cells))
    texts = [words(result.isel(place)) for _, place in cells]
    with canvas(ax) as ax:
        letters = int(panel_size(ax)[0] * LETTERS_PER_INCH * 0.36)
        names = [
            wrapped(", ".join(level_text(labels[dim]) for dim in looks.varying), letters)
            for labels, _ in cells
        ]
        extent = finite(shown, lower, upper, [1] * (name == "speedup"))
        set_axis(ax.xaxis, label, scale, extent, margin=0.12 if np.isinf(upper).any() else 0.06)
        ax.set_ylim(len(cells) - 0.4, -0.6)
        ax.set_yticks(rows, [text or "all runs" for text in names], parse_math=False)
        ax.tick_params(axis="y", length=0)
        lines = 1 + any("\n" in text for text in names)
        fit_rows(
            ax,
            _FRAME_HEIGHT
            + max(len(cells) * _ROW_HEIGHT * lines, min(len(cells) * 0.35 + 0.4, 2.2)),
        )
        set_label(ax.yaxis, ", ".join(map(title, looks.varying)))
        colours = [looks(labels).color for labels, _ in cells]
        for colour in dict.fromkeys(colours):
            own = np.array([other == colour for other in colours])
            trace = Trace({}, *(array[own] for array in (rows, shown, lower, upper, bound)))
            _marks.error_bars(ax, trace, Look(colour), across=True)
        for row, text in enumerate(texts):
            place = {"xycoords": ax.get_yaxis_transform(), "textcoords": "offset points"}
            ax.annotate(text, (1, row), (8, 0), va="center", color=GREY, fontsize="small", **place)
        keys = [symbol(interval_text([(result, name)]), linestyle="-", linewidth=1.3)]
        if (bound & np.isfinite(shown) & (shown > 0)).any():
            keys.append(_marks.bound_key("only a bound" if name == "speedup" else NOT_REACHED))
        widest = sum(max(len(line) for t in ts for line in t.split("\n")) for ts in (names, texts))
        add_legend(ax, keys, indent=0.4 + widest / LETTERS_PER_INCH, grow=False)
    return ax
