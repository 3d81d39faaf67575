"""The manual's examples print what it shows, its links lead somewhere, and it builds."""

import re
import subprocess
import sys

import pytest
from page_examples import FIGURES, PAGES, ROOT, pictures, with_real_output
from reference_pages import GENERATED, public_names

STALE = "The manual is out of date; run `make manual`, and read the text around what changes."


def relative(path):
    return path.relative_to(ROOT).as_posix()


def read(path):
    return path.read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"^```.*?^```", "", read(page), flags=re.DOTALL | re.MULTILINE)


def leads_somewhere(link, start):
    """Say whether a link's file exists and has its heading, spelled as code hosts spell anchors."""
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.+)", prose(target), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


@pytest.mark.parametrize("page", PAGES, ids=relative)
def test_examples_print_and_draw_what_the_page_shows(page, tmp_path):
    for framework in re.findall(r"^import (torch|jax|optax)$", read(page), re.MULTILINE):
        pytest.importorskip(framework)
    assert with_real_output(page, tmp_path) == read(page), STALE
    assert [name for name in pictures(page) if not any(tmp_path.rglob(name))] == []


def test_every_picture_is_made_by_an_example():
    made = sorted(name for page in PAGES for name in pictures(page))
    assert made == sorted(path.name for path in FIGURES.iterdir())


@pytest.mark.parametrize("page", GENERATED, ids=relative)
def test_the_reference_is_in_step_with_the_program(page):
    assert GENERATED[page]() == read(page), STALE


def test_links_lead_to_a_file_and_its_heading():
    pages = [*PAGES, ROOT / "CHANGELOG.md", *(ROOT / "reports").glob("*.md")]
    links = [
        (link, one) for one in pages for link in re.findall(r"\]\((?!http)(.+?)\)", prose(one))
    ]
    assert len(links) > 100
    assert [(link, relative(one)) for link, one in links if not leads_somewhere(link, one)] == []


def test_pages_that_the_code_names_exist():
    folders = [ROOT / name for name in ("package", "analyses", "benchmarks")]
    sources = [path for one in folders for path in one.rglob("*") if path.suffix in (".py", ".j2")]
    named = {one for path in sources for one in re.findall(r"docs/[\w/-]+\.md[#\w-]*", read(path))}
    assert [link for link in named if not leads_somewhere(link, ROOT / "README.md")] == []


def test_files_and_classes_that_the_architecture_names_exist():
    package, text = ROOT / "package" / "plateaux", read(ROOT / "docs" / "architecture.md")
    paths = re.findall(r"`([\w/]+(?:/|\.pyi?))`", text)
    assert [
        one for one in paths if not (ROOT / one).exists() and not (package / one).exists()
    ] == []
    source = "".join(map(read, package.rglob("*.py")))
    classes = re.findall(r"`([A-Z][a-z]\w+)`", text)
    assert [name for name in classes if f"class {name}" not in source] == []


def test_the_readme_lists_every_page():
    readme = read(ROOT / "README.md")
    assert [page for page in PAGES[1:] if f"]({relative(page)})" not in readme] == []


def test_the_manual_builds_with_a_page_for_each_name_and_nothing_from_other_hosts(tmp_path):
    pytest.importorskip("sphinx")
    command = [sys.executable, "-m", "sphinx", "-q", "-W", "-c", "docs", ".", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    for name in public_names():
        assert f'id="plateaux.{name}"' in read(tmp_path / "docs/reference/api" / f"{name}.html")
    remote = re.compile(r"<(?:script|link|img)\b[^>]*\b(?:src|href)=.(?:https?:)?//")
    assert [page.name for page in tmp_path.rglob("*.html") if remote.search(read(page))] == []
