"""Write a task's records into its results, and note how each run ends."""

from typing import Any

import numpy as np

from plateaux.simulation.engine.measures import Arrays, Measures
from plateaux.simulation.engine.run_groups import RunGroup
from plateaux.simulation.engine.trainers import Trainer
from plateaux.simulation.study import Study


class Records:
    """Fills `results`, which has each variable as (run, ...) for the runs of one task."""

    def __init__(self, study: Study, trainer: Trainer, results: Arrays) -> None:
        self._recording, self._schedule, self._trainer = study.recording, trainer.schedule, trainer
        self._slots = trainer.layout.architecture.slots
        self._columns = study.columns(trainer.layout.architecture)
        self._results = results
        for values in results.values():
            values.fill(np.nan if values.dtype.kind == "f" else False)
        self.steps_spared = 0.0  # by the runs that have ended early

    def add(self, group: RunGroup, snapshots: range) -> None:
        """Write the records that end at `snapshots`, and end the runs that they show to be over."""
        lanes = slice(None) if group.alive.all() else np.flatnonzero(group.alive)
        if "weights" in self._results:
            self._add_weights(group, lanes, _within(self._schedule.of_weights, snapshots))
        records = _within(self._schedule.of_records, snapshots)
        if records.start == records.stop:
            return
        with np.errstate(all="ignore"):
            measures = Measures(self._trainer, group, records).all()
        for name in self._results.keys() & measures.keys():
            values = _lanes_first(measures[name])[lanes]
            # Beside a larger network of the same study, the rest stays NaN.
            cells: Any = (group.runs[lanes], records, *map(slice, values.shape[2:]))
            self._results[name][cells] = values
        self._end_at_records(group, records, measures)

    def end_at_epochs(self, group: RunGroup, epochs_tried: int) -> None:
        """End the runs that the trainer held still in one of the epochs so far."""
        steps, layout = self._recording.steps, self._trainer.layout
        epochs, loss = group.state[layout.epochs_slot], group.state[layout.epoch_loss_slot]
        diverged = ~np.isfinite(loss) & (epochs_tried > steps)  # Earlier, a record shows it.
        lanes = np.flatnonzero(((epochs < epochs_tried) | diverged) & group.alive)
        if len(lanes):
            weights = group.state[self._slots, lanes[:, None]]
            converged = loss[lanes] < group.stop_below[lanes]
            times = np.minimum(epochs[lanes], steps)
            self._end(group, lanes, times, weights, converged, diverged[lanes])
            self._results["final_loss"][group.runs[lanes]] = np.where(diverged, np.nan, loss)[lanes]

    def finish(self) -> None:
        """Blank what a lane went on to compute after its run had ended."""
        recording, results = self._recording, self._results
        last_good = results["last_time"] - np.isfinite(results["diverged_at"])
        if (last_good < recording.steps).any():
            for name in recording.names:
                times = recording.weights_times if name == "weights" else recording.times
                results[name][times > last_good[:, None]] = np.nan
        results["first_loss"][:] = results["loss"][:, 0]

    def _add_weights(self, group: RunGroup, lanes: Any, records: slice) -> None:
        places = self._schedule.places[self._schedule.of_weights[records]]
        weights = _lanes_first(group.snapshots[np.ix_(places, self._slots)])[lanes]
        cells = np.ix_(group.runs[lanes], np.arange(records.start, records.stop), self._columns)
        self._results["weights"][cells] = weights

    def _end_at_records(self, group: RunGroup, records: slice, measures: Arrays) -> None:
        """End each run at the first of these records at which it is over."""
        times = self._recording.times[records]
        step_is_finite = np.isfinite(measures["step_size"])
        step_is_finite[times == 0] = True  # No step has been taken yet.
        diverged = ~(np.isfinite(measures["loss"]) & step_is_finite)
        converged = self._meets_criterion(group, records, measures)
        if self._trainer.condition.problem.in_epochs:  # The trainer checks each epoch itself.
            over = diverged
        else:
            over = diverged | converged
            over[times == self._recording.steps] = True
        if over.any():
            lanes = np.flatnonzero(over.any(axis=0) & group.alive)
            first = over[:, lanes].argmax(axis=0)
            places = self._schedule.places[self._schedule.of_records[records][first]]
            weights = group.snapshots[places[:, None], self._slots, lanes[:, None]]
            outcomes = converged[first, lanes], diverged[first, lanes]
            self._end(group, lanes, times[first], weights, *outcomes)

    def _meets_criterion(self, group: RunGroup, records: slice, measures: Arrays) -> np.ndarray:
        """Return whether the measure `stop_on` is below `stop_below`, as (record, lane)."""
        problem, stop_on = self._trainer.condition.problem, self._trainer.condition.loss.stop_on
        value = 1 - measures["test_accuracy"] if stop_on == "test_error" else measures[stop_on]
        is_below = value < group.stop_below
        if stop_on == "loss" and not problem.training_size:  # A short mean can be low by luck.
            is_below[self._schedule.record_steps[records] < self._recording.every] = False
        return is_below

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
            results["stop_time"][runs] = times
            results["converged"][runs] = converged & ~diverged


def _within(numbers: np.ndarray, wanted: range) -> slice:
    """Return the part of the sorted `numbers` that lies in a range."""
    return slice(*numbers.searchsorted((wanted.start, wanted.stop)).tolist())


def _lanes_first(array: np.ndarray) -> np.ndarray:
    return array.transpose(-1, *range(array.ndim - 1))
