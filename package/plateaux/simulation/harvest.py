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

Arrays = dict[str, np.ndarray]


class Harvest:
    """Collects each variable as (run, ...), for the runs of one task."""

    def __init__(self, study: Study, trainer: Trainer, schedule: Schedule, runs: int) -> None:
        self._recording, self._schedule, self._trainer = study.recording, schedule, trainer
        self._meter = _Meter(study, trainer, schedule)
        self._columns, self._slots = study.columns(trainer.architecture), trainer.architecture.slots
        self._results = {
            name: np.full((runs, *shape), np.nan if dtype.kind == "f" else 0, dtype)
            for name, (_, shape, dtype) in study.layout.items()
        }
        self.steps_spared = 0.0  # by the runs that have ended early

    def gather(self, batch: Batch, stops: range) -> None:
        """Write the records that end at `stops`, and end the runs that they show to be over."""
        schedule, lanes = self._schedule, np.flatnonzero(batch.alive)
        if "weights" in self._results:
            self._keep_weights(batch, lanes, _within(schedule.weights_stops, stops))
        records = _within(schedule.record_stops, stops)
        if records.start == records.stop:
            return
        with np.errstate(all="ignore"):
            measures = self._meter.measures(batch.snapshots, records)
        for name in self._results.keys() & measures.keys():
            self._results[name][batch.runs[lanes], records] = _runs_first(measures[name], lanes)
        self._end_at_records(batch, records, measures)

    def end_epochs(self, batch: Batch, now: int) -> None:
        """End the runs that the trainer held still in one of `now` epochs."""
        steps, (epochs, loss) = self._recording.steps, batch.state[self._trainer.epoch_slots]
        diverged = ~np.isfinite(loss) & (now > steps)  # Earlier, a record shows it.
        converged = loss < batch.controls[CRITERION]
        if len(lanes := np.flatnonzero(((epochs < now) | diverged) & batch.alive)):
            weights = batch.state[self._slots, lanes[:, None]]
            times = np.minimum(epochs[lanes], steps)
            self._end(batch, lanes, times, weights, converged[lanes], diverged[lanes])
            self._results["final_loss"][batch.runs[lanes]] = np.where(diverged, np.nan, loss)[lanes]

    def finish(self) -> Arrays:
        """Blank what a lane went on to compute after its run had ended."""
        recording, results = self._recording, self._results
        last_good = results["last_time"] - np.isfinite(results["diverged_at"])
        if (last_good < recording.steps).any():
            for name in recording.names:
                times = recording.weights_times if name == "weights" else recording.times
                results[name][times > last_good[:, None]] = np.nan
        results["first_loss"] = results["loss"][:, 0].copy()
        return results

    def _keep_weights(self, batch: Batch, lanes: np.ndarray, records: slice) -> None:
        places = self._schedule.weights_stops[records] % self._schedule.ring
        weights = _runs_first(batch.snapshots[np.ix_(places, self._slots)], lanes)
        cells = np.ix_(batch.runs[lanes], np.arange(records.start, records.stop), self._columns)
        self._results["weights"][cells] = weights

    def _end_at_records(self, batch: Batch, records: slice, measures: Arrays) -> None:
        """End each run at the first of these records at which it is over."""
        diverged = ~(np.isfinite(measures["loss"]) & np.isfinite(measures["step_size"]))
        times, over = self._recording.times[records], diverged
        is_whole = times % self._recording.every == 0  # A short last record can be low by luck.
        converged = (measures["loss"] < batch.controls[CRITERION]) & is_whole[:, None]
        if self._trainer.update == "online":  # Epochs are checked one by one, by the trainer.
            over = diverged | converged | (times == self._recording.steps)[:, None]
        if len(lanes := np.flatnonzero(over.any(axis=0) & batch.alive)):
            first = over[:, lanes].argmax(axis=0)
            places = self._schedule.record_stops[records][first] % self._schedule.ring
            weights = batch.snapshots[places[:, None], self._slots, lanes[:, None]]
            ending = converged[first, lanes], diverged[first, lanes]
            self._end(batch, lanes, times[first], weights, *ending)

    def _end(
        self,
        batch: Batch,
        lanes: np.ndarray,
        times: np.ndarray,
        weights: np.ndarray,
        converged: np.ndarray,
        diverged: np.ndarray,
    ) -> None:
        runs, results = batch.runs[lanes], self._results
        batch.alive[lanes] = False
        self.steps_spared += float(np.sum(self._recording.steps - times))
        results["last_time"][runs] = times
        results["diverged_at"][runs] = np.where(diverged, times, np.nan)
        results["final_weights"][runs[~diverged, None], self._columns] = weights[~diverged]
        if "converged" in results:
            results["stop_time"][runs], results["converged"][runs] = times, converged & ~diverged


class _Meter:
    """Works out each record's measures from snapshots."""

    def __init__(self, study: Study, trainer: Trainer, schedule: Schedule) -> None:
        self._recording, self._trainer, self._schedule = study.recording, trainer, schedule
        self._record_steps = np.diff(study.recording.times, prepend=0)[:, None]
        self._step_examples = study.problem.step_examples
        self._step_updates = self._step_examples if trainer.update == "pattern" else 1
        self._masks = [self._mask(blocks) for blocks in trainer.groups]

    def measures(self, snapshots: np.ndarray, records: slice) -> Arrays:
        """Return each measure as (record, ..., lane)."""
        trainer, names, steps = self._trainer, self._recording.names, self._record_steps[records]
        places = self._schedule.record_stops[records] % self._schedule.ring
        measures = {
            "loss": snapshots[places, trainer.loss_slot] / (2 * self._step_examples * steps),
            "step_size": snapshots[places, trainer.path_slots(0)[0]] / (self._step_updates * steps),
        }
        if "input" in names:
            measures["input"] = snapshots[places, trainer.input_slot]
        if trainer.cosines:
            below = snapshots[places, trainer.cosine_slots.start : trainer.cosine_slots.stop]
            measures["direction_cosine"] = np.diff(below, axis=1, prepend=0)
        if self._recording.groups:  # The trainer's group 0 is all weights, for the step size.
            groups = range(1, len(trainer.groups))
            distance, path = np.stack([self._windows(snapshots, records, g) for g in groups], 3)
        elif self._recording.windows:
            distance, path = self._windows(snapshots, records, 0)
        else:
            return measures
        measures["coherence"] = coherence_ratio(distance, path)
        if "displacement" in names:
            lengths = np.reshape(self._recording.windows, (-1, *[1] * (path.ndim - 2)))
            measures["displacement"] = distance / (self._step_updates * lengths)
        return measures

    def _windows(
        self, snapshots: np.ndarray, records: slice, group: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the net displacement and the path length, as (record, window, lane)."""
        pairs, packing = self._schedule.window_places[records], self._trainer.packing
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


def _within(stops: np.ndarray, span: range) -> slice:
    return slice(*np.searchsorted(stops, (span.start, span.stop)))


def _runs_first(array: np.ndarray, lanes: np.ndarray) -> np.ndarray:
    return np.moveaxis(array, -1, 0)[lanes]
