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
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.overview import Comparison, Overview
from plateaux.plots._theme import set_title
from plateaux.report import trained
from plateaux.report.document import Figure
from plateaux.variables import VARIABLES, Labelled

MOST_PANELS = 6

_MOST_COLOURS = 10


class Group(NamedTuple):
    """Conditions that share a panel."""

    labels: say.Labels
    positions: dict[Hashable, list[int]]
    learners: int = 1  # how many of its runs learned

    def of(self, data: Labelled) -> Labelled:
        """Select these conditions, keeping every dimension."""
        return data.isel(self.positions, missing_dims="ignore")


@dataclass
class Evidence:
    """The `runs`, which may be lazy, their `overview`, and the `n_runs` of each condition."""

    runs: xr.Dataset
    overview: Overview
    n_runs: xr.DataArray

    @cached_property
    def description(self) -> trained.Description:
        return trained.description(self.runs)

    @cached_property
    def palette(self) -> dict[Hashable, Any]:
        return plots.palette(self.runs)

    @cached_property
    def hue(self) -> Any:
        """The dimension that colours tell apart: the most telling one that has few levels."""
        overview, varied = self.overview, say.varied(self.n_runs)
        ranked = [answer.setting for answer in overview.worded.answers if answer.size]
        dims = [*ranked, *(comparison.by for comparison in overview.comparisons), *varied]
        return next((dim for dim in dims if dim in varied and self._can_colour(dim)), None)

    def _can_colour(self, dim: Hashable) -> bool:
        few = self.n_runs.sizes[dim] <= _MOST_COLOURS
        is_search = dim == "condition" and self.overview.splits and self.n_runs.max() == 1
        return (few or self.n_runs[dim].dtype.kind in "iuf") and not is_search

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        """The cell-by-cell comparisons, that of the most telling setting first."""
        return tuple(sorted(self.overview.comparisons, key=lambda one: one.by != self.hue))

    @property
    def curve(self) -> str | None:
        """The name of the curves that were judged, if the data holds them."""
        name = self.overview.metric or "loss"
        return name if name in self.runs and "time" in self.runs[name].dims else None

    def colours(self, group: Group | None = None) -> dict[str, Any]:
        """Return the options that give a condition the same colour in every figure."""
        if self.hue is None:
            return {}
        lone = group is not None and self.hue in group.positions
        return {"palette": self.palette, "hue": None if lone else self.hue}

    def groups(self, *, single: bool = False, among: xr.DataArray | None = None) -> list[Group]:
        """Split the conditions that have runs into panels, of one condition each if `single`."""
        present = self.n_runs > 0 if among is None else among
        apart = say.varied(present, but=[] if single else [self.hue])
        shared = [dim for dim in present.dims if dim not in apart]
        learners = present
        if self.overview.times:
            learners = (self.overview.times["critical_time"] < np.inf).sum("seed")
        counts = learners.sum(shared).transpose(*apart).values
        names = {dim: formatting.settings_along(present, dim) for dim in apart}
        return [
            Group(
                {
                    name: values[i]
                    for dim, i in zip(apart, place, strict=True)
                    for name, values in names[dim].items()
                },
                {dim: [int(i)] for dim, i in zip(apart, place, strict=True)},
                int(counts[tuple(place)]),
            )
            for place in np.argwhere(present.any(shared).values)
        ]


def evenly(groups: list[Group], most: int = MOST_PANELS) -> list[Group]:
    """Choose up to `most` groups, evenly spread over those in which runs learned if possible."""
    if len(groups) > most:
        groups = [group for group in groups if group.learners] or groups
    count = min(len(groups), most)
    return [groups[i] for i in np.linspace(0, len(groups) - 1, count).round().astype(int)]


def grid(titles: Sequence[str]) -> list[Axes]:
    """Return the panels of a new figure, two in a row, under their titles."""
    columns = min(len(titles), 2)
    figure = plots.figure(math.ceil(len(titles) / columns), columns)
    for ax in figure.axes[len(titles) :]:
        ax.remove()
    for ax, title in zip(figure.axes, titles, strict=True):
        set_title(ax, title)
    return figure.axes


def panels(
    groups: list[Group],
    draw: Callable[[Group, Axes], Axes],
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
    blank = grid([formatting.condition(group.labels) for group in shown])
    axes = [draw(group, ax) for group, ax in zip(shown, blank, strict=True)]
    _share_axes(axes)
    return Figure(axes[0], caption, name)


def _share_axes(axes: list[Axes]) -> None:
    """Let the eye compare panels. Lags keep their own range, which suits each transition."""
    for name in "xy":
        scales = {getattr(ax, f"get_{name}scale")() for ax in axes}
        if scales in ({"linear"}, {"log"}):
            limits = np.array([getattr(ax, f"get_{name}lim")() for ax in axes])
            if name == "y" or axes[0].get_xlabel() != VARIABLES["lag"].long_name:
                for ax in axes:
                    getattr(ax, f"set_{name}lim")(limits.min(), limits.max())
    for ax in axes[1::2]:
        ax.set_ylabel("")
    for ax in axes[:-2]:
        ax.set_xlabel("")
