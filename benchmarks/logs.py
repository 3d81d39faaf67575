"""Import logs, beside the call of pandas that only parses the same files."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table, race

import plateaux as plx

ROWS, RUNS, FILES = 1_000_000, 200, 1000
READING = ("sep", "decimal")  # the options that pandas needs to read a file back

Case = tuple[str, Path, int, Callable[[], object]]  # a name, the logs, their runs, and pandas


def sweep(n_runs: int = RUNS) -> pd.DataFrame:
    """Return the log of 2 optimizers, 4 learning rates and many seeds."""
    steps = np.arange(ROWS // n_runs) * 10
    levels = [["adam", "sgd"], [0.001, 0.003, 0.01, 0.03], range(n_runs // 8), steps]
    log = pd.MultiIndex.from_product(levels, names=["optimizer", "lr", "seed", "step"])
    loss, accuracy = np.random.default_rng(0).random((2, ROWS)).round(6)
    return log.to_frame(index=False).assign(loss=loss, accuracy=accuracy)


def layouts() -> Iterator[tuple[str, pd.DataFrame, dict[str, str]]]:
    """Yield each layout's name, its table, and the options with which pandas writes it."""
    log = sweep()
    yield "One run after another", log, {}
    yield "Semicolons and decimal commas", log, {"sep": ";", "decimal": ","}
    yield "Line ends of Windows", log, {"lineterminator": "\r\n"}
    yield "With pandas' index", log.reset_index(names=""), {}
    yield "A metric in every tenth row", log.assign(accuracy=log["accuracy"][::10]), {}
    yield "Sorted by step", log.sort_values("step", kind="stable"), {}
    diverged = (log["seed"] == 3) & (log["step"] > 20_000)
    with_nan = log["loss"].astype(object).mask(diverged, "nan")
    yield "Some runs end in nan", log.assign(loss=with_nan), {}
    yield "One row for each value", log[::2].melt(list(log)[:4], var_name="metric"), {}
    gaps = np.random.default_rng(1).integers(1, 200, (RUNS, ROWS // RUNS))
    yield "Each run at its own steps", log.assign(step=gaps.cumsum(axis=1).ravel()), {}
    yield "10,000 short runs", sweep(n_runs=10_000), {}
    clock = pd.date_range("2026-01-01", periods=ROWS, freq="1370ms")
    yield "A date and time in each row", log.assign(timestamp=clock), {}


def cases(folder: Path) -> Iterator[Case]:
    path = folder / "log.csv"
    for name, table, options in layouts():
        table.to_csv(path, index=False, **options)
        yield (
            f"CSV, a million rows: {name.lower()}",
            path,
            8 * table["seed"].nunique(),
            partial(pd.read_csv, path, **{k: v for k, v in options.items() if k in READING}),
        )

    path = folder / "log.jsonl"
    sweep().to_json(path, orient="records", lines=True)
    yield "JSON Lines, a million rows", path, RUNS, partial(pd.read_json, path, lines=True)

    for n_rows in (100, 1000):
        files = [folder / f"{n_rows}/lr_{i % 4}_seed{i // 4}.csv" for i in range(FILES)]
        files[0].parent.mkdir()
        for i, file in enumerate(files):
            loss, accuracy = np.random.default_rng(i).random((2, n_rows)).round(6)
            table = pd.DataFrame({"step": np.arange(n_rows) * 10, "loss": loss, "acc": accuracy})
            table.to_csv(file, index=False)
        name = f"{FILES:,} CSV files of {n_rows:,} rows"
        yield name, files[0].parent, FILES, lambda files=files: list(map(pd.read_csv, files))


def timings(folder: Path) -> Iterator[tuple[str, ...]]:
    for name, path, n_runs, parse in cases(folder):
        assert plx.read_logs(path)["last_time"].count() == n_runs
        theirs, ours = race({"pandas": parse, "ours": partial(plx.read_logs, path)}, 3).values()
        yield name, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.1f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Logs", "pandas (s)", "`read_logs` (s)", "Ratio"], timings(Path(folder)))


if __name__ == "__main__":
    main()
