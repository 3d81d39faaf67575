"""Turn a batch's snapshots into records, and note how each run ends."""

import numpy as np

from plateaux.kernels import trajectory
from plateaux.kernels.compiler import aligned
from plateaux.kernels.formulas import coherence_ratio
from plateaux.kernels.training import CONTROLS, Trainer
from plateaux.simulation.batches import Batch
from plateaux.simulation.schedule import Schedule
from plateaux.simulation.study import Study

CRITERION = CONTROLS.index("stop_below")


class Harvest:
    """`results` holds each variable as (run, ...), for the runs of one task."""

    def __init__(
        self, study: Study, trainer: Trainer, schedule: Schedule, runs: int, step_examples: int
    ) -> None:
        self._study, self._trainer, self._schedule = study, trainer, schedule
        self._recording, self._step_examples = study.recording, step_examples
        self._columns, self._slots = study.columns(trainer.architecture), trainer.architecture.slots
        self._record_steps = np.diff(study.recording.times, prepend=0)[:, None]
        self._masks = [self._mask(blocks) for blocks in trainer.groups]
        self.results = {
            name: np.full((runs, *shape), np.nan if kind.kind == "f" else 0, kind)
            for name, (_, shape, kind) in study.layout.items()
        }

    def gather(self, batch: Batch, stops: range) -> None:
        """Write the records that end at `stops`, and end the runs that they show to be over."""
        schedule, lanes = self._schedule, np.flatnonzero(batch.alive)
        runs, snapshots = batch["run"][lanes], batch["snapshots"]
        if "weights" in self.results:
            kept = slice(*np.searchsorted(schedule.weights_stops, (stops.start, stops.stop)))
            weights = snapshots[np.ix_(schedule.weights_stops[kept] % schedule.ring, self._slots)]
            part = self.results["weights"][:, kept]
            part[np.ix_(runs, np.arange(len(weights)), self._columns)] = _runs_first(weights, lanes)

        records = slice(*np.searchsorted(schedule.record_stops, (stops.start, stops.stop)))
        if records.start == records.stop:
            return
        places = schedule.record_stops[records] % schedule.ring
        with np.errstate(all="ignore"):
            measures = self._measure(snapshots, places, records)
        for name in self.results.keys() & measures.keys():
            self.results[name][runs, records] = _runs_first(measures[name], lanes)

        diverged = ~(np.isfinite(measures["loss"]) & np.isfinite(measures["step_size"]))
        converged = measures["loss"] < batch["controls"][CRITERION]
        over = diverged
        if self._trainer.update == "online":  # Epochs are checked one by one, by the trainer.
            over = diverged | converged
            over[-1] |= records.stop == len(self._recording.times)
        if len(lanes := np.flatnonzero(over.any(axis=0) & batch.alive)):
            first = over[:, lanes].argmax(axis=0)
            weights = snapshots[places[first, None], self._slots, lanes[:, None]]
            times = self._recording.times[records][first]
            self._end(batch, lanes, times, weights, converged[first, lanes], diverged[first, lanes])

    def end_epochs(self, batch: Batch, now: int) -> None:
        """End the runs that the trainer held still in one of `now` epochs."""
        epochs, loss = batch["state"][self._trainer.epoch_slots]
        diverged = ~np.isfinite(loss) & (now > self._recording.steps)
        if len(lanes := np.flatnonzero(((epochs < now) | diverged) & batch.alive)):
            times, loss = np.minimum(epochs[lanes], self._recording.steps), loss[lanes]
            converged = loss < batch["controls"][CRITERION, lanes]
            weights = batch["state"][self._slots[None], lanes[:, None]]
            self._end(batch, lanes, times, weights, converged, diverged[lanes])
            self.results["final_loss"][batch["run"][lanes]] = np.where(
                diverged[lanes], np.nan, loss
            )

    def finish(self) -> dict[str, np.ndarray]:
        """Blank what a lane went on to compute after its run had ended."""
        last_time, diverged_at = self.results["last_time"], self.results["diverged_at"]
        last_good = np.where(np.isnan(diverged_at), last_time, diverged_at - 1)
        if (last_good < self._recording.steps).any():
            for name in self._recording.names:
                is_weights = name == "weights"
                times = self._recording.weights_times if is_weights else self._recording.times
                self.results[name][times > last_good[:, None]] = np.nan
        return self.results

    def _end(
        self,
        batch: Batch,
        lanes: np.ndarray,
        times: np.ndarray,
        weights: np.ndarray,
        converged: np.ndarray,
        diverged: np.ndarray,
    ) -> None:
        runs, results = batch["run"][lanes], self.results
        batch.alive[lanes] = False
        results["last_time"][runs] = times
        results["diverged_at"][runs] = np.where(diverged, times, np.nan)
        results["final_weights"][runs[~diverged, None], self._columns] = weights[~diverged]
        if self._study.stops_early:
            results["stop_time"][runs], results["converged"][runs] = times, converged & ~diverged

    def _measure(
        self, snapshots: np.ndarray, places: np.ndarray, records: slice
    ) -> dict[str, np.ndarray]:
        """Return each measure as (record, ..., lane)."""
        trainer, steps = self._trainer, self._record_steps[records]
        updates = self._step_examples if trainer.update == "pattern" else 1
        measures = {
            "loss": snapshots[places, trainer.loss_slot] / (2 * self._step_examples * steps),
            "step_size": snapshots[places, trainer.path_slots(0)[0]] / (updates * steps),
        }
        if "input" in self.results:
            measures["input"] = snapshots[places, trainer.input_slot]
        if trainer.cosines:
            below = snapshots[places, trainer.cosine_slots.start : trainer.cosine_slots.stop]
            measures["direction_cosine"] = np.diff(below, axis=1, prepend=0)
        if self._recording.windows:
            groups = range(1, len(trainer.groups))
            per_group = [self._windows(snapshots, records, group) for group in groups or [0]]
            distance, path = np.stack(per_group, axis=3) if groups else per_group[0]
            measures["coherence"] = coherence_ratio(distance, path)
            if "displacement" in self.results:
                lengths = np.reshape(self._recording.windows, (-1, *[1] * (path.ndim - 2)))
                measures["displacement"] = distance / (updates * lengths)
        return measures

    def _windows(
        self, snapshots: np.ndarray, records: slice, group: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the net displacement and the path length, as (record, window, lane)."""
        pairs, packing = self._schedule.window_pairs[records], self._trainer.packing
        distance, mask = np.empty((*pairs.shape[:2], packing.lanes)), self._masks[group]
        packs, count = packing.packs(len(mask)), pairs.size // 2
        trajectory.distances(
            packing, snapshots, snapshots[0].size, mask, packs, pairs, count, distance
        )
        distance[~self._schedule.is_full[records]] = np.nan
        recent, large, small = (
            snapshots[pairs[..., 1], slot] - snapshots[pairs[..., 0], slot]
            for slot in self._trainer.path_slots(group)
        )
        return distance, large + (small + recent)

    def _mask(self, blocks: tuple[int, ...]) -> np.ndarray:
        architecture = self._trainer.architecture
        mask = aligned(architecture.n_slots, self._trainer.packing.lanes)
        for block in blocks:
            mask[architecture.blocks[block].slots] = 1
        return mask


def _runs_first(array: np.ndarray, lanes: np.ndarray) -> np.ndarray:
    return np.moveaxis(array, -1, 0)[lanes]
