import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_files import points, write

import plateaux as plx


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        return plx.read_logs(write(tmp_path / "log.csv", text), **options)

    return read_text


def sweep(steps=6, **levels):
    """Return a log in which every value of the loss is different."""
    index = pd.MultiIndex.from_product([*levels.values(), range(steps)], names=[*levels, "step"])
    return index.to_frame(index=False).assign(loss=np.arange(len(index)) + 0.5)


def assert_holds(runs, log):
    """Check that each value of the loss is under its own labels, and that there is no other."""
    found = runs["loss"].to_dataframe().reset_index().dropna(subset="loss").sort_values("loss")
    found = found if "step" in found else found.rename(columns={"time": "step"})
    for name in set(log) & set(found):
        assert found[name].tolist() == log.sort_values("loss")[name].tolist(), name


# Telling runs apart


@given(st.sampled_from(["blocks", "by step", "backwards", "shuffled"]), st.integers(0, 99))
def test_conditions_are_found_in_any_order_of_rows(order, seed):
    rng = np.random.default_rng(seed)
    log = sweep(optimizer=["adam", "sgd"], alpha=[0.1, 0.3], seed=[0, 1, 2])
    log = log.assign(
        solved=rng.integers(0, 2, len(log)),
        schedule=0.5 ** (log["step"] // 3),
        size=np.where(log["optimizer"] == "adam", 10, 20),
        epoch=log["step"] // 2,
    )
    rows = {
        "blocks": log,
        "by step": log.sort_values("step", kind="stable"),
        "backwards": log[::-1],
        "shuffled": log.sample(frac=1, random_state=seed),
    }[order]
    runs = plx.read_logs(rows)
    assert runs["loss"].dims == ("alpha", "optimizer", "seed", "time")
    assert_holds(runs, log)


def test_a_long_log_sorted_by_step_has_the_same_conditions():
    log = sweep(steps=8000, alpha=[1, 2], beta=[3, 4], seed=[0, 1])
    assert plx.read_logs(log.sort_values("step")).identical(plx.read_logs(log))


def test_without_steps_each_run_counts_its_own_rows():
    log = sweep(seed=[0, 1], weight_decay=[0, 0.1])
    runs = plx.read_logs(log.drop(columns="step"))
    assert runs.equals(plx.read_logs(log))
    assert runs["time"].attrs["time_unit"] == "row"


def test_an_outcome_of_each_run_is_no_condition():
    log = sweep(method=["a", "b"], seed=[0, 1, 2, 3])
    log["grokked"] = (log["seed"] % 2 == 0) ^ (log["method"] == "a")
    assert plx.read_logs(log)["loss"].dims == ("method", "seed", "time")


def test_named_runs_are_numbered_within_their_condition():
    log = sweep(run=["w", "x", "y", "z"])
    log["arm"] = np.where(log["run"] < "y", "control", "treated")
    runs = plx.read_logs(log)
    assert runs["loss"].dims == ("arm", "seed", "time")
    assert runs["run"].values.tolist() == [["w", "x"], ["y", "z"]]
    assert_holds(runs, log)
    assert plx.read_logs(log, by=[])["seed"].values.tolist() == ["w", "x", "y", "z"]


def test_by_never_merges_runs():
    log = sweep(optimizer=["adam", "sgd"], lr=[0.1, 0.2], seed=[0])
    with pytest.raises(ValueError, match=r"differ in \['lr'\].*by=\['optimizer', 'lr'\]"):
        plx.read_logs(log, by="optimizer")
    assert plx.read_logs(log, by=["optimizer", "LR", "seed"])["loss"].dims[:2] == (
        "optimizer",
        "LR",
    )


def test_a_random_search_shares_one_condition_dimension():
    log = sweep(trial=range(30))
    log["lr"], log["weight_decay"] = (
        np.random.default_rng(0).random((2, 30)).round(9)[:, log["trial"]]
    )
    runs = plx.read_logs(log)
    assert dict(runs["loss"].sizes) == {"condition": 30, "seed": 1, "time": 6}
    assert runs["lr"].dims == runs["weight_decay"].dims == ("condition",)
    assert_holds(runs, log)


def test_a_hole_in_the_grid_is_a_missing_run():
    log = sweep(lr=[0.1, 0.1 + 0.2], seed=[0, 2**62 + 1])[:-6]
    runs = plx.read_logs(log)
    assert runs["last_time"].sel(lr=0.3, seed=2**62 + 1).isnull()
    assert plx.critical_time(runs["loss"])["status"].values[1, 1] == "missing"


def test_a_setting_may_be_blank_for_a_whole_run_but_not_for_one_row(read):
    rows = "momentum,step,loss\n,0,4\n,1,3\n,2,3\n0.9,0,2\n0.9,1,1\n0.9,2,1\n"
    assert read(rows)["momentum"].values.tolist() == ["0.9", "none"]
    with pytest.raises(ValueError, match="line 6: 'momentum' is blank"):
        read(rows.replace("\n,", "\n0,").replace("0.9,1", ",1"), by="momentum")


def test_spellings_of_a_label_are_one_condition_unless_both_log_the_same_steps():
    log = sweep(optimizer=["adam", "sgd"], seed=[0, 1])
    slipped = log.assign(optimizer=["Adam", *log["optimizer"][1:]])
    assert plx.read_logs(slipped).identical(plx.read_logs(log))
    assert plx.read_logs(sweep(arm=["K", "k"], seed=[0]))["arm"].values.tolist() == ["K", "k"]


def test_a_column_that_differs_in_every_run_does_not_displace_the_conditions(tmp_path):
    for name, seed in itertools.product(["adam", "sgd"], [0, 1]):
        write(tmp_path / f"{name}_s{seed}.csv", f"step,loss,ckpt\n0,1,{seed}{name}\n")
    assert plx.read_logs(tmp_path)["loss"].dims == ("condition", "seed", "time")


@pytest.mark.parametrize("name", ["width", "window", "mode"])
def test_a_condition_keeps_its_name(name):
    log = sweep(**{name: [8, 16]}, seed=[0]).assign(time=lambda log: log["step"] * 1.5)
    runs = plx.read_logs(log)
    assert runs["logged_time"].dims == (name, "seed", "time")
    assert plx.critical_time(runs["loss"])[name].values.tolist() == [8, 16]


# Names of files


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("{}_s{}.csv", "{optimizer}_s{seed}"),
        ("{}_s{}/version_0/metrics.csv", "{optimizer}_s{seed}"),
        ("{}/seed={}.tsv", "{optimizer}/seed={seed}.tsv"),
        ("2027-{}-{}.csv", "*-{optimizer}-{seed}"),
        ("{}/seed_{}/log.csv", "{optimizer}/*/log"),
        ("{}_s{}.csv", None),
        ("{}/version_{}/metrics.csv", None),
        ("{}/{}.csv", None),
        ("{}-{}.csv", None),
        ("{}{}/log.csv", None),
        ("{1}_{0}.csv", None),
        ("{}_Run{}.csv", None),
        ("{}/seed{}/log.csv", None),
    ],
)
def test_seeds_and_conditions_come_from_paths(tmp_path, layout, pattern):
    for i, (name, seed) in enumerate(itertools.product(["adam", "sgd_slow"], [7, 42])):
        write(tmp_path / "é [1]" / layout.format(name, seed), f"step,loss\n0,{i}\n")
    runs = plx.read_logs(tmp_path / "é [1]", pattern=pattern)
    assert runs["optimizer" if pattern else "condition"].values.tolist() == ["adam", "sgd_slow"]
    assert runs["seed"].values.tolist() == [7, 42]
    assert runs["loss"].values.ravel().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("names", "conditions"),
    [
        ("ppo/calm-sea-4 ppo/red-sun-9 dqn/odd-elk-7 dqn/icy-bay-1", ["dqn", "ppo"]),
        ("ppo/run_0 ppo/run_1 dqn/run_2 dqn/run_3", ["dqn", "ppo"]),
        ("2027-01-02/10-30-15 2027-01-02/11-02-15 2027-01-03/09-00-41 2027-01-03/09-10-07", []),
        ("a_1e-3 a_1e-4 b_1e-3 b_1e-4", ["a_1e-3", "a_1e-4", "b_1e-3", "b_1e-4"]),
        ("calm-sea-1 red-sun-2 odd-elk-1 icy-bay-2", []),
    ],
)
def test_folders_group_runs_but_dates_and_chance_numbers_do_not(tmp_path, names, conditions):
    for i, name in enumerate(names.split()):
        write(tmp_path / name / "log.csv", f"step,loss\n0,{i}\n")
    runs = plx.read_logs(tmp_path)
    assert list(runs.indexes.get("condition", [])) == conditions
    assert sorted(runs["loss"].values.ravel()) == [0, 1, 2, 3]


