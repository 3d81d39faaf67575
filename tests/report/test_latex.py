import shutil
import subprocess

import pytest
import xarray as xr

import plateaux as plx
from plateaux.report.document import Code, Document, Paragraph, Section, Table
from plateaux.report.writing import write

ODD = ["50% & $x_1^2$ #3", r"\end{table} {~}", '[a] *b* <c> |d| -- "e"', "(λ = 2×, café, 学)"]

needs_tex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("kpsewhich"))
    or not subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).stdout,
    reason="needs pdfLaTeX with booktabs",
)


def compiled(folder):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "report.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    return done.stdout


def test_each_table_is_a_booktabs_file_with_users_text_escaped(tmp_path):
    times = plx.event_times({"a_1": [400, 520, 610], "b&c": [100, 130, 150]})
    plx.report(times, tmp_path / "page.html", latex=True)
    text = (tmp_path / "page_files/summary.tex").read_text(encoding="utf-8")
    assert all(rule in text for rule in (r"\toprule", r"\midrule", r"\bottomrule"))
    assert r"a\_1 & 3 & " in text and r"100\%" in text and r"b\&c & 3" in text
    whole = (tmp_path / "page_files/report.tex").read_text(encoding="utf-8")
    assert r"\input{summary}" in whole and "(Kaplan and Meier 1958)" in whole
    assert "Nonparametric estimation from incomplete" in whole and "Gupta" not in whole


@needs_tex
def test_a_report_compiles_with_its_figures(tmp_path):
    labels = {"opt_name": ODD[:3], "lr": [1e-5, 1e-4, 1e-3], "seed": range(3)}
    time = xr.DataArray([[[90, 100, 115]] * 3] * 3, labels)
    time = time * xr.DataArray([1, 2, 4], dims="opt_name") / time["lr"] ** 0.5
    plx.report(time, tmp_path / "page.html", latex=True, figures="pdf", title=ODD[3])
    log = compiled(tmp_path / "page_files")
    assert "answer.pdf" in log.replace("\n", "") and "Float too large" not in log


@needs_tex
def test_any_text_is_printed_as_it_is_and_no_table_leaves_the_page(tmp_path):
    odd = Table("Odd", ODD[::-1], [[text] * 4 for text in ODD])
    long = Table("Long", ["n", "words"], [[str(n), "word"] for n in range(200)])
    blocks = [*(Paragraph(text, text) for text in ODD), Code("\n".join(ODD)), odd, long]
    write(Document(ODD[0], [Section(ODD[1], blocks)]), tmp_path / "page.md", latex=True)
    log = compiled(tmp_path / "page_files")
    assert "Overfull" not in log and "Float too large" not in log
    if shutil.which("pdftotext"):
        command = ["pdftotext", tmp_path / "page_files/report.pdf", "-"]
        text = subprocess.run(command, capture_output=True, encoding="utf-8").stdout
        assert all(part in text for part in ("50% & $x", "\\end{table}", "[a] *b* <c> |d| --"))
