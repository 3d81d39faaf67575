"""Our own parsers, on generated input: what was written reads back, and the rest is refused."""

import csv
import io
import json
import shlex
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from log_files import write

import plateaux as plx
from plateaux.cli.files import as_typed
from plateaux.io.readers.conditions.names import read_names
from plateaux.io.readers.patterns import LinePattern, PathPattern
from plateaux.io.tables import read_table

WORDS = st.sampled_from(["adam", "sgd", "muon", "wide", "relu", "tiny"])
VALUES = st.floats(1e-6, 1e3).map(lambda value: float(f"{value:.6g}"))
KEYS = ["step", "epoch", "loss", "test_acc", "seed", "lr", "run", "value", "tag", "config", "train"]
KEYS += ["0", "1", "steps", "columns", "data", "log_history", "train_runtime", "name", ""]


def scraps(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@contextmanager
def folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def read_or_refuse(path, **options):
    """Return the runs, or None after an error of ours: a ValueError in whole, short sentences."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            return plx.read_logs(path, **options)
        except ValueError as error:
            message = str(error)
    assert message.endswith(".") and len(message) < 1000 and "\n" not in message, message
    return None


@given(st.lists(WORDS, min_size=1, max_size=3), st.integers(0, 10**12), st.data())
def test_a_pattern_finds_what_its_format_wrote(words, seed, data):
    fields = {f"f{i}": word for i, word in enumerate(words)} | {"seed": str(seed)}
    marks = st.sampled_from(["_", "-", "/", "_x", ",k=", " (", "+["])
    pattern = "".join(f"{{{name}}}{data.draw(marks)}" for name in fields) + "log"
    path = f"/home/results/{pattern.format(**fields)}.csv.gz"
    assert PathPattern(pattern).match(path).groupdict() == fields


@given(
    scraps("{a}", "{b:.2f}", "{seed}", "{step}", "{", "}", "*", "/", "_", " ", "\\", "(", "{²}"),
    scraps("a", "1", "_", "/", ".", " ", "nan", "-", most=30),
    st.sampled_from([PathPattern, LinePattern]),
)
def test_any_pattern_works_or_is_refused(text, name, kind):
    try:
        pattern = kind(text)
    except ValueError as error:
        assert repr(text) in str(error)
    else:
        found = pattern.match(name)
        assert not found or all(found[field] in name for field in pattern.fields)


@pytest.mark.parametrize("gap", ["", "_", " ", "*", "_*_"])
@pytest.mark.parametrize("text", ["a", "a_", "1", "1 ", " ", "1_", "a.", "1,000,", "a-1"])
def test_a_mismatch_is_found_without_trying_every_split(gap, text):
    pattern = gap.join(f"{{x{i}}}" for i in range(12)) + "!"
    assert not PathPattern(pattern).match(text * 80)
    assert not LinePattern(pattern).match(text * 300)


@given(
    st.lists(st.tuples(VALUES, VALUES), min_size=3, max_size=6),
    st.sampled_from(["", "[2027-01-02 10:00:01,120] INFO ", "\x1b[32m", "rank 0: "]),
    st.sampled_from(["step {}", "Step: {:6}/900", "iter={}", "[{}/900]", "Epoch [{}]"]),
    st.sampled_from([" | ", ", ", "\t", " - ", " (3.5 it/s) "]),
    st.sampled_from([" ", ": ", "=", " = "]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_printed_lines_read_back_by_the_proposed_pattern(rows, start, step, gap, sign, end):
    start = "" if step.startswith("[") else start  # A bare step must begin its line.
    text = "".join(
        f"{start}{step.format(10 * i)}{gap}loss{sign}{loss}{gap}test_acc{sign}{acc:e}{end}"
        for i, (loss, acc) in enumerate(rows)
    )
    with folder() as logs:
        path = write(logs / "train.log", f"Using 2 devices{end}{text}")
        with pytest.raises(ValueError, match="read it with line=") as refusal:
            plx.read_logs(path)
        runs = plx.read_logs(path, line=shlex.split(as_typed(str(refusal.value))[:-1])[-1])
    assert runs["time"].values.tolist() == [10 * i for i in range(len(rows))]
    np.testing.assert_allclose(runs[["loss", "test_acc"]].to_dataarray()[:, 0].T, rows)


@given(
    st.dictionaries(
        st.sampled_from(["lr", "wd", "alpha", "weight_decay", "n_layers"]),
        st.lists(VALUES | st.integers(0, 4096), min_size=2, max_size=3, unique=True),
        min_size=1,
        max_size=2,
    ),
    st.lists(st.integers(0, 2**32), min_size=2, max_size=3, unique=True),
    st.sampled_from(["=", "_", ""]),
    st.sampled_from(["_", "/", ",", "-"]),
)
def test_settings_in_names_read_back(settings, seeds, sign, gap):
    grid = [{}]
    for key, values in (settings | {"seed": seeds}).items():
        grid = [run | {key: value} for run in grid for value in values]
    paths = [gap.join(f"{key}{sign}{value}" for key, value in run.items()) for run in grid]
    names = read_names([f"/results/{path}/log" for path in paths], [None] * len(grid))
    found = names.settings | {"seed": names.seeds}
    assert found == {key: [run[key] for run in grid] for key in grid[0]}


PARTS = ["adam", "sgd", "_", "-", "/", "=", "seed", "s", "run", "lr", "0", "1", "7", "0.1", "1e-3"]
PARTS += ["20270102", "v", "old", " (2)", "é", "number", "condition", "time"]


@given(st.lists(scraps(*PARTS, most=6), min_size=1, max_size=6, unique=True))
def test_no_run_is_lost_whatever_its_name(names):
    with folder() as logs:
        for i, name in enumerate(names):
            write(
                logs / f"x{name}.csv", "step,loss\n" + "".join(f"{t},{i}.{t}\n" for t in range(6))
            )
        n_files = len(list(logs.rglob("[!.]*.csv")))
        if (runs := read_or_refuse(logs)) is not None:
            is_named = "Passed over" in runs.attrs["read"]
            assert runs["last_time"].count() == n_files or is_named


@given(
    st.lists(st.tuples(WORDS, VALUES, st.none() | VALUES), min_size=2, max_size=6),
    st.sampled_from([(",", "."), (",", ","), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "Results, second try\n\n", "# lr=0.1\n", "\n\n"]),
    st.sampled_from([1, 300, 6000]),
)
def test_a_table_reads_back_in_any_dialect(rows, marks, quoting, end, title, n_copies):
    rows = [("adam", 0.5, 0.25), *rows] * n_copies
    text = io.StringIO()
    writer = csv.writer(text, delimiter=marks[0], quoting=quoting, lineterminator=end)
    writer.writerow(["name", "loss", "acc"])
    writer.writerows([str(cell or "").replace(".", marks[1]) for cell in row] for row in rows)
    with folder() as logs:
        table = read_table(write(logs / "x.csv", title + text.getvalue()))
    assert table["name"].tolist() == [row[0] for row in rows]
    np.testing.assert_allclose(table[["loss", "acc"]], np.array([r[1:] for r in rows], float))


CELLS = scraps(
    *KEYS[:9], *"012,,,;\t\"' #.-\n\n\n", "nan", "1e400", "True", "\0", "9" * 25, most=40
)


@given(CELLS, st.sampled_from(["", "step,loss\n", "seed,step,tag,value\n"]), st.booleans())
def test_any_text_is_read_or_refused(text, header, is_csv):
    with folder() as logs:
        read_or_refuse(write(logs / ("x.csv" if is_csv else "x.txt"), header + text))


SCALARS = st.sampled_from([None, True, 0, 1, 2, 0.5, 2e9, float("nan"), 10**30, "", "a", "1"])
NESTS = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4)
    ),
    max_leaves=20,
)


@given(
    st.lists(NESTS, min_size=1, max_size=3), st.sampled_from(["x.json", "x.jsonl", "step5.json"])
)
def test_any_json_is_read_or_refused(values, name):
    with folder() as logs:
        read_or_refuse(write(logs / name, "\n".join(map(json.dumps, values))))


NAMES = st.sampled_from([*KEYS[:7], "opt", "row", "", "nothing", "LR"])
OPTIONS = {name: st.lists(NAMES, max_size=2) for name in ("by", "metrics", "columns", "settings")}
OPTIONS |= {"step": NAMES, "seed": NAMES, "repeated": st.sampled_from(["last", "split", ""])}
OPTIONS |= {
    "pattern": st.sampled_from(["{opt}_s{seed}", "{step}", "*_s{step}", "{loss}", "{time}"])
}


@given(st.lists(st.sampled_from(list(OPTIONS)), max_size=3, unique=True), st.data())
def test_any_options_work_or_are_refused(names, data):
    with folder() as logs:
        for i, name in enumerate(["adam_s0", "adam_s1", "sgd_s0", "sgd_s1"]):
            rows = "".join(f"{t},{t // 2},0.{i // 2 + 1},{i}.{t},0.{t}{i}\n" for t in range(6))
            write(logs / f"{name}.csv", f"step,epoch,lr,loss,test_acc\n{rows}")
        read_or_refuse(logs, **{name: data.draw(OPTIONS[name], label=name) for name in names})


@given(st.text(st.characters(codec="ascii", exclude_categories=["Cc"]), min_size=1))
@example(", --")
def test_advice_for_the_command_line_is_one_argument(line):
    assert shlex.split(as_typed(f"give line={line!r}")) == ["give", "--line", line]
