"""Results folders as people leave them: read right, or refused with advice that works."""

import ast
import gzip
import itertools
import json
import lzma
import re

import numpy as np
import pandas as pd
import pytest
from log_files import points, write

import plateaux as plx
from plateaux.io.readers.parsing import dispatch
from plateaux.io.sources import opened
from plateaux.variables import fixed_settings

RUNS = list(itertools.product(["adam", "sgd"], [0, 1, 2]))
STEPS = list(range(0, 800, 100))


def acc(name, seed):
    return [round(len(name) / 10 + seed / 100 + step / 8000, 4) for step in STEPS]


def log(name, seed, /, **more):
    return pd.DataFrame({"step": STEPS, "test_acc": acc(name, seed)} | more)


def csv(name, seed, **options):
    return log(name, seed).to_csv(index=False, **options)


def number(name, seed):
    return RUNS.index((name, seed))


def lines(form):
    def text(name, seed):
        rows = zip(STEPS, acc(name, seed), strict=True)
        return "Starting on 2 devices\n" + "".join(form.format(*row) for row in rows)

    return lambda o, s: {f"{o}_s{s}.log": text(o, s)}


def assert_study(runs, steps=STEPS):
    (metric,) = (name for name in runs if name.endswith(("test_acc", "test/acc")))
    assert runs[metric].shape == (2, 3, len(STEPS))
    assert runs[metric].values.reshape(6, -1).tolist() == [acc(*run) for run in RUNS]
    assert runs["time"].values.tolist() == list(steps)


def save(folder, layout):
    for name, seed in RUNS:
        for path, content in layout(name, seed).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                (folder / path).write_bytes(content)
            elif path.endswith(".npy"):
                np.save(folder / path, content)
            else:
                write(folder / path, content)
    return folder


