"""The curves of single runs."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux.analysis.events.times import Times
from plateaux.plots import _marks
from plateaux.plots._axes import curve_scale, explain, finite, set_axis, time_scale, worth_showing
from plateaux.plots._colours import Labels, Look, Looks, Palette
from plateaux.plots._legend import add_legend, symbol
from plateaux.plots._text import title
from plateaux.plots._theme import canvas
from plateaux.plots._traces import (
    Seeds,
    at,
    conditions,
    critical_times,
    curves_of,
    some_runs,
)
from plateaux.validate import type_checked

_USUAL_RUNS, _MOST_RUNS = 24, 2000
_STRETCHES = 60  # of a smoothed training curve
_MOST_RECORDS = 4000  # of a run that are held at once
_CRITICAL: dict[str, Any] = {"marker": "o", "ms": 5, "mec": "white", "mew": 0.7, "zorder": 4}
# Training curves often coincide, and closer dots would then merge into a solid line.
_TRAINING: dict[str, Any] = {"linestyle": (0, (1, 5)), "linewidth": 1.1, "alpha": 0.7}
_DIVERGED: dict[str, Any] = {"marker": "X", "ms": 7, "mec": "white", "mew": 0.5, "zorder": 4}


_Curve = tuple[np.ndarray, np.ndarray]  # times and values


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
    hue, palette, xscale, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> loss = xr.DataArray([[9, 8, 1], [9, 2, 1]], {"seed": [0, 1], "time": [10, 20, 30]})
    >>> len(plx.plots.learning_curves(loss).lines)
    2
    """
    curves = curves_of(curves)
    runs = _runs(curves, times, seeds, _thinned)
    fits = [] if training is None else _runs(curves_of(training), None, seeds, _smoothed)
    looks = Looks([run.labels for run in runs], hue, palette)
    steps, critical = finite(*(run.time for run in runs)), finite(*(run.critical for run in runs))
    both = [*runs, *fits]
    values = worth_showing([run.value for run in both], [run.diverged_at < np.inf for run in both])
    with canvas(ax) as ax:
        set_axis(
            ax.xaxis, title(curves["time"]), xscale or time_scale(steps, critical), steps, 0.01
        )
        yscale = yscale or curve_scale([run.value for run in runs], values)
        set_axis(ax.yaxis, title(curves), yscale, values)
        for run in fits:
            _marks.line(ax, run.time, run.value, color=looks(run.labels).color, **_TRAINING)
        for run in runs:
            _draw(ax, run, looks(run.labels), width=1.3 if len(runs) == 1 else 0.9)
        keys = looks.keys()
        if training is not None:
            keys.append(symbol(title(training), **_TRAINING | {"alpha": 1}))
        if critical.size:
            keys.append(symbol("critical time", **_CRITICAL))
        if any(run.diverged_at < np.inf for run in runs):
            keys.append(symbol("diverged", **_DIVERGED))
        shown = max(Counter(looks.name(run.labels) for run in runs).values(), default=0)
        if 0 < shown < (total := curves.sizes["seed"]):
            keys.append(symbol(f"{shown} of {total:,} seeds"))
        alone = len(ax.figure.axes) == 1  # A legend that panels share cannot speak of one.
        if alone and times is not None and runs and not any(run.learned for run in runs):
            keys.append(symbol("none of these runs learned"))
        if not runs:
            explain(ax, "no runs to show")
        add_legend(ax, keys)
    return ax


def _draw(ax: Axes, run: _Run, look: Look, width: float) -> None:
    style = {"color": look.color, "linestyle": look.linestyle, "lw": width, "alpha": 0.8}
    _marks.line(ax, run.time, run.value, **style)
    (low, high), known = ax.get_ylim(), np.isfinite(run.value)
    mark = {"color": look.color, "linestyle": "", "clip_on": False}
    if run.critical.size and known.any():
        level = np.interp(run.critical, run.time[known], run.value[known])
        inside = np.maximum(run.critical, ax.get_xlim()[0])  # A log axis has no step 0.
        ax.plot(inside, level.clip(low, high), **mark, **_CRITICAL)
    if np.isfinite(run.diverged_at):
        before = run.value[known & (run.time <= run.diverged_at)]
        level = before[-1:].clip(low, high) if before.size else np.array([high])
        ax.plot([run.diverged_at], level, **mark, **_DIVERGED)


def _runs(
    curves: xr.DataArray,
    times: Times | None,
    seeds: Seeds,
    shorten: Callable[[np.ndarray, np.ndarray], _Curve],
) -> list[_Run]:
    """Read the first runs of each condition, one at a time, and `shorten` their records."""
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
                curve = shorten(time[kept], value[kept])
                runs.append(_Run(labels, *curve, marks, diverged_at, bool(found.size)))
            if len(runs) == wanted:
                break
    return runs


def _thinned(time: np.ndarray, value: np.ndarray) -> _Curve:
    if len(time) <= 2 * _MOST_RECORDS:
        return time, value
    return _marks.envelope(time, value, _marks.short_stretches(len(time), _MOST_RECORDS))


def _smoothed(time: np.ndarray, value: np.ndarray) -> _Curve:
    """Take medians over stretches of a long curve, whose noise would hide the held-out one."""
    if len(time) <= 2 * _STRETCHES:
        return time, value
    starts = np.unique(np.geomspace(1, len(time) - 1, _STRETCHES).astype(int))
    time, value = (np.array([*map(np.median, np.split(x, starts))]) for x in (time, value))
    return time, value