def test_a_number_in_a_name_is_no_seed_if_the_logs_have_their_own(tmp_path):
    names = ["adam_64", "adam_128", "sgd_64", "sgd_128"]
    for name in names:
        write(tmp_path / f"{name}.csv", "seed,step,loss\n0,0,1\n1,0,2\n")
    assert plx.read_logs(tmp_path)["condition"].values.tolist() == names


@pytest.mark.parametrize("column", ["run_idx", "seed_id", "trial_number"])
def test_a_column_that_counts_repeats_is_no_condition(read, column):
    rows = [f"{arch},{i},{t},1\n" for arch in ("cnn", "mlp") for i in (0, 1) for t in (0, 1)]
    runs = read(f"arch,{column},step,loss\n" + "".join(rows))
    assert runs["loss"].sizes == {"arch": 2, "seed": 2, "time": 2}


@pytest.mark.parametrize(
    ("header", "step", "unit"),
    [
        ("epoch,lr", None, "epoch"),
        ("epoch,step", None, "step"),
        ("tokens_seen,lr", None, "token"),
        (",frame", None, "frame"),
        ("step,flops", "flops", "FLOP"),
        ("step,wall_time", "wall_time", "second"),
        ("step,epoch", "row", "row"),
    ],
)
def test_the_clock_keeps_its_own_name(read, header, step, unit):
    runs = read(f"{header},loss\n1,1,2\n2,2,1\n", step=step)
    assert plx.critical_time(runs["loss"]).attrs["time_unit"] == unit


