"""Split a study into tasks. The split bears on speed and memory, never on a result."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from plateaux.resources import require_memory
from plateaux.simulation.conditions import declared_for
from plateaux.simulation.engine.schedule import Schedule
from plateaux.simulation.engine.task import Task
from plateaux.simulation.engine.trainers import trainer_class
from plateaux.simulation.study import Study

_TASK_WORK = 10**9  # about a tenth of a second, beside which starting a task is negligible
_TASK_BYTES = 2**25  # of results
# Where runs stop early, a task takes several groups so that their survivors can be merged.
_FEWEST_TO_MERGE, _MOST_TO_MERGE, _MERGING_WORK = 4, 32, 100 * _TASK_WORK


def plan(study: Study, wanted: np.ndarray, workers: int) -> list[Task]:
    """Return tasks for the runs where `wanted` is true, the costliest kinds first."""
    _require_room(study, 1, 0)  # before a schedule is even made
    wholes = []
    for numbers in _by_kernel(study):
        runs = np.concatenate([study.runs_of(number) for number in numbers])
        if wanted[runs].any():
            condition = study.condition(numbers[0])
            run_work = study.recording.steps * trainer_class(condition).step_work(condition)
            wholes.append(Task(study, runs[wanted[runs]], run_work))
    wholes.sort(key=lambda task: task.run_work, reverse=True)
    worker_share = sum(task.work for task in wholes) / workers
    return [task for whole in wholes for task in _split(whole, worker_share, workers)]


def _by_kernel(study: Study) -> list[list[int]]:
    """Return the numbers of the conditions, in lists that can share a compiled trainer."""
    declared = declared_for(study.problem)
    compiled_in = [name for name in study.swept if not declared[name].by_lane]
    kinds: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for number in range(study.n_conditions):
        settings = study.settings_at(number)
        has_velocity = bool(settings["momentum"] or settings["weight_decay"])
        kinds[has_velocity, *(settings[name] for name in compiled_in)].append(number)
    return list(kinds.values())


def _require_room(study: Study, tasks: int, group_bytes: int) -> None:
    require_memory(
        tasks * (group_bytes + 2 * study.run_bytes + Schedule.bytes_for(study.recording)),
        "The runs in progress",
        "Record less often, or use fewer or shorter windows, smaller networks or fewer workers.",
    )


def _split(whole: Task, worker_share: float, workers: int) -> list[Task]:
    """Cut the runs of one kind into equal tasks, so that all workers can end together."""
    study, runs, run_work = whole
    worker_runs = max(1, int(min(len(runs), worker_share / run_work)))
    trainer = whole._replace(runs=runs[:worker_runs]).trainer()
    lanes, group_bytes = trainer.lanes, trainer.lanes * trainer.run_bytes
    _require_room(study, min(workers, len(runs)), group_bytes)

    if study.stops_early and trainer.layout.packing.lanes > 1:
        # Nobody knows which tasks will run longest, so each worker should get several.
        most_work = min(_MERGING_WORK, int(worker_share) // 4)
        in_time = max(_FEWEST_TO_MERGE, most_work // (lanes * run_work))
        groups = min(_MOST_TO_MERGE, in_time, 2 * _TASK_BYTES // group_bytes)
    else:
        groups = _TASK_WORK // (lanes * run_work)
    groups = max(1, min(groups, _TASK_BYTES // (lanes * study.run_bytes)))
    # The lanes of a group are left empty only if its results would be very large.
    most_runs = max(1, min(groups * lanes, 8 * _TASK_BYTES // study.run_bytes))

    vector = min(trainer.layout.packing.lanes, most_runs)  # Tasks are cut between vectors.
    vectors = math.ceil(len(runs) / vector)
    count = min(vectors, workers * math.ceil(len(runs) / (most_runs * workers)))
    cuts = vector * (np.arange(1, count) * vectors // count)
    return [whole._replace(runs=part) for part in np.split(runs, cuts)]
