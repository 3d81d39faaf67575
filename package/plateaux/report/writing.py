"""Write a document as one HTML file or as Markdown, and its figures and tables as files."""

import base64
import html
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import jinja2
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing
from PIL import Image

from plateaux._version import __version__
from plateaux.analysis.wording import Estimate
from plateaux.formatting import printable
from plateaux.io.atomic import PathLike, replace_together, with_home, writable
from plateaux.io.locking import claimed
from plateaux.io.tidy import write_csv_to
from plateaux.plots import save_figure, theme
from plateaux.plots._saving import one_warning_of_letters
from plateaux.report.document import Block, Document, Figure, Section, Table, Verdict
from plateaux.report.latex import escaped, latex_table
from plateaux.report.ownership import is_report, refuse_to_lose, sealed

__all__ = ["check_output", "write"]

FIGURE_FORMATS = ("pdf", "svg", "png")
_TEMPLATES = {".html": "page.html", ".htm": "page.html", ".md": "page.md"}
_MARKS = {"yes": "✓", "no": "✗", "open": "?"}
# An underscore inside a word is no emphasis, and stays readable in the source.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|$&~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")


class Page(type(Path())):  # type: ignore[misc]
    """The path of a report, which a notebook shows as the page itself."""

    def _repr_html_(self) -> str | None:
        if _TEMPLATES.get(self.suffix.lower()) != "page.html" or not is_report(self):
            return None
        page = html.escape(self.read_text(encoding="utf-8"))
        style = "width: 100%; height: 46rem; border: 1px solid #d8dde5"
        return f'<iframe sandbox title="report" style="{style}" srcdoc="{page}"></iframe>'


@dataclass
class _Placed:
    """A block with its number and the names of its files."""

    block: Block
    label: str = ""
    name: str = ""
    panels: dict[str, Drawing] = field(default_factory=dict)
    narrow: dict[str, Drawing] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return type(self.block).__name__.lower()


class _PlacedSection(NamedTuple):
    title: str
    anchor: str
    folded: bool
    items: list[_Placed]


def write(
    document: Document,
    path: PathLike,
    figures: str | None = None,
    tables: bool = False,
    overwrite: bool = False,
    *,
    latex: bool = False,
) -> Path:
    """Write `document`, and return its path. A failure leaves an older report whole.

    Parameters
    ----------
    document
        What to write.
    path
        ``NAME.html`` gives one file that needs no network. ``NAME.md`` gives Markdown, with small
        figures in the folder ``NAME_files``.
    figures
        ``"pdf"``, ``"svg"`` or ``"png"``: also save every figure in ``NAME_files``.
    tables
        Whether to save every table there too, as CSV.
    overwrite
        Replace files that are not those of an older report, or that were edited.
    latex
        Whether to save there each table as LaTeX, and the whole document as ``report.tex``, which
        includes the figures if those are saved as PDF or PNG.

    Examples
    --------
    >>> from plateaux.report.document import Document, Paragraph, Section
    >>> from plateaux.report.writing import write
    >>> document = Document("Notes", [Section("Runs", [Paragraph("*Not* markup.")])])
    >>> path = write(document, "notes.md")
    >>> print(path.read_text().splitlines()[4])
    \\*Not\\* markup.
    """
    with claimed(path), theme(), one_warning_of_letters():
        path = check_output(path, figures, overwrite)
        folder = path.with_name(f"{path.stem}_files")
        page, files = _render(document, path, folder, figures, tables, latex)
        is_ours = any(is_report(path.with_suffix(end)) for end in (path.suffix, *_TEMPLATES))
        if not (overwrite or is_ours):
            for file in files:
                refuse_to_lose(file)
        if files:
            folder.mkdir(exist_ok=True)
        # The page first: it is what shows, after a kill, that the files beside it are ours.
        replace_together({path: sealed(page)} | files)
    return Page(path)


def _render(
    document: Document, path: Path, folder: Path, figures: str | None, tables: bool, latex: bool
) -> tuple[bytes, dict[Path, bytes]]:
    """Return the page, and the files that go into its folder."""
    template = _TEMPLATES[path.suffix.lower()]
    lead, *sections = _place(document)
    placed = [item for section in (lead, *sections) for item in section.items]
    panels = {name: panel for item in placed for name, panel in item.panels.items()}

    files = {f"{name}.{figures}": _image(one, figures) for name, one in panels.items() if figures}
    parts = {"document": document, "lead": lead, "sections": sections, "version": __version__}
    if template == "page.md":
        files = {f"{name}.png": _small_png(one) for name, one in panels.items()} | files
        sources = {name: quote(f"{folder.name}/{name}.png") for name in panels}
    else:
        drawn = {name: files.get(f"{name}.svg") or _image(panels[name], "svg") for name in panels}
        sources = {name: _data_address(svg) for name, svg in drawn.items()}
    text = _environment().get_template(template).render(parts, sources=sources)

    for item in placed:
        if tables and isinstance(table := item.block, Table):
            write_csv_to(sheet := io.BytesIO(), _cells(table) if table.data is None else table.data)
            files[f"{item.name}.csv"] = sheet.getvalue()
        if latex and isinstance(table := item.block, Table):
            files[f"{item.name}.tex"] = latex_table(table, item.name).encode()
    if latex:
        whole = _environment().get_template("page.tex")
        files["report.tex"] = whole.render(parts, figures=figures).encode()
    return text.encode(errors="replace"), {folder / name: files[name] for name in files}


