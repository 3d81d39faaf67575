"""Split a study into tasks. The split bears on speed and memory, never on a result."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from plateaux.pieces import require_memory
from plateaux.simulation.study import Study
from plateaux.simulation.task import Task, Training, has_inertia

_TASK_WORK = 3 * 10**8  # weights × steps that make the cost of starting a task negligible
_TASK_BYTES = 2**25
_BATCHES_TO_MERGE = 32


def plan(study: Study, wanted: np.ndarray, workers: int) -> list[Task]:
    """Return tasks for the runs where `wanted` is true, the costliest kinds first."""
    seeds, kinds = len(study.seeds), defaultdict[Hashable, list[np.ndarray]](list)
    for number, settings in enumerate(study.conditions):
        runs = number * seeds + np.flatnonzero(wanted[number * seeds : (number + 1) * seeds])
        shaping = (settings.get(name) for name in ("input_type", "scale", "update"))
        kinds[study.lesson.architecture(settings), has_inertia(settings), *shaping].append(runs)
    wholes = [Task(study, runs) for parts in kinds.values() if len(runs := np.concatenate(parts))]
    wholes.sort(key=_run_work, reverse=True)
    share = sum(len(whole.runs) * _run_work(whole) for whole in wholes) / workers
    return [task for whole in wholes for task in _split(whole, share, workers)]


def _run_work(task: Task) -> int:
    return task.study.lesson.architecture(task.settings).n_parameters * task.study.recording.steps


def work(task: Task) -> int:
    """Return a rough measure of a task's cost, if no run stops early."""
    return len(task.runs) * _run_work(task)


def _split(whole: Task, share: float, workers: int) -> list[Task]:
    study, runs = whole
    architecture = study.lesson.architecture(whole.settings)
    worker_runs = max(1, int(min(len(runs), share / _run_work(whole))))
    lanes = architecture.packing(worker_runs).lanes
    batch_bytes = Training(Task(study, runs[:lanes]), print).batch_bytes
    require_memory(
        min(workers, len(runs)) * (batch_bytes + 2 * study.run_bytes),
        "The runs in progress",
        "Record less often, or use shorter windows, smaller networks or fewer workers.",
    )

    most = _TASK_WORK // _run_work(whole)
    if study.stops_early and lanes > 1:
        most = lanes * min(_BATCHES_TO_MERGE, 2 * _TASK_BYTES // batch_bytes)
    batches = max(1, min(most, _TASK_BYTES // study.run_bytes, worker_runs + lanes - 1) // lanes)
    size = min(batches * lanes, max(1, 8 * _TASK_BYTES // study.run_bytes))
    return [Task(study, runs[first : first + size]) for first in range(0, len(runs), size)]
