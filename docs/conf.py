"""How Sphinx builds the manual; `make docs` runs it from the repository's root.

The pages are ordinary Markdown, so that a code host shows them too. What only Sphinx needs is added
here: the tables of contents, a page for each public name, and links to those pages.
"""

import inspect
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

import plateaux

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS / "tools"))
from reference_pages import api_page, public_names  # noqa: E402

project = html_title = "plateaux"
release = plateaux.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "reports/*.md"]
exclude_patterns = [".*", "build", "package", "tests"]

html_theme = "furo"
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False
html_static_path = ["tools/manual.css"]
html_css_files = ["manual.css"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"  # Unions of array types bury the names, and the text says what goes in.
autodoc_member_order = "bysource"
napoleon_use_param = napoleon_use_rtype = False  # Parameters that share a text stay together.
toc_object_entries_show_parents = "hide"

NAMES = public_names()
CAPTIONS = {
    "docs/tutorials": "Tutorials",
    "docs/how-to": "How to",
    "docs/methods": "Methods",
    "docs/reference": "Reference",
    "docs": "More",
}


def write_api_pages(app: Sphinx) -> None:
    """Write a page for each public name into docs/reference/api, which git ignores."""
    folder = DOCS / "reference" / "api"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    directives = {
        "plots": "automodule:: plateaux.plots",
        "problems": "automodule:: plateaux.problems",
    }
    for name, value in NAMES.items():
        is_class = inspect.isclass(value)
        directives[name] = (
            f"autoclass:: plateaux.{name}" if is_class else f"autofunction:: plateaux.{name}"
        )
        if name in ("Recorder", "problems.Problem"):  # Users call or define no other methods.
            directives[name] += "\n   :members:"
    for name, directive in directives.items():
        page = f"{name}\n{'=' * len(name)}\n\n.. {directive}\n"
        (folder / f"{name}.rst").write_text(page, encoding="utf-8")


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """List the pages in the order of the README's table, and the API in that of its index."""
    if name == "README":
        pages = re.findall(r"^\| \[.+?\]\((.+?)\.md\)", source[0], re.MULTILINE)
        for folder, caption in CAPTIONS.items():
            inside = [page for page in pages if (page.rpartition("/")[0] or "docs") == folder]
            source[0] += _toctree(f":caption: {caption}", *inside)
    elif name == "docs/reference/api":
        names = re.findall(r"^(?:\||##) `(.+?)`", api_page(), re.MULTILINE)
        source[0] += _toctree(*(f"api/{name}" for name in names))
    elif name == "docs/studies":
        source[0] += _toctree(":glob:", "/reports/*")


def _toctree(*lines: str) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", *lines, "```", ""])


def link_public_names(app: Sphinx, doctree: nodes.document) -> None:
    """Make code such as `compare` or `plots.band` a link to that name's page."""
    for code in list(doctree.findall(nodes.literal)):
        text = code.astext().removeprefix("plx.").removeprefix("plateaux.")
        name = text if text in NAMES or text in ("plots", "problems") else f"problems.{text}"
        is_public = name == text or (name in NAMES and text[0].isupper())
        if is_public and not isinstance(code.parent, nodes.reference | pending_xref):
            link = pending_xref("", refdomain="py", reftype="obj", reftarget=f"plateaux.{name}")
            code.replace_self(link)
            link += code


def link_pages(app: Sphinx, kind: str, name: str, value: Any, _: Any, lines: list[str]) -> None:
    """Make a page that a docstring names by its path a link."""
    lines[:] = [re.sub(r"`*(docs/[\w/-]+)\.md`*", r":doc:`/\1`", line) for line in lines]


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_api_pages)
    app.connect("source-read", add_contents)
    app.connect("doctree-read", link_public_names)
    app.connect("autodoc-process-docstring", link_pages)
