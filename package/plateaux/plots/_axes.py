"""Scales, limits, ticks and labels of an axis."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, YAxis

from plateaux.formatting import numbers
from plateaux.plots._text import LETTERS_PER_INCH, level_texts, wrapped
from plateaux.plots._theme import GREY, make_room, panel_size

SCALES = ("linear", "log", "symlog")

_SYMLOG_DECADES = 8
_BLOWN_UP = 1e20
_LARGEST = 1e100  # Matplotlib overflows on limits near the largest float.


class BriefNumbers(ticker.Formatter):
    """Tick labels such as 20k, 1M and 10⁻⁸."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return numbers([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        low, high = sorted(self.axis.get_view_interval()) if self.axis else (-np.inf, np.inf)
        return numbers(values, [value for value in values if low <= value <= high])


class LogTicks(ticker.Locator):
    """Round numbers on a logarithmic axis. `LogLocator` leaves a short one with no tick at all."""

    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        decades, room = np.log10(high) - np.log10(low), np.clip(self.axis.get_tick_space(), 4, 8)
        if decades < (0.85 if room > 4 else 0.5):
            return ticker.MaxNLocator(int(min(room - 1, 5)), steps=[1, 2, 5, 10]).tick_values(
                low, high
            )
        steps = next((s for s in ([1, 2, 5], [1, 3]) if len(s) * decades <= room), [1])
        stride = int(np.ceil(decades / room))
        powers = np.arange(np.log10(low) // stride * stride, np.log10(high) + 1, stride)
        return np.outer(10.0**powers, steps).ravel().tolist()

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return (
            (v0, v1) if 0 < min(v0, v1) < max(v0, v1) else ticker.LogLocator().nonsingular(v0, v1)
        )


def finite(*arrays: Any) -> np.ndarray:
    """Return all finite values of some arrays as one."""
    values = np.concatenate([np.empty(0), *map(np.ravel, arrays)], dtype=float)
    return values[np.isfinite(values)]


def worth_showing(curves: Sequence[np.ndarray], diverged: Sequence[bool] = ()) -> np.ndarray:
    """Return the values that an axis must show, so that a blow-up does not flatten all others."""
    values = [finite(curve).clip(-_LARGEST, _LARGEST) for curve in curves]
    blown_up = [np.abs(one).max(initial=0) > _BLOWN_UP for one in values]
    wild = np.logical_or(blown_up, diverged or False)
    everything, tame = finite(*values), finite(*compress(values, ~wild))
    if not wild.any() or not everything.size:
        return everything
    if not tame.any():  # All runs blew up, so their starts set the scale.
        starts = np.abs([one[0] for one in values if one.size])
        tame = 10 * np.array([starts.min(), np.median(np.abs(everything))])
    return everything[np.abs(everything) / 10 <= np.abs(tame).max()]


def suited_scale(values: np.ndarray, ratio: float = 30) -> str:
    """Choose a logarithmic scale for positive values that span at least this `ratio`."""
    return "log" if values.size and 0 < values.min() <= values.max() / ratio else "linear"


def curve_scale(curves: Sequence[np.ndarray], values: np.ndarray) -> str:
    """Choose a logarithmic scale for `curves` that would otherwise lie flat on the floor.

    `values` are those worth showing. A score, which rises to 1 or 100, stays linear.
    """
    if not (values > 0).any() or values.min() < 0 or np.mean(values == 0) > 0.01:
        return "linear"
    known = [one for one in map(finite, curves) if one.size and one.max() <= values.max()]
    if values.max() <= 100 and sum(one[-1] - one[0] for one in known) > 0:
        return "linear"
    return suited_scale(np.quantile(values[values > 0], [0.02, 1]))


def spacing_scale(values: np.ndarray) -> str:
    """Choose the scale on which rising `values` are the more evenly spaced."""
    if len(values) < 3 or suited_scale(values, ratio=7) == "linear":
        return "linear"
    middle = np.median(values)
    geometric = np.log(middle / values[0]) / np.log(values[-1] / values[0])
    arithmetic = (middle - values[0]) / np.ptp(values)
    return "log" if abs(geometric - 0.5) < abs(arithmetic - 0.5) else "linear"


def time_scale(steps: np.ndarray, critical: np.ndarray) -> str:
    """Choose a logarithmic time if the transitions come early, or the records are spaced so."""
    steps = np.unique(steps[steps > 0])
    early = critical.size and len(steps) > 50 and np.quantile(critical, 0.25) < steps[-1] / 15
    return "log" if early else spacing_scale(steps)


def set_axis(
    axis: Axis, label: str, scale: str, values: np.ndarray, margin: float = 0.04
) -> tuple[float, float]:
    """Label and scale `axis` so that it shows `values`, and return its limits."""
    if scale not in SCALES:
        raise ValueError(f"The scale {scale!r} is not known; choose one of {list(SCALES)}.")
    ax, name = axis.axes, "y" if isinstance(axis, YAxis) else "x"
    values = (values[values > 0] if scale == "log" else values).clip(-_LARGEST, _LARGEST)
    options = {"linthresh": _linear_range(values), "linscale": 2} if scale == "symlog" else {}
    # Panels that share this axis, and earlier plots on it, must stay in view.
    earlier = [] if getattr(ax, f"get_autoscale{name}_on")() else list(axis.get_view_interval())
    getattr(ax, f"set_{name}scale")(scale, **options)
    limits = _limits(axis, values, margin)
    limits += [limit for limit in earlier if limit > 0 or scale != "log"]
    getattr(ax, f"set_{name}lim")(min(limits), max(limits))
    if scale == "symlog":
        powers = ticker.SymmetricalLogLocator(base=10, linthresh=options["linthresh"])
        powers.set_params(numticks=7)
        axis.set_major_locator(powers)
    elif scale == "log":
        axis.set_major_locator(LogTicks())
    else:
        bins = int(np.clip(2 * _length(axis), 3, 7))
        whole = name == "x" and bool((values % 1 == 0).all() and max(limits) - min(limits) > 2)
        axis.set_major_locator(ticker.MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10], integer=whole))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(BriefNumbers())
    set_label(axis, label)
    return min(limits), max(limits)