def test_true_and_false_stay_the_labels_of_a_condition(tmp_path):
    frame = pd.DataFrame({"norm": [True, True, False], "step": [0, 1, 0], "loss": [1.0, 2, 3]})
    frame.to_csv(tmp_path / "log.csv", index=False)
    write(tmp_path / "log.json", frame.to_dict("records"))
    for norm, rows in frame.groupby("norm"):
        run = {"config": {"norm": bool(norm), "seed": 0}, **rows[["step", "loss"]].to_dict("list")}
        write(tmp_path / "runs" / f"{len(rows)}.json", run)
    for source in (frame, tmp_path / "log.csv", tmp_path / "log.json", tmp_path / "runs"):
        assert points(plx.read_logs(source), "loss", norm="True") == {0: 1, 1: 2}


def test_a_pattern_reads_the_names_of_runs_and_columns(read):
    for header in ("step,lr0.1_s1 - value,lr1e-3_s1 - value", "step,lr0.1_s1,lr1e-3_s1"):
        runs = read(header + "\n0,1,2\n", pattern="lr{lr}_s{seed}")
        assert points(runs, "value", lr=0.001, seed=1) == {0: 2}


def test_files_are_runs_unless_they_complement_each_other(tmp_path):
    for i, name in enumerate(["run10", "run9"]):
        write(tmp_path / name / "train.csv", f"step,loss\n0,{i}\n")
        write(tmp_path / name / "eval.csv", f"step,acc\n5,{i}\n")
    runs = plx.read_logs([tmp_path, f"{tmp_path}/**/*.csv"])
    assert runs["seed"].values.tolist() == ["run9", "run10"]
    assert points(runs, "acc", seed="run9") == {5: 1}


def test_numbered_files_with_other_metrics_are_not_one_run(tmp_path):
    write(tmp_path / "s0.csv", "step,loss\n0,1\n")
    write(tmp_path / "s1.csv", "step,train_loss\n0,2\n")
    with pytest.warns(UserWarning, match="no loss.*s1.csv"):
        assert plx.read_logs(tmp_path).sizes["seed"] == 2


def test_files_with_the_same_seeds_are_conditions(tmp_path):
    for name in ("a", "b"):
        write(tmp_path / f"{name}.csv", "seed,step,loss\n0,0,1\n1,0,2\n")
    assert plx.read_logs(tmp_path)["condition"].values.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="only their names differ"):
        plx.read_logs(tmp_path, by=[])


def test_stated_settings_tell_files_apart(tmp_path):
    for i, (lr, seed) in enumerate(itertools.product([0.1, 0.2], [0, 1])):
        config = {"lr": lr, "seed": seed, "host": f"node{i % 3}"}
        write(tmp_path / f"{i}.json", {"config": config, "history": [{"step": 0, "loss": i}]})
    assert points(plx.read_logs(tmp_path), "loss", lr=0.2, seed=0) == {0: 2}


def test_files_that_a_pattern_cannot_tell_apart_stay_apart(tmp_path):
    for i, folder in enumerate(["old", "new"]):
        write(tmp_path / folder / "adam_s0.csv", f"step,loss\n0,{i}\n1,{i}\n")
    runs = plx.read_logs(tmp_path, pattern="{optimizer}_s{seed}")
    assert points(runs, "loss", condition="new") == {0: 1, 1: 1}


# Repeated steps


