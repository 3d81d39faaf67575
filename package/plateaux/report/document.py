"""What a report holds, apart from how it is written; see `plateaux.report.writing.write`.

All text is plain: no markup in it is ever interpreted, so users' labels need no escaping.
Figures and titled tables are numbered when the document is written.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Drawing

__all__ = [
    "Block",
    "Code",
    "Document",
    "Figure",
    "Findings",
    "Paragraph",
    "Section",
    "Table",
    "Verdict",
]


@dataclass(frozen=True)
class Paragraph:
    """Running text, after an optional `lead` of a few words in bold."""

    text: str
    lead: str = ""


@dataclass(frozen=True)
class Findings:
    """Conclusions, set off as a list, perhaps under a `topic`. Several in a row make one box."""

    sentences: Sequence[str]
    topic: str = ""


@dataclass(frozen=True)
class Verdict:
    """A table cell that stands out: green, red or grey by `tone`, and marked without colour too."""

    text: str
    tone: Literal["yes", "no", "open"] = "open"

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    """Rows of worded cells under a `header`, with a `note` below.

    `name` is that of its CSV file, by default made from the title. The file holds `data`, the
    numbers behind the words, or else the cells.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Verdict]]
    note: str = ""
    name: str = ""
    data: "pd.DataFrame | xr.Dataset | None" = None


@dataclass(frozen=True)
class Figure:
    """A Matplotlib figure or its axes, or several as panels, with a caption.

    The panels of one `plots.figure` share a legend. Separate figures from `plots.panel` stand two
    in a row, and one under the other on a phone. `name` is that of its files. `label` replaces the
    running "Figure 3". `narrow` is the same figure drawn about 4 inches wide, which HTML shows on a
    phone; a figure without it scrolls sideways there.
    """

    panels: "Drawing | Axes | Sequence[Drawing | Axes]"
    caption: str
    name: str = ""
    label: str = ""
    narrow: "Drawing | Axes | Sequence[Drawing | Axes]" = ()


@dataclass(frozen=True)
class Code:
    """Text to copy as it is."""

    text: str
    language: str = ""


Block = Paragraph | Findings | Table | Figure | Code


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. A section without blocks is left out.

    One that is `folded` shows only its heading until the reader opens it.
    """

    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass(frozen=True)
class Document:
    """A whole report. Its `lead` is the answer, and stands before the list of contents."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    lead: Sequence[Block] = ()
