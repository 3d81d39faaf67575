"""Every run in a small cell of its own, so that a reader can check its time."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from plateaux import formatting
from plateaux.analysis.cells import settings_along
from plateaux.analysis.events.times import Times, as_times
from plateaux.pieces import by_pieces
from plateaux.plots._axes import curve_scale, finite, say, worth_showing
from plateaux.plots._legend import add_legend
from plateaux.plots._text import LETTERS_PER_INCH, level_text, setting_text, title, wrapped
from plateaux.plots._theme import BLUE, GREY, RED, SILVER, canvas, fit_rows, panel_size
from plateaux.plots._traces import Seeds, critical_times, some_runs, variable, with_axis
from plateaux.plots.learning import time_scale
from plateaux.validate import require_dim, type_checked
from plateaux.variables import with_seeds
from plateaux.variables.metrics import kind_of

MOST_RUNS = 2000

_Runs = dict[str, np.ndarray]  # the arrays of one condition, each with seeds first
_Scale = Callable[[np.ndarray], np.ndarray]

_MOST_RECORDS = 2000  # of a run that are held at once
_POINTS = 36  # columns of a cell, each drawn by its lowest and highest record
_CELL, _LINE, _GAP = 0.42, 0.125, 0.05  # inches: a cell's height, a line of text, between cells
_TEXT: dict[str, Any] = {"fontsize": 7.5, "va": "top", "in_layout": False}
_CURVE, _TRAINING = "judged curve", "training curve"  # names that no setting has
_FATES = {"censored": "not yet", "no_plateau": "smooth"}
_STYLES: dict[str, dict[str, Any]] = {
    _TRAINING: {"color": SILVER, "linewidth": 0.7},
    _CURVE: {"color": BLUE, "linewidth": 0.8},
    "time": {"color": RED, "linewidth": 0.9},
}


@type_checked
def runs(
    curves: xr.DataArray | xr.Dataset,
    times: Times | None = None,
    *,
    training: xr.DataArray | None = None,
    seeds: Seeds = None,
    xscale: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw every run small, under the name of its condition, with its time marked.

    The runs of a condition share their scales. Below each stand its seed and its time, or what
    became of it.

    Parameters
    ----------
    curves
        Any variable over ``time``. Of a dataset, the only one or else ``loss`` is taken.
    times
        From `critical_time`, for at least the runs shown.
    training
        The training curves of the same runs, to draw in grey.
    seeds
        How many runs of each condition to show, or a list of seeds; by default all, up to 2,000.

    Examples
    --------
    >>> from plateaux import critical_time
    >>> loss = xr.DataArray([[9, 8, 1], [9, 9, 9]], {"seed": [0, 1], "time": [10, 20, 30]})
    >>> [text.get_text() for text in runs(loss, critical_time(loss, 5, "down")).texts]
    ['0: 30', '1: not yet']
    """
    only = isinstance(curves, xr.Dataset) and len(curves) == 1
    curves = variable(curves, str(next(iter(curves))) if only else "loss")
    require_dim(curves, "time")
    data = with_axis(some_runs(with_seeds(curves), seeds), "time").to_dataset(name=_CURVE)
    if data[_CURVE].size > MOST_RUNS * data.sizes["time"]:
        raise ValueError(f"A sheet shows up to {MOST_RUNS:,} runs; ask for fewer seeds.")
    if training is not None:
        data[_TRAINING] = with_seeds(training).reset_coords(drop=True)
    if data.sizes["time"] > _MOST_RECORDS:
        data = by_pieces(_thinned, data, whole=["time"], growth=4)
    if times is not None:
        for name in ("critical_time", "status"):
            data[name] = critical_times(as_times(times), data[_CURVE], name).variable
    found = finite(data.get("critical_time", []))
    logarithmic = (xscale or time_scale(data["time"].values, found)) == "log"
    data = data.compute()
    rows = list(data[_CURVE].transpose(..., "time").values.reshape(-1, data.sizes["time"]))
    rises = kind_of(curves.name) in ("share", "reward")
    log_values = not rises and curve_scale(rows, worth_showing(rows)) == "log"

    with canvas(ax) as ax:
        sheet = _Sheet(ax, data.sizes["seed"], logarithmic, log_values)
        for name, condition in _conditions(data):
            sheet.add(name, condition)
        height = sheet.finish()
        along = f"{'log ' if logarithmic else ''}{title(curves['time'])}"
        texts = {
            _CURVE: f"{'log ' if log_values else ''}{title(curves)} against {along}",
            "time": "time to learn",
        }
        texts[_TRAINING] = "" if training is None else title(training)
        fit_rows(ax, height + 0.15)
        drawn = (name for name in (_CURVE, _TRAINING, "time") if sheet.lines[name])
        add_legend(ax, [(Line2D([], [], **_STYLES[name]), texts[name]) for name in drawn])
    return ax


