"""Small imitations of what each producer writes; `real_producers.py` tries the real ones."""

import itertools
import json
import sqlite3
import struct
import zlib
from contextlib import closing

import numpy as np
import pytest
from log_files import points, write, write_events

import plateaux as plx

GRID = list(itertools.product([0.01, 0.1], [0, 1]))
STEPS = range(10, 90, 10)
EVENTS = "events.out.tfevents.1700000000.annslaptop.7.0"


def curve(lr, seed, steps=STEPS):
    return {step: (1 + seed) / (1 + lr * step) for step in steps}


def scalars(tag, *arguments):
    return [(step, tag, value) for step, value in curve(*arguments).items()]


def table(header, *arguments, separator=","):
    return "".join(f"{a}{separator}{b}\n" for a, b in [header, *curve(*arguments).items()])


def assert_sweep(folder, metric="loss", setting="lr", unit="step"):
    runs = plx.read_logs(folder)
    assert dict(runs[metric].sizes) == {setting: 2, "seed": 2, "time": len(STEPS)}
    for lr, seed in GRID:
        assert points(runs, metric, **{setting: lr, "seed": seed}) == pytest.approx(curve(lr, seed))
    assert runs["time"].attrs["time_unit"] == unit
    assert "annslaptop" not in str(runs.to_dict())
    return runs


def test_tensorboard_forgets_what_a_restart_purged_and_finds_the_settings(tmp_path):
    for i, (lr, seed) in enumerate(GRID):
        run = tmp_path / f"Jan0{i + 1}_10-00-00_annslaptop"
        lost = [(step, "loss", np.nan) for step in (45, 55, 95)]
        write_events(run / EVENTS, scalars("loss", lr, seed)[:4] + lost, hparams={"lr": lr})
        settings = [("hyperparameters", f"|param|value|\n|-|-|\n|seed|{seed}|")]
        write_events(
            run / f"{EVENTS}1", scalars("loss", lr, seed)[4:], purge_step=41, texts=settings
        )
    assert assert_sweep(tmp_path)["diverged_at"].isnull().all()


def test_the_host_stays_out_of_the_names_of_runs(tmp_path):
    for i, comment in enumerate(["adam", "adam", "sgd", "sgd"]):
        run = tmp_path / f"Jan0{i + 1}_10-00-00_annslaptop_{comment}"
        write_events(run / EVENTS, scalars("loss", 1, i))
    runs = plx.read_logs(tmp_path)
    assert runs["condition"].values.tolist() == ["adam", "sgd"]
    assert "annslaptop" not in str(runs.to_dict())


def test_lightning_versions_with_two_loggers_and_a_resumed_run(tmp_path):
    stretches = [(*run, STEPS) for run in GRID[:3]] + [
        (*GRID[3], s) for s in (STEPS[:4], STEPS[4:])
    ]
    for i, (lr, seed, steps) in enumerate(stretches):
        settings = (
            f"lr: {lr}\nseed: {seed}\nact: !!python/name:torch.nn.ReLU ''\n"
            "data: !!python/object/apply:pathlib.PosixPath [/, home, annslaptop, sets]\n"
        )
        write(tmp_path / f"first/version_{i}/metrics.csv", table(("step", "loss"), lr, seed, steps))
        write_events(tmp_path / f"second/version_{i}" / EVENTS, scalars("loss", lr, seed, steps))
        for logger in ("first", "second"):
            write(tmp_path / logger / f"version_{i}/hparams.yaml", settings)
    assert_sweep(tmp_path)
    assert_sweep(tmp_path / "second")


def test_a_trainers_checkpoints_and_event_files_are_one_run(tmp_path):
    for i, (lr, seed) in enumerate(GRID):
        history = [{"step": step, "loss": loss} for step, loss in curve(lr, seed).items()]
        for n in (2, 6) if i else ():  # The first run has saved no checkpoint yet.
            write(
                tmp_path / f"{i}/checkpoint-{n}0/trainer_state.json", {"log_history": history[:n]}
            )
        closing_summary = [(80, "train/train_runtime", 5), (80, "eval/loss", 0.001)]
        arguments = {"per_device_train_batch_size": 8, "learning_rate": lr, "seed": seed}
        write_events(
            tmp_path / f"{i}/runs/Jan02_10-00-0{i}_annslaptop" / EVENTS,
            scalars("train/loss", lr, seed) + closing_summary,
            texts=[("args", json.dumps(arguments | {"output_dir": f"/home/annslaptop/{i}"}))],
        )
    assert list(assert_sweep(tmp_path, setting="learning_rate")) == ["loss"]


