"""Figures as small, repeatable files."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from plateaux.io.atomic import PathLike, replacing
from plateaux.plots._theme import theme
from plateaux.validate import require_positive, type_checked

_MISSING = "Glyph .* missing|Matplotlib currently does not"
_NO_FONT = (
    "Some letters of the labels are in no installed font, so PNG and PDF figures show boxes for "
    "them; install a font that has them, such as Noto Sans CJK, or save the figures as SVG."
)
_UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


@type_checked
def save_figure(
    figure: Figure | Axes,
    path: PathLike | IO[bytes],
    *,
    format: str | None = None,
    dpi: float = 150,
) -> None:
    """Write a figure, or the figure of some axes, as PNG, SVG or PDF.

    The same figure gives the same bytes. Text stays text in SVG and PDF.

    Parameters
    ----------
    path
        A file name, whose suffix gives the `format`, or a binary file object.
    dpi
        The resolution of a PNG, and of heat maps in the other formats.

    Examples
    --------
    >>> import io, plateaux as plx
    >>> plx.plots.save_figure(plx.plots.figure(), page := io.BytesIO(), format="svg")
    >>> b"<svg" in page.getvalue()
    True
    """
    require_positive(dpi=dpi)
    name = getattr(path, "name", "") if hasattr(path, "write") else path
    format = (format or Path(str(name)).suffix[1:]).lower()
    if format not in _UNDATED:
        raise ValueError(f"A figure is saved as .png, .svg or .pdf, not as {format or name!r}.")
    if not isinstance(figure, Figure | Axes):
        raise TypeError(f"Expected a Matplotlib Figure or Axes, not {type(figure).__name__}.")
    whole = figure.figure.figure if isinstance(figure, Axes) else figure
    drawn = io.BytesIO()
    with theme(), one_warning_of_letters(), warnings.catch_warnings():
        if format == "svg":  # The reader's own fonts draw the text.
            warnings.filterwarnings("ignore", _MISSING)
        with _laid_out(whole):
            whole.savefig(drawn, format=format, dpi=dpi, metadata=_UNDATED[format])
    content = _compact(drawn.getvalue()) if format == "svg" else drawn.getvalue()
    if hasattr(path, "write"):
        path.write(content)
    else:
        with replacing(path) as temporary:
            temporary.write_bytes(content)


@contextmanager
def one_warning_of_letters() -> Iterator[None]:
    """Warn once of letters that no font has, and not for each one each time that it is drawn."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    lacking = [one for one in caught if re.match(f"{_MISSING}|{_NO_FONT[:20]}", str(one.message))]
    for one in caught:
        if one not in lacking:
            warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
    if lacking:
        warnings.warn(_NO_FONT, stacklevel=4)


@contextmanager
def _laid_out(figure: Figure) -> Iterator[None]:
    """Lay a figure out now. Left to `savefig`, that would draw everything twice."""
    engine = figure.get_layout_engine()
    if not isinstance(engine, ConstrainedLayoutEngine):
        yield
        return
    engine.execute(figure)
    figure.set_layout_engine(None)
    try:
        yield
    finally:
        figure.set_layout_engine(engine)


def _compact(svg: bytes) -> bytes:
    """Cut the coordinates of paths to a hundredth of a point, which halves a file of curves."""

    def shorten(path: re.Match[bytes]) -> bytes:
        return re.sub(rb"(\.\d\d)\d+", rb"\1", path[0]).replace(b" \nL ", b"L")

    return re.sub(rb'<path d="[^"]*"', shorten, svg)
