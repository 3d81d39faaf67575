"""A task: runs that share a compiled trainer, carried out from their first step to their last."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plateaux._version import __version__
from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine.records import Records
from plateaux.simulation.engine.run_groups import RunGroup, regrouped
from plateaux.simulation.engine.trainers import LaneTrainer, Trainer, step_work, trainer_for
from plateaux.simulation.initial_weights import first_weights
from plateaux.simulation.study import Study

_CALL_WORK = 10**8  # between two reports: some tens of milliseconds

Report = Callable[[float], None]


class Task(NamedTuple):
    study: Study
    runs: np.ndarray
    run_work: int  # a rough cost of each run, if it does not stop early

    @property
    def work(self) -> int:
        return len(self.runs) * self.run_work

    def trainer(self) -> Trainer:
        condition = self.study.condition(int(self.runs[0]) // len(self.study.seeds))
        return trainer_for(condition, self.study.recording, len(self.runs))


def run_task(task: Task, report: Report | None = None) -> dict[str, np.ndarray]:
    """Return each variable as (run, ...). `report` is often told the share that is done."""
    if task.study.version != __version__:
        raise ValueError(
            f"A worker has plateaux {__version__}, and the caller {task.study.version}; "
            "install the same version on every machine."
        )
    return _Training(task, report or (lambda share: None)).run()


class _Training:
    def __init__(self, task: Task, report: Report) -> None:
        self._study, self._runs = task.study, task.runs
        self._trainer = trainer = task.trainer()
        self._records = Records(task.study, trainer, len(task.runs))
        self._report, self._steps_done = report, 0
        self._steps, self._lanes = task.study.recording.steps, trainer.lanes
        vector_work = trainer.layout.packing.lanes * step_work(trainer.condition)
        self._call_steps = max(1, _CALL_WORK // vector_work)

    def run(self) -> dict[str, np.ndarray]:
        if self._study.stops_early and self._trainer.layout.packing.lanes > 1:
            self._run_together(list(self._groups()))
        else:
            for group in self._groups():
                self._run_together([group])
        return self._records.finish()

    def _run_together(self, groups: list[RunGroup]) -> None:
        """Keep `groups` in step, so that the runs that have not stopped can be merged."""
        now, stride = 0, self._trainer.block_steps if self._study.stops_early else self._steps
        while groups:
            end = min(now + stride, self._steps)
            for group in groups:
                self._advance(group, now, end)
            groups, now = regrouped(groups), end

    def _groups(self) -> Iterator[RunGroup]:
        study, trainer, lanes = self._study, self._trainer, self._lanes
        architecture = trainer.layout.architecture
        numbers, positions = np.divmod(self._runs, len(study.seeds))
        conditions = {number: study.condition(number) for number in set(numbers.tolist())}
        for first in range(0, len(self._runs), lanes):
            wanted = first + np.arange(lanes)
            chosen = np.minimum(wanted, len(self._runs) - 1)
            own = [conditions[number] for number in numbers[chosen].tolist()]
            seeds = study.seeds[positions[chosen]]
            state = trainer.zeros(trainer.layout.shape[0])
            state[architecture.slots] = self._first_weights(own, seeds, self._runs[chosen]).T
            trail = trainer.zeros(trainer.trail_length, architecture.n_slots)
            trail[:1], trail[1:] = state[: architecture.n_slots], np.nan
            yield RunGroup(
                alive=wanted == chosen,
                runs=chosen,
                criterion=np.array([condition.loss.stop_below or 0.0 for condition in own]),
                state=state,
                snapshots=trainer.zeros(trainer.schedule.ring, len(state)),
                trail=trail,
                own=trainer.start(own, seeds),
            )

    def _first_weights(
        self, conditions: list[Condition], seeds: np.ndarray, runs: np.ndarray
    ) -> np.ndarray:
        if self._study.initial_weights is None:
            weights = first_weights(conditions, seeds)
        else:
            weights = self._study.given_weights(self._trainer.layout.architecture, runs)
        return weights.astype(conditions[0].network.dtype, copy=False)

    def _advance(self, group: RunGroup, now: int, end: int) -> None:
        """Train from `now`, where a block starts, to `end`, or until no run is left."""
        trainer, schedule = self._trainer, self._trainer.schedule
        taken = gathered = schedule.reached(now) if now else 0  # snapshots; the first is of step 0
        for start in range(now, end, trainer.block_steps):
            examples = trainer.examples(group, start // trainer.block_steps)
            while now < (block_end := min(start + trainer.block_steps, end)):
                ring_full = min(gathered + schedule.stops_at_once, len(schedule.steps))
                until = min(block_end, now + self._call_steps, int(schedule.steps[ring_full - 1]))
                stops = schedule.stops[taken : schedule.reached(until - 1) + 1]
                trainer.train(group, examples, range(now, until), stops)
                self._note_progress((until - now) * int(np.count_nonzero(group.alive)))
                now, taken = until, schedule.reached(until)
                if taken == ring_full or now == end:
                    self._records.gather(group, range(gathered, taken))
                    gathered = taken
                    if not group.alive.any():
                        return
        if self._study.problem.in_epochs and isinstance(trainer, LaneTrainer):
            if now == self._steps:
                trainer.take_final_loss(group, examples)
                now += 1
            self._records.end_epochs(group, now)

    def _note_progress(self, steps: int) -> None:
        self._steps_done += steps
        settled = self._steps_done + self._records.steps_spared
        self._report(min(1, settled / (self._steps * len(self._runs))))