def test_keras_counts_epochs(tmp_path):
    for lr, seed in GRID:
        run = tmp_path / f"events/lr={lr}/seed{seed}"
        write_events(run / "train" / EVENTS, scalars("epoch_loss", 1, 1))
        by_step = scalars("evaluation_loss_vs_iterations", 1, 1, range(100, 900, 100))
        write_events(run / "validation" / EVENTS, scalars("epoch_loss", lr, seed) + by_step)
    assert_sweep(tmp_path / "events", "validation/epoch_loss", unit="epoch")
    history = write(tmp_path / "history.json", {"loss": [3, 2], "val_loss": [4, 3]})
    assert plx.read_logs(history)["time"].attrs["time_unit"] == "epoch"


def test_monitors_count_the_steps_of_all_environments(tmp_path):
    write(tmp_path / "0.monitor.csv", '#{"t_start": 100}\nr,l,t\n1,10,1\n3,30,5\n4,4')
    write(tmp_path / "1.monitor.csv", '#{"t_start": 102}\nr,l,t\n2,5,0.5\n')
    np.savez(tmp_path / "evaluations.npz", timesteps=[20, 40], results=[[1, 3], [5, 7]])
    with pytest.warns(UserWarning, match="cut off"):
        runs = plx.read_logs(tmp_path)
    assert points(runs, "r") == {10: 1, 15: 2, 45: 3}
    assert points(runs, "eval/mean_reward") == {20: 2, 40: 6}


def test_a_trial_of_ray_tune_counts_once(tmp_path):
    write(tmp_path / "experiment_state-2027-01-02_10-00-00.json", {"trial_data": [["{}", "{}"]]})
    for i, (lr, seed) in enumerate(GRID):
        trial = tmp_path / f"fit_5f1e2_0000{i}_{i}_lr={lr:.1f}_2027-01-02_10-00-00"
        results = [
            {"loss": loss, "training_iteration": step, "hostname": "annslaptop", "pid": i}
            for step, loss in curve(lr, seed).items()
        ]
        write(trial / "result.json", "".join(json.dumps(result) + "\n" for result in results))
        write(trial / "progress.csv", table(("training_iteration", "loss"), lr, seed))
        write_events(trial / EVENTS, scalars("ray/tune/loss", lr, seed))
        write(trial / "params.json", {"lr": lr, "seed": seed})
    assert list(assert_sweep(tmp_path, unit="iteration")) == ["loss"]


