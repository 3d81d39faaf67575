"""The data of a report, and which parts of it a figure shows."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.cells import cells, latest, varied
from plateaux.analysis.dynamics import Dynamics
from plateaux.analysis.overview import Comparison, Overview
from plateaux.plots._theme import WIDTH, set_title
from plateaux.report import trained
from plateaux.report.document import Figure
from plateaux.variables import VARIABLES, Labelled

MOST_PANELS = 6

_MOST_COLOURS = 10


class Group(NamedTuple):
    """Conditions that share a panel."""

    title: str
    suffix: str  # " with r = 1.9", for a caption
    positions: dict[Hashable, list[int]]
    learners: int  # how many of its runs learned

    def of(self, data: Labelled) -> Labelled:
        """Select these conditions, keeping every dimension."""
        return data.isel(self.positions, missing_dims="ignore")


Draw = Callable[[Group, Axes], Axes]


@dataclass
class Evidence:
    """The `runs`, which may be lazy, their `overview`, and the `width` of figures in inches."""

    runs: xr.Dataset
    overview: Overview
    width: float = WIDTH

    @cached_property
    def n_runs(self) -> xr.DataArray:
        """The number of runs in each condition."""
        if statistics := self.overview.summary or self.overview.curvature:
            return latest(statistics)["n_runs"]
        return latest(self.runs)["intact_loss"].compute().count("seed")

    @cached_property
    def dynamics(self) -> Dynamics:
        return Dynamics(self.runs, self.overview)

    @cached_property
    def description(self) -> trained.Description:
        return trained.description(self.runs)

    @cached_property
    def palette(self) -> dict[Hashable, Any]:
        return plots.palette(self.runs)

    @cached_property
    def hue(self) -> Any:
        """The dimension that colours tell apart: the most telling one that has few levels."""
        overview, dims = self.overview, varied(self.n_runs)
        if overview.splits and not overview.replicated:  # A colour for each trial says nothing.
            dims = varied(self.n_runs, but=["condition"])
        with_effect = [answer.setting for answer in overview.worded.answers if answer.size]
        for dim in (*with_effect, *(one.by for one in overview.comparisons), *dims):
            if dim in dims and (
                self.n_runs.sizes[dim] <= _MOST_COLOURS or self.n_runs[dim].dtype.kind in "iuf"
            ):
                return dim
        return None

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        """The cell-by-cell comparisons, that of the most telling setting first."""
        return tuple(sorted(self.overview.comparisons, key=lambda one: one.by != self.hue))

    @property
    def curve(self) -> str | None:
        """The name of the curves that were judged, if the data holds them."""
        name = self.overview.metric or "loss"
        return name if name in self.runs and "time" in self.runs[name].dims else None

    def colours(self, group: Group) -> dict[str, Any]:
        """Return the options that give a condition the same colour in every figure."""
        if self.hue is None:
            return {}
        return {"palette": self.palette, "hue": None if self.hue in group.positions else self.hue}

    def groups(self, *, single: bool = False, among: xr.DataArray | None = None) -> list[Group]:
        """Split the conditions that have runs into panels, of one condition each if `single`."""
        present = self.n_runs > 0 if among is None else among
        apart = varied(present, but=[] if single else [self.hue])
        shared = [dim for dim in present.dims if dim not in apart]
        learners = self.overview.learned.sum("seed") if self.overview.times else present
        counts = learners.sum(shared).variable
        return [
            Group(
                formatting.condition(cell.settings),
                cell.suffix,
                {dim: [index] for dim, index in cell.position.items()},
                int(counts[cell.position]),
            )
            for cell in cells(self.runs, present.any(shared))
        ]

    def grid(self, titles: Sequence[str]) -> list[Axes]:
        """Return the panels of a new figure, two in a row, under their titles."""
        columns = min(len(titles), 2)
        figure = plots.figure(math.ceil(len(titles) / columns), columns, width=self.width)
        for ax in figure.axes[len(titles) :]:
            ax.remove()
        for ax, title in zip(figure.axes, titles, strict=True):
            set_title(ax, title)
        return figure.axes

    def axes(self, title: str = "") -> Axes:
        """Return the one panel of a new figure."""
        return self.grid([title])[0]

    def panels(
        self,
        groups: list[Group],
        draw: Draw,
        caption: str,
        name: str,
        most: int = MOST_PANELS,
    ) -> Figure:
        """Draw a panel for each group or, if there are many, for some of them."""
        shown = evenly(groups, most)
        if len(shown) < len(groups):
            caption += f" Shown: {len(shown)} of {len(groups):,} possible panels"
            if len({bool(group.learners) for group in groups}) > 1:
                caption += ", from those in which runs learned"
            caption += "."
        blank = self.grid([group.title for group in shown])
        axes = [draw(group, ax) for group, ax in zip(shown, blank, strict=True)]
        _share_axes(axes)
        return Figure(axes[0], caption, name)

    def plotted(self, plot: Callable[..., Axes], result: xr.Dataset, **options: Any) -> Draw:
        """Return what draws one group's part of `result`, in the colours of the whole page."""
        return lambda group, ax: plot(group.of(result), ax=ax, **self.colours(group), **options)


def evenly(groups: list[Group], most: int) -> list[Group]:
    """Choose up to `most` groups, evenly spread over those in which runs learned if possible."""
    if len(groups) > most:
        groups = [group for group in groups if group.learners] or groups
    count = min(len(groups), most)
    return [groups[i] for i in np.linspace(0, len(groups) - 1, count).round().astype(int)]


def _share_axes(axes: list[Axes]) -> None:
    """Let the eye compare panels. Lags keep their own range, which suits each transition."""
    of_lags = axes[0].get_xlabel() == VARIABLES["lag"].long_name
    for name in "y" if of_lags else "xy":
        same = [getattr(ax, f"{name}axis") for ax in axes]
        if {axis.get_scale() for axis in same} in ({"linear"}, {"log"}):
            limits = np.array([axis.get_view_interval() for axis in same])
            for ax in axes:
                ax.set(**{f"{name}lim": (limits.min(), limits.max())})
    for ax in axes[1::2]:
        ax.set_ylabel("")
    for ax in axes[:-2]:
        ax.set_xlabel("")
