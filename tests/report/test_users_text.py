"""Whatever users call their metrics, settings and levels stays text, wherever it is written."""

import html
import io
import re
import shlex
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser

import pytest
import xarray as xr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt  # which Rich brings
from scipy.special import expit

import plateaux as plx
from plateaux import plots
from plateaux.cli.printing import show
from plateaux.formatting import printable
from plateaux.report.document import Code, Document, Findings, Paragraph, Section, Table
from plateaux.report.latex import escaped
from plateaux.report.sections.remaking import remaking
from plateaux.report.writing import write

MARKUP = [
    *"\\`*_{}[]()<>#+-=.!|$&~^%@:;,'\"/ \n\t\r\x00\x1b\x7f\x85\xa0\u2028\u202e",
    *("**", "__", "~~", "---", "```", "1.", "2)", "<b>", "<!--", "&amp;", "&#60;", "[a](b)"),
    *(
        "$x^2$",
        r"\frac",
        r"\end{table}",
        "{{ 1 }}",
        "[bold]",
        ":smile:",
        "\x1b[31m",
        "a",
        "é",
        "学",
    ),
]
texts = st.lists(st.sampled_from(MARKUP) | st.characters(), min_size=1, max_size=6).map("".join)
names = texts.filter(lambda text: printable(text).strip())
slow = settings(max_examples=max(3, settings().max_examples // 12), phases=[Phase.generate])


def plain(text):
    return " ".join(printable(text).split())


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(plain(data))


def shown(text, path):
    """Write `text` in every kind of block, and parse the page as a browser would."""
    table = Table(text, [text, "b"], [[text, text]], text)
    blocks = [Paragraph(text), Paragraph("b", text), Findings([text], text), table]
    write(Document(text, [Section(text, blocks)], text), path, overwrite=True)
    page = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        page = MarkdownIt().enable(["table", "strikethrough"]).render(page)
    return Page(page)


@pytest.mark.parametrize("suffix", ["html", "md"])
@given(text=names)
def test_a_page_has_the_same_elements_whatever_the_text(tmp_path_factory, suffix, text):
    path = tmp_path_factory.getbasetemp() / f"text.{suffix}"
    page, usual = shown(text, path), shown("word", path)
    assert page.tags == usual.tags
    assert page.texts.count(plain(text)) >= usual.texts.count("word")


@given(text=names)
def test_code_stays_in_its_block(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "code.md"
    write(Document("a", [Section("b", [Code(text)])]), path, overwrite=True)
    page = Page(MarkdownIt().render(path.read_text(encoding="utf-8")))
    assert page.tags == ["h1", "h2", "pre", "code", "p"]


@given(texts)
def test_latex_gets_no_command_and_no_active_character(text):
    ours = (
        r"\\ifdefined\\Umathcode .\\else.*?\\fi|\$[^$]+\$|\\text[a-z]+|\\char34|\\(ldots|ss|o)\{\}"
    )
    rest = re.sub(ours + r"|\\[`'^~\"rvc](?=\{)", "", re.sub(r"\\[&%$#_{}]", "", escaped(text)))
    assert rest.isascii() and rest.isprintable() and not set(rest) & set("\\$&%#_^")
    assert rest.count("{") == rest.count("}") and ("~" not in rest or "\xa0" in text)


@given(text=names)
def test_the_terminal_gets_no_control_code_and_no_markup(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.stdout", output := io.StringIO())
        show([text], [Table(text, [text], [[text]], text)], [text])
    lines = output.getvalue().split("\n")
    assert all(line == printable(line) for line in lines)
    assert sum(plain(text) in plain(line) for line in lines) >= 6


@given(title=names, file=st.sampled_from(["a b.csv", "-a.csv", "$(a).csv", "it's.csv"]))
def test_the_command_that_remakes_a_report_has_the_same_arguments(tmp_path_factory, title, file):
    folder = tmp_path_factory.getbasetemp()
    code = remaking(xr.Dataset(), folder / file, folder / "-r.md", {"title": title}).blocks[-1]
    if code.language == "sh":
        _, _, source, _, _, option, typed = shlex.split(code.text)
        assert (option, typed) == ("--title", title) and code.text.isprintable()
        assert source.removeprefix("./") == file and not source.startswith("-")
    else:
        calls = []
        code = code.text.replace("import plateaux as plx\nplx.", "")
        assert printable(code) == code
        eval(code, {"report": lambda *_, **options: calls.append(options)})
        assert calls == [{"title": title}]


def study(metric, setting, levels):
    time = xr.DataArray([[30, 33, 36], [10, 11, 12]], {setting: levels, "seed": [0, 1, 2]})
    step = xr.DataArray(range(60), {"time": range(60)})
    return expit(time - step).rename(metric)


two_names = st.lists(names.filter(lambda name: len(plain(name)) < 20), min_size=2, max_size=2)


@slow
@given(two_names, two_names)
def test_a_figure_shows_labels_as_they_are(variables, levels):
    curves = study(f"m{variables[0]}", f"s{variables[1]}", [f"a{levels[0]}", f"b{levels[1]}"])
    left, right = plots.figure(2, width=12).axes
    times = plx.critical_time(curves, direction="down")
    plots.learning_curves(curves, times, ax=left)
    plots.speedup(plx.compare(times, curves.dims[0]), ax=right)
    plots.save_figure(left, file := io.BytesIO(), format="svg")
    drawn = [
        one.text or "" for one in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")
    ]
    for label in (curves.name, *curves[curves.dims[0]].values):
        assert plain(label) in drawn


@slow
@given(variables=two_names, levels=two_names)
@pytest.mark.filterwarnings("ignore:Some letters")
def test_a_whole_report_takes_any_names(tmp_path_factory, variables, levels):
    curves = study(f"m{variables[0]}", f"s{variables[1]}", [f"a{levels[0]}", f"b{levels[1]}"])
    path = tmp_path_factory.getbasetemp() / "whole.html"
    plx.report(curves, path, direction="down", tables=True, latex=True, overwrite=True)
    lead = plain(html.unescape(path.read_text(encoding="utf-8").split("<li>")[1]))
    assert "× faster" in lead and plain(curves[curves.dims[0]].values[1]) in lead
