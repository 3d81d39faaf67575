"""Why a run has its critical time: its fit, its stages and their levels."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from plateaux.analysis._rows import only_curve
from plateaux.analysis.events.detection.detector import fitted_curve
from plateaux.analysis.events.detection.metrics import choose_metric
from plateaux.analysis.events.transitions import critical_time
from plateaux.plots import _marks
from plateaux.plots._axes import (
    curve_scale,
    explain,
    finite,
    set_axis,
    spacing_scale,
    worth_showing,
)
from plateaux.plots._colours import Key
from plateaux.plots._legend import add_legend, symbol
from plateaux.plots._text import title
from plateaux.plots._theme import BLUE, INK, ORANGE, SILVER, canvas
from plateaux.validate import type_checked

_RECORDS: dict[str, Any] = {"color": SILVER, "linewidth": 0.8}
_FIT: dict[str, Any] = {"color": BLUE, "linewidth": 1.5}
_STAGE: dict[str, Any] = {"marker": "_", "markersize": 14, "markeredgewidth": 1.2, "linewidth": 1}
_TIMED: dict[str, Any] = {"marker": "o", "markersize": 6, "mec": "white", "zorder": 5}
_OTHERS: dict[str, Any] = {"color": INK, "linewidth": 0.8, "linestyle": ":"}


@type_checked
def stages(
    curves: xr.DataArray | xr.Dataset,
    seed: int | str | None = None,
    *,
    transition: str = "last",
    direction: str | None = None,
    best: float | None = None,
    min_change: float | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one run with its monotone fit, each transition between its levels, and its time.

    The title is the run's status. A stalled run is shown with the level that other seeds reach.

    Parameters
    ----------
    curves
        One run, or the seeds of one condition, which together decide the stage that is timed.
    seed
        The run to show; by default the first.
    transition, direction, best, min_change
        As in `critical_time`.
    xscale, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import numpy as np, xarray as xr, plateaux as plx
    >>> step = np.arange(1, 101) * 10
    >>> accuracy = 0.4 * (step >= 100) + 0.6 * (step >= 700)
    >>> plx.plots.stages(xr.DataArray(accuracy, {"time": step}, name="accuracy")).get_ylabel()
    'accuracy'
    """
    curves = only_curve(curves, "loss")
    others = [dim for dim in curves.dims if dim not in ("seed", "time")]
    if several := [dim for dim in others if curves.sizes[dim] > 1]:
        raise ValueError(f"A plot of stages shows one run; select one {several[0]!r} with sel().")
    curves = curves.squeeze(others)
    which = {"seed": _position(curves, seed)} if "seed" in curves.dims else {}
    options: dict[str, Any] = {"direction": direction, "best": best, "min_change": min_change}
    seeds = critical_time(curves, transition=transition, **options)
    timed = seeds.isel(which)
    status = timed["status"].item()
    goal = [float(seeds["level_after"].median())] if status == "stalled" else []
    every = critical_time(curves, all_transitions=True, **options).isel(which)
    run = curves.isel(which).compute()
    time, fit = fitted_curve(run, choose_metric(curves, **options))
    logged = run.notnull().values
    steps, values = run["time"].values[logged].astype(float), run.values[logged].astype(float)

    with canvas(ax) as ax:
        shown = finite(worth_showing([values], [status == "diverged"]), fit, goal)
        set_axis(
            ax.xaxis, title(run["time"]), xscale or spacing_scale(steps[steps > 0]), steps, 0.01
        )
        set_axis(ax.yaxis, title(run), yscale or curve_scale([values], shown), shown)
        if status == "missing":
            explain(ax, "this run has no records")
            return ax
        _marks.line(ax, steps, values, **_RECORDS)
        ax.plot(time, fit, **_FIT)
        keys: list[Key] = [(Line2D([], [], **_RECORDS), "records"), (Line2D([], [], **_FIT), "fit")]
        found = [every.isel(transition=i) for i in np.flatnonzero(every["status"] == "learned")]
        for stage in found:
            _span(ax, stage, INK)
        if found:
            keys.append(symbol("transition between two levels", "|", color=INK, markersize=10))
        if np.isfinite(timed["critical_time"]):
            _span(ax, timed, ORANGE)
            middle = (timed["level_before"] + timed["level_after"]) / 2
            ax.plot([timed["critical_time"]], [middle], color=ORANGE, **_TIMED)
            keys.append(symbol("critical time", color=ORANGE, **_TIMED))
        if goal:
            keys.append((ax.axhline(goal[0], **_OTHERS), "level that other seeds reach"))
        ax.set_title(status)
        add_legend(ax, keys)
    return ax


def _position(curves: xr.DataArray, seed: int | str | None) -> int:
    seeds = curves["seed"].values.tolist()
    if seed is not None and seed not in seeds:
        raise ValueError(f"seed={seed!r} is not among the runs; choose one such as {seeds[0]!r}.")
    return 0 if seed is None else seeds.index(seed)


def _span(ax: Axes, stage: xr.Dataset, colour: str) -> None:
    levels = [float(stage["level_before"]), float(stage["level_after"])]
    ax.plot([float(stage["critical_time"])] * 2, levels, color=colour, zorder=4, **_STAGE)
