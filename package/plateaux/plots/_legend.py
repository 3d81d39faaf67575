"""One legend for a whole figure, below its panels."""

import warnings
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from plateaux.formatting import confidence
from plateaux.plots._colours import Key
from plateaux.plots._text import LETTERS_PER_INCH, wrapped
from plateaux.plots._theme import GREY, ElasticFigure

NO_INTERVAL = "these runs allow no interval"

_OR_LESS = " (less where runs are few)"
_HANDLE_LETTERS = 7  # the width of an entry's symbol and spacing
_KEYS: WeakKeyDictionary[Legend, list[Key]] = WeakKeyDictionary()  # of the legends that we made


def symbol(text: str, marker: Any = "", **style: Any) -> Key:
    """Return a legend entry that explains a mark."""
    return Line2D([], [], marker=marker, **{"color": GREY, "linestyle": "", **style}), text


def interval_text(results: Sequence[tuple[xr.Dataset, str]]) -> str:
    """Name the intervals of some variables by the confidence level that they really have."""
    wanted = min(result.attrs.get("confidence_level", 0.95) for result, _ in results)
    known = [np.ravel(result.get(f"{name}_confidence", wanted)) for result, name in results]
    levels = np.minimum(np.concatenate(known), wanted)
    levels = levels[levels > 0] if (levels > 0).any() else np.array([wanted])
    kind = "simultaneous band" if results[0][0].attrs.get("band") == "simultaneous" else "CI"
    text = f"{confidence(levels.max())} {kind}"
    return text if np.ptp(levels) < 1e-3 else text + _OR_LESS


def add_legend(ax: Axes, keys: Sequence[Key]) -> None:
    """Add to the legend of the figure those `keys` that it lacks.

    They go inside `ax` if they contradict it, or if the figure has no layout that makes room.
    """
    figure = ax.figure.figure
    shared = next((legend for legend in figure.legends if legend in _KEYS), None)
    inside = [legend for one in figure.axes if (legend := one.get_legend()) and legend in _KEYS]
    shown = [key for legend in filter(None, [shared, *inside]) for key in _KEYS[legend]]
    known = {(_look(key), key[1]) for key in shown}
    new = [key for key in keys if (_look(key), key[1]) not in known]
    if not new:
        return
    has_room = isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine)
    if has_room and not any(_contradict(one, other) for one in new for other in shown):
        _below_panels(figure, shared, new)
    else:
        _legend(ax, new, ax.bbox.width / figure.dpi, fontsize="small")


def _look(key: Key) -> tuple[Any, ...] | None:
    """Return what tells a line from others; bands and grey marks stand for no condition."""
    line = key[0]
    if not isinstance(line, Line2D) or line.get_color() == GREY:
        return None
    return str(line.get_color()), line.get_linestyle()


def _contradict(one: Key, other: Key) -> bool:
    if _look(one) is None or _look(other) is None:
        return False
    return (_look(one) == _look(other)) != (one[1] == other[1])


def _below_panels(figure: Figure, old: Legend | None, new: list[Key]) -> None:
    keys, taken = new, 0.0
    if old:
        keys, taken = [*_KEYS[old], *new], _height(old)
        old.remove()
    texts = {text for _, text in keys}
    keys = [key for key in keys if key[1] + _OR_LESS not in texts]  # One entry does for both.
    keys.sort(key=lambda key: _look(key) is None)  # conditions first
    width = figure.get_figwidth()
    columns = next(n for n in range(len(keys), 0, -1) if n == 1 or _width(keys, n) <= width)
    legend = _legend(figure, keys, width, loc="outside lower center", ncols=columns)
    if isinstance(figure, ElasticFigure):
        figure.set_figheight(figure.get_figheight() + _height(legend) - taken)


def _legend(parent: Axes | Figure, keys: list[Key], inches: float, **options: Any) -> Legend:
    legend = parent.legend([artist for artist, _ in keys], ["key"] * len(keys), **options)
    letters = max(24, int(inches * LETTERS_PER_INCH) - _HANDLE_LETTERS)
    for entry, (_, text) in zip(legend.get_texts(), keys, strict=True):
        entry.set_text(wrapped(text, letters))  # `legend` may drop a text that starts with "_".
    _KEYS[legend] = keys
    return legend


def _width(keys: list[Key], columns: int) -> float:
    letters = np.array_split([len(text) + _HANDLE_LETTERS for _, text in keys], columns)
    return sum(column.max() for column in letters) / LETTERS_PER_INCH


def _height(legend: Legend) -> float:
    with warnings.catch_warnings(action="ignore"):  # Drawing will tell of any missing letter.
        return legend.get_window_extent().height / legend.figure.dpi