LAYOUTS = {
    "gzip": lambda o, s: {f"{o}_s{s}.csv.gz": gzip.compress(csv(o, s).encode())},
    "xz": lambda o, s: {f"{o}/{s}.json.xz": lzma.compress(log(o, s).to_json().encode())},
    "settings in names": lambda o, s: {f"opt={o},seed={s}/log.csv": csv(o, s)},
    "names in two cases": lambda o, s: {f"{o if s else o.title()}_s{s}.csv": csv(o, s)},
    "a second download": lambda o, s: {
        f"{o}_{s}{n}.csv": csv(o, s) for n in ["", " (1)"][: 2 - s // 2]
    },
    "a metric under two names": lambda o, s: {
        f"{o}_s{s}.csv": csv(o, s).replace("test_acc", "Test/Accuracy" if s else "test_acc")
    },
    "a shorter budget for later seeds": lambda o, s: {
        f"{o}_s{s}/log.csv": csv(o, s),
        f"{o}_s{s}/config.json": {"seed": s, "opt": o, "max_steps": 900 if s else 800},
    },
    "runs in brackets": lambda o, s: {
        "test_acc.csv": pd.DataFrame(
            {"step": STEPS} | {f"{name} (run {seed + 1})": acc(name, seed) for name, seed in RUNS}
        ).to_csv(index=False)
    },
    "stamps in names": lambda o, s: {f"{o}_20270102-10{s}015/log.csv": csv(o, s)},
    "two formats": lambda o, s: {
        f"{o}_s{s}.csv": csv(o, s),
        f"{o}_s{s}.result.json": {"history": log(o, s).to_dict("records"), "took": s + 0.5},
    },
    "a table of all beside each": lambda o, s: {
        f"{o}_s{s}.csv": csv(o, s),
        "all.csv": pd.concat(log(*r, opt=r[0], seed=r[1]) for r in RUNS).to_csv(index=False),
    },
    "a file for each split": lambda o, s: {
        f"{o}_s{s}_{split}.csv": csv(name, s).replace("test_acc", "acc")
        for split, name in [("train", "other"), ("test", o)]
    },
    "an array for each metric": lambda o, s: {
        f"{o}/{s}/{name}.npy": values
        for name, values in [("test_acc", acc(o, s)), ("loss", np.ones(8)), ("steps", STEPS)]
    },
    "a file for each checkpoint": lambda o, s: {
        f"{o}-seed{s}/step{step}/results.json": {"results": {"test": {"acc": value}}}
        for step, value in zip(STEPS, acc(o, s), strict=True)
    },
    "runs by name": lambda o, s: {
        "results.json": {
            "steps": STEPS,
            "runs": {name: {"test_acc": [acc(name, i) for i in range(3)]} for name, _ in RUNS},
        }
    },
    "a column for each run": lambda o, s: {
        "wide.csv": pd.DataFrame(
            {"step": STEPS} | {f"{n}_seed{i}_test_acc": acc(n, i) for n, i in RUNS}
        ).to_csv(index=False)
    },
    "a shared file for each condition": lambda o, s: {
        f"{len(o) % 2}0{len(o)}/config.YAML": f"base: &b {{opt: {o}}}\nfit: {{<<: *b}}\nseed: 9",
        f"{len(o) % 2}0{len(o)}/seed{s}/log.csv": csv(o, s),
    },
    "printed arguments": lambda o, s: {
        f"exp{number(o, s)}/log.csv": csv(o, s),
        f"exp{number(o, s)}/args.txt": f"Namespace(opt={o!r}, seed={s}, betas=[0.9, 0.98])",
    },
    "the tasks of a job array": lambda o, s: {
        f"task_{number(o, s)}/log.csv": csv(o, s),
        f"task_{number(o, s)}/args.json": {"opt": o, "seed": s},
    },
    "a folder of settings": lambda o, s: {
        f"logs/exp{number(o, s)}.csv": csv(o, s),
        f"configs/exp{number(o, s)}.json": {"opt": o, "seed": s},
    },
    "a table of settings": lambda o, s: {
        f"r{number(o, s)}/log.csv": csv(o, s),
        "runs.csv": "run_id,opt,seed,final_acc\n"
        + "".join(f"r{number(*run)},{run[0]},{run[1]},0.9{run[1]}\n" for run in RUNS),
    },
    "settings in a comment": lambda o, s: {
        f"run{number(o, s)}.csv": f"# opt={o} seed={s}\n{csv(o, s)}"
    },
    "the seed in the log and the name": lambda o, s: {
        f"{o}_{s}.csv": log(o, s, seed=s).to_csv(index=False)
    },
    "the seed in a label": lambda o, s: {
        "all.csv": pd.concat(log(*r, label="{}_seed{}".format(*r)) for r in RUNS).to_csv()
    },
    "a copy elsewhere": lambda o, s: {f"{at}/{o}_s{s}.csv": csv(o, s) for at in ("raw", "paper")},
    "the log so far at each checkpoint": lambda o, s: {
        f"{o}_s{s}/history_step{n}00.json": log(o, s)[:n].to_dict("list") for n in (6, 8)
    },
    "a table for each checkpoint": lambda o, s: {
        f"{o}_s{s}/step_{step}/eval.csv": f"test_acc\n{value}\n"
        for step, value in zip(STEPS, acc(o, s), strict=True)
    },
    "a column for each step": lambda o, s: {
        "test_acc.csv": pd.DataFrame(
            {"opt": n, "seed": i} | dict(zip(STEPS, acc(n, i), strict=True)) for n, i in RUNS
        ).to_csv(index=False)
    },
    "steps and values": lambda o, s: {
        f"{o}_s{s}.json": {"test_acc": {"steps": STEPS, "values": acc(o, s)}}
    },
    "split by pandas": lambda o, s: {f"{o}_s{s}.json": log(o, s).to_json(orient="split")},
    "exported by tensorboardX": lambda o, s: {
        "all_scalars.json": {
            f"runs/{n}_s{i}/test_acc": [[1.7e9, *pair] for pair in log(n, i).to_numpy().tolist()]
            for n, i in RUNS
        }
    },
    "Markdown": lambda o, s: {f"{o}_s{s}.txt": csv(o, s, sep="|").replace("\n", "\n---|---\n", 1)},
}
SIDE_FILES = {
    "by class": {"{}/classes.csv": "step,class,test_acc\n0,a,1\n0,b,1\n100,a,1\n100,b,1\n"},
    "scores": {"{}/final.csv": "epoch,test_acc\n9,0.5\n", "all.csv": "run,test_acc\na,1\nb,1\n"},
    "a replay below a run": {"adam_s0/peak/replay.csv": csv("replay", 0)},
    "a mean": {"mean.csv": csv("mean", 0)},
    "bad tables": {"{}/memory.csv": "step,used\n1,2\n2,3,4\n", "notes.txt": "To do\n- more, now"},
    "just begun": {"adam_s3/log.csv": "step,te", "adam_s4/log.csv": "", "adam_s5/x.json": '{"st'},
}
NEEDING_AN_OPTION = {
    "no header": lambda o, s: {f"{o}_s{s}.txt": csv(o, s, header=False, sep=" ")},
    "rows in JSON": lambda o, s: {f"{o}_s{s}.json": log(o, s).to_numpy().tolist()},
    "own clock": lambda o, s: {f"{o}_s{s}.csv": csv(o, s).replace("step", "games")},
    "printed": lines("12:01 INFO [step {0}/800] loss=nan | Test Acc: {1} (3.1 it/s)\n"),
    "printed with more from the second line on": lambda o, s: {
        f"{o}_s{s}.out": "".join(
            f"step {t} | test_acc: {v}{' | eta: 3.5m' if t else ''}\n"
            for t, v in zip(STEPS, acc(o, s), strict=True)
        )
    },
    "printed on two lines": lines("Iteration {0}\ntrain: acc 0.5\ntest: acc {1}\n"),
    "printed with a bare step": lines("{0} test_acc {1}\n"),
    "printed as a table": lambda o, s: {
        f"{o}_s{s}.txt": f"On cuda\n{log(o, s).to_string(index=False)}\nDone in 3 s\n"
    },
    "printed in one file": lambda o, s: {
        "out.txt": "".join(
            f"== opt={n} seed={i} ==\n"
            + "".join(map("step {} test_acc {}\n".format, STEPS, acc(n, i)))
            for n, i in RUNS
        )
    },
    "stacked": lambda o, s: {f"{o}.csv": "".join(csv(o, seed) for seed in range(3))},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_is_read_with_no_options(tmp_path, layout):
    assert_study(plx.read_logs(save(tmp_path, LAYOUTS[layout])))


@pytest.mark.parametrize("kind", SIDE_FILES)
def test_other_files_are_passed_over_and_named(tmp_path, kind):
    def layout(o, s):
        side = {path.format(f"{o}_s{s}"): text for path, text in SIDE_FILES[kind].items()}
        return side | {f"{o}_s{s}/log.csv": csv(o, s)}

    with pytest.warns(UserWarning, match="Passed over"):
        runs = plx.read_logs(save(tmp_path / "s3" / "bucket", layout))  # no seed of theirs
    assert_study(runs)
    first, second = runs.attrs["read"].splitlines()
    assert (
        first == "Read 6 runs: 2 conditions (adam; sgd), 3 seeds each, by step. Metric: test_acc."
    )
    assert second.startswith("Passed over: ")
    assert str(tmp_path) not in second


@pytest.mark.parametrize("layout", NEEDING_AN_OPTION)
def test_a_refusal_ends_with_the_option_that_works(tmp_path, layout):
    save(tmp_path, NEEDING_AN_OPTION[layout])
    with pytest.raises(ValueError, match=r"\w=") as refusal:
        plx.read_logs(tmp_path, metrics="test_acc")
    name, value = re.fullmatch(r".* (\w+)=(['\[].*)\.", str(refusal.value)).groups()
    assert_study(plx.read_logs(tmp_path, metrics="test_acc", **{name: ast.literal_eval(value)}))


@pytest.mark.parametrize("transposed", [False, True])
def test_arrays_of_seeds_by_time(tmp_path, transposed):
    for name in ("adam", "sgd"):
        curves = np.array([acc(name, seed) for seed in range(3)])
        arrays = {"test_acc": curves.T if transposed else curves, "seeds": [5, 6, 7]}
        np.savez(tmp_path / name, steps=STEPS, weights=np.ones((4, 4)), notes=[{}], **arrays)
    runs = plx.read_logs(tmp_path)
    assert_study(runs)
    assert runs["seed"].values.tolist() == [5, 6, 7]


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "loss.npy", np.array([{"loss": [1, 2]}]))
    with pytest.raises(ValueError, match=r"pickles are never loaded.*reader="):
        plx.read_logs(tmp_path)


def test_parquet(tmp_path):
    pd.concat(log(o, s, opt=o, seed=s) for o, s in RUNS).to_parquet(tmp_path / "runs.parquet")
    assert_study(plx.read_logs(tmp_path))


def test_a_pattern_may_hold_the_step(tmp_path):
    def layout(o, s):
        scores = zip(STEPS, acc(o, s), strict=True)
        return {f"{o}/{s}@{step}.json": {"test_acc": value} for step, value in scores}

    assert_study(plx.read_logs(save(tmp_path, layout), pattern="{opt}/{seed}@{step}"))


def test_the_users_function_reads_any_other_format(tmp_path):
    save(tmp_path, lambda o, s: {f"{o}_s{s}.own": csv(o, s, sep="~"), "notes.md": ""})

    def reader(path):
        return pd.read_csv(path, sep="~") if path.suffix == ".own" else None

    assert_study(plx.read_logs(tmp_path, reader=reader))


def test_a_bad_column_stops_only_those_who_ask_for_it(tmp_path):
    path = write(tmp_path / "x.csv", "step,acc,norm,norm,loss\n0,0.1,1,2,3\n1,0.2,1,2,#REF!\n")
    with pytest.warns(UserWarning, match="left out"):
        assert points(plx.read_logs(path, metrics="acc"), "acc") == {0: 0.1, 1: 0.2}
    for metric, cause in [("norm", "two columns"), ("loss", "line 3: '#REF!'")]:
        with pytest.raises(ValueError, match=cause):
            plx.read_logs(path, metrics=metric)


def test_runs_without_the_metric_are_named(tmp_path):
    write(tmp_path / "walk.csv", "step,reward\n0,1\n1,2\n")
    write(tmp_path / "grasp.csv", "step,success\n0,0\n1,1\n")
    with pytest.warns(UserWarning, match=r"grasp\.csv lacks the metric"):
        assert plx.read_logs(tmp_path, metrics="reward")["last_time"].count() == 1


@pytest.mark.parametrize(
    ("form", "line"), [("{},{}", None), ("at {} is {}", "at {step} is {loss}")]
)
def test_no_run_learns_on_a_last_line_that_was_cut(tmp_path, form, line):
    text = "step,loss\n" + "\n".join(form.format(step, 23.45) for step in range(4))
    assert plx.read_logs(write(tmp_path / "x.txt", text), line=line)["loss"].count() == 4
    with pytest.warns(UserWarning, match="cut off"):
        runs = plx.read_logs(write(tmp_path / "x.txt", text[:-4]), line=line)
    assert runs["loss"].values.tolist() == [[23.45] * 3]


def test_no_setting_that_differs_is_dropped(tmp_path):
    for i, (alpha, beta) in enumerate([(0.3, 5.5), (0.1, 2.5), (0.2, 7.5), (0.4, 1.5)]):
        write(tmp_path / f"trial{i}/log.csv", csv("x", i))
        write(tmp_path / f"trial{i}/config.json", {"alpha": alpha, "beta": beta, "odd": i % 2 == 1})
    runs = plx.read_logs(tmp_path)
    assert runs.sizes["condition"] == 4
    found = zip(*(runs[name].values.tolist() for name in ("alpha", "beta", "odd")), strict=True)
    assert next(found) == (0.1, 2.5, "True")


def test_only_numbers_flags_and_named_text_are_kept(tmp_path):
    kept = {"lr": 0.1, "max_tokens": 9, "amp": True, "betas": [0.9, 0.98]}
    texts = ["db_pass", "slack_url", "greeting", "command", "hfToken", "anything"]
    private = dict.fromkeys(texts, "hush hush") | {"pin": 1234, "data": "/home/hush/sets/mnist"}
    save(tmp_path, lambda o, s: {f"{o}_s{s}.csv": csv(o, s), "config.json": kept | private})
    runs = plx.read_logs(tmp_path, settings="data")
    assert fixed_settings(runs).items() >= (kept | {"data": "mnist"}).items()
    assert not re.search("hush|1234", json.dumps(runs.to_dict(data=False)))


@pytest.mark.parametrize("clash", [{"lr": 0.2}, {"task": "multiply"}])
def test_imports_of_different_studies_do_not_combine(tmp_path, clash):
    def imported(seed, **changes):
        config = {"lr": 0.1, "task": "add", "out_dir": f"/scratch/{seed}"} | changes
        for i in (seed, seed + 1):
            write(tmp_path / f"{seed}/seed{i}.csv", csv("x", i))
        return plx.read_logs(write(tmp_path / f"{seed}/config.json", config).parent)

    assert plx.combine([imported(0), imported(2)]).sizes["seed"] == 4
    with pytest.raises(ValueError, match=f"different settings: {min(clash)}"):
        plx.combine([imported(0), imported(2, **clash)])


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 10}]\n" for i in range(7))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("config.yaml", ALIASES, "aliases"),
        ("config.yaml", "a: &a {b: *a}", "recursion"),
        ("config.yaml", "[" * 100_000, "nesting"),
        ("config.toml", "a = " + "[" * 100_000, "recursion"),
    ],
    ids=["aliases", "a loop", "nested YAML", "nested TOML"],
)
def test_settings_that_would_not_end_are_refused(tmp_path, name, text, cause):
    write(tmp_path / name, text)
    write(tmp_path / "log.csv", csv("x", 0))
    with pytest.raises(ValueError, match=rf"{name} should hold settings.*{cause}.*by="):
        plx.read_logs(tmp_path)
    with pytest.warns(UserWarning, match="cannot be read"):
        assert plx.read_logs(tmp_path, by=[])["test_acc"].count() == len(STEPS)


