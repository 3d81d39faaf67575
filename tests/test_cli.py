import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import LocalCluster

import plateaux as plx
from plateaux import cli

SMALL = "--seeds 4 --steps 1000"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder; return what it printed, or its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "FALSE")  # as the command does, but undone after

    def command(line, *, fails=False):
        monkeypatch.setattr(sys, "argv", ["plateaux", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        assert bool(stop.value.code) == fails, stop.value.code
        return str(stop.value.code) if fails else capsys.readouterr().out

    return command


def write_logs(folder):
    folder.mkdir()
    steps = np.arange(0, 4000, 20)
    for name, jump in {"adam": 500, "sgd": 2000}.items():
        for seed in range(6):
            accuracy = np.where(steps < jump + 40 * seed, 0.02, 0.99)
            log = pd.DataFrame({"step": steps, "test_acc": accuracy})
            log.to_csv(folder / f"{name}_s{seed}.csv", index=False)


def test_simulate_gives_what_python_does_and_prints_its_study(run, tmp_path):
    run("simulate --seeds 2..4 --steps 1e3 --r 1.9,2 --input-type Tent,uniform --window 70,500")
    expected = plx.simulate([2, 3, 4], 1000, [1.9, 2], ["tent", "uniform"], window=[70, 500])
    xr.testing.assert_identical(plx.load("runs.nc"), expected)
    (tmp_path / "study.toml").write_text(run("study runs.nc"))
    run("simulate study.toml --r 2 -o again.nc")
    xr.testing.assert_identical(plx.load("again.nc"), expected.sel(r=[2]))


def test_a_dry_run_gives_the_size_and_writes_nothing(run, tmp_path):
    printed = run("simulate --seeds 100000 --hidden-size 3,4 --dry-run")
    assert "200,000 runs" in printed
    assert "9.6 GB" in printed
    assert not list(tmp_path.iterdir())


def test_a_series_and_patterns_come_from_tables(run, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "t.csv").write_text("My table\nA;Out;B\n0;0;0\n0;1;1\n1;1;0\n1;0;1\n")
    run(f"simulate --series data/t.csv --column out {SMALL} -o series.nc")
    expected = plx.simulate_series([0, 1, 1, 0], seeds=4, steps=1000)
    xr.testing.assert_identical(plx.load("series.nc"), expected)
    (tmp_path / "data" / "study.toml").write_text('patterns = "t.csv"\ntargets = "out"\nseeds = 4')
    run("simulate data/study.toml -o xor.nc")
    xr.testing.assert_identical(plx.load("xor.nc"), plx.simulate_patterns("xor", 4))
    assert "['A', 'Out', 'B']" in run("simulate --series data/t.csv", fails=True)
    assert "targets" in run("simulate --patterns data/t.csv", fails=True)


def test_files_are_combined_analysed_and_reported(run, tmp_path):
    for name, seeds in {"a": "0..5", "b": "4..9"}.items():
        run(f"simulate --seeds {seeds} --steps 200000 --input-type tent,shuffled -o {name}.nc")
    run("combine a.nc b.nc -o all.nc")
    assert "All 20 runs learned" in run("analyze all.nc -o table.csv --times times.nc")
    times = plx.critical_time(plx.load("all.nc")["loss"])
    assert (plx.load("times.nc")["critical_time"] == times["critical_time"]).all()
    speedup = plx.compare(times, "input_type", "shuffled")["speedup"].values.ravel()
    np.testing.assert_allclose(pd.read_csv("table.csv")["speedup"], speedup)
    assert "page.html" in run("report all.nc -o page.html")
    assert "plateaux report all.nc -o page.html" in (tmp_path / "page.html").read_text("utf-8")


def test_logs_are_imported_or_analysed_directly(run, tmp_path):
    write_logs(tmp_path / "logs")
    assert "Read 12 runs" in run("import logs --pattern {optimizer}_s{seed} -o logs.nc")
    options = "--metric Test_Acc --threshold 0.95 --baseline sgd --by optimizer"
    printed = run(f"analyze logs --pattern {{optimizer}}_s{{seed}} {options} -o x.csv")
    read, _, findings = printed.partition("\n")
    assert read.startswith("Read 12 runs: 2 conditions (optimizer), 6 seeds each, by step.")
    assert findings == run(f"analyze logs.nc {options}")
    assert pd.read_csv("x.csv")["median_time"].tolist() == [600, 2100]


def test_a_refusal_gives_the_option_as_it_is_typed(run, tmp_path):
    (tmp_path / "a.txt").write_text("0 2.5\n10 0.5\n")
    with pytest.raises(ValueError, match="no header") as refusal:
        plx.read_logs("a.txt", metrics="loss")
    assert cli.files.as_typed(str(refusal.value)).endswith(" --columns step,loss.")
    assert "Metric: loss" in run("import a.txt --columns step,loss")
    (tmp_path / "own.py").write_text(
        "import pandas\nread = lambda _: pandas.DataFrame({'x': [0.5]})"
    )
    assert "Metric: x" in run("import a.txt --reader own.py:read -o own.nc")


def test_a_problem_and_a_table_of_classes_are_simulated(run, tmp_path):
    run("simulate --problem soft-committee --inputs 4,6 --optimizer sgd,adam --seeds 2 --steps 50")
    expected = plx.simulate_problem(
        "SoftCommittee", 2, 50, inputs=[4, 6], optimizer=["sgd", "adam"]
    )
    assert plx.load("runs.nc").identical(expected)
    (tmp_path / "t.csv").write_text("x,Kind\n" + "0.1,cat\n0.9,dog\n" * 10)
    run("simulate --data t.csv --targets kind --seeds 2 --steps 300 -o table.nc")
    assert (plx.load("table.nc")["test_accuracy"][:, -1] == 1).all()


def test_hessians_and_lesions(run):
    run("simulate --patterns xor --seeds 20 --hidden-size 2,4")
    assert "negative eigenvalue" in run("hessian runs.nc -o h.csv")
    expected = plx.hessian(plx.load("runs.nc"))["min_eigenvalue"].values.ravel()
    np.testing.assert_allclose(pd.read_csv("h.csv")["min_eigenvalue"], expected)
    assert "damaged" in run("lesion runs.nc --units l1[001] -o l.nc")
    xr.testing.assert_equal(plx.load("l.nc"), plx.lesion(plx.load("runs.nc"), 1))


def test_a_scheduler_gives_the_same_file(run):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        run(f"simulate {SMALL} --scheduler {cluster.scheduler_address}")
    xr.testing.assert_identical(plx.load("runs.nc"), plx.simulate(4, 1000))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate --r 2.5", "in (0, 2]"),
        ("simulate --seeds 1,000", "commas separate values"),
        ("simulate --seeds 9..2", "must rise"),
        ("simulate --steps many", "whole number"),
        ("simulate --embedding 2", "no setting 'embedding'"),
        ("simulate absent.toml", "No such file"),
        ("simulate -o nowhere/runs.nc", "does not exist"),
        ("simulate -o kept.csv", "must end in .nc"),
        ("analyze absent.nc", "no file absent.nc"),
        ("analyze kept.csv -o kept.csv --overwrite", "among the inputs"),
        ("analyze absent.nc -o kept.csv", "--overwrite"),
        ("analyze kept.csv -o x.xlsx", "must end in .nc or .csv"),
        ("hessian kept.csv", "kept.csv"),
    ],
)
def test_bad_input_ends_in_one_line_and_loses_nothing(run, tmp_path, line, message):
    (tmp_path / "kept.csv").write_text("step,loss\n0,1\n")
    error = run(line, fails=True)
    assert message in error
    assert "\n" not in error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["step,loss\n0,1\n"]


