"""The path of the weights: histograms of direction cosines, and the path itself."""

import math
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from plateaux.analysis.events.times import Times
from plateaux.plots._axes import BriefNumbers, explain, finite, set_axis
from plateaux.plots._colours import RAMP
from plateaux.plots._text import title
from plateaux.plots._theme import FAINT, GREY, RED, canvas, make_room, panel_size
from plateaux.plots._traces import critical_times, some_runs, variable, with_axis
from plateaux.validate import require_dim, require_positive, type_checked
from plateaux.variables import CLOCKS

_MOST_COLUMNS, _MOST_POINTS = 250, 5000


@type_checked
def direction_cosine(
    counts: xr.DataArray | xr.Dataset,
    baseline: xr.DataArray | xr.Dataset | None = None,
    *,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the histogram of direction cosines at each time, as a heat map.

    Each column shows the share of its steps in each bin, with all seeds pooled. Times without
    counts are grey.

    Parameters
    ----------
    counts
        One condition's ``direction_cosine`` over ``cosine`` and ``time`` or ``lag``, or an
        `estimate` of it. Values below 0 mark a difference, which is drawn as it is.
    baseline
        Another condition's counts: draw the difference of the shares, on a diverging scale.
    vmax
        The end of the colour scale, to give several panels the same one.
    ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> counts = xr.DataArray([[9, 1], [5, 5]], {"time": [10, 20], "cosine": [-0.5, 0.5]})
    >>> plx.plots.direction_cosine(counts).collections[0].get_array().tolist()
    [[0.9, 0.5], [0.1, 0.5]]
    """
    import seaborn as sns  # for its colour maps; it is slow to import

    require_positive(vmax=vmax)
    table = _pooled(counts)
    clock = table.dims[1]
    if baseline is not None:
        table, other = xr.align(table, _pooled(baseline))
        if table.size == 0 or other.dims != table.dims:
            raise ValueError("counts and baseline share no times or bins; record them alike.")
    signed = bool((table < 0).any())
    width = math.ceil(table.shape[1] / _MOST_COLUMNS)
    values = _merged(table, width, signed)
    if baseline is not None:
        values, signed = values - _merged(other, width, False), True
    if values.sizes[clock] == 1:  # A mesh takes its widths from the gaps between its columns.
        values = values.reindex({clock: values[clock].item() + np.arange(-1, 2)})
    top = vmax or float(np.abs(finite(values)).max(initial=0)) or 1
    # The two outer bins hold most steps; a square root keeps the middle ones visible.
    norm = colors.Normalize(-top, top) if signed else colors.PowerNorm(0.5, 0, top)
    shades = sns.color_palette("vlag" if signed else "mako_r", as_cmap=True)
    with canvas(ax) as ax:
        mesh = ax.pcolormesh(
            values[clock], values["cosine"], values, cmap=shades, norm=norm, rasterized=True
        )
        edges = np.asarray(mesh.get_coordinates()).round(9)
        set_axis(ax.xaxis, title(table[clock]), "linear", edges[0, :, 0], margin=0)
        set_axis(ax.yaxis, title(table["cosine"]), "linear", edges[:, 0, 1], margin=0)
        ax.grid(False)
        ax.set_facecolor(FAINT)
        if clock == "lag":
            ax.axvline(0, color=GREY, linewidth=0.8)
        if np.isnan(values).all():
            explain(ax, "no steps to show")
        relative = baseline is not None or not signed or top <= 1
        label = "share of steps"
        if signed:
            label = "difference in share" if relative else "difference"
        percent = ticker.FuncFormatter(lambda x, _: f"{100 * x:.3g}%".replace("-", "−"))
        _colour_bar(ax, mesh, label, percent if relative else BriefNumbers())
    return ax


def _pooled(counts: Any) -> xr.DataArray:
    counts = variable(counts, "direction_cosine")
    clock = next((dim for dim in CLOCKS if dim in counts.dims), "time")
    for dim in (clock, "cosine"):
        require_dim(counts, dim)
    counts = _one_condition(counts, ["seed", clock, "cosine"])
    if "seed" in counts.dims:
        counts = counts.mean("seed") if (counts < 0).any() else counts.sum("seed", dtype=float)
    return with_axis(with_axis(counts, clock), "cosine").transpose("cosine", clock).compute()


def _merged(table: xr.DataArray, width: int, signed: bool) -> xr.DataArray:
    """Join `width` neighbouring columns: differences into their mean, counts into shares."""
    blocks: Any = table.astype(float).coarsen({table.dims[1]: width}, boundary="pad")
    sums = blocks.sum()
    total = blocks.count() if signed else sums.sum("cosine")
    return sums / total.where(total > 0)


def _one_condition(data: xr.DataArray, core: Collection[Hashable]) -> xr.DataArray:
    others = [dim for dim in data.dims if dim not in core]
    for dim in others:
        if data.sizes[dim] != 1:
            first = data[dim].values.tolist()[:1]
            raise ValueError(
                f"This plot shows one condition, and {dim!r} has {data.sizes[dim]}; "
                f"select one, as in .sel({dim}={repr(first)[1:-1]})."
            )
    return data.squeeze(others)


def _colour_bar(
    ax: Axes, shown: ScalarMappable, label: str, numbers: ticker.Formatter, **options: Any
) -> None:
    ticks = ticker.MaxNLocator(5, steps=[1, 2, 5, 10])
    options = {"pad": 0.03, "aspect": 25} | options
    bar = ax.figure.colorbar(shown, ax=ax, label=label, format=numbers, ticks=ticks, **options)
    bar.ax.spines[:].set_visible(False)


@type_checked
def weight_trajectory(
    result: xr.Dataset,
    times: Times | None = None,
    *,
    seed: int | str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one run's path in its first three principal components, with a dot for each record.

    The dots lie far apart where the weights move fast. Flat axes are replaced by 3D ones, which
    are returned.

    Parameters
    ----------
    result
        From `principal_components`, for one condition.
    times
        From `critical_time`, to mark the transition.
    seed
        The run to show; by default the first.
    ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import plateaux as plx
    >>> plx.plots.weight_trajectory(plx.principal_components([[0, 0], [3, 4], [6, 8]])).get_xlabel()
    'PC 1 (100%)'
    """
    position = variable(result, "position")
    for dim in ("time", "component"):
        require_dim(position, dim)
    if position.sizes["component"] < 3:
        raise ValueError("The path needs three components; use principal_components(weights, 3).")
    position = some_runs(position, 1 if seed is None else [seed])
    position = with_axis(_one_condition(position, ["time", "component"]), "time")
    points = position.transpose("time", "component").values[:, :3]
    known = np.isfinite(points).all(axis=1)
    points, time = points[known], position["time"].values[known]
    critical = finite([] if times is None else critical_times(times, position))
    every = max(1, math.ceil(len(time) / _MOST_POINTS))
    with canvas(ax) as flat:
        space = _in_three_dimensions(flat)
        make_room(space, min(3.6, panel_size(space)[0]))
        space.plot(*points[::every].T, color=GREY, linewidth=0.5)
        if len(time):
            style = {"s": 9, "linewidths": 0, "depthshade": False, "rasterized": len(time) > 300}
            dots = space.scatter(*points[::every].T, c=time[::every], cmap=RAMP, **style)
            _colour_bar(space, dots, title(position["time"]), BriefNumbers(), shrink=0.55, pad=0.22)
            for mark in critical:
                place = [[np.interp(mark, time, values)] for values in points.T]
                (ring,) = space.plot(*place, "o", mfc="none", mec=RED, ms=10, mew=1.5, zorder=5)
                space.legend([ring], ["critical time"], loc="upper left", borderaxespad=0)
        else:
            explain(space, "no weights to show")
        for index, axis in enumerate((space.xaxis, space.yaxis, space.zaxis)):
            axis.set_label_text(_component(result, position, index))
            axis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(BriefNumbers())
            axis.set_pane_color("white")
        space.tick_params(pad=1)
        space.tick_params(axis="z", pad=4)
        space.zaxis.labelpad = 7
        space.set_box_aspect((1, 1, 0.8), zoom=0.92)
    return space


def _in_three_dimensions(ax: Axes) -> Any:
    if ax.name == "3d":
        return ax
    figure, place, box = ax.figure, ax.get_subplotspec(), ax.get_position().bounds
    ax.remove()
    if place is None:
        return figure.add_axes(box, projection="3d", computed_zorder=False)
    return figure.add_subplot(place, projection="3d", computed_zorder=False)


def _component(result: Any, position: xr.DataArray, index: int) -> str:
    name = f"PC {index + 1}"
    if not isinstance(result, xr.Dataset) or "explained_variance" not in result:
        return name
    shares = result["explained_variance"]
    run = {
        dim: position[dim].item() if dim in position.coords else 0
        for dim in shares.dims
        if dim != "component"
    }
    share = float(shares.sel(run).isel(component=index).values.flat[0])
    return name if np.isnan(share) else f"{name} ({100 * share:.{0 if share >= 0.01 else 1}f}%)"
