import re

import pytest

import plateaux as plx
from plateaux.studies import design
from plateaux.studies.evidence import Evidence
from plateaux.studies.findings import findings
from plateaux.studies.reproduction import reproduce


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return reproduce(tmp_path_factory.mktemp("papers") / "új" / "out", seeds=1, markdown=True)


def test_the_page_opens_with_a_picture_and_claims_that_one_seed_leaves_open(page):
    text = page.read_text(encoding="utf-8")
    assert text.index("![") < text.index("state 21 claims") < text.index("|")
    assert "0 supported, 0 not supported, 21 inconclusive" in text
    assert not re.search(r"\bnan\b", text)


def test_the_page_has_every_figure_of_both_papers(page):
    text = page.read_text(encoding="utf-8")
    assert re.findall(r"^\*\*\w+’s Figure (\d)\.", text, re.MULTILINE) == list("12345678923")
    assert all((page.parent / path).is_file() for path in re.findall(r"\]\((.+)\)", text))


def test_finished_files_are_reused_and_other_runs_are_not_replaced(page):
    def written():
        return {path.stem: path.stat().st_mtime_ns for path in page.parent.glob("*.nc")}

    before = written()
    assert set(dict(design.run_all(page.parent, 1))) == set(before)
    with pytest.raises(FileExistsError, match="overwrite"):
        reproduce(page.parent, seeds=2)
    assert written() == before
    assert plx.load(page.parent / "xor.nc").sizes["seed"] == 4


def test_four_seeds_decide_nothing_about_the_first_paper(tmp_path):
    evidence = Evidence(design.run_all(tmp_path, 4))
    assert {claim.verdict for claim in evidence.first_paper} == {"inconclusive"}
    assert not any("mostly" in sentence for sentence in findings(evidence))


def test_the_default_is_at_least_the_papers_size():
    seeds = {name: given["seeds"] for name, (_, given) in design.simulations(design.SEEDS).items()}
    assert seeds.pop("xor") == 1000
    assert set(seeds.values()) == {256, 64}


@pytest.mark.parametrize("seeds", [0, -1, 2.5, "many", [1, 2], 10**6])
def test_bad_seeds_are_refused_before_anything_is_written(tmp_path, seeds):
    with pytest.raises((ValueError, TypeError), match="seeds"):
        reproduce(tmp_path / "out", seeds=seeds)
    assert not (tmp_path / "out").exists()


def test_a_file_is_no_directory(tmp_path):
    (path := tmp_path / "out.html").write_text("mine")
    with pytest.raises(NotADirectoryError, match="folder"):
        reproduce(path)
    assert path.read_text() == "mine"
