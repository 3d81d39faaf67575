"""The curves of single runs."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux.analysis.events.times import Times
from plateaux.plots import _marks
from plateaux.plots._axes import curve_scale, finite, say, set_axis, worth_showing
from plateaux.plots._chart import spacing_scale
from plateaux.plots._colours import Labels, Looks, Palette
from plateaux.plots._legend import add_legend, symbol
from plateaux.plots._text import title
from plateaux.plots._theme import canvas
from plateaux.plots._traces import (
    Seeds,
    at,
    conditions,
    critical_times,
    some_runs,
    variable,
    with_axis,
)
from plateaux.validate import require_dim, type_checked
from plateaux.variables import with_seeds

_USUAL_RUNS, _MOST_RUNS = 24, 2000
_STRETCHES = 60
_CRITICAL: dict[str, Any] = {"marker": "o", "ms": 5, "mec": "white", "mew": 0.7, "zorder": 4}
_TRAINING: dict[str, Any] = {"linestyle": (0, (1, 1.4)), "linewidth": 0.9, "alpha": 0.6}
_DIVERGED: dict[str, Any] = {"marker": "X", "ms": 7, "mec": "white", "mew": 0.5, "zorder": 4}


class _Run(NamedTuple):
    labels: Labels
    time: np.ndarray
    value: np.ndarray
    critical: np.ndarray
    diverged_at: float
    learned: bool


@type_checked
def learning_curves(
    curves: xr.DataArray | xr.Dataset,
    times: Times | None = None,
    *,
    training: xr.DataArray | None = None,
    seeds: Seeds = None,
    hue: str | None = None,
    palette: Palette | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw single runs, with a dot at each critical time and a cross where a run diverged.

    A line joins the steps that were logged, however sparse, and breaks at a divergence.

    Parameters
    ----------
    curves
        Any variable over ``time``. Of a dataset, the only one or else ``loss`` is taken.
    times
        From `critical_time`, for at least the runs shown.
    training
        The training curves of the same runs, to draw dotted beside held-out `curves`. Long ones
        are smoothed.
    seeds
        How many runs of each condition to show, from the first on, or a list of seeds. By default
        up to 8, and fewer if there are many conditions.

    Examples
    --------
    >>> loss = xr.DataArray([[9, 8, 1], [9, 2, 1]], {"seed": [0, 1], "time": [10, 20, 30]})
    >>> len(learning_curves(loss).lines)
    2
    """
    only = isinstance(curves, xr.Dataset) and len(curves) == 1
    curves = variable(curves, str(next(iter(curves))) if only else "loss")
    require_dim(curves, "time")
    runs = _runs(with_axis(curves, "time"), times, seeds)
    looks = Looks([run.labels for run in runs], hue, palette)
    steps, critical = (
        finite(*(getattr(run, name) for run in runs)) for name in ("time", "critical")
    )
    shown = max(Counter(looks.name(run.labels) for run in runs).values(), default=0)
    fits = (
        []
        if training is None
        else list(map(_smoothed, _runs(with_axis(training, "time"), None, seeds)))
    )
    both = [*runs, *fits]
    values = worth_showing([run.value for run in both], [run.diverged_at < np.inf for run in both])
    with canvas(ax) as ax:
        scale = xscale or time_scale(steps, critical)
        set_axis(ax.xaxis, title(curves["time"]), scale, steps, 0.01)
        low, high = set_axis(
            ax.yaxis,
            title(curves),
            yscale or curve_scale([run.value for run in runs], values),
            values,
        )
        for run in fits:
            _marks.line(ax, run.time, run.value, color=looks(run.labels).color, **_TRAINING)
        for run in runs:
            look = looks(run.labels)
            style = {"color": look.color, "linestyle": look.linestyle}
            lone = len(runs) == 1
            _marks.line(ax, run.time, run.value, lw=1.3 if lone else 0.9, alpha=0.8, **style)
            known = np.isfinite(run.value)
            mark = {"color": look.color, "linestyle": "", "clip_on": False}
            if run.critical.size and known.any():
                level = np.interp(run.critical, run.time[known], run.value[known])
                inside = np.maximum(run.critical, ax.get_xlim()[0])  # A log axis has no step 0.
                ax.plot(inside, level.clip(low, high), **mark, **_CRITICAL)
            if np.isfinite(run.diverged_at):
                before = run.value[known & (run.time <= run.diverged_at)]
                level = before[-1:].clip(low, high) if before.size else np.array([high])
                ax.plot([run.diverged_at], level, **mark, **_DIVERGED)
        keys = looks.keys()
        if training is not None:
            keys.append(symbol(title(training), **_TRAINING | {"alpha": 1}))
        if critical.size:
            keys.append(symbol("critical time", **_CRITICAL))
        if any(run.diverged_at < np.inf for run in runs):
            keys.append(symbol("diverged", **_DIVERGED))
        if shown < (total := curves.sizes.get("seed", 1)) and runs:
            keys.append(symbol(f"{shown} of {total:,} seeds"))
        alone = len(ax.figure.axes) == 1  # A legend that panels share cannot speak of one.
        if alone and times is not None and runs and not any(run.learned for run in runs):
            keys.append(symbol("none of these runs learned"))
        if not runs:
            say(ax, "no runs to show")
        add_legend(ax, keys)
    return ax