def test_help_shows_the_librarys_defaults(run):
    assert "[0.05; patterns: 0.5]" in " ".join(run("simulate --help").split())


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "plateaux", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "reproduce" in done.stdout
    assert not {"numpy", "xarray", "numba", "matplotlib"} & set(done.stderr.split())


def test_printing_a_study_needs_no_compiler(run):
    run(f"simulate {SMALL} --patterns xor")
    command = [sys.executable, "-X", "importtime", "-m", "plateaux", "study", "runs.nc"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert 'patterns = "xor"' in done.stdout
    assert "numba" not in done.stderr.split()


def test_results_are_saved_even_if_the_pipe_closes(run, tmp_path, monkeypatch):
    write_logs(tmp_path / "logs")
    monkeypatch.setattr(cli.analysing, "show", lambda *_: sys.exit("broken pipe"))
    run("analyze logs -o x.csv", fails=True)
    assert len(pd.read_csv("x.csv")) == 2


def test_a_small_step_is_found_on_request_and_named_runs_are_pointed_out(run, tmp_path):
    (tmp_path / "logs").mkdir()
    steps = np.arange(10, 6000, 10)
    for name, jump in {"adam": 2700, "sgd": 4000}.items():
        log = pd.DataFrame({"step": steps, "loss": np.where(steps < jump, 3.0, 2.55)})
        log.to_csv(tmp_path / "logs" / f"{name}.csv", index=False)
    assert "2 conditions (adam; sgd), 1 run each" in run("analyze logs")
    assert "taken for seeds" not in run(
        "analyze logs --pattern {condition} --min-change 0.1 -o x.csv"
    )
    assert pd.read_csv("x.csv")["median_time"].tolist() == [2700, 4000]
    run("report logs --min-change 0.1")
    assert "--min-change 0.1" in (tmp_path / "report.html").read_text("utf-8")


def command(line, **options):
    return subprocess.run(
        [sys.executable, "-m", "plateaux", *line.split()], capture_output=True, **options
    )


def test_an_output_that_another_command_is_writing_is_refused(run, tmp_path):
    write_logs(tmp_path / "logs")
    line = [sys.executable, "-m", "plateaux", "simulate", "--steps", "1e11", "-o", "o.nc"]
    with subprocess.Popen([*line, "--record-every", "1e8"]) as simulating:
        try:
            while not (tmp_path / "o.nc.parts" / "study").exists():
                assert simulating.poll() is None
                time.sleep(0.05)
            assert "Another process is writing" in run("import logs -o o.nc", fails=True)
        finally:
            simulating.kill()
    run("import logs -o o.nc")


@pytest.mark.parametrize("line", ["simulate --help", "analyze logs"])
def test_output_in_a_narrow_encoding_is_printed(run, tmp_path, line):
    write_logs(tmp_path / "logs")
    done = command(line, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0, done.stderr
    printed = done.stdout.decode("cp1252")
    assert ("lambda" if "help" in line else "0.02 -> 0.99") in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyze loop.nc", "leads back to itself"),
        ("simulate -o loop.nc", "leads back to itself"),
        ("simulate deep.toml", "too deeply"),
        ("simulate tables.toml", "too deeply"),
        ("simulate --learning-rate 1..9999999", "has 9,999,999 values"),
    ],
)
def test_endless_input_is_refused_with_its_cause(run, tmp_path, line, message):
    (tmp_path / "loop.nc").symlink_to("loop.nc")
    (tmp_path / "deep.toml").write_text("r = " + "[" * 5000 + "]" * 5000)
    (tmp_path / "tables.toml").write_text("r" + ".a" * 900 + " = 1")
    assert message in run(line, fails=True)


def test_commands_say_what_they_read_and_judge_by_the_test_curve(run, tmp_path):
    write_logs(tmp_path / "logs")
    for path in (tmp_path / "logs").iterdir():
        pd.read_csv(path).assign(train_loss=1.0).to_csv(path, index=False)
    (tmp_path / "logs/config.json").write_text('{"db_pass": "hush", "slack_url": "hush"}')
    for command in ("import logs", "analyze logs", "report logs -o r.html"):
        assert run(command).splitlines()[0] == (
            "Read 12 runs: 2 conditions (adam; sgd), 6 seeds each, by step. "
            "Metric: test_acc; also train_loss."
        )
    assert "hush" not in (tmp_path / "r.html").read_text(encoding="utf-8").split("<body")[1]
    assert "Metric: train_loss" in run("analyze logs --metric train_loss")
