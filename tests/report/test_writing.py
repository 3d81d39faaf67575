import html
import itertools
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure as Drawing

import plateaux as plx
from plateaux.report.document import (
    Code,
    Document,
    Figure,
    Findings,
    Paragraph,
    Section,
    Table,
    Verdict,
)
from plateaux.report.writing import write

MARKUP = "<b>x</b> *y* _z_ `c` [a](b) | $m$ &amp; {{ 7 }} \\"


def drawing():
    figure = Drawing((2, 1))
    figure.subplots().plot([1, 2])
    return figure


def document(*blocks):
    return Document("Title", [Section("Empty", []), Section("Results", blocks)])


def marked_up():
    table = Table(MARKUP, [MARKUP, "b"], [[MARKUP, Verdict(MARKUP, "yes")]], MARKUP)
    blocks = [Paragraph(MARKUP, MARKUP), Findings([MARKUP]), table, Code(MARKUP)]
    return Document(MARKUP, [Section(MARKUP, [*blocks, Figure(drawing(), MARKUP)])], MARKUP)


def test_text_stays_text_in_html(tmp_path):
    page = write(marked_up(), tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<b>x" not in page
    assert html.unescape(re.sub("<[^>]*>", "", page)).count(MARKUP) == 14


def test_text_stays_text_in_markdown(tmp_path):
    from markdown_it import MarkdownIt  # Rich depends on it.

    text = write(marked_up(), tmp_path / "page.md").read_text(encoding="utf-8")
    page = MarkdownIt().enable("table").render(text)
    assert html.unescape(re.sub("<[^>]*>", "", page)).count(MARKUP) == 13
    assert page.count("<td>") == 2


def test_code_cannot_leave_its_fence(tmp_path):
    text = write(document(Code("```\n# out")), tmp_path / "page.md").read_text()
    assert "````\n```\n# out\n````" in text


def test_html_is_one_file_and_the_same_each_time(tmp_path):
    pages = [
        write(document(Figure(drawing(), "A")), tmp_path / "page.html").read_bytes() for _ in "12"
    ]
    assert pages[0] == pages[1]
    assert b"Empty" not in pages[0]
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


def test_markdown_links_to_its_figures(tmp_path):
    blocks = Figure([drawing(), drawing()], "A", "curves"), Figure(drawing(), "B", label="Fig. 9")
    text = write(document(*blocks), tmp_path / "my café.md").read_text(encoding="utf-8")
    assert re.findall(r"!\[(.*)\]\(my%20caf%C3%A9_files/(.*)\)", text) == [
        ("Figure 1", "curves-1.png"),
        ("Figure 1", "curves-2.png"),
        ("Fig. 9", "fig-9.png"),
    ]
    assert (tmp_path / "my café_files/fig-9.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("kind", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89P")]
)
def test_figures_are_saved_on_request(tmp_path, kind, start):
    write(document(Figure(drawing(), "A", "../up")), tmp_path / "page.html", figures=kind)
    assert (tmp_path / f"page_files/up.{kind}").read_bytes().startswith(start)


def test_tables_are_saved_as_their_numbers_or_else_their_cells(tmp_path):
    numbers = Table("Times", ["t"], [["0.333"]], data=pd.DataFrame({"t": [1 / 3]}))
    words = Table("Times", ["run", "verdict"], [["=1+1", Verdict("faster")]])
    write(document(numbers, words), tmp_path / "page.html", tables=True)
    assert float((tmp_path / "page_files/times.csv").read_text().split()[1]) == 1 / 3
    assert (tmp_path / "page_files/times-2.csv").read_text().split()[1] == "'=1+1,faster"


def test_a_failure_leaves_the_old_report(tmp_path):
    path = write(document(), tmp_path / "page.html")
    old = path.read_bytes()
    broken = drawing()
    broken.suptitle(r"$\unknown$")
    with pytest.raises(ValueError, match="unknown"):
        write(document(Figure(broken, "A")), path)
    assert path.read_bytes() == old


@pytest.mark.parametrize("name", ["README.md", "index.html"])
def test_only_a_report_is_replaced_unasked(tmp_path, name):
    (path := tmp_path / name).write_text("Made with plateaux 1.0. And much else.")
    with pytest.raises(FileExistsError, match="overwrite"):
        write(document(), path)
    assert path.read_text().endswith("else.")
    write(document(), path, overwrite=True)
    assert "Newer" in write(document(Paragraph("Newer")), path).read_text(encoding="utf-8")