def _runs(curves: xr.DataArray, times: Times | None, seeds: Seeds) -> list[_Run]:
    curves = with_seeds(curves)
    if not isinstance(seeds, int | np.integer | None):
        curves, seeds = some_runs(curves, seeds), curves.sizes["seed"]
    cells = list(conditions(curves, ["seed", "time"]))
    count = int(np.clip(_USUAL_RUNS // len(cells), 1, 8)) if seeds is None else seeds
    if some_runs(curves, count).sizes["seed"] * len(cells) > _MOST_RUNS:
        raise ValueError(f"A plot shows up to {_MOST_RUNS:,} runs; ask for fewer seeds.")
    critical = None if times is None else critical_times(times, curves)
    time, runs = curves["time"].values.astype(float), list[_Run]()
    facts = xr.Dataset(coords=curves.coords).compute()
    unknown = xr.DataArray(np.full(curves.sizes["seed"], np.nan), dims="seed")
    missing = facts.get("last_time", unknown.fillna(0)).isnull() & unknown.isnull()
    for labels, cell in cells:
        wanted = len(runs) + count
        for seed in np.flatnonzero(~at(missing, cell)).tolist():
            position = cell | {"seed": seed}
            value = at(curves, position).astype(float)
            logged = at(facts.get("diverged_at", unknown), position)
            diverged_at = float(np.fmin.reduce(time[np.isinf(value)], initial=logged))
            kept = ~np.isnan(value) | (time == diverged_at)
            if kept.any():  # A missing run gives its place to the next.
                found = finite([] if critical is None else at(critical, position))
                # The times may come from another metric, which was logged for longer.
                marks = found[(time[kept][0] <= found) & (found <= time[kept][-1])]
                runs.append(
                    _Run(labels, time[kept], value[kept], marks, diverged_at, bool(found.size))
                )
            if len(runs) == wanted:
                break
    return runs


def _smoothed(run: _Run) -> _Run:
    """Take medians over stretches of a long curve, whose noise would hide the held-out one."""
    if len(run.time) <= 2 * _STRETCHES:
        return run
    starts = np.unique(np.geomspace(1, len(run.time) - 1, _STRETCHES).astype(int))
    time, value = (np.array([*map(np.median, np.split(x, starts))]) for x in (run.time, run.value))
    return run._replace(time=time, value=value)


def time_scale(steps: np.ndarray, critical: np.ndarray) -> str:
    steps = np.unique(steps[steps > 0])
    early = critical.size and len(steps) > 50 and np.quantile(critical, 0.25) < steps[-1] / 15
    return "log" if early else spacing_scale(steps)
