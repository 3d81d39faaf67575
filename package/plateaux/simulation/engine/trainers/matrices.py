"""Any loss, optimizer, batch size and precision, for one run at a time.

The runs of a group are trained one after another. They share only the work of keeping records,
which for a short run would otherwise take as long as its training.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import aligned
from plateaux.kernels.matrices import SPAN
from plateaux.kernels.matrix_training import MatrixKernel, train
from plateaux.kernels.minibatches import CHUNK, Model
from plateaux.kernels.optimizers import control_values
from plateaux.kernels.packing import Packing
from plateaux.kernels.randomness import Purpose
from plateaux.kernels.scoring import ScoreKernel, summed_scores
from plateaux.simulation.conditions import Condition
from plateaux.simulation.engine import tables
from plateaux.simulation.engine.run_groups import RunGroup
from plateaux.simulation.engine.trainers.base import Trainer
from plateaux.simulation.problems.base import MOST_SAMPLE, Examples, Lanes, Problem
from plateaux.simulation.problems.generated import stream_key
from plateaux.simulation.recording import Recording

_BLOCK_BYTES = 2**21  # of a table of batches
_BLOCK_WORK = 2 * 10**7  # between checks for a run that has stopped: a few milliseconds
_MOST_LANES, _GROUP_BYTES, _GROUP_WORK = 16, 2**23, 3 * 10**8  # limits on a group


@dataclass
class _Run:
    """What one run needs besides its state."""

    problem: Problem
    seed: int
    key: int  # of its generator's stream
    work: np.ndarray  # as `matrix_training` lays it out
    controls: np.ndarray
    blocks: Iterator[np.ndarray]  # the tables for one block of steps after another
    scored: dict[str, np.ndarray]  # tables, by the prefix of what is measured on them


class MatrixTrainer(Trainer):
    def __init__(self, condition: Condition, recording: Recording, runs: int) -> None:
        problem, network, optimizer = condition.problem, condition.network, condition.optimizer
        generator = None if problem.training_size else problem.generator()
        architecture = _laid_out(condition, has_generator=generator is not None)
        span = architecture.blocks[0].span
        super().__init__(condition, recording, architecture, Packing(1, span))

        self._form = tables.table_format(problem, network.dtype)._replace(span=span)
        self._batch = self.loss_scale = _batch_size(condition)
        self._is_full = optimizer.batch_size == "full"
        is_plain = optimizer.optimizer == "sgd" and not optimizer.has_velocity
        self._kernel = MatrixKernel(
            self.layout,
            Model(architecture, self._form, condition.loss.loss_function),
            chunk=min(self._batch, CHUNK),
            optimizer="plain" if is_plain else optimizer.optimizer,
            trained=network.trained_layers,
            on_sphere=optimizer.constraint == "sphere",
            generator=generator,
            running_scores=not problem.training_size,
        )
        self._scoring = ScoreKernel(self._kernel.model, problem.sign_inputs)
        self._scratch = aligned(self._scoring.scratch_slots, dtype=network.dtype)
        self._measures = problem.measures(architecture).keys() & set(recording.names)
        # Otherwise every step sees the same table, or draws its own examples.
        self._has_batch_tables = not self._is_full and generator is None
        self._choose_sizes(runs)

    def _choose_sizes(self, runs: int) -> None:
        """Choose the steps in a block and the runs in a group. Neither bears on a result."""
        condition, steps = self.condition, self.recording.steps
        row_bytes = self._form.row_length * np.dtype(self._form.dtype).itemsize
        table_bytes = row_bytes * (condition.problem.training_size + self._batch)
        self.extra_bytes = 8 * self._kernel.work_slots + 3 * table_bytes
        self.block_steps = steps
        if condition.loss.stop_below is not None:
            self.block_steps = max(1, _BLOCK_WORK // self.step_work(condition))
        if self._has_batch_tables:
            in_table = max(1, _BLOCK_BYTES // (self._batch * row_bytes))
            self.block_steps = min(self.block_steps, in_table)
            self.extra_bytes += _BLOCK_BYTES
        in_memory = _GROUP_BYTES // self.run_bytes
        in_time = _GROUP_WORK // (steps * self.step_work(condition))
        self.lanes = max(1, min(runs, _MOST_LANES, in_memory, in_time))

    @staticmethod
    def step_work(condition: Condition) -> int:
        return 1000 + condition.architecture.n_parameters * (1 + _batch_size(condition) // 4)

    def zeros(self, *shape: int) -> np.ndarray:
        return np.moveaxis(aligned(self.lanes, *shape), 0, -1)  # Each run is contiguous.

    def start(self, conditions: Sequence[Condition], seeds: np.ndarray) -> Lanes:
        return {"runs": np.array(list(map(self._start_run, conditions, seeds.tolist())))}

    def _start_run(self, condition: Condition, seed: int) -> _Run:
        problem, scored, training = condition.problem, {}, None
        if "test_loss" not in self._measures:
            scored["test_"] = self._scoring_table(problem.test_set(seed))
        if problem.training_size:
            examples = problem.training_set(seed)
            training = tables.packed(self._form, examples)
            sample = examples if self._is_full else examples.spread(MOST_SAMPLE)
            scored[""] = self._scoring_table(sample)
        return _Run(
            problem,
            seed,
            stream_key(seed, Purpose.EXAMPLES),
            aligned(self._kernel.work_slots, dtype=self._form.dtype),
            control_values(condition.optimizer.settings),
            self._blocks(problem, seed, training),
            scored,
        )

    def _scoring_table(self, examples: Examples) -> np.ndarray:
        inputs = self._scoring.table_inputs(examples.inputs)
        return tables.packed(self._scoring.model.table, examples._replace(inputs=inputs))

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

    def examples(self, group: RunGroup, block: int) -> dict[int, np.ndarray]:
        return {lane: next(run.blocks) for lane, run in _living(group)}

    def train(self, group: RunGroup, examples: Any, steps: range, schedule: np.ndarray) -> None:
        advance = self._batch if self._has_batch_tables else 0
        first_row = steps.start % self.block_steps * advance
        for lane, run in _living(group):
            arrays = group.state[..., lane], run.work, run.controls
            batches = examples[lane][first_row:], run.key, self._batch, advance
            train(self._kernel, *arrays, *batches, *self._stretch(group, steps, schedule, lane))

    def evaluate(self, group: RunGroup, places: np.ndarray) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for lane, run in _living(group):
            for name, values in self._evaluate_run(run, group.snapshots[..., lane], places).items():
                if name not in found:
                    found[name] = np.full((*values.shape, self.lanes), np.nan)
                found[name][..., lane] = values
        return found

    def _evaluate_run(
        self, run: _Run, snapshots: np.ndarray, places: np.ndarray
    ) -> dict[str, np.ndarray]:
        found = {}
        if self._measures:
            own = run.problem.measure(self._matrices(snapshots[places]), run.seed)
            found = {name: own[name] for name in self._measures}
        for prefix, table in run.scored.items():
            sums, rows = np.empty((len(places), 2)), len(table) - CHUNK
            offsets = places * snapshots.shape[1]
            summed_scores(
                self._scoring, snapshots, offsets, len(offsets), table, rows, self._scratch, sums
            )
            found[f"{prefix}loss"], found[f"{prefix}accuracy"] = sums.T / rows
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


def _laid_out(condition: Condition, *, has_generator: bool) -> Architecture:
    """Return the architecture with the order and the padding that its weights have here."""
    architecture, first_by_column = condition.architecture, None
    if condition.problem.one_hot_inputs:  # Each looks up a line of weights.
        first_by_column = True
    elif condition.optimizer.constraint == "sphere":  # Each unit is scaled as one line.
        first_by_column = False
    # Where every layer fits into a shorter pack, the rest would only add zeros to each sum.
    largest = SPAN if has_generator else max(architecture.sizes)
    span = 4 if largest <= 4 else 8 if largest <= 8 else SPAN
    return architecture._replace(span=span, first_by_column=first_by_column)


def _batch_size(condition: Condition) -> int:
    size = condition.optimizer.batch_size
    return size if isinstance(size, int) else condition.problem.training_size


def _living(group: RunGroup) -> list[tuple[int, _Run]]:
    return [(lane, group.extras["runs"][lane]) for lane in np.flatnonzero(group.alive).tolist()]