def _limits(axis: Axis, values: np.ndarray, margin: float) -> list[float]:
    transform = axis.get_transform()
    low, high = transform.transform([values.min(), values.max()]) if values.size else (0, 1)
    if high - low <= 1e-9 * abs(high):
        pad = 0.3 if axis.get_scale() == "log" else abs(high) / 10 or 1
    else:
        pad = margin * (high - low)
    return transform.inverted().transform(np.array([low - pad, high + pad])).tolist()


def _linear_range(values: np.ndarray) -> float:
    sizes = np.abs(values[values != 0])
    if not sizes.size:
        return 1
    return 10 ** np.floor(np.log10(max(sizes.min(), sizes.max() / 10**_SYMLOG_DECADES)))


def _length(axis: Axis) -> float:
    width, height = panel_size(axis.axes)
    return height if isinstance(axis, YAxis) else width


def set_label(axis: Axis, label: str, indent: float = 0.3) -> None:
    """Label an axis, in the width of its panel less `indent` inches."""
    room = _length(axis) - indent
    if isinstance(axis, YAxis):
        # The label is centred on the axes, which stand above their ticks and label.
        room -= 0.45
    axis.set_label_text(wrapped(label, max(18, int(room * LETTERS_PER_INCH))), parse_math=False)


def levels_fit(ax: Axes, levels: Sequence[Any], gap: float) -> bool:
    """Say whether tick labels fit side by side, if the nearest two are `gap` of the axis apart."""
    room = gap * (panel_size(ax)[0] - 1.1) * LETTERS_PER_INCH
    return max(map(len, level_texts(levels)), default=0) + 1 <= room


def set_levels(ax: Axes, levels: Sequence[Any]) -> None:
    """Name the positions 0, 1, ... of the x axis, in upright text if the names would collide."""
    labels = [wrapped(text, 24) for text in level_texts(levels)]
    upright = not levels_fit(ax, labels, 1 / len(labels))
    every = int(np.ceil(len(labels) / (6 * max(1, panel_size(ax)[0] - 1.1)))) if upright else 1
    positions = range(0, len(labels), every)
    ax.set_xticks(positions, labels[::every], rotation=90 if upright else 0, parse_math=False)
    if upright:
        make_room(ax, extra=min(24, max(map(len, labels))) / LETTERS_PER_INCH)


def as_factor(axis: Axis) -> None:
    axis.set_major_formatter(ticker.FuncFormatter(lambda x, _: f"{numbers([x])[0]}×"))


def as_percent(axis: Axis) -> None:
    axis.set_major_locator(ticker.MultipleLocator(0.25))
    axis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))


def explain(ax: Axes, text: str) -> None:
    """Explain, in the middle of the axes, why they hold little or nothing."""
    ground = {"facecolor": "white", "linewidth": 0}
    ax.annotate(text, (0.5, 0.6), xycoords="axes fraction", ha="center", color=GREY, bbox=ground)
