"""Figures as bytes, the same each time."""

import io
from collections.abc import Sequence

import matplotlib as mpl
from matplotlib.figure import Figure
from PIL import Image

_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def listed(panels: Figure | Sequence[Figure]) -> list[Figure]:
    return [panels] if isinstance(panels, Figure) else list(panels)


def render(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    buffer = io.BytesIO()
    # Journals refuse the Type 3 fonts that Matplotlib embeds by default.
    with mpl.rc_context({"svg.hashsalt": "plateaux", "pdf.fonttype": 42}):
        figure.savefig(buffer, format=kind, dpi=dpi, metadata=_UNDATED[kind], facecolor="white")
    return buffer.getvalue()


def small_png(figure: Figure) -> bytes:
    """Render with a palette, which takes a third of the bytes."""
    image = Image.open(io.BytesIO(render(figure, "png", dpi=100))).convert("RGB")
    buffer = io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(buffer, "png", optimize=True)
    return buffer.getvalue()
