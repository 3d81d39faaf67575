"""A task: runs that share a compiled trainer, carried out from their first step to their last."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from plateaux.kernels.compiler import aligned
from plateaux.kernels.training import CONTROLS, Trainer, train
from plateaux.simulation.batches import Batch, filled, regrouped
from plateaux.simulation.harvest import CRITERION, Harvest
from plateaux.simulation.networks import random_weights, weight_groups
from plateaux.simulation.schedule import Schedule
from plateaux.simulation.study import Study

_CALL_WORK = 10**8  # weights × examples between two looks at Ctrl-C: some tens of milliseconds


class Task(NamedTuple):
    study: Study
    runs: np.ndarray

    @property
    def settings(self) -> dict[str, Any]:
        """The settings of the first run, which stand for all in what shapes the trainer."""
        return self.study.conditions[self.runs[0] // len(self.study.seeds)]


def has_inertia(settings: dict[str, Any]) -> bool:
    return bool(settings["momentum"] or settings["weight_decay"])


def run_task(task: Task, report: Callable[[float], None] | None = None) -> dict[str, np.ndarray]:
    """Return each variable as (run, ...). `report` is often told the share that is done."""
    return Training(task, report or (lambda share: None)).run()


class Training:
    def __init__(self, task: Task, report: Callable[[float], None]) -> None:
        self._study, self._runs = study, runs = task
        self._report, self._steps_done = report, 0
        settings, recording = task.settings, study.recording
        architecture = study.lesson.architecture(settings)
        packing, groups = architecture.packing(len(runs)), weight_groups(architecture)
        self._feed = study.lesson.feed(settings, packing.lanes)
        self._trainer = Trainer(
            architecture,
            packing,
            update=settings.get("update", "online"),
            shared_table=self._feed.shared,
            inertia=has_inertia(settings),
            groups=tuple(groups[name] for name in ("all", *recording.groups)),
            cosines="direction_cosine" in recording.names,
        )
        self._state_shape = (self._trainer.state_packs * packing.span, packing.lanes)
        self._schedule = Schedule(recording, 8 * self._state_shape[0] * packing.lanes)
        self._trail = (recording.cosine_window + 1) * self._trainer.cosines
        step_work = architecture.n_slots * packing.lanes * self._feed.step_examples
        self._call_steps = max(1, _CALL_WORK // step_work)

    @property
    def batch_bytes(self) -> int:
        """The working memory of one batch."""
        return 8 * (self._schedule.ring + self._trail) * int(np.prod(self._state_shape))

    @functools.cached_property
    def _harvest(self) -> Harvest:
        examples = self._feed.step_examples
        return Harvest(self._study, self._trainer, self._schedule, len(self._runs), examples)

    def run(self) -> dict[str, np.ndarray]:
        study, steps, block = self._study, self._study.recording.steps, self._feed.block_steps
        if study.stops_early:  # All batches keep in step, so that their survivors can be merged.
            batches, now = list(self._batches()), 0
            while batches:
                for batch in batches:
                    self._advance(batch, now, min(now + block, steps))
                batches, now = regrouped(batches), now + block
        else:
            for batch in self._batches():
                self._advance(batch, 0, steps)
        return self._harvest.finish()

    def _batches(self) -> Iterator[Batch]:
        study, (architecture, packing) = self._study, self._trainer[:2]
        seeds = study.seeds[self._runs % len(study.seeds)]
        controls = np.array([study.setting(name, self._runs) for name in CONTROLS])
        r, scale = study.setting("r", self._runs), study.setting("init_scale", self._runs)
        for first in range(0, len(seeds), packing.lanes):
            wanted = first + np.arange(packing.lanes)
            chosen = np.minimum(wanted, len(seeds) - 1)
            if study.initial_weights is None:
                weights = scale[chosen, None] * random_weights(architecture, seeds[chosen])
            else:
                weights = study.given_weights(architecture, self._runs[chosen])
            state = aligned(*self._state_shape)
            state[architecture.slots] = weights.T
            trail = filled(np.nan, self._trail, architecture.n_slots, packing.lanes)
            trail[:1] = state[: architecture.n_slots]
            arrays = {
                "run": chosen,
                "state": state,
                "velocity": aligned(architecture.n_slots, packing.lanes),
                "controls": controls.take(chosen, axis=1),
                "snapshots": aligned(self._schedule.ring, *self._state_shape),
                "trail": trail,
            }
            yield Batch(arrays | self._feed.start(seeds[chosen], r[chosen]), wanted == chosen)

    def _advance(self, batch: Batch, now: int, end: int) -> None:
        """Train from `now`, where a block starts, to `end`, or until no run is left."""
        schedule, block, steps = self._schedule, self._feed.block_steps, self._study.recording.steps
        reached = gathered = int(np.searchsorted(schedule.steps, now, "right")) if now else 0
        loaded = None
        while now < end and batch.alive.any():
            if now // block != loaded:
                loaded = now // block
                table, order = self._feed.block(batch.arrays, loaded)
            ring_full = min(gathered + schedule.harvest_stops, len(schedule.steps))
            limits = end, (loaded + 1) * block, now + self._call_steps
            until = min(*limits, int(schedule.steps[ring_full - 1]))
            last = int(schedule.steps.searchsorted(until))
            stops = schedule.stops[reached : last + 1]
            self._train(batch, table, order[now % block :], now, until, stops)
            self._steps_done += (until - now) * int(np.count_nonzero(batch.alive))
            now, reached = until, last + int(schedule.steps[last] == until)
            if reached == ring_full or now == end:
                self._harvest.gather(batch, range(gathered, reached))
                gathered = reached
            self._report(self._steps_done / (steps * len(self._runs)))
        if self._study.lesson.in_epochs:
            if now == steps:  # One more epoch, in which nothing moves, measures the final loss.
                criteria = batch["controls"][CRITERION].copy()
                batch["controls"][CRITERION] = np.inf
                self._train(batch, table, order, now, now + 1, np.array([[now + 2, 0, 0]]))
                batch["controls"][CRITERION], now = criteria, now + 1
            self._harvest.end_epochs(batch, now)

    def _train(
        self,
        batch: Batch,
        table: np.ndarray,
        order: np.ndarray,
        start: int,
        until: int,
        stops: np.ndarray,
    ) -> None:
        train(
            self._trainer,
            *(batch[name] for name in ("state", "velocity", "controls")),
            *(table, len(table), order),
            *(start, until, stops, len(stops)),
            *(batch["snapshots"], batch["trail"], self._study.recording.cosine_window),
        )