def test_a_restart_replaces_the_steps_that_it_goes_through_again(read):
    text = "step,lr,loss\n0,1,9\n10,1,8\n20,1,7\n25,1,nan\n10,1,8\n20,1,6\n30,1,5\n"
    with pytest.warns(UserWarning, match="restart.*from step 20"):
        runs = read(text)
    assert points(runs, "loss") == {0: 9, 10: 8, 20: 6, 30: 5}
    assert runs["diverged_at"].isnull()
    assert read(text, repeated="last").identical(runs)


@pytest.mark.parametrize(
    "steps", [[0, 1, 2, 0, 1], [0, 0, 1, 1, 2, 2], [0, 10, 20, 30, 5, 15, 25], [1, 1]]
)
def test_two_runs_without_labels_are_refused(steps):
    log = pd.DataFrame({"step": steps, "loss": np.arange(len(steps)) + 0.5})
    with pytest.raises(ValueError, match=r"more than one run.*repeated='split'"):
        plx.read_logs(log)
    assert points(plx.read_logs(log, repeated="last"), "loss")[steps[-1]] == len(steps) - 0.5
    split = plx.read_logs(log, repeated="split")
    assert (split.sizes["seed"], split["loss"].count()) == (2, len(steps))
    assert split["seed"].attrs["numbered"] == "by position"


@pytest.mark.parametrize("counter", ["step", "batch", "batch_idx"])
def test_steps_that_start_again_with_each_epoch_are_explained(counter):
    with pytest.raises(ValueError, match="start again with each 'epoch'"):
        plx.read_logs(sweep(epoch=[0, 1]).rename(columns={"step": counter}))


def test_a_batch_size_is_no_counter():
    log = sweep(batch=[16, 32, 64, 128]).sort_values(["step", "batch"])
    assert plx.read_logs(log.rename(columns={"step": "epoch"}))["loss"].shape == (4, 1, 6)


def test_rows_that_are_repeated_or_late_lose_nothing(read):
    runs = read("step,loss\n0,4\n2,2\n3,1\n3,1\n1,3\n0,4\n")
    assert points(runs, "loss") == {0: 4, 1: 3, 2: 2, 3: 1}


# Values that are not finite


@pytest.mark.parametrize(
    ("columns", "diverged_at", "stored"),
    [
        ({"loss": "3 2 nan nan", "acc": ".1 .2 0 0"}, 2, {"loss": [3, 2, np.nan, np.nan]}),
        ({"loss": "3 2 1 inf", "val_loss": "3 2 1 1"}, 3, {}),
        ({"loss": "nan nan nan nan"}, 0, {}),
        ({"loss": "3 2 NA NA", "acc": ".1 .2 .3 .4"}, np.nan, {}),
        ({"loss": "3 nan 2 1"}, np.nan, {"loss": [3, np.inf, 2, 1]}),
        (
            {"loss": "3 2 1 1", "grad_norm": "1 inf 1 nan"},
            np.nan,
            {"grad_norm": [1, np.nan, 1, np.inf]},
        ),
        ({"loss": "3 2 1 1", "f1": "nan nan .5 .9"}, np.nan, {"f1": [np.nan, np.nan, 0.5, 0.9]}),
        ({"loss": "3 2 1 NA", "val_loss": "nan nan nan nan"}, np.nan, {}),
        ({"loss": "3 2 1 1", "loss_scale": "1 1 inf inf"}, np.nan, {}),
        ({"loss": "3 2 0 0", "val_loss": "3 2 nan nan"}, 2, {}),
        ({"reward": "1 nan nan nan", "lr": "4 3 2 1"}, 1, {}),
    ],
)
def test_only_a_loss_that_never_recovers_is_divergence(read, columns, diverged_at, stored):
    table = pd.DataFrame({name: cells.split() for name, cells in columns.items()})
    runs = read(table.to_csv(index_label="step")).squeeze("seed")
    np.testing.assert_equal(runs["diverged_at"].item(), diverged_at)
    for name, values in stored.items():
        np.testing.assert_equal(runs[name].values, values)


def test_divergence_reaches_the_status_of_every_metric(read):
    rows = [f"0,{t},{'nan' if t > 5 else 2},0.1,1\n" for t in range(9)]
    rows += [f"1,{t},2,0.1,{'nan' if t > 5 else 1}\n" for t in range(9)]
    runs = read("seed,step,loss,acc,grad_norm\n" + "".join(rows))
    times = plx.critical_time(runs["acc"], threshold=0.9)
    assert times["status"].values.tolist() == ["diverged", "censored"]


