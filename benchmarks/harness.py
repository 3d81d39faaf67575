"""What the benchmarks share: timing side by side, fresh processes, and Markdown tables."""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

PLATEAUX = [sys.executable, "-m", "plateaux"]


def seconds(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def race(contenders: Mapping[str, Callable[[], Any]], rounds: int = 5) -> dict[str, float]:
    """Return each contender's best time. They warm up once, and then take turns."""
    times = [{name: seconds(run) for name, run in contenders.items()} for _ in range(rounds + 1)]
    return {name: min(turn[name] for turn in times[1:]) for name in contenders}


def in_process(
    module: str, call: str, *, cores: int | None = None, environment: Mapping[str, str] = {}
) -> Any:
    """Return the value of ``module.call`` in a new process that may use `cores` cores."""
    program = (
        f"import json, os; os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[:cores]}); "
        f"import {module}; print(json.dumps({module}.{call}))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parent,
        env={**os.environ, **environment},
        check=True,
        stdout=subprocess.PIPE,
    )
    return json.loads(done.stdout.splitlines()[-1])


def command_cost(command: Sequence[Any], **options: Any) -> tuple[float, float]:
    """Return a command's wall time in seconds, and its peak resident memory in MB."""
    # A child's peak counts what it inherits, so a small process in between starts and measures it.
    measurer = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    arguments = [sys.executable, "-c", measurer, *map(str, command)]
    done = subprocess.run(arguments, capture_output=True, text=True, **options)
    if done.returncode:
        raise SystemExit(done.stderr)
    elapsed, kibibytes = map(float, done.stdout.split())
    return elapsed, kibibytes * 1024 / 1e6


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def hardware() -> str:
    facts = dict(
        map(str.strip, line.split(":", 1))
        for line in Path("/proc/cpuinfo").read_text().splitlines()
        if ":" in line
    )
    vectors = "with" if "avx512f" in facts.get("flags", "") else "without"
    return (
        f"{facts.get('model name', platform.machine())} (family {facts.get('cpu family')}), "
        f"{len(os.sched_getaffinity(0))} cores {vectors} AVX-512, "
        f"Python {platform.python_version()}"
    )
