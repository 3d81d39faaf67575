"""A task: runs that share a compiled trainer, carried out from their first step to their last."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plateaux._version import __version__
from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine.measures import Arrays
from plateaux.simulation.engine.records import Records
from plateaux.simulation.engine.run_groups import RunGroup, regrouped
from plateaux.simulation.engine.trainers import LaneTrainer, Trainer, trainer_class
from plateaux.simulation.initial_weights import first_weights
from plateaux.simulation.study import Study

_CALL_WORK = 10**8  # between two reports of progress: some tens of milliseconds

Report = Callable[[float], None]


class Task(NamedTuple):
    study: Study
    runs: np.ndarray  # their numbers in the study
    run_work: int  # a rough cost of each run, if it does not stop early

    @property
    def work(self) -> int:
        return len(self.runs) * self.run_work

    def trainer(self) -> Trainer:
        condition = self.study.condition(int(self.runs[0]) // len(self.study.seeds))
        return trainer_class(condition)(condition, self.study.recording, len(self.runs))


def empty_results(study: Study, runs: int) -> Arrays:
    """Return room for each variable of so many runs, as (run, ...)."""
    return {name: np.empty((runs, *one.shape), one.dtype) for name, one in study.layout.items()}


def run_task(task: Task, report: Report | None = None, out: Arrays | None = None) -> Arrays:
    """Return each variable as (run, ...), in `out` if that is given.

    `report` is often told the share that is done.
    """
    if task.study.version != __version__:
        raise ValueError(
            f"A worker has plateaux {__version__}, and the caller {task.study.version}; "
            "install the same version on every machine."
        )
    results = out or empty_results(task.study, len(task.runs))
    _Training(task, results, report or (lambda share: None)).run()
    return results


class _Training:
    def __init__(self, task: Task, results: Arrays, report: Report) -> None:
        self._study, self._runs = task.study, task.runs
        self._trainer = trainer = task.trainer()
        self._records = Records(task.study, trainer, results)
        self._steps = task.study.recording.steps
        self._report, self._steps_done = report, 0
        vector_work = trainer.layout.packing.lanes * trainer.step_work(trainer.condition)
        self._call_steps = max(1, _CALL_WORK // vector_work)

    def run(self) -> None:
        if self._study.stops_early and self._trainer.layout.packing.lanes > 1:
            self._run_together(list(self._groups()))
        else:
            for group in self._groups():
                self._run_together([group])
        self._records.finish()

    def _run_together(self, groups: list[RunGroup]) -> None:
        """Keep `groups` in step, so that the runs that have not stopped can be merged."""
        now, stride = 0, self._trainer.block_steps if self._study.stops_early else self._steps
        while groups:
            end = min(now + stride, self._steps)
            for group in groups:
                self._advance(group, now, end)
            groups, now = regrouped(groups), end

    def _groups(self) -> Iterator[RunGroup]:
        """Yield the task's runs in groups, at step 0."""
        study, trainer = self._study, self._trainer
        architecture = trainer.layout.architecture
        numbers, positions = np.divmod(self._runs, len(study.seeds))
        by_number = {number: study.condition(number) for number in set(numbers.tolist())}
        for first in range(0, len(self._runs), trainer.lanes):
            wanted = first + np.arange(trainer.lanes)
            runs = np.minimum(wanted, len(self._runs) - 1)
            conditions = [by_number[number] for number in numbers[runs].tolist()]
            seeds = study.seeds[positions[runs]]
            state = trainer.zeros(trainer.layout.shape[0])
            state[architecture.slots] = self._first_weights(conditions, seeds, runs).T
            history = trainer.zeros(trainer.history_length, architecture.n_slots)
            history[:1], history[1:] = state[: architecture.n_slots], np.nan
            yield RunGroup(
                alive=wanted == runs,
                runs=runs,
                stop_below=np.array([one.loss.stop_below or 0.0 for one in conditions]),
                state=state,
                snapshots=trainer.zeros(trainer.schedule.ring, len(state)),
                history=history,
                extras=trainer.start(conditions, seeds),
            )

    def _first_weights(
        self, conditions: list[Condition], seeds: np.ndarray, runs: np.ndarray
    ) -> np.ndarray:
        if self._study.initial_weights is None:
            weights = first_weights(conditions, seeds)
        else:
            weights = self._study.given_weights(self._trainer.layout.architecture, self._runs[runs])
        return weights.astype(conditions[0].network.dtype, copy=False)

    def _advance(self, group: RunGroup, now: int, end: int) -> None:
        """Train from `now`, where a block starts, to `end`, or until no run is left."""
        trainer, schedule = self._trainer, self._trainer.schedule
        # The snapshot of step 0 is taken by the first call.
        taken = measured = schedule.taken_by(now) if now else 0
        for block_start in range(now, end, trainer.block_steps):
            examples = trainer.examples(group, block_start // trainer.block_steps)
            block_end = min(block_start + trainer.block_steps, end)
            while now < block_end:
                most_taken = min(measured + schedule.most_pending, len(schedule.steps))
                until = min(block_end, now + self._call_steps, int(schedule.steps[most_taken - 1]))
                coming = schedule.table[taken : schedule.taken_by(until - 1) + 1]
                trainer.train(group, examples, range(now, until), coming)
                self._note_progress((until - now) * group.size)
                now, taken = until, schedule.taken_by(until)
                if taken == most_taken or now == end:
                    self._records.add(group, range(measured, taken))
                    measured = taken
                    if not group.size:
                        return
        if isinstance(trainer, LaneTrainer) and self._study.problem.in_epochs:
            if now == self._steps:
                trainer.take_final_loss(group, examples)
                now += 1
            self._records.end_at_epochs(group, now)

    def _note_progress(self, steps: int) -> None:
        self._steps_done += steps
        settled = self._steps_done + self._records.steps_spared
        self._report(min(1, settled / (self._steps * len(self._runs))))