def check_output(path: PathLike, figures: str | None = None, overwrite: bool = False) -> Path:
    """Say, before any long work, why a report could not be written to `path`."""
    writable(path)
    path = with_home(path)
    if path.suffix.lower() not in _TEMPLATES:
        raise ValueError(f"A report is HTML or Markdown; end {path.name!r} with .html or .md.")
    if figures is not None and figures not in FIGURE_FORMATS:
        raise ValueError(f"figures={figures!r} is unknown; choose one of {list(FIGURE_FORMATS)}.")
    if not overwrite:
        refuse_to_lose(path)
    return path


def _place(document: Document) -> list[_PlacedSection]:
    """Return the lead, and each section that has blocks."""
    numbers: Counter[str] = Counter()
    names = {"report"}
    anchors: set[str] = set()

    def place(block: Block) -> _Placed:
        if not isinstance(block, Figure | Table):
            return _Placed(block)
        kind = type(block).__name__
        label = block.label if isinstance(block, Figure) else ""
        if not label and (isinstance(block, Figure) or block.title):
            numbers[kind] += 1
            label = f"{kind} {numbers[kind]}"
        if isinstance(block, Table):
            return _Placed(block, label, _unique(block.name or block.title or kind, names))
        drawings = _drawings(block.panels)
        stem = block.name or label
        stems = [f"{stem}-{i + 1}" for i in range(len(drawings))] if len(drawings) > 1 else [stem]
        files = [_unique(name, names) for name in stems]
        panels = dict(zip(files, drawings, strict=True))
        narrow = dict(zip(files, _drawings(block.narrow), strict=False))
        return _Placed(block, label, panels=panels, narrow=narrow)

    sections = [Section("", document.lead), *(one for one in document.sections if one.blocks)]
    return [
        _PlacedSection(
            one.title, _unique(one.title, anchors), one.folded, [*map(place, one.blocks)]
        )
        for one in sections
    ]


def _unique(text: str, taken: set[str]) -> str:
    """Make of any text a new name that is safe for a file or an anchor."""
    name = stem = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:60].strip("-") or "part"
    copies = 1
    while name in taken:
        copies += 1
        name = f"{stem}-{copies}"
    taken.add(name)
    return name


def _cells(table: Table) -> pd.DataFrame:
    return pd.DataFrame([list(map(str, row)) for row in table.rows], columns=list(table.header))


def _drawings(panels: Drawing | Axes | Sequence[Drawing | Axes]) -> list[Drawing]:
    """Return the whole figure of each panel."""
    panels = [panels] if isinstance(panels, Drawing | Axes) else panels
    return [one.figure.figure if isinstance(one, Axes) else one for one in panels]


def _image(drawing: Drawing, kind: str, dpi: int = 200) -> bytes:
    save_figure(drawing, file := io.BytesIO(), format=kind, dpi=dpi)
    return file.getvalue()


def _small_png(drawing: Drawing) -> bytes:
    """Render with a palette, which takes a third of the bytes."""
    image = Image.open(io.BytesIO(_image(drawing, "png", dpi=100))).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(file := io.BytesIO(), "png", optimize=True)
    return file.getvalue()


def _data_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _markdown(text: object) -> str:
    plain = _MARKDOWN.sub(r"\\\g<0>", " ".join(printable(text).split()))
    return re.sub(r"^(\d+)([.)](?: |$))", r"\1\\\2", plain)  # which would start a numbered list


def _fence(code: str) -> str:
    return "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", code))])


def _estimate_and_interval(cell: object) -> tuple[str, str]:
    return (cell.value, cell.interval) if isinstance(cell, Estimate) else (str(cell), "")


def _is_prose(table: Table) -> bool:
    """Tell tables of sentences, which a phone shows as cards, from tables of numbers."""
    cells = (_estimate_and_interval(cell)[0] for row in table.rows for cell in row)
    return len(table.header) > 2 and any(len(cell) > 60 for cell in cells)


def _is_wide(table: Table) -> bool:
    """Say whether a row fits the page only with its intervals on a line of their own."""
    columns = zip(table.header, *table.rows, strict=True)
    return sum(max(len(str(cell)) for cell in column) + 3 for column in columns) > 105


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "md": _markdown,
        "tex": escaped,
        "fence": _fence,
        "embedded": lambda drawing: _data_address(_image(drawing, "svg")),
        "estimate_and_interval": _estimate_and_interval,
        "mark": lambda verdict: _MARKS[verdict.tone],
        "inches": lambda panel: panel.get_size_inches().round(2).tolist(),
    }
    environment.tests |= {
        "verdict": lambda cell: isinstance(cell, Verdict),
        "prose": _is_prose,
        "wide": _is_wide,
    }
    return environment
