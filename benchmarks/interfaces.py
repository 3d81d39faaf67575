"""Every public function and command on a small and a large input, with peak memory.

A function's memory is what it allocates, as tracemalloc sees it; a command's is the resident
memory of its process. A command's time includes start-up.
"""

import contextlib
import os
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from harness import PLATEAUX, command_cost, print_table, seconds

import plateaux as plx

SCALES = {"small": 5, "large": 333}  # seeds
GRID = {"steps": 370_000, "r": [1.93, 1.98], "input_type": ["tent", "shuffled", "uniform"]}


def jobs(seeds: int) -> dict[str, Callable[[], Any]]:
    """Make the inputs, in the working folder too, and return a call of each function."""
    runs = plx.simulate(seeds, **GRID, output="runs.nc")
    rich = plx.simulate(seeds, 70_000, learning_rate=[0.04, 0.06, 0.09], record="weights")
    xor = plx.simulate_patterns("parity3", 3 * seeds, hidden_size=[3, 7], output="xor.nc")
    times, rich_times, curvature = (
        plx.critical_time(runs),
        plx.critical_time(rich),
        plx.hessian(xor),
    )
    crossings = plx.critical_time(runs, threshold=0.02)
    walk = np.random.default_rng(0).normal(size=(300 * seeds, 50)).cumsum(axis=0)
    log = plx.to_table(runs["loss"].isel(r=0, hidden_size=0, drop=True).reset_coords(drop=True))
    log.rename(columns={"time": "step"}).to_csv("log.csv", index=False)
    plx.simulate(range(seeds, 2 * seeds), **GRID, output="more.nc")
    Path("study.toml").write_text(plx.study_toml(runs))

    def record() -> None:
        recorder = plx.Recorder(walk[0])
        for weights in walk[1:]:
            recorder.step(1.0, weights)
        recorder.to_dataset()

    return {
        "simulate": lambda: plx.simulate(seeds, **GRID),
        "save": lambda: plx.save(runs, "saved.nc"),
        "analyze": lambda: plx.analyze(runs),
        "simulate_series": lambda: plx.simulate_series(
            walk[:, 0], "shuffled", 3, seeds=seeds, steps=70_000
        ),
        "simulate_patterns": lambda: plx.simulate_patterns(
            "parity3", 3 * seeds, hidden_size=[3, 7]
        ),
        "simulate_problem": lambda: plx.simulate_problem("SparseParity", seeds, 1500, bits=24),
        "load": lambda: plx.load("runs.nc"),
        "combine": lambda: plx.combine("runs.nc", "more.nc").load().close(),
        "read_logs": lambda: plx.read_logs("log.csv"),
        "Recorder": record,
        "read_study": lambda: plx.read_study("study.toml"),
        "study_toml": lambda: plx.study_toml(runs),
        "to_table": lambda: plx.to_table(runs["loss"]),
        "write_csv": lambda: plx.write_csv(times, "times.csv"),
        "critical_time": lambda: plx.critical_time(runs),
        "peak_time": lambda: plx.peak_time(runs["coherence"]),
        "coherence_peak": lambda: plx.coherence_peak(runs),
        "align": lambda: plx.align(runs["coherence"], times),
        "event_times": lambda: plx.event_times(times["critical_time"]),
        "summarize": lambda: plx.summarize(times),
        "survival": lambda: plx.survival(times),
        "compare": lambda: plx.compare(times, "input_type", "uniform"),
        "compare(across=)": lambda: plx.compare(times, "input_type", "uniform", across="r"),
        "contenders": lambda: plx.contenders(times, "input_type"),
        "regress": lambda: plx.regress(times, "r + input_type"),
        "delay": lambda: plx.delay(crossings, times),
        "precursors": lambda: plx.precursors(runs[["step_size", "coherence"]], times),
        "scaling": lambda: plx.scaling(rich_times, "learning_rate"),
        "seeds_needed": lambda: plx.seeds_needed(rich_times, precision=0.05),
        "estimate": lambda: plx.estimate(runs["loss"], "iqm"),
        "coherence": lambda: plx.coherence(walk, [100, 700]),
        "direction_cosine": lambda: plx.direction_cosine(walk),
        "principal_components": lambda: plx.principal_components(rich),
        "learned_map": lambda: plx.learned_map(rich, "all"),
        "hessian": lambda: plx.hessian(rich, rich["time"].values[::10]),
        "hessian_statistics": lambda: plx.hessian_statistics(curvature),
        "lesion": lambda: plx.lesion(xor, fraction=[0.1, 0.3]),
        "report": lambda: plx.report(runs, "report.html"),
    }


def function_cost(job: Callable[[], Any]) -> tuple[float, float]:
    time = min(seconds(job) for _ in range(2))
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return time, peak / 1e6


def costs(seeds: int) -> dict[str, tuple[float, float]]:
    commands = [
        f"simulate study.toml --seeds {seeds} -o new.nc",
        "analyze runs.nc",
        "report runs.nc",
        "import log.csv -o log.nc",
        "report log.csv",
        "hessian xor.nc",
        "lesion xor.nc",
        "combine runs.nc more.nc -o all.nc",
        "study runs.nc",
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        found = {f"`{name}`": function_cost(job) for name, job in jobs(seeds).items()}
        for line in commands:
            name = " ".join(["plateaux", *line.split()[:2]])
            found[f"`{name}`"] = command_cost([*PLATEAUX, *line.split()])
    return found


def start_up() -> Iterator[list[str]]:
    small = [*PLATEAUX, "simulate", "--seeds", "16", "--steps", "100000", "--overwrite"]
    reproduce = [*PLATEAUX, "reproduce", "--overwrite"]
    commands = {
        "`import xarray`": ([sys.executable, "-c", "import xarray"], ""),
        "`import plateaux`": ([sys.executable, "-c", "import plateaux"], "xarray's + 0.3"),
        "`plateaux --help`": ([*PLATEAUX, "--help"], "xarray's + 0.3"),
        "A small study, the first time": (small, "10"),
        "A small study, once compiled": (small, "3"),
        "`plateaux reproduce`, the first time": (reproduce, "120"),
        "`plateaux reproduce`, once compiled": (reproduce, "60"),
    }
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "NUMBA_CACHE_DIR": f"{folder}/cache"}
        for name, (command, target) in commands.items():
            time, peak = command_cost(command, cwd=folder, env=environment)
            yield [name, f"{time:.2f}", target, f"{peak:.0f}"]


def main() -> None:
    matplotlib.use("Agg")
    warnings.simplefilter("ignore")  # Five seeds leave some intervals short of their level.
    print_table(["Start-up", "Time (s)", "Target (s)", "Peak (MB)"], start_up())
    small, large = map(costs, SCALES.values())
    print_table(
        ["Call", "Small (s)", "Large (s)", "Small (MB)", "Large (MB)"],
        (
            [name, f"{a:.3f}", f"{b:.3f}", f"{peak_a:.0f}", f"{peak_b:.0f}"]
            for name in small
            for (a, peak_a), (b, peak_b) in [(small[name], large[name])]
        ),
    )


if __name__ == "__main__":
    main()
