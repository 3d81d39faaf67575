"""Import a CSV of a million rows, beside pandas.read_csv on the same file."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import plateaux as plx

ROWS, REPEATS = 1_000_000, 3


def sweep() -> pd.DataFrame:
    """Return the log of 200 runs: 2 optimizers, 4 learning rates and 25 seeds."""
    levels = [["adam", "sgd"], [0.001, 0.003, 0.01, 0.03], range(25), np.arange(ROWS // 200) * 10]
    log = pd.MultiIndex.from_product(levels, names=["optimizer", "lr", "seed", "step"])
    loss, accuracy = np.random.default_rng(0).random((2, ROWS)).round(6)
    return log.to_frame(index=False).assign(loss=loss, accuracy=accuracy)


def cases() -> Iterator[tuple[str, pd.DataFrame, dict[str, str]]]:
    """Yield each case's name, its table, and the options that write and read it."""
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


def seconds(work: Callable[[], object]) -> float:
    """Return the CPU time of the fastest of a few calls."""
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    print("| A million rows | `pandas.read_csv` (s) | `read_logs` (s) | Ratio |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, table, options in cases():
            table.to_csv(path, index=False, **options)
            assert plx.read_logs(path)["last_time"].count() == 200
            theirs = seconds(partial(pd.read_csv, path, **options))
            ours = seconds(partial(plx.read_logs, path))
            print(f"| {name} | {theirs:.2f} | {ours:.2f} | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
