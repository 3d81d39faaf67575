"""Import a CSV of a million rows, beside pandas.read_csv on the same file."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table, race

import plateaux as plx

ROWS = 1_000_000


def sweep() -> pd.DataFrame:
    """Return the log of 200 runs: 2 optimizers, 4 learning rates and 25 seeds."""
    levels = [["adam", "sgd"], [0.001, 0.003, 0.01, 0.03], range(25), np.arange(ROWS // 200) * 10]
    log = pd.MultiIndex.from_product(levels, names=["optimizer", "lr", "seed", "step"])
    loss, accuracy = np.random.default_rng(0).random((2, ROWS)).round(6)
    return log.to_frame(index=False).assign(loss=loss, accuracy=accuracy)


def cases() -> Iterator[tuple[str, pd.DataFrame, dict[str, str]]]:
    """Yield each case's name, its table, and the options with which pandas writes and reads it."""
    log = sweep()
    yield "One run after another", log, {}
    yield "Semicolons and decimal commas", log, {"sep": ";", "decimal": ","}
    yield "Sorted by step", log.sort_values("step", kind="stable"), {}
    diverged = (log["seed"] == 3) & (log["step"] > 20_000)
    yield (
        "Some runs end in nan",
        log.assign(loss=log["loss"].astype(object).mask(diverged, "nan")),
        {},
    )
    yield "One row for each value", log[::2].melt(list(log)[:4], var_name="metric"), {}
    gaps = np.random.default_rng(1).integers(1, 200, (200, ROWS // 200))
    yield "Each run at its own steps", log.assign(step=gaps.cumsum(axis=1).ravel()), {}
    clock = pd.date_range("2026-01-01", periods=ROWS, freq="1370ms")
    yield "A date and time in each row", log.assign(timestamp=clock), {}


def timings(path: Path) -> Iterator[tuple[str, ...]]:
    for name, table, options in cases():
        table.to_csv(path, index=False, **options)
        assert plx.read_logs(path)["last_time"].count() == 200
        theirs, ours = race(
            {"pandas": partial(pd.read_csv, path, **options), "ours": partial(plx.read_logs, path)}
        ).values()
        yield name, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.1f}"


def main() -> None:
    header = ["A million rows", "`pandas.read_csv` (s)", "`read_logs` (s)", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, timings(Path(folder, "log.csv")))


if __name__ == "__main__":
    main()
