"""A row for each condition: its estimate, its interval, and the number in words."""

from collections.abc import Callable, Hashable

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux.analysis.wording import (
    describe,
    describe_factor,
    describe_shares,
    describe_speedup,
    describe_time,
)
from plateaux.plots import _marks
from plateaux.plots._axes import (
    as_factor,
    finite,
    set_axis,
    set_label,
    suited_scale,
)
from plateaux.plots._colours import Labels, Look, Looks, Palette
from plateaux.plots._legend import NO_INTERVAL, add_legend, interval_text, symbol
from plateaux.plots._text import LETTERS_PER_INCH, level_text, setting_text, title, wrapped
from plateaux.plots._theme import RULE, canvas, fit_rows, panel_size
from plateaux.plots._traces import Trace, conditions, drawn_values, require_result
from plateaux.plots.times import NOT_REACHED
from plateaux.validate import type_checked

_ROW_HEIGHT, _FRAME_HEIGHT = 0.19, 0.6  # inches
_TALL = 25  # rows, from which on the scale is repeated at the top


@type_checked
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
    hue, palette, xscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import plateaux as plx
    >>> times = plx.event_times({"sgd": [400, 520, 610], "adam": [100, 130, 150]})
    >>> [label.get_text() for label in plx.plots.summary(plx.summarize(times)).get_yticklabels()]
    ['sgd', 'adam']
    """
    require_result(result, name, "summarize")
    if not name.endswith("_time"):
        raise ValueError(f"name={name!r} is not a time; draw it with band(result, name={name!r}).")
    scale = xscale or suited_scale(finite(drawn_values(result, name)[0]), ratio=5)

    def words(cell: xr.Dataset) -> str:
        if cell[name] == np.inf:
            return "never" if cell["n_diverged"] == cell["n_runs"] else "not reached"
        return describe_time(cell, name, interval=False)

    return _forest(ax, result, name, title(result[name]), scale, words, hue, palette)


@type_checked
def speedup(
    result: xr.Dataset,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each condition's speed-up over the baseline with its interval, from `compare`.

    A speed-up that is only bounded is a hollow point at the bound, with an arrow. Beside each row
    stand its factor and its verdict.

    Parameters
    ----------
    hue, palette, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import plateaux as plx
    >>> times = plx.event_times({"sgd": [400, 520, 610], "adam": [100, 130, 150]})
    >>> plx.plots.speedup(plx.compare(times, "condition")).get_xlabel()
    'speed-up over sgd'
    """
    label = title(require_result(result, "speedup", "compare")["speedup"])
    if "baseline" in result.attrs:
        label += f" over {setting_text(result.attrs.get('by'), result.attrs['baseline'])}"
    if "across" in result.attrs:
        label += f", across {result.attrs['across']}"

    def words(cell: xr.Dataset) -> str:
        verdict = cell["verdict"].item() if "verdict" in cell else "open"
        if verdict in ("faster", "slower"):
            return describe_factor(cell).value
        if verdict in ("more_often", "less_often"):
            return f"{verdict.replace('_', ' ')}:\n{describe_shares(cell, horizon=False)}"
        if verdict == "baseline" or 0 < cell["speedup"] < np.inf:
            factor = describe_speedup(cell, interval=False)
            return factor if verdict == "baseline" else f"{factor}, open"
        return verdict.replace("_", " ")

    result = result.assign(speedup_ci=result["speedup_ci"].where(result["speedup"].notnull()))
    ax = _forest(ax, result, "speedup", label, "log", words, hue, palette)
    ax.axvline(1, **RULE)
    as_factor(ax.xaxis)
    return ax


