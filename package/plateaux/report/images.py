"""Figures as bytes, the same each time."""

import io
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from plateaux.plots import save_figure


def listed(panels: Figure | Axes | Sequence[Figure | Axes]) -> list[Figure]:
    """Return the whole figure of each panel."""
    panels = [panels] if isinstance(panels, Figure | Axes) else panels
    return [one.figure.figure if isinstance(one, Axes) else one for one in panels]


def render(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    buffer = io.BytesIO()
    save_figure(figure, buffer, format=kind, dpi=dpi)
    return buffer.getvalue()


def small_png(figure: Figure) -> bytes:
    """Render with a palette, which takes a third of the bytes."""
    image = Image.open(io.BytesIO(render(figure, "png", dpi=100))).convert("RGB")
    buffer = io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(buffer, "png", optimize=True)
    return buffer.getvalue()
