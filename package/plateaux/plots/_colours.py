"""Which colour, dashes and marker each condition gets."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from plateaux.plots._text import QUANTITY, level_text, setting_text, title
from plateaux.plots._theme import (
    BLUE,
    BROWN,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PINK,
    PURPLE,
    RED,
    SILVER,
    SKY,
)
from plateaux.validate import is_real
from plateaux.variables import CLOCKS

Labels = dict[Hashable, Any]  # the level of each dimension that names one condition
Palette = Mapping[Any, Any]
Key = tuple[Any, str]  # a legend entry: its artist and its text

RAMP = colormaps["viridis"]
MOST_KEYS = 12

_DISTINCT = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, BROWN, SILVER, PINK, INK)  # Yellow is too pale.
# The controls. The input in its own order gets the first colour that they leave free.
_INPUT_TYPES = {
    "uniform": ORANGE,
    "shuffled": GREEN,
    "reversed": PURPLE,
}
_QUANTITIES = (INK, RED, SKY, BROWN, SILVER)  # none of them is an input type's
_DASHES = ("-", (0, (4, 1.6)), (0, (1, 1.4)), (0, (5, 1.4, 1, 1.4)), (0, (3, 1.2, 1, 1.2, 1, 1.2)))
_MARKERS = "osDPX"
_NOT_CONDITIONS = {"seed", *CLOCKS, "parameter", "sample", "ci_bound"}


def palette(data: xr.Dataset | xr.DataArray) -> dict[Hashable, dict[Any, str]]:
    """Fix a colour for each level of each dimension, to pass to the plots of any part of `data`.

    Input types always have the same colours. Other text labels take seaborn's colour-blind
    palette in turn, and numbers a ramp from dark for the lowest to light for the highest.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> plx.plots.palette(xr.Dataset(coords={"optimizer": ["sgd", "adam"]}))
    {'optimizer': {'adam': '#0173b2', 'sgd': '#de8f05'}}
    """
    if not isinstance(data, xr.Dataset | xr.DataArray):
        raise TypeError(f"A palette is made from an xarray object, not {type(data).__name__}.")
    dims = [dim for dim in data.dims if dim not in _NOT_CONDITIONS and data.sizes[dim] > 1]
    return {dim: _colours(dim, data[dim].values.tolist()) for dim in dims}


def _colours(dim: Hashable, levels: Sequence[Any]) -> dict[Any, str]:
    if dim == QUANTITY:
        return dict(zip(levels, _cycled(_QUANTITIES, len(levels)), strict=True))
    if all(map(is_real, levels)):
        shades = RAMP(np.linspace(*(0.03, 0.8) if len(levels) > 2 else (0.12, 0.65), len(levels)))
        return {level: to_hex(shade) for level, shade in zip(sorted(levels), shades, strict=True)}
    fixed = _INPUT_TYPES if dim == "input_type" else {}
    free = [colour for colour in _DISTINCT if colour not in fixed.values()]
    others = sorted((level for level in levels if level not in fixed), key=str)
    known = {level: fixed[level] for level in levels if level in fixed}
    return known | dict(zip(others, _cycled(free, len(others)), strict=True))


def _cycled(items: Sequence[Any], count: int) -> list[Any]:
    return [items[i % len(items)] for i in range(count)]


def _named(settings: Sequence[tuple[Hashable, Any]]) -> str:
    return ", ".join(setting_text(*setting) for setting in settings)


class Look(NamedTuple):
    color: Any
    linestyle: Any = "-"
    marker: str = "o"


class Looks:
    """The looks of some conditions: colours for one dimension, `hue`, and dashes for the others.

    If the others have more combinations than there are dashes, they stay `unnamed`.
    """

    def __init__(
        self,
        conditions: Sequence[Labels],
        hue: Hashable | None,
        palette: Palette | None,
        quantities: Sequence[str] = (),
    ) -> None:
        self.palette = palette or {}
        levels: dict[Hashable, dict[Any, None]] = {}
        for labels in conditions:
            for dim, level in labels.items():
                levels.setdefault(dim, {})[level] = None
        self.levels = {dim: list(found) for dim, found in levels.items()}
        self.quantities = list(quantities) or self.levels.get(QUANTITY, [])
        self.varying = [dim for dim in levels if len(levels[dim]) > 1]
        if hue is not None and conditions and hue not in levels:
            raise ValueError(f"hue={hue!r} is not among the conditions, {list(levels)}.")
        self.hue = hue or min(
            self.varying or self._coloured_elsewhere(), key=self._rank, default=None
        )
        self.colours = self._hue_colours()
        self.dashed = [dim for dim in self.varying if dim != self.hue]
        self.unnamed: list[Hashable] = []
        if len({self._dashed_levels(labels) for labels in conditions}) > len(_DASHES):
            self.unnamed = [dim for dim in self.dashed if dim != QUANTITY]
            self.dashed = [dim for dim in self.dashed if dim == QUANTITY]
        self.dashes = list(dict.fromkeys(map(self._dashed_levels, conditions)))
        self.distinct = list(dict.fromkeys(map(self._distinction, conditions)))

    def _coloured_elsewhere(self) -> list[Hashable]:
        """Return the dimensions whose one level has a colour of its own in other figures."""
        if len(self.quantities) > 1 and self.levels:
            return [QUANTITY]
        given = [dim for dim, (level,) in self.levels.items() if {dim, level} & set(self.palette)]
        return given or [dim for dim in self.levels if dim == "input_type"]

    def _rank(self, dim: Hashable) -> tuple[Any, ...]:
        """Prefer for colours the input type, then text to numbers, then many levels to few."""
        numeric = all(map(is_real, self.levels[dim]))
        whole = self.palette.get(dim)
        size = len(whole if isinstance(whole, Mapping) else self.levels[dim])
        return dim == QUANTITY, dim != "input_type", numeric, -size, str(dim)

    def _hue_colours(self) -> dict[Any, Any]:
        levels = self.quantities if self.hue == QUANTITY else self.levels.get(self.hue, [])
        given = self.palette.get(self.hue)
        given = given if isinstance(given, Mapping) else self.palette
        return {
            level: colour if isinstance(given.get(level), Mapping | None) else given[level]
            for level, colour in _colours(self.hue, levels).items()
        }

    def _dashed_levels(self, labels: Labels) -> tuple[tuple[Hashable, Any], ...]:
        return tuple((dim, labels[dim]) for dim in self.dashed if dim in labels)

    def __call__(self, labels: Labels) -> Look:
        colour = self.colours.get(labels.get(self.hue), INK if self.hue else BLUE)
        index = (
            self.dashes.index(rest) if (rest := self._dashed_levels(labels)) in self.dashes else 0
        )
        if self.hue == QUANTITY and not self.dashed:  # so that they differ in grey print too
            index = self.quantities.index(labels[QUANTITY])
        elif len(self.colours) <= MOST_KEYS and not self.dashed and self.colours:
            twins = [level for level, other in self.colours.items() if other == colour]
            index = twins.index(labels[self.hue]) if labels.get(self.hue) in twins else 0
        return Look(colour, _DASHES[index % len(_DASHES)], _MARKERS[index % len(_MARKERS)])

    def name(self, labels: Labels) -> str:
        """Say what sets a condition apart from the others."""
        return _named(self._distinction(labels))

    def _distinction(self, labels: Labels) -> tuple[tuple[Hashable, Any], ...]:
        return tuple((dim, labels[dim]) for dim in self.varying if dim in labels)

    def keys(self, markers: bool = False) -> list[Key]:
        """Return the legend's entries."""

        def line(look: Look) -> Line2D:
            marker = look.marker if markers else ""
            return Line2D([], [], color=look.color, ls=look.linestyle, marker=marker, ms=4.5)

        levels = self.levels[self.hue] if self.hue in self.varying else []
        if self.dashed and len(self.distinct) <= max(4, min(len(levels), MOST_KEYS)):
            return [(line(self(dict(one))), _named(one)) for one in self.distinct]
        unnamed = self.unnamed
        if all(map(is_real, levels)):  # A ramp can be read from a few of its shades.
            chosen = np.linspace(0, len(levels) - 1, 6).round().astype(int)
            levels = [sorted(levels)[i] for i in chosen] if len(levels) > MOST_KEYS else levels
        elif len(levels) > MOST_KEYS:
            levels, unnamed = [], [self.hue, *unnamed]
        wordy = any(len(level_text(level)) > 14 for level in levels)  # They speak for themselves.
        keys: list[Key] = [
            (
                line(Look(self.colours[level]) if self.dashed else self({self.hue: level})),
                level_text(level) if wordy else setting_text(self.hue, level),
            )
            for level in levels
        ]
        for rest in self.dashes if self.dashed else []:
            keys.append((line(self(dict(rest))._replace(color=INK)), _named(rest)))
        if unnamed:
            names = " and ".join(f"{title(dim)} ({len(self.levels[dim])})" for dim in unnamed)
            keys.append((line(Look(GREY)), f"one line for each {names}"))
        return keys
