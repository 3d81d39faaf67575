"""Every run in a small cell of its own, so that a reader can check its time."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from plateaux import formatting
from plateaux.analysis.cells import cells
from plateaux.analysis.events.times import Times
from plateaux.pieces import by_pieces
from plateaux.plots._axes import curve_scale, explain, finite, time_scale, worth_showing
from plateaux.plots._legend import add_legend
from plateaux.plots._marks import column_starts, envelope, short_stretches
from plateaux.plots._text import LETTERS_PER_INCH, level_text, setting_text, title, wrapped
from plateaux.plots._theme import BLUE, GREY, RED, SILVER, canvas, fit_rows, panel_size
from plateaux.plots._traces import Seeds, critical_times, curves_of, some_runs
from plateaux.validate import type_checked
from plateaux.variables import with_seeds
from plateaux.variables.metrics import kind_of

MOST_RUNS = 2000

_MOST_RECORDS = 2000  # of a run that are held at once
_POINTS = 36  # columns of a cell, each drawn by its lowest and highest record
_CELL, _LINE, _GAP = 0.42, 0.125, 0.05  # inches: a cell's height, a line of text, between cells
_TEXT: dict[str, Any] = {"fontsize": 7.5, "va": "top", "in_layout": False}
_CURVE, _TRAINING = "judged curve", "training curve"  # names that no setting has
_FATES = {"learned": "", "censored": "not yet", "no_plateau": "smooth"}
_STYLES: dict[str, dict[str, Any]] = {
    _TRAINING: {"color": SILVER, "linewidth": 0.7},
    _CURVE: {"color": BLUE, "linewidth": 0.8},
    "time": {"color": RED, "linewidth": 0.9},
}


class _Run(NamedTuple):
    curves: dict[str, np.ndarray]  # the judged one, and any training curve
    marks: np.ndarray  # its critical times
    caption: str


_Condition = tuple[str, list[_Run]]  # with its name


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
    xscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> loss = xr.DataArray([[9, 8, 1], [9, 9, 9]], {"seed": [0, 1], "time": [10, 20, 30]})
    >>> [text.get_text() for text in plx.plots.runs(loss, plx.critical_time(loss, 5, "down")).texts]
    ['0: 30', '1: not yet']
    """
    curves = curves_of(curves)
    data = some_runs(curves, seeds).to_dataset(name=_CURVE)
    if data[_CURVE].size > MOST_RUNS * data.sizes["time"]:
        raise ValueError(f"A sheet shows up to {MOST_RUNS:,} runs; ask for fewer seeds.")
    if training is not None:
        data[_TRAINING] = with_seeds(training).reset_coords(drop=True)
    if data.sizes["time"] > _MOST_RECORDS:
        data = by_pieces(_thinned, data, whole=["time"], growth=4)
    if times is not None:
        for name in ("critical_time", "status"):
            data[name] = critical_times(times, data[_CURVE], name).variable
    data = data.compute()
    time = data["time"].values.astype(float)
    logarithmic = (xscale or time_scale(time, finite(data.get("critical_time", [])))) == "log"
    rows = list(data[_CURVE].transpose(..., "time").values.reshape(-1, len(time)))
    rises = kind_of(curves.name) in ("share", "reward")
    log_values = not rises and curve_scale(rows, worth_showing(rows)) == "log"
    conditions = _conditions(data)

    with canvas(ax) as ax:
        columns = _columns(conditions, data.sizes["seed"])
        sheet = _Sheet(ax, columns, time, logarithmic, log_values)
        for row in _rows(conditions, columns):
            sheet.add_row(row)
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
    starts = short_stretches(data.sizes["time"], _MOST_RECORDS)

    def means(curves: xr.DataArray) -> xr.DataArray:
        values = curves.transpose(..., "time").values.astype(float)
        with np.errstate(invalid="ignore", over="ignore"):
            sums = np.add.reduceat(np.where(np.isnan(values), 0, values), starts, axis=-1)
            mean = sums / np.add.reduceat(~np.isnan(values), starts, axis=-1, dtype=int)
        return curves.transpose(..., "time").isel(time=starts).copy(data=mean)

    return data.map(means)


def _conditions(data: xr.Dataset) -> list[_Condition]:
    """Return the name and the runs of each condition that has any."""
    ran = data[_CURVE].notnull().any("time")
    dims = [dim for dim in ran.dims if dim != "seed"]
    arrays = {
        name: one.variable.set_dims({**ran.sizes, **one.sizes}).transpose(*dims, "seed", ...).values
        for name, one in data.assign(ran=ran).data_vars.items()
    }
    seeds, conditions = data["seed"].values.tolist(), []
    for cell in cells(data, ran.any("seed")):
        index, runs = tuple(cell.position.values()), []
        for place in np.flatnonzero(arrays["ran"][index]):
            run = {name: values[index][place] for name, values in arrays.items()}
            curves = {name: run[name].astype(float) for name in (_TRAINING, _CURVE) if name in run}
            marks, seed = finite(run.get("critical_time", [])), seeds[place]
            status = str(np.ravel(run.get("status", ""))[0])
            runs.append(
                _Run(curves, marks, _caption(seed if len(seeds) > 1 else "", marks, status))
            )
        conditions.append((", ".join(setting_text(*one) for one in cell.settings.items()), runs))
    return conditions


