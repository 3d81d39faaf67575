"""The data of a report, and which parts of it a figure shows."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux import formatting, plots
from plateaux.analysis.overview import Overview
from plateaux.plots import panel
from plateaux.report import phrases as say
from plateaux.report.document import Figure
from plateaux.variables import VARIABLES, Labelled

MOST_PANELS = 6

_MOST_COLOURS = 10


class Group(NamedTuple):
    """Conditions that share a panel."""

    labels: say.Labels
    positions: dict[Hashable, list[int]]
    lively: bool = True  # whether any of its runs learned

    def of(self, data: Labelled) -> Labelled:
        """Select these conditions, keeping every dimension."""
        return data.isel(self.positions, missing_dims="ignore")


@dataclass
class Evidence:
    """The `runs`, which may be lazy, their `overview`, and the `n_runs` of each condition.

    If the times are on another clock, `unclocked` is the overview on the curves' own time axis.
    """

    runs: xr.Dataset
    overview: Overview
    n_runs: xr.DataArray
    unclocked: Overview | None = None

    @property
    def on_curves(self) -> "Evidence":
        """The evidence for whatever lays times over curves."""
        return Evidence(self.runs, self.unclocked, self.n_runs) if self.unclocked else self

    @cached_property
    def palette(self) -> dict[Hashable, Any]:
        return plots.palette(self.runs)

    @cached_property
    def hue(self) -> Any:
        """The dimension that colours tell apart: the one that is compared first."""
        compared = [comparison.by for comparison in self.overview.comparisons]
        return next(iter([*compared, *say.varied(self.n_runs)]), None)

    def colours(self, group: Group | None = None) -> dict[str, Any]:
        """Return the options that give a condition the same colour in every figure."""
        lone = group is not None and self.hue in group.labels
        return {"palette": self.palette, "hue": None if lone else self.hue}

    def groups(self, *, single: bool = False, among: xr.DataArray | None = None) -> list[Group]:
        """Split the conditions that have runs into panels, of one condition each if `single`."""
        present = self.n_runs > 0 if among is None else among
        apart = say.varied(present, but=[] if single else [self.hue])
        panels = present.any([dim for dim in present.dims if dim not in apart])
        groups = []
        for position in np.argwhere(panels.values):
            index = {dim: [int(i)] for dim, i in zip(panels.dims, position, strict=True)}
            labels = {dim: present[dim].values[i].tolist()[0] for dim, i in index.items()}
            if self.hue is None or single:
                groups.append(Group(labels, index))
                continue
            levels = np.flatnonzero(present.isel(index).values)
            for part in np.array_split(levels, math.ceil(len(levels) / _MOST_COLOURS)):
                lone = (
                    {self.hue: present[self.hue].values[part].tolist()[0]} if len(part) == 1 else {}
                )
                groups.append(Group(labels | lone, index | {self.hue: part.tolist()}))
        if not self.overview.times:
            return groups
        learned = self.overview.times["critical_time"] < np.inf
        return [group._replace(lively=bool(group.of(learned).any())) for group in groups]


def evenly(groups: list[Group], most: int = MOST_PANELS) -> list[Group]:
    """Choose up to `most` groups, evenly spread over those in which runs learned if possible."""
    if len(groups) > most:
        groups = [group for group in groups if group.lively] or groups
    count = min(len(groups), most)
    return [groups[i] for i in np.linspace(0, len(groups) - 1, count).round().astype(int)]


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
        if len({group.lively for group in groups}) > 1:
            caption += ", from those in which runs learned"
        caption += "."
    axes = [
        draw(one, panel(formatting.condition(one.labels), half=len(shown) > 1)) for one in shown
    ]
    _share_limits(axes)
    return Figure(axes, caption, name)


def _share_limits(axes: list[Axes]) -> None:
    """Let the eye compare panels. Lags keep their own range, which suits each transition."""
    for name in "xy":
        scales = {getattr(ax, f"get_{name}scale")() for ax in axes}
        if scales in ({"linear"}, {"log"}):
            limits = np.array([getattr(ax, f"get_{name}lim")() for ax in axes])
            if name == "y" or axes[0].get_xlabel() != VARIABLES["lag"].long_name:
                for ax in axes:
                    getattr(ax, f"set_{name}lim")(limits.min(), limits.max())