def _thinned(data: xr.Dataset) -> xr.Dataset:
    """Average long curves over stretches that are short on a linear and a logarithmic axis."""
    size, half = data.sizes["time"], _MOST_RECORDS // 2
    places = np.r_[np.linspace(0, size - 1, half), np.geomspace(1, size - 1, half)]
    starts = np.unique(places.astype(int))

    def means(curves: xr.DataArray) -> xr.DataArray:
        values = curves.transpose(..., "time").values.astype(float)
        with np.errstate(invalid="ignore", over="ignore"):
            sums = np.add.reduceat(np.where(np.isnan(values), 0, values), starts, axis=-1)
            mean = sums / np.add.reduceat(~np.isnan(values), starts, axis=-1, dtype=int)
        return curves.transpose(..., "time").isel(time=starts).copy(data=mean)

    return data.map(means)


def _conditions(data: xr.Dataset) -> Iterator[tuple[str, _Runs]]:
    """Yield the name of each condition, and its runs."""
    dims = [dim for dim in data[_CURVE].dims if dim not in ("seed", "time")]
    arrays = {
        str(name): one.variable.set_dims({**data[_CURVE].isel(time=0).sizes, **one.sizes})
        .transpose(*dims, "seed", ...)
        .values
        for name, one in data.data_vars.items()
    }
    shared = {"time": data["time"].values.astype(float), "seed": data["seed"].values}
    settings = {dim: settings_along(data, dim) for dim in dims if data.sizes[dim] > 1}
    for index in np.ndindex(*(data.sizes[dim] for dim in dims)):
        place = dict(zip(dims, index, strict=True))
        labels = [
            (n, values[place[dim]]) for dim in settings for n, values in settings[dim].items()
        ]
        name = ", ".join(setting_text(*label) for label in labels)
        yield name, {key: values[index] for key, values in arrays.items()} | shared


