"""Data to plot, and ways to read a drawn figure back."""

import numpy as np
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex

from plateaux import plots


def axes(**options):
    return plots.figure(**options).axes[0]


def falling_curves(seeds=8, **levels):
    """Losses that fall from 1 to 0.02 at a time that differs by run and condition."""
    rng, shape = np.random.default_rng(0), [len(values) for values in levels.values()]
    critical = rng.lognormal(8.5, 0.4, [*shape, 1]) * rng.lognormal(0, 0.2, [*shape, seeds])
    time = xr.DataArray(steps := np.arange(1, 101) * 200, {"time": steps})
    loss = 0.02 + 1 / (1 + (time / xr.DataArray(critical, {**levels, "seed": range(seeds)})) ** 16)
    return loss.rename("loss")


def legend_of(ax):
    return ax.get_legend() or next(iter(ax.figure.legends), None)


def legend(ax):
    return [text.get_text() for text in legend_of(ax).get_texts()] if legend_of(ax) else []


def colours(ax):
    """Return the colour of each legend entry that is a line."""
    entries = zip(legend(ax), legend_of(ax).legend_handles, strict=True)
    return {text: to_hex(line.get_color()) for text, line in entries if hasattr(line, "get_color")}


def marks(ax, marker, hollow=False):
    """Return the points that are drawn with a marker."""
    lines = [line for line in ax.lines if line.get_marker() == marker]
    lines = [line for line in lines if (line.get_markerfacecolor() == "white") == hollow]
    return [point for line in lines for point in line.get_xydata().tolist()]


def curves(ax):
    """Return the lines that join data, without rules and marks."""
    drawn = [line for line in ax.lines if line.get_linestyle() != "None"]
    return [line for line in drawn if line.get_transform() == ax.transData]


def tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = zip(axis.get_majorticklocs(), axis.get_major_ticks(), strict=False)
    axis.get_majorticklabels()
    return [tick.label1 for place, tick in ticks if low <= place <= high]


def assert_tidy(ax):
    """No text is cut off or collides with other text, and the legend is clear of the data."""
    FigureCanvasAgg(ax.figure).draw()
    page, texts = ax.figure.bbox.padded(1), [ax.xaxis.label, ax.yaxis.label, *ax.texts]
    texts += [*tick_labels(ax.xaxis), *tick_labels(ax.yaxis)]
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    if ax.figure.legends:
        boxes.append(("legend", ax.figure.legends[0].get_window_extent()))
        assert not boxes[-1][1].overlaps(ax.bbox)
    for index, (text, box) in enumerate(boxes):
        assert page.contains(*box.min) and page.contains(*box.max), f"{text!r} is cut off"
        for other, other_box in boxes[:index]:
            assert not box.padded(-0.5).overlaps(other_box), f"{text!r} collides with {other!r}"
    assert ax.get_xlabel()