def _caption(seed: Any, marks: np.ndarray, status: str) -> str:
    times = ", ".join(formatting.numbers([formatting.significant(mark) for mark in marks]))
    fate = f"{times} {_FATES.get(status, status)}".strip()
    return ": ".join(filter(None, [level_text(seed)[-8:], fate]))


def _columns(conditions: list[_Condition], seeds: int) -> int:
    """Choose a number of columns that the seeds fill, and whose cells hold their captions."""
    longest = max((len(run.caption) for _, runs in conditions for run in runs), default=0)
    if seeds % 8 == 0 and seeds % 6 and longest <= 10:
        return 8
    return {1: 3, 2: 4, 4: 4, 5: 5}.get(seeds, 6)


def _rows(conditions: list[_Condition], columns: int) -> list[list[_Condition]]:
    """Let conditions flow like words on a page. One that is longer than a row has its own."""
    rows: list[list[_Condition]] = []
    for name, runs in conditions:
        if not rows or sum(len(others) for _, others in rows[-1]) + len(runs) > columns:
            rows.append([])
        rows[-1].append((name, runs))
    return rows


class _Sheet:
    """Cells in one pair of axes, which is far quicker than axes for each.

    Lengths are in inches, and y runs down.
    """

    def __init__(
        self, ax: Axes, columns: int, time: np.ndarray, log_time: bool, log_values: bool
    ) -> None:
        self.ax, self.columns, self.time = ax, columns, time
        self.log_time, self.log_values = log_time, log_values
        self.width = panel_size(ax)[0] / columns
        self.lines: dict[str, list[np.ndarray]] = {name: [] for name in _STYLES}
        self.frames: list[np.ndarray] = []
        self.top = 0.0

    def add_row(self, row: list[_Condition]) -> None:
        letters = self.width * LETTERS_PER_INCH
        names = [wrapped(name, int(min(len(runs), self.columns) * letters)) for name, runs in row]
        heading = 0.03 + _LINE * max(len(name.splitlines()) for name in names)
        place, pitch = 0, _CELL + _LINE + _GAP
        for name, (_, runs) in zip(names, row, strict=True):
            if name:
                self.ax.text(place * self.width, self.top, name, **_TEXT)
            x = self._across(runs)
            for run in _from_0_to_1(runs, self.log_values):
                line, column = divmod(place, self.columns)
                self._cell(
                    np.array([column * self.width, self.top + heading + line * pitch]), run, x
                )
                place += 1
        self.top += heading + math.ceil(place / self.columns) * pitch + _GAP

    def finish(self) -> float:
        """Draw what was laid out, and return its height."""
        self.ax.add_collection(PolyCollection(self.frames, facecolor="#f4f4f4", linewidth=0))
        for name, lines in self.lines.items():
            self.ax.add_collection(LineCollection(lines, label=f"_{name}", **_STYLES[name]))
        self.ax.set(xlim=(0, self.columns * self.width), ylim=(self.top or 1, 0))
        self.ax.set_axis_off()
        if not self.frames:
            explain(self.ax, "no runs to show")
        return self.top or 1

    def _across(self, runs: list[_Run]) -> np.ndarray:
        """Return where each record lies in the cells of one condition, from 0 to 1."""
        logged = self.time[~np.isnan([run.curves[_CURVE] for run in runs]).all(axis=0)]
        if not (self.log_time and (logged > 0).any()):
            return (self.time - logged[0]) / (np.ptp(logged) or 1)
        first = logged[logged > 0][0]
        return np.log(self.time.clip(first) / first) / (np.log(logged[-1] / first) or 1)

    def _cell(self, corner: np.ndarray, run: _Run, across: np.ndarray) -> None:
        size = np.array([self.width - _GAP, _CELL])
        self.frames.append(corner + size * [[0, 0], [1, 0], [1, 1], [0, 1]])
        for name, heights in run.curves.items():
            x, y = across[~np.isnan(heights)], heights[~np.isnan(heights)]
            if len(x) > 2 * _POINTS:
                x, y = envelope(x, y, column_starts(x, _POINTS))
            self.lines[name].append(corner + size * np.column_stack([x, 0.95 - 0.9 * y]))
        for place in np.interp(run.marks, self.time, across):
            self.lines["time"].append(corner + size * [[place, 0], [place, 1]])
        self.ax.text(corner[0], corner[1] + _CELL + 0.015, run.caption, color=GREY, **_TEXT)


def _from_0_to_1(runs: list[_Run], logarithmic: bool) -> list[_Run]:
    """Put the curves of a condition on one scale."""
    values = worth_showing([curve for run in runs for curve in run.curves.values()])
    logarithmic = logarithmic and bool((values > 0).any())
    values = values[values > 0] if logarithmic else values
    low, high = (values.min(), values.max()) if values.size else (0, 1)
    if not logarithmic and low > 0:  # The noise of a level curve must not fill its cell.
        low = min(low, high / 2)
    warp = np.log if logarithmic else np.asarray

    def scaled(curve: np.ndarray) -> np.ndarray:
        return (warp(curve.clip(low, high)) - warp(low)) / (warp(high) - warp(low) or 1)

    return [run._replace(curves={k: scaled(v) for k, v in run.curves.items()}) for run in runs]
