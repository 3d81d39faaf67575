"""Whole reports, on each kind of data."""

import base64
import html
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit

import plateaux as plx
from plateaux import cli, pieces
from plateaux.report import trained, writing
from plateaux.report.document import Code, Figure, Findings, Table
from plateaux.variables import provenance

NAMES = ["<img src=x onerror=alert(1)>", "$a$ and $\\b$", "_hidden & *bold*"]


def logs(centres, seeds=8, tops=None):
    """Accuracies that rise around each condition's centre, a little later for each seed."""
    step = np.arange(10, 1510, 10)
    tables = [
        pd.DataFrame({"name": name, "seed": seed, "step": step}).assign(
            acc=(tops or {}).get(name, 1) * expit((step - centre * (1 + seed / 50)) / 15)
        )
        for name, centre in centres.items()
        for seed in range(seeds)
    ]
    return pd.concat(tables)


@pytest.fixture
def compose(monkeypatch, tmp_path):
    """Return a report's blocks by section, without the cost of rendering them."""
    monkeypatch.setattr(writing, "write", lambda document, *_, **__: document)

    def composed(data, **options):
        document = plx.report(data, tmp_path / "report.html", **options)
        sections = {section.title: section.blocks for section in document.sections}
        return {"": document.lead} | {title: one for title, one in sections.items() if one}

    return composed


def said(sections):
    return " ".join(s for block in blocks(sections, Findings) for s in block.sentences)


def blocks(sections, kind):
    return [block for part in sections.values() for block in part if isinstance(block, kind)]


def table(sections, name):
    return next(block for block in blocks(sections, Table) if block.name == name)


@pytest.fixture(scope="module")
def tent():
    record = ["weights", "direction_cosine"]
    return plx.simulate(seeds=6, steps=70_000, window=[500, 1000], record=record)


def test_each_recorded_measure_gets_its_section(compose, tent):
    sections = compose(tent)
    assert list(sections) == [
        "",
        "Further findings",
        "Coherence",
        "Summary",
        "Every run",
        "Step size and displacement",
        "Direction cosines",
        "One run, up close",
        "Curvature through training",
        "Are the runs at a minimum?",
        "Methods",
        "Settings",
        "How to remake this report",
    ]
    peak = plx.coherence_peak(tent)["peak_coherence"].median("seed")
    np.testing.assert_allclose(table(sections, "coherence").data["peak"], peak)
    moved, longer = map(float, re.findall(r"(?:move|steps) ([\d.]+)×", said(sections)))
    assert moved > 4
    assert longer < 1


def test_the_study_in_a_report_makes_its_runs_again(compose, tent, tmp_path):
    study = blocks(compose(tent[["loss", "coherence"]]), Code)[0]
    (tmp_path / "study.toml").write_text(study.text)
    xr.testing.assert_equal(plx.simulate(**plx.read_study(tmp_path / "study.toml")), tent)


def test_a_file_read_in_small_pieces_gives_the_same_report(compose, tent, tmp_path, monkeypatch):
    runs = tent[["loss", "step_size", "coherence"]]
    plx.save(runs, tmp_path / "runs.nc")
    whole = compose(runs)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 10_000)
    lazy = compose(tmp_path / "runs.nc")
    assert blocks(lazy, Findings) == blocks(whole, Findings)
    assert str(tmp_path) not in str(blocks(lazy, Code))


def test_runs_that_did_not_learn_are_named(compose):
    runs = plx.simulate(seeds=[3, 7], steps=3000, learning_rate=[0.05, 3.0])
    sections = compose(runs[["loss"]])
    assert "None of the 4 runs learned; 2 had not by step 3,000; 2 diverged." in said(sections)
    assert [row[:4] for row in table(sections, "unlearned").rows] == [
        ["0.05", "not by the end", "2", "3, 7"],
        ["3", "diverged", "2", "3, 7"],
    ]


def test_the_reader_is_told_of_a_collapsed_orbit(compose):
    with pytest.warns(UserWarning, match="collapses"):
        runs = plx.simulate(seeds=1, steps=2000, r=0.9)
    assert "the orbit collapses to a point" in said(compose(runs[["loss"]]))