@pytest.mark.parametrize("glob", ["", "**/*.csv", "**/**/*.csv"])
def test_links_neither_loop_nor_stop_the_import(tmp_path, glob):
    logs = save(tmp_path / "logs", lambda o, s: {f"{o}/seed{s}.csv": csv(o, s)})
    write(tmp_path / "other_study.csv", csv("x", 0))
    links = {"a": ".", "adam/b": "..", "up": "..", "latest": "sgd", "x.csv": "x.csv", "y.csv": "no"}
    for link, target in links.items():
        (logs / link).symlink_to(target)
    with pytest.warns(UserWarning, match=r"x\.csv cannot be opened: Too many levels.*y\.csv"):
        assert_study(plx.read_logs(logs / glob))
    with pytest.raises(ValueError, match="Too many levels of symbolic links"):
        plx.read_logs(logs / "x.csv")


@pytest.mark.parametrize("limit", ["_PATIENCE", "_LARGE"])
def test_a_long_import_shows_progress(tmp_path, monkeypatch, capsys, limit):
    monkeypatch.setattr(dispatch, limit, 0)
    plx.read_logs(save(tmp_path, LAYOUTS["gzip"]))
    assert "Reading logs: 5 of 6" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "n_conditions"),
    [
        ("a/1-0.2 a/1-0.3 b/2-0.2 b/2-0.3", 4),
        ("mlp/small mlp/large cnn/small cnn/large", 4),
        ("walker-run walker-walk cheetah-run", 3),
        ("acrobot-swingup cheetah-run walker-walk", 3),
        ("brisk-sun calm-sea", 1),
        ("cheetah-run_1 cheetah-run_2 cheetah-jump_1 cheetah-jump_2", 2),
        ("mlp_64 mlp_256 cnn_64 cnn_256", 4),
        ("degree1 degree2 degree3", 3),
        ("train train2 train3", 1),
        ("a_3fa9c1 a_773210 a_cfedba", 1),
        ("a/3fa9c1d2 a/77321049 b/cfedbafe b/0c1def10", 2),
        ("a_03-04-2018_12-33-58 a_04-04-2018_09-10-11 b/0412_1530 b/240413_091122", 2),
        ("mlp_0_20 mlp_1_20 mlp_0_50 mlp_1_50", 2),
        ("a_rep1-1123063 a_rep2-1123064 b_lr0.1-1101488 b_lr0.2-1101489", 3),
        ("PPO_23583_00000_0 PPO_9ab01_00000_0", 1),
        ("L1 L2 L3", 3),
        ("adam_4821_s0 adam_4977_s1 sgd_5013_s0 sgd_5102_s1", 2),
        ("mlp_1024_s0 mlp_2048_s1 cnn_4096_s0 cnn_8192_s1", 4),
        ("n_100000 n_250000 n_500000", 3),
        ("mlp_2 mlp_4 mlp_16", 3),
        ("baseline dropout1 residual", 3),
        ("wd0p1 wd0p2 wd0p3", 3),
        ("l2p113_s0 l2p113_s1 l2p97_s0 l2p97_s1", 2),
        ("1_layer 2_layer 3_layer", 3),
        ("resnet18 resnet34 vgg11 vgg13", 4),
        ("a_s0_3fa9c1 a_s1_77b2e0 b_s0_c01d44 b_s1_9e8f3a", 2),
        ("data_seed0_seed0 data_seed0_seed1 data_seed1_seed0 data_seed1_seed1", 1),
        ("mod23_seed0 mod42_seed0 mod97_seed0", 3),
        ("mlp_1_0 mlp_1_1 mlp_1_2 mlp_2_0 mlp_2_1 mlp_2_2", 2),
        ("adam adam_run1 sgd sgd_run1", 2),
        ("adam_fold0 adam_fold1 sgd_fold0 sgd_fold1", 2),
        ("adam_8812345 adam_8812351 sgd_8812399 sgd_8812402", 2),
        ("adam/3k2j4h1x adam/zz81qpwe sgd/m0qwertz sgd/qwhfkzpa", 2),
    ],
)
def test_runs_are_pooled_only_if_their_names_show_repeats(tmp_path, names, n_conditions):
    for i, name in enumerate(names.split()):
        write(tmp_path / f"{name}.csv", csv("x", i))
    ran = plx.read_logs(tmp_path)["last_time"].notnull()
    assert (ran.sum(), ran.any("seed").sum()) == (len(names.split()), n_conditions)