def test_both_stores_of_mlflow_without_deleted_runs(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database, database:
        database.executescript(
            "CREATE TABLE experiments (experiment_id, name);"
            "INSERT INTO experiments VALUES (1, 'sweep');"
            "CREATE TABLE runs (run_uuid, name, experiment_id, lifecycle_stage, start_time);"
            "CREATE TABLE params (run_uuid, key, value);"
            "CREATE TABLE metrics (run_uuid, key, step, value, is_nan, timestamp);"
        )
        for i, (lr, seed) in enumerate([*GRID, (1, 0)]):
            stage, name = "deleted" if lr == 1 else "active", f"calm-elk-{i}"
            run = tmp_path / f"mlruns/1/{i:032x}"
            write(run / "meta.yaml", f"lifecycle_stage: {stage}\nrun_name: {name}\n")
            database.execute("INSERT INTO runs VALUES (?, ?, 1, ?, 0)", (i, name, stage))
            for key, value in {"lr": lr, "seed": seed}.items():
                write(run / "params" / key, str(value))
                database.execute("INSERT INTO params VALUES (?, ?, ?)", (i, key, str(value)))
            rows = [(i, *point) for point in curve(lr, seed).items()]
            write(run / "metrics/train/loss", "".join(f"0 {v} {step}\n" for _, step, v in rows))
            database.executemany("INSERT INTO metrics VALUES (?, 'train/loss', ?, ?, 0, 0)", rows)
    assert_sweep(tmp_path / "mlruns", "train/loss")
    assert_sweep(tmp_path / "mlflow.db", "train/loss")


def test_the_run_folders_of_weights_and_biases(tmp_path):
    record_class = pytest.importorskip("wandb.proto.wandb_internal_pb2").Record
    for i, (lr, seed) in enumerate(GRID):
        records = [record_class()]
        for key, value in {"lr": lr, "seed": seed, "_wandb": {"host": "annslaptop"}}.items():
            records[0].run.config.update.add(key=key, value_json=json.dumps(value))
        for step, loss in curve(lr, seed).items():
            records.append(record_class())
            records[-1].history.step.num = step
            records[-1].history.item.add(nested_key=["loss"], value_json=str(loss))
        data = b":W&B\xe1\xbe\0"
        for piece in (record.SerializeToString() for record in records):
            data += struct.pack("<IHB", zlib.crc32(b"\1" + piece), len(piece), 1) + piece
        run = tmp_path / f"wandb/offline-run-20270102_10000{i}-abcdefg{i}"
        write(run / "files/output.log", "step 1 loss 2\nstep 2 loss 1\n")
        (run / f"run-abcdefg{i}.wandb").write_bytes(data)
    assert_sweep(tmp_path)


def test_exported_runs_may_share_a_name_but_may_not_be_means(tmp_path):
    path = write(tmp_path / "x.csv", "Step,a - acc,a - acc\n1,0.1,0.2\n2,0.3,0.4\n")
    assert plx.read_logs(path)["acc"].values.tolist() == [[0.1, 0.3], [0.2, 0.4]]
    write(path, "Step,opt: a - acc,opt: a - acc__MIN,opt: a - acc__MAX\n1,0.2,0.1,0.3\n")
    with pytest.raises(ValueError, match="mean of a group"):
        plx.read_logs(path)


def test_sacred(tmp_path):
    for i, (lr, seed) in enumerate(GRID, 1):
        values = [{"py/object": "numpy.float64", "value": v} for v in curve(lr, seed).values()]
        metrics = {"train.loss": {"steps": list(STEPS), "values": values}}
        files = {"metrics.json": metrics, "config.json": {"lr": lr, "seed": seed}, "cout.txt": ""}
        for name, content in (files | {"run.json": {"host": {"hostname": "annslaptop"}}}).items():
            write(tmp_path / str(i) / name, content)
    assert_sweep(tmp_path, "train.loss")


def test_dvclive(tmp_path):
    for i, (lr, seed) in enumerate(GRID):
        run = tmp_path / f"exp{i}/dvclive"
        write(run / "params.yaml", f"lr: {lr}\nseed: {seed}\n")
        write(run / "metrics.json", {"eval": {"loss": 0.1}, "step": 80})
        for split, own in {"eval": lr, "train": 1}.items():
            text = table(("step", "loss"), own, seed, separator="\t")
            write(run / f"plots/metrics/{split}/loss.tsv", text)
    assert_sweep(tmp_path, "eval/loss")


def test_hydra_resolves_references(tmp_path):
    for i, (lr, seed) in enumerate(GRID):
        run = tmp_path / f"multirun/2027-01-02/10-00-00/{i}"
        config = f"repeat: {seed}\nseed: ${{repeat}}\nopt:\n  lr: {lr}\nhome: ${{oc.env:HOME}}\n"
        write(run / ".hydra/config.yaml", config)
        write(run / "metrics.csv", table(("step", "loss"), lr, seed))
    assert_sweep(tmp_path, setting="opt/lr")


def test_a_trainers_history_under_another_name_ends_with_its_training(tmp_path):
    history = [{"step": 5, "eval_loss": 2}, {"step": 9, "eval_loss": 3}]
    history += [{"step": 9, "train_runtime": 1}, {"step": 9, "eval_loss": 2}]
    assert points(plx.read_logs(write(tmp_path / "a.json", history)), "eval_loss") == {5: 2, 9: 3}


def test_runs_whose_event_files_share_a_folder_keep_their_own_settings(tmp_path):
    for i, (lr, seed) in enumerate(GRID):
        path = tmp_path / f"events.out.tfevents.170000000{i}.node{i}.7.0"
        write_events(path, scalars("loss", lr, seed), hparams={"lr": lr, "seed": seed})
    with pytest.raises(ValueError, match="repeated='split'"):
        plx.read_logs(tmp_path)
    runs = plx.read_logs(tmp_path, repeated="split")
    assert points(runs, "loss", lr=0.1, seed=1) == pytest.approx(curve(0.1, 1))


def test_sacred_with_curves_in_its_info(tmp_path):
    for i, (lr, seed) in enumerate(GRID):
        info = {"loss": [{"value": v} for v in curve(lr, seed).values()], "loss_T": list(STEPS)}
        files = {"info.json": info, "config.json": {"lr": lr, "seed": seed}, "run.json": {}}
        for name, content in (files | {"cout.txt": ""}).items():
            write(tmp_path / str(i) / name, content)
    assert_sweep(tmp_path)


def test_the_settings_of_an_adapter_make_conditions(tmp_path):
    for i, (lr, seed) in enumerate(GRID):
        folder = tmp_path / f"run{i}_seed{seed}/checkpoint-80"
        history = [{"step": step, "loss": loss} for step, loss in curve(lr, seed).items()]
        write(folder / "trainer_state.json", {"log_history": history})
        modules = ["q", "k", "v", "o"]
        config = {"lora_alpha": lr, "target_modules": modules[i:] + modules[:i]}
        write(folder / "adapter_config.json", config)
    assert_sweep(tmp_path, setting="lora_alpha")