def test_pattern_runs_get_their_hessians_at_several_tolerances(compose):
    runs = plx.simulate_patterns("xor", seeds=20, hidden_size=[2, 4])
    sections, spectra = compose(runs), plx.hessian(runs)
    ratio = (spectra["min_eigenvalue"] / spectra["max_eigenvalue"]).where(runs["converged"])
    assert f"In {int((ratio < -1e-8).sum())} of {int(ratio.count())} converged" in said(sections)
    shares = table(sections, "tolerance").data["negative_eigenvalue_rate"]
    expected = (ratio < -shares["relative_tolerance"]).sum("seed") / ratio.count("seed")
    np.testing.assert_allclose(shares, expected.transpose(*shares.dims))
    assert "a lesion multiplies the loss by" in said(compose(plx.lesion(runs)))


def test_a_report_says_when_it_took_only_some_hessians(compose, monkeypatch):
    monkeypatch.setattr(trained, "_MOST_NETWORKS", 3)
    sections = compose(plx.simulate_patterns("xor", seeds=8, hidden_size=4))
    assert "Hessians were taken for the first 3 of 8 seeds." in said(sections)


def test_a_conclusion_that_holds_at_every_threshold(compose):
    sections = compose(logs({"a": 600, "b": 300}), threshold=0.95)
    assert "from 0.5 to 0.99, all 16 runs would count" in said(sections)
    assert "Every verdict against name = a stays the same." in said(sections)
    assert table(sections, "thresholds").rows[0][:3] == ["a", "8", "645"]


def test_a_conclusion_that_turns_with_the_threshold(compose):
    sections = compose(logs({"a": 600, "b": 300}, tops={"b": 0.96}), threshold=0.95)
    assert "changes in the one comparison, at 0.975 and 0.99, and is reversed in 1" in said(
        sections
    )


def test_sixty_conditions_take_few_sentences_and_panels(compose):
    labels = {"width": np.arange(1, 21), "method": list("abc"), "seed": np.arange(4)}
    times = xr.DataArray(np.random.default_rng(0).uniform(100, 900, (20, 3, 4)), labels)
    sections = compose(times)
    assert sum(len(block.sentences) for block in blocks(sections, Findings)) <= 8
    assert len(blocks(sections, Figure)) <= 3
    assert len(table(sections, "summary").rows) == 60


def test_a_random_search_is_tabulated_by_its_settings(compose):
    rng = np.random.default_rng(0)
    settings = {name: ("condition", rng.uniform(0.1, 1, 12)) for name in ("lr", "decay")}
    time = xr.DataArray(rng.lognormal(7, 0.1, (12, 1)), settings, ("condition", "seed"))
    sections = compose((time / time["lr"]).assign_coords(condition=list("abcdefghijkl")))
    summary = table(sections, "summary")
    assert summary.header[:2] == ["lr", "decay"]
    assert summary.rows[0][0] == f"{float(time['lr'][0]):.4g}"
    assert [one.name for one in blocks(sections, Figure)][:2] == ["answer", "phase-diagram"]


def test_the_call_is_shown_for_data_in_memory(compose):
    times = plx.event_times({"a": [1, 2], "b": [3, 4]})
    call = blocks(compose(times, baseline="b"), Code)[-1]
    assert call.text.endswith('plx.report(data, "report.html", baseline="b")')


@pytest.mark.parametrize(
    ("source", "shown"),
    [("logs", "logs"), ("logs/*.csv", "'*.csv'"), ("log?/a.csv", "'log?/a.csv'")],
)
def test_the_command_names_none_of_the_authors_folders(compose, tmp_path, source, shown):
    (tmp_path / "logs").mkdir()
    log = logs({"a": 300}, seeds=1).assign(output_dir=str(tmp_path / "out"))
    log.to_csv(tmp_path / "logs/a.csv", index=False)
    pattern = str(tmp_path / "logs/{arm}.csv")
    sections = compose(tmp_path / source, pattern=pattern, threshold=0.5, sustained=True)
    assert blocks(sections, Code)[-1].text == (
        f"plateaux report {shown} -o report.html --threshold 0.5 --sustained end "
        "--pattern '{arm}.csv'"
    )
    assert tmp_path.name not in str([one.rows for one in blocks(sections, Table)])


