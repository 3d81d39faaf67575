"""The look of every figure, and how figures are made and sized."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler

from plateaux.plots._text import LETTERS_PER_INCH, wrapped
from plateaux.validate import require_positive, type_checked

# The look is seaborn's: its palette "colorblind", its style "ticks" and its context "paper". They
# are written out, because importing seaborn loads scipy.stats, a quarter of a small report's time.
BLUE, ORANGE, GREEN, RED, PURPLE = "#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc"
BROWN, PINK, SILVER, YELLOW, SKY = "#ca9161", "#fbafe4", "#949494", "#ece133", "#56b4e9"
INK, GREY, FAINT = "#262626", "#6e6e6e", "#ebebeb"
RULE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1}  # a line of reference

_THEME_LOCK = threading.RLock()  # Matplotlib has one set of settings for all threads.
# Inches: the text of a paper in one column, and one column of two.
WIDTH, _HALF_WIDTH = 5.5, 3.25
_HEIGHT, _LOW_HEIGHT = 2.6, 2.0  # of a panel alone in its row, and of one beside others
# Tried in turn for letters that Matplotlib's own font lacks.
_MORE_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Arial Unicode MS", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)


class ElasticFigure(Figure):
    """A figure whose height nobody chose, so that it may grow for a legend or for many rows."""


@cache
def _settings() -> dict[Any, Any]:
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in _MORE_FONTS if name in installed), "sans-serif"]
    return {
        **dict.fromkeys(["text.color", "xtick.color", "ytick.color"], INK),
        **dict.fromkeys(["axes.labelcolor", "axes.edgecolor"], INK),
        **dict.fromkeys(["figure.facecolor", "axes.facecolor", "savefig.facecolor"], "white"),
        **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize"], 9),
        **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 8.5),
        "font.family": fonts,
        "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
        "text.parse_math": False,
        "text.usetex": False,
        "axes.prop_cycle": cycler(
            color=[BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, SILVER, YELLOW, SKY]
        ),
        "path.simplify_threshold": 0.2,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.spines.left": True,
        "axes.spines.bottom": True,
        "xtick.bottom": True,
        "ytick.left": True,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.linewidth": 0.8,
        "axes.titlelocation": "left",
        "grid.color": FAINT,
        "grid.linewidth": 0.6,
        "grid.linestyle": "-",
        "lines.linewidth": 1.5,
        "lines.markersize": 4.8,
        "lines.solid_capstyle": "round",
        "patch.linewidth": 0.8,
        "patch.edgecolor": "white",
        "patch.force_edgecolor": True,
        "legend.frameon": False,
        "legend.columnspacing": 1.3,
        "legend.handletextpad": 0.5,
        "legend.labelspacing": 0.35,
        "legend.borderpad": 0.1,
        **{f"{axis}tick.major.size": 3.5 for axis in "xy"},
        **{f"{axis}tick.major.width": 0.8 for axis in "xy"},
        "figure.constrained_layout.h_pad": 0.06,
        "figure.constrained_layout.w_pad": 0.06,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": "plateaux",
    }


@contextmanager
def theme() -> Iterator[None]:
    """Apply the look of plateaux within a ``with`` block, for additions of your own.

    Text is shown as typed there: dollar signs start no formula. Threads take turns.

    Examples
    --------
    >>> import plateaux as plx
    >>> with plx.plots.theme():
    ...     title = plx.plots.figure().suptitle("from $1 to $2")
    >>> title.get_parse_math()
    False
    """
    with _THEME_LOCK, mpl.rc_context(_settings()):
        yield


@type_checked
def figure(
    rows: int = 1,
    columns: int = 1,
    *,
    width: float | None = None,
    height: float | None = None,
    **options: Any,
) -> Figure:
    """Return a themed figure that pyplot does not track; its panels are ``figure.axes``, by rows.

    Parameters
    ----------
    rows, columns
        The grid of panels.
    width, height
        Of the whole figure, in inches; by default as wide as the text of a paper. Without a
        `height` it grows to fit long lists and its legend, which all panels share.
    **options
        For `Figure.subplots`, such as ``sharex=True`` or ``width_ratios=[2, 1]``.

    Examples
    --------
    >>> import plateaux as plx
    >>> left, right = plx.plots.figure(1, 2).axes
    """
    require_positive(rows=rows, columns=columns, width=width, height=height)
    size = (width or WIDTH, height or rows * (_HEIGHT if columns == 1 else _LOW_HEIGHT))
    with theme():
        made = (Figure if height else ElasticFigure)(figsize=size, layout="constrained")
        made.subplots(rows, columns, **options)
    return made


@type_checked
def panel(title: str = "", *, half: bool = True) -> Axes:
    """Return the axes of a new `figure` for one column of two, or for a whole line.

    Examples
    --------
    >>> import plateaux as plx
    >>> plx.plots.panel("Single runs").get_title("left")
    'Single runs'
    """
    (ax,) = figure(width=_HALF_WIDTH if half else WIDTH).axes
    set_title(ax, title)
    return ax


def set_title(ax: Axes, title: str) -> None:
    """Give a panel a title, on as many lines as its width needs."""
    letters = max(12, int((panel_size(ax)[0] - 0.7) * LETTERS_PER_INCH))
    with theme():
        ax.set_title("\n".join(wrapped(line, letters) for line in title.splitlines()))
    make_room(ax, _LOW_HEIGHT, extra=0.15 * ax.get_title("left").count("\n"))


@contextmanager
def canvas(ax: Axes | None) -> Iterator[Axes]:
    """Enter the theme with `ax`, or with the axes of a new pyplot figure."""
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    with theme():
        if ax is None:
            from matplotlib import pyplot

            size = (WIDTH, _HEIGHT)
            made = pyplot.figure(figsize=size, layout="constrained", FigureClass=ElasticFigure)
            ax = made.add_subplot()
        yield ax


def panel_size(ax: Axes) -> tuple[float, float]:
    """Return the inches that `ax` has for itself and its labels, whatever the layout does later."""
    width, height = (pixels / ax.figure.dpi for pixels in ax.figure.bbox.size)
    if (cell := ax.get_subplotspec()) is None:
        return width * ax.get_position().width, height * ax.get_position().height
    grid = cell.get_gridspec()
    widths = np.asarray(grid.get_width_ratios())
    share = float(widths[cell.colspan].sum() / widths.sum())
    return width * share, height * len(cell.rowspan) / grid.nrows


def make_room(ax: Axes, height: float = _LOW_HEIGHT, *, extra: float = 0) -> None:
    """Give the panel of `ax` at least `height` plus `extra` inches, if its figure may grow."""
    if isinstance(ax.figure, ElasticFigure):
        growth = max(1, (height + extra) / panel_size(ax)[1])
        ax.figure.set_figheight(ax.figure.get_figheight() * growth)


def fit_rows(ax: Axes, height: float) -> None:
    """Give a list of rows `height` inches; a figure that holds nothing else may shrink to that."""
    if isinstance(ax.figure, ElasticFigure) and len(ax.figure.axes) == 1:
        ax.figure.set_figheight(height)
    make_room(ax, height)
