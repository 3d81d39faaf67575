"""Studies that go to a file, are interrupted, or run elsewhere."""

import contextlib
import errno
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import plateaux as plx
from plateaux.io.locking import claimed
from plateaux.simulation.engine import checkpoint, execution

SMALL = {"seeds": 20, "steps": 2000, "input_type": ["tent", "uniform"], "hidden_size": [2, 3]}
LONGER = {"seeds": 320, "steps": 1_000_000, "record_every": 5000}


@pytest.fixture(scope="module")
def longer():
    return plx.simulate(**LONGER)


def start(path, study):
    program = f"import plateaux; plateaux.simulate(output={str(path)!r}, **{study})"
    return subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, text=True)


def runs_done(path):
    with contextlib.suppress(FileNotFoundError):
        return sum((path.parent / f"{path.name}.parts" / "done").read_bytes())
    return 0


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def fill_the_disk_after(monkeypatch, writes):
    calls, write = iter(range(writes)), checkpoint.Checkpoint._write

    def failing(self, name, pieces):
        with monkeypatch.context() as patch:
            if next(calls, None) is None:
                patch.setattr(os, "fsync", full_disk)
            write(self, name, pieces)

    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoint.Checkpoint, "_write", failing)


@pytest.mark.parametrize(
    "simulate",
    [
        lambda **o: plx.simulate(**SMALL, record="direction_cosine", weights_every=700, **o),
        lambda **o: plx.simulate_patterns("xor", 9, 2000, [2, 3], **o),
        lambda **o: plx.simulate_series(
            [1, 4, 2, 8], seeds=1, steps=9, initial_weights=np.ones(17), **o
        ),
    ],
)
def test_a_file_holds_what_memory_would_and_is_found_again(simulate, tmp_path):
    path = tmp_path / "résultat 1.nc"
    xr.testing.assert_identical(simulate(output=path), simulate())
    written = path.stat().st_mtime_ns
    xr.testing.assert_identical(simulate(output=path), simulate())
    assert list(tmp_path.iterdir()) == [path]
    assert path.stat().st_mtime_ns == written


def test_a_killed_study_resumes_to_the_same_dataset(longer, tmp_path):
    path, chance, progress = tmp_path / "runs.nc", random.Random(0), [0]
    for _ in range(3):
        with start(path, LONGER | {"workers": 1}) as process:
            wait_until(lambda: runs_done(path) > progress[-1])
            time.sleep(chance.uniform(0, 0.1))
            process.kill()
        progress.append(runs_done(path))
    assert not path.exists()
    assert 0 < progress[1] < progress[2] < progress[3] < 320
    xr.testing.assert_identical(plx.simulate(**LONGER, output=path, workers=3), longer)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_ends_a_study_that_would_take_hours(tmp_path):
    path = tmp_path / "runs.nc"
    with start(path, {"steps": 10**11, "record_every": 10**8}) as process:
        wait_until((tmp_path / "runs.nc.parts" / "study").exists)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        try:
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_a_full_disk_keeps_finished_runs_which_are_not_run_again(tmp_path, monkeypatch):
    path = tmp_path / "runs.nc"
    with monkeypatch.context() as patch:
        fill_the_disk_after(patch, 4)
        with pytest.raises(OSError, match=r"No space left.*Finished runs are kept"):
            plx.simulate(**SMALL, output=path)
    kept, counts, run_task = runs_done(path), [], execution.run_task
    with pytest.raises(FileExistsError, match="unfinished work with other settings"):
        plx.simulate(**SMALL, learning_rate=0.1, output=path)

    def counting(task, *others):
        counts.append(len(task.runs))
        return run_task(task, *others)

    monkeypatch.setattr(execution, "run_task", counting)
    resumed = plx.simulate(**SMALL, output=path)
    assert 0 < kept == 80 - sum(counts)
    xr.testing.assert_identical(resumed, plx.simulate(**SMALL))


@pytest.mark.parametrize(
    "other", [{"seeds": 3}, {"window": 100}, {"momentum": 0.1}, {"record": "input"}]
)
def test_another_result_is_replaced_only_when_asked(other, tmp_path):
    path, study = tmp_path / "runs.nc", {"seeds": 2, "steps": 500}
    first = plx.simulate(**study, output=path)
    with pytest.raises(FileExistsError, match="overwrite"):
        plx.simulate(**study | other, output=path)
    xr.testing.assert_identical(plx.load(path), first)
    second = plx.simulate(**study | other, output=path, overwrite=True)
    xr.testing.assert_identical(second, plx.simulate(**study | other))


