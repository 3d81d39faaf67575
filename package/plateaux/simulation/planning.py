"""Split a study into tasks. The split bears on speed and memory, never on a result."""

from collections import defaultdict
from typing import Any

import numpy as np

from plateaux.resources import require_memory
from plateaux.simulation.schedule import Schedule
from plateaux.simulation.study import Study
from plateaux.simulation.task import Rig, Task, kind_of

_TASK_WORK = 3 * 10**8  # weights × examples that make the cost of starting a task negligible
_TASK_BYTES = 2**25
# Where runs stop early, a task takes several batches so that their survivors can be merged.
_FEWEST_TO_MERGE, _MOST_TO_MERGE, _MERGING_WORK = 4, 32, 300 * _TASK_WORK


def plan(study: Study, wanted: np.ndarray, workers: int) -> list[Task]:
    """Return tasks for the runs where `wanted` is true, the costliest kinds first."""
    _require_room(study, 1, 0)  # before a schedule is even made
    kinds = defaultdict[Any, list[Task]](list)
    for number, settings in enumerate(study.conditions):
        runs = study.runs_of(number)
        if wanted[runs].any():
            kinds[kind_of(study, settings)].append(Task(study, settings, runs[wanted[runs]]))
    wholes = [
        parts[0]._replace(runs=np.concatenate([part.runs for part in parts]))
        for parts in kinds.values()
    ]
    wholes.sort(key=_run_work, reverse=True)
    worker_share = sum(map(work, wholes)) / workers
    return [task for whole in wholes for task in _split(whole, worker_share, workers)]


def work(task: Task) -> int:
    """Return a rough measure of a task's cost, if no run stops early."""
    return len(task.runs) * _run_work(task)


def _run_work(task: Task) -> int:
    examples = task.study.recording.steps * task.study.problem.step_examples
    return task.architecture.n_parameters * examples


def _require_room(study: Study, tasks: int, batch_bytes: int) -> None:
    require_memory(
        tasks * (batch_bytes + 2 * study.run_bytes + Schedule.bytes_for(study.recording)),
        "The runs in progress",
        "Record less often, or use fewer or shorter windows, smaller networks or fewer workers.",
    )


def _split(whole: Task, worker_share: float, workers: int) -> list[Task]:
    study, runs, run_work = whole.study, whole.runs, _run_work(whole)
    worker_runs = max(1, int(min(len(runs), worker_share / run_work)))
    rig = Rig(whole._replace(runs=runs[:worker_runs]))
    _require_room(study, min(workers, len(runs)), rig.batch_bytes)

    lanes = rig.trainer.packing.lanes
    batches = _TASK_WORK // (lanes * run_work)
    if study.stops_early and lanes > 1:
        # Nobody knows which tasks will run longest, so each worker should get several.
        most_work = min(_MERGING_WORK, int(worker_share) // 4)
        in_time = max(_FEWEST_TO_MERGE, most_work // (lanes * run_work))
        batches = min(_MOST_TO_MERGE, in_time, 2 * _TASK_BYTES // rig.batch_bytes)
    batches = min(batches, _TASK_BYTES // (lanes * study.run_bytes), -(-worker_runs // lanes))
    size = max(1, min(max(1, batches) * lanes, 8 * _TASK_BYTES // study.run_bytes))
    return [whole._replace(runs=runs[first : first + size]) for first in range(0, len(runs), size)]
