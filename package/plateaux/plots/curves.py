"""Estimates over runs along time or a setting, and the functions that networks compute."""

from collections.abc import Mapping
from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from plateaux.plots._axes import finite
from plateaux.plots._chart import Chart, plot_estimates, plot_runs
from plateaux.plots._colours import Palette
from plateaux.plots._legend import symbol
from plateaux.plots._text import title
from plateaux.plots._theme import INK
from plateaux.plots._traces import (
    Seeds,
    choose_axis,
    require_result,
    single_runs,
    variable,
)
from plateaux.validate import require_dim, type_checked
from plateaux.variables import CLOCKS


@type_checked
def band(
    result: xr.Dataset | Mapping[str, xr.Dataset],
    along: str | None = None,
    *,
    name: str = "estimate",
    hue: str | None = None,
    palette: Palette | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw an estimate with its interval: a curve in a band, or for a few settings error bars.

    Where the bands of many curves would blend into one, only the lines are drawn.

    Parameters
    ----------
    result
        From `estimate`, or several such results by their labels.
    along
        The dimension on the x axis: by default ``lag``, ``time``, ``x``, ``window`` or a setting.
    name
        The variable to draw. Any that comes with ``_ci`` will do, such as ``"median_time"``.
    hue, palette, xscale, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> loss = xr.DataArray([[9, 8, 1], [9, 2, 1]], {"seed": [0, 1], "time": [10, 20, 30]})
    >>> plx.plots.band(plx.estimate(loss.rename("loss"), "median")).get_ylabel()
    'median loss'
    """
    several = isinstance(result, Mapping) and not isinstance(result, xr.Dataset) and len(result)
    results: Mapping[Any, Any] = result if several else {"": result}
    quantities = {
        str(label): (require_result(one, name, "estimate"), name) for label, one in results.items()
    }
    arrays = [one[name] for one in results.values()]
    titles = set(map(title, arrays))
    statistic = next(iter(results.values())).attrs.get("statistic", "value")
    chart = Chart(titles.pop() if len(titles) == 1 else statistic, hue, palette, xscale, yscale)
    if name == "speedup":
        chart = chart._replace(yscale=yscale or "log", reference=1)
    along = choose_axis(arrays[0], along, (*CLOCKS, "x", "window"))
    return plot_estimates(ax, quantities, along, chart._replace(percent=statistic == "proportion"))


@type_checked
def learned_map(
    maps: xr.DataArray | xr.Dataset,
    *,
    seeds: Seeds = 1,
    hue: str | None = None,
    palette: Palette | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the function that networks compute, a colour for each time, beside their target.

    Parameters
    ----------
    maps
        From `learned_map`, perhaps aligned, or an `estimate` of that over seeds.
    seeds
        Of single runs, how many to show or a list of them.
    hue, palette, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> maps = xr.DataArray([0.4, 0.6, 0.4], {"x": [0, 0.5, 1], "target": ("x", [0, 1, 0])}, "x")
    >>> [text.get_text() for text in plx.plots.learned_map(maps).figure.legends[0].get_texts()]
    ['target']
    """
    if isinstance(maps, xr.Dataset) and "weights_time" in maps.dims:
        maps = maps.rename(weights_time="time")
    values = variable(maps, "learned_map")
    along = "pattern" if "pattern" in values.dims else "x"
    require_dim(values, along)
    hue = hue or next((dim for dim in CLOCKS if values.sizes.get(dim, 1) > 1), None)
    targets = single_runs(values["target"], along, None) if "target" in values.coords else []
    style: dict[str, Any] = {"color": INK, "linestyle": (0, (4, 2)), "linewidth": 1}
    if along == "pattern":
        style = {"color": INK, "linestyle": "", "marker": "_", "markersize": 14}
    chart = Chart(title(values), hue, palette, "linear", "linear", joined=along == "x")._replace(
        include=finite(*(target.value for target in targets)).tolist(),
        keys=[symbol("target", **style)] if targets else [],
    )
    ax = plot_runs(ax, maps, values, along, seeds, chart)
    for target in targets:
        ax.plot(target.x, target.value, zorder=3, **style)
    return ax