def test_the_commands_for_a_simulation_work_as_pasted(compose, tmp_path, monkeypatch):
    runs = plx.simulate(seeds=2, steps=2000, input_type=["tent", "uniform"])
    plx.save(runs, tmp_path / "my runs.nc")
    first = compose(tmp_path / "my runs.nc", by="Input Type", baseline="tent", tables=True)
    study, commands = blocks(first, Code)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.undo()
    monkeypatch.chdir(elsewhere)
    (elsewhere / "study.toml").write_text(study.text)
    for line in commands.text.splitlines():
        cli.app(shlex.split(line)[1:], standalone_mode=False)
    xr.testing.assert_identical(plx.load("my runs.nc"), runs)
    assert commands.text in html.unescape((elsewhere / "report.html").read_text("utf-8"))


def test_a_bad_path_is_refused_before_the_data_is_read(tmp_path):
    with pytest.raises(ValueError, match=r"\.html or \.md"):
        plx.report(tmp_path / "absent.nc", tmp_path / "report.pdf")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    logs(dict(zip(NAMES, [300, 500, 700], strict=True))).to_csv(tmp_path / "log.csv", index=False)
    path = plx.report(tmp_path / "log.csv", tmp_path / "report.html", title=NAMES[0])
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests, complaints = browser.new_page(offline=True), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert not complaints
        assert page.title() == page.inner_text("h1") == NAMES[0]
        assert set(NAMES) <= set(page.locator("td").all_text_contents())
        images = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.src])")
        assert all(width > 0 for width, _ in images)
        drawn = html.unescape(base64.b64decode(images[0][1].split(",")[1]).decode())
        assert all(name in drawn for name in NAMES[1:])
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        page.reload()  # After a resize, the figure for phones would take a while to appear.
        first = page.evaluate("[document.images[0].width, document.images[0].currentSrc]")
        points = re.search(rb'width="([\d.]+)pt"', base64.b64decode(first[1].split(",")[1]))[1]
        assert 9 * first[0] / float(points) > 10.5  # the pixels of 9-point text on a phone
        browser.close()


def test_keys_among_logged_settings_stay_out_of_the_page(compose):
    settings = provenance("read_logs", {"WANDB_API_KEY": "abc", "data": "/home/ann/mnist"})
    rows = table(compose(plx.event_times([1, 2]).assign_attrs(settings)), "settings").rows
    assert rows[1:] == [["data", "mnist"]]


def test_a_threshold_on_runs_that_all_diverge_at_once(compose):
    runs = plx.simulate(seeds=2, steps=2000, learning_rate=30.0)
    assert "2 diverged" in said(compose(runs[["loss"]], threshold=0.01))


def test_order_alone_has_a_figure(compose):
    times = plx.event_times({"tent": [1, 2, 3], "shuffled": [4, 5, 6], "uniform": [7, 8, 9]})
    figures = blocks(compose(times.rename(condition="input_type")), Figure)
    assert figures[-1].caption.startswith("Order alone")
    assert figures[-1].panels.get_xlabel() == "speed-up over shuffled"


def test_a_measure_of_some_weights_says_which(compose):
    runs = plx.simulate(seeds=2, steps=70_000, weight_group=["layer2", "layer1"])
    assert "the peak of the coherence (layer2) stands" in said(compose(runs))


def test_a_log_shows_its_training_curve_and_every_other_measure(compose):
    frame = logs({"a": 600}, seeds=3).rename(columns={"acc": "test_acc"})
    frame = frame.assign(train_acc=expit(frame["step"] / 10 - 9), norm=frame["step"] ** 0.5)
    figures = {one.name: one.panels for one in blocks(compose(frame), Figure)}
    assert "train_acc" in [text.get_text() for text in figures["curves"].figure.legends[0].texts]
    assert [ax.get_ylabel() for ax in figures["measures"].figure.axes] == ["norm"]


def test_a_log_by_epoch_never_speaks_of_steps(tmp_path):
    frame = logs({"a": 600, "b": 300}, seeds=3).rename(columns={"step": "epoch"})
    plx.report(frame, tmp_path / "page.md", figures="svg")
    for path in (tmp_path / "page.md", *tmp_path.glob("*/*.svg")):
        assert "epoch" in (text := path.read_text(encoding="utf-8")) and "step" not in text


def test_a_list_of_thresholds_is_refused(compose):
    with pytest.raises(TypeError, match="threshold must be a number"):
        compose(logs({"a": 300}), threshold=[0.5, 0.9])


def test_a_verdict_that_is_lost_at_some_threshold_is_not_reversed(compose):
    sections = compose(logs({"a": 600, "b": 300}, tops={"a": 0.96, "b": 0.96}), threshold=0.95)
    assert "at 0.975 and 0.99, and is never reversed" in said(sections)