@type_checked
def effects(
    result: xr.Dataset,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the coefficients of `regress`, or the common speed-ups of `compare` with `across`.

    The intercept is left out, and so is the baseline.

    Parameters
    ----------
    hue, palette, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> pace = xr.DataArray([4.0, 1.0], {"optimizer": ["sgd", "adam"]})
    >>> tasks = xr.DataArray([[90, 100, 120], [700, 900, 950]], dims=("task", "seed"))
    >>> result = plx.compare(plx.event_times(pace * tasks), "optimizer", across="task")
    >>> plx.plots.effects(result).get_xlabel()
    'speed-up over optimizer = sgd, across task'
    """
    if "speedup" in result:
        by = result.attrs.get("by")
        if result.sizes.get(by, 0) > 2:  # A lone row would have no name.
            result = result.isel({by: result[by].astype(str) != str(result.attrs["baseline"])})
        return speedup(result, hue=hue, palette=palette, ax=ax)
    require_result(result, "coefficient", "regress, or compare")
    terms = result[[name for name in result if "term" in result[name].dims]]
    if terms.sizes["term"] > 1:
        terms = terms.drop_sel(term="Intercept", errors="ignore")

    def words(cell: xr.Dataset) -> str:
        return describe(cell, "coefficient", interval=False)

    label = "coefficient of log time (below 0: faster)"
    ax = _forest(ax, terms, "coefficient", label, "linear", words, hue, palette)
    ax.axvline(0, **RULE)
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
    arrays = drawn_values(result, name)
    rows = Trace({}, np.arange(len(cells)), *(array.values.ravel() for array in arrays))
    texts = [words(result.isel(position)) for _, position in cells]
    with canvas(ax) as ax:
        anchors = [0.8, 1.25] if name == "speedup" else [0]
        extent = finite(rows.value, rows.lower, rows.upper, anchors)
        set_axis(ax.xaxis, label, scale, extent, 0.12 if np.isinf(rows.upper).any() else 0.06)
        if scale == "linear" and name != "coefficient":
            ax.set_xlim(left=extent.min())
        dims = looks.varying or [dim for dim in result[name].dims if dim == "comparison"]
        names = _name_rows(ax, [labels for labels, _ in cells], dims, texts)
        colours = [looks(labels).color for labels, _ in cells]
        for colour in dict.fromkeys(colours):
            own = np.array([other == colour for other in colours])
            trace = Trace({}, *(array[own] for array in rows[1:]))
            _marks.error_bars(ax, trace, Look(colour), across=True)
        for row, text in enumerate(texts):
            edge = ax.get_yaxis_transform()
            ax.annotate(text, (1, row), (8, 0), edge, "offset points", va="center", size=8.5)
        keys = [symbol(interval_text([(result, name)]), linestyle="-", linewidth=1.3)]
        if np.isnan(rows.lower[(rows.lower != 1) | (rows.upper != 1)]).all():  # but the baseline
            keys = [symbol(NO_INTERVAL)]
        if (rows.bound & np.isfinite(rows.value) & (rows.value > 0)).any():
            keys.append(_marks.bound_key(NOT_REACHED if name.endswith("_time") else "only a bound"))
        letters = sum(max(map(len, "\n".join(side).split("\n"))) for side in (names, texts))
        set_label(ax.xaxis, label, indent=letters / LETTERS_PER_INCH)
        add_legend(ax, keys)
    return ax


def _name_rows(ax: Axes, rows: list[Labels], dims: list[Hashable], texts: list[str]) -> list[str]:
    """Label the rows, and give them the height that they need."""
    room = int(panel_size(ax)[0] * LETTERS_PER_INCH * 0.4)
    names = [", ".join(setting_text(dim, row[dim]) for dim in dims) or "all runs" for row in rows]
    brief = len(dims) == 1 or (len(dims) > 1 and max(map(len, names)) > room)
    if brief:
        names = [wrapped(", ".join(level_text(row[dim]) for dim in dims), room) for row in rows]
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_yticks(range(len(rows)), names, parse_math=False)
    ax.tick_params(axis="y", length=0, pad=6)
    if len(rows) > _TALL:
        ax.tick_params(axis="x", labeltop=True)
    lines = 1 + max(name.count("\n") for name in (*names, *texts))
    least = len(rows) * _ROW_HEIGHT * (0.25 + 0.75 * lines)
    fit_rows(ax, _FRAME_HEIGHT + max(least, min(0.3 + 0.3 * len(rows), 2)))
    speak_for_themselves = not brief or dims in (["comparison"], ["condition"])
    set_label(ax.yaxis, "" if speak_for_themselves else ", ".join(map(title, dims)))
    return names
