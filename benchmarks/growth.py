"""What ten times the records cost in each function that takes curves. The limit is 13 times."""

import contextlib
import tempfile
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import matplotlib
import numpy as np
from harness import print_table, race

import plateaux as plx

RECORDS = (5_000, 50_000, 500_000)  # in each of 16 runs
STEPS = RECORDS[-1]


def jobs(records: int) -> dict[str, Callable[[], Any]]:
    """Make the inputs, in the working folder too, and return a call of each function."""
    study = {"seeds": 8, "steps": STEPS, "r": [1.9, 1.99], "record_every": STEPS // records}
    runs = plx.simulate(**study)
    more = runs.assign_coords(seed=runs["seed"] + 8)
    times = plx.critical_time(runs)
    walk = np.random.default_rng(0).normal(size=(records, 20)).cumsum(axis=0)
    log = plx.to_table(runs["loss"].squeeze(drop=True).reset_coords(drop=True))
    log.rename(columns={"time": "step"}).to_csv("log.csv", index=False)
    plx.save(runs, "runs.nc")
    return {
        "simulate": lambda: plx.simulate(**study),
        "save": lambda: plx.save(runs, "saved.nc"),
        "load": lambda: plx.load("runs.nc"),
        "combine": lambda: plx.combine(runs, more).load(),
        "read_logs": lambda: plx.read_logs("log.csv"),
        "to_table": lambda: plx.to_table(runs["loss"]),
        # Only fills as much memory as that table takes, to show what the allocator adds.
        "numpy.ones": lambda: [np.ones(runs["loss"].size) for _ in range(10)],
        "critical_time": lambda: plx.critical_time(runs),
        "critical_time(threshold=)": lambda: plx.critical_time(runs, threshold=0.02),
        "peak_time": lambda: plx.peak_time(runs["coherence"]),
        "coherence_peak": lambda: plx.coherence_peak(runs),
        "align": lambda: plx.align(runs["coherence"], times),
        "precursors": lambda: plx.precursors(runs[["step_size", "coherence"]], times),
        "estimate": lambda: plx.estimate(runs["loss"], "iqm"),
        "coherence": lambda: plx.coherence(walk, [100, 700]),
        "direction_cosine": lambda: plx.direction_cosine(walk),
        "analyze": lambda: plx.analyze(runs),
        "report": lambda: plx.report(runs, "report.html"),
    }


def costs(records: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return race(jobs(records), rounds=4)


def main() -> None:
    matplotlib.use("Agg")
    warnings.simplefilter("ignore")  # Eight seeds leave some intervals short of their level.
    found = [costs(records) for records in RECORDS]
    rows = []
    for name in found[0]:
        times = [cost[name] for cost in found]
        growth = max(later / earlier for earlier, later in pairwise(times))
        rows.append([f"`{name}`", *(f"{time:.3f}" for time in times), f"{growth:.1f}"])
    print_table(["Call", *(f"{n:,} records (s)" for n in RECORDS), "Largest tenfold step"], rows)


if __name__ == "__main__":
    main()
