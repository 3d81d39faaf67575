"""Small folders that each turn on one rule, with the line that must say what was read."""

import json
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from log_files import points, write

import plateaux as plx
from plateaux.io.readers.dataset.time_axis import time_axis


def table(run, steps=range(0, 60, 10), header="step,loss"):
    """Return a log whose values no other `run` has."""
    return f"{header}\n" + "".join(f"{step},{run}.{step + 1}\n" for step in steps)


def jobs(*configs, steps=None):
    files = {f"job{i}/config.json": config for i, config in enumerate(configs)}
    for i in range(len(configs)):
        files[f"job{i}/log.csv"] = table(i, steps[i]) if steps else table(i)
    return files


EARLY, LATE = range(0, 60, 10), range(60, 120, 10)
LOSSES = [9.5, 7.5, 5.5, 3.5, 2.5, 1.5]
CASES = {
    "resumed with more epochs": (
        {
            f"version_{i}/{name}": content
            for i, steps in enumerate([EARLY, LATE])
            for name, content in [
                ("log.csv", table(i, steps)),
                ("args.json", {"epochs": 5 + i, "out_dir": f"v{i}"}),
            ]
        },
        {},
        "1 run:",
    ),
    "resumed in the next numbered folder": (
        {"1/log.csv": table(0, EARLY), "2/log.csv": table(1, LATE)}
        | {f"{i}/config.json": {"seed": 5} for i in (1, 2)},
        {},
        "1 run:",
    ),
    "resumed, with the seed from a pattern": (
        {"a_s0/first.csv": table(0, EARLY), "a_s0/second.csv": table(1, LATE)},
        {"pattern": "{opt}_s{seed}"},
        "1 run:",
    ),
    "a late run of a table resumes no other": (
        {"x.csv": "seed,opt,step,loss\n0,a,0,3\n0,a,1,2\n0,a,2,1\n0,b,2,5\n0,b,3,4\n0,b,4,3\n"},
        {"by": "opt"},
        "2 runs:",
    ),
    "a pattern for runs that have two files": (
        {
            f"a_s{i}_{split}.csv": table(2 * i + j)
            for i in (0, 1)
            for j, split in enumerate(["train", "test"])
        },
        {"pattern": "{opt}_s{seed}"},
        "2 runs: 1 condition (opt), 2 seeds",
    ),
    "parts that state other settings are two runs": (
        {
            f"{name}.json": {"config": {"lr": len(name)}, "loss": LOSSES}
            for name in ("log", "stats")
        },
        {},
        "2 runs: 2 conditions (lr)",
    ),
    "equal curves with other settings are two runs": (
        {
            "a.json": {"config": {"lr": 1}, "loss": LOSSES},
            "sub/b.json": {"config": {"lr": 2}, "loss": LOSSES},
        },
        {},
        "2 runs:",
    ),
    "a copy that lacks the seed": (
        {"a_seed1.csv": table(1), "latest.tsv": table(1).replace(",", "\t")},
        {},
        "1 run:",
    ),
    "a run that diverged at once is no final score": (
        {"s0.csv": table(0), "s1.csv": "step,loss\n0,nan\n"},
        {},
        "2 runs:",
    ),
    "a shared file gives no seed": (
        {"config.json": {"seed": 1}, "run1.csv": table(0), "run2.csv": table(1)},
        {},
        "2 runs: 1 condition, by",
    ),
    "a nested setting by its last part": (
        jobs({"optim": {"lr": 1}}, {"optim": {"lr": 2}}),
        {"by": "lr"},
        "2 conditions (lr)",
    ),
    "what is recorded makes no condition": (
        jobs(*({"seed": i, "log_every": 1 + i // 2, "api_key": "ab"[i // 2]} for i in range(4))),
        {},
        "1 condition, 4 seeds",
    ),
    "the name of a loss is a setting": (
        jobs(*({"seed": i, "loss": ["mse", "l1"][i // 2]} for i in range(4))),
        {},
        "2 conditions (loss)",
    ),
    "a setting in the name and another in the file": (
        {f"lr{i}_s0/log.csv": table(i) for i in range(1, 5)}
        | {f"lr{i}_s0/config.json": {"lr": i // 3 + 1} for i in range(1, 5)},
        {},
        "4 runs: 4 conditions",
    ),
    "trials in a list": (
        {
            "all.json": [
                {"opt": o, "trial": i, "its": [*EARLY], "loss": LOSSES}
                for o in "ab"
                for i in range(3)
            ]
        },
        {},
        "2 conditions (opt), 3 runs each, by step",
    ),
    "runs below a line of settings": (
        {"x.json": [{"note": "sweep"}, {"seed": 0, "loss": LOSSES}, {"seed": 1, "loss": LOSSES}]},
        {},
        "2 runs:",
    ),
    "a bare list": ({"loss.json": LOSSES}, {}, "by row. Metric: loss"),
    "values by step": ({"loss.json": {"0": 2.5, "10": 1.5}}, {}, "by step. Metric: loss"),
    "steps under another name": (
        {"x.json": {"games": [*EARLY], "loss": LOSSES}},
        {"step": "games"},
        "by game",
    ),
    "seconds": ({"x.csv": "time,loss\n0.5,3\n1.7,2\n2.9,1\n"}, {}, "by second"),
    "a column for each run, after the metric": (
        {"x.csv": "step,a_seed0_loss,a_seed1_loss\n0,1,2\n1,3,4\n"},
        {},
        "1 condition, 2 seeds",
    ),
    "two metrics in a file named after one": (
        {"loss.csv": "step,loss,acc\n0,1,2\n1,3,4\n"},
        {"metrics": "loss"},
        "1 run:",
    ),
    "a text column labels runs that have no steps": (
        {"x.csv": "arm,loss\n" + "".join(f"{'ab'[i % 2]},{i}.5\n" for i in range(8))},
        {},
        "2 conditions (arm)",
    ),
    "a unit follows its metric": (
        {
            "x.csv": "step,tag,unit,value\n"
            + "".join(f"{t},loss,nat,{t}\n{t},acc,pc,1\n" for t in range(4))
        },
        {},
        "1 run:",
    ),
}
REFUSALS = {
    "two clocks": (
        {"s0.csv": table(0), "s1.csv": table(1, header="epoch,loss")},
        "counts epochs, but",
    ),
    "stacked runs that share no step": (
        {"x.csv": table(0, [3, 11, 25, 40, 4, 13, 27, 44])},
        "more than one run",
    ),
    "steps that start again in each epoch": (
        {"x.csv": "epoch,step,loss\n" + "".join(f"{i // 3},{i % 3},{i}.5\n" for i in range(9))},
        "start again with each 'epoch'",
    ),
    "rows of numbers that are no JSON": (
        {"x.json": "0,0.5\n1,0.4\n" + "2,0.3\n"},
        "not valid JSON",
    ),
}


def read(folder, files, **options):
    for name, content in files.items():
        write(folder / name, content)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return plx.read_logs(folder, **options)


@pytest.mark.parametrize("case", CASES)
def test_what_is_read(tmp_path, case):
    files, options, expected = CASES[case]
    assert expected in read(tmp_path, files, **options).attrs["read"]


@pytest.mark.parametrize("case", REFUSALS)
def test_what_is_refused(tmp_path, case):
    files, cause = REFUSALS[case]
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, files)


def test_a_long_table_without_steps_counts_each_metric_apart(tmp_path):
    rows = "".join(f"{split},loss,{i}\n" for i in range(3) for split in ("train", "test"))
    runs = read(tmp_path, {"x.csv": f"split,metric,value\n{rows}"})
    assert points(runs, "test/loss") == {0: 0, 1: 1, 2: 2}


def test_a_large_matrix_is_runs_only_under_the_name_of_a_metric(tmp_path):
    np.savez(tmp_path / "x", steps=[0, 1, 2], loss=np.ones((1200, 3)))
    np.savez(tmp_path / "weights", embedding=np.ones((1200, 3)))
    assert read(tmp_path, {}).sizes == {"seed": 1200, "time": 3}


def test_a_matrix_without_a_header_takes_its_columns(tmp_path):
    np.save(tmp_path / "x.npy", np.column_stack([EARLY, LOSSES]))
    with pytest.raises(ValueError, match="has no header"):
        read(tmp_path, {})
    assert points(read(tmp_path, {}, columns=["step", "loss"]), "loss")[50] == 1.5


def test_seeds_too_large_for_arrow_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr("plateaux.io.readers.parsing.records._LARGE", 0)
    rows = pd.DataFrame({"seed": np.uint64([2**63, 2**63 + 1]), "step": 0, "loss": 1.5})
    runs = read(tmp_path, {"x.jsonl": rows.to_json(orient="records", lines=True)})
    assert runs.sizes["seed"] == 2


@pytest.mark.parametrize(("start", "n_runs"), [(60, 1), (70, 1), (80, 2)])
def test_a_log_resumes_only_one_that_got_that_far(tmp_path, start, n_runs):
    files = {"version_0.csv": table(0), "version_1.csv": table(1, range(start, 200, 10))}
    assert read(tmp_path, files)["last_time"].count() == n_runs


def test_a_short_second_attempt_leaves_what_came_after_it(tmp_path):
    rows = table(0, range(0, 100, 10)) + "40,7\n50,8\n"
    found = points(read(tmp_path, {"x.csv": rows}), "loss")
    assert (found[40], found[50], found[90]) == (7, 8, 0.91)


def test_a_run_diverges_with_the_first_of_its_losses(tmp_path):
    text = "step,loss,val_loss\n0,2,2\n1,1,nan\n2,nan,nan\n3,nan,nan\n"
    assert read(tmp_path, {"x.csv": text})["diverged_at"].item() == 1


def test_conditions_that_fill_half_of_their_grid_share_a_dimension(tmp_path):
    cells = [(1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (3, 4)]
    files = jobs(*({"lr": lr, "wd": wd} for lr, wd in cells))
    assert read(tmp_path, files).sizes["condition"] == 6


def test_a_coarse_axis_has_each_record_at_the_next_time():
    steps = [np.array([1.0, 11, 21]) + late for late in range(4)] + [np.array([4.0])]
    axis = time_axis(steps, n_runs=10**6)
    assert axis.times.tolist() == [4, 14, 24]
    assert [own.tolist() for own in axis.positions] == [[0, 1, 2]] * 4 + [[0]]


def test_a_thinned_axis_keeps_the_steps_of_the_run_that_lasts_longest():
    steps = [np.array([0.0, 1, 2]) + 3 * i for i in range(20)]
    axis = time_axis(steps, n_runs=10**6)
    assert axis.times[axis.positions[-1]].tolist() == steps[-1].tolist()


def test_a_run_diverges_if_its_training_loss_goes_no_further(tmp_path):
    text = "step,loss,val_loss\n0,2,2\n1,1,nan\n"
    assert read(tmp_path, {"x.csv": text})["diverged_at"].item() == 1


def json_lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.mark.parametrize("nested", [[], [0.1], {"train": 0.1}])
def test_one_nested_value_does_not_hide_the_single_values_of_its_key(tmp_path, nested):
    records = [{"step": step, "loss": loss} for step, loss in enumerate([3, 2, 1, nested])]
    runs = read(tmp_path, {"x.jsonl": json_lines(*records)})
    assert points(runs, "loss") == {0: 3, 1: 2, 2: 1}


@pytest.mark.parametrize("large", [0, 2**20])
def test_a_flat_and_a_nested_name_are_one_metric(tmp_path, monkeypatch, large):
    monkeypatch.setattr("plateaux.io.readers.parsing.records._LARGE", large)
    log = json_lines({"step": 0, "eval/loss": 3}, {"step": 1, "eval": {"loss": 2}})
    assert points(read(tmp_path, {"x.jsonl": log}), "eval/loss") == {0: 3, 1: 2}


@pytest.mark.parametrize(
    "ids", [["2026-03-01T10:00:00+02:00", "2026-03-01T11:00:00+02:00"], [2**63 + 1, 2**63 + 2]]
)
def test_arrow_does_not_respell_the_ids_of_runs(tmp_path, monkeypatch, ids):
    monkeypatch.setattr("plateaux.io.readers.parsing.records._LARGE", 0)
    log = json_lines(
        *({"run": one, "step": step, "loss": 9 - step} for one in ids for step in EARLY)
    )
    assert read(tmp_path, {"x.jsonl": log})["seed"].values.tolist() == list(map(str, ids))


def test_a_job_that_resumed_in_the_middle_of_a_line_loses_only_the_cut_record(tmp_path):
    before, after = (
        json_lines(*({"step": s, "loss": 9 - s} for s in own)) for own in ([0, 1], [1, 2])
    )
    path = write(tmp_path / "x.jsonl", before[:-6] + after)
    with pytest.warns(UserWarning, match="line 2: a record is cut off"):
        assert points(plx.read_logs(path), "loss") == {0: 9, 1: 8, 2: 7}


@pytest.mark.parametrize("form", ["{0}__{1}__{2}__170001234{2}/log.csv", "{1}/{0}/seed{2}.csv"])
def test_an_environment_in_the_names_is_a_setting_of_its_own(tmp_path, form):
    grid = product(["Hopper-v4", "CartPole-v1"], ["ppo", "sac"], [1, 2, 3])
    files = {form.format(*one): table(i, header="step,reward") for i, one in enumerate(grid)}
    runs = read(tmp_path, files)
    assert runs["env"].values.tolist() == ["CartPole-v1", "Hopper-v4"]
    assert runs["condition"].values.tolist() == ["ppo", "sac"]


def test_the_number_of_a_trial_is_no_setting_of_a_search(tmp_path):
    files = {
        f"t{i}.csv": f"# lr={lr} dropout={dropout}\n" + table(i)
        for i, (lr, dropout) in enumerate([(0.3, 0.1), (0.1, 0.4), (0.4, 0.3), (0.2, 0.2)])
    }
    assert "number" not in read(tmp_path, files).coords


def test_a_seed_may_stand_before_its_word(tmp_path):
    grid = enumerate(product([0, 1, 2], ["adam", "sgd"]))
    runs = read(tmp_path, {f"{seed}seed_{arm}/log.csv": table(i) for i, (seed, arm) in grid})
    assert runs["seed"].values.tolist() == [0, 1, 2]
    assert runs["condition"].values.tolist() == ["adam", "sgd"]
