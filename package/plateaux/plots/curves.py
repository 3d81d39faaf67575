"""Estimates over runs: of any measure, of learned maps, and of how the weights move."""

from collections.abc import Mapping
from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from plateaux.analysis.events.coherence_peaks import window_name
from plateaux.plots._axes import finite
from plateaux.plots._chart import Chart, plot_estimates, plot_runs
from plateaux.plots._colours import Palette
from plateaux.plots._legend import symbol
from plateaux.plots._text import statistic_title, title
from plateaux.plots._theme import INK
from plateaux.plots._traces import (
    Seeds,
    choose_axis,
    given_estimates,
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


@type_checked
def coherence(
    result: xr.Dataset,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str = "linear",
    ax: Axes | None = None,
) -> Axes:
    """Draw the coherence through the critical time, a colour for each window.

    Parameters
    ----------
    result
        An `estimate` of the coherence along ``lag`` (see `align`) or ``time``. Each value stands
        at the end of its window, so the peak of a long window comes late.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> values = xr.DataArray([[0.1, 0.6], [0.2, 0.5]], {"seed": [0, 1], "lag": [-500, 0]})
    >>> plx.plots.coherence(plx.estimate(values, "median")).get_xlabel()
    'steps since the critical time'
    """
    quantities = given_estimates({"": result})
    window = window_name(result)
    hue = hue or (window if result.sizes.get(window, 1) > 1 else None)
    chart = Chart(title(result["estimate"]), hue, palette, None, yscale, include=[0])
    return plot_estimates(ax, quantities, choose_axis(result["estimate"], None, CLOCKS), chart)


@type_checked
def coherence_peak(
    peak: xr.Dataset,
    plateau: xr.Dataset | None = None,
    ceiling: xr.Dataset | None = None,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str = "log",
    ax: Axes | None = None,
) -> Axes:
    """Draw the peak coherence against the window T, beside the plateau's and the noise ceiling.

    Parameters
    ----------
    peak, plateau, ceiling
        An `estimate` each of ``peak_coherence``, ``plateau_coherence`` and ``noise_ceiling``,
        from `coherence_peak`.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> peaks = xr.DataArray([[0.2, 0.1], [0.3, 0.1]], {"seed": [0, 1], "window": [100, 500]})
    >>> plx.plots.coherence_peak(plx.estimate(peaks, "median")).get_xlabel()
    'window T (steps)'
    """
    quantities = given_estimates({"peak": peak, "plateau": plateau, "noise ceiling": ceiling})
    subject = "coherence" if len(quantities) > 1 else "peak coherence"
    chart = Chart(statistic_title(peak, subject), hue, palette, "log", yscale)
    return plot_estimates(ax, quantities, window_name(peak), chart)


@type_checked
def step_and_displacement(
    step_size: xr.Dataset,
    displacement: xr.Dataset,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str = "log",
    ax: Axes | None = None,
) -> Axes:
    """Draw the size of single steps beside the net displacement that a step makes.

    Parameters
    ----------
    step_size, displacement
        An `estimate` of each, along ``lag`` (see `align`) or ``time``.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> steps = xr.DataArray([[3, 2], [4, 2]], {"seed": [0, 1], "lag": [-500, 0]})
    >>> plx.plots.step_and_displacement(plx.estimate(steps), plx.estimate(steps / 10)).get_ylabel()
    'mean length per step'
    """
    results = {title("step_size"): step_size, title("displacement"): displacement}
    quantities = given_estimates(results)
    chart = Chart(statistic_title(step_size, "length per step"), hue, palette, None, yscale)
    return plot_estimates(ax, quantities, choose_axis(step_size["estimate"], None, CLOCKS), chart)