def own_problem(target=1, first=1, measure=1):
    @dataclass(frozen=True)
    class Edited(plx.problems.Problem):
        inputs: int = plx.problems.setting(2, "The number of inputs.")

        def draw(self, rng, count, seed):
            x = rng.normal(size=(count, self.inputs))
            return x, x[:, 0] + target * x[:, 2:].sum(axis=1)  # The first condition stays as it is.

        def adjust_first_weights(self, matrices, network, seed):
            matrices[0] *= first

        def measures(self, architecture):
            return {"corner": {}}

        def measure(self, matrices, seed):
            return {"corner": measure * matrices[0][:, 0, 0]}

    return Edited(inputs=[2, 3])


def own_sampler(target=1):
    def draw(rng, count):
        x = rng.normal(size=(count, 2))
        return x, target * x[:, 0]

    return plx.problems.Sampler(draw, test=(np.eye(2), np.ones(2)))


@pytest.mark.parametrize(
    ("problem", "edit"),
    [*((own_problem, edit) for edit in ("target", "first", "measure")), (own_sampler, "target")],
)
def test_an_edited_problem_is_another_study(problem, edit, tmp_path):
    study = {"seeds": 2, "steps": 20, "output": tmp_path / "runs.nc"}
    first = plx.simulate_problem(problem(), **study)
    xr.testing.assert_identical(plx.simulate_problem(problem(), **study), first)
    with pytest.raises(FileExistsError, match="something else than this study"):
        plx.simulate_problem(problem(**{edit: 2}), **study)


def test_an_edited_problem_does_not_finish_the_runs_of_the_old_one(tmp_path, monkeypatch):
    study = {"seeds": 2, "steps": 20, "output": tmp_path / "runs.nc", "workers": 1}
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        fill_the_disk_after(patch, 2)
        plx.simulate_problem(own_problem(), **study)
    with pytest.raises(FileExistsError, match="unfinished work"):
        plx.simulate_problem(own_problem(target=2), **study)


def test_a_series_that_was_saved_without_a_test_loss_is_found_again(tmp_path):
    study = {"seeds": 1, "steps": 9}
    old = plx.simulate_series([1, 4, 2, 8], **study).drop_vars("test_loss")
    plx.save(old, tmp_path / "runs.nc")
    found = plx.simulate_series([1, 4, 2, 8], **study, output=tmp_path / "runs.nc")
    xr.testing.assert_identical(found, old)


def test_a_second_writer_is_turned_away(tmp_path):
    with claimed(tmp_path / "runs.nc"), start(tmp_path / "runs.nc", SMALL) as process:
        assert "Another process is writing" in process.communicate()[1]


def test_a_study_too_large_for_the_disk_leaves_finished_runs_alone(tmp_path, monkeypatch):
    path = tmp_path / "runs.nc"
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        fill_the_disk_after(patch, 4)
        plx.simulate(**SMALL, output=path)
    before = {file: file.read_bytes() for file in tmp_path.glob("*/*")}
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(OSError, match="The study needs"):
        plx.simulate(1000, 100_000, output=path, overwrite=True)
    assert runs_done(path) > 0
    assert {file: file.read_bytes() for file in tmp_path.glob("*/*")} == before


def test_a_study_that_is_saved_block_by_block_equals_one_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("plateaux.io.blocks.BLOCK_BYTES", 300)
    runs = plx.simulate(**SMALL, output=tmp_path / "runs.nc")
    xr.testing.assert_identical(runs, plx.simulate(**SMALL))


def test_a_process_pool_gives_the_same_dataset():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        xr.testing.assert_identical(plx.simulate(**SMALL, executor=pool), plx.simulate(**SMALL))


def test_dask_gives_the_same_dataset_when_a_worker_is_killed(longer, tmp_path):
    path, options = tmp_path / "runs.nc", {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        victim, killed_at = next(iter(client.run(os.getpid).values())), []

        def kill():
            wait_until(lambda: runs_done(path))
            os.kill(victim, signal.SIGTERM)
            killed_at.append(runs_done(path))

        killer = threading.Thread(target=kill)
        killer.start()
        runs = plx.simulate(**LONGER, executor=client, output=path)
        killer.join()
    assert 0 < killed_at[0] < 320
    xr.testing.assert_identical(runs, longer)


def test_a_worker_with_another_version_is_refused(monkeypatch):
    monkeypatch.setattr("plateaux.simulation.engine.task.__version__", "0.0.1")
    with pytest.raises(ValueError, match="same version on every machine"):
        plx.simulate(1, 1)


def test_runs_whose_rows_were_cut_off_are_run_again(tmp_path, monkeypatch):
    path, study = tmp_path / "runs.nc", {"seeds": 6, "steps": 40, "bits": [6, 8]}
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        fill_the_disk_after(patch, 2)
        plx.simulate_problem("SparseParity", **study, output=path, workers=1)
    assert runs_done(path) > 0
    os.truncate(tmp_path / "runs.nc.parts" / "rows", 100)
    resumed = plx.simulate_problem("SparseParity", **study, output=path)
    xr.testing.assert_identical(resumed, plx.simulate_problem("SparseParity", **study))
