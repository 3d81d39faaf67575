"""Turn a group's snapshots into records, and note how each run ends."""

import itertools
from typing import Any

import numpy as np

from plateaux.kernels import trajectory
from plateaux.kernels.compiler import aligned
from plateaux.kernels.formulas import coherence_ratio
from plateaux.simulation.engine.run_groups import RunGroup
from plateaux.simulation.engine.trainers import Trainer
from plateaux.simulation.study import Study

Arrays = dict[str, np.ndarray]


class Records:
    """Collects each variable as (run, ...), for the runs of one task."""

    def __init__(self, study: Study, trainer: Trainer, runs: int) -> None:
        self._recording, self._schedule, self._trainer = study.recording, trainer.schedule, trainer
        self._meter, architecture = _Meter(trainer), trainer.layout.architecture
        self._columns, self._slots = study.columns(architecture), architecture.slots
        self._results = {
            name: np.full((runs, *shape), np.nan if dtype.kind == "f" else 0, dtype)
            for name, (_, shape, dtype) in study.layout.items()
        }
        self.steps_spared = 0.0  # by the runs that have ended early

    def gather(self, group: RunGroup, stops: range) -> None:
        """Write the records that end at `stops`, and end the runs that they show to be over."""
        schedule, lanes = self._schedule, np.flatnonzero(group.alive)
        if "weights" in self._results:
            self._keep_weights(group, lanes, _within(schedule.weights_stops, stops))
        records = _within(schedule.record_stops, stops)
        if records.start == records.stop:
            return
        with np.errstate(all="ignore"):
            measures = self._meter.measures(group, records)
        for name in self._results.keys() & measures.keys():
            values = _runs_first(measures[name], lanes)
            corner = [slice(size) for size in values.shape[2:]]  # The rest stays NaN.
            cells: Any = (group.runs[lanes], records, *corner)
            self._results[name][cells] = values
        self._end_at_records(group, records, measures)

    def end_epochs(self, group: RunGroup, now: int) -> None:
        """End the runs that the trainer held still in one of `now` epochs."""
        steps, layout = self._recording.steps, self._trainer.layout
        epochs, loss = group.state[layout.epochs_slot], group.state[layout.epoch_loss_slot]
        diverged = ~np.isfinite(loss) & (now > steps)  # Earlier, a record shows it.
        converged = loss < group.criterion
        if len(lanes := np.flatnonzero(((epochs < now) | diverged) & group.alive)):
            weights = group.state[self._slots, lanes[:, None]]
            times = np.minimum(epochs[lanes], steps)
            self._end(group, lanes, times, weights, converged[lanes], diverged[lanes])
            self._results["final_loss"][group.runs[lanes]] = np.where(diverged, np.nan, loss)[lanes]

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

    def _keep_weights(self, group: RunGroup, lanes: np.ndarray, records: slice) -> None:
        places = self._schedule.weights_stops[records] % self._schedule.ring
        weights = _runs_first(group.snapshots[np.ix_(places, self._slots)], lanes)
        cells = np.ix_(group.runs[lanes], np.arange(records.start, records.stop), self._columns)
        self._results["weights"][cells] = weights

    def _end_at_records(self, group: RunGroup, records: slice, measures: Arrays) -> None:
        """End each run at the first of these records at which it is over."""
        times = self._recording.times[records]
        has_moved = np.isfinite(measures["step_size"]) | (times == 0)[:, None]
        over = diverged = ~(np.isfinite(measures["loss"]) & has_moved)
        converged = self._meter.stopping_measure(measures, records) < group.criterion
        if not self._trainer.condition.problem.in_epochs:  # The trainer checks each epoch itself.
            over = diverged | converged | (times == self._recording.steps)[:, None]
        if len(lanes := np.flatnonzero(over.any(axis=0) & group.alive)):
            first = over[:, lanes].argmax(axis=0)
            places = self._schedule.record_stops[records][first] % self._schedule.ring
            weights = group.snapshots[places[:, None], self._slots, lanes[:, None]]
            ending = converged[first, lanes], diverged[first, lanes]
            self._end(group, lanes, times[first], weights, *ending)

    def _end(
        self,
        group: RunGroup,
        lanes: np.ndarray,
        times: np.ndarray,
        weights: np.ndarray,
        converged: np.ndarray,
        diverged: np.ndarray,
    ) -> None:
        runs, results = group.runs[lanes], self._results
        group.alive[lanes] = False
        self.steps_spared += float(np.sum(self._recording.steps - times))
        results["last_time"][runs] = times
        results["diverged_at"][runs] = np.where(diverged, times, np.nan)
        results["final_weights"][runs[~diverged, None], self._columns] = weights[~diverged]
        if "converged" in results:
            results["stop_time"][runs], results["converged"][runs] = times, converged & ~diverged


