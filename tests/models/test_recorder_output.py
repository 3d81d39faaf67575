import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import plateaux as plx
from plateaux.io.folding import folded

POINTS = np.random.default_rng(0).normal(0.2, 1, (40, 2, 3)).cumsum(axis=0)
OPTIONS = {"record_every": 4, "window": [3, 8], "weight_group": "a", "dims": {"score": "head"}}


def weights(step, seed=0):
    return {"a": POINTS[step, seed, ..., :1], "b": POINTS[step, seed, ..., 1:]}


def train(recorder, until, seed=0):
    for step in range(recorder.time + 1, until + 1):
        recorder.step(np.nan if step == 6 else 1 / step, weights(step, seed), tokens=7 * step)
        if step % 6 == 0:
            recorder.log(test_acc=step / 40, score=POINTS[step, seed])
    return recorder


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_folder_of_a_sweep_reads_as_its_recorders_join(tmp_path):
    recorders = []
    for name in ("adam", "sgd"):
        for seed in (0, 1):
            options = OPTIONS | {"seed": seed, "conditions": {"optimizer": name}}
            with plx.Recorder(weights(0, seed), output=tmp_path / "sweep", **options) as recorder:
                recorders.append(train(recorder, 30, seed))
    read, joined = folded(plx.read_logs(tmp_path / "sweep")), plx.combine(recorders)
    assert set(read) == set(joined)
    for name in joined:
        xr.testing.assert_allclose(read[name].transpose(*joined[name].dims), joined[name])


def test_seeds_that_train_together_are_as_if_alone(tmp_path):
    both = slice(None)
    together = train(
        plx.Recorder(weights(0, both), seed=[5, 9], output=tmp_path, **OPTIONS), 13, both
    )
    run = together.to_dataset()
    for i, seed in enumerate([5, 9]):
        alone = train(plx.Recorder(weights(0, i), seed=seed, **OPTIONS), 13, i)
        xr.testing.assert_allclose(run.sel(seed=[seed]), alone.to_dataset())
    xr.testing.assert_allclose(folded(plx.read_logs(tmp_path))["step_size"], run["step_size"])


@pytest.mark.parametrize(("ending", "last"), [("os._exit(9)", 20), ("1 / 0", 25)])
def test_records_outlast_a_kill_and_the_last_steps_an_error(tmp_path, ending, last):
    program = (
        "import os, plateaux as plx\n"
        "recorder = plx.Recorder(record_every=10, output='run.jsonl')\n"
        "for step in range(1, 26):\n"
        "    recorder.step(step)\n"
        "    if step == 20: recorder.log(test_acc=0.5)\n"
        f"{ending}"
    )
    (tmp_path / "train.py").write_text(program)
    assert subprocess.run(
        [sys.executable, "train.py"], cwd=tmp_path, capture_output=True
    ).returncode
    run = plx.read_logs(tmp_path / "run.jsonl").squeeze()
    assert (run["last_time"], run["loss"].sel(time=20)) == (last, 15.5)
    assert run["test_acc"].sel(time=20) == 0.5


@given(saved_at=st.integers(0, 30), further=st.integers(0, 9))
def test_a_resumed_run_equals_an_unbroken_one(tmp_path_factory, saved_at, further):
    folder, options = tmp_path_factory.mktemp("runs"), OPTIONS | {"record": "weights"}
    unbroken = train(plx.Recorder(weights(0), output=folder / "a.jsonl", **options), 31)
    first = train(plx.Recorder(weights(0), output=folder / "b.jsonl", **options), saved_at)
    state = first.state_dict()
    train(first, saved_at + further)
    resumed = plx.Recorder(weights(39), output=folder / "b.jsonl", **options)
    resumed.load_state_dict(state)
    train(resumed, 31)
    del first  # It must not write its last steps any more.
    xr.testing.assert_identical(resumed.to_dataset(), unbroken.to_dataset())
    assert resumed.output.read_text() == unbroken.output.read_text()


def test_a_short_record_gives_way_when_recording_goes_on(tmp_path):
    recorder = plx.Recorder(record_every=4, steps=10, output=tmp_path)
    for step in range(1, 11):
        recorder.step(step)
        if step in (2, 7):
            recorder.close()
            recorder.log(acc=0.5)
            assert set(lines(recorder.output)[-1]) == {"step", "loss", "acc"}
    found = [(line["step"], line.get("loss")) for line in lines(recorder.output)[1:]]
    assert found == [(2, None), (4, 2.5), (7, None), (8, 6.5), (10, 9.5)]