@pytest.mark.parametrize(
    ("names", "config", "n_pooled"),
    [
        ("mlp_3 mlp_7 cnn_3 cnn_7", None, 2),
        ("mlp_10 mlp_20 cnn_10 cnn_20", None, 2),
        ("adam_10 adam_20 sgd_10", None, 2),
        ("t0 t1 t2", None, 1),
        ("adam_873 adam_29 sgd_551", None, 2),
        ("arm1 arm2 arm3", None, 1),
        ("adam2 adam10 sgd2 sgd10", None, 2),
        ("aux-1 aux-2 aux-3 aux-6 aux-9", None, 1),
        ("vocab_30522 vocab_50257", None, 1),
        ("wd_0_1 wd_0_2 wd_0_3", None, 1),
        ("base wide fast", lambda i: {"lr": 1 + i // 2}, 2),
        ("r0 r1 r2", lambda i: {"seed": i, "stop": 9 + i**2}, 1),
        ("r0 r1 r2", lambda i: {"wall": 3 / 7 + i}, 1),
    ],
)
def test_what_can_be_read_in_two_ways_is_refused_with_both(tmp_path, names, config, n_pooled):
    for i, name in enumerate(names.split()):
        write(tmp_path / name / "log.csv", csv("x", i))
        write(tmp_path / name / "config.json", config(i) if config else {})
    with pytest.raises(ValueError, match="differ only in") as refusal:
        plx.read_logs(tmp_path)
    advice = re.findall(r"give (\w+)=('\w+'|\[.*?\])", str(refusal.value))
    for (option, value), n in zip(advice, [n_pooled, len(names.split())], strict=True):
        given = {option: ast.literal_eval(value)}
        with opened(tmp_path, **given) as analysed:
            for runs in (plx.read_logs(tmp_path, **given), analysed):
                assert runs["last_time"].notnull().any("seed").sum() == n


@pytest.mark.parametrize("seeded", [True, False])
def test_results_among_the_settings_make_no_conditions(tmp_path, seeded):
    def layout(o, s):
        config = {"opt": o, "final_acc": s // 2, "steps_run": 900 + (s > 0), "wall": 0.1 + s**2}
        config |= {"seed": s} if seeded else {}
        return {f"{o}_{s}/log.csv": csv(o, s), f"{o}_{s}/config_full.json": config}

    runs = plx.read_logs(save(tmp_path, layout))
    assert_study(runs)
    assert runs["steps_run"].values.tolist() == [900, 901, 901]


@pytest.mark.parametrize("metric", ["episode_rewards", "test_acc_history"])
def test_an_array_is_named_as_the_metric_that_is_asked_for(tmp_path, metric):
    for i, ending in enumerate(["", "_2", "_3"]):
        np.save(tmp_path / f"{metric}{ending}.npy", acc("x", i))
    assert plx.read_logs(tmp_path, metrics=metric)[metric].sizes == {"seed": 3, "time": len(STEPS)}


def test_conditions_that_form_no_grid_go_by_their_names(tmp_path):
    changes = {"base": {}, "deep": {"depth": 4}, "fast": {"lr": 0.3}, "wide": {"width": 64}}
    for (name, change), seed in itertools.product(changes.items(), [0, 1]):
        write(tmp_path / f"{name}_s{seed}/log.csv", csv(name, seed))
        config = {"depth": 2, "lr": 0.1, "width": 8} | change
        write(tmp_path / f"{name}_s{seed}/config.json", config)
    runs = plx.read_logs(tmp_path)
    assert runs["width"].to_series().to_dict() == {"base": 8, "deep": 8, "fast": 8, "wide": 64}


@pytest.mark.parametrize(
    ("name", "values", "n_conditions"),
    [
        ("scheduler", ["cosine", "linear", "flat"], 3),
        ("loss_lambda", [0.1, 0.2, 0.3], 3),
        ("tag", ["try_1", "try_2", "try_3"], 1),
        ("exp_name", ["adam_run1", "adam_run2", "sgd_run1"], 2),
        ("scheme", ["zero_1", "zero_2", "zero_3"], 3),
        ("launched", ["Mon 10:20:11", "Mon 10:20:11", "Tue 09:00:00"], 1),
        ("best_val_loss", [0.1, 0.2, 0.3], 1),
    ],
)
def test_a_value_for_each_run_without_seeds(tmp_path, name, values, n_conditions):
    for i, value in enumerate(values):
        write(tmp_path / f"version_{i}/log.csv", csv("x", i))
        write(tmp_path / f"version_{i}/config.json", {name: value, "lr": 0.1})
    assert plx.read_logs(tmp_path)["last_time"].notnull().any("seed").sum() == n_conditions


def test_a_constant_column_does_not_outweigh_the_names(tmp_path):
    for name, size in [("tiny", 5), ("small", 22), ("small_distilled", 22)]:
        write(tmp_path / f"{name}.csv", log(name, 0, n_parameters=size).to_csv(index=False))
    assert plx.read_logs(tmp_path).sizes["condition"] == 3


def test_results_in_a_summary_make_no_conditions(tmp_path):
    def layout(o, s):
        summary = {"phase": "grokking" if s else "memorizing", "t_fit": 100 * (s > 1)}
        return {f"{o}_s{s}/log.csv": csv(o, s), f"{o}_s{s}/summary.json": summary}

    assert_study(plx.read_logs(save(tmp_path, layout)))


def test_a_setting_without_effect_keeps_its_runs(tmp_path):
    save(tmp_path, lambda o, s: {f"{o}/seed{s}.csv": csv("x", s), f"muon/seed{s}.csv": csv("", s)})
    assert plx.read_logs(tmp_path)["last_time"].count() == 9


def test_whole_curves_in_the_cells_of_a_data_frame():
    rows = [{"opt": o, "seed": s, "steps": STEPS, "test_acc": np.array(acc(o, s))} for o, s in RUNS]
    assert_study(plx.read_logs(pd.DataFrame(rows)))


@pytest.mark.parametrize("name", ["test_acc_{}", "{}_test_acc"])
def test_the_metric_that_is_asked_for_shows_the_conditions_in_names_of_columns(name):
    table = pd.DataFrame({"step": STEPS} | {name.format(o): acc(o, 0) for o in ("adam", "sgd")})
    runs = plx.read_logs(table, metrics="test_acc")
    assert runs["test_acc"].sel(condition="sgd").values.tolist() == [acc("sgd", 0)]


def test_the_processes_of_a_run_count_once(tmp_path):
    def layout(o, s):
        return {f"{o}_s{s}/rank0.csv": csv(o, s), f"{o}_s{s}/rank1.csv": csv("other", s)}

    with pytest.warns(UserWarning, match="another process"):
        assert_study(plx.read_logs(save(tmp_path, layout)))


def test_folders_that_hold_the_same_names_are_two_settings(tmp_path):
    save(tmp_path, lambda o, s: {f"{o}/{task}_s{s}.csv": csv(o + task, s) for task in ("a", "bb")})
    curves = plx.read_logs(tmp_path)["test_acc"]
    assert curves.dims == ("folder", "name", "seed", "time")
    assert curves.sel(folder="sgd", name="bb", seed=1).values.tolist() == acc("sgdbb", 1)


def test_one_cell_in_another_case_is_no_condition_in_a_grid(tmp_path):
    rows = [
        f"{optimizer},{lr},{step},{(step + len(optimizer) + lr) / 10}\n"
        for optimizer in ("adam", "sgd")
        for lr in (0.1, 0.2)
        for step in range(4)
    ]
    rows[0] = rows[0].upper()
    (tmp_path / "log.csv").write_text("optimizer,lr,step,loss\n" + "".join(rows))
    runs = plx.read_logs(tmp_path)
    assert runs["optimizer"].values.tolist() == ["adam", "sgd"]
    assert runs["loss"].notnull().all()


def test_a_list_that_begins_with_a_blank_keeps_its_steps(tmp_path):
    (tmp_path / "log.json").write_text('{"step": [0, 50, 100], "test_acc": ["n/a", 0.2, 0.9]}')
    curve = plx.read_logs(tmp_path)["test_acc"].squeeze().dropna("time")
    assert curve.to_series().to_dict() == {50: 0.2, 100: 0.9}


@pytest.mark.parametrize(
    ("names", "setting", "values"),
    [
        ("wd0p01_seed{} wd1p5_seed{}", "wd", [0.01, 1.5]),
        ("shift_-1_rng{} shift_2_rng{}", "shift", [-1, 2]),
        ("bias_True_s{} bias_False_s{}", "bias", ["False", "True"]),
        ("opt=adam_seed{} opt=sgd_seed{}", "opt", ["adam", "sgd"]),
        ("adamSeed{} sgdSeed{}", "condition", ["adam", "sgd"]),
    ],
)
def test_settings_and_seeds_as_people_spell_them(tmp_path, names, setting, values):
    for name, seed in itertools.product(names.split(), [3, 8]):
        write(tmp_path / f"{name.format(seed)}.csv", csv(name, seed))
    runs = plx.read_logs(tmp_path)
    assert (runs[setting].values.tolist(), runs["seed"].values.tolist()) == (values, [3, 8])


@pytest.mark.parametrize(("column", "first"), [("init", 0), ("instance", 1), ("model_id", None)])
def test_a_column_that_counts_is_no_condition_unasked(column, first):
    def counted(o, s):
        return log(o, s, opt=o, **{column: number(o, s) if first is None else first + s})

    table = pd.concat(counted(*run) for run in RUNS)
    with pytest.raises(ValueError, match=rf"give seed='{column}'.*by=\['opt', '{column}'\]"):
        plx.read_logs(table)
    with pytest.raises(ValueError, match=f"give seed='{column}'"):
        plx.read_logs(table, by="opt")
    assert plx.read_logs(table, seed=column)["last_time"].count("seed").values.tolist() == [3, 3]


@pytest.mark.parametrize("column", ["depth", "n_layers", "k"])
def test_a_quantity_may_go_one_two_three(column):
    table = pd.concat(log(o, s, opt=o, **{column: s + 1}) for o, s in RUNS)
    assert plx.read_logs(table)[column].values.tolist() == [1, 2, 3]


def test_a_run_may_go_on_further_down_with_another_phase():
    early, late = log("adam", 0)[:4].assign(phase="a"), log("adam", 0)[4:].assign(phase="b")
    table = pd.concat(part.assign(seed=seed) for part in (early, late) for seed in (0, 1))
    assert plx.read_logs(table)["test_acc"].values.tolist() == [acc("adam", 0)] * 2


def test_columns_of_runs_under_a_header_of_two_rows_are_not_lost(tmp_path):
    table = pd.DataFrame({run: acc(*run) for run in RUNS}, index=STEPS)
    with pytest.raises(ValueError, match="two columns called 'adam'"):
        plx.read_logs(write(tmp_path / "test_acc.csv", table.to_csv()), metrics="test_acc")


def test_bare_values_are_the_metric_that_is_asked_for(tmp_path):
    save(tmp_path, lambda o, s: {f"{o}_s{s}.npy": acc(o, s)})
    assert_study(plx.read_logs(tmp_path, metrics="test_acc"), steps=range(len(STEPS)))


@pytest.mark.parametrize("line", [None, "{step},{test_acc}"])
def test_a_log_in_another_encoding_stops_the_import(tmp_path, line):
    save(tmp_path, lambda o, s: {f"{o}_s{s}.csv": csv(o, s)})
    (tmp_path / "sgd_s1.csv").write_text(csv("sgd", 1), encoding="utf-16")
    with pytest.raises(ValueError, match=r"sgd_s1\.csv is not UTF-8"):
        plx.read_logs(tmp_path, line=line)


@pytest.mark.parametrize("cell", ["", "#DIV/0!"])
@pytest.mark.parametrize("row", [0, 3])
def test_a_lost_label_is_named_by_its_line(tmp_path, cell, row):
    table = pd.concat(log("x", i, wd=str(wd), seed=0) for i, wd in enumerate([0.1, 0.2]))
    table.iloc[row, 2] = cell
    with pytest.raises(ValueError, match=f"line {row + 2}: 'wd' is blank or invalid"):
        plx.read_logs(write(tmp_path / "x.csv", table.to_csv(index=False)))


def with_placeholders(value):
    def layout(o, s):
        rows = log(o, s).set_index("step").reindex(range(0, 750, 25), fill_value=value)
        return {f"{o}_s{s}.csv": rows.to_csv()}

    return layout


@pytest.mark.parametrize("value", [0, -1])
def test_placeholders_between_evaluations_are_blanks(tmp_path, value):
    with pytest.warns(UserWarning, match="between the evaluations of test_acc"):
        assert_study(plx.read_logs(save(tmp_path, with_placeholders(value))))


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ([0, 0, 0, 0, *[0.5, 0] * 6], [0, 0, *[0.5] * 6]),  # true zeros in step
        ([0.1, *[0, 0, 0.5] * 6, 0, 0.9], [0.1, *[0.5] * 6, 0.9]),  # an end out of step
    ],
)
def test_only_the_placeholders_are_left_out(values, kept):
    with pytest.warns(UserWarning, match="taken for a blank"):
        runs = plx.read_logs(pd.DataFrame({"step": range(len(values)), "val_acc": values}))
    assert runs["val_acc"].values.ravel().tolist() == kept


def test_rare_successes_are_no_evaluations_between_placeholders():
    successes = (np.random.default_rng(0).random((50, 200)) < 0.05).astype(float)
    table = pd.DataFrame(successes).stack().rename_axis(["seed", "step"]).rename("eval_success")
    assert plx.read_logs(table.reset_index())["eval_success"].values.tolist() == successes.tolist()


def test_the_length_of_an_episode_is_not_the_clock():
    lengths = np.random.default_rng(0).integers(10, 500, 100)
    table = pd.DataFrame({"episode": range(100), "steps": lengths, "reward": lengths})
    assert plx.read_logs(table)["reward"].values.ravel().tolist() == lengths.tolist()
    in_total = plx.read_logs(table.assign(steps=lengths.cumsum()))
    assert in_total["time"].values.tolist() == lengths.cumsum().tolist()


def test_rows_that_were_logged_at_different_rates_are_refused(tmp_path):
    def layout(o, s):
        return {
            f"{o}/{s}/history.json": {"test_acc": acc(o, s)},
            f"{o}/{s}/config.json": {"seed": s, "eval_interval": 10 * len(o)},
        }

    with pytest.raises(ValueError, match=r"eval_interval differs between them \(30 and 40\)"):
        plx.read_logs(save(tmp_path, layout))
    assert_study(plx.read_logs(tmp_path, step="row"), range(len(STEPS)))


def test_steps_that_were_sorted_as_text():
    steps = sorted(range(0, 5000, 50), key=str)
    runs = plx.read_logs(pd.DataFrame({"step": steps, "loss": steps}))
    assert runs["loss"].values.ravel().tolist() == sorted(steps)


def test_batches_within_the_epochs_that_are_the_clock_are_no_conditions():
    table = pd.DataFrame({"epoch": np.arange(40) // 4, "batch": np.arange(40) % 4 * 50})
    runs = plx.read_logs(table.assign(loss=np.arange(40.0)), step="epoch", repeated="last")
    assert runs["loss"].values.tolist() == [list(range(3, 40, 4))]


def test_a_rerun_is_another_run_of_its_condition(tmp_path):
    save(tmp_path, lambda o, s: {f"{o}_seed{s}.csv": csv(o, s)})
    write(tmp_path / "sgd_seed1_rerun.csv", csv("sgd", 7))
    with pytest.warns(UserWarning, match="has the seed and the settings of another run"):
        assert plx.read_logs(tmp_path)["last_time"].count("seed").values.tolist() == [3, 4]


def test_names_in_two_cases_are_two_conditions_if_they_share_seeds(tmp_path):
    save(tmp_path, lambda o, s: {f"{s}/{'K' if o == 'adam' else 'k'}_s{s}.csv": csv(o, s)})
    if len(list(tmp_path.glob("0/*"))) < 2:
        pytest.skip("This file system ignores case.")
    assert_study(plx.read_logs(tmp_path))


@pytest.mark.parametrize(
    ("names", "judged"),
    [
        ("train_loss val_dice", "val_dice"),
        ("ctc_loss dev_cer dev_wer", "dev_wer"),
        ("loss acc vloss vacc", "vacc"),
        ("trainloss trainacc testloss testacc", "testacc"),
        ("tr_loss te_loss", "te_loss"),
        ("train test eval_runtime", "test"),
        ("loss v_loss loss_std_dev", "loss"),
    ],
)
def test_the_held_out_curve_is_judged_under_any_usual_name(names, judged):
    table = pd.DataFrame({"step": STEPS} | dict.fromkeys(names.split(), acc("sgd", 0)))
    assert f"Metric: {judged};" in plx.read_logs(table).attrs["read"]


def test_a_stray_comma_in_one_line_of_json_is_not_called_a_cut(tmp_path):
    write(tmp_path / "log.json", '{"loss": [3, 2, 1,]}')
    with pytest.raises(ValueError, match=r"line 1, column \d+: not valid JSON"):
        plx.read_logs(tmp_path)


def test_a_method_called_redo_keeps_its_name(tmp_path):
    save(tmp_path, lambda o, s: {f"{o.replace('sgd', 'dqn_redo')}_seed{s}.csv": csv(o, s)})
    assert plx.read_logs(tmp_path)["condition"].values.tolist() == ["adam", "dqn_redo"]
