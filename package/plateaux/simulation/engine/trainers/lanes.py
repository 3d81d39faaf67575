"""Online SGD on the squared error in float64, with a run in each vector lane."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plateaux.kernels.compiler import aligned
from plateaux.kernels.derivatives import Evaluation, summed_losses
from plateaux.kernels.lane_training import CONTROLS, LaneKernel, lane_packing, train
from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine.run_groups import RunGroup
from plateaux.simulation.engine.trainers.base import Trainer
from plateaux.simulation.problems.base import Lanes
from plateaux.simulation.recording import Recording


class LaneTrainer(Trainer):
    def __init__(self, condition: Condition, recording: Recording, runs: int) -> None:
        architecture, problem = condition.architecture, condition.problem
        update, examples = problem.settings.get("update", "online"), problem.training_size or 1
        packing, strands = lane_packing(architecture, runs)
        super().__init__(condition, recording, architecture, packing)
        self.lanes = self.layout.packing.lanes
        self._stream = problem.lane_stream(self.lanes)
        self._kernel = LaneKernel(
            self.layout,
            update,
            shared_table=self._stream.shared,
            has_velocity=condition.optimizer.has_velocity,
            strands=strands if update == "online" else 1,
            process=self._stream.process,
            keeps_input="input" in recording.names,
        )
        self.block_steps = self._stream.block_steps
        self.loss_scale = 2 * examples  # The kernel tallies squared errors, without the ½.
        self.step_updates = examples if update == "pattern" else 1

    @staticmethod
    def step_work(condition: Condition) -> int:
        return condition.architecture.n_parameters * (condition.problem.training_size or 1)

    def zeros(self, *shape: int) -> np.ndarray:
        return aligned(*shape, self.lanes)

    def start(self, conditions: Sequence[Condition], seeds: np.ndarray) -> Lanes:
        controls = [[getattr(one.optimizer, name) for one in conditions] for name in CONTROLS[:-1]]
        controls.append([one.loss.stop_below or 0 for one in conditions])
        extras = self._stream.start([one.problem for one in conditions], seeds)
        extras["velocity"] = self.zeros(self.layout.architecture.n_slots)
        extras["controls"] = np.array(controls, float)
        if "test_loss" in self.recording.names:
            distinct = {id(one): one for one in conditions}  # Many lanes have the very same one.
            tests = {key: np.hstack(one.problem.test_set(0)) for key, one in distinct.items()}
            extras["test"] = np.stack([tests[id(one)] for one in conditions], axis=-1).copy()
        return extras

    def examples(self, group: RunGroup, block: int) -> tuple[np.ndarray, np.ndarray]:
        if self._stream.process is not None:
            return group.extras["variables"], group.extras["keys"]
        return self._stream.block(group.extras, block)

    def train(self, group: RunGroup, examples: Any, steps: range, schedule: np.ndarray) -> None:
        table, order = examples
        if self._stream.process is None:
            order = order[steps.start % self.block_steps :]
        arrays = group.state, group.extras["velocity"], group.extras["controls"]
        stretch = self._stretch(group, steps, schedule, slice(None))
        train(self._kernel, *arrays, table, len(table), order, *stretch)

    def evaluate(self, group: RunGroup, places: np.ndarray) -> dict[str, np.ndarray]:
        if "test" not in group.extras:
            return {}
        table, losses = group.extras["test"], np.empty((len(places), len(group.alive)))
        kernel = Evaluation(self.layout.architecture, self.layout.packing, shared_table=False)
        points = group.snapshots, group.state.size, places, len(places)
        summed_losses(kernel, *points, table, len(table), losses)
        return {"test_loss": losses / len(table)}

    def take_final_loss(self, group: RunGroup, examples: Any) -> None:
        """Go through one more epoch, with a criterion that holds every run still."""
        controls, now = group.extras["controls"].copy(), self.recording.steps
        controls[CONTROLS.index("stop_below")] = np.inf
        still = group._replace(extras=group.extras | {"controls": controls})
        no_snapshot = np.array([[now + 2, 0, 0]])  # The next one lies beyond this epoch.
        self.train(still, examples, range(now, now + 1), no_snapshot)