class _Meter:
    """Works out each record's measures from snapshots."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._layout = trainer, trainer.layout
        self._recording, self._schedule = trainer.recording, trainer.schedule
        self._record_steps = np.diff(trainer.recording.times, prepend=0)[:, None]
        self._masks = [self._mask(blocks) for blocks in trainer.layout.groups]

    def measures(self, group: RunGroup, records: slice) -> Arrays:
        """Return each measure as (record, ..., lane)."""
        names, snapshots = self._recording.names, group.snapshots
        places = self._schedule.record_stops[records] % self._schedule.ring
        measures = self._tallies(snapshots, places, self._record_steps[records])
        frozen = self._trainer.measure(group, places)
        if self._recording.times[records.start] == 0:  # No batch has been seen yet.
            for name in {"loss", "accuracy"} & measures.keys():
                measures[name][0] = frozen[f"test_{name}"][0]
        measures |= frozen
        if "weight_norm" in names:
            measures["norm_by_layer"] = self._layer_norms(snapshots, places)
            measures["weight_norm"] = np.sqrt(np.square(measures["norm_by_layer"]).sum(axis=1))
        if self._recording.windows:
            measures |= self._movement(snapshots, records)
        return measures

    def stopping_measure(self, measures: Arrays, records: slice) -> np.ndarray:
        """Return what `stop_below` applies to; NaN for a record that does not count."""
        condition = self._trainer.condition
        if condition.loss.stop_on == "test_error":
            return 1 - measures["test_accuracy"]
        if condition.loss.stop_on == "test_loss" or condition.problem.training_size:
            return measures[condition.loss.stop_on]
        is_whole = self._record_steps[records] >= self._recording.every
        return np.where(is_whole, measures["loss"], np.nan)  # A short mean can be low by luck.

    def _tallies(self, snapshots: np.ndarray, places: np.ndarray, steps: np.ndarray) -> Arrays:
        layout, trainer, names = self._layout, self._trainer, self._recording.names
        path = snapshots[places, layout.path_slots(0)[0]]
        measures = {
            "loss": snapshots[places, layout.loss_slot] / (trainer.loss_scale * steps),
            "step_size": path / (trainer.step_updates * steps),
        }
        if "accuracy" in names:
            measures["accuracy"] = snapshots[places, layout.correct_slot] / (
                trainer.loss_scale * steps
            )
        if "input" in names:
            measures["input"] = snapshots[places, layout.input_slot]
        if layout.cosines:
            below = snapshots[places, layout.cosine_slots.start : layout.cosine_slots.stop]
            measures["direction_cosine"] = np.diff(below, axis=1, prepend=0)
        return measures

    def _layer_norms(self, snapshots: np.ndarray, places: np.ndarray) -> np.ndarray:
        architecture, packing = self._layout[:2]
        ends = {block.layer: packing.packs(block.end_slot) for block in architecture.blocks}
        bounds = list(itertools.pairwise([0, *ends.values()]))

        def norms(points: np.ndarray) -> np.ndarray:
            found = np.empty((len(bounds), len(places), packing.lanes))
            for packs, out in zip(bounds, found, strict=True):
                trajectory.norms(packing, points, points[0].size, *packs, places, len(places), out)
            return found

        return self._trainer.by_vector(norms, snapshots).swapaxes(0, 1)

    def _movement(self, snapshots: np.ndarray, records: slice) -> Arrays:
        if self._recording.groups:  # The trainer's group 0 is all weights, for the step size.
            groups = range(1, len(self._layout.groups))
            distance, path = np.stack([self._windows(snapshots, records, g) for g in groups], 3)
        else:
            distance, path = self._windows(snapshots, records, 0)
        measures = {"coherence": coherence_ratio(distance, path)}
        if "displacement" in self._recording.names:
            lengths = np.reshape(self._recording.windows, (-1, *[1] * (path.ndim - 2)))
            measures["displacement"] = distance / (self._trainer.step_updates * lengths)
        return measures

    def _windows(
        self, snapshots: np.ndarray, records: slice, group: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the net displacement and the path length, as (record, window, lane)."""
        pairs, packing = self._schedule.window_places[records], self._layout.packing
        mask, count = self._masks[group], pairs.size // 2

        def distances(points: np.ndarray) -> np.ndarray:
            out, packs = np.empty((*pairs.shape[:2], packing.lanes)), packing.packs(len(mask))
            trajectory.distances(packing, points, points[0].size, mask, packs, pairs, count, out)
            return out

        distance = self._trainer.by_vector(distances, snapshots)
        distance[~self._schedule.is_full[records]] = np.nan
        recent, large, small = (
            snapshots[pairs[..., 1], slot] - snapshots[pairs[..., 0], slot]
            for slot in self._layout.path_slots(group)
        )
        return distance, large + (small + recent)

    def _mask(self, blocks: tuple[int, ...]) -> np.ndarray:
        architecture = self._layout.architecture
        mask = aligned(architecture.n_slots, self._layout.packing.lanes)
        for block in (architecture.blocks[number] for number in blocks):
            mask[block.first_slot : block.end_slot] = 1
        return mask


def _within(stops: np.ndarray, span: range) -> slice:
    return slice(*stops.searchsorted((span.start, span.stop)).tolist())


def _runs_first(array: np.ndarray, lanes: np.ndarray) -> np.ndarray:
    return array.transpose(-1, *range(array.ndim - 1))[lanes]