def test_another_runs_file_is_never_replaced_unasked(tmp_path):
    path = tmp_path / "run.jsonl"
    first = train(plx.Recorder(weights(0), seed=1, record_every=2, output=path), 4)
    text = path.read_text()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        plx.Recorder(seed=1, output=path).step(1.0)
    other = plx.Recorder(seed=2, record_every=2, output=path)
    other.load_state_dict(first.state_dict())
    with pytest.raises(FileExistsError):
        train(other, 5)
    assert path.read_text() == text
    plx.Recorder(seed=3, output=path, overwrite=True).step(1.0)
    assert lines(path) == [{"config": {"seed": 3}}, {"step": 1, "loss": 1.0}]


@pytest.mark.parametrize(
    ("own", "other", "saved_at"),
    [
        ({"seed": 0}, {"seed": 1}, 1),  # before the first record
        ({"seed": 0}, {"seed": 1}, 5),
        ({"conditions": {"lr": 1}}, {"conditions": {"lr": 2}}, 1),
        ({}, {}, 5),  # Only their losses tell them apart.
    ],
)
def test_the_state_of_another_run_does_not_replace_a_file(tmp_path, own, other, saved_at):
    path = tmp_path / "run.jsonl"
    train(plx.Recorder(weights(0), record_every=2, output=path, **own), 8)
    text, source = path.read_text(), plx.Recorder(record_every=2, **other)
    for _ in range(saved_at):
        source.step(3.0)
    with plx.Recorder(record_every=2, output=path, **own) as recorder:
        recorder.load_state_dict(source.state_dict())
        with pytest.raises(FileExistsError, match="its own state"):
            recorder.step(1.0)
    assert path.read_text() == text


def test_a_state_branches_into_a_new_run_which_can_be_resumed(tmp_path):
    state = train(plx.Recorder(weights(0), seed=0, output=tmp_path, **OPTIONS), 9).state_dict()
    for until in (12, 20):
        branch = plx.Recorder(seed=1, output=tmp_path, **OPTIONS)
        branch.load_state_dict(state)
        state = train(branch, until).state_dict()
    assert plx.read_logs(tmp_path)["last_time"].values.tolist() == [9, 20]


def test_secrets_and_home_folders_never_reach_the_file(tmp_path):
    conditions = {"db_pass": "hunter2", "hook": "https://a.invalid/xyz", "data": "/home/ann/mnist"}
    recorder = plx.Recorder(conditions=conditions, output=tmp_path)
    recorder.step(1.0)
    text = recorder.output.read_text()
    assert "mnist" in text and not any(word in text for word in ("hunter", "xyz", "ann"))


def test_a_second_writer_is_noticed(tmp_path):
    recorder = plx.Recorder(record_every=1, output=tmp_path)
    recorder.step(1.0)
    with recorder.output.open("a") as file:
        file.write('{"step": 1, "loss": 7}\n')
    with pytest.raises(RuntimeError, match="one process only"):
        recorder.step(1.0)
    recorder.output.unlink()
    recorder.close()
    assert [line.get("step") for line in lines(recorder.output)] == [None, 1, 2]


def test_a_failed_write_is_made_up_for(tmp_path):
    recorder = plx.Recorder(record_every=1, output=tmp_path / "runs")
    recorder.step(1.0)
    (tmp_path / "runs").rename(tmp_path / "moved")
    (tmp_path / "runs").touch()
    with pytest.warns(UserWarning, match="try again"):
        recorder.step(2.0)
    (tmp_path / "runs").unlink()
    recorder.step(3.0)
    assert [line["loss"] for line in lines(recorder.output)[1:]] == [1, 2, 3]


def test_a_state_needs_the_same_options():
    with pytest.raises(ValueError, match="record_every=4, not 500"):
        plx.Recorder().load_state_dict(plx.Recorder(record_every=4).state_dict())
    with pytest.raises(ValueError, match="no state of a Recorder"):
        plx.Recorder().load_state_dict({"model": 1})


def test_a_recorder_comes_back_from_another_process(tmp_path):
    recorder = train(plx.Recorder(weights(0), output=tmp_path, **OPTIONS), 9)
    assert pickle.loads(pickle.dumps(recorder)).to_dataset().identical(recorder.to_dataset())