def test_files_in_the_folder_of_no_report_are_kept(tmp_path):
    (tmp_path / "page_files").mkdir()
    (mine := tmp_path / "page_files/times.csv").write_text("mine")
    with pytest.raises(FileExistsError, match=r"times\.csv"):
        write(document(Table("Times", ["t"], [["1"]])), tmp_path / "page.md", tables=True)
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "figures", "message"),
    [("runs.nc", None, r"\.html or \.md"), ("page.html", "jpeg", "choose one of")],
)
def test_unknown_formats_are_refused(tmp_path, name, figures, message):
    with pytest.raises(ValueError, match=message):
        write(document(), tmp_path / name, figures)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["page.md", "page.html"])
def test_an_edited_report_is_replaced_only_when_asked(tmp_path, name):
    path = write(document(Paragraph("Ours")), tmp_path / name)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as Git may check it out
    write(document(Paragraph("Ours")), path)
    path.write_bytes(edited := path.read_bytes().replace(b"Ours", b"Mine"))
    with pytest.raises(FileExistsError, match="was edited"):
        write(document(), path)
    assert path.read_bytes() == edited
    assert b"Mine" not in write(document(), path, overwrite=True).read_bytes()


def test_text_added_at_the_end_counts_as_an_edit(tmp_path):
    path = write(document(Paragraph("Ours")), tmp_path / "page.md")
    path.write_bytes(path.read_bytes() + b"Mine\n")
    with pytest.raises(FileExistsError, match="was edited"):
        write(document(), path)


def two_tables(cell):
    return document(*(Table(title, ["t"], [[cell]]) for title in "AB"))


@pytest.mark.parametrize("step", ["write_bytes", "replace"])
@pytest.mark.parametrize("successes", range(3))
def test_a_failure_half_way_leaves_the_old_set_whole(tmp_path, monkeypatch, step, successes):
    write(two_tables("old"), tmp_path / "page.html", tables=True)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    calls, real = itertools.count(), getattr(Path, step)

    def failing(*arguments):
        if next(calls) == successes:
            raise OSError("the disk is full")
        return real(*arguments)

    monkeypatch.setattr(Path, step, failing)
    with pytest.raises(OSError, match="full"):
        write(two_tables("new"), tmp_path / "page.html", tables=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs a POSIX system")
@pytest.mark.parametrize("successes", [0, 2])
def test_a_first_report_that_was_killed_can_be_made_again(tmp_path, successes):
    script = f"""
import itertools, os, pathlib, sys
from plateaux.report.document import Document, Section, Table
from plateaux.report.writing import write
calls, real = itertools.count(), pathlib.Path.replace
pathlib.Path.replace = lambda *a: os._exit(9) if next(calls) == {successes} else real(*a)
tables = [Table(title, ["t"], [["1"]]) for title in "AB"]
write(Document("T", [Section("S", tables)]), sys.argv[1], tables=True)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "page.md"]).returncode == 9
    write(two_tables("new"), tmp_path / "page.md", tables=True)
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == ["a.csv", "b.csv", "page.md"]


def test_reports_in_threads_are_the_same_and_leave_matplotlib_alone(tmp_path):
    times = plx.event_times({"sgd": [400, 520, 610, 700], "adam": [100, 130, 150, 175]})
    before = dict(matplotlib.rcParams)

    def page(number):
        (folder := tmp_path / str(number)).mkdir()
        return plx.report(times, folder / "page.html").read_bytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(page, range(4))) == {page(4)}
    assert dict(matplotlib.rcParams) == before


def test_the_manuals_spelling_works_after_a_bare_import():
    names = "plateaux.report.writing.write, plateaux.analysis.wording.describe"
    script = f"import plateaux; {names}"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_letters_that_no_font_has_give_one_warning(tmp_path):
    times = plx.event_times({"\U00010300\U00010301\U00013000": [1, 2, 3], "b": [5, 6, 7]})
    with pytest.warns(UserWarning, match="in no installed font") as caught:
        plx.report(times, tmp_path / "page.md", figures="pdf")
    assert len(caught) == 1
