"""Legends that stand below the axes, clear of the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from plateaux.plots._axes import LETTERS_PER_INCH
from plateaux.plots._colours import Key
from plateaux.plots._text import wrapped
from plateaux.plots._theme import GREY, make_room, panel_size

NO_INTERVAL = "these runs allow no interval"

_HANDLE_LETTERS = 7.3  # the width of an entry's symbol and spacing
_LINE_HEIGHT = 0.18  # inches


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
    text = f"{np.floor(levels.max() * 1000 + 1e-6) / 10:g}% {kind}"
    return text if np.ptp(levels) < 1e-3 else f"{text} (less where runs are few)"


def add_legend(ax: Axes, keys: Sequence[Key], *, indent: float = 0.8, grow: bool = True) -> None:
    """Lay `keys` out in rows under the axis label; `indent` inches of the panel are not usable."""
    if not keys:
        return
    room = max(24, (panel_size(ax)[0] - indent) * LETTERS_PER_INCH)
    texts = [wrapped(text, int(room - _HANDLE_LETTERS)) for _, text in keys]
    widths = [max(map(len, text.split("\n"))) + _HANDLE_LETTERS for text in texts]
    columns = next(n for n in range(len(keys), 0, -1) if n == 1 or _width(widths, n) <= room)
    rows = -(-len(keys) // columns)
    columns = -(-len(keys) // rows)
    order = sorted(range(len(keys)), key=lambda i: i % columns)  # Matplotlib fills by columns.
    depth = _depth_of_labels(ax)
    legend = ax.legend(
        [keys[i][0] for i in order],
        ["key"] * len(keys),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, ax.figure.figure, y=-depth),
        ncols=columns,
        borderaxespad=0,
        borderpad=0.1,
        columnspacing=1.3,
        handlelength=2.6,
        handletextpad=0.5,
        labelspacing=0.35,
    )
    for entry, i in zip(legend.get_texts(), order, strict=True):
        entry.set_text(texts[i])  # Given to `legend`, a text with a leading underscore may vanish.
    height = (rows + sum(text.count("\n") for text in texts)) * _LINE_HEIGHT
    if grow:
        make_room(ax, extra=height + depth - 0.5)
    if ax.figure.figure.get_layout_engine() is None:  # Take the room from the axes, then.
        box = ax.get_position()
        taken = min(height * ax.figure.dpi / ax.figure.bbox.height + 0.02, box.height / 2)
        ax.set_position((box.x0, box.y0 + taken, box.width, box.height - taken))
        ax.set_in_layout(True)


def _width(widths: list[float], columns: int) -> float:
    rows = -(-len(widths) // columns)
    columns = -(-len(widths) // rows)
    return sum(max(widths[column::columns]) for column in range(columns))


def _depth_of_labels(ax: Axes) -> float:
    """Return the inches that tick labels and the axis label take up below the axes."""
    label, tick = ax.xaxis.label, ax.xaxis.majorTicks[0].label1
    lines = 1.0
    if tick.get_rotation():
        lines = 0.62 * max(len(text.get_text()) for text in ax.get_xticklabels())
    points = lines * float(tick.get_fontsize())
    points += 1.2 * float(label.get_fontsize()) * (label.get_text().count("\n") + 1)
    return (points + 17) / 72
