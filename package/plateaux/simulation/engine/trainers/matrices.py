"""Any loss, optimizer, batch size and precision, for one run at a time.

The runs of a group are trained one after another. They share only the work of keeping records,
which for a short run would otherwise take as long as its training.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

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
_MOST_LANES, _GROUP_BYTES, _GROUP_WORK = 16, 2**23, 3 * 10**8


@dataclass
class _Run:
    problem: Problem
    seed: int
    key: int  # of its generator's stream
    work: np.ndarray
    controls: np.ndarray
    blocks: Iterator[np.ndarray]
    tested: dict[str, np.ndarray]  # tables, by the prefix of what is measured on them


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
        self._scoring = ScoreKernel(self._kernel.model, problem.sign_inputs)
        room = self._scoring.model.architecture.n_slots + self._kernel.model.signal_slots
        self._scratch = aligned(room, dtype=network.dtype)
        self._is_full = optimizer.batch_size == "full"
        self._measures = problem.measures(architecture).keys() & set(recording.names)

        row_bytes = self._form.row_length * np.dtype(network.dtype).itemsize
        self.block_steps, self.loss_scale = recording.steps, self._batch
        if condition.loss.stop_below is not None:
            self.block_steps = max(1, _BLOCK_WORK // self.step_work(condition))
        if not self._is_full and self._kernel.generator is None:
            self.block_steps = min(self.block_steps, _BLOCK_BYTES // (self._batch * row_bytes) or 1)
            self.extra_bytes = _BLOCK_BYTES
        self.extra_bytes += 8 * self._kernel.work_slots
        self.extra_bytes += 3 * row_bytes * (problem.training_size + self._batch)
        fitting = _GROUP_BYTES // self.run_bytes
        brief = _GROUP_WORK // (recording.steps * self.step_work(condition))
        self.lanes = max(1, min(runs, _MOST_LANES, fitting, brief))

    @staticmethod
    def step_work(condition: Condition) -> int:
        return 1000 + condition.architecture.n_parameters * (1 + _batch_size(condition) // 4)

    def zeros(self, *shape: int) -> np.ndarray:
        return np.moveaxis(aligned(self.lanes, *shape), 0, -1)

    def start(self, conditions: Sequence[Condition], seeds: np.ndarray) -> Lanes:
        return {"runs": np.array(list(map(self._start_run, conditions, seeds.tolist())))}

    def _start_run(self, condition: Condition, seed: int) -> _Run:
        problem, form, tested, training = condition.problem, self._form, {}, None
        if "test_loss" not in self._measures:
            tested["test_"] = self._scored(problem.test_set(seed))
        if problem.training_size:
            examples = problem.training_set(seed)
            training = tables.packed(form, examples)
            tested[""] = self._scored(examples if self._is_full else examples.spread(MOST_SAMPLE))
        return _Run(
            problem,
            seed,
            stream_key(seed, Purpose.EXAMPLES),
            aligned(self._kernel.work_slots, dtype=form.dtype),
            control_values(condition.optimizer.settings),
            self._blocks(problem, seed, training),
            tested,
        )

    def _scored(self, examples: Examples) -> np.ndarray:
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
        runs = group.extras["runs"]
        return {lane: next(runs[lane].blocks) for lane in np.flatnonzero(group.alive).tolist()}

    def train(self, group: RunGroup, examples: Any, steps: range, schedule: np.ndarray) -> None:
        advance = 0 if self._is_full or self._kernel.generator else self._batch
        for lane in np.flatnonzero(group.alive):
            run, table = (
                group.extras["runs"][lane],
                examples[lane][steps.start % self.block_steps * advance :],
            )
            train(
                self._kernel,
                *(group.state[..., lane], run.work, run.controls),
                *(table, run.key, self._batch, advance),
                *(steps.start, steps.stop, schedule, len(schedule)),
                *(
                    group.snapshots[..., lane],
                    group.history[..., lane],
                    self.recording.cosine_window,
                ),
            )

    def evaluate(self, group: RunGroup, places: np.ndarray) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for lane in np.flatnonzero(group.alive):
            measures = self._measure_run(
                group.extras["runs"][lane], group.snapshots[..., lane], places
            )
            for name, values in measures.items():
                if name not in found:
                    found[name] = np.full((*values.shape, self.lanes), np.nan)
                found[name][..., lane] = values
        return found

    def _measure_run(
        self, run: _Run, snapshots: np.ndarray, places: np.ndarray
    ) -> dict[str, np.ndarray]:
        found = {}
        if self._measures:
            own = run.problem.measure(self._matrices(snapshots[places]), run.seed)
            found = {name: own[name] for name in self._measures}
        for prefix, table in run.tested.items():
            sums, rows = np.empty((len(places), 2)), len(table) - CHUNK
            chosen = snapshots, snapshots.shape[1], places, len(places)
            summed_scores(self._scoring, *chosen, table, rows, self._scratch, sums)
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
