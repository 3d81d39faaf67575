"""Run the manual's examples, and put what they print and draw into its pages.

A block marked ``python`` or ``sh`` runs; one marked ``py`` or ``bash`` does not. The blocks of a
page run in order, in a folder that holds only a copy of ``examples/``. A ``text`` block right after
one is what it prints: all of it or, if the last line is "…", the first lines. A picture in
``docs/figures`` is the PNG file of that name that some page's examples save.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from PIL import Image

ROOT = Path(__file__).parents[2]
FIGURES = ROOT / "docs" / "figures"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COLUMNS = 88

_EXAMPLE = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def with_real_output(page: Path, folder: Path) -> str:
    """Run the examples of `page` in `folder`, and return its text with what they printed."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    variables: dict[str, Any] = {}

    def run(example: re.Match[str]) -> str:
        language, code, shown = example.groups()
        printed = _run_python(code, variables) if language == "python" else _run_shell(code)
        if shown is None:
            return example[0]
        return f"```{language}\n{code}```\n\n```text\n{_as_shown(printed, shown)}```\n"

    with contextlib.chdir(folder):
        text = _EXAMPLE.sub(run, page.read_text(encoding="utf-8"))
    plt.close("all")
    return text


def pictures(page: Path) -> list[str]:
    """Return the names of the files in docs/figures that the examples of `page` must make."""
    if page.name == "README.md":  # It borrows the first tutorial's.
        return []
    return re.findall(r"\]\(\.\./figures/(.+?)\)", page.read_text(encoding="utf-8"))


def _run_python(code: str, variables: dict[str, Any]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, variables)
    return printed.getvalue()


def _run_shell(code: str) -> str:
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = subprocess.run(
        ["sh", "-e", "-c", code],
        env=os.environ | {"PATH": path, "PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    if done.returncode:
        raise RuntimeError(f"This example failed:\n{code}\n{done.stdout}")
    return done.stdout


def _as_shown(printed: str, shown: str) -> str:
    """Wrap long lines as a terminal would, and cut the output if the page does."""
    lines = printed.splitlines()
    is_cut = shown.endswith("…\n")
    if is_cut:  # Wrapped lines go on with an indent, so this counts the lines that were printed.
        n_lines = sum(not line.startswith("  ") for line in shown.splitlines()[:-1])
        lines = [*lines[:n_lines], "…"]
    wrapped = (textwrap.fill(line.rstrip(), COLUMNS, subsequent_indent="  ") for line in lines)
    return "\n".join(wrapped) + "\n"


def remake(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        page.write_text(with_real_output(page, Path(folder)), encoding="utf-8")
        for name in pictures(page):
            with Image.open(next(Path(folder).rglob(name))) as picture:
                picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
                    FIGURES / name, optimize=True
                )


if __name__ == "__main__":
    for page in PAGES:
        remake(page)
