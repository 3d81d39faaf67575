"""Any loss, optimizer, batch size and precision, for one run at a time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from plateaux.kernels.compiler import aligned
from plateaux.kernels.matrices import SPAN
from plateaux.kernels.matrix_training import MatrixKernel, train
from plateaux.kernels.minibatches import CHUNK, Model, summed_scores
from plateaux.kernels.optimizers import control_values
from plateaux.kernels.packing import Packing
from plateaux.kernels.randomness import Purpose
from plateaux.simulation import tables
from plateaux.simulation.conditions import Condition
from plateaux.simulation.problems.base import Lanes, Problem
from plateaux.simulation.problems.generated import stream_key
from plateaux.simulation.recording import Recording
from plateaux.simulation.run_groups import RunGroup
from plateaux.simulation.trainers.base import Trainer

_BLOCK_BYTES = 2**21  # of a table of batches
_BLOCK_WORK = 2 * 10**7  # between checks for a run that has stopped: a few milliseconds


def _batch_size(condition: Condition) -> int:
    size = condition.optimizer.batch_size
    return size if isinstance(size, int) else condition.problem.training_size


class MatrixTrainer(Trainer):
    def __init__(self, condition: Condition, recording: Recording, runs: int) -> None:
        problem, network, optimizer = condition.problem, condition.network, condition.optimizer
        on_sphere = optimizer.constraint == "sphere"
        # A one-hot input looks up a line of weights, and a unit on the sphere must be one line.
        first_by_column = True if problem.one_hot_inputs else False if on_sphere else None
        architecture = condition.architecture._replace(span=SPAN, first_by_column=first_by_column)
        super().__init__(condition, recording, architecture, Packing(1, SPAN))

        self._form, self._batch = (
            tables.table_format(problem, network.dtype),
            _batch_size(condition),
        )
        is_plain = optimizer.optimizer == "sgd" and not optimizer.has_velocity
        self._kernel = MatrixKernel(
            self.layout,
            Model(architecture, self._form, condition.loss.loss_function),
            chunk=min(self._batch, CHUNK),
            optimizer="plain" if is_plain else optimizer.optimizer,
            trained=network.trained_layers,
            on_sphere=on_sphere,
            generator=None if problem.training_size else problem.generator(),
            running_scores=not problem.training_size,
        )
        self._is_full = optimizer.batch_size == "full"
        self._measures = problem.measures(architecture).keys() & set(recording.names)

        row_bytes = self._form.row_length * np.dtype(network.dtype).itemsize
        self.block_steps, self.loss_scale = recording.steps, self._batch
        if condition.loss.stop_below is not None:
            self.block_steps = max(1, _BLOCK_WORK // self.step_work(condition))
        if not self._is_full and self._kernel.generator is None:
            self.block_steps = min(self.block_steps, _BLOCK_BYTES // (self._batch * row_bytes) or 1)
        self.own_bytes = 8 * self._kernel.work_slots
        self.own_bytes += 3 * row_bytes * (problem.training_size + self._batch)

    @staticmethod
    def step_work(condition: Condition) -> int:
        return 1000 + condition.architecture.n_parameters * (1 + _batch_size(condition) // 4)

    def start(self, conditions: Sequence[Condition], seeds: np.ndarray) -> Lanes:
        (condition,), (seed,), form = conditions, seeds.tolist(), self._form
        problem, tested, training = condition.problem, {}, None
        if "test_loss" not in self._measures:
            tested["test_"] = tables.packed(form, problem.test_set(seed))
        if problem.training_size:
            training = tables.packed(form, problem.training_set(seed))
            tested[""] = training if self._is_full else tables.packed(form, problem.sample(seed))
        return {
            "seed": seed,
            "key": stream_key(seed, Purpose.EXAMPLES),
            "work": aligned(self._kernel.work_slots, dtype=form.dtype),
            "controls": control_values(condition.optimizer.settings),
            "blocks": self._blocks(problem, seed, training),
            "tested": tested,  # by the prefix of what is measured on them
        }

    def _blocks(self, problem: Problem, seed: int, training: Any) -> Iterator[np.ndarray]:
        rows = self.block_steps * self._batch
        if self._kernel.generator is not None:
            source = tables.padded_matrix(problem.generator_source(seed), self._form.dtype)
            return itertools.repeat(source)
        if training is None:
            return tables.fresh_blocks(self._form, problem.stream(seed), rows)
        if self._is_full:
            return itertools.repeat(training)
        return tables.shuffled_blocks(self._form, training, seed, rows)

    def examples(self, group: RunGroup, block: int) -> np.ndarray:
        return next(group.own["blocks"])

    def train(self, group: RunGroup, examples: Any, steps: range, stops: np.ndarray) -> None:
        own, advance = group.own, 0 if self._is_full or self._kernel.generator else self._batch
        table = examples[steps.start % self.block_steps * advance :]
        train(
            self._kernel,
            *(group.state, own["work"], own["controls"], table, own["key"], self._batch, advance),
            *(steps.start, steps.stop, stops, len(stops)),
            *(group.snapshots, group.trail, self.recording.cosine_window),
        )

    def measure(self, group: RunGroup, places: np.ndarray) -> dict[str, np.ndarray]:
        found, model = {}, self._kernel.model
        if self._measures:
            matrices = self._matrices(group.snapshots[places, :, 0])
            own = self.condition.problem.measure(matrices, group.own["seed"])
            found = {name: own[name][..., None] for name in self._measures}
        for prefix, table in group.own["tested"].items():
            sums, rows = np.empty((len(places), 2, 1)), len(table) - CHUNK
            room = aligned(model.architecture.n_slots + model.signal_slots, dtype=self._form.dtype)
            snapshots = group.snapshots, group.state.size, places, len(places)
            summed_scores(model, *snapshots, table, rows, room, sums)
            found[f"{prefix}loss"], found[f"{prefix}accuracy"] = sums.swapaxes(0, 1) / rows
        return found

    def _matrices(self, states: np.ndarray) -> list[np.ndarray]:
        """Return each layer's matrix as (snapshot, unit, input)."""
        matrices = []
        for block in self.layout.architecture.blocks:
            if not block.is_bias:
                slots = states[:, block.first_slot : block.end_slot]
                lines = slots.reshape(len(states), block.lines, -1)[..., : block.line_length]
                matrices.append(lines.mT if block.by_column else lines)
        return matrices
