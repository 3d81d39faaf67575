"""Carry out tasks on local threads or on any executor, with progress and a prompt Ctrl-C."""

import concurrent.futures as futures
import contextlib
import itertools
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress

from plateaux.resources import available_cores
from plateaux.simulation.conditions import warnings_for
from plateaux.simulation.engine.measures import Arrays
from plateaux.simulation.engine.planning import plan
from plateaux.simulation.engine.task import Task, run_task
from plateaux.simulation.settings.checks import whole
from plateaux.simulation.study import Study

Keep = Callable[[np.ndarray, Arrays], None]

_MOST_WARNINGS = 3


@contextlib.contextmanager
def threads(workers: int) -> Iterator[futures.Executor]:
    """Yield a pool that Ctrl-C leaves at once; a thread in a long call ends when that returns."""
    pool = futures.ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def execute(
    study: Study,
    wanted: np.ndarray,
    keep: Keep,
    out: Arrays | None,
    *,
    workers: Any,
    executor: Any,
    progress: Any,
) -> None:
    """Run the `wanted` runs, and hand each finished task's runs and results to `keep`.

    If `out` has room for the whole study, local tasks write straight into it where they can.
    """
    executor, workers = _checked(executor, workers)
    tasks = plan(study, wanted, workers)
    _warn(study)
    waiting = iter(tasks)
    running: dict[futures.Future, _Monitor] = {}
    cancelled, done = threading.Event(), 0
    with contextlib.ExitStack() as stack:
        pool = executor or stack.enter_context(threads(workers))
        label = f"Training {wanted.sum():,} runs"
        show = stack.enter_context(progress_bar(label, sum(task.work for task in tasks), progress))
        try:
            while True:
                # Only a few tasks are out at a time, so finished ones never pile up in memory.
                for task in itertools.islice(waiting, 2 * workers - len(running)):
                    monitor = _Monitor(task, cancelled)
                    local = () if executor else (monitor, _rows_of(task, out))
                    running[pool.submit(run_task, task, *local)] = monitor
                if not running:
                    return
                for future in futures.wait(running, 0.1, futures.FIRST_COMPLETED).done:
                    task = running.pop(future).task
                    keep(task.runs, future.result())
                    done += task.work
                show(done + sum(monitor.share * monitor.task.work for monitor in running.values()))
        finally:
            cancelled.set()
            for future in running:
                future.cancel()


def _checked(executor: Any, workers: Any) -> tuple[futures.Executor | None, int]:
    """Return the user's executor, if any, and the number of tasks that can run at once."""
    if workers is not None:
        workers = whole(1, 100_000)("workers", workers)
    if hasattr(executor, "get_executor"):  # a Dask client
        workers = workers or max(1, sum(executor.nthreads().values()))
        executor = executor.get_executor(pure=False)
    if executor is not None and not isinstance(executor, futures.Executor):
        raise TypeError(
            f"executor must be a Dask Client or a concurrent.futures executor, not {executor!r}."
        )
    return executor, workers or available_cores()


def _rows_of(task: Task, out: Arrays | None) -> Arrays | None:
    """Return a view of the task's rows, if they are consecutive."""
    first, end = task.runs[0], task.runs[-1] + 1
    if out is None or end - first > len(task.runs):
        return None
    return {name: values[first:end] for name, values in out.items()}


def _warn(study: Study) -> None:
    texts = warnings_for(study.conditions)
    if len(texts) > _MOST_WARNINGS:
        texts = [texts[0], f"{texts[-1]} The like holds for {len(texts) - 2:,} more values."]
    for text in texts:
        warnings.warn(text, stacklevel=7)  # at the user's call


class _Monitor:
    """Hears how far a local task has come, and ends it once the study is cancelled."""

    def __init__(self, task: Task, cancelled: threading.Event) -> None:
        self.task, self._cancelled, self.share = task, cancelled, 0.0

    def __call__(self, share: float) -> None:
        if self._cancelled.is_set():
            raise futures.CancelledError
        self.share = share


@contextlib.contextmanager
def progress_bar(
    label: str, total: int | None, wanted: bool | None
) -> Iterator[Callable[[float], None]]:
    """Yield a function that shows how much of `total` is done; with None the bar just pulses."""
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter if wanted is None else wanted):
        yield lambda done: None
        return
    columns = (*Progress.get_default_columns(), "left" if total else "")
    with Progress(*columns, console=console, transient=True) as progress:
        bar = progress.add_task(label, total=total)
        yield lambda done: progress.update(bar, completed=done)
