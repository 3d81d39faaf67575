"""A task: runs that share a compiled trainer, carried out from their first step to their last."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from plateaux._version import __version__
from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import aligned
from plateaux.kernels.training import CONTROLS, Trainer, train
from plateaux.simulation.batches import Batch, regrouped
from plateaux.simulation.harvest import CRITERION, Harvest
from plateaux.simulation.networks import random_weights, weight_groups
from plateaux.simulation.schedule import Schedule
from plateaux.simulation.study import Study

_CALL_WORK = 10**8  # weights × examples between two reports: some tens of milliseconds

Report = Callable[[float], None]


class Task(NamedTuple):
    study: Study
    settings: dict[str, Any]  # of one run, which stand for all in what `kind_of` names
    runs: np.ndarray

    @property
    def architecture(self) -> Architecture:
        return self.study.problem.architecture(self.settings)


def kind_of(study: Study, settings: dict[str, Any]) -> tuple[Any, ...]:
    """Return what the runs of a task have in common: all that shapes their trainer and feed."""
    named = (settings.get(name) for name in ("input_type", "scale", "update"))
    return study.problem.architecture(settings), _has_inertia(settings), *named


def _has_inertia(settings: dict[str, Any]) -> bool:
    return bool(settings["momentum"] or settings["weight_decay"])


def run_task(task: Task, report: Report | None = None) -> dict[str, np.ndarray]:
    """Return each variable as (run, ...). `report` is often told the share that is done."""
    if task.study.version != __version__:
        raise ValueError(
            f"A worker has plateaux {__version__}, and the caller {task.study.version}; "
            "install the same version on every machine."
        )
    return _Training(task, report or (lambda share: None)).run()


class Rig:
    """The feed, trainer and schedule of a task, and the memory that they take."""

    def __init__(self, task: Task) -> None:
        recording, architecture = task.study.recording, task.architecture
        packing, groups = architecture.packing(len(task.runs)), weight_groups(architecture)
        self.feed = task.study.problem.feed(task.settings, packing.lanes)
        self.trainer = Trainer(
            architecture,
            packing,
            update=task.settings.get("update", "online"),
            shared_table=self.feed.shared,
            inertia=_has_inertia(task.settings),
            groups=tuple(groups[name] for name in ("all", *recording.groups)),
            cosines="direction_cosine" in recording.names,
        )
        self.state_shape = (self.trainer.state_packs * packing.span, packing.lanes)
        state_bytes = 8 * math.prod(self.state_shape)
        self.schedule = Schedule(recording, state_bytes)
        self.trail_length = recording.cosine_window + 1 if self.trainer.cosines else 0
        self.batch_bytes = (self.schedule.ring + self.trail_length) * state_bytes


class _Training:
    def __init__(self, task: Task, report: Report) -> None:
        self._study, self._runs = task.study, task.runs
        self._rig = rig = Rig(task)
        self._harvest = Harvest(task.study, rig.trainer, rig.schedule, len(task.runs))
        self._report, self._steps_done = report, 0
        self._steps = task.study.recording.steps
        step_work = math.prod(rig.state_shape) * task.study.problem.step_examples
        self._call_steps = max(1, _CALL_WORK // step_work)

    def run(self) -> dict[str, np.ndarray]:
        if self._study.stops_early:  # All batches keep in step, so that survivors can be merged.
            batches, now = list(self._batches()), 0
            while batches:
                end = min(now + self._rig.feed.block_steps, self._steps)
                for batch in batches:
                    self._advance(batch, now, end)
                batches, now = regrouped(batches), end
        else:
            for batch in self._batches():
                self._advance(batch, 0, self._steps)
        return self._harvest.finish()

    def _batches(self) -> Iterator[Batch]:
        study, rig = self._study, self._rig
        architecture, lanes = rig.trainer.architecture, rig.trainer.packing.lanes
        seeds = study.seeds[self._runs % len(study.seeds)]
        controls = np.array([study.setting(name, self._runs) for name in CONTROLS])
        r, scale = study.setting("r", self._runs), study.setting("init_scale", self._runs)
        for first in range(0, len(seeds), lanes):
            wanted = first + np.arange(lanes)
            chosen = np.minimum(wanted, len(seeds) - 1)
            if study.initial_weights is None:
                weights = scale[chosen, None] * random_weights(architecture, seeds[chosen])
            else:
                weights = study.given_weights(architecture, self._runs[chosen])
            state = aligned(*rig.state_shape)
            state[architecture.slots] = weights.T
            trail = aligned(rig.trail_length, architecture.n_slots, lanes)
            trail[:1], trail[1:] = state[: architecture.n_slots], np.nan
            yield Batch(
                alive=wanted == chosen,
                runs=chosen,
                state=state,
                velocity=aligned(architecture.n_slots, lanes),
                controls=controls.take(chosen, axis=1),
                snapshots=aligned(rig.schedule.ring, *rig.state_shape),
                trail=trail,
                stream=rig.feed.start(seeds[chosen], r[chosen]),
            )

    def _advance(self, batch: Batch, now: int, end: int) -> None:
        """Train from `now`, where a block starts, to `end`, or until no run is left."""
        schedule, feed = self._rig.schedule, self._rig.feed
        taken = gathered = schedule.reached(now) if now else 0  # snapshots; the first is of step 0
        for start in range(now, end, feed.block_steps):
            table, order = feed.block(batch.stream, start // feed.block_steps)
            while now < (block_end := min(start + feed.block_steps, end)):
                ring_full = min(gathered + schedule.harvest_stops, len(schedule.steps))
                until = min(block_end, now + self._call_steps, int(schedule.steps[ring_full - 1]))
                stops = schedule.stops[taken : schedule.reached(until - 1) + 1]
                self._train(batch, table, order[now - start :], range(now, until), stops)
                self._note_progress((until - now) * int(np.count_nonzero(batch.alive)))
                now, taken = until, schedule.reached(until)
                if taken == ring_full or now == end:
                    self._harvest.gather(batch, range(gathered, taken))
                    gathered = taken
                    if not batch.alive.any():
                        return
        if self._study.problem.in_epochs:
            if now == self._steps:
                self._measure_final_loss(batch, table, order)
                now += 1
            self._harvest.end_epochs(batch, now)

    def _note_progress(self, steps: int) -> None:
        self._steps_done += steps
        settled = self._steps_done + self._harvest.steps_spared
        self._report(min(1, settled / (self._steps * len(self._runs))))

    def _measure_final_loss(self, batch: Batch, table: np.ndarray, order: np.ndarray) -> None:
        """Go through one more epoch, with a criterion that holds every run still."""
        controls, now = batch.controls.copy(), self._steps
        controls[CRITERION] = np.inf
        out_of_reach = np.array([[now + 2, 0, 0]])
        self._train(
            batch._replace(controls=controls), table, order, range(now, now + 1), out_of_reach
        )

    def _train(
        self, batch: Batch, table: np.ndarray, order: np.ndarray, steps: range, stops: np.ndarray
    ) -> None:
        train(
            self._rig.trainer,
            *(batch.state, batch.velocity, batch.controls),
            *(table, len(table), order),
            *(steps.start, steps.stop, stops, len(stops)),
            *(batch.snapshots, batch.trail, self._study.recording.cosine_window),
        )