def test_a_trainers_filtered_loss_of_zero_is_divergence(tmp_path):
    history = [{"step": 1, "loss": 2, "grad_norm": 1}, {"step": 2, "loss": 0, "grad_norm": np.nan}]
    runs = plx.read_logs(write(tmp_path / "trainer_state.json", {"log_history": history}))
    assert (points(runs, "loss"), runs["diverged_at"].item()) == ({1: 2}, 2)


def test_a_data_frames_nan_is_divergence_only_where_it_cannot_be_a_blank():
    log = sweep(seed=[0, 1, 2]).assign(acc=0.5)
    log.loc[[4, 5, 7, 9, 11, 16, 17], "loss"] = np.nan
    log.loc[[16, 17], "acc"] = np.nan
    runs = plx.read_logs(log)
    np.testing.assert_equal(runs["diverged_at"].values, [4, np.nan, np.nan])
    assert runs["last_time"].values.tolist() == [5, 5, 3]


# Runs that hardly share a step


def episodes(n_runs, length, seed=0):
    gaps = np.random.default_rng(seed).integers(1, 400, (n_runs, length))
    return sweep(length, seed=range(n_runs)).assign(step=gaps.cumsum(axis=1).ravel())


@pytest.mark.parametrize(("n_runs", "length"), [(20, 100), (300, 20), (300, 2)])
def test_runs_at_their_own_steps_stay_small_and_lose_nothing(n_runs, length):
    log = episodes(n_runs, length)
    runs = plx.read_logs(log)
    assert runs["loss"].size <= 3 * len(log)
    assert_holds(runs, log)
    assert (np.diff(runs["time"]) > 0).all()
    assert abs(runs["time"] - runs["step"]).max() < 5 * 400
    assert runs["last_time"].values.tolist() == log.groupby("seed")["step"].max().tolist()


def test_runs_at_their_own_steps_go_through_the_analysis(tmp_path):
    log = episodes(40, 200)
    truth = np.linspace(10_000, 25_000, 40)
    log["loss"] = np.where(log["step"] < truth[log["seed"]], 1, 0.1)
    plx.save(plx.read_logs(log.rename(columns={"loss": "train/loss"})), tmp_path / "runs.nc")
    loss = plx.load(tmp_path / "runs.nc")["train/loss"]
    assert "step" in loss.coords
    times = plx.critical_time(loss)
    expected = log[log["loss"] < 1].groupby("seed")["step"].min()
    np.testing.assert_array_equal(times["critical_time"], expected)
    aligned = plx.estimate(plx.align(loss, times, before=2000, after=2000), "median")["estimate"]
    np.testing.assert_allclose(aligned[[0, -1]], [1, 0.1])


# Options


def test_unusual_names_and_a_choice_of_metrics(read):
    runs = read("fold,tokens,a,b\n3,0.5,1,2\n", step="Tokens", seed="fold", metrics="B")
    assert list(runs) == ["b"]
    assert points(runs, "b", seed=3) == {0.5: 2}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "lr"}, ValueError, "by='lr' is not a column"),
        ({"by": 3}, TypeError, "by must be a name"),
        ({"step": "t"}, ValueError, "no column 't'"),
        ({"seed": "s"}, ValueError, "no column 's'"),
        ({"metrics": "acc"}, ValueError, "no metric 'acc'; choose from loss"),
        ({"pattern": "plain"}, ValueError, "names in braces"),
        ({"pattern": "{a}_{a}"}, ValueError, "each name once"),
        ({"pattern": "{a}@{seed}"}, ValueError, "does not fit"),
        ({"repeated": "mean"}, ValueError, "give 'last'"),
        ({"decimal": ";"}, ValueError, "give '.' or ','"),
    ],
)
def test_bad_options_are_explained(read, options, error, message):
    with pytest.raises(error, match=message):
        read("step,loss\n0,1\n", **options)


def test_bad_sources_are_explained(tmp_path):
    for source, error, message in [
        (tmp_path / "*.csv", FileNotFoundError, "no file or folder"),
        (tmp_path, ValueError, "no log in a known format"),
        ([], ValueError, "no logs"),
        ({"loss": [1]}, TypeError, "path or a pandas DataFrame"),
        (pd.DataFrame(), ValueError, "data frame"),
        (pd.DataFrame({"step": [], "loss": []}), ValueError, "no values"),
    ]:
        with pytest.raises(error, match=message):
            plx.read_logs(source)


def test_a_dataset_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("plateaux.io.readers.dataset.grid.MAX_BYTES", 80)
    with pytest.raises(ValueError, match="name the metrics that you need"):
        plx.read_logs(sweep(seed=[0, 1]))
