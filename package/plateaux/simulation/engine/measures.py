"""Work out what records hold from a group's snapshots."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plateaux.kernels.snapshots import means, movements, norms
from plateaux.simulation.engine.run_groups import RunGroup
from plateaux.simulation.engine.trainers import Trainer

Arrays = dict[str, np.ndarray]


class Measures:
    """Takes the measures of some records, each as (record, ..., lane)."""

    def __init__(self, trainer: Trainer, group: RunGroup, records: slice) -> None:
        self._trainer, self._group, self._records = trainer, group, records
        self._layout, self._recording = trainer.layout, trainer.recording
        self._places = trainer.schedule.places[trainer.schedule.of_records[records]]
        self._offsets = self._offsets_of(self._places)

    def all(self) -> Arrays:
        measures, at_frozen_weights = (
            self._means(),
            self._trainer.evaluate(self._group, self._places),
        )
        if self._recording.times[self._records.start] == 0:  # No batch has been seen yet.
            for name in {"loss", "accuracy"} & measures.keys():
                measures[name][0] = at_frozen_weights[f"test_{name}"][0]
        measures |= at_frozen_weights
        if "weight_norm" in self._recording.names:
            measures |= self._norms()
        if self._recording.windows:
            measures |= self._movement()
        return measures

    def _means(self) -> Arrays:
        """Turn the tallies of each record into means over its steps."""
        trainer, layout, names = self._trainer, self._layout, self._recording.names
        steps = trainer.schedule.record_steps[self._records].repeat(self._offsets.shape[1])

        def mean(slot: int, per_step: int) -> np.ndarray:
            return self._run(means, self._offsets, slot, per_step * steps)[0]

        measures = {
            "loss": mean(layout.loss_slot, trainer.loss_scale),
            "step_size": mean(layout.path_slots(0).recent, trainer.step_updates),
        }
        if "accuracy" in names:
            measures["accuracy"] = mean(layout.correct_slot, trainer.loss_scale)
        if "input" in names:
            measures["input"] = self._group.snapshots[self._places, layout.input_slot]
        if layout.cosines:
            below_edge = self._group.snapshots[np.ix_(self._places, layout.cosine_slots)]
            measures["direction_cosine"] = np.diff(below_edge, axis=1, prepend=0)
        return measures

    def _norms(self) -> Arrays:
        by_layer = np.stack(
            [
                self._run(norms, self._offsets, packs, len(packs))[0]
                for packs in self._trainer.layer_packs
            ],
            axis=1,
        )
        return {"norm_by_layer": by_layer, "weight_norm": np.sqrt(np.square(by_layer).sum(axis=1))}

    def _movement(self) -> Arrays:
        """Return coherence and displacement, as (record, window, [weight group,] lane)."""
        trainer, recording = self._trainer, self._recording
        lengths = np.array(recording.windows)[:, None]
        first = self._offsets_of(trainer.schedule.window_places[self._records])
        last = self._offsets[:, None].repeat(len(lengths), axis=1)

        def of_group(group: int) -> np.ndarray:
            packs, path_slot = trainer.group_packs[group], self._layout.path_slots(group).recent
            return self._run(movements, last, first, packs, len(packs), path_slot, outputs=2)

        if recording.groups:  # The trainer's group 0 is all weights, for the step size.
            found = [of_group(group) for group in range(1, len(self._layout.groups))]
            (distance, coherence), lengths = np.stack(found, axis=3), lengths[:, None]
        else:
            distance, coherence = of_group(0)
        if "displacement" not in recording.names:
            return {"coherence": coherence}
        distance[~trainer.schedule.is_full[self._records]] = np.nan
        return {"coherence": coherence, "displacement": distance / (trainer.step_updates * lengths)}

    def _offsets_of(self, places: np.ndarray) -> np.ndarray:
        """Return where each vector of lanes starts in memory, as (..., vector)."""
        snapshots = self._group.snapshots
        place_stride, _, lane_stride = (size // snapshots.itemsize for size in snapshots.strides)
        first_lanes = np.arange(0, self._trainer.lanes, self._layout.packing.lanes)
        return places[..., None] * place_stride + first_lanes * lane_stride

    def _run(
        self, kernel: Callable[..., None], offsets: np.ndarray, *arguments: Any, outputs: int = 1
    ) -> np.ndarray:
        """Return what a kernel of `snapshots` writes, as (output, ..., lane)."""
        out = np.empty((outputs, *offsets.shape[:-1], self._trainer.lanes))
        memory = self._group.snapshots.ravel(order="K")  # a view, in either trainer's layout
        kernel(self._layout.packing, memory, offsets, offsets.size, *arguments, *out)
        return out