class _Sheet:
    """Cells that flow like words on a page. Lengths are in inches, and y runs down."""

    def __init__(self, ax: Axes, seeds: int, log_time: bool, log_values: bool) -> None:
        self.ax, self.log_time, self.log_values, self.seeded = ax, log_time, log_values, seeds > 1
        self.columns = {1: 3, 2: 4, 4: 4, 5: 5}.get(seeds, 6)
        self.width = panel_size(ax)[0] / self.columns
        self.lines: dict[str, list[np.ndarray]] = {name: [] for name in _STYLES}
        self.frames: list[list[tuple[float, float]]] = []
        self.row: list[tuple[str, _Runs]] = []
        self.top = 0.0

    def add(self, name: str, condition: _Runs) -> None:
        ran = ~np.isnan(condition[_CURVE].astype(float)).all(axis=-1)
        if not ran.any():
            return
        condition = {key: one if key == "time" else one[ran] for key, one in condition.items()}
        if sum(len(one["seed"]) for _, one in self.row) + ran.sum() > self.columns:
            self._end_row()
        letters = int(min(ran.sum(), self.columns) * self.width * LETTERS_PER_INCH)
        self.row.append((wrapped(name, letters), condition))

    def finish(self) -> float:
        """Draw what was laid out, and return its height."""
        self._end_row()
        self.ax.add_collection(PolyCollection(self.frames, facecolor="#f4f4f4", linewidth=0))
        for name, lines in self.lines.items():
            self.ax.add_collection(LineCollection(lines, label=f"_{name}", **_STYLES[name]))
        self.ax.set(xlim=(0, self.columns * self.width), ylim=(self.top or 1, 0))
        self.ax.set_axis_off()
        if not self.frames:
            say(self.ax, "no runs to show")
        return self.top or 1

    def _end_row(self) -> None:
        heading = 0.03 + _LINE * max((len(name.splitlines()) for name, _ in self.row), default=0)
        place, pitch = 0, _CELL + _LINE + _GAP
        for name, condition in self.row:
            if name:
                self.ax.text(place * self.width, self.top, name, **_TEXT)
            x, scale = self._times(condition), _heights(condition, self.log_values)
            for index in range(len(condition["seed"])):
                line, column = divmod(place, self.columns)
                corner = np.array([column * self.width, self.top + heading + line * pitch])
                self._cell(
                    corner, {k: v[index] for k, v in condition.items() if k != "time"}, x, scale
                )
                place += 1
        self.top += (heading + math.ceil(place / self.columns) * pitch + _GAP) if place else 0
        self.row = []

    def _times(self, condition: _Runs) -> tuple[np.ndarray, np.ndarray]:
        """Return the times of the records, and where each lies in a cell, from 0 to 1."""
        time = condition["time"]
        logged = time[~np.isnan(condition[_CURVE].astype(float)).all(axis=0)]
        if not (self.log_time and (logged > 0).any()):
            return time, (time - logged[0]) / (np.ptp(logged) or 1)
        first = logged[logged > 0][0]
        return time, np.log(time.clip(first) / first) / (np.log(logged[-1] / first) or 1)

    def _cell(
        self,
        corner: np.ndarray,
        run: dict[str, Any],
        x: tuple[np.ndarray, np.ndarray],
        scale: _Scale,
    ) -> None:
        (time, places), size = x, np.array([self.width - _GAP, _CELL])
        self.frames.append(corner + size * [[0, 0], [1, 0], [1, 1], [0, 1]])
        for name in filter(run.__contains__, (_TRAINING, _CURVE)):
            points = _outline(places, 0.95 - 0.9 * scale(run[name].astype(float)))
            self.lines[name].append(corner + size * points)
        marks = finite(run.get("critical_time", []))
        for place in np.interp(marks, time, places):
            self.lines["time"].append(corner + size * [[place, 0], [place, 1]])
        status = str(np.ravel(run.get("status", ""))[0])
        words = [", ".join(formatting.numbers([float(f"{mark:.3g}") for mark in marks]))]
        if status not in ("", "learned"):
            words.append(_FATES.get(status, status))
        text = " ".join(filter(None, words))
        if self.seeded:
            text = ": ".join(filter(None, [level_text(run["seed"].item())[-8:], text]))
        self.ax.text(corner[0], corner[1] + _CELL + 0.015, text, color=GREY, **_TEXT)


def _heights(condition: _Runs, logarithmic: bool) -> _Scale:
    """Return the function that takes the values of a condition's runs to heights from 0 to 1."""
    curves = [*condition[_CURVE], *condition.get(_TRAINING, [])]
    values = worth_showing(curves)
    logarithmic = logarithmic and bool((values > 0).any())
    values = values[values > 0] if logarithmic else values
    low, high = (values.min(), values.max()) if values.size else (0, 1)
    if not logarithmic and low > 0:  # The noise of a level curve must not fill its cell.
        low = min(low, high / 2)
    warp = np.log if logarithmic else np.asarray
    return lambda curve: (warp(curve.clip(low, high)) - warp(low)) / (warp(high) - warp(low) or 1)


def _outline(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the points of a curve; of a long one, the extremes of each narrow column."""
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    if len(x) > 2 * _POINTS:
        column = np.floor(x * _POINTS)
        starts = np.flatnonzero(np.diff(column, prepend=-np.inf))
        kept = np.unique([np.lexsort((sign * y, column))[starts] for sign in (1, -1)])
        x, y = x[kept], y[kept]
    return np.column_stack([x, y])
