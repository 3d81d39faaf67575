import itertools
import json
import sys
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest
from log_files import points, write, write_events
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

import plateaux as plx
from plateaux.variables import fixed_settings

RECORDS = [{"step": 10, "loss": 2.5}, {"step": 20, "loss": 0.5}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
ONE_RUN = {
    "plain.tsv": "step\tloss\n10\t2.5\n20\t0.5\n",
    "spreadsheet.csv": "\ufeffMy run\r\n\r\n STEP ; LOSS \r\n10;2,5\r\n;\r\n20;0,5\r\n",
    "keras.log": "epoch,loss,val_loss\r\n10,2.5,NA\r\n20,0.5,NA\r\n",
    "lightning.csv": "lr,epoch,step,loss,val_loss\n.1,,10,,\n,0,10,2.5,\n,1,10,,3\n,1,20,0.5,\n",
    "sb3.csv": "time/iterations,loss,time/total_timesteps\n1,2.5,10\n2,0.5,20\n",
    "history.csv": "_step,trainer/global_step,loss,_runtime\n0,10,2.5,1.5\n1,20,0.5,2.5\n",
    "indexed.csv": ",loss\n10,2.5\n20,0.5\n",
    "long.csv": "step,tag,value\n10,loss,2.5\n10,acc,0\n20,loss,0.5\n20,acc,1\n",
    "run-.-tag-loss (1).csv": "Wall time,Step,Value\n1.7e9,10,2.5\n1.8e9,20,0.5\n",
    "run-a-tag-loss.json": [[1.7e9, 10, 2.5], [1.8e9, 20, 0.5]],
    "lines.jsonl": LINES,
    "lines.txt": LINES,
    "summary.jsonl": LINES + '{"best": 0.5, "took": 3}\n',
    "kinds.jsonl": LINES.replace("{", '{"kind": "fit", ') + '{"kind": "x", "step": 20, "acc": 1}',
    "pairs.json": {"loss": [[10, 2.5], [20, 0.5]], "acc": [[20, 1]]},
    "by_step.json": {"loss": {"10": 2.5, "20": 0.5}},
    "own_steps.json": {
        "steps": [0, 10, 20],
        "x": [1, 2, 3],
        "at_steps": [10, 20],
        "loss": [2.5, 0.5],
    },
    "records.json": RECORDS,
    "wrapped.json": {"lr": 0.1, "history": RECORDS},
    "lists.json": {"step": [10, 20], "loss": [2.5, "0.5"], "config": {"sizes": [3, 4, 5]}},
    "trainer_state.json": {
        "global_step": 20,
        "log_history": [*RECORDS, {"step": 20, "train_loss": 1.5, "train_runtime": 9}],
    },
}
TWO_RUNS = {
    "tidy.csv": "run,step,loss\nb,1,3\nb,2,4\na,1,1\n",
    "wandb.csv": (
        '"Step","b - loss","b - loss__MIN","b - loss__MAX","a - loss","a - _step"\n'
        '"1","3","3","3","1","0"\n"2","4","4","4","",""'
    ),
    "by_name.json": {"a": {"step": [1], "loss": [1]}, "b": {"step": [1, 2], "loss": [3, 4]}},
    "tags.csv": "run,tag,step,value\na,loss,1,1\nb,loss,1,3\nb,loss,2,4\n",
    "loss.csv": "step,seed 0,seed 1\n1,1,3\n2,,4\n",
    "wide.csv": "step,loss_s0,loss_s1\n1,1,3\n2,,4\n",
    "names.csv": "name,step,loss\na,1,1\na,2,\nb,1,3\nb,2,4\n",
    "listed.json": [
        {"seed": 0, "history": [{"step": 1, "loss": 1}]},
        {"seed": 1, "step": [1, 2], "loss": [3, 4]},
    ],
}


@pytest.mark.parametrize("name", ONE_RUN)
def test_each_format_of_one_run(tmp_path, name):
    runs = plx.read_logs(write(tmp_path / name, ONE_RUN[name]))
    assert runs["loss"].dims == ("seed", "time")
    assert points(runs, "loss") == {10: 2.5, 20: 0.5}
    assert "train_loss" not in runs


@pytest.mark.parametrize("name", TWO_RUNS)
def test_each_format_of_several_runs(tmp_path, name):
    runs = plx.read_logs(write(tmp_path / name, TWO_RUNS[name]))
    assert list(runs) == ["loss"]
    np.testing.assert_equal(runs["loss"].values, [[1, np.nan], [3, 4]])
    assert runs["last_time"].values.tolist() == [1, 2]


def test_a_header_in_capitals_gives_the_clean_dataset(tmp_path):
    rows = "a,0,1,2.5\nb,0,1,1.5\n"
    clean = write(tmp_path / "clean.csv", "optimizer,seed,step,train_loss\n" + rows)
    styled = write(tmp_path / "styled.csv", "Optimizer , Seed,Step,Train Loss\n" + rows)
    assert plx.read_logs(styled).identical(plx.read_logs(clean))
    mixed = write(tmp_path / "mixed.csv", "step,Loss/train,rougeL\n1,2,3\n")
    assert list(plx.read_logs(mixed)) == ["Loss/train", "rougeL"]


def test_lists_without_steps_count_from_zero(tmp_path):
    history = {"train": {"loss": [3, 2, 1]}, "val": {"loss": [4, None, 2]}}
    assert points(plx.read_logs(write(tmp_path / "h.json", history)), "val/loss") == {0: 4, 2: 2}
    with pytest.warns(UserWarning, match="val_loss.*steps are unknown"):
        runs = plx.read_logs(write(tmp_path / "h.json", {"loss": [3, 2, 1], "val_loss": [4]}))
    assert list(runs) == ["loss"]


def test_nested_values_and_stated_settings(tmp_path):
    record = {"step": 1, "eval": {"acc": 0.5}, "heads": [[1, 2]], "note": None}
    lines = [{"_meta": {"seed": 7, "lr": 0.1}}, record, {"_summary": {"acc": 1}}]
    runs = plx.read_logs(write(tmp_path / "x.jsonl", "\n".join(map(json.dumps, lines))))
    assert list(runs) == ["eval/acc", "heads/0/0", "heads/0/1"]
    assert (runs["seed"].item(), fixed_settings(runs)) == (7, {"lr": 0.1})


def test_lists_of_runs_under_a_metric(tmp_path):
    content = {"steps": [0, 5, 10], "loss": [[3.5, 2, 1], [6.5, 5, 4]]}
    assert points(plx.read_logs(write(tmp_path / "x.json", content)), "loss", seed=1)[5] == 5


def test_rows_without_a_step_are_settings_or_placed_or_named(tmp_path):
    lines = [
        {"seed": 3, "lr": 0.1},
        {"step": 10, "epoch": 0, "loss": 2.5},
        {"epoch": 0, "val_acc": 0.5},
        {"step": 20, "epoch": 1, "loss": 0.5},
        {"loss": 1.5},
    ]
    with pytest.warns(UserWarning, match="last rows have no step"):
        runs = plx.read_logs(write(tmp_path / "x.json", lines))
    assert (points(runs, "val_acc", seed=3), fixed_settings(runs)) == ({10: 0.5}, {"lr": 0.1})


def test_rows_for_training_and_testing_are_one_run(tmp_path):
    text = "step,split,loss\n1,train,3\n1,test,4\n2,train,1\n2,test,2\n"
    runs = plx.read_logs(write(tmp_path / "x.csv", text))
    assert points(runs, "test/loss") == {1: 4, 2: 2}


@pytest.mark.parametrize("as_tensors", [False, True])
def test_event_files_are_never_thinned(tmp_path, as_tensors):
    scalars = [(step, "train/loss", step / 4) for step in range(1200)]
    scalars += [(1200, "train/loss", np.nan)] + [(0, "text", "hello")] * as_tensors
    path = write_events(tmp_path / "events.out.tfevents.1.host", scalars, as_tensors=as_tensors)
    runs = plx.read_logs(path)
    assert points(runs, "train/loss") == {step: step / 4 for step in range(1200)}
    assert (list(runs), runs["diverged_at"].item()) == (["train/loss"], 1200)


def test_the_event_files_of_a_folder_are_one_run(tmp_path):
    for seed in (0, 1):
        folder = tmp_path / f"seed{seed}"
        write_events(folder / "train/events.out.tfevents.1", [(0, "loss", 4), (1, "loss", 3)])
        write_events(folder / "train/events.out.tfevents.2", [(2, "loss", seed)])
        write_events(folder / "validation/events.out.tfevents.1", [(2, "loss", 5)])
    runs = plx.read_logs(tmp_path)
    assert runs["train/loss"].values.tolist() == [[4, 3, 0], [4, 3, 1]]
    assert points(runs, "validation/loss", seed=1) == {2: 5}


def test_the_folders_of_add_scalars_and_add_hparams_belong_to_their_run(tmp_path):
    for i, (frac, seed) in enumerate([(0.1, 0), (0.1, 1), (0.5, 0), (0.5, 1)]):
        run = tmp_path / f"Jan0{i}"
        write_events(run / "a.tfevents", [(0, "acc", 0), (1, "acc", 1)])
        write_events(run / "loss_train/a.tfevents", [(0, "loss", i)])
        write_events(run / "loss_test/a.tfevents", [(0, "loss", 9)])
        summary = write_events(run / "1700000000.25/a.tfevents", [(0, "acc", 1)])
        with summary.open("ab") as file:
            event = Event(summary=hparams_pb({"frac": frac, "seed": seed, "act": "relu"}))
            RecordWriter(file).write(event.SerializeToString())
    runs = plx.read_logs(tmp_path)
    assert (set(runs), fixed_settings(runs)) == (
        {"acc", "loss/train", "loss/test"},
        {"act": ANY},
    )
    assert points(runs, "loss/train", frac=0.5, seed=0) == {0: 2}


@pytest.mark.parametrize("layout", ["{}.csv", "{}_log.csv", "{}/metrics.csv"])
def test_files_for_training_and_testing_are_one_run(tmp_path, layout):
    for run, (split, loss) in itertools.product("ab", [("train", 1), ("test", 2)]):
        write(tmp_path / run / layout.format(split), f"step,loss\n0,{loss}\n")
    runs = plx.read_logs(tmp_path)
    assert runs["seed"].values.tolist() == ["a", "b"]
    assert points(runs, "test/loss", seed="b") == {0: 2}


def test_a_run_called_test_stays_a_run(tmp_path):
    for run in ("base", "test", "eval"):
        write_events(tmp_path / "events" / run / "a.tfevents", [(0, "loss", 1)])
        write(tmp_path / f"tables/{run}.csv", "step,loss\n0,1\n")
    for folder in tmp_path.iterdir():
        assert plx.read_logs(folder)["loss"].count() == 3


@pytest.mark.parametrize("twin", ["log.jsonl", "tb/a.tfevents"])
def test_a_run_written_twice_counts_once(tmp_path, twin):
    write(tmp_path / "log.csv", ONE_RUN["plain.tsv"])
    if twin == "log.jsonl":
        write(tmp_path / twin, LINES)
    else:
        write_events(tmp_path / twin, [(10, "loss", 2.5)])
    assert points(plx.read_logs(tmp_path), "loss") == {10: 2.5, 20: 0.5}


def test_a_run_written_as_text_and_as_events_counts_once(tmp_path):
    write(tmp_path / "progress.csv", "step,loss\n1,0.1\n")
    write_events(tmp_path / "events.out.tfevents.1", [(1, "loss", 0.1)])
    assert plx.read_logs(tmp_path)["loss"].values.tolist() == [[0.1]]


def test_files_that_a_crash_cut_off_keep_their_whole_records(tmp_path):
    events = write_events(
        tmp_path / "a.tfevents", [(s, "loss", v) for s, v in [(10, 2.5), (20, 0.5), (30, 0)]]
    )
    events.write_bytes(events.read_bytes()[:-3])
    for path in (events, write(tmp_path / "x.jsonl", LINES + '{"step": 30, "lo')):
        with pytest.warns(UserWarning, match="cut off"):
            assert points(plx.read_logs(path), "loss") == {10: 2.5, 20: 0.5}


def test_event_files_name_the_extra_that_they_need(tmp_path, monkeypatch):
    path = write_events(tmp_path / "a.tfevents", [(0, "loss", 1)])
    monkeypatch.setitem(sys.modules, "tensorboard.util.tensor_util", None)
    with pytest.raises(ValueError, match="pip install tensorboard"):
        plx.read_logs(path)


def test_checkpoints_of_a_trainer_are_one_run(tmp_path):
    for n in (1, 2):
        write(tmp_path / f"checkpoint-{n}0/trainer_state.json", {"log_history": RECORDS[:n]})
        write(tmp_path / f"checkpoint-{n}0/config.json", {"layers": [1, 2, 3]})
    assert points(plx.read_logs(tmp_path), "loss") == {10: 2.5, 20: 0.5}


def test_other_files_in_a_folder_are_named_and_passed_over(tmp_path):
    write(tmp_path / "run/log.csv", ONE_RUN["plain.tsv"])
    write(tmp_path / "run/system.json", {"lr": 0.1, "betas": [0.9, 0.99]})
    write(tmp_path / "run/stdout.log", "Starting\nEpoch 1, loss 2.5, and more\nDone\n")
    write(tmp_path / "all_results.csv", "run,loss\na,0.5\nb,0.4\n")
    with pytest.warns(UserWarning, match=r"Passed over 3.*stdout.log.*all_results.csv"):
        assert points(plx.read_logs(tmp_path), "loss") == {10: 2.5, 20: 0.5}
    write(tmp_path / "other/log.csv", "step,loss\n1,2\n2,oops\n")
    with pytest.raises(ValueError, match="line 3: 'oops'"):
        plx.read_logs(tmp_path)


def test_a_data_frame_may_have_an_index_and_any_types():
    frame = pd.DataFrame(
        {
            "seed": pd.array([0, 0], "Int64"),
            "step": np.array([10, 20], np.uint8),
            "loss": pd.array([2.5, None], "Float64"),
            "solved": [False, True],
            "when": pd.to_datetime(["2027-01-01", "2027-01-02"]),
        }
    ).set_index(["seed", "step"])
    before = frame.copy()
    runs = plx.read_logs(frame)
    assert (points(runs, "loss"), points(runs, "solved")) == ({10: 2.5}, {10: 0, 20: 1})
    assert frame.equals(before)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.csv", "1,2\n3,4\n", "no header"),
        ("x.csv", "step,note\n1,a\n", "no values of a metric"),
        ("x.csv", "games,loss\n100,3.5\n200,2.5\n300,1.5\n", "step='games'"),
        ("x.csv", "step,loss\n1,3\n,2\n3,1\n", "line 3: the step is blank"),
        ("x.csv", "seed,step,loss\n0,1,3\n,2,2\n", "line 3: 'seed' is blank"),
        ("x.csv", "step,tag,value\n1,a,3\n2,,2\n", "line 3: 'metric' is blank"),
        ("x.jsonl", LINES + "{oops}\n" + LINES, "line 3, column 2: not valid JSON"),
        ("x.jsonl", LINES + '{"step": 30, "loss": "high"}\n', "line 3: 'high'"),
        ("x.json", {"lr": 0.1}, "no records"),
        ("x.json", "[" * 100_000, "nested too deeply"),
        ("x.tfevents", "", "no scalars"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_logs_are_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        plx.read_logs(write(tmp_path / name, content))


@pytest.mark.parametrize(
    "last",
    [
        {},
        {"n/a": 2},
        {"acc": 0.5},
        {"loss": None},
        {"loss": float("nan")},
        {"config": {"lr": 1}},
        {"h": [1]},
    ],
)
def test_large_json_lines_give_the_same_runs(tmp_path, monkeypatch, last):
    rows = [{"step": i, "loss": 9 - i % 7, "opt": "sgd", "n": {"a": i / 3}} for i in range(40)]
    rows[0]["norm"] = 2.5
    rows[-1] |= last
    path = write(tmp_path / "x.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
    whole = plx.read_logs(path)
    monkeypatch.setattr("plateaux.io.readers.parsing.records._LARGE", 100)
    assert plx.read_logs(path).identical(whole)
