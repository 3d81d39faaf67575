"""Figures as bytes, the same each time."""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure
from PIL import Image

from plateaux.plots import save_figure


def listed(panels: Figure | Sequence[Figure]) -> list[Figure]:
    return [panels] if isinstance(panels, Figure) else list(panels)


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
