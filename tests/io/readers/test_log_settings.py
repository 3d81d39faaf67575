import itertools
import json

import pandas as pd
import pytest
from log_files import points, write

import plateaux as plx
from plateaux.variables import fixed_settings

GRID = list(itertools.product([0.1, 0.5], [0, 1]))
JSON = '{{"seed": {seed}, "frac": {frac}, "lr": 0.001, "job": {run}, "betas": [0.9, 0.98]}}'
YAML = "seed: {seed}\nfrac: {frac}\nlr: 1e-3\nbetas: !!python/tuple\n- 0.9\n- 0.98\nresume: null\n"
TOML = "seed = {seed}\nfrac = {frac}\nlr = 1e-3\nbetas = [0.9, 0.98]\n"
WANDB = (
    "_wandb:\n  value:\n    start: {run}\nseed:\n  value: {seed}\nfrac:\n  value: {frac}\n"
    "lr:\n  desc: null\n  value: 0.001\nbetas:\n  value: [0.9, 0.98]\n"
)


def write_runs(folder, configs):
    for run, config in enumerate(configs):
        write(folder / f"r{run}/log.csv", f"step,loss\n0,{run}\n")
        write(folder / f"r{run}/config.json", config)
    return folder


@pytest.mark.parametrize(
    ("log", "config", "text"),
    [
        ("r{}/log.csv", "r{}/config.json", JSON),
        ("r{}/logs/log.csv", "r{}/args.toml", TOML),
        ("version_{}/metrics.csv", "version_{}/hparams.yaml", YAML),
        ("r{}/log.csv", "r{}/.hydra/config.yaml", YAML),
        ("r{}/files/history.csv", "r{}/files/config.yaml", WANDB),
        ("r{}.csv", "r{}.json", JSON),
        ("r{}.csv", "r{}_config.yml", YAML),
    ],
    ids=lambda value: value[:24],
)
def test_settings_beside_a_log_give_its_seed_and_conditions(tmp_path, log, config, text):
    for run, (frac, seed) in enumerate(GRID):
        write(tmp_path / log.format(run), f"step,loss\n0,{run}\n")
        write(tmp_path / config.format(run), text.format(run=run, frac=frac, seed=seed))
    runs = plx.read_logs(tmp_path)
    assert runs["loss"].dims == ("frac", "seed", "time")
    assert [points(runs, "loss", frac=f, seed=s)[0] for f, s in GRID] == [0, 1, 2, 3]
    assert {"betas": [0.9, 0.98]} | fixed_settings(runs) == {"betas": [0.9, 0.98], "lr": 0.001}
    assert plx.read_logs(f"{tmp_path}/**/*.csv").identical(runs)


def test_runs_without_seeds_are_not_pooled_across_their_settings(tmp_path):
    grid = itertools.product([0.1, 0.2], [3, 5], range(2))
    configs = [{"lr": a, "state_dim": b, "t0": 1.7e9 + i} for i, (a, b, _) in enumerate(grid)]
    runs = plx.read_logs(write_runs(tmp_path / "grid", configs))
    assert dict(runs["loss"].sizes) == {"lr": 2, "state_dim": 2, "seed": 2, "time": 1}
    scan = [{"frac": i / 10, "t0": 1.7e9 + i} for i in range(3)]
    assert plx.read_logs(write_runs(tmp_path / "scan", scan))["loss"].dims[0] == "frac"


def test_results_beside_the_records_are_no_conditions(tmp_path):
    for seed, solved in enumerate([True, True, False]):
        run = {"seed": seed, "solved": solved, "took": seed + 0.5, "step": [0], "loss": [1]}
        write(tmp_path / f"r{seed}.json", run)
    assert plx.read_logs(tmp_path)["loss"].dims == ("seed", "time")


def test_a_file_that_several_runs_share_gives_settings_but_no_seed(tmp_path):
    write(tmp_path / "config.json", {"seed": 42, "lr": 0.1})
    for seed in (0, 1):
        write(tmp_path / f"seed{seed}.csv", "step,loss\n0,1\n")
    runs = plx.read_logs(tmp_path)
    assert (runs["seed"].values.tolist(), fixed_settings(runs)) == ([0, 1], {"lr": 0.1})


def test_a_run_that_was_done_twice_is_named(tmp_path):
    write_runs(tmp_path, [{"frac": frac, "seed": seed} for frac, seed in [*GRID, GRID[1]]])
    with pytest.warns(UserWarning, match="r1.*seed and the settings of another run"):
        assert plx.read_logs(tmp_path)["last_time"].count() == 5


def test_settings_that_cannot_be_read_stop_the_import(tmp_path):
    with pytest.raises(ValueError, match=r"config\.json should hold settings"):
        plx.read_logs(write_runs(tmp_path, ['{"lr": ']))


@pytest.mark.parametrize(
    ("column", "labels", "shown"),
    [
        ("data", ["/home/ann/a/train", "/home/ann/b/train"], ["a/train", "b/train"]),
        ("data", ["/home/ann/set", "/home/bob/set"], ["hidden 1", "hidden 2"]),
        ("api_key", ["hush", "hush2"], ["hidden 1", "hidden 2"]),
    ],
)
def test_secrets_and_folders_stay_out_of_the_labels(column, labels, shown):
    log = pd.DataFrame({column: labels * 2, "seed": [0, 0, 1, 1], "step": 0, "loss": [1, 2, 3, 4]})
    runs = plx.read_logs(pd.concat([log, log.assign(step=1)]))
    assert [points(runs, "loss", seed=0, **{column: label})[0] for label in shown] == [1, 2]


def test_a_private_name_that_was_asked_for_keeps_its_labels():
    log = pd.DataFrame({"token": ["a", "b"], "step": 0, "loss": 1})
    assert plx.read_logs(log, by="token")["token"].values.tolist() == ["a", "b"]


@pytest.mark.parametrize("names", ["/home/ann/{}_s{}", "/home/ann/{}/x{}", "/{}/home/ann/s{}"])
def test_runs_that_are_named_by_their_paths_lose_the_folders(names):
    runs = [names.format(*run) for run in itertools.product(["adam", "sgd"], [0, 1])]
    imported = plx.read_logs(pd.DataFrame({"run": runs, "step": 0, "loss": 1}))
    assert imported["last_time"].count() == 4
    assert "ann" not in json.dumps(imported.to_dict())


def test_a_setting_is_the_same_as_text_or_with_padding(tmp_path):
    configs = [{"lr": lr, "seed": i} for i, lr in enumerate([0.1, "0.1", " 1e-1 ", 0.5])]
    runs = plx.read_logs(write_runs(tmp_path, configs))
    assert runs["last_time"].count("seed").to_series().to_dict() == {0.1: 3, 0.5: 1}


def test_what_a_run_records_is_kept_but_is_no_condition(tmp_path):
    configs = [{"frac": f, "seed": s, "save_every": 10 + s, "verbose": s == 0} for f, s in GRID]
    runs = plx.read_logs(write_runs(tmp_path, configs))
    assert runs["loss"].dims == ("frac", "seed", "time")
    assert runs["save_every"].values.tolist() == [10, 11]
